//! What one call amounts to, from start to end.

use smallvec::SmallVec;

use super::{
    attempt::{Attempt, Response},
    component::Component,
    mechanisms::{
        balancer::same_queue,
        budget::{Traffic, allowed_share},
        bulkhead::blocked_share,
        hedge::Hedged,
        retry::{Chain, pauses},
    },
    outcome::Outcome,
    persistence::Persistence,
    times::{NEVER, Times},
};
use crate::model::{Call, Failure, or_never};

/// A bulkhead's refusals change the attempts that meet it, but so little that this many rounds settle them.
const BULKHEAD_ROUNDS: usize = 3;
/// A budget or a bulkhead that stops under this share of the attempts is left out.
const UNFELT: f64 = 1e-9;

/// The outcome of `call`. `time_left` is how long the calling service's own caller still waits when the call starts,
/// if that ends the call too. `horizon` is the shortest limit that the call's duration will be compared with.
/// `rate` is the calls a second from each process.
pub(super) fn outcome(
    call: &Call,
    response: Response<'_>,
    time_left: Option<&Times>,
    horizon: f64,
    rate: f64,
) -> Outcome {
    let deadline_here = or_never(call.deadline).min(NEVER);
    let mut deadlines = SmallVec::<[Component; 4]>::new();
    match time_left.filter(|left| left.share() > 0.0) {
        None => deadlines.push(Component::at(1.0, deadline_here)),
        Some(left) => {
            let weight = left.share().recip();
            let mut longer = 0.0;
            for component in left.components() {
                let (shorter, rest) = component.times(weight).split(deadline_here);
                deadlines.push(shorter);
                longer += rest.share;
            }
            deadlines.push(Component::at(longer, deadline_here));
            deadlines.retain(|deadline| deadline.matters());
        }
    }
    let horizon = horizon.min(or_never(call.deadline));
    let timeout = or_never(call.timeout).min(NEVER);
    let whole = response.attempt(Component::at(1.0, call.round_trip.as_secs()), timeout, &Times::new(horizon));
    let follow = |allowed: f64, blocked: f64| {
        let served = 1.0 - response.waiting.rejected - response.waiting.stranded - whole.dropped.share();
        let served_in_vain = (1.0 - whole.succeeded.share() / served.max(1e-12)).clamp(0.0, 1.0);
        let out = Outcome { served_in_vain, degraded: response.serving.degraded, ..Outcome::empty(horizon) };
        let mut chain = Chain { call, response, timeout, whole: &whole, allowed, blocked, out };
        for &deadline in &deadlines {
            chain.follow(deadline);
        }
        let mut out = chain.out;
        let all = out.ends.succeeded.share() + out.ends.failed.share();
        debug_assert!((all - 1.0).abs() < 1e-4, "calls were lost");
        // Each layer of retries multiplies the rounding error of the one below by its attempts.
        if (all - 1.0).abs() > 1e-9 && all > 0.0 {
            out.ends = out.ends.times(all.recip());
        }
        out.persistence = persistence(response, &whole, out.ends.failed.share());
        let Some(hedge) = call.hedge else { return out };
        let waits_again = same_queue(response.service) * response.waiting.still_long(hedge.after.as_secs());
        let deadline = deadlines.iter().map(|deadline| deadline.share * deadline.mean).sum();
        Hedged { hedge, alone: &out, deadline, waits_again: waits_again * (1.0 - response.waiting.immediate) }
            .outcome(allowed)
    };
    let mut outcome = follow(1.0, 0.0);
    if call.budget().is_none() && call.concurrency.is_none() {
        return outcome;
    }
    let traffic = traffic(call, response, &whole, rate);
    let allowed = call.budget().map_or(1.0, |budget| allowed_share(budget, &outcome.wanted, traffic));
    if allowed < 1.0 - UNFELT {
        outcome = follow(allowed, 0.0);
    }
    for _ in 0..BULKHEAD_ROUNDS {
        let offered = rate * (outcome.fresh + outcome.repeats + outcome.blocked);
        match blocked_share(call, offered * traffic.attempt_time) {
            blocked if blocked > UNFELT => outcome = follow(allowed, blocked),
            _ => break,
        }
    }
    outcome
}

fn traffic(call: &Call, response: Response<'_>, first: &Attempt, rate: f64) -> Traffic {
    let errors = first.errored.share();
    let kinds = [
        (Failure::Timeout, first.timed_out),
        (Failure::Rejected, response.waiting.rejected + first.dropped.share() + errors * response.serving.refusals),
        (Failure::Error, errors * (1.0 - response.serving.finals - response.serving.refusals)),
    ];
    let is_retried = |kind| call.hedge.is_some() || call.retries().is_some_and(|retry| retry.covers(kind));
    let retried = kinds.into_iter().filter(|&(kind, _)| is_retried(kind));
    let answered = first.succeeded.total_time() + first.errored.total_time() + first.dropped.total_time();
    Traffic {
        rate,
        succeeding: first.succeeded.share().min(1.0),
        failing: retried.clone().map(|(_, share)| share).sum::<f64>().max(1e-300),
        timing_out: first.timed_out,
        rejected: retried.clone().filter(|&(kind, _)| kind == Failure::Rejected).map(|(_, share)| share).sum(),
        attempt_time: answered + first.timed_out * call.patience().min(NEVER),
        pause: pauses(call.retries().and_then(|retry| retry.backoff)).next().map_or(0.0, |pause| pause.mean),
    }
}

/// Only a call's first attempt meets what the last call met, and the call fails again only if the others fail too.
fn persistence(response: Response<'_>, first: &Attempt, calls_failing: f64) -> Persistence {
    let firsts_failing = (1.0 - first.succeeded.share()).max(calls_failing);
    let causes = [
        (response.waiting.rejected, response.waiting.persistence_when_full()),
        (first.errored.share(), response.serving.persistence),
    ];
    Persistence::mixed(causes, firsts_failing * firsts_failing / calls_failing)
}
