//! The tip and the exit load: the normal day and the worst states again, at other loads.

use indexmap::IndexMap;
use rayon::prelude::*;

use super::{
    Lead, Search, Tried,
    descent::Descent,
    edge::{BY_CHANCE, CLOSE, Edge, Shown, far},
    sampling::Care,
    subject::{Recovery, Sample},
};
use crate::{
    base::units::Rate,
    engines::survey::{Caveat, CaveatKind, Interval, Snapshot, Threshold},
    verdict::{
        check::{Assessment, Goal, Weakness, laws},
        lab::{Start, starts_at, starts_of_the_whole},
    },
};

/// Above the model's load, only the foremost states are tried if the whole has so many attempts a second after thinning.
/// The answer then says that it probably holds up to its exit load, and a tip that is far off is only a lower bound.
const TOO_BUSY: f64 = 4000.0;
/// The search for the tip gives up outside these factors on the load that would fill the busiest service.
const TIP_REACH: [f64; 2] = [1e-3, 30.0];

impl<'s> Search<'s> {
    /// `tried` is what the starts came to at the model's load.
    pub(super) fn find_thresholds(&'s self, tried: Tried<'s>, found: &mut Assessment) {
        let is_healthy = found.normal().healthy;
        let Tried { leads, undecided, recoveries } = tried;
        let (tip, lowest) =
            rayon::join(|| self.tip(is_healthy), || self.lowest_exit(leads, undecided, &recoveries, found));
        // Right under the tip a backlog hardly drains.
        let top = (tip.passed / CLOSE.sqrt()).min(far(self.model));
        let is_far_off = tip.passed >= self.enough_for_the_tip();
        let is_found = is_far_off || tip.unproven.is_finite();
        let tip = if is_far_off { Interval::at_least(far(self.model) / BY_CHANCE) } else { tip.interval() };
        let (exit, state_above) = if !is_healthy {
            (self.exit_when_overloaded(tip, top, found), None)
        } else if let Some(lowest) = lowest {
            (lowest, None)
        } else {
            self.exit_when_stable(tip, top, recoveries, found)
        };
        let failing = state_above.or(found.stuck().cloned()).unwrap_or_else(|| found.normal().clone());
        found.survey.tip = is_found.then(|| self.threshold(tip, &failing));
        found.survey.exit = Some(self.threshold(exit, &failing));
        for (name, interval) in [("exit", exit), ("tip", tip)] {
            if interval.is_cut_short {
                let text = format!("the {name} load is only a lower bound, because its search reached a limit");
                found.survey.remarks.push(Caveat::new(CaveatKind::Effort, text));
            }
        }
    }

    fn threshold(&self, scale: Interval, failing: &Snapshot) -> Threshold {
        Threshold { scale, load: laws::load_at(self.model, scale.estimate), failing: failing.clone() }
    }

    /// The scale from which a lower bound will do. A day on which a busy system fails is the costliest run of all.
    fn enough_for_the_tip(&self) -> f64 {
        if self.whole.attempts() < TOO_BUSY { f64::INFINITY } else { CLOSE * far(self.model) }
    }

    fn tip(&self, is_healthy: bool) -> Edge {
        let capacity = laws::capacity(self.model).unwrap_or(f64::INFINITY);
        let mut edge = if is_healthy { Edge::between(1.0, capacity) } else { Edge::between(0.0, capacity.min(1.0)) };
        let most = (TIP_REACH[1] * self.full()).max(1.0).min(self.enough_for_the_tip());
        let reach = [TIP_REACH[0] * self.full().min(1.0), most];
        edge.narrow(self.hints.tip.unwrap_or(self.full()), reach, |scale| match self.whole.day(scale, 0) {
            Ok(day) if day.healthy => Shown::Holds,
            Ok(_) => Shown::Fails,
            Err(_) => Shown::Undecided,
        });
        edge
    }

    /// The worst states are tried at `top`, the most that it can carry.
    fn exit_when_overloaded(&'s self, tip: Interval, top: f64, found: &mut Assessment) -> Interval {
        if top == 0.0 {
            return tip;
        }
        let mut tried = Tried::default();
        self.try_worst_states(&mut tried, top, Goal::Everything);
        if !tried.leads.is_empty() {
            return self
                .lowest_exit(tried.leads, tried.undecided, &tried.recoveries, found)
                .map_or(tip, |lowest| lowest.min(tip));
        }
        let mut descent = Descent::from_top(self, top, 0.0);
        descent.try_starts(tried.undecided.into_iter().map(|(start, _)| start).collect());
        descent.try_lighter_loads(&tried.recoveries);
        found.add_weak_points(descent.weakest(descent.interval()));
        if descent.edge.unproven.is_finite() { descent.interval().min(tip) } else { tip }
    }

