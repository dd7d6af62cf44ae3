//! `tipover diagnose`.

use std::path::PathBuf;

use tipover::{
    Probability, Rate, Seconds,
    diagnose::{Affected, Diagnose, Diagnosis, Signal, State, unix_time},
};

use crate::{
    diagnostic::BadInput,
    files,
    output::{Outcome, Output, Value, sparklines},
};

/// Say from its metrics what is going on in an incident, and what to do
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tipover diagnose incident.csv
  tipover diagnose --prometheus http://localhost:9090 --last 2h
  tipover diagnose before.txt after.txt --apart 60s

Exits 0 if it is healthy, 1 if not, and 3 if the data cannot tell.
Credentials: PROMETHEUS_TOKEN, or PROMETHEUS_USER and PROMETHEUS_PASSWORD. Mimir and Cortex also need PROMETHEUS_TENANT.")]
pub struct Args {
    /// CSV, saved answers of Prometheus's, or scrapes in the order taken
    #[arg(value_name = "FILE", required_unless_present = "prometheus", conflicts_with = "prometheus")]
    files: Vec<PathBuf>,
    /// Look at this service alone
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// Say that a name in the metrics means this service
    #[arg(long, value_name = "NAME=SERVICE", value_parser = crate::input::pair)]
    same: Vec<(String, String)>,
    /// Take who calls whom from this model, and say where to limit the load
    #[arg(long, value_name = "MODEL")]
    model: Option<PathBuf>,
    /// The share of requests that succeed when it is healthy
    #[arg(long, value_name = "SHARE", default_value = "90%")]
    healthy: Probability,
    /// Write a model that is fitted to the incident
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
    /// Write Prometheus's alerting rules for it
    #[arg(long, value_name = "FILE")]
    alerts: Option<PathBuf>,
    /// Replace those files if they exist
    #[arg(long)]
    force: bool,

    /// First attempts
    #[arg(long, value_name = "WHERE", help_heading = RATES)]
    requests: Option<String>,
    /// First attempts and retries
    #[arg(long, value_name = "WHERE", help_heading = RATES)]
    attempts: Option<String>,
    /// Retries alone, in place of one of those
    #[arg(long, value_name = "WHERE", help_heading = RATES)]
    retries: Option<String>,
    /// Successes, as callers see them
    #[arg(long, value_name = "WHERE", help_heading = RATES)]
    succeeded: Option<String>,
    /// Failures, in place of those
    #[arg(long, value_name = "WHERE", help_heading = RATES)]
    failed: Option<String>,
    /// Completions, as the service sees them
    #[arg(long, value_name = "WHERE", help_heading = RATES)]
    completed: Option<String>,

    /// The column of times [default: time, or the first]
    #[arg(long, value_name = "COLUMN", help_heading = "Files")]
    time: Option<String>,
    /// The column that names each row's service [default: service]
    #[arg(long, value_name = "COLUMN", help_heading = "Files")]
    service_column: Option<String>,
    /// The figures are running totals [default: if they only rise]
    #[arg(long, help_heading = "Files")]
    counters: bool,
    /// The figures are rates a second
    #[arg(long, conflicts_with = "counters", help_heading = "Files")]
    rates: bool,
    /// The time between scrapes
    #[arg(long, value_name = "DURATION", help_heading = "Files")]
    apart: Option<Seconds>,

    /// Ask this Prometheus
    #[arg(long, value_name = "URL", help_heading = "Prometheus")]
    prometheus: Option<String>,
    /// How far back to look. Start before the trouble
    #[arg(long, value_name = "DURATION", default_value = "1h", help_heading = "Prometheus")]
    last: Seconds,
    /// The start in place of that, such as 2026-03-02T02:00:00Z
    #[arg(long, value_name = "TIME", value_parser = moment, help_heading = "Prometheus")]
    from: Option<i64>,
    /// The end [default: now]
    #[arg(long, value_name = "TIME", value_parser = moment, help_heading = "Prometheus")]
    to: Option<i64>,
    /// The time between points [default: that between scrapes]
    #[arg(long, value_name = "DURATION", help_heading = "Prometheus")]
    step: Option<Seconds>,
    /// Labels that every series must have, such as cluster="eu"
    #[arg(long, value_name = "MATCHERS", help_heading = "Prometheus")]
    only: Option<String>,
    /// A file with a bearer token
    #[arg(long, value_name = "FILE", help_heading = "Prometheus")]
    token_file: Option<PathBuf>,
    /// Print the queries
    #[arg(long, help_heading = "Prometheus")]
    show_queries: bool,
}

const RATES: &str = "Each rate's column, file or PromQL query, if it is not found by its name";

fn moment(text: &str) -> Result<i64, &'static str> {
    unix_time(text).filter(|&time| time > 86_400).ok_or("write it like 2026-03-02T02:00:00Z, or in Unix seconds")
}

