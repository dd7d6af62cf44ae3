//! RON or JSON as it was typed, so that one value can change and every comment and space stay.
//!
//! The text must be known to parse. The crates that edit either notation in place do not keep RON's comments.

use std::fmt;

/// A whole text.
pub(crate) struct Outline {
    pub before: String,
    pub root: Value,
    after: String,
}

/// A word, a number, a string, or brackets with what is in them.
#[derive(Clone, Default)]
pub(crate) struct Value {
    /// All of it, or else up to its opening bracket.
    head: String,
    pub items: Vec<Item>,
    has_last_comma: bool,
    /// The space and comments after the last item, and the closing bracket.
    tail: String,
    close: Option<char>,
}

#[derive(Clone, Default)]
pub(crate) struct Item {
    /// The space and comments before it.
    pub lead: String,
    pub key: Option<String>,
    /// The key as it was typed, up to the value.
    label: String,
    pub value: Value,
    /// What is between the value and its comma, and a comment after that on the same line.
    gap: String,
    remark: String,
}

struct Scanner<'a>(&'a str);

impl Scanner<'_> {
    fn take(&mut self, bytes: usize) -> String {
        let (taken, rest) = self.0.split_at_checked(bytes).unwrap_or((self.0, ""));
        self.0 = rest;
        taken.to_owned()
    }

    fn eat(&mut self, mark: char) -> bool {
        self.0.strip_prefix(mark).map(|rest| self.0 = rest).is_some()
    }

    /// White space, comments and RON's attributes.
    fn space(&mut self) -> String {
        let mut rest = self.0;
        loop {
            rest = rest.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, '\u{200e}' | '\u{200f}'));
            match comment_length(rest).or(rest.find(']').filter(|_| rest.starts_with('#')).map(|end| end + 1)) {
                Some(length) => rest = &rest[length..],
                None => return self.take(self.0.len() - rest.len()),
            }
        }
    }

    fn word(&mut self) -> String {
        let marks = self.0.strip_prefix('r').map(|rest| rest.len() - rest.trim_start_matches('#').len());
        let length = match marks.filter(|&marks| self.0[1 + marks..].starts_with('"')) {
            Some(marks) => self.0[marks + 2..].find(&format!("\"{}", "#".repeat(marks))).map(|at| at + 2 * marks + 3),
            None if self.0.starts_with('"') => {
                let mut is_escaped = true;
                self.0
                    .find(|c| {
                        let is_plain = !is_escaped;
                        is_escaped = is_plain && c == '\\';
                        is_plain && c == '"'
                    })
                    .map(|at| at + 1)
            }
            None => self.0.find(|c: char| c.is_whitespace() || "()[]{},:/".contains(c)),
        };
        self.take(length.unwrap_or(self.0.len()))
    }

    fn value(&mut self) -> Value {
        let mut value = Value { head: self.word(), ..Value::default() };
        let after_word = self.0;
        let space = self.space();
        let brackets = ["()", "[]", "{}"].into_iter().find(|pair| self.0.starts_with(&pair[..1]));
        let Some(brackets) = brackets else {
            self.0 = after_word;
            return value;
        };
        value.head += &(space + &self.take(1));
        value.close = brackets.chars().next_back();
        loop {
            let lead = self.space();
            let left = self.0.len();
            if self.0.is_empty() || self.0.starts_with([')', ']', '}']) {
                self.take(1);
                return Value { tail: lead, ..value };
            }
            let (item, has_comma) = self.item(lead);
            value.items.push(item);
            value.has_last_comma = has_comma;
            self.take(usize::from(self.0.len() == left));
        }
    }

    fn item(&mut self, lead: String) -> (Item, bool) {
        let mut item = Item { lead, value: self.value(), ..Item::default() };
        let mut after_value = self.0;
        let mut space = self.space();
        if self.eat(':') {
            item.key = Some(item.value.text());
            item.label = format!("{}{space}:{}", item.value, self.space());
            item.value = self.value();
            after_value = self.0;
            space = self.space();
        }
        let has_comma = self.eat(',');
        if has_comma {
            item.gap = space;
        } else {
            self.0 = after_value;
        }
        let line = self.0.lines().next().unwrap_or_default();
        item.remark = self.take(if line.trim_start().starts_with("//") { line.len() } else { 0 });
        (item, has_comma)
    }
}

