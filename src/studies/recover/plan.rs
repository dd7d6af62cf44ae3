//! One way out of a collapse.

use crate::{Ratio, Seconds, base::notation::ron::to_ron, model::Scenario};

answer! {
    /// A share of the load to let in, and for how long.
    Step {
        /// The time from acting until this step.
        from: Seconds,
        /// The share of every client's requests, or of its users.
        admit: Ratio,
        /// How long to stay there. Zero for the last step, which stays.
        hold: Seconds,
    }
}

impl Step {
    pub(super) fn new(admit: f64, hold: f64) -> Self {
        Self { from: Seconds::ZERO, admit: Ratio::computed(admit), hold: Seconds::computed(hold) }
    }
}

words! {
    /// What an operator can do.
    Action {
        /// Turn requests away at the edge.
        Shed = "shed",
        /// Stop every caller from retrying.
        RetriesOff = "retries_off",
        /// Throw away everything that is waiting in a queue.
        Purge = "purge",
        /// Both: throw away what is waiting, and turn requests away.
        PurgeAndShed = "purge_and_shed",
        /// Restart every instance of the bottleneck at once.
        Restart = "restart",
        /// Add workers, or instances, to the bottleneck, which arrive after a delay.
        AddCapacity = "add_capacity",
    }
}

answer! {
    /// An action, and what came of it.
    Plan {
        /// The kind of action.
        pub(super) action: Action,
        /// The action in words, such as "admit 25%".
        pub(super) description: String => &str,
        /// For shedding, each share to admit in turn.
        pub(super) steps: Vec<Step> => &[Step],
        /// The time from acting until the requests that are let in succeed. `None` if they never do, or it is not known.
        pub(super) healthy_after: Option<Seconds>,
        /// The time from acting until the last step, or until the action can be undone. `None` in the same cases.
        pub(super) total: Option<Seconds>,
        /// Whether the whole plan worked in the simulator, with a second spike after it. `None` if that could not be tried.
        pub(super) confirmed: Option<bool>,
        /// The collapse, the plan and the second spike, to replay with seed 0.
        pub(super) scenario: Option<Scenario> => Option<&Scenario>,
        // Whether it is the one to follow.
        pub(super) is_best: bool,
        // In how many runs of its scenario it worked, and of how many, if more than the first were affordable.
        pub(super) runs: Option<(u64, u64)>,
    } keys by hand
}

keys!(Plan, |plan| {
    action: plan.action(),
    description: plan.description(),
    healthy_after: plan.healthy_after(),
    total: plan.total(),
    result: plan.result(),
    confirmed: plan.confirmed(),
    runs: plan.runs(),
    steps: plan.steps(),
    scenario: plan.scenario_ron(),
});

impl Plan {
    /// Whether no more of its runs failed than a plan that works 95 times in 100 can afford.
    pub(super) fn is_reliable(&self) -> bool {
        self.runs.is_none_or(|(worked, runs)| runs - worked <= runs / super::rehearsal::MOST_RUNS)
    }

    /// Notes when each step starts, and whether it is the best, once nothing more will change.
    pub(super) fn finish(&mut self, is_best: bool) {
        let mut elapsed = 0.0;
        for step in &mut self.steps {
            step.from = Seconds::computed(elapsed);
            elapsed += step.hold.as_secs();
        }
        self.is_best = is_best;
    }

    /// What came of it, in a word or two, such as "stays down".
    pub fn result(&self) -> &str {
        match (self.confirmed, self.healthy_after) {
            (Some(true), _) if self.is_best => "works ← best",
            (Some(true), _) => "works",
            (Some(false), Some(_)) => "falls back",
            (Some(false), None) => "stays down",
            (None, Some(_)) => "estimate",
            (None, None) => "not known",
        }
    }

    /// Under how many seeds it was rehearsed to its end.
    pub fn runs(&self) -> u64 {
        self.runs.map_or(u64::from(self.scenario.is_some()), |(_, runs)| runs)
    }

    /// That scenario as RON, for a model's `scenarios`.
    pub fn scenario_ron(&self) -> Option<String> {
        self.scenario.as_ref().map(to_ron)
    }
}
