//! The tip and the exit load: the normal day and the worst states again, at other loads.

use indexmap::IndexMap;
use rayon::prelude::*;

use super::{
    BATCH, Lead, Pass, Search, all_stuck_together,
    edge::{BY_CHANCE, CLOSE, Edge, Shown},
    sampling::Care,
    subject::{Recovery, Sample},
};
use crate::{
    check::{Assessment, Goal, Weakness, laws},
    lab::{Luck, Start, starts_at, starts_of_the_whole},
    model::{Model, Requirement, WorstState},
    survey::{Caveat, CaveatKind, Interval, Snapshot, Threshold},
    units::Rate,
};

/// Above this many times the load, it is enough to know that the exit load is there somewhere.
const FAR: f64 = 2.0;
/// Above the model's load, only the foremost states are tried if the whole has so many attempts a second after thinning.
/// The answer then says that it probably holds up to its exit load.
const TOO_BUSY: f64 = 4000.0;
/// The search for the tip gives up outside these factors on the load that would fill the busiest service.
const TIP_REACH: [f64; 2] = [1e-3, 30.0];
/// A system that stays down at this share of the load at which it was tipped is taken to stay down at any.
const NEXT_TO_NONE: f64 = 0.02;
/// A full queue that only a restart or a breaker ended is tried at lighter loads: each this factor under the last, down
/// to this share of the model's load.
const LIGHTER: f64 = 1.3;
const LIGHTEST: f64 = 0.2;

/// The highest scale at which worst states are tried: enough for an interval that starts far off, or at what is required.
pub(super) fn far(model: &Model) -> f64 {
    let required = model.requirements().iter().filter_map(|requirement| match requirement {
        Requirement::ExitLoadAtLeast(share) => Some(share.get()),
        _ => None,
    });
    BY_CHANCE * required.fold(FAR, f64::max)
}

/// The search for an exit load.
struct Descent<'s> {
    edge: Edge,
    /// The bad state at the lowest load so far.
    lowest: Option<Lead<'s>>,
    /// The scale under which it does not look.
    least: f64,
}

impl Descent<'_> {
    /// From a scale at which it is down, or from the highest that is to be tried.
    fn new(edge: Edge) -> Self {
        Self { edge, lowest: None, least: NEXT_TO_NONE * edge.unproven.min(1.0) }
    }

    /// Where the drift of the last collapse changes sign inside the interval, that is the better estimate.
    fn interval(&self) -> Interval {
        let interval = self.edge.interval();
        let root = self.lowest.as_ref().and_then(|lead| lead.collapse.drift_ends_at());
        let fits_the_verdict = |root: f64| (root < 1.0) == (interval.estimate < 1.0);
        match root.filter(|&root| {
            interval.holds(root) && fits_the_verdict(root) && interval.low > 0.0 && !interval.is_lower_bound()
        }) {
            Some(estimate) => Interval { estimate, ..interval },
            None => interval,
        }
    }
}

impl Sample<'_> {
    fn shown(&self) -> Shown {
        match self {
            Self::NotApplicable | Self::Recovered(_) => Shown::Holds,
            Self::Down(_) => Shown::Fails,
            Self::Undecided(_) => Shown::Undecided,
        }
    }
}

