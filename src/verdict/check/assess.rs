//! A model's states, thresholds and weak points, by whichever engine can find them.
//!
//! | Function | Engine | For |
//! |---|---|---|
//! | [`assess`] | The solver for plain models, and else the simulator | Whatever earns a pass |
//! | [`simulate`] | The simulator | Testing the solver |
//! | [`estimate`] | The solver wherever nothing switches | A check with no witness, and `sweep` |
//! | [`solved_at_rest`] | The solver, with switches at rest | Choosing what to simulate |

use super::{
    Assessment, Goal, Method, SolverOpinion, Verdict, Weakness,
    culprit::culprit,
    hints::Hints,
    laws::{Fullest, capacity, limit_users, load_at},
    opinion::{self, BEYOND_ITS_ERROR},
    search, solve,
    stage::Listener,
};
use crate::{
    engines::{
        fixed_point::{can_follow, nominal},
        survey::{Caveat, CaveatKind, EquilibriumKind, Interval, Snapshot, Threshold},
    },
    model::{Analysis, Model},
    verdict::reduce::{Lift, essentials},
};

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
    hold_to_the_laws(&core, &mut found);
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
    hold_to_the_laws(core, &mut found);
    found
}

/// Where everything is wanted, the solver says where to look, and may object to a pass.
fn simulated(core: &Model, goal: Goal<'_>, listener: Listener<'_>) -> Assessment {
    let solved = (goal == Goal::Everything && can_follow(core)).then(|| solved(core, goal));
    let hints = solved.as_ref().map(|solved| Hints::new(core, solved)).unwrap_or_default();
    let mut found = search::assess(core, goal, hints, listener);
    hold_to_the_laws(core, &mut found);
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

/// Corrects whatever in a result arithmetic alone rules out.
fn hold_to_the_laws(model: &Model, found: &mut Assessment) {
    for (_, state) in &mut found.survey.equilibria {
        limit_users(model, state);
    }
    let fullest = Fullest::of(model, 1.0);
    let is_wrongly_healthy = fullest.is_over_capacity() && found.survey.has(EquilibriumKind::Stable);
    if is_wrongly_healthy {
        found.survey.equilibria.retain(|(kind, _)| *kind != EquilibriumKind::Tipping);
        for (kind, state) in &mut found.survey.equilibria {
            *kind = EquilibriumKind::Collapsed;
            state.healthy = false;
        }
    }
    let Some(most) = (found.has_thresholds || is_wrongly_healthy).then(|| capacity(model)).flatten() else { return };
    if is_wrongly_healthy {
        found.add_weak_points([Weakness::solved(fullest.service, most)]);
    }
    for weak in &mut found.weak_points {
        weak.exit = weak.exit.at_most(most);
    }
    if found.has_thresholds {
        let full = Threshold {
            scale: Interval::solved(most).at_most(most),
            load: load_at(model, most),
            failing: found.survey.normal().clone(),
        };
        for threshold in [&mut found.survey.exit, &mut found.survey.tip] {
            let threshold = threshold.get_or_insert_with(|| full.clone());
            if most < threshold.scale.estimate {
                threshold.load = full.load;
            }
            threshold.scale = threshold.scale.at_most(most);
        }
    }
}
