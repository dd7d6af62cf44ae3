//! Which analysis each setting of a model allows.
//!
//! The patterns are exhaustive, so a field that is added to the model cannot be ignored by an engine in silence.

use super::*;
use crate::units::Seconds;

/// The strongest analysis that can take a setting into account, the strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Analysis {
    /// The bounds that prove a whole box of values, and so the solver too.
    Bounds,
    Solver,
    /// It has no steady state that the solver could find honestly: it switches, or depends on who came when.
    Simulation,
}

use Analysis::{Simulation, Solver};

impl Model {
    /// The strongest analysis that takes in the whole model.
    pub(crate) fn analysis(&self) -> Analysis {
        self.settings_beyond_bounds().into_iter().map(|(_, analysis)| analysis).max().unwrap_or(Analysis::Bounds)
    }

    pub(crate) fn settings_beyond_bounds(&self) -> Vec<(String, Analysis)> {
        let mut found = Vec::new();
        let mut note = |path: &dyn Fn() -> String, settings: &[(bool, &str, Analysis)]| {
            let used = settings.iter().filter(|(is_used, ..)| *is_used);
            found.extend(used.map(|&(_, field, analysis)| (format!("{}.{field}", path()), analysis)));
        };
        for (index, spec) in self.parts.services.values().enumerate() {
            note(&|| self.service_path(index), &service(spec));
        }
        for (name, spec) in self.parts.clients.iter() {
            note(&|| path::join("clients", name), &client(spec));
        }
        for site in &self.graph.sites {
            note(&|| self.call_path(site), &call(self.call(site)));
        }
        found
    }
}

fn service(service: &Service) -> Vec<(bool, &'static str, Analysis)> {
    let Service {
        workers: _,
        work: _,
        instances,
        balancer: _,
        ejection,
        liveness,
        readiness,
        startup: _,
        warm_up,
        autoscale,
        consumer,
        slowdown,
        admission,
        queue,
        errors: _,
        permanent_errors,
        reject_cost: _,
        error_cost,
        retry_after: _,
        calls,
        on_failure,
        endpoints,
        blocking,
        cancels: _,
    } = service;
    let Admission { rate, burst: _, concurrency, per_client, clients, release_when_caller_leaves, controller } =
        admission;
    let Queue { limit: _, order, min_time_left: _, max_wait, by_priority } = *queue;
    // A limit on attempts that hold no worker while they call is a second queue, which the solver has not.
    let inside = if *blocking || calls.is_empty() { Solver } else { Simulation };
    vec![
        (*slowdown != Slowdown::new(), "slowdown", Solver),
        (instances.get() > 1, "instances", Solver),
        (warm_up.is_some(), "warm_up", Solver),
        (ejection.is_some(), "ejection", Simulation),
        (liveness.is_some(), "liveness", Simulation),
        (readiness.is_some(), "readiness", Simulation),
        (autoscale.is_some(), "autoscale", Simulation),
        (consumer.is_some(), "consumer", Simulation),
        (permanent_errors.get() > 0.0, "permanent_errors", Solver),
        (*error_cost > Seconds::ZERO, "error_cost", Solver),
        (*on_failure != OnFailure::Error, "on_failure", Solver),
        (!endpoints.is_empty(), "endpoints", Simulation),
        (rate.is_some(), "admission.rate", Solver),
        (concurrency.is_some(), "admission.concurrency", inside),
        (per_client.is_some(), "admission.per_client", Simulation),
        (!clients.is_empty(), "admission.clients", Simulation),
        (*release_when_caller_leaves, "admission.release_when_caller_leaves", Simulation),
        (controller.is_some(), "admission.controller", Simulation),
        (matches!(order, Order::LifoAfter(_)), "queue.order", Simulation),
        (max_wait.is_some(), "queue.max_wait", if order == Order::Fifo { Solver } else { Simulation }),
        (by_priority, "queue.by_priority", Simulation),
    ]
}

fn client(client: &Client) -> [(bool, &'static str, Analysis); 1] {
    let Client { load, call: _, healthy: _, within: _, processes: _, priority: _ } = client;
    [(!load.is_steady(), "load", Simulation)]
}

fn call(call: &Call) -> Vec<(bool, &'static str, Analysis)> {
    let Call {
        to: _,
        name: _,
        endpoint: _,
        policy: _,
        timeout: _,
        deadline,
        inherit_deadline: _,
        round_trip,
        count: _,
        parallel,
        need: _,
        optional,
        cache,
        retry: _,
        hedge,
        breaker,
        concurrency,
        fallback,
    } = call;
    let mut settings = vec![
        (*round_trip > Seconds::ZERO, "round_trip", Solver),
        (cache.is_some(), "cache", Solver),
        (*optional, "optional", Solver),
        (*parallel, "parallel", Simulation),
        (hedge.is_some(), "hedge", Simulation),
        (breaker.is_some(), "breaker", Simulation),
        (concurrency.is_some(), "concurrency", Simulation),
        (fallback.is_some(), "fallback", Simulation),
    ];
    if let Some(Retry { attempts, backoff: _, budget, on: _, window, obey_retry_after, cost }) = call.retries() {
        let ends = deadline.is_some() || window.is_some() || budget.is_some();
        settings.extend([
            (*attempts == Attempts::UNLIMITED, "retry.attempts", if ends { Solver } else { Simulation }),
            (!matches!(budget, None | Some(Budget::Ratio { .. })), "retry.budget", Solver),
            (window.is_some(), "retry.window", Solver),
            (*obey_retry_after, "retry.obey_retry_after", Solver),
            (cost.get() != 1.0, "retry.cost", Solver),
        ]);
    }
    settings
}
