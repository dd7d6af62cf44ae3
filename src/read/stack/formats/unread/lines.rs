//! The settings of a file that has one on each line, such as nginx's, HAProxy's or any in a ConfigMap.

use super::{
    DEEPEST, Scan,
    bearing::{self, Bearing},
};
use crate::read::stack::formats::{marks, tree::Node};

/// A line or a statement that others are under.
struct Heading<'t> {
    text: &'t str,
    /// How far it is indented, unless it opens a brace or a section.
    depth: Option<usize>,
}

impl Heading<'_> {
    /// If it is part of the names under it, as in YAML, JSON or `[pool]`, and not a block such as `location /`.
    fn key(&self) -> Option<&str> {
        let key =
            self.text.strip_suffix(':').or(self.text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')))?;
        Some(key.trim_start_matches("- ").trim().trim_matches(['"', '\'']))
    }

    fn bears(&self) -> bool {
        self.text.split_whitespace().next().is_some_and(|first| bearing::of_name(first) == Bearing::Likely)
    }
}

impl Scan<'_> {
    /// `prefix` goes before each name. `before` is the line above the text, or the text itself if that is one line.
    pub(super) fn add_lines(&mut self, prefix: &str, text: &str, before: &Node) {
        let has_braces = text.contains('{') && !text.contains("${") && !text.contains("{{") || text.contains(";\n");
        let first_line = before.line + usize::from(text.contains('\n') || before.line == 0);
        let mut section = None;
        let mut headings: Vec<Heading<'_>> = Vec::new();
        for (number, line) in text.lines().enumerate() {
            let code = line.split('#').next().unwrap_or_default().trim_end();
            // YAML's lists need not be indented under their key.
            let depth = code.len() - code.trim_start().len() + usize::from(code.trim_start().starts_with("- "));
            let code = code.trim_start();
            if code.is_empty() || code.starts_with([';', '/']) {
                continue;
            } else if code.starts_with('[') && code.ends_with(']') && !code.contains([',', '{']) {
                section = Some(Heading { text: code, depth: None });
                continue;
            }
            headings.retain(|heading| heading.depth.is_none_or(|above| above < depth));
            let here = Node::at(&before.file, first_line + number);
            let is_in_braces = code.contains('{') || headings.iter().any(|heading| heading.depth.is_none());
            let ends: &[char] = if is_in_braces { &[';', '{', '}', ','] } else { &[';', '}'] };
            for piece in code.split_inclusive(ends) {
                let statement = piece.trim_end_matches([';', '{', '}', ',']).trim();
                let above = || section.iter().chain(&headings);
                let keys: String = above().filter_map(Heading::key).flat_map(|key| [key, "."]).collect();
                let blocks = above()
                    .filter(|heading| heading.key().is_none())
                    .flat_map(|heading| heading.text.split_whitespace());
                self.context.push(Vec::from_iter(blocks).join(" "));
                let is_known_to_bear = above().any(Heading::bears) || self.is_named(&here);
                self.add_statement(&format!("{prefix}{keys}"), statement, &here, is_known_to_bear);
                self.context.pop();
                // In `{name: a, size: 1}`, the name says what the rest is of.
                if let Some(opened) =
                    headings.last_mut().filter(|heading| heading.key().is_none() && is_a_name(statement))
                {
                    opened.text = statement;
                }
                if piece.ends_with('{') && headings.len() < DEEPEST {
                    headings.push(Heading { text: statement, depth: None });
                } else if piece.ends_with('}') {
                    let opened = headings.iter().rposition(|heading| heading.depth.is_none());
                    headings.truncate(opened.unwrap_or(headings.len()));
                }
            }
            // Among braces, indentation is only formatting, unless it is YAML's.
            if (!has_braces || code.ends_with(':')) && headings.len() < DEEPEST {
                headings.push(Heading { text: code, depth: Some(depth) });
            }
        }
    }

    /// Each `name=value` after the first word is a setting by itself, and the rest is one more.
    fn add_statement(&mut self, prefix: &str, statement: &str, here: &Node, is_known_to_bear: bool) {
        let statement = statement.trim().trim_start_matches("- ");
        let (key, rest) = statement.split_once([' ', '\t', '=', ':']).unwrap_or((statement, ""));
        let key = key.trim_matches(['"', '\'']);
        let key_bearing = bearing::of_name(key);
        let mut words = Vec::new();
        let mut has_read_words = false;
        for word in rest.trim_start_matches([' ', '\t', '=', ':']).split_whitespace() {
            let word = word.trim_matches(['"', '\'']);
            let value = word.split_once('=').map_or(word, |(_, value)| value);
            if self.has_read(marks::of_word(here, value)) || self.has_read(marks::of_word(here, word)) {
                has_read_words = true;
            } else if let Some((name, _)) = word.split_once('=') {
                if bearing::of_name(name) == Bearing::Likely {
                    self.push(&format!("{prefix}{name}"), value, here);
                } else if key_bearing == Bearing::Likely {
                    words.push(word);
                }
            } else if !is_an_address(word) || key_bearing == Bearing::Likely {
                words.push(word);
            }
        }
        let is_a_keyword =
            |word: &&&str| word.chars().all(|letter| letter.is_alphabetic() || letter == '-' || letter == '_');
        let bears = match key_bearing {
            Bearing::Likely => true,
            Bearing::Open => {
                is_known_to_bear
                    || words.iter().filter(is_a_keyword).any(|word| bearing::of_name(word) == Bearing::Likely)
            }
            Bearing::None => false,
        };
        // What is left of a line that was read is its keywords, unless it has another number.
        let is_understood = has_read_words && !words.iter().any(|word| bearing::is_quantity(word));
        let is_a_heading = key.is_empty() || statement.ends_with([':', '=']);
        if bears && !is_understood && !is_a_heading {
            self.push(&format!("{prefix}{key}"), &words.join(" "), here);
        }
    }
}

fn is_a_name(statement: &str) -> bool {
    statement.split_once(':').is_some_and(|(key, _)| key.trim_matches('"') == "name")
}

fn is_an_address(word: &str) -> bool {
    word.contains(':') || word.matches('.').count() > 1 || word.starts_with('/')
}
