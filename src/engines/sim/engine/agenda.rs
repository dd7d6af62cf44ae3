//! What is due when.
//!
//! This is a tournament tree and not a binary heap for two reasons. An entry can be called off at once, so memory
//! follows what is in flight. And every update takes the same path whatever the times are, so the processor does not
//! mispredict it, which is where a heap spent most of a run.

use super::clock::Ticks;

/// What is due, with the index of the thing that it is due for.
#[derive(Clone, Copy, Debug)]
pub enum Due {
    /// An attempt's work is done, or it has crossed the network, has waited too long, or has been put out of its queue.
    Done(u32),
    Lands(u32),
    Waited(u32),
    Expelled(u32),
    /// The work that ends first under a station's CPU quota is done.
    Unthrottled(u32),
    /// A station's worker has paid what was owed, or its controller looks at the queue.
    Paid(u32),
    Control(u32),
    /// An attempt is too old to count against a limit.
    PermitExpired(u32),
    /// A station holds more than fits.
    OutOfMemory(u32),
    /// A station restarts, is up again, is back from being ejected, or has a probe to send or to judge.
    Restart(u32),
    Started(u32),
    Readmit(u32),
    Liveness(u32),
    Readiness(u32),
    Heartbeat(u32),
    /// A message that a worker has is no longer hidden, or the batch that starts with it has taken too long.
    Visible(u32),
    PollMissed(u32),
    /// A service's autoscaler looks at it, or an instance that it asked for is there.
    Sample(u32),
    Scaled(u32),
    /// A call's deadline has come, or its backoff is over.
    Deadline(u32),
    Backoff(u32),
    /// The oldest attempt from a call site may have timed out.
    Oldest(u32),
    /// A join is decided, or sends its next copy.
    Joined(u32),
    Hedge(u32),
    /// A client's next arrival, or one request that it has put off.
    Arrival(u32),
    Request(u32),
}

/// At one instant these take their turns in this order.
#[derive(Clone, Debug, Default)]
pub struct Agendas {
    pub completions: Agenda,
    pub timeouts: Agenda,
    /// Attempts that are crossing the network. They are few and come due often, unlike the probes among the arrivals.
    pub landings: Agenda,
    pub arrivals: Agenda,
}

impl Agendas {
    #[inline(always)]
    pub fn next(&mut self) -> [Ticks; 4] {
        [self.completions.next(), self.timeouts.next(), self.landings.next(), self.arrivals.next()]
    }
}

/// An entry's place, by which it can be called off until it is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket(u32);

/// The time, then a serial number that breaks ties, then the place: one comparison orders them.
type Key = i128;
const VACANT: Key = Key::MAX;
const TIME_SHIFT: u32 = 63;

/// The events of one kind. Kinds are kept apart because they rank at one instant, and small trees are faster.
#[derive(Clone, Debug)]
pub struct Agenda {
    /// Node `n` holds the earlier of nodes `2n` and `2n + 1`. The second half are the entries, and node 0 is unused.
    nodes: Vec<Key>,
    due: Vec<Due>,
    vacant: Vec<u32>,
    /// The earliest entry has been taken but not yet cleared. Most events schedule another, which then takes its place.
    top_is_spent: bool,
    serial: u32,
    /// A copy of node 1, which the event loop asks for at every step.
    top: Key,
}

impl Default for Agenda {
    fn default() -> Self {
        Self {
            nodes: vec![VACANT; 2],
            due: vec![Due::Done(0)],
            vacant: vec![0],
            top_is_spent: false,
            serial: 0,
            top: VACANT,
        }
    }
}

impl Agenda {
    #[inline(always)]
    pub fn add(&mut self, time: Ticks, what: Due) -> Ticket {
        let place = if std::mem::take(&mut self.top_is_spent) {
            self.top_place()
        } else {
            self.vacant.pop().unwrap_or_else(|| self.grow())
        };
        self.serial = self.serial.wrapping_add(1);
        self.due[place as usize] = what;
        self.set(place, Key::from(time) << TIME_SHIFT | Key::from(self.serial) << 31 | Key::from(place));
        Ticket(place)
    }

    /// Gives an entry another time. Its ticket stays valid.
    #[inline(always)]
    pub fn move_to(&mut self, ticket: Ticket, time: Ticks) {
        self.clear_spent();
        self.serial = self.serial.wrapping_add(1);
        self.set(ticket.0, Key::from(time) << TIME_SHIFT | Key::from(self.serial) << 31 | Key::from(ticket.0));
    }

