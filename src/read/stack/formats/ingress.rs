//! An Ingress as ingress-nginx serves it: its annotations, over the controller's ConfigMap, over the defaults.

use super::{
    fields::*,
    format::{Format, Reads},
    kubernetes::{Name, of_kind},
    nginx,
    tree::Node,
};
use crate::{
    Error,
    model::{Stage, Syntax, System, Term},
    read::stack::Policy,
};

pub(super) const FORMAT: Format =
    Format { kinds: &["Ingress"], ..Format::new("ingress-nginx", Reads::Documents(policies)) };

const INGRESS_NGINX: System = System {
    terms: &[
        Term {
            field: "retry.attempts",
            key: "nginx.ingress.kubernetes.io/proxy-next-upstream-tries",
            value: |wanted| wanted.count(),
        },
        Term {
            field: "timeout",
            key: "nginx.ingress.kubernetes.io/proxy-read-timeout",
            value: |wanted| wanted.whole_seconds(),
        },
    ],
    syntax: Syntax::Annotation,
    ..System::new("ingress-nginx", Stage::Cluster)
};

const PREFIX: &str = "nginx.ingress.kubernetes.io/";
const MODELLED: &str = "proxy-read-timeout proxy-next-upstream proxy-next-upstream-tries proxy-next-upstream-timeout \
    retry-non-idempotent";
const UNMODELLED: &str = "proxy-connect-timeout proxy-send-timeout limit-rps limit-rpm limit-connections limit-rate \
    global-rate-limit mirror-target auth-url global-auth-url canary load-balance upstream-hash-by affinity \
    custom-http-errors default-backend service-upstream proxy-request-buffering upstream-keepalive-connections \
    max-worker-connections";
/// These can have any directive in them.
const SNIPPETS: &str = "configuration-snippet server-snippet location-snippet http-snippet";

fn policies(documents: &[Node]) -> Vec<Policy> {
    let controllers = controllers(documents);
    let mut policies = Vec::new();
    for ingress in of_kind(documents, "Ingress") {
        let name = Name::of(ingress);
        let annotations = ingress.get("metadata.annotations");
        let class = ingress
            .word("spec.ingressClassName")
            .or(annotations.key("kubernetes.io/ingress.class").text().map(Into::into));
        let is_annotated = |prefix: &str| annotations.entries().iter().any(|(key, _)| key.starts_with(prefix));
        // nginx.org is another controller of the same class.
        let is_certain = is_annotated(PREFIX)
            || class.as_ref().is_some_and(|class| class.contains("nginx") && !is_annotated("nginx.org/"));
        for (label, backend) in backends(&ingress.get("spec")).into_iter().filter(|_| is_certain || class.is_none()) {
            let Some(service) = backend.word("service.name").or(backend.word("serviceName")) else { continue };
            let mut policy = Policy::at(&INGRESS_NGINX, format!("{} {label}", name.name), &backend, &*service);
            policy.address = name.namespace.as_ref().map(|namespace| format!("{service}.{namespace}"));
            policy.scope.at_edge = true;
            policy.read(|policy| ingress.unambiguous().and_then(|()| read(policy, &annotations, &controllers)));
            if !is_certain {
                policy.leave_all_open(
                    &[ATTEMPTS, TIMEOUT, DEADLINE],
                    "The Ingress names no class, so any controller may serve it.",
                );
            }
            policies.push(policy);
        }
    }
    policies
}

/// The first two ConfigMaps that may be the controller's. Its chart has others, for TCP ports and headers.
fn controllers(documents: &[Node]) -> Vec<&Node> {
    let is_of_chart = |map: &&Node| {
        let name = Name::of(map).name;
        let label = map.get("metadata.labels").key("app.kubernetes.io/name");
        let is_named = |word: &&str| name.contains(word) || label.text() == Some(word);
        ["ingress-nginx", "nginx-ingress", "nginx-configuration"].iter().any(is_named) && map.has("data")
    };
    let has_settings = |map: &&Node| {
        let mut keys = [MODELLED, UNMODELLED, SNIPPETS].into_iter().flat_map(|keys| keys.split(' '));
        keys.any(|key| map.get("data").key(key).is_there())
    };
    let (telling, others): (Vec<_>, Vec<_>) =
        of_kind(documents, "ConfigMap").filter(is_of_chart).partition(has_settings);
    let is_main = |map: &&Node| ["controller", "configuration"].iter().any(|end| Name::of(map).name.ends_with(end));
    telling.into_iter().chain(others.into_iter().filter(is_main)).take(2).collect()
}

