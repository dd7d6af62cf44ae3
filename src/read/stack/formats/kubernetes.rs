//! What Kubernetes objects have in common.

use std::{collections::HashMap, rc::Rc};

use indexmap::IndexMap;

use super::tree::Node;

/// The kinds that some reader looks at.
const KINDS: &str = "List ConfigMap Service Ingress VirtualService DestinationRule IstioOperator EnvoyFilter Sidecar \
    HTTPRoute GRPCRoute XBackendTrafficPolicy BackendTrafficPolicy ServiceProfile";

/// Words of which any configuration that is wrapped in another object has one.
const MARKS: &str = "virtual_hosts virtualHosts load_assignment circuit_breakers outlier_detection methodConfig \
    resilience4j defaultHttpRetryPolicy proxy_ grpc_pass fastcgi_pass uwsgi_pass scgi_pass upstream [pgbouncer] \
    default_backend maxconn";

/// The kinds that say how a program is run. A fault in one spoils that program, and nothing else.
pub(super) const WORKLOADS: [&str; 5] = ["Deployment", "StatefulSet", "DaemonSet", "Rollout", "DeploymentConfig"];
pub(super) const SCALERS: [&str; 2] = ["HorizontalPodAutoscaler", "ScaledObject"];

/// Whether a file in a folder has any sign of being configuration that is read here.
pub(super) fn may_matter(text: &str) -> bool {
    let is_read = |kind: &str| KINDS.split(' ').chain(WORKLOADS).chain(SCALERS).any(|known| known == kind);
    text.lines().filter_map(kind_on).any(is_read) || may_hold_policy(text) || text.contains("\"apiVersion\"")
}

fn kind_on(line: &str) -> Option<&str> {
    Some(line.strip_prefix("kind:")?.split_whitespace().next()?.trim_matches(['"', '\'']))
}

/// The kind and the name in the text of a workload or an autoscaler that does not parse.
pub(super) fn of_broken(text: &str) -> Option<[&str; 2]> {
    let kind = text.lines().find_map(kind_on).filter(|kind| WORKLOADS.contains(kind) || SCALERS.contains(kind))?;
    let below = text.split_once(if SCALERS.contains(&kind) { "scaleTargetRef:" } else { "metadata:" });
    let name = below.and_then(|(_, below)| below.split_once(" name:")?.1.split([',', '}', '\n']).next());
    Some([kind, name.unwrap_or("unnamed").trim().trim_matches(['"', '\''])])
}

pub(super) fn may_hold_policy(text: &str) -> bool {
    MARKS.split(' ').any(|mark| text.contains(mark))
}

/// Whether the text is that of an object which has no bearing on any policy.
pub(super) fn cannot_matter(text: &str) -> bool {
    let (kind, is_read) = (text.lines().find_map(kind_on), |kind: &str| KINDS.split(' ').any(|known| known == kind));
    kind.is_some_and(|kind| kind == "Secret" || !is_read(kind) && !kind.contains("{{") && !may_hold_policy(text))
}

pub(super) fn of_kind<'a>(documents: &'a [Node], kind: &'a str) -> impl Iterator<Item = &'a Node> {
    documents.iter().filter(move |root| root.word("kind").as_deref() == Some(kind))
}

/// An object's name or that of something it points at, with the namespace if the file says which.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Name {
    pub name: Rc<str>,
    pub namespace: Option<Rc<str>>,
}

impl Name {
    pub fn of(object: &Node) -> Self {
        Self {
            name: object.word("metadata.name").unwrap_or("unnamed".into()),
            namespace: object.word("metadata.namespace"),
        }
    }

    /// Of a reference in an object, which is to its own namespace unless it names another.
    pub fn in_reference(reference: &Node, object: &Node) -> Self {
        let namespace = reference.word("namespace").or(object.word("metadata.namespace"));
        Self { name: reference.word("name").unwrap_or("unnamed".into()), namespace }
    }

    /// What tells it from one of the same name in another namespace.
    pub fn address(&self) -> String {
        self.namespace.as_ref().map_or(self.name.to_string(), |namespace| format!("{}.{namespace}", self.name))
    }
}

/// Things by the name that they have or are for. A namespace that is left to `kubectl` may be any.
pub(super) struct ByName<T>(HashMap<Rc<str>, ByNamespace<T>>);

type ByNamespace<T> = IndexMap<Option<Rc<str>>, Vec<T>>;

impl<T> FromIterator<(Name, T)> for ByName<T> {
    fn from_iter<I: IntoIterator<Item = (Name, T)>>(all: I) -> Self {
        let mut found = Self(Default::default());
        for (Name { name, namespace }, thing) in all {
            found.0.entry(name).or_default().entry(namespace).or_default().push(thing);
        }
        found
    }
}

impl<T> ByName<T> {
    pub fn all(&self, name: &Name) -> &[T] {
        let within = |spaces: &IndexMap<Option<Rc<str>>, _>| {
            let only = (name.namespace.is_none() && spaces.len() == 1).then_some(0);
            spaces.get_index_of(&name.namespace).or(spaces.get_index_of(&None)).or(only)
        };
        self.0.get(&name.name).and_then(|spaces| Some(&spaces[within(spaces)?][..])).unwrap_or_default()
    }

    pub fn get(&self, name: &Name) -> Option<&T> {
        self.all(name).first()
    }
}
