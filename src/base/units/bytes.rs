//! An amount of memory.

use std::{fmt, str::FromStr};

use super::{Exact, Factor};
use crate::base::error::{Error, quoted};

/// A number of bytes.
///
/// ```
/// # use tipover::Bytes;
/// assert_eq!("512Mi".parse::<Bytes>()?, Bytes::new(512 << 20)); // As Kubernetes writes it.
/// assert_eq!("1.5 MB".parse::<Bytes>()?, Bytes::new(1_500_000));
/// # Ok::<(), tipover::Error>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bytes(u64);

/// The largest first, and those of 1024 before those of 1000.
const UNITS: [(&str, u64); 8] = [
    ("Ti", 1 << 40),
    ("Gi", 1 << 30),
    ("Mi", 1 << 20),
    ("Ki", 1 << 10),
    ("T", 1_000_000_000_000),
    ("G", 1_000_000_000),
    ("M", 1_000_000),
    ("k", 1_000),
];

impl Bytes {
    /// From a number.
    pub const fn new(bytes: u64) -> Self {
        Self(bytes)
    }

    /// As a number.
    pub fn get(self) -> u64 {
        self.0
    }

    pub(crate) fn as_f64(self) -> f64 {
        self.0 as f64
    }
}

impl FromStr for Bytes {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refusal = || Error::quantity(format!("{} is not {}", quoted(text), Self::EXPECTED));
        let number = text.trim().trim_end_matches(char::is_alphabetic);
        let size = match text.trim()[number.len()..].trim_end_matches('B') {
            "" => 1,
            "K" => 1_000,
            unit => UNITS.iter().find(|(name, _)| *name == unit).ok_or_else(refusal)?.1,
        };
        let number: Factor = number.trim().parse().map_err(|_| refusal())?;
        Ok(Self((number.get() * size as f64).round() as u64))
    }
}

impl Exact for Bytes {
    const EXPECTED: &'static str = "an amount of memory such as \"512Mi\" or \"100kB\"";

    fn exact(&self) -> String {
        match UNITS.iter().find(|(_, size)| self.0 > 0 && self.0.is_multiple_of(*size)) {
            Some((name, size)) => format!("{}{name}B", self.0 / size),
            None => format!("{}B", self.0),
        }
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.exact())
    }
}
