//! A file for each mechanism, with its state and what it does, and here the points at which several act together.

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

pub(super) use self::{
    admission::*, balancer::*, breaker::*, budget::*, bulkhead::*, cache::*, consumer::*, endpoint::*, errors::*,
    fallback::*, hedge::*, machine::*, parallel::*, probe::*, queue::*, quota::*, retry::*, status::*, timeout::*,
};
use super::{Engine, Rules, ServiceRules, model};

/// Does not compile while a field of the model is unknown here. Give a new one its file, and then name it.
macro_rules! simulated {
    ($($type:ident { $($field:ident)* })*) => { $(const _: fn(model::$type) -> model::$type = |all| model::$type { $($field: all.$field),* };)* };
}

simulated! {
    Service {
        workers work store instances zones balancer ejection liveness readiness startup warm_up autoscale consumer slowdown admission
        queue errors permanent_errors reject_cost error_cost retry_after calls on_failure endpoints blocking cancels
        restart_backoff leader machine memory pools
    }
    Call {
        to name endpoint policy timeout deadline inherit_deadline round_trip count parallel need optional cache retry
        new_group hedge breaker concurrency fallback in_liveness in_readiness
    }
}

/// Only a mechanism's own file can see inside its state. That of a caller's process is in `guards`.
#[derive(Clone, Debug, Default)]
pub(super) struct Mechanisms {
    retry: RetriesOff,
    balancer: Balancers,
    queue: Lanes,
    visibility: visibility::Hidden,
    poll: poll::Batches,
    // By call site.
    timeout: Vec<Expiring>,
    cache: Vec<Vec<Contents>>,
    // By service.
    autoscale: Vec<autoscale::Autoscaler>,
    consumer: Vec<PendingPoison>,
    ejected: Vec<ejection::Ejected>,
    // By station.
    adaptive: Vec<adaptive::Gradient>,
    admission: Vec<Limiter>,
    codel: Vec<codel::Waits>,
    ejection: Vec<ejection::Outlier>,
    memory: Vec<memory::Held>,
    probe: Vec<Probes>,
    quota: Vec<CpuQuota>,
    restart: Vec<restart::Crashes>,
    retired: Vec<autoscale::Retired>,
}

impl Mechanisms {
    pub fn new(rules: &Rules) -> Self {
        fn each<T: Clone + Default>(count: usize) -> Vec<T> {
            vec![T::default(); count]
        }
        let sites = rules.calls.len();
        let services = rules.services.len();
        let timeout = each(sites);
        let cache = each(sites);
        let autoscale = each(services);
        let consumer = each(services);
        let ejected = each(services);
        Self { balancer: Balancers::new(rules), timeout, cache, autoscale, consumer, ejected, ..Self::default() }
    }

    /// Returns the new station's first lane.
    pub fn add_station(&mut self, service: u32, rules: &ServiceRules) -> u32 {
        self.adaptive.push(Default::default());
        self.admission.push(Limiter::new(rules));
        self.balancer.add(service);
        self.codel.push(Default::default());
        self.memory.push(Default::default());
        self.ejection.push(Default::default());
        self.probe.push(Default::default());
        self.quota.push(Default::default());
        self.restart.push(Default::default());
        self.retired.push(Default::default());
        self.queue.add(&rules.queue)
    }
}

impl Engine<'_> {
    /// Puts those that keep a timer for each instance on the agenda.
    pub(super) fn start_mechanisms(&mut self, station: u32) {
        self.control(station);
        self.start_probes(station);
    }

    /// Whether none keeps an instance out of the balancer.
    pub(super) fn is_wanted(&self, station: u32) -> bool {
        let all = &self.state.mechanisms;
        let index = station as usize;
        !all.probe[index].is_unready() && !all.retired[index].is_retired() && !self.is_kept_out(station)
    }

    /// The longest that any instance was last kept away, in seconds.
    pub fn longest_absence(&self) -> f64 {
        let stations = 0..self.stations.len() as u32;
        stations.map(|station| self.restart_wait(station).max(self.time_ejected(station))).fold(0.0, f64::max)
    }

    /// Whether every instance is up, ready and warm.
    pub fn is_settled(&self) -> bool {
        (0..).zip(&self.state.mechanisms.probe).zip(&self.state.mechanisms.retired).all(
            |((station, probes), retired)| {
                retired.is_retired()
                    || (self.instance(station).is_up()
                        && !probes.is_unready()
                        && !self.may_lose_all(station)
                        && self.coldness(station) == 1.0)
            },
        )
    }
}
