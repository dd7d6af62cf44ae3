//! Numbers rounded for reading.

use std::fmt;

/// Shows a plain number to three significant digits, or to the nearest whole number from 100 up.
///
/// ```
/// assert_eq!(tipover::Rounded::new(2.71828).to_string(), "2.72");
/// assert_eq!(tipover::Rounded::new(16200.4).to_string(), "16200");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Rounded(f64);

impl Rounded {
    /// Wraps a number for display.
    pub fn new(value: f64) -> Self {
        Self(value)
    }
}

impl fmt::Display for Rounded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.0.abs();
        let text = if size == 0.0 {
            "0".to_owned()
        } else if size.is_finite() && !(1e-4..1e12).contains(&size) {
            let scientific = format!("{:.2e}", self.0);
            let (digits, exponent) = scientific.split_once('e').unwrap_or((&scientific, "0"));
            format!("{}e{exponent}", without_trailing_zeros(digits))
        } else {
            let decimals = (2.0 - size.log10().floor()).max(0.0) as usize;
            without_trailing_zeros(&format!("{:.decimals$}", self.0)).to_owned()
        };
        f.pad(&text)
    }
}

pub(super) fn without_trailing_zeros(digits: &str) -> &str {
    if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }
}

/// `value × factor` as text, if that is short and dividing by `factor` gives `value` back.
pub(super) fn scaled_exactly(value: f64, factor: f64) -> Option<String> {
    let text = without_trailing_zeros(&format!("{:.6}", value * factor)).to_owned();
    (text.parse::<f64>().ok()? / factor == value).then_some(text)
}

/// A share in whole percent, which is all that the solver's accuracy supports.
pub(crate) fn about(share: f64) -> String {
    match share * 100.0 {
        percent if percent < 1.0 => "under 1%".to_owned(),
        percent if (99.0..100.0).contains(&percent) => super::Ratio::computed(share).to_string(),
        percent => format!("{percent:.0}%"),
    }
}
