//! Whom a client's span says that it calls, which is all that is known of a callee that sends no spans.

use std::collections::{HashMap, HashSet};

use compact_str::{CompactString, format_compact};

use super::tags::{Tag, Tags};
use crate::read::stack::hosts;

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Peer {
    /// A service's name, which is better than any host's.
    named: Option<CompactString>,
    /// The kind of store, and which one it is.
    pub store: Option<CompactString>,
    database: Option<CompactString>,
    host: Option<CompactString>,
}

impl Peer {
    pub fn of(tags: &Tags) -> Option<Self> {
        let text_of = |tag: Tag| tags.get(tag).map(CompactString::from);
        let in_mesh = tags.get(Tag::Cluster).and_then(|cluster| cluster.strip_prefix("outbound|")?.rsplit('|').next());
        let written = tags.get(Tag::Host).map(|host| (host, tags.get(Tag::Port)));
        // A proxy's span has the address that its own caller asked for.
        let upstream = in_mesh.or(tags.get(Tag::Cluster)).map(|cluster| (cluster, None));
        let address = upstream.or(written).or(tags.get(Tag::Url).and_then(hosts::in_url));
        let by_rpc = tags.get(Tag::RpcService).and_then(|name| name.rsplit('.').next()).map(CompactString::from);
        let host = match address {
            Some((host, _)) if hosts::is_name(host) => Some(hosts::short(host).into()),
            _ if by_rpc.is_some() => by_rpc.map(|name| name.to_lowercase()),
            Some((host, Some(port))) => Some(format_compact!("{host}:{port}")),
            other => other.map(|(host, _)| host.into()),
        };
        let named = text_of(Tag::Peer);
        let store = text_of(Tag::Store);
        // The databases of one server share its workers.
        let database = text_of(Tag::Database).filter(|_| host.is_none());
        (named.is_some() || store.is_some() || host.is_some()).then_some(Self { named, store, database, host })
    }
}

/// A store goes by its host if `by_host` agrees, and else by its kind, with what tells it from others of that kind.
pub(super) fn names<'a>(peers: impl Iterator<Item = &'a Peer> + Clone, by_host: &dyn Fn(&str) -> bool) -> Vec<String> {
    let which = |peer: &'a Peer| peer.host.as_deref().or(peer.database.as_deref());
    let mut stores = HashMap::<_, HashSet<_>>::new();
    for peer in peers.clone().filter(|peer| peer.named.is_none()) {
        stores.entry(&peer.store).or_default().extend(which(peer));
    }
    let name = |peer: &'a Peer| match (&peer.named, &peer.store, which(peer)) {
        (Some(name), ..) => name.to_string(),
        (_, Some(_), Some(host)) if peer.host.is_some() && hosts::is_name(host) && by_host(host) => host.to_owned(),
        (_, Some(store), Some(which)) if stores[&peer.store].len() > 1 => format!("{store} {which}"),
        (_, Some(store), _) => store.to_string(),
        (_, None, host) => host.unwrap_or_default().to_owned(),
    };
    peers.map(name).collect()
}
