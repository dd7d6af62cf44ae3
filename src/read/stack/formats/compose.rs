//! Compose files. Each service becomes an object of a Deployment's shape, whose values keep their files and lines.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

use indexmap::IndexMap;
use regex::Regex;

use super::{keyed, tree::Node};
use crate::{
    Error, Files,
    read::{pattern, stack::Build},
};

/// The `kind` of those objects.
pub(super) const KIND: &str = "Compose";
/// The keys of a service that go into its object, or that cannot matter: Compose neither restarts nor avoids what is
/// unhealthy. The others are looked at for changes alone.
const UNDERSTOOD: &str = "image command entrypoint environment env_file scale cpus cpu_quota cpu_period cpuset mem_limit volumes depends_on ports healthcheck";

const RESOLVED: &str = "give what `docker compose config` prints in its place";

/// What the files of one folder make together.
#[derive(Default)]
pub(super) struct Project {
    pub objects: Vec<Node>,
    pub builds: IndexMap<String, Build>,
    /// The files of variables that were read.
    pub files: Vec<String>,
    pub doubts: Vec<String>,
}

/// The Compose files of one folder.
pub(super) struct Choice {
    /// The later override the earlier.
    pub used: Vec<Node>,
    pub left_out: Vec<Node>,
    /// Whether the user has said which.
    pub is_named: bool,
}

/// Those that are `named` or, with none, those that Compose takes unasked.
pub(super) fn choose(documents: &[Node], named: &[PathBuf]) -> Vec<Choice> {
    let mut by_folder = IndexMap::<PathBuf, Vec<Node>>::new();
    for document in documents.iter().filter(|document| is_compose(document)) {
        by_folder.entry(path_clean::clean(&*document.file).with_file_name("")).or_default().push(document.clone());
    }
    let turn = |document: &Node| named.iter().position(|file| *file == path_clean::clean(&*document.file));
    let choice = |mut all: Vec<Node>| {
        let is_named = all.iter().any(|document| turn(document).is_some());
        all.sort_by_key(|document| (turn(document), document.file.len()));
        let base = all.first().map(Node::identity);
        let is_used = |document: &Node| {
            if is_named {
                turn(document).is_some()
            } else {
                Some(document.identity()) == base || document.file.contains(".override.y")
            }
        };
        let (used, left_out) = all.into_iter().partition(is_used);
        Choice { used, left_out, is_named }
    };
    by_folder.into_values().map(choice).collect()
}

fn is_compose(document: &Node) -> bool {
    let is_named_so =
        Path::new(&*document.file).file_name().is_some_and(|name| name.to_string_lossy().contains("compose"));
    let runs = |(_, service): &(_, Node)| is_named_so || service.word("image").is_some() || service.has("build");
    !document.has("kind") && document.get("services").entries().iter().any(runs)
}

/// The keys of a fix, as Compose has them.
pub(super) fn own_key(key: &'static str) -> &'static str {
    match key {
        "replicas" => "deploy.replicas",
        "resources.limits.cpu" => "deploy.resources.limits.cpus",
        "resources.limits.memory" => "deploy.resources.limits.memory",
        other => other,
    }
}

struct Translator<'a> {
    files: &'a Files,
    folder: PathBuf,
    /// Those of the `.env` file.
    variables: IndexMap<String, Node>,
    project: Project,
}

/// The later `documents` override the earlier.
pub(super) fn read(files: &Files, documents: &[Node]) -> Result<Project, Error> {
    let file = documents.first().map_or("", |first| &first.file);
    let folder = Path::new(file).parent().unwrap_or(Path::new("")).to_owned();
    let mut translator = Translator { files, folder, variables: IndexMap::new(), project: Project::default() };
    translator.variables = translator.variables_in(".env").unwrap_or_default();
    let choosing = ["COMPOSE_FILE", "COMPOSE_PROFILES"].iter().find_map(|name| translator.variables.get(*name));
    if let Some(place) = choosing.cloned() {
        translator.project.doubts.push(format!("{}:{} chooses what Compose runs; {RESOLVED}", place.file, place.line));
    }
    let mut services = IndexMap::<&str, Vec<&Node>>::new();
    let all: Vec<Node> = documents.iter().map(|document| document.get("services")).collect();
    for (name, service) in all.iter().flat_map(Node::entries) {
        services.entry(name).or_default().push(service);
    }
    for document in documents {
        document.unambiguous()?;
        let borrowed =
            document.get("services").entries().iter().map(|(_, service)| service.get("extends")).find(Node::is_there);
        if let Some(place) = borrowed.or(Some(document.get("include")).filter(Node::is_there)) {
            translator
                .project
                .doubts
                .push(format!("{}:{} takes settings from elsewhere; {RESOLVED}", place.file, place.line));
        }
    }
    for (name, layers) in services {
        // One with a profile is not started unless that is asked for.
        if !layers.iter().any(|layer| layer.has("profiles")) {
            let object = translator.object(name, &layers)?;
            translator.project.objects.push(object);
        }
    }
    Ok(translator.project)
}

