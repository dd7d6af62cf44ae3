//! Spring Cloud Gateway's routes, each with the default filters and then its own.

use super::keys::Keys;
use crate::{
    Error, Factor, Probability,
    model::{Backoff, Jitter, Retry, Stage, System, Term},
    read::stack::{
        Policy,
        formats::{fields::*, retried::Retried, tree::Node},
        hosts,
    },
};

const SPRING_GATEWAY: System = System {
    terms: &[
        Term { field: "retry.attempts", key: "Retry.args.retries", value: |wanted| wanted.retries() },
        Term { field: "timeout", key: "metadata.response-timeout", value: |wanted| wanted.bare_millis() },
    ],
    advice: |wanted| wanted.is_no_retries().then(|| "remove the Retry filter".to_owned()),
    is_in_front: true,
    ..System::new("Spring Cloud Gateway", Stage::Library)
};

/// There `retries` counts the first attempt too.
const MVC_GATEWAY: System = System {
    terms: &[
        Term { field: "retry.attempts", key: "Retry.args.retries", value: |wanted| wanted.count() },
        Term { field: "timeout", key: "spring.http.client.read-timeout", value: |wanted| wanted.millis() },
    ],
    ..SPRING_GATEWAY
};

/// It comes in two builds, whose settings differ.
#[derive(Clone, Copy, PartialEq)]
enum Server {
    WebFlux,
    WebMvc,
}

const PREFIXES: [(&str, Server); 4] = [
    ("spring.cloud.gateway", Server::WebFlux),
    ("spring.cloud.gateway.server.webflux", Server::WebFlux),
    ("spring.cloud.gateway.mvc", Server::WebMvc),
    ("spring.cloud.gateway.server.webmvc", Server::WebMvc),
];
/// The order of a Retry filter's arguments when it is written on one line.
const OF_RETRY: [&str; 6] =
    ["retries", "statuses", "methods", "backoff.firstBackoff", "backoff.maxBackoff", "backoff.factor"];
const MILLIS: Option<f64> = Some(0.001);

struct Filter<'a> {
    keys: &'a Keys,
    at: String,
    name: String,
    /// Its arguments, if it is written as `Name=a,b`.
    inline: Vec<String>,
}

impl<'a> Filter<'a> {
    fn new(keys: &'a Keys, at: String) -> Self {
        let written = keys.get(&at).or(keys.get(&format!("{at}.name")));
        let text = written.text().unwrap_or_default();
        let (name, inline) = text.split_once('=').unwrap_or((text, ""));
        Self {
            keys,
            at,
            name: name.trim().to_owned(),
            inline: inline.split(',').take(10).map(|argument| argument.trim().to_owned()).collect(),
        }
    }

    fn place(&self) -> Node {
        self.keys.first(&self.at)
    }

    /// `order` has the arguments that need no name.
    fn argument(&self, key: &str, order: &[&str]) -> Node {
        let inline = order
            .iter()
            .position(|name| *name == key)
            .and_then(|place| self.inline.get(place))
            .filter(|text| !text.is_empty());
        let inline = inline.map(|text| self.place().with_text(text.strip_prefix(&format!("{key}=")).unwrap_or(text)));
        inline.unwrap_or_else(|| self.keys.list(&format!("{}.args.{key}", self.at)))
    }
}

/// `breakers` are the application's policies of Resilience4j.
pub(super) fn policies(keys: &Keys, application: &str, breakers: &[Policy]) -> Vec<Policy> {
    let mut policies = Vec::new();
    for (prefix, server) in PREFIXES {
        for (index, route) in keys.items(&format!("{prefix}.routes")).into_iter().enumerate() {
            let uri = keys.get(&format!("{route}.uri"));
            let id = keys.get(&format!("{route}.id"));
            let text = uri.text().unwrap_or_default().trim_end_matches('}');
            let host = hosts::in_url(text).map(|(host, _)| hosts::short(host)).filter(|host| hosts::is_name(host));
            if text.starts_with("forward:") || text.starts_with("no:") {
                continue;
            }
            let label = id.text().map_or(format!("routes[{index}]"), Into::into);
            let mut policy = Policy::at(
                if server == Server::WebMvc { &MVC_GATEWAY } else { &SPRING_GATEWAY },
                format!("{application} {label}"),
                &keys.first(&route),
                host.unwrap_or(&label),
            );
            let lists = [format!("{prefix}.default-filters"), format!("{route}.filters")];
            let filters = lists.iter().flat_map(|list| keys.items(list).into_iter().take(100).enumerate());
            // The two lists are merged by each filter's place in its own.
            let mut filters = Vec::from_iter(filters);
            filters.sort_by_key(|(place, _)| *place);
            let filters: Vec<_> = filters.into_iter().map(|(_, at)| Filter::new(keys, at)).collect();
            policy.read(|policy| {
                let of_route = keys.get(&format!("{route}.metadata.response-timeout"));
                let timeout = match server {
                    Server::WebFlux => of_route.or(keys.get(&format!("{prefix}.httpclient.response-timeout"))),
                    Server::WebMvc => keys
                        .get("spring.http.clients.read-timeout")
                        .or(keys.get("spring.http.client.read-timeout"))
                        .or(keys.get(&format!("{prefix}.http-client.read-timeout"))),
                };
                if timeout.text().is_none_or(|text| !text.starts_with('-')) {
                    policy.call.timeout = policy.limit(&timeout, TIMEOUT, MILLIS)?;
                }
                filters.iter().enumerate().try_for_each(|(place, filter)| match &*filter.name {
                    "Retry" => retry(policy, filter, server),
                    "CircuitBreaker" => {
                        breaker(policy, filter, breakers, filters[place..].iter().any(|filter| filter.name == "Retry"));
                        Ok(())
                    }
                    "RequestRateLimiter" | "LocalResponseCache" | "Hystrix" => {
                        policy.name_if_there(&format!("the {} filter", filter.name), &filter.place());
                        Ok(())
                    }
                    _ => Ok(()),
                })
            });
            policy.name_if_there("the HTTP client's pool", &keys.first(&format!("{prefix}.httpclient.pool.")));
            policies.push(policy);
        }
    }
    policies
}

