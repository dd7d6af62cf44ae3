//! Finds the callee of each call that has only its caller's span: a service whose span is lost, or one that sends none.

use std::collections::HashMap;

use super::{
    Spans, peers,
    requests::Request,
    spans::{NO_PEER, Name},
};

/// A call whose callee cannot be told loses its caller, and so stays part of the caller's own work. Returns the stores,
/// each with its kind.
pub(super) fn name(
    spans: &mut Spans,
    requests: &mut [Request],
    by_host: &dyn Fn(&str) -> bool,
    same: &dyn Fn(&str) -> String,
) -> HashMap<Name, String> {
    let names = peers::names(spans.peers.iter(), by_host);
    let names: Vec<_> = names.iter().map(|name| spans.names.of(&same(name))).collect();
    // Where like calls went when their callee's span is there: by whom and what they ask, and by whom alone.
    let mut by_call = HashMap::new();
    let mut by_peer = HashMap::new();
    let mut common = HashMap::<Name, (Name, i64)>::new();
    for request in requests.iter().filter(|request| request.has_spans) {
        // A vote in which a majority is sure to win.
        let (leader, lead) = common.entry(request.service).or_insert((request.name, 0));
        if *lead == 0 {
            *leader = request.name;
        }
        *lead += if *leader == request.name { 1 } else { -1 };
        if let Some(caller) =
            request.caller.filter(|_| request.is_anchored).map(|caller| requests[caller as usize].service)
        {
            agree(
                by_call.entry((caller, request.peer, request.asked)).or_insert(Some((request.service, request.name))),
                request.service,
            );
            agree(by_peer.entry(request.peer).or_insert(Some((request.service, request.name))), request.service);
        }
    }
    // A host may have its namespace where the service has none, or the other way round.
    let mut by_label = HashMap::new();
    for &service in common.keys() {
        let label = spans.names.text(service).split('.').next().unwrap_or_default();
        by_label.entry(label).and_modify(|only| *only = None).or_insert(Some(service));
    }
    let sending = |name: Name| match spans.names.text(name).split_once('.') {
        _ if common.contains_key(&name) => Some(name),
        None => *by_label.get(spans.names.text(name))?,
        Some((label, rest)) => {
            by_label.get(label)?.filter(|&service| !rest.contains('.') && spans.names.text(service) == label)
        }
    };
    let mut stores = HashMap::new();
    for request in requests.iter_mut().filter(|request| !request.has_spans) {
        let caller = request.service;
        let peer = (request.peer != NO_PEER).then_some(request.peer as usize);
        let store = peer.and_then(|peer| spans.peers[peer].store.as_deref());
        let like = by_call
            .get(&(caller, request.peer, request.asked))
            .or(peer.and(by_peer.get(&request.peer)))
            .copied()
            .flatten();
        let named = peer.and_then(|peer| sending(names[peer])).map(|service| (service, common[&service].0));
        match (like.or(named), peer) {
            (Some((service, name)), _) if service != caller => {
                request.service = service;
                request.name = name;
                request.is_measured = false;
            }
            (None, Some(peer)) => {
                request.service = names[peer];
                stores.extend(store.map(|kind| (request.service, kind.to_owned())));
            }
            _ => request.caller = None,
        }
    }
    stores
}

/// Forgets a callee once calls that look alike have gone to two.
fn agree(known: &mut Option<(Name, Name)>, service: Name) {
    known.take_if(|(other, _)| *other != service);
}
