//! What the simulator has to show for a verdict.

mod collapse;
mod gather;
mod story;

use fieldwork::Fieldwork;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::{
    base::{
        json::{AsNumber, as_number},
        notation::ron::to_ron,
        units::{Rate, Ratio, Seconds},
    },
    engines::survey::{Caveats, Interval},
    model::Scenario,
};

/// What the simulator found when it put the verdict to the test.
#[derive(Clone, Debug, Default, PartialEq, Fieldwork)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Witness {
    /// Whether the simulator showed what the verdict claims. False too if the search could not finish.
    confirmed: bool,
    /// The outcome in a sentence or two.
    summary: String,
    /// The scenario that leaves the system down or, if it is stable, the one that it is slowest to recover from.
    /// Seed 0 replays a collapse, if the whole load was simulated.
    scenario: Option<Scenario>,
    /// The shortest fatal trigger, or the one with the slowest recovery, such as "db 10× slower for 1.4 s".
    trigger: Option<String>,
    /// How long the shortest fatal trigger lasts. The scenario's lasts a little longer, so that other seeds fail too.
    #[field(copy)]
    shortest_fatal_trigger: Option<Seconds>,
    /// Of the triggers that the system came back from, the longest that this took.
    #[field(copy)]
    slowest_recovery: Option<Seconds>,
    /// The collapse, sentence by sentence.
    story: Vec<String>,
    /// The recovery from that collapse when load was shed to just under the exit load.
    #[field(copy)]
    shedding: Option<Shedding>,
    #[field(skip)]
    pub(super) skipped: Caveats,
    /// The runs that were made: of the scenario with one seed after another or, if it is stable, from every worst state.
    runs: u64,
    /// Those of them in which it stayed down.
    stayed_down: u64,
    /// The share of the instances and of the load that was simulated: all, unless that was too costly. The figures in the
    /// story are of that share. `None` if nothing was simulated.
    #[field(copy)]
    load_share: Option<Ratio>,
    /// What the simulator saw, if the solver cannot be right too.
    #[field(skip)]
    pub(super) contradiction: Option<String>,
    /// Where the replayed collapse ends, if that is well under the exit load that the search found.
    #[field(skip)]
    pub(super) lower_exit: Option<Interval>,
}

impl Serialize for Witness {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = json!({
            "confirmed": self.confirmed(),
            "summary": self.summary(),
            "scenario": self.scenario_ron(),
            "trigger": self.trigger(),
            "shortest_fatal_trigger_s": self.shortest_fatal_trigger().as_number(),
            "slowest_recovery_s": self.slowest_recovery().as_number(),
            "shed_load_per_s": self.shedding.map(|shed| shed.load).as_number(),
            "shed_recovery_s": self.shedding.map(|shed| shed.recovery).as_number(),
            "story": self.story(),
            "skipped": self.skipped(),
            "load_share": self.load_share().as_number(),
            "runs": self.runs(),
            "stayed_down": self.stayed_down(),
        });
        object.serialize(serializer)
    }
}

/// A simulated way out of the collapse.
#[derive(Clone, Copy, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Shedding {
    /// The load that it was cut to.
    #[field(copy)]
    #[serde(rename = "load_per_s", serialize_with = "as_number")]
    load: Rate,
    /// How long it then took to become healthy.
    #[field(copy)]
    #[serde(rename = "recovery_s", serialize_with = "as_number")]
    recovery: Seconds,
}

impl Witness {
    /// What the replay left out for want of effort.
    pub fn skipped(&self) -> &[String] {
        self.skipped.texts()
    }

    /// That scenario as RON, for a model's `scenarios`.
    pub fn scenario_ron(&self) -> Option<String> {
        self.scenario.as_ref().map(to_ron)
    }
}
