//! gRPC service config, by gRFC A6.

use std::collections::HashSet;

use super::{
    fields::*,
    format::{Format, Reads},
    retried::Retried,
    tree::Node,
};
use crate::{
    Error, Factor, Probability,
    base::error::quoted,
    model::{Stage, System, Term, Wanted, *},
    read::stack::Policy,
};

pub(super) const FORMAT: Format =
    Format { marks: &["methodConfig"], ..Format::new("gRPC service config", Reads::Documents(policies)) };

const GRPC: System = System {
    terms: &[
        Term { field: "retry.attempts", key: "retryPolicy.maxAttempts", value: |wanted| wanted.count() },
        Term { field: "deadline", key: "timeout", value: |wanted| wanted.seconds() },
    ],
    advice,
    ..System::new("gRPC", Stage::Stub)
};

const MOST_ATTEMPTS: u64 = 5;

const CODES: &str = "ok cancelled unknown invalid_argument deadline_exceeded not_found already_exists permission_denied \
    resource_exhausted failed_precondition aborted out_of_range unimplemented internal unavailable data_loss unauthenticated";

fn policies(documents: &[Node]) -> Vec<Policy> {
    let mut policies = Vec::new();
    for root in documents {
        let first = policies.len();
        let mut refusal = None;
        let mut seen = HashSet::new();
        for entry in root.get("methodConfig").items() {
            let mut shared = Policy::at(&GRPC, "", entry, "");
            shared.read(|policy| root.unambiguous().and_then(|()| read(policy, entry, &root.get("retryThrottling"))));
            shared.cannot_model(root, "loadBalancingConfig loadBalancingPolicy healthCheckConfig");
            refusal = refusal.or_else(|| invalid(entry));
            for name in entry.get("name").items() {
                let [service, method] = ["service", "method"]
                    .map(|key| name.word(key).filter(|text| !text.is_empty()).unwrap_or("*".into()));
                let target = service.rsplit('.').next().filter(|&last| last != "*").unwrap_or("server");
                let named = Policy::at(&GRPC, format!("{service}/{method}"), name, target);
                if !seen.insert(named.name().to_owned()) || (&*service == "*" && &*method != "*") {
                    refusal.get_or_insert(format!("the name on line {} is repeated, or has no service", name.line));
                }
                let mut scope = shared.scope.clone();
                if &*service != "*" {
                    scope.paths.push(format!("/{service}/{}", method.trim_matches('*')));
                }
                policies.push(Policy {
                    scope,
                    origin: Origin { places: shared.origin.places.clone(), ..named.origin },
                    target: named.target,
                    address: Some(service.to_string()),
                    ..shared.clone()
                });
            }
        }
        for (policy, why) in policies[first..].iter_mut().zip(refusal.iter().cycle()) {
            policy.warn(format!(
                "gRPC refuses the whole config, because {why}. A client then has none of it, or fails to start."
            ));
            policy.leave_out(format!("that gRPC refuses the config, because {why}"));
        }
    }
    policies
}

/// Why an entry breaks the rules, if it does.
fn invalid(entry: &Node) -> Option<String> {
    let times = "timeout retryPolicy.initialBackoff retryPolicy.maxBackoff hedgingPolicy.hedgingDelay".split(' ');
    let is_duration =
        |text: &str| text.contains("${") || text.strip_suffix('s').is_some_and(|number| number.parse::<f64>().is_ok());
    let time = times.map(|path| entry.get(path)).find(|time| time.text().is_some_and(|text| !is_duration(text)));
    let time = time.map(|time| {
        format!("{} on line {} is not in seconds, like \"0.1s\"", quoted(time.text().unwrap_or_default()), time.line)
    });
    let retry = entry.get("retryPolicy");
    let needed = "initialBackoff maxBackoff backoffMultiplier retryableStatusCodes";
    let missing = needed.split(' ').find(|key| retry.is_there() && !retry.has(key));
    let attempts = retry.clone().or(entry.get("hedgingPolicy")).get("maxAttempts");
    let too_few =
        matches!(attempts.text(), Some("0" | "1")).then(|| format!("maxAttempts on line {} is under 2", attempts.line));
    let is_code = |code: &str| {
        code.parse::<u8>().is_ok_and(|code| code < 17) || CODES.split(' ').any(|known| known.eq_ignore_ascii_case(code))
    };
    let codes = retry.get("retryableStatusCodes");
    let strange =
        codes.items().iter().find(|code| code.text().is_some_and(|code| !is_code(code) && !code.contains("${")));
    time.or(missing.map(|key| format!("the retryPolicy on line {} has no {key}", retry.line)))
        .or(too_few)
        .or(strange.map(|code| format!("there is no such status as the one on line {}", code.line)))
}

