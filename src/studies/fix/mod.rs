//! The smallest changes that make a model meet its requirements.
//!
//! The solver finds the candidates, and the whole check, witness included, has to pass each before it is offered.

mod cost;
mod dead_ends;
mod search;
mod weak_points;

pub use cost::Cost;
use fieldwork::Fieldwork;
use rayon::prelude::*;
use search::Search;
use serde::{Serialize, Serializer};
use serde_json::json;
pub(crate) use weak_points::clear_weak_points;

use crate::{
    Model, Setting,
    base::{
        json::{AsNumber, as_number},
        units::Ratio,
    },
    model::FindingCode,
    verdict::{
        advice::remedies::{self, Change},
        check::{Checker, Method, Report, Threshold, Verdict, bottleneck, judged, survey},
    },
};

/// A fix should still hold when the load is this much higher.
const MARGIN: f64 = 1.1;
const MOST_FIXES: usize = 6;
/// Candidates that may be put to the simulator.
const MOST_TESTED: usize = 12;

/// The result of [`fix`].
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Advice {
    /// The answer in a sentence.
    #[serde(rename = "summary")]
    headline: String,
    /// Whether the model passes as it is, so that there was nothing to search for.
    already_passes: bool,
    /// How much more load every fix also passes at: 10%, or nothing if no change could do that.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    margin: Ratio,
    /// The cheapest first.
    fixes: Vec<Fix>,
    /// Popular remedies that were tried and do not help here.
    #[serde(rename = "would_not_help")]
    dead_ends: Vec<DeadEnd>,
    /// Whether it is known if the model passes. If not, finding no fix does not mean that there is none.
    #[serde(skip)]
    is_judged: bool,
}

/// One change, or several together, with which the model passes.
#[derive(Clone, Debug, PartialEq, Fieldwork)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Fix {
    /// What to do, in the imperative.
    action: String,
    /// The same, as values for the model.
    settings: Vec<Setting>,
    /// What it costs on an ordinary day.
    #[field(copy)]
    cost: Cost,
    /// The exit load with the change. `None` if no load is too much.
    #[field(copy)]
    exit: Option<Threshold>,
    /// Whether the simulator bore it out. False if the model is too large for that; one that it refutes is not offered.
    confirmed: bool,
    /// What it leaves wrong, in a sentence.
    remaining: Option<String>,
    /// The same in the words of the configuration files that the model's calls point at.
    in_source: Vec<String>,
}

impl Serialize for Fix {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = json!({
            "action": self.action(),
            "cost": self.cost.points(),
            "success_lost": self.cost.success_lost(),
            "latency_added": self.cost.latency_added(),
            "workers_added": self.cost.workers_added(),
            "exit_load_per_s": self.exit.map(|exit| exit.load()).as_number(),
            "timeout_added": self.cost.timeout_added(),
            "remaining": self.remaining(),
            "confirmed": self.confirmed(),
            "in_source": self.in_source(),
            "set": Setting::by_path(&self.settings),
        });
        object.serialize(serializer)
    }
}

/// A popular remedy that would not help this model.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct DeadEnd {
    /// The remedy, such as "Backoff alone".
    name: String,
    /// Why it does not help, and what it does to the exit load.
    reason: String,
    /// The values that were tried.
    #[serde(rename = "set", serialize_with = "Setting::serialize_by_path")]
    settings: Vec<Setting>,
}

/// Searches changes with which the model meets its requirements or, with none, is stable: singly, in pairs and, in a
/// large system, one for each weak point.
///
/// ```
/// use tipover::Model;
///
/// let model = Model::from_ron(include_str!("../../../models/exhausted-pool.ron"))?;
/// let advice = tipover::fix::fix(&model);
/// let mended = model.with_settings(advice.fixes()[0].settings())?;
/// assert_eq!(tipover::check(&mended).passes(), Some(true));
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn fix(model: &Model) -> Advice {
    let found = survey(model);
    let solved = Checker::new(model).without_witness().report(found.clone());
    // A failure needs no witness to be worth fixing, but a pass does to be believed.
    let report = if solved.passes() == Some(true) { Checker::new(model).report(found) } else { solved };
    fix_checked(model, &report)
}

