//! What an import wrote and was told, which is kept in a file beside the model. By it the next import tells the user's edits.

use std::{collections::HashSet, hash::Hasher, path::Path};

use crate::{Rate, base::units::Exact, read::model_file::edit};

/// Added to the name of the model's file.
pub(super) const ENDING: &str = ".imported";
const HEADING: &str =
    "# By this, `tipover import` tells your edits from its own. Commit it; after a conflict, keep either side.";

/// The letters of a checksum that stand for a path.
const PATH_LETTERS: usize = 4;
/// Those that stand for its value. An edit is missed once in 262,144 times.
const VALUE_LETTERS: usize = 3;
const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

/// What an import was told, and the next one is told too.
#[derive(Clone, Copy, Default)]
pub(super) struct Told {
    pub has_traces: bool,
    pub load: Option<Rate>,
    pub workers: Option<u64>,
}

#[derive(Default)]
pub(super) struct Record {
    pub told: Told,
    /// The checksum of each path that was written, alone and with its value.
    sums: HashSet<String>,
}

impl Record {
    /// The name of the record of a model.
    pub fn name_for(model: &Path) -> String {
        format!("{}{ENDING}", model.file_name().unwrap_or_default().to_string_lossy())
    }

    /// The record of a model's text. A value that is `edited` matches none, so that it stays the user's whatever it is.
    pub fn text_for(model: &str, told: Told, edited: &HashSet<String>) -> String {
        let sum = |(path, value): &(String, String)| value_sum(path, if edited.contains(path) { "?" } else { value });
        let sums: String = edit::values(model).iter().map(sum).collect();
        let from = if told.has_traces { "traces" } else { "manifests" };
        let load = told.load.map_or("-".to_owned(), |load| load.exact());
        let workers = told.workers.map_or("-".to_owned(), |workers| workers.to_string());
        format!("{HEADING}\n{from} {load} {workers} {sums}\n")
    }

    pub fn parse(text: &str) -> Option<Self> {
        let line = text.lines().find(|line| !line.starts_with('#'))?;
        let [from, load, workers, letters] = Vec::from_iter(line.split(' '))[..] else { return None };
        let mut sums = HashSet::new();
        for sum in letters.as_bytes().chunks_exact(PATH_LETTERS + VALUE_LETTERS) {
            sums.insert(String::from_utf8_lossy(sum).into_owned());
            sums.insert(String::from_utf8_lossy(&sum[..PATH_LETTERS]).into_owned());
        }
        let told = Told { has_traces: from == "traces", load: load.parse().ok(), workers: workers.parse().ok() };
        Some(Self { told, sums })
    }

    pub fn has_path(&self, path: &str) -> bool {
        self.sums.contains(&letters(path, PATH_LETTERS))
    }

    pub fn has_value(&self, path: &str, value: &str) -> bool {
        self.sums.contains(&value_sum(path, value))
    }
}

fn value_sum(path: &str, value: &str) -> String {
    letters(path, PATH_LETTERS) + &letters(value, VALUE_LETTERS)
}

fn letters(text: &str, count: usize) -> String {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(text.as_bytes());
    // The last bytes of the text reach only the low bits until they are multiplied up.
    let hash = hasher.finish().wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0..count).map(|place| char::from(ALPHABET[(hash >> (58 - 6 * place)) as usize % 64])).collect()
}
