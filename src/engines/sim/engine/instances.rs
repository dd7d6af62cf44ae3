//! The life of an instance: starting, what a scenario does to it, and crashing.

use super::*;

#[derive(Clone, Debug)]
pub(super) struct Fleets {
    /// By station.
    instances: Vec<Instance>,
    /// By service: its stations in the order in which they were made, and what applies to any that is added.
    members: Vec<Vec<u32>>,
    common: Vec<Conditions>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Instance {
    /// Its place in its fleet.
    pub number: u32,
    /// When it is, or was, up again. Zero if it has been from the start.
    pub up_from: Ticks,
    is_starting: bool,
    pub conditions: Conditions,
}

/// What the events in force do to one instance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Conditions {
    pub slowdown: f64,
    /// Of the attempts that would succeed, the share that still does, and of the answers, the share that arrives.
    pub spared: f64,
    pub delivered: f64,
    pub added_workers: u64,
    /// The time in which every attempt fails.
    pub fails_in: Option<Ticks>,
    pub is_lost: bool,
}

impl Default for Conditions {
    fn default() -> Self {
        Self { slowdown: 1.0, spared: 1.0, delivered: 1.0, added_workers: 0, fails_in: None, is_lost: false }
    }
}

impl Instance {
    pub fn is_up(&self) -> bool {
        !self.is_starting && !self.conditions.is_lost
    }
}

impl Fleets {
    pub fn new(rules: &Rules) -> Self {
        let members = vec![Vec::new(); rules.services.len()];
        let common = vec![Conditions::default(); rules.services.len()];
        Self { instances: Vec::new(), members, common }
    }
}

impl Engine<'_> {
    #[inline(always)]
    pub(super) fn instance(&self, station: u32) -> &Instance {
        &self.state.fleets.instances[station as usize]
    }

    pub(super) fn members(&self, service: usize) -> &[u32] {
        &self.state.fleets.members[service]
    }

    /// Makes a further instance, which is cold unless the run is only starting.
    pub(super) fn add_instance(&mut self, service: usize) {
        let rules = &self.rules.services[service];
        let fleets = &mut self.state.fleets;
        let station = self.stations.len() as u32;
        let number = fleets.members[service].len() as u32;
        let conditions = fleets.common[service];
        fleets.members[service].push(station);
        fleets.instances.push(Instance { number, up_from: self.now, is_starting: false, conditions });
        let first_lane = self.state.mechanisms.add_station(service as u32, rules);
        self.stations.push(Station { service: service as u32, first_lane, ..Station::default() });
        for site in rules.sites.clone() {
            self.add_process(site as usize);
        }
        self.refresh(station);
        self.fleet_resized(station);
        self.start_mechanisms(station);
    }

    /// Gives a further process of a caller what it keeps for a call.
    pub(super) fn add_process(&mut self, site: usize) {
        self.state.guards.add_process(site, &self.rules.calls[site].spec);
        self.add_cache(site);
    }

    pub fn add_instances(&mut self, service: usize, count: u64) {
        self.raise_minimum(service, count);
        for _ in 0..count {
            self.add_instance(service);
        }
    }

    /// `common` is what applies to every instance, and so to any that is added. `of_instance` is given each one's number.
    pub fn set_conditions(&mut self, service: usize, common: Conditions, of_instance: impl Fn(u64) -> Conditions) {
        self.state.fleets.common[service] = common;
        for number in 0..self.members(service).len() {
            let station = self.members(service)[number];
            let now = of_instance(number as u64);
            let fleets = &mut self.state.fleets;
            let before = std::mem::replace(&mut fleets.instances[station as usize].conditions, now);
            if now.is_lost != before.is_lost {
                self.restart_station(station, 0);
            } else if now != before {
                self.refresh(station);
            }
        }
    }

    /// Brings a station, and its place in the balancer, in line with its instance.
    pub(super) fn refresh(&mut self, index: u32) {
        let spec = &self.rules_at(index).spec;
        let instance @ Instance { conditions, .. } = *self.instance(index);
        let station = &mut self.stations[index as usize];
        // A worker that is taken away finishes its attempt first.
        station.workers =
            if instance.is_up() { spec.workers.get().saturating_add(conditions.added_workers) } else { 0 };
        station.slowdown = conditions.slowdown;
        station.errors =
            if conditions.fails_in.is_some() { 1.0 } else { 1.0 - conditions.spared * (1.0 - spec.errors.get()) };
        self.set_serving(index, self.is_wanted(index) && (instance.is_up() || spec.consumer.is_some()));
        self.rouse(index);
    }

    /// Restarts a service's instances, `batch` at a time, each when the last is up again.
    pub fn restart(&mut self, service: usize, batch: u64) {
        let pace = span(self.rules.services[service].spec.startup);
        for (turn, station) in (0..).zip(self.members(service).to_vec()) {
            self.schedule(pace.saturating_mul(turn / batch), Due::Restart(station));
        }
    }

    /// It starts again after `wait`.
    pub(super) fn restart_station(&mut self, index: u32, wait: Ticks) {
        let up_from = after(after(self.now, wait), span(self.rules_at(index).spec.startup)).max(1);
        self.state.fleets.instances[index as usize].is_starting = true;
        self.reset_probes(index);
        self.agendas.arrivals.add(up_from, Due::Started(index));
        let is_lost = self.instance(index).conditions.is_lost;
        let station = &mut self.stations[index as usize];
        station.owed = 0;
        station.paused_until = 0;
        station.seen.restarts += u64::from(!is_lost);
        self.pause_quota(index);
        self.drop_batches(index);
        self.go_cold(index, up_from);
        self.effort += 1 + self.attempts.places() as u64 / 64;
        for id in 0..self.attempts.places() as u32 {
            // Each is looked at afresh, because ending one can end others.
            if self.attempts[id].station == index {
                self.crash(self.rules_at(index), id);
            }
        }
    }

    /// Makes an instance as good as new, from a time on.
    pub(super) fn go_cold(&mut self, station: u32, up_from: Ticks) {
        self.state.fleets.instances[station as usize].up_from = up_from;
        self.flush_local(station);
        self.refresh(station);
    }

    fn crash(&mut self, rules: &ServiceRules, id: u32) {
        let consumer = rules.spec.consumer;
        if let (Stage::Travelling(_) | Stage::Expelled(..), _) | (Stage::Queued { .. }, Some(_)) =
            (self.attempts[id].stage, consumer)
        {
            return;
        }
        self.interrupt(rules, id);
        if let Some(consumer) = consumer { self.redeliver(id, consumer) } else { self.expel(id, Answer::Error) }
    }

    pub(super) fn started(&mut self, index: u32) {
        let instance = &mut self.state.fleets.instances[index as usize];
        if instance.up_from <= self.now {
            instance.is_starting = false;
            self.refresh(index);
        }
    }

    /// Whether the attempt's answer goes missing on its way back.
    pub(super) fn loses_answer(&mut self, station: u32) -> bool {
        self.random.happens(1.0 - self.instance(station).conditions.delivered)
    }
}
