//! What the system does at other loads: the two lines of a hysteresis plot.

use fieldwork::Fieldwork;
use rayon::prelude::*;
use serde::Serialize;

use super::{
    Assessment, Goal, Method, Report, Threshold, Verdict, assess, opinion::switches_that_can_act, solved_at_rest,
};
use crate::{Factor, Model, Rate, Seconds, base::json::as_number, engines::survey::EquilibriumKind};

/// The system at one load.
#[derive(Clone, Copy, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct AtLoad {
    /// The factor on the model's load.
    #[field(copy)]
    scale: Factor,
    /// The verdict there.
    #[field(copy)]
    verdict: Verdict,
    /// The requests that succeed while it is healthy, if it can be.
    #[field(copy)]
    #[serde(rename = "healthy_per_s", serialize_with = "as_number")]
    healthy: Option<Rate>,
    /// The same in the worst state that it can be tipped into, if it can stay so.
    #[field(copy)]
    #[serde(rename = "tipped_per_s", serialize_with = "as_number")]
    tipped: Option<Rate>,
    /// The mean latency while it is healthy.
    #[field(copy)]
    #[serde(rename = "latency_s", serialize_with = "as_number")]
    latency: Option<Seconds>,
}

impl Report {
    /// As factors on the load; infinite where no load is too much.
    pub(crate) fn exit_and_tip(&self) -> [f64; 2] {
        [self.exit(), self.tip()].map(|at| at.map_or(f64::INFINITY, |at| at.scale().get()))
    }

    /// As its thresholds have it. `None` if they do not say.
    fn verdict_at(&self, scale: f64) -> Option<Verdict> {
        let [exit, tip] = self.exit_and_tip();
        let is_known = |threshold: Option<Threshold>| threshold.is_some_and(|at| !at.is_lower_bound());
        match self.verdict() {
            Verdict::Broken | Verdict::Unknown => None,
            _ if scale <= exit => Some(Verdict::Stable),
            _ if scale <= tip => is_known(self.exit()).then_some(Verdict::Vulnerable),
            _ => is_known(self.tip()).then_some(Verdict::Overloaded),
        }
    }

    /// Evenly spaced factors on the load, to a little past the tip: many for the solver, and few for the simulator.
    pub(crate) fn scales(&self, [solved, simulated]: [u32; 2]) -> Vec<f64> {
        let [exit, tip] = self.exit_and_tip();
        let top = 1.2 * tip.min(4.0 * exit.clamp(1.0, 5.0)).max(1.0);
        let count = if self.method() == Method::Solver { solved } else { simulated };
        (1..=count).map(|step| top * f64::from(step) / f64::from(count)).collect()
    }

    /// The `model` of this report at so many rising loads, or at 12 at most if it is simulated, and at its thresholds.
    pub fn curve(&self, model: &Model, points: u32) -> Vec<AtLoad> {
        // The solver starts from every service saturated, which is the worst. The simulator has to compare the weak points.
        let has_a_choice = self.method() != Method::Solver && self.weak_points().len() > 1;
        let goal = if has_a_choice { Goal::WeakPoints } else { Goal::Verdict };
        let at = |scale: f64| {
            let loaded = model.scaled(scale);
            // The simulator has found the thresholds, so the solver will do wherever it has the same verdict.
            let solved = solved_at_rest(&loaded, Goal::Verdict)
                .filter(|found| Some(Verdict::of(found)) == self.verdict_at(scale));
            let is_at_rest =
                |found: &Assessment| found.worst().is_none_or(|stuck| switches_that_can_act(&loaded, stuck).is_empty());
            let survey = solved.filter(is_at_rest).unwrap_or_else(|| assess(&loaded, goal));
            let healthy =
                survey.equilibria.iter().find(|(kind, _)| *kind == EquilibriumKind::Stable).map(|(_, state)| state);
            AtLoad {
                scale: Factor::computed(scale),
                verdict: Verdict::of(&survey),
                healthy: healthy.map(|state| Rate::computed(state.goodput)),
                tipped: survey.worst().map(|state| Rate::computed(state.goodput)),
                latency: healthy.and_then(|state| state.latency()).map(Seconds::computed),
            }
        };
        let mut scales = self.scales([points.clamp(1, 1000), points.clamp(1, 12)]);
        // The load itself, and the corners of the loop.
        let corners = [(self.exit(), 1.002), (self.tip(), 0.998)].map(|(at, inside)| Some(at?.scale().get() * inside));
        let top = scales[scales.len() - 1];
        scales.extend(corners.into_iter().flatten().chain([1.0]).filter(|scale| (1e-9..top).contains(scale)));
        scales.sort_by(f64::total_cmp);
        scales.into_par_iter().map(at).collect()
    }
}
