//! The event loop: every request, attempt and timeout, by the rules in `docs/model.md`.
//!
//! `clients` starts requests, `calls` is the caller's side of each, and `services` the callee's. They are three parts
//! of one state machine, which is why they share one struct.

mod agenda;
mod calls;
mod clients;
pub(crate) mod clock;
mod dice;
mod latencies;
mod rules;
mod services;
mod store;

use agenda::{Agenda, Subject};
use calls::{Call, Site};
use clients::Source;
use clock::Ticks;
use dice::Dice;
pub(crate) use latencies::Latencies;
pub(crate) use rules::Rules;
use services::{Attempt, Station};
use store::Store;

use super::{Limit, Requests, Served};

/// Attempts and calls that may be held at once: about 300 MB.
pub(crate) const MOST_HELD: usize = 4_000_000;

/// A running system. A clone is a few flat copies, and goes on exactly as the original would.
#[derive(Clone, Debug)]
pub(crate) struct Engine<'a> {
    rules: &'a Rules,
    now: Ticks,
    /// At one instant these take their turns in this order.
    completions: Agenda,
    timeouts: Agenda,
    arrivals: Agenda,
    attempts: Store<Attempt>,
    calls: Store<Call>,
    stations: Vec<Station>,
    sites: Vec<Site>,
    sources: Vec<Source>,
    dice: Dice,
    arrival_dice: Dice,
    /// Attempts at every service, and requests that needed none.
    effort: u64,
    latencies: Latencies,
    retries_are_off: bool,
}

impl<'a> Engine<'a> {
    /// An empty system at time zero, under the model's load.
    pub fn new(rules: &'a Rules, seed: u64) -> Self {
        let (arrival_dice, dice) = Dice::pair(seed);
        let mut engine = Self {
            rules,
            now: 0,
            completions: Agenda::new(),
            timeouts: Agenda::new(),
            arrivals: Agenda::new(),
            attempts: Store::new(),
            calls: Store::new(),
            stations: rules.services.iter().map(Station::new).collect(),
            sites: rules.calls.iter().map(Site::new).collect(),
            sources: vec![Source::new(); rules.clients.len()],
            dice,
            arrival_dice,
            effort: 0,
            latencies: Latencies::default(),
            retries_are_off: false,
        };
        (0..rules.clients.len()).for_each(|client| engine.set_load(client, 1.0));
        engine
    }

    /// Handles everything that is due before `end`, unless a limit comes first. It can go on after [`Limit::Attempts`].
    pub fn run_until(&mut self, end: Ticks, most_effort: u64) -> Result<(), Limit> {
        /// Attempts between two looks at the memory.
        const STRIDE: u64 = 4096;
        while self.held() <= MOST_HELD {
            if self.run_stride(end, self.effort.saturating_add(STRIDE).min(most_effort)) {
                return Ok(());
            } else if self.effort >= most_effort {
                return Err(Limit::Attempts);
            }
        }
        Err(Limit::Memory)
    }

    /// Returns whether it got to `end`.
    fn run_stride(&mut self, end: Ticks, most_effort: u64) -> bool {
        loop {
            let (completion, timeout, arrival) = (self.completions.next(), self.timeouts.next(), self.arrivals.next());
            let time = completion.min(timeout).min(arrival);
            if time >= end {
                self.now = self.now.max(end);
                return true;
            } else if self.effort >= most_effort {
                return false;
            }
            self.now = time;
            if completion == time {
                match self.completions.take() {
                    Subject::One(attempt) => self.work_done(attempt),
                    Subject::Shared(service) => self.release_worker(service),
                }
            } else if timeout == time {
                match self.timeouts.take() {
                    Subject::One(call) => self.deadline_due(call),
                    Subject::Shared(site) => self.oldest_due(site),
                }
            } else {
                match self.arrivals.take() {
                    Subject::One(call) => self.backoff_over(call),
                    Subject::Shared(client) => self.arrival_due(client),
                }
            }
        }
    }

    /// When something is next due, if anything is still in flight.
    pub fn next_due(&mut self) -> Option<Ticks> {
        let time = [&mut self.completions, &mut self.timeouts, &mut self.arrivals].map(Agenda::next);
        time.into_iter().min().filter(|&time| time < clock::NEVER && self.held() > 0)
    }

    pub fn now(&self) -> Ticks {
        self.now
    }

    pub fn effort(&self) -> u64 {
        self.effort
    }

    /// The attempts that are waiting, being served or making calls, and the rejections that are still to be paid for.
    pub fn backlog(&self) -> u64 {
        let being_paid = self.completions.entries().filter_map(|(due, subject)| match subject {
            Subject::Shared(service) => {
                due.saturating_sub(self.now).checked_div(self.rules.services[service as usize].reject_cost)
            }
            Subject::One(_) => None,
        });
        self.attempts.len() as u64 + self.stations.iter().map(|station| station.owed).chain(being_paid).sum::<u64>()
    }

    fn held(&self) -> usize {
        self.attempts.len() + self.calls.len()
    }

    /// What each client has seen so far.
    pub fn requests(&self) -> impl Iterator<Item = Requests> {
        self.sources.iter().zip(&self.sites).map(|(source, site)| Requests {
            attempts: site.attempts,
            retries: site.attempts - site.calls,
            ..source.seen
        })
    }

    /// What each service has done so far.
    pub fn served(&self) -> impl Iterator<Item = Served> {
        self.stations.iter().zip(&self.rules.services).map(|(station, rules)| {
            let callers = || rules.called_from.iter().map(|&site| &self.sites[site]);
            let attempts = callers().map(|site| site.attempts).sum();
            Served { attempts, retries: attempts - callers().map(|site| site.calls).sum::<u64>(), ..station.seen }
        })
    }

    /// The latencies of the requests that have ended since the caller last emptied this.
    pub fn latencies(&mut self) -> &mut Latencies {
        &mut self.latencies
    }
}
