//! Spring Boot's files and profiles: which settings an application really runs with.

mod gateway;
mod keys;
mod launch;
mod pools;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    rc::Rc,
};

use indexmap::{IndexMap, IndexSet};
use java_properties::{LineContent, PropertiesIter};
use keys::Keys;

use super::{
    format::{Format, Reads},
    resilience4j::{RESILIENCE4J, Settings},
    tree::{Entry, Node, letters},
    workloads::{Programs, Running},
};
use crate::{
    Error,
    read::stack::{Basis, Policy, Workload},
};

pub(super) const FORMAT: Format = Format {
    marks: &["resilience4j"],
    endings: &["properties"],
    ..Format::new("Spring Boot's settings", Reads::SeveralFiles)
};

/// Keys in full, each with its value.
#[derive(Default)]
struct Document(Vec<(String, Node)>);

pub(super) struct File {
    /// What it shares with the other files of its application, and the profile in its name.
    application: PathBuf,
    profile: Option<String>,
    is_bootstrap: bool,
    is_in_config: bool,
    is_properties: bool,
    documents: Vec<Document>,
}

/// Other layers that retry or give up on the same calls.
const UNMODELLED: [&str; 6] = [
    "spring.cloud.loadbalancer.retry",
    "spring.cloud.openfeign.client",
    "spring.cloud.gateway",
    "spring.http.client",
    "feign.client",
    "ribbon",
];

/// What follows `application` in the name of a file that Spring Boot loads by itself.
fn after_base(name: &str) -> Option<&str> {
    let (stem, kind) = name.rsplit_once('.')?;
    let rest = stem.strip_prefix("application").or(stem.strip_prefix("bootstrap"))?;
    (["yml", "yaml", "properties"].contains(&kind) && (rest.is_empty() || rest.starts_with('-'))).then_some(rest)
}

pub(super) fn is_named_so(name: &str) -> bool {
    after_base(name).is_some()
}

/// A line of properties inside YAML is indented, or comes after a key.
pub(super) fn is_properties(path: &Path, text: &str) -> bool {
    let lines = || text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', '!']));
    let is_assigned = |line: &str| line.split_once('=').is_some_and(|(key, _)| !key.contains([':', '{', '"']));
    path.extension().is_some_and(|kind| kind == "properties")
        || lines().next().is_some_and(is_assigned)
            && lines().any(|line| {
                ["resilience4j.", "spring.", "server."].iter().any(|prefix| line.starts_with(prefix))
                    && is_assigned(line)
            })
}

impl File {
    fn new(path: &Path, is_properties: bool, documents: Vec<Document>) -> Self {
        let path = path_clean::clean(path);
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let rest = after_base(name);
        let folder = path.parent().unwrap_or(&path);
        let is_in_config = folder.ends_with("config");
        let beside = if is_in_config { folder } else { &path };
        Self {
            application: if rest.is_some() { beside.with_file_name("application") } else { path.clone() },
            is_bootstrap: name.starts_with("bootstrap"),
            is_in_config,
            profile: rest.and_then(|rest| Some(rest.strip_prefix('-')?.to_owned())),
            is_properties,
            documents,
        }
    }

    /// `before` is the line above the text.
    pub fn from_properties(path: &Path, text: &str, before: &Node) -> Result<Self, Error> {
        let at = |line: usize| Node::at(&before.file, before.line + line);
        let mut documents = vec![Document::default()];
        // The reader takes Latin-1, in which anything else is written as an escape.
        let escape =
            |c: char| if c.is_ascii() { c.to_string() } else { format!("\\u{:04x}", u32::from(c).min(0xfffd)) };
        let escaped: String = text.chars().map(escape).collect();
        for line in PropertiesIter::new(escaped.as_bytes()) {
            let line =
                line.map_err(|error| at(error.line_number().unwrap_or(1)).error("this is not a line of properties"))?;
            let last = documents.len() - 1;
            match line.content() {
                LineContent::KVPair(key, value) => {
                    documents[last].0.push((key.clone(), at(line.line_number()).with_text(value)));
                }
                LineContent::Comment(text) if text == "---" => documents.push(Document::default()),
                LineContent::Comment(_) => {}
            }
        }
        Ok(Self::new(path, true, documents))
    }

