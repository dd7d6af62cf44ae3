//! The rate of requests, from a saved answer of Prometheus's to a query for it.

use std::{io::Read, path::Path};

use indexmap::IndexMap;

use crate::{
    Error, Files,
    read::{
        prometheus::{self, Labels, Points},
        traces::Traces,
    },
};

/// The labels that name the service which takes the requests, the surest first.
const LABELS: [&str; 9] = [
    "destination_canonical_service",
    "destination_service_name",
    "destination_workload",
    "service_name",
    "service",
    "application",
    "app",
    "deployment",
    "job",
];
const EXAMPLE: &str =
    "save the answer to a query such as `sum by (service_name) (rate(http_server_request_duration_seconds_count[5m]))`";

pub(super) struct Series {
    names: Vec<String>,
    /// The highest, since the peak is what has to be carried.
    per_second: f64,
    file: String,
}

/// `None` if the file is something else.
pub(super) fn read(files: &Files, path: &Path) -> Result<Option<Vec<Series>>, Error> {
    let mut head = Vec::new();
    files.open(path).and_then(|file| file.take(400).read_to_end(&mut head)).ok();
    let head = String::from_utf8_lossy(&head).replace('\0', "");
    if !head.contains("\"resultType\"") {
        return Ok(None);
    }
    let text = files.text(path, 64)?;
    let file = path.display().to_string();
    let answer = prometheus::answer(&text).map_err(|error| error.in_file(&file))?;
    let series = |(labels, points): (Labels, Points)| {
        // A function such as `rate` drops the name, and a recording rule has colons in its own.
        if let Some(name) = labels.get("__name__").filter(|name| !name.contains(':')) {
            return Err(
                Error::syntax(format!("{} is not a rate; {EXAMPLE}", crate::base::error::quoted(name))).in_file(&file)
            );
        }
        let names = LABELS.iter().filter_map(|&label| labels.get(label).cloned()).collect();
        Ok(Series { names, per_second: points.into_values().fold(0.0, f64::max), file: file.clone() })
    };
    let all = answer.series.into_iter().map(series).collect::<Result<Vec<_>, _>>()?;
    if all.iter().any(|series| series.per_second > 0.0) {
        Ok(Some(all))
    } else {
        Err(Error::syntax(format!("this has no requests; {EXAMPLE}")).in_file(file))
    }
}

/// The requests a second that each traced one stands for. `entering` of those came from outside.
pub(super) fn for_each_traced(
    all: &[Series],
    traces: &Traces,
    entering: f64,
    same: &dyn Fn(&str) -> String,
    warnings: &mut Vec<String>,
) -> Result<f64, Error> {
    // The series of one answer add up, and of several answers the highest counts.
    let mut rates = IndexMap::<Option<usize>, IndexMap<&str, f64>>::new();
    for series in all {
        let service = series.names.iter().find_map(|name| traces.services.get_index_of(&same(name)));
        if service.is_some() || series.names.is_empty() {
            *rates.entry(service).or_default().entry(&series.file).or_default() += series.per_second;
        }
    }
    let traced =
        |service: usize| traces.services[service].endpoints.values().map(|endpoint| endpoint.requests).sum::<f64>();
    let each = |(service, rates): (Option<usize>, IndexMap<_, f64>)| {
        (service, rates.into_values().fold(0.0, f64::max) / service.map_or(entering, traced))
    };
    let each: Vec<_> = rates.into_iter().map(each).filter(|&(_, each)| each.is_finite() && each > 0.0).collect();
    // Callers come first, and those nearest to the users say most about the load.
    let Some(&(first, chosen)) = each.iter().min_by_key(|&&(service, _)| service) else {
        return Err(Error::model(format!("no series is labelled with a service of the traces; {EXAMPLE}"))
            .in_file(all.first().map_or("", |series| &series.file)));
    };
    let name = |service: Option<usize>| {
        service.and_then(|service| traces.services.get_index(service)).map_or("all", |(name, _)| name)
    };
    let apart: Vec<_> =
        each.iter().filter(|&&(_, each)| (each / chosen).ln().abs() > 0.7).map(|&(service, _)| name(service)).collect();
    if !apart.is_empty() {
        warnings.push(format!(
            "the rate of {} is used; those of {} are over twice or under half what the traces then give",
            name(first),
            crate::base::error::some_of(&apart)
        ));
    }
    Ok(chosen)
}
