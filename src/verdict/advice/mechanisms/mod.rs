//! A file for each mechanism with its findings and its remedies, and the lists that those join.

mod admission;
mod autoscale;
mod balancer;
mod breaker;
mod budget;
mod bulkhead;
mod cache;
mod consumer;
mod ejection;
mod endpoint;
mod errors;
mod fallback;
mod hedge;
mod leader;
mod machine;
mod memory;
mod poll;
mod probe;
mod probe_call;
mod queue;
mod quota;
mod retry;
mod schedule;
mod slowdown;
mod status;
mod timeout;
mod visibility;
mod workers;

use super::{
    facts::Rule::{self, AtCall, AtService, InWhole},
    scope::Remedies,
};
use crate::model::FindingCode::{
    self, BacklogSlowsWork, BatchOutlastsPoll, BlackHole, BlindAutoscaler, CacheCarriesLoad, CacheTooSmall,
    CostlyErrors, CostlyFallback, CpuThrottled, EagerPolling, EagerReopen, EjectsAll, FalseTrips,
    HeartbeatsShareWorkers, IgnoresRetryAfter, ImpossibleAttempts, InnerOutlastsOuter, LayeredRetries, LocalBudgets,
    LostPermit, NestedPool, NeverEjects, NoDeadLetter, NoJitter, NoRetryBudget, NoSpareInstance, OutOfMemory,
    PastTheKnee, ProbeCallsDependency, ProbeSharesWorkers, QueueOutlastsTimeout, RetriesRejections, SharedMachine,
    SharedPool, StarvedPriority, SynchronizedExpiry, SynchronizedLoad, TimeoutExceedsPool, TimeoutTooShort,
    TooManyWorkers, UnboundedQueue, UnbudgetedHedges, UnlimitedAttempts, VisibilityTooShort,
};

pub(super) fn rule(code: FindingCode) -> Rule {
    match code {
        LostPermit => AtService(admission::lost_permit),
        EagerReopen => AtService(admission::eager_reopen),
        NoSpareInstance => AtService(balancer::no_spare),
        FalseTrips => AtCall(breaker::false_trips),
        NoRetryBudget => AtCall(budget::missing),
        LocalBudgets => AtCall(budget::local),
        CacheCarriesLoad => AtCall(cache::carries_load),
        SynchronizedExpiry => AtCall(cache::expires_together),
        NoDeadLetter => AtService(consumer::no_dead_letter),
        BlackHole => AtService(ejection::black_hole),
        SharedPool => AtService(endpoint::shared_pool),
        CostlyErrors => AtService(errors::costly),
        CostlyFallback => AtCall(fallback::costly),
        UnbudgetedHedges => AtCall(hedge::unbudgeted),
        ProbeSharesWorkers => AtService(probe::shares_workers),
        QueueOutlastsTimeout => AtService(queue::outlasts_timeout),
        UnboundedQueue => AtService(queue::unbounded),
        LayeredRetries => InWhole(retry::layered),
        UnlimitedAttempts => AtCall(retry::unlimited),
        IgnoresRetryAfter => AtCall(retry::ignores_retry_after),
        RetriesRejections => AtCall(retry::of_rejections),
        ImpossibleAttempts => AtCall(retry::impossible_attempts),
        NoJitter => AtCall(retry::no_jitter),
        SynchronizedLoad => AtCall(schedule::synchronized),
        TooManyWorkers => AtService(slowdown::too_many_workers),
        BacklogSlowsWork => AtService(slowdown::backlog_slows_work),
        TimeoutTooShort => AtCall(timeout::too_short),
        TimeoutExceedsPool => AtCall(timeout::exceeds_pool),
        InnerOutlastsOuter => AtCall(timeout::outlasts_outer),
        PastTheKnee => AtService(workers::past_the_knee),
        NestedPool => AtService(endpoint::nested_pool),
        BatchOutlastsPoll => AtService(poll::outlasts_limit),
        VisibilityTooShort => AtService(visibility::too_short),
        HeartbeatsShareWorkers => AtService(leader::shares_workers),
        ProbeCallsDependency => AtCall(probe_call::in_liveness),
        EjectsAll => AtService(ejection::ejects_all),
        NeverEjects => AtService(ejection::never_ejects),
        SharedMachine => AtService(machine::takes_all),
        EagerPolling => AtCall(status::eager),
        StarvedPriority => AtService(queue::starves),
        BlindAutoscaler => AtService(autoscale::blind),
        CpuThrottled => AtService(quota::throttled),
        OutOfMemory => AtService(memory::runs_out),
        CacheTooSmall => AtCall(cache::too_small),
    }
}

