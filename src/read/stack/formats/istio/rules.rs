//! Which DestinationRules apply to a host, and what they come to.

use std::{collections::HashMap, rc::Rc};

use super::host::Host;
use crate::{
    Error,
    read::stack::{
        Policy,
        formats::{
            envoy::cluster,
            fields::*,
            kubernetes::{ByName, Name, of_kind},
            tree::Node,
        },
    },
};

const OF_POOL: &str = "tcp.connectTimeout tcp.maxConnectionDuration tcp.idleTimeout http.maxRequestsPerConnection \
    http.maxConcurrentStreams http.idleTimeout";
const OF_BALANCER: &str = "consistentHash localityLbSetting warmup warmupDurationSecs";
const OF_OUTLIERS: &str = "splitExternalLocalOriginErrors consecutiveLocalOriginFailures";

/// Where a rule for the whole mesh is, unless the mesh says otherwise.
const ROOT: &str = "istio-system";

pub(super) struct Rules<'a> {
    exact: ByName<&'a Node>,
    wildcards: HashMap<String, Vec<&'a Node>>,
    services: ByName<&'a Node>,
    /// By host, and the namespace of its caller.
    merged: HashMap<(Host, Option<Rc<str>>), Merged<'a>>,
}

/// Istio joins the subsets of the rules for one host, and takes the traffic policy of the oldest that has one.
#[derive(Default)]
struct Merged<'a> {
    traffic: Node,
    subsets: HashMap<Rc<str>, Node>,
    fault: Option<Error>,
    /// Another traffic policy that could be the oldest, a rule for only some callers, and one that is not exported.
    rival: Node,
    partial: Option<&'a Node>,
    exported: Node,
}

impl<'a> Rules<'a> {
    pub fn new(documents: &'a [Node]) -> Self {
        let mut rules = Vec::from_iter(
            of_kind(documents, "DestinationRule").map(|rule| (Host::new(&rule.get("spec.host"), rule), rule)),
        );
        rules.sort_by_cached_key(|(_, rule)| rule.word("metadata.creationTimestamp"));
        let mut wildcards = HashMap::<_, Vec<_>>::new();
        for (suffix, rule) in rules.iter().filter_map(|(host, rule)| Some((host.suffix()?, *rule))) {
            wildcards.entry(suffix.to_owned()).or_default().push(rule);
        }
        let exact =
            rules.into_iter().filter(|(host, _)| host.suffix().is_none()).map(|(host, rule)| (host.service, rule));
        let services = of_kind(documents, "Service").map(|service| (Name::of(service), service)).collect();
        Self { exact: exact.collect(), wildcards, services, merged: HashMap::new() }
    }

    /// The first of the caller's namespace, the service's and the root that has a rule, and there the narrowest host.
    fn merge(&self, host: &Host, caller: &Option<Rc<str>>) -> Merged<'a> {
        let wider = host.suffixes().filter_map(|suffix| self.wildcards.get(suffix)).map(Vec::as_slice);
        let levels: Vec<_> = [self.exact.all(&host.service)].into_iter().chain(wider).collect();
        let within = |(namespace, rules): (&Option<Rc<str>>, &&[&'a Node])| {
            let is_in = |rule: &Node| {
                Name::of(rule).namespace.zip(namespace.as_ref()).is_none_or(|(of_rule, other)| of_rule == *other)
            };
            Vec::from_iter(rules.iter().copied().filter(|rule| is_in(rule) && !rule.has("spec.workloadSelector")))
        };
        let namespaces = [caller.clone(), host.service.namespace.clone().or(caller.clone()), Some(ROOT.into())];
        let places = namespaces.iter().flat_map(|namespace| levels.iter().map(move |rules| (namespace, rules)));
        let rules = places.map(within).find(|rules| !rules.is_empty()).unwrap_or_default();

        let is_partial = |rule: &&Node| rule.has("spec.workloadSelector") || rules.is_empty();
        let mut merged = Merged { partial: levels.concat().into_iter().find(is_partial), ..Merged::default() };
        for rule in rules {
            let is_rival = merged.traffic.is_there() && !rule.has("metadata.creationTimestamp");
            let first = if is_rival { &mut merged.rival } else { &mut merged.traffic };
            *first = first.clone().or(rule.get("spec.trafficPolicy"));
            for subset in rule.get("spec.subsets").items() {
                merged.subsets.entry(subset.word("name").unwrap_or_default()).or_insert(subset.get("trafficPolicy"));
            }
            merged.fault = merged.fault.or(rule.unambiguous().err());
            let exported = rule.get("spec.exportTo");
            merged.exported = if exported.items().iter().any(|to| to.text() == Some("*")) {
                merged.exported
            } else {
                merged.exported.or(exported)
            };
        }
        merged
    }

