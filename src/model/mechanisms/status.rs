//! A caller that has had no answer to a write, and asks what became of it.

use super::prelude::*;

impl Call {
    pub(crate) fn asks_status(&self) -> bool {
        self.retries().is_some_and(|retry| retry.asks_status)
    }
}

pub(super) const MECHANISM: Mechanism<Call> = Mechanism {
    validate: |at, call| {
        let Some(retry) = call.retries().filter(|retry| retry.asks_status) else { return Ok(()) };
        let message = "the status is asked for after a timeout; give the call a `timeout`, and keep `Timeout` in `on`";
        at.ensure(call.timeout.is_some() && retry.covers(Failure::Timeout), "retry.asks_status", message)?;
        let message = "polls need a pause between them; add one such as `backoff: (base: \"1s\")`";
        at.ensure(retry.pause(1).1 >= 1e-6, "retry.asks_status", message)
    },
    needs: |call| vec![(call.asks_status(), "retry.asks_status", Simulation)],
    answers_at_once: |_| false,
    escapes_bounds: |_| false,
    cycle_time: |_| 0.0,
    worst_states: |call| if call.asks_status() { vec![WorstState::AnswersLost] } else { Vec::new() },
    thin: |_, _| {},
};
