//! Configuration as one kind of tree, which knows its files and lines.

use std::{collections::HashMap, rc::Rc};

use crate::{Error, base::error::quoted, model::Quote};

/// Aliases share their value, so cloning is cheap.
#[derive(Clone, Debug, Default)]
pub(super) struct Node {
    pub file: Rc<str>,
    pub line: usize,
    value: Option<Rc<Value>>,
}

pub(super) type Entry = (Rc<str>, Node);

#[derive(Debug, Default)]
struct Value {
    text: Option<Rc<str>>,
    items: Vec<Node>,
    entries: Vec<Entry>,
    /// Of a large map, the place of each key by its letters.
    index: Option<Rc<HashMap<String, usize>>>,
    /// The first key in it, however deep, that is given twice with different values.
    twice: Option<Box<Node>>,
}

impl Node {
    /// The place of a value that is not there.
    pub fn at(file: &Rc<str>, line: usize) -> Self {
        Self { file: file.clone(), line, value: None }
    }

    /// A default, which is in no file.
    pub fn usual(text: &str) -> Self {
        Self::default().with_text(text)
    }

    /// This text in the same place.
    pub fn with_text(&self, text: &str) -> Self {
        self.holding(Value { text: Some(text.into()), ..Value::default() })
    }

    pub fn with_items(&self, items: Vec<Self>) -> Self {
        let twice = items.iter().find_map(Self::twice);
        self.holding(Value { items, twice, ..Value::default() })
    }

    /// From keys and values in turn. What `<<` merges goes last, where a lookup finds it only if the map has not the key.
    pub fn with_entries(&self, parts: &[Self]) -> Result<Self, Error> {
        let mut entries = Vec::<Entry>::new();
        let mut merged = Vec::new();
        let mut places = HashMap::new();
        let mut twice = None;
        for [key, value] in parts.as_chunks().0 {
            let Some(text) = key.value.as_ref().and_then(|value| value.text.clone()) else {
                if key.is_there() {
                    return Err(key.error("a key here is not plain text"));
                }
                continue;
            };
            // Charts often repeat a label, and nothing here goes by labels.
            twice = twice.or(value.twice().filter(|_| !["labels", "matchLabels", "selector"].contains(&&*text)));
            // A block is where its key is, which is the line that a person looks for.
            let value = Self { line: key.line, ..value.clone() };
            if &*text == "<<" {
                merged.extend(value.items().iter().flat_map(Self::entries).cloned());
            } else if let Some(&place) = places.get(&text) {
                let (_, first): &Entry = &entries[place];
                twice = twice.or((first.text().is_none() || first.text() != value.text()).then(|| key.clone().into()));
            } else {
                places.insert(text.clone(), entries.len());
                entries.push((text, value));
            }
        }
        entries.extend(merged.into_iter().filter(|(key, _)| places.insert(key.clone(), 0).is_none()));
        let places = entries.iter().enumerate().rev().map(|(place, (key, _))| (letters(key).collect(), place));
        let index = (entries.len() > 32).then(|| Rc::new(places.collect()));
        Ok(self.holding(Value { entries, index, twice, ..Value::default() }))
    }

    fn holding(&self, value: Value) -> Self {
        Self { value: Some(Rc::new(value)), ..Self::at(&self.file, self.line) }
    }

    fn twice(&self) -> Option<Box<Self>> {
        self.value.as_ref()?.twice.clone()
    }

    /// Refuses it if it says two things of one key, since readers differ in which they take.
    pub fn unambiguous(&self) -> Result<(), Error> {
        match self.twice() {
            Some(key) => {
                Err(key.error(format!("{} is given twice; remove one", quoted(key.text().unwrap_or_default()))))
            }
            None => Ok(()),
        }
    }

    /// The same, where the first of two values for a key is meant to win.
    pub fn as_unambiguous(&self) -> Self {
        let index = self.value.as_ref().and_then(|value| value.index.clone());
        self.holding(Value { entries: self.entries().to_vec(), index, ..Value::default() })
    }

    pub fn quote(&self) -> Option<Quote> {
        Some(Quote { text: self.text()?.to_owned(), file: self.file.to_string(), line: self.line })
    }

    pub fn is_there(&self) -> bool {
        self.value.is_some()
    }

    /// What tells it from any other value, though not from an alias of itself.
    pub fn identity(&self) -> usize {
        self.value.as_ref().map_or(0, |value| Rc::as_ptr(value).addr())
    }

    /// The value at a path of keys with dots between, each in any style: `per_try_timeout` finds `perTryTimeout`.
    pub fn get(&self, path: &str) -> Self {
        path.split('.').fold(self.clone(), |node, key| node.key(key))
    }

    /// The same for one key, which may have dots in it.
    pub fn key(&self, key: &str) -> Self {
        let found = match self.value.as_ref().and_then(|value| value.index.as_ref()) {
            Some(index) => index.get(&String::from_iter(letters(key))).copied(),
            None => self.entries().iter().position(|(other, _)| letters(other).eq(letters(key))),
        };
        found.map_or_else(|| Self::at(&self.file, self.line), |place| self.entries()[place].1.clone())
    }

    pub fn has(&self, path: &str) -> bool {
        self.get(path).is_there()
    }

    /// The text at a path.
    pub fn word(&self, path: &str) -> Option<Rc<str>> {
        self.get(path).value?.text.clone()
    }

    pub fn or(self, other: Self) -> Self {
        if self.is_there() { self } else { other }
    }

    pub fn text(&self) -> Option<&str> {
        self.value.as_ref()?.text.as_deref()
    }

    /// Of a list. Protobuf's parsers take one map for a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.value {
            Some(value) if !value.entries.is_empty() => std::slice::from_ref(self),
            Some(value) => &value.items,
            None => &[],
        }
    }

    pub fn first(&self) -> Self {
        self.items().first().cloned().unwrap_or_else(|| Self::at(&self.file, self.line))
    }

    pub fn entries(&self) -> &[Entry] {
        self.value.as_ref().map_or(&[], |value| &value.entries)
    }

    /// Visits every map, the outer first, and goes no further into one for which `visit` gives true.
    pub fn walk(&self, visit: &mut impl FnMut(&Self) -> bool) {
        if let Some(value) = self.value.as_ref().filter(|value| value.entries.is_empty() || !visit(self)) {
            for child in value.items.iter().chain(value.entries.iter().map(|(_, value)| value)) {
                child.walk(visit);
            }
        }
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::syntax(message).on_line(self.line).in_file(&*self.file)
    }
}

pub(super) fn letters(key: &str) -> impl Iterator<Item = char> {
    key.chars().filter(|c| !matches!(c, '_' | '-')).map(|c| c.to_ascii_lowercase())
}

pub(super) const UNRENDERED: &str =
    "this is a template that has not been rendered; give the folder of its chart, or what `helm template` prints";
