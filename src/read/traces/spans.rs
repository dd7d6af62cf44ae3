//! Spans from any format, in 64 bytes each.

use std::{collections::HashMap, hash::Hasher};

use compact_str::{CompactString, format_compact};
use fnv::FnvHasher;
use indexmap::IndexSet;

use super::{
    endpoints,
    kind::Kind,
    peers::Peer,
    signs::Noted,
    tags::{Ending, Tag, Tags},
};

pub(super) const MOST_SPANS: usize = 10_000_000;

/// A place in [`Names`].
pub(super) type Name = u32;

#[derive(Default)]
pub(super) struct Names(IndexSet<CompactString>);

impl Names {
    pub fn of(&mut self, text: &str) -> Name {
        let text = text.char_indices().nth(120).map_or(text, |(end, _)| &text[..end]);
        self.0.get_index_of(text).unwrap_or_else(|| self.0.insert_full(text.into()).0) as Name
    }

    pub fn text(&self, name: Name) -> &str {
        &self.0[name as usize]
    }
}

#[derive(Clone, Copy)]
pub(super) struct Span {
    pub trace: u64,
    pub id: u64,
    /// Zero if it names none.
    pub parent: u64,
    /// In nanoseconds, by its own host's clock. Both are zero if it has no times.
    pub start: u64,
    pub end: u64,
    pub service: Name,
    /// The endpoint that it serves or calls.
    pub name: Name,
    /// A place among the peers, if it is a client's and says whom it calls.
    pub peer: u32,
    pub argument: u32,
    pub kind: Kind,
    pub is_timed: bool,
    /// Whether its name is a route that the service declared.
    pub is_routed: bool,
    pub is_retry: bool,
    pub ending: Ending,
    pub is_proxy: bool,
    pub is_inbound: bool,
    /// Whether it says that its parent does not wait for it.
    pub follows: bool,
}

impl Span {
    pub fn has_failed(&self) -> bool {
        self.ending != Ending::Good
    }

    pub fn took(&self) -> u64 {
        self.end - self.start
    }
}

pub(super) const NO_PEER: u32 = u32::MAX;

/// A span as its format has it.
pub(super) struct Written<'a> {
    /// Of its trace, of itself and of its parent, as text.
    pub ids: [&'a str; 3],
    /// It may be a stand-in, until the reader comes to the real one.
    pub service: &'a str,
    pub name: &'a str,
    pub kind: Kind,
    /// Its start and its end, in nanoseconds.
    pub times: Option<(u64, u64)>,
    pub follows: bool,
    pub state: &'a str,
    pub tags: &'a Tags,
}

#[derive(Default)]
pub(crate) struct Spans {
    pub(super) all: Vec<Span>,
    pub(super) names: Names,
    pub(super) peers: IndexSet<Peer>,
    /// By trace, the requests that it stands for, if its root says what share was traced.
    pub(super) weights: HashMap<u64, f64>,
    /// For each service that is named `name.namespace`, the name alone.
    pub(super) bare_names: HashMap<Name, Name>,
    pub(super) signs: Vec<Noted>,
}

