//! What one request does between its start and its end: which attempts are retries, which calls it does not wait for, and
//! how much time is its own.

use std::{collections::HashMap, ops::Range};

use super::{
    requests::{Arrival, Attempt, Request},
    spans::Name,
};

/// Some libraries round their times to a millisecond.
const ROUNDING: u64 = 2_000_000;

/// Every request that has a caller, with those of one caller together, in the order sent.
pub(super) fn by_caller(requests: &[Request]) -> Vec<u32> {
    let mut order: Vec<_> =
        (0..requests.len() as u32).filter(|&index| requests[index as usize].caller.is_some()).collect();
    order.sort_by_key(|&index| {
        let request = &requests[index as usize];
        (request.caller, request.sent, request.start, request.service)
    });
    order
}

/// `sent` is all that one request sent.
pub(super) fn account(requests: &mut [Request], sent: &[u32]) {
    let Some(index) = requests[sent[0] as usize].caller.map(|caller| caller as usize) else { return };
    let caller = requests[index];
    let sent = sent.iter().map(|&index| index as usize);
    let end = caller.start.saturating_add(caller.took);
    // The last attempt of each kind, and the waits by the clock that timed them.
    let mut last = HashMap::new();
    let mut waits = Vec::new();
    let mut failing = 0;
    for place in sent {
        let request = requests[place];
        let waited = request.answered - request.sent;
        let after =
            if request.is_anchored { request.answered.saturating_sub(end) } else { waited.saturating_sub(caller.took) };
        let is_left =
            caller.is_measured && !caller.has_failed && !request.seems_failed && after > ROUNDING && after > waited / 2;
        if request.arrival != Arrival::Called || is_left && caller.arrival != Arrival::Job {
            requests[place].arrival = Arrival::Message;
            continue;
        }
        let alike = last
            .insert((request.service, request.asked, request.argument), place)
            .map(|before: usize| requests[before]);
        let before = alike.filter(|before| is_retry(before, &request));
        if before.is_some() || request.attempt != Attempt::First {
            requests[place].attempt = if request.through_proxy { Attempt::ProxyRetry } else { Attempt::Retry };
        }
        failing += i32::from(request.seems_failed) - i32::from(before.is_some_and(|before| before.seems_failed));
        // A backoff is part of the wait.
        let from = before.map_or(request.sent, |before| before.answered.min(request.sent));
        let is_skewed = !request.is_anchored && (request.sent < caller.start || request.answered > end);
        waits.push(Wait { clock: is_skewed.then_some(request.service), from, to: request.answered });
    }
    waits.sort_unstable();
    let waited = waits.chunk_by(|a, b| a.clock == b.clock).map(|on_one_clock| match on_one_clock[0].clock {
        None => time_in_any(on_one_clock, caller.start..end),
        Some(_) => time_in_any(on_one_clock, 0..u64::MAX),
    });
    requests[index].own_time = waited.fold(caller.own_time, u64::saturating_sub);
    requests[index].has_failed_call = failing > 0;
}

/// In nanoseconds.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Wait {
    /// The callee, if these are its times and its clock is off the caller's.
    clock: Option<Name>,
    from: u64,
    to: u64,
}

/// The time `within` which at least one of these is going on. They are in the order in which they begin.
fn time_in_any(waits: &[Wait], within: Range<u64>) -> u64 {
    let mut total = 0;
    let mut counted_to = within.start;
    for wait in waits {
        total += wait.to.min(within.end).saturating_sub(wait.from.max(counted_to));
        counted_to = counted_to.max(wait.to);
    }
    total
}

/// One that says so is a retry. So is the same call again after a failure, and a further request under one client's span.
fn is_retry(before: &Request, request: &Request) -> bool {
    let shares_span = request.is_anchored
        && request.through_proxy
        && (before.sent, before.answered) == (request.sent, request.answered);
    let follows = before.answered <= request.sent.saturating_add(ROUNDING.min((before.answered - before.sent) / 2));
    request.attempt != Attempt::First || shares_span || before.seems_failed && follows
}

/// Clocks and rounding blur the ends, so two calls are out together only if they share half of the shorter.
pub(super) fn overlap(a: &Request, b: &Request, caller: &Request) -> bool {
    let is_on_clock = |request: &Request| {
        request.is_anchored
            || request.sent >= caller.start && request.answered <= caller.start.saturating_add(caller.took)
    };
    let shared = a.answered.min(b.answered).saturating_sub(a.sent.max(b.sent));
    (a.service == b.service || is_on_clock(a) && is_on_clock(b))
        && shared > (a.answered - a.sent).min(b.answered - b.sent) / 2
}
