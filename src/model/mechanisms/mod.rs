//! A file for each thing that a service or a call can be given: its settings, and what the analyses must know of it.
//!
//! The simulator, the solver and `advice` have their part of a mechanism under the same name.

mod adaptive;
mod admission;
mod autoscale;
mod balancer;
mod breaker;
mod budget;
mod bulkhead;
mod cache;
mod codel;
mod consumer;
mod ejection;
mod endpoint;
mod errors;
mod fallback;
mod hedge;
mod leader;
mod machine;
mod memory;
mod parallel;
mod poll;
mod pool;
mod probe;
mod probe_call;
mod queue;
mod quota;
mod restart;
mod retry;
mod slowdown;
mod status;
mod timeout;
mod visibility;
mod warm_up;

pub use adaptive::AdaptiveLimit;
pub use admission::{Admission, Controller};
pub use autoscale::{Autoscale, ScaleUp};
pub use balancer::Balancer;
pub use breaker::{Breaker, Trip};
pub use budget::Budget;
pub use cache::{Cache, Filling};
pub use codel::Codel;
pub use consumer::Consumer;
pub use ejection::{Ejection, EjectionRule};
pub use endpoint::Endpoint;
pub use errors::OnFailure;
pub use fallback::Fallback;
pub use hedge::Hedge;
pub use leader::Leader;
pub use machine::Machine;
pub(super) use machine::validate_machines;
pub use memory::Memory;
pub use poll::Poll;
pub use pool::ConnectionPool;
pub use probe::Probe;
pub use queue::{Order, Queue};
pub use restart::RestartBackoff;
pub(crate) use retry::Attempts;
#[cfg(feature = "import")]
pub(crate) use retry::MOST_ATTEMPTS;
pub use retry::{Backoff, Failure, Jitter, Retry};
pub use slowdown::Slowdown;
pub(crate) use timeout::or_never;
pub use warm_up::WarmUp;

use super::{Call, Mechanism, Service};

/// Gives each field its mechanism, and does not compile while one has none.
macro_rules! mechanisms {
    ($owner:ident { $($plain:ident),* } $($file:ident: $($field:ident),*;)*) => {
        impl $owner {
            pub(crate) const MECHANISMS: &[Mechanism<Self>] = &[$($file::MECHANISM),*];
        }

        const _: fn($owner) -> $owner = |all| $owner { $($plain: all.$plain,)* $($($field: all.$field,)*)* };
    };
}

mechanisms! {
    Service { workers, work, startup, calls, pools, blocking, cancels, store }
    slowdown: slowdown;
    quota: ;
    machine: machine;
    leader: leader;
    restart: restart_backoff;
    balancer: instances, zones, balancer;
    warm_up: warm_up;
    ejection: ejection;
    probe: liveness, readiness;
    autoscale: autoscale;
    consumer: consumer;
    visibility: ;
    poll: ;
    errors: errors, permanent_errors, reject_cost, error_cost, retry_after, on_failure;
    endpoint: endpoints;
    admission: admission;
    adaptive: ;
    queue: queue;
    codel: ;
    memory: memory;
}

mechanisms! {
    Call { to, name, endpoint, policy, count }
    timeout: timeout, deadline, inherit_deadline, round_trip;
    cache: cache;
    parallel: parallel, new_group, need;
    fallback: fallback, optional;
    hedge: hedge;
    breaker: breaker;
    bulkhead: concurrency;
    retry: retry;
    budget: ;
    status: ;
    probe_call: in_liveness, in_readiness;
}

/// What every file here uses.
mod prelude {
    pub(super) use serde::{Deserialize, Serialize};

    pub(super) use crate::{
        base::{
            error::{Error, unknown},
            notation::tree::{Children, Composite, Node},
            units::{Bytes, Cores, Count, Factor, Probability, Rate, Ratio, Seconds},
        },
        model::{Analysis::*, validate::at::*, *},
    };
}
