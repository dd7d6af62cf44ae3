//! Caches in front of calls. Every lookup is a join, which a hit decides at once and a miss when its call ends.

use super::{
    Answer, Engine,
    calls::{Origin, Sender},
    clock::{TICKS_PER_SECOND, Ticks, after, rounded, ticks},
    dice::Dice,
    rules::CacheRules,
    store::NONE,
};
use crate::model::Filling;

#[derive(Clone, Debug)]
pub(super) struct Shelf {
    /// By key. Zero for an entry that there has never been.
    expires: Vec<Ticks>,
    /// By key, the join that is fetching it, if misses share a call.
    flights: Vec<u32>,
}

/// The place that a call fills if it succeeds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    site: u32,
    shelf: u32,
    key: u32,
}

impl Shelf {
    pub fn new(rules: &CacheRules, filling: Filling, dice: &mut Dice) -> Self {
        let (cache, mut expires) = (&rules.cache, Vec::with_capacity(rules.cache.keys.get() as usize));
        for group in &rules.groups {
            let (life, hits) = (cache.mean_life(), rules.rate * group.share * cache.mean_life());
            expires.extend((0..group.size).map(|_| match filling {
                Filling::Warm if dice.happens(hits / (1.0 + hits)) => 1 + ticks(life * dice.share()),
                Filling::Warm | Filling::Cold => 0,
                Filling::Together => rules.life(dice),
            }));
        }
        Self { flights: vec![NONE; if cache.single_flight { expires.len() } else { 0 }], expires }
    }

    pub fn keys(&self) -> usize {
        self.expires.len()
    }

    pub fn flush(&mut self) {
        self.expires.fill(0);
        self.flights.fill(NONE);
    }
}

impl CacheRules {
    fn life(&self, dice: &mut Dice) -> Ticks {
        rounded(self.cache.ttl.as_secs() * TICKS_PER_SECOND * (1.0 - self.cache.jitter.get() * dice.share()))
    }

    /// `None` for a call that cannot be cached.
    fn key(&self, dice: &mut Dice) -> Option<u32> {
        let drawn = dice.share();
        let group = self.groups.get(self.groups.partition_point(|group| group.up_to <= drawn))?;
        Some((group.first + dice.below(group.size)) as u32)
    }
}

impl<const FULL: bool> Engine<'_, FULL> {
    pub(super) fn look_up(&mut self, site: u32, rules: &CacheRules, origin: Origin, sender: Sender) {
        let Some(key) = rules.key(&mut self.dice) else { return self.call_past_cache(site, origin, sender) };
        let entry = Entry { site, shelf: if rules.cache.local { sender.process } else { 0 }, key };
        let shelf = &self.shelves[site as usize][entry.shelf as usize];
        let (expires, flight) = (shelf.expires[key as usize], shelf.flights.get(key as usize).copied());
        let is_fresh = self.now < expires;
        let is_served =
            is_fresh || (expires > 0 && self.now < after(expires, ticks(rules.cache.serve_stale.as_secs())));
        let lookup = self.open_join(origin, u32::from(!is_served), 0);
        self.effort += 1;
        self.stations[self.rules.calls[site as usize].to as usize].seen.cached += u64::from(is_served);
        let fetch = match flight {
            _ if is_fresh => return,
            Some(flight) if flight != NONE => flight,
            None if !is_served => return self.fetch(lookup, entry, sender),
            // A call that others share, or that nobody waits for, does not end with the caller who began it.
            Some(_) | None => {
                let fetch = self.open_join(Origin::Nobody, 1, 0);
                if let Some(flight) = self.shelves[site as usize][entry.shelf as usize].flights.get_mut(key as usize) {
                    *flight = fetch;
                }
                self.fetch(fetch, entry, sender);
                fetch
            }
        };
        if !is_served {
            self.follow(lookup, fetch);
        }
    }

    fn fetch(&mut self, join: u32, entry: Entry, sender: Sender) {
        self.joins[join].fills = Some(entry);
        self.call_past_cache(entry.site, Origin::Join(join, 0), sender);
    }

    pub(super) fn fetched(&mut self, Entry { site, shelf, key }: Entry, answer: Answer) {
        let shelf = &mut self.shelves[site as usize][shelf as usize];
        if let Some(flight) = shelf.flights.get_mut(key as usize) {
            *flight = NONE;
        }
        if let Some(rules) = self.rules.calls[site as usize].cache.as_ref().filter(|_| answer == Answer::Good) {
            shelf.expires[key as usize] = after(self.now, rules.life(&mut self.dice));
        }
    }

    /// Empties every cache in front of a service.
    pub fn flush(&mut self, service: usize) {
        for &site in &self.rules.services[service].called_from {
            self.flush_site(site);
        }
    }

    pub fn flush_site(&mut self, site: usize) {
        self.shelves[site].iter_mut().for_each(Shelf::flush);
    }
}
