//! Messages on standard error.

use std::{
    fmt,
    io::{self, IsTerminal, Write},
};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::output::printable;

/// Why a command could not give an answer.
pub enum BadInput {
    Library(tipover::Error),
    Plain(String),
}

impl From<tipover::Error> for BadInput {
    fn from(error: tipover::Error) -> Self {
        Self::Library(error)
    }
}

impl fmt::Display for BadInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Library(error) => f.write_str(&with_flag(error)),
            Self::Plain(message) => f.write_str(message),
        }
    }
}

impl BadInput {
    pub fn print(&self) {
        match self {
            Self::Library(error) => say(&with_source(error)),
            Self::Plain(message) => say(&format!("error: {}", printable(message))),
        }
    }
}

/// The options of the library are flags of the same name here.
fn with_flag(error: &tipover::Error) -> String {
    error.option().map_or_else(|| error.to_string(), |option| format!("{error} (--{})", option.replace('_', "-")))
}

/// The message with its place on one line, for editors and `grep`, and then the offending text.
fn with_source(error: &tipover::Error) -> String {
    let title = printable(&with_flag(error));
    let Some(at) = error.location() else { return format!("error: {title}") };
    let line: String =
        at.line_text().chars().map(|c| if c.is_control() && c != '\t' { '\u{fffd}' } else { c }).collect();
    let byte = |chars: usize| line.char_indices().nth(chars).map_or(line.len(), |(byte, _)| byte);
    let span = byte(at.column() - 1)..byte(at.column() - 1 + at.width());
    let snippet = Snippet::source(&line).line_start(at.line()).annotation(AnnotationKind::Primary.span(span));
    let in_colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let renderer = if in_colour { Renderer::styled() } else { Renderer::plain() };
    renderer.render(&[Level::ERROR.primary_title(title).element(snippet)])
}

pub fn say(text: &str) {
    // With standard error closed there is nobody left to tell.
    let _ = writeln!(io::stderr().lock(), "{text}");
}
