//! The few attributes of a span that matter, under every name that conventions old and new give them.

use std::fmt;

use compact_str::{CompactString, ToCompactString};
use serde::{
    Deserialize, Deserializer,
    de::{self, IgnoredAny, MapAccess, SeqAccess, Visitor},
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tag {
    Service,
    Namespace,
    Language,
    Scope,
    UserAgent,
    TraceState,
    /// What is done with a message.
    Operation,
    Peer,
    Store,
    Database,
    Host,
    Port,
    Url,
    Path,
    Route,
    Method,
    RpcService,
    RpcMethod,
    HttpStatus,
    /// Micrometer's, whose name anything else may have too.
    BareStatus,
    GrpcStatus,
    Error,
    Status,
    Retries,
    Kind,
    Component,
    Cluster,
    Sampler,
    SamplerShare,
    /// What tells a call that is made again from the next of a loop.
    Argument,
}

impl Tag {
    pub fn named(key: &str) -> Option<Self> {
        Some(match key {
            "service.name" => Self::Service,
            "service.namespace" => Self::Namespace,
            "telemetry.sdk.language" => Self::Language,
            "otel.scope.name" | "otel.library.name" => Self::Scope,
            "user_agent.original" | "http.user_agent" => Self::UserAgent,
            "w3c.tracestate" => Self::TraceState,
            "messaging.operation.type" | "messaging.operation" => Self::Operation,
            "status" => Self::BareStatus,
            "service.peer.name" | "peer.service" => Self::Peer,
            "db.system.name" | "db.system" | "db.type" => Self::Store,
            "db.namespace" | "db.name" | "db.instance" => Self::Database,
            "server.address" | "net.peer.name" | "peer.hostname" | "client.name" => Self::Host,
            "server.port" | "net.peer.port" => Self::Port,
            "url.full" | "http.url" => Self::Url,
            "url.path" | "http.target" | "http.path" => Self::Path,
            "http.route" | "url.template" => Self::Route,
            "http.request.method" | "http.method" => Self::Method,
            "rpc.service" => Self::RpcService,
            "rpc.method" => Self::RpcMethod,
            "http.response.status_code" | "http.status_code" => Self::HttpStatus,
            "rpc.grpc.status_code" | "grpc.status_code" | "rpc.status_code" | "rpc.response.status_code" => {
                Self::GrpcStatus
            }
            "error" => Self::Error,
            "otel.status_code" => Self::Status,
            "http.request.resend_count" | "http.resend_count" | "retry.count" => Self::Retries,
            "previous-rpc-attempts" | "grpc.previous-rpc-attempts" => Self::Retries,
            "span.kind" => Self::Kind,
            "component" => Self::Component,
            "upstream_cluster" => Self::Cluster,
            "sampler.type" => Self::Sampler,
            "sampler.param" => Self::SamplerShare,
            "db.query.text" | "db.statement" => Self::Argument,
            _ if key.starts_with("param.") => Self::Argument,
            _ => return None,
        })
    }
}

/// In the order of their numbers.
const GRPC_CODES: &str = "OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS \
    PERMISSION_DENIED RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE \
    DATA_LOSS UNAUTHENTICATED";

/// How a span ended.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ending {
    Good,
    Error,
    /// The answer says that somebody gave up: a proxy, or the callee on a call of its own.
    TimedOutOnTheWay,
    /// It failed, and has no status that an answer gave.
    NoAnswer,
}

#[derive(Default)]
pub(super) struct Tags([Option<CompactString>; Tag::Argument as usize + 1]);

impl Tags {
    pub fn set(&mut self, tag: Tag, value: impl Into<CompactString>) {
        self.0[tag as usize] = Some(value.into());
    }

    pub fn get(&self, tag: Tag) -> Option<&str> {
        self.0[tag as usize].as_deref().filter(|text| !text.is_empty())
    }

    /// An answer that the request was wrong is no failure of the callee's.
    pub fn ending(&self) -> Ending {
        let http = self.get(Tag::HttpStatus).or(self.get(Tag::BareStatus)).and_then(|text| text.parse::<u16>().ok());
        let by_name = |text: &str| GRPC_CODES.split(' ').position(|name| name.eq_ignore_ascii_case(text));
        let grpc = self.get(Tag::GrpcStatus).and_then(|text| text.parse().ok().or(by_name(text)));
        // Zipkin's tag may be empty.
        let is_marked = self.0[Tag::Error as usize].as_ref().is_some_and(|text| text != "false")
            || matches!(self.get(Tag::Status), Some("2" | "ERROR" | "STATUS_CODE_ERROR"));
        match (http, grpc) {
            (_, Some(1 | 4)) => Ending::NoAnswer,
            (Some(408 | 504), _) => Ending::TimedOutOnTheWay,
            (Some(429 | 500..), _) | (_, Some(2 | 8 | 10 | 13..=15)) => Ending::Error,
            (Some(400..), _) | (_, Some(1..)) => Ending::Good,
            _ if is_marked => Ending::NoAnswer,
            _ => Ending::Good,
        }
    }
}

/// Any one value as text. Of an object, such as OTLP's `{"stringValue": …}`, that is its first.
#[derive(Default)]
pub(super) struct Text(pub CompactString);

impl Text {
    /// A time or a length of time. Some exporters write it as a fraction.
    pub fn number(&self) -> Option<u64> {
        self.0
            .parse()
            .ok()
            .or_else(|| self.0.parse::<f64>().ok().filter(|number| *number >= 0.0).map(|number| number as u64))
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

macro_rules! as_text {
    ($($method:ident($type:ty)),*) => {$(
        fn $method<E: de::Error>(self, value: $type) -> Result<Self, E> {
            Ok(Self(value.to_compact_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for Text {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    as_text!(visit_bool(bool), visit_u64(u64), visit_i64(i64), visit_f64(f64));

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self, E> {
        Ok(Self(text.into()))
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let Some((IgnoredAny, first)) = entries.next_entry()? else { return Ok(self) };
        IgnoredAny.visit_map(entries).map(|_| first)
    }
}

/// From a list of `{key, value}`, or from Zipkin's object.
impl<'de> Deserialize<'de> for Tags {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut tags = Self::default();
        deserializer.deserialize_any(&mut tags).map(|()| tags)
    }
}

impl<'de> Visitor<'de> for &mut Tags {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the tags or attributes of a span")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Attribute {
            key: Text,
            value: Text,
        }
        while let Some(Attribute { key, value }) = items.next_element()? {
            if let Some(tag) = Tag::named(&key.0) {
                self.set(tag, value.0.as_str());
            }
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some((Text(key), Text(value))) = entries.next_entry()? {
            if let Some(tag) = Tag::named(&key) {
                self.set(tag, value.as_str());
            }
        }
        Ok(())
    }
}
