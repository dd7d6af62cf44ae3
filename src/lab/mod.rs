//! Experiments in the simulator: triggers to throw at a system, and a judge of whether it came back.

mod occasional;
mod rare;
mod tempo;
mod trial;
mod trigger;

pub(crate) use occasional::Harm;
pub use rare::MeanTime;
pub(crate) use rare::{Levels, Study};
pub(crate) use tempo::tidy;
pub(crate) use trial::{Outcome, Proof, Rig};
pub(crate) use trigger::Trigger;
