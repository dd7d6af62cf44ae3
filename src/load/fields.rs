//! Every field of a model under its name. A new field joins `--set` by being listed here.

use super::{
    node::{Children, Composite, Node, means_none},
    range::Unit,
};
use crate::{
    error::Error,
    model::*,
    units::{Count, Factor, Rate, Ratio, Seconds},
};

macro_rules! optional {
    ($($type:ty = $blank:expr),* $(,)?) => {$(
        impl Node for Option<$type> {
            fn assign(&mut self, text: &str) -> Result<(), Error> {
                if means_none(text) {
                    *self = None;
                    return Ok(());
                }
                self.get_or_insert_with(|| $blank).assign(text)
            }

            fn text(&mut self) -> String {
                self.as_mut().map_or_else(|| "none".to_owned(), Node::text)
            }

            fn children(&mut self) -> Children<'_> {
                self.as_mut().map(Node::children).unwrap_or_default()
            }

            fn quantity(&mut self) -> Option<(Unit, f64)> {
                self.as_mut()?.quantity()
            }

            fn fill(&mut self) -> bool {
                let absent = self.is_none();
                self.get_or_insert_with(|| $blank);
                absent
            }
        }
    )*};
}

optional! {
    Seconds = Seconds::ZERO,
    Count = Count::new(0),
    Rate = Rate::default(),
    String = String::new(),
    Vec<String> = Vec::new(),
    Work = Work::fixed(Seconds::ZERO),
    Ejection = Ejection::new(),
    Probe = Probe::new(),
    WarmUp = WarmUp::new(Factor::computed(1.0), Seconds::ZERO),
    Autoscale = Autoscale::up_to(0),
    Consumer = Consumer::new(),
    Cache = Cache::new(0, Seconds::ZERO),
    Hedge = Hedge::after(Seconds::ZERO),
    Breaker = Breaker::new(Trip::consecutive(0), Seconds::ZERO),
    Controller = Controller::new(0, 0),
    Fallback = Fallback::Local(Work::fixed(Seconds::ZERO)),
    Retry = Retry::attempts(1),
    Backoff = Backoff::new(Seconds::ZERO),
    Budget = Budget::ratio(Ratio::computed(0.1)),
}

macro_rules! named {
    ($($field:ident),*) => { vec![$((stringify!($field).to_owned(), $field as &mut dyn Node)),*] };
}

/// The patterns are exhaustive, so a field that is added to the model but not here fails to compile. After
/// an arrow comes what `none` leaves.
macro_rules! structs {
    ($($type:ident { $($field:ident),* } $(=> $unset:expr;)?)*) => {$(
        impl Composite for $type {
            fn parts(&mut self) -> Children<'_> {
                let Self { $($field),* } = self;
                named!($($field),*)
            }

            $(fn unset() -> Option<Self> {
                Some($unset)
            })?
        }
    )*};
}

structs! {
    Service {
        workers, work, instances, balancer, ejection, liveness, readiness, startup, warm_up, autoscale, consumer,
        slowdown, admission, queue, errors, permanent_errors, reject_cost, error_cost, retry_after, calls,
        on_failure, endpoints, blocking, cancels
    }
    Endpoint { work, calls }
    Ejection { after, lasts, most }
    Probe { every, timeout, failures, own_worker }
    WarmUp { by, lasts }
    Autoscale { max, target, every, delay, cool_down }
    Consumer { dead_letter_after }
    Cache { keys, ttl, skew, uncacheable, jitter, single_flight, serve_stale, local, starts }
    Queue { limit, order, min_time_left, max_wait, by_priority } => Queue::new();
    Slowdown { contention, coherency, cores, doubles_at_backlog } => Slowdown::new();
    Admission { rate, burst, concurrency, per_client, clients, release_when_caller_leaves, controller } => Admission::new();
    Controller { enter_at, exit_at, every, admit, step }
    Hedge { after, attempts, budget }
    Breaker { trip, open_for, probes, outside_retry }
    Call {
        to, name, endpoint, timeout, deadline, inherit_deadline, round_trip, count, parallel, need, optional, policy, cache, retry, hedge,
        breaker, concurrency, fallback
    }
    Retry { attempts, backoff, budget, on, window, obey_retry_after, cost }
    Backoff { base, factor, cap, jitter }
    Client { load, call, healthy, within, processes, priority }
    Scenario { run, events }
}

impl Composite for Parts {
    fn parts(&mut self) -> Children<'_> {
        let Self { name, services, clients, scenarios, require, ranges, assumed, origins: _, unmodelled: _, effort: _ } =
            self;
        named!(name, services, clients, scenarios, require, ranges, assumed)
    }
}

impl Composite for Vec<Layer> {}
impl Composite for bool {}
impl Composite for OnFailure {}
impl Composite for Balancer {}
impl Composite for Filling {}
impl Composite for Vec<String> {}
impl Composite for Jitter {}
impl Composite for Span {}
impl Composite for Vec<Failure> {}

