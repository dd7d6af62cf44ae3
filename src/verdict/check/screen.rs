//! The verdict on one of many models: the solver's where that leaves no doubt, and else the simulator's.

use super::{
    Assessment, Goal, Method, Verdict,
    assess::{assess, solved_at_rest},
    opinion::{BEYOND_ITS_ERROR, switches_that_can_act},
};
use crate::{Model, model::Analysis, verdict::reduce::essentials};

/// The resting states at the model's load, with one bad state at most.
pub(crate) fn screened(model: &Model) -> Assessment {
    beyond_doubt(model).unwrap_or_else(|| assess(model, Goal::Verdict))
}

/// The solver's answer for a model that a check would simulate, if it is the same at every load within its error, and
/// nothing that switches can change it. A trigger can make any switch act, so with one there is no such pass.
pub(super) fn beyond_doubt(model: &Model) -> Option<Assessment> {
    let core = essentials(model);
    if Method::of_essentials(&core) == Method::Solver {
        return None;
    }
    let found = solved_at_rest(model, Goal::Verdict)?;
    let verdict = Verdict::of(&found);
    let is_past_the_switches = match found.worst() {
        Some(stuck) => switches_that_can_act(model, stuck).is_empty(),
        None => core.analysis() < Analysis::AtRest,
    };
    let holds_at = |scale: f64| {
        solved_at_rest(&model.scaled(scale), Goal::Verdict).is_some_and(|there| Verdict::of(&there) == verdict)
    };
    let is_clear = || match verdict {
        Verdict::Stable => holds_at(BEYOND_ITS_ERROR),
        Verdict::Vulnerable => holds_at(BEYOND_ITS_ERROR.recip()) && holds_at(BEYOND_ITS_ERROR),
        Verdict::Overloaded => holds_at(BEYOND_ITS_ERROR.recip()),
        Verdict::Broken | Verdict::Unknown => false,
    };
    (is_past_the_switches && is_clear()).then_some(found)
}

/// Whether the solver finds that a service can keep the system down, as long as nothing switches.
pub(crate) fn is_weak_at_rest(model: &Model, service: &str) -> bool {
    let found = solved_at_rest(model, Goal::Service(service));
    found.is_some_and(|found| found.weak_points.iter().any(|weak| model.service_name(weak.service) == service))
}
