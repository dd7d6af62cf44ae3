//! The verdict on a model: whether a failure can outlive its cause, at what load, and why.

mod diagnosis;
mod explore;
mod findings;
mod headline;
mod method;
pub(crate) mod odds;
mod report;
mod requirements;
mod verdict;
mod witness;

pub use diagnosis::LoopStep;
pub(crate) use diagnosis::{bottleneck, suspects};
pub use findings::Finding;
pub use method::Method;
pub(crate) use method::{glance, simulated_day, survey};
pub use report::{Equilibrium, Report, Threshold};
pub use requirements::RequirementResult;
pub(crate) use requirements::{bar, meets_bar};
pub use verdict::Verdict;
pub use witness::{Shedding, Witness};

use crate::model::Model;

/// Finds every equilibrium of a model, says what they mean, and puts that to the test in the simulator.
///
/// ```
/// use tipover::{Model, check::Verdict};
///
/// let report = tipover::check(&Model::from_ron(include_str!("../../models/checkout.ron"))?);
/// assert_eq!(report.verdict(), Verdict::Vulnerable);
/// assert_eq!(report.bottleneck(), Some("db"));
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn check(model: &Model) -> Report {
    Checker::new(model).run()
}

/// A [`check()`] with other settings.
#[derive(Clone, Debug)]
#[must_use]
pub struct Checker<'a> {
    model: &'a Model,
    /// The attempts that each search may simulate, if it may.
    witness_attempts: Option<u64>,
    deciding_attempts: Option<u64>,
}

impl<'a> Checker<'a> {
    /// The attempts that the search for a witness may simulate unless told otherwise: a second or so of work.
    pub const DEFAULT_WITNESS_ATTEMPTS: u64 = 15_000_000;

    /// With the default settings.
    pub fn new(model: &'a Model) -> Self {
        let attempts = Some(Self::DEFAULT_WITNESS_ATTEMPTS);
        Self { model, witness_attempts: attempts, deciding_attempts: attempts }
    }

    /// Leaves out the search for a witness. The cost then does not depend on the load, unless the model requires a
    /// scenario to be survived. A model that only the simulator can decide is unknown.
    pub fn without_witness(self) -> Self {
        Self { witness_attempts: None, deciding_attempts: None, ..self }
    }

    /// Leaves out the witness, but still simulates a model that the solver cannot decide.
    pub(crate) fn unconfirmed(self) -> Self {
        Self { witness_attempts: None, ..self }
    }

    /// Lets the search for a witness simulate this many attempts.
    pub fn witness_attempts(self, attempts: u64) -> Self {
        Self { witness_attempts: Some(attempts), deciding_attempts: Some(attempts), ..self }
    }

    /// Makes the check.
    pub fn run(&self) -> Report {
        let (model, survey) = (self.model, method::survey_within(self.model, self.deciding_attempts));
        let mut report = Report::new(model, &survey);
        // A search that could not decide would get no further a second time.
        let is_stuck = report.method == Method::Simulation && report.verdict == Verdict::Unknown;
        if let Some(budget) = self.witness_attempts.filter(|_| !is_stuck) {
            report.add_witness(witness::search(model, &survey, &report, budget));
        }
        let judged = model
            .parts()
            .require
            .iter()
            .map(|requirement| RequirementResult::new(model, &survey, report.verdict, requirement));
        report.add_requirements(judged.collect());
        report
    }
}
