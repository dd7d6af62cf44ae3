//! The solver's answer by itself, to show while a check is still running.

use fieldwork::Fieldwork;
use serde::Serialize;

use super::{AtLoad, Goal, LoopStep, Report, Threshold, Verdict, WeakPoint, solved_at_rest};
use crate::{Model, Rate, base::json::as_number};

/// What the solver finds while no probe, breaker or autoscaler acts. Nothing has confirmed it, so it is no pass.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Preview {
    /// The verdict that a check is likely to give.
    #[field(copy)]
    likely: Verdict,
    /// That in a sentence, which never says that it is stable.
    summary: String,
    /// The requests a second of all clients together.
    #[field(copy)]
    #[serde(rename = "load_per_s", serialize_with = "as_number")]
    load: Rate,
    /// The exit load, if that was looked for and some load is too much.
    #[field(copy)]
    exit: Option<Threshold>,
    /// The same for the tip load.
    #[field(copy)]
    tip: Option<Threshold>,
    /// The services that can keep it down. Without thresholds there is one at most.
    weak_points: Vec<String>,
    /// What keeps it down.
    #[serde(rename = "loop")]
    sustaining_loop: Vec<LoopStep>,
    /// The goodput at other loads, if the thresholds were looked for.
    curve: Vec<AtLoad>,
}

impl Preview {
    /// At the model's load alone, which is the quickest. `None` if the solver cannot follow the model.
    pub fn new(model: &Model) -> Option<Self> {
        let report = Report::new(model, &solved_at_rest(model, Goal::Verdict)?);
        let load = report.load();
        let summary = match report.verdict() {
            Verdict::Vulnerable => format!("Vulnerable: healthy at {load}, but once tipped it stays down."),
            Verdict::Overloaded => format!("Overloaded: {load} is more than it can carry."),
            _ => sentence(&report),
        };
        let is_failing = matches!(report.verdict(), Verdict::Vulnerable | Verdict::Overloaded);
        let weak_points = Vec::from_iter(report.bottleneck().filter(|_| is_failing).map(str::to_owned));
        Some(Self { summary, weak_points, exit: None, tip: None, ..Self::of(&report) })
    }

    /// With the exit and the tip load, and the goodput at about so many loads.
    pub fn with_thresholds(model: &Model, points: u32) -> Option<Self> {
        let report = Report::new(model, &solved_at_rest(model, Goal::Everything)?);
        let at = |scale| Some(AtLoad::new(scale, &solved_at_rest(&model.scaled(scale), Goal::Verdict)?));
        Some(Self {
            curve: report.scales_with_corners(points).into_iter().filter_map(at).collect(),
            ..Self::of(&report)
        })
    }

    fn of(report: &Report) -> Self {
        Self {
            likely: report.verdict(),
            summary: sentence(report),
            load: report.load(),
            exit: report.exit(),
            tip: report.tip(),
            weak_points: report.weak_points().iter().map(WeakPoint::service).map(str::to_owned).collect(),
            sustaining_loop: report.sustaining_loop().to_vec(),
            curve: Vec::new(),
        }
    }
}

fn sentence(report: &Report) -> String {
    match report.verdict() {
        Verdict::Stable => format!("The solver finds no lasting failure at {}.", report.load()),
        _ => report.headline().to_owned(),
    }
}
