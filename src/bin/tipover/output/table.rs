//! Rows of figures. They are made when they are written, so that a long timeline is never held as text.

use std::rc::Rc;

use super::Value;

/// A key for scripts, a label for people, and the value. With no label it is for scripts only.
pub type Field = (&'static str, &'static str, Value);

/// Every row has the same keys and labels.
#[derive(Clone)]
pub struct Table {
    length: usize,
    row: Rc<dyn Fn(usize) -> Vec<Field>>,
}

pub fn object(fields: Vec<Field>) -> serde_json::Value {
    fields.into_iter().map(|(key, _, value)| (key, value.json)).collect()
}

impl Table {
    pub fn new(rows: impl IntoIterator<Item = Vec<Field>>) -> Self {
        let rows: Vec<_> = rows.into_iter().collect();
        Self::on_demand(rows.len(), move |index| rows[index].clone())
    }

    pub fn on_demand(length: usize, row: impl Fn(usize) -> Vec<Field> + 'static) -> Self {
        Self { length, row: Rc::new(row) }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = serde_json::Value> {
        (0..self.length).map(|index| object((self.row)(index)))
    }

    /// The headings and then each row, as people see them.
    pub(super) fn text(&self, escape: fn(&str) -> String) -> impl Iterator<Item = Vec<String>> {
        let headings = self.shown().take(1).map(|row| row.iter().map(|&(_, label, _)| label.to_owned()).collect());
        headings.chain(self.shown().map(move |row| row.iter().map(|(.., value)| escape(&value.text)).collect()))
    }

    /// For each column that people see, whether it holds numbers.
    pub(super) fn numeric(&self) -> impl Iterator<Item = bool> {
        self.shown().take(1).flatten().map(|(.., value)| value.json.is_number() || value.json.is_null())
    }

    fn shown(&self) -> impl Iterator<Item = Vec<Field>> {
        (0..self.length).map(|index| (self.row)(index).into_iter().filter(|(_, label, _)| !label.is_empty()).collect())
    }
}
