//! All of a model's values at once: its numbers, and where each was written.

use super::{Range, locate};
use crate::{
    Model,
    base::notation::tree::Node,
    model::{FieldPath, Owner, Parts, path},
};

/// Those that say how the system behaves.
pub(super) const PARTS: [&str; 3] = ["services", "clients", "machines"];

impl Model {
    /// Every number above zero, each as a range of that one value.
    pub(crate) fn numbers(&self) -> Vec<Range> {
        fn add(node: &mut dyn Node, at: String, all: &mut Vec<Range>) {
            match node.quantity() {
                Some((unit, value)) if value > 0.0 && value < 1e15 => all.push(Range::at(at, unit, value)),
                Some(_) => {}
                None => {
                    for (name, child) in node.children() {
                        add(child, path::join(&at, &name), all);
                    }
                }
            }
        }
        let mut parts = self.parts().clone();
        let mut all = Vec::new();
        for (name, part) in parts.children().into_iter().filter(|(name, _)| PARTS.contains(&name.as_str())) {
            add(part, name, &mut all);
        }
        all
    }

    /// The service that the value at a path bears on first: a call's is its callee.
    pub(crate) fn service_at(&self, at: &str) -> Option<usize> {
        let Parts { services, clients, .. } = self.parts();
        match FieldPath::new(at).owner {
            Owner::Service(service) | Owner::Endpoint { service } => services.get_index_of(&service),
            Owner::Call { service, label } => {
                let call = services.get(&service)?.calls.iter().find(|call| call.label() == label);
                services.get_index_of(call.map_or(&service, |call| &call.to))
            }
            Owner::Client(client) => services.get_index_of(&clients.get(&client)?.call.to),
            Owner::Machine(machine) => services.values().position(|service| service.machine.as_ref() == Some(&machine)),
            Owner::Other => None,
        }
    }

    /// The file and the line of a value: in a source, or else in the model's own file.
    pub(crate) fn place_of(&self, at: &str) -> Option<(String, usize)> {
        if let Some((_, value)) = self.provenance().bound(at) {
            return Some((value.file.clone(), value.line));
        }
        let in_source =
            self.source_of(at).map(|(origin, field)| origin.file_and_line(field)).filter(|(file, _)| !file.is_empty());
        let in_the_model = || {
            let source = self.provenance().text.as_ref()?;
            Some((
                source.file.clone(),
                locate::value(&source.text, &path::split(self.provenance().as_written(at)).ok()?)?.line(),
            ))
        };
        in_source.map(|(file, line)| (file.to_owned(), line)).or_else(in_the_model)
    }
}
