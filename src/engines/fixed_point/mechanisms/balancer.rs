//! How a balancer pools the instances.

use crate::model::{Balancer, Service};

/// A balancer that looks at the instances lets none idle while another has a queue, as if some of them shared one.
pub fn group(service: &Service) -> f64 {
    match service.balancer {
        Balancer::RoundRobin | Balancer::Random => 1.0,
        Balancer::TwoChoices => service.instances.as_f64().min(2.0),
        Balancer::LeastConnections => service.instances.as_f64(),
    }
}

/// The chance that two attempts meet the same queue.
pub fn same_queue(service: &Service) -> f64 {
    group(service) / service.instances.as_f64()
}
