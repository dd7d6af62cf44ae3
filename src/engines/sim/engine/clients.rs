//! Where requests come from, and where they end.

use super::*;
use crate::{engines::sim::Requests, model::Load};

#[derive(Clone, Debug)]
pub(super) struct Clients {
    sources: Vec<Source>,
    /// A stream of its own, so that a trigger that changes the work leaves the arrivals as they were.
    random: Random,
    /// Requests that are on the agenda.
    put_off: usize,
    latencies: Latencies,
}

#[derive(Clone, Copy, Debug, Default)]
struct Source {
    seen: Requests,
    /// The latencies of the requests that succeeded, summed.
    waited: u128,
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

impl Clients {
    pub fn new(rules: &Rules, random: Random) -> Self {
        let source = Source { scale: 1.0, admitted: 1.0, gap: f64::INFINITY, ..Source::default() };
        Self { sources: vec![source; rules.clients.len()], random, put_off: 0, latencies: Latencies::default() }
    }

    pub fn put_off(&self) -> usize {
        self.put_off
    }
}

impl Source {
    fn mean_gap(&self, load: Load) -> f64 {
        let (period, requests) = match load {
            Load::Poisson(rate) | Load::Paced(rate) => (1.0, rate.as_per_second() * self.scale * self.admitted),
            Load::Bursty { rate, size } => (size.get(), rate.as_per_second() * self.scale * self.admitted),
            // The schedule stays, and it is the number each time that follows the load.
            Load::Periodic { every, .. } => {
                return if self.factor > 0.0 { every.as_secs() * TICKS_PER_SECOND } else { f64::INFINITY };
            }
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
        if std::mem::replace(&mut self.state.clients.sources[client].factor, factor) != factor {
            self.pace_changed(client as u32);
        }
    }

    /// Lets in only this share of a client's requests or users.
    pub fn set_admitted(&mut self, client: usize, share: f64) {
        if std::mem::replace(&mut self.state.clients.sources[client].admitted, share) != share {
            self.pace_changed(client as u32);
        }
    }

    /// Multiplies every client's rate or number of users, as the thresholds' scales do.
    pub fn set_scale(&mut self, scale: f64) {
        for client in 0..self.state.clients.sources.len() {
            self.state.clients.sources[client].scale = scale;
            self.pace_changed(client as u32);
        }
    }

    fn pace_changed(&mut self, client: u32) {
        let source = &mut self.state.clients.sources[client as usize];
        let load = self.rules.clients[client as usize].load;
        let old_gap = source.gap;
        source.gap = source.mean_gap(load);
        let pending = source.ticket.take();
        let gaps = match load {
            Load::Paced(_) | Load::Periodic { .. } if pending.is_some() && old_gap > 0.0 => {
                (source.next - self.now) as f64 / old_gap
            }
            Load::Paced(_) | Load::Periodic { .. } => 0.0,
            _ => self.state.clients.random.exponential(),
        };
        source.remainder = 0.0;
        if let Some(ticket) = pending {
            self.agendas.arrivals.call_off(ticket);
        }
        self.schedule_request(client, gaps);
    }

    #[inline(always)]
    fn schedule_request(&mut self, client: u32, gaps: f64) {
        let source = &mut self.state.clients.sources[client as usize];
        if source.gap.is_finite() {
            let exact = gaps * source.gap + source.remainder;
            let wait = rounded(exact);
            source.next = after(self.now, wait);
            source.remainder = exact - wait as i64 as f64;
            source.ticket = Some(self.agendas.arrivals.add(source.next, Due::Arrival(client)));
        }
    }

    #[inline(always)]
    pub(super) fn arrival_due(&mut self, client: u32) {
        let source = &mut self.state.clients.sources[client as usize];
        let load = self.rules.clients[client as usize].load;
        source.ticket = None;
        if matches!(load, Load::Bursty { .. } | Load::Periodic { .. }) {
            return self.batch_due(client, load);
        }
        source.seen.requests += 1;
        if matches!(load, Load::Users { .. }) {
            source.gap = source.mean_gap(load);
        }
        let gaps = if matches!(load, Load::Paced(_)) { 1.0 } else { self.state.clients.random.exponential() };
        self.schedule_request(client, gaps);
        self.start_request(client);
    }

    fn batch_due(&mut self, client: u32, load: Load) {
        let Source { factor, scale, admitted, .. } = self.state.clients.sources[client as usize];
        let (gaps, count, spread) = match load {
            Load::Periodic { count, spread, .. } => {
                (1.0, count.as_f64() * factor * scale * admitted, ticks(spread.as_secs()))
            }
            Load::Bursty { size, .. } => {
                (self.state.clients.random.exponential(), self.state.clients.random.geometric(size.get()) as f64, 0)
            }
            _ => return,
        };
        self.schedule_request(client, gaps);
        self.put_off(client, count, spread);
    }

    /// A client starts this many further requests now, as far as they are let in.
    pub fn burst(&mut self, client: usize, count: u64) {
        self.burst_over(client, count as f64, 0.0);
    }

    /// The same, at random over `spread` seconds.
    pub fn burst_over(&mut self, client: usize, count: f64, spread: f64) {
        self.put_off(client as u32, count * self.state.clients.sources[client].admitted, ticks(spread));
    }

    /// Each request goes on the agenda, so that a run can stop at a limit among them.
    fn put_off(&mut self, client: u32, count: f64, spread: Ticks) {
        let count = count.min(2.0 * MOST_HELD as f64);
        self.effort += 1;
        for _ in 0..self.state.clients.random.count((count as u32, count.fract())) {
            self.agendas.arrivals.add(after(self.now, self.state.clients.random.below(spread)), Due::Request(client));
            self.state.clients.put_off += 1;
        }
    }

    pub(super) fn request_due(&mut self, client: u32) {
        self.state.clients.put_off -= 1;
        if self.state.clients.sources[client as usize].factor > 0.0 {
            self.state.clients.sources[client as usize].seen.requests += 1;
            if matches!(self.rules.clients[client as usize].load, Load::Users { .. }) {
                self.pace_changed(client);
            }
            self.start_request(client);
        }
    }

    #[inline(always)]
    fn start_request(&mut self, client: u32) {
        let rules = &self.rules.calls[client as usize];
        if rules.parallel.is_some() {
            let (origin, sender) = self.request(client, self.now, 0, false);
            self.effort += 1;
            return self.start_together(client, client + 1, origin, sender);
        }
        match self.random.count(rules.count) {
            0 => {
                self.effort += 1;
                self.end_request(client, self.now, Answer::Good);
            }
            calls => self.continue_request(client, self.now, calls, false),
        }
    }

    /// Makes the next of a request's calls.
    #[inline(always)]
    pub(super) fn continue_request(&mut self, client: u32, began: Ticks, calls_left: u32, is_degraded: bool) {
        let (origin, sender) = self.request(client, began, calls_left - 1, is_degraded);
        self.start_call(client, origin, sender);
    }

    #[inline(always)]
    fn request(&mut self, client: u32, began: Ticks, calls_left: u32, is_degraded: bool) -> (Origin, Sender) {
        let processes = self.rules.clients[client as usize].processes;
        let process = if processes > 1 { self.state.clients.random.below(processes) as u32 } else { 0 };
        let sender = Sender { client, process, station: NONE, leaves: NEVER };
        (Origin::Client { client, began, calls_left, is_degraded }, sender)
    }

    #[inline(always)]
    pub(super) fn end_request(&mut self, client: u32, began: Ticks, answer: Answer) {
        let seen = &mut self.state.clients.sources[client as usize].seen;
        let rules = &self.rules.clients[client as usize];
        let latency = self.now - began;
        let succeeded = answer.is_good() && latency <= rules.within;
        seen.succeeded += u64::from(succeeded);
        seen.degraded += u64::from(succeeded && answer == Answer::Degraded);
        seen.failed += u64::from(!succeeded);
        self.state.clients.sources[client as usize].waited += u128::from(if succeeded { latency } else { 0 });
        self.state.clients.latencies.record(latency);
        if matches!(rules.load, Load::Users { .. }) {
            self.pace_changed(client);
        }
    }

    /// Draws the next arrivals again, from other numbers.
    pub(super) fn redraw_arrivals(&mut self, random: Random) {
        self.state.clients.random = random;
        for client in 0..self.rules.clients.len() {
            self.pace_changed(client as u32);
        }
    }

    /// Whether requests may still come.
    pub(super) fn has_load(&self) -> bool {
        self.state.clients.sources.iter().any(|source| source.factor > 0.0)
    }

    /// What each client has seen so far.
    pub fn requests(&self) -> impl Iterator<Item = Requests> {
        let each = self.state.clients.sources.iter().zip(self.sent());
        each.map(|(source, &(calls, attempts, _))| Requests { attempts, retries: attempts - calls, ..source.seen })
    }

    /// The latencies of the requests that have ended since the caller last emptied this.
    pub fn latencies(&mut self) -> &mut Latencies {
        &mut self.state.clients.latencies
    }

    /// For each client, the seconds that its successful requests have taken in all.
    pub fn waited(&self) -> impl Iterator<Item = f64> {
        self.state.clients.sources.iter().map(|source| source.waited as f64 / TICKS_PER_SECOND)
    }
}
