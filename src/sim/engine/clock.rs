//! Virtual time, and what is due when.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, binary_heap::PeekMut},
};

use crate::units::Seconds;

/// Nanoseconds. Whole numbers make ties exact, so five times 20 ms of work meets a timeout of 100 ms.
pub(crate) type Ticks = u64;
pub(crate) const NEVER: Ticks = Ticks::MAX;
pub(super) const TICKS_PER_SECOND: f64 = 1e9;

pub(crate) fn ticks(seconds: f64) -> Ticks {
    rounded(seconds * TICKS_PER_SECOND)
}

pub(super) fn rounded(ticks: f64) -> Ticks {
    // Through a signed number, which the processor converts in one step. The limit is 292 years.
    (ticks + 0.5) as i64 as Ticks
}

pub(crate) fn seconds(ticks: Ticks) -> f64 {
    ticks as f64 / TICKS_PER_SECOND
}

pub(super) fn limit(time: Option<Seconds>) -> Ticks {
    time.map_or(NEVER, |time| ticks(time.as_secs()))
}

/// `duration` after `now`. What must happen some time does, even if the clock runs out.
pub(super) fn after(now: Ticks, duration: Ticks) -> Ticks {
    now.saturating_add(duration).min(NEVER - 1)
}

/// Something due, packed so that one comparison orders by time and then by when it was scheduled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Due(u128);

/// What an entry is about: a flag that picks between two kinds, and an index.
const SECOND_KIND: u32 = 1 << 31;

impl Due {
    pub fn time(self) -> Ticks {
        (self.0 >> 64) as Ticks
    }

    /// An entry is called off by its subject forgetting this number.
    pub fn ticket(self) -> u32 {
        (self.0 >> 32) as u32
    }

    pub fn subject(self) -> Subject {
        match self.0 as u32 {
            index if index & SECOND_KIND == 0 => Subject::One(index),
            index => Subject::Shared(index & !SECOND_KIND),
        }
    }

    pub fn delayed(self, by: Ticks) -> Self {
        Self(u128::from(after(self.time(), by)) << 64 | u128::from(self.0 as u64))
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Subject {
    /// One attempt or call.
    One(u32),
    /// A whole service, call site or client.
    Shared(u32),
}

/// No entry has this ticket.
pub(super) const NO_TICKET: u32 = 0;

/// The events of one kind. Kinds are kept apart because small heaps are faster, and because they rank at one instant.
#[derive(Clone, Debug, Default)]
pub(super) struct Agenda {
    heap: BinaryHeap<Reverse<Due>>,
    /// The top has been taken but not yet removed. Most events schedule another, which can then replace it in one pass.
    top_is_spent: bool,
    issued: u32,
    called_off: usize,
}

impl Agenda {
    /// Returns the entry's ticket.
    #[inline]
    pub fn add(&mut self, time: Ticks, subject: Subject) -> u32 {
        self.issued = self.issued.checked_add(1).unwrap_or(NO_TICKET + 1);
        let index = match subject {
            Subject::One(index) => index,
            Subject::Shared(index) => index | SECOND_KIND,
        };
        let due = Reverse(Due(u128::from(time) << 64 | u128::from(self.issued) << 32 | u128::from(index)));
        if !std::mem::take(&mut self.top_is_spent) {
            self.heap.push(due);
        } else if let Some(mut top) = self.heap.peek_mut() {
            *top = due;
        }
        self.issued
    }

    #[inline]
    pub fn next(&mut self) -> Due {
        if std::mem::take(&mut self.top_is_spent) {
            self.heap.peek_mut().map(PeekMut::pop);
        }
        self.heap.peek().map_or(Due(u128::MAX), |top| top.0)
    }

    /// Removes what [`Self::next`] has just shown.
    #[inline]
    pub fn take(&mut self) {
        self.top_is_spent = true;
    }

    /// In no order, and with those that were called off.
    pub fn entries(&self) -> impl Iterator<Item = Due> {
        self.heap.iter().map(|due| due.0)
    }

    pub fn note_called_off(&mut self) {
        self.called_off += 1;
    }

    /// Whether entries that were called off may be most of the heap.
    pub fn is_cluttered(&self) -> bool {
        self.called_off > 64 + self.heap.len() / 2
    }

    /// Changes or removes every entry.
    pub fn revise(&mut self, mut revised: impl FnMut(Due) -> Option<Due>) {
        self.next();
        self.heap = std::mem::take(&mut self.heap).into_iter().filter_map(|due| revised(due.0).map(Reverse)).collect();
        self.called_off = 0;
    }
}
