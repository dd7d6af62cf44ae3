//! The changes that are worth trying on a model.

pub(crate) use super::{mechanisms::Approach, places::Change, scope::Remedy};
use super::{
    mechanisms::{ALL, POPULAR},
    scope::Scope,
};
use crate::{
    Model,
    engines::{
        fixed_point::nominal,
        survey::{Snapshot, Survey},
    },
};

pub(crate) fn all(model: &Model, survey: &Survey, bottleneck: Option<usize>) -> Vec<Remedy> {
    const MOST_SERVICES: usize = 4;
    let worst = survey.worst().or(survey.tip.as_ref().map(|tip| &tip.failing)).unwrap_or(&survey.idle);
    let mut services: Vec<usize> =
        (0..worst.services.len()).filter(|&service| worst.services[service].busy > 0.9).collect();
    services.sort_by(|&a, &b| worst.services[b].offered().total_cmp(&worst.services[a].offered()));
    services.truncate(MOST_SERVICES);
    services.extend(bottleneck.filter(|service| !services.contains(service)));
    Scope::new(model, [&survey.idle, worst], services, false).remedies(ALL.iter().chain(POPULAR))
}

/// For one weak point, the few that most often clear one, in the order in which an approach tries them.
pub(crate) fn at(model: &Model, service: usize, approach: Approach) -> Vec<Remedy> {
    Scope::new(model, [&nominal(model); 2], vec![service], true).remedies(&approach.remedies())
}

/// What people would try first at one weak point.
pub(crate) fn popular_at(model: &Model, idle: &Snapshot, service: usize) -> Vec<Remedy> {
    Scope::new(model, [idle; 2], vec![service], true).remedies(POPULAR)
}
