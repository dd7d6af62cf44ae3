//! Numbers without a unit.

use std::{fmt, str::FromStr};

use super::{Exact, Rounded, checked, computed, number};
use crate::base::error::{Error, quoted};

/// A whole number of things.
///
/// ```
/// # use tipover::Count;
/// assert_eq!("4 000 000".parse::<Count>()?, "4M".parse()?);
/// # Ok::<(), tipover::Error>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Count(u64);

/// A multiplier, or a mean number of things, which need not be whole.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Factor(f64);

impl Count {
    /// This share of it, but at least one unless it is zero.
    pub(crate) fn part(self, share: f64) -> Self {
        Self((self.as_f64() * share).round().max(self.as_f64().min(1.0)) as u64)
    }

    /// From a number.
    pub const fn new(count: u64) -> Self {
        Self(count)
    }

    /// As a number.
    pub const fn get(self) -> u64 {
        self.0
    }

    pub(crate) fn as_f64(self) -> f64 {
        self.0 as f64
    }
}

impl Factor {
    /// From a number. Fails if negative or not finite.
    pub fn new(factor: f64) -> Result<Self, Error> {
        checked(factor, "a factor").map(Self)
    }

    /// As a number.
    pub fn get(self) -> f64 {
        self.0
    }

    pub(crate) fn computed(factor: f64) -> Self {
        Self(computed(factor))
    }
}

fn unitless(whole: &str, expected: &str, may_follow: &[&str]) -> Result<f64, Error> {
    let (amount, rest) = number::leading(whole, whole, expected)?;
    match number::with_multiplier(amount, rest) {
        (amount, rest) if may_follow.contains(&rest) => number::in_range(amount, whole),
        _ => Err(Error::quantity(format!("{} is not {expected}", quoted(whole)))),
    }
}

impl FromStr for Count {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        /// The largest power of ten below which every whole number is an exact `f64`.
        const LARGEST: f64 = 1e15;
        let whole = number::plain(text);
        // Nobody writes one thing as 1.000, but much of the world writes a thousand so.
        if number::is_ambiguous(&whole, '.') {
            return Err(number::two_readings(&whole, '.', &whole));
        }
        let amount = unitless(&whole, Self::EXPECTED, &[""])?;
        let nearest = amount.round();
        if amount > LARGEST {
            Err(Error::quantity(format!("{} is too large; counts run up to 1e15", quoted(&whole))))
        } else if (amount - nearest).abs() > amount * 1e-15 {
            let down = amount.floor();
            let up = amount.ceil();
            Err(Error::quantity(format!("{} is not a whole number; write {down} or {up}", quoted(&whole))))
        } else {
            Ok(Self(nearest as u64))
        }
    }
}

impl FromStr for Factor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::new(unitless(&number::plain(text), Self::EXPECTED, &["", "x", "X", "×"])?)
    }
}

impl Exact for Count {
    const EXPECTED: &'static str = "a whole number such as 20";

    fn exact(&self) -> String {
        self.0.to_string()
    }
}

impl Exact for Factor {
    const EXPECTED: &'static str = "a number such as 2.5";

    fn exact(&self) -> String {
        self.0.to_string()
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for Factor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Rounded::new(self.0).fmt(f)
    }
}
