//! What the solver makes of a model that is simulated: a second opinion on the verdict.
//!
//! It takes probes, breakers and ejection to be at rest. So it counts only where none of them can act.

use fieldwork::Fieldwork;
use serde::Serialize;

use super::Verdict;
use crate::{
    Factor, Model, Rate,
    engines::survey::{Caveat, CaveatKind, Snapshot, Survey},
};

/// The solver's thresholds are seldom off by more than this factor. `docs/accuracy.md` has how seldom.
pub(super) const BEYOND_ITS_ERROR: f64 = 4.0 / 3.0;
/// A service is in trouble, so that a switch at it may act, from this utilisation, or this share of failed attempts.
const FULL: f64 = 0.9;
const FAILING: f64 = 0.02;

/// The solver's answer for a model that was simulated, with all that can switch at rest.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct SolverOpinion {
    /// Its verdict.
    #[field(copy)]
    verdict: Verdict,
    /// Its exit load, as a factor on the model's. `None` if no load is too much.
    #[field(copy)]
    exit_scale: Option<Factor>,
    /// The same for its tip load.
    #[field(copy)]
    tip_scale: Option<Factor>,
    /// The settings that can switch in the failure that sets its exit load, and so end it or make it worse.
    can_act: Vec<String>,
}

impl SolverOpinion {
    pub(super) fn new(model: &Model, solved: &Survey) -> Self {
        let failing = solved.worst().or(solved.exit.as_ref().map(|exit| &exit.failing));
        Self {
            verdict: Verdict::of(solved),
            exit_scale: solved.exit.as_ref().map(|exit| Factor::computed(exit.scale.estimate)),
            tip_scale: solved.tip.as_ref().map(|tip| Factor::computed(tip.scale.estimate)),
            can_act: failing.map(|state| switches_that_can_act(model, state)).unwrap_or_default(),
        }
    }
}

/// Why a pass in the simulator does not stand, if the solver finds a failure that neither its own error nor a switch
/// explains.
pub(super) fn objection(model: &Model, solved: &Survey) -> Option<Caveat> {
    let exit = solved.exit.as_ref().filter(|exit| BEYOND_ITS_ERROR * exit.scale.estimate < 1.0)?;
    // Chance soon ends a bad state in which most requests still succeed, and the solver counts it all the same.
    let is_deep = |state: &&Snapshot| state.clients.iter().any(|client| client.success < 0.5);
    let stuck = solved.worst().filter(is_deep)?;
    let load = Rate::computed(exit.load);
    let text = format!(
        "it came back from every trigger in simulation, but the solver finds that it can stay down above {load}"
    );
    // A fleet in trouble changes its size, and the solver has only one size for it.
    let resizes = |service: usize| model.service(service).autoscale.is_some() && is_in_trouble(model, stuck, service);
    let is_explained = !switches_that_can_act(model, stuck).is_empty() || (0..stuck.services.len()).any(resizes);
    let is_unexplained = solved.doubts.is_empty() && !is_explained;
    is_unexplained.then(|| Caveat::new(CaveatKind::Engines, text))
}

/// Their paths. It errs towards naming one.
pub(super) fn switches_that_can_act(model: &Model, state: &Snapshot) -> Vec<String> {
    let switches = model.switches().into_iter();
    switches.filter(|&(_, service)| is_in_trouble(model, state, service)).map(|(path, _)| path).collect()
}

fn is_in_trouble(model: &Model, state: &Snapshot, service: usize) -> bool {
    let seen = state.services[service];
    let mut calls = model.graph().incoming[service].iter().map(|&site| state.calls[site]);
    let has_failures = calls.any(|call| call.failing.max(call.attempts_per_call - 1.0) > FAILING);
    seen.offered().max(seen.busy) > FULL || seen.rejected > FAILING || has_failures
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Error,
        verdict::check::{Goal, solved_at_rest},
    };

    #[test]
    fn it_objects_to_a_pass_only_beyond_its_error_and_where_nothing_switches() -> Result<(), Error> {
        // 1,000/s over three attempts.
        let model = Model::from_ron(
            r#"(services: {"db": (workers: 20, work: Exponential("20ms"), queue: (limit: 5000))},
                clients: {"web": (load: Poisson("700/s"), call: (to: "db", timeout: "1s", retry: (attempts: 3)))})"#,
        )?;
        let cases =
            [("clients.web.load=600/s", true), ("clients.web.load=380/s", false), ("services.db.liveness=()", false)];
        for (setting, objects) in cases {
            let changed = model.with([setting])?;
            let solved = solved_at_rest(&changed, Goal::Everything).expect("a steady model");
            assert_eq!(objection(&changed, &solved).is_some(), objects, "{setting}");
        }
        Ok(())
    }
}
