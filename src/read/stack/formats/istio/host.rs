//! The ways to write a host.

use crate::read::stack::formats::{kubernetes::Name, tree::Node};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Host {
    /// One in the cluster goes by its first label, and any other by all of them, with no namespace.
    pub service: Name,
    full: String,
}

impl Host {
    /// A name with no dots is in the namespace of the object that it is written in.
    pub fn new(written: &Node, object: &Node) -> Self {
        let host = written.text().unwrap_or("upstream");
        let (name, namespace, full) = match Vec::from_iter(host.splitn(4, '.'))[..] {
            [name] if name != "*" => {
                let namespace = Name::of(object).namespace;
                let full = format!("{name}.{}.svc.cluster.local", namespace.as_deref().unwrap_or("default"));
                (name, namespace, full)
            }
            [name, namespace, "svc", ..] => (name, Some(namespace.into()), host.to_owned()),
            _ => (host, None, host.to_owned()),
        };
        Self { service: Name { name: name.into(), namespace }, full }
    }

    /// What follows its star, if it is a wildcard.
    pub fn suffix(&self) -> Option<&str> {
        self.full.strip_prefix('*')
    }

    /// The suffixes of the wildcards that cover it, the narrowest first.
    pub fn suffixes(&self) -> impl Iterator<Item = &str> {
        self.full.match_indices('.').take(20).map(|(at, _)| &self.full[at..]).chain([""])
    }
}
