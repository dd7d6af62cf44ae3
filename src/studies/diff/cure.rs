//! The smallest further change that mends a harm, and leaves what the author meant.

use fieldwork::Fieldwork;
use indexmap::IndexSet;
use serde::Serialize;

use super::{
    Cause,
    harm::{Harm, Kind},
    trials::Trials,
};
use crate::{
    Model, Setting,
    base::bisection::Bracket,
    model::FieldPath,
    read::model_file::{Range, differences::Numbers},
    verdict::advice::{
        Remedy,
        remedies::{self, Approach},
    },
};

/// A change with which the harm no longer shows.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Cure {
    /// What to do, in the imperative.
    action: String,
    /// The same, as values for the model.
    #[serde(rename = "set", serialize_with = "Setting::serialize_by_path")]
    settings: Vec<Setting>,
    /// The same in the words of the model's sources.
    in_source: Vec<String>,
    /// Whether the changed values stay as they are. If not, one goes part of the way back.
    keeps_change: bool,
}

/// The trials that going part of the way back needs.
const SPARED: u64 = 4;
/// Going part of the way back stops within this share of a value that does the harm.
const CLOSE: f64 = 0.02;

/// `causes` has the one to blame first.
pub(super) fn find(new: &Model, harm: &Harm, causes: &[Cause], trials: &Trials<'_>) -> Option<Cure> {
    let mends = |settings: &[Setting]| new.with_settings(settings).is_ok_and(|cured| trials.is_mended(&cured));
    let first = causes.first()?;
    let beside = defences(new, harm, causes)
        .iter()
        .find_map(|remedy| remedy.mildest(|change| trials.left() > SPARED && mends(&change.settings)).cloned());
    if let Some(change) = beside {
        return Some(Cure { keeps_change: true, ..Cure::new(new, change.action, change.settings) });
    }
    let Numbers { unit, from, to } =
        first.numbers.filter(|numbers| numbers.from.is_finite() && numbers.to.is_finite())?;
    let range = Range::at(first.path().to_owned(), unit, from).between(from.min(to), from.max(to));
    let next = |bracket: Bracket| {
        let is_positive = bracket.good.min(bracket.bad) > 0.0;
        let middle = range.rounded(if is_positive { bracket.geometric_middle() } else { bracket.middle() });
        let is_news = middle != bracket.good && (middle / bracket.bad - 1.0).abs() > CLOSE;
        (trials.left() > 0 && is_news).then_some(middle)
    };
    let value = Bracket { good: from, bad: to }.bisect(next, |value| mends(&[range.setting(value)])).good;
    let setting = range.setting(value);
    let way = if to > from { "higher" } else { "lower" };
    let action = format!("take {} no {way} than {}", setting.path(), setting.value());
    (value != from).then(|| Cure::new(new, action, vec![setting]))
}

/// The remedies that touch none of the changed values.
fn defences(new: &Model, harm: &Harm, causes: &[Cause]) -> Vec<Remedy> {
    // No defence makes up for capacity that is not there, and more workers do not bring back CPU.
    let is_capacity = matches!(harm.kind, Kind::Overloaded | Kind::Tip | Kind::Broken | Kind::Client { .. });
    let Some(service) = new.service_index(&harm.is.service).ok().filter(|_| !is_capacity) else { return Vec::new() };
    let is_of_retries = causes.first().is_some_and(|cause| FieldPath::new(cause.path()).is_of_retries());
    let is_changed = |setting: &Setting| {
        let mut paths = causes.iter().flat_map(|cause| cause.undo.iter().map(Setting::path).chain([cause.path()]));
        paths.any(|path| path == setting.path())
    };
    let mut all = remedies::at(new, service, if is_of_retries { Approach::Retries } else { Approach::Queues });
    all.retain(|remedy| !remedy.changes.iter().flat_map(|change| &change.settings).any(is_changed));
    all
}

impl Cure {
    fn new(model: &Model, action: String, settings: Vec<Setting>) -> Self {
        let cured = model.with_settings(&settings).ok();
        let in_source: IndexSet<String> =
            settings.iter().filter_map(|setting| cured.as_ref()?.in_source_terms(setting)).collect();
        Self { action, in_source: in_source.into_iter().collect(), settings, keeps_change: false }
    }
}
