//! A steady state in an operator's terms.

words! {
    /// What kind of resting state an equilibrium is.
    EquilibriumKind {
        /// Attracting and healthy.
        Stable = "stable",
        /// Attracting and not healthy, while a stable one exists.
        Metastable = "metastable",
        /// Attracting and not healthy, and no stable one exists.
        Collapsed = "collapsed",
        /// Repelling: the edge between two basins.
        Tipping = "tipping",
    }
}

impl EquilibriumKind {
    pub(crate) fn of(attracting: bool, healthy: bool, stable_exists: bool) -> Self {
        match (attracting, healthy, stable_exists) {
            (false, ..) => Self::Tipping,
            (true, true, _) => Self::Stable,
            (true, false, true) => Self::Metastable,
            (true, false, false) => Self::Collapsed,
        }
    }
}

/// Rates are per second and times in seconds.
#[derive(Clone, Debug)]
pub(crate) struct Snapshot {
    pub healthy: bool,
    pub requests: f64,
    pub goodput: f64,
    pub clients: Vec<ClientFigures>,
    pub services: Vec<ServiceFigures>,
    /// By call site.
    pub calls: Vec<CallFigures>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ClientFigures {
    pub requests: f64,
    pub success: f64,
    pub latency: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ServiceFigures {
    pub attempts: f64,
    /// The attempts over what there would be with no retries.
    pub amplification: f64,
    /// How long an attempt holds a worker, and the attempts a second that the workers can serve at that.
    pub hold: f64,
    pub capacity: f64,
    pub busy: f64,
    /// The cores that the attempts' own work would keep busy, over all instances.
    pub cores: f64,
    /// The mean time from a worker taking an attempt until its answer.
    pub response: f64,
    /// The mean wait of accepted attempts; infinite if the queue grows without end.
    pub wait: f64,
    /// The share of attempts that meet a full queue.
    pub rejected: f64,
    /// The factor on its work, from load and costly retries.
    pub slowdown: f64,
    /// The share of what is meant for it that breakers or its controller refuse.
    pub tripped: f64,
    pub outages: Outages,
    /// The share of its attempts that are messages delivered again.
    pub redelivered: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct CallFigures {
    pub rate: f64,
    /// The share of lookups that its cache turns into calls.
    pub missed: f64,
    pub attempts_per_call: f64,
    pub mean_time: f64,
    /// The variance of that time over its mean squared, and the share of the calls that fail for good.
    pub variation: f64,
    pub failing: f64,
}

impl ServiceFigures {
    /// The utilisation if every attempt were served in full.
    pub fn offered(&self) -> f64 {
        self.attempts / self.capacity
    }
}

impl Snapshot {
    /// Notes that a client is not healthy after all, since only this share of its requests succeed.
    pub fn let_down(&mut self, client: usize, success: f64) {
        self.healthy = false;
        self.clients[client].success = success;
        self.goodput = self.clients.iter().map(|client| client.requests * client.success).sum();
    }

    /// The mean time of the requests that succeed, unless next to none do.
    pub fn latency(&self) -> Option<f64> {
        let waited: f64 = self.clients.iter().map(|client| client.requests * client.success * client.latency).sum();
        (self.goodput > 1e-4 * self.requests).then(|| waited / self.goodput)
    }

    pub fn success(&self) -> f64 {
        if self.requests > 0.0 { self.goodput / self.requests } else { f64::from(self.healthy) }
    }
}

/// How often, in a second, an instance of a service stops getting its work done.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Outages {
    pub restarts: f64,
    pub elections: f64,
    pub rebalances: f64,
    pub ejections: f64,
}

impl Outages {
    pub fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self {
            restarts: change(self.restarts),
            elections: change(self.elections),
            rebalances: change(self.rebalances),
            ejections: change(self.ejections),
        }
    }
}
