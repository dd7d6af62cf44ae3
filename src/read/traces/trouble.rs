//! The bad minutes among traces. They show timeouts, attempts and limits, but not the usual work.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{requests::Request, spans::Name};

/// In nanoseconds. Time is looked at in slots of this length.
const SLOT: u64 = 5_000_000_000;
/// A slot is bad if callers gave up on this share of a service's attempts in it, and on at least so many.
const GIVEN_UP: f64 = 0.2;
const FEWEST_GIVEN_UP: f64 = 3.0;
/// So are this many slots on either side, in which queues fill and drain.
const MARGIN: u64 = 2;

pub(super) fn mark(requests: &mut [Request]) {
    #[derive(Default)]
    struct Attempts {
        all: f64,
        given_up: f64,
    }
    let mut slots = HashMap::<(Name, u64), Attempts>::new();
    for request in requests.iter() {
        let attempts = slots.entry((request.service, request.sent / SLOT)).or_default();
        attempts.all += 1.0;
        attempts.given_up += f64::from(request.was_given_up);
    }
    slots.retain(|_, attempts| attempts.given_up >= FEWEST_GIVEN_UP.max(GIVEN_UP * attempts.all));
    let bad: HashSet<u64> = slots.keys().flat_map(|&(_, slot)| slot.saturating_sub(MARGIN)..=slot + MARGIN).collect();
    for index in 0..requests.len() {
        let is_callers = requests[index].caller.is_some_and(|caller| requests[caller as usize].is_in_trouble);
        requests[index].is_in_trouble = is_callers || bad.contains(&(requests[index].sent / SLOT));
    }
}

/// The number of a service's requests at once at which they pile up in a bad minute, and which they do not pass. A
/// sample of the requests shows none.
pub(super) fn limit_at_once<'r>(requests: impl Iterator<Item = &'r Request>) -> Option<u64> {
    /// The requests that must have taken the last place.
    const FEWEST: u64 = 20;
    /// One in so many may seem to pass it, since a span can end a moment after its worker has moved on.
    const OVERLAPS: u64 = 10;
    let mut changes = Vec::new();
    for request in requests.filter(|request| request.is_in_trouble && request.has_spans && request.took > 0) {
        changes.extend([(request.start, 1), (request.start.saturating_add(request.took), -1)]);
    }
    changes.sort_unstable();
    let mut starts_at = BTreeMap::<u64, u64>::new();
    let mut inside = 0_u64;
    for (_, change) in changes {
        inside = inside.saturating_add_signed(change);
        if change > 0 {
            *starts_at.entry(inside).or_default() += 1;
        }
    }
    let (&level, &starts) = starts_at.iter().max_by_key(|&(_, starts)| starts)?;
    let above: u64 = starts_at.range(level + 1..).map(|(_, starts)| starts).sum();
    (level > 1 && starts >= FEWEST && above * OVERLAPS <= starts).then_some(level)
}
