//! One result type for every command, and a file for each format.

mod csv;
mod markdown;
mod terminal;
mod value;

use serde_json::Map;
pub use value::Value;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Csv,
    Markdown,
}

/// An answer, for people and for scripts.
pub struct Output {
    /// Yes, no or unknown. It decides the exit code.
    pub passes: Option<bool>,
    blocks: Vec<Block>,
    json: Map<String, serde_json::Value>,
    /// What CSV shows. Without it, the fields make one row.
    rows: Option<Table>,
}

pub enum Block {
    Paragraph(String),
    Heading(String),
    /// Labelled values, one to a line.
    Fields(Vec<(String, String)>),
    /// Each item is one or more lines.
    List(Vec<Vec<String>>),
    Table(Table),
}

#[derive(Clone)]
pub struct Table {
    /// The key for scripts, and the heading for people. A column with no heading is for scripts only.
    columns: Vec<(&'static str, &'static str)>,
    rows: Vec<Vec<Value>>,
}

/// A key for scripts, a label for people (or none), and the value.
pub type Field = (&'static str, &'static str, Value);

impl Output {
    /// Starts with the answer in a sentence.
    pub fn new(summary: impl Into<String>) -> Self {
        let summary = summary.into();
        let json = Map::from_iter([("schema".to_owned(), 1.into()), ("summary".to_owned(), summary.as_str().into())]);
        Self { passes: Some(true), blocks: vec![Block::Paragraph(summary)], json, rows: None }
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
    pub fn key(&mut self, key: &str, value: impl Into<serde_json::Value>) {
        self.json.insert(key.to_owned(), value.into());
    }

    pub fn fields(&mut self, fields: impl IntoIterator<Item = Field>) {
        let mut shown = Vec::new();
        for (key, label, value) in fields {
            self.key(key, value.json);
            if !label.is_empty() && !value.text.is_empty() {
                shown.push((label.to_owned(), value.text));
            }
        }
        if !shown.is_empty() {
            self.show(Block::Fields(shown));
        }
    }

    /// Adds a table for everyone. The first is the one that CSV shows.
    pub fn table(&mut self, key: &str, table: Table) {
        self.show(Block::Table(table.clone()));
        self.data(key, table);
    }

    /// As [`Self::table`], for scripts only.
    pub fn data(&mut self, key: &str, table: Table) {
        self.key(key, table.objects().collect::<Vec<_>>());
        self.rows.get_or_insert(table);
    }

    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Table => terminal::render(&self.blocks),
            Format::Json => format!("{:#}\n", serde_json::Value::Object(self.json.clone())),
            Format::Csv => csv::render(self),
            Format::Markdown => markdown::render(&self.blocks),
        }
    }
}

impl Table {
    /// From rows that all have the same keys.
    pub fn new(rows: impl IntoIterator<Item = Vec<Field>>) -> Self {
        let mut table = Self { columns: Vec::new(), rows: Vec::new() };
        for row in rows {
            if table.columns.is_empty() {
                table.columns = row.iter().map(|&(key, heading, _)| (key, heading)).collect();
            }
            table.rows.push(row.into_iter().map(|(.., value)| value).collect());
        }
        table
    }

    pub fn objects(&self) -> impl Iterator<Item = serde_json::Value> {
        let pairs = |row| self.columns.iter().zip(row).map(|(&(key, _), value): (_, &Value)| (key, value.json.clone()));
        self.rows.iter().map(move |row| pairs(row).collect())
    }

    /// The headings and then each row, as people see them.
    fn text(&self, escape: fn(&str) -> String) -> impl Iterator<Item = Vec<String>> {
        let headings = self.shown().map(|column| self.columns[column].1.to_owned()).collect();
        let rows = self.rows.iter().map(move |row| self.shown().map(|column| escape(&row[column].text)).collect());
        std::iter::once(headings).chain(rows)
    }

    /// For each column that people see, whether it holds numbers.
    fn numeric(&self) -> impl Iterator<Item = bool> {
        self.shown()
            .map(|column| self.rows.iter().all(|row| row[column].json.is_number() || row[column].json.is_null()))
    }

    fn shown(&self) -> impl Iterator<Item = usize> {
        (0..self.columns.len()).filter(|&column| !self.columns[column].1.is_empty())
    }
}

/// Text that cannot move the cursor, change colours or reorder the line.
pub fn printable(text: &str) -> String {
    let is_hidden = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if is_hidden(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}
