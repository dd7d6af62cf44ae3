//! The names of findings. They are part of the model because a requirement can name one.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::unknown;
use crate::error::Error;

/// The kind of a finding, the gravest first. Its text form, such as `unbounded-queue`, never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum FindingCode {
    /// The work alone often takes longer than a caller waits.
    TimeoutTooShort,
    /// A full queue holds more work than a caller waits for.
    QueueOutlastsTimeout,
    /// A queue has no limit.
    UnboundedQueue,
    /// Retries at more than one layer multiply.
    LayeredRetries,
    /// A callee that hangs would hold all of its caller's workers.
    TimeoutExceedsPool,
    /// Nothing caps retries across calls.
    NoRetryBudget,
    /// A rejection, which asks for less load, is answered with more.
    RetriesRejections,
    /// A call can go on after the caller's own caller has left.
    InnerOutlastsOuter,
    /// The deadline passes before the last attempts can be made.
    ImpossibleAttempts,
    /// Callers that fail together retry together.
    NoJitter,
    /// A little more load adds a lot of latency.
    PastTheKnee,
}

const NAMES: [(FindingCode, &str); 11] = [
    (FindingCode::TimeoutTooShort, "timeout-too-short"),
    (FindingCode::QueueOutlastsTimeout, "queue-outlasts-timeout"),
    (FindingCode::UnboundedQueue, "unbounded-queue"),
    (FindingCode::LayeredRetries, "layered-retries"),
    (FindingCode::TimeoutExceedsPool, "timeout-exceeds-pool"),
    (FindingCode::NoRetryBudget, "no-retry-budget"),
    (FindingCode::RetriesRejections, "retries-rejections"),
    (FindingCode::InnerOutlastsOuter, "inner-outlasts-outer"),
    (FindingCode::ImpossibleAttempts, "impossible-attempts"),
    (FindingCode::NoJitter, "no-jitter"),
    (FindingCode::PastTheKnee, "past-the-knee"),
];

impl fmt::Display for FindingCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(NAMES.iter().find(|(code, _)| code == self).map_or("", |(_, name)| name))
    }
}

impl From<FindingCode> for String {
    fn from(code: FindingCode) -> Self {
        code.to_string()
    }
}

impl TryFrom<String> for FindingCode {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        let found = NAMES.iter().find(|(_, name)| *name == text);
        found.map(|&(code, _)| code).ok_or_else(|| unknown("finding", &text, NAMES.iter().map(|&(_, name)| name)))
    }
}