impl Args {
    pub fn run(self) -> Result<Output, BadInput> {
        let found = match &self.prometheus {
            None => self.question()?.run_in(&files::disk(), &self.files)?,
            #[cfg(not(feature = "live"))]
            Some(_) => {
                return Err(BadInput::Plain(
                    "this build has no network; save Prometheus's answers to files".to_owned(),
                ));
            }
            #[cfg(feature = "live")]
            Some(url) => {
                let server = crate::prometheus::Prometheus::new(url, self.token_file.as_deref())?;
                let to = self
                    .to
                    .unwrap_or(std::time::SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs() as i64));
                let from = self.from.unwrap_or(to.saturating_sub(self.last.as_secs() as i64));
                self.question()?.run_live(&|endpoint, form| server.post(endpoint, form), from, to)?
            }
        };
        let mut output = output(&found);
        output.list("Queries", found.asked().iter().filter(|_| self.show_queries).map(|query| vec![query.clone()]));
        if let Some(file) = &self.alerts {
            files::write(file, &found.alert_rules(), self.force)?;
            output.paragraph(format!("Wrote the alerts to {}.", file.display()));
        }
        match (&self.output, found.to_ron()) {
            (Some(file), Ok(text)) => {
                let json = files::is_json(file)
                    .then(|| tipover::Model::from_ron(&text).map(|model| model.to_json()))
                    .transpose()?;
                files::write_model(file, &json.unwrap_or(text), self.force)?;
                output.paragraph(format!("Wrote {}. `tipover recover` on it gives a plan in steps.", file.display()));
            }
            // The diagnosis matters more than the model.
            (Some(file), Err(why)) => {
                crate::diagnostic::say(&format!("warning: {} was not written: {why}", file.display()));
            }
            (None, _) => {}
        }
        Ok(output)
    }

    fn question(&self) -> Result<Diagnose, BadInput> {
        let mut question = Diagnose::new().healthy(self.healthy);
        let places = [
            (Signal::Requests, &self.requests),
            (Signal::Attempts, &self.attempts),
            (Signal::Retries, &self.retries),
            (Signal::Succeeded, &self.succeeded),
            (Signal::Failed, &self.failed),
            (Signal::Completed, &self.completed),
        ];
        for (signal, place) in places {
            if let Some(place) = place {
                question = question.signal(signal, place);
            }
        }
        for (name, service) in &self.same {
            question = question.same(name, service);
        }
        if let Some(service) = &self.service {
            question = question.service(service);
        }
        if let Some(time) = &self.time {
            question = question.time(time);
        }
        if let Some(service_column) = &self.service_column {
            question = question.service_column(service_column);
        }
        if let Some(only) = &self.only {
            question = question.only(only);
        }
        if let Some(step) = self.step {
            question = question.step(step);
        }
        if let Some(apart) = self.apart {
            question = question.apart(apart);
        }
        if self.counters || self.rates {
            question = question.are_counters(self.counters);
        }
        if let Some(file) = &self.model {
            question = question.model(&crate::input::Changes::default().read(file)?);
        }
        Ok(question)
    }
}

fn output(found: &Diagnosis) -> Output {
    const POINTS_IN_A_CURVE: usize = 48;
    const MOST_SERVICES: usize = 12;
    let mut output = Output::of(found.headline(), found);
    output.outcome = match found.state() {
        State::Healthy => Outcome::Pass,
        State::Unknown => Outcome::Unknown,
        _ => Outcome::Fail,
    };
    let lines = |texts: &[String]| Vec::from_iter(texts.iter().map(|text| vec![text.clone()]));
    output.list("What to do", lines(found.advice()));
    output.list("What will not help", lines(found.useless()));
    let heading = if found.state() == State::Unknown { "What it sees" } else { "Why" };
    let place = found.service().map_or(String::new(), |service| format!(", at {service}"));
    output.list(&format!("{heading}{place}"), lines(found.evidence()));
    let curve = |signal: Signal| {
        let rates = found.curve(signal, POINTS_IN_A_CURVE).into_iter().map(|rate| rate.map(Rate::as_per_second));
        (signal.to_string(), Vec::from_iter(rates))
    };
    let curves = [Signal::Requests, Signal::Attempts, Signal::Completed, Signal::Succeeded].map(curve);
    if let Some(plot) = sparklines(&curves, &found.span().join(" to ")) {
        output.code(plot);
    }
    let row = |affected: &Affected| {
        let part = if Some(affected.service()) == found.service() {
            "at the bottom"
        } else if affected.only_suffers() {
            "only suffers"
        } else if affected.always_failed() {
            "always failed"
        } else {
            "in trouble too"
        };
        vec![
            ("service", affected.service().into()),
            ("is", part.into()),
            ("looks", affected.state().to_string().into()),
            ("since", Value::or(affected.since(), "-")),
        ]
    };
    if found.services().len() > 1 {
        output.tabled(found.services().iter().take(MOST_SERVICES).map(row));
    }
    output.list("Warnings", lines(found.warnings()));
    if !found.families().is_empty() {
        output.paragraph(format!("From the metrics of {}.", found.families().join(" and ")));
    }
    output
}
