//! Caches in front of calls. Every lookup is a join, which a hit decides at once and a miss when its call ends.

use crate::{
    engines::sim::engine::*,
    model::{Cache, Filling},
};

#[derive(Debug)]
pub struct CacheRules {
    cache: Cache,
    groups: Vec<KeyGroup>,
}

/// Keys that are equally popular.
#[derive(Debug)]
struct KeyGroup {
    first: u64,
    size: u64,
    /// The share of the lookups that are for all keys up to the last of these.
    up_to: f64,
    /// The chance that each is in a cache that starts warm.
    presence: f64,
}

/// What one cache holds.
#[derive(Clone, Debug)]
pub struct Contents {
    /// By key. Zero for one that has never been stored, or has been evicted.
    expires: Vec<Ticks>,
    /// By key, the join that is fetching it, if misses share a call.
    flights: Vec<u32>,
    /// If there is not room for every key, those that have an entry, the least recently used first.
    keys: Store<()>,
    used: Line,
    room: u64,
}

/// The place that a call fills if it succeeds.
#[derive(Clone, Copy, Debug)]
pub struct CacheEntry {
    site: u32,
    process: u32,
    key: u32,
}

impl Contents {
    fn new(rules: &CacheRules, filling: Filling, random: &mut Random) -> Self {
        let cache = &rules.cache;
        let mut expires = Vec::with_capacity(rules.cache.keys.get() as usize);
        for group in &rules.groups {
            expires.extend((0..group.size).map(|_| match filling {
                Filling::Warm if random.happens(group.presence) => 1 + ticks(cache.mean_life() * random.share()),
                Filling::Warm | Filling::Cold => 0,
                Filling::Together => rules.life(random),
            }));
        }
        let flights = vec![NONE; if cache.single_flight { expires.len() } else { 0 }];
        let size = cache.size;
        let mut contents = Self { expires, flights, keys: Store::default(), used: Line::default(), room: 0 };
        if let Some(size) = size.filter(|&size| size < cache.keys) {
            let stored = std::mem::replace(&mut contents.expires, vec![0; cache.keys.get() as usize]);
            (0..stored.len()).for_each(|_| _ = contents.keys.insert(()));
            contents.room = size.get();
            let held = stored.into_iter().enumerate().rev().filter(|&(_, until)| until > 0);
            for (key, until) in held {
                contents.store(key as u32, until);
            }
        }
        contents
    }

    fn store(&mut self, key: u32, until: Ticks) {
        if std::mem::replace(&mut self.expires[key as usize], until) > 0 || self.keys.len() == 0 {
            return self.touch(key);
        } else if self.room == 0 {
            self.evict();
        }
        self.room -= 1;
        self.keys.join(&mut self.used, key);
    }

    fn touch(&mut self, key: u32) {
        if self.keys.len() > 0 && self.expires[key as usize] > 0 {
            self.keys.leave(&mut self.used, key);
            self.keys.join(&mut self.used, key);
        }
    }

    fn evict(&mut self) {
        let oldest = self.used.first;
        self.keys.leave(&mut self.used, oldest);
        self.expires[oldest as usize] = 0;
        self.room += 1;
    }

    fn flush(&mut self) {
        while self.used.first != NONE {
            self.evict();
        }
        self.expires.fill(0);
        self.flights.fill(NONE);
    }
}

impl CacheRules {
    /// `rate` is the lookups a second in each.
    pub fn new(cache: Cache, rate: f64) -> Self {
        let mut first = 0;
        let mut up_to = 0.0;
        let groups = cache.popularity().into_iter().zip(cache.lives(rate, 1.0, 0.0)).map(|((size, share), life)| {
            first += size;
            up_to += size as f64 * share;
            KeyGroup { first: first - size, size, up_to, presence: life.presence() }
        });
        Self { groups: groups.collect(), cache }
    }

    fn life(&self, random: &mut Random) -> Ticks {
        rounded(self.cache.ttl.as_secs() * TICKS_PER_SECOND * (1.0 - self.cache.jitter.get() * random.share()))
    }

