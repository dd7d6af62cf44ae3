//! Clients: where load comes from, and whose success decides health.

use super::Call;
use crate::base::units::{Count, Factor, Probability, Rate, Seconds};

part! {
    /// A source of requests.
    Client {
        /// How its requests arrive.
        load: Load,
        /// The call that it makes for each.
        call: Call => &Call,
    } {
        /// The success ratio that this client must see.
        healthy(Probability): Probability = Probability::computed(crate::model::Client::USUALLY_HEALTHY),
        /// Counts a later answer as failed, though the client waited for it.
        within(Seconds): Option<Seconds> = None,
        /// The processes that share its load at random, each with a budget, breaker and bulkhead of its own.
        processes(u64): Count = Count::new(1),
        /// Its rank in a queue that is `by_priority`: the highest goes first. Zero by default.
        priority(u64): Count = Count::new(0),
    }
}

impl Client {
    /// The share of successes that a client needs unless it says otherwise.
    pub(crate) const USUALLY_HEALTHY: f64 = 0.9;

    /// A client that makes `call` for each request, and is healthy while 90% succeed.
    pub fn new(load: Load, call: Call) -> Self {
        Self::with_defaults(load, call)
    }
}

choice! {
    /// How a client's requests arrive.
    #[derive(Copy)]
    Load {
        /// At random and independently, whatever happens to earlier ones.
        #[non_exhaustive]
        Poisson(rate: Rate),
        /// Evenly spaced, as from a load generator.
        #[non_exhaustive]
        Paced(rate: Rate),
        /// From users who each wait for an outcome, think, and ask again.
        #[non_exhaustive]
        Users {
            /// How many users there are.
            count: Count,
            /// The mean of the exponentially distributed pause between requests.
            think: Seconds,
        },
        /// In bursts that come at random, each at one instant.
        #[non_exhaustive]
        Bursty {
            /// The mean rate of requests.
            rate: Rate,
            /// The mean of the geometrically distributed number in a burst.
            size: Factor,
        },
        /// On a schedule, as from cron.
        #[non_exhaustive]
        Periodic {
            /// The requests each time.
            count: Count,
            /// The period.
            every: Seconds,
            /// The time over which they start, at random.
            #[serde(default)]
            spread: Seconds,
        },
    }
}

impl Load {
    /// Requests at random, at this mean rate.
    pub fn poisson(rate: Rate) -> Self {
        Self::Poisson(rate)
    }

    /// Evenly spaced requests.
    pub fn paced(rate: Rate) -> Self {
        Self::Paced(rate)
    }

    /// A closed loop of `count` users with this mean pause between an outcome and the next request.
    pub fn users(count: u64, think: Seconds) -> Self {
        Self::Users { count: Count::new(count), think }
    }

    /// Bursts of `size` requests on average, at this mean rate of requests.
    pub fn bursty(rate: Rate, size: Factor) -> Self {
        Self::Bursty { rate, size }
    }

    /// `count` requests in each period, all within `spread` of its start.
    pub fn periodic(count: u64, every: Seconds, spread: Seconds) -> Self {
        Self::Periodic { count: Count::new(count), every, spread }
    }

    /// The mean requests a second. `None` for users, since that depends on how long they wait.
    pub fn get_rate(self) -> Option<Rate> {
        (!matches!(self, Self::Users { .. })).then(|| Rate::computed(self.rate(0.0)))
    }

    /// Whether requests come one by one, and not in batches.
    pub(crate) fn is_steady(self) -> bool {
        match self {
            Self::Poisson(_) | Self::Paced(_) | Self::Users { .. } => true,
            Self::Bursty { .. } | Self::Periodic { .. } => false,
        }
    }

    /// Of a schedule, in seconds.
    pub(crate) fn period(self) -> Option<f64> {
        if let Self::Periodic { every, .. } = self { Some(every.as_secs()) } else { None }
    }

    /// The requests a second if each takes `response_time`.
    pub(crate) fn rate(self, response_time: f64) -> f64 {
        match self {
            Self::Poisson(rate) | Self::Paced(rate) | Self::Bursty { rate, .. } => rate.as_per_second(),
            Self::Users { count, think } => count.as_f64() / (think.as_secs() + response_time).max(1e-12),
            Self::Periodic { count, every, .. } => count.as_f64() / every.as_secs(),
        }
    }
}

blanks!(Load = Self::Poisson(Rate::blank()));
