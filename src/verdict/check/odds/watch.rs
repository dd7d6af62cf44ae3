//! Where a collapse would show, and how long a queue counts as one.

use crate::{
    Model,
    engines::survey::{EquilibriumKind, Snapshot, Survey},
    verdict::{check::bottleneck, lab::Levels},
};

/// One service for each separate way to collapse, the busiest first.
pub(crate) fn telling_services(model: &Model, survey: &Survey) -> Vec<usize> {
    let graph = model.graph();
    let mut chosen = vec![most_telling(model, survey)];
    for (_, bad) in survey.equilibria.iter().filter(|(kind, _)| *kind == EquilibriumKind::Metastable) {
        let mut backed_up: Vec<usize> =
            (0..bad.services.len()).filter(|&service| is_backed_up(survey, bad, service)).collect();
        backed_up.sort_by(|&a, &b| waiting(bad, b).total_cmp(&waiting(bad, a)));
        for &service in &backed_up {
            // Backlogs along one line of calls are one collapse, seen twice.
            let above = graph.upstream_of(service);
            let below = graph.downstream_of(service);
            if !chosen.iter().any(|&other| (above[other] || below[other]) && backed_up.contains(&other)) {
                chosen.push(service);
            }
        }
    }
    let busy = |service: usize| survey.normal().services[service].busy;
    chosen.sort_by(|&a, &b| busy(b).total_cmp(&busy(a)));
    chosen
}

/// The bottleneck, unless a pool caps that and holds the backlog itself.
fn most_telling(model: &Model, survey: &Survey) -> usize {
    let neck = bottleneck(model, survey).unwrap_or(0);
    let Some(bad) = survey.worst() else { return neck };
    let longest = (0..bad.services.len()).max_by(|&a, &b| waiting(bad, a).total_cmp(&waiting(bad, b))).unwrap_or(neck);
    if waiting(bad, longest) > 4.0 * waiting(bad, neck) { longest } else { neck }
}

fn waiting(state: &Snapshot, service: usize) -> f64 {
    let seen = state.services[service];
    seen.wait * seen.capacity * seen.busy
}

/// Whether this service has a part in the state. If not, its queue there says nothing of its own collapse.
fn is_backed_up(survey: &Survey, state: &Snapshot, service: usize) -> bool {
    waiting(state, service) > 1.5 * waiting(survey.normal(), service) + 0.5
}

/// How many can wait at a service.
pub(crate) fn room(model: &Model, service: usize) -> f64 {
    let spec = model.service(service);
    spec.queue.limit.map_or(f64::INFINITY, |limit| limit.as_f64() * spec.instances.as_f64())
}

/// The queue at which callers begin to leave before their turn.
pub(super) fn outlasting(model: &Model, survey: &Survey, service: usize) -> f64 {
    let patience = model.patience_with(service);
    let capacity = survey.worst().unwrap_or(&survey.idle).services[service].capacity;
    capacity * patience.min(100.0 * survey.idle.services[service].hold)
}

/// Collapsed is well past the tipping point and short of the bad state, and recovered is about the healthy state.
pub(crate) fn levels(model: &Model, survey: &Survey, service: usize) -> Levels {
    let queues = |kind| {
        let is_of_this_kind =
            move |(other, state): &&(_, Snapshot)| *other == kind && is_backed_up(survey, state, service);
        survey.equilibria.iter().filter(is_of_this_kind).map(|(_, state)| waiting(state, service))
    };
    let tipping = queues(EquilibriumKind::Tipping).reduce(f64::min);
    let past = 2.0 * tipping.unwrap_or(outlasting(model, survey, service)) + 10.0;
    let room = room(model, service);
    let bad = queues(EquilibriumKind::Metastable).reduce(f64::max).map_or(room, |bad| 0.9 * bad);
    let collapsed_at = past.min(bad).min(room).clamp(1.0, 1e6).round();
    let recovered_at = waiting(survey.normal(), service).ceil().min(collapsed_at / 4.0);
    Levels { service, collapsed_at: collapsed_at as u64, recovered_at: recovered_at as u64 }
}
