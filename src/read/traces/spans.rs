//! Spans from any format, in 64 bytes each.

use std::hash::Hasher;

use compact_str::{CompactString, format_compact};
use fnv::FnvHasher;
use indexmap::IndexSet;

use super::{
    endpoints,
    kind::Kind,
    peers::Peer,
    tags::{Tag, Tags},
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
    pub has_failed: bool,
    pub is_proxy: bool,
    pub is_inbound: bool,
    /// Whether it says that its parent does not wait for it.
    pub follows: bool,
}

impl Span {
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
    /// The roots that say what share of the requests was traced, and the requests that they stand for.
    pub(super) sampled_roots: f64,
    pub(super) requests_behind_them: f64,
}

impl Spans {
    /// The error is for the reader to place.
    pub(super) fn add(&mut self, mut span: Written<'_>) -> Result<(), &'static str> {
        // gRPC's own tracing gives its spans no kind, and marks each attempt with the number of those before it.
        if span.kind <= Kind::Internal && span.name.starts_with("Attempt.") && span.tags.get(Tag::Retries).is_some() {
            span.kind = Kind::Client;
        }
        let tags = span.tags;
        let [trace, id, parent] = span.ids.map(identity);
        if span.ids[..2].contains(&"") {
            return Err("a span here has no id, or none of its trace");
        } else if self.all.len() == MOST_SPANS {
            return Err("this is beyond the limit of 10,000,000 spans; export a shorter time, or sample");
        }
        let (name, is_routed) = endpoints::name(span.name, span.kind, tags);
        let peer = Peer::of(tags).filter(|_| matches!(span.kind, Kind::Client | Kind::Unspecified));
        let (start, end) = span.times.map_or((0, 0), |(start, end)| (start, end.max(start)));
        if let Some(share) =
            sampled(tags, span.state).filter(|&share| [0, ZEROS].contains(&parent) && share > 0.0 && share <= 1.0)
        {
            self.sampled_roots += 1.0;
            self.requests_behind_them += 1.0 / share;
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
            has_failed: tags.show_failure(),
            is_proxy: tags.get(Tag::Component) == Some("proxy"),
            is_inbound: tags.get(Tag::Cluster).is_some_and(|cluster| cluster.starts_with("inbound|")),
            follows: span.follows,
        });
        Ok(())
    }

    /// Gives the spans from `first` on their service, which a file may name after them.
    pub(super) fn name_service(&mut self, first: usize, service: Option<&str>) {
        let service = self.names.of(service.unwrap_or("unknown"));
        for span in &mut self.all[first..] {
            span.service = service;
        }
    }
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
