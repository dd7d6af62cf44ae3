//! What many requests show of the calls that an endpoint makes, and of how one service calls another.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::{
    Retries,
    requests::{Attempt, Request},
    waits::overlap,
};

/// How often something was so, of the times that it could have been.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    so: f64,
    of: f64,
}

impl Tally {
    fn add(&mut self, is_so: bool) {
        self.of += 1.0;
        if is_so {
            self.so += 1.0;
        }
    }

    pub fn is_mostly_so(self) -> bool {
        2.0 * self.so > self.of
    }

    fn is_so_in_half_or_more(self) -> bool {
        2.0 * self.so >= self.of
    }
}

/// The calls of one endpoint.
#[derive(Default)]
pub(super) struct Made {
    pub requests: f64,
    /// By the endpoint that is called.
    to: IndexMap<u32, Counted>,
    /// For two places in that, whether the calls overlap in the requests that make both.
    pairs: HashMap<[usize; 2], Tally>,
}

#[derive(Default)]
struct Counted {
    calls: f64,
    /// Whether they were out together with another to the same endpoint, where there was another.
    together: Tally,
    /// The sum of their places in their requests, from 0 to 1.
    places: f64,
}

/// The calls from one endpoint to another.
pub(super) struct Usual {
    pub to: u32,
    /// For each request.
    pub count: f64,
    /// The same for all that start together.
    pub group: Option<usize>,
}

impl Made {
    /// `calls` are the first attempts of one request, in the order sent, each with the endpoint that it is for.
    pub fn add(&mut self, caller: &Request, calls: &[(u32, &Request)]) {
        /// Only calls this near in the order are compared, so that a request with thousands costs little.
        const NEIGHBOURS: usize = 16;
        let mut callees = Vec::new();
        for &(endpoint, _) in calls {
            let entry = self.to.entry(endpoint);
            callees.push(entry.index());
            entry.or_default();
        }
        let mut overlapping = HashMap::<[usize; 2], bool>::new();
        for (place, (&callee, (_, call))) in callees.iter().zip(calls).enumerate() {
            let mut has_its_like = false;
            let mut overlaps_its_like = false;
            let nearby = place.saturating_sub(NEIGHBOURS)..calls.len().min(place + NEIGHBOURS);
            for other in nearby.filter(|&other| other != place) {
                let (_, other_call) = calls[other];
                let overlaps = overlap(call, other_call, caller);
                if callees[other] == callee {
                    has_its_like = true;
                    overlaps_its_like |= overlaps;
                } else if callee < callees[other] {
                    *overlapping.entry([callee, callees[other]]).or_default() |= overlaps;
                }
            }
            let counted = &mut self.to[callee];
            if has_its_like {
                counted.together.add(overlaps_its_like);
            }
            counted.calls += 1.0;
            counted.places += (place as f64 + 0.5) / calls.len() as f64;
        }
        for (pair, overlaps) in overlapping {
            self.pairs.entry(pair).or_default().add(overlaps);
        }
    }

    /// In their usual order.
    pub fn calls(&self) -> Vec<Usual> {
        let mut calls = Vec::new();
        for (number, group) in self.groups().iter().enumerate() {
            for (&to, counted) in group.iter().filter_map(|&member| self.to.get_index(member)) {
                let is_parallel = group.len() > 1 || counted.together.is_mostly_so();
                calls.push(Usual {
                    to,
                    count: counted.calls / self.requests.max(1.0),
                    group: is_parallel.then_some(number),
                });
            }
        }
        calls
    }

    /// The callees that are called together, in their usual order.
    fn groups(&self) -> Vec<Vec<usize>> {
        let place = |callee: usize| self.to[callee].places / self.to[callee].calls;
        let mut order: Vec<usize> = (0..self.to.len()).collect();
        order.sort_by(|&a, &b| place(a).total_cmp(&place(b)).then(a.cmp(&b)));
        let mut groups = Vec::<Vec<usize>>::new();
        for callee in order {
            let overlap_with = |&other: &usize| self.pairs.get(&[callee.min(other), callee.max(other)]);
            // A call that follows one of a group is not part of it, though it overlaps the others.
            let fits = |group: &&mut Vec<usize>| {
                let mut known = group.iter().filter_map(overlap_with).peekable();
                known.peek().is_some() && known.all(|overlaps| overlaps.is_so_in_half_or_more())
            };
            match groups.iter_mut().find(fits) {
                Some(group) => group.push(callee),
                None => groups.push(vec![callee]),
            }
        }
        groups
    }
}

/// The attempts from one service to another. Times are in seconds.
#[derive(Default)]
pub(super) struct Attempts {
    pub calls: f64,
    pub messages: f64,
    /// Whether any has a span at the callee.
    pub is_linked: bool,
    /// Of the calls that failed for good, whether the caller succeeded all the same.
    pub survived: Tally,
    /// The time beside the callee's own, summed over the attempts that show it.
    on_the_network: f64,
    with_both_spans: f64,
    by_the_code: Chains,
    by_a_proxy: Chains,
    times_to_succeed: Vec<f32>,
    times_to_give_up: Vec<f32>,
}

/// The retries of one layer.
#[derive(Default)]
struct Chains {
    longest: u64,
    /// The longest that ended in a failure.
    given_up: u64,
    /// The pauses before the second attempt, and before the third.
    first_pauses: Vec<f64>,
    second_pauses: Vec<f64>,
}

