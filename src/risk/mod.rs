//! How often chance alone tips a system over, and for how long.

mod banded;
mod chain;

use std::time::{Duration, Instant};

pub use chain::{Chain, Drift};

pub use crate::lab::MeanTime;
use crate::{
    Error, ErrorKind, Model, Probability, Rate, Seconds,
    check::{bottleneck, glance, odds::*, survey},
    fixed_point::sketch,
    lab::{Levels, Study},
    model::{Scenario, unknown},
    sim::Rules,
};

/// Asks how often a model collapses by itself.
///
/// ```
/// use tipover::{Model, risk::Risk};
///
/// let model = Model::from_ron(r#"(
///     services: { "db": (workers: 1, work: Exponential("100ms")) },
///     clients: { "web": (load: Poisson("5/s"), call: (to: "db")) },
/// )"#)?;
/// // From idle until two are inside: 1/5 s for the first, and 3/5 s for the second.
/// let odds = Risk::new(&model).collapsed_at(1).by_chain(None)?;
/// assert!(odds.collapse().mean().is_some_and(|mean| (mean.as_secs() - 0.8).abs() < 1e-12));
/// # Ok::<(), tipover::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Risk<'a> {
    model: &'a Model,
    service: Option<usize>,
    collapsed_at: Option<u64>,
    recovered_at: Option<u64>,
    budget: Seconds,
    seed: u64,
    progress: &'a (dyn Fn(f64) + Sync),
}

/// The answer of a [`Risk`].
#[derive(Clone, Debug, PartialEq)]
pub struct Odds {
    service: String,
    levels: Levels,
    collapse: MeanTime,
    recovery: Option<MeanTime>,
    chain: Option<Chain>,
    caveats: Vec<String>,
}

answer! {
    /// How often a scenario leaves the system down, with its events made shorter or longer.
    Tipping {
        /// How long the longest event lasts.
        lasts: Seconds,
        /// The share of runs that do not recover.
        chance: Probability,
        /// Its 95% confidence interval.
        interval: (Probability, Probability),
    }
}

impl<'a> Risk<'a> {
    /// With levels from the equilibria, and a budget of 20 s.
    pub fn new(model: &'a Model) -> Self {
        Self {
            model,
            service: None,
            collapsed_at: None,
            recovered_at: None,
            budget: Seconds::computed(20.0),
            seed: 0,
            progress: &|_| {},
        }
    }

    /// Watches the queue of this service.
    pub fn service(self, name: &str) -> Result<Self, Error> {
        Ok(Self { service: Some(self.model.service_index(name)?), ..self })
    }

    /// It has collapsed when this many attempts wait.
    pub fn collapsed_at(self, waiting: u64) -> Self {
        Self { collapsed_at: Some(waiting), ..self }
    }

    /// It has recovered when at most this many do.
    pub fn recovered_at(self, waiting: u64) -> Self {
        Self { recovered_at: Some(waiting), ..self }
    }

    /// The time for each question. It stands for a fixed amount of work, so the answer is the same on every machine
    /// that gets through that work in time.
    pub fn budget(self, budget: Seconds) -> Self {
        Self { budget, ..self }
    }

    /// Picks the random numbers.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Calls `advanced` now and then, from any thread, with the share of the budget that has been used since last time.
    pub fn progress(self, advanced: &'a (dyn Fn(f64) + Sync)) -> Self {
        Self { progress: advanced, ..self }
    }

    fn work(&self) -> u64 {
        (self.budget.as_secs().clamp(0.01, 1e6) * WORK_PER_SECOND) as u64
    }

