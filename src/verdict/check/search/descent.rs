//! The way down from a load that is too high to one under which every state is left again.

use rayon::prelude::*;

use super::{
    BATCH, Lead, Search, all_stuck_together,
    edge::{CLOSE, Edge, Shown, far},
    sampling::Care,
    subject::{Recovery, Sample},
};
use crate::{
    engines::survey::Interval,
    model::WorstState,
    verdict::{
        check::{Ordeal, Weakness},
        lab::{Luck, Start},
        reduce::free_of_storms_up_to,
    },
};

/// A system that stays down at this share of the load at which it was tipped is taken to stay down at any.
const NEXT_TO_NONE: f64 = 0.02;
/// A full queue that only a restart or a breaker ended is tried at lighter loads: each this factor under the last, down
/// to this share of the model's load.
const LIGHTER: f64 = 1.3;
const LIGHTEST: f64 = 0.2;
/// The loads at which a storm lasts and trips nothing can be few. They begin at about the solver's exit load, so those are
/// tried first: from this factor on it, in steps of this factor.
const NEAR_THE_EXIT: f64 = 0.96;
const SMALL_STEP: f64 = 1.007;
/// Chance ends most storms there. These runs miss one that lasts in a quarter of them once in 300.
const RUNS_NEAR_THE_EXIT: usize = 20;

/// The search for one exit load.
pub(super) struct Descent<'s> {
    search: &'s Search<'s>,
    pub edge: Edge,
    /// The bad state at the lowest load so far.
    pub lowest: Option<Lead<'s>>,
    /// What the edge was last moved down for.
    ordeal: Ordeal,
    /// The scale at which every start is known to pass, or zero.
    floor: f64,
    /// The scale under which it does not look.
    least: f64,
}

impl<'s> Descent<'s> {
    /// From the highest scale that is to be tried. Every start is known to pass at `floor`, unless that is zero.
    pub fn from_top(search: &'s Search<'s>, top: f64, floor: f64) -> Self {
        let edge = Edge::between(top, f64::INFINITY);
        Self { search, edge, lowest: None, ordeal: Ordeal::NormalDay, floor, least: NEXT_TO_NONE * top.min(1.0) }
    }

    /// Down to where shedding ends this collapse.
    pub fn from_collapse(search: &'s Search<'s>, lead: &Lead<'s>) -> Self {
        let mut descent = Self::from_top(search, lead.collapse.scale, 0.0);
        descent.ordeal = lead.ordeal();
        descent.shed(lead);
        descent
    }

    /// Where the drift of the last collapse changes sign inside the interval, that is the better estimate.
    pub fn interval(&self) -> Interval {
        let interval = self.edge.interval();
        let is_bracketed = interval.low > 0.0 && !interval.is_lower_bound() && self.edge.unproven == self.edge.failed;
        let fits_the_verdict = |root: f64| (root < 1.0) == (interval.estimate < 1.0);
        let root = self.lowest.as_ref().and_then(|lead| lead.collapse.drift_ends_at());
        match root.filter(|&root| is_bracketed && interval.contains(root) && fits_the_verdict(root)) {
            Some(estimate) => Interval { estimate, ..interval },
            None => interval,
        }
    }

    /// The weak point of a bad state that this descent began with or met.
    pub fn weakness(&self, lead: &Lead<'_>, exit: Interval) -> Weakness {
        Weakness { ordeal: self.ordeal.clone(), ..lead.weakness(exit) }
    }

    /// That of the lowest, if there was any.
    pub fn weakest(&self, exit: Interval) -> Option<Weakness> {
        self.lowest.as_ref().map(|lead| self.weakness(lead, exit))
    }

    /// Tries each start at the highest load that has passed so far, and lowers the edge wherever one does not pass.
    /// Gives the recoveries that it saw.
    pub fn try_starts(&mut self, mut pending: Vec<Start>) -> Vec<(Start, Recovery)> {
        let search = self.search;
        let mut recoveries = Vec::new();
        let mut has_tried_them_together = false;
        while !pending.is_empty() && self.edge.passed > self.floor {
            let scale = self.edge.passed;
            let batch: Vec<Start> = pending.drain(..BATCH.min(pending.len())).collect();
            let samples: Vec<Sample<'s>> =
                batch.par_iter().map(|start| search.sample_unless_safe(start, scale)).collect();
            for (start, sample) in batch.into_iter().zip(samples) {
                match sample {
                    Sample::NotApplicable => {}
                    Sample::Recovered(recovery) => recoveries.push((start, recovery)),
                    Sample::Down(_) | Sample::Undecided(_) => {
                        // Unless another of its batch has lowered the edge already.
                        if self.edge.passed == scale {
                            self.go_under(&start, scale, sample);
                        }
                        // At the lower load it may lead to another bad state.
                        pending.insert(0, start);
                    }
                }
            }
            if pending.is_empty() && !has_tried_them_together {
                pending.extend(all_stuck_together(&recoveries));
                has_tried_them_together = true;
            }
        }
        recoveries
    }

