//! One way out of a collapse.

use crate::{Ratio, Seconds, load::to_ron, model::Scenario};

answer! {
    /// A share of the load to let in, and for how long.
    Step {
        /// The share of every client's requests, or of its users.
        admit: Ratio,
        /// How long to stay there. Zero for the last step, which stays.
        hold: Seconds,
    }
}

impl Step {
    pub(super) fn new(admit: f64, hold: f64) -> Self {
        Self { admit: Ratio::computed(admit), hold: Seconds::computed(hold) }
    }
}

/// What an operator can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Turn requests away at the edge.
    Shed,
    /// Stop every caller from retrying.
    RetriesOff,
    /// Throw away everything that is waiting in a queue.
    Purge,
    /// Both: throw away what is waiting, and turn requests away.
    PurgeAndShed,
    /// Restart every instance of the bottleneck at once.
    Restart,
    /// Add workers, or instances, to the bottleneck, which arrive after a delay.
    AddCapacity,
}

/// An action, and what came of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub(super) action: Action,
    pub(super) description: String,
    pub(super) steps: Vec<Step>,
    pub(super) healthy_after: Option<Seconds>,
    pub(super) total: Option<Seconds>,
    pub(super) confirmed: Option<bool>,
    pub(super) scenario: Option<Scenario>,
    /// In how many runs of its scenario it worked, and of how many, if more than the first were affordable.
    pub(super) runs: Option<(u64, u64)>,
}

impl Plan {
    /// Whether no more of its runs failed than a plan that works 95 times in 100 can afford.
    pub(super) fn is_reliable(&self) -> bool {
        self.runs.is_none_or(|(worked, runs)| runs - worked <= runs / super::drill::MOST_RUNS)
    }

    /// Under how many seeds it was rehearsed to its end.
    pub fn runs(&self) -> u64 {
        self.runs.map_or(u64::from(self.scenario.is_some()), |(_, runs)| runs)
    }

    /// The kind of action.
    pub fn action(&self) -> Action {
        self.action
    }

    /// The action in words, such as "admit 25%".
    pub fn description(&self) -> &str {
        &self.description
    }

    /// For shedding, each share to admit in turn.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The time from acting until the requests that are let in succeed. `None` if they never do, or it is not known.
    pub fn healthy_after(&self) -> Option<Seconds> {
        self.healthy_after
    }

    /// The time from acting until the last step, or until the action can be undone. `None` in the same cases.
    pub fn total(&self) -> Option<Seconds> {
        self.total
    }

    /// Whether the whole plan worked in the simulator, with a second spike after it. `None` if that could not be tried.
    pub fn confirmed(&self) -> Option<bool> {
        self.confirmed
    }

    /// The collapse, the plan and the second spike, to replay with seed 0.
    pub fn scenario(&self) -> Option<&Scenario> {
        self.scenario.as_ref()
    }

    /// That scenario as RON, for a model's `scenarios`.
    pub fn scenario_ron(&self) -> Option<String> {
        self.scenario.as_ref().map(to_ron)
    }
}
