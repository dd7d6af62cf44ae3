//! The services that labels name, kept apart where one name is used in several namespaces.

use std::collections::{BTreeMap, BTreeSet};

use super::recipe::{Naming, find};
use crate::{
    config::hosts,
    diagnose::{Diagnose, metrics::Witness},
    prometheus::Labels,
};

/// What Istio puts in a label that it has no value for.
const NOT_KNOWN: &str = "unknown";

#[derive(Clone, Copy, Default)]
pub(super) struct Name<'a> {
    service: &'a str,
    namespace: Option<&'a str>,
}

impl<'a> Name<'a> {
    /// From `outbound|80||cart.shop.svc.cluster.local`, `dns:///cart:80` or `shop/cart`.
    fn parse(value: &'a str) -> Self {
        let last = value.rsplit(['|', '/']).next().unwrap_or(value);
        let host = hosts::in_url(last).map_or(last, |(host, _)| host);
        let in_cluster = Some(hosts::short(host)).filter(|short| *short != host);
        match in_cluster.and_then(|short| short.split_once('.')) {
            Some((service, namespace)) => Self { service, namespace: Some(namespace) },
            None => {
                let namespace = value.split_once('/').map(|(first, _)| first).filter(|first| hosts::is_name(first));
                Self { service: in_cluster.unwrap_or(host), namespace }
            }
        }
    }

    /// `None` if the series does not say.
    pub fn of(naming: &Naming, labels: &'a Labels) -> Option<Self> {
        let known = |label| find(label, labels).map(|(_, value)| value).filter(|value| *value != NOT_KNOWN);
        let name = Self::parse(known(naming.name)?);
        // A host with a point in it is the same from every namespace.
        let by_label = known(naming.namespace).filter(|_| !name.service.contains('.'));
        Some(Self { namespace: name.namespace.or(by_label), ..name })
    }
}

/// The service in a label's value.
pub(in crate::diagnose::read) fn service_in(value: &str) -> &str {
    Name::parse(value).service
}

/// The namespaces in which each witness has seen each name. Two witnesses may mean different things by a namespace.
pub(super) struct Directory<'a> {
    options: &'a Diagnose,
    namespaces: BTreeMap<&'a str, BTreeMap<Witness, BTreeSet<&'a str>>>,
}

impl<'a> Directory<'a> {
    pub fn new(options: &'a Diagnose, names: impl Iterator<Item = (Witness, Name<'a>)>) -> Self {
        let mut directory = Self { options, namespaces: BTreeMap::new() };
        for (witness, name) in names {
            directory.namespaces.entry(name.service).or_default().entry(witness).or_default().extend(name.namespace);
        }
        directory
    }

    /// `cart`, or `cart.shop` if there is another `cart`.
    pub fn resolve(&self, name: Name<'_>) -> String {
        let name = self.as_dns_would(name);
        let is_shared = self.namespaces.get(name.service).is_some_and(|seen| seen.values().any(|all| all.len() > 1));
        match name.namespace.filter(|_| is_shared) {
            Some(namespace) => self.options.name_of(&format!("{}.{namespace}", name.service)),
            None => self.options.name_of(name.service),
        }
    }

    /// The host `cart.shop` is the service `cart`, if that has metrics of its own.
    fn as_dns_would<'b>(&self, name: Name<'b>) -> Name<'b> {
        let has_own_metrics =
            |service: &str| self.namespaces.get(service).is_some_and(|seen| seen.contains_key(&Witness::Itself));
        match name.service.split_once('.') {
            Some((service, namespace)) if !namespace.contains('.') && has_own_metrics(service) => {
                Name { service, namespace: Some(namespace) }
            }
            _ => name,
        }
    }
}
