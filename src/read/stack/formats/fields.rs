//! Values out of a tree, with placeholders resolved or noted as open.

use super::{
    marks,
    tree::{Entry, Node, UNRENDERED, letters},
};
use crate::{
    Error, Probability, Seconds,
    base::error::quoted,
    model::{FieldOrigin, System},
    read::stack::Policy,
};

/// The keys that a file can leave open. Any other is `OTHER`, and gets its default.
pub(super) const ATTEMPTS: &str = "attempts";
pub(super) const TIMEOUT: &str = "attempt_timeout_s";
pub(super) const DEADLINE: &str = "deadline_s";
pub(super) const OTHER: &str = "";

const FIELDS: [(&str, &str); 3] = [(ATTEMPTS, "retry.attempts"), (TIMEOUT, "timeout"), (DEADLINE, "deadline")];

/// The most keys or words of one setting that are looked at, so that a block which many routes share costs each little.
const MOST: usize = 200;

impl Policy {
    pub(super) fn at(
        system: &'static System,
        name: impl Into<String>,
        place: &Node,
        target: impl Into<String>,
    ) -> Self {
        let mut policy = Self::new(system, name, place.line, target);
        policy.origin.file = place.file.to_string();
        policy
    }

    /// Fills it in. A fault spoils this policy, and no other.
    pub(super) fn read(&mut self, read: impl FnOnce(&mut Self) -> Result<(), Error>) {
        if let Err(fault) = read(self) {
            self.fault.get_or_insert(fault);
        }
    }

    /// Notes where a field of the model is set, unless that is known or it is a default.
    pub(super) fn note_place(&mut self, field: &'static str, key: &'static str, node: &Node) {
        if node.line > 0 && self.origin.places.iter().all(|place| place.field != field) {
            let written = node.text().unwrap_or_default().to_owned();
            self.origin.places.push(FieldOrigin { field, key, file: node.file.to_string(), line: node.line, written });
        }
        self.read_marks.extend(marks::of_words(node));
    }

    pub(super) fn leave_open(&mut self, key: &'static str, why: impl Into<String>) {
        if key != OTHER && !self.unknown.contains(&key) {
            self.unknown.push(key);
        }
        self.warn(why);
    }

