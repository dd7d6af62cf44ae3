//! The services that labels name, kept apart where one name is used in several namespaces or clusters.

use std::collections::{BTreeMap, BTreeSet};

use super::recipe::{Label, Naming, find};
use crate::{
    live::diagnose::{Diagnose, metrics::Witness},
    read::{prometheus::Labels, stack::hosts},
};

/// What Istio puts in a label that it has no value for.
const NOT_KNOWN: &str = "unknown";

/// What a Prometheus that gathers from several clusters adds.
pub(super) const CLUSTER: Label = &["cluster", "k8s_cluster_name"];

#[derive(Clone, Copy, Default)]
pub(super) struct Name<'a> {
    service: &'a str,
    namespace: Option<&'a str>,
    cluster: Option<&'a str>,
}

impl<'a> Name<'a> {
    /// From `outbound|80||cart.shop.svc.cluster.local`, `dns:///cart:80` or `shop/cart`.
    fn parse(value: &'a str) -> Self {
        let last = value.rsplit(['|', '/']).next().unwrap_or(value);
        let host = hosts::in_url(last).map_or(last, |(host, _)| host);
        let in_cluster = Some(hosts::short(host)).filter(|short| *short != host);
        match in_cluster.and_then(|short| short.split_once('.')) {
            Some((service, namespace)) => Self { service, namespace: Some(namespace), cluster: None },
            None => {
                let namespace = value.split_once('/').map(|(first, _)| first).filter(|first| hosts::is_name(first));
                Self { service: in_cluster.unwrap_or(host), namespace, cluster: None }
            }
        }
    }

    /// `None` if the series does not say.
    pub fn of(naming: &Naming, labels: &'a Labels) -> Option<Self> {
        let known = |label| find(label, labels).map(|(_, value)| value).filter(|value| *value != NOT_KNOWN);
        let name = Self::parse(known(naming.name)?);
        // A host with a point in it is the same from every namespace.
        let by_label = known(naming.namespace).filter(|_| !name.service.contains('.'));
        Some(Self { namespace: name.namespace.or(by_label), cluster: known(CLUSTER), ..name })
    }
}

/// The service in a label's value.
pub(in crate::live::diagnose::read) fn service_in(value: &str) -> &str {
    Name::parse(value).service
}

/// The places in which each witness has seen each name. Two witnesses may mean different things by a namespace.
pub(super) struct Directory<'a> {
    options: &'a Diagnose,
    places: BTreeMap<&'a str, BTreeMap<Witness, Places<'a>>>,
}

#[derive(Default)]
struct Places<'a> {
    namespaces: BTreeSet<&'a str>,
    clusters: BTreeSet<&'a str>,
}

impl<'a> Directory<'a> {
    pub fn new(options: &'a Diagnose, names: impl Iterator<Item = (Witness, Name<'a>)>) -> Self {
        let mut directory = Self { options, places: BTreeMap::new() };
        for (witness, name) in names {
            let places = directory.places.entry(name.service).or_default().entry(witness).or_default();
            places.namespaces.extend(name.namespace);
            places.clusters.extend(name.cluster);
        }
        directory
    }

    /// `cart`, or `cart.shop` if there is another `cart`.
    pub fn resolve(&self, name: Name<'_>) -> String {
        let name = self.as_dns_would(name);
        let seen = || self.places.get(name.service).into_iter().flat_map(BTreeMap::values);
        let namespace = name.namespace.filter(|_| seen().any(|places| places.namespaces.len() > 1));
        let cluster = name.cluster.filter(|_| seen().any(|places| places.clusters.len() > 1));
        let parts: Vec<&str> = [Some(name.service), namespace, cluster].into_iter().flatten().collect();
        self.options.name_of(&parts.join("."))
    }

    /// The host `cart.shop` is the service `cart`, if that has metrics of its own.
    fn as_dns_would<'b>(&self, name: Name<'b>) -> Name<'b> {
        let has_own_metrics =
            |service: &str| self.places.get(service).is_some_and(|seen| seen.contains_key(&Witness::Itself));
        match name.service.split_once('.') {
            Some((service, namespace)) if !namespace.contains('.') && has_own_metrics(service) => {
                Name { service, namespace: Some(namespace), ..name }
            }
            _ => name,
        }
    }
}
