//! Importing into a model again. A checksum of each value that was written tells the user's edits from the rest.

use std::{collections::HashSet, hash::Hasher, path::Path};

use crate::{
    Error, Files, Rate,
    base::units::Exact,
    model::{FieldPath, Parts, path},
    read::model_file::{self, edit},
};

/// The letters for a path, and for a path with its value. An edit is missed once in 262,144 times.
const OF_PATH: usize = 4;
const OF_BOTH: usize = 7;
const LETTERS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

/// What an import was told, and the next one is told too.
#[derive(Clone, Copy, Default)]
pub(super) struct Told {
    pub has_traces: bool,
    pub load: Option<Rate>,
    pub workers: Option<u64>,
}

/// A model that an import wrote.
pub(super) struct Earlier {
    text: String,
    pub parts: Parts,
    pub told: Told,
    sums: HashSet<String>,
    /// The paths whose value the user has written, or has confirmed by removing its guess.
    pub edited: HashSet<String>,
}

fn letters(text: &str, count: usize) -> impl Iterator<Item = char> {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(text.as_bytes());
    // The last bytes of the text reach only the low bits until they are multiplied up.
    let hash = hasher.finish().wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0..count).map(move |place| char::from(LETTERS[(hash >> (58 - 6 * place)) as usize % 64]))
}

fn sum(path: &str, value: &str) -> String {
    letters(path, OF_PATH).chain(letters(value, OF_BOTH - OF_PATH)).collect()
}

/// What goes under `imported`. A value that is `edited` matches none, so that it stays the user's whatever it is.
pub(super) fn record(text: &str, told: Told, edited: &HashSet<String>) -> String {
    let sums: String = edit::values(text)
        .iter()
        .map(|(path, value)| sum(path, if edited.contains(path) { "?" } else { value }))
        .collect();
    let [load, workers] = [told.load.map(|load| load.exact()), told.workers.map(|workers| workers.to_string())]
        .map(|text| text.unwrap_or("-".to_owned()));
    format!("{} {load} {workers} {sums}", if told.has_traces { "traces" } else { "manifests" })
}

impl Earlier {
    /// `None` if there is no such file, or no import wrote it.
    pub fn read(files: &Files, file: &Path) -> Result<Option<Self>, Error> {
        let Some(text) = files.text(file, model_file::LARGEST_FILE).ok().filter(|text| text.contains("imported"))
        else {
            return Ok(None);
        };
        let parts = model_file::parse(&text, files).map_err(|error| error.in_file(file.display().to_string()))?;
        let record = parts.imported.clone().unwrap_or_default();
        let [from, load, workers, sums] = Vec::from_iter(record.split(' '))[..] else { return Ok(None) };
        let each = sums.as_bytes().chunks_exact(OF_BOTH).flat_map(|sum| [sum, &sum[..OF_PATH]]);
        let sums = HashSet::<String>::from_iter(each.map(|sum| String::from_utf8_lossy(sum).into_owned()));
        let is_confirmed = |guess: String| {
            !parts.assumed.contains_key(&guess) && sums.contains(&sum(&path::join("assumed", &guess), "")[..OF_PATH])
        };
        let is_edited = |(at, value): &(String, String)| {
            let for_all = at.starts_with("clients.").then(|| format!("clients.*.call.{}", FieldPath::new(at).name()));
            let is_value = !value.is_empty() && (at.starts_with("services.") || at.starts_with("clients."));
            is_value
                && (!sums.contains(&sum(at, value)) || is_confirmed(at.clone()) || for_all.is_some_and(is_confirmed))
        };
        let edited = edit::values(&text).into_iter().filter(is_edited).map(|(at, _)| at).collect();
        let told = Told { has_traces: from == "traces", load: load.parse().ok(), workers: workers.parse().ok() };
        Ok(Some(Self { text, parts, told, sums, edited }))
    }

    pub fn is_json(&self) -> bool {
        model_file::is_json(&self.text)
    }

    /// The earlier text, with all of the new that the user has not changed or deleted, and a line for each change.
    /// `guessed` are the paths at which the new has nothing better than the user's value.
    pub fn merged(
        &self,
        new: &str,
        guessed: &[String],
        is_ours: &dyn Fn(&str) -> bool,
        same: &dyn Fn(&str) -> String,
    ) -> (String, Vec<String>) {
        let mut kept = Vec::new();
        let mut changes = Vec::new();
        let judge = &mut |path: &str, old: Option<&str>, new: Option<&str>| {
            let is_unedited = match old {
                Some(old) => self.sums.contains(&sum(path, old)) && !self.edited.contains(path),
                None => !self.sums.contains(&sum(path, "")[..OF_PATH]),
            };
            // These have all of the earlier ones in them.
            let takes = is_unedited || new.is_some() && (path == "imported" || path == "sources");
            match (old, new) {
                _ if path == "imported"
                    || path.starts_with("assumed")
                    || guessed.iter().any(|guess| guess == path) && !takes => {}
                (Some(old), Some(new)) if takes => changes.push(format!("{path}: {old} → {new}")),
                (None, _) if takes => changes.push(format!("{path} is new")),
                (Some(old), Some(new)) => kept.push(format!("{path} stays your {old}, though the files give {new}")),
                _ => {}
            }
            takes
        };
        let mut merge = edit::Merge { judge, is_stale: is_ours, same, orphans: Vec::new() };
        let text = merge.text(&self.text, new);
        let mut notable = merge.orphans;
        let now: HashSet<_> = edit::values(&text).into_iter().map(|(path, _)| path).collect();
        let mut last = "assumed".to_owned();
        for (path, _) in
            edit::values(&self.text).into_iter().filter(|(path, _)| !now.contains(path) && !path.starts_with("assumed"))
        {
            if !path.starts_with(&format!("{last}.")) {
                let line = format!("{path} is gone");
                if notable.iter().all(|earlier| !earlier.starts_with(&line)) {
                    notable.push(line);
                }
                last = path;
            }
        }
        (text, [notable, kept, changes].concat())
    }
}
