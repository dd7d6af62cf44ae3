//! A scenario's events, played to a running system.

use super::{
    Limit,
    engine::{
        Engine,
        clock::{NEVER, Ticks, ticks},
    },
};
use crate::model::{Event, Model, Scenario};

#[derive(Clone, Debug)]
pub(crate) struct Script<'a> {
    model: &'a Model,
    events: Vec<(Ticks, Ticks, Event)>,
    arrivals_stop: Ticks,
    /// The moments still to come at which something starts or ends, the latest first.
    changes: Vec<Ticks>,
}

impl<'a> Script<'a> {
    pub fn new(model: &'a Model, scenario: &Scenario) -> Self {
        Self::with_events(model, &scenario.events, ticks(scenario.run.as_secs()))
    }

    /// Arrivals never stop.
    pub fn endless(model: &'a Model, events: &[Event]) -> Self {
        Self::with_events(model, events, NEVER)
    }

    fn with_events(model: &'a Model, events: &[Event], arrivals_stop: Ticks) -> Self {
        let timed = |event: &Event| (ticks(event.window().0), ticks(event.window().1), event.clone());
        let events: Vec<_> = events.iter().map(timed).collect();
        let mut changes: Vec<Ticks> =
            events.iter().flat_map(|&(start, end, _)| [start, end]).chain([arrivals_stop]).collect();
        changes.sort_unstable_by(|a, b| b.cmp(a));
        changes.dedup();
        Self { model, events, arrivals_stop, changes }
    }

    /// When the last event is over.
    pub fn calm_from(&self) -> Ticks {
        self.events.iter().map(|&(_, end, _)| end).max().unwrap_or(0)
    }

    /// Runs the system up to `end`, with each change made at its moment.
    pub fn play(&mut self, engine: &mut Engine<'_>, end: Ticks, most_effort: u64) -> Result<(), Limit> {
        while let Some(&change) = self.changes.last().filter(|&&change| change < end) {
            engine.run_until(change, most_effort)?;
            self.apply(engine, change);
            self.changes.pop();
        }
        engine.run_until(end, most_effort)
    }

    fn apply(&self, engine: &mut Engine<'_>, now: Ticks) {
        /// Overlapping factors must not multiply up to infinity, which times zero is no number.
        const LARGEST: f64 = 1e100;
        let parts = self.model.parts();
        let mut loads = vec![if now < self.arrivals_stop { 1.0 } else { 0.0 }; parts.clients.len()];
        let mut services = vec![Conditions { slowdown: 1.0, spared: 1.0, added_workers: 0 }; parts.services.len()];
        let (mut admitted, mut retries_are_off, mut purged, mut bursts) = (1.0, false, Vec::new(), Vec::new());
        for (start, end, event) in &self.events {
            let index = event.service().and_then(|name| parts.services.get_index_of(name)).unwrap_or(0);
            let service = &mut services[index];
            let chosen = || {
                (0..parts.clients.len())
                    .filter(|&client| event.client().is_none_or(|only| only == parts.clients.name(client)))
            };
            match event {
                Event::Purge { .. } if *start == now => purged.push(index),
                Event::Pause { .. } if *start == now => engine.pause(index, *end),
                Event::Burst { count, .. } if *start == now => {
                    bursts.extend(chosen().map(|client| (client, count.get())))
                }
                Event::Purge { .. } | Event::Pause { .. } | Event::Burst { .. } => {}
                _ if !(*start..*end).contains(&now) => {}
                Event::Slow { by, .. } => service.slowdown = (service.slowdown * by.get()).min(LARGEST),
                Event::Errors { ratio, .. } => service.spared *= 1.0 - ratio.get(),
                Event::AddWorkers { count, .. } => service.added_workers += count.get(),
                Event::Admit { share, .. } => admitted *= share.get(),
                Event::RetriesOff { .. } => retries_are_off = true,
                Event::Load { by, .. } => {
                    chosen().for_each(|client| loads[client] = (loads[client] * by.get()).min(LARGEST))
                }
            }
        }
        engine.set_retries_off(retries_are_off);
        for (client, load) in loads.into_iter().enumerate() {
            engine.set_load(client, load);
            engine.set_admitted(client, admitted);
        }
        for (index, service) in services.into_iter().enumerate() {
            engine.set_slowdown(index, service.slowdown);
            engine.set_spared(index, service.spared);
            engine.set_added_workers(index, service.added_workers);
        }
        purged.into_iter().for_each(|service| engine.purge(service));
        bursts.into_iter().for_each(|(client, count)| engine.burst(client, count));
    }
}

/// What the events in force do to one service.
#[derive(Clone, Copy)]
struct Conditions {
    slowdown: f64,
    spared: f64,
    added_workers: u64,
}