impl Search<'_> {
    /// `pass` is what the starts came to at the model's load.
    pub(super) fn find_thresholds<'s>(&'s self, pass: Pass<'s>, found: &mut Assessment) {
        let is_healthy = found.normal().healthy;
        let tip = self.tip(is_healthy);
        // Right under the tip a backlog hardly drains.
        let top = (tip.holds / CLOSE.sqrt()).min(far(self.model));
        let mut exit = tip.interval();
        let mut failing = None;
        if !is_healthy && top > 0.0 {
            let mut pass = Pass::default();
            self.try_worst_states(&mut pass, top, Goal::Everything);
            if pass.leads.is_empty() && !pass.undecided.is_empty() {
                exit = Interval { low: 0.0, is_cut_short: true, ..exit };
            }
            exit = self.follow(pass, found).map_or(exit, |lowest| lowest.min(exit));
        } else if let Some(lowest) = self.follow(pass, found) {
            exit = lowest;
        } else if top > 1.0 {
            let descent = self.room_above(top, found);
            failing = descent.lowest.as_ref().map(|lead| lead.collapse.state.clone());
            exit = match descent.edge.unproven.is_finite() {
                true => descent.interval(),
                false if top < far(self.model) => Interval { low: top / BY_CHANCE, ..exit },
                false => Interval::at_least(top / BY_CHANCE),
            };
            found.add_weak_points(descent.lowest.filter(|_| descent.edge.fails <= 1.0).map(|lead| lead.weakness(exit)));
        }
        if exit.is_cut_short && exit.estimate <= 1.0 && is_healthy && found.weak_points.is_empty() {
            let text =
                "no load above this one could be judged within the effort allowed, and a collapse from there may last";
            found.survey.doubts.push(Caveat::new(CaveatKind::Effort, text));
        }
        let failing = failing.or(found.stuck().cloned()).unwrap_or_else(|| found.normal().clone());
        found.survey.tip = tip.unproven.is_finite().then(|| self.threshold(tip.interval(), &failing));
        found.survey.exit = Some(self.threshold(exit, &failing));
        for (name, interval) in [("exit", exit), ("tip", tip.interval())] {
            if interval.is_cut_short {
                let text = format!("the {name} load is only a lower bound, because its search reached a limit");
                found.survey.remarks.push(Caveat::new(CaveatKind::Effort, text));
            }
        }
    }

    fn threshold(&self, scale: Interval, failing: &Snapshot) -> Threshold {
        Threshold { scale, load: laws::load_at(self.model, scale.estimate), failing: failing.clone() }
    }

    fn tip(&self, is_healthy: bool) -> Edge {
        let capacity = laws::capacity(self.model).unwrap_or(f64::INFINITY);
        let mut edge = if is_healthy { Edge::between(1.0, capacity) } else { Edge::between(0.0, capacity.min(1.0)) };
        let reach = [TIP_REACH[0] * self.full().min(1.0), (TIP_REACH[1] * self.full()).max(1.0)];
        edge.narrow(self.full(), reach, |scale| match self.whole.day(scale, 0) {
            Ok(day) if day.healthy => Shown::Holds,
            Ok(_) => Shown::Fails,
            Err(_) => Shown::Undecided,
        });
        edge
    }

    /// Notes the weak point of each bad state, with its own exit load. Gives the lowest, if there is any.
    fn follow<'s>(&'s self, pass: Pass<'s>, found: &mut Assessment) -> Option<Interval> {
        let Pass { mut leads, undecided, .. } = pass;
        // A start that was undecided has to pass under the exit load too.
        leads.first_mut()?.starts.extend(undecided.into_iter().map(|(start, _)| start));
        let mut by_culprit = IndexMap::<usize, Vec<Lead<'_>>>::new();
        for lead in leads {
            by_culprit.entry(lead.collapse.culprit).or_default().push(lead);
        }
        let alike: Vec<Vec<Lead<'_>>> = by_culprit.into_values().collect();
        let weak: Vec<Weakness> = alike.par_iter().with_max_len(1).map(|leads| self.weak_point(leads)).collect();
        let lowest = weak.iter().map(|weak| weak.exit).reduce(Interval::min);
        found.add_weak_points(weak);
        lowest
    }

    /// Under its exit load, shedding ends the first of these collapses, and none of their starts brings another.
    fn weak_point(&self, leads: &[Lead<'_>]) -> Weakness {
        let first = &leads[0];
        let mut descent = Descent::new(Edge::between(0.0, first.collapse.scale));
        self.shed(&mut descent, first);
        let recoveries = self.lower(&mut descent, leads.iter().flat_map(|lead| lead.starts.clone()).collect(), 0.0);
        if let Some(lead) = self.stuck_under_less_load(&recoveries, descent.edge.holds) {
            self.descend(&mut descent, lead, 0.0);
        }
        let mut weak = first.weakness(descent.interval());
        let others = descent.lowest.iter().chain(&leads[1..]);
        weak.causes.extend(others.filter_map(|lead| lead.collapse.cause.clone()));
        weak
    }

    /// How far above its load a system that seems stable comes back, up to `top`. A bad state from there may yet last at
    /// the load itself.
    fn room_above(&self, top: f64, found: &mut Assessment) -> Descent<'_> {
        let of_services = self.suspects(top).into_iter().flat_map(|service| starts_at(self.model, service));
        let mut descent = Descent::new(Edge::between(top, f64::INFINITY));
        let is_worth_it = |start: &Start| start.is_foremost() || self.whole.attempts() < TOO_BUSY;
        let (starts, left_out): (Vec<Start>, Vec<Start>) =
            of_services.chain(starts_of_the_whole(self.model)).partition(is_worth_it);
        found.survey.may_exit_lower = !left_out.is_empty();
        let recoveries = self.lower(&mut descent, starts, 1.0);
        let seems_stable = descent.edge.fails > 1.0;
        if let Some(lead) = self.stuck_under_less_load(&recoveries, descent.edge.holds) {
            if seems_stable && lead.collapse.scale < 1.0 {
                found.survey.doubts.push(self.saved_by_its_load(lead.collapse.scale));
            }
            self.descend(&mut descent, lead, 1.0);
        }
        let is_near = descent.edge.fails > 1.0 && descent.edge.interval().holds(1.0);
        let Some(lead) = descent.lowest.take_if(|_| is_near) else { return descent };
        // So near the exit load one run is no evidence, so the state that sets it gets every run at the load itself.
        let sample = match self.can_shed(&lead) {
            true => lead.collapse.shed_to(1.0, Care::Utmost),
            false => self.sample(&lead.starts[0], 1.0, Care::Utmost),
        };
        match sample {
            Sample::Down(collapse) => {
                let lead = Lead { collapse: *collapse, starts: lead.starts };
                descent.edge = Edge::between(0.0, 1.0);
                self.shed(&mut descent, &lead);
                descent.lowest.get_or_insert(lead);
                return descent;
            }
            Sample::Undecided(limit) => {
                found.survey.doubts.push(Caveat::unfinished("a collapse at a slightly higher load", limit))
            }
            Sample::NotApplicable | Sample::Recovered(_) => {
                descent.edge.note(descent.edge.holds.max(1.0), Shown::Holds)
            }
        }
        Descent { lowest: Some(lead), ..descent }
    }

    /// Tries each start at the highest load that has passed so far, and lowers the edge wherever one does not pass. They
    /// are known to pass at `floor`, unless that is zero. Gives the recoveries that it saw.
    fn lower<'s>(&'s self, descent: &mut Descent<'s>, mut pending: Vec<Start>, floor: f64) -> Vec<(Start, Recovery)> {
        let mut recoveries = Vec::new();
        let mut has_tried_them_together = false;
        while !pending.is_empty() && descent.edge.holds > floor {
            let scale = descent.edge.holds;
            let batch: Vec<Start> = pending.drain(..BATCH.min(pending.len())).collect();
            let samples: Vec<Sample<'_>> =
                batch.par_iter().map(|start| self.sample_unless_safe(start, scale)).collect();
            for (start, sample) in batch.into_iter().zip(samples) {
                match sample {
                    Sample::NotApplicable => continue,
                    Sample::Recovered(recovery) => {
                        recoveries.push((start, recovery));
                        continue;
                    }
                    // Another of its batch has lowered the edge.
                    _ if descent.edge.holds < scale => {}
                    Sample::Down(collapse) => {
                        self.descend(descent, Lead { collapse: *collapse, starts: vec![start.clone()] }, floor)
                    }
                    Sample::Undecided(_) => {
                        descent.edge.reopen(floor, Shown::Undecided);
                        let earlier = descent.lowest.take();
                        self.start_again(descent, &start);
                        match descent.lowest.take() {
                            Some(lead) => self.descend(descent, lead, floor),
                            None => descent.lowest = earlier,
                        }
                        continue;
                    }
                }
                // At the lower load it may lead to another bad state.
                pending.insert(0, start);
            }
            if pending.is_empty() && !has_tried_them_together {
                pending.extend(all_stuck_together(&recoveries));
                has_tried_them_together = true;
            }
        }
        recoveries
    }

    /// More load is not always worse. It can fail a probe or open a breaker, and so end a retry storm that lasts under
    /// less. So a recovery in which something switched says nothing of the loads under `passed`, and they are tried.
    fn stuck_under_less_load(&self, recoveries: &[(Start, Recovery)], passed: f64) -> Option<Lead<'_>> {
        let mut rescued: Vec<&Start> = recoveries
            .iter()
            .filter(|(start, recovery)| {
                matches!(start, Start::At(_, WorstState::FullQueue)) && recovery.luck > Luck::None
            })
            .map(|(start, _)| start)
            .collect();
        let mut scale = passed / LIGHTER;
        while scale > LIGHTEST && !rescued.is_empty() {
            let samples: Vec<Sample<'_>> = rescued.par_iter().map(|start| self.sample_briefly(start, scale)).collect();
            for (start, sample) in std::mem::take(&mut rescued).into_iter().zip(samples) {
                match sample {
                    Sample::Down(collapse) => return Some(Lead { collapse: *collapse, starts: vec![start.clone()] }),
                    Sample::Recovered(Recovery { luck: Luck::None, .. }) | Sample::NotApplicable => {}
                    Sample::Recovered(_) | Sample::Undecided(_) => rescued.push(start),
                }
            }
            scale /= LIGHTER;
        }
        None
    }

    /// One run and, if that stays down, as many as the rule asks for.
    fn sample_briefly(&self, start: &Start, scale: f64) -> Sample<'_> {
        match self.sample(start, scale, Care::OneRun) {
            Sample::Down(_) => self.sample(start, scale, Care::ByTheRule),
            other => other,
        }
    }

    fn saved_by_its_load(&self, stuck_at: f64) -> Caveat {
        let load = Rate::computed(laws::load_at(self.model, stuck_at));
        let text = format!(
            "it comes back at this load only because a restart or a breaker cuts the failure short. At {load} none does, \
             and it stays down: check it at that load"
        );
        Caveat::new(CaveatKind::Note, text)
    }

    fn sample_unless_safe(&self, start: &Start, scale: f64) -> Sample<'_> {
        let is_safe = |service: usize| self.safe_up_to[service] >= scale.max(1.0);
        let is_cleared = matches!(start, Start::At(..)) && start.service_in(self.model).is_some_and(is_safe);
        if is_cleared { Sample::NotApplicable } else { self.sample(start, scale, Care::ByTheRule) }
    }

    /// Moves the edge down from a bad state to where that ends.
    fn descend<'s>(&'s self, descent: &mut Descent<'s>, lead: Lead<'s>, floor: f64) {
        descent.lowest = None;
        if self.can_shed(&lead) {
            descent.edge = Edge::between(0.0, lead.collapse.scale);
            self.shed(descent, &lead);
        } else {
            descent.edge = Edge::between(floor, lead.collapse.scale);
            self.start_again(descent, &lead.starts[0]);
        }
        descent.lowest.get_or_insert(lead);
    }

    /// More users than the model has may stay stuck in the system, so that shedding them would not give this model.
    fn can_shed(&self, lead: &Lead<'_>) -> bool {
        lead.collapse.scale <= 1.0 || self.model.parts().clients.values().all(|client| client.load.get_rate().is_some())
    }

    /// Narrows the edge by cutting the load on a collapsed system.
    fn shed<'s>(&'s self, descent: &mut Descent<'s>, lead: &Lead<'s>) {
        // A deadlock, or a pile of calls that retry for ever, lasts at any load, which one trial shows.
        let least = descent.least;
        if lead.collapse.scale <= least || lead.collapse.shed_to(least, Care::OneRun).shown() == Shown::Fails {
            return descent.edge.note(least, Shown::Fails);
        }
        // With no drift to go by it starts low, since a run that stays down costs many that come back.
        let guess = lead.collapse.drift_ends_at().unwrap_or(lead.collapse.scale / 2.0);
        narrow(descent, &lead.starts[0], guess, |scale, care| lead.collapse.shed_to(scale, care));
    }

    /// Narrows it by the same start at other loads.
    fn start_again<'s>(&'s self, descent: &mut Descent<'s>, start: &Start) {
        narrow(descent, start, descent.edge.unproven, |scale, care| self.sample(start, scale, care));
    }
}

