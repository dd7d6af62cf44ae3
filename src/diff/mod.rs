//! What a change does: whether things got worse, which part of it did that, and what would mend it.

mod causes;
mod cure;
mod harm;

use std::collections::HashSet;

pub use causes::Cause;
pub use cure::Cure;
use harm::{Harm, Side};

use crate::{
    Factor, Model, Rate, Ratio,
    check::{Checker, Finding, Report, Verdict, survey},
    survey::{Caveat, CaveatKind, Caveats},
};

words! {
    /// What a change amounts to.
    Change {
        /// The verdict is worse, a requirement no longer holds, there is a new weak point, or an exit or tip load fell.
        Worse = "worse",
        /// The opposite of one of those, and none of them.
        Better = "better",
        /// Neither.
        Same = "same",
        /// One of the two could not be judged. Never treat this as a pass.
        Unknown = "unknown",
    }
}

answer! {
    /// One of the two models.
    Standing {
        /// Its verdict.
        verdict: Verdict,
        /// Its requests a second.
        load: Rate,
        exit_scale: Option<Factor>,
        tip_scale: Option<Factor>,
        /// The load below which it always recovers. `None` if no load is too much.
        exit_load: Option<Rate>,
        /// The load above which it falls over unaided, likewise.
        tip_load: Option<Rate>,
        /// The names of its weak points, the weakest first.
        weak_points: Vec<String> => &[String],
    }
}

answer! {
    /// The result of a [`Diff`].
    Comparison {
        headline: String,
        /// What the change amounts to.
        change: Change,
        /// The model as it was.
        before: Standing => &Standing,
        /// The model as it is.
        after: Standing => &Standing,
        /// Each way in which it is worse or, if there is none, better.
        effects: Vec<String> => &[String],
        /// Every value that changed, the weightiest first.
        causes: Vec<Cause> => &[Cause],
        /// The smallest further change that was found to mend it.
        fix: Option<Cure> => Option<&Cure>,
        /// The findings that it did not have before. They fail nothing.
        new_findings: Vec<Finding> => &[Finding],
        caveats: Caveats,
    } keys by hand
}

keys!(Comparison, |found| {
    summary: found.headline(),
    change: found.change(),
    before: found.before(),
    after: found.after(),
    effects: found.effects(),
    causes: found.causes(),
    fix: found.fix(),
    new_findings: found.new_findings(),
    caveats: found.caveats(),
});

/// Compares a model with an earlier one.
///
/// ```
/// use tipover::{Model, diff::{Change, Diff}};
///
/// let new = Model::from_ron(include_str!("../../models/checkout.ron"))?;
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
}

impl<'a> Diff<'a> {
    /// With a tolerance of 10%.
    pub fn new(old: &'a Model, new: &'a Model) -> Self {
        Self { old, new, tolerance: Ratio::computed(0.1) }
    }

    setters! {
        /// The share by which an exit or a tip load may fall.
        tolerance(Ratio),
    }

