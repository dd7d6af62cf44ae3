//! A set of changes that clears every weak point of a large system, one point at a time.
//!
//! Trying every change on the whole would take hours. Each weak point is judged in its own slice, so a change to it
//! costs one small search, and only the finished set is put to the whole check.

use std::cell::Cell;

use rayon::prelude::*;

use crate::{
    Model,
    verdict::{
        advice::remedies::{self, Approach, Change},
        check::{Goal, assess, is_weak_at_rest},
    },
};

/// Clearing one weak point can uncover another, which it shielded.
const MOST_ROUNDS: usize = 4;
/// One approach goes on until it has tried every remedy. The others are alternatives, and get this many trials.
const TRIALS_PER_POINT: u64 = 6;

/// One set for each approach that gets there at `margin` times the load.
pub(super) fn changes(model: &Model, margin: f64) -> Vec<Vec<Change>> {
    let first = weak_points(model, margin);
    let cleared = |approach| clear_all(model, margin, approach, first.clone()?);
    Approach::ALL.into_par_iter().with_max_len(1).filter_map(cleared).collect()
}

/// The set of one approach, which is empty if there is no weak point.
pub(crate) fn clear_weak_points(model: &Model, margin: f64, approach: Approach) -> Option<Vec<Change>> {
    let first = weak_points(model, margin)?;
    if first.0.is_empty() { Some(Vec::new()) } else { clear_all(model, margin, approach, first) }
}

/// Their names, and whether the system is healthy with no trigger. `None` if it cannot be judged, or is broken.
fn weak_points(model: &Model, margin: f64) -> Option<(Vec<String>, bool)> {
    judged(model, margin, Goal::WeakPoints)
}

fn judged(model: &Model, margin: f64, goal: Goal<'_>) -> Option<(Vec<String>, bool)> {
    let found = assess(&model.scaled(margin), goal);
    let names = found.weak_points.iter().map(|weak| model.service_name(weak.service).to_owned());
    (found.doubts.is_empty() && found.idle.healthy).then(|| (names.collect(), found.normal().healthy))
}

fn clear_all(model: &Model, margin: f64, approach: Approach, first: (Vec<String>, bool)) -> Option<Vec<Change>> {
    let mut changed = model.clone();
    let mut changes = Vec::<Change>::new();
    let (mut weak, mut was_healthy) = first;
    let trials = Cell::new(0);
    let most_trials = model.allowance(TRIALS_PER_POINT * (weak.len() as u64 + 1));
    let mut mended = Vec::new();
    for _ in 0..MOST_ROUNDS {
        for (turn, name) in weak.iter().enumerate() {
            // One that is back was tipped by something that its slice does not see.
            let goal = if mended.contains(name) { Goal::ServiceInWhole(name) } else { Goal::Service(name) };
            // A change that leaves the solver's bad state is not worth a trial, even if a restart might end that.
            let is_cleared = |model: &Model| {
                if is_weak_at_rest(&model.scaled(margin), name) {
                    return false;
                }
                trials.set(trials.get() + if mended.contains(name) { 2 } else { 1 });
                let found = (approach == Approach::Retries || trials.get() <= most_trials)
                    .then(|| judged(model, margin, goal))
                    .flatten();
                found.is_some_and(|(weak, is_healthy)| !weak.contains(name) && is_healthy >= was_healthy)
            };
            if turn > 0 && is_cleared(&changed) {
                continue;
            }
            let clears =
                |change: &Change| changed.with_settings(&change.settings).is_ok_and(|model| is_cleared(&model));
            let remedies = remedies::at(&changed, changed.service_index(name).ok()?, approach);
            let change = remedies.iter().find_map(|remedy| remedy.mildest(clears))?.clone();
            changed = changed.with_settings(&change.settings).ok()?;
            for earlier in &mut changes {
                earlier.settings.retain(|old| change.settings.iter().all(|new| new.path() != old.path()));
            }
            changes.retain(|earlier| !earlier.settings.is_empty());
            changes.push(change);
            mended.push(name.clone());
        }
        (weak, was_healthy) = weak_points(&changed, margin)?;
        if weak.is_empty() {
            return Some(changes).filter(|changes| !changes.is_empty());
        }
    }
    None
}
