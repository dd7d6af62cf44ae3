//! What clients and services count.

use std::iter::Sum;

use serde::{Serialize, Serializer};
use serde_json::json;

use super::clock::seconds;
use crate::{Seconds, base::json::AsNumber};

/// Defines counters that can be added up, and told apart between two moments. Gauges keep their later value.
macro_rules! counts {
    ($(#[$about:meta])* $name:ident {
        $($(#[$doc:meta])* $counter:ident,)*
    } gauges {
        $($(#[$gauge_doc:meta])* $gauge:ident,)*
    } $(private { $private:ident })?) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        pub struct $name { $(pub(crate) $counter: u64,)* $(pub(crate) $gauge: u64,)* $(pub(crate) $private: u64)? }

        impl $name {
            $($(#[$doc])* pub fn $counter(&self) -> u64 { self.$counter })*
            $($(#[$gauge_doc])* pub fn $gauge(&self) -> u64 { self.$gauge })*

            pub(crate) fn since(self, earlier: Self) -> Self {
                Self { $($counter: self.$counter - earlier.$counter,)* $($gauge: self.$gauge,)* $($private: self.$private)? }
            }
        }

        impl Sum for $name {
            fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
                let add = |a: Self, b: Self| Self { $($counter: a.$counter + b.$counter,)* $($gauge: a.$gauge + b.$gauge,)* $($private: a.$private.max(b.$private))? };
                parts.fold(Self::default(), add)
            }
        }
    };
}

counts! {
    /// What clients saw over some time. Each thing is counted when it happens.
    Requests {
        /// New requests.
        requests,
        /// Attempts sent, first tries and retries alike.
        attempts,
        /// The attempts that were retries.
        retries,
        /// Requests that got a good answer in time.
        succeeded,
        /// Those of them that a fallback answered. They do not count towards health.
        degraded,
        /// Requests that failed after any retries, or were answered later than `within`.
        failed,
    } gauges {}
}

counts! {
    /// What a service did over some time. Each attempt is in the end completed, rejected, dropped or cancelled.
    Served {
        /// Attempts that arrived, and messages that were delivered again.
        attempts,
        /// Those of them that were retries by the direct caller.
        retries,
        /// Attempts that ran to their end: the throughput that the service's own dashboard shows.
        completed,
        /// Completed attempts whose caller had left.
        wasted,
        /// Completed attempts that gave a waiting caller an error.
        errored,
        /// Completed attempts whose answer went missing, though the service saw nothing wrong.
        lost,
        /// Attempts that met a full queue, or that `admission` refused.
        rejected,
        /// Attempts that were dropped from the queue: for `min_time_left` or `max_wait`, for a higher priority, purged, or lost in a crash.
        dropped,
        /// Attempts that stopped when their caller left, or when another copy of their message was done.
        cancelled,
        /// Calls whose work was done more than once, which matters if it is not idempotent.
        repeated,
        /// Attempts that were never sent, because the caller's breaker or bulkhead refused them.
        blocked,
        /// Attempts that an open breaker or the admission controller refused.
        tripped,
        /// The times that a caller's breaker opened, or the controller began to protect.
        trips,
        /// Retries that a caller's budget refused.
        over_budget,
        /// Messages that its broker delivered again while a worker still had them.
        redelivered,
        /// The times that a batch outlasted the poll limit.
        rebalances,
        /// The times that its leader was replaced.
        elections,
        /// Calls that a cache in front of it answered.
        cached,
        /// Restarts of its instances.
        restarts,
        /// Their ejections from the balancer.
        ejections,
        /// The probes that they failed.
        probes_failed,
    } gauges {
        /// Attempts waiting at the end of the time.
        queued,
        /// Workers in use at the end of the time.
        busy,
        /// Instances that got attempts at the end of the time.
        serving,
    } private { lag_ticks }
}

impl Serialize for Requests {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = json!({
            "requests": self.requests(),
            "attempts": self.attempts(),
            "retries": self.retries(),
            "succeeded": self.succeeded(),
            "degraded": self.degraded(),
            "failed": self.failed(),
        });
        object.serialize(serializer)
    }
}

impl Serialize for Served {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = json!({
            "attempts": self.attempts(),
            "retries": self.retries(),
            "completed": self.completed(),
            "useful": self.useful(),
            "wasted": self.wasted(),
            "errored": self.errored(),
            "rejected": self.rejected(),
            "dropped": self.dropped(),
            "cancelled": self.cancelled(),
            "repeated": self.repeated(),
            "blocked": self.blocked(),
            "tripped": self.tripped(),
            "trips": self.trips(),
            "over_budget": self.over_budget(),
            "redelivered": self.redelivered(),
            "rebalances": self.rebalances(),
            "elections": self.elections(),
            "lost": self.lost(),
            "cached": self.cached(),
            "restarts": self.restarts(),
            "ejections": self.ejections(),
            "probes_failed": self.probes_failed(),
            "serving": self.serving(),
            "lag_s": self.lag().as_number(),
            "queued": self.queued(),
            "busy": self.busy(),
        });
        object.serialize(serializer)
    }
}

impl Requests {
    /// Of counts from the start, the requests that have not ended.
    pub(crate) fn in_flight(&self) -> u64 {
        self.requests - self.ended()
    }

    /// The requests that count against health.
    pub(crate) fn unserved(&self) -> u64 {
        self.failed + self.degraded
    }

    /// The failures beyond those that a client may have if this share must succeed. Not above zero if it is healthy.
    pub(crate) fn excess_failures(&self, healthy: f64) -> f64 {
        healthy * self.ended() as f64 - (self.succeeded - self.degraded) as f64 - 1e-9
    }

    /// Whether those are more than three deviations, and so no bad luck of a healthy client.
    pub(crate) fn fails_beyond_chance(&self, healthy: f64) -> bool {
        let deviation = (self.ended() as f64 * healthy * (1.0 - healthy)).sqrt();
        self.excess_failures(healthy) > 3.0 * deviation + f64::from(healthy < 1.0)
    }

    pub(crate) fn ended(&self) -> u64 {
        self.succeeded + self.failed
    }
}

impl Served {
    /// How long the oldest waiting attempt had waited at the end of the time: a consumer's lag.
    pub fn lag(&self) -> Seconds {
        Seconds::computed(seconds(self.lag_ticks))
    }

    /// Whether breakers or the controller refuse more than the odd attempt. One that keeps doing so has not settled,
    /// even if retries and fallbacks hide that from the clients.
    pub(crate) fn is_tripping(&self) -> bool {
        self.tripped * 100 > self.attempts + self.blocked
    }

    /// The times that an instance stopped serving for a while, and began again.
    pub(crate) fn outages(&self) -> u64 {
        self.restarts + self.elections + self.rebalances
    }

    /// Completed attempts that gave a waiting caller a good answer: the goodput.
    pub fn useful(&self) -> u64 {
        self.completed - self.wasted - self.errored - self.lost
    }
}
