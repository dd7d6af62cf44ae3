//! Linkerd's annotations on routes and Services, and its older ServiceProfile.

use super::{
    fields::*,
    format::{Format, Reads},
    kubernetes::{ByName, Name, mesh_parent, of_kind},
    retried::Retried,
    tree::Node,
};
use crate::{
    Error, Factor, Rate, Ratio, Seconds,
    model::{Stage, Syntax, System, Term, *},
    read::stack::Policy,
};

pub(super) const FORMAT: Format =
    Format { kinds: &["ServiceProfile"], ..Format::new("Linkerd", Reads::Documents(policies)) };

const LINKERD: System = System {
    terms: &[
        Term { field: "retry.attempts", key: "retry.linkerd.io/limit", value: |wanted| wanted.retries() },
        Term { field: "timeout", key: "retry.linkerd.io/timeout", value: |wanted| wanted.millis() },
        Term { field: "deadline", key: "timeout.linkerd.io/request", value: |wanted| wanted.millis() },
    ],
    syntax: Syntax::Annotation,
    advice: |wanted| wanted.is_no_retries().then(|| "remove the retry.linkerd.io annotations".to_owned()),
    ..System::new("Linkerd", Stage::Cluster)
};

const RETRY: [&str; 4] =
    ["retry.linkerd.io/http", "retry.linkerd.io/grpc", "retry.linkerd.io/limit", "retry.linkerd.io/timeout"];
const DEADLINE_KEY: &str = "timeout.linkerd.io/request";
const UNMODELLED: [&str; 3] =
    ["timeout.linkerd.io/response", "timeout.linkerd.io/idle", "balancer.linkerd.io/failure-accrual"];

pub(super) struct Linkerd<'a> {
    services: ByName<&'a Node>,
    profiles: ByName<&'a Node>,
}

fn annotation(object: &Node, key: &str) -> Node {
    object.get("metadata.annotations").key(key)
}

fn is_annotated(object: &Node) -> bool {
    RETRY.into_iter().chain([DEADLINE_KEY]).chain(UNMODELLED).any(|key| annotation(object, key).is_there())
}

/// A profile is named after the whole host.
fn service_of(profile: &Node) -> Name {
    let Name { name, namespace } = Name::of(profile);
    let mut labels = name.split('.');
    Name { name: labels.next().unwrap_or_default().into(), namespace: labels.next().map(Into::into).or(namespace) }
}

/// Of Services that no route is for, and of profiles.
fn policies(documents: &[Node]) -> Vec<Policy> {
    let linkerd = Linkerd::new(documents);
    let mut policies = Vec::new();
    let routes = of_kind(documents, "HTTPRoute").chain(of_kind(documents, "GRPCRoute"));
    let routed = ByName::from_iter(routes.filter_map(|route| Some((mesh_parent(route)?, ()))));
    let mut add = |name: String, place: &Node, service: &Name, read: &dyn Fn(&mut Policy) -> Result<(), Error>| {
        let address = service.namespace.is_some().then(|| service.address());
        let mut policy = Policy { address, ..Policy::at(&LINKERD, name, place, &*service.name) };
        policy.scope.in_mesh = true;
        policy.read(read);
        policies.push(Policy { is_of_a_later_kind: true, ..policy });
    };
    for service in of_kind(documents, "Service")
        .filter(|service| is_annotated(service) && routed.get(&Name::of(service)).is_none())
    {
        let name = Name::of(service);
        let none = Node::default();
        add(name.name.to_string(), service, &name, &|policy| {
            linkerd.read_route(policy, &none, &none, Some(&name)).map(drop)
        });
    }
    for profile in of_kind(documents, "ServiceProfile") {
        for route in profile.get("spec.routes").items() {
            let service = service_of(profile);
            let name = format!("{} {}", service.name, route.word("name").as_deref().unwrap_or("*"));
            add(name, route, &service, &|policy| read_profile(policy, profile, route));
        }
    }
    policies
}

impl<'a> Linkerd<'a> {
    pub fn new(documents: &'a [Node]) -> Self {
        let services = of_kind(documents, "Service").map(|service| (Name::of(service), service)).collect();
        Self {
            services,
            profiles: of_kind(documents, "ServiceProfile").map(|profile| (service_of(profile), profile)).collect(),
        }
    }

