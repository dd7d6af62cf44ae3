//! What the judge is given: a running system's counts, row by row.

use crate::engines::sim::{
    Engine, Requests, Served,
    clock::{Ticks, seconds},
};

/// What happened over some seconds.
#[derive(Clone, Debug, Default)]
pub(crate) struct Row {
    pub start: f64,
    pub end: f64,
    pub clients: Vec<Requests>,
    pub services: Vec<Served>,
    /// At its end: each client's requests that have not ended, and everything that the system still has to do.
    pub in_flight: Vec<u64>,
    pub backlog: u64,
}

/// Rows from time zero on, with no gaps.
#[derive(Clone, Debug)]
pub(crate) struct Timeline {
    rows: Vec<Row>,
    end: Ticks,
    /// The counts from time zero to `end`.
    clients: Vec<Requests>,
    services: Vec<Served>,
}

impl Timeline {
    /// If the engine has run already, all of that is the first row.
    pub fn new(engine: &Engine<'_>) -> Self {
        let clients = engine.requests().map(|_| Requests::default()).collect();
        let services = engine.served().map(|_| Served::default()).collect();
        let mut timeline = Self { rows: Vec::new(), end: 0, clients, services };
        timeline.look(engine);
        timeline
    }

    /// Ends a row at the engine's present time, if any has passed.
    pub fn look(&mut self, engine: &Engine<'_>) {
        if engine.now() == self.end {
            return;
        }
        let clients: Vec<Requests> = engine.requests().collect();
        let services: Vec<Served> = engine.served().collect();
        self.rows.push(Row {
            start: seconds(self.end),
            end: seconds(engine.now()),
            clients: clients.iter().zip(&self.clients).map(|(now, then)| now.since(*then)).collect(),
            services: services.iter().zip(&self.services).map(|(now, then)| now.since(*then)).collect(),
            in_flight: clients.iter().map(Requests::in_flight).collect(),
            backlog: engine.backlog(),
        });
        self.end = engine.now();
        self.clients = clients;
        self.services = services;
    }

    pub fn end(&self) -> Ticks {
        self.end
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// The rows that end after this many seconds.
    pub fn since(&self, time: f64) -> &[Row] {
        since(&self.rows, time)
    }

    /// The later half of those.
    pub fn later_half_since(&self, time: f64) -> &[Row] {
        later_half(self.since(time))
    }
}

pub(super) fn since(rows: &[Row], time: f64) -> &[Row] {
    /// A tick of the clock, which a sum of times can be off by.
    const ROUNDING: f64 = 1e-9;
    &rows[rows.partition_point(|row| row.end <= time + ROUNDING * time.max(1.0))..]
}

/// In seconds.
pub(super) fn length(rows: &[Row]) -> f64 {
    rows.first().zip(rows.last()).map_or(0.0, |(first, last)| last.end - first.start)
}

pub(super) fn later_half(rows: &[Row]) -> &[Row] {
    rows.first().map_or(rows, |first| since(rows, first.start + length(rows) / 2.0))
}

/// Cut into `count` parts with about as many rows each. `None` if there are fewer rows than that.
pub(super) fn parts(rows: &[Row], count: usize) -> Option<Vec<&[Row]>> {
    let cut = |part: usize| part * rows.len() / count;
    (rows.len() >= count).then(|| (0..count).map(|part| &rows[cut(part)..cut(part + 1)]).collect())
}

pub(super) fn requests(rows: &[Row], client: usize) -> Requests {
    rows.iter().map(|row| row.clients[client]).sum()
}

/// The counts only, since gauges do not add up over time.
pub(super) fn served(rows: &[Row], service: usize) -> Served {
    rows.iter().map(|row| row.services[service]).sum()
}
