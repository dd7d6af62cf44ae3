//! OTLP in protobuf. One message can hold all the spans of a service, so only a span at a time is decoded whole.

use std::{
    cell::Cell,
    io::{self, BufRead, Read},
};

use compact_str::{CompactString, ToCompactString};
use prost::Message;

use super::limits::is_beyond_a_limit;
use crate::{
    Error,
    read::traces::{
        Spans,
        kind::Kind,
        spans::Written,
        tags::{Tag, Tags},
    },
};

#[derive(Message)]
struct Resource {
    #[prost(message, repeated, tag = 1)]
    attributes: Vec<Attribute>,
}

#[derive(Message)]
struct Span {
    #[prost(bytes = "vec", tag = 1)]
    trace: Vec<u8>,
    #[prost(bytes = "vec", tag = 2)]
    id: Vec<u8>,
    #[prost(string, tag = 3)]
    state: String,
    #[prost(bytes = "vec", tag = 4)]
    parent: Vec<u8>,
    #[prost(string, tag = 5)]
    name: String,
    #[prost(int32, tag = 6)]
    kind: i32,
    #[prost(fixed64, tag = 7)]
    start: u64,
    #[prost(fixed64, tag = 8)]
    end: u64,
    #[prost(message, repeated, tag = 9)]
    attributes: Vec<Attribute>,
    #[prost(message, tag = 15)]
    status: Option<Status>,
}

#[derive(Message)]
struct Scope {
    #[prost(string, tag = 1)]
    name: String,
}

#[derive(Message)]
struct Status {
    #[prost(int32, tag = 3)]
    code: i32,
}

#[derive(Message)]
struct Attribute {
    #[prost(string, tag = 1)]
    key: String,
    #[prost(message, tag = 2)]
    value: Option<Value>,
}

#[derive(Message)]
struct Value {
    #[prost(bytes = "vec", optional, tag = 1)]
    text: Option<Vec<u8>>,
    #[prost(bool, optional, tag = 2)]
    flag: Option<bool>,
    #[prost(int64, optional, tag = 3)]
    whole: Option<i64>,
    #[prost(double, optional, tag = 4)]
    number: Option<f64>,
}

fn tags(attributes: Vec<Attribute>) -> Tags {
    let mut tags = Tags::default();
    for (tag, value) in attributes.into_iter().filter_map(|attribute| Tag::named(&attribute.key).zip(attribute.value)) {
        let text = value.text.map(|bytes| CompactString::from_utf8_lossy(&bytes));
        let other = || value.whole.map(|whole| whole as f64).or(value.number).map(|number| number.to_string());
        tags.set(
            tag,
            text.or(value.flag.map(|flag| flag.to_compact_string()))
                .or_else(|| other().map(Into::into))
                .unwrap_or_default(),
        );
    }
    tags
}

pub(super) fn read(
    spans: &mut Spans,
    stream: &mut dyn BufRead,
    is_framed: bool,
    since_span: &Cell<u64>,
) -> Result<(), Error> {
    let before = spans.all.len();
    let mut whole = stream.take(u64::MAX);
    let mut export = |message: &mut dyn BufRead| {
        fields(message, &mut |tag, field| if tag == 1 { resource_spans(spans, field, since_span) } else { Ok(()) })
    };
    let mut all = || {
        while is_framed && !whole.fill_buf()?.is_empty() {
            let mut length = [0; 4];
            whole.read_exact(&mut length)?;
            exactly(&mut whole, u32::from_be_bytes(length).into(), &mut export)?;
        }
        export(&mut whole)
    };
    all().map_err(|error| {
        let place = format!("at byte {}, after {} spans", u64::MAX - whole.limit(), spans.all.len() - before);
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Error::syntax(format!("the file ends too early, {place}; export it again")),
            _ if is_beyond_a_limit(spans, since_span) => Error::limit(format!("{error} ({place})")),
            _ => Error::syntax(format!("this is not OTLP traces in protobuf: {place}, {error}")),
        }
    })
}

fn resource_spans(spans: &mut Spans, message: &mut dyn BufRead, since_span: &Cell<u64>) -> io::Result<()> {
    let first = spans.all.len();
    let mut resource = Tags::default();
    let add = |spans: &mut Spans, field: &mut dyn BufRead| {
        since_span.set(0);
        let span: Span = decoded(field)?;
        let mut tags = tags(span.attributes);
        let [trace, id, parent] = [span.trace, span.id, span.parent].map(hex);
        if let Some(status) = span.status {
            tags.set(Tag::Status, status.code.to_compact_string());
        }
        let kind = Kind::read(&span.kind.to_compact_string());
        let times = (span.end > 0).then_some((span.start, span.end));
        let ids = [&*trace, &id, &parent];
        let name = &span.name;
        let state = &span.state;
        spans
            .add(Written { ids, service: "", name, kind, times, follows: false, state, tags: &tags })
            .map_err(io::Error::other)
    };
    fields(message, &mut |tag, field| match tag {
        1 => decoded(field).map(|described: Resource| resource = tags(described.attributes)),
        // The second number is the one that scopes had as "instrumentation libraries".
        2 | 1000 => {
            let before = spans.all.len();
            let mut scope = Scope::default();
            fields(field, &mut |tag, inner| match tag {
                1 => decoded(inner).map(|described| scope = described),
                2 => add(spans, inner),
                _ => Ok(()),
            })?;
            if spans.all.len() > before {
                spans.note_sign(Tag::Scope, &scope.name);
            }
            Ok(())
        }
        _ => Ok(()),
    })?;
    spans.name_service(first, &resource);
    Ok(())
}

/// As in JSON, so that a span which is in both kinds of file counts once.
fn hex(bytes: Vec<u8>) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

fn decoded<T: Message + Default>(message: &mut dyn BufRead) -> io::Result<T> {
    let mut bytes = Vec::new();
    message.read_to_end(&mut bytes)?;
    T::decode(&bytes[..]).map_err(|_| io::Error::other("a span is damaged or cut short"))
}

/// Visits each field of a message in which all have a length, as in those around spans.
fn fields(message: &mut dyn BufRead, visit: &mut dyn FnMut(u64, &mut dyn BufRead) -> io::Result<()>) -> io::Result<()> {
    while !message.fill_buf()?.is_empty() {
        let key = varint(message)?;
        let length = varint(message)?;
        if key & 7 != 2 {
            return Err(io::Error::other("a field is of the wrong type"));
        }
        exactly(message, length, &mut |field| visit(key >> 3, field))?;
    }
    Ok(())
}

fn exactly(
    stream: &mut dyn BufRead,
    length: u64,
    read: &mut dyn FnMut(&mut dyn BufRead) -> io::Result<()>,
) -> io::Result<()> {
    let mut limited = stream.take(length);
    read(&mut limited)?;
    io::copy(&mut limited, &mut io::sink())?;
    if limited.limit() == 0 { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

fn varint(stream: &mut dyn BufRead) -> io::Result<u64> {
    let mut bytes = [0; 10];
    for end in 0..bytes.len() {
        stream.read_exact(&mut bytes[end..=end])?;
        if bytes[end] < 0x80 {
            break;
        }
    }
    prost::encoding::decode_varint(&mut &bytes[..]).map_err(io::Error::other)
}
