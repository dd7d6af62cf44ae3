//! What lies beside a team's configuration: source code, lists of dependencies, Dockerfiles and Procfiles.
//!
//! Code is never interpreted. A line that names a timeout, a retry or a pool is only evidence.

mod dockerfile;
mod expression;
mod launch;
mod mentions;
mod program;

use std::path::{Path, PathBuf};

pub(crate) use expression::Reading;
pub(crate) use launch::{Launched, flag_values};
pub(crate) use program::{Evidence, Program};

use super::runtimes::{Language, Library, SERVERS};
use crate::{Files, model::Quote};

/// In MiB. Anything larger was generated.
const LARGEST_FILE: usize = 1;
/// Folders that have nobody's own code, or none that runs in production.
const SKIPPED: &str =
    "node_modules vendor venv site-packages __pycache__ target dist obj test tests __tests__ spec e2e testdata";
const DEPENDENCY_LISTS: &str = "package.json package-lock.json yarn.lock pnpm-lock.yaml pyproject.toml poetry.lock uv.lock Pipfile \
    go.mod Gemfile Gemfile.lock pom.xml build.gradle build.gradle.kts";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Source(Language),
    Dependencies,
    Dockerfile,
    Procfile,
    Script,
    /// Of a server, such as `uwsgi.ini`, or a `.env`.
    Settings,
    /// A description of infrastructure that is not read, by the name of its tool.
    Infrastructure(&'static str),
}

pub(crate) struct CodeFile {
    pub path: PathBuf,
    pub kind: Kind,
    /// Empty if it is source code with nothing of interest.
    pub text: String,
    /// The known libraries that it imports or lists.
    pub libraries: Vec<&'static Library>,
    /// The lines that may set a time, attempts or concurrency.
    pub mentions: Vec<Quote>,
}

impl Kind {
    /// `inside` is the file's path below the folder that was given.
    pub fn of(inside: &Path) -> Option<Self> {
        let is_among = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
        let name = inside.file_name()?.to_str()?;
        let is_a_test = name.starts_with("test_")
            || ["_test.", ".test.", ".spec.", ".min.", ".d.ts"].iter().any(|mark| name.contains(mark));
        if is_a_test || is_in_a_skipped_folder(inside) {
            return None;
        }
        Some(match name.rsplit_once('.').map_or("", |(_, ending)| ending) {
            _ if is_among(DEPENDENCY_LISTS, name) => Self::Dependencies,
            "txt" if name.starts_with("requirements") => Self::Dependencies,
            "csproj" => Self::Dependencies,
            ending if name.starts_with("Dockerfile") || name == "Containerfile" || ending == "Dockerfile" => {
                Self::Dockerfile
            }
            _ if name == "Procfile" => Self::Procfile,
            "sh" => Self::Script,
            "ini" | "conf" if SERVERS.iter().any(|server| server.files.contains(&name)) => Self::Settings,
            "tf" | "tfvars" => Self::Infrastructure("Terraform"),
            "nomad" | "hcl" => Self::Infrastructure("Nomad or HCL"),
            "jsonnet" | "libsonnet" => Self::Infrastructure("Jsonnet"),
            "bicep" => Self::Infrastructure("Bicep"),
            "cue" => Self::Infrastructure("CUE"),
            ending => Self::Source(Language::of_ending(ending)?),
        })
    }
}

fn is_in_a_skipped_folder(inside: &Path) -> bool {
    let mut folders = inside.parent().into_iter().flatten();
    folders.any(|folder| SKIPPED.split(' ').any(|skipped| folder == skipped))
}

/// The `.env` files that the programs among this code may load. They are hidden, so no listing has them.
pub(crate) fn env_files(files: &Files, code: &[CodeFile]) -> Vec<CodeFile> {
    let sources = code.iter().filter(|file| matches!(file.kind, Kind::Source(_)));
    let folders = std::collections::BTreeSet::from_iter(sources.filter_map(|file| file.path.parent()));
    let is_outermost =
        |folder: &&&Path| !folder.ancestors().skip(1).any(|above| folders.contains(above) && above != Path::new(""));
    let lists = code.iter().filter(|file| file.kind == Kind::Dependencies).filter_map(|file| file.path.parent());
    let roots = std::collections::BTreeSet::from_iter(folders.iter().filter(is_outermost).copied().chain(lists));
    roots.into_iter().filter_map(|root| CodeFile::read(files, &root.join(".env"), Kind::Settings)).collect()
}

impl CodeFile {
    /// `None` if it is too large, or no text.
    pub fn read(files: &Files, path: &Path, kind: Kind) -> Option<Self> {
        let most = if kind == Kind::Dependencies { 16 * LARGEST_FILE } else { LARGEST_FILE };
        let mut text = files.text(path, most).ok()?;
        let path = path_clean::clean(path);
        let libraries = mentions::libraries_in(&text, kind, &path);
        let mentions = mentions::lines_in(&text, kind, &path, &libraries);
        if matches!(kind, Kind::Source(_)) && mentions.is_empty() {
            text = String::new();
        }
        Some(Self { path, kind, text, libraries, mentions })
    }

    pub fn name(&self) -> &str {
        self.path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    /// Each line that is no comment, with its place.
    fn lines(&self) -> impl Iterator<Item = Quote> {
        mentions::code_lines(&self.text, &self.path)
    }

    /// The major version that it gives a package, if it is a list of dependencies.
    pub fn major_version(&self, package: &str) -> Option<u64> {
        mentions::major_version(&self.text, package).filter(|_| self.kind == Kind::Dependencies)
    }
}
