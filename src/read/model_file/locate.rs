//! Finds the place in a model's text that an error is about.

use std::fmt;

use serde::de::{self, DeserializeSeed, IgnoredAny};

use super::{json, parse};
use crate::{
    Files, Location,
    base::notation::ron::{options, span},
};

/// Where the value at `path` is written, or the nearest thing around it that is.
///
/// The parser gives a position only with an error, so this reads the text again and fails on purpose at the value.
pub(super) fn value(text: &str, path: &[String]) -> Option<Location> {
    let labelled = calls_by_position(text, path);
    let path = labelled.as_deref().unwrap_or(path);
    (1..=path.len()).rev().find_map(|depth| {
        let seek = Seek(&path[..depth]);
        if json::is_json(text) {
            Some(json::place(text, &seek.deserialize(&mut serde_json::Deserializer::from_str(text)).err()?))
        } else {
            Some(span(text, &options().from_str_seed(text, seek).err()?.span))
        }
    })
}

/// A path names a call by its label, but in the text it is an entry of a list.
fn calls_by_position(text: &str, path: &[String]) -> Option<Vec<String>> {
    let [services, service, calls, label, ..] = path else { return None };
    let parts = (services == "services" && calls == "calls").then(|| parse(text, &Files::denied()).ok())??;
    let position = parts.services.get(service)?.calls.iter().position(|call| call.label() == label)?;
    let mut path = path.to_vec();
    path[3] = position.to_string();
    Some(path)
}

/// Reads one value, and fails on reaching the rest of the path.
struct Seek<'a>(&'a [String]);

impl Seek<'_> {
    fn scalar<E: de::Error>(self) -> Result<(), E> {
        if self.0.is_empty() { Err(E::custom("found")) } else { Ok(()) }
    }
}

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident($($type:ty)?)),*) => {$(
        fn $method<E: de::Error>(self $(, _: $type)?) -> Result<(), E> {
            self.scalar()
        }
    )*};
}

impl<'de> de::Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));
    scalars!(visit_str(&str), visit_unit(), visit_none());

    fn visit_some<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.deserialize(deserializer)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Some((wanted, rest)) = self.0.split_first() else {
            return items.next_element_seed(Seek(&[])).and(self.scalar());
        };
        for _ in 0..wanted.parse().unwrap_or(0) {
            items.next_element::<IgnoredAny>()?;
        }
        items.next_element_seed(Seek(rest))?;
        while items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(())
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let Some((wanted, rest)) = self.0.split_first() else { return self.scalar() };
        while let Some(key) = entries.next_key::<ron::Value>()? {
            if matches!(&key, ron::Value::String(key) if key == wanted) {
                entries.next_value_seed(Seek(rest))?;
            } else {
                entries.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}
