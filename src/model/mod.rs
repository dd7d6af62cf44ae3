//! A description of a system: its services, the calls between them, and the clients that load it.

#[macro_use]
mod getters;
#[macro_use]
mod part;
mod accepted;
mod binding;
mod call;
mod cells;
mod client;
mod event;
mod field_path;
mod finding_code;
mod graph;
mod hoarding;
mod layer;
mod mechanism;
mod mechanisms;
mod names;
mod provenance;
mod proxies;
mod rates;
mod requirement;
mod scenario;
mod service;
mod system;
mod topology;
mod unread;
mod validate;
mod variations;
mod work;
mod worst_state;

pub(crate) use accepted::Accepted;
pub(crate) use binding::{Binding, Home, Quote};
pub use call::Call;
pub use cells::Cells;
pub use client::{Client, Load};
pub use event::Event;
pub(crate) use field_path::{Field, FieldPath, Harm, Owner};
pub use finding_code::FindingCode;
use std::sync::Arc;

use getters::Lend;
pub(crate) use graph::{CallSite, Caller, Graph};
pub(crate) use layer::{Layer, Preset};
pub(crate) use mechanism::{Analysis, Mechanism, Share};
pub use mechanisms::*;
pub(crate) use names::{Named, Span};
use provenance::FileText;
pub(crate) use provenance::{FieldOrigin, Origin, Provenance};
pub(crate) use proxies::LAYER_WORKERS;
pub(crate) use rates::{is_made, site_rates};
pub use requirement::Requirement;
pub use scenario::Scenario;
use serde::{Deserialize, Serialize};
pub use service::Service;
#[cfg(feature = "import")]
pub(crate) use system::Syntax;
pub(crate) use system::{Stage, System, Term, Wanted};
pub(crate) use unread::{UnreadKind, UnreadSetting};
pub use work::Work;
pub(crate) use worst_state::{Depth, WorstState};

pub(crate) use crate::base::notation::path;
use crate::{
    Error, Files,
    base::notation::tree::{Children, Composite},
};

/// A system whose parts are known to fit together. Every engine starts from one.
///
/// Read it from RON with [`Model::from_file`] or [`Model::from_ron`], or build it:
///
/// ```
/// use tipover::model::{Call, Client, Load, Model, Queue, Retry, Service, Work};
///
/// let db = Service::new(20, Work::exponential("20ms".parse()?)).queue(Queue::new().limit(1000));
/// let call = Call::to("db").timeout("500ms".parse()?).retry(Retry::attempts(3));
/// let model = Model::builder()
///     .service("db", db)
///     .client("web", Client::new(Load::poisson("700/s".parse()?), call))
///     .build()?;
/// assert_eq!(model.get("services.db.queue.limit")?, "1000");
/// // Each builder method has a getter.
/// let (name, web) = model.clients()[0];
/// assert_eq!((name, web.get_call().get_timeout()), ("web", Some("0.5s".parse()?)));
/// # Ok::<(), tipover::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Model {
    parts: Parts,
    #[serde(skip)]
    graph: Graph,
}

/// Everything that a model file says, not yet checked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename = "Model", deny_unknown_fields)]
pub(crate) struct Parts {
    /// Where an editor finds this schema.
    #[serde(default, rename = "$schema", skip_serializing, deserialize_with = "ignored")]
    #[cfg_attr(test, schemars(with = "String"))]
    pub schema: (),
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// Files and folders of manifests and configuration, from the model's own folder, which are read at every run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sources: Vec<String>,
    /// Names in those or in traces, each with the service that it means.
    #[serde(default, skip_serializing_if = "is_default")]
    pub aliases: Named<String>,
    pub services: Named<Service>,
    pub clients: Named<Client>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub machines: Named<Machine>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cells: Option<Cells>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub scenarios: Named<Scenario>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub require: Vec<Requirement>,
    /// Findings and unread changes that are known, each with the reason why it is all right.
    #[serde(default, skip_serializing_if = "is_default")]
    pub accept: Vec<Accepted>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ranges: Named<Span>,
    /// Paths, each with the place that its value is read from at every run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bind: Named<Binding>,
    /// Paths, each with a value that is only a guess, as `VALUE in LOW..HIGH because REASON`. The value alone will do.
    #[serde(default, skip_serializing_if = "is_default")]
    pub assumed: Named<String>,
    /// The file beside this one by which `import` tells your edits from its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub imported: Option<String>,
    /// The factor on the work that a search may do, if not 1.
    #[serde(skip)]
    pub effort: Option<f64>,
    #[serde(skip)]
    pub provenance: Provenance,
}

