//! A model as it was at a git revision, with whatever of it git cannot tell.

use std::path::{Path, PathBuf};

use tipover::{Files, Model};

use crate::{
    diagnostic::{BadInput, say},
    git::Revision,
    input::Changes,
    output::printable,
};

pub struct Earlier {
    pub model: Model,
    pub gaps: Vec<Gap>,
    /// Whether neither the model nor its sources were there, so that `model` is only a copy of the later one.
    pub is_absent: bool,
}

/// A file whose earlier content is not known. `why` follows its name in a sentence.
pub struct Gap {
    pub file: String,
    pub why: String,
}

impl Earlier {
    pub fn whole(model: Model) -> Self {
        Self { model, gaps: Vec::new(), is_absent: false }
    }

    /// `new` is what `file` has now.
    pub fn at(name: &str, file: &Path, new: &Model, changes: &Changes) -> Result<Self, BadInput> {
        let revision = Revision::open(name, file)?;
        let then = revision.files();
        let shown = file.display().to_string();
        let mut gaps = Vec::new();
        for file in new.source_files().into_iter().chain([shown.as_str()]) {
            if let Some(reason) = revision.why_unknown(Path::new(file)) {
                let why = format!("{reason}, so what it was at {name} is not known. Commit it, or give two models");
                gaps.push(Gap { file: file.to_owned(), why });
            }
        }
        let candidates =
            if then.open(file).is_ok() { vec![file.to_owned()] } else { former_names(&revision, file, new, changes) };
        let mut is_absent = false;
        let read = match &candidates[..] {
            [] => match with_earlier_sources(&then, file, changes) {
                Ok(model) if !new.source_files().is_empty() => {
                    say(&printable(&format!("warning: {shown} is not in {name}, so only its sources are compared")));
                    Ok(model)
                }
                Err(error)
                    if new.source_files().iter().all(|source| then.open(Path::new(source)).is_ok())
                        && !new.source_files().is_empty() =>
                {
                    Err(format!("is new, and its sources cannot be read as they were at {name}: {error}"))
                }
                _ => {
                    is_absent = true;
                    Ok(new.clone())
                }
            },
            [only] => {
                changes.read_in(&then, only).map_err(|error| format!("cannot be read as it was at {name}: {error}"))
            }
            [first, second, ..] => {
                Err(format!("may have been {} or {} at {name}; give two models", first.display(), second.display()))
            }
        };
        for submodule in revision.missing_submodules(&Revision::open("HEAD", file)?) {
            let why = "is a submodule among the sources that is not at hand; check it out, with its history".to_owned();
            gaps.push(Gap { file: submodule.display().to_string(), why });
        }
        let model = read.unwrap_or_else(|why| {
            gaps.push(Gap { file: shown, why });
            new.clone()
        });
        Ok(Self { model, gaps, is_absent })
    }
}

/// The files that are gone since the revision, and may have been this model. One of the same name is taken to be it.
fn former_names(revision: &Revision, file: &Path, new: &Model, changes: &Changes) -> Vec<PathBuf> {
    let then = revision.files();
    let is_ron = |path: &Path| path.extension().is_some_and(|ending| ending == "ron");
    let mut gone = revision.removed_files();
    gone.retain(|path| {
        is_ron(path) || path.extension().is_some_and(|ending| ending == "json") || path.extension() == file.extension()
    });
    let is_alike = |old: &Model| old.service_names().any(|name| new.service_index(name).is_ok());
    // Most JSON is no model, but RON that cannot be read may be one whose sources are missing.
    gone.retain(|path| changes.read_in(&then, path).map_or(is_ron(path), |old| is_alike(&old) || is_ron(path)));
    let namesakes: Vec<PathBuf> = gone.iter().filter(|path| path.file_name() == file.file_name()).cloned().collect();
    if namesakes.is_empty() { gone } else { namesakes }
}

/// The change that adds a model may change its sources too, so those are read as they were.
fn with_earlier_sources(then: &Files, file: &Path, changes: &Changes) -> Result<Model, BadInput> {
    let model_file = file.to_owned();
    let to_open = then.clone();
    let to_list = then.clone();
    let mixed = Files::new(move |path| if path == model_file { Files::disk().open(path) } else { to_open.open(path) });
    changes.read_in(&mixed.listing(move |path| to_list.list(path)).rendering(crate::render::run), file)
}
