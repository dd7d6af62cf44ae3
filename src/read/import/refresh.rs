//! Importing into a model again, which keeps the user's edits.

use std::{collections::HashSet, path::Path};

use super::record::{self, Record};
use crate::{
    Error, Files,
    model::{FieldPath, Parts, path},
    read::model_file::{self, edit},
};

/// A model that an import wrote.
pub(super) struct Earlier {
    text: String,
    pub parts: Parts,
    /// Empty if it is lost, so that every value counts as the user's.
    pub record: Record,
    pub is_record_lost: bool,
    /// The paths whose value the user has written, or has confirmed by removing its guess.
    pub edited: HashSet<String>,
}

/// The paths of the values in a model that are not as its record has them.
fn edited(text: &str, parts: &Parts, record: &Record) -> HashSet<String> {
    let is_confirmed =
        |guess: &str| !parts.assumed.contains_key(guess) && record.has_path(&path::join("assumed", guess));
    let mut edited = HashSet::new();
    for (at, value) in edit::values(text) {
        let is_of_a_client = at.starts_with("clients.");
        if value.is_empty() || !is_of_a_client && !at.starts_with("services.") {
            continue;
        }
        let for_all_clients = format!("clients.*.call.{}", FieldPath::new(&at).name());
        if !record.has_value(&at, &value) || is_confirmed(&at) || is_of_a_client && is_confirmed(&for_all_clients) {
            edited.insert(at);
        }
    }
    edited
}

impl Earlier {
    /// `None` if there is no such file, or no import wrote it.
    pub fn read(files: &Files, file: &Path) -> Result<Option<Self>, Error> {
        let Some(text) = files.text(file, model_file::LARGEST_FILE).ok().filter(|text| text.contains("imported"))
        else {
            return Ok(None);
        };
        let parts = model_file::parse(&text, files).map_err(|error| error.in_file(file.display().to_string()))?;
        let record = match &parts.imported {
            None => return Ok(None),
            Some(name) if name.ends_with(record::ENDING) => files
                .text(&file.with_file_name(name), model_file::LARGEST_FILE)
                .ok()
                .and_then(|text| Record::parse(&text)),
            // A model of format 2 has the record itself there.
            Some(record) => Record::parse(record),
        };
        let edited = record.as_ref().map(|record| edited(&text, &parts, record)).unwrap_or_default();
        Ok(Some(Self { text, parts, is_record_lost: record.is_none(), record: record.unwrap_or_default(), edited }))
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
                Some(old) => self.record.has_value(path, old) && !self.edited.contains(path),
                None => !self.record.has_path(path),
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
