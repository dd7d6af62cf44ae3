//! Where attempts wait for a worker.

use super::prelude::*;
use crate::engines::fixed_point::{attempt_rates, most_attempts};

/// A queue that can keep attempts for longer than their callers wait, with its figures for one instance.
struct Depth {
    limit: Option<Count>,
    patience: f64,
    serves: f64,
    /// A limit that would do.
    fitting: f64,
}

fn depth(facts: &Facts<'_>, ServiceAt { index, spec, .. }: ServiceAt<'_>) -> Option<Depth> {
    let hold = facts.idle[index].hold;
    let patience = facts.patience[index];
    let longest_waits = [spec.queue.max_wait, spec.queue.codel.map(|codel| codel.interval)];
    let waits_briefly = longest_waits.iter().flatten().any(|most| most.as_secs() + hold < patience)
        || spec.admission.adaptive.is_some();
    only_if(!(spec.cancels && patience.is_finite() || spec.consumer.is_some() || hold < 1e-9 || waits_briefly))?;
    let permitted = spec.admission.concurrency.map(|most| Count::new(most.get().saturating_sub(spec.workers.get())));
    let serves = facts.capacity[index] / spec.instances.as_f64();
    // Half the slack, so that the slower attempts still finish in time behind a full queue.
    let fitting = two_digits(if patience.is_finite() { (patience - hold).max(0.0) * serves / 2.0 } else { serves });
    Some(Depth { limit: spec.queue.limit.into_iter().chain(permitted).min(), patience, serves, fitting })
}

/// Rounded down, but to no less than one, since advice to have no queue at all would surprise.
fn two_digits(places: f64) -> f64 {
    let step = 10f64.powf((places.log10().floor() - 1.0).max(0.0));
    ((places / step).floor() * step).max(1.0)
}

pub(super) fn unbounded(facts: &Facts<'_>, service: ServiceAt<'_>) -> Flaw {
    let Depth { limit: None, patience, serves, fitting } = depth(facts, service)? else { return None };
    let capacity = Rate::computed(serves);
    let waits = Seconds::computed(patience);
    let most = (patience * serves).floor();
    let harm = match service.spec.queue.order {
        _ if patience.is_infinite() => format!("each second at twice its {capacity} adds a second to every wait"),
        Order::Lifo => "those at the back are for callers who have left".to_owned(),
        _ => format!("past {most} waiting ({waits} × {capacity}) the oldest are for callers who have left"),
    };
    let message =
        format!("The queue of {service} has no limit: {harm}, and its memory grows while the overload lasts.");
    service.flaw("queue.limit", message, format!("Set a limit, about {fitting}."))
}

pub(super) fn outlasts_timeout(facts: &Facts<'_>, service: ServiceAt<'_>) -> Flaw {
    let Depth { limit: Some(limit), patience, serves, fitting } = depth(facts, service)? else { return None };
    let queue = service.spec.queue;
    let hold = facts.idle[service.index].hold;
    let wait = limit.as_f64() / serves;
    only_if(queue.order == Order::Fifo && queue.min_time_left.is_none() && hold < patience && wait + hold >= patience)?;
    let capacity = Rate::computed(serves);
    let [wait, hold, waits] = [wait, hold, patience].map(Seconds::computed);
    let message = format!(
        "A full queue at {service} takes {wait} ({limit} ÷ {capacity}) and the work {hold}, but a caller waits \
         {waits}. Once it is full, {service} works for callers who have left."
    );
    let advice = format!("Cut the limit to about {fitting}, or serve the newest first (order: Lifo).");
    service.flaw("queue.limit", message, advice)
}

pub(super) fn limit(scope: &Scope<'_>) -> Vec<Remedy> {
    scope.per_service(|service| {
        let now = service.spec.queue.limit.map_or(f64::INFINITY, Count::as_f64);
        let outlasting = scope.model.patience_with(service.index).min(1e3) * scope.capacity(service);
        let limits = [0.8, 0.6, 0.45, 0.3, 0.2, 0.1, 0.03].map(|share| tidy(share * outlasting).floor());
        let limited =
            |limit: f64| service.set("queue.limit", limit, format!("limit the queue of {service} to {limit}"));
        remedy(limits.into_iter().filter(|&limit| limit < now).map(limited))
    })
}

pub(super) fn newest_first(scope: &Scope<'_>) -> Vec<Remedy> {
    scope.per_service(|service| {
        let is_fifo = service.spec.queue.order == Order::Fifo;
        remedy(is_fifo.then(|| service.set("queue.order", "Lifo", format!("serve the newest first at {service}"))))
    })
}