/// Single runs find the edge. Where luck had a say in the last that passed, the sampling rule then has to bear it out.
fn narrow<'s>(descent: &mut Descent<'s>, start: &Start, guess: f64, sample_at: impl Fn(f64, Care) -> Sample<'s>) {
    let Descent { edge, lowest, least } = descent;
    let floor = edge.holds;
    let reach = [least.min(edge.unproven), edge.unproven];
    let mut luck = Luck::None;
    let mut show = |scale: f64, care: Care, luck: &mut Luck| {
        let sample = sample_at(scale, care);
        let shown = sample.shown();
        match sample {
            Sample::Down(collapse) => *lowest = Some(Lead { collapse: *collapse, starts: vec![start.clone()] }),
            Sample::Recovered(recovery) => *luck = recovery.luck,
            Sample::NotApplicable | Sample::Undecided(_) => {}
        }
        shown
    };
    edge.narrow(guess, reach, |scale| show(scale, Care::OneRun, &mut luck));
    let passed = edge.holds;
    if luck > Luck::None
        && passed > floor
        && let shown @ (Shown::Fails | Shown::Undecided) = show(passed, Care::ByTheRule, &mut luck)
    {
        edge.reopen(floor, shown);
        edge.narrow(passed, reach, |scale| show(scale, Care::ByTheRule, &mut luck));
    }
}
