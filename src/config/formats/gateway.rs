//! The Kubernetes Gateway API's HTTPRoute, which leaves whatever is absent to the implementation.

use super::{Document, fields::*, from, of_kind, tree::Node};
use crate::{Error, Factor, Rate, Ratio, Seconds, config::Policy, model::*};

pub(super) fn policies(documents: &[Document<'_>]) -> Result<Vec<Policy>, Error> {
    let mut policies = Vec::new();
    for Document { root, file } in of_kind(documents, "HTTPRoute") {
        for (index, rule) in root.get("spec.rules").items().iter().enumerate() {
            let Some(backend) = rule.get("backendRefs").items().first().map(|first| first.get("name")) else {
                continue;
            };
            let label = rule.get("name").text().map_or(format!("rules[{index}]"), str::to_owned);
            let name = format!("{} {label}", root.get("metadata.name").text().unwrap_or("unnamed"));
            let mut policy = Policy::new(System::GatewayApi, name, rule.line, backend.text().unwrap_or("backend"));
            read(&mut policy, rule).map_err(|error| error.in_file(*file))?;
            let foreign = of_kind(documents, "BackendTrafficPolicy")
                .map(|other| format!("Envoy Gateway's BackendTrafficPolicy (line {})", other.root.line));
            policy.not_modelled.extend(foreign);
            let is_for_it = |other: &&Document<'_>| {
                other.root.get("spec.targetRefs").items().iter().any(|to| to.get("name").text() == backend.text())
            };
            if let Some(other) = of_kind(documents, "XBackendTrafficPolicy").find(is_for_it) {
                budget(&mut policy, &other.root.get("spec.retryConstraint"))
                    .map_err(|error| error.in_file(other.file))?;
            }
            policies.extend(from(file, Ok(vec![policy]))?);
        }
    }
    Ok(policies)
}

fn read(policy: &mut Policy, rule: &Node) -> Result<(), Error> {
    let (request, backend, retry) =
        (rule.get("timeouts.request"), rule.get("timeouts.backendRequest"), rule.get("retry"));
    policy.expect_only(rule, "name matches filters backendRefs timeouts retry sessionPersistence");
    policy.expect_only(&retry, "attempts codes backoff");
    policy.expect_only(&rule.get("timeouts"), "request backendRequest");
    for (node, key) in [(&retry.get("attempts"), ATTEMPTS), (&backend, TIMEOUT), (&request, DEADLINE)] {
        if !node.is_there() {
            policy.leave_open(key, "What the route leaves out is up to the gateway. Istio, for one, makes 2 retries.");
        }
    }
    (policy.call.deadline, policy.call.timeout) =
        (policy.limit(&request, DEADLINE, None)?, policy.limit(&backend, TIMEOUT, None)?);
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
        policy
            .not_modelled
            .push("whether the gateway retries timeouts, as it should and is assumed to; Istio does not".to_owned());
    }
    let filters = rule.get("filters");
    filters.items().iter().for_each(|filter| policy.cannot_model(filter, &["requestMirror"]));
    Ok(())
}

fn budget(policy: &mut Policy, block: &Node) -> Result<(), Error> {
    if block.is_there() {
        let ratio = Ratio::computed(policy.number(&block.get("budget.percent"), OTHER)?.unwrap_or(20.0) / 100.0);
        let window = policy.limit(&block.get("budget.interval"), OTHER, None)?.unwrap_or(Seconds::computed(10.0));
        let per = policy.limit(&block.get("minRetryRate.interval"), OTHER, None)?.map_or(1.0, Seconds::as_secs);
        let floor = Rate::computed(policy.number(&block.get("minRetryRate.count"), OTHER)?.unwrap_or(10.0) / per);
        policy.call.retry.iter_mut().for_each(|retry| retry.budget = Some(Budget::window(ratio, floor, window)));
    }
    Ok(())
}
