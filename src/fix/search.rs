//! The mildest rung of each lever that passes, and of each pair of levers that do not pass alone.

use rayon::prelude::*;

use super::remedies::{Lever, Rung};
use crate::{Model, check::meets_bar};

/// Pairs that may be tried, for a model of one service.
const MOST_PAIRS: usize = 1200;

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
        let alone: Vec<_> = levers.par_iter().map(|lever| self.mildest(lever, None)).collect();
        let weak: Vec<&Lever> =
            levers.iter().zip(&alone).filter(|(_, found)| found.is_none()).map(|(lever, _)| lever).collect();
        let pairs = weak
            .iter()
            .enumerate()
            .flat_map(|(index, &first)| weak[index + 1..].iter().map(move |&second| (first, second)));
        let pairs: Vec<_> =
            pairs.filter(|(a, b)| !overlap(a, b)).take(MOST_PAIRS / self.model.graph().order.len()).collect();
        let together: Vec<_> =
            pairs.into_par_iter().filter_map(|(first, second)| self.mildest_pair(first, second)).collect();
        alone.into_iter().flatten().map(|rung| vec![rung]).chain(together).collect()
    }

    /// Rung by rung and not by bisection, because more of a remedy is not always better.
    fn mildest<'l>(&self, lever: &'l Lever, beside: Option<&Rung>) -> Option<&'l Rung> {
        lever.rungs.iter().find(|&rung| self.passes(&beside.into_iter().chain([rung]).collect::<Vec<_>>()))
    }

    fn mildest_pair<'l>(&self, first: &'l Lever, second: &'l Lever) -> Option<Vec<&'l Rung>> {
        let [strongest, middling] =
            [1, 2].map(|part| [first, second].map(|lever| &lever.rungs[(lever.rungs.len() - 1) / part]));
        let has_middle = first.rungs.len() + second.rungs.len() > 2;
        let [_, strong] =
            [middling].into_iter().filter(|_| has_middle).chain([strongest]).find(|rungs| self.passes(rungs))?;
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
