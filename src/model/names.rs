//! Maps from names to parts, in the order written, in which a repeated name is an error.

use std::{
    fmt,
    marker::PhantomData,
    ops::{Deref, DerefMut},
};

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{
    base::{
        error::quoted,
        notation::tree::{Children, Composite, Node, Shape},
    },
    model::getters::Lend,
};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub(crate) struct Named<T>(IndexMap<String, T>);

impl<T> Named<T> {
    pub fn name(&self, index: usize) -> &str {
        self.0.get_index(index).map_or("", |(name, _)| name)
    }

    /// This name, marked until it is nobody's.
    pub fn unused(&self, name: &str) -> String {
        (0..)
            .map(|marks| name.to_owned() + &"′".repeat(marks))
            .find(|name| !self.contains_key(name))
            .unwrap_or_default()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

impl<T: Node + serde::Serialize + serde::de::DeserializeOwned> Composite for Named<T> {
    fn parts(&mut self) -> Children<'_> {
        self.iter_mut().map(|(name, value)| (name.clone(), value as &mut dyn Node)).collect()
    }

    fn shape_of_parts(&self) -> Shape {
        Shape::Map
    }

    fn unset() -> Option<Self> {
        Some(Self::default())
    }
}

impl<'a, T> Lend<'a, Vec<(&'a str, &'a T)>> for Named<T> {
    fn lend(&'a self) -> Vec<(&'a str, &'a T)> {
        self.names().zip(self.values()).collect()
    }
}

impl<T> Default for Named<T> {
    fn default() -> Self {
        Self(IndexMap::new())
    }
}

impl<T> Deref for Named<T> {
    type Target = IndexMap<String, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> DerefMut for Named<T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Named<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(NamedVisitor(PhantomData))
    }
}

struct NamedVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for NamedVisitor<T> {
    type Value = Named<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map such as { \"name\": (...) }")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<Named<T>, A::Error> {
        let mut named = Named::default();
        while let Some(name) = entries.next_key::<String>()? {
            if named.contains_key(&name) {
                return Err(de::Error::custom(format!("{} appears twice; rename or remove one", quoted(&name))));
            }
            named.insert(name, entries.next_value()?);
        }
        Ok(named)
    }
}

/// The two ends of a range, as text, because their type depends on the path that they belong to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(End, End)", into = "(String, String)")]
pub(crate) struct Span {
    pub low: String,
    pub high: String,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a quantity such as \"300ms\", or a number")]
enum End {
    Text(String),
    Number(f64),
}

impl From<(End, End)> for Span {
    fn from((low, high): (End, End)) -> Self {
        let [low, high] = [low, high].map(|end| match end {
            End::Text(text) => text,
            End::Number(number) => number.to_string(),
        });
        Self { low, high }
    }
}

impl From<Span> for (String, String) {
    fn from(span: Span) -> Self {
        (span.low, span.high)
    }
}

impl Composite for Span {}
