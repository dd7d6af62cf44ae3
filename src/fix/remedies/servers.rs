//! Changes to a service.

use super::{Lever, Patient, Remedy, lever, time};
use crate::{
    Rate,
    lab::tidy,
    model::{OnFailure, Order, path},
    units::Exact,
};

pub(super) const REMEDIES: &[Remedy] = &[
    queue_limit,
    newest_first,
    drop_hopeless,
    more_workers,
    fewer_workers,
    max_wait,
    rate_limit,
    mend_admission,
    cap_clients,
    keep_retries_below,
];

pub(super) fn queue_limit(patient: &Patient<'_>) -> Vec<Lever> {
    patient.per_service(|service, name| {
        let now = patient.model.service(service).queue.limit.map_or(f64::INFINITY, |limit| limit.as_f64());
        let outlasting = patient.patience(service).min(1e3) * patient.capacity(service);
        let limits = [0.8, 0.6, 0.45, 0.3, 0.2, 0.1, 0.03]
            .map(|share| tidy(share * outlasting).floor())
            .into_iter()
            .filter(|&limit| limit < now);
        lever(limits.map(|limit| {
            patient.in_service(format!("limit the queue of {name} to {limit}"), service, "queue.limit", limit)
        }))
    })
}

pub(super) fn newest_first(patient: &Patient<'_>) -> Vec<Lever> {
    patient.per_service(|service, name| {
        let is_fifo = patient.model.service(service).queue.order == Order::Fifo;
        lever(
            is_fifo.then(|| {
                patient.in_service(format!("serve the newest first at {name}"), service, "queue.order", "Lifo")
            }),
        )
    })
}

fn drop_hopeless(patient: &Patient<'_>) -> Vec<Lever> {
    patient.per_service(|service, name| {
        let now = patient.model.service(service).queue.min_time_left.unwrap_or_default();
        let needs = [1.0, 2.0, 3.0, 5.0, 8.0, 15.0, 30.0]
            .map(|responses| time(responses * patient.idle.services[service].response));
        let needs = needs.into_iter().filter(|&needs| needs > now && needs.as_secs() < 0.8 * patient.patience(service));
        lever(needs.map(|needs| {
            patient.in_service(
                format!("at {name}, drop attempts with under {needs} left"),
                service,
                "queue.min_time_left",
                needs.exact(),
            )
        }))
    })
}

pub(super) fn more_workers(patient: &Patient<'_>) -> Vec<Lever> {
    patient.per_service(|service, name| {
        let counts = [1.1, 1.25, 1.5, 2.0, 2.5, 3.0, 4.0, 6.0, 10.0]
            .map(|factor| (patient.model.service(service).workers.as_f64() * factor - 1e-9).ceil());
        lever(
            counts.map(|workers| {
                patient.in_service(format!("give {name} {workers} workers"), service, "workers", workers)
            }),
        )
    })
}

pub(super) fn fewer_workers(patient: &Patient<'_>) -> Vec<Lever> {
    patient.per_service(|service, name| {
        let spec = patient.model.service(service);
        let best = spec.slowdown.best_concurrency().or(spec.slowdown.cores.map(|cores| cores.as_f64()));
        let counts = best.into_iter().flat_map(|best| [2.0, 1.5, 1.0].map(|factor| (best * factor).round()));
        let counts = counts.filter(|&workers| workers < spec.workers.as_f64());
        lever(
            counts.map(|workers| {
                patient.in_service(format!("cut {name} to {workers} workers"), service, "workers", workers)
            }),
        )
    })
}

fn max_wait(patient: &Patient<'_>) -> Vec<Lever> {
    patient.per_service(|service, name| {
        let queue = patient.model.service(service).queue;
        let waits = [0.6, 0.3, 0.1].map(|share| time(share * patient.patience(service).min(1e3))).into_iter();
        lever(waits.filter(|&wait| queue.order == Order::Fifo && queue.max_wait.is_none_or(|now| wait < now)).map(
            |wait| {
                patient.in_service(
                    format!("at {name}, reject attempts that have waited {wait}"),
                    service,
                    "queue.max_wait",
                    wait.exact(),
                )
            },
        ))
    })
}

fn rate_limit(patient: &Patient<'_>) -> Vec<Lever> {
    patient.per_service(|service, name| {
        let capacity = patient.capacity(service).min(1e12);
        let rates = [0.9, 0.8].map(|share| Rate::computed(tidy(share * capacity)));
        lever(
            rates.map(|rate| {
                patient.in_service(format!("limit {name} to {rate}"), service, "admission.rate", rate.exact())
            }),
        )
    })
}

/// Every service's, since a door that misbehaves can keep its workers idle.
pub(super) fn mend_admission(patient: &Patient<'_>) -> Vec<Lever> {
    let levers = patient.every_service().flat_map(|(service, (name, spec))| {
        let held = spec.admission.release_when_caller_leaves.then(|| {
            patient.in_service(
                format!("hold each permit of {name} until the work ends"),
                service,
                "admission.release_when_caller_leaves",
                false,
            )
        });
        let steps = [20, 10, 5]
            .into_iter()
            .filter(|&step| spec.admission.controller.is_some_and(|own| own.step.get() > f64::from(step) / 100.0));
        let steps = steps.map(|step| {
            patient.in_service(
                format!("reopen {name} in steps of {step}%"),
                service,
                "admission.controller.step",
                format!("{step}%"),
            )
        });
        [lever(held), lever(steps)]
    });
    levers.collect()
}

fn cap_clients(patient: &Patient<'_>) -> Vec<Lever> {
    let clients = &patient.model.parts().clients;
    let capped = |client: &String| {
        patient.per_service(|service, name| {
            let caps = [0.75, 0.5, 0.25].map(|share| (share * patient.model.service(service).workers.as_f64()).ceil());
            let field = path::join("admission.clients", client);
            lever(caps.map(|cap| {
                patient.in_service(format!("allow {client} {cap} attempts at once at {name}"), service, &field, cap)
            }))
        })
    };
    let are_ranked = clients.values().any(|client| client.priority != clients[0].priority);
    let ranked =
        patient.per_service(|service, name| {
            lever(are_ranked.then(|| {
                patient.in_service(format!("serve by priority at {name}"), service, "queue.by_priority", true)
            }))
        });
    clients.keys().filter(|_| (2..=4).contains(&clients.len())).flat_map(capped).chain(ranked).collect()
}

fn keep_retries_below(patient: &Patient<'_>) -> Vec<Lever> {
    let retrying = patient.calls.iter().filter(|site| site.call.retries().is_some());
    let mut callers: Vec<usize> =
        retrying.filter_map(|site| patient.model.graph().sites[site.index].caller.service()).collect();
    callers.dedup();
    callers.retain(|&service| patient.model.service(service).on_failure != OnFailure::DoNotRetry);
    let told = |service: usize| {
        let action =
            format!("have {} tell its callers not to retry what it has retried", patient.model.service_name(service));
        lever([patient.in_service(action, service, "on_failure", "DoNotRetry")])
    };
    callers.into_iter().map(told).collect()
}
