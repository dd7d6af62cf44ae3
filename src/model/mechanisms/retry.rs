//! What a caller does when an attempt fails.

use std::{fmt, str::FromStr};

use super::prelude::*;
use crate::{
    base::{notation::tree::Unit, units::Exact},
    model::getters::Lend,
};

/// Attempts beyond this many are not followed by the solver.
pub(crate) const MOST_ATTEMPTS: u64 = 1000;
/// In seconds: thirty years.
const ENDLESS_WAIT: f64 = 1e9;

part! {
    /// When and how often a failed attempt is tried again.
    Retry {
        /// The most attempts, the first included. None if they are unlimited. A model may leave it to `bind`.
        attempts: Attempts => Option<Count> | default,
    } {
        /// How long to wait before each retry.
        backoff(Backoff): Option<Backoff> = None,
        /// A cap on retries across calls.
        budget(Budget): Option<Budget> = None,
        /// The failures that are retried. All by default.
        on: Vec<Failure> => &[Failure] = vec![Failure::Timeout, Failure::Rejected, Failure::Error],
        /// Whether an attempt that the caller's own breaker or bulkhead refused is retried as a rejection. True by default.
        if_not_sent(bool): bool = true,
        /// Whether a retry only asks if an earlier attempt is done, as long as one is under way or has succeeded.
        asks_status(bool): bool = false,
        /// No retry starts later than this after the first attempt. One that is out is left alone.
        window(Seconds): Option<Seconds> = None,
        /// Whether a rejection is retried no sooner than the service's `retry_after` asks.
        obey_retry_after(bool): bool = false,
        /// The service's work for a retry over that for a first attempt.
        cost(Factor): Factor = Factor::computed(1.0),
    }
}

impl Retry {
    /// Up to this many attempts, the first included, on any failure and without a pause.
    pub fn attempts(attempts: u64) -> Self {
        Self::with_defaults(Attempts(attempts))
    }

    /// As many attempts as it takes, with this backoff.
    pub fn unlimited(backoff: Backoff) -> Self {
        Self::with_defaults(Attempts::UNLIMITED).backoff(backoff)
    }

    /// Retries only these failures.
    pub fn on(self, failures: impl IntoIterator<Item = Failure>) -> Self {
        Self { on: failures.into_iter().collect(), ..self }
    }

    /// The shortest and the longest wait before retry number `retry`, in seconds.
    pub(crate) fn pause(&self, retry: u64) -> (f64, f64) {
        let Some(backoff) = self.backoff else { return (0.0, 0.0) };
        let [usual, rejected] = [backoff, backoff.after_rejection()].map(|backoff| backoff.extremes(retry));
        (usual.0.min(rejected.0), usual.1.max(rejected.1))
    }

    pub(crate) fn covers(&self, failure: Failure) -> bool {
        self.on.contains(&failure)
    }
}

/// A number of attempts, or no limit.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Attempts(u64);

impl Attempts {
    pub const UNLIMITED: Self = Self(u64::MAX);

    pub fn get(self) -> u64 {
        self.0
    }

    pub fn as_f64(self) -> f64 {
        self.0 as f64
    }
}

impl Lend<'_, Option<Count>> for Attempts {
    fn lend(&self) -> Option<Count> {
        (*self != Self::UNLIMITED).then_some(Count::new(self.0))
    }
}

quantities!(Attempts => Count, as_f64;);
blanks!(Attempts = Self(1));

impl FromStr for Attempts {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.trim().eq_ignore_ascii_case("unlimited") {
            Ok(Self::UNLIMITED)
        } else {
            Ok(Self(text.parse::<Count>()?.get()))
        }
    }
}

impl fmt::Display for Attempts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::UNLIMITED { f.write_str("unlimited") } else { self.0.fmt(f) }
    }
}

impl Exact for Attempts {
    const EXPECTED: &'static str = "a number of attempts such as 3, or \"unlimited\" in quotes";

    fn exact(&self) -> String {
        self.to_string()
    }
}

