//! The limits of an Envoy cluster, and its outlier detection.

use crate::{
    Count, Error, Probability, Ratio, Seconds,
    model::*,
    read::stack::{
        Policy,
        formats::{fields::*, tree::Node},
    },
};

const UNMODELLED: &str = "connect_timeout health_checks circuit_breakers.per_host_thresholds load_balancing_policy \
    lb_subset_config cluster_type preconnect_policy max_requests_per_connection round_robin_lb_config.slow_start_config \
    least_request_lb_config.slow_start_config common_lb_config.zone_aware_lb_config \
    common_lb_config.locality_weighted_lb_config http2_protocol_options.max_concurrent_streams \
    common_http_protocol_options.max_stream_duration load_assignment.policy";
const OF_PROTOCOL: &str = "http_filters request_mirror_policies common_http_protocol_options.max_stream_duration \
    common_http_protocol_options.max_requests_per_connection \
    explicit_http_config.http2_protocol_options.max_concurrent_streams";
const OF_OUTLIERS: &str = "split_external_local_origin_errors consecutive_local_origin_failure \
    max_ejection_time_jitter enforcing_failure_percentage enforcing_failure_percentage_local_origin monitors";

/// Limits from here up are how these systems write "none".
const UNLIMITED: u64 = 1 << 31;

pub(super) struct Cluster {
    node: Node,
    document: Node,
    /// Its `HttpProtocolOptions`.
    options: Node,
    /// Those that take load while all is well, and the first that is a standby or has a weight.
    instances: u64,
    uneven: Node,
}

impl Cluster {
    pub fn new(node: &Node, document: &Node) -> Self {
        let options = node.get("typed_extension_protocol_options");
        let groups = node.get("load_assignment.endpoints");
        let options =
            options.entries().iter().find(|(name, _)| name.contains("Http")).map(|(_, options)| options.clone());
        let is_first = |group: &&Node| group.word("priority").is_none_or(|priority| &*priority == "0");
        let endpoints: Vec<_> = groups
            .items()
            .iter()
            .filter(is_first)
            .flat_map(|group| group.get("lb_endpoints").items().to_vec())
            .collect();
        let weighted = endpoints.iter().chain(groups.items()).find(|endpoint| endpoint.has("load_balancing_weight"));
        let uneven = groups.items().iter().find(|group| !is_first(group)).or(weighted).cloned().unwrap_or_default();
        let node = node.clone();
        let document = document.clone();
        let options = options.unwrap_or_default();
        Self { node, document, options, instances: endpoints.len() as u64, uneven }
    }

    pub fn retry_policy(&self) -> Node {
        self.options.get("retry_policy")
    }

    /// Whether requests may share a connection.
    fn multiplexes(&self) -> bool {
        let ways = "explicit_http_config.http2_protocol_options explicit_http_config.http3_protocol_options auto_config \
            use_downstream_protocol_config";
        ways.split(' ').any(|way| self.options.has(way)) || self.node.has("http2_protocol_options")
    }
}

/// For a route of this `priority`.
pub(super) fn read(policy: &mut Policy, cluster: Option<&Cluster>, priority: &Node) -> Result<(), Error> {
    let usual = Cluster::new(&Node::default(), &Node::default());
    let used @ Cluster { node, document, options, instances, uneven } = cluster.unwrap_or(&usual);
    document.unambiguous()?;
    if cluster.is_none() {
        policy.leave_out("the cluster's limits, since it is not in these files; Envoy's defaults are assumed");
    }
    let is_high =
        |priority: &Node| priority.text().is_some_and(|text| text.eq_ignore_ascii_case("high") || text == "1");
    let all = node.get("circuit_breakers.thresholds");
    let limits = all.items().iter().take(100).find(|limits| is_high(&limits.get("priority")) == is_high(priority));
    let limits = limits.cloned().unwrap_or_default();
    let known = "priority max_connections max_pending_requests max_requests max_retries retry_budget track_remaining";
    policy.expect_only(&limits, &format!("{known} max_connection_pools"));
    let budget = limits.get("retry_budget");
    let parts = budget.is_there().then(|| [budget.get("budget_percent"), budget.get("min_retry_concurrency")]);
    retry_limit(policy, parts, &limits.get("max_retries").or(Node::usual("3")))?;
    let caps = ["max_requests", "max_connections", "max_pending_requests"].map(|key| limits.get(key));
    if let Some(zero) = caps.iter().find(|cap| cap.text() == Some("0")) {
        policy.leave_out(format!("the limit of 0 on {}, under which Envoy refuses requests", policy.place(zero)));
    }
    pool(policy, caps, 1024, used.multiplexes())?;
    outliers(policy, &node.get("outlier_detection"), &node.get("common_lb_config.healthy_panic_threshold"))?;

    policy.cannot_model(&limits, "retry_budget.budget_interval max_connection_pools");
    policy.cannot_model(node, UNMODELLED);
    policy.cannot_model(options, OF_PROTOCOL);
    policy.name_if_there("the priority or load_balancing_weight of endpoints", uneven);
    balancer(policy, &node.get("lb_policy"));
    policy.instances = Some(*instances).filter(|&count| count > 1);
    Ok(())
}

