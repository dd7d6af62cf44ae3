//! What Kubernetes objects have in common.

use std::{collections::HashMap, rc::Rc};

use indexmap::IndexMap;

use super::tree::Node;

/// The kinds that say how a program is run. A fault in one spoils that program, and nothing else.
pub(super) const WORKLOADS: [&str; 6] =
    ["Deployment", "StatefulSet", "DaemonSet", "Rollout", "DeploymentConfig", super::compose::KIND];
pub(super) const SCALERS: [&str; 2] = ["HorizontalPodAutoscaler", "ScaledObject"];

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
        for (Name { name, namespace }, value) in all {
            found.0.entry(name).or_default().entry(namespace).or_default().push(value);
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

/// The Service whose traffic a route in a mesh is for.
pub(super) fn mesh_parent(route: &Node) -> Option<Name> {
    let parents = route.get("spec.parentRefs");
    let service = parents.items().iter().find(|parent| parent.word("kind").as_deref() == Some("Service"));
    service.map(|parent| Name::in_reference(parent, route))
}
