//! Deployments and their like, with the Services that select them and the ConfigMaps that they use.

mod autoscaler;
mod container;
mod environment;

use std::{collections::HashMap, rc::Rc};

pub(super) use environment::{Environment, config_maps};

use super::{
    compose,
    fields::OTHER,
    kubernetes::{ByName, Name, SCALERS, WORKLOADS, of_kind},
    tree::Node,
    yaml::Broken,
};
use crate::{
    Error,
    read::stack::{Basis, Deployment, Policy, Workload, deployment::KUBERNETES},
};

/// What the readers of a program's own files need to know of the workloads.
pub(super) struct Programs {
    pub running: Vec<Running>,
    users: ByName<String>,
}

/// One workload's program.
pub(super) struct Running {
    pub address: String,
    pub environment: Environment,
    /// Its command and its arguments.
    pub words: Vec<Node>,
    pub is_in_kubernetes: bool,
}

impl Programs {
    /// The workloads that use a ConfigMap.
    pub fn using(&self, map: &Name) -> Vec<String> {
        self.users.all(map).to_vec()
    }
}

/// The objects that a workload is looked up in.
struct Cluster<'a> {
    /// Services by one label that they select.
    services: HashMap<(Rc<str>, Rc<str>), Vec<&'a Node>>,
    services_by_name: ByName<&'a Node>,
    documents: &'a [Node],
    scalers: ByName<&'a Node>,
    deployments: ByName<()>,
    /// Rollouts, by the Deployment whose pods they run in its place.
    rollouts: ByName<&'a Node>,
    maps: ByName<&'a Node>,
    namespaces: HashMap<Rc<str>, &'a Node>,
    limits: Vec<&'a Node>,
    /// For a host whose routes all name subsets, the labels of each.
    routed: ByName<Node>,
}

const NAMING_LABELS: [&str; 3] = ["service.istio.io/canonical-name", "app.kubernetes.io/name", "app"];

pub(super) fn read(documents: &[Node], broken: &[Broken]) -> (Deployment, Programs) {
    let cluster = Cluster::new(documents);
    let mut found = Deployment::default();
    let mut running = Vec::new();
    let mut users = Vec::new();
    for object in
        documents.iter().filter(|document| document.word("kind").is_some_and(|kind| WORKLOADS.contains(&&*kind)))
    {
        let name = Name::of(object);
        let kind = object.word("kind").unwrap_or_default();
        if !object.has("metadata.name") || cluster.only_controls_another(object) {
            continue;
        }
        let notes = Policy::at(&KUBERNETES, format!("{kind} {}", name.name), object, &*name.name);
        let mut workload = Workload { namespace: name.namespace.as_deref().map(Into::into), ..Workload::new(notes) };
        let pod = object.get("spec.template");
        let main = container::main(&object.get("spec.template"));
        let environment = Environment::of(&main, &pod, object, &cluster.maps);
        cluster.name(&mut workload, object, &environment);
        workload.addresses = environment.addresses(&main);
        workload.container = environment.launch(&main, object, &cluster.maps);
        workload.mounts = main.get("mounts").items().iter().filter_map(Node::text).map(Into::into).collect();
        workload.notes.fault = cluster.read(&mut workload, object, &main).err();
        cluster.read_mesh(&mut workload, object);
        let is_in_kubernetes = *kind != *compose::KIND;
        for place in workload.notes.origin.places.iter_mut().filter(|_| !is_in_kubernetes) {
            place.key = compose::own_key(place.key);
        }
        users.extend(config_maps(&pod, object).into_iter().map(|map| (map, name.address())));
        let words = [main.get("command").items(), main.get("args").items()].concat();
        running.push(Running { address: name.address(), environment, words, is_in_kubernetes });
        found.workloads.push(workload);
    }
    for broken in broken {
        let place = Node::at(
            &broken.fault.file().unwrap_or_default().into(),
            broken.fault.location().map_or(0, |at| at.line()),
        );
        let mut affected: Vec<_> =
            found.workloads.iter_mut().filter(|workload| workload.name() == broken.name).collect();
        for workload in &mut affected {
            workload.notes.fault = Some(broken.fault.clone());
        }
        if affected.is_empty() {
            let notes = Policy::at(&KUBERNETES, &broken.name, &place, &broken.name);
            found.workloads.push(Workload::new(Policy { fault: Some(broken.fault.clone()), ..notes }));
        }
    }
    let is_istios = |document: &Node| document.word("apiVersion").is_some_and(|version| version.contains("istio.io/"));
    found.has_mesh = documents.iter().any(|document| is_istios(document) || document.has("defaultHttpRetryPolicy"));
    (found, Programs { running, users: users.into_iter().collect() })
}

