//! An answer of Prometheus's HTTP API.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::Error;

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
