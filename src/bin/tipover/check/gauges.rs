//! A verdict as gauges, to be set against the live load.

use tipover::{
    Model,
    check::{Report, Threshold, Verdict},
};

use crate::output::Gauge;

fn gauge(file: &str, name: &'static str, help: &'static str, value: f64) -> Gauge {
    Gauge { name, help, labels: vec![("model", file.to_owned())], value }
}

fn labelled(mut gauge: Gauge, label: &'static str, value: &str) -> Gauge {
    gauge.labels.push((label, value.to_owned()));
    gauge
}

pub(super) fn verdict(file: &str, verdict: Verdict) -> Gauge {
    let gauge = gauge(file, "tipover_verdict", "1, with the verdict as a label.", 1.0);
    labelled(gauge, "verdict", &verdict.to_string())
}

/// Thresholds that are in doubt are left out, so that no alert stays quiet on their word.
pub(super) fn all(file: &str, model: &Model, report: &Report) -> Vec<Gauge> {
    let mut all = vec![verdict(file, report.verdict())];
    let load = report.load().as_per_second();
    all.push(gauge(file, "tipover_model_load_per_second", "The requests that the model's clients make.", load));
    for (_, client) in model.clients() {
        let entry = gauge(file, "tipover_entry", "1 for each service that a client calls.", 1.0);
        all.push(labelled(entry, "service", client.get_call().get_to()));
    }
    if report.verdict() == Verdict::Unknown {
        return all;
    }
    let threshold = |name, help, at: Threshold| gauge(file, name, help, at.load().as_per_second());
    all.extend(
        report
            .exit()
            .map(|exit| threshold("tipover_exit_load_per_second", "Below this load it always recovers.", exit)),
    );
    all.extend(
        report.tip().map(|tip| threshold("tipover_tip_load_per_second", "Above this load it falls over unaided.", tip)),
    );
    for weak in report.weak_points() {
        let help = "Above this load from all clients, the service or what feeds it falls over unaided.";
        let tip = report
            .tip_load_of(model, weak)
            .map(|load| gauge(file, "tipover_weak_point_tip_load_per_second", help, load.as_per_second()));
        all.extend(tip.map(|tip| labelled(tip, "service", weak.service())));
        let help = "Below this load from all clients, the service always recovers.";
        all.push(labelled(
            threshold("tipover_weak_point_exit_load_per_second", help, weak.exit()),
            "service",
            weak.service(),
        ));
    }
    all
}
