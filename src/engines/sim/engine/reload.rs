//! New settings for a system that is running, as from a reload of its configuration. What is in flight stays.

use super::*;
use crate::{
    Model,
    model::{Caller, Queue},
};

/// Whether `after` differs from `before` only in what a running system can take on.
pub(crate) fn can_reload(before: &Model, after: &Model) -> bool {
    let mut parts = before.parts().clone();
    if before.graph() != after.graph() {
        return false;
    }
    for (service, wanted) in parts.services.values_mut().zip(after.parts().services.values()) {
        service.workers = wanted.workers;
        service.instances = service.instances.max(wanted.instances);
        service.cancels = wanted.cancels;
        service.retry_after = wanted.retry_after;
        // Those who wait are in lines by priority already.
        service.queue = Queue { by_priority: service.queue.by_priority, ..wanted.queue };
    }
    for caller in Caller::all(after.parts()) {
        let wanted = caller.call(after.parts());
        let call = caller.call_mut(&mut parts);
        call.timeout = wanted.timeout;
        call.deadline = wanted.deadline;
        call.inherit_deadline = wanted.inherit_deadline;
        call.retry = wanted.retry.clone();
        call.breaker = wanted.breaker;
        call.concurrency = wanted.concurrency;
    }
    parts.services == after.parts().services && parts.clients == after.parts().clients
}

impl<'a> Engine<'a> {
    /// Goes on by other rules, of a model for which [`can_reload`] holds. Attempts that are out keep their timeouts, and
    /// a call's budget, breaker and bulkhead start afresh if one of them has changed.
    pub fn reload(&mut self, rules: &'a Rules) {
        let before = std::mem::replace(&mut self.rules, rules);
        for site in (0..rules.calls.len()).filter(|&site| before.calls[site].spec != rules.calls[site].spec) {
            self.time_each_by_itself(site);
            let guards = |call: &model::Call| (call.budget(), call.breaker, call.concurrency);
            if guards(&before.calls[site].spec) != guards(&rules.calls[site].spec) {
                self.renew_guards(site);
            }
        }
        for station in 0..self.stations.len() as u32 {
            self.refresh(station);
        }
        for (service, (old, new)) in before.services.iter().zip(&rules.services).enumerate() {
            let added = new.spec.instances.get() - old.spec.instances.get();
            if added > 0 {
                self.add_instances(service, added);
            }
        }
    }
}
