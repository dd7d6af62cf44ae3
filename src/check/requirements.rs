//! The model's `require` list.

use super::{Report, Verdict, headline};
use crate::{
    model::{Model, Requirement},
    sim::{Run, Simulation},
};

/// How one entry of the model's `require` list fared.
#[derive(Clone, Debug, PartialEq)]
pub struct RequirementResult {
    requirement: Requirement,
    holds: Option<bool>,
    detail: String,
}

impl RequirementResult {
    pub(super) fn new(model: &Model, report: &Report, requirement: &Requirement) -> Self {
        let (holds, detail) = match requirement {
            Requirement::Stable => stable(report),
            Requirement::Survives(name) => {
                match Simulation::new(model).scenario(name).and_then(|simulation| simulation.run()) {
                    Ok(run) => survives(&run),
                    Err(error) => (None, error.to_string()),
                }
            }
        };
        Self { requirement: requirement.clone(), holds, detail }
    }

    /// What was required.
    pub fn requirement(&self) -> &Requirement {
        &self.requirement
    }

    /// Whether it holds, or `None` if that is not known.
    pub fn holds(&self) -> Option<bool> {
        self.holds
    }

    /// The figures behind the result, in words.
    pub fn detail(&self) -> &str {
        &self.detail
    }
}

fn stable(report: &Report) -> (Option<bool>, String) {
    match (report.verdict, report.exit) {
        (Verdict::Stable, Some(exit)) => (Some(true), format!("with room for {}", headline::room(exit))),
        (Verdict::Stable, None) => (Some(true), "at any load".to_owned()),
        (Verdict::Unknown, _) => (None, "the verdict is unknown".to_owned()),
        (verdict, _) => (Some(false), format!("it is {verdict}")),
    }
}

fn survives(run: &Run) -> (Option<bool>, String) {
    let detail = match (run.recovery(), run.stopped().filter(|_| run.recovered().is_none())) {
        (Some(time), _) => format!("healthy {time} after the last event"),
        (None, Some(limit)) => format!("the run reached {limit} after {}", run.totals().length()),
        (None, None) => "not healthy at the end of the run".to_owned(),
    };
    (run.recovered(), detail)
}
