//! Copies of a model with one thing changed throughout. None can make it invalid, so none is checked again.

use std::borrow::Cow;

use super::{Load, Model};
use crate::base::units::{Count, Probability, Rate};

impl Model {
    /// With every client's rate, or number of users, multiplied.
    pub(crate) fn scaled(&self, scale: f64) -> Self {
        let mut model = self.clone();
        for client in model.parts.clients.values_mut() {
            match &mut client.load {
                Load::Poisson(rate) | Load::Paced(rate) | Load::Bursty { rate, .. } => {
                    *rate = Rate::computed(rate.as_per_second() * scale);
                }
                Load::Users { count, .. } | Load::Periodic { count, .. } => {
                    *count = Count::new((count.as_f64() * scale).ceil() as u64);
                }
            }
        }
        model
    }

    /// As it is when every cache is cold.
    pub(crate) fn without_caches(&self) -> Cow<'_, Self> {
        let mut model = Cow::Borrowed(self);
        if self.calls().any(|call| call.cache.is_some()) {
            let parts = &mut model.to_mut().parts;
            let inner = parts.services.values_mut().flat_map(|service| &mut service.calls);
            for call in inner.chain(parts.clients.values_mut().map(|client| &mut client.call)) {
                call.cache = None;
            }
        }
        model
    }

    /// With so many fewer instances of a service. `None` if that leaves none.
    pub(crate) fn without_instances(&self, service: &str, lost: u64) -> Option<Self> {
        let mut model = self.clone();
        let service = model.parts.services.get_mut(service)?;
        service.instances = Count::new(service.instances.get().checked_sub(lost).filter(|&left| left > 0)?);
        Some(model)
    }

    /// With one zone lost. The error is a service that has nothing left.
    pub(crate) fn without_a_zone(&self) -> Result<Self, &str> {
        let mut model = self.clone();
        for (index, service) in model.parts.services.values_mut().enumerate() {
            let left = service.instances.get() - service.in_one_zone().unwrap_or(0);
            service.instances = Count::new(Some(left).filter(|&left| left > 0).ok_or(self.service_name(index))?);
        }
        Ok(model)
    }

    /// With this one requirement.
    pub(crate) fn held_to(&self, requirement: super::Requirement) -> Self {
        let mut model = self.clone();
        model.parts.require = vec![requirement];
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
