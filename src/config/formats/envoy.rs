//! Envoy v3: a bootstrap file, a config dump, or either wrapped in another resource.

use std::collections::{HashMap, HashSet};

use super::{Document, fields::*, from, tree::Node};
use crate::{Error, Probability, Ratio, Seconds, config::Policy, model::*};

pub(super) fn policies(documents: &[Document<'_>]) -> Result<Vec<Policy>, Error> {
    let (mut tables, mut clusters) = (Vec::new(), HashMap::new());
    for Document { root, file } in documents {
        root.walk(&mut |node| {
            let is_table = node.get("virtual_hosts").is_there();
            let marks = [
                "circuit_breakers",
                "outlier_detection",
                "connect_timeout",
                "load_assignment",
                "lb_policy",
                "eds_cluster_config",
            ];
            if is_table {
                tables.push((*file, node.clone()));
            } else if let Some(name) =
                node.get("name").text().filter(|_| marks.iter().any(|mark| node.get(mark).is_there()))
            {
                clusters.insert(name.to_owned(), node.clone());
                return true;
            }
            is_table
        });
    }
    let (mut policies, mut seen) = (Vec::new(), HashSet::new());
    for (file, table) in tables {
        for host in table.get("virtual_hosts").items() {
            let routes = host.get("routes");
            let routes = routes.items().iter().filter(|route| route.get("route").is_there());
            let found = from(file, routes.map(|route| read(host, route, &clusters)).collect())?;
            // A dump can show one table in several places.
            policies.extend(
                found
                    .into_iter()
                    .filter(|policy| seen.insert((policy.origin.name.clone(), format!("{:?}", policy.call)))),
            );
        }
    }
    Ok(policies)
}

fn read(host: &Node, route: &Node, clusters: &HashMap<String, Node>) -> Result<Policy, Error> {
    let (action, matcher) = (route.get("route"), route.get("match"));
    let path = ["prefix", "path", "path_separated_prefix", "safe_regex.regex"]
        .into_iter()
        .fold(Node::default(), |found, key| found.or(matcher.get(key)));
    let weighted = action.get("weighted_clusters.clusters");
    let target = action.get("cluster").or(weighted.items().first().map(|first| first.get("name")).unwrap_or_default());
    let name =
        format!("{} {}", host.get("name").text().unwrap_or("*"), path.or(route.get("name")).text().unwrap_or("*"));
    let mut policy = Policy::new(System::Envoy, name, route.line, target.text().unwrap_or("upstream"));
    let cluster = clusters.get(&policy.target).cloned().unwrap_or_default();
    policy.call.deadline = policy.limit(&action.get("timeout").or(Node::scalar("15s", 0)), DEADLINE, None)?;
    let options = cluster.get("typed_extension_protocol_options");
    let of_cluster =
        options.entries().iter().fold(Node::default(), |found, (_, options)| found.or(options.get("retry_policy")));
    if action.get("retry_policy").is_there() && host.get("retry_policy").is_there() {
        policy.warn("The route's retry_policy hides the virtual host's completely; nothing is merged.");
    }
    let block = of_cluster.or(action.get("retry_policy")).or(host.get("retry_policy"));
    policy.expect_only(
        &block,
        "@type retry_on num_retries per_try_timeout per_try_idle_timeout retry_priority retry_host_predicate retry_options_predicates \
         host_selection_retry_max_attempts retriable_status_codes retry_back_off rate_limited_retry_back_off retriable_headers \
         retriable_request_headers",
    );
    let mut on = policy.words(&block.get("retry_on"))?;
    if on.iter().any(|word| word == "retriable-status-codes") {
        on.extend(policy.words(&block.get("retriable_status_codes"))?);
    } else if on.is_empty() && block.get("num_retries").is_there() {
        policy.warn("retry_on is empty, so there are no retries, whatever num_retries says.");
    }
    let retries = if on.is_empty() { 0 } else { policy.count(&block.get("num_retries"), ATTEMPTS)?.unwrap_or(1) };
    let backoff = block.get("retry_back_off");
    retrying(
        &mut policy,
        retries,
        &on,
        [&block.get("per_try_timeout"), &backoff.get("base_interval"), &backoff.get("max_interval")],
    )?;
    if let Some(retry) = &mut policy.call.retry {
        retry.obey_retry_after = block.get("rate_limited_retry_back_off").is_there();
    }
    policy.cannot_model(&block, &["per_try_idle_timeout"]);
    policy.cannot_model(&action, &["hedge_policy", "request_mirror_policies", "rate_limits", "max_stream_duration"]);
    policy.cannot_model(host, &["hedge_policy", "request_mirror_policies", "rate_limits"]);
    policy.not_modelled.extend(
        (weighted.items().len() > 1).then(|| "the split among weighted_clusters; the first is used".to_owned()),
    );
    limits(&mut policy, &cluster)?;
    Ok(policy)
}

/// What Envoy does with a number of retries, the conditions for them, and a timeout per try, base interval and cap.
pub(super) fn retrying(
    policy: &mut Policy,
    retries: u64,
    on: &[String],
    [per_try, base, cap]: [&Node; 3],
) -> Result<(), Error> {
    policy.call.timeout = policy.limit(per_try, TIMEOUT, None)?;
    if let Some(timeout) =
        policy.call.timeout.take_if(|timeout| policy.call.deadline.is_some_and(|deadline| *timeout >= deadline))
    {
        policy.warn(format!("The timeout per try ({timeout}) is not under the route's timeout, so Envoy drops it."));
    }
    let any = |words: &[&str]| on.iter().any(|word| words.contains(&word.as_str()));
    let refusals = [
        "connect-failure",
        "refused-stream",
        "reset-before-request",
        "unavailable",
        "resource-exhausted",
        "envoy-ratelimited",
        "429",
        "503",
    ];
    let is_error_code = |word: &String| word.parse::<u16>().is_ok_and(|code| code >= 500 && code != 503);
    let kinds = [
        (Failure::Timeout, any(&["5xx", "gateway-error", "reset"])),
        (Failure::Rejected, any(&["5xx", "gateway-error", "reset"]) || any(&refusals)),
        (
            Failure::Error,
            any(&["5xx", "gateway-error", "internal", "deadline-exceeded", "retriable-headers"])
                || on.iter().any(is_error_code),
        ),
    ];
    let base = policy.limit(base, OTHER, None)?.unwrap_or(Seconds::computed(0.025));
    let cap = policy.limit(cap, OTHER, None)?.unwrap_or(Seconds::computed((base.as_secs() * 1e10).round() / 1e9));
    let retry = Retry::attempts(retries + 1).on(kinds.into_iter().filter(|&(_, is_on)| is_on).map(|(kind, _)| kind));
    policy.call.retry = (retries > 0).then(|| retry.backoff(Backoff::new(base).cap(cap).jitter(Jitter::Full)));
    Ok(())
}

fn limits(policy: &mut Policy, cluster: &Node) -> Result<(), Error> {
    if !cluster.is_there() {
        policy
            .not_modelled
            .push("the cluster's limits, since it is not in these files; Envoy's defaults are assumed".to_owned());
    }
    let all = cluster.get("circuit_breakers.thresholds");
    let is_default =
        |limits: &&Node| limits.get("priority").text().is_none_or(|priority| priority.eq_ignore_ascii_case("default"));
    let own = all.items().iter().find(is_default).cloned().unwrap_or_default();
    let budget = own.get("retry_budget");
    let parts = budget.is_there().then(|| [budget.get("budget_percent"), budget.get("min_retry_concurrency")]);
    retry_limit(policy, parts, &own.get("max_retries").or(Node::scalar("3", 0)))?;
    pool(policy, ["max_requests", "max_connections", "max_pending_requests"].map(|key| own.get(key)), 1024)?;
    let outliers = cluster.get("outlier_detection");
    ejection(policy, &outliers, "consecutive_5xx")?;
    policy.cannot_model(&budget, &["budget_interval"]);
    let endpoints = cluster.get("load_assignment.endpoints");
    policy.instances = Some(endpoints.items().iter().map(|group| group.get("lb_endpoints").items().len() as u64).sum())
        .filter(|&count| count > 1);
    Ok(())
}

/// Limits from here up are how these systems write "none".
const UNLIMITED: u64 = 1 << 31;

/// A budget, as its percentage and floor, or else a limit on retries at once.
pub(super) fn retry_limit(policy: &mut Policy, budget: Option<[Node; 2]>, most: &Node) -> Result<(), Error> {
    let budget = match budget {
        Some([percent, floor]) => {
            let ratio = Ratio::computed(policy.number(&percent, OTHER)?.unwrap_or(20.0) / 100.0);
            Some(Budget::in_flight(ratio, policy.count(&floor, OTHER)?.unwrap_or(3)))
        }
        None => policy
            .count(most, OTHER)?
            .filter(|&most| most < UNLIMITED)
            .map(|most| Budget::in_flight(Ratio::default(), most)),
    };
    if policy.call.retry.is_some() && budget == Some(Budget::in_flight(Ratio::default(), 0)) {
        policy.warn("The cluster allows no retries at once, so none is ever made.");
    }
    policy.call.retry.iter_mut().for_each(|retry| retry.budget = budget);
    Ok(())
}

/// The limits on requests, connections and pending requests, each `usual` if it is not written.
pub(super) fn pool(policy: &mut Policy, limits: [Node; 3], usual: u64) -> Result<(), Error> {
    let mut written = Vec::new();
    for limit in &limits {
        written.push(policy.count(limit, OTHER)?.filter(|&most| most > 0));
    }
    let [requests, connections, pending] = [0, 1, 2].map(|index| written[index].unwrap_or(usual));
    if written.iter().any(Option::is_some) {
        policy.call.concurrency = Some(requests.min(connections.saturating_add(pending)))
            .filter(|&most| most < UNLIMITED)
            .map(crate::Count::new);
    } else if usual < UNLIMITED {
        policy.not_modelled.push(format!("the default limit of {usual} requests at once from each proxy"));
    }
    if written[1].is_some_and(|most| most < requests.min(UNLIMITED)) {
        policy.not_modelled.push("that over HTTP/1.1, requests beyond the connections wait in the proxy; they are taken to wait at the service".to_owned());
    }
    Ok(())
}

pub(super) fn ejection(policy: &mut Policy, block: &Node, in_a_row: &str) -> Result<(), Error> {
    if block.is_there() {
        let usual = Ejection::new();
        let after = policy.count(&block.get(in_a_row), OTHER)?.unwrap_or(5);
        let lasts = policy.limit(&block.get("base_ejection_time"), OTHER, None)?.unwrap_or(usual.lasts);
        let most = policy
            .number(&block.get("max_ejection_percent"), OTHER)?
            .map_or(usual.most, |percent| Probability::computed(percent / 100.0));
        policy.ejection = (after > 0).then(|| usual.after(after).lasts(lasts).most(most));
        policy.not_modelled.push("ejection by anything but failures in a row".to_owned());
    }
    Ok(())
}
