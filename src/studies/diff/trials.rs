//! Whether other models have a harm too, in the search for its cause and its cure.

use std::cell::Cell;

use super::{
    harm::{Harm, Kind},
    side::FAR,
};
use crate::{
    Model,
    verdict::check::{Goal, Method, assess, passes_cheaply},
};

/// The trials for finding the cause and a fix: about what a replay costs. The solver's are shared among the services.
const SIMULATED_TRIALS: u64 = 14;
const SOLVED_TRIALS: u64 = 600;
/// A fix has to hold at this factor over a load that matters, so that it does not pass by a hair.
const CLEARLY: f64 = 1.02;

/// Tries other models for one harm, until its allowance is used up.
pub(super) struct Trials<'a> {
    harm: &'a Harm,
    /// The factor on the load at which the changed model has it, and the earlier has not.
    shows_at: f64,
    /// The one at which a fix must not have it.
    mended_at: f64,
    /// Whether it takes trouble for the whole system to bring it about, which costs two trials.
    needs_the_whole: bool,
    left: Cell<u64>,
}

impl<'a> Trials<'a> {
    pub fn new(harm: &'a Harm, new: &Model, method: Method, tolerance: f64) -> Self {
        let was = harm.was.scale.estimate;
        let is = harm.is.scale.estimate;
        let enough = ((1.0 - tolerance / 2.0) * was).min(CLEARLY * FAR);
        let between = (is * was.min(2.0 * is)).sqrt().max(0.5 * was.min(FAR));
        let (shows_at, mended_at) = match harm.kind {
            Kind::Exit | Kind::Tip => (between, enough),
            _ => (1.0, enough.max(CLEARLY)),
        };
        let solved = if method == Method::Solver { SOLVED_TRIALS / new.graph().order.len() as u64 } else { 0 };
        let left = Cell::new(new.allowance(solved.max(SIMULATED_TRIALS)));
        let mut trials = Self { harm, shows_at, mended_at, needs_the_whole: false, left };
        let is_a_collapse = matches!(harm.kind, Kind::Vulnerable | Kind::NewWeakPoint | Kind::Exit);
        trials.needs_the_whole = is_a_collapse && trials.has_it(new) == Some(false);
        trials
    }

    pub fn left(&self) -> u64 {
        self.left.get()
    }

    /// `None` if that is not known.
    pub fn has_it(&self, model: &Model) -> Option<bool> {
        let is_on_a_normal_day = matches!(self.harm.kind, Kind::Broken | Kind::Overloaded | Kind::Tip);
        self.shows(model, self.shows_at, is_on_a_normal_day)
    }

    pub fn is_mended(&self, model: &Model) -> bool {
        self.shows(model, self.mended_at, self.harm.kind == Kind::Tip) == Some(false)
    }

    fn shows(&self, model: &Model, scale: f64, is_on_a_normal_day: bool) -> Option<bool> {
        self.left.set(self.left().checked_sub(if self.needs_the_whole { 2 } else { 1 })?);
        let model = &self.harm.focus.of(model);
        let service = self.harm.is.service.as_str();
        let goal = match &self.harm.kind {
            Kind::Requirement { requirement, .. } => {
                return passes_cheaply(&model.held_to(requirement.clone())).map(|passes| !passes);
            }
            Kind::Client { name, was, is } => {
                let success =
                    assess(model, Goal::NormalDay).normal().clients[model.parts().clients.get_index_of(name)?].success;
                return Some(success < was.get().midpoint(is.get()));
            }
            _ if is_on_a_normal_day => Goal::NormalDay,
            _ if self.needs_the_whole => Goal::ServiceInWhole(service),
            _ => Goal::Service(service),
        };
        let found = assess(&model.scaled(scale), goal);
        let is_weak = found.weak_points.iter().any(|weak| model.service_name(weak.service) == service);
        found.doubts.is_empty().then(|| !found.normal().healthy || is_weak)
    }
}
