//! When Envoy tries again.

use crate::{
    Error, Seconds,
    base::error::quoted,
    model::*,
    read::stack::{
        Policy,
        formats::{fields::*, retried::Retried, tree::Node},
    },
};

/// The conditions of `retry_on`, with what each covers. Those that cover nothing are about failures that load does not bring.
const CONDITIONS: &[(&str, Retried)] = &[
    ("5xx gateway-error", Retried::ALL),
    ("reset", Retried { errors: false, ..Retried::ALL }),
    (
        "connect-failure refused-stream reset-before-request unavailable resource-exhausted envoy-ratelimited",
        Retried::REJECTIONS,
    ),
    ("internal deadline-exceeded retriable-headers", Retried::ERRORS),
    ("cancelled retriable-4xx retriable-status-codes http3-post-connect-failure", Retried::NOTHING),
];

const UNMODELLED: &str = "per_try_idle_timeout retriable_request_headers retry_priority retry_host_predicate \
    retry_options_predicates host_selection_retry_max_attempts";

fn covered_by(word: &str) -> Option<Retried> {
    CONDITIONS.iter().find(|(words, _)| words.split(' ').any(|known| known == word)).map(|&(_, kinds)| kinds)
}

/// From a route's `retry_policy`.
pub(super) fn read(policy: &mut Policy, block: &Node) -> Result<(), Error> {
    let known = "@type retry_on num_retries per_try_timeout retriable_status_codes retry_back_off \
        rate_limited_retry_back_off retriable_headers";
    policy.expect_only(block, &format!("{known} {UNMODELLED}"));
    policy.cannot_model(block, UNMODELLED);
    let written = policy.exact_words(&block.get("retry_on"))?;
    let mut on = conditions(policy, &written, false);
    if on.iter().any(|word| word == "retriable-status-codes") {
        on.extend(policy.words(&block.get("retriable_status_codes"))?);
    } else if block.get("retry_on").text().is_some_and(|text| text.contains("${")) && written.is_empty() {
        policy.leave_open(ATTEMPTS, "Whether there are retries hangs on retry_on.");
    } else if written.is_empty() && block.has("num_retries") {
        policy.warn("retry_on is empty, so there are no retries, whatever num_retries says.");
    }
    let retries = if on.is_empty() { 0 } else { policy.count(&block.get("num_retries"), ATTEMPTS)?.unwrap_or(1) };
    let times = ["per_try_timeout", "retry_back_off.base_interval", "retry_back_off.max_interval"];
    retrying(policy, retries, &on, times.map(|path| block.get(path)))?;
    if let Some(retry) = &mut policy.call.retry {
        retry.obey_retry_after = block.has("rate_limited_retry_back_off");
    }
    Ok(())
}

/// The words that Envoy knows, which it compares exactly. Only Istio takes status codes among them.
pub(in crate::read::stack::formats) fn conditions(
    policy: &mut Policy,
    words: &[String],
    with_codes: bool,
) -> Vec<String> {
    let is_known = |word: &&String| covered_by(word).is_some() || (with_codes && word.parse::<u16>().is_ok());
    for word in words.iter().filter(|word| !is_known(word)).take(10) {
        let hint = match Some(word.to_lowercase().replace('_', "-")).filter(|word| covered_by(word).is_some()) {
            Some(meant) => format!("; write {meant}"),
            None if word.parse::<u16>().is_ok() => "; use retriable-status-codes".to_owned(),
            None => String::new(),
        };
        policy.warn(format!("{} is no condition for a retry, and Envoy drops it{hint}.", quoted(word)));
    }
    words.iter().filter(is_known).cloned().collect()
}

/// What Envoy does with a number of retries, the conditions for them, and a timeout per try, base interval and cap.
pub(in crate::read::stack::formats) fn retrying(
    policy: &mut Policy,
    retries: u64,
    on: &[String],
    [per_try, base, cap]: [Node; 3],
) -> Result<(), Error> {
    policy.call.timeout = policy.limit(&per_try, TIMEOUT, None)?;
    if let Some(timeout) =
        policy.call.timeout.take_if(|timeout| policy.call.deadline.is_some_and(|deadline| *timeout >= deadline))
    {
        policy.warn(format!("The timeout per try ({timeout}) is not under the route's timeout, so Envoy drops it."));
    }
    let kinds = |word: &String| match word.parse::<u16>() {
        Ok(429 | 503) => Retried::REJECTIONS,
        Ok(500..) => Retried::ERRORS,
        Ok(_) => Retried::NOTHING,
        Err(_) => covered_by(word).unwrap_or_default(),
    };
    let retried = on.iter().map(kinds).fold(Retried::NOTHING, |all, more| all | more);
    if retries > 0 && retried == Retried::NOTHING {
        policy.leave_out(format!("retries on {}, which are not failures from load", on.join(", ")));
    }
    let base = policy.limit(&base, OTHER, None)?.unwrap_or(Seconds::computed(0.025));
    let cap = policy.limit(&cap, OTHER, None)?.unwrap_or(Seconds::computed((base.as_secs() * 1e10).round() / 1e9));
    // It never retries what its own limits have refused.
    let retry = retried.with_attempts(retries + 1).if_not_sent(false);
    policy.call.retry = (retries > 0).then(|| retry.backoff(Backoff::new(base).cap(cap).jitter(Jitter::Full)));
    Ok(())
}

/// With `hedge_on_per_try_timeout`, an attempt that is slow stays out, and another joins it.
pub(super) fn hedge(policy: &mut Policy, block: &Node) -> Result<(), Error> {
    policy.cannot_model(block, "initial_requests additional_request_chance");
    if policy.flag(&block.get("hedge_on_per_try_timeout"))?
        && let (Some(after), Some(retry)) = (policy.call.timeout, policy.call.retry.clone())
    {
        let hedge = Hedge { budget: retry.budget, ..Hedge::after(after).attempts(retry.attempts.get()) };
        let hedge = hedge.after_rejection(retry.covers(Failure::Rejected)).after_error(retry.covers(Failure::Error));
        policy.call.hedge = Some(hedge);
        policy.call.retry = None;
        policy.call.timeout = None;
    }
    Ok(())
}

/// A header that is added to requests can overrule the route.
pub(in crate::read::stack::formats) fn header(policy: &mut Policy, name: &Node) {
    let key = match name.text().unwrap_or_default().to_lowercase().strip_prefix("x-envoy-") {
        Some("max-retries" | "retry-on" | "retry-grpc-on" | "retriable-status-codes" | "hedge-on-per-try-timeout") => {
            ATTEMPTS
        }
        Some("upstream-rq-per-try-timeout-ms") => TIMEOUT,
        Some("upstream-rq-timeout-ms") => DEADLINE,
        _ => return,
    };
    policy.leave_open(key, format!("The header on {} can overrule the route.", policy.place(name)));
}
