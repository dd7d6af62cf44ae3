//! Which fields a model's text gives, since one that is written wins over its sources even if it has the default value.

use crate::{
    base::notation::outline::{Outline, Value},
    model::{Caller, Parts, path},
};

#[derive(Default)]
pub(crate) struct Written {
    root: Value,
    /// By service, the fields that only hold a guess.
    guessed: Vec<(usize, String)>,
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
        Self { root: Outline::new(text).root, guessed: guessed.iter().filter_map(of_service).collect() }
    }

    fn entry(&self, map: &str, place: usize) -> Option<&Value> {
        Some(&self.root.get(map)?.items.get(place)?.value)
    }

    /// Whether the field is given, or something around it is written as absent.
    fn has(part: Option<&Value>, field: &str) -> bool {
        field.split('.').fold(part, |value, key| if value?.is_none() { value } else { value?.get(key) }).is_some()
    }

    pub fn at_service(&self, service: usize, field: &str) -> bool {
        Self::has(self.entry("services", service), field) && !self.guessed.contains(&(service, field.to_owned()))
    }

    pub fn at_call(&self, caller: Caller, field: &str) -> bool {
        let call = || match caller {
            Caller::Client(client) => self.entry("clients", client)?.get("call"),
            Caller::Service(service, place) => {
                Some(&self.entry("services", service)?.get("calls")?.items.get(place)?.value)
            }
        };
        Self::has(call(), field)
    }
}
