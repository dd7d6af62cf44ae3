//! What the system does at other loads: the two lines of a hysteresis plot.

use fieldwork::Fieldwork;
use rayon::prelude::*;
use serde::Serialize;

use super::{
    Assessment, Goal, Method, Report, Threshold, Verdict, WeakPoint, assess, opinion::switches_that_can_act,
    solved_at_rest,
};
use crate::{
    Factor, Model, Rate, Seconds,
    base::json::as_number,
    engines::{fixed_point::nominal, survey::EquilibriumKind},
    verdict::reduce::slice,
};

/// The system at one load.
#[derive(Clone, Copy, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct AtLoad {
    /// The factor on the model's load.
    #[field(copy)]
    pub(super) scale: Factor,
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
    pub(super) tipped: Option<Rate>,
    /// The same where the witness's trigger leaves it down less deeply than that, at loads near the model's.
    #[field(copy)]
    #[serde(rename = "less_tipped_per_s", serialize_with = "as_number")]
    pub(super) less_tipped: Option<Rate>,
    /// The mean latency while it is healthy.
    #[field(copy)]
    #[serde(rename = "latency_s", serialize_with = "as_number")]
    latency: Option<Seconds>,
}

impl AtLoad {
    pub(super) fn new(scale: f64, found: &Assessment) -> Self {
        let healthy =
            found.equilibria.iter().find(|(kind, _)| *kind == EquilibriumKind::Stable).map(|(_, state)| state);
        Self {
            scale: Factor::computed(scale),
            verdict: Verdict::of(found),
            healthy: healthy.map(|state| Rate::computed(state.goodput)),
            tipped: found.worst().map(|state| Rate::computed(state.goodput)),
            less_tipped: None,
            latency: healthy.and_then(|state| state.latency()).map(Seconds::computed),
        }
    }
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
            AtLoad::new(scale, &solved.filter(is_at_rest).unwrap_or_else(|| assess(&loaded, goal)))
        };
        let mut curve: Vec<AtLoad> = self.scales_with_corners(points).into_par_iter().map(at).collect();
        super::replayed::add_to(&mut curve, model, self);
        curve
    }

    /// Those of a curve: evenly spaced ones, the load itself, and the corners of the loop.
    pub(super) fn scales_with_corners(&self, points: u32) -> Vec<f64> {
        let mut scales = self.scales([points.clamp(1, 1000), points.clamp(1, 12)]);
        let corners = [(self.exit(), 1.002), (self.tip(), 0.998)].map(|(at, inside)| Some(at?.scale().get() * inside));
        let top = scales[scales.len() - 1];
        scales.extend(corners.into_iter().flatten().chain([1.0]).filter(|scale| (1e-9..top).contains(scale)));
        scales.sort_by(f64::total_cmp);
        scales.dedup();
        scales
    }

    /// The load from all clients above which a weak point, with all that can feed back on it, falls over unaided. It is
    /// never below the system's tip load. `None` if that was not found.
    pub fn tip_load_of(&self, model: &Model, weak: &WeakPoint) -> Option<Rate> {
        let whole = self.tip()?;
        let service = model.service_index(weak.service()).ok()?;
        let normal = self.found().normal();
        let part = slice(model, service, &if normal.healthy { normal.clone() } else { nominal(model) }, 1.0);
        if part.service_names().eq(model.service_names()) {
            return Some(whole.load());
        }
        let found = assess(&part, Goal::Everything);
        let scale = found.tip.as_ref().filter(|_| Verdict::of(&found) != Verdict::Unknown)?.scale.estimate;
        Some(Rate::computed(whole.load().as_per_second() * (scale / whole.scale().get()).max(1.0)))
    }
}
