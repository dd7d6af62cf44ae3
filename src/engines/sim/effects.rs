//! What the events in force come to together. Starting or ending one costs the same however many overlap.

use super::engine::{Conditions, clock::ticks};
use crate::model::Event;

/// Overlapping factors must not multiply up to infinity, which times zero is no number.
const LARGEST: f64 = 1e100;

/// On a client, or on an instance.
#[derive(Clone, Copy, Debug)]
pub(super) struct Effect {
    pub load: f64,
    pub admitted: f64,
    pub retries_off: bool,
    pub conditions: Conditions,
}

impl Default for Effect {
    fn default() -> Self {
        Self { load: 1.0, admitted: 1.0, retries_off: false, conditions: Conditions::default() }
    }
}

impl Effect {
    /// While an event lasts.
    pub fn of(event: &Event) -> Self {
        let mut effect = Self::default();
        match event {
            Event::Load { by, .. } => effect.load = by.get().min(LARGEST),
            Event::Admit { share, .. } => effect.admitted = share.get(),
            Event::RetriesOff { .. } => effect.retries_off = true,
            Event::Slow { by, .. } => effect.conditions.slowdown = by.get().min(LARGEST),
            Event::Errors { ratio, .. } => effect.conditions.spared = 1.0 - ratio.get(),
            Event::LoseAnswers { ratio, .. } => effect.conditions.delivered = 1.0 - ratio.get(),
            Event::FailFast { takes, .. } => effect.conditions.fails_in = Some(ticks(takes.as_secs())),
            Event::Lose { .. } => effect.conditions.is_lost = true,
            Event::AddWorkers { count, .. } => effect.conditions.added_workers = count.get(),
            // These act as they start, and a ramp and a zone are played as other events.
            Event::Pause { .. }
            | Event::Purge { .. }
            | Event::Flush { .. }
            | Event::Poison { .. }
            | Event::AddInstances { .. }
            | Event::Restart { .. }
            | Event::Burst { .. }
            | Event::LoseZone { .. }
            | Event::Ramp { .. } => {}
        }
        effect
    }

    pub fn and(self, later: Self) -> Self {
        let conditions = self.conditions;
        let other = later.conditions;
        Self {
            load: (self.load * later.load).min(LARGEST),
            admitted: self.admitted * later.admitted,
            retries_off: self.retries_off || later.retries_off,
            conditions: Conditions {
                slowdown: (conditions.slowdown * other.slowdown).min(LARGEST),
                spared: conditions.spared * other.spared,
                delivered: conditions.delivered * other.delivered,
                added_workers: conditions.added_workers + other.added_workers,
                fails_in: other.fails_in.or(conditions.fails_in),
                is_lost: conditions.is_lost || other.is_lost,
            },
        }
    }
}

/// The effects of some events as the leaves of a tree, in which each node holds those below it together. Dividing one
/// out again would leave rounding errors behind, and cannot be done with a factor of zero.
#[derive(Clone, Debug)]
pub(super) struct Overlap(Vec<Effect>);

impl Overlap {
    pub fn new(events: usize) -> Self {
        Self(vec![Effect::default(); 2 * events.next_power_of_two()])
    }

    pub fn set(&mut self, place: usize, effect: Effect) {
        let mut node = self.0.len() / 2 + place;
        self.0[node] = effect;
        while node > 1 {
            node /= 2;
            self.0[node] = self.0[2 * node].and(self.0[2 * node + 1]);
        }
    }

    pub fn all(&self) -> Effect {
        self.0[1]
    }
}
