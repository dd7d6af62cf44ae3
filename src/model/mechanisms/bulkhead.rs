//! A limit on the attempts that one caller process waits for at once.

use super::prelude::*;

pub(super) const MECHANISM: Mechanism<Call> = Mechanism {
    validate: |at, call| at.count(call.concurrency, "concurrency", u64::MAX),
    needs: |call| vec![(call.concurrency.is_some(), "concurrency", Estimate)],
    answers_at_once: |call| call.concurrency.is_some(),
    escapes_bounds: |_| false,
    cycle_time: |_| 0.0,
    worst_states: |call| {
        // With a timeout, no more can be out than a full queue holds. A refusal adds load only if something follows it.
        let is_followed = call.fallback.is_some() || call.retries().is_some() || call.breaker.is_some();
        let limit = call.concurrency.filter(|_| is_followed && call.patience().is_infinite());
        Vec::from_iter(limit.map(|limit| WorstState::Waiting(Depth::FromEachCaller(limit.as_f64()))))
    },
    thin: |call, share| call.concurrency = call.concurrency.map(|limit| limit.part(share.each)),
};
