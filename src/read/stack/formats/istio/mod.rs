//! Istio's VirtualService and DestinationRule. They compile to Envoy, but their defaults are not Envoy's.

mod host;
mod rules;
mod subsets;

use std::collections::HashSet;

use host::Host;
use rules::Rules;
pub(super) use subsets::routed_subsets;

use super::{
    envoy,
    fields::*,
    format::{Format, Reads},
    kubernetes::{ByName, Name, of_kind},
    tree::Node,
};
use crate::{
    Error,
    model::{Stage, System, Term, Wanted},
    read::stack::Policy,
};

pub(super) const FORMAT: Format = Format {
    kinds: &["VirtualService", "DestinationRule", "IstioOperator", "EnvoyFilter", "Sidecar"],
    marks: &["defaultHttpRetryPolicy"],
    ..Format::new("Istio", Reads::Documents(policies))
};

const ISTIO: System = System {
    terms: &[
        Term { field: "retry.attempts", key: "retries.attempts", value: |wanted| wanted.retries() },
        Term { field: "timeout", key: "retries.perTryTimeout", value: |wanted| wanted.millis() },
        Term { field: "deadline", key: "timeout", value: |wanted| wanted.millis() },
        Term {
            field: "concurrency",
            key: "in a DestinationRule, trafficPolicy.connectionPool.http.http2MaxRequests",
            value: |wanted| wanted.count(),
        },
    ],
    advice,
    first_match_wins: true,
    timeout_needs_retries: true,
    ..System::new("Istio", Stage::Cluster)
};

const USUAL_CONDITIONS: &str = "connect-failure,refused-stream,unavailable,cancelled";

/// What holds for every route.
struct Mesh<'a> {
    rules: Rules<'a>,
    /// Each `defaultHttpRetryPolicy`, and the first object of each kind that can change anything.
    retries: Vec<Node>,
    patches: Vec<(&'static str, &'a Node)>,
}

fn policies(documents: &[Node]) -> Vec<Policy> {
    let mut mesh = Mesh::new(documents);
    let mut policies = Vec::new();
    let services = ByName::from_iter(of_kind(documents, "VirtualService").map(|service| (Name::of(service), ())));
    let routes = |service: &Node| service.get("spec.http").items().to_vec();
    let delegating = ByName::from_iter(of_kind(documents, "VirtualService").flat_map(|service| {
        let delegated = routes(service).into_iter().filter(|route| route.has("delegate"));
        delegated.map(|route| (Name::in_reference(&route.get("delegate"), service), route))
    }));
    for service in of_kind(documents, "VirtualService") {
        let name = Name::of(service);
        for (index, route) in routes(service).iter().enumerate() {
            // One with no weight gets no requests, unless it is the only one.
            let splits = route.get("route");
            let has_weight = |split: &&Node| split.word("weight").is_some_and(|weight| &*weight != "0");
            let destination = splits.items().iter().find(has_weight).unwrap_or(&splits.first()).get("destination");
            let host = Host::new(&destination.get("host"), service);
            let label = route.word("name");
            let label = label.map_or(format!("http[{index}]"), |label| label.to_string());
            let mut policy = host.policy(format!("{} {label}", name.name), route);
            scope(&mut policy, service, route);
            let delegate = route.has("delegate").then(|| Name::in_reference(&route.get("delegate"), service));
            if let Some(other) = delegate.filter(|other| services.get(other).is_none()) {
                let why = format!("It is delegated to {}, which is not in these files.", other.address());
                policy.leave_all_open(&[ATTEMPTS, TIMEOUT, DEADLINE], why);
            } else if destination.is_there() {
                policy.read(|policy| {
                    service.unambiguous()?;
                    mesh.route(policy, route, delegating.all(&name))?;
                    mesh.rules.apply(policy, &host, name.namespace.clone(), &destination)
                });
            } else {
                continue;
            }
            policies.push(policy);
        }
    }
    // A host that has a rule and no route gets the mesh's default one.
    let mut routed: HashSet<_> =
        policies.iter().map(|policy| (policy.target.clone(), policy.address.clone())).collect();
    let mut targets: HashSet<_> = policies.iter().map(|policy| policy.target.clone()).collect();
    let mut anywhere: HashSet<_> =
        routed.iter().filter(|(_, address)| address.is_none()).map(|(target, _)| target.clone()).collect();
    for rule in of_kind(documents, "DestinationRule") {
        let host = Host::new(&rule.get("spec.host"), rule);
        let name = Name::of(rule);
        let mut policy = host.policy(name.name.to_string(), rule);
        policy.is_of_a_later_kind = !targets.insert(policy.target.clone());
        let is_covered = policy.is_of_a_later_kind && (policy.address.is_none() || anywhere.contains(&policy.target));
        if routed.insert((policy.target.clone(), policy.address.clone())) && !is_covered {
            if policy.address.is_none() {
                anywhere.insert(policy.target.clone());
            }
            policy.read(|policy| {
                mesh.route(policy, &Node::default(), &[])?;
                mesh.rules.apply(policy, &host, name.namespace, &Node::default())
            });
            policies.push(policy);
        }
    }
    policies
}