/// The same for a model that has been checked.
pub(crate) fn fix_checked(model: &Model, report: &Report) -> Advice {
    let found = report.found();
    let mut advice = Advice {
        headline: format!("Nothing to fix. {}", report.headline()),
        already_passes: report.passes() == Some(true),
        is_judged: report.passes().is_some(),
        margin: Ratio::default(),
        fixes: Vec::new(),
        dead_ends: Vec::new(),
    };
    if advice.already_passes {
        return advice;
    }
    let services = model.graph().order.len();
    let weak = found.weak_points.len();
    let is_large = weak > 2 || (weak > 0 && services > if found.method == Method::Solver { 16 } else { 4 });
    let remedies = match found.weak_points.first().filter(|_| is_large) {
        Some(weakest) => remedies::popular_at(model, &found.idle, weakest.service),
        None => remedies::all(model, found, bottleneck(model, found)),
    };
    // If the effort ran out for the model, it would for each change too.
    let is_hopeless = found.method == Method::Simulation && !found.doubts.is_empty();
    for margin in [MARGIN, 1.0].into_iter().filter(|_| !is_hopeless) {
        if !is_large {
            advice.fixes = tested(model, Search { model, margin }.changes(&remedies));
        }
        if advice.fixes.is_empty() && (is_large || weak > 1) {
            advice.fixes =
                tested(model, weak_points::changes(model, margin).iter().map(|set| set.iter().collect()).collect());
        }
        if !advice.fixes.is_empty() {
            advice.margin = Ratio::computed(((margin - 1.0) * 1e9).round() / 1e9);
            break;
        }
    }
    if !is_hopeless {
        advice.dead_ends = dead_ends::among(model, report, &remedies);
    }
    advice.headline = match advice.fixes.first() {
        Some(best) => format!("The cheapest fix is to {}.", best.action),
        None if report.passes().is_none() => {
            format!("It could not be judged, and nor could any change. {}", report.headline())
        }
        None => format!("No changes that were tried make it pass. {}", report.shortfall()),
    };
    advice
}

/// The cheapest changes that pass the whole check. Those that the model's stack has no setting for come last.
fn tested(model: &Model, changes: Vec<Vec<&Change>>) -> Vec<Fix> {
    let priced = |changes: &Vec<&Change>| {
        let settings: Vec<Setting> = changes.iter().flat_map(|change| change.settings.clone()).collect();
        let action = changes.iter().map(|change| change.action.as_str()).collect::<Vec<_>>().join(", and ");
        let changed = model.with_settings(&settings).ok()?;
        let in_source = settings.iter().filter_map(|setting| changed.in_source_terms(setting)).collect();
        let cost = Cost::of(model, &changed);
        Some((Fix { action, settings, cost, exit: None, confirmed: false, remaining: None, in_source }, changed))
    };
    let mut candidates: Vec<_> = changes.par_iter().filter_map(priced).collect();
    // Differences under a tenth of a point are the solver's rounding, and then the fewer settings the better.
    candidates.sort_by_cached_key(|(fix, changed)| {
        let takes_new_code = fix.settings.iter().any(|setting| changed.lacks_a_setting_for(setting));
        (takes_new_code, (fix.cost.points() * 10.0).round() as u64, fix.settings.len())
    });
    let mut fixes: Vec<Fix> = Vec::new();
    let mut offered: Vec<&[Setting]> = Vec::new();
    let mut distinct = candidates
        .iter()
        .filter(|(fix, _)| {
            // A change with something added to it is no news.
            let is_new = !offered.iter().any(|earlier| {
                earlier.iter().all(|setting| fix.settings.iter().any(|other| other.path() == setting.path()))
            });
            if is_new {
                offered.push(&fix.settings[..]);
            }
            is_new
        })
        .take(MOST_TESTED);
    while fixes.len() < MOST_FIXES {
        let batch: Vec<_> = distinct.by_ref().take(MOST_FIXES - fixes.len()).collect();
        if batch.is_empty() {
            break;
        }
        fixes.par_extend(batch.into_par_iter().filter_map(|(fix, changed)| {
            let report = judged(changed);
            let confirmed = report.witness().is_some_and(|witness| witness.confirmed());
            (report.passes() == Some(true)).then(|| Fix {
                exit: report.exit(),
                confirmed,
                remaining: remaining(&report),
                ..fix.clone()
            })
        }));
    }
    fixes
}

/// What a model that passes still has wrong with it.
fn remaining(report: &Report) -> Option<String> {
    let unbounded = report.findings().iter().any(|finding| finding.code() == FindingCode::UnboundedQueue);
    match report.verdict() {
        Verdict::Stable => {
            unbounded.then(|| "A queue still has no limit, so a long outage takes long to work off.".to_owned())
        }
        verdict => Some(format!("It then meets the requirements, but is still {verdict}.")),
    }
}
