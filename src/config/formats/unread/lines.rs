//! The settings of a file that has one on each line, such as nginx's, HAProxy's or any in a ConfigMap.

use super::{
    Scan,
    bearing::{self, Bearing},
};
use crate::config::formats::{marks, tree::Node};

impl Scan<'_> {
    /// `before` is the line above the text.
    pub(super) fn add_lines(&mut self, text: &str, before: &Node) {
        // The first word of each line that this one is indented under, with its depth.
        let mut parents: Vec<(usize, &str)> = Vec::new();
        for (number, line) in text.lines().enumerate() {
            let code = line.split('#').next().unwrap_or_default();
            let Some(first) = code.split_whitespace().next().filter(|first| !first.starts_with([';', '/'])) else {
                continue;
            };
            let depth = code.len() - code.trim_start().len();
            parents.retain(|&(parent_depth, _)| parent_depth < depth);
            let is_under_one = parents.iter().any(|(_, parent)| bearing::of_name(parent) == Bearing::Likely);
            let here = Node::at(&before.file, before.line + number + 1);
            for statement in code.split([';', '{', '}', ',']) {
                self.add_statement(statement, &here, is_under_one || self.is_named(&here));
            }
            parents.push((depth, first));
        }
    }

    /// Each `name=value` after the first word is a setting by itself, and the rest is one more.
    fn add_statement(&mut self, statement: &str, here: &Node, is_known_to_bear: bool) {
        let statement = statement.trim().trim_start_matches("- ");
        let (key, rest) = statement.split_once([' ', '\t', '=', ':']).unwrap_or((statement, ""));
        let key = key.trim_matches(['"', '\'']);
        let mut words = Vec::new();
        let mut has_read_words = false;
        for word in rest.trim_start_matches([' ', '\t', '=', ':']).split_whitespace() {
            let word = word.trim_matches(['"', '\'']);
            let value = word.split_once('=').map_or(word, |(_, value)| value);
            if self.has_read(marks::of_word(here, value)) || self.has_read(marks::of_word(here, word)) {
                has_read_words = true;
            } else if let Some((name, _)) = word.split_once('=') {
                if bearing::of_name(name) == Bearing::Likely {
                    self.push(name, value, here);
                }
            } else if !is_an_address(word) {
                words.push(word);
            }
        }
        let is_a_name =
            |word: &&&str| word.chars().all(|letter| letter.is_alphabetic() || letter == '-' || letter == '_');
        let bears = match bearing::of_name(key) {
            Bearing::Likely => true,
            Bearing::Open => {
                is_known_to_bear || words.iter().filter(is_a_name).any(|word| bearing::of_name(word) == Bearing::Likely)
            }
            Bearing::None => false,
        };
        // What is left of a line that was read is its keywords, unless it has another number.
        let is_understood = has_read_words && !words.iter().any(|word| bearing::is_quantity(word));
        let is_a_heading = key.is_empty() || words.is_empty() && statement.contains([':', '=', ' ']);
        if bears && !is_understood && !is_a_heading {
            self.push(key, &words.join(" "), here);
        }
    }
}

fn is_an_address(word: &str) -> bool {
    word.contains(':') || word.matches('.').count() > 1 || word.starts_with('/')
}
