//! The names of findings. They are part of the model because a requirement can name one.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::unknown;
use crate::error::Error;

macro_rules! codes {
    ($($(#[$doc:meta])* $code:ident = $name:literal,)*) => {
        /// The kind of a finding. Its text form, such as `unbounded-queue`, never changes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(try_from = "String", into = "String")]
        #[non_exhaustive]
        pub enum FindingCode { $($(#[$doc])* $code,)* }

        const NAMES: &[(FindingCode, &str)] = &[$((FindingCode::$code, $name),)*];
    };
}

// The gravest first.
codes! {
    /// The work alone often takes longer than a caller waits.
    TimeoutTooShort = "timeout-too-short",
    /// A full queue holds more work than a caller waits for.
    QueueOutlastsTimeout = "queue-outlasts-timeout",
    /// A queue has no limit.
    UnboundedQueue = "unbounded-queue",
    /// Retries at more than one layer multiply.
    LayeredRetries = "layered-retries",
    /// Nothing ends the retries of a call.
    UnlimitedAttempts = "unlimited-attempts",
    /// A limit on concurrency forgets work that is still going on.
    LostPermit = "lost-permit",
    /// Contention makes a full pool do less than a smaller one.
    TooManyWorkers = "too-many-workers",
    /// Behind a full queue the work is too slow for the usual load.
    BacklogSlowsWork = "backlog-slows-work",
    /// If every attempt failed, the cost of that alone would keep a service overloaded.
    CostlyErrors = "costly-errors",
    /// A fallback cannot carry the load that it would get.
    CostlyFallback = "costly-fallback",
    /// The floors of many processes' budgets add up to a storm.
    LocalBudgets = "local-budgets",
    /// A breaker opens on a run of failures that chance alone brings often.
    FalseTrips = "false-trips",
    /// An admission controller lets everything back in at once.
    EagerReopen = "eager-reopen",
    /// One class of slow work can take every worker from the others.
    SharedPool = "shared-pool",
    /// A schedule sends more at once than a service can take.
    SynchronizedLoad = "synchronized-load",
    /// Hedges multiply the load just when a service is slow.
    UnbudgetedHedges = "unbudgeted-hedges",
    /// A caller retries sooner than a rejection asks.
    IgnoresRetryAfter = "ignores-retry-after",
    /// A message that crashes its consumer is tried for ever.
    NoDeadLetter = "no-dead-letter",
    /// A liveness probe waits in the queue, so overload restarts an instance.
    ProbeSharesWorkers = "probe-shares-workers",
    /// Without its cache, a service cannot take the load.
    CacheCarriesLoad = "cache-carries-load",
    /// Entries that are stored together expire together.
    SynchronizedExpiry = "synchronized-expiry",
    /// The loss of one instance overloads the rest.
    NoSpareInstance = "no-spare-instance",
    /// An instance that fails fast would draw most of the load.
    BlackHole = "black-hole",
    /// A callee that hangs would hold all of its caller's workers.
    TimeoutExceedsPool = "timeout-exceeds-pool",
    /// Nothing caps retries across calls.
    NoRetryBudget = "no-retry-budget",
    /// A rejection, which asks for less load, is answered with more.
    RetriesRejections = "retries-rejections",
    /// A call can go on after the caller's own caller has left.
    InnerOutlastsOuter = "inner-outlasts-outer",
    /// The deadline passes before the last attempts can be made.
    ImpossibleAttempts = "impossible-attempts",
    /// Callers that fail together retry together.
    NoJitter = "no-jitter",
    /// A little more load adds a lot of latency.
    PastTheKnee = "past-the-knee",
}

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
