//! The solver's verdict, put to the same search in the simulator that any other model gets.

use super::{Assessment, Goal, Method, Verdict, assess::simulate};
use crate::Model;

/// A pass stands only if the simulator bears it out. If that sees a failure, all of its own answer is taken.
pub(super) fn on(model: &Model, mut solved: Assessment) -> Assessment {
    let verdict = Verdict::of(&solved);
    if solved.method != Method::Solver || !matches!(verdict, Verdict::Stable | Verdict::Vulnerable) {
        return solved;
    }
    let simulated = simulate(model, Goal::SecondOpinion);
    let seen = Verdict::of(&simulated);
    if verdict == Verdict::Stable && !matches!(seen, Verdict::Stable | Verdict::Unknown) {
        let in_full = simulate(model, Goal::Everything);
        return if matches!(Verdict::of(&in_full), Verdict::Stable | Verdict::Unknown) { simulated } else { in_full };
    }
    if verdict == Verdict::Stable && seen == Verdict::Unknown {
        // It says which services the simulator could not judge.
        solved.coverage = simulated.coverage;
    }
    let caveats = if verdict == Verdict::Stable { &mut solved.survey.doubts } else { &mut solved.survey.remarks };
    caveats.extend(simulated.survey.doubts);
    solved.survey.remarks.extend(simulated.survey.remarks);
    // The witness starts from the triggers that the search found: first from those at the solver's weakest point, and
    // then from any that were fatal elsewhere.
    let mut trials = simulated.trials;
    for seen in simulated.weak_points {
        match solved.weak_points.first_mut().filter(|weakest| weakest.service == seen.service) {
            Some(weakest) => weakest.causes = seen.causes,
            None => trials.fatal.extend(seen.causes),
        }
    }
    Assessment { trials, ..solved }
}
