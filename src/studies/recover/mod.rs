//! The way out of a collapse, for the engineer on call.
//!
//! Shedding to exactly the exit load takes for ever, because only the capacity left over works off the backlog. So
//! several depths are tried, beside the other things that an operator can do.

mod plan;
mod rehearsal;
mod steps;

use fieldwork::Fieldwork;
pub use plan::{Action, Plan, Step};
use rayon::prelude::*;
use rehearsal::{Measure, Rehearsal};
use serde::{Serialize, Serializer};
use serde_json::json;
use steps::{ramp, round_share};

use crate::{
    Factor, Model, Probability, Rate, Ratio, Seconds,
    base::json::AsNumber,
    engines::survey::{Caveat, CaveatKind, Caveats, ServiceFigures},
    model::FindingCode,
    verdict::{
        check::{Assessment, Replay, Report, Verdict, survey},
        lab::tidy,
    },
};

/// The depths to try, as shares of the exit load.
const DEPTHS: [f64; 5] = [0.9, 0.75, 0.5, 0.25, 0.1];
/// The attempts for running the best plan under many seeds.
const CONFIRMING: u64 = 16_000_000;
/// The seconds that it takes a person to act.
const USUAL_OUTAGE: f64 = 120.0;
/// A shallower cut is preferred unless it takes this many times as long as the quickest.
const WORTH_WAITING: f64 = 1.3;

/// Finds the way out of a model's collapsed state.
///
/// ```
/// use tipover::{Model, recover::Recover};
///
/// let model = Model::from_ron(include_str!("../../../models/exhausted-pool.ron"))?;
/// let recovery = Recover::new(&model).run();
/// assert_eq!(recovery.best().and_then(|plan| plan.confirmed()), Some(true));
/// # Ok::<(), tipover::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Recover<'a> {
    model: &'a Model,
    admit: Option<Probability>,
    down_for: Option<Seconds>,
    capacity: (Ratio, Seconds),
    tries_only_a_restart: bool,
}

/// The result of [`Recover::run`].
#[derive(Clone, Debug, PartialEq, Fieldwork)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Recovery {
    /// The verdict, with no witness. Only a vulnerable or an overloaded system gets plans.
    #[field(copy)]
    verdict: Verdict,
    /// The answer in a sentence.
    headline: String,
    #[field(skip)]
    best: Option<usize>,
    /// Shedding by rising depth, and then the other actions.
    plans: Vec<Plan>,
    /// The factor on the load of the second spike, which each confirmed plan was followed by.
    #[field(copy)]
    spike: Option<Factor>,
    #[field(skip)]
    caveats: Caveats,
}

impl Serialize for Recovery {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = json!({
            "summary": self.headline(),
            "verdict": self.verdict(),
            "total_s": self.best().and_then(Plan::total).as_number(),
            "confirmed": self.best().is_some_and(|plan| plan.confirmed() == Some(true)),
            "spike": self.spike(),
            "scenario": self.best().and_then(Plan::scenario_ron),
            "steps": self.best().map_or(&[][..], Plan::steps),
            "plans": self.plans(),
            "caveats": self.caveats(),
        });
        object.serialize(serializer)
    }
}

impl<'a> Recover<'a> {
    /// With added capacity that doubles the bottleneck and takes two minutes to arrive.
    pub fn new(model: &'a Model) -> Self {
        let capacity = (Ratio::computed(1.0), Seconds::computed(120.0));
        Self { model, admit: None, down_for: None, capacity, tries_only_a_restart: false }
    }

    setters! {
        /// Plans for admitting this share, and not for the best one.
        admit(Probability),
        /// How long the system has been down. It matters if a queue has no limit. By default, long enough for
        /// queues to fill, and then at least two minutes.
        down_for(Seconds),
    }

    /// The workers that can be added, as a share of the bottleneck's, and how long they take to arrive.
    pub fn added_capacity(self, share: Ratio, delay: Seconds) -> Self {
        Self { capacity: (share, delay), ..self }
    }

    /// Makes the plans, and rehearses each in the simulator on all cores.
    pub fn run(&self) -> Recovery {
        self.plan(&survey(self.model))
    }

