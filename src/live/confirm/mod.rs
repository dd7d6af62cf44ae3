//! Tries a model's verdict on a running service. Sending the load needs the `live` feature.
//!
//! An [`Experiment`] overloads the service on purpose. Run it only on one that is yours to break.

#[cfg(feature = "live")]
mod blame;
mod confirmation;
#[cfg(feature = "live")]
mod judge;
mod k6;
#[cfg(feature = "live")]
mod rehearsal;
#[cfg(feature = "live")]
mod run;
#[cfg(feature = "live")]
mod sender;
#[cfg(feature = "live")]
mod trend;

pub use confirmation::{Confirmation, ExitBracket, Observed, Phase, Second};
#[cfg(feature = "live")]
pub use run::Controls;

pub use super::request::Request;

use crate::{
    Error, Factor, Model, Rate, Seconds,
    base::{error::unknown, units::short},
    engines::sim::{Run, Simulation},
    model::{Budget, Call, Client, Event, Load, Scenario},
    verdict::{
        check::{Report, Verdict, judged},
        lab::tidy,
    },
};

/// The load of each step down over that of the last, and the most steps.
const STEP: f64 = 0.85;
const MOST_STEPS: i32 = 12;
/// A second round tries one load, and then goes back to a safe one, each for so many times the usual hold.
const HOLDS_IN_A_SECOND_ROUND: u64 = 4;
/// The attempts that a run of the model may take.
const MOST_SIMULATED: u64 = 60_000_000;
/// The share of a limit on the rate that is planned for, since arrivals are random.
const UNDER_LIMIT: f64 = 0.8;

/// Plans an [`Experiment`].
///
/// ```
/// let model = tipover::Model::from_ron(include_str!("../../../models/checkout.ron"))?;
/// let experiment = tipover::confirm::Confirm::new(&model).plan()?;
/// assert!(experiment.peak() > "700/s".parse()?);
/// # Ok::<(), tipover::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Confirm<'a> {
    model: &'a Model,
    client: Option<String>,
    has_fault: bool,
    max_rate: Option<Rate>,
    spike: Option<Factor>,
    spike_for: Option<Seconds>,
    hold: Option<Seconds>,
}

/// Load as the model's client sends it: normal, then with a spike or a fault, normal again and, if the service stays
/// down, ever lower.
#[derive(Clone, Debug)]
pub struct Experiment {
    /// With only the one client's load.
    model: Model,
    client: usize,
    report: Report,
    load: f64,
    /// 1 if the trigger is a fault.
    spike: f64,
    /// The seconds of the trigger, and of each other stretch.
    lasts: u64,
    hold: u64,
    steps: Vec<f64>,
    max_rate: f64,
}

impl<'a> Confirm<'a> {
    /// With a spike that tips the model, if any does.
    pub fn new(model: &'a Model) -> Self {
        Self { model, client: None, has_fault: false, max_rate: None, spike: None, spike_for: None, hold: None }
    }

    /// The client to play, if the model has several. The others are taken to send nothing.
    pub fn client(self, name: impl Into<String>) -> Self {
        Self { client: Some(name.into()), ..self }
    }

    setters! {
        /// Whether the trigger is a fault that the caller starts and stops, in place of a spike.
        has_fault(bool),
        /// The most attempts a second, retries included.
        max_rate(Rate),
        /// The factor on the load in the spike.
        spike(Factor),
        /// How long the spike or the fault lasts.
        spike_for(Seconds),
        /// How long each other load is held.
        hold(Seconds),
    }

