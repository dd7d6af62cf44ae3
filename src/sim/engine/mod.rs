//! The event loop: every request, attempt and timeout, by the rules in `docs/model.md`.
//!
//! `clients` starts requests. `calls`, `joins` and `guards` are the caller's side of each, and `door`, `queues`,
//! `workers` and `attempts` the callee's. `balancer`, `instances`, `probes` and `scaling` are a fleet's. They are parts of one state machine, which is why they share one struct.

mod agenda;
mod attempts;
mod balancer;
mod caches;
mod calls;
mod circuit;
mod clients;
pub(crate) mod clock;
mod copies;
mod dice;
mod door;
mod gauges;
mod guards;
mod instances;
mod joins;
mod latencies;
mod probes;
mod purse;
mod queues;
mod rules;
mod scaling;
mod store;
mod tally;
mod workers;

use std::sync::LazyLock;

use agenda::{Agenda, Subject};
use attempts::Attempt;
use balancer::{Backend, Fleet};
use caches::Shelf;
pub(crate) use calls::Ended;
use calls::{Call, Site};
use clients::Source;
use clock::Ticks;
use dice::Dice;
use door::Door;
use guards::Guard;
pub(crate) use instances::Conditions;
use instances::Instance;
use joins::Join;
pub(crate) use latencies::Latencies;
pub(crate) use rules::Rules;
use store::{Line, Store};
use workers::Station;

use super::Limit;

/// Attempts and calls that may be held at once: about 400 MB.
pub(crate) const MOST_HELD: usize = 4_000_000;

/// How an attempt or a call ends, as its caller sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Answer {
    Good,
    /// Good, but made with a fallback somewhere.
    Degraded,
    Timeout,
    Rejected,
    /// Refused by the caller's own breaker or bulkhead.
    Blocked,
    Error,
    /// An error that nobody retries.
    Final,
}

impl Answer {
    fn is_good(self) -> bool {
        matches!(self, Self::Good | Self::Degraded)
    }
}

/// A running system. A clone is a few flat copies, and goes on exactly as the original would.
///
/// Without `FULL`, the tests for mechanisms that a plain model has not are compiled out, which saves a fifth of the time.
#[derive(Clone, Debug)]
pub(crate) struct Engine<'a, const FULL: bool = true> {
    rules: &'a Rules,
    now: Ticks,
    /// At one instant these take their turns in this order.
    completions: Agenda,
    timeouts: Agenda,
    arrivals: Agenda,
    attempts: Store<Attempt>,
    calls: Store<Call>,
    joins: Store<Join>,
    stations: Vec<Station>,
    lanes: Vec<Line>,
    doors: Vec<Door>,
    /// By station, as doors are.
    instances: Vec<Instance>,
    backends: Store<Backend>,
    /// By service. The station of a service's first instance has the service's own index.
    fleets: Vec<Fleet>,
    common: Vec<Conditions>,
    /// By call site, and then by process.
    guards: Vec<Vec<Guard>>,
    shelves: Vec<Vec<Shelf>>,
    is_plain: bool,
    /// Requests that are on the agenda.
    put_off: usize,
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
            joins: Store::new(),
            stations: Vec::new(),
            doors: Vec::new(),
            lanes: Vec::new(),
            instances: Vec::new(),
            backends: Store::new(),
            fleets: vec![Fleet::default(); rules.services.len()],
            common: vec![Conditions::default(); rules.services.len()],
            guards: vec![Vec::new(); rules.calls.len()],
            shelves: vec![Vec::new(); rules.calls.len()],
            is_plain: rules.is_plain,
            put_off: 0,
            sites: vec![Site::NEW; rules.calls.len()],
            sources: vec![Source::new(); rules.clients.len()],
            dice,
            arrival_dice,
            effort: 0,
            latencies: Latencies::default(),
            retries_are_off: false,
        };
        (0..rules.clients.len()).for_each(|client| engine.set_load(client, 1.0));
        (0..rules.services.len()).for_each(|service| engine.add_instance(service));
        for (index, service) in rules.services.iter().enumerate() {
            (1..service.instances).for_each(|_| engine.add_instance(index));
            engine.fleets[index].scaling.added(service.instances);
            engine.sample(index as u32);
        }
        for client in 0..rules.clients.len() {
            (0..rules.calls[client].processes).for_each(|_| engine.add_process(client));
        }
        engine
    }

    /// Stands in while the real one is away. It has no parts, so that it costs the same for any model.
    fn vacant() -> Self {
        static NONE: LazyLock<Rules> = LazyLock::new(Rules::default);
        static VACANT: LazyLock<Engine<'static>> = LazyLock::new(|| Engine::new(&NONE, 0));
        VACANT.clone()
    }

    /// Handles everything that is due before `end`, unless a limit comes first. It can go on after [`Limit::Attempts`].
    pub fn run_until(&mut self, end: Ticks, most_effort: u64) -> Result<(), Limit> {
        if !self.is_plain {
            return self.run_within(end, most_effort);
        }
        let mut plain = std::mem::replace(self, Self::vacant()).recast::<false>();
        let result = plain.run_within(end, most_effort);
        *self = plain.recast();
        result
    }

    /// Runs until `stops` says so, which it is asked after every event with the attempts at a service and those of them
    /// that wait. Returns false if `most_effort` comes first.
    pub fn run_watching(
        &mut self,
        service: usize,
        most_effort: u64,
        stops: &mut dyn FnMut(u64, u64) -> bool,
    ) -> Result<bool, Limit> {
        while self.effort < most_effort {
            let seen = self.fleets[service].members.iter().map(|&station| &self.stations[station as usize].seen);
            let (busy, queued) = seen.fold((0, 0), |(busy, queued), seen| (busy + seen.busy, queued + seen.queued));
            self.effort += self.fleets[service].members.len() as u64 / 32;
            if stops(busy + queued, queued) {
                return Ok(true);
            } else if self.run_stride::<true>(clock::NEVER / 4, u64::MAX) {
                // Over a century has passed, which is where the clock ends.
                return Err(Limit::Attempts);
            }
        }
        if self.held() > MOST_HELD { Err(Limit::Memory) } else { Ok(false) }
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
}

