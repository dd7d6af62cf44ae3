//! A span in Jaeger's JSON, from its API or saved from its page.

use std::collections::HashMap;

use serde::Deserialize;

use crate::read::traces::{
    Spans,
    kind::Kind,
    spans::Written,
    tags::{Tag, Tags, Text},
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Span {
    #[serde(rename = "traceID")]
    trace: Text,
    #[serde(rename = "spanID")]
    id: Text,
    #[serde(rename = "parentSpanID")]
    parent: Text,
    #[serde(rename = "processID")]
    process_id: Text,
    process: Option<Process>,
    operation_name: Text,
    references: Option<Vec<Reference>>,
    start_time: Text,
    duration: Text,
    tags: Tags,
}

/// The page puts a copy of the parent in here, which is not read.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reference {
    ref_type: Text,
    #[serde(rename = "spanID")]
    span: Text,
    #[serde(rename = "traceID")]
    trace: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Process {
    service_name: Text,
}

impl Span {
    pub fn add_to(self, spans: &mut Spans) -> Result<(), &'static str> {
        let references = self
            .references
            .iter()
            .flatten()
            .filter(|reference| reference.trace.0 == self.trace.0 || reference.trace.0.is_empty());
        let parent = references.min_by_key(|reference| reference.ref_type.0 == "FOLLOWS_FROM");
        spans.add(Written {
            ids: [&self.trace.0, &self.id.0, &parent.map_or(&self.parent, |reference| &reference.span).0],
            service: &self.process.as_ref().map_or(&self.process_id, |process| &process.service_name).0,
            name: &self.operation_name.0,
            kind: Kind::read(self.tags.get(Tag::Kind).unwrap_or_default()),
            times: from_microseconds(&self.start_time, &self.duration),
            follows: parent.is_some_and(|reference| reference.ref_type.0 == "FOLLOWS_FROM"),
            state: "",
            tags: &self.tags,
        })
    }
}

pub(super) fn from_microseconds(start: &Text, duration: &Text) -> Option<(u64, u64)> {
    let (start, duration) = start.number().zip(duration.number())?;
    Some((start.checked_mul(1000)?, start.checked_add(duration)?.checked_mul(1000)?))
}

/// The spans from `first` on have the ids of their trace's processes in place of services.
pub(super) fn name_services(spans: &mut Spans, first: usize, processes: &HashMap<String, Process>) {
    for span in &mut spans.all[first..] {
        if let Some(process) = processes.get(spans.names.text(span.service)) {
            span.service = spans.names.of(&process.service_name.0);
        }
    }
}
