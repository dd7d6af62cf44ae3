//! Work that gets slower under load.

use super::prelude::*;

part! {
    /// How work slows under load. The factors multiply, and are fixed when an attempt starts its work.
    #[derive(Copy)]
    Slowdown {} {
        /// The Universal Scalability Law's σ: with N at work, each takes 1 + σ(N − 1) + κN(N − 1) times as long.
        contention(Ratio): Ratio = Ratio::default(),
        /// That law's κ.
        coherency(Ratio): Ratio = Ratio::default(),
        /// The cores that the workers share. With more at work than this, each is slower in proportion.
        cores(u64): Option<Cores> = None,
        /// Makes `cores` a container's CPU limit: all run at full speed until they have used that share of this period,
        /// and then none does until the next. Under one core it is 100 ms by default.
        quota_period(Seconds): Option<Seconds> = None,
        /// The number waiting at which work takes twice as long, as garbage collection makes it. It rises in a line.
        doubles_at_backlog(u64): Option<Count> = None,
    }
}

impl Slowdown {
    /// No slowdown.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number at work with which most gets done, if more than that do less.
    pub(crate) fn best_concurrency(&self) -> Option<f64> {
        let peak = ((1.0 - self.contention.get()).max(0.0) / self.coherency.get()).sqrt();
        (self.coherency.get() > 0.0).then(|| peak.min(self.cores.map_or(peak, Cores::get)).round().max(1.0))
    }

    /// The factor on the work with this many at work, the attempt itself included, and this many waiting.
    pub(crate) fn factor(&self, working: f64, waiting: f64) -> f64 {
        let others = (working - 1.0).max(0.0);
        (1.0 + others * (self.contention.get() + working * self.coherency.get()))
            * self.cores.map_or(1.0, |cores| (working / cores.get()).max(1.0))
            * self.doubles_at_backlog.map_or(1.0, |backlog| 1.0 + waiting / backlog.as_f64())
    }
}

pub(super) const MECHANISM: Mechanism<Service> = Mechanism {
    validate: |at, Service { slowdown, .. }| {
        at.cores(slowdown.cores, "slowdown.cores")?;
        at.count(slowdown.doubles_at_backlog, "slowdown.doubles_at_backlog", u64::MAX)?;
        at.within(slowdown.contention.get() <= 10.0, "slowdown.contention", "1000%")?;
        at.within(slowdown.coherency.get() <= 10.0, "slowdown.coherency", "1000%")
    },
    needs: |service| vec![(service.slowdown != Slowdown::new(), "slowdown", Solver)],
    answers_at_once: |_| false,
    escapes_bounds: |_| false,
    cycle_time: |service| service.work.mean() * service.slowdown.factor(service.workers.as_f64(), 0.0),
    worst_states: |service| {
        let doubling = service.slowdown.doubles_at_backlog;
        Vec::from_iter(doubling.map(|backlog| WorstState::Waiting(Depth::DoublingEvery(backlog.as_f64()))))
    },
    thin: |Service { slowdown, .. }, Share { each, .. }| {
        slowdown.cores = slowdown.cores.map(|cores| cores.part(each));
        slowdown.doubles_at_backlog = slowdown.doubles_at_backlog.map(|backlog| backlog.part(each));
        slowdown.contention = Ratio::computed(slowdown.contention.get() / each);
        slowdown.coherency = Ratio::computed(slowdown.coherency.get() / (each * each));
    },
};
