//! The states that a trial can start from.

use crate::model::{Model, WorstState};

/// A state to start from. It names its services, and so serves for any model that has them, at any load.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Start {
    At(String, WorstState),
    /// A service holds `each` requests of one client for every worker. A pause lets them gather behind a slower service,
    /// but it also fills the queue with the others, so both ways are tried.
    OneKind {
        service: String,
        client: String,
        each: f64,
        is_paused: bool,
    },
    /// As many instances of a `pool` as fit have a backlog, and hold the places of the service that it calls.
    Hoarded {
        service: String,
        pool: String,
    },
    /// A service has been ten times slower for a minute.
    BadMinute(String),
    /// The queues of all these are full together.
    AllFull(Vec<String>),
    /// Far too much load has come, and ended at once.
    Surge,
    /// The same has eased off. A sudden end can burn the retries on instant rejections, and let a deep chain off.
    EasingSurge,
    /// A client has sent all that it can at one time.
    Batch(String),
    /// The clients that seldom come have come. This takes several runs, and so has no one trigger.
    Visits,
    Scenario(String),
}

impl Start {
    /// The service that is in trouble, if it is one.
    pub fn service(&self) -> Option<&str> {
        match self {
            Self::At(service, _)
            | Self::OneKind { service, .. }
            | Self::Hoarded { service, .. }
            | Self::BadMinute(service) => Some(service),
            Self::AllFull(_) | Self::Surge | Self::EasingSurge | Self::Batch(_) | Self::Visits | Self::Scenario(_) => {
                None
            }
        }
    }

    /// Its place in a model that has it.
    pub fn service_in(&self, model: &Model) -> Option<usize> {
        model.parts().services.get_index_of(self.service()?)
    }

    /// Whether it is one of those that most often set the exit load.
    pub fn is_foremost(&self) -> bool {
        use WorstState::{FullQueue, OutOfStep, RetriesPiledUp, Waiting};
        matches!(
            self,
            Self::At(_, FullQueue | Waiting(_) | OutOfStep(_) | RetriesPiledUp(_))
                | Self::Hoarded { .. }
                | Self::AllFull(_)
                | Self::Surge
        )
    }

    /// Whether the length of its trigger is what it is about, and so is not varied from run to run.
    pub fn has_set_length(&self) -> bool {
        matches!(self, Self::BadMinute(_) | Self::Scenario(_))
    }
}