impl<'a, const FULL: bool> Engine<'a, FULL> {
    fn run_within(&mut self, end: Ticks, most_effort: u64) -> Result<(), Limit> {
        /// Attempts between two looks at the memory.
        const STRIDE: u64 = 4096;
        while self.held() <= MOST_HELD {
            if self.run_stride::<false>(end, self.effort.saturating_add(STRIDE).min(most_effort)) {
                return Ok(());
            } else if self.effort >= most_effort {
                return Err(Limit::Attempts);
            }
        }
        Err(Limit::Memory)
    }

    fn held(&self) -> usize {
        self.attempts.len() + self.calls.len() + self.joins.len() + self.put_off
    }

    /// Returns whether it got to `end`. With `ONCE`, it stops after one event.
    fn run_stride<const ONCE: bool>(&mut self, end: Ticks, most_effort: u64) -> bool {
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
            let agenda = if completion == time {
                &mut self.completions
            } else if timeout == time {
                &mut self.timeouts
            } else {
                &mut self.arrivals
            };
            match agenda.take() {
                Subject::Done(attempt) => self.work_done(attempt),
                Subject::Oldest(site) => self.oldest_due(site),
                Subject::Arrival(client) => self.arrival_due(client),
                rarer => self.handle(rarer),
            }
            if ONCE {
                return false;
            }
        }
    }

    #[inline(never)]
    fn handle(&mut self, subject: Subject) {
        match subject {
            Subject::Done(_) | Subject::Oldest(_) | Subject::Arrival(_) => {}
            Subject::Lands(attempt) => self.land(attempt),
            Subject::Waited(attempt) => self.waited_too_long(attempt),
            Subject::Expelled(attempt) => self.expelled(attempt),
            Subject::Paid(station) => self.release_worker(self.rules_at(station), station),
            Subject::Control(station) => self.control(station),
            Subject::Restart(station) => self.restart_station(station),
            Subject::Started(station) => self.started(station),
            Subject::Readmit(station) => self.readmit(station),
            Subject::Liveness(station) => self.probe(station, 0),
            Subject::Readiness(station) => self.probe(station, 1),
            Subject::Sample(service) => self.sample(service),
            Subject::Scaled(service) => self.scaled(service),
            Subject::Deadline(call) => self.deadline_due(call),
            Subject::Backoff(call) => self.backoff_over(call),
            Subject::Joined(join) => self.join_ended(join),
            Subject::Hedge(join) => self.send_copy(join),
            Subject::Request(client) => self.request_due(client),
        }
    }

    fn recast<const TO: bool>(self) -> Engine<'a, TO> {
        macro_rules! with {
            ($($field:ident),*) => { Engine { $($field: self.$field),* } };
        }
        with!(
            rules,
            now,
            completions,
            timeouts,
            arrivals,
            attempts,
            calls,
            joins,
            stations,
            doors,
            lanes,
            instances,
            backends,
            fleets,
            common,
            guards,
            shelves,
            is_plain,
            put_off,
            sites,
            sources,
            dice,
            arrival_dice,
            effort,
            latencies,
            retries_are_off
        )
    }
}
