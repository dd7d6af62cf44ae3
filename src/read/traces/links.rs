//! Joins spans to their parents, through copies, shared ids, sidecars and lost spans.

use std::collections::{HashMap, HashSet};

use super::{
    Spans,
    kind::Kind,
    spans::{Name, Span, ZEROS},
};

pub(super) struct Links {
    pub parents: Vec<Option<u32>>,
    /// Each span after its parent. Those on a loop of parents are left out.
    pub order: Vec<u32>,
    /// The spans whose parent is not in the files.
    pub orphans: usize,
}

/// The most spans of a trace that are looked at to replace a lost parent.
const NEAREST: usize = 200;

/// Gives the spans of a sidecar to its application, if that sends spans too. Returns the names that it has joined.
pub(super) fn merge_sidecars(spans: &mut Spans) -> Vec<[String; 2]> {
    let applications: HashSet<Name> = spans.all.iter().filter(|span| !span.is_proxy).map(|span| span.service).collect();
    let by_text: HashMap<&str, Name> =
        applications.iter().map(|&service| (spans.names.text(service), service)).collect();
    let mut merged = indexmap::IndexSet::new();
    for span in spans.all.iter_mut().filter(|span| !applications.contains(&span.service)) {
        // Istio's is named for the application and its namespace.
        let application = spans.names.text(span.service).rsplit_once('.').and_then(|(name, _)| by_text.get(name));
        merged.extend(application.map(|&application| [std::mem::replace(&mut span.service, application), application]));
    }
    merged.into_iter().map(|pair| pair.map(|name| spans.names.text(name).to_owned())).collect()
}

pub(super) fn link(spans: &mut Spans) -> Links {
    let all = &mut spans.all;
    all.sort_unstable_by_key(|span| {
        (span.trace, span.id, span.kind, span.service, span.start, span.end, span.parent, span.name)
    });
    // Exports overlap, and Zipkin may have a span in several parts, of which one has its times.
    all.dedup_by(|later, kept| {
        let is_same = (later.trace, later.id, later.service) == (kept.trace, kept.id, kept.service)
            && (later.kind == kept.kind || kept.kind == Kind::Unspecified)
            && (later.start == kept.start || !kept.is_timed);
        if is_same {
            *kept = Span { ending: kept.ending.max(later.ending), ..*later };
        }
        is_same
    });
    let mut parents = Vec::with_capacity(all.len());
    for trace in all.chunk_by_mut(|a, b| a.trace == b.trace) {
        let first = parents.len();
        let has_zeros = trace.last().is_some_and(|span| span.id == ZEROS);
        for span in trace.iter_mut().filter(|span| span.parent == ZEROS && (!has_zeros || span.id == ZEROS)) {
            span.parent = 0;
        }
        parents.extend((0..trace.len()).map(|index| parent(trace, index).map(|parent| (first + parent) as u32)));
    }
    let orphans = all.iter().zip(&parents).filter(|(span, parent)| span.parent != 0 && parent.is_none()).count();
    adopt_orphans(all, &mut parents);
    let order = parents_first(&parents);
    // All of Linkerd's sidecars have one name. Their spans are part of the wait of whoever calls through them.
    let linkerd = spans.names.of("linkerd-proxy");
    for &index in &order {
        if let Some(parent) = parents[index as usize].filter(|_| all[index as usize].service == linkerd) {
            let service = all[parent as usize].service;
            all[index as usize] = Span { service, kind: Kind::Internal, is_proxy: true, ..all[index as usize] };
        }
    }
    Links { parents, order, orphans }
}

/// The spans of a trace are in the order of their ids, and a server's comes after its client's with the same one.
fn parent(trace: &[Span], index: usize) -> Option<usize> {
    let with_id = |id: u64| trace.partition_point(|span| span.id < id)..trace.partition_point(|span| span.id <= id);
    let span = &trace[index];
    let client = with_id(trace[index].id).start;
    if span.kind >= Kind::Consumer && trace[client].kind < Kind::Consumer {
        return Some(client);
    }
    let named = with_id(span.parent).rev().filter(|_| span.parent != 0 && span.parent != span.id);
    let is_own_server = |&index: &usize| trace[index].kind == Kind::Server && trace[index].service == span.service;
    named.clone().take(NEAREST).find(is_own_server).or(named.clone().next())
}

/// A span whose parent is lost goes under the shortest around it that could be its ancestor: one of its own service or,
/// for a request, of a service that is known to call its own.
fn adopt_orphans(all: &[Span], parents: &mut [Option<u32>]) {
    let pair = |(span, parent): (&Span, &Option<u32>)| Some((all[(*parent)? as usize].service, span.service));
    let calls: HashSet<_> = all.iter().zip(&*parents).filter_map(pair).filter(|(from, to)| from != to).collect();
    let mut first = 0;
    for trace in all.chunk_by(|a, b| a.trace == b.trace) {
        for (index, span) in
            trace.iter().enumerate().filter(|(_, span)| span.parent != 0 && span.kind != Kind::Consumer)
        {
            let could_be = |(_, other): &(usize, &Span)| {
                let is_related = match span.kind {
                    Kind::Server => calls.contains(&(other.service, span.service)) && other.kind != Kind::Client,
                    _ => other.service == span.service && other.kind != Kind::Client,
                };
                is_related && other.start <= span.start && span.end <= other.end && other.took() > span.took()
            };
            if parents[first + index].is_none() {
                let around = trace.iter().enumerate().take(NEAREST).filter(could_be);
                parents[first + index] =
                    around.min_by_key(|(_, other)| other.took()).map(|(place, _)| (first + place) as u32);
            }
        }
        first += trace.len();
    }
}

fn parents_first(parents: &[Option<u32>]) -> Vec<u32> {
    let mut by_parent = Vec::from_iter(0..parents.len() as u32);
    by_parent.sort_by_key(|&index| parents[index as usize]);
    let mut first_child = vec![parents.len(); parents.len()];
    for (place, &index) in by_parent.iter().enumerate().rev() {
        if let Some(parent) = parents[index as usize] {
            first_child[parent as usize] = place;
        }
    }
    let mut open: Vec<_> = by_parent.iter().copied().take_while(|&index| parents[index as usize].is_none()).collect();
    let mut order = Vec::with_capacity(parents.len());
    while let Some(index) = open.pop() {
        order.push(index);
        let children = by_parent[first_child[index as usize]..].iter();
        open.extend(children.take_while(|&&child| parents[child as usize] == Some(index)));
    }
    order
}
