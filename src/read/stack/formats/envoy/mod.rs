//! Envoy v3: a bootstrap file, a config dump, or either wrapped in another resource.

mod adaptive;
pub(super) mod cluster;
pub(super) mod retry;

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
};

use cluster::Cluster;
use indexmap::IndexMap;

use super::{
    fields::*,
    format::{Format, Reads},
    tree::Node,
};
use crate::{
    Error,
    model::{Stage, System, Term, Wanted},
    read::stack::Policy,
};

pub(super) const FORMAT: Format = Format {
    marks: &["virtual_hosts", "virtualHosts", "load_assignment", "circuit_breakers", "outlier_detection"],
    ..Format::new("Envoy", Reads::Documents(policies))
};

const ENVOY: System = System {
    terms: &[
        Term { field: "retry.attempts", key: "retry_policy.num_retries", value: |wanted| wanted.retries() },
        Term { field: "timeout", key: "retry_policy.per_try_timeout", value: |wanted| wanted.seconds() },
        Term { field: "deadline", key: "timeout", value: |wanted| wanted.seconds() },
        Term {
            field: "concurrency",
            key: "in the cluster, circuit_breakers.thresholds.max_requests",
            value: |wanted| wanted.count(),
        },
    ],
    advice,
    ..System::new("Envoy", Stage::Proxy)
};

// What changes attempts, time or concurrency and is not modelled, by where it can be set.
const OF_ACTION: &str = "idle_timeout flush_timeout max_stream_duration grpc_timeout_offset request_mirror_policies \
    rate_limits internal_redirect_policy internal_redirect_action hash_policy metadata_match cluster_header \
    cluster_specifier_plugin inline_cluster_specifier_plugin";
const OF_ROUTE_OR_HOST: &str = "typed_per_filter_config per_request_buffer_limit_bytes request_body_buffer_limit \
    request_mirror_policies rate_limits";
const OF_MANAGER: &str = "request_timeout stream_idle_timeout common_http_protocol_options.max_stream_duration \
    http2_protocol_options.max_concurrent_streams";
const OF_BOOTSTRAP: &str = "overload_manager layered_runtime";
const FILTERS: &str = "adaptive_concurrency admission_control ratelimit rate_limit fault ext_authz ext_proc lua wasm \
    golang cache bandwidth_limit";

/// What the files have, however it is wrapped.
#[derive(Default)]
struct Resources {
    /// Each with the document that it is in.
    tables: Vec<(Node, Node)>,
    /// By name, and then by document.
    clusters: HashMap<Rc<str>, IndexMap<usize, Cluster>>,
    /// Connection managers, by the route table that they have, and by the name of the one that they ask for.
    inline: HashMap<usize, Node>,
    named: IndexMap<Rc<str>, Node>,
}

/// A route with all that is around it.
struct Route<'a> {
    document: &'a Node,
    manager: &'a Node,
    table: &'a Node,
    host: &'a Node,
    route: &'a Node,
}

fn policies(documents: &[Node]) -> Vec<Policy> {
    let mut found = Resources::default();
    let mut policies = Vec::new();
    let mut seen = HashSet::new();
    for document in documents {
        document.walk(&mut |node| found.note(node, document));
    }
    for (table, document) in &found.tables {
        let named = || found.named.get(&table.word("name")?);
        let manager = &found.inline.get(&table.identity()).or_else(named).cloned().unwrap_or_default();
        for host in table.get("virtual_hosts").items() {
            let mut routes: Vec<_> =
                host.get("routes").items().iter().filter(|route| route.has("route")).cloned().collect();
            host.get("matcher").walk(&mut |node| {
                let is_a_route = node.has("route");
                if is_a_route {
                    routes.push(node.clone());
                }
                is_a_route
            });
            let each = routes.iter().map(|route| Route { document, manager, table, host, route }.policy(&found));
            // A dump can show one table in several places.
            let identity = |policy: &Policy| {
                (policy.name().to_owned(), format!("{:?} {:?} {:?}", policy.call, policy.ejection, policy.unknown))
            };
            policies.extend(each.filter(|policy| seen.insert(identity(policy))));
        }
    }
    let tables: HashSet<_> = found.tables.iter().filter_map(|(table, _)| table.word("name")).collect();
    for (name, manager) in found.named.iter().filter(|&(name, _)| !tables.contains(name)) {
        let mut policy = Policy::at(&ENVOY, &**name, &manager.get("rds"), "upstream");
        policy
            .leave_all_open(&[ATTEMPTS, TIMEOUT, DEADLINE], "Its routes come by RDS; import what /config_dump gives.");
        policies.push(Policy { is_of_a_later_kind: true, ..policy });
    }
    policies
}

