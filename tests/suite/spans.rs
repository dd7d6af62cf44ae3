//! Traces written by hand, in each format that is read.

use serde_json::{Value, json};

/// Its service, its parent's place in the trace, OTLP's number for its kind, its name, its milliseconds, and attributes.
pub type Span<'a> = (&'a str, Option<usize>, usize, &'a str, [u64; 2], &'a str);

pub const SERVER: usize = 2;
pub const CLIENT: usize = 3;
const KINDS: [&str; 6] = ["", "", "server", "client", "producer", "consumer"];

/// `count` traces, one a second, that take turns among the kinds. `#` in a name or an attribute is the trace's number.
pub struct Traces<'a> {
    pub count: usize,
    pub kinds: &'a [&'a [Span<'a>]],
}

struct Written {
    service: String,
    ids: [String; 3],
    kind: usize,
    name: String,
    micros: [u64; 2],
    tags: Vec<(String, String)>,
}

impl Traces<'_> {
    fn spans(&self) -> impl Iterator<Item = Written> {
        (0..self.count).flat_map(move |trace| {
            let spans = self.kinds[trace % self.kinds.len()].iter().enumerate();
            spans.map(move |(place, &(service, parent, kind, name, millis, tags))| {
                let (id, numbered) = (
                    |number: usize| format!("{:016x}", number + 1),
                    |template: &str| template.replace('#', &trace.to_string()),
                );
                let tags = tags.split(' ').filter_map(|tag| tag.split_once('='));
                Written {
                    service: service.to_owned(),
                    ids: [format!("{:032x}", trace + 1), id(place), parent.map(id).unwrap_or_default()],
                    kind,
                    name: numbered(name),
                    micros: millis.map(|offset| (1_700_000_000_000 + trace as u64 * 1000 + offset) * 1000),
                    tags: tags.map(|(key, value)| (key.to_owned(), numbered(value))).collect(),
                }
            })
        })
    }

    fn resources(&self) -> impl Iterator<Item = Value> {
        let attribute = |(key, value): &(String, String)| json!({ "key": key, "value": { "stringValue": value } });
        self.spans().map(move |span| {
            let [start, end] = span.micros.map(|micros| (micros * 1000).to_string());
            let otlp = json!({ "traceId": span.ids[0], "spanId": span.ids[1], "parentSpanId": span.ids[2], "name": span.name, "kind": span.kind,
                "startTimeUnixNano": start, "endTimeUnixNano": end, "attributes": Vec::from_iter(span.tags.iter().map(attribute)) });
            json!({ "resource": { "attributes": [attribute(&("service.name".to_owned(), span.service))] }, "scopeSpans": [{ "spans": [otlp] }] })
        })
    }

    pub fn otlp_lines(&self) -> String {
        self.resources().map(|resource| json!({ "resourceSpans": [resource] }).to_string() + "\n").collect()
    }

    pub fn tempo(&self) -> String {
        format!("{:#}", json!({ "batches": Vec::from_iter(self.resources()) }))
    }

    pub fn zipkin(&self) -> String {
        let span = |span: Written| {
            json!({ "traceId": span.ids[0], "id": span.ids[1], "parentId": Some(&span.ids[2]).filter(|id| !id.is_empty()), "name": span.name,
                "kind": Some(KINDS[span.kind].to_uppercase()).filter(|kind| !kind.is_empty()), "timestamp": span.micros[0],
                "duration": span.micros[1] - span.micros[0], "localEndpoint": { "serviceName": span.service },
                "tags": serde_json::Map::from_iter(span.tags.into_iter().map(|(key, value)| (key, value.into()))) })
        };
        Value::from_iter(self.spans().map(span)).to_string()
    }

    pub fn jaeger(&self) -> String {
        let trace = |span: Written| {
            let tags = span.tags.into_iter().chain([("span.kind".to_owned(), KINDS[span.kind].to_owned())]);
            let parent = (!span.ids[2].is_empty())
                .then(|| json!({ "refType": "CHILD_OF", "traceID": span.ids[0], "spanID": span.ids[2] }));
            json!({ "traceID": span.ids[0], "processes": { "p1": { "serviceName": span.service } }, "spans": [{
                "traceID": span.ids[0], "spanID": span.ids[1], "operationName": span.name, "references": Vec::from_iter(parent),
                "startTime": span.micros[0], "duration": span.micros[1] - span.micros[0], "processID": "p1",
                "tags": Vec::from_iter(tags.map(|(key, value)| json!({ "key": key, "type": "string", "value": value }))) }] })
        };
        json!({ "data": Vec::from_iter(self.spans().map(trace)) }).to_string()
    }

    /// By the field numbers in OpenTelemetry's `trace.proto`.
    pub fn protobuf(&self) -> Vec<u8> {
        let field = |number: u8, bytes: &[u8]| {
            let length = if bytes.len() < 128 {
                vec![bytes.len() as u8]
            } else {
                vec![bytes.len() as u8 | 128, (bytes.len() >> 7) as u8]
            };
            [&[number << 3 | 2], &length[..], bytes].concat()
        };
        let attribute =
            |key: &str, value: &str| [field(1, key.as_bytes()), field(2, &field(1, value.as_bytes()))].concat();
        let raw =
            |id: &str| Vec::from_iter((0..id.len()).step_by(2).flat_map(|at| u8::from_str_radix(&id[at..at + 2], 16)));
        let resource = |span: Written| {
            let time =
                |end: usize| [&[(7 + end as u8) << 3 | 1], &(span.micros[end] * 1000).to_le_bytes()[..]].concat();
            let ids =
                [field(1, &raw(&span.ids[0])), field(2, &raw(&span.ids[1])), field(4, &raw(&span.ids[2]))].concat();
            let tags = span.tags.iter().flat_map(|(key, value)| field(9, &attribute(key, value))).collect();
            let encoded =
                [ids, field(5, span.name.as_bytes()), vec![6 << 3, span.kind as u8], time(0), time(1), tags].concat();
            field(
                1,
                &[field(1, &field(1, &attribute("service.name", &span.service))), field(2, &field(2, &encoded))]
                    .concat(),
            )
        };
        self.spans().flat_map(resource).collect()
    }
}
