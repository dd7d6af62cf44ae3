//! The mildest rung of each lever that passes, and of each pair of levers that do not pass cheaply alone.

use rayon::prelude::*;

use super::{
    Cost,
    remedies::{Lever, Rung},
};
use crate::{
    Model,
    check::{Method, bar, meets_bar},
    model::Requirement,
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
    pub fn passes(&self, rungs: &[&Rung]) -> bool {
        let Ok(changed) = self.model.with_settings(rungs.iter().flat_map(|rung| &rung.settings)) else { return false };
        meets_bar(&changed.scaled(self.margin)) == Some(true)
            && (self.margin == 1.0 || meets_bar(&changed) == Some(true))
    }

    /// Each change as its one or two rungs.
    pub fn changes<'l>(&self, levers: &'l [Lever]) -> Vec<Vec<&'l Rung>> {
        // A change that takes a model away from the solver is slow to judge, now and at every later check.
        let keeps_method = |lever: &&Lever| {
            self.model
                .with_settings(&lever.rungs[0].settings)
                .is_ok_and(|changed| [Method::Solver, Method::of(self.model)].contains(&Method::of(&changed)))
        };
        let (levers, last_resorts): (Vec<&Lever>, Vec<&Lever>) = levers.iter().partition(keeps_method);
        let alone: Vec<_> = levers.par_iter().map(|lever| self.mildest(lever, None)).collect();
        let is_needed = alone.iter().flatten().count() < ENOUGH;
        let resorts: Vec<_> =
            last_resorts.par_iter().filter(|_| is_needed).map(|lever| self.mildest(lever, None)).collect();
        // A costly change may get by with less beside another. It goes first, because the first is the one that is spared.
        let is_costly = |rung: &Rung| {
            self.model
                .with_settings(&rung.settings)
                .is_ok_and(|changed| Cost::of(self.model, &changed).points() > COSTLY)
        };
        let among = |is_wanted: &dyn Fn(Option<&Rung>) -> bool| -> Vec<&Lever> {
            levers.iter().zip(&alone).filter(|(_, found)| is_wanted(**found)).map(|(lever, _)| *lever).collect()
        };
        let weak = [among(&|found| found.is_some_and(is_costly)), among(&|found| found.is_none())].concat();
        let pairs = weak
            .iter()
            .enumerate()
            .flat_map(|(index, &first)| weak[index + 1..].iter().map(move |&second| (first, second)));
        let most = match Method::of(self.model) {
            Method::Solver if !bar(self.model).iter().any(Requirement::is_about_odds) => {
                MOST_PAIRS / self.model.graph().order.len()
            }
            _ if alone.iter().any(Option::is_some) => 0,
            _ => MOST_SIMULATED_PAIRS,
        };
        let pairs: Vec<_> = pairs.filter(|(a, b)| !overlap(a, b)).take(most).collect();
        let together: Vec<_> =
            pairs.into_par_iter().filter_map(|(first, second)| self.mildest_pair(first, second)).collect();
        alone.into_iter().chain(resorts).flatten().map(|rung| vec![rung]).chain(together).collect()
    }

    /// Rung by rung and not by bisection, because more of a remedy is not always better.
    fn mildest<'l>(&self, lever: &'l Lever, beside: Option<&Rung>) -> Option<&'l Rung> {
        lever.rungs.iter().find(|&rung| self.passes(&beside.into_iter().chain([rung]).collect::<Vec<_>>()))
    }

    fn mildest_pair<'l>(&self, first: &'l Lever, second: &'l Lever) -> Option<Vec<&'l Rung>> {
        let rung = |lever: &'l Lever, part: usize| &lever.rungs[(lever.rungs.len() - 1) / part];
        let mut tries = vec![
            [rung(first, 2), rung(second, 2)],
            [rung(first, 1), rung(second, 2)],
            [rung(first, 1), rung(second, 1)],
        ];
        tries.dedup_by(|a, b| a.iter().zip(b).all(|(a, b)| a.settings == b.settings));
        let [_, strong] = tries.into_iter().find(|rungs| self.passes(rungs))?;
        let first = self.mildest(first, Some(strong))?;
        Some(vec![first, self.mildest(second, Some(first))?])
    }
}

/// Whether two levers set the same value, so that one would undo the other.
fn overlap(a: &Lever, b: &Lever) -> bool {
    let paths = |lever: &'_ Lever| {
        lever.rungs.iter().flat_map(|rung| &rung.settings).map(|setting| setting.path().to_owned()).collect::<Vec<_>>()
    };
    let others = paths(b);
    paths(a).iter().any(|path| others.contains(path))
}