    pub fn from_yaml(path: &Path, roots: &[Node]) -> Result<Self, Error> {
        let document = |root: &Node| {
            let mut flat = Document::default();
            let is_springs = |(key, value): &Entry| {
                ["resilience4j", "spring", "server.tomcat"].iter().any(|prefix| key.starts_with(prefix))
                    || value.has("tomcat")
            };
            if root.entries().iter().any(is_springs)
                || path.file_name().is_some_and(|name| is_named_so(&name.to_string_lossy()))
            {
                flatten(root, "", &mut flat);
            }
            flat.0.sort_by_key(|(_, value)| value.line);
            if flat.first_setting().is_some() {
                root.unambiguous()?;
            }
            Ok(flat)
        };
        Ok(Self::new(path, false, roots.iter().map(document).collect::<Result<_, Error>>()?))
    }
}

fn flatten(node: &Node, path: &str, into: &mut Document) {
    if node.entries().is_empty() {
        into.0.push((path.to_owned(), node.clone()));
    }
    // The later wins, and merged entries come last. No key that matters is long.
    for (key, value) in node.entries().iter().rev().filter(|(key, _)| path.len() + key.len() < 256) {
        flatten(value, format!("{path}.{key}").trim_start_matches('.'), into);
    }
}

impl Document {
    fn first_setting(&self) -> Option<&Node> {
        self.0.iter().find(|(key, _)| key.starts_with("resilience4j")).map(|(_, value)| value)
    }

    /// The values of a key, or of a list under it.
    fn values(&self, wanted: &str) -> impl Iterator<Item = &Node> {
        let entries =
            self.0.iter().filter(|(key, _)| letters(key.split('[').next().unwrap_or(key)).eq(letters(wanted)));
        entries.flat_map(|(_, value)| value.items().iter().chain(value.text().map(|_| value)))
    }

    /// The same as words. A placeholder stands for its default.
    fn words(&self, wanted: &str) -> Vec<String> {
        let texts = self.values(wanted).filter_map(Node::text).map(|text| match text.trim().strip_prefix("${") {
            Some(placeholder) => placeholder.trim_end_matches('}').split_once(':').map_or("", |(_, usual)| usual),
            None => text,
        });
        texts
            .flat_map(|text| text.split(','))
            .map(|word| word.trim().to_owned())
            .filter(|word| !word.is_empty())
            .take(100)
            .collect()
    }

    /// The expressions over profiles of which one must hold.
    fn conditions(&self) -> Vec<String> {
        [self.words("spring.config.activate.on-profile"), self.words("spring.profiles")].concat()
    }

    fn applies(&self, active: &IndexSet<String>, is_in_kubernetes: bool) -> bool {
        let is_its_platform = |platform: &String| is_in_kubernetes && platform.eq_ignore_ascii_case("kubernetes");
        let conditions = self.conditions();
        (conditions.is_empty() || conditions.iter().any(|condition| holds(condition, active)))
            && self.words("spring.config.activate.on-cloud-platform").iter().all(is_its_platform)
    }
}

/// Whether an expression over profiles holds, such as `live & !(eu | us)`.
fn holds(expression: &str, active: &IndexSet<String>) -> bool {
    const TRUE: &str = "<true>";
    let is_on = |name: &str| name.trim() == TRUE || active.contains(name.trim());
    let is_met = |term: &str| term.trim().strip_prefix('!').map_or(is_on(term), |name| !is_on(name));
    let flat = |expression: &str| expression.split('|').any(|all| all.split('&').all(is_met));
    let mut expression = expression.to_owned();
    for _ in 0..32 {
        let Some((before, rest)) = expression.rsplit_once('(') else { break };
        let (inside, after) = rest.split_once(')').unwrap_or((rest, ""));
        expression = format!("{before}{}{after}", if flat(inside) { TRUE } else { "<false>" });
    }
    flat(&expression)
}

/// With each placeholder that names a variable, or another of the application's keys, as its value.
fn resolved(value: &Node, keys: &HashMap<String, &str>, variables: &HashMap<String, Node>) -> Node {
    let Some(mut text) = value.text().filter(|text| text.contains("${")).map(str::to_owned) else {
        return value.clone();
    };
    let whole = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')).filter(|inside| !inside.contains('}'));
    // It is then set at the variable.
    if let Some(variable) = whole.and_then(|inside| variables.get(&launch::relaxed(inside.split(':').next()?))) {
        return variable.clone();
    }
    for _ in 0..8 {
        let known = text.match_indices("${").take(8).find_map(|(start, _)| {
            let end = start + text[start..].find('}')?;
            let name = text[start + 2..end].split(':').next()?;
            let is_innermost = !text[start + 2..end].contains("${");
            let of_variable = variables.get(&launch::relaxed(name)).and_then(Node::text);
            let value = of_variable.or(keys.get(&String::from_iter(letters(name))).copied())?;
            // A default may hold placeholders of its own, and ends where the value does.
            Some((start..=if is_innermost { end } else { text.rfind('}')? }, value))
        });
        let Some((place, known)) = known else { break };
        text.replace_range(place, known);
    }
    value.with_text(&text)
}

