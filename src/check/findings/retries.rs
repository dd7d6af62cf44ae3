//! Rules about retry policies.

use super::{Facts, Finding, FindingCode, Site};
use crate::{
    model::{Attempts, Failure, Jitter, OnFailure, Retry},
    units::{Factor, Rate},
};

/// The chain of retrying calls that multiplies most, wherever such a chain ends.
pub(super) fn layered(facts: &Facts<'_>) -> Vec<Finding> {
    let graph = facts.model.graph();
    let attempts = |site: usize| facts.most_attempts(site);
    let product = |chain: &Vec<usize>| chain.iter().map(|&site| attempts(site)).product::<f64>();
    let mut chains: Vec<Vec<usize>> = vec![Vec::new(); graph.order.len()];
    for &service in &graph.order {
        let through = |&site: &usize| {
            let hides = |&caller: &usize| facts.model.service(caller).on_failure == OnFailure::DoNotRetry;
            let above = graph.sites[site]
                .caller
                .service()
                .filter(|caller| !hides(caller))
                .map_or(&[][..], |caller| &chains[caller]);
            above.iter().copied().chain((attempts(site) > 1.0).then_some(site)).collect::<Vec<_>>()
        };
        let worst = graph.incoming[service].iter().map(through).max_by(|a, b| product(a).total_cmp(&product(b)));
        chains[service] = worst.unwrap_or_default();
    }
    let finding = |service: usize| {
        let (chain, total) = (&chains[service], product(&chains[service]));
        let last = facts.site(*chain.last()?);
        let goes_on = graph.outgoing[service].clone().any(|site| attempts(site) > 1.0);
        // Layers that budgets hold to less than a doubling are the cure, not the disease.
        (chain.len() > 1 && total >= 2.0 && last.site.to == service && !goes_on && facts.is_busy(service)).then(|| {
            let layer = |&site: &usize| format!("{} {}", facts.site(site).caller, Factor::computed(attempts(site)));
            Finding {
                code: FindingCode::LayeredRetries,
                path: last.path.clone() + ".retry.attempts",
                message: format!(
                    "Attempts multiply over {} layers ({}), so one request can become {} attempts at {}.",
                    chain.len(),
                    chain.iter().map(layer).collect::<Vec<_>>().join(" × "),
                    Factor::computed(total),
                    last.callee
                ),
                advice: "Retry at one layer only, and set attempts to 1 at the others.".to_owned(),
            }
        })
    };
    (0..graph.order.len()).filter_map(finding).collect()
}

fn unbudgeted<'a>(site: &Site<'a>) -> Option<&'a Retry> {
    site.call.retries().filter(|retry| retry.budget.is_none())
}

pub(super) fn no_budget(facts: &Facts<'_>, site: &Site<'_>) -> Option<Finding> {
    let (attempts, to) = (unbudgeted(site)?.attempts, site.site.to);
    let [plain, worst, capacity] = [facts.plain[to], facts.worst[to], facts.capacity[to]].map(Rate::computed);
    let Site { caller, callee, .. } = site;
    Some(Finding {
        code: FindingCode::NoRetryBudget,
        path: site.path.clone() + ".retry.budget",
        message: match attempts {
            Attempts::UNLIMITED => format!(
                "{caller} retries {callee} with no limit on attempts and no budget; {callee} can serve {capacity}."
            ),
            _ => format!(
                "{caller} makes up to {attempts} attempts at {callee} with no budget. When everything fails, the {plain} \
             at {callee} can become {worst}; it can serve {capacity}."
            ),
        },
        advice: "Add budget: Ratio(ratio: \"10%\"), which allows 1.1 attempts per call.".to_owned(),
    })
}

pub(super) fn no_jitter(_: &Facts<'_>, site: &Site<'_>) -> Option<Finding> {
    let Site { caller, callee, .. } = site;
    let (field, when, advice) = match site.call.retries()?.backoff.filter(|backoff| backoff.base.as_secs() > 0.0) {
        Some(backoff) if backoff.jitter != Jitter::Off => return None,
        Some(backoff) => (".jitter", format!("after exactly {}", backoff.base), "Set jitter: Full."),
        None => ("", "at once".to_owned(), "Add a backoff with jitter: Full."),
    };
    Some(Finding {
        code: FindingCode::NoJitter,
        path: format!("{}.retry.backoff{field}", site.path),
        message: format!("{caller} retries {callee} {when}, so calls that fail together come back together."),
        advice: format!("{advice} That spreads the retries out; it does not make them fewer."),
    })
}

pub(super) fn of_rejections(facts: &Facts<'_>, site: &Site<'_>) -> Option<Finding> {
    let (retry, service) = (unbudgeted(site)?, facts.model.service(site.site.to));
    let cost = match retry.attempts {
        Attempts::UNLIMITED => "any number of attempts".to_owned(),
        attempts => format!("up to {attempts} attempts"),
    };
    let stays_away = retry.obey_retry_after && service.retry_after.is_some();
    let Site { caller, callee, .. } = site;
    (retry.covers(Failure::Rejected) && service.rejects() && !stays_away).then(|| Finding {
        code: FindingCode::RetriesRejections,
        path: site.path.clone() + ".retry.on",
        message: format!(
            "{callee} rejects to shed load, but {caller} retries rejections, so each call that is shed costs {cost}."
        ),
        advice: "Leave Rejected out: on: [Timeout, Error].".to_owned(),
    })
}