impl Workload {
    /// `key` is what the file calls the field, and `place` is where that is or would be.
    pub(super) fn set(&mut self, field: &'static str, value: impl ToString, key: &'static str, place: &Node) {
        self.notes.note_place(field, key, place);
        self.values.push((field, value.to_string()));
    }
}

/// Whether the labels have all that the selector asks for.
pub(super) fn selects(selector: &Node, labels: &Node) -> bool {
    let has = |key: &str, wanted: &Node| {
        labels.entries().iter().any(|(name, value)| **name == *key && value.text() == wanted.text())
    };
    selector.entries().iter().all(|(key, wanted)| has(key, wanted))
}

impl<'a> Cluster<'a> {
    fn new(documents: &'a [Node]) -> Self {
        let mut services = HashMap::<_, Vec<_>>::new();
        for service in of_kind(documents, "Service") {
            // The label that the fewest share is not known, so it is the last, which is seldom the chart's.
            let label = service
                .get("spec.selector")
                .entries()
                .last()
                .map(|(key, value)| (key.clone(), value.text().unwrap_or_default().into()));
            if let Some(label) = label {
                services.entry(label).or_default().push(service);
            }
        }
        let scalers = SCALERS.into_iter().flat_map(|kind| of_kind(documents, kind));
        Self {
            services,
            services_by_name: of_kind(documents, "Service").map(|service| (Name::of(service), service)).collect(),
            documents,
            scalers: scalers
                .map(|scaler| (Name::in_reference(&scaler.get("spec.scaleTargetRef"), scaler), scaler))
                .collect(),
            deployments: of_kind(documents, "Deployment").map(|object| (Name::of(object), ())).collect(),
            rollouts: of_kind(documents, "Rollout")
                .filter(|rollout| rollout.has("spec.workloadRef"))
                .map(|rollout| (Name::in_reference(&rollout.get("spec.workloadRef"), rollout), rollout))
                .collect(),
            maps: of_kind(documents, "ConfigMap").map(|map| (Name::of(map), map)).collect(),
            namespaces: of_kind(documents, "Namespace")
                .map(|namespace| (Name::of(namespace).name, namespace))
                .collect(),
            limits: of_kind(documents, "LimitRange").collect(),
            routed: super::istio::routed_subsets(documents),
        }
    }

    fn name(&self, workload: &mut Workload, object: &Node, environment: &Environment) {
        let labels = object.get("spec.template.metadata.labels");
        let namespace = Name::of(object).namespace;
        workload.names.extend(environment.service_name().map(|name| (Basis::Telemetry, name)));
        let by_label = |(key, value): &(Rc<str>, Node)| self.services.get(&(key.clone(), value.text()?.into()));
        let mut reached = Vec::new();
        for service in labels.entries().iter().filter_map(by_label).flatten() {
            let name = Name::of(service);
            let is_near =
                name.namespace.as_ref().zip(namespace.as_ref()).is_none_or(|(of_service, other)| of_service == other);
            if is_near && selects(&service.get("spec.selector"), &labels) {
                workload.names.push((Basis::Selector, name.name.to_string()));
                workload.has_waypoint |= uses_a_waypoint(&service.get("metadata.labels"));
                let routes = self.routed.all(&name);
                reached.push(routes.is_empty() || routes.iter().any(|subset| selects(subset, &labels)));
            }
        }
        if !reached.is_empty() && !reached.contains(&true) {
            workload.is_idle = true;
            workload.notes.warn("The mesh sends its Service's requests to other versions, so it adds no capacity.");
        }
        if self.is_passed_over(object) {
            workload.is_idle = true;
            workload.notes.warn("The Service of its name does not select its pods, so it adds no capacity.");
        }
        workload
            .names
            .extend(NAMING_LABELS.iter().filter_map(|key| Some((Basis::Label, labels.key(key).text()?.to_owned()))));
    }

