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

impl Call {
    /// The seconds until its last copy is sent, if none has answered. Zero if it does not hedge.
    pub(crate) fn time_to_hedge(&self) -> f64 {
        let copies = |hedge: Hedge| hedge.after.as_secs() * (hedge.attempts.as_f64() - 1.0);
        self.hedge.map_or(0.0, copies).min(or_never(self.deadline))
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
    needs: |call| vec![(call.hedge.is_some(), "hedge", Estimate)],
    answers_at_once: |_| false,
    escapes_bounds: |_| false,
    cycle_time: |_| 0.0,
    worst_states: |_| Vec::new(),
    thin: |_, _| {},
};
