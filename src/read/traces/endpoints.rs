//! The names of endpoints, with the ids in them folded together.

use std::collections::{HashMap, HashSet};

use compact_str::{CompactString, format_compact};

use super::{
    kind::Kind,
    tags::{Tag, Tags},
};
use crate::read::stack::hosts;

const ID: &str = "{id}";
const METHODS: [&str; 7] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];

/// What a span serves or calls, and whether that is a route which the service declared.
pub(super) fn name(written: &str, kind: Kind, tags: &Tags) -> (CompactString, bool) {
    let is_method = |word: &&str| METHODS.iter().any(|method| method.eq_ignore_ascii_case(word));
    let method = tags.get(Tag::Method).or(written.split(' ').find(is_method));
    let with_method = |path: &str| method.map_or(path.into(), |method| format_compact!("{method} {path}"));
    let path = tags.get(Tag::Path).or(tags.get(Tag::Url).map(hosts::path_in_url));
    // A library names its span for the method alone, and a proxy for the host.
    let is_vague = !written.contains('/') || tags.get(Tag::Component) == Some("proxy");
    match (tags.get(Tag::RpcService), tags.get(Tag::RpcMethod), tags.get(Tag::Route), path) {
        (Some(service), Some(method), ..) => (format_compact!("{service}/{method}"), true),
        (_, _, Some(route), _) if route.contains('/') => (with_method(route), true),
        // A query may be its own name, with a user's data in it.
        _ if tags.get(Tag::Store).is_some() => (folded(written.split([' ', '(']).next().unwrap_or_default()), false),
        (.., Some(path)) if is_vague && kind != Kind::Internal => (with_method(&folded(path)), false),
        _ => (folded(written.strip_prefix("HTTP ").unwrap_or(written)), false),
    }
}

fn folded(name: &str) -> CompactString {
    let mut folded = CompactString::default();
    for part in name.split(['?', '#']).next().unwrap_or_default().split_inclusive(['/', ' ']) {
        let word = part.trim_end_matches(['/', ' ']);
        let separator = &part[word.len()..];
        // Java's servers put a session's id after a semicolon.
        let word = word.split(';').next().unwrap_or_default();
        folded.extend([if is_id(word) || is_token(word) { ID } else { word }, separator]);
    }
    folded
}

/// A session's id or a key, which may have few digits or none: words in camel case change case far less often.
fn is_token(word: &str) -> bool {
    const SHORTEST: usize = 16;
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let runs = word.as_bytes().chunk_by(|one, next| class(one) == class(next)).count();
    word.contains('=') || word.len() >= SHORTEST && 2 * runs > word.len()
}

fn is_id(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let is_hex = word.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    let is_code = word.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
    word.contains('@') || digits > 0 && (digits == word.len() || digits > 3 || (is_hex || is_code) && word.len() >= 8)
}

/// Ids that look like words, such as users' names, show as many names that differ in one part, of which none is common.
/// Each name comes with its requests, and the result has what to call it.
pub(super) fn fold_variety(names: &[(&str, usize)]) -> Vec<String> {
    const MANY: usize = 12;
    let mut parts: Vec<Vec<&str>> = names.iter().map(|(name, _)| name.split('/').collect()).collect();
    // From the left, and never the first part of a path, which is how an API tells its endpoints apart.
    for place in 2..8 {
        let mut values = HashMap::<&[&str], HashMap<&str, usize>>::new();
        for (path, (_, requests)) in parts.iter().zip(names).filter(|(path, _)| path.len() > place) {
            *values.entry(&path[..place]).or_default().entry(path[place]).or_default() += requests;
        }
        let is_varied = |seen: &HashMap<&str, usize>| {
            let all: usize = seen.values().sum();
            seen.len() >= MANY && seen.values().all(|&requests| requests * 3 < all)
        };
        let varied: HashSet<Vec<&str>> =
            values.into_iter().filter(|(_, seen)| is_varied(seen)).map(|(before, _)| before.to_vec()).collect();
        let is_declared = |word: &str| word.starts_with(['{', ':', '[', '<']);
        for path in parts.iter_mut().filter(|path| path.len() > place && !is_declared(path[place])) {
            if varied.contains(&path[..place]) {
                path[place] = ID;
            }
        }
    }
    parts.into_iter().map(|path| path.join("/")).collect()
}

/// Whether requests of this name are probes and scrapes, which do not follow the load.
pub(super) fn is_housekeeping(name: &str) -> bool {
    const ENDS: [&str; 10] = [
        "health",
        "healthz",
        "healthcheck",
        "livez",
        "liveness",
        "ready",
        "readyz",
        "readiness",
        "metrics",
        "prometheus",
    ];
    let last = name.rsplit_once('/').map_or("", |(_, last)| last.trim_start_matches('_'));
    ENDS.contains(&last) || name.contains("grpc.health.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_folded_and_words_are_not() {
        let cases = [
            ("GET /users/42/orders?page=2", "GET /users/{id}/orders"),
            ("/carts/0b1f6c1e-77aa-4bde-9a53-1c2d3e4f5a6b", "/carts/{id}"),
            ("/items/OLJCESPC7Z", "/items/{id}"),
            ("/cart;jsessionid=kQzWvXbNmTrLpHsd/items", "/cart/items"),
            ("/s/kQzWvXbNmTrLpHsdYc/cart", "/s/{id}/cart"),
            ("/rpc/GetSupportedCurrencies", "/rpc/GetSupportedCurrencies"),
            ("/api/v2/oauth2/token", "/api/v2/oauth2/token"),
            ("/shop.v1alpha1.Cart/Add", "/shop.v1alpha1.Cart/Add"),
        ];
        for (name, expected) in cases {
            assert_eq!(folded(name), expected);
        }
    }

    #[test]
    fn many_rare_names_in_one_place_are_ids() {
        let names: Vec<_> = ('a'..='z').map(|letter| format!("GET /users/{letter}/feed")).collect();
        let mut counted: Vec<_> = names.iter().map(|name| (name.as_str(), 2)).collect();
        counted.push(("GET /items/new", 9));
        let folded = fold_variety(&counted);
        assert_eq!(
            [&*folded[0], &folded[25], &folded[26]],
            ["GET /users/{id}/feed", "GET /users/{id}/feed", "GET /items/new"]
        );
    }
}
