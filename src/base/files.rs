//! The one place where the library opens a file, and where bytes become text.

use std::{
    collections::HashMap,
    fmt,
    fs::File,
    io::{self, Cursor, Read},
    panic::AssertUnwindSafe,
    path::{Path, PathBuf},
    sync::Arc,
};

use path_clean::clean;
use walkdir::{DirEntry, WalkDir};

use crate::base::{
    error::{Error, ErrorKind, Location},
    template::Template,
};

type Open = dyn Fn(&Path) -> io::Result<Box<dyn Read>> + Send + Sync;
type List = dyn Fn(&Path) -> io::Result<Vec<PathBuf>> + Send + Sync;
type Render = fn(&Files, &Template) -> io::Result<String>;

const MOST_IN_A_FOLDER: usize = 100_000;

/// Where files are read from: the disk by default, or memory, or nowhere.
///
/// A model can name other files, so read one from a stranger with [`Files::denied`]. It remembers that, and no later
/// setting can make it open a file.
///
/// ```
/// use tipover::{Files, Model};
///
/// let text = r#"(
///     services: { "db": (workers: 20, work: Exponential("20ms")) },
///     clients: { "web": (load: Poisson("700/s"), call: (to: "db", policy: [File(path: "Cargo.toml")])) },
/// )"#;
/// assert!(Model::from_text(text, &Files::denied()).is_err());
/// let files = Files::in_memory([("shop.ron", include_str!("../../models/shop.ron"))]);
/// assert_eq!(Model::from_file_in(&files, "shop.ron", ["name=mine"])?.name(), Some("mine"));
/// # Ok::<(), tipover::Error>(())
/// ```
#[derive(Clone)]
pub struct Files {
    open: Arc<AssertUnwindSafe<Box<Open>>>,
    list: Arc<AssertUnwindSafe<Box<List>>>,
    render: Render,
}

impl Default for Files {
    fn default() -> Self {
        Self::disk()
    }
}

impl Files {
    /// The files that the process can read.
    pub fn disk() -> Self {
        Self::new(|path| Ok(Box::new(File::open(path)?))).listing(|path| {
            if !path.is_dir() {
                return Ok(vec![path.to_owned()]);
            }
            let is_shown = |entry: &DirEntry| {
                let name = entry.file_name();
                entry.depth() == 0 || !name.as_encoded_bytes().starts_with(b".") && name != "node_modules"
            };
            let mut found = Vec::new();
            // WASI cannot tell whether a link leads round in a circle.
            for entry in WalkDir::new(path).follow_links(!cfg!(target_os = "wasi")).into_iter().filter_entry(is_shown) {
                match entry {
                    Ok(entry) => found.extend(entry.file_type().is_file().then(|| entry.into_path())),
                    // A link to nothing, or back to a folder that is being read, has no more files.
                    Err(error) if error.io_error().is_none_or(|cause| cause.kind() == io::ErrorKind::NotFound) => {}
                    Err(error) => return Err(error.into()),
                }
                if found.len() > MOST_IN_A_FOLDER {
                    return Err(io::Error::other(
                        "it is beyond the limit of 100,000 files; name the folders that matter",
                    ));
                }
            }
            Ok(found)
        })
    }

    /// No files at all.
    pub fn denied() -> Self {
        Self::new(|_| Err(io::Error::other("reading files is turned off here")))
    }

