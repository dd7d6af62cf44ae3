//! Clients: where load comes from, and whose success decides health.

use serde::{Deserialize, Serialize};

use super::{Call, is_default};
use crate::units::{Count, Probability, Rate, Seconds};

/// A source of requests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Client {
    pub(crate) load: Load,
    pub(crate) call: Call,
    #[serde(default = "nine_in_ten", skip_serializing_if = "is_nine_in_ten")]
    pub(crate) healthy: Probability,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) within: Option<Seconds>,
}

fn nine_in_ten() -> Probability {
    Probability::computed(0.9)
}

fn is_nine_in_ten(healthy: &Probability) -> bool {
    *healthy == nine_in_ten()
}

impl Client {
    /// A client that makes `call` for each request, and is healthy while 90% succeed.
    pub fn new(load: Load, call: Call) -> Self {
        Self { load, call, healthy: nine_in_ten(), within: None }
    }

    /// The success ratio that this client must see.
    pub fn healthy(self, healthy: Probability) -> Self {
        Self { healthy, ..self }
    }

    /// Counts a later answer as failed, though the client waited for it.
    pub fn within(self, time: Seconds) -> Self {
        Self { within: Some(time), ..self }
    }
}

/// How a client's requests arrive.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub enum Load {
    /// At random and independently, whatever happens to earlier ones.
    #[non_exhaustive]
    Poisson(Rate),
    /// Evenly spaced, as from a load generator.
    #[non_exhaustive]
    Paced(Rate),
    /// From users who each wait for an outcome, think, and ask again.
    #[non_exhaustive]
    Users {
        /// How many users there are.
        count: Count,
        /// The mean of the exponentially distributed pause between requests.
        think: Seconds,
    },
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
}
