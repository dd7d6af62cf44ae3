//! Questions that take many verdicts or many runs to answer.

pub mod diff;
pub mod fix;
pub mod margins;
pub mod recover;
pub mod risk;
pub mod sweep;
#[cfg(feature = "proptest")]
pub mod testing;
pub mod tune;
pub mod verify;
