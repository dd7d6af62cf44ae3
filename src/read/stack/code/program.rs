//! One service's program: how it is launched, where its code is, and which libraries that uses.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

use indexmap::{IndexMap, IndexSet};
use regex::Regex;

use super::{
    CodeFile, Kind, Reading, dockerfile,
    expression::{Expression, unit_named},
    mentions,
};
use crate::{
    model::Quote,
    read::{
        pattern,
        stack::{
            Container, Deployment,
            runtimes::{Aspect, LIBRARIES, Language, Library, LibrarySetting, Protocol},
        },
        traces::Signs,
    },
};

#[derive(Default)]
pub(crate) struct Program<'a> {
    pub image: Option<String>,
    /// With shells' strings split into words, and variables not yet put in.
    pub command: Vec<Quote>,
    /// One that has no value here comes from a secret, or from outside.
    pub variables: IndexMap<String, Option<Quote>>,
    /// If its container also gets variables that are not in the sources, those that it surely has as they are here.
    sure_variables: Option<IndexSet<String>>,
    /// Whether its command is from one of several Dockerfiles, of which any may be built.
    pub is_command_in_doubt: bool,
    /// Where its container has something of the host or the cluster in place of its own files.
    pub mounted_at: Vec<String>,
    pub folder: Option<PathBuf>,
    /// Those in that.
    pub files: Vec<&'a CodeFile>,
    pub signs: Signs,
}

/// Something that may decide an aspect of a call.
#[derive(Clone)]
pub(crate) struct Evidence {
    pub aspect: Aspect,
    pub reading: Reading,
    pub unit: Option<&'static str>,
    /// The line of code, if it is not only a variable's name.
    pub line: Option<Quote>,
}

impl<'a> Program<'a> {
    /// `names` are all that its service goes by. If it `is_alone`, any one folder of code is its own.
    pub fn new(found: &'a Deployment, names: &[&str], container: Option<&Container>, is_alone: bool) -> Self {
        let container = container.cloned().unwrap_or_default();
        let build = names.iter().find_map(|name| found.builds.get(*name));
        let of_image = container.image.as_deref().and_then(|image| image.rsplit('/').next());
        let folder = build.map(|build| build.context.clone()).or_else(|| {
            let named = folder_named(&found.code, &Vec::from_iter(names.iter().copied().chain(of_image)));
            named.or_else(|| only_project(&found.code).filter(|_| is_alone))
        });
        let is_inside = |file: &&CodeFile| {
            let folder = folder.as_deref();
            folder.is_some_and(|folder| folder == Path::new(".") || file.path.starts_with(folder))
        };
        let mut files: Vec<&CodeFile> = found.code.iter().filter(is_inside).collect();
        files.sort_by_key(|file| (file.path.components().count(), file.name().len()));
        let named = build.and_then(|build| build.dockerfile.as_ref());
        let dockerfiles: Vec<&CodeFile> = match named {
            Some(named) => found.code.iter().filter(|file| file.path == *named).collect(),
            None => files.iter().copied().filter(|file| file.kind == Kind::Dockerfile).collect(),
        };
        let is_command_in_doubt =
            dockerfiles.len() > 1 && container.entrypoint.is_empty() && container.arguments.is_empty();
        let target = build.and_then(|build| build.target.as_deref());
        let image = dockerfiles.first().map(|file| dockerfile::image(file, target)).unwrap_or_default();
        // A container's own entrypoint also does away with the image's command.
        let mut command = match (container.entrypoint.is_empty(), container.arguments.is_empty()) {
            (true, true) => [image.entrypoint, image.command].concat(),
            (true, false) => [image.entrypoint, container.arguments].concat(),
            (false, _) => [container.entrypoint, container.arguments].concat(),
        };
        if let Some(procfile) = files.iter().find(|file| file.kind == Kind::Procfile).filter(|_| command.is_empty()) {
            command = dockerfile::procfile_command(procfile, names.first().unwrap_or(&""));
        }
        // Nothing shows whether the program loads its `.env`, which never wins over a variable that is set.
        let mut variables = files
            .iter()
            .find(|file| file.name() == ".env")
            .map(|file| dockerfile::assignments(file))
            .unwrap_or_default();
        let sure_variables = (container.has_unseen_variables || !variables.is_empty()).then(|| {
            let of_image = image.variables.keys().filter(|_| !container.has_unseen_variables);
            container.variables.keys().chain(of_image).cloned().collect()
        });
        variables.extend(image.variables);
        variables.extend(container.variables);
        let mut program = Self {
            image: container.image,
            variables,
            sure_variables,
            is_command_in_doubt,
            mounted_at: container.mounted_at,
            folder,
            files,
            ..Self::default()
        };
        for word in command {
            program.add_to_command(word);
        }
        program
    }