    /// More load is not always worse. It can fail a probe or open a breaker, and so end a retry storm that lasts under
    /// less. So the full queues that were left in such a way are tried under the edge too, which moves down wherever one
    /// does not pass. Gives the first scale at which one stayed down.
    pub fn try_lighter_loads(&mut self, recoveries: &[(Start, Recovery)]) -> Option<f64> {
        let search = self.search;
        let was_rescued = |(start, recovery): &&(Start, Recovery)| {
            matches!(start, Start::At(_, WorstState::FullQueue)) && recovery.luck > Luck::None
        };
        let mut rescued: Vec<&Start> = Vec::new();
        for (start, _) in recoveries.iter().filter(was_rescued) {
            if !rescued.contains(&start) {
                rescued.push(start);
            }
        }
        let mut stuck_at = None;
        while !rescued.is_empty() {
            let passed = self.edge.passed;
            let troubles: Vec<_> = rescued.par_iter().map(|start| search.first_trouble_under(start, passed)).collect();
            for (start, trouble) in std::mem::take(&mut rescued).into_iter().zip(troubles) {
                let Some((scale, sample)) = trouble else { continue };
                if scale <= self.edge.passed {
                    stuck_at = stuck_at.or(matches!(sample, Sample::Down(_)).then_some(scale));
                    self.go_under(start, scale, sample);
                }
                rescued.push(start);
            }
        }
        stuck_at
    }

    /// Moves the edge under `scale`, at which a start did not pass.
    fn go_under(&mut self, start: &Start, scale: f64, sample: Sample<'s>) {
        if scale <= self.floor {
            self.floor = 0.0;
        }
        if let Sample::Down(collapse) = sample {
            return self.descend(Lead { collapse: *collapse, starts: vec![start.clone()] });
        }
        self.edge = Edge { passed: self.floor, unproven: scale, ..self.edge };
        let earlier = self.lowest.take();
        self.start_again(start);
        match self.lowest.take() {
            Some(lead) => self.descend(lead),
            None => self.lowest = earlier,
        }
    }

    /// Moves the edge down from a bad state to where that ends.
    fn descend(&mut self, lead: Lead<'s>) {
        self.lowest = None;
        let is_back_at_once = matches!(&self.ordeal, Ordeal::Trouble { start, scale }
            if *start == lead.starts[0] && *scale < CLOSE * CLOSE * lead.collapse.scale);
        self.ordeal = lead.ordeal();
        if self.search.can_shed_from(lead.collapse.scale) && is_back_at_once {
            // The least cut ended its last collapse, and yet it has brought another. So it is the start that sets the edge.
            self.edge = Edge::between(0.0, lead.collapse.scale);
            self.start_again(&lead.starts[0]);
            let deepest = self.lowest.take().unwrap_or(lead);
            self.shed_under(&deepest);
            self.lowest.get_or_insert(deepest);
            return;
        } else if self.search.can_shed_from(lead.collapse.scale) {
            self.shed(&lead);
        } else {
            self.edge = Edge::between(self.floor, lead.collapse.scale);
            self.start_again(&lead.starts[0]);
        }
        self.lowest.get_or_insert(lead);
    }

    /// Lowers the edge if a collapse lasts when the load is cut to it.
    fn shed_under(&mut self, lead: &Lead<'s>) {
        if self.edge.passed == 0.0 {
            return;
        }
        let shown = lead.collapse.shed_to(self.edge.passed, Care::ByTheRule).shown();
        if shown != Shown::Holds {
            let mut known = self.edge;
            known.reopen(0.0, shown);
            self.shed_from(lead, known);
        }
    }

    /// Finds the edge by cutting the load on a collapsed system.
    fn shed(&mut self, lead: &Lead<'s>) {
        self.shed_from(lead, Edge::between(0.0, lead.collapse.scale));
    }

    /// The same if that much is `known` already.
    fn shed_from(&mut self, lead: &Lead<'s>, known: Edge) {
        let collapse = &lead.collapse;
        let failed = known.unproven;
        self.edge = known;
        // A deadlock, or a pile of calls that retry for ever, lasts at any load, which one trial shows.
        if collapse.scale <= self.least || collapse.shed_to(self.least, Care::OneRun).shown() == Shown::Fails {
            return self.edge.note(self.least, Shown::Fails);
        }
        // With nothing to go by it starts low, since a run that stays down costs many that come back.
        let solved = self.search.hints.exit_of(collapse.culprit).filter(|&exit| self.least < exit && exit < failed);
        let guess = solved.or(collapse.drift_ends_at()).unwrap_or(collapse.scale / 2.0);
        self.find_and_confirm(&lead.starts[0], guess, |scale, care| collapse.shed_to(scale, care));
    }

    /// Finds it by the same start at other loads.
    fn start_again(&mut self, start: &Start) {
        let search = self.search;
        self.find_and_confirm(start, self.edge.unproven, |scale, care| search.sample(start, scale, care));
    }

