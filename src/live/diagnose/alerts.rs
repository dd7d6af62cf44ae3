//! Prometheus's alerting rules for the next time.

use super::{Diagnosis, State, metrics::Measure, promql};
use crate::base::units::short;

/// The page waits for so many scrapes, and at least so many seconds.
const SCRAPES_BEFORE_PAGING: i64 = 2;
const LEAST_WAIT: i64 = 30;

struct Rule {
    name: &'static str,
    expression: String,
    wait: String,
    severity: &'static str,
    summary: String,
}

impl Diagnosis {
    /// Prometheus's alerting rules for the service: that retries are sustaining a failure, and that the load is above
    /// the exit load, if that is known.
    pub fn alert_rules(&self) -> String {
        let name = self.service.as_deref().unwrap_or("the service");
        let mut queries = Queries { diagnosis: self, placeholders: Vec::new() };
        let requests = queries.requests();
        let attempts = queries.attempts();
        let succeeded = queries.succeeded();
        let completed = queries.counted(Measure::Completed, "completed_total");
        let seconds = self.scrape_interval.map_or(0, |interval| SCRAPES_BEFORE_PAGING * interval / 1000);
        let mut rules = vec![Rule {
            name: "RetriesAreSustainingAnOutage",
            expression: [
                "# Under half of the first attempts succeed,",
                &succeeded,
                &format!("  < 0.5 * {requests}"),
                "# it completes about enough for all of them,",
                &format!("and {completed}"),
                &format!("  >= 0.9 * {requests}"),
                "# and it is sent more than that.",
                &format!("and {attempts}"),
                &format!("  > 1.05 * {completed}"),
            ]
            .join("\n"),
            wait: format!("{}s", seconds.max(LEAST_WAIT)),
            severity: "page",
            summary: format!(
                "{name} completes enough for all first attempts, and retries keep it down. Shed load, or turn retries off."
            ),
        }];
        rules.extend(self.exit_load.filter(|_| self.state != State::Impaired).map(|exit| Rule {
            name: "LoadIsAboveTheExitLoad",
            expression: format!("{requests} > {}", short(exit.as_per_second())),
            wait: "15m".to_owned(),
            severity: "ticket",
            summary: format!("Above {exit}, {name} stays down once something tips it."),
        }));
        let note = match &queries.placeholders[..] {
            [] => String::new(),
            names => format!("# Put your own counters in place of {}.\n", names.join(", ")),
        };
        let rules: String = rules.iter().map(Rule::yaml).collect();
        format!("{note}groups:\n  - name: {}\n    rules:\n{rules}", quoted(&format!("tipover {name}")))
    }
}

/// The PromQL of each rate, in brackets. A rate from a table has none, so it gets a counter's name to replace.
struct Queries<'a> {
    diagnosis: &'a Diagnosis,
    placeholders: Vec<&'static str>,
}

impl Queries<'_> {
    fn has(&self, measure: Measure) -> bool {
        self.diagnosis.queries.contains_key(&measure)
    }

    fn counted(&mut self, measure: Measure, placeholder: &'static str) -> String {
        if let Some(Some(query)) = self.diagnosis.queries.get(&measure) {
            return promql::in_brackets(query);
        }
        if !self.placeholders.contains(&placeholder) {
            self.placeholders.push(placeholder);
        }
        promql::total_rate(placeholder, None)
    }

    fn requests(&mut self) -> String {
        if self.has(Measure::Requests) || !self.has(Measure::Retries) {
            return self.counted(Measure::Requests, "requests_total");
        }
        let attempts = self.counted(Measure::Attempts, "attempts_total");
        format!("({attempts} - {})", self.counted(Measure::Retries, "retries_total"))
    }

    fn attempts(&mut self) -> String {
        if self.has(Measure::Attempts) || !self.has(Measure::Retries) {
            return self.counted(Measure::Attempts, "attempts_total");
        }
        format!("({} + {})", self.requests(), self.counted(Measure::Retries, "retries_total"))
    }

    fn succeeded(&mut self) -> String {
        if self.has(Measure::Succeeded) || !self.has(Measure::Failed) {
            return self.counted(Measure::Succeeded, "succeeded_total");
        }
        format!("({} - {})", self.requests(), self.counted(Measure::Failed, "failed_total"))
    }
}

impl Rule {
    fn yaml(&self) -> String {
        let Self { name, expression, wait, severity, summary } = self;
        // Prometheus would take braces in an annotation for a template.
        let summary = quoted(&summary.replace('{', "{ "));
        let mut lines = vec![format!("- alert: {name}"), "  expr: |".to_owned()];
        lines.extend(expression.lines().map(|line| format!("    {line}")));
        lines.extend([
            format!("  for: {wait}"),
            format!("  labels: {{severity: {severity}}}"),
            format!("  annotations: {{summary: {summary}}}"),
        ]);
        lines.iter().flat_map(|line| ["      ", line, "\n"]).collect()
    }
}

/// JSON's strings are YAML's too.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
