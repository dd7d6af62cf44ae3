//! Caches in front of calls.

use super::prelude::*;

/// A cache without which the service behind it is overloaded.
fn vital(facts: &Facts<'_>, call: CallAt<'_>) -> Option<Cache> {
    let cold = facts.plain[call.callee.index] - facts.calls[call.index] + facts.lookups[call.index];
    call.spec.cache.filter(|_| cold > facts.capacity[call.callee.index])
}

pub(super) fn carries_load(facts: &Facts<'_>, call: CallAt<'_>) -> Flaw {
    let (_, CallAt { index, caller, callee, .. }) = (vital(facts, call)?, call);
    let [warm, cold, capacity] =
        [facts.calls[index], facts.lookups[index], facts.capacity[callee.index]].map(Rate::computed);
    let message =
        format!("With the cache of {caller} cold, the {warm} at {callee} become {cold}, and it can serve {capacity}.");
    let advice = "Keep its queue short enough that the calls it does serve are in time, and so fill the cache.";
    call.flaw("cache", message, advice)
}

pub(super) fn expires_together(facts: &Facts<'_>, call: CallAt<'_>) -> Flaw {
    let Cache { ttl, jitter, single_flight, serve_stale, .. } = vital(facts, call)?;
    only_if(jitter.get() == 0.0 && !(single_flight && serve_stale > Seconds::ZERO))?;
    let callee = call.callee;
    let all = Rate::computed(facts.lookups[call.index]);
    let message = format!(
        "Keys that are stored together, as after a flush, all expire {ttl} later, and {callee} gets {all} again."
    );
    call.flaw("cache.jitter", message, "Shorten each entry's life at random, by up to 20% or so.")
}

pub(super) fn spread_misses(scope: &Scope<'_>) -> Vec<Remedy> {
    let remedies = |call: &CallAt<'_>| {
        let cache = call.spec.cache?;
        let jitters = [10, 20, 50].into_iter().filter(|&jitter| f64::from(jitter) / 100.0 > cache.jitter.get());
        let jittered = |by| call.set("cache.jitter", format!("{by}%"), format!("jitter the TTL in {call} by {by}%"));
        let shared =
            call.set("cache.single_flight", true, format!("let the misses for one key share a call in {call}"));
        let settings = [&shared.settings[..], &[call.setting("cache.serve_stale", cache.ttl.exact())]].concat();
        let stale = Change { action: format!("serve stale entries in {call} while one call refreshes each"), settings };
        Some([remedy(jitters.map(jittered)), remedy([shared, stale])])
    };
    scope.calls.iter().filter_map(remedies).flatten().collect()
}

pub(super) fn too_small(facts: &Facts<'_>, call @ CallAt { caller, callee, index, .. }: CallAt<'_>) -> Flaw {
    let cache = call.spec.cache?;
    let rate = facts.lookups[index] / facts.model.caches(&facts.model.graph().sites[index]);
    let [(hits, calls), (best, fewest)] =
        [cache, Cache { size: None, ..cache }].map(|cache| cache.steady(rate, 1.0, 0.0));
    only_if(calls > 2.0 * fewest && facts.calls[index] > 0.25 * facts.capacity[callee.index])?;
    let [hits, best] = [hits, best].map(about);
    let size = cache.size?;
    let keys = cache.keys;
    let message = format!(
        "With room for {size} of {keys} keys, the cache of {caller} answers {hits} and not {best}, so {callee} gets {}.",
        Rate::computed(facts.calls[index])
    );
    call.flaw("cache.size", message, "Give it room for the keys in use.")
}

pub(super) fn enlarge(scope: &Scope<'_>) -> Vec<Remedy> {
    let sizes = |call: &CallAt<'_>| {
        let Cache { size, keys, .. } = call.spec.cache?;
        let size = size.filter(|&size| size < keys)?;
        let larger = |size| call.set("cache.size", size, format!("give the cache in {call} room for {size} entries"));
        Some(remedy([1.5, 2.0, 4.0, 16.0].map(|by| size.part(by).min(keys)).map(larger)))
    };
    scope.calls.iter().filter_map(sizes).collect()
}