/// Of the comment that a text starts with. Those in `/* */` nest.
fn comment_length(text: &str) -> Option<usize> {
    if text.starts_with("//") {
        return Some(text.find('\n').unwrap_or(text.len()));
    }
    let mut depth = text.starts_with("/*").then_some(1)?;
    let mut at = 2;
    while depth > 0 && at < text.len() {
        let step = match text.as_bytes()[at..] {
            [b'/', b'*', ..] => 1,
            [b'*', b'/', ..] => -1,
            _ => 0,
        };
        depth += step;
        at += if step == 0 { 1 } else { 2 };
    }
    Some(at)
}

impl Outline {
    pub fn new(text: &str) -> Self {
        let mut scanner = Scanner(text);
        Self { before: scanner.space(), root: scanner.value(), after: scanner.0.to_owned() }
    }
}

impl Value {
    /// What is inside RON's `Some(…)`, which may be left out.
    pub fn inner(&self) -> &Self {
        self.items.first().filter(|_| self.head.starts_with("Some")).map_or(self, |only| &only.value)
    }

    pub fn inner_mut(&mut self) -> &mut Self {
        if self.head.starts_with("Some") && !self.items.is_empty() { &mut self.items[0].value } else { self }
    }

    pub fn has_brackets(&self) -> bool {
        self.close.is_some()
    }

    pub fn is_none(&self) -> bool {
        self.head == "None" || self.head == "null"
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.inner().items.iter().find(|item| item.key.as_deref() == Some(key)).map(|item| item.value.inner())
    }

    /// A string without its quotes and escapes, or else the word.
    pub fn text(&self) -> String {
        let read = serde_json::from_str(&self.head).ok().or_else(|| ron::from_str(&self.head).ok());
        read.unwrap_or_else(|| self.head.clone())
    }

    /// On one line, and without comments.
    pub fn plain(&self) -> String {
        let Some(close) = self.close else { return self.head.clone() };
        let item = |item: &Item| match item.label.rsplit_once(':') {
            Some((key, _)) => format!("{}: {}", key.trim(), item.value.plain()),
            None => item.value.plain(),
        };
        let head = self.head.replace(char::is_whitespace, "");
        format!("{head}{}{close}", Vec::from_iter(self.items.iter().map(item)).join(", "))
    }

    /// Breaks the brackets that do not fit a line, an item to a line. `taken` is the width of what is before them.
    #[cfg_attr(not(feature = "import"), allow(dead_code, reason = "only an import writes a new file"))]
    pub fn lay_out(&mut self, indent: usize, taken: usize) {
        const WIDTH: usize = 118;
        let is_broken = self.tail.contains('\n') || taken + self.plain().chars().count() > WIDTH;
        if !is_broken || self.items.is_empty() {
            return;
        }
        self.tail = format!("\n{}", " ".repeat(indent));
        self.has_last_comma = true;
        for item in &mut self.items {
            item.lead = format!("{}    ", self.tail);
            item.value.lay_out(indent + 4, indent + 4 + item.label.chars().count());
        }
    }

    /// Gives each item a line, if the other has that and this is one line with no comment.
    pub fn break_like(&mut self, other: &Self) {
        if let Some(first) =
            other.items.first().filter(|_| other.tail.contains('\n') && !self.to_string().contains(['\n', '*']))
        {
            self.tail = other.tail.clone();
            self.has_last_comma = other.has_last_comma;
            for item in &mut self.items {
                item.lead = first.line();
            }
        }
    }

    /// Puts an item at a place, spaced as its neighbours are.
    pub fn insert(&mut self, place: usize, mut item: Item) {
        let neighbour = self.items.get(place.saturating_sub(1)).map_or(&self.tail, |item| &item.lead);
        let line_of = |lead: &str| {
            lead.rfind('\n').map(|at| lead[at..].trim_end_matches(|c: char| !c.is_whitespace()).to_owned())
        };
        let has_remark = self.items[..place].last().is_some_and(|item| !item.remark.is_empty());
        match line_of(neighbour).filter(|indent| indent.trim().is_empty()).or(has_remark.then(|| "\n    ".to_owned())) {
            Some(line) => {
                item.lead = comments(&item.lead)
                    .iter()
                    .map(|comment| format!("{line}{comment}"))
                    .chain([line.clone()])
                    .collect();
            }
            None => {
                item.lead = if place == 0 { "" } else { " " }.to_owned();
                for first in self.items.iter_mut().take(usize::from(place == 0)) {
                    first.lead.insert(0, ' ');
                }
            }
        }
        self.items.insert(place, item);
    }

