//! Setting up a simulation, and running it.

use rayon::prelude::*;

use super::{
    InstanceTotals, Limit, Period, Run, Runs,
    engine::{
        Engine, Rules, can_reload,
        clock::{Ticks, seconds, ticks},
    },
    judge::{Standard, Timeline},
    recorder::Recorder,
    run::Names,
    script::Script,
};
use crate::{
    base::{
        error::{Error, unknown},
        units::Seconds,
    },
    model::{Model, Scenario},
};

/// The rows of a timeline, times the clients and services in each, that are kept: about 20 MB.
const MOST_CELLS: u64 = 200_000;
const MOST_RUNS: u64 = 10_000;
/// Attempts between two reports of progress.
const STRIDE: u64 = 1 << 16;

/// A scenario to play to a model, request by request. One seed gives one result, on any platform and thread count.
///
/// ```
/// use tipover::{Model, sim::Simulation};
///
/// let model = Model::from_ron(include_str!("../../../models/checkout.ron"))?;
/// let run = Simulation::new(&model).scenario("slow-db")?.seed(7).run()?;
/// assert_eq!(run.recovered(), Some(false));
/// # Ok::<(), tipover::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Simulation<'a> {
    model: &'a Model,
    name: Option<&'a str>,
    scenario: Scenario,
    /// A time, and the model whose settings it has from then on.
    reload: Option<(Seconds, &'a Model)>,
    seed: u64,
    interval: Option<Seconds>,
    max_attempts: u64,
    progress: &'a (dyn Fn(f64) + Sync),
}

impl<'a> Simulation<'a> {
    /// The attempts, at all services together, after which a run stops unless told otherwise.
    pub const DEFAULT_MAX_ATTEMPTS: u64 = 200_000_000;

    /// The model's first scenario or, if it has none, a minute in which nothing happens. The seed is 0.
    pub fn new(model: &'a Model) -> Self {
        let first = model.parts().scenarios.first();
        Self {
            model,
            name: first.map(|(name, _)| name.as_str()),
            scenario: first.map_or_else(|| Scenario::new(Seconds::computed(60.0)), |(_, scenario)| scenario.clone()),
            reload: None,
            seed: 0,
            interval: None,
            max_attempts: Self::DEFAULT_MAX_ATTEMPTS,
            progress: &|_| {},
        }
    }

    /// Plays the model's scenario of this name.
    pub fn scenario(self, name: &str) -> Result<Self, Error> {
        let scenarios = &self.model.parts().scenarios;
        let (name, scenario) =
            scenarios.get_key_value(name).ok_or_else(|| unknown("scenario", name, scenarios.names()))?;
        Ok(Self { name: Some(name), scenario: scenario.clone(), ..self })
    }

    /// Plays a scenario that is not in the model.
    pub fn play(self, scenario: Scenario) -> Result<Self, Error> {
        self.model.admits(&scenario)?;
        Ok(Self { name: None, scenario, ..self })
    }

    /// Goes on with the settings of `changed` from the first row that starts at `at` or later, with all that is in flight.
    ///
    /// Timeouts, retries, breakers, bulkheads, queues, workers and cancelling can change, and instances can be added.
    /// `None` if anything else differs.
    pub fn reload(self, at: Seconds, changed: &'a Model) -> Option<Self> {
        can_reload(self.model, changed).then_some(Self { reload: Some((at, changed)), ..self })
    }

    setters! {
        /// Picks the random numbers.
        seed(u64),
        /// The length of a row. By default a second, or a power of ten of seconds if that would be too many rows to keep.
        interval(Seconds),
        /// Stops a run after this many attempts, times the [effort](Model::with_effort).
        max_attempts(u64),
        /// Calls this now and then, from any thread, with the share of one run that has been done since last time.
        progress(&'a (dyn Fn(f64) + Sync)),
    }

    /// The name of the scenario that will be played, if it is one of the model's.
    pub fn scenario_name(&self) -> Option<&'a str> {
        self.name
    }

    /// The scenario that will be played.
    pub fn to_play(&self) -> &Scenario {
        &self.scenario
    }

    /// Runs it once. A limit that is reached on the way is no error: see [`Run::stopped`].
    pub fn run(&self) -> Result<Run, Error> {
        Ok(self.run_with(&Rules::new(self.model), self.row_length()?, self.seed))
    }

    /// Runs it `count` times on all cores, with seeds that count up from this one's.
    pub fn runs(&self, count: u64) -> Result<Runs, Error> {
        if !(1..=MOST_RUNS).contains(&count) {
            return Err(Error::limit("the number of runs must be from 1 to 10,000"));
        }
        let rules = Rules::new(self.model);
        let interval = self.row_length()?;
        let nth = |index: u64| {
            let run = self.run_with(&rules, interval, self.seed.wrapping_add(index));
            if index == 0 { run } else { Run { timeline: Vec::new(), ..run } }
        };
        Ok(Runs((0..count).into_par_iter().map(nth).collect()))
    }

    fn most_rows(&self) -> u64 {
        (MOST_CELLS / (self.model.parts().clients.len() + self.model.parts().services.len()) as u64).max(1000)
    }

    fn row_length(&self) -> Result<Ticks, Error> {
        let shortest = self.shortest_row();
        match self.interval.map(|interval| ticks(interval.as_secs())) {
            Some(interval) if interval >= shortest => Ok(interval),
            Some(_) => {
                let rows = self.most_rows();
                let shortest = Seconds::computed(seconds(shortest) * 1.01);
                Err(Error::limit(format!("that interval is beyond the limit of {rows} rows; try {shortest} or more")))
            }
            None => Ok(self.usual_row_length()),
        }
    }

