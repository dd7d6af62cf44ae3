//! Rules about how a service admits work, and how its work slows.

use super::{Facts, Finding, FindingCode};
use crate::{
    check::headline::about,
    model::Service,
    units::{Factor, Rate, Seconds},
};

pub(super) const RULES: [fn(&Facts<'_>, usize) -> Option<Finding>; 6] =
    [lost_permit, too_many_workers, backlog_slows_work, costly_errors, eager_reopen, shared_pool];

impl<'a> Facts<'a> {
    pub(super) fn service(&self, index: usize) -> (&'a Service, &'a str) {
        (self.model.service(index), self.model.service_name(index))
    }

    pub(super) fn at_service(
        &self,
        code: FindingCode,
        index: usize,
        field: &str,
        message: String,
        advice: impl ToString,
    ) -> Finding {
        Finding {
            code,
            path: format!("{}.{field}", self.model.service_path(index)),
            message,
            advice: advice.to_string(),
        }
    }
}

fn lost_permit(facts: &Facts<'_>, index: usize) -> Option<Finding> {
    let ((spec, name), patience) = (facts.service(index), facts.patience[index]);
    (spec.admission.release_when_caller_leaves && !spec.cancels && patience.is_finite()).then(|| {
        let message = format!(
            "{name} frees a permit when its caller leaves after {}, but the work goes on. When it is slow, as many again \
             get in each time, up to all {} workers and the queue.",
            Seconds::computed(patience),
            spec.workers
        );
        facts.at_service(FindingCode::LostPermit, index, "admission.release_when_caller_leaves", message, "Hold the permit until the work has ended, or cancel the work.")
    })
}

fn too_many_workers(facts: &Facts<'_>, index: usize) -> Option<Finding> {
    let (spec, name) = facts.service(index);
    let limit = spec.admission.concurrency.filter(|_| !spec.admission.release_when_caller_leaves);
    let pool = |&site: &usize| {
        let caller = facts.model.graph().sites[site].caller.service().map(|caller| facts.model.service(caller));
        caller.filter(|caller| caller.blocking).map_or(f64::INFINITY, Service::all_workers)
    };
    let connections = facts.model.graph().incoming[index].iter().map(pool).sum::<f64>() / spec.instances.as_f64();
    let most = limit.map_or(spec.workers, |limit| limit.min(spec.workers)).as_f64().min(connections.ceil());
    let best = spec.slowdown.best_concurrency().filter(|&best| best < most)?;
    let [peak, full] = [best, most]
        .map(|working| spec.instances.as_f64() * working / spec.slowdown.factor(working, 0.0) / spec.work.mean());
    (full < 0.9 * peak).then(|| {
        let [peak, full] = [peak, full].map(Rate::computed);
        let message = format!("With all {most} at work {name} serves {full}, but with {best} it serves {peak}.");
        facts.at_service(
            FindingCode::TooManyWorkers,
            index,
            "workers",
            message,
            format!("Cut the workers to about {best}, and let the rest wait."),
        )
    })
}

fn backlog_slows_work(facts: &Facts<'_>, index: usize) -> Option<Finding> {
    let ((spec, name), rate) = (facts.service(index), facts.plain[index]);
    let (doubles_at, capacity) = (spec.slowdown.doubles_at_backlog?.as_f64(), facts.idle.services[index].capacity);
    let fatal = (doubles_at * (capacity / rate - 1.0)).floor();
    (fatal > 0.0 && spec.queue.limit.is_none_or(|limit| limit.as_f64() > fatal) && spec.queue.max_wait.is_none()).then(|| {
        let message = format!(
            "With {fatal} waiting, the work of {name} takes {} times as long, and it can no longer serve even its usual {}.",
            Factor::computed(capacity / rate),
            Rate::computed(rate)
        );
        facts.at_service(FindingCode::BacklogSlowsWork, index, "queue.limit", message, format!("Keep the limit well under {fatal}."))
    })
}

fn costly_errors(facts: &Facts<'_>, index: usize) -> Option<Finding> {
    let ((spec, name), hold, rate) = (facts.service(index), facts.idle.services[index].hold, facts.plain[index]);
    let failing = spec.all_workers() / (hold + spec.error_cost.as_secs());
    (failing < rate && rate < spec.all_workers() / hold).then(|| {
        let message = format!(
            "An error costs {name} {} on top of {}. While all fail it serves {}, which is under its usual {}.",
            spec.error_cost,
            Seconds::computed(hold),
            Rate::computed(failing),
            Rate::computed(rate)
        );
        facts.at_service(
            FindingCode::CostlyErrors,
            index,
            "error_cost",
            message,
            "Sample or rate-limit what is logged for each error.",
        )
    })
}

fn eager_reopen(facts: &Facts<'_>, index: usize) -> Option<Finding> {
    let (spec, name) = facts.service(index);
    let controller = spec.admission.controller?;
    let (share, capacity) = ((controller.admit.get() + controller.step.get()).min(1.0), facts.capacity[index]);
    (controller.step.get() >= 0.5 && share * facts.worst[index] > capacity).then(|| {
        let message = format!(
            "{name} goes from admitting {} to {} in one step. With retries that can be {}, and it can serve {}.",
            controller.admit,
            about(share),
            Rate::computed(share * facts.worst[index]),
            Rate::computed(capacity)
        );
        facts.at_service(
            FindingCode::EagerReopen,
            index,
            "admission.controller.step",
            message,
            "Reopen in steps of about 10%.",
        )
    })
}

fn shared_pool(facts: &Facts<'_>, index: usize) -> Option<Finding> {
    let (spec, name) = facts.service(index);
    let is_divided = spec.admission.per_client.is_some() || !spec.admission.clients.is_empty();
    let sites = facts.model.graph().incoming[index].iter().map(|&site| facts.site(site));
    let mut sites: Vec<_> = sites.map(|site| (spec.work_for(site.call).mean(), site)).collect();
    sites.sort_by(|a, b| a.0.total_cmp(&b.0));
    let [(quick, victim), .., (slow, hog)] = &sites[..] else { return None };
    let is_capped =
        hog.call.concurrency.is_some_and(|most| most.as_f64() * facts.model.processes(hog.site) < spec.all_workers());
    (*slow >= 10.0 * quick && !is_divided && !is_capped).then(|| {
        let message = format!(
            "At {name}, {} takes {} and {} takes {}. {} from the first hold all {} workers.",
            hog.caller,
            Seconds::computed(*slow),
            victim.caller,
            Seconds::computed(*quick),
            Rate::computed(spec.all_workers() / slow),
            spec.workers
        );
        facts.at_service(
            FindingCode::SharedPool,
            index,
            "admission.clients",
            message,
            "Cap the slow class below the number of workers.",
        )
    })
}
