//! Durations.

use std::{fmt, str::FromStr, time::Duration};

use super::{Exact, Rounded, checked, computed, number, rounding::scaled_exactly};
use crate::base::error::{Error, nearest, quoted};

/// A length of time.
///
/// ```
/// # use tipover::Seconds;
/// assert_eq!("1m30s".parse::<Seconds>()?, Seconds::from_secs(90.0)?);
/// assert!("300".parse::<Seconds>().is_err()); // 300 ms or 300 s?
/// # Ok::<(), tipover::Error>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Seconds(f64);

/// Each unit as a fraction of a second: dividing by 1000 rounds `300ms` to 0.3, and multiplying by 0.001 need not.
const UNITS: [(&[&str], f64, f64); 8] = [
    (&["ns", "нс"], 1.0, 1e9),
    (&["us", "µs", "μs", "usec", "microsecond", "microseconds", "мкс"], 1.0, 1e6),
    (&["ms", "msec", "millis", "millisecond", "milliseconds", "мс"], 1.0, 1e3),
    (&["s", "sec", "secs", "second", "seconds", "с", "сек"], 1.0, 1.0),
    (&["m", "min", "mins", "minute", "minutes", "м", "мин"], 60.0, 1.0),
    (&["h", "hr", "hrs", "hour", "hours", "ч", "час"], 3600.0, 1.0),
    (&["d", "day", "days", "д", "дн"], 86_400.0, 1.0),
    (&["y", "yr", "year", "years"], YEAR, 1.0),
];
const YEAR: f64 = 365.25 * 86_400.0;

impl Seconds {
    /// No time at all.
    pub const ZERO: Self = Self(0.0);

    /// From seconds. Fails if negative or not finite.
    pub fn from_secs(seconds: f64) -> Result<Self, Error> {
        checked(seconds, "a duration").map(Self)
    }

    /// From milliseconds. Fails if negative or not finite.
    pub fn from_millis(millis: f64) -> Result<Self, Error> {
        Self::from_secs(millis / 1e3)
    }

    /// In seconds.
    pub fn as_secs(self) -> f64 {
        self.0
    }

    pub(crate) fn computed(seconds: f64) -> Self {
        Self(computed(seconds))
    }
}

impl From<Duration> for Seconds {
    fn from(duration: Duration) -> Self {
        Self(duration.as_secs_f64())
    }
}

/// `amount` of the unit called `name`, in seconds.
pub(super) fn in_unit(amount: f64, name: &str, whole: &str) -> Result<f64, Error> {
    // A capital M is a month in some configuration formats and a minute in others.
    let folded = if name == "M" { name.to_owned() } else { name.to_lowercase() };
    if let Some((_, times, over)) = UNITS.iter().find(|(names, ..)| names.contains(&folded.as_str())) {
        return Ok(amount * times / over);
    }
    let hint = nearest(name, ["us", "ms", "s", "min", "h", "d", "seconds", "minutes", "hours"])
        .map_or_else(|| "use us, ms, s, min, h or d".to_owned(), |unit| format!("did you mean \"{unit}\"?"));
    Err(Error::quantity(format!("{} in {} is not a unit of time; {hint}", quoted(name), quoted(whole))))
}

impl FromStr for Seconds {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let whole = number::plain(text);
        let mut rest = whole.as_str();
        let mut total = 0.0;
        loop {
            let (amount, after) = number::leading(rest, &whole, Self::EXPECTED)?;
            let (unit, after) =
                after.split_at(after.find(|c: char| c.is_ascii_digit() || c == ' ').unwrap_or(after.len()));
            // Zero is the same in every unit.
            if unit.is_empty() && amount != 0.0 {
                let [millis, seconds] = ["ms", "s"].map(|unit| quoted(&format!("{whole}{unit}")));
                return Err(Error::quantity(format!("{} has no unit; write {millis} or {seconds}", quoted(&whole))));
            } else if !unit.is_empty() {
                total += in_unit(amount, unit, &whole)?;
            }
            rest = after.trim_start();
            if rest.is_empty() {
                return Self::from_secs(number::in_range(total, &whole)?);
            }
        }
    }
}

impl Exact for Seconds {
    const EXPECTED: &'static str = "a duration such as \"300ms\"";

    fn exact(&self) -> String {
        let in_other_unit = match self.0 {
            0.0 => None,
            s if s < 1e-3 => scaled_exactly(s, 1e6).map(|micros| format!("{micros}us")),
            s if s < 1.0 => scaled_exactly(s, 1e3).map(|millis| format!("{millis}ms")),
            s if s < 1e15 && s % 86_400.0 == 0.0 => Some(format!("{}d", s / 86_400.0)),
            s if s < 1e15 && s % 3600.0 == 0.0 => Some(format!("{}h", s / 3600.0)),
            _ => None,
        };
        in_other_unit.unwrap_or_else(|| format!("{}s", self.0))
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (amount, unit) = match self.0 {
            0.0 => (0.0, "s"),
            s if s < 0.9995e-3 => (s * 1e6, "µs"),
            s if s < 0.9995 => (s * 1e3, "ms"),
            s if s <= 300.0 => (s, "s"),
            s if s < 2.0 * 3600.0 => (s / 60.0, "min"),
            s if s < 2.0 * 86_400.0 => (s / 3600.0, "h"),
            s if s < 2.0 * YEAR => (s / 86_400.0, "days"),
            s if s > 1e4 * YEAR && s.is_finite() => return f.pad(&format!("{:.1e} years", s / YEAR)),
            s => (s / YEAR, "years"),
        };
        f.pad(&format!("{} {unit}", Rounded::new(amount)))
    }
}
