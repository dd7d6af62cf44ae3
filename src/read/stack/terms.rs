//! A change to a call or a service, in the words of the file that its values come from.

use crate::{
    Ratio, Seconds,
    model::{FieldOrigin, Origin, System::*},
};

/// `field` is the path below the call, and `value` is that of a setting.
pub(crate) fn in_own_terms(origin: &Origin, field: &str, value: &str) -> String {
    let (file, line) = origin.file_and_line(field);
    let place = if file.is_empty() { origin.name.clone() } else { format!("{file}:{line} ({})", origin.name) };
    match change(origin, field, value) {
        Some(change) => format!("In {place}: {change}"),
        None => format!(
            "{} has no setting for {field} in {place}; it would have to be done in the program's code",
            origin.system.name()
        ),
    }
}

/// What the file calls a field, if it has it.
pub(crate) fn own_key(origin: &Origin, field: &str) -> Option<String> {
    let named = origin.places.iter().find(|own| own.field == field && !own.key.is_empty());
    let example = || ["2", "2s"].into_iter().find_map(|value| change(origin, field, value));
    let from_example = || Some(example()?.rsplit_once(' ')?.0.trim_end_matches([':', '=', ' ']).to_owned());
    let is_plain = ["retry.attempts", "timeout", "deadline", "concurrency"].contains(&field) && origin.system != Code;
    named.map(|own| own.key.to_owned()).or_else(|| from_example().filter(|_| is_plain))
}

/// A value as the file has it: Istio's 3 for 4 attempts.
pub(crate) fn own_value(origin: &Origin, field: &str, value: &str) -> String {
    let key = own_key(origin, field).unwrap_or_default();
    let own = change(origin, field, value)
        .and_then(|own| Some(own.strip_prefix(&key)?.trim_matches([':', '=', ' ', ';', '"']).to_owned()));
    own.filter(|own| !own.contains(' ')).unwrap_or(value.to_owned())
}

