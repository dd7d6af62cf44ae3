//! A model as the playground draws it: who calls whom, the numbers that can be moved, and a run in those terms.

use serde::Serialize;

use crate::{
    Count, Model,
    model::{Budget, Call, CallSite, Caller, Load, path},
    sim::Period,
};

/// The clients, services and calls. A proxy's layer is part of the call that it is on.
#[derive(Clone, Debug, Serialize)]
pub struct Outline {
    name: Option<String>,
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    scenarios: Vec<String>,
    /// The paths of the values that are guesses.
    guessed: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
struct Node {
    path: String,
    name: String,
    /// Its place among the model's services. A client has none.
    service: Option<usize>,
    /// Of one instance.
    queue_limit: Option<u64>,
    knobs: Vec<Knob>,
}

#[derive(Clone, Debug, Serialize)]
struct Edge {
    /// That of the call, and those of its layers.
    paths: Vec<String>,
    name: String,
    /// The paths of two nodes.
    from: String,
    to: String,
    /// Its timeout and its attempts, in a few characters.
    note: String,
    knobs: Vec<Knob>,
    /// Where its calls start, and where its attempts reach the service.
    #[serde(skip)]
    first_site: usize,
    #[serde(skip)]
    last_site: usize,
}

/// A number that can be moved.
#[derive(Clone, Debug, Serialize)]
struct Knob {
    label: &'static str,
    path: String,
    unit: Unit,
    /// In that unit. `None` if there is no such limit.
    amount: Option<f64>,
    /// Where a slider starts if there is none.
    usual: f64,
    /// The path that is unset to take the limit away, if it can be.
    unset_at: Option<String>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
enum Unit {
    Count,
    Attempts,
    Seconds,
    PerSecond,
    Share,
}

/// One row of a run. Flows are a second.
#[derive(Clone, Debug, Serialize)]
pub struct Frame {
    /// When it ends, in seconds.
    time: f64,
    requests: f64,
    attempts: f64,
    /// Without those that a fallback answered.
    succeeded: f64,
    /// By service, those that wait and the instances that serve.
    queued: Vec<u64>,
    serving: Vec<u64>,
    /// By edge, the first attempts and the others.
    calls: Vec<f64>,
    retries: Vec<f64>,
}

impl Outline {
    /// That of a model as it is judged, with all that its sources say.
    pub fn new(model: &Model) -> Self {
        let is_real = |service: &usize| !model.service(*service).is_layer();
        let clients = model.parts().clients.iter().map(|(name, client)| client_node(name, client.load));
        let services = (0..model.parts().services.len()).filter(is_real).map(|service| service_node(model, service));
        let starts_a_call = |site: &usize| model.graph().sites[*site].caller.service().as_ref().is_none_or(is_real);
        Self {
            name: model.name().map(str::to_owned),
            nodes: clients.chain(services).collect(),
            edges: (0..model.graph().sites.len()).filter(starts_a_call).map(|site| edge(model, site)).collect(),
            guessed: model
                .guesses()
                .iter()
                .map(|guess| model.provenance().as_written(&guess.path).to_owned())
                .collect(),
            scenarios: model.parts().scenarios.names().map(str::to_owned).collect(),
        }
    }

    /// A row of a run of the same model.
    pub fn frame(&self, row: &Period) -> Frame {
        let rate = |count: u64| count as f64 / row.length().as_secs();
        let seen = row.requests();
        let calls = |edge: &Edge| row.sent[edge.first_site].calls.min(row.sent[edge.last_site].attempts);
        Frame {
            time: row.start().as_secs() + row.length().as_secs(),
            requests: rate(seen.requests()),
            attempts: rate(seen.attempts()),
            succeeded: rate(seen.succeeded() - seen.degraded()),
            queued: row.services().iter().map(|service| service.queued()).collect(),
            serving: row.services().iter().map(|service| service.serving()).collect(),
            calls: self.edges.iter().map(|edge| rate(calls(edge))).collect(),
            retries: self.edges.iter().map(|edge| rate(row.sent[edge.last_site].attempts - calls(edge))).collect(),
        }
    }
}

impl Frame {
    /// The attempts that wait at all services together.
    pub fn backlog(&self) -> f64 {
        self.queued.iter().sum::<u64>() as f64
    }

    /// Whether most requests fail.
    pub fn is_failing(&self) -> bool {
        2.0 * self.succeeded < self.requests
    }
}

impl Knob {
    fn new(label: &'static str, path: String, unit: Unit, amount: f64) -> Self {
        Self { label, path, unit, amount: Some(amount), usual: amount, unset_at: None }
    }