impl Spans {
    /// The error is for the reader to place.
    pub(super) fn add(&mut self, mut span: Written<'_>) -> Result<(), &'static str> {
        // gRPC's own tracing gives its spans no kind, and marks each attempt with the number of those before it.
        if span.kind <= Kind::Internal && span.name.starts_with("Attempt.") && span.tags.get(Tag::Retries).is_some() {
            span.kind = Kind::Client;
        }
        let tags = span.tags;
        if span.kind == Kind::Client && is_no_call(span.name, tags) {
            span.kind = Kind::Internal;
            span.name = WAIT;
        }
        let [trace, id, parent] = span.ids.map(identity);
        if span.ids[..2].contains(&"") {
            return Err("a span here has no id, or none of its trace");
        } else if self.all.len() == MOST_SPANS {
            return Err("this is beyond the limit of 10,000,000 spans; export a shorter time, or sample");
        }
        let (name, is_routed) = endpoints::name(span.name, span.kind, tags);
        let peer = Peer::of(tags).filter(|_| matches!(span.kind, Kind::Client | Kind::Unspecified));
        let (start, end) = span.times.map_or((0, 0), |(start, end)| (start, end.max(start)));
        if let Some(share) = sampled(tags, tags.get(Tag::TraceState).unwrap_or(span.state))
            .filter(|&share| [0, ZEROS].contains(&parent) && share > 0.0 && share <= 1.0)
        {
            self.weights.insert(trace, 1.0 / share);
        }
        self.all.push(Span {
            trace,
            id,
            parent,
            start,
            end,
            service: self.names.of(span.service),
            name: self.names.of(&name),
            peer: peer.map_or(NO_PEER, |peer| self.peers.insert_full(peer).0 as u32),
            argument: tags.get(Tag::Argument).or(tags.get(Tag::Url)).map_or(0, |text| identity(text) as u32),
            kind: span.kind,
            is_timed: span.times.is_some(),
            is_routed,
            is_retry: tags.get(Tag::Retries).is_some_and(|count| count != "0"),
            ending: tags.ending(),
            is_proxy: tags.get(Tag::Component) == Some("proxy"),
            is_inbound: tags.get(Tag::Cluster).is_some_and(|cluster| cluster.starts_with("inbound|")),
            follows: span.follows,
        });
        self.note_signs_in(tags);
        Ok(())
    }

    /// Gives the spans from `first` on their service, which a file may name after them.
    pub(super) fn name_service(&mut self, first: usize, resource: &Tags) {
        let name = resource.get(Tag::Service).unwrap_or("unknown");
        let mut service = self.names.of(name);
        if let Some(namespace) = resource.get(Tag::Namespace) {
            let in_full = self.names.of(&format_compact!("{name}.{namespace}"));
            self.bare_names.insert(in_full, service);
            service = in_full;
        }
        for span in &mut self.all[first..] {
            span.service = service;
        }
        if self.all.len() > first {
            self.note_signs_in(resource);
        }
    }

    /// A service goes without its namespace, unless another namespace has one of its name.
    pub(super) fn shortest_name(&self, service: Name) -> Name {
        let is_its_own = |bare: &Name| self.bare_names.values().filter(|&other| other == bare).count() == 1;
        self.bare_names.get(&service).copied().filter(is_its_own).unwrap_or(service)
    }
}

/// The name of a span that is only a wait.
const WAIT: &str = "wait";

/// Whether a client's span is only the wait for a connection, or a consumer's dealings with its broker.
fn is_no_call(name: &str, tags: &Tags) -> bool {
    const CONNECTING: [&str; 6] = ["connect", "getconnection", "acquire", "checkout", "open", "reset_session"];
    let step = name.rsplit(['.', ' ']).next().unwrap_or_default();
    let is_connecting = CONNECTING.iter().any(|word| step.eq_ignore_ascii_case(word));
    is_connecting && tags.get(Tag::Store).is_some() && tags.get(Tag::Argument).is_none()
        || ["dns.lookup", "tcp.connect", "tls.connect"].contains(&name)
        || matches!(tags.get(Tag::Operation), Some("receive" | "settle"))
}

/// An id of zeros, which is none unless a span has it.
pub(super) const ZEROS: u64 = u64::MAX;

/// Exporters differ in case and in leading zeros.
fn identity(text: &str) -> u64 {
    let digits = text.trim_start_matches('0');
    let mut hasher = FnvHasher::default();
    // Base64 has its padding, and there the case counts.
    let is_hex = !digits.ends_with('=');
    for byte in digits.bytes() {
        hasher.write_u8(if is_hex { byte.to_ascii_lowercase() } else { byte });
    }
    match digits {
        _ if text.is_empty() => 0,
        "" | "AAAAAAAAAAA=" => ZEROS,
        _ => hasher.finish(),
    }
}

/// From Jaeger's tags, or from OpenTelemetry's threshold, which is the share that is dropped as a hexadecimal fraction.
fn sampled(tags: &Tags, state: &str) -> Option<f64> {
    if tags.get(Tag::Sampler) == Some("probabilistic") {
        return tags.get(Tag::SamplerShare)?.parse().ok();
    }
    let of_telemetry = state.split(',').find_map(|vendor| vendor.trim().strip_prefix("ot="))?;
    let digits = of_telemetry.split(';').find_map(|part| part.strip_prefix("th:"))?;
    Some(1.0 - u64::from_str_radix(&format_compact!("{digits:0<14}"), 16).ok()? as f64 / (1_u64 << 56) as f64)
}