    /// Returns false, and reads nothing, if the route is not Linkerd's. Its own annotations win over its Service's.
    pub fn read_route(
        &self,
        policy: &mut Policy,
        route: &Node,
        rule: &Node,
        parent: Option<&Name>,
    ) -> Result<bool, Error> {
        let none = Node::default();
        let service = parent.and_then(|name| self.services.get(name)).copied().unwrap_or(&none);
        let is_own_kind = route.word("apiVersion").is_some_and(|version| version.starts_with("policy.linkerd.io"));
        if !is_annotated(route) && !is_annotated(service) && !is_own_kind {
            return Ok(false);
        }
        service.unambiguous()?;
        policy.origin.system = &LINKERD;
        let setting = |key: &str| annotation(route, key).or(annotation(service, key));
        policy.call.deadline = policy.limit(&rule.get("timeouts.request").or(setting(DEADLINE_KEY)), DEADLINE, None)?;
        // The retry annotations of a route replace all of its Service's.
        let owner = if RETRY.iter().any(|key| annotation(route, key).is_there()) { route } else { service };
        retries(policy, RETRY.map(|key| annotation(owner, key)))?;
        for key in UNMODELLED {
            policy.name_if_there(key, &setting(key));
        }
        policy.cannot_model(rule, "timeouts.backendRequest retry");
        if parent.is_some() && !service.is_there() {
            policy.leave_out("any annotations on its Service, which is not in these files");
        }
        if let Some(profile) = parent.and_then(|name| self.profiles.get(name)) {
            let why = format!("The ServiceProfile on {} overrules the annotations.", policy.place(profile));
            policy.leave_all_open(&[ATTEMPTS, TIMEOUT, DEADLINE], why);
        }
        Ok(true)
    }
}

fn retries(policy: &mut Policy, [http, grpc, limit, timeout]: [Node; 4]) -> Result<(), Error> {
    if ![&http, &grpc, &limit, &timeout].into_iter().any(Node::is_there) {
        return Ok(());
    }
    policy.call.timeout = policy.limit(&timeout, TIMEOUT, None)?;
    let mut rejections = false;
    let mut errors = false;
    for word in policy.words(&http)? {
        let (low, high) = match word.as_str() {
            "5xx" => ("500", "599"),
            "gateway-error" => ("502", "504"),
            codes => codes.split_once('-').unwrap_or((codes, codes)),
        };
        let message =
            || http.error(format!("{} is not a status or a range of them", crate::base::error::quoted(&word)));
        let codes = low.parse::<u16>().map_err(|_| message())?..=high.parse::<u16>().map_err(|_| message())?;
        rejections |= codes.contains(&503) || codes.contains(&429);
        errors |= [500, 502, 504].iter().any(|code| codes.contains(code));
    }
    for word in policy.words(&grpc)? {
        if word == "unavailable" || word == "resource-exhausted" {
            rejections = true;
        } else {
            errors = true;
        }
    }
    let written = policy.count(&limit, ATTEMPTS)?;
    let retries = written.unwrap_or(1).max(1);
    if written == Some(0) {
        policy.warn("A limit of 0 is taken as none written, which is one retry.");
    } else if written.is_some() {
        policy.warn(format!("Linkerd's limit of {retries} counts retries, so that is {} attempts.", retries + 1));
    }
    let backoff = Backoff::new(Seconds::computed(0.025)).cap(Seconds::computed(0.25)).jitter(Jitter::Full);
    policy.call.retry =
        Some(Retried { timeouts: true, rejections, errors }.with_attempts(retries + 1).backoff(backoff));
    policy.leave_out("Linkerd's own backoff, which is taken to be like Envoy's");
    Ok(())
}

/// Only its budget limits the retries of a profile's route.
fn read_profile(policy: &mut Policy, profile: &Node, route: &Node) -> Result<(), Error> {
    profile.unambiguous()?;
    policy.expect_only(route, "name condition responseClasses isRetryable timeout");
    policy.cannot_model(route, "responseClasses");
    policy.cannot_model(profile, "spec.dstOverrides");
    policy.call.deadline = policy.limit(&route.get("timeout"), DEADLINE, None)?;
    if !route.has("timeout") {
        policy.leave_open(DEADLINE, "With no timeout on the route, the deadline is up to the version of Linkerd.");
    }
    if policy.flag(&route.get("isRetryable"))? {
        let budget = profile.get("spec.retryBudget");
        let ratio = Ratio::computed(policy.number(&budget.get("retryRatio"), OTHER)?.unwrap_or(0.2));
        let floor = Rate::computed(policy.number(&budget.get("minRetriesPerSecond"), OTHER)?.unwrap_or(10.0));
        let window = policy.limit(&budget.get("ttl"), OTHER, None)?.unwrap_or(Seconds::computed(10.0));
        // A tiny pause keeps instant rejections from looping.
        let retry = Retry::unlimited(Backoff::new(Seconds::computed(0.001)).factor(Factor::computed(1.0)));
        policy.call.retry = Some(retry.budget(Budget::window(ratio, floor, window)));
    }
    Ok(())
}
