//! One run: the outcome, a plot, the timeline and the totals.

use tipover::{
    Model, Rate, Seconds,
    model::Scenario,
    sim::{Period, Requests, Run},
};

use super::figures::{self, share};
use crate::output::{Cell, Output, Plot, Value};

pub struct View<'a> {
    pub model: &'a Model,
    pub name: Option<&'a str>,
    pub scenario: &'a Scenario,
    pub service: Option<usize>,
    /// Whether people see every row, or a screenful.
    pub every_row: bool,
}

impl View<'_> {
    pub fn output(&self, run: &Run) -> Output {
        let mut output = Output::new(self.sentence(run));
        output.paragraph(format!("{}, seed {}.", self.story(), run.seed()));
        let service = self.service.unwrap_or_else(|| in_most_trouble(run.totals()));
        let loaded = &run.timeline()[..run.timeline().partition_point(|row| row.start() < self.scenario.run())];
        if loaded.len() > 2 {
            output.code(self.plot(loaded, service).render());
        }
        self.timeline(&mut output, loaded, service);
        self.totals(&mut output, run.totals());

        output
    }

    pub fn story(&self) -> String {
        let events = self.scenario.events().iter().map(|event| format!("{event} from {}", event.at()));
        let events = if self.scenario.events().is_empty() {
            "no events".to_owned()
        } else {
            events.collect::<Vec<_>>().join("; ")
        };
        let title = self.name.map_or_else(|| "A run".to_owned(), |name| format!("Scenario {name}"));
        format!("{title}: {} with {events}", self.scenario.run())
    }

    fn sentence(&self, run: &Run) -> String {
        let seen = run.totals().requests();
        let overall = match share(seen.succeeded(), seen.requests()).filter(|_| seen.succeeded() + seen.failed() > 0) {
            Some(success) => {
                let degraded = share(seen.degraded(), seen.succeeded()).filter(|_| seen.degraded() > 0);
                let degraded =
                    degraded.map_or(String::new(), |share| format!(", {} of those degraded", Value::share(share).text));
                format!("{} of {} requests succeeded{degraded}", Value::share(success).text, seen.requests())
            }
            None => "no request ended".to_owned(),
        };
        let overall = match seen.requests().saturating_sub(seen.succeeded() + seen.failed()) {
            0 => overall,
            open => format!("{overall}, and {open} never got an answer"),
        };
        if seen.requests() == 0 && run.stopped().is_none() {
            return format!("Nothing to judge: no request came in {}.", self.scenario.run());
        }
        let calm = self.scenario.events().iter().map(|event| event.until().as_secs()).reduce(f64::max);
        let left = calm
            .and_then(|calm| Seconds::from_secs(self.scenario.run().as_secs() - calm).ok())
            .filter(|left| left.as_secs() > 0.0);
        if let Some(name) = run.growing_queue().map(|service| self.service_name(service)) {
            return format!("Not healthy at the end: the queue of {name} is still growing; {overall}.");
        }
        match (run.recovered(), run.recovery(), left) {
            (None, ..) => format!("Stopped early, after {}: {overall} until then.", run.totals().length()),
            (_, Some(time), Some(_)) if time == Seconds::ZERO => {
                format!("Recovered: healthy as soon as the last event ended; {overall}.")
            }
            (_, Some(time), Some(_)) => format!("Recovered: healthy {time} after the last event ended; {overall}."),
            (_, Some(_), None) if seen.failed() > seen.succeeded() / 10 => {
                format!("Healthy at the end, but over the whole run only {overall}.")
            }
            (_, Some(_), None) => format!("Healthy at the end: {overall}."),
            (_, None, Some(left)) => format!("Not recovered: still down {left} after the last event ended; {overall}."),
            (_, None, None) => {
                let clients =
                    self.model.client_names().zip(run.totals().clients()).filter(|_| run.totals().clients().len() > 1);
                let failing = |(_, seen): &(&str, &Requests)| seen.failed() as f64 / seen.requests().max(1) as f64;
                let worst = clients.max_by(|a, b| failing(a).total_cmp(&failing(b)));
                format!(
                    "Not healthy at the end: {overall}{}.",
                    worst.map_or(String::new(), |(name, _)| format!(", and {name} fared worst"))
                )
            }
        }
    }

    fn service_name(&self, service: usize) -> &str {
        self.model.service_names().nth(service).unwrap_or_default()
    }

    fn plot(&self, rows: &[Period], service: usize) -> Plot {
        // A few rows get several columns each, the same number for all.
        let columns = Plot::COLUMNS - if rows.len() < Plot::COLUMNS { Plot::COLUMNS % rows.len() } else { 0 };
        let group = |column: usize| {
            let first = column * rows.len() / columns;
            &rows[first..((column + 1) * rows.len() / columns).max(first + 1)]
        };
        let series = |figure: &dyn Fn(&Period) -> f64| -> Vec<f64> {
            (0..columns).map(group).map(|rows| rows.iter().map(figure).sum::<f64>() / rows.len() as f64).collect()
        };
        let rate = |count: &dyn Fn(&Period) -> u64| series(&|row| count(row) as f64 / row.length().as_secs().max(1e-9));
        let name = self.service_name(service);
        let charts = [
            ("clients: requests that succeed".to_owned(), rate(&|row| row.requests().succeeded()), true),
            ("clients: attempts sent".to_owned(), rate(&|row| row.requests().attempts()), true),
            (format!("{name}: attempts completed"), rate(&|row| row.services()[service].completed()), true),
            (format!("{name}: attempts waiting"), series(&|row| row.services()[service].queued() as f64), false),
        ];
        let scaled = |(title, values, is_rate): (String, Vec<f64>, bool)| {
            let top = values.iter().copied().fold(0.0, f64::max);
            let label =
                Rate::per_second(top).ok().filter(|_| is_rate).map_or(format!("{top:.0}"), |rate| rate.to_string());
            (title, label, values.iter().map(|value| if top > 0.0 { value / top } else { 0.0 }).collect())
        };
        let end = |row: &Period| row.start().as_secs() + row.length().as_secs();
        let is_event = |row: &Period| {
            self.scenario.events().iter().any(|event| {
                event.at().as_secs() < end(row) && (row.start() < event.until() || row.start() <= event.at())
            })
        };
        Plot {
            charts: charts.into_iter().map(scaled).collect(),
            events: (0..columns).map(|column| group(column).iter().any(is_event)).collect(),
            end: rows.last().and_then(|last| Seconds::from_secs(end(last)).ok()).unwrap_or_default(),
        }
    }

    fn timeline(&self, output: &mut Output, rows: &[Period], service: usize) {
        const SCREENFUL: usize = 24;
        let Some(first) = rows.first() else { return };
        let round_steps = (0..9).flat_map(|digits| [1, 2, 5].map(|step| step * 10usize.pow(digits)));
        let step =
            round_steps.into_iter().find(|step| self.every_row || rows.len().div_ceil(*step) <= SCREENFUL).unwrap_or(1);
        let sampled = if step > 1 { format!("; one row in {step}, and --format csv has all") } else { String::new() };
        output.heading(format!("Clients │ {} (counts per {}{sampled})", self.service_name(service), first.length()));
        output.tabled(rows.iter().step_by(step).map(|row| side_by_side(row, service)));
    }

    fn totals(&self, output: &mut Output, whole: &Period) {
        let named = |label, name: &str, fields: Vec<Cell>| [(label, name.into())].into_iter().chain(fields).collect();
        let all = whole.services().iter().copied().sum();
        let clients = self.model.client_names().zip(whole.clients());
        let services = self.model.service_names().zip(whole.services());
        output.heading("Totals");
        output.tabled(clients.map(|(name, &seen)| named("client", name, figures::requests(seen))));
        output.tabled(services.map(|(name, &seen)| named("service", name, figures::served(seen, all))));
    }
}