    /// The string after `sh -c` goes in as its words, and a script as the command that it ends in.
    fn add_to_command(&mut self, given: Quote) {
        let words = if given.text.contains([' ', '\n']) { dockerfile::split(&given) } else { vec![given] };
        if dockerfile::includes_a_script(&words) {
            self.sure_variables = Some(IndexSet::new());
        }
        for word in words {
            let script = self.file_at(&word.text).filter(|file| file.kind == Kind::Script).and_then(dockerfile::script);
            let Some(dockerfile::Script { command, assignments, includes_another }) = script else {
                self.command.push(word);
                continue;
            };
            for (name, value) in &assignments {
                let is_the_only = assignments.iter().filter(|(other, _)| other == name).count() == 1;
                let value = self.reading_of(value).value().filter(|_| is_the_only).cloned();
                self.variables.insert(name.clone(), value);
            }
            if includes_another {
                self.sure_variables = Some(IndexSet::new());
            }
            self.command.extend(command);
        }
    }

    /// The one file of its own that a path in its container can mean: that whose path has the longest end in common with it.
    pub fn file_at(&self, path: &str) -> Option<&'a CodeFile> {
        let in_common = |file: &CodeFile| {
            file.path.iter().rev().zip(Path::new(path).iter().rev()).take_while(|(a, b)| a == b).count()
        };
        let longest = self.files.iter().map(|file| in_common(file)).max().filter(|&parts| parts > 0)?;
        let mut best = self.files.iter().copied().filter(|file| in_common(file) == longest);
        best.next().filter(|_| best.next().is_none())
    }

    /// Whether no variable from outside the sources could take the place of a value.
    pub fn is_sure_of(&self, reading: &Reading) -> bool {
        let Some(sure) = &self.sure_variables else { return true };
        match reading {
            Reading::Variable { name, .. } => sure.contains(name),
            Reading::Literal { line, .. } => !line.text.contains('$') && !line.text.to_lowercase().contains("env"),
            Reading::Open(_) => false,
        }
    }

    /// A word with `$NAME`, `${NAME:-default}` or `$(NAME)` in place of the whole of it.
    pub fn reading_of(&self, word: &Quote) -> Reading {
        static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\$[{(]?(\w+)(?::?[-=]([^}]*))?[})]?$"));
        let as_written = |text: &str| {
            let value = Quote { text: text.to_owned(), ..word.clone() };
            Reading::Literal { value, line: word.clone(), start: 0 }
        };
        let Some(reference) = REFERENCE.captures(&word.text) else { return as_written(&word.text) };
        match (self.variables.get(&reference[1]), reference.get(2)) {
            (Some(Some(value)), _) => Reading::Variable { name: reference[1].to_owned(), value: value.clone() },
            (None, Some(default)) => as_written(default.as_str()),
            _ => Reading::Open(word.clone()),
        }
    }

    /// That of its spans, or of most of its code.
    pub fn language(&self) -> Option<Language> {
        let of_file = |file: &&CodeFile| match file.kind {
            Kind::Source(language) => Some(language),
            Kind::Dependencies => Some(mentions::language_of_list(&file.path)),
            _ => None,
        };
        let mut all: Vec<Language> = self.files.iter().filter_map(of_file).collect();
        all.sort_unstable();
        let commonest = all.chunk_by(|a, b| a == b).max_by_key(|same| same.len()).map(|same| same[0]);
        self.signs.language.as_deref().and_then(Language::in_telemetry).or(commonest)
    }

    pub fn lists(&self, package: &str) -> bool {
        self.files.iter().any(|file| file.kind == Kind::Dependencies && mentions::lists(&file.text, package))
    }

    /// Those that it may call a service with. Of a library whose version is not known, there is a row for each.
    pub fn libraries(&self, protocol: Protocol) -> Vec<&'static Library> {
        let language = self.language();
        // Elsewhere a framework brings libraries that the code never names.
        let goes_by_imports = matches!(language, Some(Language::Python | Language::Node | Language::Go))
            && self.files.iter().any(|file| Some(file.kind) == language.map(Kind::Source));
        let files = || self.files.iter().filter(|file| !goes_by_imports || file.kind != Kind::Dependencies);
        let is_used = |library: &Library| {
            let in_spans = library.scope.is_some_and(|end| self.signs.scopes.iter().any(|scope| scope.ends_with(end)))
                || library.agent.is_some_and(|start| self.signs.agents.iter().any(|agent| agent.starts_with(start)));
            let in_files = files().flat_map(|file| &file.libraries).any(|used| std::ptr::eq(*used, library));
            (in_spans || in_files) && language.is_none_or(|language| language == library.language)
        };
        let has_its_version = |library: &Library| {
            let version = self.files.iter().find_map(|file| file.major_version(library.package));
            version.is_none_or(|version| library.versions.contains(&version))
        };
        LIBRARIES
            .iter()
            .filter(|library| library.speaks == protocol && is_used(library) && has_its_version(library))
            .collect()
    }

    /// The lines that give one of these libraries' settings. If any lie near the callee's name, only those.
    pub fn evidence_in_code(&self, libraries: &[&'static Library], field: &str, callee: &str) -> Vec<Evidence> {
        /// So many lines above or below a setting may say whom it is for.
        const NEAR: usize = 6;
        let mut all = Vec::new();
        let mut near_the_name = Vec::new();
        for file in self.files.iter().filter(|file| matches!(file.kind, Kind::Source(_))) {
            let used = libraries.iter().filter(|library| file.libraries.iter().any(|other| other.name == library.name));
            let settings: Vec<&LibrarySetting> =
                used.flat_map(|library| library.settings).filter(|setting| setting.aspect.field() == field).collect();
            for line in &file.mentions {
                let evidence = self.evidence_in(line, &settings);
                let around = file.text.lines().skip(line.line.saturating_sub(NEAR + 1)).take(2 * NEAR + 1);
                if !evidence.is_empty()
                    && around.chain([file.name()]).any(|text| letters(text).contains(&letters(callee)))
                {
                    near_the_name.extend(evidence.clone());
                }
                all.extend(evidence);
            }
        }
        if near_the_name.is_empty() { all } else { near_the_name }
    }

    /// Of several matches on a line, as in `timeout: { request: 500 }`, those that have a value count.
    fn evidence_in(&self, line: &Quote, settings: &[&LibrarySetting]) -> Vec<Evidence> {
        let mut found = Vec::new();
        for setting in settings {
            for before in setting.pattern().find_iter(&line.text) {
                let rest = line.text[before.end()..].trim();
                // What it is given goes on below, where it has a line of its own.
                if rest.is_empty() || rest.ends_with(['{', '(']) && !rest.contains(',') {
                    continue;
                }
                let Expression { reading, unit } = self.expression(line, before.end());
                let unit = setting.aspect.unit().map(|usual| unit.unwrap_or(usual));
                found.push(Evidence { aspect: setting.aspect, reading, unit, line: Some(line.clone()) });
            }
        }
        if found.iter().any(|evidence| evidence.reading.value().is_some()) {
            found.retain(|evidence| evidence.reading.value().is_some());
        }
        found
    }

    /// The lines that give a count of attempts in any way at all, such as in a loop or to a library that is not known.
    pub fn retrying_lines(&self) -> Vec<(&Quote, u64)> {
        let value_of = |name: &str| {
            let of_variable = self.variables.get(name.rsplit('.').next()?).and_then(Option::as_ref);
            of_variable.cloned().or_else(|| self.constant(name))?.text.parse().ok()
        };
        let lines =
            self.files.iter().filter(|file| matches!(file.kind, Kind::Source(_))).flat_map(|file| &file.mentions);
        lines.filter_map(|line| Some((line, mentions::attempts_on(&line.text, &value_of)?))).collect()
    }

    /// The variables that are named for a callee and an aspect, such as `ORDERS_TIMEOUT_MS` or `DB_POOL_SIZE`.
    pub fn evidence_in_variables(&self, field: &str, callee: &str, protocol: Protocol) -> Vec<Evidence> {
        static ENDINGS: LazyLock<[(Regex, Aspect); 4]> = LazyLock::new(|| {
            let endings = [
                (r"(?:(?:REQUEST|READ|QUERY|CALL)_)?TIMEOUT(?:_[A-Z]+)?", Aspect::Timeout("s")),
                (r"(?:(?:MAX|NUM)_)?RETRIES|RETRY_(?:COUNT|LIMIT|MAX)", Aspect::Retries),
                (r"(?:RETRY_)?(?:MAX_)?ATTEMPTS", Aspect::Attempts),
                (r"(?:MAX_)?POOL(?:_SIZE|_MAX|_MAX_SIZE)?|MAX_(?:OPEN_)?CONN(?:S|ECTIONS)", Aspect::PoolSize),
            ];
            endings.map(|(ending, aspect)| {
                (pattern(&format!("^(.+?)(?:_SERVICE|_CLIENT|_API|_HTTP)?_(?:{ending})$")), aspect)
            })
        });
        let of_its_kind: &[&str] = match protocol {
            Protocol::Sql => &["db", "database", "pg", "postgres", "mysql", "sql"],
            Protocol::Redis => &["redis"],
            Protocol::Http | Protocol::Other => &[],
        };
        let mut found = Vec::new();
        for (name, value) in &self.variables {
            for (ending, aspect) in ENDINGS.iter().filter(|(_, aspect)| aspect.field() == field) {
                let Some(whose) = ending.captures(name).map(|parts| letters(&parts[1])) else { continue };
                let is_for_it = whose == letters(callee).trim_end_matches("service") || whose == letters(callee);
                if let Some(value) = value.clone().filter(|_| is_for_it || of_its_kind.contains(&whose.as_str())) {
                    // Nobody waits for 100 seconds, so such a number is of milliseconds.
                    let by_size = if value.text.parse().is_ok_and(|number: f64| number >= 100.0) { "ms" } else { "s" };
                    let unit = aspect.unit().map(|_| unit_named(name).unwrap_or(by_size));
                    let reading = Reading::Variable { name: name.clone(), value };
                    found.push(Evidence { aspect: *aspect, reading, unit, line: None });
                }
            }
        }
        found
    }
}

