//! The assessment of a system by simulation, as `docs/systems.md` explains it.
//!
//! The system has to be healthy on a normal day, and to come back from every worst state of every service that the bounds
//! do not clear. The same trials at other loads give the thresholds. A trial that is undecided is never a pass.

mod descent;
pub(super) mod edge;
mod observe;
pub(super) mod rematch;
pub(super) mod sampling;
mod subject;
mod thresholds;

use std::sync::OnceLock;

use rayon::prelude::*;

use sampling::Care;
pub(super) use subject::trial_budget;
use subject::{Collapse, Recovery, Sample, Subject, affordable_share};

use super::{
    Assessment, Goal, Method, Stage, Verdict, Weakness,
    assessment::Trials,
    culprit::culprit,
    hints::Hints,
    laws::{Fullest, used_at_most_instances},
    stage::Listener,
};
use crate::{
    Model,
    engines::{
        fixed_point::{nominal, share_slower_than},
        sim::Limit,
        survey::{Caveat, CaveatKind, Interval, Snapshot, Survey},
    },
    model::WorstState,
    verdict::{
        check::Ordeal,
        lab::{BAD_MINUTE, Start, starts_at, starts_of_the_whole},
        reduce::{Bounds, slice},
    },
};

/// This many starts, or lists of them, are tried at a time, and the next know what they found. It is fixed, so that the
/// result does not depend on the number of cores.
const BATCH: usize = 2;
/// A bad minute is tried at the services that are likeliest to suffer: so many, or as many as these attempts allow.
const BAD_MINUTES: usize = 16;
const FOR_BAD_MINUTES: u64 = 4_000_000;

struct Search<'a> {
    model: &'a Model,
    idle: Snapshot,
    whole: Subject,
    /// By service, its slice. `None` where the whole will do.
    slices: Vec<OnceLock<Option<Subject>>>,
    /// As calls that leave a slice are answered.
    day: Snapshot,
    /// By service, the scale up to which the bounds clear it. Zero if they do not at the model's load.
    safe_up_to: Vec<f64>,
    /// By service, the scale up to which they do as long as no probe fails. It may be under 1.
    free_of_storms_up_to: OnceLock<Vec<f64>>,
    hints: Hints,
}

/// A bad state, and the starts that may lead to the same at a lower load, the one that did first.
struct Lead<'s> {
    collapse: Collapse<'s>,
    starts: Vec<Start>,
}

/// What the starts came to at one load.
#[derive(Default)]
struct Tried<'s> {
    leads: Vec<Lead<'s>>,
    recoveries: Vec<(Start, Recovery)>,
    undecided: Vec<(Start, Caveat)>,
}

pub(super) fn assess(model: &Model, goal: Goal<'_>, hints: Hints, listener: Listener<'_>) -> Assessment {
    listener(Stage::NormalDay);
    let idle = nominal(model);
    let mut found = Assessment::new(Survey::of_day(idle.clone(), idle.clone()), Method::Simulation, goal);
    found.coverage = vec![Method::Bound; idle.services.len()];
    if idle.requests == 0.0 {
        return found;
    } else if let Some(client) = hopeless_client(model) {
        let mut never = idle;
        never.let_down(client, 0.0);
        found.survey = Survey::of_day(never.clone(), never);
        found.coverage.fill(Method::Solver);
        return found;
    }
    let whole = Subject::new(model.clone(), &busiest(model, &idle), model, &idle);
    let NormalDay { state: day, took_luck } = match normal_day(model, &whole) {
        Ok(day) => day,
        Err(limit) => {
            found.survey.equilibria.clear();
            found.survey.doubts.push(Caveat::unfinished("a normal day", limit));
            found.coverage.fill(Method::Skipped);
            found.has_thresholds = false;
            return found;
        }
    };
    found.survey = Survey::of_day(idle.clone(), day.clone());
    let highest = if found.has_thresholds { edge::far(model) } else { 1.0 };
    let search = Search { hints, ..Search::new(model, whole, idle, day, highest) };
    search.run(&mut found, goal, listener);
    if took_luck && found.weak_points.is_empty() {
        let text = "one normal day in three was unhealthy by chance, though no trigger left it down";
        found.survey.doubts.push(Caveat::new(CaveatKind::Note, text));
    }
    found
}

