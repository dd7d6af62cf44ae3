//! A histogram in Prometheus's text format.

use std::collections::BTreeSet;

use super::{bad_data, table::unit_in, work::Latencies};
use crate::{Error, Seconds};

pub(super) fn is_prometheus(text: &str) -> bool {
    text.contains("_bucket{")
}

/// Adds up every series of the one histogram whose lines have `wanted` in them.
pub(super) fn read(text: &str, wanted: Option<&str>, unit: Option<Seconds>) -> Result<Latencies, Error> {
    let lines = || {
        (1..)
            .zip(text.lines().map(str::trim))
            .filter(|(_, line)| !line.starts_with('#') && wanted.is_none_or(|wanted| line.contains(wanted)))
    };
    let names: BTreeSet<&str> = lines().filter_map(|(_, line)| Some(line.split_once("_bucket{")?.0)).collect();
    let (Some(name), 1) = (names.first(), names.len()) else {
        let names = names.into_iter().take(12).collect::<Vec<_>>().join(", ");
        return Err(bad_data(format!("exactly one histogram is needed; choose with --column among: {names}")));
    };
    let unit = unit
        .map(Seconds::as_secs)
        .or(unit_in(name))
        .ok_or_else(|| bad_data(format!("{name} does not say its unit; give --unit s or --unit ms")))?;
    let (mut buckets, mut sum) = (Vec::<(f64, f64)>::new(), None);
    for (number, line) in lines() {
        let Some(rest) = line.strip_prefix(name).map(|rest| rest.split(" # ").next().unwrap_or(rest)) else { continue };
        let figure = |text: Option<&str>| {
            text.and_then(|text| text.parse::<f64>().ok())
                .filter(|figure| *figure >= 0.0)
                .ok_or_else(|| bad_data("expected a count, and a bound such as le=\"0.1\"").on_line(number))
        };
        let value = || {
            figure(
                rest.rsplit_once('}').or(rest.split_once(' ')).and_then(|(_, after)| after.split_whitespace().next()),
            )
        };
        if rest.starts_with("_sum") {
            sum = Some(sum.unwrap_or(0.0) + value()? * unit);
        } else if rest.starts_with("_bucket{") {
            let label = ["{le=\"", ",le=\"", " le=\""].into_iter().find_map(|start| rest.split_once(start));
            buckets.push((figure(label.and_then(|(_, after)| after.split('"').next()))? * unit, value()?));
        }
    }
    buckets.sort_by(|a, b| a.0.total_cmp(&b.0));
    let merged: Vec<(f64, f64)> =
        buckets.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, same.iter().map(|bucket| bucket.1).sum())).collect();
    let count = merged
        .last()
        .filter(|(bound, count)| bound.is_infinite() && *count > 0.0)
        .ok_or_else(|| bad_data(format!("{name} is empty, or has no le=\"+Inf\" bucket")))?
        .1;
    let points =
        merged.iter().filter(|(bound, _)| bound.is_finite()).map(|&(bound, below)| (bound, below / count)).collect();
    Ok(Latencies { points, mean: sum.map(|sum| sum / count), count: Some(count), memory: 0.0 })
}
