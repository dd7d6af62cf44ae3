//! An attempt's arrival at a service, and the ways in which it can be turned away.

use super::*;

impl Engine<'_> {
    /// An attempt arrives. Returns false if it is refused at once, which counts for `if_refused` attempts.
    #[inline(always)]
    pub(super) fn offer(&mut self, station: u32, call: u32, leaves: Ticks, if_refused: u64) -> bool {
        let rules = self.rules_at(station);
        let client = self.calls[call].client;
        if self.refuses(rules, station, client, leaves, if_refused) {
            return false;
        }
        let id = self.new_attempt(rules, station, call, leaves);
        self.take_in(rules, station, id);
        true
    }

    /// An attempt sets out over the network. The whole round trip is spent on the way there.
    pub(super) fn dispatch(&mut self, station: u32, call: u32, leaves: Ticks, round_trip: Ticks) {
        let id = self.new_attempt(self.rules_at(station), station, call, leaves);
        self.attempts[id].stage =
            Stage::Travelling(self.agendas.landings.add(after(self.now, round_trip), Due::Lands(id)));
    }

    pub(super) fn land(&mut self, id: u32) {
        let Attempt { station, call, leaves, .. } = self.attempts[id];
        let rules = self.rules_at(station);
        if self.refuses(rules, station, self.calls[call].client, leaves, 1) {
            self.turn_away(id, Answer::Rejected);
        } else {
            self.attempts[id].arrived = self.now;
            self.take_in(rules, station, id);
        }
    }

    #[inline(always)]
    fn refuses(&mut self, rules: &ServiceRules, index: u32, client: u32, leaves: Ticks, count: u64) -> bool {
        if self.stations[index as usize].workers == 0 && rules.spec.consumer.is_none() {
            self.stations[index as usize].seen.rejected += count;
            return true;
        }
        let is_admitted = rules.admission.as_ref().is_none_or(|admission| self.admits(index, client, admission));
        let Station { seen, workers, .. } = &self.stations[index as usize];
        let starts = seen.busy < *workers;
        if !is_admitted || (!starts && rules.queue.is_full(seen) && !(self.push_out(rules, index, client))) {
            self.stations[index as usize].seen.rejected += count;
            if rules.errors.reject_cost > 0 {
                self.charge(index, count.saturating_mul(rules.errors.reject_cost));
            }
            return true;
        }
        let is_hopeless = starts && rules.queue.drops(|| leaves.checked_sub(self.now));
        if is_hopeless {
            self.stations[index as usize].seen.dropped += count;
        }
        is_hopeless
    }

    #[inline(always)]
    fn take_in(&mut self, rules: &ServiceRules, index: u32, id: u32) {
        if let Some(admission) = &rules.admission {
            self.hold_permit(id, true);
            if let Some(age) = admission.release_after {
                self.schedule(age, Due::PermitExpired(id));
            }
        }
        if let Some(holds) = rules.holds {
            self.take_memory(id, holds);
        }
        let station = &mut self.stations[index as usize];
        if station.seen.busy < station.workers {
            station.seen.busy += 1;
            if let Some(codel) = rules.queue.codel {
                self.sheds(index, codel, 0);
            }
            return self.start_work(rules, index, id);
        }
        self.enqueue(rules, index, id);
    }

    /// Drops an attempt. Its caller hears of it through the agenda, so that no retry comes in the middle of this.
    pub(super) fn expel(&mut self, id: u32, answer: Answer) {
        self.leave_queue(id);
        self.attempts[id].stage = Stage::Expelled(self.agendas.completions.add(self.now, Due::Expelled(id)), answer);
    }

    pub(super) fn expelled(&mut self, id: u32) {
        if let Stage::Expelled(_, answer) = self.attempts[id].stage {
            self.drop_attempt(id, answer);
        }
    }

    pub(super) fn drop_attempt(&mut self, id: u32, answer: Answer) {
        self.stations[self.attempts[id].station as usize].seen.dropped += 1;
        self.turn_away(id, answer);
    }

    fn turn_away(&mut self, id: u32, answer: Answer) {
        let call = self.attempts[id].call;
        if self.remove(id) {
            self.answer(call, answer);
        }
    }
}