/// Each with its host and path.
fn backends(spec: &Node) -> Vec<(String, Node)> {
    let mut found = vec![("default".to_owned(), spec.get("defaultBackend").or(spec.get("backend")))];
    for rule in spec.get("rules").items() {
        let label = |path: &Node| {
            format!("{}{}", rule.word("host").unwrap_or_default(), path.word("path").unwrap_or("/".into()))
        };
        found.extend(rule.get("http.paths").items().iter().map(|path| (label(path), path.get("backend"))));
    }
    found
}

fn read(policy: &mut Policy, annotations: &Node, controllers: &[&Node]) -> Result<(), Error> {
    let defaults = controllers.first().map(|map| map.get("data")).unwrap_or_default();
    let annotation = |key: &str| annotations.key(&format!("{PREFIX}{key}"));
    let setting = |key: &str, usual: &str| annotation(key).or(defaults.key(key)).or(Node::usual(usual));
    let mut number = |key: &str, usual: &str, open: &'static str| {
        let written = setting(key, usual);
        match written
            .text()
            .filter(|text| !text.contains("${") && !text.contains("{{") && text.trim().parse::<u32>().is_err())
        {
            Some(text) => {
                policy.warn(format!(
                    "{key} takes a bare whole number, so {} is ignored.",
                    crate::base::error::quoted(text)
                ));
                policy.count(&defaults.key(key).or(Node::usual(usual)), open).or(Ok(usual.parse().ok()))
            }
            None => policy.count(&written, open),
        }
    };
    let timeout = number("proxy-read-timeout", "60", TIMEOUT)?;
    let tries = number("proxy-next-upstream-tries", "3", ATTEMPTS)?;
    let window = number("proxy-next-upstream-timeout", "0", OTHER)?;
    let time = |seconds: Option<u64>| {
        seconds.filter(|&seconds| seconds > 0).map(|seconds| crate::Seconds::computed(seconds as f64))
    };
    policy.call.timeout = time(timeout);
    if timeout == Some(0) {
        policy.leave_open(TIMEOUT, nginx::ZERO_TIMEOUT);
    }
    // Its balancer picks an endpoint for each try, and may pick the same one again.
    let conditions = policy.text(&setting("proxy-next-upstream", "error timeout"), ATTEMPTS)?.unwrap_or_default();
    if tries == Some(0) && !conditions.contains("off") {
        policy.leave_open(ATTEMPTS, "With proxy-next-upstream-tries at 0, no number limits the tries.");
    }
    let conditions =
        conditions + if policy.flag(&defaults.key("retry-non-idempotent"))? { " non_idempotent" } else { "" };
    nginx::retrying(policy, &conditions, tries.filter(|&tries| tries > 0).unwrap_or(3), time(window));

    for key in SNIPPETS.split(' ') {
        let snippet = annotation(key).or(defaults.key(key));
        for (directive, open) in [("next_upstream", ATTEMPTS), ("read_timeout", TIMEOUT)] {
            if snippet.text().is_some_and(|text| text.contains(directive)) {
                policy.leave_open(open, format!("The {key} on {} sets {directive} too.", policy.place(&snippet)));
            }
        }
    }
    for key in UNMODELLED.split(' ').chain(SNIPPETS.split(' ')) {
        policy.name_if_there(key, &annotation(key).or(defaults.key(key)));
    }
    match controllers {
        [] => policy.leave_out("the controller's ConfigMap, which is not in these files; its defaults are assumed"),
        [_] => {}
        [_, other, ..] => policy.name_if_there("a second ConfigMap of a controller; the first is used", other),
    }
    Ok(())
}