    #[inline(always)]
    pub fn call_off(&mut self, ticket: Ticket) {
        self.clear_spent();
        self.vacate(ticket.0);
    }

    /// When the earliest entry is due; never, if there is none.
    #[inline(always)]
    pub fn next(&mut self) -> Ticks {
        self.clear_spent();
        (self.top >> TIME_SHIFT) as Ticks
    }

    /// Removes the entry that [`Self::next`] has just told of.
    #[inline(always)]
    pub fn take(&mut self) -> Due {
        self.top_is_spent = true;
        self.due[self.top_place() as usize]
    }

    /// In no order.
    pub fn entries(&self) -> impl Iterator<Item = (Ticks, Due)> {
        let keys = self.nodes[self.due.len()..].iter().zip(&self.due);
        keys.filter(|&(&key, _)| key != VACANT).map(|(&key, &what)| ((key >> TIME_SHIFT) as Ticks, what))
    }

    #[inline(always)]
    fn top_place(&self) -> u32 {
        self.top as u32 & (u32::MAX >> 1)
    }

    /// Gives each entry a new time. Tickets stay valid.
    pub fn retime(&mut self, mut to: impl FnMut(Ticks, Due) -> Ticks) {
        self.clear_spent();
        for (key, &what) in self.nodes[self.due.len()..].iter_mut().zip(&self.due) {
            if *key != VACANT {
                *key =
                    Key::from(to((*key >> TIME_SHIFT) as Ticks, what)) << TIME_SHIFT | *key & ((1 << TIME_SHIFT) - 1);
            }
        }
        self.rebuild();
    }

    #[inline(always)]
    fn clear_spent(&mut self) {
        if std::mem::take(&mut self.top_is_spent) {
            self.vacate(self.top_place());
        }
    }

    #[inline(always)]
    fn vacate(&mut self, place: u32) {
        self.vacant.push(place);
        self.set(place, VACANT);
    }

    #[inline(always)]
    fn set(&mut self, place: u32, mut key: Key) {
        let mut node = self.due.len() + place as usize;
        // The length is a power of two, so the mask changes nothing, and spares every step a bounds check.
        let mask = self.nodes.len().checked_sub(1).unwrap_or_else(|| unreachable!());
        let nodes = &mut self.nodes[..];
        nodes[node & mask] = key;
        while node > 1 {
            // The smaller of the two. `min` is compiled to a branch, which is a coin toss here.
            let lead = nodes[(node ^ 1) & mask] - key;
            key += lead & (lead >> 127);
            node /= 2;
            nodes[node & mask] = key;
        }
        self.top = key;
    }

    /// Doubles the places, and returns the first new one.
    #[cold]
    fn grow(&mut self) -> u32 {
        let places = self.due.len();
        self.nodes.resize(4 * places, VACANT);
        self.nodes.copy_within(places..2 * places, 2 * places);
        self.due.resize(2 * places, Due::Done(0));
        self.vacant.extend((places as u32 + 1..2 * places as u32).rev());
        self.rebuild();
        places as u32
    }

    fn rebuild(&mut self) {
        for node in (1..self.due.len()).rev() {
            self.nodes[node] = self.nodes[2 * node].min(self.nodes[2 * node + 1]);
        }
        self.top = self.nodes[1];
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::tests::seeded(128))]

        #[test]
        fn entries_come_as_from_a_stably_sorted_list(steps in prop::collection::vec((0..4u8, 0..20u64), 0..200)) {
            let (mut agenda, mut list) = (Agenda::default(), Vec::<(Ticks, u32, Ticket)>::new());
            for (id, (action, time)) in (0..).zip(steps) {
                match action {
                    0 if !list.is_empty() => agenda.call_off(list.remove(time as usize % list.len()).2),
                    1 if !list.is_empty() => {
                        let (time, id, _) = list.remove(0);
                        prop_assert_eq!(agenda.next(), time);
                        prop_assert!(matches!(agenda.take(), Due::Done(taken) if taken == id));
                    }
                    _ => list.push((time, id, agenda.add(time, Due::Done(id)))),
                }
                list.sort_by_key(|entry| entry.0);
            }
        }
    }
}
