//! Which fields a model's text gives, since one that is written wins over its sources even if it has the default value.

use crate::{
    base::notation::outline::{Outline, Value},
    model::{Caller, FieldPath, Owner, Parts, path},
};

#[derive(Default)]
pub(crate) struct Written {
    root: Value,
    /// By service, the fields that only hold a guess.
    guessed: Vec<(usize, String)>,
    /// The fields that are bound, which count as written.
    bound_at_services: Vec<(usize, String)>,
    bound_at_calls: Vec<(Caller, String)>,
}

impl Written {
    /// `guessed` are the paths of the values that are only guesses.
    pub fn new(text: &str, parts: &Parts, guessed: &[String]) -> Self {
        let of_service = |at: &String| match &path::split(at).ok()?[..] {
            [services, name, field @ ..] if services == "services" => {
                Some((parts.services.get_index_of(name)?, field.join(".")))
            }
            _ => None,
        };
        let of_call = |at: &String| {
            let at = FieldPath::new(at);
            let is_its_owner = |caller: &Caller| FieldPath::new(&caller.path(parts)).owner == at.owner;
            let is_of_a_call = matches!(at.owner, Owner::Call { .. } | Owner::Client(_));
            Caller::all(parts).find(is_its_owner).filter(|_| is_of_a_call).map(|caller| (caller, at.name()))
        };
        Self {
            root: Outline::new(text).root,
            guessed: guessed.iter().filter_map(of_service).collect(),
            bound_at_services: parts.bind.keys().filter_map(of_service).collect(),
            bound_at_calls: parts.bind.keys().filter_map(of_call).collect(),
        }
    }

    fn entry(&self, map: &str, place: usize) -> Option<&Value> {
        Some(&self.root.get(map)?.items.get(place)?.value)
    }

    /// Whether the field is given, or something around it is written as absent.
    fn has(part: Option<&Value>, field: &str) -> bool {
        field.split('.').fold(part, |value, key| if value?.is_none() { value } else { value?.get(key) }).is_some()
    }

    pub fn at_service(&self, service: usize, field: &str) -> bool {
        let place = (service, field.to_owned());
        let is_typed = Self::has(self.entry("services", service), field) && !self.guessed.contains(&place);
        is_typed || self.bound_at_services.contains(&place)
    }

    pub fn at_call(&self, caller: Caller, field: &str) -> bool {
        let call = || match caller {
            Caller::Client(client) => self.entry("clients", client)?.get("call"),
            Caller::Service(service, place) => {
                Some(&self.entry("services", service)?.get("calls")?.items.get(place)?.value)
            }
        };
        let is_in_it =
            |bound: &str| bound.strip_prefix(field).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        Self::has(call(), field) || self.bound_at_calls.iter().any(|(other, bound)| *other == caller && is_in_it(bound))
    }
}
