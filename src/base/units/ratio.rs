//! Shares and chances.

use std::{fmt, str::FromStr};

use super::{
    Exact, Rounded, checked, computed, number,
    rounding::{scaled_exactly, without_trailing_zeros},
};
use crate::base::error::{Error, quoted};

/// A share that may pass 100%, such as a utilisation or a retry budget.
///
/// ```
/// # use tipover::Ratio;
/// assert_eq!("70 %".parse::<Ratio>()?, Ratio::new(0.7)?);
/// assert!("70".parse::<Ratio>().is_err()); // 70% or 70 times?
/// # Ok::<(), tipover::Error>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Ratio(f64);

/// A chance or a share of a whole, from 0 to 1.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Probability(f64);

impl Ratio {
    /// From a fraction: 0.7 is 70%. Fails if negative or not finite.
    pub fn new(fraction: f64) -> Result<Self, Error> {
        checked(fraction, "a ratio").map(Self)
    }

    /// As a fraction.
    pub fn get(self) -> f64 {
        self.0
    }

    pub(crate) fn computed(fraction: f64) -> Self {
        Self(computed(fraction))
    }
}

impl Probability {
    /// From a fraction: 0.7 is 70%. Fails outside 0 to 1.
    pub fn new(fraction: f64) -> Result<Self, Error> {
        match checked(fraction, "a chance")? {
            fraction if fraction <= 1.0 => Ok(Self(fraction)),
            fraction => Err(Error::quantity(format!("{} is too much; give 0% to 100%", Ratio(fraction)))),
        }
    }

    /// As a fraction.
    pub fn get(self) -> f64 {
        self.0
    }

    pub(crate) fn computed(fraction: f64) -> Self {
        Self(computed(fraction).min(1.0))
    }
}

impl From<Probability> for Ratio {
    fn from(chance: Probability) -> Self {
        Self(chance.0)
    }
}

impl FromStr for Ratio {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let whole = number::plain(text);
        match number::leading(&whole, &whole, Self::EXPECTED)? {
            (percent, "%" | "％") => Self::new(number::in_range(percent / 100.0, &whole)?),
            (fraction, "") if fraction <= 1.0 => Self::new(fraction),
            (amount, "") => Err(Error::quantity(format!(
                "{} can be read two ways; write \"{amount}%\" or, if it is a fraction, \"{}%\"",
                quoted(&whole),
                Rounded::new(amount * 100.0)
            ))),
            _ => Err(Error::quantity(format!("{} is not a ratio; expected {}", quoted(&whole), Self::EXPECTED))),
        }
    }
}

impl FromStr for Probability {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::new(text.parse::<Ratio>()?.0)
    }
}

impl Exact for Ratio {
    const EXPECTED: &'static str = "a ratio such as \"70%\" or 0.7";

    fn exact(&self) -> String {
        match scaled_exactly(self.0, 100.0) {
            Some(percent) => format!("{percent}%"),
            None if self.0 <= 1.0 => self.0.to_string(),
            None => format!("{}%", self.0 * 100.0),
        }
    }
}

impl Exact for Probability {
    const EXPECTED: &'static str = Ratio::EXPECTED;

    fn exact(&self) -> String {
        Ratio(self.0).exact()
    }
}

impl fmt::Display for Ratio {
    /// Keeps the nines: 99.99% is not shown as 100%.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let percent = self.0 * 100.0;
        let short_of_all = 100.0 - self.0 * 100.0;
        if (1e-11..0.1).contains(&short_of_all) {
            let decimals = (-short_of_all.log10() - 1e-6).ceil() as usize;
            f.pad(&format!("{}%", without_trailing_zeros(&format!("{percent:.decimals$}"))))
        } else {
            f.pad(&format!("{}%", Rounded::new(percent)))
        }
    }
}

impl fmt::Display for Probability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ratio(self.0).fmt(f)
    }
}
