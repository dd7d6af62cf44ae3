//! Models as text: reading RON, writing it back, and changing one value by its path.

mod fields;
pub(crate) mod layers;
mod locate;
mod node;
mod range;
mod syntax;

use std::{io::Read, path::Path};

use crate::{
    error::Error,
    model::{Model, Parts, Scenario, path},
    text,
    units::Seconds,
};
pub use range::Setting;
pub(crate) use range::{Range, settings};
pub(crate) use syntax::{to_pretty_ron, to_ron};

/// In MiB.
const LARGEST_FILE: usize = 8;

impl Model {
    /// Reads a model file, in UTF-8 or UTF-16.
    pub fn from_file(file: impl AsRef<Path>) -> Result<Self, Error> {
        Self::from_file_with(file, [""; 0])
    }

    /// Reads a model file, and applies each `PATH=VALUE` before checking that the parts fit together.
    pub fn from_file_with(
        file: impl AsRef<Path>,
        settings: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, Error> {
        let (file, text) = (file.as_ref(), text::from_file(file.as_ref(), LARGEST_FILE)?);
        let in_file =
            |error: Error| if error.file().is_some() { error } else { error.in_file(file.display().to_string()) };
        Self::from_text(&text, file.parent().unwrap_or(Path::new("")), settings).map_err(in_file)
    }

    /// As [`Model::from_file_with`], from any source of bytes.
    pub fn from_reader_with(
        reader: impl Read,
        settings: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, Error> {
        Self::from_text(&text::read(reader, LARGEST_FILE)?, Path::new(""), settings)
    }

    fn from_text(
        text: &str,
        folder: &Path,
        settings: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, Error> {
        let mut parts: Parts = syntax::model(text)?;
        layers::resolve(&mut parts, folder)?;
        let changed = apply(&mut parts, settings)?;
        checked(parts, &changed).map_err(|error| {
            let segments = error.path().and_then(|at| path::split(at).ok()).unwrap_or_default();
            // Pointing into the file would mislead if the value at fault came from a setting.
            let from_setting = changed.iter().any(|setting| segments.starts_with(setting));
            error.located(if from_setting { None } else { locate::value(text, &segments) })
        })
    }

    /// Reads a model from RON text.
    pub fn from_ron(text: &str) -> Result<Self, Error> {
        Self::from_reader_with(text.as_bytes(), [""; 0])
    }

    /// The model as RON text that [`Model::from_ron`] reads back. Defaults are left out.
    pub fn to_ron(&self) -> String {
        to_pretty_ron(self.parts())
    }

    /// A copy with each `PATH=VALUE` applied in turn.
    ///
    /// A value is a bare quantity, which keeps the variant, or RON; `none` unsets.
    ///
    /// ```
    /// # let model = tipover::Model::from_ron(include_str!("../../models/checkout.ron"))?;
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
        node::find(&mut self.parts().clone(), &path::split(path)?, false).map(|node| match node {
            Some(node) => node.text(),
            None => "none".to_owned(),
        })
    }
}

/// A file's parts as they are written, with its policies still pointing at their files.
#[cfg(feature = "import")]
pub(crate) fn draft(file: &Path) -> Result<Parts, Error> {
    syntax::model(&text::from_file(file, LARGEST_FILE)?)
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
    settings.into_iter().map(|setting| apply_one(setting.as_ref(), parts)).collect()
}

fn set(parts: &mut Parts, path: &str, value: &str) -> Result<Vec<String>, Error> {
    let segments = path::split(path)?;
    // These maps can gain an entry. In the others an unknown name is a slip.
    match &segments[..] {
        [map, name] if map == "scenarios" && !parts.scenarios.contains_key(name) && value.starts_with('(') => {
            parts.scenarios.insert(name.clone(), Scenario::new(Seconds::ZERO));
        }
        [map, service, admission, caps, name] if [map, admission, caps] == ["services", "admission", "clients"] => {
            let service = parts.services.get_mut(service);
            service.map(|service| service.admission.clients.entry(name.clone()).or_default());
        }
        _ => {}
    }
    // Unsetting a field of something that is absent must not bring that thing into being.
    if let Some(node) = node::find(parts, &segments, !node::means_none(value))? {
        node.assign(value).map_err(|error| error.at_path(path))?;
    }
    Ok(segments)
}

/// Validates the parts, and that both ends of each range are values that its path takes.
///
/// A setting may take away what a range is about, which is no fault until the ranges are used.
fn checked(mut parts: Parts, changed: &[Vec<String>]) -> Result<Model, Error> {
    // A setting can bring a policy too.
    layers::resolve(&mut parts, Path::new(""))?;
    let model = Model::new(parts)?;
    if changed.is_empty() || changed.iter().any(|path| path[0] == "ranges") {
        model.ranges()?;
    }
    Ok(model)
}
