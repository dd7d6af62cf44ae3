//! An attempt's arrival at a service, and its wait there.

use super::{
    Answer, Engine,
    agenda::Subject,
    attempts::{Attempt, Stage},
    clock::{NEVER, Ticks, after},
    rules::ServiceRules,
    store::NONE,
};

impl<const FULL: bool> Engine<'_, FULL> {
    /// An attempt arrives. Returns false if it is refused at once, which counts for `if_refused` attempts.
    #[inline(always)]
    pub(super) fn offer(&mut self, station: u32, call: u32, leaves: Ticks, if_refused: u64) -> bool {
        let (rules, client) = (self.rules_at(station), self.calls[call].client);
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
        self.attempts[id].stage = Stage::Travelling(self.arrivals.add(after(self.now, round_trip), Subject::Lands(id)));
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
        let is_down = FULL && self.stations[index as usize].workers == 0 && rules.consumer.is_none();
        if is_down {
            self.stations[index as usize].seen.rejected += count;
            return true;
        }
        let is_shut = FULL && rules.door.as_ref().is_some_and(|door| !self.door_admits(index, client, door));
        let station = &mut self.stations[index as usize];
        let starts = station.seen.busy < station.workers;
        if is_shut
            || (!starts
                && station.seen.queued >= rules.places
                && !(FULL && rules.lanes > 1 && self.push_out(rules, index, client)))
        {
            self.stations[index as usize].seen.rejected += count;
            if rules.reject_cost > 0 {
                self.charge(index, count.saturating_mul(rules.reject_cost));
            }
            return true;
        }
        let is_hopeless = starts && rules.min_time_left.is_some_and(|needed| leaves < self.now.saturating_add(needed));
        if is_hopeless {
            self.stations[index as usize].seen.dropped += count;
        }
        is_hopeless
    }

    #[inline(always)]
    fn take_in(&mut self, rules: &ServiceRules, index: u32, id: u32) {
        let station = &mut self.stations[index as usize];
        if FULL && rules.door.is_some() {
            let attempt = &mut self.attempts[id];
            self.doors[index as usize].take_permit(self.calls[attempt.call].client);
            attempt.has_permit = true;
        }
        if station.seen.busy < station.workers {
            station.seen.busy += 1;
            return self.start_work(rules, index, id);
        }
        station.seen.queued += 1;
        let attempt = &mut self.attempts[id];
        let rank = if FULL && rules.lanes > 1 { rules.ranks[self.calls[attempt.call].client as usize] } else { 0 };
        let expires = (FULL && rules.max_wait < NEVER)
            .then(|| self.timeouts.add(after(self.now, rules.max_wait), Subject::Waited(id)));
        let lane = station.first_lane + rank;
        attempt.stage = Stage::Queued { lane, expires };
        self.attempts.join(&mut self.lanes[lane as usize], id);
    }

    /// The attempt that a free worker takes, if any is waiting.
    #[inline(always)]
    pub(super) fn next_in_line(&self, rules: &ServiceRules, station: u32) -> u32 {
        let mut lane = self.stations[station as usize].first_lane as usize;
        if FULL && rules.lanes > 1 {
            lane += (0..rules.lanes as usize).position(|rank| self.lanes[lane + rank].first != NONE).unwrap_or(0);
        }
        let line = self.lanes[lane];
        let newest_first = rules.lifo_from < NEVER
            && line.first != NONE
            && self.now - self.attempts[line.first].arrived >= rules.lifo_from;
        if newest_first { line.last } else { line.first }
    }

    #[inline(always)]
    pub(super) fn leave_queue(&mut self, id: u32) {
        let Attempt { station, stage: Stage::Queued { lane, expires }, .. } = self.attempts[id] else { return };
        self.stations[station as usize].seen.queued -= 1;
        self.attempts.leave(&mut self.lanes[lane as usize], id);
        if FULL && let Some(ticket) = expires {
            self.timeouts.call_off(ticket);
        }
    }

    /// Makes room for a client's attempt at the expense of the newest of a lower priority, if there is one.
    fn push_out(&mut self, rules: &ServiceRules, station: u32, client: u32) -> bool {
        let first = self.stations[station as usize].first_lane;
        let lower = (rules.ranks[client as usize] + 1..rules.lanes).rev();
        let Some(id) = lower.map(|rank| self.lanes[(first + rank) as usize].last).find(|&id| id != NONE) else {
            return false;
        };
        self.expel(id, Answer::Rejected);
        true
    }

    /// Drops an attempt. Its caller hears of it through the agenda, so that no retry comes in the middle of this.
    pub(super) fn expel(&mut self, id: u32, answer: Answer) {
        self.leave_queue(id);
        self.attempts[id].stage = Stage::Expelled(self.completions.add(self.now, Subject::Expelled(id)), answer);
    }

    pub(super) fn waited_too_long(&mut self, id: u32) {
        if let Stage::Queued { expires, .. } = &mut self.attempts[id].stage {
            *expires = None;
        }
        self.leave_queue(id);
        self.drop_attempt(id, Answer::Rejected);
    }

    pub(super) fn expelled(&mut self, id: u32) {
        if let Stage::Expelled(_, answer) = self.attempts[id].stage {
            self.drop_attempt(id, answer);
        }
    }

    /// Puts a message that was being worked on back at the head of its queue.
    pub(super) fn requeue(&mut self, id: u32) {
        let station = &mut self.stations[self.attempts[id].station as usize];
        station.seen.queued += 1;
        self.attempts[id].stage = Stage::Queued { lane: station.first_lane, expires: None };
        self.attempts.join_front(&mut self.lanes[station.first_lane as usize], id);
    }

    /// How long the oldest attempt at a station has waited.
    pub(super) fn lag(&self, station: u32) -> Ticks {
        let first = self.stations[station as usize].first_lane as usize;
        let oldest =
            self.lanes[first..][..self.rules_at(station).lanes as usize].iter().filter(|line| line.first != NONE);
        oldest.map(|line| self.now - self.attempts[line.first].arrived).max().unwrap_or(0)
    }

    /// Drops every attempt that is waiting at a service.
    pub fn purge(&mut self, service: usize) {
        for station in self.fleets[service].members.clone() {
            while let id = self.next_in_line(self.rules_at(station), station)
                && id != NONE
            {
                self.expel(id, Answer::Rejected);
            }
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
