//! Finds out whether timeouts, retries, queues and pools can keep a service down after the cause is gone.
//!
//! A slow minute makes callers time out and retry, the retries keep the service overloaded, and it stays down. Describe
//! the system as a [`Model`], in RON or in Rust, and ask:
//!
//! | Question | Where |
//! |---|---|
//! | Can that happen, and at what load? | [`check()`] |
//! | What does it look like, second by second? | [`sim`] |
//! | Does it hold for every value that I am unsure of? | [`verify`], [`sweep`], and `testing` with the `proptest` feature |
//! | How often will it happen by itself? | [`risk`] |
//! | What do I change? | [`fix`] for the least, [`tune`] for every hop |
//! | Does this change make it worse? | [`diff`] |
//! | How near is each number to an edge? | [`margins`] |
//! | It is down now; why, and how do I get out? | `diagnose` with the `import` feature, and [`recover`] |
//! | Is the model right about the real service? | [`confirm`] |
//! | Can I start from my traces, manifests and metrics? | `import` and `calibrate`, with the `import` feature |
//! | Can I keep it off the disk? | [`Files`] |
//! | Something to show at a review | `report`, with the `report` feature |
//! | One-line questions with no model | [`formula`], [`fixed_point`] |
//!
//! ```
//! use tipover::{Model, check::Verdict};
//!
//! let model = Model::from_ron(
//!     r#"(
//!         services: { "db": (workers: 20, work: Exponential("20ms"), queue: (limit: 2000)) },
//!         clients: { "web": (load: Poisson("700/s"), call: (to: "db", timeout: "500ms", retry: (attempts: 3))) },
//!     )"#,
//! )?;
//! assert_eq!(tipover::check(&model).verdict(), Verdict::Vulnerable);
//! assert_eq!(tipover::check(&model.with(["services.db.queue.limit=200"])?).verdict(), Verdict::Stable);
//! # Ok::<(), tipover::Error>(())
//! ```
//!
//! The library never prints, exits or panics on input. An overloaded system is an answer, and not an [`Error`].

#[macro_use]
mod options;
#[macro_use]
mod results;
#[macro_use]
mod notation;

mod advice;
mod bisection;
#[cfg(feature = "import")]
pub mod calibrate;
pub mod check;
mod config;
pub mod confirm;
#[cfg(feature = "import")]
pub mod diagnose;
pub mod diff;
mod error;
mod files;
pub mod fix;
pub mod fixed_point;
pub mod formula;
#[cfg(feature = "import")]
pub mod import;
mod lab;
pub mod margins;
pub mod model;
mod model_file;
#[cfg(feature = "import")]
mod prometheus;
pub mod recover;
mod reduce;
#[cfg(feature = "report")]
pub mod report;
pub mod risk;
#[cfg(feature = "import")]
mod sheet;
pub mod sim;
mod survey;
pub mod sweep;
#[cfg(feature = "proptest")]
pub mod testing;
#[cfg(test)]
#[path = "../tests/internal/mod.rs"]
mod tests;
#[cfg(feature = "import")]
mod traces;
pub mod tune;
mod units;
pub mod verify;

pub use check::check;
pub use error::{Error, ErrorKind, Location};
pub use files::Files;
pub use model::Model;
pub use model_file::Setting;
// For the binary alone, and not promised.
#[doc(hidden)]
pub use units::Rounded;
pub use units::{Cores, Count, Factor, Probability, Rate, Ratio, Seconds};