    fn optional(label: &'static str, path: String, unit: Unit, amount: Option<f64>, usual: f64) -> Self {
        Self { label, unset_at: Some(path.clone()), path, unit, amount, usual }
    }
}

fn client_node(name: &str, load: Load) -> Node {
    let path = path::join("clients", name);
    let at = |field: &str| format!("{path}.{field}");
    let knob = match load {
        Load::Poisson(rate) | Load::Paced(rate) => Knob::new("Load", at("load"), Unit::PerSecond, rate.as_per_second()),
        Load::Bursty { rate, .. } => Knob::new("Load", at("load.rate"), Unit::PerSecond, rate.as_per_second()),
        Load::Users { count, .. } => Knob::new("Users", at("load.count"), Unit::Count, count.as_f64()),
        Load::Periodic { count, .. } => Knob::new("Requests each time", at("load.count"), Unit::Count, count.as_f64()),
    };
    Node { name: name.to_owned(), service: None, queue_limit: None, knobs: vec![knob], path }
}

fn service_node(model: &Model, service: usize) -> Node {
    let spec = model.service(service);
    let path = model.service_path(service);
    let at = |field: &str| format!("{path}.{field}");
    let limit = spec.queue.limit;
    let workers = spec.workers.as_f64();
    let knobs = vec![
        Knob::new("Workers", at("workers"), Unit::Count, workers),
        Knob::new("Instances", at("instances"), Unit::Count, spec.instances.as_f64()),
        Knob::optional("Queue limit", at("queue.limit"), Unit::Count, limit.map(Count::as_f64), 10.0 * workers),
    ];
    let name = model.service_name(service).to_owned();
    Node { name, service: Some(service), queue_limit: limit.map(Count::get), knobs, path }
}

fn edge(model: &Model, first_site: usize) -> Edge {
    let graph = model.graph();
    let below = |&site: &usize| {
        let callee = graph.sites[site].to;
        model.service(callee).is_layer().then(|| graph.outgoing[callee].start)
    };
    let chain = Vec::from_iter(std::iter::successors(Some(first_site), below));
    let sites = || chain.iter().map(|&site| &graph.sites[site]);
    let first = &graph.sites[first_site];
    let callee = model.behind_layers(first.to);
    let from = match first.caller {
        Caller::Client(client) => path::join("clients", model.parts().clients.name(client)),
        Caller::Service(service, _) => model.service_path(service),
    };
    let label = model.call(first).name.as_deref().filter(|_| chain.len() == 1).unwrap_or(model.service_name(callee));
    Edge {
        paths: sites().map(|site| model.call_path(site)).collect(),
        name: format!("{} → {label}", model.caller_name(first)),
        from,
        to: model.service_path(callee),
        note: note(&Vec::from_iter(sites().map(|site| model.call(site)))),
        knobs: call_knobs(model, first),
        first_site,
        last_site: chain[chain.len() - 1],
    }
}

/// The shortest timeout of a call's layers, and the attempts that they multiply to.
fn note(layers: &[&Call]) -> String {
    let timeout = layers.iter().filter_map(|call| call.timeout).min_by(|a, b| a.as_secs().total_cmp(&b.as_secs()));
    let attempts = match layers.iter().map(|call| call.attempts()).fold(1, u64::saturating_mul) {
        _ if layers.iter().any(|call| call.has_unlimited_attempts()) => Some("×∞".to_owned()),
        1 => None,
        attempts => Some(format!("×{attempts}")),
    };
    Vec::from_iter(timeout.map(|timeout| timeout.to_string()).into_iter().chain(attempts)).join(" ")
}

/// Such a call makes one attempt of its own, and its own timeout has become the deadline of the policy's.
fn has_taken_on_a_policy(model: &Model, site: &CallSite) -> bool {
    model.source_of(&format!("{}.retry.attempts", model.call_path(site))).is_some()
}

fn call_knobs(model: &Model, site: &CallSite) -> Vec<Knob> {
    let call = model.call(site);
    let at = |field: &str| model.provenance().as_written(&format!("{}.{field}", model.call_path(site))).to_owned();
    if has_taken_on_a_policy(model, site) {
        return vec![
            Knob::optional("Timeout", at("timeout"), Unit::Seconds, call.deadline.map(|time| time.as_secs()), 1.0),
            Knob::new("Attempts", at("retry.attempts"), Unit::Attempts, 1.0),
        ];
    }
    let attempts = (!call.has_unlimited_attempts()).then(|| call.attempts() as f64);
    let mut knobs = vec![
        Knob::optional("Timeout", at("timeout"), Unit::Seconds, call.timeout.map(|time| time.as_secs()), 1.0),
        Knob { amount: attempts, ..Knob::new("Attempts", at("retry.attempts"), Unit::Attempts, 1.0) },
    ];
    let ratio = match call.budget() {
        Some(Budget::Ratio { ratio, .. }) => Some(ratio.get()),
        None if call.retries().is_some() => None,
        _ => return knobs,
    };
    let budget = Knob::optional("Retry budget", at("retry.budget.ratio"), Unit::Share, ratio, 0.1);
    knobs.push(Knob { unset_at: Some(at("retry.budget")), ..budget });
    knobs
}
