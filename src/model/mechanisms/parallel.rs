//! Calls that start together, of which perhaps only some need succeed.

use super::prelude::*;

impl Call {
    /// Whether it starts together with the call before it, if that is parallel too.
    pub(crate) fn joins_group(&self) -> bool {
        self.parallel && !self.new_group
    }
}

pub(super) const MECHANISM: Mechanism<Call> = Mechanism {
    validate: |at, call| {
        at.within(!call.parallel || call.count.get() <= 1e4, "count", "10,000 calls in parallel")?;
        at.count(call.need, "need", u64::MAX)?;
        let Some(need) = call.need else { return Ok(()) };
        at.ensure(call.parallel, "need", "this is for calls that are made together; add `parallel: true`")?;
        at.ensure(need.as_f64() <= call.count.get(), "need", "it needs more answers than `count` asks for")
    },
    needs: |call| vec![(call.parallel, "parallel", Estimate)],
    answers_at_once: |_| false,
    escapes_bounds: |_| false,
    cycle_time: |_| 0.0,
    worst_states: |_| Vec::new(),
    thin: |_, _| {},
};
