//! The event loop: every request, attempt and timeout, by the rules in `docs/model.md`.
//!
//! A request starts in `clients`, is sent by `calls`, reaches a service in `arrival`, and runs its course in `attempts`
//! on `workers`. Those call on `mechanisms` at the points where one can act. Each part keeps its state private to its
//! file; what they share is the clock, the agendas, and the records of calls, attempts and stations.

mod agenda;
mod arrival;
mod attempts;
mod calls;
mod clients;
pub(crate) mod clock;
mod copies;
mod gauges;
mod guards;
mod instances;
mod joins;
mod latencies;
mod mechanisms;
mod random;
mod reload;
mod rules;
mod store;
mod window;
mod workers;

use agenda::{Agendas, Due, Ticket};
use attempts::{Attempt, Finish, Kind, Stage};
pub(crate) use calls::Ended;
use calls::{Awaited, Call, Origin, Sender};
use clock::*;
pub(crate) use instances::Conditions;
use joins::Purpose;
pub(crate) use latencies::Latencies;
use mechanisms::*;
use random::{Random, ServiceTime};
pub(crate) use reload::can_reload;
pub(crate) use rules::Rules;
use rules::ServiceRules;
use store::{Line, NONE, Store};
use window::SlidingWindow;
use workers::Station;

use super::{Limit, MOST_HELD, Served};
use crate::model;

/// How an attempt or a call ends, as its caller sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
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
#[derive(Clone, Debug)]
pub(crate) struct Engine<'a> {
    rules: &'a Rules,
    now: Ticks,
    agendas: Agendas,
    random: Random,
    /// Attempts at every service, and requests that needed none.
    effort: u64,
    calls: Store<Call>,
    attempts: Store<Attempt>,
    /// One for each instance. That of a service's first has the service's own index.
    stations: Vec<Station>,
    state: PrivateState,
}

/// What each file keeps to itself.
#[derive(Clone, Debug)]
struct PrivateState {
    clients: clients::Clients,
    sites: calls::Sites,
    joins: joins::Joins,
    guards: guards::Guards,
    fleets: instances::Fleets,
    mechanisms: Mechanisms,
}

impl<'a> Engine<'a> {
    /// An empty system at time zero, under the model's load.
    pub fn new(rules: &'a Rules, seed: u64) -> Self {
        let (arrivals, random) = Random::pair(seed);
        let state = PrivateState {
            clients: clients::Clients::new(rules, arrivals),
            sites: calls::Sites::new(rules),
            joins: joins::Joins::default(),
            guards: guards::Guards::new(rules),
            fleets: instances::Fleets::new(rules),
            mechanisms: Mechanisms::new(rules),
        };
        let (agendas, calls, attempts, stations) = Default::default();
        let mut engine = Self { rules, now: 0, agendas, random, effort: 0, calls, attempts, stations, state };
        for client in 0..rules.clients.len() {
            engine.set_load(client, 1.0);
        }
        for service in 0..rules.services.len() {
            engine.add_instance(service);
        }
        for (index, service) in rules.services.iter().enumerate() {
            for _ in 1..service.spec.instances.get() {
                engine.add_instance(index);
            }
            engine.raise_minimum(index, service.spec.instances.get());
            engine.sample_load(index as u32);
        }
        for (index, client) in rules.clients.iter().enumerate() {
            for _ in 0..client.processes {
                engine.add_process(index);
            }
        }
        engine
    }

