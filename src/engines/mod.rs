//! The three ways to work out what a model does: closed forms, the solver and the simulator.
//!
//! The solver may call the formulas. The simulator imports neither, so that its agreement with them is evidence.

pub mod fixed_point;
pub mod formula;
pub mod sim;
pub(crate) mod survey;