pub(super) fn drop_hopeless(scope: &Scope<'_>) -> Vec<Remedy> {
    scope.per_service(|service| {
        let now = service.spec.queue.min_time_left.unwrap_or_default();
        let most = 0.8 * scope.model.patience_with(service.index);
        let response = scope.idle.services[service.index].response;
        let needs = [1.0, 2.0, 3.0, 5.0, 8.0, 15.0, 30.0].map(|responses| time(responses * response));
        remedy(needs.into_iter().filter(|&needs| needs > now && needs.as_secs() < most).map(|needs| {
            service.set(
                "queue.min_time_left",
                needs.exact(),
                format!("at {service}, drop attempts with under {needs} left"),
            )
        }))
    })
}

pub(super) fn max_wait(scope: &Scope<'_>) -> Vec<Remedy> {
    scope.per_service(|service| {
        let Queue { order, max_wait, .. } = service.spec.queue;
        let waits =
            [0.6, 0.3, 0.1].map(|share| time(share * scope.model.patience_with(service.index).min(1e3))).into_iter();
        remedy(waits.filter(|&wait| order == Order::Fifo && max_wait.is_none_or(|now| wait < now)).map(|wait| {
            service.set(
                "queue.max_wait",
                wait.exact(),
                format!("at {service}, reject attempts that have waited {wait}"),
            )
        }))
    })
}

pub(super) fn by_priority(scope: &Scope<'_>) -> Vec<Remedy> {
    let clients = &scope.model.parts().clients;
    let are_ranked = clients.values().any(|client| client.priority != clients[0].priority);
    let ranked =
        |service: ServiceAt<'_>| service.set("queue.by_priority", true, format!("serve by priority at {service}"));
    scope.per_service(|service| remedy(are_ranked.then(|| ranked(service))))
}

pub(super) fn starves(facts: &Facts<'_>, service @ ServiceAt { spec, index, .. }: ServiceAt<'_>) -> Flaw {
    only_if(spec.queue.by_priority && spec.queue.promote_after.is_none())?;
    let model = facts.model;
    let above = facts.model.graph().upstream_of(index);
    let clients =
        || model.parts().clients.iter().zip(&model.graph().sites).map(|(client, site)| (client, above[site.to]));
    let ((name, lowest), _) = clients().filter(|&(_, comes)| comes).min_by_key(|((_, client), _)| client.priority)?;
    let rates =
        clients().map(|((_, client), _)| if client.priority > lowest.priority { client.load.rate(0.0) } else { 0.0 });
    let most = attempt_rates(model, &Vec::from_iter(rates), most_attempts)[index];
    only_if(most >= facts.capacity[index] && lowest.healthy.get() > 0.0)?;
    let [most, capacity] = [most, facts.capacity[index]].map(Rate::computed);
    let message = format!(
        "Higher priorities can send {service} {most}, and it serves {capacity}. {name} then gets no worker at all."
    );
    service.flaw("queue.promote_after", message, "Let what has waited for long go first.")
}

pub(super) fn promote(scope: &Scope<'_>) -> Vec<Remedy> {
    scope.per_service(|service @ ServiceAt { spec, index, .. }| {
        let waits = [100.0, 20.0, 4.0].map(|turns| time(turns * scope.idle.services[index].hold)).into_iter();
        remedy(
            waits.filter(|&wait| spec.queue.by_priority && spec.queue.promote_after.is_none_or(|now| wait < now)).map(
                |wait| {
                    service.set(
                        "queue.promote_after",
                        wait.exact(),
                        format!("at {service}, serve first whatever has waited {wait}"),
                    )
                },
            ),
        )
    })
}

pub(super) fn popular(scope: &Scope<'_>) -> Vec<Remedy> {
    let queues = || scope.services.iter().map(|&service| ServiceAt::new(scope.model, service));
    let longer = |service: ServiceAt<'_>| {
        Some(service.setting("queue.limit", service.spec.queue.limit?.get().clamp(1, 1 << 46) * 4))
    };
    let keeping = queues().filter(|service| service.spec.queue.min_time_left.is_none());
    let expired = keeping.map(|service| service.setting("queue.min_time_left", "0s"));
    let more_work = "It adds no capacity, and holds more work for callers who have left.";
    let too_late = "A worker then takes the attempt that is about to expire, and mostly finishes it too late.";
    vec![
        first_resort("make the queues four times as long", queues().filter_map(longer), ("A longer queue", more_work)),
        first_resort("drop expired attempts", expired, ("Dropping only expired work", too_late)),
    ]
}
