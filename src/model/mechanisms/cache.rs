//! A cache in front of a call, which only calls that succeed in time can fill.

use super::prelude::*;
use crate::base::bisection::Bracket;

part! {
    /// A cache. A hit takes no time, and makes no call.
    #[derive(Copy)]
    Cache {
        /// How many keys are asked for.
        keys: Count,
        /// How long an entry is kept.
        ttl: Seconds,
    } {
        /// The most entries, if there is not room for every key. The least recently used makes way.
        size(u64): Option<Count> = None,
        /// The key of rank n is asked for in proportion to 1/n to this power. Zero, the default, is all alike.
        skew(Factor): Factor = Factor::computed(0.0),
        /// The share of calls that can never be answered from it.
        uncacheable(Probability): Probability = Probability::default(),
        /// Each entry's life is shortened at random by up to this share.
        jitter(Probability): Probability = Probability::default(),
        /// Whether the misses for one key share one call.
        single_flight(bool): bool = false,
        /// For this long after it expires, an entry is still served while a call refreshes it.
        serve_stale(Seconds): Seconds = Seconds::ZERO,
        /// Whether each process of the caller has its own, which a restart empties.
        local(bool): bool = false,
        /// What is in it when a run starts.
        starts(Filling): Filling = Filling::Warm,
    }
}

choice! {
    /// What is in a cache when a run starts.
    #[derive(Copy)]
    Filling {
        /// What would be after a long time.
        Warm,
        /// Every key, just stored.
        Together,
        /// Nothing.
        Cold,
    }
}

impl Cache {
    /// For this many keys, each kept for `ttl`.
    pub fn new(keys: u64, ttl: Seconds) -> Self {
        Self::with_defaults(Count::new(keys), ttl)
    }

    pub(crate) fn mean_life(&self) -> f64 {
        self.ttl.as_secs() * (1.0 - self.jitter.get() / 2.0)
    }

    /// The keys by rank in groups that are about equally popular: how many, and the share of the calls for each one.
    pub(crate) fn popularity(&self) -> Vec<(u64, f64)> {
        let mut groups = Vec::new();
        let mut done = 0;
        let keys = self.keys.get();
        while done < keys {
            let size = if self.skew.get() == 0.0 { keys } else { (done / 4).clamp(1, keys - done) };
            groups.push((size, libm::pow(done as f64 + (size + 1) as f64 / 2.0, -self.skew.get())));
            done += size;
        }
        let whole: f64 = groups.iter().map(|&(size, weight)| size as f64 * weight).sum();
        groups.into_iter().map(|(size, weight)| (size, weight / whole * (1.0 - self.uncacheable.get()))).collect()
    }

    /// For each group of [`Self::popularity`], how long a key is stored, and how long it then is not. Arguments are as for
    /// [`Self::steady`].
    pub(crate) fn lives(&self, rate: f64, filling: f64, time: f64) -> impl Iterator<Item = KeyLife> {
        let groups = self.popularity();
        let ttl = self.mean_life();
        let filling = filling.max(1e-100);
        // Che's approximation: any entry is evicted once it has not been asked for in one and the same time.
        let life = move |(keys, share): (u64, f64), evicted_if_idle: Option<f64>| {
            let between = (rate * share).max(1e-100).recip();
            let gap = if self.single_flight { (between + time) / filling } else { between / filling + time };
            let kept = evicted_if_idle.map(|idle| between * libm::expm1((idle / between).min(200.0)));
            let (stored, expiring) =
                kept.map_or((ttl, 1.0), |kept| (-kept * libm::expm1(-ttl / kept), libm::exp(-ttl / kept)));
            KeyLife { keys: keys as f64, share, between, stored, expiring, gap }
        };
        let held = |idle: Option<f64>| {
            groups.iter().map(|&group| life(group, idle)).map(|key| key.keys * key.presence()).sum::<f64>()
        };
        let idle = self.size.map(Count::as_f64).filter(|&size| held(None) > size).map(|size| {
            libm::exp(Bracket { good: -30.0, bad: 30.0 }.halved(24, |log| held(Some(libm::exp(log))) < size).middle())
        });
        groups.into_iter().map(move |group| life(group, idle))
    }

    /// In the long run, the share of lookups that it answers, and the calls per lookup. It gets `rate` lookups a second
    /// and its calls take `time`, of which the share `filling` succeed.
    pub(crate) fn steady(&self, rate: f64, filling: f64, time: f64) -> (f64, f64) {
        let mut answered = 0.0;
        let mut calls = self.uncacheable.get();
        for KeyLife { keys, share, between, stored, expiring, gap } in self.lives(rate, filling, time) {
            let stale = -gap * (-self.serve_stale.as_secs() / gap).exp_m1() * expiring;
            let calling = if self.single_flight { between / filling.max(1e-100) } else { gap };
            answered += keys * share * (stored + stale) / (stored + gap);
            calls += keys * share * calling / (stored + gap);
        }
        (answered.min(1.0), calls)
    }
}

/// One of some `keys` that each get this `share` of the lookups. Times are means in seconds.
#[derive(Clone, Copy)]
pub(crate) struct KeyLife {
    keys: f64,
    share: f64,
    /// The time between its lookups.
    between: f64,
    /// How long an entry lasts, and the chance that it ends by expiring and not by eviction.
    stored: f64,
    expiring: f64,
    /// From an entry's end until the next is stored.
    gap: f64,
}

impl KeyLife {
    /// The chance that it is in the cache.
    pub(crate) fn presence(self) -> f64 {
        self.stored / (self.stored + self.gap)
    }
}

pub(super) const MECHANISM: Mechanism<Call> = Mechanism {
    validate: |at, call| {
        let Some(cache) = call.cache else { return Ok(()) };
        at.count(cache.keys, "cache.keys", u64::MAX)?;
        at.period(cache.ttl, "cache.ttl")?;
        at.count(cache.size, "cache.size", u64::MAX)?;
        at.time(cache.serve_stale, "cache.serve_stale")?;
        at.within(cache.skew.get() <= 10.0, "cache.skew", "10")
    },
    needs: |call| vec![(call.cache.is_some(), "cache", Solver)],
    answers_at_once: |call| call.cache.is_some(),
    escapes_bounds: |_| false,
    cycle_time: |_| 0.0,
    worst_states: |call| if call.cache.is_some() { vec![WorstState::EmptyCache] } else { Vec::new() },
    thin: |call, Share { whole, each }| {
        let Some(cache) = &mut call.cache else { return };
        let share = if cache.local { each } else { whole };
        cache.keys = cache.keys.part(share);
        cache.size = cache.size.map(|size| size.part(share));
    },
};