fn change(origin: &Origin, field: &str, value: &str) -> Option<String> {
    let time = value.parse::<Seconds>().ok().map(Seconds::as_secs);
    let seconds = time.map(|time| format!("{time}s"));
    let millis = time.map(|time| format!("{}ms", (time * 1e3).ceil()));
    let count = value.parse::<u64>().ok();
    let retries = count.map(|attempts| attempts.saturating_sub(1));
    // A whole budget is offered only as `Ratio(ratio: "10%")`.
    let share = value.split('"').nth(1).unwrap_or(value).parse::<Ratio>().ok().map(Ratio::get);
    // Envoy's is a share of what is in flight, retries included.
    let in_flight = share.map(|ratio| (100.0 * ratio / (1.0 + ratio)).floor());
    if let Some(FieldOrigin { key, .. }) = origin.places.iter().find(|own| own.field == field && !own.key.is_empty()) {
        let whole = time.map(|time| time.ceil().to_string());
        return Some(match (origin.system, field) {
            (Tomcat, "queue.limit") => format!("{key}: its threads and {value} more, with accept-count: 0"),
            (Kubernetes, "autoscale.target") => format!("{key}: {}", (100.0 * share?).round()),
            (Kubernetes, _) => format!("{key}: {}", whole.as_deref().unwrap_or(value)),
            (PgBouncer, "queue.limit") => format!("{key} = its pool and {value} more"),
            (PgBouncer, _) => format!("{key} = {}", time.map_or(value.to_owned(), |time| time.to_string())),
            (HaProxy, "workers") => format!("{key} on each server, so that they add up to {value}"),
            (HaProxy, _) => format!("{key} {}", millis?),
            _ => format!("{key}: {}", time.map_or(value.to_owned(), |time| (time * 1e3).ceil().to_string())),
        });
    }
    Some(match (origin.system, field.trim_end_matches(".ratio")) {
        (Grpc, "retry.attempts") if count == Some(1) => "remove retryPolicy".to_owned(),
        (Grpc, "retry.attempts") => format!("retryPolicy.maxAttempts: {}", count?),
        (Grpc, "retry.budget" | "hedge.budget") => {
            format!("retryThrottling: {{maxTokens: 10, tokenRatio: {}}}", share?)
        }
        (Grpc | Envoy, "deadline") => format!("timeout: {}", seconds?),
        (Envoy, "retry.attempts") => format!("retry_policy.num_retries: {}", retries?),
        (Envoy, "timeout") => format!("retry_policy.per_try_timeout: {}", seconds?),
        (Envoy, "retry.budget") => {
            format!("in the cluster, circuit_breakers.thresholds.retry_budget.budget_percent.value: {}", in_flight?)
        }
        (Envoy, "concurrency") => format!("in the cluster, circuit_breakers.thresholds.max_requests: {}", count?),
        (Istio, "retry.attempts") => format!("retries.attempts: {}", retries?),
        (Istio, "timeout") => format!("retries.perTryTimeout: {}", millis?),
        (Istio, "deadline") => format!("timeout: {}", millis?),
        (Istio, "retry.budget") => format!("in a DestinationRule, trafficPolicy.retryBudget.percent: {}", in_flight?),
        (Istio, "concurrency") => {
            format!("in a DestinationRule, trafficPolicy.connectionPool.http.http2MaxRequests: {}", count?)
        }
        (GatewayApi, "retry.attempts") if count == Some(1) => "remove retry".to_owned(),
        (GatewayApi, "retry.attempts") => format!("retry.attempts: {}", retries?),
        (GatewayApi, "timeout") => format!("timeouts.backendRequest: {}", millis?),
        (GatewayApi, "deadline") => format!("timeouts.request: {}", millis?),
        (GatewayApi, "retry.budget") => {
            format!("in an XBackendTrafficPolicy, retryConstraint.budget.percent: {}", in_flight?)
        }
        (Resilience4j, "retry.attempts") => format!("retry maxAttempts: {}", count?),
        (Resilience4j, "timeout") => format!("timelimiter timeoutDuration: {}", millis?),
        (Resilience4j, "concurrency") => format!("bulkhead maxConcurrentCalls: {}", count?),
        (Resilience4j, "breaker" | "breaker.trip") => format!("a circuitbreaker like {value}"),
        (Nginx, "retry.attempts") => format!("proxy_next_upstream_tries {};", count?),
        (Nginx, "timeout") => format!("proxy_read_timeout {};", millis?),
        (Linkerd, "retry.attempts") if count == Some(1) => "remove the retry.linkerd.io annotations".to_owned(),
        (Linkerd, "retry.attempts") => format!("retry.linkerd.io/limit: \"{}\"", retries?),
        (Linkerd, "timeout") => format!("retry.linkerd.io/timeout: {}", millis?),
        (Linkerd, "deadline") => format!("timeout.linkerd.io/request: {}", millis?),
        (IngressNginx, "retry.attempts") => {
            format!("nginx.ingress.kubernetes.io/proxy-next-upstream-tries: \"{}\"", count?)
        }
        (IngressNginx, "timeout") => format!("nginx.ingress.kubernetes.io/proxy-read-timeout: \"{}\"", time?.ceil()),
        (HaProxy, "retry.attempts") => format!("retries {}", retries?),
        (HaProxy, "timeout") => format!("timeout server {}", millis?),
        (PgBouncer, "timeout") => format!("query_timeout = {}", time?),
        (SpringGateway, "retry.attempts") if count == Some(1) => "remove the Retry filter".to_owned(),
        (SpringGateway, "retry.attempts") => format!("Retry.args.retries: {}", retries?),
        (SpringGateway, "timeout") => format!("metadata.response-timeout: {}", (time? * 1e3).ceil()),
        (Code, _) => format!("set {field} to {value} where the client is built"),
        _ => return None,
    })
}
