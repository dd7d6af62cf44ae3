//! Calls that are out together: a parallel fan-out, or the copies of a hedged call.
//!
//! A join that is decided ends through the agenda, and not at once. Leaving its other calls can free workers and so
//! answer anything at all, which must not happen in the middle of some other answer.

use std::ops::Range;

use smallvec::SmallVec;

use super::{
    Answer, Engine,
    agenda::{Subject, Ticket},
    caches::Entry,
    calls::{Awaited, Origin, Sender},
    clock::{Ticks, after},
    rules::Recourse,
    store::NONE,
};

#[derive(Clone, Debug)]
pub(super) struct Join {
    origin: Origin,
    pub parts: SmallVec<[Option<Awaited>; 4]>,
    /// The successes that are still needed, and the failures that can still be borne.
    need: u32,
    spare: u32,
    /// Whether it ends well whatever happens, as an optional call does. If it needs all, it then waits for all.
    forgives: bool,
    needs_all: bool,
    answer: Answer,
    timer: Timer,
    /// The entry of a cache that it fetches, and the lookups that wait for that too.
    pub fills: Option<Entry>,
    followers: Vec<u32>,
    /// The fetch that it waits for, and its place among the followers.
    follows: Option<(u32, u32)>,
    /// For a hedged call: its site, who makes it, its deadline, and the time between copies.
    hedged: Option<(u32, Sender, Ticks, Ticks)>,
}

#[derive(Clone, Copy, Debug)]
enum Timer {
    Off,
    NextCopy(Ticket),
    Decided(Option<Ticket>),
}

impl<const FULL: bool> Engine<'_, FULL> {
    /// Starts the calls of all these sites at once.
    pub(super) fn start_together(&mut self, sites: Range<u32>, origin: Origin, sender: Sender) {
        let all = self.open_join(origin, sites.len() as u32, 0);
        for (slot, site) in (0..).zip(sites) {
            let rules = &self.rules.calls[site as usize];
            let count = if self.is_left_out(site, origin) { 0 } else { self.dice.count(rules.count) };
            let need = rules.need.min(count);
            let join = self.open_join(Origin::Join(all, slot), need, count - need);
            self.joins[join].forgives = matches!(rules.recourse, Recourse::GoOn);
            (0..count).for_each(|slot| self.start_call(site, Origin::Join(join, slot), sender));
        }
    }

    pub(super) fn start_hedged(
        &mut self,
        site: u32,
        origin: Origin,
        sender: Sender,
        deadline: Ticks,
        (delay, copies): (Ticks, u32),
    ) {
        let id = self.open_join(origin, 1, copies - 1);
        self.joins[id].hedged = Some((site, sender, deadline, delay));
        self.send_copy(id);
    }

    pub(super) fn send_copy(&mut self, id: u32) {
        let join = &mut self.joins[id];
        let Some((site, sender, deadline, delay)) = join.hedged else { return };
        let sent = join.parts.len() as u32;
        let resumes = self.stations.get(sender.station as usize).map_or(0, |station| station.paused_until);
        if resumes > self.now && sent > 0 {
            join.timer = Timer::NextCopy(self.arrivals.add(resumes, Subject::Hedge(id)));
            return;
        }
        // A copy that has no time left fails without being sent.
        let deadline = if self.retries_are_off { 0 } else { deadline };
        let has_more = self.rules.calls[site as usize].hedge.is_some_and(|(_, copies)| sent + 1 < copies);
        join.timer = if has_more {
            Timer::NextCopy(self.arrivals.add(after(self.now, delay), Subject::Hedge(id)))
        } else {
            Timer::Off
        };
        self.start_copy(site, Origin::Join(id, sent), sender, deadline, sent);
    }

    pub(super) fn follow(&mut self, id: u32, fetch: u32) {
        self.joins[id].follows = Some((fetch, self.joins[fetch].followers.len() as u32));
        self.joins[fetch].followers.push(id);
    }

    pub(super) fn open_join(&mut self, origin: Origin, need: u32, spare: u32) -> u32 {
        let (parts, answer, timer) = (SmallVec::new(), Answer::Good, Timer::Off);
        let id = self.joins.insert(Join {
            origin,
            parts,
            need,
            spare,
            forgives: false,
            needs_all: spare == 0,
            answer,
            timer,
            hedged: None,
            fills: None,
            followers: Vec::new(),
            follows: None,
        });
        self.wait_for(origin, Awaited::Join(id));
        if need == 0 {
            self.decide(id);
        }
        id
    }

    pub(super) fn part_ended(&mut self, id: u32, slot: u32, answer: Answer) {
        let join = &mut self.joins[id];
        join.parts[slot as usize] = None;
        if matches!(join.timer, Timer::Decided(_)) {
            return;
        } else if answer.is_good() || (join.forgives && join.needs_all) {
            join.need -= 1;
            join.answer = if answer == Answer::Degraded { answer } else { join.answer };
        } else if join.spare == 0 || (answer == Answer::Final && join.hedged.is_some()) {
            (join.need, join.answer) = (0, if join.forgives { Answer::Good } else { answer });
        } else {
            join.spare -= 1;
            if let Timer::NextCopy(ticket) = join.timer {
                self.arrivals.call_off(ticket);
                join.timer = Timer::NextCopy(self.arrivals.add(self.now, Subject::Hedge(id)));
            }
        }
        if join.need == 0 {
            self.decide(id);
        }
    }

    fn decide(&mut self, id: u32) {
        self.stop_join(id);
        self.joins[id].timer = Timer::Decided(Some(self.completions.add(self.now, Subject::Joined(id))));
    }

    fn stop_join(&mut self, id: u32) {
        match std::mem::replace(&mut self.joins[id].timer, Timer::Decided(None)) {
            Timer::NextCopy(ticket) => self.arrivals.call_off(ticket),
            Timer::Decided(Some(ticket)) => self.completions.call_off(ticket),
            Timer::Off | Timer::Decided(None) => {}
        }
    }

    pub(super) fn join_ended(&mut self, id: u32) {
        let Join { origin, answer, .. } = self.joins[id];
        self.joins[id].timer = Timer::Off;
        if let Some(entry) = self.joins[id].fills {
            self.fetched(entry, answer);
        }
        for follower in std::mem::take(&mut self.joins[id].followers).into_iter().filter(|&follower| follower != NONE) {
            (self.joins[follower].follows, self.joins[follower].answer) = (None, answer);
            self.decide(follower);
        }
        self.abandon_join(id);
        self.deliver(origin, answer);
    }

    pub(super) fn abandon_join(&mut self, id: u32) {
        self.stop_join(id);
        if let Some((fetch, place)) = self.joins[id].follows {
            self.joins[fetch].followers[place as usize] = NONE;
        }
        for slot in 0..self.joins[id].parts.len() {
            if let Some(part) = self.joins[id].parts[slot].take() {
                self.abandon(part);
            }
        }
        self.joins.remove(id);
    }
}
