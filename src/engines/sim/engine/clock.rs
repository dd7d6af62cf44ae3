//! Virtual time.

use crate::base::units::Seconds;

/// Nanoseconds. Whole numbers make ties exact, so five times 20 ms of work meets a timeout of 100 ms.
pub(crate) type Ticks = u64;
pub(crate) const NEVER: Ticks = Ticks::MAX;
pub(super) const TICKS_PER_SECOND: f64 = 1e9;

pub(crate) fn ticks(seconds: f64) -> Ticks {
    rounded(seconds * TICKS_PER_SECOND)
}

pub(super) fn rounded(ticks: f64) -> Ticks {
    // Through a signed number, which the processor converts in one step. The limit is 292 years.
    (ticks + 0.5) as i64 as Ticks
}

pub(crate) fn seconds(ticks: Ticks) -> f64 {
    ticks as f64 / TICKS_PER_SECOND
}

pub(super) fn span(time: Seconds) -> Ticks {
    ticks(time.as_secs())
}

pub(super) fn limit(time: Option<Seconds>) -> Ticks {
    time.map_or(NEVER, span)
}

/// `duration` after `now`. What must happen some time does, even if the clock runs out.
pub(super) fn after(now: Ticks, duration: Ticks) -> Ticks {
    now.saturating_add(duration).min(NEVER - 1)
}