    /// Takes an item out. Those of its comments that are `wanted` stay where it was.
    pub fn remove(&mut self, place: usize, is_wanted: &dyn Fn(&str) -> bool) {
        let item = self.items.remove(place);
        let line = item.line();
        let kept: String = item
            .comments()
            .iter()
            .filter(|comment| is_wanted(comment))
            .map(|comment| format!("{line}{comment}"))
            .collect();
        let has_remark = self.items[..place].last().is_some_and(|item| !item.remark.is_empty());
        let next = self.items.get_mut(place).map_or(&mut self.tail, |next| &mut next.lead);
        match next.trim_start_matches(' ').starts_with('\n') {
            false if !kept.is_empty() || has_remark => *next = format!("{kept}{line}{}", next.trim_start()),
            false if place == 0 && next.trim().is_empty() => *next = item.lead,
            _ => next.insert_str(0, &kept),
        }
    }

    fn comments(&self) -> Vec<String> {
        self.items.iter().flat_map(Item::comments).chain(comments(&self.tail)).collect()
    }
}

impl Item {
    fn comments(&self) -> Vec<String> {
        let in_label = self.label.rsplit_once(':').map(|(_, space)| comments(space)).unwrap_or_default();
        [comments(&self.lead), in_label, self.value.comments(), comments(&self.gap), comments(&self.remark)].concat()
    }

    /// Comments inside the old value go above the item.
    pub fn replace(&mut self, value: Value) {
        let line = self.line();
        self.lead
            .extend(std::mem::replace(&mut self.value, value).comments().into_iter().map(|comment| comment + &line));
    }

    /// Writes a comment above it.
    pub fn comment(&mut self, text: &str) {
        let line = self.line();
        self.lead += &format!("// {}{line}", text.replace(char::is_control, " "));
    }

    /// A line break, and as much space as it has before it.
    fn line(&self) -> String {
        let line = self.lead.rfind('\n').map_or("", |at| &self.lead[at + 1..]);
        format!("\n{}", &line[..line.len() - line.trim_start().len()])
    }

    pub fn without_comments(&self) -> Self {
        let label = self.label.rsplit_once(':').map_or(String::new(), |(key, _)| format!("{key}: "));
        Self { key: self.key.clone(), label, value: Outline::new(&self.value.plain()).root, ..Self::default() }
    }
}

fn comments(mut space: &str) -> Vec<String> {
    std::iter::from_fn(|| {
        let (comment, rest) = space.trim_start().split_at(comment_length(space.trim_start())?);
        space = rest;
        Some(comment.to_owned())
    })
    .collect()
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.head)?;
        for (place, Item { lead, label, value, gap, remark, .. }) in self.items.iter().enumerate() {
            let comma = if place + 1 < self.items.len() || self.has_last_comma { "," } else { "" };
            write!(f, "{lead}{label}{value}{gap}{comma}{remark}")?;
        }
        self.close.map_or(Ok(()), |close| write!(f, "{}{close}", self.tail))
    }
}

impl fmt::Display for Outline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.before, self.root, self.after)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "#![enable(implicit_some)]\n// Top.\nModel (\n    a: \"x // \\\" y\", // Beside.\n    \
        /* One /* two */ */ b: Some((c: [1, 2 ,], d: r#\"\")\"#)),\n    e: None // Last.\n)\n";

    #[test]
    fn a_text_comes_back_as_it_was_and_its_values_are_found() {
        let outline = Outline::new(TEXT);
        assert_eq!(outline.to_string(), TEXT);
        assert_eq!(outline.root.get("a").map(Value::text).as_deref(), Some("x // \" y"));
        assert_eq!(outline.root.get("b").and_then(|b| b.get("d")).map(Value::text).as_deref(), Some("\")"));
        assert!(outline.root.get("e").is_some_and(Value::is_none));
    }

    #[test]
    fn what_is_removed_leaves_its_comments() {
        let mut outline = Outline::new(TEXT);
        for _ in 0..3 {
            outline.root.remove(0, &|_| true);
        }
        assert_eq!(outline.root.comments(), ["// Beside.", "/* One /* two */ */", "// Last."]);
        assert_eq!(Outline::new(&outline.to_string()).root.plain(), "Model()");
    }
}
