//! A model that is being tuned, with the reason for each value that has been changed.

use fieldwork::Fieldwork;
use indexmap::IndexMap;
use serde::Serialize;

use crate::{Model, Rate, Setting, base::units::short, engines::fixed_point::nominal, model::path};

/// One value to change.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Tuned {
    /// Its parameter path.
    path: String,
    /// What it is now, as the text of a setting.
    from: String,
    /// What to make it.
    to: String,
    /// Why, in a line.
    reason: String,
    /// The same in the words of the file that it comes from, if it comes from a source.
    in_source: Option<String>,
}

impl Tuned {
    /// For [`Model::with_settings`].
    pub fn setting(&self) -> Setting {
        Setting::new(&self.path, &self.to)
    }
}

pub(super) struct Draft<'a> {
    original: &'a Model,
    pub model: Model,
    /// By path, in the order in which they can be applied.
    reasons: IndexMap<String, [String; 2]>,
}

impl<'a> Draft<'a> {
    pub fn new(original: &'a Model) -> Self {
        Self { original, model: original.clone(), reasons: IndexMap::new() }
    }

    /// A value that does not fit the rest of the model is left as it is. Calls that share a route all get it.
    pub fn set(&mut self, at: &str, value: impl ToString, reason: &str) {
        let shared = format!("It shares its route with {at}.");
        let others = self.model.sharing_a_source(at).into_iter().map(|path| (path, shared.as_str()));
        for (at, reason) in [(at.to_owned(), reason)].into_iter().chain(others) {
            let Ok(model) = self.model.with_settings([&Setting::new(&at, value.to_string())]) else { return };
            self.model = model;
            self.reasons.shift_remove(&at);
            self.reasons.insert(at, [value.to_string(), reason.to_owned()]);
        }
    }

    /// Each client keeps its share.
    pub fn set_load(&mut self, load: Rate) {
        let scaled = self.model.scaled(load.as_per_second() / nominal(&self.model).requests.max(1e-9));
        for (name, client) in scaled.parts().clients.iter() {
            let at = path::join("clients", name) + ".load";
            let (at, value) = match client.load {
                crate::model::Load::Users { count, .. } | crate::model::Load::Periodic { count, .. } => {
                    (at + ".count", count.to_string())
                }
                load => (at + ".rate", format!("{}/s", short(load.rate(0.0)))),
            };
            self.set(&at, value, &format!("Its share of {load}."));
        }
    }

    pub fn changes(&self) -> Vec<Tuned> {
        let change = |(at, [to, reason]): (&String, &[String; 2])| {
            let from = self.original.get(at).unwrap_or_default();
            let in_source = self.model.in_source_terms(&Setting::new(at, to));
            (self.model.get(at).ok()? != from).then(|| Tuned {
                path: at.clone(),
                from,
                to: to.clone(),
                reason: reason.clone(),
                in_source,
            })
        };
        self.reasons.iter().filter_map(change).collect()
    }
}