fn retry(policy: &mut Policy, filter: &Filter<'_>, server: Server) -> Result<(), Error> {
    let argument = |key: &str| filter.argument(key, &OF_RETRY);
    let retries = policy.count(&argument("retries").or(filter.place().with_text("3")), ATTEMPTS)?.unwrap_or(3);
    // The series count beside the statuses, and are the server's errors unless they are written.
    let series = policy.words(&argument("series").or(Node::usual("SERVER_ERROR")))?;
    let statuses = policy.words(&argument("statuses"))?;
    let is_any = series.iter().any(|name| name == "server_error");
    let is_rejection =
        |status: &String| ["service_unavailable", "503", "too_many_requests", "429"].contains(&status.as_str());
    let exceptions = policy.words(&argument("exceptions").or(Node::usual("TimeoutException")))?;
    let timeouts =
        exceptions.iter().any(|class| class.ends_with("timeoutexception") || class.starts_with("java.lang."));
    let retried = Retried {
        timeouts,
        rejections: is_any || statuses.iter().any(is_rejection),
        errors: is_any || !statuses.iter().all(is_rejection),
    };
    let factor = Factor::computed(policy.number(&argument("backoff.factor"), OTHER)?.unwrap_or(2.0).max(1.0));
    let cap = policy.limit(&argument("backoff.maxBackoff"), OTHER, MILLIS)?;
    let spread = policy.number(&argument("jitter.randomFactor"), OTHER)?;
    let jitter = spread.map_or(Jitter::Off, |spread| Jitter::Around(Probability::computed(spread)));
    let backoff = policy.limit(&argument("backoff.firstBackoff"), OTHER, MILLIS)?.map(|base| Backoff {
        cap,
        factor,
        jitter,
        ..Backoff::new(base)
    });
    let window = policy.limit(&argument("timeout"), OTHER, MILLIS)?;
    let of_this_filter = if server == Server::WebMvc { retries.max(1) } else { retries + 1 };
    // One inside another retries each of the outer one's attempts.
    let attempts = of_this_filter.saturating_mul(policy.call.attempts()).min(1000);
    policy.call.retry = Some(Retry { backoff, window, ..retried.with_attempts(attempts) });
    policy.warn(format!("The filter's `retries: {retries}` is {of_this_filter} attempts."));
    let methods = policy.exact_words(&argument("methods").or(Node::usual("GET")))?.join(" and ");
    policy.leave_out(format!("that only {methods} is retried; every request is taken to be"));
    Ok(())
}

/// The filter brings a time limiter too, of one second unless its settings or the application's code say otherwise.
fn breaker(policy: &mut Policy, filter: &Filter<'_>, breakers: &[Policy], is_outside: bool) {
    let name = filter.argument("name", &["name"]);
    let named = |name: &str| breakers.iter().find(|policy| policy.name() == name);
    let settings = name.text().and_then(named).or(named("default"));
    match settings.and_then(|settings| settings.call.timeout.or(settings.call.deadline)) {
        Some(limit) => {
            let kept = if is_outside { &mut policy.call.deadline } else { &mut policy.call.timeout };
            *kept = Some(kept.filter(|&earlier| earlier < limit).unwrap_or(limit));
        }
        None => policy.leave_open(
            if is_outside { DEADLINE } else { TIMEOUT },
            "A CircuitBreaker filter gives up after 1 s, unless the application's code sets another limit.",
        ),
    }
    match settings.and_then(|settings| settings.call.breaker) {
        Some(breaker) => policy.call.breaker = Some(breaker.outside_retry(is_outside)),
        None => policy.name_if_there("a CircuitBreaker filter whose settings are not in these files", &filter.place()),
    }
}
