//! Experiments in the simulator: bringing a system into one of its worst states, and watching whether it comes back.

mod day;
mod occasional;
mod pace;
mod rare;
mod staging;
mod start;
mod testbed;
mod trial;
mod trigger;
mod worst_states;

pub(crate) use occasional::Harm;
pub(crate) use pace::{Pace, tidy};
pub use rare::MeanTime;
pub(crate) use rare::{Levels, Study};
pub(crate) use staging::BAD_MINUTE;
pub(crate) use start::Start;
pub(crate) use testbed::Testbed;
pub(crate) use trial::{Drain, Ending, Luck, Trial};
pub(crate) use trigger::Trigger;
pub(crate) use worst_states::{starts_at, starts_of_the_whole};
