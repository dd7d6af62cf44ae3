//! The files of a repository as they were at a revision. The working tree is not touched.

use std::{
    collections::BTreeMap,
    io::{self, Cursor},
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
};

use tipover::Files;

use crate::{diagnostic::BadInput, files};

/// The modes that `git ls-tree` gives.
const LINK: &str = "120000";
const SUBMODULE: &str = "160000";
/// Links that lead on for longer than this go round in a circle, as Linux has it.
const MOST_LINKS: usize = 40;

fn git(folder: &Path, arguments: &[&str]) -> io::Result<Vec<u8>> {
    let mut command = Command::new("git");
    // A hook sets these for its own repository, which a submodule is not.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(variable);
    }
    let done = command.arg("-C").arg(folder).args(arguments).output()?;
    let complaint =
        || io::Error::other(String::from_utf8_lossy(&done.stderr).lines().next().unwrap_or("git failed").to_owned());
    if done.status.success() { Ok(done.stdout) } else { Err(complaint()) }
}

/// The top of the repository or the submodule that a path is in.
fn top_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

/// A repository at one commit, with its submodules at theirs. A file that git does not keep is as it is now.
#[derive(Clone)]
pub struct Revision {
    root: PathBuf,
    entries: Arc<BTreeMap<PathBuf, Entry>>,
    /// The submodules whose commit is not at hand.
    unfetched: Vec<PathBuf>,
    /// The folders whose files have been asked for.
    listed: Arc<Mutex<Vec<PathBuf>>>,
}

struct Entry {
    is_link: bool,
    /// The repository or submodule that has its object.
    repository: Arc<Path>,
    object: String,
}

impl Entry {
    fn content(&self) -> io::Result<Vec<u8>> {
        git(&self.repository, &["cat-file", "blob", &self.object])
    }
}