    /// Whether the Service of a workload's name selects another workload's pods, and not its own.
    fn is_passed_over(&self, object: &Node) -> bool {
        let Some(service) = self.services_by_name.get(&Name::of(object)) else { return false };
        let selector = service.get("spec.selector");
        let is_selected = |workload: &Node| selects(&selector, &workload.get("spec.template.metadata.labels"));
        !is_selected(object) && self.documents.iter().any(is_selected)
    }

    fn read(&self, workload: &mut Workload, object: &Node, main: &Node) -> Result<(), Error> {
        object.unambiguous()?;
        let pod = object.get("spec.template");
        let is_a_deployment = object.word("kind").as_deref() == Some("Deployment");
        let object = self.rollouts.get(&Name::of(object)).filter(|_| is_a_deployment).unwrap_or(&object);
        let name = Name::of(object);
        let kind = object.word("kind").unwrap_or_default();
        let notes = &mut workload.notes;
        notes.text(&object.get("metadata.name"), OTHER)?;
        let replicas = notes.count(&object.get("spec.replicas"), OTHER)?;
        match &*kind {
            "DaemonSet" => notes.leave_out("how many nodes there are; one is assumed"),
            "StatefulSet" if replicas > Some(1) => {
                notes.leave_out("whether every replica takes requests, as is assumed");
            }
            _ => {}
        }
        let is_near = |range: &&&Node| {
            Name::of(range).namespace.zip(name.namespace.as_ref()).is_none_or(|(of_range, other)| of_range == *other)
        };
        let limits = self.limits.iter().find(is_near).map(|range| range.get("spec.limits")).unwrap_or_default();
        let usual = limits.items().iter().find(|limit| limit.word("type").as_deref() == Some("Container"));
        let usual = &usual.cloned().unwrap_or_default();
        container::read(workload, main, &pod, usual)?;
        let is_for_it = |scaler: &&Node| scaler.word("spec.scaleTargetRef.kind").is_none_or(|target| target == kind);
        let scalers: Vec<_> = self.scalers.all(&name).iter().copied().filter(is_for_it).collect();
        // An autoscaler leaves what has no replicas alone, unless it is KEDA's.
        let is_kedas = |scaler: &&Node| scaler.word("kind").as_deref() == Some("ScaledObject");
        let is_off = replicas == Some(0) && !scalers.iter().any(is_kedas);
        if scalers.is_empty() || is_off {
            workload.set("instances", replicas.unwrap_or(1), "replicas", &object.get("spec.replicas"));
        } else {
            autoscaler::read(workload, &scalers, &autoscaler::Pod { template: &pod, main, usual })?;
        }
        if is_off {
            workload.is_idle = true;
            workload.notes.warn("It is scaled to zero.");
        }
        Ok(())
    }

    /// Whether it is a Rollout whose pods are those of a Deployment that is here too.
    fn only_controls_another(&self, object: &Node) -> bool {
        let reference = object.get("spec.workloadRef");
        reference.is_there() && self.deployments.get(&Name::in_reference(&reference, object)).is_some()
    }

    fn read_mesh(&self, workload: &mut Workload, object: &Node) {
        let name = Name::of(object);
        let pod = object.get("spec.template");
        let setting = |key: &str| pod.get("metadata.labels").key(key).or(pod.get("metadata.annotations").key(key));
        let labels = name
            .namespace
            .and_then(|name| self.namespaces.get(&name))
            .map(|namespace| namespace.get("metadata.labels"));
        let labels = labels.unwrap_or_default();
        let of_namespace =
            labels.key("istio-injection").or(labels.key("istio.io/rev")).text().map(|value| value != "disabled");
        let is_injected = pod
            .get("spec.containers")
            .items()
            .iter()
            .any(|container| container.word("name").as_deref() == Some("istio-proxy"));
        let written =
            setting("sidecar.istio.io/inject").or(setting("istio.io/rev")).text().map(|value| value != "false");
        workload.is_meshed = is_injected.then_some(true).or(written).or(of_namespace);
        let mode = setting("istio.io/dataplane-mode").or(labels.key("istio.io/dataplane-mode"));
        workload.is_ambient = mode.text() == Some("ambient") && workload.is_meshed != Some(true);
        workload.has_waypoint |= uses_a_waypoint(&labels);
    }
}

fn uses_a_waypoint(labels: &Node) -> bool {
    labels.key("istio.io/use-waypoint").text().is_some_and(|name| name != "none")
}
