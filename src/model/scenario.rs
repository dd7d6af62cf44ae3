//! Scenarios: what happens to the system, and when.

use serde::{Deserialize, Serialize};

use super::Event;
use crate::base::{
    notation::tree::{Children, Composite},
    units::Seconds,
};

/// A run that starts empty. Arrivals stop at its end, and work in flight then finishes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Scenario {
    pub(crate) run: Seconds,
    #[serde(default)]
    pub(crate) events: Vec<Event>,
}

impl Scenario {
    /// A run of this length in which nothing unusual happens.
    pub fn new(run: Seconds) -> Self {
        Self { run, events: Vec::new() }
    }

    /// Adds an event. The factors of overlapping events multiply.
    pub fn event(mut self, event: Event) -> Self {
        self.events.push(event);
        self
    }

    /// When arrivals stop.
    pub fn run(&self) -> Seconds {
        self.run
    }

    /// What happens.
    pub fn events(&self) -> &[Event] {
        &self.events
    }
}

impl Composite for Scenario {
    fn parts(&mut self) -> Children<'_> {
        let Self { run, events } = self;
        named!(run, events)
    }
}