    pub(super) fn leave_all_open(&mut self, keys: &[&'static str], why: impl Into<String> + Clone) {
        for key in keys {
            self.leave_open(key, why.clone());
        }
    }

    pub(super) fn warn(&mut self, warning: impl Into<String>) {
        push_once(&mut self.warnings, warning.into());
    }

    /// Notes something that affects load, and that the model will not have.
    pub(super) fn leave_out(&mut self, what: impl Into<String>) {
        push_once(&mut self.not_modelled, what.into());
    }

    /// Where a value is, with its file if that is another than the policy's.
    pub(super) fn place(&self, node: &Node) -> String {
        if *node.file == *self.file() {
            format!("line {}", node.line)
        } else {
            format!("line {} of {}", node.line, node.file)
        }
    }

    /// Names a setting if it is there.
    pub(super) fn name_if_there(&mut self, name: &str, node: &Node) {
        if node.is_there() {
            self.leave_out(format!("{name} ({})", self.place(node)));
            self.named_marks.extend(marks::of_words(node).chain([marks::of_line(node)]));
        }
    }

    /// The same for each of these paths, which have spaces between them.
    pub(super) fn cannot_model(&mut self, node: &Node, paths: &str) {
        for path in paths.split(' ') {
            self.name_if_there(path, &node.get(path));
        }
    }

    /// Warns of each key that is not among these, since a misspelt setting has no effect.
    pub(super) fn expect_only(&mut self, node: &Node, keys: &str) {
        let is_strange = |(key, _): &&Entry| !keys.split(' ').any(|known| letters(known).eq(letters(key)));
        for (key, value) in node.entries().iter().take(MOST).filter(is_strange).take(10) {
            self.warn(format!("{} on {} means nothing there, and is ignored.", quoted(key), self.place(value)));
        }
    }

    /// A value's text, with `${VAR:default}` and `${VAR:-default}` as the default.
    pub(super) fn text(&mut self, node: &Node, key: &'static str) -> Result<Option<String>, Error> {
        let Some(text) = node.text().map(str::trim) else {
            return if node.is_there() { Err(node.error("expected one value here")) } else { Ok(None) };
        };
        self.read_marks.extend(marks::of_words(node));
        if let Some((_, field)) = FIELDS.iter().find(|(known, _)| *known == key) {
            self.note_place(field, "", node);
        }
        if text.contains("{{") {
            return Err(node.error(UNRENDERED));
        }
        let Some((before, rest)) = text.split_once("${") else { return Ok(Some(text.to_owned())) };
        let (inside, after) = rest.rsplit_once('}').unwrap_or((rest, ""));
        let place = self.place(node);
        let Some((_, default)) = inside.split_once(':') else {
            self.leave_open(
                key,
                format!("{} on {place} has no default, so the file does not say what it is.", quoted(text)),
            );
            if key == OTHER {
                self.leave_out(format!("{} on {place}; the usual value is used", quoted(text)));
            }
            return Ok(None);
        };
        self.leave_out(format!("whatever overrides {} on {place}; its default is used", quoted(text)));
        let resolved = format!("{before}{}{after}", default.strip_prefix('-').unwrap_or(default));
        if resolved.matches("${").count() > 8 {
            return Err(node.error("this is beyond the limit of 8 placeholders in one another"));
        }
        self.text(&node.with_text(&resolved), key)
    }

    pub(super) fn flag(&mut self, node: &Node) -> Result<bool, Error> {
        Ok(self.text(node, OTHER)?.is_some_and(|text| text.eq_ignore_ascii_case("true")))
    }

    pub(super) fn percent(&mut self, node: &Node, usual: f64) -> Result<Probability, Error> {
        Ok(Probability::computed(self.number(node, OTHER)?.unwrap_or(usual) / 100.0))
    }

    pub(super) fn number(&mut self, node: &Node, key: &'static str) -> Result<Option<f64>, Error> {
        // Protobuf wraps some numbers in a message.
        let node = node.get("value").or(node.clone());
        if node.is_there() && node.text().is_none() && node.items().is_empty() {
            // That is how it writes a wrapped zero.
            return Ok(Some(0.0));
        }
        let parsed = |text: String| {
            let number = text.parse().ok().filter(|number: &f64| (0.0..1e15).contains(number));
            number.ok_or_else(|| node.error(format!("{} is not a number of zero or more", quoted(&text))))
        };
        self.text(&node, key)?.map(parsed).transpose()
    }

    pub(super) fn count(&mut self, node: &Node, key: &'static str) -> Result<Option<u64>, Error> {
        Ok(self.number(node, key)?.map(|number| number as u64))
    }

    /// A duration with its unit, or a bare number in units of `bare` seconds if the system allows that.
    pub(super) fn time(&mut self, node: &Node, key: &'static str, bare: Option<f64>) -> Result<Option<Seconds>, Error> {
        if !node.entries().is_empty() {
            let [seconds, nanos] = [self.number(&node.get("seconds"), key)?, self.number(&node.get("nanos"), key)?];
            return Ok(Some(Seconds::computed(seconds.unwrap_or(0.0) + nanos.unwrap_or(0.0) / 1e9)));
        }
        let Some(text) = self.text(node, key)? else { return Ok(None) };
        let time = match (text.parse::<f64>(), bare) {
            (Ok(number), Some(unit)) => Seconds::from_secs(number / (1.0 / unit)),
            (Ok(0.0), None) => Ok(Seconds::ZERO),
            // ISO 8601 differs only by its prefix.
            _ => text.to_lowercase().trim_start_matches("pt").parse(),
        };
        time.map(Some).map_err(|error| node.error(error.message()))
    }

    /// The same for a limit, where zero means none.
    pub(super) fn limit(
        &mut self,
        node: &Node,
        key: &'static str,
        bare: Option<f64>,
    ) -> Result<Option<Seconds>, Error> {
        Ok(self.time(node, key, bare)?.filter(|&time| time > Seconds::ZERO))
    }

    /// A list, or text with commas.
    pub(super) fn exact_words(&mut self, node: &Node) -> Result<Vec<String>, Error> {
        let mut words = Vec::new();
        for item in node.items().iter().chain(node.text().map(|_| node)).take(MOST) {
            let text = self.text(item, OTHER)?.unwrap_or_default();
            words.extend(text.split(',').take(MOST).map(|word| word.trim().to_owned()));
        }
        words.retain(|word| !word.is_empty());
        Ok(words)
    }

    /// The same in lower case.
    pub(super) fn words(&mut self, node: &Node) -> Result<Vec<String>, Error> {
        Ok(self.exact_words(node)?.iter().map(|word| word.to_lowercase()).collect())
    }
}

fn push_once(lines: &mut Vec<String>, line: String) {
    if !lines.contains(&line) {
        lines.push(line);
    }
}
