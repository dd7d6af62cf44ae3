//! The two models of a comparison, each with what a check found.

use super::focus::{Focus, Names, reached_by};
use crate::{
    Model, Rate,
    engines::{
        fixed_point::nominal,
        survey::{Interval, Threshold},
    },
    verdict::check::{Assessment, Checker, Goal, Method, Ordeal, Verdict, busiest, simulate, survey},
};

/// A threshold this many times the model's load is too far off to matter.
pub(super) const FAR: f64 = 2.0;

#[derive(Clone)]
pub(super) struct Side {
    pub model: Model,
    pub found: Assessment,
}

/// A load beyond which a service fails, or stays down.
#[derive(Clone, Debug)]
pub(super) struct Limit {
    pub service: String,
    pub scale: Interval,
    /// The requests a second for each unit of scale.
    pub unit_load: f64,
    pub ordeal: Ordeal,
}

impl Limit {
    /// `None` if no load is too much.
    pub fn load(&self) -> Option<Rate> {
        self.scale.estimate.is_finite().then(|| Rate::computed(self.scale.estimate * self.unit_load))
    }

    pub fn at(&self, scale: Interval) -> Self {
        Self { scale, ..self.clone() }
    }
}

impl Side {
    fn new(model: Model) -> Self {
        let found = Checker::new(&model).tested(survey(&model));
        Self { model, found }
    }

    pub fn verdict(&self) -> Verdict {
        Verdict::of(&self.found)
    }

    pub fn load(&self) -> f64 {
        self.found.client_rates(&self.model).iter().sum()
    }

    pub fn tip(&self) -> Limit {
        let fullest = busiest(&self.model, &nominal(&self.model)).first().copied();
        self.limit(self.found.tip.as_ref(), fullest, Ordeal::NormalDay)
    }

    /// That of the whole system.
    pub fn exit(&self) -> Limit {
        let weakest = self.found.weak_points.first().or(self.found.nearest.as_ref());
        let service = weakest.map(|weak| weak.service).or_else(|| self.found.bottleneck(&self.model));
        self.limit(self.found.exit.as_ref(), service, weakest.map_or(Ordeal::NormalDay, |weak| weak.ordeal.clone()))
    }

    pub fn weak_points(&self) -> Vec<Limit> {
        let unit_load = self.exit().unit_load;
        let limits = self.found.weak_points.iter().map(|weak| Limit {
            service: self.model.service_name(weak.service).to_owned(),
            scale: weak.exit,
            unit_load,
            ordeal: weak.ordeal.clone(),
        });
        limits.collect()
    }

    fn limit(&self, threshold: Option<&Threshold>, service: Option<usize>, ordeal: Ordeal) -> Limit {
        let service = self.model.service_name(service.unwrap_or_default()).to_owned();
        let scale = match threshold {
            _ if self.verdict() == Verdict::Broken => Interval::solved(0.0),
            Some(threshold) => threshold.scale,
            None => Interval::at_least(f64::INFINITY),
        };
        let measured = threshold.filter(|threshold| threshold.scale.estimate > 0.0);
        let unit_load = measured.map_or(self.load(), |threshold| threshold.load / threshold.scale.estimate);
        Limit { service, scale, unit_load, ordeal }
    }

    /// The share of a client's requests that succeed on a normal day, or with no load if it is broken.
    pub fn success(&self, client: usize) -> f64 {
        let state = if self.verdict() == Verdict::Broken { &self.found.idle } else { self.found.normal() };
        state.clients[client].success
    }

    pub fn lets_down(&self, client: usize) -> bool {
        !self.found.normal().healthy && self.success(client) < self.model.parts().clients[client].healthy.get()
    }

    /// What shows the thresholds that this one's lowest hide, if it hides any.
    pub fn look_behind(&self, focus: &Focus) -> Option<Focus> {
        let clients = 0..self.model.parts().clients.len();
        let client_name = |client: usize| self.model.parts().clients.name(client).to_owned();
        let failing: Names = clients.clone().filter(|&client| self.lets_down(client)).map(client_name).collect();
        let without_failing = (failing.len() < clients.len()).then(|| focus.excusing(failing));
        let choices = match self.verdict() {
            Verdict::Broken => vec![without_failing],
            Verdict::Overloaded => {
                let full =
                    self.found.bottleneck(&self.model).map(|service| self.model.service_name(service).to_owned());
                vec![Some(focus.relieving(Names::from_iter(full))), without_failing]
            }
            Verdict::Stable | Verdict::Vulnerable => {
                vec![self.unneeded_by_the_others().map(|rest| focus.relieving(rest))]
            }
            Verdict::Unknown => Vec::new(),
        };
        choices.into_iter().flatten().find(|next| next != focus)
    }

    /// Some clients may not need the services that set the thresholds. This gives all that those clients do not need.
    fn unneeded_by_the_others(&self) -> Option<Names> {
        let limits = [self.exit(), self.tip()].into_iter().filter(|limit| limit.scale.estimate < FAR);
        let limiting: Names = limits.map(|limit| limit.service).collect();
        let needs = (0..self.model.parts().clients.len()).map(|client| reached_by(&self.model, client));
        let needed: Names = needs.filter(|reached| !limiting.is_subset(reached)).flatten().collect();
        let unneeded = self.model.service_names().filter(|name| !needed.contains(*name));
        (!needed.is_empty()).then(|| unneeded.map(str::to_owned).collect())
    }
}

pub(super) struct Pair {
    pub old: Side,
    pub new: Side,
}

impl Pair {
    pub fn new(old: Model, new: Model) -> Self {
        if old.behaves_as(&new) {
            let new = Side::new(new);
            let is_in_order =
                old.service_names().eq(new.model.service_names()) && old.client_names().eq(new.model.client_names());
            let old = if is_in_order { Side { model: old, found: new.found.clone() } } else { Side::new(old) };
            return Self { old, new };
        }
        let (old, new) = rayon::join(|| Side::new(old), || Side::new(new));
        let mut pair = Self { old, new };
        // Two engines differ by more than the tolerance, so both models go to the one that can judge both.
        if pair.old.found.method != pair.new.found.method {
            for side in [&mut pair.old, &mut pair.new].into_iter().filter(|side| side.found.method == Method::Solver) {
                let simulated = simulate(&side.model, Goal::Everything);
                if Verdict::of(&simulated) == side.verdict() {
                    side.found = simulated;
                }
            }
        }
        pair
    }

    pub fn reversed(&self) -> Self {
        Self { old: self.new.clone(), new: self.old.clone() }
    }

    pub fn is_solved(&self) -> bool {
        self.old.found.method == Method::Solver && self.new.found.method == Method::Solver
    }

    /// The factor by which the clients ask more of a service, or 1 if they do not. A threshold that is that much nearer
    /// has not moved.
    pub fn growth(&self, service: &str) -> f64 {
        let new = &self.new.model;
        let mut with_old_loads = new.scaled(0.0).parts().clone();
        for (name, client) in with_old_loads.clients.iter_mut() {
            if let Some(earlier) = self.old.model.parts().clients.get(name) {
                client.load = earlier.load;
            }
        }
        let Ok(service) = new.service_index(service) else { return 1.0 };
        let used = |model: &Model| nominal(model).services[service].offered();
        let at_service = used(new) / used(&new.derived(with_old_loads));
        // A client with a new name seems to add all of its load at the service, but adds none to the total.
        let in_total = nominal(new).requests / nominal(&self.old.model).requests;
        at_service.min(in_total).max(1.0)
    }
}
