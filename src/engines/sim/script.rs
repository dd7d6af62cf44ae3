//! A scenario's events, played to a running system.

use std::collections::BTreeMap;

use super::{
    Limit,
    effects::{Effect, Overlap},
    engine::{
        Engine,
        clock::{NEVER, Ticks, ticks},
    },
};
use crate::{
    Count, Factor,
    model::{Event, Model, Scenario},
};

#[derive(Clone, Debug)]
pub(crate) struct Script<'a> {
    model: &'a Model,
    /// Each with its end, and its place among those for the same target.
    events: Vec<(Ticks, Target, usize, Event)>,
    in_force: BTreeMap<Target, Overlap>,
    arrivals_stop: Ticks,
    /// The moments still to come, each with the events that start then, and those that end.
    changes: BTreeMap<Ticks, [Vec<usize>; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    Everyone,
    Client(usize),
    /// A service's first so many instances.
    Service(usize, u64),
}

impl<'a> Script<'a> {
    pub fn new(model: &'a Model, scenario: &Scenario) -> Self {
        Self::with_events(model, &scenario.events, ticks(scenario.run.as_secs()))
    }

    /// Arrivals never stop.
    pub fn endless(model: &'a Model, events: &[Event]) -> Self {
        Self::with_events(model, events, NEVER)
    }

    fn with_events(model: &'a Model, given: &[Event], arrivals_stop: Ticks) -> Self {
        let parts = model.parts();
        let mut events = Vec::new();
        let mut counts = BTreeMap::<Target, usize>::new();
        let mut changes = BTreeMap::from([(arrivals_stop, <[Vec<usize>; 2]>::default())]);
        for event in given.iter().flat_map(|event| steps(model, event)) {
            let instances = event.limited_to().map_or(u64::MAX, Count::get);
            let target = match (event.service(), event.client()) {
                (Some(name), _) => parts.services.get_index_of(name).map(|service| Target::Service(service, instances)),
                (_, Some(name)) => parts.clients.get_index_of(name).map(Target::Client),
                (None, None) => Some(Target::Everyone),
            };
            let (Some(target), end) = (target, ticks(event.over_in(model))) else { continue };
            changes.entry(ticks(event.window().0)).or_default()[0].push(events.len());
            changes.entry(end).or_default()[1].push(events.len());
            let count = counts.entry(target).or_default();
            events.push((end, target, std::mem::replace(count, *count + 1), event));
        }
        let in_force = counts.into_iter().map(|(target, count)| (target, Overlap::new(count))).collect();
        Self { model, events, in_force, arrivals_stop, changes }
    }

    /// When the last event is over.
    pub fn calm_from(&self) -> Ticks {
        self.events.iter().map(|&(end, ..)| end).max().unwrap_or(0)
    }

    /// Runs the system up to `end`, with each change made at its moment.
    pub fn play(&mut self, engine: &mut Engine<'_>, end: Ticks, most_effort: u64) -> Result<(), Limit> {
        while let Some(change) = self.changes.first_entry().filter(|change| *change.key() < end) {
            engine.run_until(*change.key(), most_effort)?;
            let (now, [starting, ending]) = change.remove_entry();
            for &event in &starting {
                self.set_effect(event, Effect::of(&self.events[event].3));
            }
            for &event in &ending {
                self.set_effect(event, Effect::default());
            }
            self.impose(engine, now);
            for &event in &starting {
                self.start(engine, event);
            }
        }
        engine.run_until(end, most_effort)
    }

    fn set_effect(&mut self, event: usize, effect: Effect) {
        let (_, target, place, _) = self.events[event];
        self.in_force.entry(target).and_modify(|overlap| overlap.set(place, effect));
    }

    /// Brings every client and every instance in line with the events in force.
    fn impose(&self, engine: &mut Engine<'_>, now: Ticks) {
        let on = |from: Target, to: Target| {
            self.in_force.range(from..=to).map(|(_, overlap)| overlap.all()).fold(Effect::default(), Effect::and)
        };
        let everyone = on(Target::Everyone, Target::Everyone);
        engine.set_retries_off(everyone.retries_off);
        for client in 0..self.model.parts().clients.len() {
            let Effect { load, admitted, .. } = everyone.and(on(Target::Client(client), Target::Client(client)));
            engine.set_load(client, if now < self.arrivals_stop { load } else { 0.0 });
            engine.set_admitted(client, admitted);
        }
        for service in 0..self.model.parts().services.len() {
            let at =
                |number: u64| on(Target::Service(service, number + 1), Target::Service(service, u64::MAX)).conditions;
            engine.set_conditions(service, at(u64::MAX - 1), at);
        }
    }

    /// Does what an event does at once.
    fn start(&self, engine: &mut Engine<'_>, event: usize) {
        match self.events[event] {
            (end, Target::Service(service, instances), _, ref event) => match event {
                Event::Pause { .. } => engine.pause(service, instances, end),
                Event::Purge { .. } => engine.purge(service),
                Event::Flush { .. } => engine.flush(service),
                Event::Poison { .. } => engine.poison(service),
                Event::AddInstances { count, .. } => engine.add_instances(service, count.get()),
                Event::Restart { batch, .. } => engine.restart(service, batch.map_or(u64::MAX, Count::get)),
                _ => {}
            },
            (_, target, _, Event::Burst { count, .. }) => {
                let clients = 0..self.model.parts().clients.len();
                let targeted = clients.filter(|&client| [Target::Everyone, Target::Client(client)].contains(&target));
                for client in targeted {
                    engine.burst(client, count.get());
                }
            }
            _ => {}
        }
    }
}

/// A ramp as steps of load, each at the height of its middle, so that they send as many requests. A zone as the loss of
/// each service's instances in it. Any other event as it is.
fn steps(model: &Model, event: &Event) -> Vec<Event> {
    const STEPS: u32 = 100;
    if let &Event::LoseZone { at, lasts } = event {
        let services = model.parts().services.iter();
        return services
            .filter_map(|(name, spec)| Some(Event::lose(name, at, lasts).instances(spec.in_one_zone()?)))
            .collect();
    }
    let Event::Ramp { client, from, to, at, lasts } = event else { return vec![event.clone()] };
    let from = from.map_or(1.0, Factor::get);
    let time = |step: u32| at.as_secs() + lasts.as_secs() * f64::from(step) / f64::from(STEPS);
    let step = |step: u32| {
        let by = Factor::computed(from + (to.get() - from) / f64::from(STEPS) * (f64::from(step) + 0.5));
        Event::Load { client: client.clone(), by, at: *at, lasts: *lasts }.during(time(step), time(step + 1))
    };
    (0..STEPS).map(step).collect()
}
