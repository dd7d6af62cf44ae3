//! One result type for every command, and a file for each format.

mod csv;
mod json;
mod junit;
mod markdown;
mod plot;
mod progress;
mod settings;
mod table;
mod terminal;
mod value;

use std::io::{self, Write};

pub use junit::Case;
pub use plot::Plot;
pub use progress::progress_bar;
pub use settings::for_shell;
pub use table::{Field, Table, object};
pub use value::Value;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Csv,
    Markdown,
    /// JUnit XML, for check
    Junit,
}

/// How a command ends, the worst last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Pass,
    Fail,
    Unknown,
    BadInput,
}

impl From<Option<bool>> for Outcome {
    fn from(passes: Option<bool>) -> Self {
        passes.map_or(Self::Unknown, |passes| if passes { Self::Pass } else { Self::Fail })
    }
}

impl Outcome {
    pub fn exit_code(self) -> u8 {
        [0, 1, 3, 2][self as usize]
    }

    pub fn word(self) -> &'static str {
        ["pass", "FAIL", "unknown", "bad input"][self as usize]
    }
}

/// An answer, for people and for scripts.
pub struct Output {
    pub outcome: Outcome,
    /// What JUnit shows.
    pub cases: Vec<Case>,
    blocks: Vec<Block>,
    entries: Vec<(&'static str, Entry)>,
}

pub enum Block {
    Paragraph(String),
    /// Starts one of several whole results.
    Title(String),
    Heading(String),
    /// Labelled values, one to a line.
    Fields(Vec<(String, String)>),
    /// Each item is one or more lines.
    List(Vec<Vec<String>>),
    Table(Table),
    /// Lines to copy or to look at, which are never wrapped.
    Code(String),
}

enum Entry {
    Json(serde_json::Value),
    Rows(Table),
    /// Whole results.
    Parts(Vec<Vec<(&'static str, Entry)>>),
}

impl Output {
    /// Starts with the answer in a sentence.
    pub fn new(summary: impl Into<String>) -> Self {
        let summary = summary.into();
        let entries = vec![("schema", Entry::Json(1.into())), ("summary", Entry::Json(summary.as_str().into()))];
        Self { outcome: Outcome::Pass, cases: Vec::new(), blocks: vec![Block::Paragraph(summary)], entries }
    }

    /// Adds something that only people see.
    pub fn show(&mut self, block: Block) {
        self.blocks.push(block);
    }

    /// Adds a list under a heading, unless it is empty.
    pub fn list(&mut self, heading: &str, items: impl IntoIterator<Item = Vec<String>>) {
        let items: Vec<_> = items.into_iter().collect();
        if !items.is_empty() {
            self.blocks.extend([Block::Heading(heading.to_owned()), Block::List(items)]);
        }
    }

    /// Adds something that only scripts see.
    pub fn key(&mut self, key: &'static str, value: impl Into<serde_json::Value>) {
        self.entries.push((key, Entry::Json(value.into())));
    }

    pub fn fields(&mut self, fields: impl IntoIterator<Item = Field>) {
        let mut shown = Vec::new();
        for (key, label, value) in fields {
            if !key.is_empty() {
                self.key(key, value.json);
            }
            if !label.is_empty() && !value.text.is_empty() {
                shown.push((label.to_owned(), value.text));
            }
        }
        if !shown.is_empty() {
            self.show(Block::Fields(shown));
        }
    }

    /// Adds a table for everyone. The first is the one that CSV shows.
    pub fn table(&mut self, key: &'static str, table: Table) {
        if !table.is_empty() {
            self.show(Block::Table(table.clone()));
        }
        self.data(key, table);
    }

    /// As [`Self::table`], for scripts only.
    pub fn data(&mut self, key: &'static str, table: Table) {
        self.entries.push((key, Entry::Rows(table)));
    }

    /// Adds whole results, each under its title.
    pub fn parts(&mut self, key: &'static str, parts: Vec<(String, Self)>) {
        let mut entries = Vec::new();
        for (title, part) in parts {
            self.blocks.extend([Block::Title(title)].into_iter().chain(part.blocks));
            self.cases.extend(part.cases);
            entries.push(part.entries);
        }
        self.entries.push((key, Entry::Parts(entries)));
    }

    pub fn write(&self, format: Format, to: &mut impl Write) -> io::Result<()> {
        match format {
            Format::Table => to.write_all(terminal::render(&self.blocks).as_bytes()),
            Format::Json => json::write(&self.entries, to),
            Format::Junit => junit::write(&self.cases, to),
            Format::Csv => csv::write(&self.entries, to),
            Format::Markdown => to.write_all(markdown::render(&self.blocks).as_bytes()),
        }
    }
}

fn indented(lines: &str, by: &str) -> String {
    lines.lines().map(|line| format!("{by}{}", printable(line)).trim_end().to_owned() + "\n").collect()
}

/// Text that cannot move the cursor, change colours or reorder the line.
pub fn printable(text: &str) -> String {
    let is_hidden = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::with_capacity(text.len());
    text.chars().for_each(|c| if is_hidden(c) { shown.extend(c.escape_default()) } else { shown.push(c) });
    shown
}

/// Something that could not be established, with the flag that helps if it was for want of effort.
pub fn with_advice(caveat: &str) -> String {
    let is_short = ["limit on attempts", "reached a limit", "and the limit is", "effort allowed"]
        .iter()
        .any(|words| caveat.contains(words));
    format!("{caveat}{}", if is_short { "; --effort 10 allows more" } else { "" })
}

/// Shows people the `most` first caveats.
pub fn not_established(output: &mut Output, caveats: &[String], most: usize) {
    let rest = caveats.get(most).map(|_| format!("{} more; --all lists them", caveats.len() - most));
    let lines = caveats.iter().take(most).map(|caveat| with_advice(caveat)).chain(rest);
    output.list("Not established", lines.map(|line| vec![line]));
}