fn ignored<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<(), D::Error> {
    String::deserialize(deserializer).map(drop)
}

impl Composite for Parts {
    fn parts(&mut self) -> Children<'_> {
        let Self { name, services, clients, machines, cells, scenarios, require, ranges, assumed, .. } = self;
        named!(name, services, clients, machines, cells, scenarios, require, ranges, assumed)
    }
}

/// Collects the parts of a [`Model`]. A part replaces an earlier one of the same name.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ModelBuilder(pub(crate) Parts);

impl Model {
    /// Starts an empty model.
    pub fn builder() -> ModelBuilder {
        ModelBuilder::default()
    }

    /// A builder that starts with everything in this model.
    pub fn to_builder(&self) -> ModelBuilder {
        ModelBuilder(self.parts.clone())
    }

    /// The model's name, if it has one.
    pub fn name(&self) -> Option<&str> {
        self.parts.name.as_deref()
    }

    /// Each service with its name, in the order written.
    pub fn services(&self) -> Vec<(&str, &Service)> {
        self.parts.services.lend()
    }

    /// Each client, likewise.
    pub fn clients(&self) -> Vec<(&str, &Client)> {
        self.parts.clients.lend()
    }

    /// Each shared machine, likewise.
    pub fn machines(&self) -> Vec<(&str, &Machine)> {
        self.parts.machines.lend()
    }

    /// How it is divided into cells, if it is.
    pub fn cells(&self) -> Option<&Cells> {
        self.parts.cells.as_ref()
    }

    /// Each scenario, likewise.
    pub fn scenarios(&self) -> Vec<(&str, &Scenario)> {
        self.parts.scenarios.lend()
    }

    /// What must hold.
    pub fn requirements(&self) -> &[Requirement] {
        &self.parts.require
    }

    /// The files beside its own that give it a value, or that set how one of its services is run.
    pub fn source_files(&self) -> Vec<&str> {
        let origins = self.parts.provenance.origins.iter().map(|(_, origin)| origin);
        let of_values = origins.flat_map(|origin| origin.places.iter().map(|place| &place.file).chain([&origin.file]));
        let of_programs = self
            .parts
            .provenance
            .unread
            .iter()
            .filter(|setting| setting.service.is_some())
            .map(|setting| &setting.file);
        let files: std::collections::BTreeSet<&String> =
            of_values.chain(of_programs).chain(&self.parts.provenance.other_files).collect();
        files.into_iter().map(String::as_str).filter(|file| !file.is_empty()).collect()
    }

    pub(crate) fn new(parts: Parts) -> Result<Self, Error> {
        validate::values(&parts)?;
        let graph = Graph::new(&parts)?;
        validate::links(&parts, &graph)?;
        Ok(Self { parts, graph })
    }

    /// The same model, on which every search may do `factor` times its usual work before it gives up.
    ///
    /// Work is counted in simulated attempts and solver steps, and never in time, so a result is the same on any machine.
    pub fn with_effort(&self, factor: crate::Factor) -> Self {
        let mut model = self.clone();
        model.parts.effort = Some(factor.get());
        model
    }

    /// The work that a search may do, given what it usually may.
    pub(crate) fn allowance(&self, usual: u64) -> u64 {
        self.parts.effort.map_or(usual, |factor| (usual as f64 * factor).min(1e15) as u64)
    }

    /// A model that an analysis has made from this one. Limits that guard against bad input do not apply to it.
    pub(crate) fn derived(&self, parts: Parts) -> Self {
        Graph::new(&parts).map_or_else(|_| self.clone(), |graph| Self { parts, graph })
    }

    /// The names of the services, in the order written.
    pub fn service_names(&self) -> impl Iterator<Item = &str> {
        self.parts.services.names()
    }

    /// A service's place in that order. The error suggests the nearest name.
    pub fn service_index(&self, name: &str) -> Result<usize, Error> {
        graph::service_index(&self.parts, name)
    }

