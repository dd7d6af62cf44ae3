//! Calls that are out together: a parallel fan-out, the copies of a hedged call, or lookups that share a fetch.
//!
//! A join that is decided ends through the agenda, and not at once. Leaving its other calls can free workers and so
//! answer anything at all, which must not happen in the middle of some other answer.

use smallvec::SmallVec;

use super::*;

#[derive(Clone, Debug, Default)]
pub(super) struct Joins(Store<Join>);

#[derive(Clone, Debug)]
struct Join {
    origin: Origin,
    purpose: Purpose,
    parts: SmallVec<[Option<Awaited>; 4]>,
    /// The successes that are still needed, and the failures that can still be borne.
    need: u32,
    spare: u32,
    needs_all: bool,
    answer: Answer,
    state: State,
    /// The joins that end as this one does.
    followers: Vec<u32>,
    /// The one that it follows, and its place among the followers.
    follows: Option<(u32, u32)>,
}

#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    Needed,
    /// It ends well whatever happens. If it needs all, it then waits for all.
    Optional,
    Hedged(Hedged),
    Fills(CacheEntry),
}

#[derive(Clone, Copy, Debug)]
enum State {
    Open,
    NextCopy(Ticket),
    Decided(Option<Ticket>),
}

impl Joins {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn places(&self) -> usize {
        self.0.places()
    }

    pub fn add_part(&mut self, id: u32, part: Awaited) {
        self.0[id].parts.push(Some(part));
    }

    /// What it is for, and the parts that it has had.
    pub fn progress(&self, id: u32) -> (Purpose, u32) {
        (self.0[id].purpose, self.0[id].parts.len() as u32)
    }

    /// A failure brings the next copy forward, and the join's end calls it off.
    pub fn expect_copy(&mut self, id: u32, next: Option<Ticket>) {
        self.0[id].state = next.map_or(State::Open, State::NextCopy);
    }

    pub fn follow(&mut self, id: u32, leader: u32) {
        self.0[id].follows = Some((leader, self.0[leader].followers.len() as u32));
        self.0[leader].followers.push(id);
    }
}

impl Engine<'_> {
    pub(super) fn open_join(&mut self, origin: Origin, purpose: Purpose, need: u32, spare: u32) -> u32 {
        let (parts, followers, follows) = Default::default();
        let needs_all = spare == 0;
        let answer = Answer::Good;
        let state = State::Open;
        let join = Join { origin, purpose, parts, need, spare, needs_all, answer, state, followers, follows };
        let id = self.state.joins.0.insert(join);
        self.wait_for(origin, Awaited::Join(id));
        if need == 0 {
            self.decide(id);
        }
        id
    }

    /// Its next part has nothing to do.
    pub(super) fn skip_part(&mut self, id: u32) {
        let parts = &mut self.state.joins.0[id].parts;
        parts.push(None);
        let slot = parts.len() as u32 - 1;
        self.part_ended(id, slot, Answer::Good);
    }

    pub(super) fn part_ended(&mut self, id: u32, slot: u32, answer: Answer) {
        let join = &mut self.state.joins.0[id];
        let forgives = matches!(join.purpose, Purpose::Optional);
        join.parts[slot as usize] = None;
        if matches!(join.state, State::Decided(_)) {
            return;
        } else if answer.is_good() || (forgives && join.needs_all) {
            join.need -= 1;
            join.answer = if answer == Answer::Degraded { answer } else { join.answer };
        } else if join.spare == 0 || matches!(join.purpose, Purpose::Hedged(hedged) if hedged.is_ended_by(answer)) {
            join.need = 0;
            join.answer = if forgives { Answer::Good } else { answer };
        } else {
            join.spare -= 1;
            if let State::NextCopy(ticket) = join.state {
                self.agendas.arrivals.call_off(ticket);
                join.state = State::NextCopy(self.agendas.arrivals.add(self.now, Due::Hedge(id)));
            }
        }
        if join.need == 0 {
            self.decide(id);
        }
    }

    fn decide(&mut self, id: u32) {
        self.stop_join(id);
        self.state.joins.0[id].state = State::Decided(Some(self.agendas.completions.add(self.now, Due::Joined(id))));
    }

    fn stop_join(&mut self, id: u32) {
        match std::mem::replace(&mut self.state.joins.0[id].state, State::Decided(None)) {
            State::NextCopy(ticket) => self.agendas.arrivals.call_off(ticket),
            State::Decided(Some(ticket)) => self.agendas.completions.call_off(ticket),
            State::Open | State::Decided(None) => {}
        }
    }

    pub(super) fn join_ended(&mut self, id: u32) {
        let Join { origin, purpose, answer, .. } = self.state.joins.0[id];
        self.state.joins.0[id].state = State::Open;
        if let Purpose::Fills(entry) = purpose {
            self.fetched(entry, answer);
        }
        for follower in
            std::mem::take(&mut self.state.joins.0[id].followers).into_iter().filter(|&follower| follower != NONE)
        {
            self.state.joins.0[follower].follows = None;
            self.state.joins.0[follower].answer = answer;
            self.decide(follower);
        }
        self.abandon_join(id);
        self.deliver(origin, answer);
    }

    pub(super) fn abandon_join(&mut self, id: u32) {
        self.stop_join(id);
        if let Some((leader, place)) = self.state.joins.0[id].follows {
            self.state.joins.0[leader].followers[place as usize] = NONE;
        }
        for slot in 0..self.state.joins.0[id].parts.len() {
            if let Some(part) = self.state.joins.0[id].parts[slot].take() {
                self.abandon(part);
            }
        }
        self.state.joins.0.remove(id);
    }
}