impl Chains {
    /// `kind` is what this layer's retries are.
    fn add(&mut self, attempts: &[&Request], kind: Attempt, has_failed: bool) {
        let retries = attempts.windows(2).filter(|pair| pair[1].attempt == kind);
        let pauses: Vec<f64> = retries.map(|pair| pair[1].sent.saturating_sub(pair[0].answered) as f64 / 1e9).collect();
        let length = 1 + pauses.len() as u64;
        self.longest = self.longest.max(length);
        if has_failed {
            self.given_up = self.given_up.max(length);
        }
        self.first_pauses.extend(pauses.first());
        self.second_pauses.extend(pauses.get(1));
    }
}

impl Attempts {
    /// The attempts of one call.
    pub fn add(&mut self, caller: &Request, attempts: &[&Request]) {
        let Some(last) = attempts.last() else { return };
        self.calls += 1.0;
        if last.seems_failed {
            self.survived.add(!caller.has_failed);
        }
        for (turn, attempt) in attempts.iter().enumerate() {
            let waited = attempt.answered - attempt.sent;
            self.is_linked |= attempt.has_spans;
            // Under one span of the caller's, an attempt was given up when the next began while it went on.
            let has_its_span = |other: &&&Request| (other.sent, other.answered) == (attempt.sent, attempt.answered);
            let until_the_next =
                attempts.get(turn + 1).filter(has_its_span).map(|next| next.start.saturating_sub(attempt.start));
            if let Some(gap) = until_the_next {
                self.times_to_give_up.extend((gap < attempt.took).then_some(gap as f32 / 1e9));
            } else if attempts[..turn].iter().any(|earlier| has_its_span(&earlier)) {
                self.times_to_succeed
                    .extend((!attempt.has_failed && attempt.took < waited).then_some(attempt.took as f32 / 1e9));
            } else if attempt.was_given_up {
                self.times_to_give_up.push(waited as f32 / 1e9);
            } else if !attempt.seems_failed {
                self.times_to_succeed.push(waited as f32 / 1e9);
            }
            let has_both_spans = attempt.is_anchored && attempt.has_spans && attempt.is_measured;
            if has_both_spans && attempts.len() == 1 && !attempt.seems_failed && !attempt.is_in_trouble {
                self.on_the_network += (waited as f64 - attempt.took as f64) / 1e9;
                self.with_both_spans += 1.0;
            }
        }
        self.by_the_code.add(attempts, Attempt::Retry, last.seems_failed);
        self.by_a_proxy.add(attempts, Attempt::ProxyRetry, last.seems_failed);
    }

    pub fn round_trip(&self) -> f64 {
        (self.on_the_network / self.with_both_spans.max(1.0)).max(0.0)
    }

    pub fn retries(&self) -> Option<Retries> {
        let by_proxy = self.by_the_code.longest < 2;
        let chains = if by_proxy { &self.by_a_proxy } else { &self.by_the_code };
        let first = median(chains.first_pauses.clone());
        let second = median(chains.second_pauses.clone());
        let spread = median(chains.first_pauses.iter().map(|pause| (pause - first).abs()).collect());
        (chains.longest > 1).then_some(Retries {
            attempts: chains.longest,
            is_limit: chains.given_up == chains.longest,
            by_proxy,
            backoff: first,
            // A wait that is uniform from zero is usually off its middle by half of that.
            has_jitter: spread > 0.3 * first,
            grows: chains.second_pauses.is_empty() || second > 1.4 * first,
        })
    }

    /// The time from which callers gave up on several attempts, if most succeeded much sooner and next to none later.
    ///
    /// A busy process fires its timers late, and never early. So this is the start of the densest run of such times.
    pub fn timeout(&mut self) -> Option<f64> {
        /// A run ends at this many times its start.
        const RUN: f32 = 1.25;
        /// A time that is this near below a run belongs to it.
        const NEAR: f32 = 0.98;
        /// With no success to compare with, anything quicker is a refusal.
        const SHORTEST: f32 = 0.05;
        self.times_to_succeed.sort_unstable_by(f32::total_cmp);
        self.times_to_give_up.sort_unstable_by(f32::total_cmp);
        let good = &self.times_to_succeed;
        let too_soon = good.get(good.len() / 4).map_or(SHORTEST, |usual| 2.0 * usual);
        let slow = &self.times_to_give_up[self.times_to_give_up.partition_point(|&time| time <= too_soon)..];
        let in_run = |start: usize| slow[start..].partition_point(|&time| time <= RUN * slow[start]);
        let densest = (0..slow.len()).rev().max_by_key(|&start| in_run(start))?;
        let mut start = densest;
        while start > 0 && slow[start - 1] > NEAR * slow[start] {
            start -= 1;
        }
        let count = densest - start + in_run(densest);
        let later_successes = good.len() - good.partition_point(|&time| time <= slow[densest] / NEAR);
        (count >= 3 && 4 * count >= slow.len() && 4 * later_successes < count).then(|| slow[start].into())
    }

    pub fn slowest_success(&self) -> f64 {
        self.times_to_succeed.iter().copied().fold(0.0, f32::max).into()
    }
}

/// Zero if there are none. A mean would follow the timers that a busy process fires late.
fn median(mut values: Vec<f64>) -> f64 {
    values.sort_unstable_by(f64::total_cmp);
    let middle = |place: usize| values.get(place).copied().unwrap_or(0.0);
    (middle(values.len().saturating_sub(1) / 2) + middle(values.len() / 2)) / 2.0
}
