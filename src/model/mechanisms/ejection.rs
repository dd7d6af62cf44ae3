//! Taking an instance that keeps failing out of the balancer.

use super::prelude::*;

part! {
    /// Takes an instance that keeps failing out of the balancer for a while.
    #[derive(Copy)]
    Ejection {} {
        /// The failures in a row, timeouts included. Five by default.
        after(u64): Count = Count::new(5),
        /// How long it stays out, times the number of its ejections in a row. Half a minute by default.
        lasts(Seconds): Seconds = Seconds::computed(30.0),
        /// The share that may be out at once. A tenth by default.
        most(Probability): Probability = Probability::computed(0.1),
        /// Whether errors count, or only timeouts and rejections. True by default.
        on_errors(bool): bool = true,
        /// Whose rules it follows.
        rule(EjectionRule): EjectionRule = EjectionRule::KeepOne,
    }
}

choice! {
    /// How a proxy decides who is out.
    #[derive(Copy)]
    EjectionRule {
        /// One instance may always be out, but never the last.
        KeepOne,
        /// Envoy's and Istio's. None is ejected if that would pass `most`, and all may be if it would not.
        #[non_exhaustive]
        Envoy {
            /// With a smaller share than this left, the balancer uses all instances again. Istio has zero.
            #[serde(default = "half")]
            panic_below: Probability,
            /// Whether one may be out whatever `most` says.
            #[serde(default)]
            always_one: bool,
            /// The time between the sweeps at which instances come back.
            #[serde(default = "seconds::<10>")]
            every: Seconds,
            /// The longest that one is out.
            #[serde(default = "seconds::<300>")]
            longest: Seconds,
        },
        /// nginx's. Any number may be out, each until it has had no failure for `lasts`. One request then tries it.
        Nginx,
    }
}

fn half() -> Probability {
    Probability::computed(0.5)
}

fn seconds<const SECONDS: u16>() -> Seconds {
    Seconds::computed(SECONDS.into())
}

impl EjectionRule {
    /// Envoy's, with this panic threshold and its other defaults.
    pub fn envoy(panic_below: Probability) -> Self {
        Self::Envoy { panic_below, always_one: false, every: seconds::<10>(), longest: seconds::<300>() }
    }
}

impl Ejection {
    /// After five failures, for half a minute, and a tenth of the instances at most.
    pub fn new() -> Self {
        Self::with_defaults()
    }

    /// How many of so many instances may be out at once.
    pub(crate) fn most_of(self, instances: f64) -> f64 {
        let share = (self.most.get() * instances + 1e-9).floor();
        match self.rule {
            EjectionRule::KeepOne => share.max(1.0).min(instances - 1.0),
            // The balancer would panic, and use it all the same.
            EjectionRule::Envoy { panic_below, .. } if instances == 1.0 && panic_below.get() > 0.0 => 0.0,
            EjectionRule::Envoy { always_one, .. } => share.max(always_one.into()),
            EjectionRule::Nginx if instances > 1.0 => instances,
            EjectionRule::Nginx => 0.0,
        }
    }
}

impl Service {
    /// The instances that are left with as many ejected as may be, and one at least.
    pub(crate) fn fewest_serving(&self) -> f64 {
        let instances = self.instances.as_f64();
        (instances - self.ejection.map_or(0.0, |ejection| ejection.most_of(instances))).max(1.0)
    }

    /// Whether an instance can ever be ejected.
    pub(crate) fn ejects(&self) -> bool {
        self.ejection.is_some_and(|ejection| ejection.most_of(self.most_instances()) > 0.0)
    }

    /// Whether all can be at once.
    pub(crate) fn can_eject_all(&self) -> bool {
        let is_all = |instances: f64| self.ejection.is_some_and(|ejection| ejection.most_of(instances) >= instances);
        is_all(self.instances.as_f64()) || is_all(self.most_instances())
    }
}

pub(super) const MECHANISM: Mechanism<Service> = Mechanism {
    validate: |at, service| {
        let Some((at, ejection)) = service.ejection.map(|ejection| (at.below("ejection"), ejection)) else {
            return Ok(());
        };
        at.count(ejection.after, "after", u64::MAX)?;
        if let EjectionRule::Envoy { every, longest, .. } = ejection.rule {
            at.period(every, "rule.every")?;
            at.period(longest, "rule.longest")?;
        }
        at.period(ejection.lasts, "lasts")
    },
    needs: |service| vec![(service.ejects(), "ejection", AtRest)],
    answers_at_once: Service::can_eject_all,
    escapes_bounds: Service::can_eject_all,
    cycle_time: |service| {
        service.ejection.filter(|_| service.can_eject_all()).map_or(0.0, |ejection| ejection.lasts.as_secs())
    },
    worst_states: |service| {
        // Where some always stay, a full queue has as many ejected as can be.
        let Some(ejection) = service.ejection.filter(|_| service.can_eject_all()) else { return Vec::new() };
        let once = ejection.lasts.as_secs();
        // An instance is out for longer each time, so that this is long enough for six ejections in a row.
        let again_and_again = (1..=6).map(f64::from).sum::<f64>() * once;
        vec![
            WorstState::FailingFor(once),
            WorstState::OverloadedFor(1.5 * once),
            WorstState::OverloadedFor(again_and_again),
            WorstState::OutOfStep(again_and_again),
            WorstState::Depleted(again_and_again),
        ]
    },
    thin: |_, _| {},
};
