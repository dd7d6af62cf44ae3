//! Rows of figures, as people see them.

use super::Value;

/// A value under its label. With no label it is not shown.
pub type Cell = (&'static str, Value);

/// Every row has the same labels.
pub struct Table(Vec<Vec<Cell>>);

impl Table {
    /// `None` with no rows.
    pub(super) fn new(rows: impl IntoIterator<Item = Vec<Cell>>) -> Option<Self> {
        let shown = |row: Vec<Cell>| row.into_iter().filter(|(label, _)| !label.is_empty()).collect();
        Some(Self(rows.into_iter().map(shown).collect())).filter(|table| !table.0.is_empty())
    }

    /// The headings and then each row.
    pub(super) fn text(&self, escape: fn(&str) -> String) -> impl Iterator<Item = Vec<String>> {
        let headings = self.0[0].iter().map(|&(label, _)| label.to_owned()).collect();
        [headings]
            .into_iter()
            .chain(self.0.iter().map(move |row| row.iter().map(|(_, value)| escape(&value.text)).collect()))
    }

    /// For each column, whether it holds numbers.
    pub(super) fn numeric(&self) -> impl Iterator<Item = bool> {
        self.0[0].iter().map(|(_, value)| value.json.is_number() || value.json.is_null())
    }
}

impl serde::Serialize for Table {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let rows = Vec::from_iter(self.text(str::to_owned));
        serde_json::json!({ "rows": rows, "is_numeric": Vec::from_iter(self.numeric()) }).serialize(serializer)
    }
}
