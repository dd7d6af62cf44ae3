//! A model's states, thresholds and weak points, as either engine finds them.

use std::ops::Deref;

use super::{Method, SolverOpinion, bottleneck, culprit::culprit, laws};
use crate::{
    engines::survey::{Interval, Snapshot, Survey},
    model::Model,
    verdict::lab::{Start, Trigger},
};

/// What is wanted, the cheapest first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Goal<'a> {
    /// Whether it is healthy with no trigger.
    NormalDay,
    /// Whether it comes back from a full queue at the service of this name. That is no proof that it is no weak point.
    FullQueue(&'a str),
    /// Whether the service of this name is a weak point.
    Service(&'a str),
    /// The same, with what hits the whole system at once too.
    ServiceInWhole(&'a str),
    /// The resting states at the model's load, with one bad state at most.
    Verdict,
    /// The same, and how long a bad minute lasts.
    SecondOpinion,
    /// The resting states and every weak point, but not the loads at which they end.
    WeakPoints,
    Everything,
}

impl<'a> Goal<'a> {
    /// Whether a service's own states are wanted.
    pub(super) fn asks_about(self, service: &str) -> bool {
        match self {
            Self::NormalDay => false,
            Self::FullQueue(name) | Self::Service(name) | Self::ServiceInWhole(name) => name == service,
            Self::Verdict | Self::SecondOpinion | Self::WeakPoints | Self::Everything => true,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Assessment {
    pub survey: Survey,
    pub method: Method,
    /// Whether the survey's thresholds were looked for.
    pub has_thresholds: bool,
    /// By service. It may be empty unless the goal is everything.
    pub coverage: Vec<Method>,
    /// The lowest exit first.
    pub weak_points: Vec<Weakness>,
    /// What sets the exit load of a system that has no weak point at its own, if the simulator saw it.
    pub nearest: Option<Weakness>,
    /// What was simulated at the model's load.
    pub trials: Trials,
    /// If the simulator has found everything, and the solver can follow the model.
    pub opinion: Option<SolverOpinion>,
}

/// A service that can keep the system down.
#[derive(Clone, Debug)]
pub(crate) struct Weakness {
    pub service: usize,
    /// The scale below which it cannot, or 1 if that was not looked for.
    pub exit: Interval,
    /// What left it so in simulation, and how the system was after the first of those.
    pub causes: Vec<Trigger>,
    pub state: Option<Snapshot>,
    /// What the simulator found that exit with.
    pub ordeal: Ordeal,
}

/// What a system has to come through for a load to be under its threshold.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Ordeal {
    NormalDay,
    /// A worst state. It is brought about at `scale` too, and the load is then cut.
    Trouble {
        start: Start,
        scale: f64,
    },
}

/// The evidence from the simulator.
#[derive(Clone, Debug, Default)]
pub(crate) struct Trials {
    /// The worst states that it came back from, and the runs that showed so.
    pub states: usize,
    pub runs: usize,
    /// The longest that one took, in seconds, and after what.
    pub slowest: Option<(f64, Trigger)>,
    /// Those that left it down, if the solver has judged the model and names another weak point.
    pub fatal: Vec<Trigger>,
    /// The service whose bad minute lasts longest, and for how many seconds after. Infinite if it never ends.
    pub bad_minute: Option<(String, f64)>,
    /// The most real requests that a simulated one stood for. `None` if nothing was simulated.
    pub thinning: Option<f64>,
}

impl Weakness {
    pub(super) fn solved(service: usize, exit: f64) -> Self {
        Self { service, exit: Interval::solved(exit), causes: Vec::new(), state: None, ordeal: Ordeal::NormalDay }
    }
}

impl Deref for Assessment {
    type Target = Survey;

    fn deref(&self) -> &Survey {
        &self.survey
    }
}

impl Assessment {
    pub(super) fn new(survey: Survey, method: Method, goal: Goal<'_>) -> Self {
        let has_thresholds = goal == Goal::Everything;
        Self {
            survey,
            method,
            has_thresholds,
            coverage: Vec::new(),
            weak_points: Vec::new(),
            nearest: None,
            trials: Trials::default(),
            opinion: None,
        }
    }

    /// Keeps the lowest exit of each service, in order.
    pub(super) fn add_weak_points(&mut self, found: impl IntoIterator<Item = Weakness>) {
        self.weak_points.extend(found);
        self.weak_points.sort_by(|a, b| a.exit.estimate.total_cmp(&b.exit.estimate));
        let mut seen = std::collections::HashSet::new();
        self.weak_points.retain(|weak| seen.insert(weak.service));
        for weak in &self.weak_points {
            if let Some(method @ (Method::Bound | Method::Skipped)) = self.coverage.get_mut(weak.service) {
                *method = self.method;
            }
        }
    }

    /// The exit load of the system, and of its weakest point, has turned out to be at this scale.
    pub(super) fn lower_exit(&mut self, model: &Model, scale: Interval) {
        if let Some(exit) = &mut self.survey.exit {
            exit.scale = scale;
            exit.load = laws::load_at(model, scale.estimate);
        }
        if let Some(weakest) = self.weak_points.first_mut() {
            weakest.exit = scale;
        }
    }

    /// The bad state that the bottleneck keeps going, which need not be the one with the fewest successes.
    pub fn stuck(&self) -> Option<&Snapshot> {
        let of_weakest = self.weak_points.first().and_then(|weak| weak.state.as_ref());
        of_weakest.filter(|_| self.normal().healthy).or(self.worst())
    }

    pub fn bottleneck(&self, model: &Model) -> Option<usize> {
        let worst = match self.method {
            Method::Solver => None,
            _ if self.normal().healthy => self.weak_points.first().map(|weak| weak.service),
            _ => culprit(model, self.normal(), None),
        };
        worst.or_else(|| bottleneck(model, self))
    }
}
