//! Which kinds of failure a policy tries again.

use std::ops::BitOr;

use crate::model::{Failure, Retry};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Retried {
    pub timeouts: bool,
    pub rejections: bool,
    pub errors: bool,
}

impl Retried {
    pub const NOTHING: Self = Self { timeouts: false, rejections: false, errors: false };
    pub const TIMEOUTS: Self = Self { timeouts: true, ..Self::NOTHING };
    pub const REJECTIONS: Self = Self { rejections: true, ..Self::NOTHING };
    pub const ERRORS: Self = Self { errors: true, ..Self::NOTHING };
    pub const ALL: Self = Self { timeouts: true, rejections: true, errors: true };

    /// A retry on these, with so many attempts in all.
    pub fn with_attempts(self, attempts: u64) -> Retry {
        let kinds =
            [(Failure::Timeout, self.timeouts), (Failure::Rejected, self.rejections), (Failure::Error, self.errors)];
        Retry::attempts(attempts).on(kinds.into_iter().filter(|&(_, is_retried)| is_retried).map(|(kind, _)| kind))
    }
}

impl BitOr for Retried {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            timeouts: self.timeouts || other.timeouts,
            rejections: self.rejections || other.rejections,
            errors: self.errors || other.errors,
        }
    }
}
