//! The verdict on a model: whether a failure can outlive its cause, at what load, and why.

mod assess;
mod assessment;
mod blast;
mod culprit;
mod curve;
mod flips;
mod headline;
mod hints;
mod laws;
mod method;
pub(crate) mod odds;
mod opinion;
mod preview;
mod question;
mod replay;
mod replayed;
mod report;
mod requirements;
mod screen;
mod search;
mod second_opinion;
mod sensitivity;
mod shape;
mod solve;
mod stage;
mod sustaining;
mod threshold;
mod verdict;
mod witness;

pub(crate) use assessment::Ordeal;
pub use blast::{Blast, Trouble};
pub(crate) use culprit::bottleneck;
pub use curve::AtLoad;
pub use flips::Margin;
pub(crate) use flips::{Reach, search as search_margins};
#[cfg(test)]
pub(crate) use laws::Fullest;
pub use method::Method;
pub use opinion::SolverOpinion;
pub use preview::Preview;
pub use question::Sensitivity;
pub(crate) use replay::{Played, Replay};
pub use requirements::RequirementResult;
pub(crate) use requirements::{passes_cheaply, required, seems_to_pass};
pub(crate) use screen::{is_weak_at_rest, screened};
pub(crate) use search::{busiest, edge::Shown};
pub(crate) use sensitivity::{lacks_calls, strain};
pub use stage::Stage;
pub use sustaining::LoopStep;
pub use verdict::Verdict;
pub use witness::{Shedding, Witness};
pub(crate) use {
    assess::{assess, estimate, first_to_fail, resting_states, simulate, simulated_day, solved_at_rest, survey},
    assessment::{Assessment, Goal, Weakness},
};
pub use {
    report::{BadMinute, Coverage, Equilibrium, Report, WeakPoint},
    threshold::Threshold,
};

use std::borrow::Cow;

use crate::{Factor, Model};
pub use crate::{
    engines::survey::{Caveat, CaveatKind},
    verdict::advice::findings::Finding,
};

/// Finds every equilibrium of a model, says what they mean, and puts that to the test in the simulator.
///
/// ```
/// use tipover::{Model, check::Verdict};
///
/// let report = tipover::check(&Model::from_ron(include_str!("../../../models/checkout.ron"))?);
/// assert_eq!(report.verdict(), Verdict::Vulnerable);
/// assert_eq!(report.bottleneck(), Some("db"));
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn check(model: &Model) -> Report {
    Checker::new(model).run()
}

/// The same without what only a reader needs, for a search that makes many.
pub(crate) fn judged(model: &Model) -> Report {
    Checker::new(model).report(survey(model))
}

/// The same with no witness either, but by the simulator wherever a whole check would take its word.
pub(crate) fn assessed(model: &Model) -> Report {
    Checker::new(model).without_witness().report(survey(model))
}

/// A [`check()`] with other settings.
#[derive(Clone, Debug)]
#[must_use]
pub struct Checker<'a> {
    model: Cow<'a, Model>,
    has_witness: bool,
}

impl<'a> Checker<'a> {
    /// The usual effort, as a number of simulated attempts.
    pub const DEFAULT_WITNESS_ATTEMPTS: u64 = 15_000_000;

    /// With the default settings.
    pub fn new(model: &'a Model) -> Self {
        Self { model: Cow::Borrowed(model), has_witness: true }
    }

    /// Leaves out the witness, the simulator's second opinion on the solver, and the trials of cliffs and blast radii.
    /// Guesses are tried only for a pass. If the solver can judge a model with none, the cost does not depend on the load.
    pub fn without_witness(self) -> Self {
        Self { has_witness: false, ..self }
    }

    /// Sets the effort to this over [`Self::DEFAULT_WITNESS_ATTEMPTS`]. [`Model::with_effort`] multiplies that.
    pub fn witness_attempts(self, attempts: u64) -> Self {
        let effort = self.model.allowance(attempts) as f64 / Self::DEFAULT_WITNESS_ATTEMPTS as f64;
        Self { model: Cow::Owned(self.model.with_effort(Factor::computed(effort))), has_witness: true }
    }

    /// Makes the check.
    pub fn run(&self) -> Report {
        self.run_telling(&|_| {})
    }

    /// The same, and tells a `listener` of each stage as it begins.
    pub fn run_telling(&self, listener: &(dyn Fn(Stage) + Sync)) -> Report {
        let model = &*self.model;
        if !self.has_witness {
            let mut report = self.report_of(estimate(model, Goal::Everything, listener));
            if report.claims_a_pass() {
                self.weigh_guesses(&mut report);
            }
            return report;
        }
        let found = self.tested(assess::assess_aloud(model, Goal::Everything, listener));
        listener(Stage::Details(Verdict::of(&found)));
        let mut report = self.report_of(found);
        self.weigh_guesses(&mut report);
        if let Some(doubt) = (report.verdict == Verdict::Stable).then(|| shape::doubt(model)).flatten() {
            report.headline += " That rests on the spread of the work; see below.";
            report.caveats.push(doubt);
        }
        report.cliffs = flips::cliffs(model, report.found(), report.verdict);
        report.blast_radius = blast::all(model);
        report
    }

    fn weigh_guesses(&self, report: &mut Report) {
        let model = &*self.model;
        let without_calls = sensitivity::without_calls(model).filter(|_| report.claims_a_pass());
        let weighed =
            without_calls.unwrap_or_else(|| sensitivity::weigh(model, report.found(), report.verdict, report.passes()));
        report.add_guesses(weighed, model.guesses().len());
    }

    /// The rest of the check, once the model has been assessed.
    pub(crate) fn report(&self, found: Assessment) -> Report {
        self.report_of(self.tested(found))
    }

    /// With the simulator's second opinion, unless there is to be no witness.
    pub(crate) fn tested(&self, found: Assessment) -> Assessment {
        if self.has_witness { second_opinion::on(&self.model, found) } else { found }
    }

    fn report_of(&self, mut found: Assessment) -> Report {
        let mut report = Report::new(&self.model, &found);
        if self.has_witness && report.verdict != Verdict::Unknown {
            let witness = Witness::new(&self.model, &found, &report);
            if let Some(exit) = witness.lower_exit {
                found.lower_exit(&self.model, exit);
                report = Report::new(&self.model, &found);
            }
            report.add_witness(witness);
        }
        let judged = |requirement| RequirementResult::new(&self.model, &found, report.verdict, requirement);
        report.add_requirements(self.model.requirements().iter().map(judged).collect());
        report
    }
}
