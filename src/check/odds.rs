//! How likely a collapse is, as far as the requirements and `risk` both need it.

use super::bottleneck;
use crate::{
    Error, Model, Seconds,
    fixed_point::{EquilibriumKind, Snapshot, Survey},
    lab::{Levels, MeanTime},
    model::Scenario,
    sim::{Estimate, Simulation},
};

/// The attempts that a second of budget stands for: about half of what two cores do.
pub(crate) const WORK_PER_SECOND: f64 = 5e6;
/// How long a collapse lasts if it does not end sooner by itself: until someone has stepped in.
pub(crate) const USUAL_REPAIR: f64 = 1800.0;

/// The service whose queue tells of a collapse: the bottleneck, unless a pool caps that and holds the backlog itself.
pub(crate) fn telling_service(model: &Model, survey: &Survey) -> usize {
    let neck = bottleneck(model, survey).unwrap_or(0);
    let Some(bad) = survey.worst() else { return neck };
    let longest = (0..bad.services.len()).max_by(|&a, &b| waiting(bad, a).total_cmp(&waiting(bad, b))).unwrap_or(neck);
    if waiting(bad, longest) > 4.0 * waiting(bad, neck) { longest } else { neck }
}

fn waiting(state: &Snapshot, service: usize) -> f64 {
    let seen = state.services[service];
    seen.wait * seen.capacity * seen.busy
}

/// Collapsed is well past the tipping point and short of the bad state, and recovered is about the healthy state.
pub(crate) fn levels(model: &Model, survey: &Survey, service: usize) -> Levels {
    let (graph, spec) = (model.graph(), model.service(service));
    let at =
        |kind| survey.equilibria.iter().find(|(other, _)| *other == kind).map(|(_, state)| waiting(state, service));
    let patience = graph.incoming[service]
        .iter()
        .map(|&site| model.call(&graph.sites[site]).patience())
        .fold(f64::INFINITY, f64::min);
    let capacity = survey.worst().unwrap_or(&survey.idle).services[service].capacity;
    let outlasted = capacity * patience.min(100.0 * survey.idle.services[service].hold);
    let past = at(EquilibriumKind::Tipping).map_or(outlasted, |tipping| 2.0 * tipping + 10.0);
    let room = spec.queue.limit.map_or(f64::INFINITY, |limit| limit.as_f64() * spec.instances.as_f64());
    let bad = survey.worst().map_or(room, |bad| 0.9 * waiting(bad, service));
    let collapsed_at = past.min(bad).min(room).clamp(1.0, 1e6).round();
    let recovered_at = at(EquilibriumKind::Stable).unwrap_or(0.0).ceil().min(collapsed_at / 4.0);
    Levels { service, collapsed_at: collapsed_at as u64, recovered_at: recovered_at as u64 }
}

/// The share of the time that it is down, if a collapse is ended after `repair` at the latest.
pub(crate) fn share_down(collapse: Seconds, recovery: Option<MeanTime>, repair: f64) -> f64 {
    let down = recovery
        .and_then(|recovery| recovery.mean())
        .map_or(repair, |mean| -mean.as_secs() * (-repair / mean.as_secs().max(1e-9)).exp_m1());
    down / (down + collapse.as_secs()).max(1e-9)
}

/// The share of runs that recover, of as many as `work` attempts allow. `None` if that is too few.
pub(crate) fn share_recovering(
    model: &Model,
    scenario: Scenario,
    seed: u64,
    work: u64,
) -> Result<Option<Estimate>, Error> {
    let simulation = Simulation::new(model).play(scenario)?.seed(seed).max_attempts(work / 8);
    let attempts: u64 = simulation.run()?.totals().services().iter().map(|seen| seen.attempts()).sum();
    // A run that tips makes several times the attempts of one that does not.
    let runs = simulation.runs((work / (2 * attempts).max(1)).clamp(4, 400))?;
    Ok(runs.recovered().filter(|_| runs.each().iter().all(|run| run.recovered().is_some())))
}
