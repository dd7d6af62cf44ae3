//! The service that a bad state is about.

use crate::{
    engines::survey::{Snapshot, Survey},
    model::Model,
};

/// Workers that are busy for this share of the time have nothing to spare.
pub(super) const SATURATED: f64 = 0.9;

/// The service that is furthest beyond its capacity, or the one that its workers are all waiting for.
pub(crate) fn bottleneck(model: &Model, survey: &Survey) -> Option<usize> {
    let beyond_tip = survey.tip.as_ref().map(|tip| &tip.failing);
    let state = survey.worst().or(beyond_tip).or(survey.equilibria.first().map(|(_, state)| state))?;
    let mut service = most_loaded(state)?;
    while let Some(callee) = awaited(model, state, service).filter(|&callee| state.services[callee].busy > SATURATED) {
        service = callee;
    }
    Some(service)
}

/// The service that keeps a bad state going: the one that was overloaded if it still is, or else the one in most
/// trouble. If that one's workers are only waiting for a saturated callee, it is the callee.
pub(super) fn culprit(model: &Model, state: &Snapshot, overloaded: Option<usize>) -> Option<usize> {
    let is_troubled = |&service: &usize| {
        let seen = state.services[service];
        seen.busy > SATURATED
            || seen.outages.restarts + seen.outages.elections + seen.outages.rebalances > 0.0
            || (seen.outages.ejections > 0.0 && model.service(service).can_eject_all())
            || seen.tripped > 0.01
            || seen.rejected > 0.05
            || seen.wait > 10.0 * seen.hold
    };
    let troubled = (0..state.services.len()).filter(is_troubled);
    let worst = troubled.max_by(|&a, &b| state.services[a].offered().total_cmp(&state.services[b].offered()));
    let mut service = overloaded.filter(is_troubled).or(worst).or(overloaded).or_else(|| most_loaded(state))?;
    let is_slow = |&callee: &usize| {
        state.services[callee].busy > SATURATED && state.services[callee].wait > state.services[callee].hold
    };
    while let Some(callee) = awaited(model, state, service).filter(is_slow) {
        service = callee;
    }
    Some(service)
}

fn most_loaded(state: &Snapshot) -> Option<usize> {
    let used = (0..state.services.len()).filter(|&service| state.services[service].attempts > 0.0);
    used.max_by(|&a, &b| state.services[a].offered().total_cmp(&state.services[b].offered()))
}

/// The callee that a blocking service's workers spend most of their time on, if any.
pub(super) fn awaited(model: &Model, state: &Snapshot, service: usize) -> Option<usize> {
    let held = |site: usize| state.calls[site].rate * state.calls[site].mean_time;
    let site = model.graph().outgoing[service].clone().max_by(|&a, &b| held(a).total_cmp(&held(b)))?;
    let spec = model.service(service);
    let dominates = held(site) > 0.3 * state.services[service].busy * spec.all_workers();
    let callee = model.graph().sites[site].to;
    // Round a loop, each waits for the next.
    let calls_back = || model.graph().has_loops && model.graph().upstream_of(service)[callee];
    (spec.blocking && dominates && !calls_back()).then_some(callee)
}
