//! A model from what a team already has: traces, manifests and configuration. Needs the `import` feature.
//!
//! [`Import`] gives one model of a whole system. [`read`] gives the policies alone, and [`Draft`] a model around each.
//!
//! ```
//! let policies = tipover::import::read(&["docs/example/orders.yaml"])?;
//! // Istio's `attempts: 3` counts retries.
//! assert_eq!(policies[0].attempts(), Some(4));
//! # Ok::<(), tipover::Error>(())
//! ```

mod assumptions;
mod draft;
mod from_manifests;
mod from_traces;
mod inputs;
mod inventory;
mod libraries;
mod rates;
mod record;
mod refresh;
mod system;

use std::path::Path;

pub use draft::Draft;
pub use inventory::{Dependency, Imported, Program, Unmatched};
pub use system::Import;

pub use crate::read::stack::Policy;
use crate::{Error, Files};

/// The policies in these files, whose kinds are told by their content. One that cannot be read has every value unknown,
/// and is an error only if no other can be.
pub fn read(files: &[impl AsRef<Path>]) -> Result<Vec<Policy>, Error> {
    read_in(&Files::disk(), files)
}

/// The same, with the files taken from `files`. For text, that is [`Files::in_memory`].
pub fn read_in(files: &Files, paths: &[impl AsRef<Path>]) -> Result<Vec<Policy>, Error> {
    some_given(paths)?;
    Ok(crate::read::stack::Reader::new(files, true).policies(paths)?.to_vec())
}

fn some_given<T>(paths: &[T]) -> Result<(), Error> {
    paths.first().map(drop).ok_or_else(|| Error::model("no file was given; name at least one"))
}

/// The way from a folder to a file, with forward slashes on every platform.
fn relative(file: &Path, folder: &Path) -> String {
    let [file, folder] =
        [file, &folder.join(".")].map(|path| path.canonicalize().unwrap_or_else(|_| path_clean::clean(path)));
    let way = if folder == Path::new(".") { file } else { pathdiff::diff_paths(&file, folder).unwrap_or(file) };
    path_clean::clean(way).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// The systems whose settings are read, as a list in a sentence.
pub fn systems_read() -> String {
    crate::read::stack::names_of_formats()
}
