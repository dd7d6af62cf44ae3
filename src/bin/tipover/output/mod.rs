//! One result type for every command, and a file for each format.

mod annotations;
mod csv;
mod gauges;
mod junit;
mod markdown;
mod plot;
mod progress;
mod settings;
mod table;
mod terminal;
mod value;

use std::io::{self, Write};
use tipover::check::{Caveat, CaveatKind};

pub use annotations::{Annotation, Level};
pub use gauges::Gauge;
pub use junit::Case;
pub use plot::{Plot, sparklines};
pub use progress::{progress_bar, while_waiting, with_status};
use serde::Serialize;
use serde_json::{Map, Value as Json};
pub use settings::{as_flags, for_shell};
pub use table::{Cell, Table};
pub use value::Value;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Csv,
    Markdown,
    /// JUnit XML, for check, diff and measure
    Junit,
    /// GitHub's annotations, for check and diff
    Github,
    /// SARIF, likewise
    Sarif,
    /// Gauges, for check
    Prometheus,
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
        match self {
            Self::Pass => 0,
            Self::Fail => 1,
            Self::BadInput => 2,
            Self::Unknown => 3,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail => "FAIL",
            Self::Unknown => "unknown",
            Self::BadInput => "bad input",
        }
    }
}

/// An answer, for people and for scripts.
pub struct Output {
    pub outcome: Outcome,
    /// What JUnit shows.
    pub cases: Vec<Case>,
    /// What GitHub and SARIF show.
    pub annotations: Vec<Annotation>,
    /// What Prometheus gets.
    pub gauges: Vec<Gauge>,
    blocks: Vec<Block>,
    keys: Map<String, Json>,
    /// Writes those keys and then a result that is too long to hold as JSON.
    long: Option<Box<WriteJson>>,
    /// What CSV shows, if not the keys as one row.
    rows: Option<csv::Rows>,
}

type WriteJson = dyn Fn(&Map<String, Json>, &mut dyn Write) -> serde_json::Result<()>;

/// A figure that the binary names itself: a key for scripts, a label for people, and the value.
pub type Field = (&'static str, &'static str, Value);

