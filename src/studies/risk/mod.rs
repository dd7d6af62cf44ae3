//! How often chance alone tips a system over, and for how long.

mod banded;
mod chain;
mod outlook;

pub use chain::{Chain, Drift};
use fieldwork::Fieldwork;
pub use outlook::Odds;
use serde::Serialize;
use web_time::{Duration, Instant};

pub use crate::verdict::lab::MeanTime;
use crate::{
    Error, Model, Probability, Rate, Seconds,
    base::{bisection::Bracket, error::unknown, json::as_number},
    engines::{fixed_point::nominal, sim::Rules},
    model::Scenario,
    verdict::{
        check::{
            Verdict, bottleneck,
            odds::{Chances, Outlook, WORK_PER_SECOND, Watch, room, share_recovering},
            resting_states, survey,
        },
        lab::{Levels, Study},
    },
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
/// let odds = Risk::new(&model).collapsed_at(1).by_chain().run()?;
/// assert!(odds.collapse().mean().is_some_and(|mean| (mean.as_secs() - 0.8).abs() < 1e-12));
/// # Ok::<(), tipover::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Risk<'a> {
    model: &'a Model,
    /// The model's check, if one has been made.
    checked: Option<&'a crate::verdict::check::Report>,
    service: Option<usize>,
    collapsed_at: Option<u64>,
    recovered_at: Option<u64>,
    is_by_chain: bool,
    max_pending: Option<u64>,
    budget: Seconds,
    time_limit: Option<Seconds>,
    seed: u64,
    progress: &'a (dyn Fn(f64) + Sync),
}

/// How often a scenario leaves the system down, with its events made shorter or longer.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Tipping {
    /// How long the longest trigger lasts.
    #[field(copy)]
    #[serde(rename = "lasts_s", serialize_with = "as_number")]
    lasts: Seconds,
    /// The share of runs that do not recover.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    chance: Probability,
    /// The lower end of its 95% confidence interval.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    low: Probability,
    /// The upper end.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    high: Probability,
}

impl<'a> Risk<'a> {
    /// With levels from the equilibria, and a budget of 20 s.
    pub fn new(model: &'a Model) -> Self {
        Self {
            model,
            checked: None,
            service: None,
            collapsed_at: None,
            recovered_at: None,
            is_by_chain: false,
            max_pending: None,
            budget: Seconds::computed(20.0),
            time_limit: None,
            seed: 0,
            progress: &|_| {},
        }
    }

    /// Watches the queue of this service alone.
    pub fn service(self, name: &str) -> Result<Self, Error> {
        Ok(Self { service: Some(self.model.service_index(name)?), ..self })
    }

