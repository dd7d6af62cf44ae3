//! The library's one error type.

use std::fmt;

use fieldwork::Fieldwork;
use serde::{Serialize, Serializer};
use serde_json::json;

/// What was wrong with the input, where, and what to try.
///
/// An overloaded or metastable system is an answer, not an error.
#[derive(Clone, Debug, PartialEq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq)]
struct Details {
    kind: ErrorKind,
    message: String,
    path: Option<String>,
    file: Option<String>,
    location: Option<Location>,
    option: Option<&'static str>,
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file could not be read.
    Io,
    /// Text is not a well-formed model or value.
    Syntax,
    /// A quantity is malformed, ambiguous or out of range.
    Quantity,
    /// The parts of a model do not fit together.
    Model,
    /// A parameter path names nothing.
    Path,
    /// The input is beyond one of the documented limits.
    Limit,
}

/// A place in a file's text.
#[derive(Clone, Debug, PartialEq, Eq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Location {
    /// The line number, from 1.
    pub(crate) line: usize,
    /// The column in characters, from 1.
    pub(crate) column: usize,
    /// How many characters the offending text spans.
    pub(crate) width: usize,
    /// The whole line.
    pub(crate) line_text: String,
}

impl Location {
    /// The place `bytes` into `text`.
    pub(crate) fn at(text: &str, bytes: usize, width: usize) -> Self {
        let (before, after) = text.split_at_checked(bytes).unwrap_or((text, ""));
        let line_so_far = before.rsplit('\n').next().unwrap_or_default();
        Self {
            line: before.matches('\n').count() + 1,
            column: line_so_far.chars().count() + 1,
            width,
            line_text: format!("{line_so_far}{}", after.lines().next().unwrap_or_default()),
        }
    }

    /// The token between two offsets that a parser had just read, or the next one if it had only passed white space.
    pub(crate) fn of_token(text: &str, start: usize, end: usize) -> Self {
        let token = text.get(start..end).unwrap_or_default();
        if token.trim().is_empty() || token.contains('\n') {
            // At the very end there is nothing to show, so point at the last thing written.
            let last = text.trim_end().char_indices().next_back().map_or(0, |(at, _)| at);
            return Self::at(text, end.min(last), 1);
        }
        // Of a string, a parser reports the closing quote alone.
        let opening = (token == "\"").then(|| text[..start].rfind(['"', '\n'])).flatten();
        let start = opening.filter(|&at| text[at..].starts_with('"')).unwrap_or(start);
        Self::at(text, start, text[start..end].chars().count())
    }
}

impl Serialize for Error {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = json!({
            "message": self.message(),
            "path": self.path(),
            "file": self.file(),
            "location": self.location(),
            "option": self.option(),
        });
        object.serialize(serializer)
    }
}

macro_rules! of_kind {
    ($($name:ident: $kind:ident),*) => {
        $(pub(crate) fn $name(message: impl Into<String>) -> Self { Self::new(ErrorKind::$kind, message) })*
    };
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), path: None, file: None, location: None, option: None }))
    }

    of_kind!(quantity: Quantity, syntax: Syntax, model: Model, parameter: Path, limit: Limit);

    pub(crate) fn at_path(mut self, path: impl Into<String>) -> Self {
        self.0.path = Some(path.into());
        self
    }

    pub(crate) fn in_file(mut self, file: impl Into<String>) -> Self {
        self.0.file = Some(file.into());
        self
    }

    pub(crate) fn located(mut self, location: Option<Location>) -> Self {
        self.0.location = location;
        self
    }

    pub(crate) fn with_option(mut self, option: &'static str) -> Self {
        self.0.option = Some(option);
        self
    }

    /// For a reader that knows only the line. [`Self::on_line_of`] adds its text.
    pub(crate) fn on_line(self, line: usize) -> Self {
        self.at_column(line, 1)
    }

    /// For a stream, whose text is gone.
    pub(crate) fn at_column(self, line: usize, column: usize) -> Self {
        self.located(Some(Location { line: line.max(1), column: column.max(1), width: 0, line_text: String::new() }))
    }

    #[cfg(feature = "import")]
    pub(crate) fn on_line_of(mut self, text: &str) -> Self {
        if let Some(at) = self.0.location.as_mut().filter(|at| at.line_text.is_empty()) {
            at.line_text = text.lines().nth(at.line - 1).unwrap_or_default().chars().take(200).collect();
            at.width = at.line_text.trim().chars().count();
            at.column = at.line_text.chars().take_while(|c| c.is_whitespace()).count() + 1;
        }
        self
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What is wrong and what to try, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The parameter path of the offending value, such as `services.db.workers`.
    pub fn path(&self) -> Option<&str> {
        self.0.path.as_deref()
    }

    /// The file that was being read.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// Where in the model's text the fault is.
    pub fn location(&self) -> Option<&Location> {
        self.0.location.as_ref()
    }

    /// The option of the question that would help: `service`, `column`, `unit`, `method` or `budget`.
    pub fn option(&self) -> Option<&str> {
        self.0.option
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.file(), self.location()) {
            (Some(file), Some(at)) => write!(f, "{file}:{}:{}: ", at.line, at.column)?,
            (None, Some(at)) => write!(f, "line {}, column {}: ", at.line, at.column)?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, None) => {}
        }
        if let Some(path) = self.path() {
            write!(f, "{path}: ")?;
        }
        f.write_str(self.message())
    }
}

