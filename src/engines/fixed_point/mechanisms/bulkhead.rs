//! A limit on the attempts that one process waits for is Erlang's loss system, however their times are spread.

use crate::{engines::formula::erlang::rough_acceptance, model::Call};

/// The share of attempts that it refuses, if `in_flight` would be out on average with no limit.
pub fn blocked_share(call: &Call, in_flight: f64) -> f64 {
    call.concurrency.filter(|_| in_flight > 0.0).map_or(0.0, |limit| 1.0 - rough_acceptance(limit.as_f64(), in_flight))
}
