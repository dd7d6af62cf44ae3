//! Rates of requests.

use std::{fmt, str::FromStr};

use super::{Exact, Rounded, Seconds, checked, computed, number, rounding::scaled_exactly, seconds};
use crate::base::error::{Error, quoted};

/// Requests per unit of time.
///
/// ```
/// # use tipover::Rate;
/// assert_eq!("18000/min".parse::<Rate>()?, Rate::per_second(300.0)?);
/// # Ok::<(), tipover::Error>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Rate(f64);

impl Rate {
    /// From requests a second. Fails if negative or not finite.
    pub fn per_second(rate: f64) -> Result<Self, Error> {
        checked(rate, "a rate").map(Self)
    }

    /// In requests a second.
    pub fn as_per_second(self) -> f64 {
        self.0
    }

    pub(crate) fn computed(per_second: f64) -> Self {
        Self(computed(per_second))
    }

    /// To two significant digits, in the unit that it is shown in.
    pub fn roughly(self) -> Self {
        let (period, _) = self.unit();
        Self::computed(format!("{:.1e}", self.0 * period).parse().map_or(self.0, |amount: f64| amount / period))
    }

    /// The seconds and the name of the period that it is shown for.
    fn unit(self) -> (f64, &'static str) {
        match self.0 {
            rate if rate == 0.0 || rate >= 0.5 => (1.0, "s"),
            rate if rate >= 1.0 / 60.0 => (60.0, "min"),
            _ => (3600.0, "h"),
        }
    }

    fn read(text: &str, bare_is_per_second: bool) -> Result<Self, Error> {
        let whole = number::plain(text);
        let (amount, rest) = number::leading(&whole, &whole, Self::EXPECTED)?;
        let (amount, unit) = number::with_multiplier(amount, rest);
        let period = match unit.to_lowercase().as_str() {
            "" if bare_is_per_second || amount == 0.0 => 1.0,
            "" => {
                let [second, minute] = ["/s", "/min"].map(|unit| quoted(&format!("{whole}{unit}")));
                return Err(Error::quantity(format!("{} has no unit; write {second} or {minute}", quoted(&whole))));
            }
            "rps" | "qps" | "tps" | "hz" => 1.0,
            "rpm" | "qpm" => 60.0,
            unit => period_of(unit, &whole)?,
        };
        Self::per_second(amount / period).and_then(|rate| number::in_range(rate.0, &whole).map(Self))
    }
}

/// The period in a unit such as `/s`, `req/min`, `per hour` or `/10s`.
fn period_of(unit: &str, whole: &str) -> Result<f64, Error> {
    const THINGS: [&str; 10] = ["", "r", "req", "reqs", "request", "requests", "ops", "calls", "msg", "queries"];
    let parts = unit.split_once('/').or_else(|| unit.split_once("per "));
    let Some((_, period)) = parts.filter(|(counted, _)| THINGS.contains(&counted.trim())) else {
        return Err(Error::quantity(format!("{} is not a rate; expected {}", quoted(whole), Rate::EXPECTED)));
    };
    match period.trim() {
        period if period.starts_with(|c: char| c.is_ascii_digit()) => period.parse().map(Seconds::as_secs),
        period => seconds::in_unit(1.0, period, whole),
    }
}

impl FromStr for Rate {
    type Err = Error;

    /// A bare number is per second.
    fn from_str(text: &str) -> Result<Self, Error> {
        Self::read(text, true)
    }
}

impl Exact for Rate {
    const EXPECTED: &'static str = "a rate such as \"300/s\"";

    fn exact(&self) -> String {
        let slow = [(60.0, "min"), (3600.0, "h"), (86_400.0, "d")].into_iter().filter(|_| self.0 < 1.0);
        let others = slow.filter_map(|(period, unit)| Some(format!("{}/{unit}", scaled_exactly(self.0, period)?)));
        // Another unit only where this one needs a tail of digits.
        let plain = format!("{}/s", self.0);
        others.filter(|_| plain.len() > 10).min_by_key(String::len).unwrap_or(plain)
    }

    fn from_file_text(text: &str) -> Result<Self, Error> {
        Self::read(text, false)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if (999_999.5..1e12).contains(&self.0) {
            return f.pad(&format!("{}M/s", Rounded::new(self.0 / 1e6)));
        }
        let (period, unit) = self.unit();
        f.pad(&format!("{}/{unit}", Rounded::new(self.0 * period)))
    }
}
