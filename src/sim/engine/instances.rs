//! The life of an instance: starting, what a scenario does to it, and crashing.

use super::{
    Answer, Engine,
    agenda::Subject,
    attempts::{Attempt, Stage},
    balancer::Backend,
    caches::Shelf,
    clock::{Ticks, after, seconds},
    door::Door,
    guards::Guard,
    probes::Probing,
    store::Line,
    workers::Station,
};
use crate::model::Filling;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Instance {
    /// Its place in its fleet.
    pub number: u32,
    /// When it is, or was, up again. Zero if it has been from the start.
    pub up_from: Ticks,
    pub is_starting: bool,
    pub is_unready: bool,
    /// Sent away by the autoscaler.
    pub is_retired: bool,
    pub conditions: Conditions,
    /// Liveness, and readiness.
    pub probes: [Probing; 2],
    /// When a worker last came free.
    pub last_release: Ticks,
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

impl<const FULL: bool> Engine<'_, FULL> {
    /// Makes a further instance, which is cold unless the run is only starting.
    pub(super) fn add_instance(&mut self, service: usize) {
        let (rules, station) = (&self.rules.services[service], self.stations.len() as u32);
        let number = self.fleets[service].members.len() as u32;
        self.fleets[service].members.push(station);
        self.stations.push(Station::new(service as u32, rules, self.lanes.len() as u32));
        self.lanes.extend((0..rules.lanes).map(|_| Line::EMPTY));
        self.doors.push(Door::new(rules.door.as_ref()));
        self.backends.insert(Backend::default());
        let conditions = self.common[service];
        self.instances.push(Instance { number, up_from: self.now, conditions, ..Instance::default() });
        rules.sites.clone().for_each(|site| self.add_process(site as usize));
        self.refresh(station);
        self.control(station);
        self.start_probes(station);
    }

    /// Gives a further process of a caller what it keeps for a call.
    pub(super) fn add_process(&mut self, site: usize) {
        let rules = &self.rules.calls[site];
        self.guards[site].extend(rules.guard.as_ref().map(Guard::new));
        if let Some(cache) = rules.cache.as_ref().filter(|cache| cache.cache.local || self.shelves[site].is_empty()) {
            self.shelves[site].push(Shelf::new(
                cache,
                if self.now == 0 { cache.cache.starts } else { Filling::Cold },
                &mut self.dice,
            ));
        }
    }

    pub fn add_instances(&mut self, service: usize, count: u64) {
        self.is_plain = false;
        self.fleets[service].scaling.added(count);
        (0..count).for_each(|_| self.add_instance(service));
    }

    /// `common` is what applies to every instance, and so to any that is added. `own` is given each one's number.
    pub fn set_conditions(&mut self, service: usize, common: Conditions, own: impl Fn(u64) -> Conditions) {
        self.common[service] = common;
        for number in 0..self.fleets[service].members.len() {
            let (station, now) = (self.fleets[service].members[number], own(number as u64));
            let before = std::mem::replace(&mut self.instances[station as usize].conditions, now);
            self.is_plain &= !now.is_lost && now.fails_in.is_none() && now.delivered == 1.0;
            if now.is_lost != before.is_lost {
                self.restart_station(station);
            } else if now != before {
                self.refresh(station);
            }
        }
    }

    /// Brings a station, and its place in the balancer, in line with its instance.
    pub(super) fn refresh(&mut self, index: u32) {
        let (rules, instance) = (self.rules_at(index), self.instances[index as usize]);
        let (station, conditions) = (&mut self.stations[index as usize], instance.conditions);
        // A worker that is taken away finishes its attempt first.
        station.workers = if instance.is_up() { rules.workers.saturating_add(conditions.added_workers) } else { 0 };
        station.slowdown = conditions.slowdown;
        station.errors =
            if conditions.fails_in.is_some() { 1.0 } else { 1.0 - conditions.spared * (1.0 - rules.errors) };
        let is_wanted = !instance.is_unready && !instance.is_retired && !self.backends[index].is_ejected;
        self.set_serving(index, is_wanted && (instance.is_up() || rules.consumer.is_some()));
        self.rouse(index);
    }

    /// The factor on the work of an instance that is still warming up.
    pub(super) fn coldness(&self, station: u32) -> f64 {
        let up_from = self.instances[station as usize].up_from;
        self.rules_at(station).warm_up.filter(|_| up_from > 0).map_or(1.0, |warm_up| {
            let left = 1.0 - seconds(self.now.saturating_sub(up_from)) / warm_up.lasts.as_secs();
            1.0 + (warm_up.by.get() - 1.0) * left.max(0.0)
        })
    }

    /// Restarts a service's instances, `batch` at a time with `pace` between.
    pub fn restart(&mut self, service: usize, batch: u64, pace: Ticks) {
        self.is_plain = false;
        for (turn, &station) in (0..).zip(&self.fleets[service].members) {
            self.arrivals.add(after(self.now, pace.saturating_mul(turn / batch)), Subject::Restart(station));
        }
    }

    /// The next request to reach a service crashes whichever instance works on it.
    pub fn poison(&mut self, service: usize) {
        self.is_plain = false;
        self.fleets[service].poison += 1;
    }

    pub(super) fn restart_station(&mut self, index: u32) {
        let (rules, instance) = (self.rules_at(index), &mut self.instances[index as usize]);
        (instance.is_starting, instance.is_unready, instance.up_from) =
            (true, false, after(self.now, rules.startup).max(1));
        instance.probes.iter_mut().for_each(Probing::forget);
        self.arrivals.add(instance.up_from, Subject::Started(index));
        let station = &mut self.stations[index as usize];
        (station.owed, station.paused_until) = (0, 0);
        station.seen.restarts += u64::from(!instance.conditions.is_lost);
        self.go_cold(index);
        self.refresh(index);
        self.effort += 1 + self.attempts.places() as u64 / 64;
        for id in 0..self.attempts.places() as u32 {
            // Each is looked at afresh, because ending one can end others.
            if self.attempts[id].station == index {
                self.crash(id);
            }
        }
    }

    pub(super) fn go_cold(&mut self, station: u32) {
        let is_local = |site: &u32| self.rules.calls[*site as usize].cache.as_ref().is_some_and(|own| own.cache.local);
        for site in self.rules_at(station).sites.clone().filter(is_local) {
            self.shelves[site as usize][self.instances[station as usize].number as usize].flush();
        }
    }

    fn crash(&mut self, id: u32) {
        let Attempt { station, stage, call, .. } = self.attempts[id];
        let rules = self.rules_at(station);
        match (stage, rules.consumer) {
            (Stage::Travelling(_) | Stage::Expelled(..), _) | (Stage::Queued { .. }, Some(_)) => {}
            (_, None) => {
                self.interrupt(rules, id);
                self.expel(id, Answer::Error);
            }
            (_, Some(consumer)) => {
                self.interrupt(rules, id);
                let (crashes, most) =
                    (self.calls[call].crashes, consumer.dead_letter_after.map_or(u64::MAX, |most| most.get()));
                if u64::from(crashes.unwrap_or(0)) >= most { self.expel(id, Answer::Final) } else { self.requeue(id) }
            }
        }
    }

    pub(super) fn started(&mut self, index: u32) {
        let instance = &mut self.instances[index as usize];
        if instance.up_from <= self.now {
            instance.is_starting = false;
            self.refresh(index);
        }
    }

    /// Whether the attempt's answer goes missing on its way back.
    pub(super) fn loses_answer(&mut self, station: u32) -> bool {
        self.dice.happens(1.0 - self.instances[station as usize].conditions.delivered)
    }
}
