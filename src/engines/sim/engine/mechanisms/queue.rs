//! Where attempts wait for a worker: in a line for each priority.

use crate::{
    engines::sim::engine::*,
    model::{Order, Queue},
};

#[derive(Debug)]
pub struct QueueRules {
    places: u64,
    /// The newest goes first once the oldest has waited this long.
    lifo_from: Ticks,
    min_time_left: Option<Ticks>,
    max_wait: Ticks,
    pub codel: Option<model::Codel>,
    /// The lines, and which of them each client's attempts join. The first is served first.
    lanes: u32,
    ranks: Vec<u32>,
    promote_after: Ticks,
}

/// Those of every station, one after another.
#[derive(Clone, Debug, Default)]
pub struct Lanes(Vec<Line>);

impl QueueRules {
    pub fn new(
        model: &model::Model,
        Queue { limit, order, min_time_left, max_wait, codel, by_priority, promote_after }: Queue,
    ) -> Self {
        let of_clients = || model.parts().clients.values().filter(|_| by_priority).map(|client| client.priority);
        let priorities = std::collections::BTreeSet::from_iter(of_clients());
        Self {
            places: limit.map_or(u64::MAX, crate::Count::get),
            lifo_from: match order {
                Order::Fifo => NEVER,
                Order::Lifo => 0,
                Order::LifoAfter(wait) => span(wait),
            },
            min_time_left: min_time_left.map(span),
            max_wait: clock::limit(max_wait),
            codel,
            promote_after: clock::limit(promote_after),
            lanes: priorities.len().max(1) as u32,
            ranks: of_clients().map(|priority| priorities.range(priority..).count() as u32 - 1).collect(),
        }
    }

    #[inline(always)]
    pub fn is_full(&self, seen: &Served) -> bool {
        seen.queued >= self.places
    }

    /// Whether an attempt is not worth starting, given the time that its caller still waits, if it does.
    #[inline(always)]
    pub fn drops(&self, time_left: impl FnOnce() -> Option<Ticks>) -> bool {
        self.min_time_left.is_some_and(|needed| time_left().is_none_or(|left| left < needed))
    }
}

impl Lanes {
    /// Adds those of a station, and returns the first.
    pub fn add(&mut self, rules: &QueueRules) -> u32 {
        self.0.resize(self.0.len() + rules.lanes as usize, Line::default());
        self.0.len() as u32 - rules.lanes
    }
}