/// What the mesh does to calls that no route is for. The last has no target, and is for any service that has no Service here.
pub(super) fn defaults(documents: &[Node]) -> Vec<Policy> {
    let mut mesh = Mesh::new(documents);
    let mut defaults = Vec::new();
    let hosts = of_kind(documents, "Service")
        .map(|service| (Host::new(&service.get("metadata.name"), service), service.clone()));
    let first = documents
        .iter()
        .find(|document| document.word("apiVersion").is_some_and(|version| version.contains("istio.io")));
    let anywhere = mesh.retries.first().or(first).cloned().unwrap_or_default();
    for (host, place) in hosts.chain([(Host::new(&Node::usual(""), &Node::default()), anywhere)]) {
        // It is written nowhere, so it has no place of its own.
        let mut policy =
            host.policy("the mesh's default, which a VirtualService can replace".to_owned(), &Node::default());
        policy.scope.in_mesh = speaks_http(&place);
        policy.read(|policy| {
            mesh.route(policy, &Node::default(), &[])?;
            mesh.rules.apply(policy, &host, host.service.namespace.clone(), &Node::default())
        });
        defaults.push(policy);
    }
    defaults
}

/// Whether a Service has a port on which the mesh would see requests, and not only bytes.
fn speaks_http(service: &Node) -> bool {
    const OPAQUE: [&str; 7] = ["tcp", "tls", "https", "udp", "mongo", "mysql", "redis"];
    const OF_STORES: [&str; 9] = ["1433", "3306", "5432", "5672", "6379", "9042", "9092", "11211", "27017"];
    let ports = service.get("spec.ports");
    let is_opaque = |port: &Node| {
        let protocol = port.word("appProtocol").or(port.word("name")).unwrap_or_default().to_lowercase();
        OPAQUE.contains(&protocol.split('-').next().unwrap_or_default())
            || OF_STORES.contains(&&*port.word("port").unwrap_or_default())
    };
    ports.items().is_empty() || !ports.items().iter().all(is_opaque)
}

fn scope(policy: &mut Policy, service: &Node, route: &Node) {
    let gateways = service.get("spec.gateways");
    let matches = route.get("match");
    let is_mesh = |gateway: &Node| gateway.text() == Some("mesh");
    let scope = &mut policy.scope;
    // A delegate has no hosts, and is for whoever its root is.
    scope.at_edge = !gateways.items().iter().all(is_mesh) || !service.has("spec.hosts");
    scope.in_mesh = gateways.items().is_empty() || gateways.items().iter().any(is_mesh);
    let path =
        |condition: &Node| condition.word("uri.prefix").or(condition.word("uri.exact")).map(|path| path.to_string());
    scope.paths = matches.items().iter().map(path).collect::<Option<_>>().unwrap_or_default();
    let asks_more = |condition: &Node| {
        condition.entries().iter().any(|(key, _)| &**key != "name" && (&**key != "uri" || !condition.has("uri.prefix")))
    };
    scope.is_conditional = matches.items().iter().any(asks_more);
    let others = route
        .get("route")
        .items()
        .iter()
        .skip(1)
        .map(|split| Host::new(&split.get("destination.host"), service))
        .collect::<Vec<_>>();
    scope.callees = others.iter().map(|host| host.service.address()).collect();
}

impl<'a> Mesh<'a> {
    fn new(documents: &'a [Node]) -> Self {
        let places = ["spec.meshConfig.", "spec.values.meshConfig.", "meshConfig.", ""];
        let written = |document: &Node| places.map(|place| document.get(&format!("{place}defaultHttpRetryPolicy")));
        let retries = documents.iter().flat_map(written).filter(Node::is_there).take(2).collect();
        let pools = of_kind(documents, "Sidecar")
            .find(|sidecar| sidecar.has("spec.inboundConnectionPool") || sidecar.has("spec.ingress"));
        let patches =
            [("an EnvoyFilter", of_kind(documents, "EnvoyFilter").next()), ("a Sidecar's inbound limits", pools)];
        let patches = patches.into_iter().filter_map(|(what, object)| Some((what, object?))).collect();
        Self { rules: Rules::new(documents), retries, patches }
    }

