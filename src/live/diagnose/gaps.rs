//! How to supply a rate that the data lacks: the very flag, or the query to save.

use super::{
    Signal,
    metrics::{Metrics, Source, Witness},
    patient::Patient,
};
use crate::base::error::some_of;

/// What to do, the likeliest first.
pub(super) fn how_to_add(signal: Signal, patient: &Patient, metrics: &Metrics) -> Vec<String> {
    let mut steps = Vec::from_iter(other_name(signal, patient, metrics));
    let query = query(signal, &patient.name);
    let unread = Vec::from_iter(&metrics.unread);
    match metrics.source {
        Source::Table if !unread.is_empty() => {
            steps.push(format!("If one of the columns {} has it, add --{signal} COLUMN.", some_of(&unread)));
            steps.push(format!("If not, export this too, headed `{signal}`: {query}"));
        }
        Source::Table => steps.push(format!("Export this too, headed `{signal}`: {query}")),
        Source::SavedAnswers => {
            steps.push(format!("Save the answer to this as {signal}.json, and give that file too: {query}"));
        }
        Source::Scrapes if signal == Signal::Completed => {
            steps.push(format!("Give two scrapes of the /metrics page of {} too.", patient.who()));
        }
        Source::Scrapes => steps.push(format!(
            "Give scrapes of the callers of {}, or of the proxy before it, with two from before the trouble.",
            patient.who()
        )),
        Source::Live => steps.push(format!("Add --{signal} '{query}'")),
    }
    if metrics.source != Source::Scrapes {
        steps.push(format!("That is {}. If yours has another name, put that in.", counter(signal)));
    }
    steps
}

/// The two sides of one service may go by different names.
fn other_name(signal: Signal, patient: &Patient, metrics: &Metrics) -> Option<String> {
    let is_a_caller = |name: &str| metrics.calls.iter().any(|(caller, _)| caller == name);
    let mut unjoined = metrics.services.iter().filter(|(name, accounts)| {
        !name.is_empty() && !is_a_caller(name) && accounts.keys().all(|witness| *witness == Witness::Itself)
    });
    let is_alike = |name: &str| name.contains(&patient.name) || patient.name.contains(name);
    let (name, _) = unjoined.clone().find(|(name, _)| is_alike(name)).or(unjoined.next())?;
    (signal == Signal::Completed)
        .then(|| format!("If {name} is the same service, give the option `same` as {name}={}", patient.name))
}

/// With OpenTelemetry's names, which are the most common.
fn query(signal: Signal, service: &str) -> String {
    let service = if service.is_empty() { "SERVICE" } else { service };
    let server = "http_server_request_duration_seconds_count";
    let client = "http_client_request_duration_seconds_count";
    let selector = match signal {
        Signal::Completed => format!(r#"{server}{{job=~".*{service}", http_response_status_code!~"429|5.."}}"#),
        Signal::Requests => format!(r#"{server}{{job=~".*CALLER"}}"#),
        Signal::Attempts | Signal::Retries => format!(r#"{client}{{server_address=~"{service}.*"}}"#),
        Signal::Succeeded | Signal::Failed => format!(r#"{client}{{server_address=~"{service}.*", error_type=""}}"#),
    };
    format!("sum(rate({selector}[2m]))")
}

fn counter(signal: Signal) -> &'static str {
    match signal {
        Signal::Completed => "the service's own count of its answers",
        Signal::Requests => "the caller's own count of its requests, to be multiplied by the calls that each makes",
        _ => "the callers' count of their calls",
    }
}
