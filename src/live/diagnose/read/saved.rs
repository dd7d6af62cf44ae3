//! Answers of Prometheus's, saved or fresh.

use std::path::Path;

use super::{Reader, families, stem};
use crate::{
    Error,
    live::diagnose::{Signal, metrics::Metrics},
    read::{
        prometheus::{self, Answer, Labels},
        sheet,
    },
};

/// The labels that name the service in the answer to a query of the user's, the surest first.
const SERVICE_LABELS: [&str; 10] = [
    "service",
    "service_name",
    "destination_service_name",
    "destination_workload",
    "server_address",
    "proxy",
    "application",
    "app",
    "exported_job",
    "job",
];
/// With one of these in its name, a series of successes or failures may be a share.
const SHARE_WORDS: [&str; 7] = ["rate", "ratio", "share", "percent", "percentage", "pct", "availability"];

/// The label that names the service, with its value.
pub(super) fn service_label(labels: &Labels) -> Option<(&str, &str)> {
    let known = SERVICE_LABELS.iter().find_map(|&label| labels.get_key_value(label));
    let only = labels
        .iter()
        .next()
        .filter(|(label, value)| labels.len() == 1 && *label != "__name__" && Signal::named_in(value).is_none());
    known.or(only).map(|(label, value)| (label.as_str(), value.as_str()))
}

pub(super) fn service_of(labels: &Labels) -> &str {
    service_label(labels).map_or("", |(_, value)| families::service_in(value))
}

/// Notes what the server says about its own answer.
pub(super) fn heed(answer: &Answer, metrics: &mut Metrics) {
    if answer.is_partial {
        metrics.doubts.insert("the server says that its answer is partial".to_owned());
    }
    for warning in &answer.warnings {
        // Thanos, Mimir and remote reads warn when a store did not answer. PromQL's own remarks say what they are.
        let list = if warning.starts_with("PromQL") { &mut metrics.warnings } else { &mut metrics.doubts };
        list.insert(format!("Prometheus warns: {warning}"));
    }
}

fn metric_name(labels: &Labels) -> &str {
    labels.get("__name__").map_or("", String::as_str)
}

impl Reader<'_> {
    pub fn add_answer(&mut self, file: &Path, text: &str) -> Result<(), Error> {
        let answer = prometheus::answer(text)?;
        heed(&answer, &mut self.metrics);
        if answer.series.is_empty() {
            self.metrics.warnings.insert(format!("{} has no series", file.display()));
        }
        let names = || answer.series.iter().map(|(labels, _)| metric_name(labels));
        let has_families = names().any(families::is_known);
        let chosen = self.options.places.iter().find(|(_, place)| file.ends_with(place)).map(|&(signal, _)| signal);
        self.found.extend(chosen);
        // A server's own counter may have been saved as any of the rates. A caller's or a proxy's has several.
        let by_name = Signal::named_by_file(&stem(file))
            .filter(|named| named.rest.is_empty() && !names().any(families::is_a_callers_view))
            .map(|named| named.signal);
        for (labels, points) in answer.series {
            let name = metric_name(&labels);
            let by_label = self.options.places.iter().find(|(_, place)| labels.values().any(|value| value == place));
            let by_label = by_label.map(|&(signal, _)| signal);
            self.found.extend(by_label);
            let signal = match chosen.or(by_label) {
                Some(signal) => Some(signal),
                None if by_name.is_none() && families::is_known(name) => {
                    self.counters.known.entry(labels).or_default().extend(points);
                    continue;
                }
                // Beside the families' counters, any other is one that the query happened to match.
                None if by_name.is_none() && has_families && !is_named_for_a_rate(name) => None,
                None => signal_in_names(&labels, file, by_name)?,
            };
            let Some(signal) = signal else {
                self.metrics.unread.insert(name.to_owned());
                continue;
            };
            let service = self.options.name_of(service_of(&labels));
            if self.options.are_counters.unwrap_or(name.ends_with("_total") || name.ends_with("_count")) {
                self.counters.named.push((service, signal, points));
            } else {
                self.metrics.add(&service, signal, &points);
            }
        }
        Ok(())
    }
}

/// Such as `attempts_total`, with no word that makes it somebody else's.
fn is_named_for_a_rate(name: &str) -> bool {
    Signal::named_in(name).is_some_and(|named| named.rest.is_empty())
}

/// The rate that a series' labels or its file's name say that it is. `None` for a metric that is not ours.
fn signal_in_names(labels: &Labels, file: &Path, by_name: Option<Signal>) -> Result<Option<Signal>, Error> {
    let stem = stem(file);
    let texts = labels.values().map(String::as_str).filter(|_| by_name.is_none()).chain([stem.as_str()]);
    let named = texts.filter_map(|text| Some((text, Signal::named_by_file(text)?.signal))).next();
    match named {
        Some((text, signal @ (Signal::Succeeded | Signal::Failed)))
            if sheet::words(text).iter().any(|word| SHARE_WORDS.contains(&word.as_str())) =>
        {
            let message = format!("{text} may be a share, and a rate a second is needed; if it is one, say so");
            Err(Error::syntax(message).with_option(if signal == Signal::Failed { "failed" } else { "succeeded" }))
        }
        Some((_, signal)) => Ok(Some(signal)),
        None if labels.contains_key("__name__") => Ok(None),
        None => Err(Error::syntax(
            "nothing says which rate this is; name the file requests, attempts, succeeded, failed or completed",
        )
        .with_option("requests")),
    }
}
