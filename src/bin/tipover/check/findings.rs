//! The findings of a check: all for scripts, and for people the few that are most worth acting on.

use tipover::check::{Finding, Report};

use crate::output::Output;

const MOST_WORTH_DOING: usize = 3;

pub fn in_full(output: &mut Output, report: &Report) {
    let item = |finding: &Finding| {
        let path = finding.path();
        let place = in_source(finding).map_or(path.to_owned(), |source| format!("{source} ({path})"));
        vec![format!("{} at {place}", finding.code()), finding.message().to_owned(), finding.advice().to_owned()]
    };
    output.list("Findings", report.findings().iter().map(item));
    let accepted = |finding: &Finding| {
        vec![format!("{} at {}: {}", finding.code(), finding.path(), finding.accepted().unwrap_or_default())]
    };
    output.list("Accepted", report.accepted().iter().map(accepted));
}

/// One of each of the kinds that matter most: those that touch a weak point, and then the gravest.
pub fn most_worth_doing(output: &mut Output, report: &Report) {
    let mut chosen: Vec<&Finding> = Vec::new();
    for finding in report.findings_at_weak_points().chain(report.findings()) {
        if chosen.len() < MOST_WORTH_DOING && chosen.iter().all(|earlier| earlier.code() != finding.code()) {
            chosen.push(finding);
        }
    }
    let item = |finding: &&Finding| {
        let place = in_source(finding).unwrap_or_else(|| finding.path().to_owned());
        vec![format!("{} at {place}", finding.code()), finding.advice().to_owned()]
    };
    output.list("Most worth doing", chosen.iter().map(item));
}

/// Where the real setting is, if the model takes it from a file.
fn in_source(finding: &Finding) -> Option<String> {
    let key = finding.key().map_or(String::new(), |key| format!(" `{key}`"));
    Some(format!("{}:{}{key}", finding.file()?, finding.line()?))
}
