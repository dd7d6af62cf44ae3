//! Quantities that keep their unit, read as people type them.
//!
//! Every type here is finite and not negative. `Display` rounds for reading; serialisation is exact.

mod bytes;
mod cores;
mod count;
mod number;
mod rate;
mod ratio;
mod rounding;
mod seconds;
mod serde_text;

pub use bytes::Bytes;
pub use cores::Cores;
pub use count::{Count, Factor};
pub use rate::Rate;
pub use ratio::{Probability, Ratio};
pub use rounding::Rounded;
pub(crate) use rounding::about;
pub use seconds::Seconds;
pub(crate) use serde_text::from_text;

use crate::base::error::Error;

/// A quantity whose text form reads back as the very same value.
pub(crate) trait Exact: std::str::FromStr<Err = Error> {
    /// What the quantity looks like, for messages.
    const EXPECTED: &'static str;

    fn exact(&self) -> String;

    /// Reads the quantity from a model file, which is stricter than a flag for some types.
    fn from_file_text(text: &str) -> Result<Self, Error> {
        text.parse()
    }
}

fn checked(value: f64, what: &str) -> Result<f64, Error> {
    if value.is_nan() {
        Err(Error::quantity(format!("{what} cannot be NaN; give a number")))
    } else if value < 0.0 {
        Err(Error::quantity(format!("{what} cannot be negative; give zero or more")))
    } else if value.is_infinite() {
        Err(Error::quantity(format!("{what} cannot be infinite; give a finite number")))
    } else {
        // Adding zero turns -0.0 into 0.0, which would otherwise print with its sign.
        Ok(value + 0.0)
    }
}

/// Brings a computed value into the range that the unit types promise.
fn computed(value: f64) -> f64 {
    debug_assert!(!value.is_nan(), "a formula produced NaN");
    if value > 0.0 { value.min(f64::MAX) } else { 0.0 }
}

#[cfg(test)]
mod tests;

/// Three significant digits, which is more than any fit knows.
pub(crate) fn short(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

/// The same of seconds, in the unit that they will be written in.
pub(crate) fn short_time(seconds: f64) -> Seconds {
    let (scale, unit) =
        [(1e6, "us"), (1e3, "ms")].into_iter().find(|(scale, _)| seconds * scale < 1e3).unwrap_or((1.0, "s"));
    format!("{}{unit}", short(seconds * scale)).parse().unwrap_or(Seconds::computed(seconds))
}
