//! The settings that may bear on time, attempts or concurrency, and that no reader has taken.
//!
//! Every value that a reader takes is marked. What is left in the files is sorted by its name, so a setting needs no
//! reader for a change to it to be noticed.

mod bearing;
mod code;
mod lines;
mod program;

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    rc::Rc,
};

use bearing::Bearing;
pub(super) use code::{in_code, other_tools};

use super::{
    kubernetes::{ByName, Name, WORKLOADS, of_kind},
    marks::{self, Mark, Marked},
    source::Source,
    tree::Node,
    workloads::{Environment, config_maps, selects},
};
use crate::model::{UnreadKind, UnreadSetting};

/// An object whose `apiVersion` has one of these may shape traffic, though nothing in it was read.
const TRAFFIC: [&str; 11] = [
    "argoproj.io",
    "knative.dev",
    "fluxcd.io",
    "istio.io",
    "networking",
    "linkerd.io",
    "envoyproxy.io",
    "traefik",
    "projectcontour",
    "konghq",
    "nginx.org",
];
/// The parts of a container that are looked at, beside what it gives its program.
const OF_A_CONTAINER: [&str; 4] = ["resources.limits.cpu", "livenessProbe", "readinessProbe", "startupProbe"];
/// No setting lies deeper than this.
const DEEPEST: usize = 32;

/// The service or the proxy that each workload runs, by the workload's file and line.
pub(crate) type Owners = HashMap<(String, usize), String>;

struct Scan<'a> {
    marked: &'a Marked,
    /// The name of every workload and Service.
    hosts: HashSet<Rc<str>>,
    service: Option<String>,
    scope: String,
    container: Option<String>,
    /// The routes, blocks or sections that are being looked into, from the outermost.
    context: Vec<String>,
    found: Vec<UnreadSetting>,
}

/// `files` has the name, the text and the content of each.
pub(super) fn all(files: &[(&str, &str, &Source)], marked: &Marked, owners: &Owners) -> Vec<UnreadSetting> {
    let mut scan = Scan {
        marked,
        hosts: HashSet::new(),
        service: None,
        scope: String::new(),
        container: None,
        context: Vec::new(),
        found: Vec::new(),
    };
    let mut objects: Vec<Node> = Vec::new();
    for &(file, text, source) in files.iter().filter(|(file, ..)| !lists_packages(file)) {
        scan.scope = Path::new(file).file_name().unwrap_or_default().to_string_lossy().into_owned();
        if source.documents.is_empty() {
            scan.add_lines("", text, &Node::at(&file.into(), 0));
        }
        // A file in a ConfigMap is looked at with that.
        for document in source.documents.iter().filter(|document| source.config_map_at(document.line).is_none()) {
            if document.has("kind") && document.has("apiVersion") {
                objects.push(document.clone());
            } else {
                scan.add_tree(document, &mut Vec::new(), false);
            }
        }
    }
    let maps: ByName<&Node> = of_kind(&objects, "ConfigMap").map(|map| (Name::of(map), map)).collect();
    let is_a_host =
        |object: &&Node| object.word("kind").is_some_and(|kind| &*kind == "Service" || WORKLOADS.contains(&&*kind));
    scan.hosts = objects.iter().filter(is_a_host).map(|object| Name::of(object).name).collect();
    let mut mounted = HashSet::new();
    for object in &objects {
        if let Some(owner) = owners.get(&(object.file.to_string(), object.line)) {
            scan.add_workload(object, owner, &maps);
            let used = config_maps(&object.get("spec.template"), object);
            mounted.extend(used.iter().filter_map(|name| maps.get(name)).map(|map| map.identity()));
        }
    }
    for object in &objects {
        scan.add_object(object, mounted.contains(&object.identity()));
    }
    scan.add_selectors_of_nothing(&objects);
    scan.found
}

/// The names of packages, such as `p-retry`, look like settings.
fn lists_packages(file: &str) -> bool {
    let name = Path::new(file).file_stem().unwrap_or_default().to_string_lossy();
    name.ends_with("lock") || ["package", "composer"].contains(&&*name) || file.contains("node_modules")
}

