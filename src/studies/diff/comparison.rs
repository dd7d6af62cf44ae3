//! The result of a comparison.

use fieldwork::Fieldwork;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::{Cause, Cure, Unread, blame};
use crate::{
    Factor, Rate,
    base::{error::counted, json::as_number},
    engines::survey::{Caveat, Caveats},
    verdict::check::{Finding, Report, Threshold, Verdict},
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
        /// One of the two could not be read whole or judged, or a change was not understood. Never treat this as a pass.
        Unknown = "unknown",
    }
}

/// One of the two models.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Standing {
    /// Its verdict.
    #[field(copy)]
    verdict: Verdict,
    /// Its requests a second.
    #[field(copy)]
    #[serde(rename = "load_per_s", serialize_with = "as_number")]
    load: Rate,
    #[field(skip)]
    exit_scale: Option<Factor>,
    #[field(skip)]
    tip_scale: Option<Factor>,
    /// The load below which it always recovers. `None` if no load is too much.
    #[field(copy)]
    #[serde(rename = "exit_load_per_s", serialize_with = "as_number")]
    exit_load: Option<Rate>,
    /// The load above which it falls over unaided, likewise.
    #[field(copy)]
    #[serde(rename = "tip_load_per_s", serialize_with = "as_number")]
    tip_load: Option<Rate>,
    /// The names of its weak points, the weakest first.
    weak_points: Vec<String>,
}

/// The result of a [`Diff`](super::Diff).
#[derive(Clone, Debug, PartialEq, Fieldwork)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Comparison {
    #[field(skip)]
    pub(super) headline: String,
    /// What the change amounts to.
    #[field(copy)]
    pub(super) change: Change,
    /// The model as it was.
    pub(super) before: Standing,
    /// The model as it is.
    pub(super) after: Standing,
    /// Each way in which it is worse or, if there is none, better.
    pub(super) effects: Vec<String>,
    /// Every value that changed, the weightiest first.
    pub(super) causes: Vec<Cause>,
    /// The changes that may matter and were not understood. With any, it is worse or unknown.
    pub(super) unread: Vec<Unread>,
    /// The smallest further change that was found to mend it.
    pub(super) fix: Option<Cure>,
    /// The findings that it did not have before. They fail nothing.
    pub(super) new_findings: Vec<Finding>,
    #[field(skip)]
    pub(super) caveats: Caveats,
}

impl Serialize for Comparison {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = json!({
            "summary": self.headline(),
            "change": self.change(),
            "before": self.before(),
            "after": self.after(),
            "effects": self.effects(),
            "causes": self.causes(),
            "unread": self.unread(),
            "fix": self.fix(),
            "new_findings": self.new_findings(),
            "caveats": self.caveats(),
        });
        object.serialize(serializer)
    }
}

impl Standing {
    pub(super) fn of(report: &Report) -> Self {
        Self {
            verdict: report.verdict(),
            load: report.load(),
            exit_scale: report.exit().as_ref().map(Threshold::scale),
            tip_scale: report.tip().as_ref().map(Threshold::scale),
            exit_load: report.exit().as_ref().map(Threshold::load),
            tip_load: report.tip().as_ref().map(Threshold::load),
            weak_points: report.weak_points().iter().map(|weak| weak.service().to_owned()).collect(),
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

    /// `open` is the first thing that could not be settled.
    pub(super) fn sentence(&self, open: Option<&String>, has_guesses: bool) -> String {
        let was = self.before.verdict;
        let is = self.after.verdict;
        let mut verdicts = if was == is { format!("still {is}") } else { format!("{was} → {is}") };
        if is == Verdict::Stable && has_guesses {
            verdicts += ", on guessed numbers";
        }
        let effect = self.effects.first().map_or("", String::as_str);
        let count = counted(self.causes.len(), "changed value");
        match self.change {
            Change::Unknown => match (self.unread.first(), open) {
                (Some(unread), _) => format!("Unknown: {unread}."),
                (None, open) => format!("Unknown: {}.", open.map_or("", |open| open.trim_end_matches('.'))),
            },
            Change::Same if !self.new_findings.is_empty() => {
                format!("Same, but with {}: {verdicts}, with {count}.", counted(self.new_findings.len(), "new finding"))
            }
            Change::Same if self.causes.is_empty() => {
                format!("Same: nothing that the model reads has changed. It is {verdicts}.")
            }
            Change::Same => format!("Same: {verdicts}, with {count}."),
            Change::Better => match &self.causes[..] {
                [only] => format!("Better: {verdicts}. {}, so {effect}.", only.sentence()),
                _ => format!("Better: {verdicts}. With {count}, {effect}."),
            },
            Change::Worse => format!("Worse: {verdicts}. {}", blame::account(&self.causes, effect)),
        }
    }
}
