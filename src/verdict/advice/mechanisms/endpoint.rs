//! Kinds of request that share a service's workers.

use super::prelude::*;

pub(super) fn shared_pool(_: &Facts<'_>, service @ ServiceAt { spec, .. }: ServiceAt<'_>) -> Flaw {
    let is_divided = spec.admission.per_client.is_some() || !spec.admission.clients.is_empty();
    let mut calls: Vec<_> = service.incoming().map(|call| (spec.work_for(call.spec).mean(), call)).collect();
    calls.sort_by(|a, b| a.0.total_cmp(&b.0));
    let [(quick, victim), .., (slow, hog)] = calls[..] else { return None };
    let is_capped = hog.spec.concurrency.is_some_and(|most| most.as_f64() * hog.processes < spec.all_workers());
    only_if(slow >= 10.0 * quick && !is_divided && !is_capped)?;
    let rate = Rate::computed(spec.all_workers() / slow);
    let [slow, quick] = [slow, quick].map(Seconds::computed);
    let message = format!(
        "At {service}, {} takes {slow} and {} takes {quick}. {rate} from the first hold all {} workers.",
        hog.caller, victim.caller, spec.workers
    );
    service.flaw("admission.clients", message, "Cap the slow class below the number of workers.")
}

pub(super) fn nested_pool(facts: &Facts<'_>, service @ ServiceAt { spec, index, .. }: ServiceAt<'_>) -> Flaw {
    let outer = CallAt::new(facts.model, facts.model.nested_pool(index)?);
    let inner = CallAt::new(facts.model, *facts.model.calls_back(outer.index).first()?);
    let users = match outer.by {
        Caller::Client(client) => match facts.model.parts().clients[client].load {
            Load::Users { count, .. } if outer.spec.patience().is_infinite() => count.as_f64(),
            _ => f64::INFINITY,
        },
        Caller::Service(..) => f64::INFINITY,
    };
    let held = outer.spec.concurrency.filter(|_| outer.spec.patience().is_infinite() || spec.cancels);
    only_if(users.min(held.map_or(f64::INFINITY, |most| most.as_f64() * outer.processes)) >= spec.workers.as_f64())?;
    let end = if inner.spec.longest().is_finite() { "until their calls time out" } else { "for ever" };
    let message = format!(
        "An attempt from {} holds a worker of {service} while {inner} needs another. Once {} do so at once, they wait \
         {end}.",
        outer.caller, spec.workers
    );
    service.flaw(
        "workers",
        message,
        "Give the first worker back before the call, or let fewer in than there are workers.",
    )
}

/// The worker is given back, or one is always left over for the calls back.
pub(super) fn unnest(model: &Model, service @ ServiceAt { spec, .. }: ServiceAt<'_>) -> [Remedy; 2] {
    let outer = model.nested_pool(service.index).map(|site| CallAt::new(model, site));
    let release =
        outer.map(|_| service.set("blocking", false, format!("have {service} give its worker back while it calls")));
    let limits = |call: CallAt<'_>| {
        let counts =
            [spec.workers.as_f64() - 1.0, spec.workers.as_f64() / 2.0].map(|all| (all / call.processes).floor());
        let limited = |most| call.set("concurrency", most, format!("allow {call} {most} attempts at once"));
        Vec::from_iter(counts.into_iter().filter(|&most| most >= 1.0).map(limited))
    };
    [remedy(release), remedy(outer.into_iter().flat_map(limits))]
}