    /// The service that a restart is for, with how that goes. `None` if there is no collapse to rehearse it on.
    #[cfg(feature = "import")]
    pub(crate) fn restart_alone(self) -> Option<(usize, Plan)> {
        let survey = survey(self.model);
        let service = survey.bottleneck(self.model)?;
        let recovery = Self { tries_only_a_restart: true, ..self }.plan(&survey);
        Some((service, recovery.plans.into_iter().next()?))
    }

    pub(crate) fn plan(&self, survey: &Assessment) -> Recovery {
        let model = self.model;
        let report = Report::new(model, survey);
        let verdict = report.verdict();
        let caveats = report.typed_caveats().iter().cloned().collect();
        let mut recovery =
            Recovery { verdict, headline: String::new(), best: None, plans: Vec::new(), spike: None, caveats };
        let [exit, tip] = [report.exit(), report.tip()].map(|at| at.map(|at| at.scale().get()));
        let unbounded = report.findings().iter().any(|finding| finding.code() == FindingCode::UnboundedQueue);
        let (Some(exit), Verdict::Vulnerable | Verdict::Overloaded) = (exit, verdict) else {
            let opening = match (verdict, exit.filter(|_| unbounded)) {
                (Verdict::Stable, Some(exit)) => {
                    // The backlog grows by the whole load while it is down, and drains by what that leaves over.
                    let down_for = self.down_for.unwrap_or(Seconds::computed(USUAL_OUTAGE));
                    let drains = Seconds::computed(down_for.as_secs() / (exit - 1.0).max(1e-3));
                    format!(
                        "It recovers by itself, but a queue has no limit: after {down_for} down that takes up to {drains}, unless you purge it."
                    )
                }
                (Verdict::Stable, None) => "No action is needed once the cause is gone.".to_owned(),
                _ => "There is no plan.".to_owned(),
            };
            return Recovery { headline: format!("{opening} {}", report.headline()), ..recovery };
        };
        let tip = tip.unwrap_or(f64::INFINITY);
        let ceiling = if verdict == Verdict::Overloaded { round_share(0.9 * tip) } else { 1.0 };
        // Large enough to tip a system that has not really recovered, but not a healthy one.
        let spike = ((1.0 + 0.6 * (tip / ceiling - 1.0)).min(1.5) * 100.0).floor() / 100.0;

        let replay = Replay::new(model, survey);
        let testbed = replay.testbed(1.0);
        // No longer than leaves the backlog small enough to simulate.
        let outage =
            if unbounded { USUAL_OUTAGE.min(tidy(2e5 * replay.factor / report.load().as_per_second())) } else { 0.0 };
        let down_for = self.down_for.map_or(outage.max(4.0 * testbed.pace.cycle), Seconds::as_secs);
        if unbounded {
            let assumed = Seconds::computed(down_for);
            recovery
                .note(format!("the times hold after {assumed} down, and grow with that, because a queue has no limit"));
        }
        let estimate =
            |measure: &Measure| self.estimate(survey, measure, [exit, ceiling, testbed.pace.cycle, down_for]);
        let measures = self.measures(survey, exit, ceiling);
        match &Rehearsal::new(&replay, down_for, ceiling, spike) {
            Ok(Some(rehearsal)) => {
                recovery.spike = Some(Factor::computed(rehearsal.spike));
                if let Some(copy) = replay.substitute() {
                    recovery.note(format!("the plans were rehearsed on {copy}"));
                }
                let each = measures
                    .par_iter()
                    .with_min_len(measures.len().div_ceil(rehearsal.most_at_once()).max(1))
                    .with_max_len(1);
                recovery.plans = each.map(|measure| rehearsal.rehearse(measure, estimate(measure))).collect();
                self.confirm_best(rehearsal, &mut recovery);
            }
            failed => {
                let why = if failed.is_ok() {
                    "no trigger leaves it down in simulation"
                } else {
                    "it is too large to simulate"
                };
                recovery.note(format!("the times are estimates, because {why}"));
                recovery.plans = measures.iter().map(estimate).filter(|plan| plan.action == Action::Shed).collect();
            }
        }
        recovery.best = self.best(&recovery.plans);
        for (index, plan) in (0..).zip(&mut recovery.plans) {
            plan.finish(recovery.best == Some(index));
        }
        recovery.headline = headline(&recovery, report.load());
        recovery
    }

