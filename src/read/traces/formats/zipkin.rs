//! A span in Zipkin's JSON, version 2.

use serde::{Deserialize, de::IgnoredAny};

use super::jaeger::from_microseconds;
use crate::read::traces::{
    Spans,
    kind::Kind,
    spans::Written,
    tags::{Tag, Tags, Text},
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Span {
    trace_id: Text,
    id: Text,
    parent_id: Text,
    name: Text,
    kind: Text,
    shared: Text,
    timestamp: Text,
    duration: Text,
    local_endpoint: Option<Endpoint>,
    remote_endpoint: Option<Endpoint>,
    tags: Tags,
    binary_annotations: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Endpoint {
    service_name: Text,
}

impl Span {
    pub fn add_to(mut self, spans: &mut Spans) -> Result<(), &'static str> {
        if self.binary_annotations.is_some() {
            return Err("this is Zipkin's version 1; export from /api/v2/traces");
        }
        let [local, peer] = [self.local_endpoint, self.remote_endpoint]
            .map(|end| end.map(|end| end.service_name.0).filter(|name| !name.is_empty()));
        if let Some(name) = peer {
            self.tags.set(Tag::Peer, name);
        }
        // Some services of one trace keep only the low 64 bits of its id.
        let trace = self.trace_id.0.get(self.trace_id.0.len().saturating_sub(16)..).unwrap_or_default();
        spans.add(Written {
            ids: [trace, &self.id.0, &self.parent_id.0],
            service: local.as_deref().unwrap_or("unknown"),
            name: &self.name.0,
            kind: if self.shared.0 == "true" && self.kind.0.is_empty() {
                Kind::Server
            } else {
                Kind::read(&self.kind.0)
            },
            times: from_microseconds(&self.timestamp, &self.duration),
            follows: false,
            state: "",
            tags: &self.tags,
        })
    }
}
