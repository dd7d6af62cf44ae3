//! The result of an experiment, as programs read it.

use crate::{Probability, Rate, Seconds, verdict::check::Verdict};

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

answer! {
    /// What happened in one second.
    #[derive(Copy)]
    Second {
        /// What was being done.
        pub(super) phase: Phase,
        /// The load that was meant.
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
}

answer! {
    /// The real exit load is between these.
    #[derive(Copy)]
    ExitBracket {
        /// The highest load at which it came back or was working off its backlog, or zero if there was none.
        pub(super) low: Rate,
        /// The lowest at which it is known not to.
        pub(super) high: Rate,
    } keys by hand
}

keys!(ExitBracket, |bracket| {
    low: bracket.low.as_per_second(),
    high: bracket.high.as_per_second(),
});

answer! {
    /// The result of an [`Experiment`](super::Experiment).
    Confirmation {
        /// The answer in a sentence or two.
        pub(super) headline: String => &str,
        /// What the service did.
        pub(super) observed: Observed,
        /// The model's verdict.
        pub(super) predicted: Verdict,
        /// Whether those agree. `None` if the run is invalid, or the verdict unknown.
        pub(super) agrees: Option<bool>,
        /// The real exit load, if it stayed down.
        pub(super) exit_load: Option<ExitBracket>,
        /// The model's.
        pub(super) predicted_exit_load: Option<Rate>,
        /// The share of requests that succeeded before the trigger.
        pub(super) success: Option<Probability>,
        /// Their mean time from when they were due.
        pub(super) latency: Option<Seconds>,
        /// The time within which 99% of them were answered.
        pub(super) p99: Option<Seconds>,
        /// The model's mean.
        pub(super) predicted_latency: Option<Seconds>,
        /// Where the two differ, the number in the model that is likeliest to be wrong.
        pub(super) suspects: Vec<String> => &[String],
        /// Whether it answered well when the load had stopped.
        pub(super) left_healthy: bool,
        /// Each second.
        pub(super) timeline: Vec<Second> => &[Second],
        /// The successes in each second of the same loads on the model. Empty if the trigger was a fault.
        pub(super) predicted_timeline: Vec<u64> => &[u64],
    } keys by hand
}

keys!(Confirmation, |found| {
    summary: found.headline(),
    observed: found.observed(),
    predicted: found.predicted(),
    agrees: found.agrees(),
    exit_load_per_s: found.exit_load(),
    predicted_exit_load: found.predicted_exit_load(),
    success: found.success(),
    latency: found.latency(),
    p99: found.p99(),
    predicted_latency: found.predicted_latency(),
    suspects: found.suspects(),
    left_healthy: found.left_healthy(),
    timeline: found.timeline(),
    predicted_timeline: found.predicted_timeline(),
});

impl Confirmation {
    /// Each figure in words: what it is, the prediction, and the measurement.
    pub fn side_by_side(&self) -> Vec<[String; 3]> {
        let or_dash = |own: Option<String>| own.unwrap_or("-".to_owned());
        let outcome = match self.predicted {
            Verdict::Stable => "recovers",
            Verdict::Vulnerable => "stays down",
            _ => "unknown",
        };
        let [predicted, measured] =
            [self.predicted_latency, self.latency].map(|own| or_dash(own.map(|own| own.to_string())));
        let bracket = self.exit_load.map(|own| format!("{} to {}", own.low, own.high));
        vec![
            ["After the trigger".to_owned(), outcome.to_owned(), self.observed.to_string().replace('_', " ")],
            ["Healthy latency".to_owned(), predicted, measured],
            ["Exit load".to_owned(), or_dash(self.predicted_exit_load.map(|own| own.to_string())), or_dash(bracket)],
        ]
    }
}
