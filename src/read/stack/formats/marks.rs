//! Marks on the values that a reader has taken, by which the rest can be found.

use std::{
    collections::HashSet,
    hash::{Hash, Hasher},
};

use super::tree::Node;
use crate::{model::Quote, read::stack::Policy};

/// A checksum of a file's name, a line, and a word on it.
pub(super) type Mark = u64;

/// Those of all policies and workloads.
#[derive(Default)]
pub(super) struct Marked {
    pub read: HashSet<Mark>,
    /// Of those that the model uses: what was read, and what was named as not modelled.
    pub acting: HashSet<Mark>,
    pub named: HashSet<Mark>,
}

impl Marked {
    pub fn add(&mut self, policy: &Policy) {
        self.read.extend(&policy.read_marks);
    }

    pub fn add_acting(&mut self, policy: &Policy) {
        self.acting.extend(policy.read_marks.iter().chain(&policy.named_marks));
        self.named.extend(&policy.named_marks);
    }
}

pub(super) fn of_word(place: &Node, word: &str) -> Mark {
    let mut hasher = fnv::FnvHasher::default();
    (&place.file, place.line, word).hash(&mut hasher);
    hasher.finish()
}

pub(super) fn of_quote(quote: &Quote, word: &str) -> Mark {
    of_word(&Node::at(&quote.file.as_str().into(), quote.line), word)
}

pub(super) fn of_line(place: &Node) -> Mark {
    of_word(place, "")
}

pub(super) fn of_words(node: &Node) -> impl Iterator<Item = Mark> {
    /// A value that many routes share then costs each little.
    const MOST: usize = 20;
    node.text().unwrap_or_default().split_whitespace().take(MOST).map(|word| of_word(node, word))
}

/// Those that any value in an object could have, and any word of a file in it.
pub(super) fn collect(object: &Node, all: &mut Vec<Mark>) {
    object.walk(&mut |map| {
        for value in map.entries().iter().flat_map(|(_, value)| value.items().iter().chain([value])) {
            all.extend(of_words(value));
            for (number, line) in
                value.text().filter(|text| text.contains('\n')).unwrap_or_default().lines().enumerate()
            {
                let here = Node::at(&value.file, value.line + number + 1);
                all.extend(
                    line.split([' ', '=', ';', '"']).filter(|word| !word.is_empty()).map(|word| of_word(&here, word)),
                );
            }
        }
        false
    });
}
