//! The result of an experiment, as programs read it.

use fieldwork::Fieldwork;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::{Probability, Rate, Seconds, base::json::as_number, verdict::check::Verdict};

words! {
    /// What the service did after the trigger.
    Observed {
        /// It was healthy again at its normal load.
        Recovered = "recovered",
        /// It was not.
        StayedDown = "stayed_down",
        /// The run shows neither. Never treat this as a pass.
        Invalid = "invalid",
    }
}

words! {
    /// A stretch of an experiment.
    Phase {
        /// The normal load, before the trigger.
        Normal = "normal",
        /// The spike or the fault.
        Trigger = "trigger",
        /// The normal load again.
        Watch = "watch",
        /// A lower one.
        StepDown = "step_down",
    }
}

/// What happened in one second.
#[derive(Clone, Copy, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Second {
    /// What was being done.
    #[field(copy)]
    pub(super) phase: Phase,
    /// The load that was meant.
    #[field(copy)]
    #[serde(rename = "load_per_s", serialize_with = "as_number")]
    pub(super) load: Rate,
    /// The requests that were due.
    pub(super) requests: u64,
    /// The attempts that were sent.
    pub(super) attempts: u64,
    /// The requests that got a good answer in time.
    pub(super) succeeded: u64,
    /// Those that failed for good.
    pub(super) failed: u64,
    /// The attempts that were refused, or answered with 429 or 503.
    pub(super) rejected: u64,
    /// The attempts that got no answer in time.
    pub(super) timed_out: u64,
}

/// The real exit load is between these.
#[derive(Clone, Copy, Debug, PartialEq, Fieldwork)]
#[fieldwork(get(doc_template = "{}"))]
pub struct ExitBracket {
    /// The highest load at which it came back or was working off its backlog, or zero if there was none.
    #[field(copy)]
    pub(super) low: Rate,
    /// The lowest at which it is known not to.
    #[field(copy)]
    pub(super) high: Rate,
}

impl Serialize for ExitBracket {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = json!({
            "low": self.low.as_per_second(),
            "high": self.high.as_per_second(),
        });
        object.serialize(serializer)
    }
}

/// The result of an [`Experiment`](super::Experiment).
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Confirmation {
    /// The answer in a sentence or two.
    #[serde(rename = "summary")]
    pub(super) headline: String,
    /// What the service did.
    #[field(copy)]
    pub(super) observed: Observed,
    /// The model's verdict.
    #[field(copy)]
    pub(super) predicted: Verdict,
    /// Whether those agree. `None` if the run is invalid, or the verdict unknown.
    #[field(copy)]
    pub(super) agrees: Option<bool>,
    /// The real exit load, if it stayed down.
    #[field(copy)]
    #[serde(rename = "exit_load_per_s")]
    pub(super) exit_load: Option<ExitBracket>,
    /// The model's.
    #[field(copy)]
    #[serde(rename = "predicted_exit_load_per_s", serialize_with = "as_number")]
    pub(super) predicted_exit_load: Option<Rate>,
    /// The share of requests that succeeded before the trigger.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    pub(super) success: Option<Probability>,
    /// Their mean time from when they were due.
    #[field(copy)]
    #[serde(rename = "latency_s", serialize_with = "as_number")]
    pub(super) latency: Option<Seconds>,
    /// The time within which 99% of them were answered.
    #[field(copy)]
    #[serde(rename = "p99_s", serialize_with = "as_number")]
    pub(super) p99: Option<Seconds>,
    /// The model's mean.
    #[field(copy)]
    #[serde(rename = "predicted_latency_s", serialize_with = "as_number")]
    pub(super) predicted_latency: Option<Seconds>,
    /// Where the two differ, the number in the model that is likeliest to be wrong.
    pub(super) suspects: Vec<String>,
    /// Whether it answered well when the load had stopped.
    pub(super) left_healthy: bool,
    /// Each second.
    pub(super) timeline: Vec<Second>,
    /// The successes in each second of the same loads on the model. Empty if the trigger was a fault.
    pub(super) predicted_timeline: Vec<u64>,
}

impl Confirmation {
    /// Each figure in words: what it is, the prediction, and the measurement.
    pub fn side_by_side(&self) -> Vec<[String; 3]> {
        let or_dash = |text: Option<String>| text.unwrap_or("-".to_owned());
        let outcome = match self.predicted {
            Verdict::Stable => "recovers",
            Verdict::Vulnerable => "stays down",
            _ => "unknown",
        };
        let [predicted, measured] =
            [self.predicted_latency, self.latency].map(|time| or_dash(time.map(|time| time.to_string())));
        let bracket = self.exit_load.map(|bracket| format!("{} to {}", bracket.low, bracket.high));
        vec![
            ["After the trigger".to_owned(), outcome.to_owned(), self.observed.to_string().replace('_', " ")],
            ["Healthy latency".to_owned(), predicted, measured],
            ["Exit load".to_owned(), or_dash(self.predicted_exit_load.map(|load| load.to_string())), or_dash(bracket)],
        ]
    }
}
