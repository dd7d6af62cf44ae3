//! One JSON object, with its keys in the order given.

use std::io::{self, Write};

use serde::{Serialize, Serializer};

use super::Entry;

pub(super) fn write(entries: &[(&str, Entry)], to: &mut impl Write) -> io::Result<()> {
    serde_json::Serializer::pretty(&mut *to).collect_map(entries.iter().map(|(key, entry)| (key, entry)))?;
    writeln!(to)
}

impl Serialize for Entry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Json(value) => value.serialize(serializer),
            Self::Rows(table) => serializer.collect_seq(table.objects()),
        }
    }
}
