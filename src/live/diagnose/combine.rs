//! One set of rates for a service, from all who counted it, with first attempts inferred where nobody counts them.

use super::{
    metrics::{Account, Accounts, Measure, Measures, Metrics, Series, USUAL_STEP, Witness, add_to, near, usual_step},
    promql,
    rows::rows,
};
use crate::{base::units::short, read::prometheus::Points};

/// The calls that a caller's calls per request are measured on, at the least.
const FEWEST_CALM_CALLS: f64 = 50.0;

#[derive(Default)]
pub(super) struct Combined {
    pub measures: Measures,
    pub inferences: Vec<Inference>,
    /// Callers whose retries nobody counts, so that all their attempts are taken as first ones.
    pub taken_as_first: Vec<String>,
}

/// First attempts that were worked out from a caller's own requests.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Inference {
    pub caller: String,
    pub calls_per_request: f64,
}

/// Each rate comes from the first witness that has it: the user, a proxy, the callers, and last the service itself.
/// `healthy_share` is the share of requests that succeed when it is healthy.
pub(super) fn combine(metrics: &Metrics, service: &str, healthy_share: f64) -> Combined {
    let accounts = &metrics.services[service];
    let mut combined = Combined::default();
    for (&witness, account) in accounts {
        let mut measures = total(account);
        // These say nothing of the load: a service answers only some of what it is sent, and the other witnesses count
        // `Requests` as well.
        measures.remove(&Measure::Answered);
        measures.remove(&Measure::AnsweredWell);
        measures.remove(&Measure::Refused);
        // These only qualify the same witness's rates.
        for (qualifier, rate) in [(Measure::Unclear, Measure::Succeeded), (Measure::Erred, Measure::Completed)] {
            if combined.measures.contains_key(&rate) {
                measures.remove(&qualifier);
            }
        }
        if witness != Witness::User && combined.measures.contains_key(&Measure::Failed) {
            measures.remove(&Measure::Succeeded);
        }
        for (measure, series) in measures {
            combined.measures.entry(measure).or_insert(series);
        }
    }
    let has = |measure| combined.measures.contains_key(&measure);
    if has(Measure::Attempts) && !has(Measure::Requests) && !has(Measure::Retries) {
        let views = accounts.iter().filter(|(witness, _)| **witness != Witness::Itself);
        let found = views.filter_map(|(_, account)| first_attempts(metrics, service, account, healthy_share)).next();
        if let Some(found) = found {
            combined.measures.extend(found.measures);
            return Combined { measures: combined.measures, ..found };
        }
    }
    combined
}

/// The rates of all callers together. First attempts are among them only if every caller's are counted.
pub(super) fn total(account: &Account) -> Measures {
    let mut totals = Measures::new();
    for &measure in account.values().flat_map(Measures::keys) {
        if totals.contains_key(&measure) {
            continue;
        }
        let parts = account.values().filter_map(|measures| match measure {
            // A caller made at least its first attempts.
            Measure::Attempts => measures.get(&measure).or(measures.get(&Measure::Requests)),
            _ => measures.get(&measure),
        });
        let parts: Vec<&Series> = parts.collect();
        if measure != Measure::Requests || parts.len() == account.len() {
            totals.insert(measure, sum(&parts));
        }
    }
    if let Some(succeeded) = totals.get_mut(&Measure::Succeeded) {
        add_to(&mut succeeded.points, &successes_of_unseen_callers(account), 1.0);
    }
    // Every request ends in an answer, even one that the proxy gives without trying.
    if let (Some(answered), Some(requests)) =
        (totals.get(&Measure::Answered).cloned(), totals.get_mut(&Measure::Requests))
    {
        for (time, rate) in &mut requests.points {
            *rate = rate.max(answered.points.get(time).copied().unwrap_or(0.0));
        }
    }
    totals
}

/// A good answer may come too late. So callers whose own view is missing are taken to do no better than the others.
fn successes_of_unseen_callers(account: &Account) -> Points {
    let (seen, unseen): (Vec<&Measures>, _) =
        account.values().partition(|measures| measures.contains_key(&Measure::Succeeded));
    let total_of = |callers: &[&Measures], measure| {
        sum(&Vec::from_iter(callers.iter().filter_map(|measures| measures.get(&measure)))).points
    };
    let [succeeded, requests] = [Measure::Succeeded, Measure::Requests].map(|measure| total_of(&seen, measure));
    let attempts = total_of(&unseen, Measure::Attempts);
    let successes = |(time, answered_well): (i64, f64)| {
        let share = succeeded.get(&time)? / requests.get(&time)?;
        Some((time, answered_well.min(share * attempts.get(&time)?)))
    };
    total_of(&unseen, Measure::AnsweredWell).into_iter().filter_map(successes).collect()
}