impl Resources {
    /// Returns whether there is nothing more to find inside it.
    fn note(&mut self, node: &Node, document: &Node) -> bool {
        const OF_CLUSTER: &str = "circuit_breakers outlier_detection connect_timeout load_assignment lb_policy \
            eds_cluster_config cluster_type typed_extension_protocol_options";
        if node.has("virtual_hosts") {
            self.tables.push((node.clone(), document.clone()));
            return true;
        } else if let Some(name) = node.word("name").filter(|_| OF_CLUSTER.split(' ').any(|mark| node.has(mark))) {
            self.clusters.entry(name).or_default().insert(document.identity(), Cluster::new(node, document));
            return true;
        } else if let Some(name) = node.word("rds.route_config_name") {
            self.named.insert(name, node.clone());
        } else if node.has("route_config") {
            self.inline.insert(node.get("route_config").identity(), node.clone());
        }
        false
    }
}

impl Route<'_> {
    fn policy(&self, found: &Resources) -> Policy {
        let action = self.route.get("route");
        let matcher = self.route.get("match");
        let keys = ["prefix", "path", "path_separated_prefix", "safe_regex.regex"];
        let path = keys.into_iter().find_map(|key| matcher.word(key)).or(self.route.word("name"));
        let weighted = action.get("weighted_clusters.clusters");
        let target = action.word("cluster").or(weighted.first().word("name")).unwrap_or("upstream".into());
        let name = format!("{} {}", self.host.word("name").as_deref().unwrap_or("*"), path.as_deref().unwrap_or("*"));
        let mut policy = Policy::at(&ENVOY, name, self.route, &*target);
        // Two proxies can each have a cluster of one name.
        let named = found.clusters.get(&target);
        let local = named.and_then(|all| all.get(&self.document.identity()));
        if let Some(all) = named.filter(|all| all.len() > 1 && local.is_none()) {
            policy.leave_out(format!("which of the {} clusters named {target} is meant; the last is used", all.len()));
        }
        policy.read(|policy| self.read(policy, local.or(named.and_then(|all| all.values().last()))));
        if weighted.items().len() > 1 {
            policy.leave_out("the split among weighted_clusters; the first is used");
        }
        policy
    }

    fn read(&self, policy: &mut Policy, cluster: Option<&Cluster>) -> Result<(), Error> {
        let Self { document, manager, table, host, route } = self;
        let action = route.get("route");
        document.unambiguous()?;
        policy.call.deadline = policy.limit(&action.get("timeout").or(Node::usual("15s")), DEADLINE, None)?;
        if action.has("retry_policy") && host.has("retry_policy") {
            policy.warn("The route's retry_policy hides the virtual host's completely; nothing is merged.");
        }
        let of_cluster = cluster.map(Cluster::retry_policy).unwrap_or_default();
        retry::read(policy, &of_cluster.or(action.get("retry_policy")).or(host.get("retry_policy")))?;
        cluster::read(policy, cluster, &action.get("priority"))?;
        retry::hedge(policy, &action.get("hedge_policy").or(host.get("hedge_policy")))?;

        if action.has("retry_policy_typed_config") || host.has("retry_policy_typed_config") {
            policy
                .leave_all_open(&[ATTEMPTS, TIMEOUT], "retry_policy_typed_config is an extension, which is not read.");
        }
        if action.has("max_grpc_timeout") {
            policy.leave_open(DEADLINE, "With max_grpc_timeout, a gRPC caller's own deadline replaces the route's.");
        }
        for headers in [route, host, table].map(|scope| scope.get("request_headers_to_add")) {
            for header in headers.items().iter().take(100) {
                retry::header(policy, &header.get("header.key"));
            }
        }
        for (scope, paths) in [(&action, OF_ACTION), (route, OF_ROUTE_OR_HOST), (host, OF_ROUTE_OR_HOST)] {
            policy.cannot_model(scope, paths);
        }
        for (scope, paths) in [(table, OF_ROUTE_OR_HOST), (manager, OF_MANAGER), (document, OF_BOOTSTRAP)] {
            policy.cannot_model(scope, paths);
        }
        for filter in manager.get("http_filters").items().iter().take(100) {
            let names = ["name", "typed_config.@type"].map(|path| filter.word(path).unwrap_or_default());
            if filter.has("typed_config.gradient_controller_config") {
                adaptive::read(policy, &filter.get("typed_config"))?;
            } else if let Some(kind) = FILTERS.split(' ').find(|kind| names.iter().any(|name| name.contains(kind))) {
                policy.name_if_there(&format!("the {kind} filter"), filter);
            }
        }
        Ok(())
    }
}

fn advice(wanted: &Wanted<'_>) -> Option<String> {
    let percent = wanted.budget_in_flight()?;
    Some(format!("in the cluster, circuit_breakers.thresholds.retry_budget.budget_percent.value: {percent}"))
}
