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
//! | What timeouts and retries does my code really have? | `measure`, with the `live` feature |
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

// Each of these imports only from those above it.
#[macro_use]
mod base;

pub mod model;

mod engines;

mod read;

mod verdict;

mod studies;

mod live;

#[cfg(feature = "report")]
pub mod report;

#[cfg(test)]
#[path = "../tests/internal/mod.rs"]
mod tests;

// For the binary alone, and not promised.
#[doc(hidden)]
pub use base::units::Rounded;
pub use base::{
    error::{Error, ErrorKind, Location},
    files::Files,
    template::{Template, Tool},
    units::{Bytes, Cores, Count, Factor, Probability, Rate, Ratio, Seconds},
};
pub use engines::{fixed_point, formula, sim};
pub use live::confirm;
#[cfg(feature = "import")]
pub use live::diagnose;
#[cfg(feature = "live")]
pub use live::measure;
pub use model::Model;
pub use read::model_file::Setting;
#[cfg(feature = "import")]
pub use read::{calibrate, import};
#[cfg(feature = "proptest")]
pub use studies::testing;
pub use studies::{diff, fix, margins, recover, risk, sweep, tune, verify};
pub use verdict::check::{self, check};