fn sum(parts: &[&Series]) -> Series {
    let mut points = Points::new();
    for part in parts {
        add_to(&mut points, &part.points, 1.0);
    }
    let query_of_all = parts.first().and_then(|first| first.query_of_all.clone());
    // One query for all callers also takes in those that come later.
    let query = if query_of_all.is_some() && parts.iter().all(|part| part.query_of_all == query_of_all) {
        query_of_all
    } else {
        parts.iter().map(|part| part.query.as_deref()).collect::<Option<Vec<_>>>().map(|queries| queries.join(" + "))
    };
    Series { points, query, query_of_all: None, family: parts.first().and_then(|first| first.family) }
}

/// `None` if no caller's first attempts are counted or can be inferred.
fn first_attempts(metrics: &Metrics, service: &str, account: &Account, healthy_share: f64) -> Option<Combined> {
    let mut found = Combined::default();
    let mut parts = Vec::new();
    for (caller, measures) in account {
        if let Some(counted) = measures.get(&Measure::Requests) {
            parts.push(counted.clone());
        } else if let Some((series, inference)) =
            inferred(metrics, &callers(metrics, service, caller), measures, healthy_share)
        {
            parts.push(series);
            found.inferences.push(inference);
        } else {
            parts.push(measures.get(&Measure::Attempts)?.clone());
            found.taken_as_first.push(caller.clone());
        }
    }
    found.measures.insert(Measure::Requests, sum(&Vec::from_iter(&parts)));
    (found.taken_as_first.len() < account.len()).then_some(found)
}

/// The one that the labels name, or else all that the graph has.
fn callers<'a>(metrics: &'a Metrics, service: &str, named: &'a str) -> Vec<&'a str> {
    if !named.is_empty() {
        return vec![named];
    }
    metrics.calls.iter().filter(|(_, callee)| callee == service).map(|(caller, _)| caller.as_str()).collect()
}

/// The callers' own requests, times the calls that they made for each before the trouble.
fn inferred(metrics: &Metrics, callers: &[&str], calls: &Measures, healthy_share: f64) -> Option<(Series, Inference)> {
    let parts: Vec<Series> =
        callers.iter().map(|&caller| inbound(metrics.services.get(caller)?)).collect::<Option<_>>()?;
    let inbound = sum(&Vec::from_iter(&parts));
    let step = usual_step(inbound.points.keys().copied()).unwrap_or(USUAL_STEP);
    let rows = rows(calls);
    let rows: Vec<_> = rows.iter().filter_map(|row| Some((row, near(&inbound.points, row.time, step)?))).collect();
    let is_calm = |success: Option<f64>| success.is_some_and(|success| success >= healthy_share);
    // The row before the trouble may have its start in it, and the two are not scraped at the same moment.
    let is_well_before_trouble =
        |place: usize| rows.iter().skip(place).take(2).all(|(row, _)| is_calm(row.rates.success()));
    let mut calm_rows: Vec<_> =
        (0..rows.len()).filter(|&place| is_well_before_trouble(place)).map(|place| rows[place]).collect();
    if calm_rows.is_empty() {
        calm_rows.extend(rows.iter().copied().filter(|(row, _)| is_calm(row.rates.success())));
    }
    let calm = || calm_rows.iter();
    // Successes, since a few of the attempts were retries even then.
    let calm_calls: f64 = calm().map(|(row, _)| row.rates.successes()).sum();
    let calm_requests: f64 = calm().map(|(_, requests)| requests).sum();
    if calm_calls * step as f64 / 1e3 < FEWEST_CALM_CALLS || calm_requests <= 0.0 {
        return None;
    }
    let calls_per_request = calm_calls / calm_requests;
    let points = rows.iter().map(|(row, requests)| {
        let rates = row.rates;
        // While nearly every attempt succeeds there is nothing to retry.
        let first = if is_calm(rates.success()) { rates.sent() } else { calls_per_request * requests };
        (row.time, first.max(rates.successes()).min(rates.sent()))
    });
    let series = Series {
        points: points.collect(),
        query: inbound
            .query
            .as_ref()
            .map(|query| format!("{} * {}", short(calls_per_request), promql::in_brackets(query))),
        query_of_all: None,
        family: inbound.family,
    };
    Some((series, Inference { caller: callers.join(" and "), calls_per_request }))
}

/// What a service takes in, by its own count if there is one.
pub(super) fn inbound(accounts: &Accounts) -> Option<Series> {
    let by_itself = accounts.get(&Witness::Itself).and_then(|account| total(account).remove(&Measure::Answered));
    let by_others = |measure| accounts.values().find_map(|account| total(account).remove(&measure));
    by_itself.or_else(|| by_others(Measure::Attempts)).or_else(|| by_others(Measure::Requests))
}
