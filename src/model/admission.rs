//! What a service turns away at its door, before the queue.

use super::Named;
use crate::units::{Count, Probability, Rate, Seconds};

part! {
    /// Limits on what a service lets in. What they refuse is rejected.
    Admission {} {
        /// The most attempts a second.
        rate(Rate): Option<Rate> = None,
        /// The attempts that may come at once within that rate. Ten by default.
        burst(u64): Count = Count::new(10),
        /// The most attempts inside at once: waiting, at work or making calls.
        concurrency(u64): Option<Count> = None,
        /// The same for the attempts on behalf of each client.
        per_client(u64): Option<Count> = None,
        clients: Named<Count> = Named::default(),
        /// Whether an attempt stops counting against those when its caller leaves, though its work goes on.
        release_when_caller_leaves(bool): bool = false,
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
}

impl Default for Admission {
    fn default() -> Self {
        Self::new()
    }
}

part! {
    /// Looks at the queue now and then. At `enter_at` waiting it protects, and admits only a share. At `exit_at` it
    /// recovers, and admits a step more each time, until all is normal or it has to protect again.
    #[derive(Copy)]
    Controller { enter_at: Count, exit_at: Count } {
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