/// A map at a place, of those entries that are there.
fn map<const N: usize>(place: &Node, entries: [(&str, Node); N]) -> Result<Node, Error> {
    let there = entries.into_iter().filter(|(_, value)| value.is_there());
    place.with_entries(&Vec::from_iter(there.flat_map(|(key, value)| [value.with_text(key), value])))
}

impl Translator<'_> {
    fn variables_in(&mut self, name: &str) -> Option<IndexMap<String, Node>> {
        let file = path_clean::clean(self.folder.join(name));
        let text = self.files.text(&file, 1).ok()?;
        self.project.files.push(file.display().to_string());
        Some(keyed::variables(&file.display().to_string().into(), &text).collect())
    }

    /// With the variables of `.env` put in. A value that is only one of them is at that one's place.
    fn interpolated(&self, node: &Node) -> Node {
        static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\$|\$\{(\w+)(?:(:?[-?])([^}]*))?\}|\$(\w+)"));
        let Some(text) = node.text() else { return node.clone() };
        let mut place = node.clone();
        let whole = REFERENCE.replace_all(text, |reference: &regex::Captures<'_>| {
            let Some(name) = reference.get(1).or(reference.get(4)) else { return "$".to_owned() };
            let operator = reference.get(2).map_or("", |operator| operator.as_str());
            let is_set = |value: &&Node| !operator.starts_with(':') || value.text() != Some("");
            match self.variables.get(name.as_str()).filter(is_set) {
                Some(value) => {
                    if text.ends_with(&reference[0]) && !text.contains(' ') {
                        place = value.clone();
                    }
                    value.text().unwrap_or_default().to_owned()
                }
                None if operator.ends_with('-') => reference[3].to_owned(),
                None => format!("${{{}}}", name.as_str()),
            }
        });
        place.with_text(&whole)
    }

    /// A list of words, or a string that a shell would split.
    fn words(&self, node: &Node) -> Node {
        let split =
            node.text().and_then(shlex::split).map(|words| words.iter().map(|word| node.with_text(word)).collect());
        let words: Vec<Node> = split.unwrap_or_else(|| node.items().to_vec());
        if words.is_empty() {
            Node::default()
        } else {
            node.with_items(words.iter().map(|word| self.interpolated(word)).collect())
        }
    }

    fn environment(&mut self, layers: &[&Node]) -> IndexMap<String, Node> {
        let mut all = IndexMap::new();
        for listed in layers.iter().map(|layer| layer.get("env_file")) {
            for entry in listed.items().iter().chain(listed.text().map(|_| &listed)) {
                let name =
                    entry.word("path").map_or(entry.text().unwrap_or_default().to_owned(), |path| path.to_string());
                match self.variables_in(&name) {
                    Some(variables) => all.extend(variables),
                    None if entry.word("required").as_deref() == Some("false") => {}
                    None => self
                        .project
                        .doubts
                        .push(format!("{}:{} names {name}, which cannot be read", entry.file, entry.line)),
                }
            }
        }
        all.extend(layers.iter().flat_map(|layer| self.assigned(&layer.get("environment"))));
        all
    }

    fn object(&mut self, name: &str, layers: &[&Node]) -> Result<Node, Error> {
        let place = layers[0];
        let written =
            |path: &str| layers.iter().rev().map(|layer| layer.get(path)).find(Node::is_there).unwrap_or_default();
        let mut variables = Vec::new();
        for (variable, value) in self.environment(layers) {
            variables.push(map(place, [("name", place.with_text(&variable)), ("value", value)])?);
        }
        let value = |path: &str| self.interpolated(&written(path));
        let limits = [
            ("cpu", cpu_limit(&value)),
            ("memory", in_binary_units(&value("deploy.resources.limits.memory").or(value("mem_limit")))),
        ];
        let needed = written("depends_on");
        let by_key = needed.entries().iter().map(|(name, _)| needed.with_text(name));
        let needed = by_key.chain(needed.items().iter().filter(|item| item.text().is_some()).cloned());
        let mut targets = Vec::new();
        for volume in layers
            .iter()
            .flat_map(|layer| [layer.get("volumes"), layer.get("configs")])
            .flat_map(|all| all.items().to_vec())
        {
            let short = volume.text().and_then(|text| text.split(':').nth(1)).map(|target| volume.with_text(target));
            targets.push(map(place, [("mountPath", short.unwrap_or(volume.get("target")))])?);
        }
        let container = [
            ("name", place.with_text(name)),
            ("image", value("image")),
            ("command", self.words(&written("entrypoint"))),
            ("args", self.words(&written("command"))),
            ("env", place.with_items(variables)),
            ("resources", map(place, [("limits", map(place, limits)?)])?),
            ("volumeMounts", place.with_items(targets)),
            ("dependsOn", place.with_items(needed.collect())),
            ("mounts", place.with_items(layers.iter().flat_map(|layer| self.mounts(&layer.get("volumes"))).collect())),
        ];
        let others = layers
            .iter()
            .flat_map(|layer| layer.entries())
            .filter(|(key, _)| !UNDERSTOOD.split(' ').any(|known| **key == *known));
        let others = place.with_entries(&Vec::from_iter(
            others.rev().flat_map(|(key, value)| [value.with_text(key), value.clone()]),
        ))?;
        let pod = [
            ("metadata", map(place, [("annotations", others.as_unambiguous())])?),
            (
                "spec",
                map(
                    place,
                    [(
                        "containers",
                        place.with_items(vec![map(place, container)?, self.builder(place, &written("build.args"))?]),
                    )],
                )?,
            ),
        ];
        let spec =
            map(place, [("replicas", value("deploy.replicas").or(value("scale"))), ("template", map(place, pod)?)])?;
        if let Some(context) =
            value("build.context").or(value("build")).text().or(written("build").is_there().then_some("."))
        {
            let context = path_clean::clean(self.folder.join(context));
            let dockerfile = path_clean::clean(context.join(value("build.dockerfile").text().unwrap_or("Dockerfile")));
            let target = value("build.target").text().map(Into::into);
            self.project.builds.insert(name.to_owned(), Build { context, dockerfile: Some(dockerfile), target });
        }
        let metadata = map(place, [("name", place.with_text(name))])?;
        map(
            place,
            [
                ("apiVersion", place.with_text(KIND)),
                ("kind", place.with_text(KIND)),
                ("metadata", metadata),
                ("spec", spec),
            ],
        )
    }

    /// A second container, whose variables are the arguments of the build. That way a change to one is noticed.
    fn builder(&self, place: &Node, arguments: &Node) -> Result<Node, Error> {
        let mut variables = Vec::new();
        for (name, value) in self.assigned(arguments) {
            variables.push(map(place, [("name", place.with_text(&name)), ("value", value)])?);
        }
        map(place, [("name", place.with_text("build")), ("env", place.with_items(variables))])
    }

    /// The variables of a map, or of a list of `NAME=value`.
    fn assigned(&self, written: &Node) -> Vec<(String, Node)> {
        let listed = written.items().iter().filter_map(|item| {
            let text = item.text()?;
            Some(text.split_once('=').map_or((text, Node::default()), |(name, value)| (name, item.with_text(value))))
        });
        let all = written.entries().iter().map(|(name, value)| (&**name, value.clone())).chain(listed);
        // A name alone passes on a variable of that name.
        let passed_on = |name: &str| self.variables.get(name).cloned().unwrap_or_default();
        all.map(|(name, value)| (name.to_owned(), self.interpolated(&value).or(passed_on(name)))).collect()
    }

    /// The files and folders on the host that a service is given.
    fn mounts(&self, volumes: &Node) -> Vec<Node> {
        let on_the_host = |volume: &Node| {
            let source = volume.word("source").or_else(|| Some(volume.text()?.split(':').next()?.into()))?;
            let path = path_clean::clean(self.folder.join(&*source));
            source.starts_with('.').then(|| volume.with_text(&path.to_string_lossy()))
        };
        volumes.items().iter().filter_map(on_the_host).collect()
    }
}