    /// `None` for a call that cannot be cached.
    fn key(&self, random: &mut Random) -> Option<u32> {
        let drawn = random.share();
        let group = self.groups.get(self.groups.partition_point(|group| group.up_to <= drawn))?;
        Some((group.first + random.below(group.size)) as u32)
    }
}

impl Engine<'_> {
    /// Gives a further process of a caller its cache, unless they share one.
    pub(in crate::engines::sim) fn add_cache(&mut self, site: usize) {
        let caches = &mut self.state.mechanisms.cache[site];
        if let Some(rules) =
            self.rules.calls[site].cache.as_ref().filter(|rules| rules.cache.local || caches.is_empty())
        {
            let filling = if self.now == 0 { rules.cache.starts } else { Filling::Cold };
            caches.push(Contents::new(rules, filling, &mut self.random));
        }
    }

    pub(in crate::engines::sim) fn look_up(&mut self, site: u32, rules: &CacheRules, origin: Origin, sender: Sender) {
        let Some(key) = rules.key(&mut self.random) else { return self.call_past_cache(site, origin, sender) };
        let entry = CacheEntry { site, process: if rules.cache.local { sender.process } else { 0 }, key };
        let contents = self.contents(entry);
        contents.touch(key);
        let expires = contents.expires[key as usize];
        let flight = contents.flights.get(key as usize).copied();
        let is_fresh = self.now < expires;
        let is_served = is_fresh || (expires > 0 && self.now < after(expires, span(rules.cache.serve_stale)));
        let fetches_alone = flight.is_none() && !is_served;
        let purpose = if fetches_alone { Purpose::Fills(entry) } else { Purpose::Needed };
        let lookup = self.open_join(origin, purpose, u32::from(!is_served), 0);
        self.effort += 1;
        self.stations[self.rules.calls[site as usize].to as usize].seen.cached += u64::from(is_served);
        let fetch = match flight {
            _ if is_fresh => return,
            _ if fetches_alone => return self.call_past_cache(site, Origin::Join(lookup, 0), sender),
            Some(flight) if flight != NONE => flight,
            // A call that others share, or that nobody waits for, does not end with the caller who began it.
            Some(_) | None => {
                let fetch = self.open_join(Origin::Nobody, Purpose::Fills(entry), 1, 0);
                if let Some(flight) = self.contents(entry).flights.get_mut(key as usize) {
                    *flight = fetch;
                }
                self.call_past_cache(site, Origin::Join(fetch, 0), sender);
                fetch
            }
        };
        if !is_served {
            self.state.joins.follow(lookup, fetch);
        }
    }

    fn contents(&mut self, entry: CacheEntry) -> &mut Contents {
        &mut self.state.mechanisms.cache[entry.site as usize][entry.process as usize]
    }

    pub(in crate::engines::sim) fn fetched(&mut self, entry: CacheEntry, answer: Answer) {
        if let Some(flight) = self.contents(entry).flights.get_mut(entry.key as usize) {
            *flight = NONE;
        }
        if let Some(rules) = self.rules.calls[entry.site as usize].cache.as_ref().filter(|_| answer == Answer::Good) {
            let until = after(self.now, rules.life(&mut self.random)).max(1);
            self.contents(entry).store(entry.key, until);
        }
    }

    /// Empties every cache in front of a service.
    pub fn flush(&mut self, service: usize) {
        for &site in &self.rules.services[service].called_from {
            self.flush_site(site);
        }
    }

    pub fn flush_site(&mut self, site: usize) {
        self.state.mechanisms.cache[site].iter_mut().for_each(Contents::flush);
    }

    /// Empties those that an instance keeps for itself.
    pub(in crate::engines::sim) fn flush_local(&mut self, station: u32) {
        let calls = &self.rules.calls;
        let process = self.instance(station).number;
        let is_local = |site: &u32| calls[*site as usize].spec.cache.is_some_and(|cache| cache.local);
        for site in self.rules_at(station).sites.clone().filter(is_local) {
            self.contents(CacheEntry { site, process, key: 0 }).flush();
        }
    }

    pub(in crate::engines::sim) fn cached_keys(&self) -> usize {
        self.state.mechanisms.cache.iter().flatten().map(|contents| contents.expires.len()).sum()
    }
}