    /// Makes the comparison.
    pub fn run(&self) -> Comparison {
        let (old, new, tolerance) = (self.old, self.new, self.tolerance.get());
        let mut causes = causes::all(old, new);
        let [was, is] = [old, new].map(|own| own.parts());
        let is_untouched =
            causes.is_empty() && (&was.doubts, &was.scenarios, &was.cells) == (&is.doubts, &is.scenarios, &is.cells);
        let (found, earlier) = rayon::join(|| survey(new), || (!is_untouched).then(|| survey(old)));
        let surveys = [earlier.unwrap_or_else(|| found.clone()), found];
        let report = |model: &Model, end: usize| Checker::new(model).without_witness().report(surveys[end].clone());
        let (mut before, mut after) = rayon::join(|| report(old, 0), || report(new, 1));
        let mut caveats = Caveats::default();
        let mut harms = harm::between([Side(old, &before), Side(new, &after)], &causes, tolerance, &mut caveats);
        // A failure needs no witness to be believed, but a pass does.
        if harms.is_empty() && !is_untouched {
            let replayed = Checker::new(new).report(surveys[1].clone());
            if (replayed.verdict(), replayed.exit()) != (after.verdict(), after.exit()) {
                (before, after) = (Checker::new(old).report(surveys[0].clone()), replayed);
                harms = harm::between([Side(old, &before), Side(new, &after)], &causes, tolerance, &mut caveats);
            }
        }
        let sides = [Side(old, &before), Side(new, &after)];
        let gains = harm::between([sides[1], sides[0]], &causes, tolerance, &mut Caveats::default());
        let (change, effects) = match (before.verdict(), after.verdict()) {
            _ if !harms.is_empty() => (Change::Worse, harms.iter().map(|own| own.as_loss(sides)).collect()),
            _ if is_untouched => (Change::Same, Vec::new()),
            (Verdict::Unknown, Verdict::Stable) => (Change::Better, vec!["it can now be judged".to_owned()]),
            _ if harm::is_undecided(sides, tolerance) => (Change::Unknown, Vec::new()),
            _ if !gains.is_empty() => (Change::Better, gains.iter().map(|own| own.as_gain(sides)).collect()),
            _ => (Change::Same, Vec::new()),
        };
        let mut fix = None;
        if let Some(harm) = harms.first() {
            let trials = Harm::trials(harm, sides, tolerance);
            causes::blame(&mut causes, new, harm, &trials);
            fix = cure::find(new, harm, &causes, &trials);
        } else if let Some(gain) = gains.first() {
            causes::rank(&mut causes, new, old.service_name(gain.service));
        }
        let known = HashSet::<_>::from_iter(before.findings().iter().map(|own| (own.code() as usize, own.path())));
        let is_new = |own: &&Finding| !known.contains(&(own.code() as usize, own.path()));
        let new_findings = after.findings().iter().filter(is_new).map(|own| own.placed_in(new)).collect();
        // A setting that has only moved to another line is not new.
        let unplaced = |caveat: &Caveat| caveat.to_string().split(" (line ").next().unwrap_or_default().to_owned();
        let said = HashSet::<_>::from_iter(before.typed_caveats().iter().map(unplaced));
        caveats.extend(after.typed_caveats().iter().filter(|own| !said.contains(&unplaced(own))).cloned());
        let (before, after, unknown) = (Standing::of(&before), Standing::of(&after), harm::why_undecided(sides));
        let mut found =
            Comparison { headline: String::new(), change, before, after, effects, causes, fix, new_findings, caveats };
        found.headline = found.sentence(&unknown, new.guesses().len());
        found
    }
}

impl Standing {
    fn of(report: &Report) -> Self {
        let [exit, tip] = [report.exit(), report.tip()];
        Self {
            verdict: report.verdict(),
            load: report.load(),
            exit_scale: exit.map(|own| own.scale()),
            tip_scale: tip.map(|own| own.scale()),
            exit_load: exit.map(|own| own.load()),
            tip_load: tip.map(|own| own.load()),
            weak_points: report.weak_points().iter().map(|own| own.service().to_owned()).collect(),
        }
    }
}

impl Comparison {
    /// What could not be established, and was not in doubt before the change.
    pub fn caveats(&self) -> &[String] {
        self.caveats.texts()
    }

    /// The same, each with its kind.
    pub fn typed_caveats(&self) -> &[Caveat] {
        self.caveats.all()
    }

    /// The consequence and its cause.
    pub fn headline(&self) -> &str {
        &self.headline
    }

    fn sentence(&self, unknown: &str, guesses: usize) -> String {
        let (was, is) = (self.before.verdict, self.after.verdict);
        let verdicts = if was == is { format!("still {is}") } else { format!("{was} → {is}") };
        let verdicts =
            if is == Verdict::Stable && guesses > 0 { format!("{verdicts}, on guessed numbers") } else { verdicts };
        let (effect, count) = (
            self.effects.first().map_or("", String::as_str),
            crate::error::counted(self.causes.len(), "changed value"),
        );
        let unseen = self.caveats.all().iter().find(|caveat| caveat.kind() == CaveatKind::NotModelled);
        match self.change {
            Change::Unknown => format!("Unknown: {unknown}"),
            Change::Same if unseen.is_some() => {
                format!(
                    "Same as far as the model sees: {verdicts}. This is new, and {}.",
                    unseen.map(Caveat::to_string).unwrap_or_default()
                )
            }
            Change::Same if !self.new_findings.is_empty() => {
                let findings = crate::error::counted(self.new_findings.len(), "new finding");
                format!("Same, but with {findings}: {verdicts}, with {count}.")
            }
            Change::Same if self.causes.is_empty() => {
                format!("Same: nothing that the model reads has changed. It is {verdicts}.")
            }
            Change::Same => format!("Same: {verdicts}, with {count}."),
            Change::Better => match &self.causes[..] {
                [only] => format!("Better: {verdicts}. {}, so {effect}.", only.sentence()),
                _ => format!("Better: {verdicts}. With {count}, {effect}."),
            },
            Change::Worse => format!("Worse: {verdicts}. {}", causes::account(&self.causes, effect)),
        }
    }
}
