//! What many requests show of the calls that an endpoint makes, and of how one service calls another.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::{
    Retries,
    requests::{Attempt, Request},
    waits::overlap,
};

/// The calls of one endpoint.
#[derive(Default)]
pub(super) struct Made {
    pub requests: f64,
    to: IndexMap<u32, Counted>,
    /// For two callees, the requests that call both, and those in which the two overlap.
    pairs: HashMap<[usize; 2], [f64; 2]>,
}

#[derive(Default)]
struct Counted {
    calls: f64,
    /// Those that were out together with another to the same endpoint, and those that could have been.
    together: [f64; 2],
    /// The sum of their places in their requests, from 0 to 1.
    places: f64,
}

impl Made {
    /// `calls` are the first attempts of one request, in the order sent, each with the endpoint that it is for.
    pub fn add(&mut self, caller: &Request, calls: &[(u32, &Request)]) {
        const NEIGHBOURS: usize = 16;
        let index = |(node, _): &(u32, _)| {
            let entry = self.to.entry(*node);
            (entry.index(), entry.or_default()).0
        };
        let callees: Vec<_> = calls.iter().map(index).collect();
        let mut pairs = HashMap::<_, bool>::new();
        for (place, (&callee, (_, call))) in callees.iter().zip(calls).enumerate() {
            let mut alike = [false; 2];
            for other in
                (place.saturating_sub(NEIGHBOURS)..calls.len().min(place + NEIGHBOURS)).filter(|&other| other != place)
            {
                let overlaps = overlap(call, calls[other].1, caller);
                if callees[other] == callee {
                    alike = [alike[0] || overlaps, true];
                } else if callee < callees[other] {
                    *pairs.entry([callee, callees[other]]).or_default() |= overlaps;
                }
            }
            let counted = &mut self.to[callee];
            counted.together = [0, 1].map(|side| counted.together[side] + f64::from(alike[side]));
            counted.calls = counted.calls + 1.0;
            counted.places = counted.places + (place as f64 + 0.5) / calls.len() as f64;
        }
        for (pair, overlaps) in pairs {
            let [both, overlapping] = self.pairs.entry(pair).or_default();
            *both = *both + 1.0;
            *overlapping = *overlapping + f64::from(overlaps);
        }
    }

    /// In their usual order: each callee, its calls per request, and the group that it starts together with, if any.
    pub fn calls(&self) -> Vec<(u32, f64, Option<usize>)> {
        let place = |index: usize| self.to[index].places / self.to[index].calls;
        let mut order = Vec::from_iter(0..self.to.len());
        order.sort_by(|&a, &b| place(a).total_cmp(&place(b)).then(a.cmp(&b)));
        let mut groups = Vec::<Vec<usize>>::new();
        for callee in order {
            let seen = |other: &usize| self.pairs.get(&[callee.min(*other), callee.max(*other)]);
            // A call that follows one of a group is not part of it, though it overlaps the others.
            let fits = |group: &&mut Vec<usize>| {
                let mut known = group.iter().filter_map(seen).peekable();
                known.peek().is_some() && known.all(|[both, overlapping]| 2.0 * overlapping >= *both)
            };
            match groups.iter_mut().find(fits) {
                Some(group) => group.push(callee),
                None => groups.push(vec![callee]),
            }
        }
        let mut calls = Vec::new();
        for (number, group) in groups.iter().enumerate() {
            for (&node, counted) in group.iter().filter_map(|&member| self.to.get_index(member)) {
                let is_parallel = group.len() > 1 || 2.0 * counted.together[0] > counted.together[1];
                calls.push((node, counted.calls / self.requests.max(1.0), is_parallel.then_some(number)));
            }
        }
        calls
    }
}

/// The attempts from one service to another.
#[derive(Default)]
pub(super) struct Attempts {
    pub calls: f64,
    pub messages: f64,
    /// Whether any has a span at the callee.
    pub is_linked: bool,
    /// The seconds beside the callee's own, and the attempts that show them.
    pub network: [f64; 2],
    /// The calls that failed for good, and those after which the caller succeeded.
    pub failed: [f64; 2],
    /// By the caller's code, and by a proxy.
    chains: [Chains; 2],
    /// The seconds that attempts took, which succeeded and which failed.
    took: [Vec<f32>; 2],
}

#[derive(Default)]
struct Chains {
    longest: u64,
    /// The longest that ended in a failure.
    given_up: u64,
    /// The seconds before the second attempt, and before the third.
    backoffs: [Vec<f64>; 2],
}

impl Attempts {
    /// The attempts of one call.
    pub fn add(&mut self, caller: &Request, attempts: &[&Request]) {
        let Some(last) = attempts.last() else { return };
        self.calls += 1.0;
        if last.seems_failed {
            self.failed = [self.failed[0] + 1.0, self.failed[1] + f64::from(!caller.has_failed)];
        }
        for attempt in attempts {
            let waited = attempt.answered - attempt.sent;
            self.is_linked |= attempt.has_spans;
            self.took[usize::from(attempt.seems_failed)].push(waited as f32 / 1e9);
            if attempt.is_anchored
                && attempt.has_spans
                && attempt.is_measured
                && attempts.len() == 1
                && !attempt.seems_failed
            {
                self.network = [self.network[0] + (waited as f64 - attempt.took as f64) / 1e9, self.network[1] + 1.0];
            }
        }
        for (chains, kind) in self.chains.iter_mut().zip([Attempt::Retry, Attempt::ProxyRetry]) {
            let retries = attempts.windows(2).filter(|pair| pair[1].attempt == kind);
            let length = 1 + retries.clone().count() as u64;
            chains.longest = chains.longest.max(length);
            chains.given_up = chains.given_up.max(if last.seems_failed { length } else { 0 });
            for (backoffs, pair) in chains.backoffs.iter_mut().zip(retries) {
                backoffs.push(pair[1].sent.saturating_sub(pair[0].answered) as f64 / 1e9);
            }
        }
    }

    pub fn retries(&self) -> Option<Retries> {
        let by_proxy = self.chains[0].longest < 2;
        let Chains { longest, given_up, backoffs } = &self.chains[usize::from(by_proxy)];
        let [first, second] =
            [0, 1].map(|retry| backoffs[retry].iter().sum::<f64>() / backoffs[retry].len().max(1) as f64);
        let spread =
            backoffs[0].iter().map(|backoff| (backoff - first).abs()).sum::<f64>() / backoffs[0].len().max(1) as f64;
        (*longest > 1).then_some(Retries {
            attempts: *longest,
            is_limit: given_up == longest,
            by_proxy,
            backoff: first,
            // A wait that is uniform from zero is off its mean by half of that, on average.
            has_jitter: spread > 0.3 * first,
            grows: backoffs[1].is_empty() || second > 1.4 * first,
        })
    }

    /// The time at which several attempts failed, if none succeeded later and most did much sooner.
    pub fn timeout(&mut self) -> Option<f64> {
        for times in self.took.iter_mut() {
            times.sort_unstable_by(f32::total_cmp);
        }
        let [good, failed] = &self.took;
        let longest = *failed.last()?;
        let usual = *good.get(good.len() / 2)?;
        let at_limit = &failed[failed.partition_point(|&time| time < 0.95 * longest)..];
        let is_limit = at_limit.len() >= 3 && longest > 2.0 * usual && good.last().is_some_and(|&time| time <= longest);
        is_limit.then(|| at_limit[0].into())
    }
}