    /// Only these, each a path and its content.
    pub fn in_memory(files: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<[u8]>)>) -> Self {
        let files: HashMap<_, Arc<[u8]>> =
            files.into_iter().map(|(path, bytes)| (clean(path), bytes.as_ref().into())).collect();
        let paths: Vec<_> = files.keys().cloned().collect();
        Self::new(move |path| {
            Ok(Box::new(Cursor::new(files.get(&clean(path)).ok_or(io::ErrorKind::NotFound)?.clone())))
        })
        .listing(move |path| {
            let folder = clean(path);
            let inside =
                paths.iter().filter(|path| **path != folder && (path.starts_with(&folder) || folder == Path::new(".")));
            Ok(Some(Vec::from_iter(inside.cloned())).filter(|all| !all.is_empty()).unwrap_or(vec![path.to_owned()]))
        })
    }

    /// Whatever `open` gives for a path. There are no folders, unless [`Files::listing`] adds them.
    pub fn new(open: impl Fn(&Path) -> io::Result<Box<dyn Read>> + Send + Sync + 'static) -> Self {
        let list = |path: &Path| Ok(vec![path.to_owned()]);
        let render: Render = |_, _| Err(io::Error::other("nothing is rendered here; give what that prints"));
        Self {
            open: Arc::new(AssertUnwindSafe(Box::new(open))),
            list: Arc::new(AssertUnwindSafe(Box::new(list))),
            render,
        }
    }

    /// The same files in folders. `list` does the work of [`Files::list`], in any order.
    pub fn listing(self, list: impl Fn(&Path) -> io::Result<Vec<PathBuf>> + Send + Sync + 'static) -> Self {
        Self { list: Arc::new(AssertUnwindSafe(Box::new(list))), ..self }
    }

    /// The same files, of which `render` turns a chart or an overlay into manifests. Without it, one leaves the verdict unknown.
    pub fn rendering(self, render: fn(&Self, &Template) -> io::Result<String>) -> Self {
        Self { render, ..self }
    }

    /// The manifests that a template stands for.
    pub fn render(&self, template: &Template) -> io::Result<String> {
        (self.render)(self, template)
    }

    /// The files in a folder and in those below it, in order and without hidden ones or `node_modules`.
    /// Of anything else, its own path.
    pub fn list(&self, path: &Path) -> io::Result<Vec<PathBuf>> {
        let mut found = (self.list.0)(path)?;
        found.sort();
        Ok(found)
    }

    /// The bytes of a file.
    pub fn open(&self, file: &Path) -> io::Result<Box<dyn Read>> {
        (self.open.0)(file)
    }

    /// A text that is to replace a file, with Windows' line ends if that has them.
    pub(crate) fn with_line_ends_of(&self, file: &Path, text: &str) -> String {
        let mut start = Vec::new();
        let is_windows = self.open(file).and_then(|stream| stream.take(4096).read_to_end(&mut start)).is_ok()
            && start.contains(&b'\r');
        if is_windows { text.replace('\n', "\r\n") } else { text.to_owned() }
    }

    /// The text of a file of at most so many MiB.
    pub(crate) fn text(&self, file: &Path, mebibytes: usize) -> Result<String, Error> {
        let read = self.open(file).map_err(unreadable).and_then(|opened| text(opened, mebibytes));
        read.map_err(|error| error.in_file(file.display().to_string()))
    }
}

/// Where a model's files came from is no part of what it says.
impl PartialEq for Files {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Files").finish_non_exhaustive()
    }
}

pub(crate) fn unreadable(error: io::Error) -> Error {
    let message = match error.kind() {
        io::ErrorKind::NotFound => "there is no such file; check the name and the folder".to_owned(),
        io::ErrorKind::IsADirectory => "this is a folder; name a file in it".to_owned(),
        _ => format!("cannot be read: {error}"),
    };
    Error::new(ErrorKind::Io, message)
}

/// The text without a byte-order mark, and with `\n` for every line ending.
pub(crate) fn text(reader: impl Read, mebibytes: usize) -> Result<String, Error> {
    let mut bytes = Vec::new();
    reader.take((mebibytes << 20) as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() > mebibytes << 20 {
        return Err(Error::limit(format!("the file is beyond the limit of {mebibytes} MiB")));
    }
    // A mark overrules this. The first release opened UTF-16 without one, which its zero bytes give away.
    let unmarked = match bytes[..] {
        [1..=0x7F, 0, ..] => encoding_rs::UTF_16LE,
        [0, 1..=0x7F, ..] => encoding_rs::UTF_16BE,
        _ => encoding_rs::UTF_8,
    };
    let (text, _, is_damaged) = unmarked.decode(&bytes);
    if is_damaged {
        return Err(Error::syntax("this is not UTF-8 or UTF-16 text; save the file as UTF-8")
            .located(text.find('\u{fffd}').map(|at| Location::at(&text, at, 1))));
    }
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}