impl Composite for Order {
    fn sole_quantity(&mut self) -> Option<&mut dyn Node> {
        if let Self::LifoAfter(wait) = self { Some(wait) } else { None }
    }
}

impl Composite for Vec<Requirement> {
    fn unset() -> Option<Self> {
        Some(Self::new())
    }
}

impl Composite for Trip {
    fn parts(&mut self) -> Children<'_> {
        match self {
            Self::Consecutive(failures) => named!(failures),
            Self::OverTime { failures, window, min_calls } => named!(failures, window, min_calls),
            Self::OverCalls { failures, calls, min_calls } => named!(failures, calls, min_calls),
        }
    }

    fn sole_quantity(&mut self) -> Option<&mut dyn Node> {
        if let Self::Consecutive(failures) = self { Some(failures) } else { None }
    }
}

impl Composite for Fallback {
    fn parts(&mut self) -> Children<'_> {
        if let Self::Local(work) = self { work.parts() } else { Vec::new() }
    }

    fn sole_quantity(&mut self) -> Option<&mut dyn Node> {
        if let Self::Local(work) = self { work.sole_quantity() } else { None }
    }
}

impl Composite for Work {
    fn parts(&mut self) -> Children<'_> {
        match self {
            Self::Fixed(time) => named!(time),
            Self::Exponential(mean) => named!(mean),
            Self::LogNormal { p50, p99 } => named!(p50, p99),
        }
    }

    fn sole_quantity(&mut self) -> Option<&mut dyn Node> {
        if let Self::Fixed(time) | Self::Exponential(time) = self { Some(time) } else { None }
    }
}

impl Composite for Load {
    fn parts(&mut self) -> Children<'_> {
        match self {
            Self::Poisson(rate) | Self::Paced(rate) => named!(rate),
            Self::Users { count, think } => named!(count, think),
            Self::Bursty { rate, size } => named!(rate, size),
            Self::Periodic { count, every, spread } => named!(count, every, spread),
        }
    }

    fn sole_quantity(&mut self) -> Option<&mut dyn Node> {
        if let Self::Poisson(rate) | Self::Paced(rate) = self { Some(rate) } else { None }
    }
}

impl Composite for Budget {
    fn parts(&mut self) -> Children<'_> {
        match self {
            Self::Ratio { ratio, burst } => named!(ratio, burst),
            Self::Grpc { max_tokens, token_ratio } => named!(max_tokens, token_ratio),
            Self::Aws { tokens, cost, timeout_cost } => named!(tokens, cost, timeout_cost),
            Self::Window { ratio, min_rate, window } => named!(ratio, min_rate, window),
            Self::InFlight { ratio, min } => named!(ratio, min),
        }
    }
}

impl Composite for Event {
    fn parts(&mut self) -> Children<'_> {
        match self {
            Self::Slow { service, instances, by, at, lasts } => named!(service, instances, by, at, lasts),
            Self::FailFast { service, instances, takes, at, lasts } => named!(service, instances, takes, at, lasts),
            Self::Restart { service, batch, at } => named!(service, batch, at),
            Self::AddInstances { service, count, at } => named!(service, count, at),
            Self::Load { client, by, at, lasts } => named!(client, by, at, lasts),
            Self::Burst { client, count, at } => named!(client, count, at),
            Self::Errors { service, instances, ratio, at, lasts }
            | Self::LoseAnswers { service, instances, ratio, at, lasts } => {
                named!(service, instances, ratio, at, lasts)
            }
            Self::Pause { service, instances, at, lasts } | Self::Lose { service, instances, at, lasts } => {
                named!(service, instances, at, lasts)
            }
            Self::Admit { share, at, lasts } => named!(share, at, lasts),
            Self::RetriesOff { at, lasts } => named!(at, lasts),
            Self::Purge { service, at } | Self::Flush { service, at } | Self::Poison { service, at } => {
                named!(service, at)
            }
            Self::AddWorkers { service, count, at, lasts } => named!(service, count, at, lasts),
        }
    }
}

impl<T: Node + serde::Serialize + serde::de::DeserializeOwned> Composite for Named<T> {
    fn parts(&mut self) -> Children<'_> {
        self.iter_mut().map(|(name, value)| (name.clone(), value as &mut dyn Node)).collect()
    }

    fn unset() -> Option<Self> {
        Some(Self::default())
    }
}

impl Composite for Vec<Call> {
    fn parts(&mut self) -> Children<'_> {
        self.iter_mut().map(|call| (call.label().to_owned(), call as &mut dyn Node)).collect()
    }

    fn unset() -> Option<Self> {
        Some(Self::new())
    }
}

impl Composite for Vec<Event> {
    fn parts(&mut self) -> Children<'_> {
        self.iter_mut().enumerate().map(|(index, event)| (index.to_string(), event as &mut dyn Node)).collect()
    }
}