fn side_by_side(row: &Period, service: usize) -> Vec<Cell> {
    let seen = row.requests();
    let served = row.services()[service];
    let retries = share(seen.retries(), seen.attempts());
    let percent = retries.map_or("-".to_owned(), |share| format!("{:.0}%", share.get() * 100.0));
    vec![
        ("time", Value::from(row.start()).shown_as(format!("{} s", (row.start().as_secs() * 1e6).round() / 1e6))),
        ("ok", seen.succeeded().into()),
        ("failed", seen.failed().into()),
        ("retries", Value::from(retries).shown_as(percent)),
        ("p50", Value::or(row.latency().map(|latency| latency.p50()), "-")),
        ("p99", Value::or(row.latency().map(|latency| latency.p99()), "-")),
        ("│", "│".into()),
        ("done", served.completed().into()),
        ("wasted", served.wasted().into()),
        ("refused", (served.rejected() + served.dropped()).into()),
        ("queue", served.queued().into()),
    ]
}

/// The service that loses most attempts or, if none loses any, the last that gets most.
fn in_most_trouble(whole: &Period) -> usize {
    let trouble = |(_, seen): &(usize, &tipover::sim::Served)| (seen.attempts() - seen.useful(), seen.attempts());
    whole.services().iter().enumerate().max_by_key(trouble).map_or(0, |(service, _)| service)
}
