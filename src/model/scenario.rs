//! Scenarios: what happens to the system, and when.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::units::{Count, Factor, Probability, Seconds};

/// A run that starts empty. Arrivals stop at its end, and work in flight then finishes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

    /// When the last event is over, in seconds.
    pub(crate) fn calm_from(&self) -> f64 {
        self.events.iter().map(|event| event.window().1).fold(0.0, f64::max)
    }

    /// What happens.
    pub fn events(&self) -> &[Event] {
        &self.events
    }
}

/// Something that happens at `at` and `lasts` for a while.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are described with their variants")]
pub enum Event {
    /// Work that starts at `service` in the window takes `by` times as long.
    #[non_exhaustive]
    Slow { service: String, by: Factor, at: Seconds, lasts: Seconds },
    /// The rate of `client`, or of every client, is multiplied by `by`. Users think that much less.
    #[non_exhaustive]
    Load {
        #[serde(default, skip_serializing_if = "is_default")]
        client: Option<String>,
        by: Factor,
        at: Seconds,
        lasts: Seconds,
    },
    /// `client`, or every client, starts `count` further requests at one instant.
    #[non_exhaustive]
    Burst {
        #[serde(default, skip_serializing_if = "is_default")]
        client: Option<String>,
        count: Count,
        at: Seconds,
    },
    /// A further `ratio` of the attempts that finish their own work at `service` fail.
    #[non_exhaustive]
    Errors { service: String, ratio: Probability, at: Seconds, lasts: Seconds },
    /// No worker of `service` makes progress.
    #[non_exhaustive]
    Pause { service: String, at: Seconds, lasts: Seconds },
    /// Only `share` of every client's requests, or users, are let in. The rest are not counted at all.
    #[non_exhaustive]
    Admit { share: Probability, at: Seconds, lasts: Seconds },
    /// No call retries.
    #[non_exhaustive]
    RetriesOff { at: Seconds, lasts: Seconds },
    /// Every attempt that is waiting at `service` is dropped.
    #[non_exhaustive]
    Purge { service: String, at: Seconds },
    /// `service` has `count` more workers.
    #[non_exhaustive]
    AddWorkers { service: String, count: Count, at: Seconds, lasts: Seconds },
}

impl Event {
    /// Work that starts in the window takes `by` times as long.
    pub fn slow(service: impl Into<String>, by: Factor, at: Seconds, lasts: Seconds) -> Self {
        Self::Slow { service: service.into(), by, at, lasts }
    }

    /// Every client's load is multiplied.
    pub fn load(by: Factor, at: Seconds, lasts: Seconds) -> Self {
        Self::Load { client: None, by, at, lasts }
    }

    /// One client's load is multiplied.
    pub fn client_load(client: impl Into<String>, by: Factor, at: Seconds, lasts: Seconds) -> Self {
        Self::Load { client: Some(client.into()), by, at, lasts }
    }

    /// Every client starts this many further requests at once.
    pub fn burst(count: u64, at: Seconds) -> Self {
        Self::Burst { client: None, count: Count::new(count), at }
    }

    /// A burst of errors.
    pub fn errors(service: impl Into<String>, ratio: Probability, at: Seconds, lasts: Seconds) -> Self {
        Self::Errors { service: service.into(), ratio, at, lasts }
    }

    /// A stop-the-world pause.
    pub fn pause(service: impl Into<String>, at: Seconds, lasts: Seconds) -> Self {
        Self::Pause { service: service.into(), at, lasts }
    }

    /// Only this share of the load is let in.
    pub fn admit(share: Probability, at: Seconds, lasts: Seconds) -> Self {
        Self::Admit { share, at, lasts }
    }

    /// No call retries.
    pub fn retries_off(at: Seconds, lasts: Seconds) -> Self {
        Self::RetriesOff { at, lasts }
    }

    /// A queue is emptied.
    pub fn purge(service: impl Into<String>, at: Seconds) -> Self {
        Self::Purge { service: service.into(), at }
    }

    /// A service has more workers.
    pub fn add_workers(service: impl Into<String>, count: u64, at: Seconds, lasts: Seconds) -> Self {
        Self::AddWorkers { service: service.into(), count: Count::new(count), at, lasts }
    }

    /// When it starts.
    pub fn at(&self) -> Seconds {
        Seconds::computed(self.window().0)
    }

    /// When it ends.
    pub fn until(&self) -> Seconds {
        Seconds::computed(self.window().1)
    }

    /// When the event starts and ends, in seconds.
    pub(crate) fn window(&self) -> (f64, f64) {
        match self {
            Self::Slow { at, lasts, .. }
            | Self::Load { at, lasts, .. }
            | Self::Errors { at, lasts, .. }
            | Self::Pause { at, lasts, .. }
            | Self::Admit { at, lasts, .. }
            | Self::RetriesOff { at, lasts }
            | Self::AddWorkers { at, lasts, .. } => (at.as_secs(), at.as_secs() + lasts.as_secs()),
            Self::Purge { at, .. } | Self::Burst { at, .. } => (at.as_secs(), at.as_secs()),
        }
    }

    pub(crate) fn service(&self) -> Option<&str> {
        match self {
            Self::Slow { service, .. }
            | Self::Errors { service, .. }
            | Self::Pause { service, .. }
            | Self::Purge { service, .. }
            | Self::AddWorkers { service, .. } => Some(service),
            Self::Load { .. } | Self::Burst { .. } | Self::Admit { .. } | Self::RetriesOff { .. } => None,
        }
    }

    pub(crate) fn client(&self) -> Option<&str> {
        if let Self::Load { client, .. } | Self::Burst { client, .. } = self { client.as_deref() } else { None }
    }
}

impl fmt::Display for Event {
    /// What happens and for how long, such as "db 10× slower for 1.4 s".
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Slow { service, by, lasts, .. } if by.get() < 1.0 => {
                write!(f, "{by}× the work at {service} for {lasts}")
            }
            Self::Slow { service, by, lasts, .. } => write!(f, "{service} {by}× slower for {lasts}"),
            Self::Load { client: Some(client), by, lasts, .. } => write!(f, "{by}× the load from {client} for {lasts}"),
            Self::Load { client: None, by, lasts, .. } => write!(f, "{by}× the load for {lasts}"),
            Self::Burst { client: Some(client), count, .. } => write!(f, "{count} requests at once from {client}"),
            Self::Burst { client: None, count, .. } => write!(f, "{count} requests at once"),
            Self::Errors { service, ratio, lasts, .. } => write!(f, "{ratio} errors at {service} for {lasts}"),
            Self::Pause { service, lasts, .. } => write!(f, "{service} paused for {lasts}"),
            Self::Admit { share, lasts, .. } => write!(f, "{share} admitted for {lasts}"),
            Self::RetriesOff { lasts, .. } => write!(f, "retries off for {lasts}"),
            Self::Purge { service, .. } => write!(f, "the queue of {service} purged"),
            Self::AddWorkers { service, count, lasts, .. } => {
                write!(f, "{count} more workers at {service} for {lasts}")
            }
        }
    }
}
