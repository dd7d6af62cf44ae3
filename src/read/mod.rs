//! From files to a model: tipover's own, a stack's configuration, traces and measurements.

#[cfg(feature = "import")]
pub mod calibrate;
#[cfg(feature = "import")]
pub mod import;
pub(crate) mod model_file;
#[cfg(feature = "import")]
pub(crate) mod prometheus;
#[cfg(feature = "import")]
pub(crate) mod sheet;
pub(crate) mod stack;
#[cfg(feature = "import")]
pub(crate) mod traces;

/// Compiles a regular expression that is written in this crate's source. Of any input, it may have only a short name.
#[cfg(feature = "import")]
#[expect(clippy::expect_used, reason = "no input can make it invalid")]
fn pattern(text: &str) -> regex::Regex {
    regex::Regex::new(text).expect("a valid pattern")
}
