//! The requirements over every value that the model's `ranges` allow.
//!
//! Nobody knows their service time to the millisecond, so a verdict for one exact set of numbers is not enough.

mod envelope;
mod proof;
mod samples;

use fieldwork::Fieldwork;
pub(crate) use proof::prove;
use rayon::prelude::*;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::{
    Error, Model, Setting,
    model::{Analysis, Requirement},
    read::model_file::{Range, settings},
    verdict::check::{assessed, passes_cheaply, required},
};

words! {
    /// What is known about a whole box of values.
    Conclusion {
        /// Bounds on the analytic model show that every point meets the requirements.
        Proved = "proved",
        /// A point fails.
        Refuted = "refuted",
        /// No point that was tried fails, but there is no proof. Never treat this as a pass.
        Unrefuted = "unrefuted",
    }
}

/// The result of [`verify`].
#[derive(Clone, Debug, PartialEq, Fieldwork)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Verification {
    /// The one-word answer.
    #[field(copy)]
    conclusion: Conclusion,
    /// The answer in one sentence.
    headline: String,
    /// The argument of a proof, how a counterexample fails, or why there is neither.
    detail: String,
    /// Values that fail, as near to the model's own as could be found. Empty unless refuted.
    counterexample: Vec<Setting>,
    /// How many points were tried.
    samples: usize,
    /// How many of them could not be decided.
    undecided: usize,
    /// The box, as `PATH=FROM..TO`.
    ranges: Vec<String>,
    /// The model's own values that the box leaves out.
    warnings: Vec<String>,
}

impl Serialize for Verification {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = json!({
            "summary": self.headline(),
            "ranges": self.ranges(),
            "warnings": self.warnings(),
            "result": self.conclusion,
            "detail": self.detail(),
            "samples": self.samples(),
            "undecided": self.undecided(),
            "counterexample": (self.conclusion == Conclusion::Refuted).then(|| Setting::by_path(&self.counterexample)),
        });
        object.serialize(serializer)
    }
}

