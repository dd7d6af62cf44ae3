//! Quantities in results.
//!
//! A model file has a quantity as text with its unit, such as `"20ms"`. A result has a plain number, and the unit is at
//! the end of its key: `_s` for seconds and `_per_s` for a rate.

use serde::{Serialize, Serializer};

use super::units::{Cores, Probability, Rate, Ratio, Seconds};

/// A quantity that a result has as a number, or as `null`.
pub(crate) trait AsNumber {
    fn as_number(&self) -> Option<f64>;
}

impl AsNumber for Seconds {
    fn as_number(&self) -> Option<f64> {
        Some(self.as_secs())
    }
}

impl AsNumber for Rate {
    fn as_number(&self) -> Option<f64> {
        Some(self.as_per_second())
    }
}

impl AsNumber for Ratio {
    fn as_number(&self) -> Option<f64> {
        Some(self.get())
    }
}

impl AsNumber for Probability {
    fn as_number(&self) -> Option<f64> {
        Some(self.get())
    }
}

impl AsNumber for Cores {
    fn as_number(&self) -> Option<f64> {
        Some(self.get())
    }
}

impl<T: AsNumber> AsNumber for Option<T> {
    fn as_number(&self) -> Option<f64> {
        self.as_ref()?.as_number()
    }
}

/// For `#[serde(serialize_with = "as_number")]`.
pub(crate) fn as_number<S: Serializer>(quantity: &impl AsNumber, serializer: S) -> Result<S::Ok, S::Error> {
    quantity.as_number().serialize(serializer)
}
