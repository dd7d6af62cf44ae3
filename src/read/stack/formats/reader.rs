//! Reads configuration files and folders, and tells their kinds by their content.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
    rc::Rc,
};

use super::{
    FORMATS, Owners,
    compose::{self, Choice},
    format::Reads,
    istio,
    kubernetes::{WORKLOADS, of_kind},
    listing::{Listed, Listing},
    marks::{self, Marked},
    names_of_formats, nginx, review, signs,
    source::Source,
    spring, templates,
    tree::Node,
    unread, workloads,
};
use crate::{
    Error, ErrorKind, Files,
    model::{Quote, UnreadSetting},
    read::stack::{
        Build, Deployment, Policy, Workload,
        code::{CodeFile, env_files},
    },
};

/// Reads each file once, and each list of files once.
pub(crate) struct Reader<'a> {
    files: &'a Files,
    /// Whether the user named the files. A model can name any, so one that is not configuration is not quoted.
    may_quote: bool,
    sources: HashMap<String, (String, Source)>,
    found: HashMap<Vec<PathBuf>, Rc<[Policy]>>,
    marked: Marked,
}

impl<'a> Reader<'a> {
    pub fn new(files: &'a Files, may_quote: bool) -> Self {
        Self { files, may_quote, sources: HashMap::new(), found: HashMap::new(), marked: Marked::default() }
    }

    /// Files are read together, since a route in one can have its limits in another.
    pub fn policies(&mut self, paths: &[impl AsRef<Path>]) -> Result<Rc<[Policy]>, Error> {
        let paths = indexmap::IndexSet::<PathBuf>::from_iter(paths.iter().map(|path| path.as_ref().to_owned()));
        let paths = Vec::from_iter(paths);
        if let Some(found) = self.found.get(&paths) {
            return Ok(found.clone());
        }
        let (found, all) = self.read(&paths)?;
        self.some_in(&found.policies, &paths, &all)?;
        Ok(self.found.entry(paths).or_insert(found.policies.into()).clone())
    }

    /// All that these files and folders say. `is_other` tells the files that are something else, such as traces.
    pub fn deployment(
        &mut self,
        paths: &[impl AsRef<Path>],
        is_other: impl Fn(&Path) -> bool,
    ) -> Result<Deployment, Error> {
        let listing = Listing::new(self.files, &Vec::from_iter(paths.iter().map(AsRef::as_ref)), &is_other)?;
        let named = listing.named();
        let mut rendered = templates::render(self.files, &listing.all(), &named);
        let mut files = Vec::new();
        let mut code = Vec::new();
        let mut used = BTreeSet::new();
        for (clean, listed) in &listing.entries {
            let is_used = match listed.code {
                _ if rendered.inputs.contains(clean) && listed.code.is_none() => true,
                Some(kind) => CodeFile::read(self.files, clean, kind).map(|file| code.push(file)).is_some(),
                None => self.is_configuration(listed)?.then(|| files.push(listed.path.clone())).is_some(),
            };
            used.extend(listed.within.iter().filter(|_| is_used));
        }
        for (name, text) in std::mem::take(&mut rendered.texts) {
            let source =
                Source::new(&name, &text).map_err(|error| self.discreet(quoting(error, &text)).in_file(&name))?;
            files.push(PathBuf::from(&name));
            self.sources.insert(name, (text, source));
        }
        let mut others = Deployment::default();
        self.translate_compose(&files, &named, &mut others)?;
        let (found, all) = self.read(&files)?;
        rendered.doubt_if_installed_otherwise(&all.documents);
        others.doubts.extend(rendered.doubts);
        others.inputs.extend(rendered.kept);
        code.extend(env_files(self.files, &code));
        others.not_read.extend(unread::other_tools(&all.documents, &code));
        let Deployment { inputs, doubts, builds, not_read, .. } = others;
        Ok(Deployment { used: used.into_iter().collect(), files, code, inputs, doubts, builds, not_read, ..found })
    }

