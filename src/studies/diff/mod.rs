//! What a change does: whether things got worse, which part of it did that, and what would mend it.

mod blame;
mod causes;
mod comparison;
mod cure;
mod fall;
mod focus;
mod harm;
mod judgement;
mod side;
mod trials;
mod unread;

pub use causes::Cause;
pub use comparison::{Change, Comparison, Standing};
pub use cure::Cure;
use harm::Harm;
use judgement::Judgement;
use side::{Pair, Side};
use trials::Trials;
pub use unread::Unread;

use crate::{
    Model, Ratio,
    engines::survey::{Caveat, CaveatKind, Caveats},
    verdict::check::{Checker, Finding, Report},
};

/// Compares a model with an earlier one.
///
/// ```
/// use tipover::{Model, diff::{Change, Diff}};
///
/// let new = Model::from_ron(include_str!("../../../models/checkout.ron"))?;
/// let old = new.with(["clients.web.call.retry.attempts=1"])?;
/// let found = Diff::new(&old, &new).run();
/// assert_eq!((found.change(), found.causes()[0].path()), (Change::Worse, "clients.web.call.retry.attempts"));
/// # Ok::<(), tipover::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Diff<'a> {
    old: &'a Model,
    new: &'a Model,
    tolerance: Ratio,
    has_advice: bool,
    has_nothing_before: bool,
    gaps: Vec<Unread>,
}

impl<'a> Diff<'a> {
    /// With a tolerance of 10%.
    pub fn new(old: &'a Model, new: &'a Model) -> Self {
        Self {
            old,
            new,
            tolerance: Ratio::computed(0.1),
            has_advice: true,
            has_nothing_before: false,
            gaps: Vec::new(),
        }
    }

    setters! {
        /// The share by which an exit or a tip load may fall.
        tolerance(Ratio),
    }

    /// Leaves out the search for the cause of a harm, and for a fix.
    pub fn without_advice(self) -> Self {
        Self { has_advice: false, ..self }
    }

    /// Says that the model is new, and stands in for an earlier one that does not exist.
    pub fn with_nothing_before(self) -> Self {
        Self { has_nothing_before: true, ..self }
    }

    /// Notes a file whose earlier content is not known, so that the change cannot pass. `why` follows the file's name in
    /// a sentence.
    pub fn missing(mut self, file: impl Into<String>, why: impl Into<String>) -> Self {
        self.gaps.push(Unread::whole_file(file.into(), why.into()));
        self
    }

    /// Makes the comparison.
    pub fn run(&self) -> Comparison {
        let pair = Pair::new(self.old.clone(), self.new.clone());
        let report = |side: &Side| Checker::new(&side.model).without_witness().report(side.found.clone());
        let (before, after) = rayon::join(|| report(&pair.old), || report(&pair.new));
        let Judgement { mut harms, gains, .. } = Judgement::new(&pair, &before, &after, self.tolerance.get());
        let doubts = self.new.provenance().doubts.iter().chain(&self.old.provenance().doubts);
        harms.open.splice(0..0, doubts.map(|doubt| format!("its sources were not read whole: {doubt}")));

        let mut causes = causes::all(self.old, self.new);
        let unread: Vec<Unread> =
            self.gaps.iter().cloned().chain(unread::between(self.old, self.new, &causes)).collect();
        let (change, effects) = if !harms.found.is_empty() {
            (Change::Worse, harms.found.iter().map(Harm::as_loss).collect())
        } else if !unread.is_empty() || !harms.open.is_empty() {
            (Change::Unknown, Vec::new())
        } else if !gains.found.is_empty() {
            (Change::Better, gains.found.iter().map(Harm::as_gain).collect())
        } else {
            (Change::Same, Vec::new())
        };
        if let Some(first) = harms.found.first().or(gains.found.first()) {
            blame::rank(&mut causes, self.new, &first.is.service);
        }
        let mut fix = None;
        if let Some(harm) = harms.found.first().filter(|_| self.has_advice) {
            let trials = Trials::new(harm, self.new, after.method(), self.tolerance.get());
            blame::blame(&mut causes, self.new, &trials);
            fix = cure::find(self.new, harm, &causes, &trials);
        }
        let mut comparison = Comparison {
            headline: String::new(),
            change,
            before: Standing::of(&before),
            after: Standing::of(&after),
            effects,
            causes,
            unread,
            fix,
            new_findings: self.new_findings(&before, &after),
            caveats: new_caveats(&before, &after),
        };
        comparison.headline = if self.has_nothing_before && change == Change::Same {
            format!("Same: the model is new, so there is nothing to compare it with. It is {}.", after.verdict())
        } else {
            comparison.sentence(harms.open.first(), !self.new.guesses().is_empty())
        };
        comparison
    }

    fn new_findings(&self, before: &Report, after: &Report) -> Vec<Finding> {
        let is_known = |finding: &Finding| {
            before.findings().iter().any(|known| known.code() == finding.code() && known.path() == finding.path())
        };
        after
            .findings()
            .iter()
            .filter(|finding| !is_known(finding))
            .map(|finding| finding.placed_in(self.new))
            .collect()
    }
}

/// What is not modelled is left out, since a change to that is among the unread.
fn new_caveats(before: &Report, after: &Report) -> Caveats {
    let is_new =
        |caveat: &&Caveat| caveat.kind() != CaveatKind::NotModelled && !before.typed_caveats().contains(caveat);
    after.typed_caveats().iter().filter(is_new).cloned().collect()
}
