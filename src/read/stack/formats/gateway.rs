//! The Kubernetes Gateway API's HTTPRoute and GRPCRoute, which leave whatever is absent to the implementation.

use super::{
    fields::*,
    format::{Format, Reads},
    kubernetes::{ByName, Name, mesh_parent, of_kind},
    linkerd::Linkerd,
    tree::Node,
};
use crate::{
    Error, Factor, Rate, Ratio, Seconds,
    model::{Stage, System, Term, Wanted, *},
    read::stack::Policy,
};

pub(super) const FORMAT: Format = Format {
    kinds: &["HTTPRoute", "GRPCRoute", "XBackendTrafficPolicy", "BackendTrafficPolicy"],
    ..Format::new("Gateway API", Reads::Documents(policies))
};

const GATEWAY_API: System = System {
    terms: &[
        Term { field: "retry.attempts", key: "retry.attempts", value: |wanted| wanted.retries() },
        Term { field: "timeout", key: "timeouts.backendRequest", value: |wanted| wanted.millis() },
        Term { field: "deadline", key: "timeouts.request", value: |wanted| wanted.millis() },
    ],
    advice,
    ..System::new("Gateway API", Stage::Cluster)
};

fn policies(documents: &[Node]) -> Vec<Policy> {
    // A policy reaches only what is in its own namespace.
    let budgets = ByName::from_iter(of_kind(documents, "XBackendTrafficPolicy").flat_map(|budget| {
        let targets = budget.get("spec.targetRefs").items().to_vec().into_iter();
        targets
            .map(move |to| (Name { namespace: Name::of(budget).namespace, ..Name::in_reference(&to, budget) }, budget))
    }));
    let foreign = of_kind(documents, "BackendTrafficPolicy").next().cloned().unwrap_or_default();
    let linkerd = Linkerd::new(documents);
    let mut policies = Vec::new();
    for route in of_kind(documents, "HTTPRoute").chain(of_kind(documents, "GRPCRoute")) {
        let parent = mesh_parent(route);
        let is_grpc = route.word("kind").as_deref() == Some("GRPCRoute");
        for (index, rule) in route.get("spec.rules").items().iter().enumerate() {
            let written = rule.get("backendRefs").items().first().map(|first| Name::in_reference(first, route));
            let is_of_a_later_kind = written.is_none() || is_grpc;
            let Some(backend) = written.or(parent.clone()) else { continue };
            let label = rule.word("name").map_or(format!("rules[{index}]"), |label| label.to_string());
            let mut policy =
                Policy::at(&GATEWAY_API, format!("{} {label}", Name::of(route).name), rule, &*backend.name);
            policy.address = backend.namespace.is_some().then(|| backend.address());
            policy.is_of_a_later_kind = is_of_a_later_kind;
            policy.scope.in_mesh = parent.is_some();
            policy.scope.at_edge = parent.is_none();
            let matches = rule.get("matches");
            let path = |condition: &Node| {
                condition.word("path.value").filter(|path| !path.contains(['*', '^'])).map(|path| path.to_string())
            };
            policy.scope.paths = matches.items().iter().map(path).collect::<Option<_>>().unwrap_or_default();
            let asks_more = |condition: &Node| {
                condition.entries().len() > 1 || condition.word("path.type").is_some_and(|kind| &*kind != "PathPrefix")
            };
            policy.scope.is_conditional =
                matches.items().iter().any(|condition| asks_more(condition) || !condition.has("path"));
            policy.read(|policy| {
                route.unambiguous()?;
                if !linkerd.read_route(policy, route, rule, parent.as_ref())? {
                    read(policy, rule)?;
                }
                budgets.get(&backend).map_or(Ok(()), |object| budget(policy, object))
            });
            note_the_rest(&mut policy, rule);
            policy.name_if_there("Envoy Gateway's BackendTrafficPolicy", &foreign);
            policies.push(policy);
        }
    }
    policies
}

fn note_the_rest(policy: &mut Policy, rule: &Node) {
    let backends = rule.get("backendRefs");
    for filter in [rule.get("filters"), backends.first().get("filters")].iter().flat_map(Node::items).take(100) {
        policy.cannot_model(filter, "requestMirror externalAuth extensionRef");
    }
    policy.cannot_model(rule, "sessionPersistence");
    if backends.items().len() > 1 {
        policy.leave_out("the split among backendRefs; the first is used");
    }
}

fn read(policy: &mut Policy, rule: &Node) -> Result<(), Error> {
    let request = rule.get("timeouts.request");
    let backend = rule.get("timeouts.backendRequest");
    let retry = rule.get("retry");
    policy.expect_only(rule, "name matches filters backendRefs timeouts retry sessionPersistence");
    policy.expect_only(&retry, "attempts codes backoff");
    policy.expect_only(&rule.get("timeouts"), "request backendRequest");
    for (node, key) in [(&retry.get("attempts"), ATTEMPTS), (&backend, TIMEOUT), (&request, DEADLINE)] {
        if !node.is_there() {
            policy.leave_open(key, "What the route leaves out is up to the gateway. Istio, for one, makes 2 retries.");
        }
    }
    policy.call.deadline = policy.limit(&request, DEADLINE, None)?;
    policy.call.timeout = policy.limit(&backend, TIMEOUT, None)?;
    if or_never(policy.call.deadline) < policy.call.timeout.map_or(0.0, Seconds::as_secs) {
        policy.warn("backendRequest is longer than request, which the API refuses.");
    }
    if retry.is_there() {
        let errors = policy.words(&retry.get("codes"))?.iter().any(|code| code != "503" && code != "429");
        let on = [Failure::Timeout, Failure::Rejected].into_iter().chain(errors.then_some(Failure::Error));
        let backoff = policy
            .limit(&retry.get("backoff"), OTHER, None)?
            .map(|base| Backoff::new(base).factor(Factor::computed(1.0)));
        policy.call.retry = Some(Retry {
            backoff,
            ..Retry::attempts(policy.count(&retry.get("attempts"), ATTEMPTS)?.unwrap_or(2) + 1).on(on)
        });
        policy.leave_out("whether the gateway retries timeouts, as it should and is assumed to; Istio does not");
    }
    Ok(())
}

fn budget(policy: &mut Policy, object: &Node) -> Result<(), Error> {
    object.unambiguous()?;
    let block = object.get("spec.retryConstraint");
    policy.cannot_model(object, "spec.sessionPersistence");
    if block.is_there() {
        let ratio = Ratio::computed(policy.number(&block.get("budget.percent"), OTHER)?.unwrap_or(20.0) / 100.0);
        let window = policy.limit(&block.get("budget.interval"), OTHER, None)?.unwrap_or(Seconds::computed(10.0));
        let per = policy.limit(&block.get("minRetryRate.interval"), OTHER, None)?.map_or(1.0, Seconds::as_secs);
        let floor = Rate::computed(policy.number(&block.get("minRetryRate.count"), OTHER)?.unwrap_or(10.0) / per);
        if let Some(retry) = &mut policy.call.retry {
            retry.budget = Some(Budget::window(ratio, floor, window));
        }
    }
    Ok(())
}

fn advice(wanted: &Wanted<'_>) -> Option<String> {
    if wanted.is_no_retries() {
        return Some("remove retry".to_owned());
    }
    let percent = wanted.budget_in_flight()?;
    Some(format!("in an XBackendTrafficPolicy, retryConstraint.budget.percent: {percent}"))
}