    /// Reads it, if so. What is not ours need not be readable.
    fn is_configuration(&mut self, listed: &Listed) -> Result<bool, Error> {
        if !listed.may_be_configuration {
            return Ok(false);
        }
        let file = &listed.path;
        let is_foreign = |files: &Files| {
            !files.text(file, 64).is_ok_and(|text| signs::may_matter(&text))
                && !spring::is_named_so(&file.file_name().unwrap_or_default().to_string_lossy())
        };
        match self.source(file).map(drop) {
            Err(error) if !listed.is_named && error.kind() == ErrorKind::Syntax && is_foreign(self.files) => Ok(false),
            read => read.map(|()| true),
        }
    }

    /// Puts objects in the place of the Compose files among `files`, and what else those say into `found`.
    fn translate_compose(&mut self, files: &[PathBuf], named: &[PathBuf], found: &mut Deployment) -> Result<(), Error> {
        let sources = files.iter().filter_map(|file| self.sources.get(&file.display().to_string()));
        let documents: Vec<Node> = sources.flat_map(|(_, source)| source.documents.clone()).collect();
        let has_manifests = WORKLOADS.iter().any(|kind| of_kind(&documents, kind).next().is_some());
        for Choice { used, left_out, is_named } in compose::choose(&documents, named) {
            let project = compose::read(self.files, &used).map_err(|error| self.placed(error))?;
            for document in used.iter().chain(&left_out) {
                self.sources.insert(document.file.to_string(), Default::default());
            }
            let Some(file) = used.first().map(|first| first.file.to_string()) else { continue };
            if has_manifests && !is_named {
                // It still says where each service's code is.
                let folder_only =
                    |(name, build): (String, Build)| (name, Build { dockerfile: None, target: None, ..build });
                found.builds.extend(project.builds.into_iter().map(folder_only));
                found
                    .not_read
                    .push(format!("{file} is not read, since there are manifests; give it by name if it is deployed"));
                continue;
            }
            if let Some(other) = left_out.first().filter(|_| !is_named) {
                found.doubts.push(format!(
                    "{} may be deployed; add the Compose files that are to the sources by name, or {file} if it is the only one",
                    other.file
                ));
            }
            found.builds.extend(project.builds);
            found.doubts.extend(project.doubts);
            found.inputs.extend(project.files);
            self.sources.insert(file, (String::new(), Source { documents: project.objects, ..Source::default() }));
        }
        Ok(())
    }

    /// Notes values that the model has taken from a launch, or that it is bound to.
    pub fn note_taken(&mut self, values: &[Quote]) {
        self.marked.read.extend(values.iter().map(|value| marks::of_quote(value, &value.text)));
    }

    /// Notes that the model uses a policy, or a workload's notes.
    pub fn note_acting(&mut self, policy: &Policy) {
        self.marked.add_acting(policy);
    }

    /// What may matter in all the files so far, and was not read.
    pub fn unread(&self, owners: &Owners, code: &[CodeFile]) -> Vec<UnreadSetting> {
        let mut files: Vec<_> =
            self.sources.iter().map(|(file, (text, source))| (file.as_str(), text.as_str(), source)).collect();
        files.sort_by_key(|&(file, ..)| file);
        [unread::all(&files, &self.marked, owners), unread::in_code(code, &self.marked)].concat()
    }

    /// Refuses files from which nothing could be read.
    pub fn refuse_empty(&self, found: &Deployment, paths: &[PathBuf]) -> Result<(), Error> {
        match found.workloads.iter().map(|workload| &workload.notes.fault).min_by_key(|fault| fault.is_some()) {
            Some(None) => Ok(()),
            Some(Some(fault)) if found.policies.is_empty() => Err(self.placed(fault.clone())),
            None if found.policies.is_empty() && !(found.doubts.is_empty() && found.not_read.is_empty()) => {
                Err(Error::syntax([&found.doubts[..], &found.not_read].concat().join("; ")))
            }
            _ => self.some_in(&found.policies, paths, &Source::default()),
        }
    }

