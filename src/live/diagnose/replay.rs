//! A past incident, played in a model. The load is history's; only a slowdown, which no rate shows, is fitted.

use std::path::Path;

use fieldwork::Fieldwork;
use rayon::prelude::*;
use serde::Serialize;

use super::{
    Diagnose, conclusion, read,
    rows::{self, Row},
};
use crate::{
    Error, Factor, Files, Model, Rate, Ratio, Seconds,
    base::json::as_number,
    engines::{fixed_point::nominal, sim::Simulation},
    model::{Event, Scenario},
};

/// The factors of the slowdowns that are tried. Each lasts a row, two, four and so on.
const SLOWDOWNS: [f64; 3] = [2.0, 4.0, 10.0];
/// The calm rows that are played before the trouble.
const CALM_ROWS: usize = 12;
const MOST_SIMULATED: u64 = 20_000_000;
/// A longer or a deeper slowdown has to lower the error by this much.
const WORTH_IT: f64 = 0.01;
/// The most error with which a model still counts as following history. Chance and the rates' windows give about half of it.
const MOST_ERROR: f64 = 0.2;
/// The same for the rows in which over the share [`FAILING`] of the requests fail.
const MOST_ERROR_IN_TROUBLE: f64 = 0.5;
const FAILING: f64 = 0.25;

/// A model's prediction beside what happened.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Replay {
    /// The answer in a sentence.
    #[serde(skip)]
    headline: String,
    /// The service whose rates are compared.
    service: String,
    /// Whether neither error is above 20%.
    follows: bool,
    /// The mean gap between the two in successes, as a share of the mean load.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    success_error: Ratio,
    /// The same in completions. `None` if the metrics have none.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    completion_error: Option<Ratio>,
    /// The slowdown that fits best, in words, unless the load alone does.
    trigger: Option<String>,
    /// A point for each row of the metrics.
    timeline: Vec<Replayed>,
}

/// History and the model at one time.
#[derive(Clone, Copy, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Replayed {
    /// The end of the row, from the start of the replay.
    #[field(copy)]
    #[serde(rename = "time_s", serialize_with = "as_number")]
    time: Seconds,
    /// First attempts.
    #[field(copy)]
    #[serde(rename = "requests_per_s", serialize_with = "as_number")]
    requests: Rate,
    /// Successes, as they were.
    #[field(copy)]
    #[serde(rename = "succeeded_per_s", serialize_with = "as_number")]
    succeeded: Rate,
    /// Those in the model.
    #[field(copy)]
    #[serde(rename = "predicted_per_s", serialize_with = "as_number")]
    predicted: Rate,
}

struct History<'a> {
    model: &'a Model,
    service: usize,
    rows: &'a [Row],
    /// The seconds of each row, and the first attempts that the service gets at the model's own load.
    step: f64,
    usual_load: f64,
}

struct Played {
    successes: Vec<f64>,
    success_error: f64,
    completion_error: Option<f64>,
}

#[derive(Clone, Copy)]
struct Slowdown {
    service: usize,
    by: f64,
    from_row: usize,
    rows: usize,
}

impl Diagnose {
    /// Plays the incident in these files in a model, and compares the two at the service that was in trouble.
    pub fn replay_in(&self, model: &Model, files: &Files, paths: &[impl AsRef<Path>]) -> Result<Replay, Error> {
        let paths: Vec<&Path> = paths.iter().map(AsRef::as_ref).collect();
        let found = conclusion::conclude(self, read::from_files(self, files, &paths)?, Vec::new())?;
        let service = match (found.service(), model.services().len()) {
            (Some(name), _) => model.service_index(name)?,
            (None, 1) => 0,
            (None, _) => return Err(Error::model("the metrics do not say whose they are").with_option("service")),
        };
        let is_failing =
            |row: &Row| row.rates.requests.and(row.rates.success()).is_some_and(|share| share < self.bar());
        let trouble = found.rows.iter().position(is_failing).filter(|&row| row > 0).ok_or_else(|| {
            Error::model("a replay needs requests and successes, from a healthy time into the trouble")
        })?;
        let first = trouble.saturating_sub(CALM_ROWS);
        let rows = &found.rows[first..];
        let step = rows::step(rows);
        if rows.windows(2).any(|pair| pair[1].time - pair[0].time > 2 * step) {
            return Err(Error::model(
                "the metrics have a gap, in which the load is not known; give a range without it",
            ));
        }
        let usual_load = nominal(model).services[service].attempts;
        if usual_load <= 0.0 {
            return Err(Error::model(format!("nothing in the model calls {}", model.service_name(service))));
        }
        History { model, service, rows, step: step as f64 / 1e3, usual_load }.replay(trouble - first)
    }
}