/// Tests the model's requirements, or with none that it is stable, over the box that its `ranges` span.
/// `more` are further ranges, as `PATH=FROM..TO`; each replaces one with the same path.
///
/// ```
/// use tipover::{Model, verify::{Conclusion, verify}};
///
/// let model = Model::from_ron(include_str!("../../../models/checkout.ron"))?.with(["clients.web.load=300/s", "ranges=none"])?;
/// let found = verify(&model, ["services.db.workers=10..30"])?;
/// assert_eq!(found.conclusion(), Conclusion::Refuted);
/// assert_eq!(found.counterexample()[0].to_string(), "services.db.workers=17");
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn verify(model: &Model, more: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Verification, Error> {
    let mut ranges = model.ranges()?;
    for text in more {
        let range = Range::parse(model, text.as_ref())?;
        ranges.retain(|other| other.path != range.path);
        ranges.push(range);
    }
    if ranges.is_empty() {
        let example = r#"ranges: { "services.db.workers": (15, 25) }"#;
        return Err(Error::model(format!("the model has no ranges to verify; add some, such as {example}")));
    }
    let at = |point: &[f64]| model.at_point(&settings(&ranges, point));
    let points = samples::points(&ranges, sample_count(model));
    points.iter().try_for_each(|point| at(point).map(drop))?;

    // A counterexample must fail for the user too, so it gets the whole analysis and not only the quick one.
    let report = |point: &[f64]| at(point).ok().map(|model| assessed(&model));
    let meets = |point: &[f64]| at(point).ok().and_then(|model| passes_cheaply(&model));
    let fails = |point: &[f64]| {
        meets(point) == Some(false) && report(point).is_some_and(|report| report.passes() == Some(false))
    };
    let mut samples = 0;
    let mut undecided = 0;
    for batch in points.chunks(32) {
        let results: Vec<Option<bool>> = batch.par_iter().map(|point| meets(point)).collect();
        samples += batch.len();
        if let Some((point, _)) =
            batch.iter().zip(&results).find(|&(point, &result)| result == Some(false) && fails(point))
        {
            let point = samples::shrunk(&ranges, point.clone(), fails);
            let detail = report(&point).map(|report| report.shortfall()).unwrap_or_default();
            return Ok(refuted(&ranges, &point, detail, samples));
        }
        undecided += results.iter().filter(|&&result| result != Some(true)).count();
    }

    let what = required(model).iter().map(Requirement::to_string).collect::<Vec<_>>().join(", ");
    let span = span(&ranges);
    let (conclusion, headline, detail) = match (undecided == 0).then(|| prove(model, &ranges)).flatten() {
        Some(argument) => (
            Conclusion::Proved,
            format!("Proved: {what}, for every value in {span}."),
            format!("The argument is {argument}."),
        ),
        None => {
            let doubts = if undecided > 0 { format!(" ({undecided} could not be decided)") } else { String::new() };
            let headline =
                format!("Unrefuted: none of {samples} points in {span} fails{doubts}, but there is no proof.");
            (Conclusion::Unrefuted, headline, no_proof(model).to_owned())
        }
    };
    Ok(Verification { undecided, ..Verification::new(&ranges, conclusion, [headline, detail], samples) })
}

/// As many as take a few seconds.
fn sample_count(model: &Model) -> usize {
    let is_costly = |requirement: &Requirement| {
        requirement.scenario().is_some()
            || matches!(requirement, Requirement::ExitLoadAtLeast(_) | Requirement::SurvivesLosing { .. })
    };
    let for_two_services =
        if model.analysis() > Analysis::Solver || required(model).iter().any(Requirement::is_about_odds) {
            48
        } else if required(model).iter().any(is_costly) {
            200
        } else {
            1000
        };
    (for_two_services * 2 / model.graph().order.len().max(2)).max(24)
}

fn span(ranges: &[Range]) -> String {
    if ranges.len() == 1 { "the range".to_owned() } else { format!("the {} ranges", ranges.len()) }
}

fn no_proof(model: &Model) -> &'static str {
    if required(model)
        .iter()
        .any(|requirement| requirement.scenario().is_some() || matches!(requirement, Requirement::NoFinding(_)))
    {
        "Requirements about scenarios and findings can only be sampled."
    } else if model.analysis() != Analysis::Bounds {
        "The bounds know only timeouts, queues, backoff and ratio budgets, so this model can only be sampled."
    } else {
        "The bounds are too loose here. They are tightest with retry budgets, short FIFO queues and room to spare."
    }
}

fn refuted(ranges: &[Range], point: &[f64], detail: String, samples: usize) -> Verification {
    let changed = ranges.iter().zip(point).filter(|&(range, &value)| range.current != Some(value));
    let mut counterexample: Vec<Setting> = changed.map(|(range, &value)| range.setting(value)).collect();
    let headline = if counterexample.is_empty() {
        counterexample = settings(ranges, point);
        "Refuted: the model fails as it is written.".to_owned()
    } else {
        format!(
            "Refuted: it fails with {}.",
            counterexample.iter().map(Setting::to_string).collect::<Vec<_>>().join(" and ")
        )
    };
    Verification { counterexample, ..Verification::new(ranges, Conclusion::Refuted, [headline, detail], samples) }
}

impl Verification {
    fn new(ranges: &[Range], conclusion: Conclusion, [headline, detail]: [String; 2], samples: usize) -> Self {
        let outside = ranges
            .iter()
            .filter_map(|range| Some(range.setting(range.current.filter(|&current| current != range.home())?)));
        let warnings = outside
            .map(|setting| format!("the model's own {setting} is outside its range, and was not tested"))
            .collect();
        let span = |range: &Range| format!("{}..{}", range.setting(range.low), range.setting(range.high).value());
        let ranges = ranges.iter().map(span).collect();
        Self { conclusion, headline, detail, counterexample: Vec::new(), samples, undecided: 0, ranges, warnings }
    }
}