    fn shortest_row(&self) -> Ticks {
        ticks(self.scenario.run.as_secs()).div_ceil(self.most_rows()).max(1)
    }

    fn usual_row_length(&self) -> Ticks {
        let shortest = self.shortest_row();
        (9..19).map(|digits| 10u64.pow(digits)).find(|&interval| interval >= shortest).unwrap_or(shortest)
    }

    /// When the judge's next row ends. A short run has twenty rows or more. Far from the end of the last event rows grow,
    /// to 1% of that distance, so that memory does not follow the run.
    fn next_look(&self, now: Ticks, calm_from: Ticks) -> Ticks {
        let run = ticks(self.scenario.run.as_secs());
        let shortest = self.usual_row_length().min(10u64.pow((run / 20).max(1).ilog10()));
        let length = shortest * (now.abs_diff(calm_from) / shortest / 100).max(1);
        (now + length).min(run)
    }

    fn run_with(&self, rules: &Rules, interval: Ticks, seed: u64) -> Run {
        let reload = self.reload.map(|(at, changed)| (ticks(at.as_secs()), Rules::new(changed)));
        let mut coming_reload = reload.as_ref();
        let mut engine = Engine::new(rules, seed);
        let mut script = Script::new(self.model, &self.scenario);
        let names = Names {
            clients: self.model.client_names().map(str::to_owned).collect(),
            services: self.model.service_names().map(str::to_owned).collect(),
        };
        let mut recorder = Recorder::new(&engine, names.into());
        let mut timeline = Vec::new();
        let run = ticks(self.scenario.run.as_secs());
        let calm_from = script.calm_from().max(coming_reload.map_or(0, |&(at, _)| at)).min(run);
        // The judge has rows of its own, so that the length of those that are shown does not change the outcome.
        let mut judged = Timeline::new(&engine);
        let mut stopped = None;
        let never_gives_up = self.model.calls().any(|call| call.has_unlimited_attempts())
            || self.model.parts().services.values().any(|service| service.poll().is_some());
        let mut last_answer = run;
        while stopped.is_none() {
            if let Some((_, rules)) = coming_reload.take_if(|(at, _)| *at <= engine.now()) {
                engine.reload(rules);
            }
            let end = if engine.now() < run {
                (engine.now() + interval).min(run)
            } else if never_gives_up && engine.now() - last_answer > run && timeline.last().is_some_and(is_retrying) {
                // They keep it down with no help from new arrivals, so there is no end to wait for.
                break;
            } else if let Some(due) = engine.next_due().filter(|_| !is_stuck(&timeline, self.scenario.run)) {
                recorder.row_start = engine.now().max(due - due % interval);
                // A backlog can take any time to drain, so in the end each row is a tenth as long as all before it.
                let is_overlong = timeline.len() as u64 > self.most_rows() * 3 / 2;
                (due - due % interval).saturating_add(if is_overlong { interval.max(due / 10) } else { interval })
            } else {
                break;
            };
            while stopped.is_none()
                && engine.now() < run
                && let look = self.next_look(judged.end(), calm_from)
                && look <= end
            {
                stopped = self.advance(&mut engine, &mut script, look).err();
                judged.look(&engine);
            }
            stopped = stopped.or_else(|| self.advance(&mut engine, &mut script, end).err());
            let row = recorder.row(&mut engine);
            if row.requests().ended() > 0 {
                last_answer = engine.now().max(run);
            }
            timeline.push(row);
        }
        let ending = (engine.now() >= run).then(|| Standard::of(self.model).health(judged.rows(), seconds(calm_from)));
        let instances = |service| {
            let each = engine
                .by_instance(service)
                .map(|(completed, waited)| InstanceTotals::new(completed, waited / seconds(engine.now().max(1))));
            Some(each.collect::<Vec<_>>()).filter(|each| each.len() > 1).unwrap_or_default()
        };
        let instances = (0..self.model.parts().services.len()).map(instances).collect();
        Run {
            scenario: self.scenario_name().map(str::to_owned),
            seed,
            instances,
            whole: recorder.whole(),
            timeline,
            ending,
            stopped,
        }
    }

    fn advance(&self, engine: &mut Engine<'_>, script: &mut Script<'_>, end: Ticks) -> Result<(), Limit> {
        let run = ticks(self.scenario.run.as_secs());
        let most = self.model.allowance(self.max_attempts);
        loop {
            let from = engine.now();
            let pause_at = engine.effort().saturating_add(STRIDE).min(most);
            let result = script.play(engine, end, pause_at);
            (self.progress)((engine.now().min(run) - from.min(run)) as f64 / run as f64);
            if result != Err(Limit::Attempts) || pause_at == most {
                return result;
            }
        }
    }
}

fn is_retrying(row: &Period) -> bool {
    row.services().iter().any(|seen| seen.retries() + seen.redelivered() > 0)
}

/// Whether work that is left after arrivals have stopped will never end, though restarts and probes go on for ever.
fn is_stuck(timeline: &[Period], run: Seconds) -> bool {
    const MOST_IDLE: usize = 300;
    let is_idle = |row: &&Period| {
        row.requests().ended() + row.requests().attempts() == 0
            && row.services().iter().all(|seen| seen.completed() == 0)
    };
    // Time in which nothing at all is due has no rows, so long work is not taken for this.
    let idle: Vec<_> =
        timeline.iter().rev().take_while(|row| row.start() >= run).take_while(is_idle).take(MOST_IDLE).collect();
    idle.len() == MOST_IDLE
        || idle.iter().filter(|row| row.services().iter().any(|seen| seen.outages() > 0)).count() > 5
}
