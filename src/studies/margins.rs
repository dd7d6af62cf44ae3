//! How far each setting, and each measured or assumed number, is from changing the verdict.

pub use crate::verdict::check::Margin;
use fieldwork::Fieldwork;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::{
    Model,
    base::error::counted,
    verdict::check::{Assessment, Goal, Method, Reach, Report, Verdict, assess, judged, search_margins},
};

/// Each number is tried from this share of its value to this many times it.
const FACTORS: [f64; 2] = [0.2, 5.0];

/// The result of [`margins`].
#[derive(Clone, Debug, PartialEq, Fieldwork)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Margins {
    /// The answer in a sentence.
    headline: String,
    /// The verdict as the model is.
    #[field(copy)]
    verdict: Verdict,
    /// How it was judged. In simulation a value is found to within 8%, and is not replayed.
    #[field(copy)]
    method: Method,
    /// Every number, the nearest to a change first. Those with none within five times either way come last.
    all: Vec<Margin>,
}

impl Serialize for Margins {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = json!({
            "summary": self.headline(),
            "verdict": self.verdict(),
            "method": self.method(),
            "margins": Vec::from_iter(self.all.iter().filter(|margin| margin.flips_at().is_some())),
            "others": Vec::from_iter(self.all.iter().filter(|margin| margin.flips_at().is_none())),
        });
        object.serialize(serializer)
    }
}

/// Moves each number of the model, alone, until the verdict changes.
///
/// ```
/// let model = tipover::Model::from_ron(include_str!("../../models/checkout-fixed.ron"))?;
/// assert!(tipover::margins::margins(&model).all()[0].flips_at().is_some());
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn margins(model: &Model) -> Margins {
    let survey = assess(model, Goal::WeakPoints);
    // As in `check`, a pass has to stand up in the simulator.
    if Verdict::of(&survey) == Verdict::Stable {
        margins_checked(model, &judged(model))
    } else {
        search(model, &survey)
    }
}

/// The same for a model that has been checked.
pub(crate) fn margins_checked(model: &Model, report: &Report) -> Margins {
    // A verdict that hangs on guesses is unknown, and their margins are then what is wanted.
    if report.verdict() == Verdict::of(report.found()) || !report.hangs_on().is_empty() {
        return search(model, report.found());
    }
    Margins {
        headline: report.headline().to_owned(),
        verdict: report.verdict(),
        method: report.method(),
        all: Vec::new(),
    }
}

fn search(model: &Model, survey: &Assessment) -> Margins {
    let verdict = Verdict::of(survey);
    let method = survey.method;
    let services = model.graph().order.len() as u64;
    if let Some(doubt) = survey.doubts.first() {
        return Margins { headline: format!("Unknown: {doubt}."), verdict, method, all: Vec::new() };
    }
    let trials =
        model.allowance(if method == Method::Solver { 40_000 / services.max(4) } else { 8_000 / services.max(12) });
    let all = search_margins(model, survey, Reach { factors: FACTORS, trials: trials as usize, only_limits: false });
    let short = all.iter().filter(|margin| !margin.is_searched() && margin.flips_at().is_none()).count();
    let nearest = match all.first().and_then(Margin::sentence) {
        Some(sentence) => format!("The nearest edge: {sentence}"),
        None if short > 0 => "None of the numbers that were tried changes that alone.".to_owned(),
        None => "No one number changes that, from a fifth of its value to five times it.".to_owned(),
    };
    let rest = if short > 0 {
        format!(" The effort allowed ran out for {}.", counted(short, "number"))
    } else {
        String::new()
    };
    Margins { headline: format!("It is {verdict}. {nearest}{rest}"), verdict, method, all }
}
