//! The lists and wrappers around spans in JSON, which are walked and never held.

use std::{cell::Cell, collections::HashMap, fmt, io::Read};

use serde::{
    Deserialize,
    de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor, value::MapAccessDeserializer},
};

use super::{Format, jaeger, limits::is_beyond_a_limit, otlp, zipkin};
use crate::{
    Error,
    read::traces::{
        Spans,
        tags::{Tag, Text},
    },
};

/// A collector writes one document to a line.
pub(super) fn read(spans: &mut Spans, stream: impl Read, format: Format, since_span: &Cell<u64>) -> Result<(), Error> {
    let mut parser = serde_json::Deserializer::from_reader(stream);
    let is_span = format == Format::Zipkin;
    while parser.end().is_err() {
        since_span.set(0);
        Walk { spans, format, is_span, since_span }.deserialize(&mut parser).map_err(|error| {
            let whole = error.to_string();
            let message = whole.rsplit_once(" at line ").map_or(whole.as_str(), |(message, _)| message);
            let error_here = if error.is_eof() {
                Error::syntax("the file ends too early; export it again, or remove its last line")
            } else if is_beyond_a_limit(spans, since_span) {
                Error::limit(message)
            } else if error.is_io() {
                Error::syntax(format!("the file is damaged ({message}); export it again"))
            } else {
                Error::syntax(format!("these traces cannot be read: {message}"))
            };
            error_here.at_column(error.line(), error.column())
        })?;
    }
    Ok(())
}

struct Walk<'a> {
    spans: &'a mut Spans,
    format: Format,
    /// Whether an object here is a span.
    is_span: bool,
    since_span: &'a Cell<u64>,
}

impl Walk<'_> {
    fn inside(&mut self, is_span: bool) -> Walk<'_> {
        Walk { spans: self.spans, format: self.format, is_span, since_span: self.since_span }
    }
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("spans")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        let is_span = self.is_span;
        while items.next_element_seed(self.inside(is_span))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        if self.is_span {
            self.since_span.set(0);
            let fields = MapAccessDeserializer::new(entries);
            let added = match self.format {
                Format::Jaeger => jaeger::Span::deserialize(fields)?.add_to(self.spans),
                Format::Zipkin => zipkin::Span::deserialize(fields)?.add_to(self.spans),
                _ => otlp::Span::deserialize(fields)?.add_to(self.spans),
            };
            return added.map_err(de::Error::custom);
        }
        let first = self.spans.all.len();
        let mut resource = None;
        let mut processes = None;
        let mut scope = None;
        while let Some(Text(key)) = entries.next_key()? {
            match key.as_str() {
                "spans" => entries.next_value_seed(self.inside(true))?,
                "resourceSpans"
                | "resource_spans"
                | "batches"
                | "scopeSpans"
                | "scope_spans"
                | "data"
                | "trace"
                | "traces"
                | "result"
                | "instrumentationLibrarySpans"
                | "instrumentation_library_spans" => {
                    entries.next_value_seed(self.inside(false))?;
                }
                "resource" => resource = entries.next_value::<Option<otlp::Resource>>()?,
                "scope" => scope = entries.next_value::<Option<otlp::Scope>>()?,
                "processes" => processes = entries.next_value::<Option<HashMap<String, jaeger::Process>>>()?,
                _ => drop(entries.next_value::<IgnoredAny>()?),
            }
        }
        if let Some(scope) = scope.filter(|_| self.spans.all.len() > first) {
            self.spans.note_sign(Tag::Scope, &scope.name.0);
        }
        if let Some(resource) = &resource {
            self.spans.name_service(first, &resource.attributes);
        }
        if let Some(processes) = &processes {
            jaeger::name_services(self.spans, first, processes);
        }
        Ok(())
    }
}
