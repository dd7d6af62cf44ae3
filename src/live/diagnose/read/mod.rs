//! Gets rates out of tables, saved answers, scrapes and a running Prometheus.

mod counters;
mod families;
mod kind;
mod live;
mod saved;
mod scrapes;
mod table;
mod usage;

use std::path::Path;

pub use kind::MetricsFile;
pub use live::Post;
pub(super) use live::from_prometheus;
pub use table::unix_time;
pub(super) use usage::{Usage, usage};

use super::{
    Diagnose, Signal,
    metrics::{Metrics, Source},
};
use crate::{Error, Files, base::error::quoted};

const LARGEST_FILE_IN_MB: usize = 512;

/// What has been read so far. Counters become rates only when all files are in.
struct Reader<'a> {
    options: &'a Diagnose,
    metrics: Metrics,
    counters: counters::Counters,
    /// The rates whose column, series or file the user named, and which have been found.
    found: Vec<Signal>,
}

pub(super) fn from_files(options: &Diagnose, files: &Files, paths: &[&Path]) -> Result<Metrics, Error> {
    let mut reader = Reader { options, metrics: Metrics::default(), counters: Default::default(), found: Vec::new() };
    let mut scrapes = Vec::new();
    for &path in paths {
        let text = files.text(path, LARGEST_FILE_IN_MB)?;
        let outcome = if text.trim_start().starts_with('{') {
            reader.metrics.source = Source::SavedAnswers;
            reader.add_answer(path, &text)
        } else if scrapes::is_scrape(&text) {
            reader.metrics.source = Source::Scrapes;
            scrapes::Scrape::new(path, &text).map(|scrape| scrapes.push(scrape))
        } else {
            reader.add_table(path, &text)
        };
        outcome.map_err(|error| error.on_line_of(&text).in_file(path.display().to_string()))?;
    }
    if let Some((_, place)) = options.places.iter().find(|(signal, _)| !reader.found.contains(signal)) {
        return Err(Error::model(format!("no column, series or file is named {}", quoted(place))));
    }
    scrapes::add_to(&mut reader.counters, scrapes, options)?;
    reader.counters.add_to(&mut reader.metrics, options);
    Ok(reader.metrics)
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
