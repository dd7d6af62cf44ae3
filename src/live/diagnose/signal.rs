//! The rates that are looked at, and the words that people use for them.

words! {
    /// One of the rates that are looked at.
    Signal {
        /// First attempts.
        Requests = "requests",
        /// First attempts and retries.
        Attempts = "attempts",
        /// Requests that succeed, as their callers see it.
        Succeeded = "succeeded",
        /// Attempts that the service works on to their end, whether or not anyone still waits.
        Completed = "completed",
        /// Retries alone, from which either of the first two follows from the other.
        Retries = "retries",
        /// Requests that fail, as their callers see it, from which those that succeed follow.
        Failed = "failed",
    }
}

#[rustfmt::skip]
const FAILURES: &[&str] = &[
    "failed", "failure", "failures", "error", "errors", "unsuccessful", "timeout", "timeouts", "timed", "timedout", "rejected",
    "rejections", "refused", "dropped", "shed", "throttled", "throttles", "cancelled", "canceled", "aborted", "aborts",
    "5xx", "500", "502", "503", "504", "499", "429",
];
/// The first that has a word of a heading counts, so that "failed requests" are failures.
const NAMES: [(Signal, &[&str]); 6] = [
    (Signal::Retries, &["retries", "retry", "retried"]),
    (Signal::Failed, FAILURES),
    (Signal::Succeeded, &["succeeded", "success", "successes", "successful", "goodput", "availability"]),
    (Signal::Completed, &["completed", "completions", "throughput"]),
    (Signal::Attempts, &["attempts"]),
    (Signal::Requests, &["requests", "request", "rps", "qps"]),
];
/// With one of these, a heading is not of a rate, whatever else it says.
const NOT_RATES: [&str; 15] = [
    "latency",
    "duration",
    "ms",
    "p50",
    "p90",
    "p95",
    "p99",
    "bytes",
    "size",
    "queue",
    "queued",
    "flight",
    "in-flight",
    "active",
    "pending",
];
/// These say how a rate is counted, and not whose it is.
const FILLERS: [&str; 23] = [
    "total", "count", "sum", "rate", "ratio", "share", "percent", "pct", "per", "1", "req", "s", "sec", "second",
    "rps", "m", "min", "minute", "rpm", "h", "hour", "of", "service",
];

/// Of a heading that names no rate, such as `queue rejected` or `pay-errors`.
pub(super) fn may_be_failures(heading: &str) -> bool {
    let words = crate::read::sheet::words(heading);
    let has_any = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    has_any(FAILURES) && !has_any(&["ms", "latency", "duration"])
}

/// What a heading or a file's name says that it has.
pub(super) struct Named {
    pub signal: Signal,
    /// The other words, which may name a service.
    pub rest: String,
}

impl Signal {
    pub(super) fn named_in(text: &str) -> Option<Named> {
        let text = text.to_lowercase().replace("first attempts", "requests").replace("first_attempts", "requests");
        // The names of services have hyphens and points in them.
        let words: Vec<&str> = text
            .split(|c: char| !c.is_alphanumeric() && c != '-' && c != '.')
            .filter(|word| !word.trim_matches('-').is_empty())
            .collect();
        let has_any = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
        let &(signal, _) = NAMES.iter().find(|(_, names)| has_any(names)).filter(|_| !has_any(&NOT_RATES))?;
        let is_filler = |word: &str| FILLERS.contains(&word) || NAMES.iter().any(|(_, names)| names.contains(&word));
        let rest: Vec<&str> = words.iter().copied().filter(|word| !is_filler(word)).collect();
        Some(Named { signal, rest: rest.join("_") })
    }

    /// The same for a file's name, in which a hyphen separates words.
    pub(super) fn named_by_file(stem: &str) -> Option<Named> {
        Self::named_in(&stem.replace(['-', '.'], " "))
    }
}
