//! Liveness and readiness probes, and a leader's heartbeats.
//!
//! A probe does no work, so it needs no place in the queue: it passes if a worker would have got to it in time.

use crate::engines::sim::engine::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProbeKind {
    Liveness,
    Readiness,
    Heartbeat,
}

/// One instance's, by kind.
#[derive(Clone, Copy, Debug, Default)]
pub struct Probes {
    out: [Option<Out>; 3],
    failures: [u64; 3],
    is_unready: bool,
    /// When a worker last came free.
    last_release: Ticks,
}

/// A probe that is yet to be judged.
#[derive(Clone, Copy, Debug)]
struct Out {
    sent: Ticks,
    /// Whether it met a free worker, or a full queue.
    was_taken: bool,
    was_rejected: bool,
    unanswered: usize,
}

/// The probe that a call is for.
#[derive(Clone, Copy, Debug)]
pub struct ProbeSent {
    station: u32,
    kind: ProbeKind,
    sent: Ticks,
}

impl Probes {
    pub fn is_unready(&self) -> bool {
        self.is_unready
    }
}

impl Engine<'_> {
    pub(in crate::engines::sim) fn start_probes(&mut self, station: u32) {
        for kind in [ProbeKind::Liveness, ProbeKind::Readiness, ProbeKind::Heartbeat] {
            if let Some(probe) = self.probe_of(station, kind) {
                let first = after(self.now, self.random.below(span(probe.every)));
                self.probe_at(first, station, kind);
            }
        }
    }

    pub(in crate::engines::sim) fn reset_probes(&mut self, station: u32) {
        let probes = &mut self.state.mechanisms.probe[station as usize];
        *probes = Probes { last_release: probes.last_release, ..Probes::default() };
    }

    #[inline(always)]
    pub(in crate::engines::sim) fn worker_came_free(&mut self, station: u32) {
        self.state.mechanisms.probe[station as usize].last_release = self.now;
    }

    fn probe_of(&self, station: u32, kind: ProbeKind) -> Option<model::Probe> {
        let spec = &self.rules_at(station).spec;
        [spec.liveness, spec.readiness, spec.leader.map(model::Leader::heartbeats)][kind as usize]
    }

    fn probe_at(&mut self, time: Ticks, station: u32, kind: ProbeKind) {
        self.agendas.arrivals.add(time, [Due::Liveness, Due::Readiness, Due::Heartbeat][kind as usize](station));
    }

    /// Sends a probe, or judges the one that is out.
    pub(in crate::engines::sim) fn probe(&mut self, index: u32, kind: ProbeKind) {
        let Some(probe) = self.probe_of(index, kind) else { return };
        let station = &self.stations[index as usize];
        let mut probes = self.state.mechanisms.probe[index as usize];
        let is_paused = station.paused_until > self.now;
        let is_free = probe.own_worker || station.seen.busy < station.workers;
        self.effort += 1;
        let (sent, passes) = match probes.out[kind as usize].take() {
            None => {
                let sent = self.now;
                let was_taken = is_free && !is_paused;
                let calls = self.calls_in_probe(index, kind);
                if self.instance(index).is_up() && !(was_taken && calls.is_empty()) {
                    // Heartbeats come by a way of their own, which has no limit.
                    let can_be_rejected = !is_free && kind != ProbeKind::Heartbeat;
                    let was_rejected = can_be_rejected && self.rules_at(index).queue.is_full(&station.seen);
                    let out = Out { sent, was_taken, was_rejected, unanswered: calls.len() };
                    self.state.mechanisms.probe[index as usize].out[kind as usize] = Some(out);
                    let judged = after(sent, span(probe.timeout));
                    self.probe_at(judged, index, kind);
                    return self.call_for_probe(&calls, index, ProbeSent { station: index, kind, sent }, judged);
                }
                (sent, true)
            }
            Some(Out { sent, was_taken, was_rejected, unanswered }) => {
                let was_reached = was_taken || is_free || (probes.last_release > sent && !self.has_ahead(index, sent));
                (sent, !is_paused && !was_rejected && was_reached && unanswered == 0)
            }
        };
        let failures = &mut probes.failures[kind as usize];
        *failures = if passes { 0 } else { *failures + 1 };
        let has_failed = *failures >= probe.failures.get();
        let has_changed =
            kind == ProbeKind::Readiness && std::mem::replace(&mut probes.is_unready, has_failed) != has_failed;
        self.state.mechanisms.probe[index as usize] = probes;
        self.stations[index as usize].seen.probes_failed += u64::from(!passes);
        let mut next = after(sent, span(probe.every)).max(self.now);
        match kind {
            ProbeKind::Liveness if has_failed => self.crash_station(index),
            ProbeKind::Heartbeat if has_failed => next = self.elect(index),
            _ if has_changed => self.refresh(index),
            _ => {}
        }
        self.probe_at(next, index, kind);
    }

    pub(in crate::engines::sim) fn probe_answered(&mut self, probe: ProbeSent, answer: Answer) {
        let out = &mut self.state.mechanisms.probe[probe.station as usize].out[probe.kind as usize];
        for out in out.iter_mut().filter(|out| out.sent == probe.sent && answer.is_good()) {
            out.unanswered -= 1;
        }
    }
}
