//! What is going on in an incident, from its metrics. Needs the `import` feature.
//!
//! Is something slowing the service, or are retries keeping it down? Four rates tell: first attempts, all attempts,
//! successes as callers see them, and completions as the service does.

mod advice;
mod alerts;
mod cascade;
mod combine;
mod conclusion;
mod diagnosis;
mod fitted;
mod gaps;
mod metrics;
mod modelled;
mod observed;
mod options;
mod patient;
mod promql;
mod read;
mod replay;
mod rows;
mod signal;
mod state;
mod words;

use std::path::Path;

pub use diagnosis::{Affected, Diagnosis};
pub use modelled::Limit;
pub use observed::Observed;
pub use options::Diagnose;
pub use read::{MetricsFile, Post, unix_time};
pub use replay::{Replay, Replayed};
pub use signal::Signal;
pub use state::State;

use crate::{Error, Files};

impl Diagnose {
    /// From CSV, saved answers of Prometheus's, or scrapes in the order in which they were taken.
    pub fn run_in(&self, files: &Files, paths: &[impl AsRef<Path>]) -> Result<Diagnosis, Error> {
        let paths: Vec<&Path> = paths.iter().map(AsRef::as_ref).collect();
        conclusion::conclude(self, read::from_files(self, files, &paths)?, Vec::new())
    }

    /// From a Prometheus, between two Unix times in seconds.
    pub fn run_live(&self, post: &Post<'_>, from: i64, to: i64) -> Result<Diagnosis, Error> {
        let (metrics, asked) = read::from_prometheus(self, post, from, to)?;
        conclusion::conclude(self, metrics, asked)
    }
}
