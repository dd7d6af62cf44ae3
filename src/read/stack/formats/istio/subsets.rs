//! Which versions of a service the mesh sends its ordinary requests to.

use std::collections::HashMap;

use super::host::Host;
use crate::read::stack::formats::{
    kubernetes::{ByName, of_kind},
    tree::Node,
};

/// For each destination of a last route, the labels of its pods. With no subset, or an unknown one, that is none.
pub(in crate::read::stack::formats) fn routed_subsets(documents: &[Node]) -> ByName<Node> {
    let mut labels = HashMap::new();
    for rule in of_kind(documents, "DestinationRule") {
        let host = Host::new(&rule.get("spec.host"), rule).service.name;
        labels.extend(
            rule.get("spec.subsets")
                .items()
                .iter()
                .map(|subset| ((host.clone(), subset.word("name")), subset.get("labels"))),
        );
    }
    let mut routed = Vec::new();
    for service in of_kind(documents, "VirtualService") {
        let splits = service.get("spec.http").items().last().map(|route| route.get("route")).unwrap_or_default();
        for split in splits
            .items()
            .iter()
            .filter(|split| splits.items().len() == 1 || split.word("weight").is_some_and(|weight| &*weight != "0"))
        {
            let host = Host::new(&split.get("destination.host"), service).service;
            let subset = labels.get(&(host.name.clone(), split.word("destination.subset"))).cloned();
            // A gateway's route with no subset says nothing of the calls inside the mesh.
            if subset.is_some() || !service.has("spec.gateways") {
                routed.push((host, subset.unwrap_or_default()));
            }
        }
    }
    routed.into_iter().collect()
}