    /// Checks the model, and chooses the loads and the times. Nothing is sent.
    pub fn plan(&self) -> Result<Experiment, Error> {
        let (model, client) = self.alone()?;
        let call = &model.parts().clients[client].call;
        let load = model.parts().clients[client].load.rate(0.0);
        let report = judged(&model);
        let each = most_attempts(call);
        if report.verdict() == Verdict::Overloaded || report.verdict() == Verdict::Broken {
            return Err(Error::model(format!(
                "the model has no healthy state to start from; lower its load. {}",
                report.headline()
            )));
        }
        let most = self.max_rate.map_or(f64::INFINITY, |limit| UNDER_LIMIT * limit.as_per_second() / each / load);
        let tip = report.tip().map_or(2.0, |tip| tip.scale().get());
        let spike = if self.has_fault {
            1.0
        } else {
            self.spike.map_or(short((2.0 * tip).clamp(2.0, 50.0).min(most)), Factor::get)
        };
        if spike > most * 1.005 || spike <= 1.0 && !self.has_fault {
            let needed = Rate::computed(tidy(
                load * each * spike.max(if self.has_fault { 1.0 } else { 1.2 * tip }) / UNDER_LIMIT,
            ));
            return Err(Error::model(format!(
                "with its retries, this experiment needs to send up to {needed}; allow that, or lower the model's load"
            ))
            .with_option("max-rate"));
        }
        let patience = call.patience().min(30.0);
        let whole = |seconds: f64| seconds.ceil().clamp(1.0, 86_400.0) as u64;
        let hold =
            whole(self.hold.map_or((20.0 * patience).max(200.0 / load).clamp(10.0, 120.0), Seconds::as_secs)).max(3);
        let exit = report.exit().map_or(1.0, |exit| exit.scale().get());
        let first = STEP.min((1.2 * exit).max(0.1));
        let steps = (0..MOST_STEPS).map(|step| short(load * first * STEP.powi(step))).collect();
        // Retries bunch when a queue fills: those of new requests come at once, on top of those that follow timeouts.
        let bunched = 1.5 * each - 0.5;
        let peak = load * spike * bunched;
        // At a low rate, chance alone makes one second far busier than the mean. One more is for a probe.
        let by_chance = peak + 4.0 * (peak * each).sqrt() + 1.0;
        let max_rate = self.max_rate.map_or(tidy(by_chance.max(peak / UNDER_LIMIT)), Rate::as_per_second);
        let lasts = whole(
            self.spike_for.map_or((4.0 * patience).max(if self.has_fault { 10.0 } else { 3.0 }), Seconds::as_secs),
        );
        let mut planned = Experiment { model, client, report, load, spike, lasts, hold, steps, max_rate };
        // The spike is made longer until it tips the model, so that a recovery would mean something.
        for _ in 0..if self.has_fault { 0 } else { 4 } {
            let is_enough = planned.report.verdict() != Verdict::Vulnerable || !planned.does_the_model_recover();
            if is_enough || self.spike_for.is_some() || planned.lasts >= 8 * lasts {
                break;
            }
            planned.lasts *= 2;
        }
        Ok(planned)
    }

    /// The model with only the client's load, and its place.
    fn alone(&self) -> Result<(Model, usize), Error> {
        let clients = &self.model.parts().clients;
        let client = match &self.client {
            Some(name) => clients.get_index_of(name).ok_or_else(|| unknown("client", name, clients.names())),
            None if clients.len() == 1 => Ok(0),
            None => {
                Err(Error::model(format!("say which client to play: {}", Vec::from_iter(clients.names()).join(", "))))
            }
        };
        let client = client.map_err(|error| error.with_option("client"))?;
        if !matches!(clients[client].load, Load::Poisson(rate) | Load::Paced(rate) if rate > Rate::default()) {
            return Err(Error::model(
                "only a steady rate of requests can be played; give the client a Poisson or a Paced load",
            ));
        }
        let mut parts = self.model.parts().clone();
        for (_, other) in parts.clients.values_mut().enumerate().filter(|&(index, _)| index != client) {
            other.load = Load::poisson(Rate::default());
        }
        (parts.require, parts.scenarios) = Default::default();
        Ok((self.model.derived(parts), client))
    }
}

fn budget(call: &Call) -> Option<(f64, f64)> {
    if let Some(Budget::Ratio { ratio, burst }) = call.retries()?.budget {
        Some((ratio.get(), burst.as_f64()))
    } else {
        None
    }
}

/// For each request, of those that are played.
fn most_attempts(call: &Call) -> f64 {
    let attempts = call.retries().map_or(1.0, |retry| retry.attempts.get().min(20) as f64);
    budget(call).map_or(attempts, |(ratio, _)| attempts.min(1.0 + ratio))
}

