//! Adding and removing instances with the load.

use super::prelude::*;

part! {
    /// Keeps the share of busy workers near a target, with from `instances` to `max` instances.
    #[derive(Copy)]
    Autoscale {
        /// The most instances.
        max: Count,
    } {
        /// The share of the workers that should be busy, or of `cpu_request` that should be used. 60% by default.
        target(Ratio): Ratio = Ratio::computed(0.6),
        /// The time between decisions. 15 s by default.
        every(Seconds): Seconds = Seconds::computed(15.0),
        /// The time from a decision until the new instances serve. A minute by default.
        delay(Seconds): Seconds = Seconds::computed(60.0),
        /// How long there must have been too many before any go. Five minutes by default.
        cool_down(Seconds): Seconds = Seconds::computed(300.0),
        /// How far from the target the load may be, as a share of that, with nothing done. A tenth by default.
        tolerance(Ratio): Ratio = Ratio::computed(0.1),
        /// The most that one decision adds.
        scale_up(ScaleUp): Option<ScaleUp> = None,
        /// Makes it measure CPU against this much for each instance. A worker that waits for a call uses none.
        cpu_request(Cores): Option<Cores> = None,
        /// Whether it treats instances that do not serve as Kubernetes does. One that is starting counts as idle when
        /// scaling up and as full when scaling down, and an older one that is only unready counts with what it uses.
        counts_unready(bool): bool = false,
    }
}

part! {
    /// One decision adds at most `instances`, or `share` of those that there are if that is more.
    #[derive(Copy)]
    ScaleUp {} {
        /// Four by default.
        instances(u64): Count = Count::new(4),
        /// All again by default.
        share(Ratio): Ratio = Ratio::computed(1.0),
    }
}

impl ScaleUp {
    /// With the defaults of Kubernetes.
    pub fn new() -> Self {
        Self::with_defaults()
    }

    /// The instances that one decision may add to so many.
    pub(crate) fn most_added_to(self, instances: f64) -> f64 {
        self.instances.as_f64().max((self.share.get() * instances).ceil())
    }
}

impl Autoscale {
    /// Up to this many instances.
    pub fn up_to(max: u64) -> Self {
        Self::with_defaults(Count::new(max))
    }

    /// The seconds from a decision until the instances that it asked for serve, and the next is due.
    pub(crate) fn round(self) -> f64 {
        self.every.as_secs() + self.delay.as_secs()
    }

    /// The seconds in which a saturated fleet gets from `instances` to its most. Each round it grows by one over its target,
    /// unless `scale_up` allows less.
    fn time_to_grow(self, instances: Count) -> f64 {
        let growth = self.target.get().min(0.9).recip();
        let decisions_a_round = (self.round() / self.every.as_secs()).floor();
        let mut size = instances.as_f64();
        let mut rounds = 0.0;
        while size < self.max.as_f64() {
            // A thinned copy can have a step of nothing.
            let step = self.scale_up.map_or(f64::INFINITY, |step| step.most_added_to(size).max(1.0));
            size = (size * growth).min(size + decisions_a_round * step);
            rounds += 1.0;
        }
        rounds * self.round()
    }
}

impl Service {
    /// The most instances that there can be.
    pub(crate) fn most_instances(&self) -> f64 {
        self.autoscale.map_or(self.instances, |autoscale| autoscale.max).as_f64()
    }
}

pub(super) const MECHANISM: Mechanism<Service> = Mechanism {
    validate: |at, service| {
        let Some((at, autoscale)) = service.autoscale.map(|autoscale| (at.below("autoscale"), autoscale)) else {
            return Ok(());
        };
        at.count(autoscale.max, "max", MOST_INSTANCES)?;
        at.ensure(autoscale.max >= service.instances, "max", "this is below `instances`, which is the fewest")?;
        at.ensure(autoscale.target.get() > 0.0, "target", "a target of zero can never be met; try \"60%\"")?;
        at.period(autoscale.every, "every")?;
        at.cores(autoscale.cpu_request, "cpu_request")?;
        let adds = autoscale.scale_up.is_none_or(|step| step.instances.get() > 0 || step.share.get() > 0.0);
        at.ensure(adds, "scale_up", "this would never add an instance; give `instances` or `share`")?;
        at.time(autoscale.delay, "delay")?;
        at.time(autoscale.cool_down, "cool_down")
    },
    needs: |service| vec![(service.autoscale.is_some(), "autoscale", Estimate)],
    answers_at_once: |_| false,
    escapes_bounds: |_| false,
    // A trial waits for it only when it acts.
    cycle_time: |_| 0.0,
    worst_states: |service| {
        let Some(autoscale) = service.autoscale else { return Vec::new() };
        let shrinking = autoscale.cool_down.as_secs() + 2.0 * autoscale.every.as_secs();
        let growing = autoscale.time_to_grow(service.instances);
        let mut states = vec![WorstState::FewestInstances(shrinking), WorstState::MostCallers(growing)];
        // Waiting for a slow callee makes a pool look busy, and each instance that is then added sends the callee more.
        if service.blocking && !service.calls.is_empty() && autoscale.cpu_request.is_none() {
            states.push(WorstState::OverloadedFor(growing));
        }
        states
    },
    thin: |service, share| {
        let Some(autoscale) = &mut service.autoscale else { return };
        autoscale.max = autoscale.max.part(share.whole).max(service.instances);
        autoscale.cpu_request = autoscale.cpu_request.map(|request| Cores::computed(request.get() * share.each));
        if let Some(step) = &mut autoscale.scale_up {
            step.instances = step.instances.part(share.whole);
        }
    },
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_on_each_step_makes_growing_take_longer() {
        // A round is 75 s, and has five decisions. At a target of 50% the fleet doubles: 2, 4, 8, 16, 32, 64.
        let doubling = Autoscale::up_to(60).target(Ratio::computed(0.5));
        assert_eq!(doubling.time_to_grow(Count::new(2)), 5.0 * 75.0);
        // One at a time: 2, 4, 8, and then five a round up to 63.
        let one_by_one = doubling.scale_up(ScaleUp::new().instances(1).share(Ratio::computed(0.0)));
        assert_eq!(one_by_one.time_to_grow(Count::new(2)), 13.0 * 75.0);
    }
}