/// `owners` gives the workloads that use the file at a place. Each application's web server goes into `workloads`.
pub(super) fn read(
    files: &[Rc<File>],
    programs: &Programs,
    owners: &dyn Fn(&str, usize) -> Vec<String>,
    workloads: &mut Vec<Workload>,
) -> Vec<Policy> {
    let mut by_folder = IndexMap::<&Path, Vec<&File>>::new();
    for file in files {
        by_folder.entry(&file.application).or_default().push(file);
    }
    let mut applications = Vec::new();
    let mut files_of = Vec::new();
    let mut by_name = HashMap::new();
    for files in by_folder.into_values() {
        let mut found = application(files.clone(), None);
        let first = found.keys.first("");
        if !first.is_there() && found.policies.is_empty() {
            continue;
        }
        let name = found.keys.get("spring.application.name");
        found.names.extend(name.text().filter(|name| !name.contains("${")).map(Into::into));
        found.names.extend(owners(&first.file, first.line));
        by_name.extend(found.names.iter().map(|name| (name.clone(), applications.len())));
        applications.push(found);
        files_of.push(files);
    }
    for running in &programs.running {
        let address = &running.address;
        match by_name.get(address).or(address.split('.').next().and_then(|name| by_name.get(name))) {
            Some(&place) => {
                let names = std::mem::take(&mut applications[place].names);
                applications[place] = Application { names, ..application(files_of[place].clone(), Some(running)) };
            }
            None => applications
                .push(Application { names: vec![address.clone()], ..application(Vec::new(), Some(running)) }),
        }
    }
    applications.into_iter().flat_map(|application| application.read(workloads)).collect()
}

struct Application {
    keys: Keys,
    /// Its own, and those of the workloads that run it.
    names: Vec<String>,
    /// Those of Resilience4j.
    policies: Vec<Policy>,
}

impl Application {
    fn read(self, workloads: &mut Vec<Workload>) -> Vec<Policy> {
        let Self { keys, names, mut policies } = self;
        let name = names.first().map_or("application", String::as_str);
        let mut others = gateway::policies(&keys, name, &policies);
        others.extend(pools::hikari(&keys, name));
        let mut server = pools::tomcat(&keys, name);
        for policy in others.iter_mut().chain(server.iter_mut().map(|server| &mut server.notes)) {
            policy.name_if_there("whatever spring.config.import brings", &keys.first("spring.config.import"));
            policy.name_if_there("the settings of a profile that is not active", &keys.get(INACTIVE));
        }
        if let Some(server) = &mut server {
            server.names.extend(names.iter().map(|name| (Basis::Name, name.clone())));
        }
        workloads.extend(server);
        policies.extend(others);
        for policy in &mut policies {
            policy.scope.owners.clone_from(&names);
        }
        policies
    }
}

/// No key of Spring's: the first setting of a pool or a route that a profile would change.
const INACTIVE: &str = "~inactive";