impl std::error::Error for Error {}

/// Quotes a piece of the user's input for a message, cut short if it would drown the rest.
pub(crate) fn quoted(text: &str) -> String {
    const LONGEST: usize = 60;
    match text.char_indices().nth(LONGEST) {
        Some((cut, _)) => format!("\"{}…\"", &text[..cut]),
        None => format!("\"{text}\""),
    }
}

/// The first few names, and how many more there are.
pub(crate) fn some_of(names: &[impl AsRef<str>]) -> String {
    const MOST: usize = 4;
    let shown = if names.len() > MOST + 1 { MOST } else { names.len() };
    let first = Vec::from_iter(names[..shown].iter().map(AsRef::as_ref)).join(", ");
    if shown < names.len() { format!("{first} and {} more", names.len() - shown) } else { first }
}

/// A number with its noun, which takes an s.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The known name that `typed` is most likely a slip for.
pub(crate) fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |name: &str| name.chars().take(64).collect::<String>().to_lowercase();
    let typed = fold(typed);
    let distances = known.into_iter().map(|name| {
        let folded = fold(name);
        let shorter = typed.len().min(folded.len());
        let abbreviates = shorter >= 3 && (folded.contains(&typed) || typed.contains(&folded));
        let edits = strsim::damerau_levenshtein(&typed, &folded);
        (if abbreviates { edits.min(2) } else { edits }, abbreviates, name)
    });
    let (edits, abbreviates, name) = distances.min_by_key(|&(edits, ..)| edits)?;
    (abbreviates || edits <= typed.chars().count().div_ceil(3)).then_some(name)
}

/// The end of a message about an unknown name: the likely correction, or else the choices.
pub(crate) fn suggestion<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 14;
    let known: Vec<&str> = known.into_iter().collect();
    match (nearest(typed, known.iter().copied()), known.len()) {
        (Some(name), _) => format!("did you mean {}?", quoted(name)),
        (None, 0) => "there are none".to_owned(),
        (None, count) if count <= MOST_LISTED => format!("the choices are {}", known.join(", ")),
        (None, _) => format!("the choices include {}", known[..MOST_LISTED].join(", ")),
    }
}

pub(crate) fn unknown<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    Error::model(format!("no {what} is named {}; {}", quoted(name), suggestion(name, known)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_gets_a_correction_and_anything_else_the_choices() {
        assert_eq!(suggestion("paymnets", ["db", "payments"]), "did you mean \"payments\"?");
        assert_eq!(suggestion("max_attempts", ["attempts", "on"]), "did you mean \"attempts\"?");
        assert_eq!(suggestion("LIFO", ["Fifo", "Lifo"]), "did you mean \"Lifo\"?");
        assert_eq!(suggestion("zebra", ["db", "api"]), "the choices are db, api");
    }
}