    fn levels(&self) -> Result<Levels, Error> {
        let (model, is_given) = (self.model, self.collapsed_at.is_some());
        let survey = if is_given { glance(model) } else { survey(model) };
        let usual = if is_given { bottleneck(model, &survey).unwrap_or(0) } else { telling_service(model, &survey) };
        let usual = levels(model, &survey, self.service.unwrap_or(usual));
        let collapsed_at = self.collapsed_at.unwrap_or(usual.collapsed_at);
        let recovered_at = self.recovered_at.unwrap_or(usual.recovered_at.min(collapsed_at / 4));
        let (spec, name) = (model.service(usual.service), model.service_name(usual.service));
        let refusal = match spec.queue.limit.map(|limit| limit.get().saturating_mul(spec.instances.get())) {
            Some(room) if room < collapsed_at => format!(
                "{collapsed_at} can never wait at {name}, whose queue holds {room}; lower --collapsed-at, or watch another --service"
            ),
            _ if recovered_at >= collapsed_at => {
                format!("recovered at {recovered_at} must be below collapsed at {collapsed_at}")
            }
            _ if survey.idle.services[usual.service].attempts == 0.0 => {
                format!("{name} gets no load, so it never collapses")
            }
            _ => return Ok(Levels { collapsed_at, recovered_at, ..usual }),
        };
        Err(Error::new(ErrorKind::Model, refusal))
    }

    fn study(&self, model: &Model, levels: Levels, share: u64, recovers: bool) -> (MeanTime, Option<MeanTime>, bool) {
        let deadline = Instant::now() + Duration::from_secs_f64(self.budget.as_secs().clamp(1.0, 1e6));
        let progress = |work: u64| (self.progress)(work as f64 / self.work() as f64);
        let study = Study {
            rules: &Rules::new(model),
            levels,
            seed: self.seed,
            work: self.work() / share,
            deadline: Some(deadline),
            progress: &progress,
        };
        let (collapse, recovery) = study.run(recovers);
        (collapse, recovery, Instant::now() >= deadline)
    }

    /// By rare-event simulation, on all cores.
    pub fn run(&self) -> Result<Odds, Error> {
        let levels = self.levels()?;
        let (collapse, recovery, is_late) = self.study(self.model, levels, 1, true);
        let caveats = [
            (collapse.mean().is_none(), "the budget gives only a bound on the time to collapse"),
            (
                recovery.is_some_and(|recovery| recovery.mean().is_none()),
                "the budget gives only a bound on the time to recover",
            ),
            (is_late, "the clock ended the work early, so another run may differ"),
        ];
        let caveats = caveats.into_iter().filter(|(is_so, _)| *is_so).map(|(_, caveat)| caveat.to_owned()).collect();
        Ok(Odds {
            service: self.model.service_name(levels.service).to_owned(),
            levels,
            collapse,
            recovery,
            chain: None,
            caveats,
        })
    }

    /// From a Markov chain, for one service. `most_pending` fixes the retries that it follows at once.
    pub fn by_chain(&self, most_pending: Option<u64>) -> Result<Odds, Error> {
        let levels = self.levels()?;
        let chain = Chain::new(self.model, levels.collapsed_at, most_pending)?;
        let error = "with retries the chain is approximate: CHAINERROR. It gives no time to recover";
        let cut = (chain.unsettled > 0.01 || most_pending.is_some())
            .then_some("the cut-off on pending retries may matter, and the real time would then be shorter");
        let caveats = [error].into_iter().chain(cut).map(str::to_owned).collect();
        let collapse = if chain.mean < 1e300 { MeanTime::exactly(chain.mean) } else { MeanTime::at_least(1e100) };
        Ok(Odds {
            service: self.model.service_name(0).to_owned(),
            levels,
            collapse,
            recovery: None,
            chain: Some(chain),
            caveats,
        })
    }

    /// The highest load, to about 2%, at which collapses are surely rarer than this. `None` if none was found.
    pub fn highest_load(&self, period: Seconds) -> Result<Option<Rate>, Error> {
        const STEPS: u64 = 8;
        let (levels, idle) = (self.levels()?, sketch(self.model).idle);
        let (mut safe, mut risky) =
            (0.0, 1.1 / idle.services.iter().map(|service| service.offered()).fold(1e-9, f64::max));
        for _ in 0..STEPS {
            let scale = (safe + risky) / 2.0;
            let (collapse, ..) = self.study(&self.model.scaled(scale), levels, STEPS, false);
            *(if collapse.low() >= period { &mut safe } else { &mut risky }) = scale;
        }
        Ok((safe > 0.0).then(|| Rate::computed(safe * idle.requests)))
    }