/// `running` is the workload that runs it, if that is known.
fn application(mut files: Vec<&File>, running: Option<&Running>) -> Application {
    let written = files.iter().flat_map(|file| &file.documents).flat_map(|document| &document.0);
    let at_launch =
        running.map(|running| launch::settings(running, written.map(|(key, _)| key.as_str()))).unwrap_or_default();
    let variables = running.iter().flat_map(|running| &running.environment.0);
    let variables: HashMap<String, Node> =
        variables.map(|(name, value)| (launch::relaxed(name), launch::value_of(name, value))).collect();
    // The later wins.
    files.sort_by_key(|file| (!file.is_bootstrap, file.is_in_config, file.is_properties));
    let (active, guessed) = active_profiles(&files, &at_launch, &variables);
    let rank = |file: &File| file.profile.as_ref().map_or(Some(0), |name| Some(1 + active.get_index_of(name)?));
    files.sort_by_key(|file| (!file.is_bootstrap, rank(file)));
    let mut settings = Settings::default();
    let mut used = Vec::new();
    let mut skipped = Vec::new();
    let mut others = Keys::default();
    for (file, document) in files.iter().flat_map(|file| file.documents.iter().map(move |document| (file, document))) {
        if rank(file).is_some() && document.applies(&active, running.is_some_and(|running| running.is_in_kubernetes)) {
            used.push(document);
        } else {
            skipped.extend(document.first_setting());
            let is_read = |key: &str| {
                ["server.tomcat", "spring.datasource", "spring.cloud.gateway"]
                    .iter()
                    .any(|prefix| key.starts_with(prefix))
            };
            for (_, value) in document.0.iter().filter(|(key, _)| is_read(key)).take(1) {
                others.add(INACTIVE, &value.with_text(""), &Node::clone);
            }
        }
    }
    used.push(&at_launch);
    let all = || used.iter().flat_map(|document| &document.0);
    // No setting that matters is long.
    let keys =
        all().filter_map(|(key, value)| Some((letters(key).collect(), value.text().filter(|text| text.len() < 256)?)));
    let keys = HashMap::from_iter(keys);
    for document in &used {
        let entries = document.0.iter().filter(|(key, _)| key.starts_with("resilience4j"));
        settings.add_document(&Vec::from_iter(
            entries.map(|(key, value)| (key.clone(), resolved(value, &keys, &variables))),
        ));
    }
    for (key, value) in all().filter(|(key, _)| key.starts_with("spring.") || key.starts_with("server.")) {
        others.add(key, value, &|value| resolved(value, &keys, &variables));
    }
    let with = |policies| Application { keys: others, names: Vec::new(), policies };
    let imports = used.iter().find_map(|document| document.values("spring.config.import").next());
    let unmodelled = UNMODELLED.map(|name| Some((name, &all().find(|(key, _)| key.starts_with(name))?.1)));
    let mut policies = settings.policies();
    if let Some(first) = skipped.first().filter(|_| policies.is_empty()) {
        let mut policy = Policy::at(&RESILIENCE4J, "default", first, "default");
        policy.read(|_| {
            Err(first.error("Resilience4j is set only for profiles that are not active; set spring.profiles.active"))
        });
        return with(vec![Policy { is_of_a_later_kind: true, ..policy }]);
    }
    for policy in &mut policies {
        for first in skipped.iter().take(10) {
            policy.name_if_there("the settings of a profile that is not active", first);
        }
        if let Some(import) = imports {
            policy.name_if_there("whatever spring.config.import brings", import);
        }
        for (name, value) in unmodelled.iter().flatten() {
            policy.name_if_there(name, value);
        }
        if let Some(profile) = &guessed {
            policy.leave_out(format!("which profile is active; it is taken to be {profile}, the only one here"));
        }
    }
    with(policies)
}

/// In rising order of precedence, and the one that had to be taken as active, if any.
fn active_profiles(
    files: &[&File],
    at_launch: &Document,
    variables: &HashMap<String, Node>,
) -> (IndexSet<String>, Option<String>) {
    let documents = || files.iter().filter(|file| file.profile.is_none()).flat_map(|file| &file.documents);
    let with_variables = |document: &Document| {
        let profiles = document.0.iter().filter(|(key, _)| key.starts_with("spring.profiles"));
        Document(profiles.map(|(key, value)| (key.clone(), resolved(value, &HashMap::new(), variables))).collect())
    };
    let unconditional = || documents().filter(|document| document.conditions().is_empty());
    let base = Vec::from_iter(unconditional().chain([at_launch]).map(with_variables));
    let last = |key: &str| base.iter().rev().map(|document| document.words(key)).find(|words| !words.is_empty());
    let named = last("spring.profiles.active");
    let mut guessed = None;
    if named.is_none() {
        // A profile's file that was given is meant to be read, and so is the only document that has any policy.
        let mut only: IndexSet<String> = files.iter().filter_map(|file| file.profile.clone()).collect();
        if only.is_empty() && unconditional().all(|document| document.first_setting().is_none()) {
            only.extend(
                documents().filter(|document| document.first_setting().is_some()).flat_map(Document::conditions),
            );
        }
        guessed = only.pop().filter(|name| only.is_empty() && !name.contains(['!', '&', '|']));
    }
    let chosen = named.or(guessed.clone().map(|name| vec![name])).or(last("spring.profiles.default"));
    let all = last("spring.profiles.include").into_iter().flatten().chain(chosen.unwrap_or(vec!["default".to_owned()]));
    let mut active = IndexSet::new();
    let mut open = Vec::from_iter(all.rev());
    while let Some(name) = open.pop().filter(|_| active.len() < 100) {
        if active.insert(name.clone()) {
            open.extend(last(&format!("spring.profiles.group.{name}")).into_iter().flatten().rev());
        }
    }
    (active, guessed)
}
