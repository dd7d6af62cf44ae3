//! The things that can happen in a scenario.

use std::fmt;

use super::{Model, is_default};
use crate::base::{
    notation::tree::{Children, Composite, Node},
    units::{Count, Factor, Probability, Seconds},
};

/// The fields that many events have, as far as one has them.
#[derive(Default)]
struct Common<'a> {
    service: Option<&'a str>,
    client: Option<&'a str>,
    instances: Option<Count>,
    at: Seconds,
    lasts: Seconds,
}

/// Defines [`Event`], and finds those fields in each variant by their names.
macro_rules! events {
    (@note $found:ident service $value:ident) => { $found.service = Some($value) };
    (@note $found:ident client $value:ident) => { $found.client = $value.as_deref() };
    (@note $found:ident instances $value:ident) => { $found.instances = *$value };
    (@note $found:ident at $value:ident) => { $found.at = *$value };
    (@note $found:ident lasts $value:ident) => { $found.lasts = *$value };
    (@set at $value:ident $at:ident $lasts:ident) => { *$value = $at };
    (@set lasts $value:ident $at:ident $lasts:ident) => { *$value = $lasts };
    (@note $found:ident $other:ident $value:ident) => { _ = $value };
    (@set $other:ident $value:ident $at:ident $lasts:ident) => { _ = $value };
    ($($(#[$doc:meta])* $variant:ident { $($field:ident: $type:ty $(= $skipped:literal)?),* },)*) => {
        choice! {
            /// Something that happens at `at` and `lasts` for a while. With `instances`, to only the first so many of a service.
            Event {$(
                $(#[$doc])*
                #[non_exhaustive]
                $variant { $($(#[serde(default, skip_serializing_if = $skipped)])? $field: $type),* },
            )*}
        }

        impl Event {
            fn common(&self) -> Common<'_> {
                let mut found = Common::default();
                match self { $(Self::$variant { $($field),* } => { $(events!(@note found $field $field);)* })* }
                found
            }

            /// The same at another time and, unless it is over at once, for another.
            fn timed(mut self, at: Seconds, lasts: Seconds) -> Self {
                match &mut self { $(Self::$variant { $($field),* } => { $(events!(@set $field $field at lasts);)* })* }
                self
            }
        }
    };
}

// A field that is followed by the test for it may be left out.
events! {
    /// Work that starts at `service` in the window takes `by` times as long.
    Slow { service: String, instances: Option<Count> = "is_default", by: Factor, at: Seconds, lasts: Seconds },
    /// The rate of `client`, or of every client, is multiplied by `by`. Users think that much less.
    Load { client: Option<String> = "is_default", by: Factor, at: Seconds, lasts: Seconds },
    /// As `Load`, with a factor that moves evenly from `from`, or from 1, to `to`.
    Ramp { client: Option<String> = "is_default", from: Option<Factor> = "is_default", to: Factor, at: Seconds, lasts: Seconds },
    /// `client`, or every client, starts `count` further requests at one instant.
    Burst { client: Option<String> = "is_default", count: Count, at: Seconds },
    /// A further `ratio` of the attempts that finish their own work at `service` fail.
    Errors { service: String, instances: Option<Count> = "is_default", ratio: Probability, at: Seconds, lasts: Seconds },
    /// No worker of `service` makes progress.
    Pause { service: String, instances: Option<Count> = "is_default", at: Seconds, lasts: Seconds },
    /// Every attempt at `service` fails, and `takes` only this long to.
    FailFast { service: String, instances: Option<Count> = "is_default", takes: Seconds, at: Seconds, lasts: Seconds },
    /// A `ratio` of the answers of `service` never arrive, though it sees nothing wrong.
    LoseAnswers { service: String, instances: Option<Count> = "is_default", ratio: Probability, at: Seconds, lasts: Seconds },
    /// Instances of `service` are gone with all that was in them, and start again afterwards.
    Lose { service: String, instances: Option<Count> = "is_default", at: Seconds, lasts: Seconds },
    /// The instances of `service` restart: all at once, or a `batch` at a time, each when the last is up again.
    Restart { service: String, batch: Option<Count> = "is_default", at: Seconds },
    /// `service` has `count` more instances from now on, which start cold.
    AddInstances { service: String, count: Count, at: Seconds },
    /// Every cache in front of `service` is emptied.
    Flush { service: String, at: Seconds },
    /// The next request to reach `service` crashes whichever instance works on it, each time.
    Poison { service: String, at: Seconds },
    /// Only `share` of every client's requests, or users, are let in. The rest are not counted at all.
    Admit { share: Probability, at: Seconds, lasts: Seconds },
    /// No call retries.
    RetriesOff { at: Seconds, lasts: Seconds },
    /// Every attempt that is waiting at `service` is dropped.
    Purge { service: String, at: Seconds },
    /// `service` has `count` more workers.
    AddWorkers { service: String, count: Count, at: Seconds, lasts: Seconds },
    /// Each service that has `zones` loses the instances in one of them, which start again afterwards.
    LoseZone { at: Seconds, lasts: Seconds },
}

impl Event {
    /// Work that starts in the window takes `by` times as long.
    pub fn slow(service: impl Into<String>, by: Factor, at: Seconds, lasts: Seconds) -> Self {
        Self::Slow { service: service.into(), instances: None, by, at, lasts }
    }

    /// Every client's load is multiplied.
    pub fn load(by: Factor, at: Seconds, lasts: Seconds) -> Self {
        Self::Load { client: None, by, at, lasts }
    }

    /// One client's load is multiplied.
    pub fn client_load(client: impl Into<String>, by: Factor, at: Seconds, lasts: Seconds) -> Self {
        Self::Load { client: Some(client.into()), by, at, lasts }
    }

    /// The factor on every client's load moves evenly from one value to another.
    pub fn ramp(from: Factor, to: Factor, at: Seconds, lasts: Seconds) -> Self {
        Self::Ramp { client: None, from: Some(from), to, at, lasts }
    }

    /// Every client starts this many further requests at once.
    pub fn burst(count: u64, at: Seconds) -> Self {
        Self::Burst { client: None, count: Count::new(count), at }
    }

    /// A burst of errors.
    pub fn errors(service: impl Into<String>, ratio: Probability, at: Seconds, lasts: Seconds) -> Self {
        Self::Errors { service: service.into(), instances: None, ratio, at, lasts }
    }

    /// A stop-the-world pause.
    pub fn pause(service: impl Into<String>, at: Seconds, lasts: Seconds) -> Self {
        Self::Pause { service: service.into(), instances: None, at, lasts }
    }

    /// Every attempt fails in this time.
    pub fn fail_fast(service: impl Into<String>, takes: Seconds, at: Seconds, lasts: Seconds) -> Self {
        Self::FailFast { service: service.into(), instances: None, takes, at, lasts }
    }

    /// This share of the answers never arrive.
    pub fn lose_answers(service: impl Into<String>, ratio: Probability, at: Seconds, lasts: Seconds) -> Self {
        Self::LoseAnswers { service: service.into(), instances: None, ratio, at, lasts }
    }

    /// The instances are gone.
    pub fn lose(service: impl Into<String>, at: Seconds, lasts: Seconds) -> Self {
        Self::Lose { service: service.into(), instances: None, at, lasts }
    }

    /// One zone is gone, from every service that has zones.
    pub fn lose_zone(at: Seconds, lasts: Seconds) -> Self {
        Self::LoseZone { at, lasts }
    }

    /// The same for only the first `count` instances, or for a restart, that many at a time. Other events do not change.
    pub fn instances(mut self, count: u64) -> Self {
        if let Self::Slow { instances, .. }
        | Self::Errors { instances, .. }
        | Self::Pause { instances, .. }
        | Self::FailFast { instances, .. }
        | Self::LoseAnswers { instances, .. }
        | Self::Lose { instances, .. }
        | Self::Restart { batch: instances, .. } = &mut self
        {
            *instances = Some(Count::new(count));
        }
        self
    }

    /// Every instance restarts at once.
    pub fn restart(service: impl Into<String>, at: Seconds) -> Self {
        Self::Restart { service: service.into(), batch: None, at }
    }

    /// A service has more instances.
    pub fn add_instances(service: impl Into<String>, count: u64, at: Seconds) -> Self {
        Self::AddInstances { service: service.into(), count: Count::new(count), at }
    }

    /// The caches in front of a service are emptied.
    pub fn flush(service: impl Into<String>, at: Seconds) -> Self {
        Self::Flush { service: service.into(), at }
    }

    /// A request comes that crashes a service.
    pub fn poison(service: impl Into<String>, at: Seconds) -> Self {
        Self::Poison { service: service.into(), at }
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
        let Common { at, lasts, .. } = self.common();
        (at.as_secs(), at.as_secs() + lasts.as_secs())
    }

    pub(crate) fn service(&self) -> Option<&str> {
        self.common().service
    }

    /// When it is over in a model, in seconds. A restart is when the last instance is up again.
    pub(crate) fn over_in(&self, model: &Model) -> f64 {
        let restarted = self.service().and_then(|name| model.parts().services.get(name));
        match (self, restarted) {
            (Self::Restart { batch, at, .. }, Some(service)) => {
                let rounds = batch.map_or(1, |batch| service.instances.get().div_ceil(batch.get()));
                at.as_secs() + rounds as f64 * service.startup.as_secs()
            }
            _ => self.window().1,
        }
    }

    /// The same from `start` until `end`, in seconds.
    pub(crate) fn during(self, start: f64, end: f64) -> Self {
        // To the nanosecond, which is the simulator's tick, so that sums print without a tail of digits.
        let time = |seconds: f64| Seconds::computed((seconds * 1e9).round() / 1e9);
        self.timed(time(start), time(end - start))
    }

    /// The same for a system `factor` times as large.
    pub(crate) fn resized(mut self, factor: f64) -> Self {
        let resize = |count: Count| count.part(factor).max(Count::new(1));
        if let Self::Burst { count, .. } | Self::AddInstances { count, .. } | Self::AddWorkers { count, .. } = &mut self
        {
            *count = resize(*count);
        } else if let Self::Restart { batch, .. } = &mut self {
            *batch = batch.map(resize);
        }
        match self.limited_to() {
            Some(count) => self.instances(resize(count).get()),
            None => self,
        }
    }

    /// Whether it is something that an operator does to end an outage.
    pub(crate) fn is_remedy(&self) -> bool {
        use Event::{AddInstances, AddWorkers, Admit, Purge, RetriesOff};
        matches!(self, Admit { .. } | RetriesOff { .. } | Purge { .. } | AddWorkers { .. } | AddInstances { .. })
    }

    /// The same, lasting this share as long unless it is a remedy.
    pub(crate) fn shortened(self, share: f64) -> Self {
        let Common { at, lasts, .. } = self.common();
        if self.is_remedy() { self } else { self.timed(at, Seconds::computed(lasts.as_secs() * share)) }
    }

    /// How many instances it is limited to.
    pub(crate) fn limited_to(&self) -> Option<Count> {
        self.common().instances
    }

    pub(crate) fn client(&self) -> Option<&str> {
        self.common().client
    }
}

impl fmt::Display for Event {
    /// What happens and for how long, such as "db 10× slower for 1.4 s".
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.service().unwrap_or_default();
        let service = self.limited_to().map_or(name.to_owned(), |count| format!("{count} of {name}"));
        match self {
            Self::FailFast { takes, lasts, .. } => write!(f, "{service} failing in {takes} for {lasts}"),
            Self::LoseAnswers { ratio, lasts, .. } => {
                write!(f, "{ratio} of the answers from {service} lost for {lasts}")
            }
            Self::Lose { lasts, .. } => write!(f, "{service} gone for {lasts}"),
            Self::LoseZone { lasts, .. } => write!(f, "a zone gone for {lasts}"),
            Self::Restart { batch: Some(batch), .. } => write!(f, "a restart of {service}, {batch} at a time"),
            Self::Restart { batch: None, .. } => write!(f, "a restart of {service}"),
            Self::AddInstances { count, .. } => write!(f, "{count} more instances of {service}"),
            Self::Flush { .. } => write!(f, "a flush of the cache in front of {service}"),
            Self::Poison { .. } => write!(f, "a request that crashes {service}"),
            Self::Slow { by, lasts, .. } if by.get() < 1.0 => {
                write!(f, "{by}× the work at {service} for {lasts}")
            }
            Self::Slow { by, lasts, .. } => write!(f, "{service} {by}× slower for {lasts}"),
            Self::Load { client: Some(client), by, lasts, .. } => write!(f, "{by}× the load from {client} for {lasts}"),
            Self::Load { client: None, by, lasts, .. } => write!(f, "{by}× the load for {lasts}"),
            Self::Ramp { client, from, to, lasts, .. } => {
                let whose = client.as_ref().map_or(String::new(), |client| format!(" of {client}"));
                write!(
                    f,
                    "a ramp from {}× to {to}× the load{whose} over {lasts}",
                    from.unwrap_or(Factor::computed(1.0))
                )
            }
            Self::Burst { client: Some(client), count, .. } => write!(f, "{count} requests at once from {client}"),
            Self::Burst { client: None, count, .. } => write!(f, "{count} requests at once"),
            Self::Errors { ratio, lasts, .. } => write!(f, "{ratio} errors at {service} for {lasts}"),
            Self::Pause { lasts, .. } => write!(f, "{service} paused for {lasts}"),
            Self::Admit { share, lasts, .. } => write!(f, "{share} admitted for {lasts}"),
            Self::RetriesOff { lasts, .. } => write!(f, "retries off for {lasts}"),
            Self::Purge { .. } => write!(f, "the queue of {service} purged"),
            Self::AddWorkers { count, lasts, .. } => {
                write!(f, "{count} more workers at {service} for {lasts}")
            }
        }
    }
}

impl Composite for Vec<Event> {
    fn parts(&mut self) -> Children<'_> {
        self.iter_mut().enumerate().map(|(index, event)| (index.to_string(), event as &mut dyn Node)).collect()
    }
}