    /// The names of the clients, in the order written.
    pub fn client_names(&self) -> impl Iterator<Item = &str> {
        self.parts.clients.names()
    }

    /// Checks a scenario that is not one of the model's own.
    pub(crate) fn admits(&self, scenario: &Scenario) -> Result<(), Error> {
        validate::scenario("scenario", scenario, &self.parts)
    }

    pub(crate) fn parts(&self) -> &Parts {
        &self.parts
    }

    pub(crate) fn provenance(&self) -> &Provenance {
        &self.parts.provenance
    }

    pub(crate) fn set_text(&mut self, file: String, text: String) {
        self.parts.provenance.text = Some(Arc::new(FileText { file, text }));
    }

    pub(crate) fn graph(&self) -> &Graph {
        &self.graph
    }

    pub(crate) fn service(&self, index: usize) -> &Service {
        &self.parts.services[index]
    }

    pub(crate) fn service_name(&self, index: usize) -> &str {
        self.parts.services.name(index)
    }

    pub(crate) fn call(&self, site: &CallSite) -> &Call {
        site.caller.call(&self.parts)
    }

    /// Every call, in the order of the sites.
    pub(crate) fn calls(&self) -> impl Iterator<Item = &Call> {
        self.graph.sites.iter().map(|site| self.call(site))
    }

    /// The shortest that a direct caller of a service waits, in seconds.
    pub(crate) fn patience_with(&self, service: usize) -> f64 {
        self.calls_to(service).map(Call::patience).fold(f64::INFINITY, f64::min)
    }

    /// Whether priorities, a deadlock or a broker can hold up one client for good, and no other.
    pub(crate) fn can_starve(&self) -> bool {
        self.graph.has_loops
            || self.parts.services.values().any(|service| service.queue.by_priority || service.consumer.is_some())
    }

    /// The calls that reach a service.
    pub(crate) fn calls_to(&self, service: usize) -> impl Iterator<Item = &Call> + Clone {
        self.graph.incoming[service].iter().map(|&site| self.call(&self.graph.sites[site]))
    }

    /// The name of the client or service that makes a call.
    pub(crate) fn caller_name(&self, site: &CallSite) -> &str {
        match site.caller {
            Caller::Client(client) => self.parts.clients.name(client),
            Caller::Service(service, _) => self.service_name(service),
        }
    }

    /// How many processes make a call, each with its own budget, breaker and bulkhead.
    pub(crate) fn processes(&self, site: &CallSite) -> f64 {
        match site.caller {
            Caller::Client(client) => self.parts.clients[client].processes.as_f64(),
            Caller::Service(service, _) => self.service(service).instances.as_f64(),
        }
    }

    pub(crate) fn call_path(&self, site: &CallSite) -> String {
        site.caller.path(&self.parts)
    }

    pub(crate) fn service_path(&self, index: usize) -> String {
        path::join("services", self.service_name(index))
    }
}

impl ModelBuilder {
    /// Names the model.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.0.name = Some(name.into());
        self
    }

    /// Adds a service, in place of any of that name.
    pub fn service(mut self, name: impl Into<String>, service: Service) -> Self {
        self.0.services.insert(name.into(), service);
        self
    }

    /// Adds a source of load, likewise.
    pub fn client(mut self, name: impl Into<String>, client: Client) -> Self {
        self.0.clients.insert(name.into(), client);
        self
    }

    /// Adds a machine that services can share, likewise.
    pub fn machine(mut self, name: impl Into<String>, machine: Machine) -> Self {
        self.0.machines.insert(name.into(), machine);
        self
    }

    /// Adds a scenario to simulate, likewise.
    pub fn scenario(mut self, name: impl Into<String>, scenario: Scenario) -> Self {
        self.0.scenarios.insert(name.into(), scenario);
        self
    }

    /// Divides it into cells.
    pub fn cells(mut self, cells: Cells) -> Self {
        self.0.cells = Some(cells);
        self
    }

    /// Adds something that must hold.
    pub fn require(mut self, requirement: Requirement) -> Self {
        self.0.require.push(requirement);
        self
    }

    /// Where the files that policies name are read from, now and by later settings. The disk by default.
    pub fn files(mut self, files: Files) -> Self {
        self.0.provenance.files = files;
        self
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