    /// Notes the weak point of each bad state, with its own exit load. Gives the lowest, if there is any.
    fn lowest_exit(
        &'s self,
        mut leads: Vec<Lead<'s>>,
        undecided: Vec<(Start, Caveat)>,
        recoveries: &[(Start, Recovery)],
        found: &mut Assessment,
    ) -> Option<Interval> {
        // A start that was undecided has to pass under the exit load too.
        leads.first_mut()?.starts.extend(undecided.into_iter().map(|(start, _)| start));
        let mut by_culprit = IndexMap::<usize, Vec<Lead<'_>>>::new();
        for lead in leads {
            by_culprit.entry(lead.collapse.culprit).or_default().push(lead);
        }
        let alike: Vec<Vec<Lead<'_>>> = by_culprit.into_values().collect();
        let mut weak: Vec<Weakness> = alike.par_iter().with_max_len(1).map(|leads| self.weak_point(leads)).collect();
        let mut lowest = weak.iter().map(|weak| weak.exit).reduce(Interval::min)?;

        let mut descent = Descent::from_top(self, lowest.estimate, 0.0);
        descent.try_lighter_loads(recoveries);
        if descent.edge.unproven.is_finite() {
            lowest = descent.interval().min(lowest);
            weak.extend(descent.weakest(lowest));
        }
        found.add_weak_points(weak);
        Some(lowest)
    }

    /// Under its exit load, shedding ends the first of these collapses, and none of their starts brings another.
    fn weak_point(&'s self, leads: &[Lead<'s>]) -> Weakness {
        let first = &leads[0];
        let mut descent = Descent::from_collapse(self, first);
        let recoveries = descent.try_starts(leads.iter().flat_map(|lead| lead.starts.clone()).collect());
        descent.try_lighter_loads(&recoveries);
        let mut weak = descent.weakness(first, descent.interval());
        let others = descent.lowest.iter().chain(&leads[1..]);
        weak.causes.extend(others.filter_map(|lead| lead.collapse.cause.clone()));
        weak
    }

    /// How far above its load a system that seems stable comes back, up to `top`, and the bad state that ends that. Such
    /// a state may yet last at the load itself, at which the `recoveries` were seen.
    fn exit_when_stable(
        &'s self,
        tip: Interval,
        top: f64,
        mut recoveries: Vec<(Start, Recovery)>,
        found: &mut Assessment,
    ) -> (Interval, Option<Snapshot>) {
        let mut descent = Descent::from_top(self, top.max(1.0), 1.0);
        if top > 1.0 {
            recoveries.extend(descent.try_starts(self.starts_above_the_load(top, found)));
        }
        let has_passed_the_load = descent.edge.failed > 1.0;
        let stuck_at = descent.try_lighter_loads(&recoveries);
        if let Some(scale) = stuck_at.filter(|&scale| has_passed_the_load && scale < 1.0) {
            found.survey.doubts.push(self.saved_by_its_load(scale));
        }
        self.confirm_at_the_load(&mut descent, found);

        let exit = match descent.edge.unproven.is_finite() {
            true => descent.interval(),
            false if top < far(self.model) => tip,
            false => Interval::at_least(top / BY_CHANCE),
        };
        found.nearest = descent.weakest(exit);
        if descent.edge.failed <= 1.0 {
            found.add_weak_points(descent.weakest(exit));
        } else if descent.edge.passed < 1.0 || (exit.is_cut_short && exit.estimate <= 1.0) {
            let text = "a collapse from another load could not be followed within the effort allowed, and may last";
            found.survey.doubts.push(Caveat::new(CaveatKind::Effort, text));
        }
        (exit, descent.lowest.map(|lead| lead.collapse.state))
    }

    fn starts_above_the_load(&self, top: f64, found: &mut Assessment) -> Vec<Start> {
        let of_services = self.suspects(top).into_iter().flat_map(|service| starts_at(self.model, service));
        let is_worth_it = |start: &Start| start.is_foremost() || self.whole.attempts() < TOO_BUSY;
        let (starts, left_out): (Vec<Start>, Vec<Start>) =
            of_services.chain(starts_of_the_whole(self.model)).partition(is_worth_it);
        found.survey.may_exit_lower = !left_out.is_empty();
        starts
    }

    /// If the model's load is within the interval, the state that sets that gets the most runs at the load itself.
    fn confirm_at_the_load(&'s self, descent: &mut Descent<'s>, found: &mut Assessment) {
        let is_near = descent.edge.unproven > 1.0 && descent.edge.interval().contains(1.0);
        let Some(lead) = descent.lowest.as_ref().filter(|_| is_near) else { return };
        let sample = if self.can_shed_from(lead.collapse.scale) {
            lead.collapse.shed_to(1.0, Care::Utmost)
        } else {
            self.sample(&lead.starts[0], 1.0, Care::Utmost)
        };
        match sample {
            Sample::Down(collapse) => {
                let lead = Lead { collapse: *collapse, starts: lead.starts.clone() };
                *descent = Descent::from_collapse(self, &lead);
                descent.lowest.get_or_insert(lead);
            }
            Sample::Undecided(limit) => {
                found.survey.doubts.push(Caveat::unfinished("a collapse at a slightly higher load", limit));
            }
            Sample::NotApplicable | Sample::Recovered(_) => {
                descent.edge.note(descent.edge.passed.max(1.0), Shown::Holds);
            }
        }
    }

    fn saved_by_its_load(&self, stuck_at: f64) -> Caveat {
        let load = Rate::computed(laws::load_at(self.model, stuck_at));
        let text = format!(
            "it stays down at a lighter load, {load}, and comes back at this one only because a restart or a breaker \
             cuts the failure short. Check it at that load"
        );
        Caveat::new(CaveatKind::Note, text)
    }
}
