//! A limit on the attempts that one caller process waits for at once.

use super::prelude::*;

pub(super) const MECHANISM: Mechanism<Call> = Mechanism {
    validate: |at, call| at.count(call.concurrency, "concurrency", u64::MAX),
    needs: |call| vec![(call.concurrency.is_some(), "concurrency", Simulation)],
    answers_at_once: |call| call.concurrency.is_some(),
    escapes_bounds: |_| false,
    cycle_time: |_| 0.0,
    worst_states: |_| Vec::new(),
    thin: |call, share| call.concurrency = call.concurrency.map(|limit| limit.part(share.each)),
};