/// The system at its own load, with no trigger.
struct NormalDay {
    state: Snapshot,
    /// Whether it is healthy only in two days of three.
    took_luck: bool,
}

fn normal_day(model: &Model, whole: &Subject) -> Result<NormalDay, Limit> {
    let first = whole.day(1.0, 0);
    if Fullest::of(model, 1.0).is_over_capacity() {
        let seen = first.unwrap_or_else(|_| whole.overloaded_day());
        return Ok(NormalDay { state: Snapshot { healthy: false, ..seen }, took_luck: false });
    }
    let first = first?;
    if first.healthy {
        return Ok(NormalDay { state: first, took_luck: false });
    }
    // Chance can tip a system that has a healthy state, so it is unhealthy only if one of two more days is too.
    let second = whole.day(1.0, 1)?;
    let last = if second.healthy { whole.day(1.0, 2)? } else { second };
    Ok(NormalDay { took_luck: last.healthy, state: last })
}

/// One whose every attempt takes longer than it waits. If it retries for ever, no simulation of that would end.
fn hopeless_client(model: &Model) -> Option<usize> {
    model.parts().clients.values().zip(&model.graph().sites).position(|(client, site)| {
        let call = &client.call;
        let is_needed = call.count.get() >= 1.0 && call.cache.is_none() && client.healthy.get() > 0.0;
        let work = model.service(site.to).work_for(call);
        is_needed && call.retries_for_ever() && share_slower_than(work, call.patience()) == 1.0
    })
}

impl<'a> Search<'a> {
    /// `highest` is the highest scale at which the bounds may clear a service.
    fn new(model: &'a Model, whole: Subject, idle: Snapshot, day: Snapshot, highest: f64) -> Self {
        Self {
            model,
            whole,
            slices: idle.services.iter().map(|_| OnceLock::new()).collect(),
            day: if day.healthy { day } else { idle.clone() },
            safe_up_to: Bounds::new(model).safe_up_to(highest),
            free_of_storms_up_to: OnceLock::new(),
            idle,
            hints: Hints::default(),
        }
    }

    fn run(&'a self, found: &mut Assessment, goal: Goal<'_>, listener: Listener<'_>) {
        for service in
            self.suspects(1.0).into_iter().filter(|&service| goal.asks_about(self.model.service_name(service)))
        {
            found.coverage[service] = Method::Simulation;
        }
        if !found.normal().healthy {
            return self.explain_overload(found, listener);
        }
        listener(Stage::WorstStates);
        let mut tried = Tried::default();
        self.try_worst_states(&mut tried, 1.0, goal);
        if matches!(goal, Goal::SecondOpinion | Goal::Everything) {
            let bad_minutes = self.bad_minutes(&tried.leads, found);
            tried.add(bad_minutes);
        }
        found.trials = Trials { bad_minute: found.trials.bad_minute.take(), ..tried.trials() };
        self.note_undecided(&tried, found);
        if found.has_thresholds && found.doubts.is_empty() {
            listener(Stage::Thresholds(if tried.leads.is_empty() { Verdict::Stable } else { Verdict::Vulnerable }));
            self.find_thresholds(tried, found);
        } else {
            found.has_thresholds = false;
            found.add_weak_points(tried.leads.iter().map(|lead| lead.weakness(Interval::solved(1.0))));
        }
        add_bad_states(found);
    }

