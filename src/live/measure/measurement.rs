//! What was measured, and that in words.

use fieldwork::Fieldwork;
use serde::Serialize;

use super::Fault;
use crate::{Seconds, base::error::counted};

/// How a service calls a dependency. What is `None` did not show, and [`Self::not_seen`] has the limits of the trials.
#[derive(Clone, Debug, Default, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Measurement {
    /// The path that it calls, with `*` for an id. Empty if it was relayed.
    pub(super) path: String,
    /// How long it waits for an attempt.
    #[field(copy)]
    #[serde(rename = "timeout_s", serialize_with = "in_seconds")]
    pub(super) timeout: Option<Seconds>,
    /// The most attempts for one request, the first included, over all its layers.
    #[field(copy)]
    pub(super) attempts: Option<u64>,
    /// The mean pause before each retry.
    #[serde(rename = "backoff_s", serialize_with = "all_in_seconds")]
    pub(super) backoff: Vec<Seconds>,
    /// Whether those pauses vary.
    #[field(copy)]
    pub(super) jitter: Option<bool>,
    /// How long it waits for all attempts together.
    #[field(copy)]
    #[serde(rename = "deadline_s", serialize_with = "in_seconds")]
    pub(super) deadline: Option<Seconds>,
    /// The faults after which it tries again.
    pub(super) retries_on: Vec<Fault>,
    /// What it did about each fault.
    pub(super) reactions: Vec<Reaction>,
    /// Whether it waits as long as a 429 asks.
    #[field(copy)]
    pub(super) obeys_retry_after: Option<bool>,
    /// Whether it retries less when many requests fail.
    #[field(copy)]
    pub(super) budget: Option<bool>,
    /// Whether it stops calling when many fail.
    #[field(copy)]
    pub(super) breaker: Option<bool>,
    /// The most calls that it has open at once.
    #[field(copy)]
    pub(super) concurrency: Option<u64>,
    /// Whether it drops the call when its own caller leaves.
    #[field(copy)]
    pub(super) cancels: Option<bool>,
    /// The limits of what was tried, in words.
    pub(super) not_seen: Vec<String>,
    /// An attempt that hung was not given up in this time.
    #[field(copy)]
    #[serde(rename = "timeout_above_s", serialize_with = "in_seconds")]
    pub(super) timeout_above: Option<Seconds>,
    #[field(skip)]
    #[serde(skip)]
    pub(super) hung: Option<Hung>,
}

/// The attempts of the request whose calls hung. Times are in seconds from the first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Hung {
    pub last_began: f64,
    pub last_ended: f64,
    /// Whether they had timeouts of different lengths.
    pub are_unequal: bool,
}

/// What one request did when all its attempts met one fault.
#[derive(Clone, Copy, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Reaction {
    /// The fault.
    #[field(copy)]
    pub(super) fault: Fault,
    /// The attempts that came.
    pub(super) attempts: u64,
    /// Whether it was seen to give up. If not, more might have come.
    pub(super) gave_up: bool,
}

fn in_seconds<S: serde::Serializer>(time: &Option<Seconds>, to: S) -> Result<S::Ok, S::Error> {
    time.map(Seconds::as_secs).serialize(to)
}

fn all_in_seconds<S: serde::Serializer>(times: &[Seconds], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(times.iter().map(|time| time.as_secs()))
}

/// "a, b and c".
pub(super) fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut items = Vec::from_iter(items.into_iter().map(|item| item.to_string()));
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}

impl Measurement {
    pub(super) fn most_attempts_seen(&self) -> u64 {
        self.reactions.iter().map(Reaction::attempts).max().unwrap_or_default()
    }

    /// The answer in a few sentences, about `caller`.
    pub fn headline(&self, caller: &str) -> String {
        let mut sentences = vec![format!("{caller} {}.", self.attempts_in_words())];
        sentences.extend(self.deadline.map(|deadline| format!("It gives the whole call {deadline}.")));
        let guard = match (self.breaker, self.budget) {
            (Some(true), _) => Some("stops calling after failures"),
            (_, Some(true)) => Some("retries less when many requests fail"),
            (_, Some(false)) => Some("showed no budget or breaker"),
            _ => None,
        };
        let open = self.concurrency.map(|most| format!("has at most {} open", counted(most as usize, "call")));
        let leaving = self
            .cancels
            .map(|cancels| if cancels { "stops when its caller leaves" } else { "goes on after its caller has left" });
        let habits = listed([guard, open.as_deref(), leaving].into_iter().flatten());
        sentences.extend((!habits.is_empty()).then(|| format!("It {habits}.")));
        sentences.join(" ")
    }

    fn attempts_in_words(&self) -> String {
        /// More pauses than this are given as a range.
        const MOST_LISTED: usize = 4;
        let length = match (self.timeout, self.timeout_above) {
            (Some(timeout), _) => timeout.to_string(),
            (_, Some(waited)) => format!("over {waited}"),
            _ => "a length that was not seen".to_owned(),
        };
        let attempts = match self.attempts {
            Some(attempts) => counted(attempts as usize, "attempt"),
            None if self.reactions.is_empty() => return format!("waits for an answer for {length}"),
            None => format!("at least {}", counted(self.most_attempts_seen() as usize, "attempt")),
        };
        let mut pauses = self.backoff.clone();
        pauses.dedup();
        let apart = match (pauses.iter().copied().reduce(|a, b| if b < a { b } else { a }), pauses.len()) {
            (None, _) => String::new(),
            (Some(Seconds::ZERO), 1) => ", with no pause".to_owned(),
            (Some(_), ..=MOST_LISTED) => format!(", {} apart", listed(pauses)),
            (Some(least), _) => {
                let most = pauses.iter().map(|pause| pause.as_secs()).fold(0.0, f64::max);
                format!(", {least} to {} apart", Seconds::computed(most))
            }
        };
        let on = if self.retries_on.is_empty() { String::new() } else { format!(", on {}", listed(&self.retries_on)) };
        format!("makes {attempts} of {length}{apart}{on}")
    }
}
