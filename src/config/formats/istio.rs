//! Istio's VirtualService and DestinationRule. They compile to Envoy, but their defaults are not Envoy's.

use super::{Document, envoy, fields::*, from, of_kind, tree::Node};
use crate::{Error, config::Policy, model::System};

const USUAL_CONDITIONS: &str = "connect-failure,refused-stream,unavailable,cancelled";

pub(super) fn policies(documents: &[Document<'_>]) -> Result<Vec<Policy>, Error> {
    let name = |root: &Node| root.get("metadata.name").text().unwrap_or("unnamed").to_owned();
    let rule_for = |service: &Node, host: &Node| {
        of_kind(documents, "DestinationRule").find(|rule| {
            let own = rule.root.get("spec.host");
            short(&own) == short(host)
                && namespace(&rule.root, &own).zip(namespace(service, host)).is_none_or(|(a, b)| a == b)
        })
    };
    let mut policies = Vec::new();
    for Document { root, file } in of_kind(documents, "VirtualService") {
        for (index, route) in root.get("spec.http").items().iter().enumerate() {
            let destination =
                route.get("route").items().first().map(|first| first.get("destination")).unwrap_or_default();
            let label = route.get("name").text().map_or(format!("http[{index}]"), str::to_owned);
            let mut policy = Policy::new(
                System::Istio,
                format!("{} {label}", name(root)),
                route.line,
                short(&destination.get("host")),
            );
            let delegate = route.get("delegate.name");
            if let Some(other) = delegate
                .text()
                .filter(|&other| of_kind(documents, "VirtualService").all(|service| name(&service.root) != other))
            {
                let why = format!("It is delegated to {other}, which is not in these files.");
                [ATTEMPTS, TIMEOUT, DEADLINE].into_iter().for_each(|key| policy.leave_open(key, why.clone()));
            } else if destination.is_there() {
                retries(&mut policy, route).map_err(|error| error.in_file(*file))?;
                if let Some(rule) = rule_for(root, &destination.get("host")) {
                    limits(&mut policy, &rule.root.get("spec"), &destination.get("subset"))
                        .map_err(|error| error.in_file(rule.file))?;
                }
            } else {
                continue;
            }
            policies.extend(from(file, Ok(vec![policy]))?);
        }
    }
    for Document { root, file } in of_kind(documents, "DestinationRule") {
        let mut policy = Policy::new(System::Istio, name(root), root.line, short(&root.get("spec.host")));
        if policies.iter().all(|other: &Policy| other.target != policy.target) {
            let read = retries(&mut policy, &Node::default())
                .and_then(|()| limits(&mut policy, &root.get("spec"), &Node::default()));
            policies.extend(from(file, read.map(|()| vec![policy]))?);
        }
    }
    Ok(policies)
}

/// A host in the cluster goes by its first label, however it is written.
fn short(host: &Node) -> String {
    let host = host.text().unwrap_or("upstream");
    if host.contains(".svc") { host.split('.').next().unwrap_or(host) } else { host }.to_owned()
}

/// The one that a host names, or else that of the resource that it is in.
fn namespace(root: &Node, host: &Node) -> Option<String> {
    let named = host.text().filter(|host| host.contains(".svc")).and_then(|host| host.split('.').nth(1));
    named.or(root.get("metadata.namespace").text()).map(str::to_owned)
}

fn retries(policy: &mut Policy, route: &Node) -> Result<(), Error> {
    policy.call.deadline = policy.limit(&route.get("timeout"), DEADLINE, None)?;
    let block = route.get("retries");
    policy.expect_only(route, "name match route redirect directResponse delegate rewrite timeout retries fault mirror mirrors mirrorPercent mirrorPercentage corsPolicy headers");
    policy.expect_only(&block, "attempts perTryTimeout retryOn retryRemoteLocalities retryIgnorePreviousHosts backoff");
    for split in route.get("route").items() {
        policy.expect_only(split, "destination weight headers");
        policy.expect_only(&split.get("destination"), "host subset port");
    }
    let retries = match policy.count(&block.get("attempts"), ATTEMPTS)? {
        Some(retries @ 1..) => {
            policy.warn(format!("Istio's `attempts: {retries}` counts retries, so that is {} attempts.", retries + 1));
            retries
        }
        None if policy.unknown.contains(&ATTEMPTS) => 2,
        _ if block.is_there() => 0,
        _ => {
            policy.warn(
                "Nobody configured retries here, but the mesh makes 2 by default. `retries: {attempts: 0}` stops that.",
            );
            2
        }
    };
    if retries == 0 && (block.get("perTryTimeout").is_there() || block.get("retryOn").is_there()) {
        policy.warn("Without `attempts`, Istio refuses perTryTimeout and retryOn.");
        return Ok(());
    }
    let on = policy.words(&block.get("retryOn").or(Node::scalar(USUAL_CONDITIONS, 0)))?;
    envoy::retrying(policy, retries, &on, [&block.get("perTryTimeout"), &block.get("backoff"), &Node::default()])?;
    policy.cannot_model(route, &["mirror", "mirrors", "fault"]);
    if route.get("fault").is_there() {
        policy.warn(
            "Istio's reference says that timeouts and retries are off on a route with `fault`. They are assumed on.",
        );
    }
    policy.not_modelled.extend(
        (route.get("route").items().len() > 1).then(|| "the split among destinations; the first is used".to_owned()),
    );
    Ok(())
}

fn limits(policy: &mut Policy, rule: &Node, subset: &Node) -> Result<(), Error> {
    let subsets = rule.get("subsets");
    let own =
        subsets.items().iter().find(|other| other.get("name").text() == subset.text()).cloned().unwrap_or_default();
    // A subset's block replaces the rule's whole.
    let block = |key: &str| own.get("trafficPolicy").get(key).or(rule.get("trafficPolicy").get(key));
    let (pool, budget) = (block("connectionPool"), block("retryBudget"));
    let parts = budget.is_there().then(|| [budget.get("percent"), budget.get("minRetryConcurrency")]);
    let most = Some(pool.get("http.maxRetries")).filter(|most| most.text() != Some("0")).unwrap_or_default();
    envoy::retry_limit(policy, parts, &most)?;
    envoy::pool(
        policy,
        ["http.http2MaxRequests", "tcp.maxConnections", "http.http1MaxPendingRequests"].map(|key| pool.get(key)),
        u64::MAX,
    )?;
    policy
        .cannot_model(&rule.get("trafficPolicy"), &["portLevelSettings", "loadBalancer", "retryBudget.budgetInterval"]);
    envoy::ejection(policy, &block("outlierDetection"), "consecutive5xxErrors")
}
