//! Where a model's values came from, and what its sources have that it lacks. No engine reads this.

use std::{collections::HashMap, fmt, sync::Arc};

use super::{Home, Quote, System, UnreadSetting};
use crate::base::files::Files;

#[derive(Clone, Default)]
pub(crate) struct Provenance {
    /// The path of each call or service that took values from a source, with that source.
    pub origins: Vec<(String, Origin)>,
    /// Where values are set in the team's own stack, or would be. Those that are bound come first.
    pub homes: Vec<Home>,
    /// The paths of values that went into a service of their own: as written, and as they are now.
    pub moved: Vec<[String; 2]>,
    /// By service, the processes of an instance, if its launch says.
    pub processes: HashMap<String, u64>,
    /// Files that gave values and are no policy's or workload's: a chart's, a `.env`, or one that a value is bound to.
    pub other_files: Vec<String>,
    /// What those sources have that the model cannot express, in words.
    pub unmodelled: Vec<String>,
    /// Shared, since a search makes many copies of a model.
    pub unread: Arc<Vec<UnreadSetting>>,
    /// What its sources leave in doubt, so that there can be no verdict.
    pub doubts: Vec<String>,
    /// Where the files that policies name are read from.
    pub files: Files,
    /// `None` if the model was not read from a file.
    pub text: Option<Arc<FileText>>,
}

pub(crate) struct FileText {
    pub file: String,
    pub text: String,
}

impl Provenance {
    /// The path that a value has in the model's file.
    pub fn as_written<'a>(&'a self, at: &'a str) -> &'a str {
        self.moved.iter().find(|[_, now]| now == at).map_or(at, |[written, _]| written)
    }

    /// The path that it has now.
    pub fn as_resolved<'a>(&'a self, at: &'a str) -> &'a str {
        self.moved.iter().find(|[written, _]| written == at).map_or(at, |[_, now]| now)
    }

    pub fn home_of(&self, at: &str) -> Option<&Home> {
        self.homes.iter().find(|home| home.path == at)
    }

    /// The key and the value that a path is bound to.
    pub fn bound(&self, at: &str) -> Option<(&str, &Quote)> {
        self.home_of(at).and_then(|home| Some((home.key.as_str(), home.value.as_ref()?)))
    }

    #[cfg(feature = "import")]
    pub fn add_unread(&mut self, settings: impl IntoIterator<Item = UnreadSetting>) {
        Arc::make_mut(&mut self.unread).extend(settings);
    }
}

/// Which file a model was read from is no part of what it says.
impl PartialEq for Provenance {
    fn eq(&self, other: &Self) -> bool {
        self.origins == other.origins
            && self.unmodelled == other.unmodelled
            && self.unread == other.unread
            && self.doubts == other.doubts
    }
}

impl fmt::Debug for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Provenance")
            .field("origins", &self.origins)
            .field("doubts", &self.doubts)
            .finish_non_exhaustive()
    }
}

/// Where a call's policy, or some of a service's values, came from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Origin {
    pub system: &'static System,
    pub name: String,
    pub file: String,
    pub line: usize,
    pub places: Vec<FieldOrigin>,
    /// The fields that the model writes itself.
    pub overruled: Vec<&'static str>,
}

/// Where one value is set, or would be.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FieldOrigin {
    /// Its path below the call or the service, and its key in the file if a service's.
    pub field: &'static str,
    pub key: &'static str,
    pub file: String,
    pub line: usize,
    /// As the file has it. Empty for a default.
    pub written: String,
}

impl Origin {
    /// That of the field, or else of the nearest beside it.
    pub fn place(&self, field: &str) -> Option<&FieldOrigin> {
        let is_beside = |place: &&FieldOrigin| place.field.split('.').next() == field.split('.').next();
        self.places.iter().find(|place| place.field == field).or(self.places.iter().find(is_beside))
    }

    /// An error about a field, at the place that gave its value.
    #[cfg(feature = "import")]
    pub fn blame(&self, field: &str, error: crate::Error) -> crate::Error {
        let (file, line) = self.file_and_line(field);
        error.in_file(file).on_line(line)
    }

    pub fn file_and_line(&self, field: &str) -> (&str, usize) {
        self.place(field).map_or((&self.file, self.line), |place| (&place.file, place.line))
    }
}
