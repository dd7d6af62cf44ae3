//! From the engines to the verdict on one model, with its reasons and remedies.

pub(crate) mod advice;
pub mod check;
pub(crate) mod lab;
pub(crate) mod reduce;
