//! What a service turns away before its queue.

use crate::{Count, engines::sim::engine::*, model::Admission};

#[derive(Debug)]
pub struct AdmissionRules {
    /// Tokens a second, and the size of the bucket.
    rate: Option<(f64, f64)>,
    /// Permits in all, and by client.
    concurrency: u64,
    caps: Vec<u64>,
    pub adaptive: Option<model::AdaptiveLimit>,
    pub releases_early: bool,
    pub release_after: Option<Ticks>,
    controller: Option<model::Controller>,
}

/// One instance's.
#[derive(Clone, Debug, Default)]
pub struct Limiter {
    /// The rate limit's bucket starts full, so this is what has been taken from it.
    taken: f64,
    refilled: Ticks,
    /// Permits that are held, in all and by client.
    inside: u64,
    by_client: Vec<u64>,
    /// The share that the controller refuses.
    refusing: f64,
}

impl AdmissionRules {
    pub fn new(model: &model::Model, admission: &Admission) -> Option<Self> {
        let Admission {
            rate,
            burst,
            concurrency,
            adaptive,
            per_client,
            ref clients,
            release_when_caller_leaves,
            release_after,
            controller,
        } = *admission;
        let most = |limit: Option<Count>| limit.map_or(u64::MAX, Count::get);
        (*admission != Admission::new()).then(|| Self {
            rate: rate.map(|rate| (rate.as_per_second(), burst.as_f64())),
            concurrency: most(concurrency),
            caps: model.client_names().map(|name| most(clients.get(name).copied().or(per_client))).collect(),
            adaptive,
            releases_early: release_when_caller_leaves,
            release_after: release_after.map(span),
            controller,
        })
    }
}

impl Limiter {
    pub fn new(rules: &ServiceRules) -> Self {
        Self { by_client: vec![0; rules.admission.as_ref().map_or(0, |rules| rules.caps.len())], ..Self::default() }
    }
}

impl Engine<'_> {
    pub(in crate::engines::sim) fn admits(&mut self, station: u32, client: u32, rules: &AdmissionRules) -> bool {
        let gradient = &mut self.state.mechanisms.adaptive[station as usize];
        let adapted = rules.adaptive.as_ref().map_or(u64::MAX, |adaptive| gradient.limit(adaptive, self.now));
        let gate = &mut self.state.mechanisms.admission[station as usize];
        if self.random.happens(gate.refusing) {
            self.stations[station as usize].seen.tripped += 1;
            return false;
        } else if gate.inside >= rules.concurrency.min(adapted)
            || gate.by_client[client as usize] >= rules.caps[client as usize]
        {
            return false;
        }
        let Some((rate, burst)) = rules.rate else { return true };
        gate.taken = (gate.taken - rate * seconds(self.now - std::mem::replace(&mut gate.refilled, self.now))).max(0.0);
        let fits = gate.taken + 1.0 <= burst + 1e-6;
        gate.taken += f64::from(fits);
        fits
    }

    /// An attempt takes a permit, or gives back one that it holds.
    pub(in crate::engines::sim) fn hold_permit(&mut self, id: u32, holds: bool) {
        let attempt = &mut self.attempts[id];
        let change = i64::from(holds) - i64::from(std::mem::replace(&mut attempt.has_permit, holds));
        let gate = &mut self.state.mechanisms.admission[attempt.station as usize];
        for held in [&mut gate.inside, &mut gate.by_client[self.calls[attempt.call].client as usize]] {
            *held = held.wrapping_add_signed(change);
        }
    }

    /// The attempt that this was scheduled for may have ended, and a younger one may have its place.
    pub(in crate::engines::sim) fn permit_expired(&mut self, id: u32) {
        let Attempt { station, arrived, has_permit, .. } = self.attempts[id];
        let age = || self.rules_at(station).admission.as_ref()?.release_after;
        if has_permit && age().is_some_and(|age| self.now - arrived >= age) {
            self.hold_permit(id, false);
        }
    }

    /// The controller looks at the queue, if there is a controller. Between its two marks it holds its course.
    pub(in crate::engines::sim) fn control(&mut self, station: u32) {
        let Some(controller) = self.rules_at(station).admission.as_ref().and_then(|admission| admission.controller)
        else {
            return;
        };
        let seen = &mut self.stations[station as usize].seen;
        let refusing = &mut self.state.mechanisms.admission[station as usize].refusing;
        let protecting = 1.0 - controller.admit.get();
        if seen.queued >= controller.enter_at.get() {
            seen.trips += u64::from(std::mem::replace(refusing, protecting) < protecting);
        } else if seen.queued <= controller.exit_at.get() {
            *refusing = if *refusing > controller.step.get() + 1e-9 { *refusing - controller.step.get() } else { 0.0 };
        }
        self.effort += 1;
        self.schedule(span(controller.every), Due::Control(station));
    }
}