    /// `roots` are the routes that delegate to its VirtualService, whose settings it has unless it has its own.
    fn route(&self, policy: &mut Policy, route: &Node, roots: &[Node]) -> Result<(), Error> {
        let setting = |key: &str| route.get(key).or(roots.first().map(|root| root.get(key)).unwrap_or_default());
        let timeout = setting("timeout");
        let written = setting("retries");
        for (key, open) in [("timeout", &[DEADLINE][..]), ("retries", &[ATTEMPTS, TIMEOUT])] {
            if !route.has(key) && roots.iter().take(20).any(|root| summary(&root.get(key)) != summary(&setting(key))) {
                policy.leave_all_open(open, format!("The routes that delegate to it differ in `{key}`."));
            }
        }
        policy.call.deadline = policy.limit(&timeout, DEADLINE, None)?;
        policy.expect_only(route, "name match route redirect directResponse delegate rewrite timeout retries fault mirror mirrors mirrorPercent mirrorPercentage corsPolicy headers");
        for split in route.get("route").items() {
            policy.expect_only(split, "destination weight headers");
            policy.expect_only(&split.get("destination"), "host subset port");
        }
        self.retries(policy, &written)?;
        for scope in [route].into_iter().chain(roots.first()) {
            policy.cannot_model(scope, "mirror mirrors fault");
            for headers in ["set", "add"].map(|how| scope.get("headers.request").get(how)) {
                for (name, at) in headers.entries().iter().take(100) {
                    envoy::retry::header(policy, &at.with_text(name));
                }
            }
        }
        if route.has("fault") {
            policy.warn("Istio's reference says that timeouts and retries are off on a route with `fault`. They are assumed on.");
        }
        if route.get("route").items().len() > 1 {
            policy.leave_out("the split among destinations; the first is used");
        }
        for (what, object) in &self.patches {
            policy.name_if_there(what, object);
        }
        Ok(())
    }

    fn retries(&self, policy: &mut Policy, written: &Node) -> Result<(), Error> {
        let block = written.clone().or(self.retries.first().cloned().unwrap_or_default());
        if let [first, second] = &self.retries[..]
            && !written.is_there()
            && summary(first) != summary(second)
        {
            policy.leave_open(ATTEMPTS, "These files have two defaultHttpRetryPolicy, which differ.");
        }
        policy.expect_only(
            &block,
            "attempts perTryTimeout retryOn retryRemoteLocalities retryIgnorePreviousHosts backoff",
        );
        policy.note_place("retry", "", &block);
        policy.cannot_model(&block, "retryRemoteLocalities retryIgnorePreviousHosts");
        let retries = match policy.count(&block.get("attempts"), ATTEMPTS)? {
            Some(retries @ 1..) if written.is_there() => {
                policy.warn(format!(
                    "Istio's `attempts: {retries}` counts retries, so that is {} attempts.",
                    retries + 1
                ));
                retries
            }
            Some(retries @ 1..) => {
                let place = policy.place(&block);
                policy
                    .warn(format!("The route has no retries of its own, so it makes the mesh's {retries} ({place})."));
                retries
            }
            None if policy.unknown.contains(&ATTEMPTS) => 2,
            _ if block.is_there() => 0,
            _ => {
                policy.warn("Nobody configured retries here, but the mesh makes 2 by default. `retries: {attempts: 0}` stops that.");
                2
            }
        };
        if retries == 0 && (block.has("perTryTimeout") || block.has("retryOn")) {
            policy.warn("Without `attempts`, Istio refuses perTryTimeout and retryOn.");
            return Ok(());
        } else if block.has("perTryTimeout") && !written.is_there() {
            policy.leave_open(TIMEOUT, "Istio's reference says that the mesh's default cannot have a perTryTimeout.");
        }
        let on = policy.exact_words(&block.get("retryOn").or(Node::usual(USUAL_CONDITIONS)))?;
        let on = envoy::retry::conditions(policy, &on, true);
        let retries =
            if on.is_empty() && !block.word("retryOn").is_some_and(|text| text.contains("${")) { 0 } else { retries };
        envoy::retry::retrying(
            policy,
            retries,
            &on,
            [block.get("perTryTimeout"), block.get("backoff"), Node::default()],
        )
    }
}

/// What a timeout or a block of retries says, to compare it with another.
fn summary(node: &Node) -> [Option<std::rc::Rc<str>>; 5] {
    let [attempts, timeout, on, backoff] =
        ["attempts", "perTryTimeout", "retryOn", "backoff"].map(|key| node.word(key));
    [node.text().map(Into::into), attempts, timeout, on, backoff]
}

impl Host {
    fn policy(&self, name: String, place: &Node) -> Policy {
        let address = self.service.namespace.is_some().then(|| self.service.address());
        let mut policy = Policy { address, ..Policy::at(&ISTIO, name, place, &*self.service.name) };
        policy.scope.in_mesh = true;
        policy
    }
}

fn advice(wanted: &Wanted<'_>) -> Option<String> {
    let percent = wanted.budget_in_flight()?;
    Some(format!("in a DestinationRule, trafficPolicy.retryBudget.percent: {percent}"))
}
