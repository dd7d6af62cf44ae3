//! The pieces of PromQL that alerts are made of. Each gives one series with no labels, so that any two can be compared.

/// `rate` needs two samples, and a window of four scrapes has those even if one is late or lost.
const SCRAPES_IN_A_WINDOW: i64 = 4;
/// In seconds: Prometheus's default, and the shortest that is worth a window of its own.
const DEFAULT_SCRAPE_INTERVAL: i64 = 60;
const SHORTEST_SCRAPE_INTERVAL: i64 = 15;

/// The rate of all series together, which is zero if there are none. `scrape_interval` is in milliseconds.
pub(super) fn total_rate(selector: &str, scrape_interval: Option<i64>) -> String {
    let interval = scrape_interval.map_or(0, |interval| (interval + 500) / 1000).max(SHORTEST_SCRAPE_INTERVAL);
    let rate = |interval: i64| format!("rate({selector}[{}s])", SCRAPES_IN_A_WINDOW * interval);
    if interval < DEFAULT_SCRAPE_INTERVAL {
        // The short window follows an incident closely. The long one is for series that are scraped less often.
        total(&format!("{} or {}", rate(interval), rate(DEFAULT_SCRAPE_INTERVAL)))
    } else {
        total(&rate(interval))
    }
}

pub(super) fn total(query: &str) -> String {
    format!("(sum({query}) or vector(0))")
}

/// One of these, or a sum or a multiple of them, as one operand.
pub(super) fn in_brackets(query: &str) -> String {
    let is_one_total = query.starts_with("(sum(") && query.matches("vector(0))").count() == 1;
    if is_one_total { query.to_owned() } else { format!("({query})") }
}

/// Those series of a query that have this label.
pub(super) fn having(query: &str, label: &str, value: &str) -> String {
    format!(r#"({query}) and on ({label}) label_replace(vector(1), "{label}", {}, "", "")"#, string(value))
}

/// A matcher for any of these values.
pub(super) fn one_of<'a>(label: &str, values: impl Iterator<Item = &'a str>) -> String {
    format!("{label}=~{}", string(&any_of(values)))
}

/// The same as a regular expression.
pub(super) fn any_of<'a>(values: impl Iterator<Item = &'a str>) -> String {
    let escaped = |value: &str| {
        let escape = |c: char| if r"\.+*?()|[]{}^$".contains(c) { format!(r"\{c}") } else { c.to_string() };
        value.chars().map(escape).collect::<String>()
    };
    Vec::from_iter(values.map(escaped)).join("|")
}

/// PromQL's strings take JSON's escapes.
pub(super) fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