impl Engine<'_> {
    #[inline(always)]
    pub(in crate::engines::sim) fn enqueue(&mut self, rules: &ServiceRules, index: u32, id: u32) {
        let station = &mut self.stations[index as usize];
        station.seen.queued += 1;
        let attempt = &mut self.attempts[id];
        let rank = if rules.queue.lanes > 1 { rules.queue.ranks[self.calls[attempt.call].client as usize] } else { 0 };
        let expires = (rules.queue.max_wait < NEVER)
            .then(|| self.agendas.timeouts.add(after(self.now, rules.queue.max_wait), Due::Waited(id)));
        let lane = station.first_lane + rank;
        attempt.stage = Stage::Queued { lane, expires };
        self.attempts.join(&mut self.state.mechanisms.queue.0[lane as usize], id);
    }

    /// The attempt that a free worker takes, if any is waiting.
    #[inline(always)]
    pub(in crate::engines::sim) fn next_in_line(&self, rules: &ServiceRules, station: u32) -> u32 {
        let mut lane = self.stations[station as usize].first_lane as usize;
        if rules.queue.lanes > 1 {
            let lines = &self.state.mechanisms.queue.0[lane..][..rules.queue.lanes as usize];
            let oldest = lines.iter().map(|line| line.first).filter(|&id| id != NONE);
            if let Some(id) = oldest.min_by_key(|&id| self.attempts[id].arrived)
                && self.now - self.attempts[id].arrived >= rules.queue.promote_after
            {
                return id;
            }
            lane += lines.iter().position(|line| line.first != NONE).unwrap_or(0);
        }
        let line = self.state.mechanisms.queue.0[lane];
        let newest_first = rules.queue.lifo_from < NEVER
            && line.first != NONE
            && self.now - self.attempts[line.first].arrived >= rules.queue.lifo_from;
        if newest_first { line.last } else { line.first }
    }

    #[inline(always)]
    pub(in crate::engines::sim) fn leave_queue(&mut self, id: u32) {
        let Attempt { station, stage: Stage::Queued { lane, expires }, .. } = self.attempts[id] else { return };
        self.stations[station as usize].seen.queued -= 1;
        self.attempts.leave(&mut self.state.mechanisms.queue.0[lane as usize], id);
        if let Some(ticket) = expires {
            self.agendas.timeouts.call_off(ticket);
        }
    }

    /// Makes room for a client's attempt at the expense of the newest of a lower priority, if there is one.
    pub(in crate::engines::sim) fn push_out(&mut self, rules: &ServiceRules, station: u32, client: u32) -> bool {
        let first = self.stations[station as usize].first_lane;
        let lower = (rules.queue.ranks.get(client as usize).map_or(1, |rank| rank + 1)..rules.queue.lanes).rev();
        let newest =
            lower.map(|rank| self.state.mechanisms.queue.0[(first + rank) as usize].last).find(|&id| id != NONE);
        newest.map(|id| self.expel(id, Answer::Rejected)).is_some()
    }

    pub(in crate::engines::sim) fn waited_too_long(&mut self, id: u32) {
        if let Stage::Queued { expires, .. } = &mut self.attempts[id].stage {
            *expires = None;
        }
        self.leave_queue(id);
        self.drop_attempt(id, Answer::Rejected);
    }

    /// Puts a message that was being worked on back at the head of its queue.
    pub(in crate::engines::sim) fn requeue(&mut self, id: u32) {
        let station = &mut self.stations[self.attempts[id].station as usize];
        station.seen.queued += 1;
        self.attempts[id].stage = Stage::Queued { lane: station.first_lane, expires: None };
        self.attempts.join_front(&mut self.state.mechanisms.queue.0[station.first_lane as usize], id);
    }

    /// How long the oldest attempt at a station has waited.
    pub(in crate::engines::sim) fn lag(&self, station: u32) -> Ticks {
        let first = self.stations[station as usize].first_lane as usize;
        let oldest = self.state.mechanisms.queue.0[first..][..self.rules_at(station).queue.lanes as usize]
            .iter()
            .filter(|line| line.first != NONE);
        oldest.map(|line| self.now - self.attempts[line.first].arrived).max().unwrap_or(0)
    }

    /// Whether an attempt that came by `time` is still ahead of what came later.
    pub(in crate::engines::sim) fn has_ahead(&self, station: u32, time: Ticks) -> bool {
        let oldest = self.state.mechanisms.queue.0[self.stations[station as usize].first_lane as usize].first;
        self.rules_at(station).queue.lifo_from == NEVER && oldest != NONE && self.attempts[oldest].arrived <= time
    }

    /// Takes this share of the waiting attempts out of a service's queues, the next in line first, and has nobody retry them.
    pub fn shorten_queues(&mut self, service: usize, share: f64) {
        for station in self.members(service).to_vec() {
            let count = (self.stations[station as usize].seen.queued as f64 * share) as u64;
            for _ in 0..count {
                let next = self.next_in_line(self.rules_at(station), station);
                self.expel(next, Answer::Final);
            }
        }
    }

    /// Drops every attempt that is waiting at a service.
    pub fn purge(&mut self, service: usize) {
        for station in self.members(service).to_vec() {
            while let id = self.next_in_line(self.rules_at(station), station)
                && id != NONE
            {
                self.expel(id, Answer::Rejected);
            }
        }
    }
}