impl History<'_> {
    fn replay(&self, trouble: usize) -> Result<Replay, Error> {
        let slowdowns = self.slowdowns(trouble);
        let plays: Result<Vec<Played>, Error> =
            slowdowns.par_iter().map(|&slowdown| self.play(Some(slowdown))).collect();
        let mut best = (None, self.play(None)?);
        for (slowdown, played) in slowdowns.into_iter().zip(plays?) {
            if played.error() < best.1.error() - WORTH_IT {
                best = (Some(slowdown), played);
            }
        }
        let (slowdown, played) = best;

        let service = self.model.service_name(self.service).to_owned();
        let trigger = slowdown.map(|Slowdown { service, by, rows, .. }| {
            format!("{} {by}× slower for {}", self.model.service_name(service), self.time(rows))
        });
        let has_the_outage = self.error_in_trouble(&played.successes) <= MOST_ERROR_IN_TROUBLE;
        let follows = has_the_outage && played.success_error.max(played.completion_error.unwrap_or(0.0)) <= MOST_ERROR;
        let completions =
            played.completion_error.map(|error| format!(", and its completions by {:.0}%", 100.0 * error));
        let headline = format!(
            "The model {} the incident at {service}: its successes are off by {:.0}% of the load{}.{}",
            if follows { "follows" } else { "does not follow" },
            100.0 * played.success_error,
            completions.unwrap_or_default(),
            if has_the_outage { "" } else { " It misses most of the outage, or has one of its own." }
        );
        let point = |(place, (row, &predicted)): (usize, (&Row, &f64))| Replayed {
            time: self.time(place + 1),
            requests: Rate::computed(row.rates.asked()),
            succeeded: Rate::computed(row.rates.successes()),
            predicted: Rate::computed(predicted),
        };
        Ok(Replay {
            headline,
            service,
            follows,
            success_error: Ratio::computed(played.success_error),
            completion_error: played.completion_error.map(Ratio::computed),
            trigger,
            timeline: self.rows.iter().zip(&played.successes).enumerate().map(point).collect(),
        })
    }

    fn time(&self, rows: usize) -> Seconds {
        Seconds::computed(rows as f64 * self.step)
    }

    /// Of the service with the longest work, among this one and those below it. The shortest come first.
    fn slowdowns(&self, from_row: usize) -> Vec<Slowdown> {
        let graph = self.model.graph();
        let below =
            (0..graph.order.len()).filter(|&other| other == self.service || graph.upstream_of(other)[self.service]);
        let work = |service: &usize| self.model.service(*service).work.mean();
        let service = below.max_by(|a, b| work(a).total_cmp(&work(b))).unwrap_or(self.service);
        let rest = self.rows.len() - from_row;
        let lengths =
            std::iter::successors(Some(1), |rows| Some(2 * rows)).take_while(|&rows| rows < rest).chain([rest]);
        lengths.flat_map(|rows| SLOWDOWNS.map(|by| Slowdown { service, by, from_row, rows })).collect()
    }

    fn play(&self, slowdown: Option<Slowdown>) -> Result<Played, Error> {
        let loads = self.rows.iter().enumerate().map(|(place, row)| {
            Event::load(Factor::computed(row.rates.asked() / self.usual_load), self.time(place), self.time(1))
        });
        let slow = slowdown.map(|Slowdown { service, by, from_row, rows }| {
            Event::slow(self.model.service_name(service), Factor::computed(by), self.time(from_row), self.time(rows))
        });
        let scenario = loads.chain(slow).fold(Scenario::new(self.time(self.rows.len())), Scenario::event);
        let simulation = Simulation::new(self.model).play(scenario)?.interval(self.time(1));
        let run = simulation.max_attempts(self.model.allowance(MOST_SIMULATED)).run()?;
        if run.stopped().is_some() {
            return Err(Error::model("the incident is too long to simulate at its load; give a shorter range"));
        }
        let served = || run.timeline().iter().map(|period| period.services()[self.service]);
        let successes = Vec::from_iter(served().map(|served| served.useful() as f64 / self.step));
        let completions = Vec::from_iter(served().map(|served| served.completed() as f64 / self.step));
        Ok(Played {
            success_error: self
                .error(&successes, |row| row.rates.succeeded)
                .ok_or_else(|| Error::model("a replay needs requests and successes"))?,
            completion_error: self.error(&completions, |row| row.rates.completed),
            successes,
        })
    }

    /// The share of the failures in history and in the model together that only one of them has. A long calm time
    /// would hide a short outage in the mean error.
    fn error_in_trouble(&self, predicted: &[f64]) -> f64 {
        let failures = self.rows.iter().zip(predicted).filter_map(|(row, predicted)| {
            let asked = row.rates.asked();
            let [real, modelled] = [row.rates.succeeded?, *predicted].map(|succeeded| (asked - succeeded).max(0.0));
            (real.max(modelled) > FAILING * asked).then_some((real, modelled))
        });
        let (apart, in_all) = failures.fold((0.0, 0.0), |(apart, in_all), (real, modelled)| {
            (apart + (real - modelled).abs(), in_all + real.max(modelled))
        });
        if in_all > 0.0 { apart / in_all } else { 0.0 }
    }

    /// `None` if history lacks that rate.
    fn error(&self, predicted: &[f64], rate: fn(&Row) -> Option<f64>) -> Option<f64> {
        let known =
            || self.rows.iter().zip(predicted).filter_map(|(row, predicted)| Some((row, rate(row)? - predicted)));
        let load: f64 = known().map(|(row, _)| row.rates.asked()).sum();
        (load > 0.0).then(|| known().map(|(_, gap)| gap.abs()).sum::<f64>() / load)
    }
}

impl Played {
    /// Completions tell a slowdown that goes on from retries that outlive it.
    fn error(&self) -> f64 {
        self.success_error + self.completion_error.unwrap_or(0.0)
    }
}
