//! What every other part uses, and that knows nothing of queues: errors, units, files and notation.

#[macro_use]
pub(crate) mod options;
#[macro_use]
mod words;
#[macro_use]
pub(crate) mod notation;

pub(crate) mod bisection;
pub(crate) mod error;
pub(crate) mod files;
pub(crate) mod json;
pub(crate) mod template;
pub(crate) mod units;
