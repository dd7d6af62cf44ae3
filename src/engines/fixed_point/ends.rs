//! When something succeeds and when it fails, and what becomes of that when several run side by side.

use statrs::function::beta::checked_beta_reg;

use super::{
    component::Component,
    times::{TIE, Times},
};

/// Where a component is cut into slices, in deviations from its mean. The far ones are for a quorum of hundreds.
const SLICES: [f64; 13] = [-3.0, -1.5, -1.0, -0.5, 0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 5.0, 8.0, 14.0];

/// The two shares sum to 1. Things that run side by side are taken to be independent.
#[derive(Clone, Debug)]
pub(super) struct Ends {
    pub succeeded: Times,
    pub failed: Times,
}

impl Ends {
    /// Of nothing at all, with the cells of `blank`.
    pub fn at_once(blank: &Times) -> Self {
        Self { succeeded: blank.blank().with([Component::at(1.0, 0.0)]), failed: blank.blank() }
    }

    pub fn mean_time(&self) -> f64 {
        (self.succeeded.total_time() + self.failed.total_time()).max(0.0)
    }

    pub fn times(&self, weight: f64) -> Self {
        Self { succeeded: self.succeeded.times(weight), failed: self.failed.times(weight) }
    }

    pub fn plus(self, other: &Self) -> Self {
        Self {
            succeeded: self.succeeded.with(other.succeeded.components()),
            failed: self.failed.with(other.failed.components()),
        }
    }

    /// Once one of the times in `start` has passed.
    pub fn after(&self, start: &Times) -> Self {
        Self { succeeded: start.then(&self.succeeded), failed: start.then(&self.failed) }
    }

    /// With every failure taken for a success.
    pub fn forgiven(self) -> Self {
        Self { failed: self.failed.blank(), succeeded: self.succeeded.with(self.failed.components()) }
    }

    /// It succeeds when the later has, and fails as soon as either does.
    pub fn both(&self, other: &Self) -> Self {
        let alone = self.failed.times(other.succeeded.share());
        let failed = alone.with(other.failed.times(self.succeeded.share()).components());
        Self {
            succeeded: pairs(&self.succeeded, &other.succeeded, Component::later_of),
            failed: failed.with(pairs(&self.failed, &other.failed, Component::earlier_of).components()),
        }
    }

    /// It succeeds as soon as either does, and fails when the later has.
    pub fn either(&self, other: &Self) -> Self {
        self.clone().reversed().both(&other.clone().reversed()).reversed()
    }

    fn reversed(self) -> Self {
        Self { succeeded: self.failed, failed: self.succeeded }
    }

    /// Of `count` of these, of which `need` have to succeed.
    pub fn quorum(&self, need: u64, count: u64) -> Self {
        if need < count {
            return Self {
                succeeded: nth(&self.succeeded, need, count),
                failed: nth(&self.failed, count - need + 1, count),
            };
        }
        match count {
            0 => Self::at_once(&self.succeeded),
            1 => self.clone(),
            _ => {
                let half = self.quorum(count / 2, count / 2);
                let even = half.both(&half);
                if count.is_multiple_of(2) { even } else { even.both(self) }
            }
        }
    }

    /// Whatever has not ended by `deadline` fails then.
    pub fn within(&self, deadline: f64) -> Self {
        let mut ends = Self { succeeded: self.succeeded.blank(), failed: self.failed.blank() };
        for time in self.succeeded.components() {
            let (in_time, late) = time.split(deadline * (1.0 + TIE));
            ends.succeeded.add(in_time);
            ends.failed.add(Component::at(late.share, deadline));
        }
        Self { failed: ends.failed.with(self.failed.components().map(|time| time.at_most(deadline))), ..ends }
    }
}

fn pairs(first: &Times, second: &Times, combine: fn(Component, Component) -> Component) -> Times {
    first.blank().with(first.components().flat_map(|a| second.components().map(move |b| combine(a, b))))
}

/// When the `rank`th of `count` comes, if each comes at one of these times or else never.
fn nth(times: &Times, rank: u64, count: u64) -> Times {
    let of_the_nth = |chance: f64| {
        checked_beta_reg(rank as f64, (count - rank + 1) as f64, chance.clamp(0.0, 1.0)).unwrap_or(chance)
    };
    let mut edges = Vec::new();
    for time in times.components() {
        // An exact time gets a slice of no width.
        edges.push(time.mean * (1.0 - TIE));
        edges.extend(SLICES.map(|deviations| (time.mean + deviations * time.variance.sqrt()).max(0.0)));
    }
    edges.sort_by(f64::total_cmp);
    edges.dedup();

    let mut result = times.blank();
    let mut from = edges.first().copied().unwrap_or(0.0);
    let mut so_far = 0.0;
    for to in edges {
        let by_then = of_the_nth(times.components().map(|time| time.split(to).0.share).sum()).max(so_far);
        result.add(Component::uniform(from, to).times(by_then - so_far));
        from = to;
        so_far = by_then;
    }
    result.with([Component::at(of_the_nth(times.share()) - so_far, from)])
}
