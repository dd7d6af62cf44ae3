//! What is wrong with a model's settings, and what to change. Each file of `mechanisms` has both for one mechanism.

mod facts;
pub(crate) mod findings;
mod mechanisms;
mod places;
pub(crate) mod remedies;
mod scope;

pub(crate) use scope::Remedy;