    setters! {
        /// It has collapsed when this many attempts wait.
        collapsed_at(u64),
        /// It has recovered when at most this many do.
        recovered_at(u64),
        /// Fixes the retries that the chain follows at once. Otherwise it follows as many as matter.
        max_pending(u64),
        /// The time for each question. It stands for a fixed amount of work, so the answer is the same on every machine.
        budget(Seconds),
        /// Ends the search for rare collapses after this long by the clock, even if the budget's work is not done.
        time_limit(Seconds),
        /// Picks the random numbers.
        seed(u64),
        /// Calls this now and then, from any thread, with the share of the budget that has been used since last time.
        progress(&'a (dyn Fn(f64) + Sync)),
    }

    /// Uses a Markov chain in place of simulation. That is for one service, and gives only the time to collapse.
    pub fn by_chain(self) -> Self {
        Self { is_by_chain: true, ..self }
    }

    #[cfg(feature = "report")]
    pub(crate) fn given(self, report: &'a crate::verdict::check::Report) -> Self {
        Self { checked: Some(report), ..self }
    }

    fn work(&self) -> u64 {
        self.model.allowance((self.budget.as_secs().clamp(0.01, 1e6) * WORK_PER_SECOND) as u64)
    }

    /// With the verdict, if the levels come from the equilibria.
    fn watch(&self) -> Result<(Watch, Option<Verdict>), Error> {
        let model = self.model;
        let is_given = self.collapsed_at.is_some();
        let survey = match self.checked {
            Some(report) => report.found().clone(),
            None if is_given => resting_states(model),
            None => survey(model),
        };
        let mut watch = Watch::of(model, &survey);
        if let Some(service) = self.service.or_else(|| is_given.then(|| bottleneck(model, &survey).unwrap_or(0))) {
            watch = Watch::at(model, &survey, &[service]);
        }
        // The time to a given level has a meaning whatever the verdict.
        if is_given {
            watch.outlook = Outlook::Open;
        }
        for levels in watch.levels.iter_mut().filter(|_| matches!(watch.outlook, Outlook::Open | Outlook::Hidden)) {
            *levels = self.as_asked(*levels, survey.idle.services[levels.service].attempts > 0.0)?;
        }
        Ok((watch, (!is_given).then(|| Verdict::of(&survey))))
    }

    fn as_asked(&self, usual: Levels, has_load: bool) -> Result<Levels, Error> {
        let collapsed_at = self.collapsed_at.unwrap_or(usual.collapsed_at);
        let recovered_at = self.recovered_at.unwrap_or(usual.recovered_at.min(collapsed_at / 4));
        let name = self.model.service_name(usual.service);
        let refusal = match room(self.model, usual.service) {
            0.0 => format!("a collapse is told by its queue, and nothing can wait at {name}"),
            room if room < collapsed_at as f64 => {
                format!("{collapsed_at} can never wait at {name}, whose queue holds {room}")
            }
            _ if recovered_at >= collapsed_at => {
                format!("recovered at {recovered_at} must be below collapsed at {collapsed_at}")
            }
            _ if !has_load => format!("{name} gets no load, so it never collapses"),
            _ => return Ok(Levels { collapsed_at, recovered_at, ..usual }),
        };
        Err(Error::model(refusal))
    }

    fn deadline(&self) -> Option<Instant> {
        self.time_limit.map(|limit| Instant::now() + Duration::from_secs_f64(limit.as_secs().min(1e7)))
    }

    /// By the chosen method, on one of `steps` shares of the budget. A search of many steps has no use for recoveries.
    fn chances(
        &self,
        model: &Model,
        watch: &Watch,
        steps: u64,
        deadline: Option<Instant>,
    ) -> Result<(Chances, Option<Chain>), Error> {
        if self.is_by_chain {
            let chain = Chain::new(model, watch.levels[0].collapsed_at, self.max_pending)?;
            return Ok((watch.chances(|_| (chain.time(), None)), Some(chain)));
        }
        let rules = &Rules::new(model);
        let work = self.work() / steps / watch.levels.len() as u64;
        let progress = &|work: u64| (self.progress)(work as f64 / self.work() as f64);
        let study = |levels| Study { rules, levels, seed: self.seed, work, deadline, progress };
        Ok((watch.chances(|levels| study(levels).run(steps == 1)), None))
    }

    /// The times to collapse and to recover. Simulation uses all cores.
    pub fn run(&self) -> Result<Odds, Error> {
        let (watch, verdict) = self.watch()?;
        let deadline = self.deadline();
        let (chances, chain) = self.chances(self.model, &watch, 1, deadline)?;
        let soonest = *chances.soonest();
        let name = |&service: &usize| self.model.service_name(service);
        let others: Vec<usize> =
            watch.levels.iter().map(|levels| levels.service).filter(|&other| other != soonest.levels.service).collect();
        let list = |services: &[usize]| services.iter().map(name).collect::<Vec<_>>().join(", ");
        let is_open = watch.outlook == Outlook::Open;
        let is_in_doubt = verdict == Some(Verdict::Unknown);
        let is_late = chain.is_none() && deadline.is_some_and(|deadline| Instant::now() >= deadline);
        let is_stable = is_open && verdict == Some(Verdict::Stable);
        let unseen = &watch.left_out;
        let bound = |time: &str| format!("the budget gives only a bound on the time to {time}");
        let caveats: [(bool, &str); 8] = [
            (watch.outlook == Outlook::Down, "a check says why it is not healthy"),
            (is_open && chances.collapse().mean().is_none(), &bound("collapse")),
            (soonest.recovery.is_some_and(|time| time.mean().is_none()), &bound("recover")),
            (is_late, "the clock ended the work early, so another run may differ"),
            (is_in_doubt, "the verdict is unknown, so a collapse may show elsewhere than where it was watched for"),
            (is_stable, "it is stable, so a collapse here is a long queue that clears by itself"),
            (!others.is_empty(), &format!("collapses at {} are counted too, as far as they were seen", list(&others))),
            (!unseen.is_empty(), &format!("collapses at {} are not counted; ask about each alone", list(unseen))),
        ];
        let caveats = caveats.into_iter().filter(|(is_so, _)| *is_so).map(|(_, caveat)| caveat.to_owned());
        let caveats = caveats.chain(chain.iter().flat_map(Chain::caveats)).collect();
        Ok(Odds { service: name(&soonest.levels.service).to_owned(), chances, chain, caveats, is_in_doubt })
    }

    /// The highest load, to about 2%, at which collapses are surely rarer than this. `None` if the budget showed none.
    pub fn highest_load(&self, period: Seconds) -> Result<Option<Rate>, Error> {
        const STEPS: u64 = 8;
        let idle = nominal(self.model);
        let deadline = self.deadline();
        let risky = 1.1 / idle.services.iter().map(|service| service.offered()).fold(1e-9, f64::max);
        let mut safe = Ok(None);
        Bracket { good: 0.0, bad: risky }.halved(STEPS, |scale| {
            let model = &self.model.scaled(scale);
            let tried =
                Risk { model, ..*self }.watch().and_then(|(watch, _)| self.chances(model, &watch, STEPS, deadline));
            let Ok((chances, _)) = tried.map_err(|error| safe = safe.clone().and(Err(error))) else { return false };
            let is_safe = chances.is_rarer_than(period) == Some(true);
            safe = safe.clone().map(|lower| is_safe.then_some(scale).or(lower));
            // Collapses that are too rare to resolve are easier to resolve at a higher load, which then vouches for this.
            is_safe || chances.collapse().high().is_none()
        });
        // Users wait for their answers, so their load is not in proportion to their number.
        Ok(safe?.map(|scale| Rate::computed(resting_states(&self.model.scaled(scale)).normal().requests)))
    }

    /// The chance that the named scenario tips the system, from a sixty-fourth of its length to the whole.
    pub fn tipping(&self, scenario: &str) -> Result<Vec<Tipping>, Error> {
        let scenarios = &self.model.parts().scenarios;
        let scenario = scenarios.get(scenario).ok_or_else(|| unknown("scenario", scenario, scenarios.names()))?;
        let triggers = scenario.events.iter().filter(|&event| event.clone().shortened(0.5) != *event);
        let longest = triggers.map(|event| event.window().1 - event.window().0).fold(0.0, f64::max);
        let mut found = Vec::new();
        for share in (0..if longest > 0.0 { 7 } else { 1 }).rev().map(|halvings| 0.5f64.powi(halvings)) {
            let events = scenario.events.iter().map(|event| event.clone().shortened(share)).collect();
            let estimate =
                share_recovering(self.model, Scenario { run: scenario.run, events }, self.seed, self.work() / 7)?;
            let estimate = estimate.ok_or_else(|| {
                Error::limit("the scenario is too long to run many times; raise the budget").with_option("budget")
            })?;
            let (low, high) = estimate.interval().unwrap_or((0.0, 1.0));
            let tips = |recovers: f64| Probability::computed(1.0 - recovers);
            found.push(Tipping {
                lasts: Seconds::computed(longest * share),
                chance: tips(estimate.mean()),
                low: tips(high),
                high: tips(low),
            });
            (self.progress)(1.0 / 7.0);
        }
        Ok(found)
    }
}
