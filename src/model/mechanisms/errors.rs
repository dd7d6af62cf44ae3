//! Errors and rejections: how often they happen, what they cost, and what a service tells its callers.

use super::prelude::*;

choice! {
    /// What a service answers when one of its calls has failed.
    #[derive(Copy)]
    OnFailure {
        /// An error.
        Error,
        /// A rejection if that is how the call ended, and otherwise an error.
        PassRejection,
        /// An error that no caller retries, so that retries stay at this layer.
        DoNotRetry,
    }
}

impl Service {
    /// The share of attempts that come through their own work with no error.
    pub(crate) fn spared(&self) -> f64 {
        (1.0 - self.errors.get()) * (1.0 - self.permanent_errors.get())
    }
}

pub(super) const MECHANISM: Mechanism<Service> = Mechanism {
    validate: |at, service| {
        at.time(service.reject_cost, "reject_cost")?;
        at.time(service.error_cost, "error_cost")?;
        at.time(service.retry_after, "retry_after")
    },
    needs: |service| {
        vec![
            (service.permanent_errors.get() > 0.0, "permanent_errors", Solver),
            (service.error_cost > Seconds::ZERO, "error_cost", Solver),
            (service.on_failure != OnFailure::Error, "on_failure", Solver),
        ]
    },
    answers_at_once: |_| false,
    escapes_bounds: |_| false,
    cycle_time: |_| 0.0,
    worst_states: |service| {
        let mut states = Vec::new();
        if service.error_cost > Seconds::ZERO {
            states.push(WorstState::FailingFor(0.0));
        }
        let first_limit = service.queue.limit.into_iter().chain(service.admission.concurrency).min();
        if let Some(limit) = first_limit.filter(|_| service.reject_cost > Seconds::ZERO) {
            states.push(WorstState::Waiting(Depth::Attempts(limit.as_f64())));
        }
        states
    },
    thin: |_, _| {},
};
