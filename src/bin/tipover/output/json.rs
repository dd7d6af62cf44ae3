//! One JSON object, with its keys in the order given.

use std::io::{self, Write};

use serde::{Serialize, Serializer};

use super::Entry;

pub(super) fn write(entries: &[(&str, Entry)], to: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *to, &Object(entries))?;
    writeln!(to)
}

struct Object<'a>(&'a [(&'a str, Entry)]);

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, entry)| (key, entry)))
    }
}

impl Serialize for Entry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Json(value) => value.serialize(serializer),
            Self::Parts(parts) => serializer.collect_seq(parts.iter().map(|entries| Object(entries))),
            Self::Rows(table) => serializer.collect_seq(table.objects()),
        }
    }
}
