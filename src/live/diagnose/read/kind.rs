//! Tells a file of metrics from any other, for a caller that has been given a mixture.

use std::path::Path;

use super::{LARGEST_FILE_IN_MB, scrapes::is_scrape, table::sheet_of};
use crate::Files;

/// A kind of file that a diagnosis reads.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MetricsFile {
    /// A CSV, with its headings.
    Table(Vec<String>),
    /// An answer of Prometheus's.
    SavedAnswer,
    /// A page of metrics.
    Scrape,
}

impl MetricsFile {
    /// `None` for any other file, and for one that cannot be read.
    pub fn of(files: &Files, path: &Path) -> Option<Self> {
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let text = || files.text(path, LARGEST_FILE_IN_MB).ok();
        match ending.as_str() {
            "csv" | "tsv" => Some(Self::Table(sheet_of(&text()?).map(|sheet| sheet.headings).unwrap_or_default())),
            "json" => text()?.contains("\"resultType\"").then_some(Self::SavedAnswer),
            "" | "txt" | "prom" | "metrics" | "log" => is_scrape(&text()?).then_some(Self::Scrape),
            _ => None,
        }
    }
}