impl Experiment {
    fn played(&self) -> &Client {
        &self.model.parts().clients[self.client]
    }

    fn call(&self) -> &Call {
        &self.played().call
    }

    fn has_fault(&self) -> bool {
        self.spike == 1.0
    }

    #[cfg(feature = "live")]
    fn bottleneck(&self) -> usize {
        self.report.bottleneck().and_then(|name| self.model.service_index(name).ok()).unwrap_or(0)
    }

    /// Long enough for any request to have failed, and for a few dozen to have been made at this load.
    #[cfg(feature = "live")]
    fn seconds_to_judge(&self, load: f64) -> usize {
        let to_fail = (1.5 * self.call().longest()).min(self.hold as f64 / 2.0);
        to_fail.max(40.0 / load).max(2.0).min(self.hold as f64).ceil() as usize
    }

    fn does_the_model_recover(&self) -> bool {
        let [at, lasts, length] =
            [self.hold, self.lasts, self.lasts + 3 * self.hold].map(|time| Seconds::computed(time as f64));
        let scenario = Scenario::new(length).event(Event::load(Factor::computed(self.spike), at, lasts));
        self.play(scenario).is_some_and(|run| run.recovered() == Some(true))
    }

    /// With a row for each second. `None` if the model is too large for that.
    fn play(&self, scenario: Scenario) -> Option<Run> {
        let simulation = Simulation::new(&self.model).play(scenario).ok()?;
        let run = simulation.interval(Seconds::computed(1.0)).max_attempts(MOST_SIMULATED).run();
        run.ok().filter(|run| run.stopped().is_none())
    }

    /// The most attempts that it sends in a second.
    pub fn peak(&self) -> Rate {
        Rate::computed(self.max_rate)
    }

    /// The longest that it takes.
    pub fn longest(&self) -> Seconds {
        // One before the trigger, two after it, and one at the end to see whether it is healthy.
        let first_round = 4 + self.steps.len() as u64;
        let second_round = 1 + 2 * HOLDS_IN_A_SECOND_ROUND;
        Seconds::computed((2 * self.lasts + self.hold * (first_round + second_round)) as f64)
    }

    /// Each thing that it will do, in words.
    pub fn steps(&self) -> Vec<String> {
        let [load, spike, first] = [self.load, self.load * self.spike, self.steps[0]].map(Rate::computed);
        let call = self.call();
        let [hold, watch, lasts] =
            [self.hold, 2 * self.hold, self.lasts].map(|seconds| Seconds::computed(seconds as f64));
        let waits = Some(call.patience())
            .filter(|patience| patience.is_finite())
            .map_or("no timeout".to_owned(), |patience| format!("a timeout of {}", Seconds::computed(patience)));
        let attempts = call
            .retries()
            .map_or("no retries".to_owned(), |retry| format!("up to {} attempts", retry.attempts.get().min(20)));
        let mut steps = vec![
            format!("Send {load} for {hold}, with {waits} and {attempts}."),
            if self.has_fault() {
                format!("Start the fault, and stop it after {lasts}.")
            } else {
                format!("Send {spike} for {lasts}.")
            },
            format!("Send {load} for up to {watch}, and see whether it comes back."),
            format!("If it does not, send {first} and then 15% less every {hold}, until it does."),
            "If a backlog leaves the exit load in doubt, repeat step 2 and try one more load.".to_owned(),
        ];
        let has_other_budget = call.budget().is_some() && budget(call).is_none();
        let left_out = [
            (call.breaker.is_some(), "breaker"),
            (call.hedge.is_some(), "hedges"),
            (call.cache.is_some(), "cache"),
            (call.concurrency.is_some(), "bulkhead"),
            (has_other_budget, "kind of budget"),
        ];
        steps.extend(
            left_out.iter().filter(|&&(is_there, _)| is_there).map(|(_, name)| {
                format!("The client's {} will not be played, so this is harsher than the model.", name)
            }),
        );
        let is_layered = self.model.service(self.model.graph().sites[self.client].to).only_passes_on();
        if is_layered {
            steps.push({
                "The model has a proxy between the client and the service, so the URL must be that proxy's.".to_owned()
            });
        }
        steps
    }
}