    /// Says whether it is broken and, if not, what it can carry.
    fn explain_overload(&'a self, found: &mut Assessment, listener: Listener<'_>) {
        // If even that cannot be simulated, it is known all the same that this load is too much.
        if let Ok(calm) = self.whole.day(self.whole.idle_scale(self.full()), 0) {
            found.survey.idle.healthy = calm.healthy;
            for (idle, seen) in found.survey.idle.clients.iter_mut().zip(calm.clients) {
                idle.success = seen.success;
            }
        }
        if !found.idle.healthy {
            return;
        } else if found.has_thresholds {
            listener(Stage::Thresholds(Verdict::Overloaded));
            self.find_thresholds(Tried::default(), found);
        }
        let exit = found.tip.as_ref().map_or(Interval::solved(1.0), |tip| tip.scale);
        let overloaded = culprit(self.model, found.normal(), None);
        found.add_weak_points(overloaded.map(|service| Weakness { exit, ..Weakness::solved(service, 1.0) }));
    }

    /// Every service that gets load, the likeliest to stay down first.
    fn by_danger(&self) -> Vec<usize> {
        let mut services: Vec<usize> = (0..self.safe_up_to.len()).collect();
        let used = |service: usize| self.idle.services[service].offered();
        let is_safe = |service: usize| self.safe_up_to[service] >= 1.0;
        let exit = |service: usize| self.hints.exit_of(service).unwrap_or(f64::INFINITY);
        services.sort_by(|&a, &b| {
            is_safe(a).cmp(&is_safe(b)).then(exit(a).total_cmp(&exit(b))).then(used(b).total_cmp(&used(a)))
        });
        services
    }

    /// Those that the bounds do not clear.
    fn suspects(&self, scale: f64) -> Vec<usize> {
        self.by_danger().into_iter().filter(|&service| self.safe_up_to[service] < scale).collect()
    }

    /// The scale at which the busiest service would be fully used with no retries.
    fn full(&self) -> f64 {
        /// So that a system with no work at all has a finite one.
        const LEAST_USED: f64 = 1e-6;
        let services = 0..self.idle.services.len();
        services
            .map(|service| used_at_most_instances(self.model, &self.idle, service))
            .fold(LEAST_USED, f64::max)
            .recip()
    }

    /// The whole if it is quick to simulate, or the state is of the whole. Else the slice of the service.
    fn subject(&self, start: &Start) -> &Subject {
        let Some(service) = start.service_in(self.model) else {
            return &self.whole;
        };
        let sliced = self.slices[service].get_or_init(|| {
            (affordable_share(self.model, &self.idle) < 1.0).then_some(())?;
            let part = slice(self.model, service, &self.day, 1.0);
            let tested = part.parts().services.get_index_of(self.model.service_name(service))?;
            Some(Subject::new(part, &[tested], self.model, &self.idle))
        });
        sliced.as_ref().unwrap_or(&self.whole)
    }

