//! An amount of CPU.

use std::{fmt, str::FromStr};

use super::{Exact, Factor, computed};
use crate::base::error::Error;

/// A number of cores, which need not be whole.
///
/// ```
/// # use tipover::Cores;
/// assert_eq!("250m".parse::<Cores>()?, Cores::new(0.25)?); // As Kubernetes writes it.
/// # Ok::<(), tipover::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Cores(f64);

impl Cores {
    /// From a number. Fails if negative or not finite.
    pub fn new(cores: f64) -> Result<Self, Error> {
        super::checked(cores, "a number of cores").map(Self)
    }

    /// As a number.
    pub fn get(self) -> f64 {
        self.0
    }

    pub(crate) fn computed(cores: f64) -> Self {
        Self(computed(cores))
    }

    /// This share of it, but no less than one core, or a lone attempt would be slower for it.
    pub(crate) fn part(self, share: f64) -> Self {
        Self((self.0 * share).max(self.0.min(1.0)))
    }
}

impl FromStr for Cores {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (number, per_core) = text.trim().strip_suffix('m').map_or((text, 1.0), |number| (number, 1000.0));
        Ok(Self(number.parse::<Factor>()?.get() / per_core))
    }
}

impl Exact for Cores {
    const EXPECTED: &'static str = "a number of cores such as 2, 0.5 or \"500m\"";

    fn exact(&self) -> String {
        self.0.to_string()
    }
}

impl fmt::Display for Cores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Factor::computed(self.0).fmt(f)
    }
}
