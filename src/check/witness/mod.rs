//! The solver's claim, made to happen in the simulator.

#[cfg(test)]
mod agreement;
mod search;
mod story;

pub(super) use search::search;

use crate::{
    load::to_ron,
    model::Scenario,
    units::{Rate, Ratio, Seconds},
};

/// What the simulator found when it put the verdict to the test.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Witness {
    confirmed: bool,
    summary: String,
    scenario: Option<Scenario>,
    trigger: Option<String>,
    shortest_fatal_trigger: Option<Seconds>,
    slowest_recovery: Option<Seconds>,
    story: Vec<String>,
    shedding: Option<Shedding>,
    skipped: Vec<String>,
    load_share: Option<Ratio>,
    /// What the simulator saw, if the solver cannot be right too.
    pub(super) contradiction: Option<String>,
    /// The factor on a simulated exit load, if the whole model stayed down under it.
    pub(super) exit_correction: Option<f64>,
}

answer! {
    /// A simulated way out of the collapse.
    #[derive(Copy)]
    Shedding {
        /// The load that it was cut to.
        load: Rate,
        /// How long it then took to become healthy.
        recovery: Seconds,
    }
}

impl Witness {
    /// Whether the simulator showed what the solver claims. False too if the search could not finish.
    pub fn confirmed(&self) -> bool {
        self.confirmed
    }

    /// The outcome in a sentence or two.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// The scenario that leaves the system down or, if it is stable, the one that it is slowest to recover from.
    /// Seed 0 replays it exactly, if the whole load was simulated.
    pub fn scenario(&self) -> Option<&Scenario> {
        self.scenario.as_ref()
    }

    /// That scenario as RON, for a model's `scenarios`.
    pub fn scenario_ron(&self) -> Option<String> {
        self.scenario.as_ref().map(to_ron)
    }

    /// The shortest fatal trigger, or the one with the slowest recovery, such as "db 10× slower for 1.4 s".
    pub fn trigger(&self) -> Option<&str> {
        self.trigger.as_deref()
    }

    /// How long the shortest fatal trigger lasts. The scenario's lasts a little longer, so that other seeds fail too.
    pub fn shortest_fatal_trigger(&self) -> Option<Seconds> {
        self.shortest_fatal_trigger
    }

    /// Of the triggers that the system came back from, the longest that this took.
    pub fn slowest_recovery(&self) -> Option<Seconds> {
        self.slowest_recovery
    }

    /// The collapse, sentence by sentence.
    pub fn story(&self) -> &[String] {
        &self.story
    }

    /// The recovery from that collapse when load was shed to just under the exit load.
    pub fn shedding(&self) -> Option<Shedding> {
        self.shedding
    }

    /// The share of the instances and of the load that was simulated: all, unless that was too costly. The figures in the
    /// story are of that share. `None` if nothing was simulated.
    pub fn load_share(&self) -> Option<Ratio> {
        self.load_share
    }

    /// What the search left out for want of budget.
    pub fn skipped(&self) -> &[String] {
        &self.skipped
    }
}