impl Scan<'_> {
    fn add_workload(&mut self, object: &Node, owner: &str, maps: &ByName<&Node>) {
        let pod = object.get("spec.template");
        let containers = pod.get("spec.containers");
        let initial = pod.get("spec.initContainers");
        let sidecars =
            initial.items().iter().filter(|container| container.word("restartPolicy").as_deref() == Some("Always"));
        self.service = Some(owner.to_owned());
        self.scope.clear();
        self.push("workload", "", object).kind = UnreadKind::Workload;
        self.add_tree(&pod.get("metadata.annotations"), &mut Vec::new(), false);
        for container in containers.items().iter().chain(sidecars) {
            self.container = container.word("name").map(|name| name.to_string());
            self.add_references(container, object, maps);
            self.add_program(container, &Environment::of(container, &pod, object, maps));
            for part in OF_A_CONTAINER {
                self.add_tree(&container.get(part), &mut vec![part.to_owned()], false);
            }
        }
        self.service = None;
        self.container = None;
    }

    /// A Service that selects no pod of the sources has a slip in its labels, or pods that are labelled as they run.
    fn add_selectors_of_nothing(&mut self, objects: &[Node]) {
        let labels: Vec<Node> = objects.iter().map(|object| object.get("spec.template.metadata.labels")).collect();
        for service in of_kind(objects, "Service") {
            let selector = service.get("spec.selector");
            if !labels.iter().any(|labels| selects(&selector, labels)) {
                self.scope = format!("Service {}", Name::of(service).name);
                for (label, value) in selector.entries() {
                    self.push(&format!("selector.{label}"), value.text().unwrap_or_default(), value);
                }
            }
        }
    }

    /// One that is no workload. It is passed over if all that was read of it is about services that the model has not.
    fn add_object(&mut self, object: &Node, is_mounted: bool) {
        let kind = object.word("kind").unwrap_or_default();
        if WORKLOADS.contains(&&*kind) || &*kind == "Secret" {
            return;
        }
        // It can keep pods from being made at all, whatever their workloads ask for.
        if &*kind == "ResourceQuota" {
            self.scope = format!("{kind} {}", Name::of(object).name);
            return self.add_tree(&object.get("spec.hard"), &mut vec!["hard".to_owned()], true);
        }
        let mut held = Vec::new();
        marks::collect(object, &mut held);
        let version = object.word("apiVersion").unwrap_or_default();
        let shapes_traffic = &*kind == "Service" || TRAFFIC.iter().any(|group| version.contains(group));
        let acts = held.iter().any(|mark| self.marked.acting.contains(mark));
        let is_about_others = held.iter().any(|mark| self.marked.read.contains(mark));
        if !(acts || is_mounted || shapes_traffic && !is_about_others) {
            return;
        }
        // Kustomize and Helm give a ConfigMap a new name with each change.
        self.scope = if &*kind == "ConfigMap" { kind.to_string() } else { format!("{kind} {}", Name::of(object).name) };
        for part in ["metadata.annotations", "spec"] {
            self.add_tree(&object.get(part), &mut Vec::new(), false);
        }
        for (name, value) in object.get("data").entries() {
            self.context.push(name.to_string());
            match value.text().filter(|text| text.trim().contains('\n') || name.contains('.') && holds_settings(text)) {
                Some(text) => self.add_lines("", text, value),
                None => self.add_variable(name, value),
            }
            self.context.pop();
        }
    }

    /// `path` has the keys above it. `is_named` says that a reader has named it, or what it is in, as not modelled.
    fn add_tree(&mut self, node: &Node, path: &mut Vec<String>, is_named: bool) {
        if path.len() > DEEPEST {
            return;
        }
        let is_named = is_named || self.is_named(node);
        if let Some(text) = node.text() {
            let key = path.join(".");
            let bearing = bearing::of_name(&key);
            // The address of a rate limiter is no mere label.
            let is_part_of_one = path.iter().rev().skip(1).any(|key| bearing::of_name(key) == Bearing::Likely);
            let is_a_file = text.trim().contains('\n') || text.contains(": ") || text.starts_with('{');
            if is_a_file && bearing != Bearing::Likely {
                self.add_lines("", text, node);
            } else if bearing::is_of_a_mirror(&key)
                || !self.is_read(node)
                    && (bearing == Bearing::Likely || is_named && (bearing == Bearing::Open || is_part_of_one))
            {
                self.push(&key, text, node);
            }
        } else if node.entries().is_empty() {
            for (turn, item) in node.items().iter().enumerate() {
                self.context.push(identity(item, turn));
                self.add_tree(item, path, is_named);
                self.context.pop();
            }
        }
        for (key, value) in node.entries() {
            path.push(key.to_string());
            self.add_tree(value, path, is_named);
            path.pop();
        }
    }

    fn has_read(&self, mark: Mark) -> bool {
        self.marked.read.contains(&mark) && !self.marked.named.contains(&mark)
    }

    fn is_read(&self, node: &Node) -> bool {
        marks::of_words(node).any(|mark| self.has_read(mark))
    }

    fn is_named(&self, node: &Node) -> bool {
        self.marked.named.contains(&marks::of_line(node))
    }

    fn push(&mut self, key: &str, value: &str, place: &Node) -> &mut UnreadSetting {
        let last = self.found.len();
        self.found.push(UnreadSetting {
            service: self.service.clone(),
            scope: self.scope.clone(),
            context: self.context.join("/"),
            container: self.container.clone(),
            key: key.to_owned(),
            value: value.to_owned(),
            is_private: bearing::is_private(key, value),
            file: place.file.to_string(),
            line: place.line,
            ..UnreadSetting::default()
        });
        &mut self.found[last]
    }
}

/// Whether one line is a name with a value, and not a value alone.
fn holds_settings(text: &str) -> bool {
    text.trim().contains([' ', '=', ':'])
}

/// What tells an item of a list from the others. The first route that matches takes a request, so its turn counts.
fn identity(item: &Node, turn: usize) -> String {
    let conditions = item.get("match").or(item.get("matches"));
    let mut words = Vec::new();
    conditions.walk(&mut |map| {
        words.extend(map.entries().iter().filter_map(|(key, value)| Some(format!("{key}={}", value.text()?))));
        false
    });
    words.sort();
    if conditions.is_there() || item.has("route") {
        format!("{turn} {}", words.join(" "))
    } else {
        item.word("name").unwrap_or_default().to_string()
    }
}