/// Every kind of change that a search tries. The earlier are paired first, and win a tie.
pub(super) const ALL: &[Remedies] = &[
    budget::tighten,
    retry::fewer_attempts,
    retry::one_layer,
    retry::not_rejections,
    timeout::deadline,
    timeout::inherit,
    timeout::raise_or_cut,
    retry::obey,
    hedge::budget,
    breaker::add_or_tune,
    bulkhead::add,
    fallback::make_free,
    schedule::spread_out,
    queue::limit,
    queue::newest_first,
    queue::drop_hopeless,
    workers::more,
    slowdown::fewer_workers,
    queue::max_wait,
    admission::rate_limit,
    admission::hold_and_reopen,
    admission::cap_clients,
    queue::by_priority,
    errors::keep_retries_below,
    balancer::more_instances,
    |scope| {
        scope.per_defended_service(|fleet| {
            [workers::smaller_pools(fleet), ejection::add(fleet), balancer::least_connections(fleet)]
        })
    },
    STOP_RESTARTS,
    cache::spread_misses,
    cache::enlarge,
    BREAK_LOOPS,
    status::slow_down,
    machine::confine,
    queue::promote,
    |scope| {
        scope.per_defended_service(|fleet| {
            [quota::raise(fleet), autoscale::by_workers(fleet), autoscale::quicken(fleet)]
        })
    },
];

pub(super) const POPULAR: &[Remedies] = &[retry::popular, queue::popular];

const STOP_RESTARTS: Remedies = |scope| {
    scope.per_defended_service(|fleet| {
        let liveness = probe::own_worker(fleet, "liveness", fleet.spec.liveness);
        [
            liveness,
            probe::own_worker(fleet, "readiness", fleet.spec.readiness),
            consumer::dead_letters(fleet),
            probe_call::make_shallow(fleet),
            probe::more_patience(fleet),
            memory::admit_what_fits(fleet),
        ]
    })
};

/// For what keeps a service down with no help from retries.
const BREAK_LOOPS: Remedies = |scope| {
    scope.per_defended_service(|fleet| {
        let [release, admit_fewer] = endpoint::unnest(scope.model, fleet);
        let [patient, some_stay] = ejection::temper(fleet);
        let batches = poll::smaller_batches(scope, fleet);
        let hidden = visibility::lengthen(fleet);
        [release, admit_fewer, batches, hidden, leader::own_worker(fleet), patient, some_stay]
    })
};

/// What a set of changes to many weak points leans on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Approach {
    Queues,
    Retries,
    Capacity,
}

impl Approach {
    pub const ALL: [Self; 3] = [Self::Queues, Self::Retries, Self::Capacity];

    pub(super) fn remedies(self) -> Vec<Remedies> {
        let queues: &[Remedies] = &[queue::limit, queue::newest_first];
        let retries: &[Remedies] = &[budget::tighten, hedge::budget, retry::fewer_attempts];
        let capacity: &[Remedies] = &[balancer::more_instances, workers::more];
        let defences: &[Remedies] = &[
            STOP_RESTARTS,
            BREAK_LOOPS,
            admission::hold_and_reopen,
            slowdown::fewer_workers,
            fallback::make_free,
            status::slow_down,
            machine::confine,
        ];
        match self {
            Self::Queues => [defences, queues, retries, capacity, &[breaker::add_or_tune]].concat(),
            Self::Retries => [retries, defences, queues, capacity, &[breaker::add_or_tune]].concat(),
            Self::Capacity => [capacity, defences, queues, retries, &[breaker::add_or_tune]].concat(),
        }
    }
}

/// What every file here uses.
mod prelude {
    pub(super) use crate::{
        base::units::*,
        model::*,
        verdict::{
            advice::{facts::*, places::*, scope::*},
            lab::tidy,
        },
    };
}
