//! An application's settings by key, once its files, profiles and variables are laid over each other.

use std::collections::BTreeMap;

use crate::read::stack::formats::tree::{Node, letters};

#[derive(Clone, Default)]
pub(super) struct Keys(BTreeMap<String, Node>);

fn plain(key: &str) -> String {
    letters(key).collect()
}

impl Keys {
    /// A list in YAML gets a key for each item, as it has in properties, and replaces the whole of an earlier one.
    pub fn add(&mut self, key: &str, value: &Node, resolved: &dyn Fn(&Node) -> Node) {
        if value.entries().is_empty() && value.text().is_none() {
            let earlier = Vec::from_iter(self.below(&format!("{key}[")).map(|(key, _)| key.clone()));
            for key in &earlier {
                self.0.remove(key);
            }
            for (index, item) in value.items().iter().enumerate().filter(|_| key.len() < 256) {
                self.add(&format!("{key}[{index}]"), item, resolved);
            }
        }
        for (inner, entry) in value.entries().iter().rev().filter(|(inner, _)| key.len() + inner.len() < 256) {
            self.add(&format!("{key}.{inner}"), entry, resolved);
        }
        self.0.extend(value.text().map(|_| (plain(key), resolved(value))));
    }

    pub fn get(&self, key: &str) -> Node {
        self.0.get(&plain(key)).cloned().unwrap_or_default()
    }

    fn below(&self, start: &str) -> impl Iterator<Item = (&String, &Node)> {
        let start = plain(start);
        self.0.range(start.clone()..).take_while(move |(key, _)| key.starts_with(&start))
    }

    /// The first value whose key starts so.
    pub fn first(&self, start: &str) -> Node {
        self.below(start).map(|(_, value)| value).min_by_key(|value| value.line).cloned().unwrap_or_default()
    }

    /// The key of each item of a list.
    pub fn items(&self, key: &str) -> Vec<String> {
        (0..).map(|index| format!("{key}[{index}]")).take_while(|item| self.below(item).next().is_some()).collect()
    }

    /// A list of words, or one text with commas, as one value.
    pub fn list(&self, key: &str) -> Node {
        let items: Vec<_> = self.items(key).iter().map(|item| self.get(item)).collect();
        items.first().map_or(self.get(key), |first| first.with_items(items.clone()))
    }
}
