//! Remarks on lines of files: as GitHub's workflow commands, and as SARIF 2.1.0.

use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tipover::check::Finding;

use super::printable;

#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    Error,
    Warning,
    Note,
}

pub struct Annotation {
    level: Level,
    rule: String,
    message: String,
    file: String,
    line: usize,
}

impl Annotation {
    /// With no place, it is at the start of the `model`.
    pub fn new(
        level: Level,
        rule: &str,
        message: &str,
        (file, line): (Option<&str>, Option<usize>),
        model: &str,
    ) -> Self {
        // Both take a path from the root of the checkout, where such jobs run.
        let file = path_clean::clean(file.unwrap_or(model));
        let inside = std::env::current_dir().ok().and_then(|here| Some(file.strip_prefix(here).ok()?.to_owned()));
        let file = inside.unwrap_or(file).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        Self { level, rule: rule.to_owned(), message: printable(message), file, line: line.unwrap_or(1).max(1) }
    }

    pub fn of(finding: &Finding, model: &str) -> Self {
        let message = format!("{} {}", finding.message(), finding.advice());
        Self::new(Level::Warning, &finding.code().to_string(), &message, (finding.file(), finding.line()), model)
    }
}

pub(super) fn for_github(all: &[Annotation], to: &mut impl Write) -> io::Result<()> {
    let text = |words: &str| printable(words).replace('%', "%25");
    let property = |words: &str| text(words).replace(':', "%3A").replace(',', "%2C");
    all.iter().try_for_each(|Annotation { level, rule, message, file, line }| {
        let level = match level {
            Level::Error => "error",
            Level::Warning => "warning",
            Level::Note => "notice",
        };
        writeln!(
            to,
            "::{level} file={},line={line},title=tipover {}::{}",
            property(file),
            property(rule),
            text(message)
        )
    })
}

/// What a URI has to escape.
const NOT_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) fn as_sarif(all: &[Annotation]) -> Value {
    let rules = std::collections::BTreeSet::from_iter(all.iter().map(|annotation| &annotation.rule));
    let result = |Annotation { level, rule, message, file, line }: &Annotation| {
        let level = match level {
            Level::Error => "error",
            Level::Warning => "warning",
            Level::Note => "note",
        };
        let uri = utf8_percent_encode(file, NOT_IN_A_PATH).to_string();
        // Brackets would start a link, and braces a placeholder.
        let text = message.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
        let text = text.replace('{', "{{").replace('}', "}}");
        let place =
            json!({ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": { "startLine": line } } });
        json!({ "ruleId": rule, "level": level, "message": { "text": text }, "locations": [place] })
    };
    let driver = json!({ "name": "tipover", "version": env!("CARGO_PKG_VERSION"), "rules": Vec::from_iter(rules.iter().map(|id| json!({ "id": id }))) });
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{ "tool": { "driver": driver }, "results": Vec::from_iter(all.iter().map(result)) }],
    })
}