/// In lower case, and with nothing between its words.
fn letters(text: &str) -> String {
    text.chars().filter(|letter| !matches!(letter, '-' | '_')).flat_map(char::to_lowercase).collect()
}

/// The outermost folder of code that has one of these names, if there is only one.
fn folder_named(code: &[CodeFile], names: &[&str]) -> Option<PathBuf> {
    let has_name = |folder: &&Path| {
        let is_named = |name: &&str| {
            if name.contains('/') {
                folder.ends_with(name)
            } else {
                folder.file_name().is_some_and(|last| last == *name)
            }
        };
        names.iter().any(is_named)
    };
    let mut folders = IndexSet::<&Path>::from_iter(
        code.iter().filter_map(|file| file.path.ancestors().skip(1).filter(has_name).last()),
    );
    let depth = folders.iter().map(|folder| folder.components().count()).min()?;
    folders.retain(|folder| folder.components().count() == depth);
    folders.first().filter(|_| folders.len() == 1).map(|folder| folder.to_path_buf())
}

/// The one folder that says how something is built or run.
fn only_project(code: &[CodeFile]) -> Option<PathBuf> {
    let roots = code.iter().filter(|file| matches!(file.kind, Kind::Dependencies | Kind::Dockerfile | Kind::Procfile));
    let folders = IndexSet::<PathBuf>::from_iter(roots.filter_map(|file| file.path.parent()).map(path_clean::clean));
    folders.first().filter(|_| folders.len() == 1).cloned()
}
