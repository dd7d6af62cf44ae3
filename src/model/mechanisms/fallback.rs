//! What a caller does when a call has failed for good: other work, another call, or nothing.

use super::prelude::*;

/// What a service does in place of a call that has failed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum Fallback {
    /// This work, on its own workers.
    #[non_exhaustive]
    Local(Work),
    /// The next of its calls, which is otherwise not made.
    NextCall,
}

impl Fallback {
    /// This work, on its own workers.
    pub fn local(work: Work) -> Self {
        Self::Local(work)
    }
}

blanks!(Fallback = Self::Local(Work::blank()));

impl Composite for Fallback {
    fn parts(&mut self) -> Children<'_> {
        if let Self::Local(work) = self { work.parts() } else { Vec::new() }
    }

    fn sole_quantity(&mut self) -> Option<&mut dyn Node> {
        if let Self::Local(work) = self { work.sole_quantity() } else { None }
    }
}

impl Call {
    /// What the caller does itself if the call fails.
    pub(crate) fn fallback_work(&self) -> Option<Work> {
        if let Fallback::Local(work) = self.fallback? { Some(work) } else { None }
    }
}

pub(super) const MECHANISM: Mechanism<Call> = Mechanism {
    validate: |at, call| {
        let Some(fallback) = call.fallback else { return Ok(()) };
        at.ensure(!call.parallel, "fallback", "a parallel call has no fallback; make it `optional`, or lower `need`")?;
        at.ensure(!call.optional, "fallback", "an optional call needs no fallback; keep one of the two")?;
        if let Fallback::Local(work) = fallback { at.work(work, "fallback") } else { Ok(()) }
    },
    needs: |call| vec![(call.optional, "optional", Solver), (call.fallback.is_some(), "fallback", Estimate)],
    answers_at_once: |_| false,
    escapes_bounds: |_| false,
    cycle_time: |_| 0.0,
    worst_states: |call| if call.fallback.is_some() { vec![WorstState::FailingFor(0.0)] } else { Vec::new() },
    thin: |_, _| {},
};
