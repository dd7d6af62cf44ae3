//! Liveness and readiness probes.
//!
//! A probe does no work, so it needs no place in the queue: it passes if a worker would have got to it in time.

use super::{
    Engine,
    agenda::Subject,
    clock::{NEVER, Ticks, after, ticks},
    store::NONE,
};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Probing {
    /// When the probe that is out was sent, and whether it met a full queue.
    out: Option<(Ticks, bool)>,
    failures: u64,
}

impl Probing {
    pub fn forget(&mut self) {
        *self = Self::default();
    }
}

impl<const FULL: bool> Engine<'_, FULL> {
    pub(super) fn start_probes(&mut self, station: u32) {
        for (kind, probe) in self.rules_at(station).probes.iter().enumerate() {
            if let Some(probe) = probe {
                let first = after(self.now, self.dice.below(ticks(probe.every.as_secs())));
                self.probe_at(first, station, kind);
            }
        }
    }

    fn probe_at(&mut self, time: Ticks, station: u32, kind: usize) {
        self.arrivals.add(time, [Subject::Liveness, Subject::Readiness][kind](station));
    }

    /// Sends a probe, or judges the one that is out. `kind` is 0 for liveness.
    pub(super) fn probe(&mut self, index: u32, kind: usize) {
        let rules = self.rules_at(index);
        let Some(probe) = rules.probes[kind] else { return };
        let (station, instance) = (&self.stations[index as usize], &mut self.instances[index as usize]);
        let (is_paused, is_free) =
            (station.paused_until > self.now, probe.own_worker || station.seen.busy < station.workers);
        self.effort += 1;
        let (sent, passes) = match instance.probes[kind].out.take() {
            None if !instance.is_up() || (is_free && !is_paused) => (self.now, true),
            None => {
                instance.probes[kind].out = Some((self.now, !is_free && station.seen.queued >= rules.places));
                return self.probe_at(after(self.now, ticks(probe.timeout.as_secs())), index, kind);
            }
            Some((sent, was_rejected)) => {
                let oldest = self.lanes[station.first_lane as usize].first;
                let is_behind = rules.lifo_from == NEVER && oldest != NONE && self.attempts[oldest].arrived <= sent;
                (sent, !is_paused && !was_rejected && (is_free || (instance.last_release > sent && !is_behind)))
            }
        };
        let failures = &mut instance.probes[kind].failures;
        *failures = if passes { 0 } else { *failures + 1 };
        let has_failed = *failures >= probe.failures.get();
        self.stations[index as usize].seen.probes_failed += u64::from(!passes);
        if kind == 0 && has_failed {
            self.restart_station(index);
        } else if kind == 1 && std::mem::replace(&mut instance.is_unready, has_failed) != has_failed {
            self.refresh(index);
        }
        self.probe_at(after(sent, ticks(probe.every.as_secs())).max(self.now), index, kind);
    }
}
