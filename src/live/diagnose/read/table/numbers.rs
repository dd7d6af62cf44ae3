//! The figures in a table, with the units that Grafana and spreadsheets write.

use crate::read::sheet;

/// Grafana's, each with its factor. The longer come first.
const MULTIPLES: [(&str, f64); 5] = [("Mil", 1e6), ("Bil", 1e9), ("K", 1e3), ("k", 1e3), ("M", 1e6)];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Unit {
    /// So many in this many seconds.
    Per(f64),
    Percent,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum DecimalMark {
    Point,
    Comma,
}

impl Unit {
    fn per(period: &str) -> Option<Self> {
        match period {
            "s" | "sec" | "second" => Some(Self::Per(1.0)),
            "m" | "min" | "minute" => Some(Self::Per(60.0)),
            "h" | "hr" | "hour" => Some(Self::Per(3600.0)),
            _ => None,
        }
    }

    /// From `req/m`, `rps`, `opm` or `%`.
    fn parse(text: &str) -> Option<Self> {
        match text.to_lowercase().as_str() {
            "%" => Some(Self::Percent),
            "rps" | "qps" | "tps" | "ops" | "cps" | "reqps" => Some(Self::Per(1.0)),
            "rpm" | "qpm" | "tpm" | "opm" | "cpm" | "reqpm" => Some(Self::Per(60.0)),
            ratio => Self::per(ratio.rsplit_once('/')?.1),
        }
    }

    /// From `requests/min`, `requests per minute`, `goodput_s` or `success (%)`.
    pub fn in_heading(heading: &str) -> Option<Self> {
        let words = sheet::words(&heading.replace('/', " per ").replace('%', " percent "));
        let is_percent = words.iter().any(|word| ["percent", "percentage", "pct"].contains(&word.as_str()));
        let after_per = words.windows(2).filter(|pair| pair[0] == "per").find_map(|pair| Self::per(&pair[1]));
        let per_second = words.last().filter(|word| *word == "s").map(|_| Self::Per(1.0));
        let abbreviated = words.iter().find_map(|word| Self::parse(word));
        is_percent.then_some(Self::Percent).or(after_per).or(abbreviated).or(per_second)
    }
}

impl DecimalMark {
    /// The one that a cell shows. `1.025` and `1,025` show neither.
    pub fn shown_by(cell: &str) -> Option<Self> {
        let digits = cell.split(|c: char| !c.is_ascii_digit() && c != '.' && c != ',').next()?;
        let (whole, rest) = digits.rsplit_once(['.', ','])?;
        let written = char::from(digits.as_bytes()[whole.len()]);
        let (mark, other) = if written == ',' { (Self::Comma, Self::Point) } else { (Self::Point, Self::Comma) };
        if whole.contains(written) {
            // Only a separator of thousands comes twice.
            return Some(other);
        }
        (rest.len() != 3 || whole.len() > 3 || whole.starts_with('0')).then_some(mark)
    }
}

/// A figure such as `1.2 K req/s`, with its unit if it has one.
pub(super) fn figure(cell: &str, mark: DecimalMark) -> Option<(f64, Option<Unit>)> {
    let plain = match mark {
        DecimalMark::Comma => cell.replace('.', "").replace(',', "."),
        DecimalMark::Point => cell.replace(',', ""),
    };
    let plain = plain.replace([' ', '\u{a0}', '\u{202f}'], "");
    let end_of_number = plain.rfind(|c: char| c.is_ascii_digit())? + 1;
    let (number, suffix) = plain.split_at(end_of_number);
    let number: f64 = number.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0)?;
    let multiple = MULTIPLES.iter().find_map(|(name, factor)| Some((suffix.strip_prefix(name)?, *factor)));
    let (unit, factor) = multiple.unwrap_or((suffix, 1.0));
    let unit = if unit.is_empty() { None } else { Some(Unit::parse(unit)?) };
    Some((number * factor, unit))
}
