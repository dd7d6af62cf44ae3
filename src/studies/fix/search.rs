//! The mildest change of each remedy that passes, and of each pair of remedies that do not pass cheaply alone.

use rayon::prelude::*;

use super::Cost;
use crate::{
    Model,
    model::Requirement,
    verdict::{
        advice::remedies::{Change, Remedy},
        check::{Method, required, seems_to_pass},
    },
};

/// Pairs that may be tried, for a model of one service.
const MOST_PAIRS: usize = 1200;
const MOST_SIMULATED_PAIRS: usize = 40;
/// With this many single changes found, no last resort is tried.
const ENOUGH: usize = 4;
const COSTLY: f64 = 2.0;

pub(super) struct Search<'a> {
    pub model: &'a Model,
    /// A change must also pass at this many times the load.
    pub margin: f64,
}

impl Search<'_> {
    pub fn passes(&self, changes: &[&Change]) -> bool {
        let Ok(changed) = self.model.with_settings(changes.iter().flat_map(|change| &change.settings)) else {
            return false;
        };
        seems_to_pass(&changed.scaled(self.margin)) == Some(true)
            && (self.margin == 1.0 || seems_to_pass(&changed) == Some(true))
    }

    /// Each change as its one or two changes.
    pub fn changes<'l>(&self, remedies: &'l [Remedy]) -> Vec<Vec<&'l Change>> {
        // A change that takes a model away from the solver is slow to judge, now and at every later check.
        let keeps_method = |remedy: &&Remedy| {
            self.model
                .with_settings(&remedy.changes[0].settings)
                .is_ok_and(|changed| [Method::Solver, Method::of(self.model)].contains(&Method::of(&changed)))
        };
        let (remedies, last_resorts): (Vec<&Remedy>, Vec<&Remedy>) = remedies.iter().partition(keeps_method);
        let alone: Vec<_> = remedies.par_iter().map(|remedy| self.mildest(remedy, None)).collect();
        let is_needed = alone.iter().flatten().count() < ENOUGH;
        let resorts: Vec<_> =
            last_resorts.par_iter().filter(|_| is_needed).map(|remedy| self.mildest(remedy, None)).collect();
        // A costly change may get by with less beside another. It goes first, because the first is the one that is spared.
        let is_costly = |change: &Change| {
            self.model
                .with_settings(&change.settings)
                .is_ok_and(|changed| Cost::of(self.model, &changed).points() > COSTLY)
        };
        let among = |is_wanted: &dyn Fn(Option<&Change>) -> bool| -> Vec<&Remedy> {
            remedies.iter().zip(&alone).filter(|(_, found)| is_wanted(**found)).map(|(remedy, _)| *remedy).collect()
        };
        let weak = [among(&|found| found.is_some_and(is_costly)), among(&|found| found.is_none())].concat();
        let pairs = (1..).zip(&weak).flat_map(|(next, &a)| weak[next..].iter().map(move |&b| (a, b)));
        let most = match Method::of(self.model) {
            Method::Solver if !required(self.model).iter().any(Requirement::is_about_odds) => {
                MOST_PAIRS / self.model.graph().order.len()
            }
            _ if alone.iter().any(Option::is_some) => 0,
            _ => MOST_SIMULATED_PAIRS,
        };
        let pairs: Vec<_> = pairs.filter(|(a, b)| !overlap(a, b)).take(most).collect();
        let together: Vec<_> =
            pairs.into_par_iter().filter_map(|(first, second)| self.mildest_pair(first, second)).collect();
        alone.into_iter().chain(resorts).flatten().map(|change| vec![change]).chain(together).collect()
    }

    /// Change by change and not by bisection, because more of a remedy is not always better.
    fn mildest<'l>(&self, remedy: &'l Remedy, beside: Option<&Change>) -> Option<&'l Change> {
        remedy.changes.iter().find(|&change| self.passes(&beside.into_iter().chain([change]).collect::<Vec<_>>()))
    }

    fn mildest_pair<'l>(&self, first: &'l Remedy, second: &'l Remedy) -> Option<Vec<&'l Change>> {
        let change = |remedy: &'l Remedy, part: usize| &remedy.changes[(remedy.changes.len() - 1) / part];
        let mut tries = vec![
            [change(first, 2), change(second, 2)],
            [change(first, 1), change(second, 2)],
            [change(first, 1), change(second, 1)],
        ];
        tries.dedup_by(|a, b| a.iter().zip(b).all(|(a, b)| a.settings == b.settings));
        let [_, strong] = tries.into_iter().find(|changes| self.passes(changes))?;
        let first = self.mildest(first, Some(strong))?;
        Some(vec![first, self.mildest(second, Some(first))?])
    }
}

/// Whether two remedies set the same value, so that one would undo the other.
fn overlap(a: &Remedy, b: &Remedy) -> bool {
    let [a, b] = [a, b].map(|remedy| remedy.changes.iter().flat_map(|change| &change.settings));
    a.into_iter().any(|setting| b.clone().any(|other| setting.path() == other.path()))
}