pub fn json(result: &impl Serialize) -> Json {
    serde_json::to_value(result).unwrap_or_default()
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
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

impl Output {
    /// Starts with the answer in a sentence.
    pub fn new(summary: impl Into<String>) -> Self {
        let summary = summary.into();
        let keys = Map::from_iter([("schema".to_owned(), 1.into()), ("summary".to_owned(), summary.as_str().into())]);
        let blocks = vec![Block::Paragraph(summary)];
        Self {
            outcome: Outcome::Pass,
            cases: Vec::new(),
            annotations: Vec::new(),
            gauges: Vec::new(),
            blocks,
            keys,
            long: None,
            rows: None,
        }
    }

    /// The same, with the keys of a result of the library's.
    pub fn of(summary: &str, result: &impl Serialize) -> Self {
        let mut output = Self::new(summary);
        output.keys.extend(json(result).as_object_mut().map(std::mem::take).unwrap_or_default());
        output
    }

    /// Adds the keys of a result that is written as it is serialised.
    pub fn long(&mut self, result: impl Serialize + 'static) {
        #[derive(Serialize)]
        struct Both<A, B> {
            #[serde(flatten)]
            keys: A,
            #[serde(flatten)]
            result: B,
        }
        self.long = Some(Box::new(move |keys, to| serde_json::to_writer_pretty(to, &Both { keys, result: &result })));
    }

    /// Adds something that only people see.
    pub fn show(&mut self, block: Block) {
        self.blocks.push(block);
    }

    pub fn paragraph(&mut self, text: impl Into<String>) {
        self.show(Block::Paragraph(text.into()));
    }

    pub fn heading(&mut self, text: impl Into<String>) {
        self.show(Block::Heading(text.into()));
    }

    pub fn code(&mut self, text: impl Into<String>) {
        self.show(Block::Code(text.into()));
    }

    /// Adds a list under a heading, unless it is empty.
    pub fn list(&mut self, heading: &str, items: impl IntoIterator<Item = Vec<String>>) {
        let items: Vec<_> = items.into_iter().collect();
        if !items.is_empty() {
            self.blocks.extend([Block::Heading(heading.to_owned()), Block::List(items)]);
        }
    }

    /// Adds something that only scripts see.
    pub fn key(&mut self, key: &str, value: impl Serialize) {
        self.keys.insert(key.to_owned(), json(&value));
    }

    /// The same for a list, which CSV shows unless it has other rows already.
    pub fn rows(&mut self, key: &str, rows: impl Serialize) {
        self.key(key, rows);
        if let (Json::Array(rows), None) = (self.keys[key].clone(), &self.rows) {
            self.csv(rows.len(), move |index| rows[index].clone());
        }
    }

    /// Gives CSV rows that are made as they are written.
    pub fn csv(&mut self, length: usize, row: impl Fn(usize) -> Json + 'static) {
        self.rows = Some((length, Box::new(row)));
    }

    /// Shows people the values that have a label and a text.
    pub fn labelled(&mut self, cells: impl IntoIterator<Item = Cell>) {
        let shown = cells.into_iter().filter(|(label, value)| !label.is_empty() && !value.text.is_empty());
        let shown: Vec<_> = shown.map(|(label, value)| (label.to_owned(), value.text)).collect();
        if !shown.is_empty() {
            self.blocks.push(Block::Fields(shown));
        }
    }

    /// Shows people a table, unless it is empty.
    pub fn tabled(&mut self, rows: impl IntoIterator<Item = Vec<Cell>>) {
        self.blocks.extend(Table::new(rows).map(Block::Table));
    }

    /// Adds figures for everyone.
    pub fn fields(&mut self, fields: impl IntoIterator<Item = Field>) {
        let (keys, cells) = split(fields);
        self.keys.extend(keys);
        self.labelled(cells);
    }

    /// Adds a table for everyone.
    pub fn table(&mut self, key: &str, rows: impl IntoIterator<Item = Vec<Field>>) {
        let (objects, cells): (Vec<_>, Vec<_>) = rows.into_iter().map(split).unzip();
        self.rows(key, objects);
        self.tabled(cells);
    }

    /// Adds whole results, each under its title.
    pub fn parts(&mut self, key: &str, parts: Vec<(String, Self)>) {
        self.key(key, parts.iter().map(|(_, part)| &part.keys).collect::<Vec<_>>());
        for (title, part) in parts {
            self.blocks.extend([Block::Title(title)].into_iter().chain(part.blocks));
            self.cases.extend(part.cases);
            self.annotations.extend(part.annotations);
            self.gauges.extend(part.gauges);
        }
    }

    /// What scripts see.
    pub fn keys(self) -> Json {
        Json::Object(self.keys)
    }

    /// What people see, for a page to lay out.
    pub fn blocks(&self) -> Json {
        json(&self.blocks)
    }

    pub fn write(&self, format: Format, to: &mut impl Write) -> io::Result<()> {
        match (format, &self.long) {
            (Format::Table, _) => to.write_all(terminal::render(&self.blocks).as_bytes()),
            (Format::Json, Some(write)) => write(&self.keys, to).map_err(Into::into).and_then(|()| writeln!(to)),
            (Format::Json, None) => writeln!(to, "{:#}", json(&self.keys)),
            (Format::Junit, _) => junit::write(&self.cases, to),
            (Format::Github, _) => annotations::for_github(&self.annotations, to),
            (Format::Sarif, _) => writeln!(to, "{:#}", annotations::as_sarif(&self.annotations)),
            (Format::Prometheus, _) => gauges::write(&self.gauges, to),
            (Format::Csv, _) => csv::write(&self.keys, self.rows.as_ref(), to),
            (Format::Markdown, _) => to.write_all(markdown::render(&self.blocks).as_bytes()),
        }
    }
}

fn split(fields: impl IntoIterator<Item = Field>) -> (Map<String, Json>, Vec<Cell>) {
    let fields: Vec<_> = fields.into_iter().collect();
    let keys =
        fields.iter().filter(|(key, ..)| !key.is_empty()).map(|(key, _, value)| (key.to_string(), value.json.clone()));
    (keys.collect(), fields.into_iter().map(|(_, label, value)| (label, value)).collect())
}

fn indented(lines: &str, by: &str) -> String {
    lines.lines().map(|line| format!("{by}{}", printable(line)).trim_end().to_owned() + "\n").collect()
}

/// Text that cannot move the cursor, change colours or reorder the line.
pub fn printable(text: &str) -> String {
    let is_hidden = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_hidden(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        };
    }
    shown
}

/// Shows people the `most` first caveats, with the flag that helps where one is for want of effort.
pub fn not_established(output: &mut Output, caveats: &[Caveat], most: usize) {
    let with_advice = |caveat: &Caveat| match caveat.kind() {
        CaveatKind::Effort => format!("{caveat}; --effort 10 allows more"),
        _ => caveat.to_string(),
    };
    let rest = caveats.get(most).map(|_| format!("{} more; --all lists them", caveats.len() - most));
    let lines = caveats.iter().take(most).map(with_advice).chain(rest);
    output.list("Not established", lines.map(|line| vec![line]));
}
