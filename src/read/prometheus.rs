//! Prometheus's formats: an answer of its HTTP API, and a line of a scrape.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;
use serde::Deserialize;

use crate::{Error, read::pattern};

pub(crate) type Labels = BTreeMap<String, String>;
/// By Unix time in milliseconds. A gap or a `NaN` has no entry.
pub(crate) type Points = BTreeMap<i64, f64>;

pub(crate) struct Answer {
    pub series: Vec<(Labels, Points)>,
    /// With these, the data may be partial.
    pub warnings: Vec<String>,
    /// VictoriaMetrics says so in place of a warning.
    pub is_partial: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Written {
    data: Option<Data>,
    error_type: Option<String>,
    error: Option<String>,
    #[serde(default)]
    warnings: Vec<String>,
    #[serde(default)]
    is_partial: bool,
}

#[derive(Deserialize)]
struct Data {
    result: Vec<Series>,
}

#[derive(Deserialize)]
struct Series {
    metric: Labels,
    value: Option<(f64, String)>,
    #[serde(default)]
    values: Vec<(f64, String)>,
}

pub(crate) fn answer(text: &str) -> Result<Answer, Error> {
    let refusal = || Error::syntax("this is not a whole answer of Prometheus's with series in it");
    let written: Written =
        serde_json::from_str(text).map_err(|error| refusal().at_column(error.line(), error.column()))?;
    if let Some(error) = written.error {
        let advice = match written.error_type.as_deref() {
            Some("timeout" | "execution") => "; ask for a shorter time, or for fewer series",
            _ => "",
        };
        return Err(Error::syntax(format!("Prometheus says: {}{advice}", String::from_iter(error.chars().take(300)))));
    }
    let series = |series: Series| {
        let point = |(time, value): &(f64, String)| {
            Some(((time * 1e3).round() as i64, value.parse().ok().filter(|number: &f64| number.is_finite())?))
        };
        let points = series.value.iter().chain(&series.values).filter_map(point).collect();
        (series.metric, points)
    };
    Ok(Answer {
        series: written.data.ok_or_else(refusal)?.result.into_iter().map(series).collect(),
        warnings: written.warnings,
        is_partial: written.is_partial,
    })
}

/// A counter's rise a second, at the end of each gap between two readings. One that fell has started again from zero.
pub(crate) fn rates(counter: &Points) -> Points {
    let rate = |((from, was), (to, is)): ((&i64, &f64), (&i64, &f64))| {
        (*to, if is < was { *is } else { is - was } * 1e3 / to.abs_diff(*from) as f64)
    };
    counter.iter().zip(counter.iter().skip(1)).map(rate).collect()
}

/// A line of a `/metrics` page.
#[derive(Debug, PartialEq)]
pub(crate) struct Sample<'a> {
    pub name: &'a str,
    pub labels: Labels,
    pub value: f64,
    /// Unix time in milliseconds.
    pub stamp: Option<i64>,
}

/// A label's name, and its value between the quotes.
const LABEL: &str = r#"([A-Za-z_][A-Za-z0-9_]*)\s*=\s*"((?:[^"\\]|\\.)*)""#;

impl<'a> Sample<'a> {
    /// `None` if the line is not a whole sample. An exemplar after it is left out.
    pub fn parse(line: &'a str) -> Option<Self> {
        static ONE_LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(LABEL));
        static SAMPLE: LazyLock<Regex> = LazyLock::new(|| {
            let labels = format!(r"\s*\{{(?<labels>(?:\s*{LABEL}\s*,?)*)\s*\}}\s*");
            pattern(&format!(
                r"^(?<name>[A-Za-z_:][A-Za-z0-9_:]*)(?:{labels}|\s+)(?<value>\S+)(?:\s+(?<stamp>[-0-9.]+))?(?:\s+#.*)?$"
            ))
        });
        let found = SAMPLE.captures(line)?;
        let written = found.name("labels").map_or("", |labels| labels.as_str());
        Some(Self {
            name: found.name("name")?.as_str(),
            labels: ONE_LABEL.captures_iter(written).map(|label| (label[1].to_owned(), unescaped(&label[2]))).collect(),
            value: found["value"].parse().ok()?,
            stamp: found.name("stamp").and_then(|stamp| stamp.as_str().parse().ok()),
        })
    }
}

fn unescaped(value: &str) -> String {
    let pieces = value.split(r"\\").map(|piece| piece.replace(r"\n", "\n").replace(r#"\""#, "\""));
    Vec::from_iter(pieces).join(r"\")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_is_read_whole_or_not_at_all() {
        let labels =
            Labels::from([("le".to_owned(), "+Inf".to_owned()), ("path".to_owned(), r#"a"} # \n"#.to_owned())]);
        let sample = Sample::parse(r#"hits{le="+Inf", path="a\"} # \\n",} 1.5e3 1700 # {id="7"} 1"#);
        assert_eq!(sample, Some(Sample { name: "hits", labels, value: 1500.0, stamp: Some(1700) }));
        assert_eq!(Sample::parse("up +Inf").map(|sample| sample.value), Some(f64::INFINITY));
        for broken in ["hits", r#"hits{le="1"}"#, r#"hits{le="1 5"#, "hits{le=1} 5", "hits five"] {
            assert_eq!(Sample::parse(broken), None, "{broken}");
        }
    }
}