impl<'de> Deserialize<'de> for Attempts {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::base::units::from_text(deserializer)
    }
}

impl Serialize for Attempts {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if *self == Self::UNLIMITED { self.exact().serialize(serializer) } else { self.0.serialize(serializer) }
    }
}

impl fmt::Debug for Attempts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

choice! {
    /// How an attempt can fail, as its caller sees it.
    #[derive(Copy, Eq)]
    Failure {
        /// No answer came in time.
        Timeout,
        /// The service refused the attempt, or the caller's own breaker or bulkhead did.
        Rejected,
        /// The service answered with an error, its own or that of one of its calls.
        Error,
    }
}

part! {
    /// The wait before retry n: `min(cap, base × factor^(n − 1))`, then jittered.
    #[derive(Copy)]
    Backoff {
        /// The first wait.
        base: Seconds,
    } {
        /// How much longer each wait is than the last.
        factor(Factor): Factor = Factor::computed(2.0),
        /// The longest wait.
        cap(Seconds): Option<Seconds> = None,
        /// How the wait is randomised.
        jitter(Jitter): Jitter = Jitter::Off,
        /// The shortest wait, whatever the jitter.
        floor(Seconds): Option<Seconds> = None,
        /// In place of `base` after a rejection.
        base_if_rejected(Seconds): Option<Seconds> = None,
    }
}

impl Backoff {
    /// Waits `base` before the first retry and doubles that each time, with no cap and no jitter.
    pub fn new(base: Seconds) -> Self {
        Self::with_defaults(base)
    }

    /// As it is after a rejection.
    pub(crate) fn after_rejection(self) -> Self {
        Self { base: self.base_if_rejected.unwrap_or(self.base), ..self }
    }

    /// The cap in seconds. Without one, a thousand doublings would overflow, so waits stop growing at 30 years.
    pub(crate) fn longest(&self) -> f64 {
        or_never(self.cap).min(ENDLESS_WAIT)
    }

    /// The wait before retry number `retry` (from 1) in seconds, before any jitter.
    pub(crate) fn before(&self, retry: u64) -> f64 {
        // Multiplied out, because `powi` may round differently from one platform to the next.
        let mut wait = self.base.as_secs();
        let mut square = self.factor.get();
        let mut exponent = retry - 1;
        while exponent > 0 && wait > 0.0 {
            if exponent % 2 == 1 {
                wait *= square;
            }
            square *= square;
            exponent /= 2;
        }
        wait.min(self.longest())
    }

    /// The shortest and the longest that the wait before that retry can be.
    pub(crate) fn extremes(&self, retry: u64) -> (f64, f64) {
        let wait = self.before(retry);
        let base = self.base.as_secs().min(self.longest());
        let (least, most) = match self.jitter {
            Jitter::Off => (wait, wait),
            Jitter::Full => (0.0, wait),
            Jitter::Equal => (wait / 2.0, wait),
            Jitter::Around(share) => (wait * (1.0 - share.get()), wait * (1.0 + share.get())),
            Jitter::Decorrelated => (base, (base * 3f64.powi(retry.min(99) as i32)).min(self.longest())),
        };
        let floor = self.floor.unwrap_or_default().as_secs();
        (least.max(floor), most.max(floor))
    }
}

/// How a backoff is randomised.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum Jitter {
    /// Not at all.
    #[default]
    Off,
    /// Uniform from zero to the wait.
    Full,
    /// Uniform from half the wait to the wait.
    Equal,
    /// Uniform from the base to three times the last wait, capped.
    Decorrelated,
    /// Uniform within this share of the wait, either way.
    #[non_exhaustive]
    Around(Probability),
}

impl Composite for Jitter {}

impl Jitter {
    /// Uniform within this share of the wait, either way.
    pub fn around(share: Probability) -> Self {
        Self::Around(share)
    }
}
impl Composite for Vec<Failure> {}