    fn sample(&self, start: &Start, scale: f64, care: Care) -> Sample<'_> {
        self.subject(start).sample(start, scale, care)
    }

    /// A failure at one of the `known` weak points is no news, and so is not watched to its end.
    fn sample_for_news(&self, start: &Start, scale: f64, known: &[usize]) -> Sample<'_> {
        match (!known.is_empty()).then(|| self.sample(start, scale, Care::Glance)) {
            Some(Sample::Down(collapse)) if !known.contains(&collapse.culprit) => {
                self.sample(start, scale, Care::ByTheRule)
            }
            Some(glanced) => glanced,
            None => self.sample(start, scale, Care::ByTheRule),
        }
    }

    /// Tries the starts in turn, until one leaves it down.
    fn try_in_turn(&self, starts: &[Start], scale: f64, known: &[usize]) -> Tried<'_> {
        let mut tried = Tried::default();
        for (place, start) in starts.iter().enumerate() {
            match self.sample_for_news(start, scale, known) {
                Sample::NotApplicable => {}
                Sample::Recovered(recovery) => tried.recoveries.push((start.clone(), recovery)),
                Sample::Undecided(limit) => {
                    let what = start.service().unwrap_or("a surge or a scenario");
                    tried.undecided.push((start.clone(), Caveat::unfinished(what, limit)));
                }
                Sample::Down(collapse) => {
                    tried.leads.push(Lead { collapse: *collapse, starts: starts[place..].to_vec() });
                    break;
                }
            }
        }
        tried
    }

    /// Tries each list of starts by itself. With `stops`, only until it has been left down once.
    fn try_lists<'s>(&'s self, tried: &mut Tried<'s>, lists: &[Vec<Start>], scale: f64, stops: bool) {
        for batch in lists.chunks(BATCH) {
            if stops && !tried.leads.is_empty() {
                return;
            }
            let known: Vec<usize> = tried.leads.iter().map(|lead| lead.collapse.culprit).collect();
            let each: Vec<Tried<'_>> =
                batch.par_iter().with_max_len(1).map(|starts| self.try_in_turn(starts, scale, &known)).collect();
            for one in each {
                tried.add(one);
            }
        }
    }

    fn try_worst_states<'s>(&'s self, tried: &mut Tried<'s>, scale: f64, goal: Goal<'_>) {
        let asked = self
            .suspects(scale.max(1.0))
            .into_iter()
            .filter(|&service| goal.asks_about(self.model.service_name(service)));
        let mut lists: Vec<Vec<Start>> = asked.map(|service| starts_at(self.model, service)).collect();
        if matches!(goal, Goal::FullQueue(_)) {
            for starts in &mut lists {
                starts.retain(|start| matches!(start, Start::At(_, WorstState::FullQueue)));
            }
        }
        let is_of_the_whole = !matches!(goal, Goal::NormalDay | Goal::FullQueue(_) | Goal::Service(_));
        if is_of_the_whole {
            lists.push(starts_of_the_whole(self.model));
        }
        self.try_lists(tried, &lists, scale, !matches!(goal, Goal::WeakPoints | Goal::Everything));
        if is_of_the_whole && tried.leads.is_empty() {
            let together = Vec::from_iter(all_stuck_together(&tried.recoveries));
            tried.add(self.try_in_turn(&together, scale, &[]));
        }
    }

    /// A bad minute can refute a pass, and has no part in earning one. So one that cannot be followed only goes unreported.
    fn bad_minutes(&self, leads: &[Lead<'_>], found: &mut Assessment) -> Tried<'_> {
        let mut services = self.by_danger();
        services.retain(|&service| !self.model.service(service).only_passes_on());
        services.sort_by_key(|&service| leads.iter().all(|lead| lead.collapse.culprit != service));
        let mut attempts_left = self.model.allowance(FOR_BAD_MINUTES) as f64;
        let mut tried = Tried::default();
        let mut slowest: Option<(usize, f64)> = None;
        let mut is_undecided = false;
        for &service in services.iter().take(BAD_MINUTES) {
            let start = Start::BadMinute(self.model.service_name(service).to_owned());
            attempts_left -= BAD_MINUTE * self.subject(&start).attempts();
            if attempts_left < 0.0 {
                break;
            }
            let is_weak = leads.iter().any(|lead| lead.collapse.culprit == service);
            let time = match self.sample(&start, 1.0, if is_weak { Care::ByTheRule } else { Care::OneRun }) {
                Sample::Recovered(recovery) => {
                    let time = recovery.time;
                    tried.recoveries.push((start, recovery));
                    time
                }
                Sample::Down(collapse) => {
                    tried.leads.push(Lead { collapse: *collapse, starts: vec![start] });
                    slowest = Some((service, f64::INFINITY));
                    is_undecided = false;
                    break;
                }
                Sample::NotApplicable | Sample::Undecided(_) => {
                    is_undecided = true;
                    continue;
                }
            };
            if slowest.is_none_or(|(_, longest)| time > longest) {
                slowest = Some((service, time));
            }
        }
        let slowest = slowest.filter(|_| !is_undecided);
        found.trials.bad_minute = slowest.map(|(service, time)| (self.model.service_name(service).to_owned(), time));
        if slowest.is_none() && !services.is_empty() {
            let text = "a whole bad minute could not be followed within the effort allowed";
            found.survey.remarks.push(Caveat::new(CaveatKind::Effort, text));
        }
        tried
    }

    /// What is undecided leaves the verdict unknown, unless something else has left the system down.
    fn note_undecided(&self, tried: &Tried<'_>, found: &mut Assessment) {
        for (start, caveat) in &tried.undecided {
            if let Some(service) = start.service_in(self.model) {
                found.coverage[service] = Method::Skipped;
            }
            let list = if tried.leads.is_empty() { &mut found.survey.doubts } else { &mut found.survey.remarks };
            list.push(caveat.clone());
        }
    }
}

/// Services that each stay stuck and fail too few requests to matter may still leave it down together.
fn all_stuck_together(recoveries: &[(Start, Recovery)]) -> Option<Start> {
    let stuck = recoveries.iter().filter(|(_, recovery)| !recovery.is_at_rest).filter_map(|(start, _)| start.service());
    let services = indexmap::IndexSet::<&str>::from_iter(stuck);
    (services.len() > 1).then(|| Start::AllFull(services.into_iter().map(str::to_owned).collect()))
}

/// That of the weakest point and, if another is plainly worse, that one too.
fn add_bad_states(found: &mut Assessment) {
    const PLAINLY: f64 = 0.05;
    let states = || found.weak_points.iter().filter_map(|weak| weak.state.as_ref());
    let Some(weakest) = states().next().cloned() else { return };
    let worst = states().min_by(|a, b| a.success().total_cmp(&b.success()));
    let worse = worst.filter(|worst| worst.success() < weakest.success() - PLAINLY).cloned();
    for state in [weakest].into_iter().chain(worse) {
        found.survey.add_bad_state(state);
    }
}

impl Lead<'_> {
    fn weakness(&self, exit: Interval) -> Weakness {
        let Collapse { culprit, state, cause, .. } = &self.collapse;
        let causes = Vec::from_iter(cause.clone());
        Weakness { service: *culprit, exit, causes, state: Some(state.clone()), ordeal: self.ordeal() }
    }

    fn ordeal(&self) -> Ordeal {
        Ordeal::Trouble { start: self.starts[0].clone(), scale: self.collapse.scale }
    }
}

