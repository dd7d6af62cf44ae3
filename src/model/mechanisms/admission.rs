//! What a service turns away before its queue.

use super::prelude::*;

part! {
    /// Limits on what a service lets in. What they refuse is rejected.
    Admission {} {
        /// The most attempts a second.
        rate(Rate): Option<Rate> = None,
        /// The attempts that may come at once within that rate. Ten by default.
        burst(u64): Count = Count::new(10),
        /// The most attempts inside at once: waiting, at work or making calls.
        concurrency(u64): Option<Count> = None,
        /// The same, with a limit that follows the latency.
        adaptive(AdaptiveLimit): Option<AdaptiveLimit> = None,
        /// The same for the attempts on behalf of each client.
        per_client(u64): Option<Count> = None,
        /// The limits of single clients, in place of `per_client`.
        clients: Named<Count> => Vec<(&str, &Count)> = Named::default(),
        /// Whether an attempt stops counting against those when its caller leaves, though its work goes on.
        release_when_caller_leaves(bool): bool = false,
        /// The age at which an attempt stops counting against those, though its work goes on.
        release_after(Seconds): Option<Seconds> = None,
        /// Lets in only a share while the queue is long.
        controller(Controller): Option<Controller> = None,
    }
}

impl Admission {
    /// No limits.
    pub fn new() -> Self {
        Self::with_defaults()
    }

    /// A limit for one client in place of `per_client`: a pool for that class of work.
    pub fn client(mut self, name: impl Into<String>, concurrency: u64) -> Self {
        self.clients.insert(name.into(), Count::new(concurrency));
        self
    }

    /// Whether it limits the attempts inside at once.
    pub(crate) fn has_permits(&self) -> bool {
        self.concurrency.is_some() || self.adaptive.is_some() || self.per_client.is_some() || !self.clients.is_empty()
    }
}

part! {
    /// Looks at the queue now and then. At `enter_at` waiting it protects, and admits only a share. At `exit_at` it
    /// recovers, and admits a step more each time, until all is normal or it has to protect again.
    #[derive(Copy)]
    Controller {
        /// The number waiting from which it protects.
        enter_at: Count,
        /// The number waiting at which it starts to recover.
        exit_at: Count,
    } {
        /// The time between looks. A second by default.
        every(Seconds): Seconds = Seconds::computed(1.0),
        /// The share that it admits while protecting. A tenth by default.
        admit(Probability): Probability = Probability::computed(0.1),
        /// The further share at each look while recovering. A tenth by default; 100% reopens at once.
        step(Probability): Probability = Probability::computed(0.1),
    }
}

impl Controller {
    /// Protects from `enter_at` waiting, until no more than `exit_at` are.
    pub fn new(enter_at: u64, exit_at: u64) -> Self {
        Self::with_defaults(Count::new(enter_at), Count::new(exit_at))
    }
}

pub(super) const MECHANISM: Mechanism<Service> = Mechanism {
    validate,
    needs: |Service { admission, blocking, calls, .. }| {
        // A limit on attempts that hold no worker while they call is a second queue, which the solver has not.
        let inside = if *blocking || calls.is_empty() { Solver } else { Simulation };
        vec![
            (admission.rate.is_some(), "admission.rate", Solver),
            (admission.concurrency.is_some(), "admission.concurrency", inside),
            (admission.per_client.is_some(), "admission.per_client", Simulation),
            (!admission.clients.is_empty(), "admission.clients", Simulation),
            (admission.release_when_caller_leaves, "admission.release_when_caller_leaves", Simulation),
            (admission.release_after.is_some(), "admission.release_after", Simulation),
            (admission.controller.is_some(), "admission.controller", AtRest),
        ]
    },
    answers_at_once: |service| service.admission != Admission::new(),
    escapes_bounds: |Service { admission, .. }| {
        admission.controller.is_some() || admission.per_client.is_some() || !admission.clients.is_empty()
    },
    cycle_time: |service| {
        service
            .admission
            .controller
            .map_or(0.0, |controller| controller.every.as_secs() * (3.0 + controller.step.get().recip()))
    },
    worst_states: |service| {
        let Admission { controller, release_after, .. } = service.admission;
        // Each time that the permits expire, as many again get in.
        let mut states = Vec::from_iter(release_after.map(|age| WorstState::OverloadedFor(4.0 * age.as_secs())));
        if let Some(controller) = controller {
            states.extend([WorstState::Waiting(Depth::Attempts(controller.enter_at.as_f64())), WorstState::Strained]);
        }
        states
    },
    thin: |Service { admission, .. }, share| {
        let marks =
            admission.controller.iter_mut().flat_map(|controller| [&mut controller.enter_at, &mut controller.exit_at]);
        let limits = [&mut admission.concurrency, &mut admission.per_client].into_iter().flatten();
        for limit in limits.chain(admission.clients.values_mut()).chain(marks) {
            *limit = limit.part(share.each);
        }
        admission.rate = admission.rate.map(|rate| Rate::computed(rate.as_per_second() * share.each));
        admission.burst = share.of_reserve(admission.burst);
    },
};

fn validate(at: &At, service: &Service) -> Result<(), Error> {
    let at = at.below("admission");
    let admission = &service.admission;
    let message = "a rate of zero would reject everything; for no limit, leave the field out";
    at.ensure(admission.rate.is_none_or(|rate| rate.as_per_second() > 0.0), "rate", message)?;
    at.count(admission.burst, "burst", u64::MAX)?;
    at.count(admission.concurrency, "concurrency", u64::MAX)?;
    at.count(admission.per_client, "per_client", u64::MAX)?;
    let has_permits = admission.has_permits();
    let message = "there is no permit to release; add `concurrency`";
    at.ensure(has_permits || !admission.release_when_caller_leaves, "release_when_caller_leaves", message)?;
    at.ensure(has_permits || admission.release_after.is_none(), "release_after", message)?;
    at.period(admission.release_after, "release_after")?;
    let Some(controller) = admission.controller else { return Ok(()) };
    at.period(controller.every, "controller.every")?;
    at.ensure(controller.exit_at < controller.enter_at, "controller.exit_at", "this must be below `enter_at`")?;
    at.ensure(controller.step.get() > 0.0, "controller.step", "with no step it would never reopen; try \"10%\"")
}
