//! Model files: reading RON and JSON, writing them back, and changing one value by its path.

#[cfg(feature = "import")]
mod answers;
pub(crate) mod differences;
pub(crate) mod edit;
pub(crate) mod guesses;
mod json;
mod locate;
pub(crate) mod policies;
mod pools;
mod range;
#[cfg(feature = "import")]
pub(crate) mod sources;
pub(crate) mod values;
mod wildcard;
pub(crate) mod written;

use std::{io::Read, path::Path};

pub(crate) use json::is_json;
pub use range::Setting;
pub(crate) use range::{Range, settings};
use written::Written;

use crate::{
    Error, Files, Seconds,
    base::{
        files,
        notation::{path, ron, tree},
    },
    model::{Model, ModelBuilder, Origin, Parts, Scenario},
};

/// In MiB.
pub(crate) const LARGEST_FILE: usize = 8;
const NO_SETTINGS: [&str; 0] = [];

impl Model {
    /// Reads a model file: RON or JSON, in UTF-8 or UTF-16.
    pub fn from_file(file: impl AsRef<Path>) -> Result<Self, Error> {
        Self::from_file_with(file, NO_SETTINGS)
    }

    /// Reads a model file, and applies each `PATH=VALUE` before checking that the parts fit together.
    pub fn from_file_with(
        file: impl AsRef<Path>,
        settings: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, Error> {
        Self::from_file_in(&Files::disk(), file, settings)
    }

    /// The same, with this file and any that it names taken from `files`.
    pub fn from_file_in(
        files: &Files,
        file: impl AsRef<Path>,
        settings: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, Error> {
        let file = file.as_ref();
        let text = files.text(file, LARGEST_FILE)?;
        let in_file =
            |error: Error| if error.file().is_some() { error } else { error.in_file(file.display().to_string()) };
        let mut model = read(&text, files, file.parent().unwrap_or(Path::new("")), settings).map_err(in_file)?;
        model.set_text(file.display().to_string(), text);
        Ok(model)
    }

    /// As [`Model::from_file_with`], from any source of bytes.
    pub fn from_reader_with(
        reader: impl Read,
        settings: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, Error> {
        Self::from_reader_in(&Files::disk(), reader, settings)
    }

    /// The same, with any file that it names taken from `files`.
    pub fn from_reader_in(
        files: &Files,
        reader: impl Read,
        settings: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, Error> {
        read(&files::text(reader, LARGEST_FILE)?, files, Path::new(""), settings)
    }

    /// Reads a model from RON or JSON text. The files that its policies name are taken from `files`.
    pub fn from_text(text: &str, files: &Files) -> Result<Self, Error> {
        read(&files::text(text.as_bytes(), LARGEST_FILE)?, files, Path::new(""), NO_SETTINGS)
    }

    /// Reads a model from text that you trust, since its policies may name any file on the disk.
    pub fn from_ron(text: &str) -> Result<Self, Error> {
        Self::from_text(text, &Files::disk())
    }

    /// The model as RON text that [`Model::from_ron`] reads back. Defaults are left out.
    pub fn to_ron(&self) -> String {
        ron::to_pretty_ron(self.parts())
    }

    /// The same, unless its sources leave a doubt that such a copy would not have.
    pub fn to_standalone(&self) -> Result<String, Error> {
        match self.provenance().doubts.first() {
            Some(doubt) => Err(Error::model(format!("its sources leave this in doubt: {doubt}"))),
            None => Ok(self.to_ron()),
        }
    }

    /// The model as JSON.
    pub fn to_json(&self) -> String {
        to_json(self.parts())
    }

    /// The JSON Schema of that form, for editors.
    pub const JSON_SCHEMA: &'static str = include_str!("../../../docs/model.schema.json");

    /// A copy with each `PATH=VALUE` applied in turn.
    ///
    /// A value is a bare quantity, which keeps the variant, or RON; `none` unsets. `*` is every service, client or call.
    ///
    /// ```
    /// # let model = tipover::Model::from_ron(include_str!("../../../models/checkout.ron"))?;
    /// let calmer = model.with(["clients.web.load=300/s", "clients.web.call.retry=none"])?;
    /// assert_eq!(calmer.get("clients.web.load")?, "300/s");
    /// # Ok::<(), tipover::Error>(())
    /// ```
    pub fn with(&self, settings: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        let mut parts = self.parts().clone();
        let changed = apply(&mut parts, settings)?;
        checked(parts, &changed)
    }

    /// The value at a path, as text that [`Model::with`] accepts.
    pub fn get(&self, path: &str) -> Result<String, Error> {
        tree::find(&mut self.parts().clone(), &path::split(self.provenance().as_resolved(path))?, false).map(|node| {
            match node {
                Some(node) => node.text(),
                None => "none".to_owned(),
            }
        })
    }
}

impl ModelBuilder {
    /// Checks that the parts fit together. The error names the parameter path at fault.
    pub fn build(mut self) -> Result<Model, Error> {
        // A call that came through serde may still point at its policy.
        policies::resolve(&mut self.0, Path::new(""))?;
        pools::resolve(&mut self.0)?;
        Model::new(self.0)
    }
}

pub(crate) fn to_json(parts: &Parts) -> String {
    serde_json::to_string_pretty(parts).unwrap_or_default() + "\n"
}

/// The parts as they are written, with the policies still pointing at their files.
pub(crate) fn parse(text: &str, files: &Files) -> Result<Parts, Error> {
    if text.trim().is_empty() {
        return Err(Error::syntax("the file is empty; a model needs `services` and `clients`"));
    }
    let mut parts: Parts = if json::is_json(text) { json::parse(text) } else { ron::value(text) }?;
    parts.provenance.files = files.clone();
    Ok(parts)
}

pub(crate) fn read(
    text: &str,
    files: &Files,
    folder: &Path,
    settings: impl IntoIterator<Item = impl AsRef<str>>,
) -> Result<Model, Error> {
    let mut parts = parse(text, files)?;
    let segments = |error: &Error| error.path().and_then(|at| path::split(at).ok()).unwrap_or_default();
    let in_text = |error: Error| match error.file() {
        Some(_) => error,
        None => error.clone().located(locate::value(text, &segments(&error))),
    };
    let services = parts.services.len();
    let has_sources = !parts.sources.is_empty() || !parts.bind.is_empty();
    let has_others = has_sources || !parts.assumed.is_empty();
    let guessed: Vec<String> = guesses::standing(&parts).into_iter().map(|guess| guess.path).collect();
    let written = if has_others { Written::new(text, &parts, &guessed) } else { Written::default() };
    if has_sources {
        #[cfg(feature = "import")]
        sources::resolve(&mut parts, folder, &written).map_err(in_text)?;
        #[cfg(not(feature = "import"))]
        return Err(Error::new(
            crate::ErrorKind::Io,
            "reading `sources` or `bind` needs the `import` feature of tipover",
        ));
    }
    policies::resolve(&mut parts, folder)?;
    pools::resolve(&mut parts).map_err(in_text)?;
    guesses::spread(&mut parts, services, &written).and_then(|()| guesses::validate(&parts)).map_err(in_text)?;
    let changed = apply(&mut parts, settings)?;
    // A value that is given is no guess, even if it is the one that was guessed.
    parts.assumed.retain(|at, _| !path::split(at).is_ok_and(|at| changed.contains(&at)));
    let origins = parts.provenance.origins.clone();
    checked(parts, &changed).map_err(|error| {
        let from_source = |(part, origin): &(String, Origin)| {
            let field = error.path()?.strip_prefix(part)?.strip_prefix('.')?;
            let place =
                origin.places.iter().find(|place| place.field == field && !origin.overruled.contains(&field))?;
            Some(error.clone().in_file(&place.file).on_line(place.line))
        };
        // Pointing into a file would mislead if the value at fault came from a setting.
        if changed.iter().any(|setting| segments(&error).starts_with(setting)) {
            error.located(None)
        } else {
            origins.iter().find_map(from_source).unwrap_or_else(|| in_text(error.clone()))
        }
    })
}

/// Applies the settings, and returns the paths that they name.
pub(crate) fn apply(
    parts: &mut Parts,
    settings: impl IntoIterator<Item = impl AsRef<str>>,
) -> Result<Vec<Vec<String>>, Error> {
    let apply_one = |setting: &str, parts: &mut Parts| {
        let (path, value) = path::split_setting(setting)?;
        set(parts, path, value)
    };
    let each = settings.into_iter().map(|setting| apply_one(setting.as_ref(), parts));
    each.collect::<Result<Vec<_>, _>>().map(|all| all.concat())
}

fn set(parts: &mut Parts, path: &str, value: &str) -> Result<Vec<Vec<String>>, Error> {
    let segments = path::split(parts.provenance.as_resolved(path))?;
    let all = wildcard::expand(parts, &segments)?;
    all.into_iter()
        .map(|segments| {
            set_one(parts, segments, value).map_err(|error| match error.path() {
                Some(_) => error,
                None => error.at_path(path),
            })
        })
        .collect()
}

fn set_one(parts: &mut Parts, segments: Vec<String>, value: &str) -> Result<Vec<String>, Error> {
    // These maps can gain an entry. In the others an unknown name is a slip.
    match &segments[..] {
        [map, name] if map == "scenarios" && !parts.scenarios.contains_key(name) && value.starts_with('(') => {
            parts.scenarios.insert(name.clone(), Scenario::new(Seconds::ZERO));
        }
        [map, service, admission, caps, name] if [map, admission, caps] == ["services", "admission", "clients"] => {
            let service = parts.services.get_mut(service);
            if let Some(service) = service {
                service.admission.clients.entry(name.clone()).or_default();
            }
        }
        _ => {}
    }
    // Unsetting a field of something that is absent must not bring that thing into being.
    if let Some(node) = tree::find(parts, &segments, !tree::means_none(value))? {
        node.assign(value)?;
    }
    Ok(segments)
}

/// Validates the parts, and that both ends of each range are values that its path takes.
///
/// A setting may take away what a range is about, which is no fault until the ranges are used.
fn checked(mut parts: Parts, changed: &[Vec<String>]) -> Result<Model, Error> {
    // A setting can bring a policy too.
    policies::resolve(&mut parts, Path::new(""))?;
    pools::resolve(&mut parts)?;
    let model = Model::new(parts)?;
    if changed.is_empty() || changed.iter().any(|path| path[0] == "ranges") {
        model.ranges()?;
    }
    Ok(model)
}
