//! A span in OTLP's JSON, as collectors and Tempo write it.

use serde::Deserialize;

use crate::read::traces::{
    Spans,
    kind::Kind,
    spans::Written,
    tags::{Tag, Tags, Text},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Resource {
    pub attributes: Tags,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Scope {
    pub name: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Span {
    #[serde(alias = "traceId")]
    trace_id: Text,
    #[serde(alias = "spanId")]
    span_id: Text,
    #[serde(alias = "parentSpanId")]
    parent_span_id: Text,
    #[serde(alias = "traceState")]
    trace_state: Text,
    #[serde(alias = "startTimeUnixNano")]
    start_time_unix_nano: Text,
    #[serde(alias = "endTimeUnixNano")]
    end_time_unix_nano: Text,
    name: Text,
    kind: Text,
    attributes: Tags,
    status: Option<Status>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    code: Text,
}

impl Span {
    pub fn add_to(mut self, spans: &mut Spans) -> Result<(), &'static str> {
        if let Some(status) = self.status {
            self.attributes.set(Tag::Status, status.code.0);
        }
        spans.add(Written {
            ids: [&self.trace_id.0, &self.span_id.0, &self.parent_span_id.0],
            service: "unknown",
            name: &self.name.0,
            kind: Kind::read(&self.kind.0),
            times: self.start_time_unix_nano.number().zip(self.end_time_unix_nano.number()),
            follows: false,
            state: &self.trace_state.0,
            tags: &self.attributes,
        })
    }
}
