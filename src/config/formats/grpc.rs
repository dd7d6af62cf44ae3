//! gRPC service config, by gRFC A6.

use super::{fields::*, tree::Node};
use crate::{Error, Factor, Probability, config::Policy, model::*};

const MOST_ATTEMPTS: u64 = 5;

pub(super) fn policies(root: &Node) -> Result<Vec<Policy>, Error> {
    let mut policies = Vec::new();
    for entry in root.get("methodConfig").items() {
        for name in entry.get("name").items() {
            let [service, method] = ["service", "method"]
                .map(|key| name.get(key).text().filter(|text| !text.is_empty()).unwrap_or("*").to_owned());
            let target = service.rsplit('.').next().filter(|&last| last != "*").unwrap_or("server");
            let mut policy = Policy::new(System::Grpc, format!("{service}/{method}"), name.line, target);
            read(&mut policy, entry, &root.get("retryThrottling"))?;
            policies.push(policy);
        }
    }
    Ok(policies)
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
    policy.cannot_model(entry, &["waitForReady"]);
    let (retry, hedging) = (entry.get("retryPolicy"), entry.get("hedgingPolicy"));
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
        policy.call.hedge = Some(Hedge { budget, ..Hedge::after(delay).attempts(attempts) });
        policy.warn("Only the Java, .NET and Node clients hedge. Go, C++, Python and Ruby make one attempt.");
        policy.cannot_model(&block, &["nonFatalStatusCodes"]);
        return Ok(());
    }
    let codes = policy.words(&block.get("retryableStatusCodes"))?;
    let is_rejection = |code: &String| ["unavailable", "14", "resource_exhausted", "8"].contains(&code.as_str());
    let on = [
        codes.iter().any(is_rejection).then_some(Failure::Rejected),
        (!codes.iter().all(is_rejection)).then_some(Failure::Error),
    ];
    let (cap, factor) =
        (policy.limit(&block.get("maxBackoff"), OTHER, None)?, policy.number(&block.get("backoffMultiplier"), OTHER)?);
    let backoff = policy.limit(&block.get("initialBackoff"), OTHER, None)?.map(|base| Backoff {
        base,
        cap,
        factor: Factor::computed(factor.unwrap_or(1.0).max(1.0)),
        jitter: Jitter::Around(Probability::computed(0.2)),
    });
    if block.get("perAttemptRecvTimeout").is_there() {
        policy.warn("perAttemptRecvTimeout is not part of gRPC, and is reported to have no effect.");
    }
    policy.call.retry = Some(Retry {
        backoff,
        budget,
        ..Retry::attempts(attempts).on(on.into_iter().flatten()).obey_retry_after(true)
    });
    Ok(())
}
