//! The assessment of a model that the solver can judge as a whole.

use rayon::prelude::*;

use super::{Assessment, Goal, Method, Verdict, Weakness, bottleneck, culprit::culprit};
use crate::{
    engines::{
        fixed_point::{self, Aftermath, after_overload, nominal},
        survey::Survey,
    },
    model::Model,
    verdict::reduce::{Bounds, slice},
};

/// Up to this many services, a slice would save nothing.
const SMALL: usize = 8;

pub(super) fn assess(model: &Model, goal: Goal<'_>) -> Assessment {
    let survey = match goal {
        Goal::Everything => fixed_point::survey(model),
        Goal::Verdict | Goal::SecondOpinion | Goal::WeakPoints | Goal::ServiceInWhole(_) => {
            fixed_point::resting_states(model)
        }
        Goal::NormalDay | Goal::FullQueue(_) | Goal::Service(_) => {
            Survey::of_day(nominal(model), fixed_point::resting(model))
        }
    };
    let mut found = Assessment::new(survey, Method::Solver, goal);
    if goal == Goal::Verdict {
        return found;
    }
    let is_safe = Bounds::new(model).safe_at(1.0);
    let verdict = Verdict::of(&found);
    let tried = if verdict == Verdict::Unknown { Method::Skipped } else { Method::Solver };
    found.coverage = is_safe.iter().map(|&is_safe| if is_safe { Method::Bound } else { tried }).collect();

    let lowest = found.exit.as_ref().map_or(f64::from(goal != Goal::Everything), |exit| exit.scale.estimate);
    let worst = bottleneck(model, &found).filter(|_| matches!(verdict, Verdict::Vulnerable | Verdict::Overloaded));
    let is_asked = |service: usize| match goal {
        Goal::NormalDay | Goal::FullQueue(_) | Goal::Service(_) | Goal::ServiceInWhole(_) => {
            goal.asks_about(model.service_name(service))
        }
        _ => worst.is_some_and(|worst| worst != service),
    };
    let (day, scale) = match (verdict, &found.tip) {
        (Verdict::Overloaded, tip) => (nominal(model), tip.as_ref().map_or(0.0, |tip| 0.97 * tip.scale.estimate)),
        _ => (found.normal().clone(), 1.0),
    };
    let suspects: Vec<usize> =
        (0..is_safe.len()).filter(|&service| !is_safe[service] && is_asked(service) && scale > 0.0).collect();
    let alone = |&suspect: &usize| {
        let part = if is_safe.len() <= SMALL { model.clone() } else { slice(model, suspect, &day, 1.0) };
        let in_the_part = part.service_index(model.service_name(suspect)).ok()?;
        let Aftermath::Down(state, exit) = after_overload(&part, in_the_part, scale) else { return None };
        let name = part.service_name(culprit(&part, &state, Some(in_the_part))?);
        // The survey's own figure is the finer one.
        let floor = if goal == Goal::Everything { lowest } else { 0.0 };
        Some(Weakness::solved(model.service_index(name).ok()?, exit.max(floor)))
    };
    let others: Vec<_> = suspects.par_iter().filter_map(alone).collect();
    found.add_weak_points(worst.map(|service| Weakness::solved(service, lowest)).into_iter().chain(others));
    found
}
