//! Where requests come from, and where they end.

use super::{
    Engine,
    agenda::{Subject, Ticket},
    calls::Origin,
    clock::{TICKS_PER_SECOND, Ticks, after, rounded},
};
use crate::{model::Load, sim::Requests};

#[derive(Clone, Copy, Debug)]
pub(super) struct Source {
    pub seen: Requests,
    /// The factor on the rate, or on 1/think.
    factor: f64,
    /// The factor on the rate, or on the number of users.
    scale: f64,
    /// A further such factor, from shedding.
    admitted: f64,
    /// The mean time between requests in ticks, as things stand. Infinite if none can come.
    gap: f64,
    /// When the next request comes, and what rounding that to a tick left over.
    next: Ticks,
    remainder: f64,
    ticket: Option<Ticket>,
}

impl Source {
    pub fn new() -> Self {
        let seen = Requests::default();
        Self { seen, factor: 0.0, scale: 1.0, admitted: 1.0, gap: f64::INFINITY, next: 0, remainder: 0.0, ticket: None }
    }

    fn mean_gap(&self, load: Load) -> f64 {
        let (period, requests) = match load {
            Load::Poisson(rate) | Load::Paced(rate) => (1.0, rate.as_per_second() * self.scale * self.admitted),
            // Exponential pauses have no memory, so the users who are thinking are one stream, however many they are.
            Load::Users { count, think } => {
                (think.as_secs(), (count.as_f64() * self.scale * self.admitted).round() - self.seen.in_flight() as f64)
            }
        };
        if requests * self.factor > 0.0 { period * TICKS_PER_SECOND / (requests * self.factor) } else { f64::INFINITY }
    }
}

impl Engine<'_> {
    /// Multiplies a client's rate, or divides its users' pauses, in place of any earlier factor.
    pub fn set_load(&mut self, client: usize, factor: f64) {
        if std::mem::replace(&mut self.sources[client].factor, factor) != factor {
            self.pace_changed(client as u32);
        }
    }

    /// Lets in only this share of a client's requests or users.
    pub fn set_admitted(&mut self, client: usize, share: f64) {
        if std::mem::replace(&mut self.sources[client].admitted, share) != share {
            self.pace_changed(client as u32);
        }
    }

    /// Multiplies every client's rate or number of users, as the thresholds' scales do.
    pub fn set_scale(&mut self, scale: f64) {
        for client in 0..self.sources.len() {
            self.sources[client].scale = scale;
            self.pace_changed(client as u32);
        }
    }

    fn pace_changed(&mut self, client: u32) {
        let (source, load) = (&mut self.sources[client as usize], self.rules.clients[client as usize].load);
        let old_gap = source.gap;
        source.gap = source.mean_gap(load);
        let pending = source.ticket.take();
        let gaps = match load {
            Load::Paced(_) if pending.is_some() && old_gap > 0.0 => (source.next - self.now) as f64 / old_gap,
            Load::Paced(_) => 0.0,
            _ => self.arrival_dice.exponential(),
        };
        source.remainder = 0.0;
        if let Some(ticket) = pending {
            self.arrivals.call_off(ticket);
        }
        self.schedule_request(client, gaps);
    }

    #[inline(always)]
    fn schedule_request(&mut self, client: u32, gaps: f64) {
        let source = &mut self.sources[client as usize];
        if source.gap.is_finite() {
            let exact = gaps * source.gap + source.remainder;
            let wait = rounded(exact);
            (source.next, source.remainder) = (after(self.now, wait), exact - wait as i64 as f64);
            source.ticket = Some(self.arrivals.add(source.next, Subject::Shared(client)));
        }
    }

    #[inline(always)]
    pub(super) fn arrival_due(&mut self, client: u32) {
        let (source, load) = (&mut self.sources[client as usize], self.rules.clients[client as usize].load);
        source.ticket = None;
        source.seen.requests += 1;
        if matches!(load, Load::Users { .. }) {
            source.gap = source.mean_gap(load);
        }
        let gaps = if matches!(load, Load::Paced(_)) { 1.0 } else { self.arrival_dice.exponential() };
        self.schedule_request(client, gaps);
        let calls = self.dice.count(self.rules.calls[client as usize].count);
        self.effort += u64::from(calls == 0);
        self.continue_request(client, self.now, calls);
    }

    /// Makes the next of a request's calls, or ends it well if there are none left.
    #[inline(always)]
    pub(super) fn continue_request(&mut self, client: u32, began: Ticks, calls_left: u32) {
        match calls_left.checked_sub(1) {
            Some(calls_left) => self.start_call(client, Origin::Client { began, calls_left }),
            None => self.end_request(client, began, true),
        }
    }

    #[inline(always)]
    pub(super) fn end_request(&mut self, client: u32, began: Ticks, answered: bool) {
        let (seen, rules) = (&mut self.sources[client as usize].seen, &self.rules.clients[client as usize]);
        let latency = self.now - began;
        let succeeded = answered && latency <= rules.within;
        seen.succeeded += u64::from(succeeded);
        seen.failed += u64::from(!succeeded);
        self.latencies.record(latency);
        if matches!(rules.load, Load::Users { .. }) {
            self.pace_changed(client);
        }
    }
}