    /// Gives a policy the limits on its `destination`.
    pub fn apply(
        &mut self,
        policy: &mut Policy,
        host: &Host,
        caller: Option<Rc<str>>,
        destination: &Node,
    ) -> Result<(), Error> {
        let key = (host.clone(), caller);
        if !self.merged.contains_key(&key) {
            self.merged.insert(key.clone(), self.merge(host, &key.1));
        }
        let Merged { traffic, subsets, fault, rival, partial, exported } = &self.merged[&key];
        if let Some(fault) = fault {
            return Err(fault.clone());
        }
        policy.name_if_there("a second trafficPolicy for this host, which wins if it is the older", rival);
        policy.name_if_there(
            "a rule for only some callers, by its namespace or workloadSelector",
            partial.unwrap_or(&Node::default()),
        );
        policy.name_if_there("that callers outside exportTo have none of the rule's limits", exported);

        let ports = self.services.get(&host.service).map(|service| service.get("spec.ports")).unwrap_or_default();
        let only_port = (ports.items().len() == 1).then(|| ports.first().word("port")).flatten();
        let number = destination.word("port.number").or(only_port);
        // A port's settings replace all of their level's, and a subset's block replaces the rule's.
        let subset = destination.word("subset").and_then(|name| subsets.get(&name)).cloned().unwrap_or_default();
        let levels = [&subset, traffic].map(|level| {
            let settings = level.get("portLevelSettings");
            policy.name_if_there(
                "portLevelSettings, since the route names no port",
                &if number.is_none() { settings.clone() } else { Node::default() },
            );
            policy.expect_only(
                level,
                "loadBalancer connectionPool outlierDetection tls portLevelSettings tunnel proxyProtocol retryBudget",
            );
            let for_port = settings
                .items()
                .iter()
                .take(100)
                .find(|setting| number.is_some() && setting.word("port.number") == number);
            for_port.unwrap_or(level).clone()
        });
        let block = |key: &str| levels[0].get(key).or(levels[1].get(key));
        let port = ports.items().iter().take(100).find(|port| port.word("port") == number);
        let protocol = port.and_then(|port| port.word("appProtocol").or(port.word("name")));
        limits(policy, &block("connectionPool"), &subset.get("retryBudget").or(traffic.get("retryBudget")), protocol)?;
        cluster::balancer(policy, &block("loadBalancer").get("simple"));
        policy.cannot_model(&block("loadBalancer"), OF_BALANCER);
        outliers(policy, &block("outlierDetection"))
    }
}

/// `protocol` is what the Service says of its port, if that is known.
fn limits(policy: &mut Policy, pool: &Node, budget: &Node, protocol: Option<Rc<str>>) -> Result<(), Error> {
    let parts = budget.is_there().then(|| [budget.get("percent"), budget.get("minRetryConcurrency")]);
    let most = Some(pool.get("http.maxRetries")).filter(|most| most.text() != Some("0")).unwrap_or_default();
    cluster::retry_limit(policy, parts, &most)?;
    let is_http2 = |name: &str| ["grpc", "http2", "kubernetes.io/h2c"].iter().any(|prefix| name.starts_with(prefix));
    let multiplexes =
        protocol.as_deref().is_some_and(is_http2) || pool.word("http.h2UpgradePolicy").as_deref() == Some("UPGRADE");
    let caps = ["http.http2MaxRequests", "tcp.maxConnections", "http.http1MaxPendingRequests"].map(|key| pool.get(key));
    if protocol.is_none() && !multiplexes && caps[1].is_there() && caps[2].is_there() {
        policy.leave_out(
            "the protocol, which is taken to be HTTP/1.1; over HTTP/2 and gRPC only http2MaxRequests limits requests",
        );
    }
    policy.expect_only(pool, "tcp http");
    policy
        .expect_only(&pool.get("tcp"), "maxConnections connectTimeout tcpKeepalive maxConnectionDuration idleTimeout");
    policy.expect_only(&pool.get("http"), "http1MaxPendingRequests http2MaxRequests maxRequestsPerConnection maxRetries idleTimeout h2UpgradePolicy useClientProtocol maxConcurrentStreams");
    policy.cannot_model(pool, OF_POOL);
    policy.cannot_model(budget, "budgetInterval");
    cluster::pool(policy, caps, u64::MAX, multiplexes)
}

fn outliers(policy: &mut Policy, block: &Node) -> Result<(), Error> {
    if !block.is_there() {
        return Ok(());
    }
    let known = "consecutiveErrors consecutiveGatewayErrors consecutive5xxErrors interval baseEjectionTime maxEjectionPercent minHealthPercent";
    policy.expect_only(block, &format!("{known} {OF_OUTLIERS}"));
    policy.cannot_model(block, OF_OUTLIERS);
    // The oldest key counts gateway errors, in place of any.
    let old = policy.count(&block.get("consecutiveErrors"), OTHER)?.filter(|&count| count > 0);
    let any = policy.count(&block.get("consecutive5xxErrors"), OTHER)?.unwrap_or(if old.is_some() { 0 } else { 5 });
    let gateway = policy.count(&block.get("consecutiveGatewayErrors"), OTHER)?.or(old).unwrap_or(0);
    let panic_below = policy.percent(&block.get("minHealthPercent"), 0.0)?;
    cluster::ejection(policy, block, [any, gateway], panic_below)?;
    // To Istio a zero is no value, which leaves Envoy's tenth.
    let unset = policy.ejection.iter_mut().filter(|ejection| ejection.most.get() == 0.0);
    for ejection in unset {
        ejection.most = crate::Probability::computed(0.1);
    }
    Ok(())
}