    /// Handles everything that is due before `end`, unless a limit comes first. It can go on after [`Limit::Attempts`].
    pub fn run_until(&mut self, end: Ticks, most_effort: u64) -> Result<(), Limit> {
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

    /// Runs until `stops` says so, which it is asked after every event with the attempts at a service and those of them
    /// that wait. Returns false if `most_effort` comes first.
    pub fn run_watching(
        &mut self,
        service: usize,
        most_effort: u64,
        stops: &mut dyn FnMut(u64, u64) -> bool,
    ) -> Result<bool, Limit> {
        while self.effort < most_effort {
            let seen = self.members(service).iter().map(|&station| &self.stations[station as usize].seen);
            let (busy, queued) = seen.fold((0, 0), |(busy, queued), seen| (busy + seen.busy, queued + seen.queued));
            self.effort += self.members(service).len() as u64 / 32;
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
        let time = self.agendas.next();
        time.into_iter().min().filter(|&time| time < NEVER && self.held() > 0)
    }

    pub fn now(&self) -> Ticks {
        self.now
    }

    pub fn effort(&self) -> u64 {
        self.effort
    }

    fn held(&self) -> usize {
        self.attempts.len() + self.calls.len() + self.state.joins.len() + self.state.clients.put_off()
    }

    /// Returns whether it got to `end`. With `ONCE`, it stops after one event.
    fn run_stride<const ONCE: bool>(&mut self, end: Ticks, most_effort: u64) -> bool {
        loop {
            let [completion, timeout, landing, arrival] = self.agendas.next();
            let time = completion.min(timeout).min(landing.min(arrival));
            if time >= end {
                self.now = self.now.max(end);
                return true;
            } else if self.effort >= most_effort {
                return false;
            }
            self.now = time;
            // Branching on the agenda, and not on what it holds, lets the processor learn sooner that it guessed wrong.
            if completion == time {
                match self.agendas.completions.take() {
                    Due::Done(attempt) => self.work_done(attempt),
                    Due::Unthrottled(station) => self.first_work_done(station),
                    rarer => self.handle(rarer),
                }
            } else if timeout == time {
                match self.agendas.timeouts.take() {
                    Due::Oldest(site) => self.oldest_due(site),
                    rarer => self.handle(rarer),
                }
            } else if landing == time {
                match self.agendas.landings.take() {
                    Due::Lands(attempt) => self.land(attempt),
                    rarer => self.handle(rarer),
                }
            } else {
                match self.agendas.arrivals.take() {
                    Due::Arrival(client) => self.arrival_due(client),
                    rarer => self.handle(rarer),
                }
            }
            if ONCE {
                return false;
            }
        }
    }

    #[inline(never)]
    fn handle(&mut self, due: Due) {
        match due {
            Due::Done(_) | Due::Unthrottled(_) | Due::Oldest(_) | Due::Lands(_) | Due::Arrival(_) => {
                debug_assert!(false, "on the wrong agenda");
            }
            Due::Waited(attempt) => self.waited_too_long(attempt),
            Due::Expelled(attempt) => self.expelled(attempt),
            Due::Paid(station) => self.release_worker(self.rules_at(station), station),
            Due::Control(station) => self.control(station),
            Due::PermitExpired(attempt) => self.permit_expired(attempt),
            Due::OutOfMemory(station) => self.out_of_memory(station),
            Due::Restart(station) => self.restart_station(station, 0),
            Due::Started(station) => self.started(station),
            Due::Readmit(station) => self.readmit(station),
            Due::Liveness(station) => self.probe(station, ProbeKind::Liveness),
            Due::Readiness(station) => self.probe(station, ProbeKind::Readiness),
            Due::Heartbeat(station) => self.probe(station, ProbeKind::Heartbeat),
            Due::Visible(attempt) => self.become_visible(attempt),
            Due::PollMissed(attempt) => self.poll_missed(attempt),
            Due::Sample(service) => self.sample_load(service),
            Due::Scaled(service) => self.scaled(service),
            Due::Deadline(call) => self.deadline_due(call),
            Due::Backoff(call) => self.backoff_over(call),
            Due::Joined(join) => self.join_ended(join),
            Due::Hedge(join) => self.send_copy(join),
            Due::Request(client) => self.request_due(client),
        }
    }

    /// Puts something that is neither a completion nor a timeout on the agenda.
    fn schedule(&mut self, delay: Ticks, due: Due) -> Ticket {
        self.agendas.arrivals.add(after(self.now, delay), due)
    }
}
