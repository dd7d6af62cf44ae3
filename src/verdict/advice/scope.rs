//! The parts of a failing model that are worth changing, and the remedies that are made for them.

use super::places::{CallAt, Change, ServiceAt};
use crate::{Model, Seconds, Setting, engines::survey::Snapshot, verdict::lab::tidy};

/// One setting, with ever stronger changes to try.
pub(crate) struct Remedy {
    /// The mildest first.
    pub changes: Vec<Change>,
    /// For one that people reach for: its name, and why it would not help if it turns out not to.
    pub if_useless: Option<(&'static str, &'static str)>,
}

impl Remedy {
    /// By bisection, from the middle change or else the last.
    pub fn mildest(&self, clears: impl Fn(&Change) -> bool) -> Option<&Change> {
        let middle = self.changes.len() / 2;
        let last = self.changes.len() - 1;
        let (from, enough) = if clears(&self.changes[middle]) {
            (0, middle)
        } else {
            (middle + 1, Some(last).filter(|&last| last > middle && clears(&self.changes[last]))?)
        };
        Some(&self.changes[from + self.changes[from..enough].partition_point(|change| !clears(change))])
    }
}

pub(super) type Remedies = fn(&Scope<'_>) -> Vec<Remedy>;

pub(super) fn remedy(changes: impl IntoIterator<Item = Change>) -> Remedy {
    let mut changes: Vec<Change> = changes.into_iter().filter(|change| !change.settings.is_empty()).collect();
    changes.dedup_by(|a, b| a.settings == b.settings);
    Remedy { changes, if_useless: None }
}

/// What people try first. It is searched like any other, because now and then it does help.
pub(super) fn first_resort(
    action: &str,
    settings: impl Iterator<Item = Setting>,
    if_useless: (&'static str, &'static str),
) -> Remedy {
    Remedy {
        if_useless: Some(if_useless),
        ..remedy([Change { action: action.to_owned(), settings: settings.collect() }])
    }
}

/// Rounded as a person would write it.
pub(super) fn time(seconds: f64) -> Seconds {
    Seconds::computed(tidy(seconds))
}

pub(super) struct Scope<'a> {
    pub model: &'a Model,
    pub idle: &'a Snapshot,
    /// Its worst state, at this load or just above the tip.
    worst: &'a Snapshot,
    /// The services that are full in that state, and the calls that lead to them.
    pub services: Vec<usize>,
    pub calls: Vec<CallAt<'a>>,
    /// Whether those are all that may be changed, and the calls only together.
    pub is_local: bool,
}

impl<'a> Scope<'a> {
    pub fn new(model: &'a Model, [idle, worst]: [&'a Snapshot; 2], services: Vec<usize>, is_local: bool) -> Self {
        let graph = model.graph();
        let above: Vec<Vec<bool>> = services.iter().map(|&service| graph.upstream_of(service)).collect();
        let is_small = graph.sites.len() <= 8 && !is_local;
        let calls =
            (0..graph.sites.len()).filter(|&site| is_small || above.iter().any(|above| above[graph.sites[site].to]));
        Self { model, idle, worst, calls: calls.map(|site| CallAt::new(model, site)).collect(), services, is_local }
    }

    pub fn remedies<'r>(&self, kinds: impl IntoIterator<Item = &'r Remedies>) -> Vec<Remedy> {
        kinds.into_iter().flat_map(|kind| kind(self)).filter(|remedy| !remedy.changes.is_empty()).collect()
    }

    /// A remedy for each call that `applies`, and one for all of them together, given the words for where it acts.
    pub fn per_call(
        &self,
        applies: impl Fn(&CallAt<'a>) -> bool,
        remedy: impl Fn(&[CallAt<'a>], &str) -> Remedy,
    ) -> Vec<Remedy> {
        const MOST_ALONE: usize = 6;
        let calls: Vec<CallAt<'a>> = self.calls.iter().copied().filter(applies).collect();
        let alone = calls.iter().take(if self.is_local && calls.len() > 1 { 0 } else { MOST_ALONE });
        let together = if self.is_local {
            format!("the calls that lead to {}", self.model.service_name(self.services[0]))
        } else {
            format!("all {} calls", calls.len())
        };
        let together = (calls.len() > 1).then(|| remedy(&calls, &together));
        alone.map(|&call| remedy(&[call], &call.to_string())).chain(together).collect()
    }

    /// A remedy for each service that is full.
    pub fn per_service(&self, remedy: impl Fn(ServiceAt<'a>) -> Remedy) -> Vec<Remedy> {
        self.services.iter().map(|&service| remedy(ServiceAt::new(self.model, service))).collect()
    }

    /// The services whose defences may be at fault, though their workers are not busy.
    pub fn every_service(&self) -> impl Iterator<Item = ServiceAt<'a>> {
        let all = (0..self.model.graph().order.len()).filter(|index| !self.is_local || self.services.contains(index));
        all.map(|index| ServiceAt::new(self.model, index))
    }

    /// The remedies of each service in [`Self::every_service`], for the first few services that have any.
    pub fn per_defended_service<const N: usize>(&self, remedies: impl Fn(ServiceAt<'a>) -> [Remedy; N]) -> Vec<Remedy> {
        const MOST: usize = 6;
        let each = self.every_service().map(remedies);
        each.filter(|remedies| remedies.iter().any(|remedy| !remedy.changes.is_empty())).take(MOST).flatten().collect()
    }

    /// One instance's capacity: the lower of that when idle and that in the worst state.
    pub fn capacity(&self, service: ServiceAt<'_>) -> f64 {
        self.worst.services[service.index].capacity.min(self.idle.services[service.index].capacity)
            / service.spec.instances.as_f64()
    }
}
