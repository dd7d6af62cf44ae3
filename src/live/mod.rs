//! Work on a running system: reading its metrics, and experiments on it.

pub mod confirm;
#[cfg(feature = "import")]
pub mod diagnose;
#[cfg(feature = "live")]
pub mod measure;
mod request;
#[cfg(feature = "live")]
mod sending;
