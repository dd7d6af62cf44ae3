//! The questions that every mechanism answers, so that no analysis needs a list of them.

use super::{Call, Model, Service, WorstState, path, validate::at::At};
use crate::{Count, Error};

/// The answers of one mechanism, for the service or the call `T` that may have it.
pub(crate) struct Mechanism<T> {
    /// Refuses values that make no sense.
    pub(super) validate: fn(&At, &T) -> Result<(), Error>,
    /// Each setting that the proofs do not follow: whether it is used, its path, and the analysis that does.
    pub(super) needs: fn(&T) -> Vec<(bool, &'static str, Analysis)>,
    /// Whether it can refuse or answer with no time passing, so that a caller who never pauses would loop.
    pub(super) answers_at_once: fn(&T) -> bool,
    /// Whether it can harm a service in a way that the worst case in `reduce::bounds` leaves out. No bound then sets that
    /// service aside, so yes is the safe answer.
    pub escapes_bounds: fn(&T) -> bool,
    /// The seconds that it takes to come round. A trial lasts several times the longest.
    pub cycle_time: fn(&T) -> f64,
    /// The worst states that it can be left in. `check` starts from each, so none is tried unless it is named here.
    pub worst_states: fn(&T) -> Vec<WorstState>,
    /// Scales its sizes and rates for a smaller copy of the system.
    pub thin: fn(&mut T, Share),
}

/// The strongest analysis that can take a setting into account, the strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Analysis {
    /// The bounds that prove a whole box of values, and so the solver too.
    Bounds,
    Solver,
    /// The solver has its steady state, but more roughly, so a whole check measures the thresholds in the simulator.
    Estimate,
    /// It switches. The solver can only say what the system does as long as it does not.
    AtRest,
    /// It has no steady state that the solver could find honestly, since it depends on who came when.
    Simulation,
}

/// What a smaller copy keeps.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    /// Of a service's instances, or of all the load of a caller.
    pub whole: f64,
    /// Of one instance or process.
    pub each: f64,
}

impl Share {
    /// Of a count that evens out chance, which a small one could not.
    pub fn of_reserve(self, count: Count) -> Count {
        count.part(self.each).max(count.min(Count::new(10)))
    }
}

impl Model {
    /// The strongest analysis that takes in the whole model.
    pub(crate) fn analysis(&self) -> Analysis {
        let of_services = self
            .parts
            .services
            .values()
            .flat_map(|spec| Service::MECHANISMS.iter().flat_map(move |mechanism| (mechanism.needs)(spec)));
        let of_calls =
            self.calls().flat_map(|call| Call::MECHANISMS.iter().flat_map(move |mechanism| (mechanism.needs)(call)));
        let used = of_services.chain(of_calls).filter(|(is_used, ..)| *is_used).map(|(.., analysis)| analysis);
        // The solver takes all instances of a pool, and all callers of a service, to fare alike.
        let can_be_hoarded = (0..self.parts.services.len()).any(|service| !self.hoarders(service).is_empty());
        let used = used.chain(can_be_hoarded.then_some(Analysis::AtRest));
        // A pool that is called back can deadlock, which is no steady state.
        let is_steady = self.parts.clients.values().all(|client| client.load.is_steady()) && !self.graph.has_loops;
        if is_steady { used.max().unwrap_or(Analysis::Bounds) } else { Analysis::Simulation }
    }

    /// The path of each setting that switches, and the service whose trouble makes it.
    pub(crate) fn switches(&self) -> Vec<(String, usize)> {
        let mut found = Vec::new();
        let mut note = |path: &dyn Fn() -> String, service: usize, settings: Vec<(bool, &str, Analysis)>| {
            let used = settings.into_iter().filter(|&(is_used, _, analysis)| is_used && analysis == Analysis::AtRest);
            found.extend(used.map(|(_, field, _)| (format!("{}.{field}", path()), service)));
        };
        for (index, spec) in self.parts.services.values().enumerate() {
            for mechanism in Service::MECHANISMS {
                note(&|| self.service_path(index), index, (mechanism.needs)(spec));
            }
        }
        for site in &self.graph.sites {
            for mechanism in Call::MECHANISMS {
                note(&|| self.call_path(site), site.to, (mechanism.needs)(self.call(site)));
            }
        }
        found
    }

    pub(crate) fn settings_beyond_bounds(&self) -> Vec<(String, Analysis)> {
        let mut found = Vec::new();
        let mut note = |path: &dyn Fn() -> String, settings: Vec<(bool, &str, Analysis)>| {
            let used = settings.into_iter().filter(|(is_used, ..)| *is_used);
            found.extend(used.map(|(_, field, analysis)| (format!("{}.{field}", path()), analysis)));
        };
        for (index, service) in self.parts.services.values().enumerate() {
            for mechanism in Service::MECHANISMS {
                note(&|| self.service_path(index), (mechanism.needs)(service));
            }
        }
        for (name, client) in self.parts.clients.iter() {
            note(&|| path::join("clients", name), vec![(!client.load.is_steady(), "load", Analysis::Simulation)]);
        }
        for site in &self.graph.sites {
            for mechanism in Call::MECHANISMS {
                note(&|| self.call_path(site), (mechanism.needs)(self.call(site)));
            }
        }
        found
    }
}
