//! Further attempts that do not wait for the first to fail.

use super::prelude::*;

part! {
    /// Copies of a call that are sent while the first is still out. The first good answer wins, and a failure sends the
    /// next copy at once.
    #[derive(Copy)]
    Hedge {
        /// The time with no answer after which a further copy is sent.
        after: Seconds,
    } {
        /// The most copies, the first included. Two by default.
        attempts(u64): Count = Count::new(2),
        /// A cap on further copies across calls.
        budget(Budget): Option<Budget> = None,
        /// Whether a rejection sends the next copy. If not, it ends the call. True by default.
        after_rejection(bool): bool = true,
        /// The same for an error.
        after_error(bool): bool = true,
    }
}

impl Hedge {
    /// Sends a further copy each time this long has passed with no answer.
    pub fn after(delay: Seconds) -> Self {
        Self::with_defaults(delay)
    }
}

pub(super) const MECHANISM: Mechanism<Call> = Mechanism {
    validate: |at, call| {
        let Some(hedge) = call.hedge else { return Ok(()) };
        let message = "a call retries or hedges, not both; a failed hedge sends the next";
        at.ensure(call.retries().is_none(), "hedge", message)?;
        at.time(hedge.after, "hedge.after")?;
        at.count(hedge.attempts, "hedge.attempts", 100)
    },
    needs: |call| vec![(call.hedge.is_some(), "hedge", Simulation)],
    answers_at_once: |_| false,
    escapes_bounds: |_| false,
    cycle_time: |_| 0.0,
    worst_states: |_| Vec::new(),
    thin: |_, _| {},
};
