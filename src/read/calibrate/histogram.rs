//! A histogram or a summary in Prometheus's text format.

use std::collections::BTreeSet;

use super::{table::unit_in, work::Latencies};
use crate::{Error, Seconds, read::prometheus::Sample};

pub(super) fn is_prometheus(text: &str) -> bool {
    text.contains("_bucket{") || text.contains("quantile=\"")
}

fn seconds_in_the_unit_of(name: &str, given: Option<Seconds>) -> Result<f64, Error> {
    given.map(Seconds::as_secs).or(unit_in(name)).ok_or_else(|| {
        Error::syntax(format!("{name} does not say its unit; give one, such as s or ms")).with_option("unit")
    })
}

/// The quantiles of several series cannot be added, so there must be only one.
fn summary<'t>(lines: impl Iterator<Item = &'t str>, unit: Option<Seconds>) -> Result<Latencies, Error> {
    let samples: Vec<Sample<'_>> = lines.filter_map(Sample::parse).collect();
    let mut series = BTreeSet::new();
    let mut points = Vec::new();
    for sample in &samples {
        let mut labels = sample.labels.clone();
        if let Some(share) = labels.remove("quantile").and_then(|share| share.parse::<f64>().ok()) {
            series.insert((sample.name, labels));
            points.push((sample.value, share));
        }
    }
    points.retain(|&(time, share)| time >= 0.0 && time.is_finite() && share > 0.0 && share < 1.0);
    let (Some((name, labels)), 1, 2..) = (series.first(), series.len(), points.len()) else {
        let message = "exactly one series of a summary is needed, with two quantiles or more; choose it by a label";
        return Err(Error::syntax(message).with_option("column"));
    };
    let unit = seconds_in_the_unit_of(name, unit)?;
    let total = |ending: &str| {
        let is_it = |sample: &&Sample<'_>| sample.name.strip_suffix(ending) == Some(name) && sample.labels == *labels;
        samples.iter().find(is_it).map(|sample| sample.value).filter(|total| total.is_normal() && *total > 0.0)
    };
    let count = total("_count");
    let mean = total("_sum").zip(count).map(|(sum, count)| sum * unit / count);
    let points = points.into_iter().map(|(time, share)| (time * unit, share)).collect();
    Ok(Latencies { points, mean, count, memory: 0.0 })
}

/// Adds up every series of the one histogram whose lines have `wanted` in them.
pub(super) fn read(text: &str, wanted: Option<&str>, unit: Option<Seconds>) -> Result<Latencies, Error> {
    let lines = || {
        (1..)
            .zip(text.lines().map(str::trim))
            .filter(|(_, line)| !line.starts_with('#') && wanted.is_none_or(|wanted| line.contains(wanted)))
    };
    let names: BTreeSet<&str> = lines().filter_map(|(_, line)| Some(line.split_once("_bucket{")?.0)).collect();
    if names.is_empty() && lines().any(|(_, line)| line.contains("quantile=\"")) {
        return summary(lines().map(|(_, line)| line), unit);
    }
    let (Some(name), 1) = (names.first(), names.len()) else {
        let names = names.into_iter().take(12).collect::<Vec<_>>().join(", ");
        return Err(
            Error::syntax(format!("exactly one histogram is needed; choose among: {names}")).with_option("column")
        );
    };
    let unit = seconds_in_the_unit_of(name, unit)?;
    let mut buckets = Vec::<(f64, f64)>::new();
    let mut sum = None;
    let starts = ["_bucket{", "_sum{", "_sum "].map(|end| format!("{name}{end}"));
    // Line by line, since pieces that people cut out of a scrape have no `# TYPE`.
    for (number, line) in lines().filter(|(_, line)| starts.iter().any(|start| line.starts_with(start))) {
        let malformed = || Error::syntax("expected a count, and a bound such as le=\"0.1\"").on_line(number);
        let sample = Sample::parse(line).ok_or_else(malformed)?;
        let bound = sample.labels.get("le").and_then(|bound| bound.parse().ok());
        match (sample.value, bound) {
            (value @ 0.0.., _) if sample.name.ends_with("_sum") => sum = Some(sum.unwrap_or(0.0) + value * unit),
            (count @ 0.0.., Some(bound @ 0.0f64..)) => buckets.push((bound * unit, count)),
            _ => return Err(malformed()),
        }
    }
    buckets.sort_by(|a, b| a.0.total_cmp(&b.0));
    let merged: Vec<(f64, f64)> = buckets
        .chunk_by(|a, b| a.0 == b.0)
        .map(|same| (same[0].0, same.iter().map(|&(_, count)| count).sum()))
        .collect();
    // A bound that only some series have says nothing of the others.
    let series = buckets.iter().filter(|(bound, _)| bound.is_infinite()).count();
    let is_shared = |bound: f64| {
        buckets.partition_point(|&(edge, _)| edge <= bound) - buckets.partition_point(|&(edge, _)| edge < bound)
            == series
    };
    let (merged, partial): (Vec<_>, Vec<_>) =
        merged.into_iter().partition(|&(bound, _)| series == 0 || is_shared(bound));
    if !partial.is_empty() && merged.len() < 5 {
        let message = format!(
            "the series of {name} have different buckets, and cannot be added; choose those of one kind by a label"
        );
        return Err(Error::syntax(message).with_option("column"));
    }
    let all = merged.last().filter(|(bound, count)| bound.is_infinite() && *count > 0.0);
    let &(_, count) = all.ok_or_else(|| Error::syntax(format!("{name} is empty, or has no le=\"+Inf\" bucket")))?;
    let points =
        merged.iter().filter(|(bound, _)| bound.is_finite()).map(|&(bound, below)| (bound, below / count)).collect();
    Ok(Latencies { points, mean: sum.map(|sum| sum / count), count: Some(count), memory: 0.0 })
}
