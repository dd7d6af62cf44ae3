//! The defaults of clients that are configured in code.

use super::Policy;
use crate::{
    Count, Factor, Probability, Rate, Ratio, Seconds,
    model::{Stage, System, *},
};

const CODE: System = System {
    advice: |wanted| Some(format!("set {} to {} where the client is built", wanted.field, wanted.value)),
    ..System::new("code", Stage::Library)
};

pub(crate) fn preset(preset: Preset) -> Policy {
    let time = Seconds::computed;
    let doubling = |base: f64, cap: f64, jitter| Backoff::new(time(base)).cap(time(cap)).jitter(jitter);
    let around = |share: f64| Jitter::Around(Probability::computed(share));
    let call = Call::to("");
    let call = match preset {
        // A rejection is what it calls throttling.
        Preset::AwsSdk => {
            let tokens = Count::new(500);
            let cost = Count::new(14);
            let budget = Budget::Aws { tokens, cost, timeout_cost: cost, rejected_cost: Some(Count::new(5)) };
            let backoff = doubling(0.05, 20.0, Jitter::Full).base_if_rejected(time(1.0));
            call.timeout(time(60.0)).retry(Retry::attempts(3).backoff(backoff).budget(budget))
        }
        Preset::AwsSdkBefore2026 => call
            .timeout(time(60.0))
            .retry(Retry::attempts(3).backoff(doubling(1.0, 20.0, Jitter::Full)).budget(Budget::aws(500, 5, 10))),
        Preset::DotNetStandard => call
            .timeout(time(10.0))
            .deadline(time(30.0))
            .concurrency(1000)
            .retry(Retry::attempts(4).backoff(Backoff::new(time(2.0)).jitter(around(0.5))).obey_retry_after(true))
            .breaker(Breaker::new(Trip::over_time(Probability::computed(0.1), time(30.0), 100), time(5.0))),
        // It retries a 503 only if that has a Retry-After, which a model's rejections need not.
        Preset::Urllib3 => {
            call.retry(Retry::attempts(4).on([Failure::Timeout, Failure::Rejected]).obey_retry_after(true))
        }
        Preset::Tower => {
            // The budget is all that tower has a default for. A tiny pause keeps instant rejections from looping.
            let budget = Budget::window(Ratio::computed(0.2), Rate::computed(10.0), time(10.0));
            call.retry(Retry::unlimited(Backoff::new(time(0.001)).factor(Factor::computed(1.0))).budget(budget))
        }
        // Uniform from three quarters of the wait to all of it.
        Preset::OpenAi => call
            .timeout(time(600.0))
            .retry(Retry::attempts(3).backoff(doubling(0.4375, 7.0, around(0.143))).obey_retry_after(true)),
        Preset::Stripe => call
            .timeout(time(80.0))
            .retry(Retry::attempts(3).backoff(doubling(0.5, 5.0, Jitter::Equal).floor(time(0.5)))),
    };
    Policy { call, ..Policy::new(&CODE, format!("{preset:?}"), 0, "") }
}

/// What stands for a pool that the model itself gives a service.
pub(crate) fn own_pool(callee: &str) -> Policy {
    const POOL: System = System::new("The pool", Stage::OwnPool);
    Policy::new(&POOL, format!("the pool for {callee}"), 0, callee)
}
