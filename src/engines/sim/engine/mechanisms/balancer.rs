//! Which instance gets an attempt. Every choice takes the same time however many there are.

use crate::{engines::sim::engine::*, model::Balancer};

#[derive(Clone, Debug, Default)]
pub struct Balancers {
    /// By service.
    pools: Vec<Pool>,
    /// By station.
    backends: Store<Backend>,
}

/// The stations of a service that get attempts, as a list and by their number of connections.
#[derive(Clone, Debug)]
struct Pool {
    policy: Balancer,
    serving: Vec<u32>,
    by_connections: Vec<Line>,
    fewest: usize,
    turn: usize,
}

#[derive(Clone, Copy, Debug, Default)]
struct Backend {
    service: u32,
    /// Its place among those serving.
    position: Option<u32>,
    connections: u32,
    is_ranked: bool,
    /// The time for which callers have waited for it, summed.
    waited: f64,
}

/// The station that a call is waiting for, and since when.
#[derive(Clone, Copy, Debug)]
pub struct Connection(u32, Ticks);

impl Default for Connection {
    fn default() -> Self {
        Self(NONE, 0)
    }
}

impl Balancers {
    pub fn new(rules: &Rules) -> Self {
        let pool = |policy| Pool { policy, serving: Vec::new(), by_connections: Vec::new(), fewest: 0, turn: 0 };
        Self {
            pools: rules.services.iter().map(|service| pool(service.spec.balancer)).collect(),
            backends: Store::default(),
        }
    }

    pub fn add(&mut self, service: u32) {
        self.backends.insert(Backend { service, ..Backend::default() });
    }

    pub fn serving(&self, service: u32) -> &[u32] {
        &self.pools[service as usize].serving
    }

    /// `None` if no instance serves.
    #[inline(always)]
    fn pick(&mut self, service: u32, random: &mut Random) -> Option<u32> {
        let pool = &mut self.pools[service as usize];
        let count = pool.serving.len();
        let mut any = || pool.serving[random.below(count as u64) as usize];
        match pool.policy {
            _ if count <= 1 => pool.serving.first().copied(),
            Balancer::Random => Some(any()),
            Balancer::TwoChoices => {
                [any(), any()].into_iter().min_by_key(|&station| self.backends[station].connections)
            }
            Balancer::RoundRobin => {
                pool.turn = if pool.turn + 1 < count { pool.turn + 1 } else { 0 };
                Some(pool.serving[pool.turn])
            }
            Balancer::LeastConnections => {
                pool.fewest += pool.by_connections[pool.fewest..].iter().position(|line| line.first != NONE)?;
                Some(pool.by_connections[pool.fewest].first)
            }
        }
    }

    #[inline(always)]
    fn count_connection(&mut self, station: u32, change: i32) {
        let is_ranked = self.backends[station].is_ranked;
        self.rank(station, is_ranked.then_some(false));
        self.backends[station].connections = self.backends[station].connections.saturating_add_signed(change);
        self.rank(station, is_ranked.then_some(true));
    }

    /// Puts an instance in the line for its number of connections, or takes it out, or neither.
    #[inline(always)]
    fn rank(&mut self, station: u32, joins: Option<bool>) {
        let Some(joins) = joins else { return };
        let backend = &mut self.backends[station];
        let pool = &mut self.pools[backend.service as usize];
        let connections = backend.connections as usize;
        backend.is_ranked = joins;
        if joins {
            pool.by_connections.resize(pool.by_connections.len().max(connections + 1), Line::default());
            pool.fewest = pool.fewest.min(connections);
            self.backends.join(&mut pool.by_connections[connections], station);
        } else {
            self.backends.leave(&mut pool.by_connections[connections], station);
        }
    }
}

impl Engine<'_> {
    /// The station for a call's attempt, which is then counted as a connection. `NONE` if no instance serves.
    pub(in crate::engines::sim) fn connect(&mut self, id: u32, service: u32) -> u32 {
        let balancers = &mut self.state.mechanisms.balancer;
        let station =
            balancers.pick(service, &mut self.random).inspect(|&station| balancers.count_connection(station, 1));
        self.calls[id].connection = Connection(station.unwrap_or(NONE), self.now);
        station.inspect(|&station| self.note_sent(station)).unwrap_or(NONE)
    }

    /// One that serves, of the same service as `station`.
    pub(in crate::engines::sim) fn any_instance(&mut self, station: u32) -> u32 {
        let balancers = &self.state.mechanisms.balancer;
        let service = self.stations[station as usize].service;
        balancers
            .serving(service)
            .get(self.random.below(balancers.serving(service).len() as u64) as usize)
            .copied()
            .unwrap_or(station)
    }

    /// The caller has stopped waiting for its attempt, if it was.
    #[inline(always)]
    pub(in crate::engines::sim) fn disconnect(&mut self, id: u32, answer: Option<Answer>) {
        if let Connection(station, sent) = std::mem::take(&mut self.calls[id].connection)
            && station != NONE
        {
            self.state.mechanisms.balancer.count_connection(station, -1);
            self.state.mechanisms.balancer.backends[station].waited += (self.now - sent) as f64;
            if let Some(answer) = answer {
                self.note_outcome(station, answer);
            }
        }
    }

    pub(in crate::engines::sim) fn set_serving(&mut self, station: u32, serves: bool) {
        self.stations[station as usize].seen.serving = u64::from(serves);
        let balancers = &mut self.state.mechanisms.balancer;
        let Backend { service, position, .. } = balancers.backends[station];
        if serves && position.is_none() {
            balancers.backends[station].position = Some(balancers.serving(service).len() as u32);
            balancers.pools[service as usize].serving.push(station);
            balancers.rank(
                station,
                (balancers.pools[service as usize].policy == Balancer::LeastConnections).then_some(true),
            );
        } else if let Some(position) = position.filter(|_| !serves) {
            balancers.rank(station, balancers.backends[station].is_ranked.then_some(false));
            let serving = &mut balancers.pools[service as usize].serving;
            balancers.backends[serving[serving.len() - 1]].position = Some(position);
            balancers.backends[serving.swap_remove(position as usize)].position = None;
        }
    }

    /// For each instance of a service, what it has completed, and the seconds for which callers have waited for it.
    pub fn by_instance(&self, service: usize) -> impl Iterator<Item = (u64, f64)> {
        let waited = |station: u32| self.state.mechanisms.balancer.backends[station].waited / TICKS_PER_SECOND;
        self.members(service)
            .iter()
            .map(move |&station| (self.stations[station as usize].seen.completed, waited(station)))
    }
}
