//! Some trouble to throw at a system.

use super::pace::tidy;
use crate::{
    Factor, Seconds,
    model::{Event, Scenario},
};

/// Some events, from time zero. They name their services, and so serve for any model that has those.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Trigger {
    events: Vec<Event>,
    /// In seconds.
    pub lasts: f64,
}

impl Trigger {
    /// Whatever times they have, the events all start now and last this long.
    pub fn new(events: impl IntoIterator<Item = Event>, lasts: f64) -> Self {
        Self::timed(events.into_iter().map(|event| event.during(0.0, lasts)).collect())
    }

    /// Events that keep their times from the first on.
    fn timed(events: Vec<Event>) -> Self {
        let first = events.iter().map(|event| event.window().0).fold(f64::INFINITY, f64::min);
        let events: Vec<Event> = events.into_iter().map(|event| retimed(event, |time| time - first)).collect();
        let lasts = events.iter().map(|event| event.window().1).fold(0.0, f64::max);
        Self { events, lasts }
    }

    /// The faults of a scenario, if they are all over before its end. One that stays is no trigger but another system.
    pub fn of_scenario(scenario: &Scenario) -> Option<Self> {
        let faults: Vec<Event> = scenario.events.iter().filter(|event| !event.is_remedy()).cloned().collect();
        (!faults.is_empty() && faults.iter().all(|event| event.until() < scenario.run)).then(|| Self::timed(faults))
    }

    /// All of these at once, for as long as the longest. `None` if there are none.
    pub fn together(triggers: Vec<Self>) -> Option<Self> {
        let lasts = triggers.iter().map(|trigger| trigger.lasts).reduce(f64::max)?;
        Some(Self::new(triggers.into_iter().flat_map(|trigger| trigger.events), lasts))
    }

    /// This one and the other, each with its own times.
    pub fn with(&self, other: &Self) -> Self {
        Self::timed([self.events.clone(), other.events.clone()].concat())
    }

    /// This one, and the other as it ends.
    pub fn then(&self, later: &Self) -> Self {
        self.then_after(0.0, later)
    }

    /// This one, and the other so many seconds after it has ended.
    pub fn then_after(&self, pause: f64, later: &Self) -> Self {
        Self::timed([self.events.clone(), later.events(self.lasts + pause)].concat())
    }

    /// The same while the load is `by` times as high, and for `after` seconds more.
    pub fn under_load(&self, by: f64, after: f64) -> Self {
        let surge = Event::load(Factor::computed(tidy(by)), Seconds::ZERO, Seconds::computed(tidy(self.lasts + after)));
        self.with(&Self::timed(vec![surge]))
    }

    /// The same, slower or quicker.
    pub fn lasting(&self, lasts: f64) -> Self {
        let factor = if self.lasts > 0.0 { lasts / self.lasts } else { 1.0 };
        Self::timed(self.events.iter().map(|event| retimed(event.clone(), |time| time * factor)).collect())
    }

    /// Each way to leave out one event, the last first. None if there is only one.
    pub fn simpler(&self) -> Vec<Self> {
        let without = |left_out: usize| {
            let mut events = self.events.clone();
            events.remove(left_out);
            Self::timed(events)
        };
        if self.events.len() > 1 { (0..self.events.len()).rev().map(without).collect() } else { Vec::new() }
    }

    /// The same for a system `factor` times as large.
    pub fn resized(&self, factor: f64) -> Self {
        Self { events: self.events.iter().map(|event| event.clone().resized(factor)).collect(), ..*self }
    }

    /// Starting `at` this many seconds.
    pub fn events(&self, at: f64) -> Vec<Event> {
        self.events.iter().map(|event| retimed(event.clone(), |time| at + time)).collect()
    }

    /// Such as "db 10× slower for 1.4 s".
    pub fn describe(&self) -> String {
        /// More events than this are only counted.
        const NAMED: usize = 3;
        let mut words = String::new();
        for (index, event) in self.events.iter().enumerate().take(NAMED) {
            if let Some(earlier) = index.checked_sub(1).map(|earlier| &self.events[earlier]) {
                words += if event.at() > earlier.at() { ", then " } else { ", with " };
            }
            words += &event.to_string();
        }
        match self.events.len().saturating_sub(NAMED) {
            0 => words,
            more => format!("{words} and {more} more"),
        }
    }
}

fn retimed(event: Event, to: impl Fn(f64) -> f64) -> Event {
    let (start, end) = event.window();
    event.during(to(start), to(end))
}
