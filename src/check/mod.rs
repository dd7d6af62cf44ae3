//! The verdict on a model: whether a failure can outlive its cause, at what load, and why.

mod diagnosis;
mod findings;
mod headline;
mod report;
mod verdict;

pub use diagnosis::LoopStep;
pub use findings::{Finding, FindingCode};
pub use report::{Equilibrium, Report, RequirementResult, Threshold};
pub use verdict::Verdict;

use crate::{fixed_point, model::Model};

/// Finds every equilibrium of a model, and says what they mean.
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
    Report::new(model, &fixed_point::survey(model))
}
