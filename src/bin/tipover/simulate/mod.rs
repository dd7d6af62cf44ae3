//! `tipover simulate`.

mod figures;
mod single;
mod spread;

use std::rc::Rc;

use tipover::{
    Count, Seconds,
    model::Scenario,
    sim::{Limit, Run, Simulation},
};

use crate::{
    diagnostic::{BadInput, say},
    input::ModelArgs,
    output::{Outcome, Output, json, printable, progress_bar},
};

/// Play a scenario request by request, and show what clients and servers see
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tipover simulate models/checkout.ron --scenario slow-db
  tipover simulate models/checkout.ron --runs 20 --set clients.web.load=400/s

Exits 0 whether or not the system recovers, and 3 if a limit ends the run early.")]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// The scenario to play [default: the first, or a calm minute if there is none]
    #[arg(long, value_name = "NAME")]
    scenario: Option<String>,
    /// Run for this long instead; with no --scenario, nothing happens
    #[arg(long, value_name = "DURATION")]
    run: Option<Seconds>,
    /// The same seed gives the same result
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Run this many times on all cores, and give confidence intervals
    #[arg(long, default_value = "1")]
    runs: Count,
    /// The length of a row of the timeline [default: 1s]
    #[arg(long, value_name = "DURATION")]
    interval: Option<Seconds>,
    /// The service to show beside the clients [default: the one in most trouble]
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// Stop a run after this many attempts
    #[arg(long, default_value_t = Count::new(Simulation::DEFAULT_MAX_ATTEMPTS))]
    max_attempts: Count,
}

impl Args {
    pub fn run(self) -> Result<Output, BadInput> {
        let model = self.model.read()?;
        let shown = self.service.as_deref().map(|name| model.service_index(name)).transpose()?;
        let advanced = progress_bar(self.runs.get());

        let mut simulation =
            Simulation::new(&model).seed(self.seed).max_attempts(self.max_attempts.get()).progress(&advanced);
        if let Some(name) = &self.scenario {
            simulation = simulation.scenario(name)?;
        }
        let name = simulation.scenario_name().filter(|_| self.scenario.is_some() || self.run.is_none());
        if let Some(run) = self.run {
            let events = simulation.to_play().events().iter().filter(|_| name.is_some()).cloned();
            let (events, too_late): (Vec<_>, Vec<_>) = events.partition(|event| event.at() < run);
            for event in too_late {
                say(&format!("warning: the run ends before this starts: {}", printable(&event.to_string())));
            }
            let scenario = events.into_iter().fold(Scenario::new(run), Scenario::event);
            simulation = simulation.play(scenario)?;
        }
        if let Some(interval) = self.interval {
            simulation = simulation.interval(interval);
        }
        let runs = simulation.runs(self.runs.get());

        let runs = runs?;
        let scenario = simulation.to_play();
        let stop = runs.each().iter().find_map(|run| self.stop_message(run));
        let view = single::View { model: &model, name, scenario, service: shown, every_row: self.interval.is_some() };
        let mut output = if self.runs.get() > 1 { spread::output(&view, &runs) } else { view.output(&runs.each()[0]) };
        if let Some(stop) = &stop {
            say(&format!("warning: {}", printable(stop)));
            output.outcome = Outcome::Unknown;
        }
        output.key("stopped", stop);
        let runs = Rc::new(runs);
        output.long(Rc::clone(&runs));
        match runs.each() {
            [only] => output.csv(only.timeline().len(), move |row| json(&runs.each()[0].timeline()[row])),
            all => output.csv(all.len(), move |run| json(&runs.each()[run].in_brief())),
        }
        Ok(output)
    }

    fn stop_message(&self, run: &Run) -> Option<String> {
        let limit = run.stopped()?;
        let at = run.totals().length();
        let advice = match limit {
            Limit::Attempts => format!("{}; raise --max-attempts or --effort, or shorten the run", self.max_attempts),
            _ => "if a queue grows without end, give it a limit".to_owned(),
        };
        Some(format!("the run stopped after {at} at {limit} ({advice}); the results are those up to then"))
    }
}