impl Revision {
    /// Of the repository that `model` is in.
    pub fn open(name: &str, model: &Path) -> Result<Self, BadInput> {
        let folder = files::folder_of(model).canonicalize().unwrap_or_default();
        let root = top_of(&folder).ok_or_else(|| {
            BadInput::Plain(format!("{} is in no git repository; give two models in place of --base", model.display()))
        })?;
        let mut revision =
            Self { root: root.to_owned(), entries: Arc::default(), unfetched: Vec::new(), listed: Arc::default() };
        let commit = match git(root, &["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")]) {
            Ok(commit) => String::from_utf8_lossy(&commit).trim().to_owned(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Err(BadInput::Plain("--base needs git, which is not on the PATH".to_owned()));
            }
            // Before the first commit, HEAD names a branch that has none.
            Err(_) if name == "HEAD" && git(root, &["symbolic-ref", "HEAD"]).is_ok() => return Ok(revision),
            Err(error) => {
                return Err(BadInput::Plain(format!("git has no revision {name} ({error}); in CI, fetch it first")));
            }
        };
        let mut entries = BTreeMap::new();
        revision.read_tree(root.into(), &commit, &mut entries).map_err(|error| BadInput::Plain(error.to_string()))?;
        Ok(Self { entries: Arc::new(entries), ..revision })
    }

    fn read_tree(
        &mut self,
        repository: Arc<Path>,
        commit: &str,
        entries: &mut BTreeMap<PathBuf, Entry>,
    ) -> io::Result<()> {
        let listing = git(&repository, &["ls-tree", "-r", "-z", commit])?;
        for line in String::from_utf8_lossy(&listing).split('\0') {
            let Some((about, name)) = line.split_once('\t') else { continue };
            let [mode, _, object] = about.split(' ').collect::<Vec<_>>()[..] else { continue };
            let path = repository.join(name);
            if mode != SUBMODULE {
                entries.insert(
                    path,
                    Entry { is_link: mode == LINK, repository: repository.clone(), object: object.to_owned() },
                );
            } else if !path.join(".git").exists() || self.read_tree(path.as_path().into(), object, entries).is_err() {
                self.unfetched.push(path);
            }
        }
        Ok(())
    }

    pub fn files(&self) -> Files {
        let to_open = self.clone();
        let to_list = self.clone();
        Files::new(move |path| to_open.read(path)).listing(move |path| to_list.list(path)).rendering(crate::render::run)
    }

    /// Those that the working tree no longer has, from the current folder.
    pub fn removed_files(&self) -> Vec<PathBuf> {
        let here = Path::new(".").canonicalize().unwrap_or_default();
        let removed = self.entries.keys().filter(|path| !path.exists());
        removed.map(|path| path.strip_prefix(&here).unwrap_or(path).to_owned()).collect()
    }

    /// The submodules in the folders that have been listed which are not at hand, at this revision or at `later`.
    pub fn missing_submodules(&self, later: &Self) -> Vec<PathBuf> {
        let listed = self.listed.lock().map(|listed| listed.clone()).unwrap_or_default();
        let mut missing: Vec<&PathBuf> = self.unfetched.iter().chain(&later.unfetched).collect();
        missing.retain(|submodule| listed.iter().any(|folder| submodule.starts_with(folder)));
        missing.sort();
        missing.dedup();
        missing.into_iter().map(|path| path.strip_prefix(&self.root).unwrap_or(path).to_owned()).collect()
    }

    /// Why git cannot say what a file was, if it cannot. That follows the file's name in a sentence.
    pub fn why_unknown(&self, file: &Path) -> Option<&'static str> {
        let path = self.resolve(file).ok()?;
        if self.entries.contains_key(&path) {
            return None;
        }
        // A link that the revision has not may lead out of the repository.
        let path = path.canonicalize().unwrap_or(path);
        if !path.starts_with(&self.root) {
            Some("is outside the repository")
        } else if self.unfetched.iter().any(|submodule| path.starts_with(submodule)) {
            Some("is in a submodule whose earlier commit has not been fetched")
        } else {
            git(top_of(&path)?, &["check-ignore", "--quiet", "--", &path.to_string_lossy()])
                .ok()
                .map(|_| "is ignored by git")
        }
    }

    /// With links followed: those in the repository as they were, and those on the way to it as they are.
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let mut path = path_clean::clean(std::path::absolute(path)?);
        let top = path.ancestors().find(|folder| folder.canonicalize().is_ok_and(|folder| folder == self.root));
        if let Some(inside) = top.and_then(|top| path.strip_prefix(top).ok()) {
            path = self.root.join(inside);
        }
        for _ in 0..MOST_LINKS {
            let link =
                path.ancestors().find_map(|link| Some((link, self.entries.get(link).filter(|entry| entry.is_link)?)));
            let Some((link, entry)) = link else { break };
            let target = String::from_utf8_lossy(&entry.content()?).into_owned();
            path =
                path_clean::clean(files::folder_of(link).join(target).join(path.strip_prefix(link).unwrap_or(&path)));
        }
        Ok(path)
    }

    fn read(&self, given: &Path) -> io::Result<Box<dyn io::Read>> {
        let path = self.resolve(given)?;
        match self.entries.get(&path) {
            Some(entry) => Ok(Box::new(Cursor::new(entry.content()?))),
            None if self.why_unknown(given).is_some() => Files::disk().open(&path),
            None => Err(io::ErrorKind::NotFound.into()),
        }
    }

    fn list(&self, given: &Path) -> io::Result<Vec<PathBuf>> {
        let folder = self.resolve(given)?;
        if !folder.starts_with(&self.root) {
            return Files::disk().list(given);
        }
        if let Ok(mut listed) = self.listed.lock() {
            listed.push(folder.clone());
        }
        let mut found = self.unkept_in(given, &folder)?;
        let inside = self.entries.range(folder.clone()..).take_while(|(path, _)| path.starts_with(&folder));
        for (path, entry) in inside.filter(|(path, _)| **path != folder) {
            let rest = path.strip_prefix(&folder).unwrap_or(path);
            if rest.iter().any(|name| name.as_encoded_bytes().starts_with(b".") || name == "node_modules") {
                continue;
            }
            let target = if entry.is_link { self.resolve(path)? } else { path.clone() };
            let is_a_folder = !self.entries.contains_key(&target) && !folder.starts_with(&target);
            if is_a_folder && given.components().count() < MOST_LINKS {
                found.extend(self.list(&given.join(rest))?);
            } else {
                found.push(given.join(rest));
            }
        }
        Ok(if found.is_empty() { vec![given.to_owned()] } else { found })
    }

    /// The files that are now in a folder, of which git cannot say what they were.
    fn unkept_in(&self, given: &Path, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let Some(top) = top_of(folder).filter(|_| folder.is_dir()) else { return Ok(Vec::new()) };
        let within = folder.to_string_lossy();
        let listing =
            git(top, &["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory", "--", &within])?;
        let listing = String::from_utf8_lossy(&listing);
        let mut unkept: Vec<PathBuf> = listing.split_terminator('\0').map(|name| top.join(name)).collect();
        unkept.extend(self.unfetched.iter().cloned());
        let mut files = Files::disk().list(given)?;
        files.retain(|file| {
            let path = folder.join(file.strip_prefix(given).unwrap_or(file));
            unkept.iter().any(|start| path.starts_with(start)) && !self.entries.contains_key(&path)
        });
        Ok(files)
    }
}
