//! Copies of a model with one thing changed throughout. None can make it invalid, so none is checked again.

use super::{Load, Model};
use crate::units::{Count, Probability, Rate};

impl Model {
    /// With every client's rate, or number of users, multiplied.
    pub(crate) fn scaled(&self, scale: f64) -> Self {
        let mut model = self.clone();
        for client in model.parts.clients.values_mut() {
            match &mut client.load {
                Load::Poisson(rate) | Load::Paced(rate) => *rate = Rate::computed(rate.as_per_second() * scale),
                Load::Users { count, .. } => *count = Count::new((count.as_f64() * scale).ceil() as u64),
            }
        }
        model
    }

    /// With this further share of attempts failing at every service.
    pub(crate) fn with_more_errors(&self, share: f64) -> Self {
        let mut model = self.clone();
        for service in model.parts.services.values_mut() {
            service.errors = Probability::computed(1.0 - (1.0 - service.errors.get()) * (1.0 - share));
        }
        model
    }
}
