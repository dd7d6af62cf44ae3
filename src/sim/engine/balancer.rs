//! Which instance gets an attempt. Every choice takes the same time however many there are.

use super::{
    Answer, Engine,
    agenda::Subject,
    clock::{Ticks, after, ticks},
    store::{Line, NONE},
};
use crate::model::Balancer;

/// One service's instances.
#[derive(Clone, Debug, Default)]
pub(super) struct Fleet {
    /// Their stations, in the order in which they were made.
    pub members: Vec<u32>,
    /// Those that get attempts, as a list and by their number of connections.
    serving: Vec<u32>,
    by_connections: Vec<Line>,
    fewest: usize,
    turn: usize,
    ejected: u64,
    /// Requests that are still to be poisoned.
    pub poison: u64,
    pub scaling: super::scaling::Scaling,
}

/// An instance as the balancer sees it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Backend {
    /// Its place among those serving.
    position: Option<u32>,
    connections: u32,
    /// The time for which callers have waited for it, summed.
    pub waited: f64,
    failures_in_a_row: u64,
    ejections: u64,
    pub is_ejected: bool,
}

impl Fleet {
    pub fn serving(&self) -> &[u32] {
        &self.serving
    }
}

impl<const FULL: bool> Engine<'_, FULL> {
    /// The station for an attempt, which is then counted as a connection. `NONE` if no instance serves.
    pub(super) fn connect(&mut self, service: u32) -> u32 {
        let fleet = &mut self.fleets[service as usize];
        let count = fleet.serving.len();
        let mut any = || fleet.serving[self.dice.below(count as u64) as usize];
        let station = match self.rules.services[service as usize].balancer {
            _ if count <= 1 => *fleet.serving.first().unwrap_or(&NONE),
            Balancer::Random => any(),
            Balancer::TwoChoices => {
                [any(), any()].into_iter().min_by_key(|&station| self.backends[station].connections).unwrap_or(NONE)
            }
            Balancer::RoundRobin => {
                fleet.turn = if fleet.turn + 1 < count { fleet.turn + 1 } else { 0 };
                fleet.serving[fleet.turn]
            }
            Balancer::LeastConnections => {
                while fleet.by_connections[fleet.fewest].first == NONE {
                    fleet.fewest += 1;
                }
                fleet.by_connections[fleet.fewest].first
            }
        };
        if station != NONE {
            self.count_connection(station, 1);
        }
        station
    }

    /// The caller has stopped waiting for the attempt that it sent at `sent`.
    pub(super) fn disconnect(&mut self, station: u32, sent: Ticks, answer: Option<Answer>) {
        self.count_connection(station, -1);
        self.backends[station].waited += (self.now - sent) as f64;
        let (Some(ejection), Some(answer)) = (self.rules_at(station).ejection, answer) else { return };
        let (backend, service) = (&mut self.backends[station], self.stations[station as usize].service);
        backend.failures_in_a_row = if answer.is_good() { 0 } else { backend.failures_in_a_row + 1 };
        backend.ejections *= u64::from(!answer.is_good() || backend.is_ejected);
        let fleet = &mut self.fleets[service as usize];
        let most = (ejection.most.get() * (fleet.serving.len() as u64 + fleet.ejected) as f64 + 1e-9).max(1.0) as u64;
        if backend.failures_in_a_row >= ejection.after.get()
            && backend.position.is_some()
            && fleet.ejected < most
            && fleet.serving.len() > 1
        {
            (backend.is_ejected, backend.ejections, fleet.ejected) =
                (true, (backend.ejections + 1).min(10), fleet.ejected + 1);
            let back = after(self.now, ticks(ejection.lasts.as_secs() * backend.ejections as f64));
            self.arrivals.add(back, Subject::Readmit(station));
            self.stations[station as usize].seen.ejections += 1;
            self.refresh(station);
        }
    }

    pub(super) fn readmit(&mut self, station: u32) {
        self.fleets[self.stations[station as usize].service as usize].ejected -= 1;
        (self.backends[station].is_ejected, self.backends[station].failures_in_a_row) = (false, 0);
        self.refresh(station);
    }

    fn count_connection(&mut self, station: u32, change: i32) {
        let is_ranked =
            self.rules_at(station).balancer == Balancer::LeastConnections && self.backends[station].position.is_some();
        if is_ranked {
            self.rank(station, false);
        }
        self.backends[station].connections = self.backends[station].connections.saturating_add_signed(change);
        if is_ranked {
            self.rank(station, true);
        }
    }

    /// Puts an instance in the line for its number of connections, or takes it out.
    fn rank(&mut self, station: u32, joins: bool) {
        let fleet = &mut self.fleets[self.stations[station as usize].service as usize];
        let connections = self.backends[station].connections as usize;
        if joins {
            fleet.by_connections.resize(fleet.by_connections.len().max(connections + 1), Line::EMPTY);
            fleet.fewest = fleet.fewest.min(connections);
            self.backends.join(&mut fleet.by_connections[connections], station);
        } else {
            self.backends.leave(&mut fleet.by_connections[connections], station);
        }
    }

    pub(super) fn set_serving(&mut self, station: u32, serves: bool) {
        let fleet = &mut self.fleets[self.stations[station as usize].service as usize];
        match (self.backends[station].position, serves) {
            (None, true) => {
                self.backends[station].position = Some(fleet.serving.len() as u32);
                fleet.serving.push(station);
            }
            (Some(position), false) => {
                self.backends[fleet.serving[fleet.serving.len() - 1]].position = Some(position);
                self.backends[station].position = None;
                fleet.serving.swap_remove(position as usize);
            }
            _ => return,
        }
        self.stations[station as usize].seen.serving = u64::from(serves);
        if self.rules_at(station).balancer == Balancer::LeastConnections {
            self.rank(station, serves);
        }
    }
}
