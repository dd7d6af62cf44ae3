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
        let mut services = vec![(1.0, 1.0); parts.services.len()];
        for (start, end, event) in self.events.iter().filter(|&&(start, end, _)| (start..end).contains(&now)) {
            let service = event.service().and_then(|name| parts.services.get_index_of(name)).unwrap_or(0);
            match event {
                Event::Slow { by, .. } => services[service].0 = (services[service].0 * by.get()).min(LARGEST),
                Event::Errors { ratio, .. } => services[service].1 *= 1.0 - ratio.get(),
                Event::Pause { .. } if *start == now => engine.pause(service, *end),
                Event::Pause { .. } => {}
                Event::Load { client, by, .. } => {
                    let chosen = parts
                        .clients
                        .keys()
                        .zip(&mut loads)
                        .filter(|(name, _)| client.as_ref().is_none_or(|only| only == *name));
                    chosen.for_each(|(_, load)| *load = (*load * by.get()).min(LARGEST));
                }
            }
        }
        for (service, (slowdown, spared)) in services.into_iter().enumerate() {
            engine.set_slowdown(service, slowdown);
            engine.set_spared(service, spared);
        }
        loads.into_iter().enumerate().for_each(|(client, load)| engine.set_load(client, load));
    }
}