impl Tried<'_> {
    fn add(&mut self, other: Self) {
        self.leads.extend(other.leads);
        self.recoveries.extend(other.recoveries);
        self.undecided.extend(other.undecided);
    }

    fn trials(&self) -> Trials {
        let recoveries = || self.recoveries.iter().map(|(_, recovery)| recovery);
        let slowest = recoveries().rev().max_by(|a, b| a.time.total_cmp(&b.time));
        Trials {
            states: self.recoveries.len(),
            runs: recoveries().map(|recovery| recovery.runs).sum(),
            slowest: slowest.and_then(|recovery| Some((recovery.time, recovery.trigger.clone()?))),
            thinning: recoveries().map(|recovery| recovery.thinning).reduce(f64::max),
            ..Trials::default()
        }
    }
}

/// The few services that decide the tip load.
pub(crate) fn busiest(model: &Model, idle: &Snapshot) -> Vec<usize> {
    /// One with this share of the busiest's utilisation may tip first, if its calls or its work vary more.
    const NEARLY_AS_BUSY: f64 = 0.8;
    /// Each limits how far the model can be thinned.
    const MOST: usize = 8;
    let used = |service: usize| used_at_most_instances(model, idle, service);
    let mut services: Vec<usize> = (0..idle.services.len()).collect();
    services.sort_by(|&a, &b| used(b).total_cmp(&used(a)));
    let most = used(services[0]);
    services.into_iter().take_while(|&service| used(service) >= NEARLY_AS_BUSY * most).take(MOST).collect()
}