    /// Runs the best plan under many seeds, and if it fails too often, the next best. If all do, the likeliest is left as
    /// one that could not be confirmed.
    fn confirm_best(&self, rehearsal: &Rehearsal<'_>, recovery: &mut Recovery) {
        let plans = &mut recovery.plans;
        while let Some(plan) = self.best(plans).map(|best| &mut plans[best]).filter(|plan| plan.confirmed == Some(true))
        {
            let more =
                plan.scenario.as_ref().and_then(|scenario| rehearsal.runs(scenario, CONFIRMING, plan.runs() + 1));
            plan.runs = more.or(plan.runs);
            plan.confirmed = Some(plan.is_reliable());
            if plan.is_reliable() {
                return;
            }
        }
        let tried = plans.iter_mut().filter(|plan| self.is_chosen(plan)).filter_map(|plan| Some((plan.runs?, plan)));
        let likeliest = tried
            .max_by_key(|&((worked, runs), _)| 1000 * worked / runs)
            .filter(|&((worked, runs), _)| 2 * worked > runs);
        if let Some(((worked, runs), plan)) = likeliest {
            plan.confirmed = None;
            let text = format!("no plan is sure to work: \"{}\" did in {worked} of {runs} runs", plan.description);
            recovery.note(text);
        }
    }

    fn measures(&self, survey: &Assessment, exit: f64, ceiling: f64) -> Vec<Measure> {
        let restart = survey.bottleneck(self.model).map(Measure::Restart);
        if self.tries_only_a_restart {
            return Vec::from_iter(restart);
        }
        let chosen = self.admit.map(|share| share.get().max(1e-6));
        let depths = DEPTHS.iter().filter(|_| exit > 0.0).map(|depth| round_share(depth * exit.min(ceiling)));
        let mut shares: Vec<f64> = depths.chain(chosen).collect();
        // Where no cut is deep enough by itself, one may be once the queues are empty.
        let after_purge = round_share(if exit > 0.0 { 0.75 * exit.min(ceiling) } else { 0.25 });
        shares.sort_by(|a, b| b.total_cmp(a));
        shares.dedup();
        let (added, delay) = self.capacity;
        let capacity = survey.bottleneck(self.model).map(|service| {
            let spec = self.model.service(service);
            let (units, most) = if spec.instances.get() > 1 { (spec.instances, 1e3) } else { (spec.workers, 1e7) };
            let workers = (units.as_f64() * added.get()).ceil().min(most);
            Measure::AddCapacity(service, workers as u64, delay.as_secs().min(1e8))
        });
        let others = [Measure::RetriesOff, Measure::Purge, Measure::PurgeAndShed(after_purge)];
        shares.into_iter().map(Measure::Shed).chain(others).chain(restart).chain(capacity).collect()
    }

    /// The plan as far as the solver can tell, which is only for shedding.
    fn estimate(&self, survey: &Assessment, measure: &Measure, [exit, ceiling, memory, down_for]: [f64; 4]) -> Plan {
        let (action, description) = match *measure {
            Measure::Shed(share) => (Action::Shed, format!("admit {}", Ratio::computed(share))),
            Measure::RetriesOff => (Action::RetriesOff, "turn retries off".to_owned()),
            Measure::Restart(service) => (Action::Restart, format!("restart {}", self.model.service_name(service))),
            Measure::Purge => (Action::Purge, "purge the queues".to_owned()),
            Measure::PurgeAndShed(share) => {
                (Action::PurgeAndShed, format!("purge, and admit {}", Ratio::computed(share)))
            }
            Measure::AddCapacity(service, workers, delay) => (
                Action::AddCapacity,
                format!(
                    "{workers} more {} {} in {}",
                    match (self.model.service(service).instances.get() > 1, workers > 1) {
                        (true, true) => "instances of",
                        (true, false) => "instance of",
                        (false, true) => "workers at",
                        (false, false) => "worker at",
                    },
                    self.model.service_name(service),
                    Seconds::computed(delay)
                ),
            ),
        };
        let mut plan = Plan {
            is_best: false,
            action,
            description,
            steps: Vec::new(),
            healthy_after: None,
            total: None,
            confirmed: None,
            scenario: None,
            runs: None,
        };
        if let (&Measure::Shed(share), Some(down)) = (measure, survey.stuck())
            && share < exit
        {
            // The seconds of work that are waiting drain by the capacity that the admitted load leaves over.
            let waiting = |service: &ServiceFigures| {
                if service.wait.is_finite() {
                    service.wait
                } else {
                    (service.offered() - 1.0).max(0.0) * (down_for + 3.0 * memory)
                }
            };
            let drains = down.services.iter().map(waiting).sum::<f64>() / (1.0 - share / exit) + memory;
            plan.steps = ramp(self.model, share, ceiling, tidy(drains + memory), memory);
            plan.healthy_after = Some(Seconds::computed(drains));
            plan.total = Some(Seconds::computed(plan.steps.iter().map(|step| step.hold().as_secs()).sum()));
        }
        plan
    }