    /// Single runs find the edge. Where luck had a say in the last that passed, the sampling rule then has to bear it out.
    fn find_and_confirm(&mut self, start: &Start, guess: f64, sample_at: impl Fn(f64, Care) -> Sample<'s>) {
        let mut edge = self.edge;
        let known_to_pass = edge.passed;
        let reach = [self.least.min(edge.unproven), edge.unproven];
        let mut last_luck = Luck::None;
        edge.narrow(guess, reach, |scale| {
            let sample = sample_at(scale, Care::OneRun);
            if let Sample::Recovered(recovery) = &sample {
                last_luck = recovery.luck;
            }
            self.record(start, sample)
        });
        let passed_once = edge.passed;
        if last_luck > Luck::None && passed_once > known_to_pass {
            let shown = self.record(start, sample_at(passed_once, Care::AfterOne(last_luck)));
            if shown != Shown::Holds {
                edge.reopen(known_to_pass, shown);
                edge.narrow(passed_once, reach, |scale| self.record(start, sample_at(scale, Care::ByTheRule)));
            }
        }
        self.edge = edge;
    }

    /// Keeps the collapse, if it is one.
    fn record(&mut self, start: &Start, sample: Sample<'s>) -> Shown {
        let shown = sample.shown();
        if let Sample::Down(collapse) = sample {
            self.lowest = Some(Lead { collapse: *collapse, starts: vec![start.clone()] });
        }
        shown
    }
}

impl Sample<'_> {
    pub(super) fn shown(&self) -> Shown {
        match self {
            Self::NotApplicable | Self::Recovered(_) => Shown::Holds,
            Self::Down(_) => Shown::Fails,
            Self::Undecided(_) => Shown::Undecided,
        }
    }
}

impl Search<'_> {
    fn sample_unless_safe(&self, start: &Start, scale: f64) -> Sample<'_> {
        let is_safe = |service: usize| self.safe_up_to[service] >= scale.max(1.0);
        let is_cleared = matches!(start, Start::At(..)) && start.service_in(self.model).is_some_and(is_safe);
        if is_cleared { Sample::NotApplicable } else { self.sample(start, scale, Care::ByTheRule) }
    }

    /// Steps down from a scale at which something switched to one at which nothing has to, and then closes in on the
    /// border between them: a storm that lasts is just above it. Gives the first sample that did not pass, and its scale.
    fn first_trouble_under(&self, start: &Start, mut rescued: f64) -> Option<(f64, Sample<'_>)> {
        if let Some(trouble) = self.storm_near_the_exit(start, rescued) {
            return Some(trouble);
        }
        let mut unaided = 0.0;
        let free_of_storms = self.free_of_storms_up_to(start);
        while rescued > LIGHTER * LIGHTEST && rescued > CLOSE * unaided {
            let scale = if unaided > 0.0 { (rescued * unaided).sqrt() } else { rescued / LIGHTER };
            if scale <= free_of_storms {
                unaided = scale;
                continue;
            }
            match self.sample_briefly(start, scale) {
                Sample::NotApplicable | Sample::Recovered(Recovery { luck: Luck::None, .. }) => unaided = scale,
                Sample::Recovered(_) => rescued = scale,
                trouble @ (Sample::Down(_) | Sample::Undecided(_)) => return Some((scale, trouble)),
            }
        }
        None
    }

    /// The scale up to which the bounds leave no room for a storm at the service of a start.
    fn free_of_storms_up_to(&self, start: &Start) -> f64 {
        let by_service =
            self.free_of_storms_up_to.get_or_init(|| free_of_storms_up_to(self.model, LIGHTEST, far(self.model)));
        start.service_in(self.model).map_or(0.0, |service| by_service[service])
    }

    /// The first sample that did not pass, at loads under `rescued`.
    fn storm_near_the_exit(&self, start: &Start, rescued: f64) -> Option<(f64, Sample<'_>)> {
        let exit = self.hints.exit_of(start.service_in(self.model)?)?;
        let scales = std::iter::successors(Some(NEAR_THE_EXIT * exit), |scale| Some(scale * SMALL_STEP));
        let wanted = scales.take(RUNS_NEAR_THE_EXIT).filter(|&scale| LIGHTEST < scale && scale < rescued / CLOSE);
        let mut samples = wanted.map(|scale| (scale, self.sample_briefly(start, scale)));
        samples.find(|(_, sample)| sample.shown() != Shown::Holds)
    }

    /// One run and, if that stays down, as many as the rule asks for.
    fn sample_briefly(&self, start: &Start, scale: f64) -> Sample<'_> {
        match self.sample(start, scale, Care::OneRun) {
            Sample::Down(_) => self.sample(start, scale, Care::Again),
            other => other,
        }
    }

    /// More users than the model has may stay stuck in the system, so that shedding them would not give this model.
    pub(super) fn can_shed_from(&self, scale: f64) -> bool {
        scale <= 1.0 || self.model.parts().clients.values().all(|client| client.load.get_rate().is_some())
    }
}
