//! How values are written and named: RON, and the paths that pick one value out of many. It knows no model.

pub(crate) mod outline;
pub(crate) mod path;
pub(crate) mod ron;
#[macro_use]
pub(crate) mod tree;
