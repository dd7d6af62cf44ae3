//! A model's states, thresholds and weak points, by whichever engine can find them.
//!
//! | Function | Engine | For |
//! |---|---|---|
//! | [`assess`] | The solver for plain models, and else the simulator | Whatever earns a pass |
//! | [`simulate`] | The simulator | Testing the solver |
//! | [`estimate`] | The solver wherever nothing switches | A check with no witness, and `sweep` |
//! | [`solved_at_rest`] | The solver, with switches at rest | Choosing what to simulate |

use std::ops::Deref;

use super::{
    Method, Ordeal, SolverOpinion, Verdict, bottleneck,
    culprit::culprit,
    laws,
    opinion::{self, BEYOND_ITS_ERROR, Hints},
    search, solve,
    stage::Listener,
};
use crate::{
    engines::{
        fixed_point::{can_follow, nominal},
        survey::{Caveat, CaveatKind, Interval, Snapshot, Survey},
    },
    model::{Analysis, Model},
    verdict::{
        lab::Trigger,
        reduce::{Lift, essentials},
    },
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

/// By the engine whose word counts for this model.
pub(crate) fn assess(model: &Model, goal: Goal<'_>) -> Assessment {
    assess_aloud(model, goal, &|_| {})
}

pub(super) fn assess_aloud(model: &Model, goal: Goal<'_>, listener: Listener<'_>) -> Assessment {
    let core = essentials(model);
    let found = match Method::of_essentials(&core) {
        Method::Solver => solved(&core, goal),
        _ => simulated(&core, goal, listener),
    };
    lifted(model, &core, found)
}

/// In the simulator, even if the solver could.
pub(crate) fn simulate(model: &Model, goal: Goal<'_>) -> Assessment {
    let core = essentials(model);
    lifted(model, &core, simulated(&core, goal, &|_| {}))
}

/// By the solver unless something switches, it does not come to rest, or it would pass the model by less than its error.
/// Nothing has confirmed its answer.
pub(crate) fn estimate(model: &Model, goal: Goal<'_>, listener: Listener<'_>) -> Assessment {
    let core = essentials(model);
    if core.analysis() != Analysis::Estimate || !can_follow(&core) {
        return assess_aloud(model, goal, listener);
    }
    let mut found = solve::assess(&core, goal);
    let thresholds = found.survey.exit.iter_mut().chain(&mut found.survey.tip).map(|threshold| &mut threshold.scale);
    for scale in thresholds.chain(found.weak_points.iter_mut().map(|weak| &mut weak.exit)) {
        *scale = scale.widened(BEYOND_ITS_ERROR);
    }
    laws::enforce(&core, &mut found);
    let stands = match Verdict::of(&found) {
        Verdict::Stable => Verdict::of(&solved(&core.scaled(BEYOND_ITS_ERROR), Goal::Verdict)) == Verdict::Stable,
        Verdict::Vulnerable | Verdict::Overloaded => true,
        Verdict::Broken | Verdict::Unknown => false,
    };
    if stands { lifted(model, &core, found) } else { assess_aloud(model, goal, listener) }
}

/// By the solver, as long as nothing switches. `None` if it cannot follow the model even so.
pub(crate) fn solved_at_rest(model: &Model, goal: Goal<'_>) -> Option<Assessment> {
    let core = essentials(model);
    can_follow(&core).then(|| lifted(model, &core, solved(&core, goal)))
}

fn solved(core: &Model, goal: Goal<'_>) -> Assessment {
    let mut found = solve::assess(core, goal);
    laws::enforce(core, &mut found);
    found
}

/// Where everything is wanted, the solver says where to look, and may object to a pass.
fn simulated(core: &Model, goal: Goal<'_>, listener: Listener<'_>) -> Assessment {
    let solved = (goal == Goal::Everything && can_follow(core)).then(|| solved(core, goal));
    let hints = solved.as_ref().map(|solved| Hints::new(core, solved)).unwrap_or_default();
    let mut found = search::assess(core, goal, hints, listener);
    laws::enforce(core, &mut found);
    if let Some(solved) = &solved {
        if Verdict::of(&found) == Verdict::Stable {
            found.survey.doubts.extend(opinion::objection(core, solved));
        }
        found.opinion = Some(SolverOpinion::new(core, solved));
    }
    found
}

/// What was `found` of a model's essentials, in terms of the model.
fn lifted(model: &Model, core: &Model, mut found: Assessment) -> Assessment {
    let of_sources = model.provenance().doubts.iter().map(|doubt| Caveat::new(CaveatKind::Source, doubt));
    found.survey.doubts.splice(0..0, of_sources);
    if core.service_names().eq(model.service_names()) && core.client_names().eq(model.client_names()) {
        return found;
    }
    let lift = Lift::new(core, model, &nominal(model));
    // What was left out gets no load.
    let mut coverage = vec![Method::Bound; model.graph().order.len()];
    for (service, &method) in found.coverage.iter().enumerate() {
        if let Some(place) = lift.service(service) {
            coverage[place] = method;
        }
    }
    let lift_weakness = |weak: Weakness| {
        Some(Weakness {
            service: lift.service(weak.service)?,
            state: weak.state.map(|state| lift.state(&state)),
            ..weak
        })
    };
    let weak_points = found.weak_points.into_iter().filter_map(lift_weakness).collect();
    let nearest = found.nearest.and_then(lift_weakness);
    Assessment { survey: lift.survey(found.survey), coverage, weak_points, nearest, ..found }
}

pub(crate) fn survey(model: &Model) -> Assessment {
    assess(model, Goal::Everything)
}

pub(crate) fn resting_states(model: &Model) -> Assessment {
    assess(model, Goal::Verdict)
}

/// The service that fails first on a normal day at a scale that is too high.
pub(crate) fn first_to_fail(model: &Model, scale: f64) -> Option<usize> {
    let loaded = model.scaled(scale);
    culprit(&loaded, assess(&loaded, Goal::NormalDay).normal(), None)
}

/// The state that the simulator comes to from idle, or plain arithmetic if the model is too large for it.
pub(crate) fn simulated_day(model: &Model) -> Snapshot {
    simulate(model, Goal::NormalDay).normal().clone()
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