    fn is_chosen(&self, plan: &Plan) -> bool {
        let admits =
            |share: Probability| plan.steps.first().is_some_and(|step| step.admit().get() == share.get().max(1e-6));
        self.admit.is_none_or(|share| plan.action == Action::Shed && admits(share))
    }

    /// Shedding if that works, since it loses nothing that was accepted and needs nothing but the edge.
    fn best(&self, plans: &[Plan]) -> Option<usize> {
        let among = |confirmed: Option<bool>, sheds: bool| {
            let is_wanted = |plan: &Plan| {
                (plan.action == Action::Shed) == sheds && plan.confirmed == confirmed && self.is_chosen(plan)
            };
            let time = |plan: &Plan| plan.total.filter(|_| is_wanted(plan));
            let quickest = plans.iter().filter_map(time).map(Seconds::as_secs).reduce(f64::min)?;
            plans.iter().position(|plan| time(plan).is_some_and(|time| time.as_secs() <= WORTH_WAITING * quickest))
        };
        [Some(true), None].into_iter().find_map(|confirmed| among(confirmed, true).or_else(|| among(confirmed, false)))
    }
}

fn headline(recovery: &Recovery, load: Rate) -> String {
    let Some(plan) = recovery.best() else {
        return "Nothing that was tried gets it out, or could be shown to.".to_owned();
    };
    let total = plan.total.unwrap_or_default();
    let doubt = if plan.confirmed == Some(true) { "" } else { " (not confirmed)" };
    let ([first, .., last], Action::Shed) = (plan.steps(), plan.action) else {
        let action = if plan.action == Action::AddCapacity { "add " } else { "" };
        return format!("Shedding alone does not get it out, so {action}{}: {total} in all{doubt}.", plan.description);
    };
    let rate = Rate::computed(load.as_per_second() * first.admit().get());
    let end = if last.admit().get() < 1.0 {
        format!("{}, which is all that it can carry", last.admit())
    } else {
        "full load".to_owned()
    };
    let purging =
        recovery.plans.iter().find(|other| other.action == Action::PurgeAndShed && other.confirmed == Some(true));
    let quicker = purging.and_then(Plan::total).filter(|time| time.as_secs() < total.as_secs() / 5.0);
    let quicker = quicker.map_or(String::new(), |time| format!(" Purging the queues too cuts that to {time}."));
    let admit = first.admit();
    let hold = first.hold();
    format!("Admit {admit} ({rate}) for {hold}, then step up to {end}: {total} in all{doubt}.{quicker}")
}

impl Recovery {
    fn note(&mut self, text: String) {
        self.caveats.push(Caveat::new(CaveatKind::Note, text));
    }

    /// What could not be established.
    pub fn caveats(&self) -> &[String] {
        self.caveats.texts()
    }

    /// The same, each with its kind.
    pub fn typed_caveats(&self) -> &[Caveat] {
        self.caveats.all()
    }

    /// The plan to follow: the shallowest shedding that is nearly as quick as any or, if none works, the quickest action.
    pub fn best(&self) -> Option<&Plan> {
        self.plans.get(self.best?)
    }
}
