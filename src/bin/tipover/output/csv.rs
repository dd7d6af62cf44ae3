//! CSV with the keys and the full precision of the JSON.

use serde_json::Value as Json;

use super::{Output, printable};

pub(super) fn render(output: &Output) -> String {
    let records: Vec<Vec<String>> = match &output.rows {
        Some(table) => {
            let keys = table.columns.iter().map(|&(key, _)| key.to_owned()).collect();
            let rows = table.rows.iter().map(|row| row.iter().map(|value| cell(&value.json)).collect());
            std::iter::once(keys).chain(rows).collect()
        }
        None => {
            let figures = output.json.iter().filter(|(key, _)| !["schema", "summary"].contains(&key.as_str()));
            let (keys, row) = figures.map(|(key, value)| (key.clone(), cell(value))).unzip();
            vec![keys, row]
        }
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    // Records of one length, written to memory, cannot fail.
    let written = records.iter().try_for_each(|record| writer.write_record(record)).ok().and(writer.into_inner().ok());
    String::from_utf8_lossy(&written.unwrap_or_default()).into_owned()
}

fn cell(value: &Json) -> String {
    match value {
        Json::Null => String::new(),
        // A spreadsheet would run this as a formula.
        Json::String(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => format!("'{}", printable(text)),
        Json::String(text) => printable(text),
        other => other.to_string(),
    }
}