/// What these statuses take in. None is a timeout, since gRPC has no timeout for one attempt.
fn covered(policy: &mut Policy, codes: &Node) -> Result<Retried, Error> {
    let codes = policy.words(codes)?;
    let is_rejection = |code: &String| ["unavailable", "14", "resource_exhausted", "8"].contains(&code.as_str());
    Ok(Retried { timeouts: false, rejections: codes.iter().any(is_rejection), errors: !codes.iter().all(is_rejection) })
}

fn read(policy: &mut Policy, entry: &Node, throttling: &Node) -> Result<(), Error> {
    policy.call.deadline = policy.limit(&entry.get("timeout"), DEADLINE, None)?;
    if policy.time(&entry.get("timeout"), DEADLINE, None)? == Some(crate::Seconds::ZERO) {
        policy.warn("grpc-go takes a timeout of 0s as already expired. It is read here as none.");
    }
    policy.expect_only(
        entry,
        "name timeout waitForReady retryPolicy hedgingPolicy maxRequestMessageBytes maxResponseMessageBytes",
    );
    policy.cannot_model(entry, "waitForReady");
    let retry = entry.get("retryPolicy");
    let hedging = entry.get("hedgingPolicy");
    if retry.is_there() && hedging.is_there() {
        return Err(
            hedging.error("a method has a retryPolicy or a hedgingPolicy, never both; gRPC refuses this config")
        );
    }
    let block = retry.or(hedging.clone());
    if !block.is_there() {
        return Ok(());
    }
    policy.expect_only(&block, "maxAttempts initialBackoff maxBackoff backoffMultiplier retryableStatusCodes perAttemptRecvTimeout hedgingDelay nonFatalStatusCodes");
    let written = policy.count(&block.get("maxAttempts"), ATTEMPTS)?;
    match written {
        None => policy.leave_open(
            ATTEMPTS,
            "maxAttempts is not given. gRPC refuses that; a generated client may instead retry until the deadline.",
        ),
        Some(written @ 6..) => policy.warn(format!("maxAttempts is {written}, but gRPC silently allows only 5.")),
        Some(_) => {}
    }
    let attempts = written.unwrap_or(MOST_ATTEMPTS).clamp(1, MOST_ATTEMPTS);
    let tokens =
        policy.count(&throttling.get("maxTokens"), OTHER)?.zip(policy.number(&throttling.get("tokenRatio"), OTHER)?);
    let budget = tokens.map(|(most, ratio)| Budget::grpc(most, Factor::computed((ratio * 1e3 + 1e-9).floor() / 1e3)));
    if hedging.is_there() {
        let delay = policy.time(&block.get("hedgingDelay"), OTHER, None)?.unwrap_or_default();
        let Retried { rejections: after_rejection, errors: after_error, .. } =
            covered(policy, &block.get("nonFatalStatusCodes"))?;
        policy.call.hedge =
            Some(Hedge { budget, after_rejection, after_error, ..Hedge::after(delay).attempts(attempts) });
        policy.warn("Only the Java, .NET and Node clients hedge. Go, C++, Python and Ruby make one attempt.");
        return Ok(());
    }
    let retried = covered(policy, &block.get("retryableStatusCodes"))?;
    let cap = policy.limit(&block.get("maxBackoff"), OTHER, None)?;
    let factor = policy.number(&block.get("backoffMultiplier"), OTHER)?;
    let backoff = policy.limit(&block.get("initialBackoff"), OTHER, None)?.map(|base| Backoff {
        cap,
        factor: Factor::computed(factor.unwrap_or(1.0).max(1.0)),
        jitter: Jitter::Around(Probability::computed(0.2)),
        ..Backoff::new(base)
    });
    if block.get("perAttemptRecvTimeout").is_there() {
        policy.warn("perAttemptRecvTimeout is not part of gRPC, and is reported to have no effect.");
    }
    policy.call.retry = Some(Retry { backoff, budget, ..retried.with_attempts(attempts).obey_retry_after(true) });
    Ok(())
}

fn advice(wanted: &Wanted<'_>) -> Option<String> {
    match wanted.field {
        _ if wanted.is_no_retries() => Some("remove retryPolicy".to_owned()),
        "retry.budget" | "retry.budget.ratio" | "hedge.budget" | "hedge.budget.ratio" => {
            Some(format!("retryThrottling: {{maxTokens: 10, tokenRatio: {}}}", wanted.share()?))
        }
        _ => None,
    }
}