/// The balancer is the service's to say, since it is one for all callers.
pub(in crate::read::stack::formats) fn balancer(policy: &mut Policy, written: &Node) {
    if let Some(name) = written.text().filter(|name| !name.eq_ignore_ascii_case("round_robin")) {
        let name = crate::base::error::quoted(name);
        policy.leave_out(format!("the balancer {name} ({}); give the service a `balancer`", policy.place(written)));
    }
}

/// A budget, as its percentage and floor, or else a limit on retries at once.
pub(in crate::read::stack::formats) fn retry_limit(
    policy: &mut Policy,
    budget: Option<[Node; 2]>,
    most: &Node,
) -> Result<(), Error> {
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
    if let Some(retry) = &mut policy.call.retry {
        retry.budget = budget;
    }
    Ok(())
}

/// The limits on requests, connections and pending requests, each `usual` if it is not written. The last two are none on
/// requests that share connections.
pub(in crate::read::stack::formats) fn pool(
    policy: &mut Policy,
    limits: [Node; 3],
    usual: u64,
    multiplexes: bool,
) -> Result<(), Error> {
    let [requests, connections, pending] = limits;
    let mut above_zero = |limit: Node| Ok::<_, Error>(policy.count(&limit, OTHER)?.filter(|&most| most > 0));
    let written = [above_zero(requests)?, above_zero(connections)?, above_zero(pending)?];
    let [requests, connections, pending] = written.map(|most| most.unwrap_or(usual));
    let [_, written_connections, _] = written;
    if written.iter().any(Option::is_some) {
        let most = if multiplexes { requests } else { requests.min(connections.saturating_add(pending)) };
        policy.call.concurrency = (most < UNLIMITED).then_some(Count::new(most));
    } else if usual < UNLIMITED {
        policy.leave_out(format!("the default limit of {usual} requests at once from each proxy"));
    }
    if written_connections.is_some_and(|most| most < requests.min(UNLIMITED)) {
        policy.leave_out(if multiplexes {
"the limit on connections, which is none on requests over HTTP/2"
} else {
"that over HTTP/1.1, requests beyond the connections wait in the proxy; they are taken to wait at the service"
});
    }
    Ok(())
}

fn outliers(policy: &mut Policy, block: &Node, panic_below: &Node) -> Result<(), Error> {
    if !block.is_there() {
        return Ok(());
    }
    let mut enforced = |kind: &str, usual: f64| {
        let chance = block.get(&format!("enforcing_{kind}"));
        let count = block.get(kind);
        let share = policy.percent(&chance, usual)?.get();
        if share > 0.0 && share < 1.0 {
            policy.leave_out(format!("that {kind} is enforced only some of the time ({})", policy.place(&chance)));
        }
        Ok::<_, Error>(if share > 0.0 { policy.count(&count, OTHER)?.unwrap_or(5) } else { 0 })
    };
    let in_a_row = [enforced("consecutive_5xx", 100.0)?, enforced("consecutive_gateway_failure", 0.0)?];
    let panic_below = policy.percent(panic_below, 50.0)?;
    ejection(policy, block, in_a_row, panic_below)?;
    policy.cannot_model(block, OF_OUTLIERS);
    if policy.percent(&block.get("enforcing_success_rate"), 100.0)?.get() > 0.0 {
        policy.leave_out("ejection by success rate, which needs five instances or more");
    }
    Ok(())
}

/// After so many failures of any kind in a row, or so many gateway errors. Zero is never.
pub(in crate::read::stack::formats) fn ejection(
    policy: &mut Policy,
    block: &Node,
    [any, gateway]: [u64; 2],
    panic_below: Probability,
) -> Result<(), Error> {
    let mut time = |key: &str, usual: f64| {
        Ok::<_, Error>(policy.limit(&block.get(key), OTHER, None)?.unwrap_or(Seconds::computed(usual)))
    };
    let lasts = time("base_ejection_time", 30.0)?;
    let every = time("interval", 10.0)?;
    let longest = time("max_ejection_time", 300.0)?;
    let most = policy.percent(&block.get("max_ejection_percent"), 10.0)?;
    let always_one = policy.flag(&block.get("always_eject_one_host"))?;
    // A gateway error is a timeout or a rejection, which is what overload brings.
    let by_gateway = gateway > 0 && (any == 0 || gateway < any);
    if by_gateway && any > 0 {
        policy
            .leave_out(format!("ejection after {any} errors of any kind; that after {gateway} gateway errors is used"));
    }
    let rule = EjectionRule::Envoy { panic_below, always_one, every, longest };
    let ejection = Ejection::new().after(if by_gateway { gateway } else { any }).on_errors(!by_gateway);
    policy.ejection = (any + gateway > 0).then(|| ejection.lasts(lasts).most(most).rule(rule));
    Ok(())
}