/// The lowest of the three ways to give one. `value` looks up a key of the service.
fn cpu_limit(value: &dyn Fn(&str) -> Node) -> Node {
    /// In microseconds.
    const USUAL_PERIOD: f64 = 100_000.0;
    let number = |node: &Node| node.text()?.parse::<f64>().ok().filter(|&number| number > 0.0);
    let in_range = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(last.trim().parse::<f64>().ok()? - first.trim().parse::<f64>().ok()? + 1.0)
    };
    let [quota, set] = [value("cpu_quota"), value("cpuset")];
    let by_quota = number(&quota).map(|time| (time / number(&value("cpu_period")).unwrap_or(USUAL_PERIOD), &quota));
    let by_set =
        set.text().and_then(|ranges| ranges.split(',').map(in_range).sum::<Option<f64>>()).map(|cores| (cores, &set));
    let written = value("deploy.resources.limits.cpus").or(value("cpus"));
    let lowest = by_quota.into_iter().chain(by_set).min_by(|(a, _), (b, _)| a.total_cmp(b));
    match lowest.filter(|(cores, _)| number(&written).is_none_or(|written| *cores < written)) {
        Some((cores, place)) => place.with_text(&cores.to_string()),
        None => written,
    }
}

/// Docker's `512m` is 512 MiB.
fn in_binary_units(size: &Node) -> Node {
    let Some(text) = size.text().map(str::to_uppercase) else { return size.clone() };
    let text = text.trim_end_matches(['B', 'I']);
    size.with_text(&if text.ends_with(['K', 'M', 'G', 'T']) { format!("{text}i") } else { text.to_owned() })
}
