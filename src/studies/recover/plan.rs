//! One way out of a collapse.

use fieldwork::Fieldwork;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::{
    Ratio, Seconds,
    base::{
        json::{AsNumber, as_number},
        notation::ron::to_ron,
    },
    model::Scenario,
};

/// A share of the load to let in, and for how long.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Step {
    /// The time from acting until this step.
    #[field(copy)]
    #[serde(rename = "from_s", serialize_with = "as_number")]
    from: Seconds,
    /// The share of every client's requests, or of its users.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    admit: Ratio,
    /// How long to stay there. Zero for the last step, which stays.
    #[field(copy)]
    #[serde(rename = "hold_s", serialize_with = "as_number")]
    hold: Seconds,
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

/// An action, and what came of it.
#[derive(Clone, Debug, PartialEq, Fieldwork)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Plan {
    /// The kind of action.
    #[field(copy)]
    pub(super) action: Action,
    /// The action in words, such as "admit 25%".
    pub(super) description: String,
    /// For shedding, each share to admit in turn.
    pub(super) steps: Vec<Step>,
    /// The time from acting until the requests that are let in succeed. `None` if they never do, or it is not known.
    #[field(copy)]
    pub(super) healthy_after: Option<Seconds>,
    /// The time from acting until the last step, or until the action can be undone. `None` in the same cases.
    #[field(copy)]
    pub(super) total: Option<Seconds>,
    /// Whether the whole plan worked in the simulator, with a second spike after it. `None` if that could not be tried.
    #[field(copy)]
    pub(super) confirmed: Option<bool>,
    /// The collapse, the plan and the second spike, to replay with seed 0.
    pub(super) scenario: Option<Scenario>,
    /// Whether it is the one to follow.
    #[field(skip)]
    pub(super) is_best: bool,
    /// In how many runs of its scenario it worked, and of how many, if more than the first were affordable.
    #[field(skip)]
    pub(super) runs: Option<(u64, u64)>,
}

impl Serialize for Plan {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = json!({
            "action": self.action(),
            "description": self.description(),
            "healthy_after_s": self.healthy_after().as_number(),
            "total_s": self.total().as_number(),
            "result": self.result(),
            "confirmed": self.confirmed(),
            "runs": self.runs(),
            "steps": self.steps(),
            "scenario": self.scenario_ron(),
        });
        object.serialize(serializer)
    }
}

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
