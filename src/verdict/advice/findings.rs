//! Settings that invite trouble. Each rule shows its arithmetic and says what to change.

use fieldwork::Fieldwork;
use serde::Serialize;

use super::{
    facts::{
        Facts,
        Rule::{AtCall, AtService, InWhole},
    },
    mechanisms::rule,
    places::{CallAt, Flaw, Place, ServiceAt},
};
use crate::{
    engines::survey::Survey,
    model::{FindingCode, Model},
};

/// A setting that invites trouble, whatever the verdict.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Finding {
    /// What kind of trouble it is.
    #[field(copy)]
    code: FindingCode,
    /// The parameter path of the setting.
    path: String,
    /// What is wrong, with the arithmetic.
    message: String,
    /// What to change.
    advice: String,
    /// The file that has the setting, if the model takes it from one.
    file: Option<String>,
    /// Its line there, or that of the part in which it would be.
    #[field(copy)]
    line: Option<usize>,
    /// What that file calls it.
    key: Option<String>,
    /// The reason, if the model accepts it.
    accepted: Option<String>,
}

impl Finding {
    /// With its line in the model's own file, if it has none in a source.
    pub(crate) fn placed_in(&self, model: &Model) -> Self {
        let (file, line) = model.place_of(&self.path).unzip();
        Self { file, line, ..self.clone() }
    }
}

/// The weak points and their calls by which findings are ranked.
const MOST_PLACES: usize = 200;

/// The gravest kind first, and in each those at the weakest of the `weak` services. Each with whether it is at any.
pub(crate) fn all(model: &Model, survey: &Survey, weak: impl Iterator<Item = usize>) -> Vec<(Finding, bool)> {
    let facts = &Facts::new(model, survey);
    let graph = model.graph();
    let flaws = |code: FindingCode| -> Vec<Flaw> {
        // A timeout that the work cannot meet fails at any load, so even a quiet system hears of it.
        let matters = |at: &ServiceAt<'_>| {
            facts.is_busy(at.index) || code == FindingCode::TimeoutTooShort && !survey.idle.healthy
        };
        let services = (0..graph.order.len()).map(|index| ServiceAt::new(model, index)).filter(matters);
        let calls = (0..graph.sites.len()).map(|index| CallAt::new(model, index)).filter(|call| matters(&call.callee));
        match rule(code) {
            AtService(rule) => services.map(|service| rule(facts, service)).collect(),
            AtCall(rule) => calls.map(|call| rule(facts, call)).collect(),
            InWhole(rule) => rule(facts),
        }
    };
    let found = FindingCode::all().flat_map(|code| {
        flaws(code).into_iter().flatten().map(move |[path, message, advice]| {
            let source = model.source_of(&path).filter(|(origin, field)| !origin.file_and_line(field).0.is_empty());
            let bound = model.provenance().bound(&path);
            let bound_place = bound.map(|(_, value)| (value.file.as_str(), value.line));
            let (file, line) = bound_place.or(source.map(|(origin, field)| origin.file_and_line(field))).unzip();
            let source_key = source.and_then(|(origin, field)| crate::read::stack::own_key(origin, field));
            let key = bound.map(|(key, _)| key).or(source_key).map(str::to_owned);
            let accepted = model
                .parts()
                .accept
                .iter()
                .find(|accepted| accepted.covers(code, &path))
                .map(|accepted| accepted.reason.clone());
            Finding { code, accepted, file: file.map(Into::into), line, key, path, message, advice }
        })
    });
    let places = weak
        .map(|service| ServiceAt::new(model, service))
        .flat_map(|service| service.incoming().map(|call| call.path()).chain([service.path()]));
    let places: Vec<String> = places.take(MOST_PLACES).map(|path| path + ".").collect();
    // A service's path is the start of those of its own calls too, which are about its callees.
    let is_at = |path: &str, place: &str| path.strip_prefix(place).is_some_and(|field| !field.starts_with("calls."));
    let mut ranked: Vec<_> =
        found.map(|finding| (places.iter().position(|place| is_at(&finding.path, place)), finding)).collect();
    ranked.sort_by_key(|(rank, finding)| (finding.code as usize, rank.unwrap_or(usize::MAX)));
    ranked.into_iter().map(|(rank, finding)| (finding, rank.is_some())).collect()
}
