//! Values out of a tree, with placeholders resolved or noted as open.

use super::tree::{Node, UNRENDERED, letters};
use crate::{Error, Seconds, config::Policy, error::quoted};

/// The keys that a file can leave open. Any other is `OTHER`, and gets its default.
pub(super) const ATTEMPTS: &str = "attempts";
pub(super) const TIMEOUT: &str = "attempt_timeout_s";
pub(super) const DEADLINE: &str = "deadline_s";
pub(super) const OTHER: &str = "";

impl Policy {
    pub(super) fn leave_open(&mut self, key: &'static str, why: impl Into<String>) {
        self.unknown.extend(Some(key).filter(|key| !key.is_empty() && !self.unknown.contains(key)));
        self.warn(why);
    }

    pub(super) fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.extend(Some(warning.into()).filter(|warning| !self.warnings.contains(warning)));
    }

    /// Names each of these settings that is there.
    pub(super) fn cannot_model(&mut self, node: &Node, paths: &[&str]) {
        let present = paths.iter().filter(|path| node.get(path).is_there());
        self.not_modelled.extend(present.map(|path| format!("{path} (line {})", node.get(path).line)));
    }

    /// Warns of each key that is not among these, since a misspelt setting has no effect.
    pub(super) fn expect_only(&mut self, node: &Node, keys: &str) {
        for (key, value) in
            node.entries().iter().filter(|(key, _)| !keys.split(' ').any(|known| letters(known).eq(letters(key))))
        {
            self.warn(format!("{} on line {} means nothing there, and is ignored.", quoted(key), value.line));
        }
    }

    /// A value's text, with `${VAR:default}` and `${VAR:-default}` as the default.
    pub(super) fn text(&mut self, node: &Node, key: &'static str) -> Result<Option<String>, Error> {
        let Some(text) = node.text().map(str::trim) else {
            return if node.is_there() { Err(node.error("expected one value here")) } else { Ok(None) };
        };
        if text.contains("{{") {
            return Err(node.error(UNRENDERED));
        }
        let Some((before, rest)) = text.split_once("${") else { return Ok(Some(text.to_owned())) };
        let (inside, after) = rest.rsplit_once('}').unwrap_or((rest, ""));
        let Some((_, default)) = inside.split_once(':') else {
            self.leave_open(
                key,
                format!("{} on line {} has no default, so the file does not say what it is.", quoted(text), node.line),
            );
            return Ok(None);
        };
        self.not_modelled.push(format!(
            "whatever overrides {} on line {}; its default is used",
            quoted(text),
            node.line
        ));
        let resolved = format!("{before}{}{after}", default.strip_prefix('-').unwrap_or(default));
        if resolved.matches("${").count() > 8 { Ok(None) } else { self.text(&Node::scalar(resolved, node.line), key) }
    }

    pub(super) fn number(&mut self, node: &Node, key: &'static str) -> Result<Option<f64>, Error> {
        // Protobuf wraps some numbers in a message.
        let node = node.get("value").or(node.clone());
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
            (Ok(number), Some(unit)) => Seconds::from_secs(number * unit),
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

    /// A list, or text with commas, in lower case.
    pub(super) fn words(&mut self, node: &Node) -> Result<Vec<String>, Error> {
        let mut words = Vec::new();
        for item in node.items().iter().chain(node.text().map(|_| node)) {
            words.extend(
                self.text(item, OTHER)?.iter().flat_map(|text| text.split(',')).map(|word| word.trim().to_lowercase()),
            );
        }
        words.retain(|word| !word.is_empty());
        Ok(words)
    }
}
