//! A rate limit rejects a share of the attempts, and a limit on concurrency makes a smaller pool.

use std::borrow::Cow;

use super::{budget::bucket, queue::Waiting};
use crate::{Count, Model, model::Service};

impl Waiting {
    /// The same queue behind the service's rate limit, to which `rate` attempts come a second at each instance.
    pub fn admitted_by(mut self, Service { admission, .. }: &Service, rate: f64) -> Self {
        let Some(limit) = admission.rate else { return self };
        let share = bucket(limit.as_per_second() / rate, admission.burst.as_f64());
        for wait in &mut self.waits {
            wait.share *= share;
        }
        for part in [&mut self.stranded, &mut self.expired, &mut self.immediate] {
            *part *= share;
        }
        self.rejected = 1.0 - share * (1.0 - self.rejected);
        self
    }
}

/// With each limit on concurrency written as the workers and the queue that it leaves usable.
pub fn with_limits_as_pools(model: &Model) -> Cow<'_, Model> {
    if model.parts().services.values().all(|service| service.admission.concurrency.is_none()) {
        return Cow::Borrowed(model);
    }
    let mut parts = model.parts().clone();
    for service in parts.services.values_mut() {
        let Some(limit) = service.admission.concurrency else { continue };
        service.workers = service.workers.min(limit);
        let places = Count::new(limit.get() - service.workers.get());
        service.queue.limit = Some(service.queue.limit.map_or(places, |limit| limit.min(places)));
    }
    Cow::Owned(model.derived(parts))
}
