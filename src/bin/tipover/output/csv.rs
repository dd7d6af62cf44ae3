//! CSV with the keys and the full precision of the JSON: the first table or, with no table, the figures as one row.

use std::io::{self, Write};

use serde_json::Value as Json;

use super::{Entry, printable};

pub(super) fn write(entries: &[(&str, Entry)], to: &mut impl Write) -> io::Result<()> {
    let mut figures = serde_json::Map::new();
    for (key, entry) in entries.iter().filter(|(key, _)| !["schema", "summary"].contains(key)) {
        match entry {
            Entry::Rows(table) => return records(table.objects(), to),
            Entry::Json(value) => figures.insert((*key).to_owned(), value.clone()),
        };
    }
    records([Json::Object(figures)].into_iter(), to)
}

fn records(rows: impl Iterator<Item = Json>, to: &mut impl Write) -> io::Result<()> {
    // The writer's own error would hide that a pipe was closed.
    let unwrapped = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    let mut writer = csv::Writer::from_writer(to);
    for (index, row) in rows.enumerate() {
        let (keys, cells): (Vec<_>, Vec<_>) = flattened("", &row).into_iter().unzip();
        if index == 0 {
            writer.write_record(keys).map_err(unwrapped)?;
        }
        writer.write_record(cells).map_err(unwrapped)?;
    }
    writer.flush()
}

/// Each value with its keys joined by dots, such as `services.db.completed`.
fn flattened(path: &str, value: &Json) -> Vec<(String, String)> {
    let cell = match value {
        Json::Object(parts) => {
            let dot = if path.is_empty() { "" } else { "." };
            return parts
                .iter()
                .flat_map(|(key, part)| flattened(&format!("{path}{dot}{}", printable(key)), part))
                .collect();
        }
        Json::Null => String::new(),
        // A spreadsheet would run this as a formula.
        Json::String(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => format!("'{}", printable(text)),
        Json::String(text) => printable(text),
        other => other.to_string(),
    };
    vec![(path.to_owned(), cell)]
}