impl Call {
    /// The retry policy, if it can ever retry.
    pub(crate) fn retries(&self) -> Option<&Retry> {
        self.retry.as_ref().filter(|retry| retry.attempts.get() > 1 && !retry.on.is_empty())
    }

    /// Whether no count ends its retries.
    pub(crate) fn has_unlimited_attempts(&self) -> bool {
        self.retries().is_some_and(|retry| retry.attempts == Attempts::UNLIMITED)
    }

    /// Whether nothing at all ends them.
    pub(crate) fn retries_for_ever(&self) -> bool {
        self.has_unlimited_attempts()
            && self.deadline.is_none()
            && self.retries().is_some_and(|retry| retry.window.is_none() && retry.budget.is_none())
    }

    /// The most attempts, hedges included, as far as any analysis follows them.
    pub(crate) fn attempts(&self) -> u64 {
        let hedged = self.hedge.map_or(1, |hedge| hedge.attempts.get());
        self.retries().map_or(hedged, |retry| retry.attempts.get().min(MOST_ATTEMPTS))
    }
}

pub(super) const MECHANISM: Mechanism<Call> = Mechanism {
    validate: |at, call| call.retry.as_ref().map_or(Ok(()), |retry| validate(&at.below("retry"), retry)),
    needs: |call| {
        let Some(retry) = call.retries() else { return Vec::new() };
        let unlimited = if call.retries_for_ever() { Simulation } else { Solver };
        vec![
            (call.has_unlimited_attempts(), "retry.attempts", unlimited),
            (retry.window.is_some(), "retry.window", Solver),
            (retry.obey_retry_after, "retry.obey_retry_after", Solver),
            (retry.cost.get() != 1.0, "retry.cost", Solver),
            (
                retry.backoff.is_some_and(|backoff| backoff.floor.or(backoff.base_if_rejected).is_some()),
                "retry.backoff",
                Solver,
            ),
        ]
    },
    answers_at_once: |_| false,
    escapes_bounds: |_| false,
    cycle_time: |_| 0.0,
    worst_states: |call| {
        let Some(retry) = call.retries().filter(|_| call.retries_for_ever()) else { return Vec::new() };
        let pause = retry.backoff.map_or(0.0, |backoff| backoff.before(call.attempts()));
        let between_attempts = pause + call.timeout.unwrap_or_default().as_secs();
        // With no cap, the waits grow faster than calls can pile up.
        if pause < ENDLESS_WAIT { vec![WorstState::RetriesPiledUp(between_attempts)] } else { Vec::new() }
    },
    thin: |_, _| {},
};

fn validate(at: &At, retry: &Retry) -> Result<(), Error> {
    at.ensure(retry.attempts.get() > 0, "attempts", "attempts include the first one; write 1 for no retries")?;
    if retry.attempts == Attempts::UNLIMITED {
        let pauses =
            retry.backoff.is_some_and(|backoff| backoff.before(1).min(backoff.after_rejection().before(1)) >= 1e-6);
        let message =
            "with no backoff, unlimited attempts could loop while no time passes; add one, or retry only `Timeout`";
        at.ensure(pauses || retry.on.iter().all(|&failure| failure == Failure::Timeout), "attempts", message)?;
    } else {
        at.within(retry.attempts.get() <= MOST_ATTEMPTS, "attempts", "1,000 attempts; for none, write \"unlimited\"")?;
    }
    at.period(retry.window, "window")?;
    at.within(retry.cost.get() <= 1e3, "cost", "1,000 times the work")?;
    if let Some(backoff) = retry.backoff {
        at.time(backoff.base, "backoff.base")?;
        at.time(backoff.cap, "backoff.cap")?;
        at.time(backoff.floor, "backoff.floor")?;
        at.time(backoff.base_if_rejected, "backoff.base_if_rejected")?;
        let message = "a factor below 1 would shorten each wait; write 1 for a constant wait";
        at.ensure(backoff.factor.get() >= 1.0, "backoff.factor", message)?;
    }
    Ok(())
}