    fn some_in(&self, policies: &[Policy], paths: &[PathBuf], all: &Source) -> Result<(), Error> {
        if policies.iter().any(|policy| policy.fault.is_none()) {
            return Ok(());
        }
        let names = Vec::from_iter(paths.iter().map(|path| path.display().to_string())).join(", ");
        let fault = policies
            .first()
            .and_then(|policy| policy.fault.clone())
            .or(all.broken.first().map(|broken| broken.fault.clone()));
        let nothing = format!("no timeout or retry policy is in this; it reads {}", names_of_formats());
        Err(fault.map_or(Error::syntax(nothing).in_file(names), |fault| self.placed(fault)))
    }

    fn read(&mut self, paths: &[PathBuf]) -> Result<(Deployment, Source), Error> {
        let mut all = Source::default();
        for path in paths {
            all.extend(self.source(path)?);
        }
        let (mut found, programs) = workloads::read(&all.documents, &all.broken);
        let map_at =
            |file: &str, line: usize| self.sources.get(file).and_then(|(_, source)| source.config_map_at(line));
        let owners = |file: &str, line: usize| map_at(file, line).map(|map| programs.using(map)).unwrap_or_default();
        let mut policies = nginx::policies(&all.nginx).map_err(|error| self.placed(error))?;
        policies.extend(spring::read(&all.spring, &programs, &owners, &mut found.workloads));
        for format in FORMATS {
            if let Reads::Documents(read) = format.reads {
                policies.extend(read(&all.documents));
            }
        }
        found.defaults = istio::defaults(&all.documents);
        policies.append(&mut all.policies);
        for policy in &mut policies {
            policy.is_of_a_later_kind |= map_at(policy.file(), policy.line()).is_some();
            policy.scope.owners.extend(owners(policy.file(), policy.line()));
            let file = path_clean::clean(policy.file());
            let mounting =
                found.workloads.iter().filter(|workload| workload.mounts.iter().any(|mount| file.starts_with(mount)));
            policy.scope.owners.extend(mounting.map(Workload::address));
            let running = found.workloads.iter().filter(|workload| policy.pool.is_some() && workload.has(policy));
            policy.copies =
                running.filter_map(|workload| workload.count("instances")).fold(0, u64::saturating_add).max(1);
        }
        review::review(&mut policies);
        for policy in
            policies.iter().chain(&found.defaults).chain(found.workloads.iter().map(|workload| &workload.notes))
        {
            self.marked.add(policy);
        }
        Ok((Deployment { policies, ..found }, all))
    }

    fn source(&mut self, path: &Path) -> Result<&Source, Error> {
        let name = path.display().to_string();
        if !self.sources.contains_key(&name) {
            let read = self.files.text(path, 64).and_then(|text| {
                let source = Source::new(&name, &text).map_err(|error| quoting(error, &text))?;
                Ok((text, source))
            });
            self.sources.insert(name.clone(), read.map_err(|error| self.discreet(error).in_file(&name))?);
        }
        Ok(&self.sources[&name].1)
    }

    fn discreet(&self, error: Error) -> Error {
        let line = error.location().map_or(String::new(), |at| format!(" at line {}", at.line()));
        match error.kind() {
            _ if self.may_quote => error,
            ErrorKind::Syntax => {
                Error::syntax(format!("this cannot be read as configuration{line}; import it to see why"))
            }
            _ => error.located(None),
        }
    }

    /// With the text of its line.
    pub fn placed(&self, error: Error) -> Error {
        match error.file().and_then(|file| self.sources.get(file)) {
            Some((text, _)) => quoting(error, text),
            None => error,
        }
    }
}

/// With the text of its line, unless that may be a secret.
fn quoting(error: Error, text: &str) -> Error {
    let line = error.location().and_then(|at| text.lines().nth(at.line() - 1)).unwrap_or_default().to_lowercase();
    let is_private =
        ["passw", "secret", "token", "credential", "auth", "key", "://"].iter().any(|word| line.contains(word));
    if is_private || text.contains("Secret") { error } else { error.on_line_of(text) }
}