    /// The chance that the named scenario tips the system, from a sixty-fourth of its length to the whole.
    pub fn tipping(&self, scenario: &str) -> Result<Vec<Tipping>, Error> {
        let scenarios = &self.model.parts().scenarios;
        let scenario = scenarios.get(scenario).ok_or_else(|| unknown("scenario", scenario, scenarios.names()))?;
        let (longest, mut found) =
            (scenario.events.iter().map(|event| event.window().1 - event.window().0).fold(0.0, f64::max), Vec::new());
        for share in (0..if longest > 0.0 { 7 } else { 1 }).rev().map(|halvings| 0.5f64.powi(halvings)) {
            let events = scenario.events.iter().map(|event| event.clone().shortened(share)).collect();
            let estimate =
                share_recovering(self.model, Scenario { run: scenario.run, events }, self.seed, self.work() / 7)?;
            let estimate = estimate.ok_or_else(|| {
                Error::new(ErrorKind::Limit, "the scenario is too long to run many times; raise --budget")
            })?;
            let ((low, high), tips) =
                (estimate.interval().unwrap_or((0.0, 1.0)), |recovers: f64| Probability::computed(1.0 - recovers));
            found.push(Tipping {
                lasts: Seconds::computed(longest * share),
                chance: tips(estimate.mean()),
                interval: (tips(high), tips(low)),
            });
            (self.progress)(1.0 / 7.0);
        }
        Ok(found)
    }
}

impl Odds {
    /// The answer in a sentence.
    pub fn headline(&self) -> String {
        let how_often = match (self.collapse.mean(), self.collapse.low()) {
            (Some(mean), _) => format!("By chance alone it collapses about once in {mean}"),
            (None, Seconds::ZERO) => return "The budget is too small to say how often it collapses.".to_owned(),
            (None, low) => format!("By chance alone it collapses less than once in {low}"),
        };
        match self.recovery.map(|recovery| (recovery.mean(), recovery.low())) {
            Some((Some(mean), _)) => format!("{how_often}, and stays down for about {mean}."),
            Some((None, low)) => format!("{how_often}, and stays down for over {low}."),
            None => how_often + ".",
        }
    }

    /// The service whose queue was watched.
    pub fn service(&self) -> &str {
        &self.service
    }

    /// The numbers waiting there at which it counts as collapsed, and as recovered.
    pub fn levels(&self) -> (u64, u64) {
        (self.levels.collapsed_at, self.levels.recovered_at)
    }

    /// From idle until it has collapsed.
    pub fn collapse(&self) -> MeanTime {
        self.collapse
    }

    /// From then until it has recovered unaided. `None` if no collapse was reached, and from the chain.
    pub fn recovery(&self) -> Option<MeanTime> {
        self.recovery
    }

    /// The chance of a collapse in this time. If the time to collapse is only a bound, it is at most this.
    pub fn chance_within(&self, time: Seconds) -> Probability {
        Probability::computed(-(-time.as_secs() / self.likely().as_secs().max(1e-9)).exp_m1())
    }

    /// The outage to expect in this time, if someone ends a collapse after `repair`. At most this, likewise.
    pub fn outage_within(&self, time: Seconds, repair: Seconds) -> Seconds {
        Seconds::computed(time.as_secs() * share_down(self.likely(), self.recovery, repair.as_secs()))
    }

    fn likely(&self) -> Seconds {
        self.collapse.mean().unwrap_or(self.collapse.low())
    }

    /// The chain, if that was the method.
    pub fn chain(&self) -> Option<&Chain> {
        self.chain.as_ref()
    }

    /// What could not be established.
    pub fn caveats(&self) -> &[String] {
        &self.caveats
    }
}
