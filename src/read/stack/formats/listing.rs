//! Sorts the files and folders that were given into configuration and code.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use super::signs;
use crate::{Error, Files, base::files::unreadable, read::stack::code::Kind};

#[derive(Default)]
pub(super) struct Listing {
    /// By its path with no `.` or `..` in it.
    pub entries: IndexMap<PathBuf, Listed>,
}

pub(super) struct Listed {
    /// As it was found.
    pub path: PathBuf,
    /// The places of the paths that were given and have it.
    pub within: Vec<usize>,
    /// Whether it was given by name, and not only found in a folder.
    pub is_named: bool,
    pub may_be_configuration: bool,
    pub code: Option<Kind>,
}

impl Listing {
    /// `is_other` tells the files that are something else, such as traces.
    pub fn new(files: &Files, paths: &[&Path], is_other: &dyn Fn(&Path) -> bool) -> Result<Self, Error> {
        let mut listing = Self::default();
        for (place, &given) in paths.iter().enumerate() {
            for path in files.list(given).map_err(|error| unreadable(error).in_file(given.display().to_string()))? {
                let is_named = path == given;
                let inside = if is_named { path.file_name().map(Path::new) } else { path.strip_prefix(given).ok() };
                let code = Kind::of(inside.unwrap_or(&path));
                let has_ending = path.extension().is_some_and(signs::is_known_ending);
                let is_a_site = path.parent().is_some_and(|folder| folder.ends_with("sites-enabled"));
                let may_be_configuration = (is_named || has_ending || is_a_site) && code.is_none() && !is_other(&path);
                let path = path.strip_prefix(".").ok().filter(|_| !is_named).map_or(path.clone(), Path::to_owned);
                let listed = listing.entries.entry(path_clean::clean(&path));
                let listed =
                    listed.or_insert(Listed { path, within: Vec::new(), is_named, may_be_configuration, code });
                listed.within.push(place);
                listed.is_named |= is_named;
                listed.may_be_configuration |= may_be_configuration;
            }
        }
        Ok(listing)
    }

    pub fn all(&self) -> IndexSet<PathBuf> {
        self.entries.keys().cloned().collect()
    }

    /// In the order given.
    pub fn named(&self) -> Vec<PathBuf> {
        let mut named: Vec<_> = self.entries.iter().filter(|(_, listed)| listed.is_named).collect();
        named.sort_by_key(|(_, listed)| listed.within.last());
        named.into_iter().map(|(path, _)| path.clone()).collect()
    }
}
