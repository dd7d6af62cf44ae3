//! What set one model's threshold, played again on that model or on another, with the same seeds and many runs.

use super::{
    Search, busiest,
    edge::{Edge, Shown},
    sampling::Care,
    subject::{Collapse, Sample, Subject},
};
use crate::{
    Model,
    engines::{fixed_point::nominal, survey::Interval},
    verdict::{check::Ordeal, lab::Start, reduce::essentials},
};

/// The normal days that are played at one load. Most of them have to be healthy.
const DAYS: u64 = 3;

impl Ordeal {
    /// The same at a load `factor` times as high.
    pub fn scaled(&self, factor: f64) -> Self {
        match self {
            Self::NormalDay => Self::NormalDay,
            Self::Trouble { start, scale } => Self::Trouble { start: start.clone(), scale: scale * factor },
        }
    }

    /// Whether a model comes through it at one load.
    pub fn outcome(&self, model: &Model, scale: f64) -> Shown {
        self.with_trial(model, |trial| trial(scale))
    }

    /// The load under which a model comes through it, given that it does not at `failed`. It looks no lower than `least`.
    pub fn threshold(&self, model: &Model, failed: f64, least: f64) -> Interval {
        let mut edge = Edge::between(0.0, failed);
        self.with_trial(model, |trial| edge.narrow(failed, [least.min(failed), failed], trial));
        edge.interval()
    }

    fn with_trial<T>(&self, model: &Model, run: impl FnOnce(&dyn Fn(f64) -> Shown) -> T) -> T {
        let model = &essentials(model);
        let idle = nominal(model);
        let whole = Subject::new(model.clone(), &busiest(model, &idle), model, &idle);
        let Self::Trouble { start, scale } = self else { return run(&|scale| most_days(&whole, scale)) };
        let day = whole.day(1.0, 0).unwrap_or_else(|_| idle.clone());
        let search = Search::new(model, whole, idle, day, 1.0);
        let collapse = match search.can_shed_from(*scale).then(|| search.sample(start, *scale, Care::ByTheRule)) {
            Some(Sample::Down(collapse)) => Some(*collapse),
            _ => None,
        };
        run(&|scale| search.come_through(start, collapse.as_ref(), scale))
    }
}

fn most_days(whole: &Subject, scale: f64) -> Shown {
    let mut healthy = 0;
    for number in 0..DAYS {
        match whole.day(scale, number) {
            Ok(day) if day.healthy => healthy += 1,
            Ok(_) => {}
            Err(_) => return Shown::Undecided,
        }
    }
    if 2 * healthy > DAYS { Shown::Holds } else { Shown::Fails }
}

impl Search<'_> {
    fn come_through(&self, start: &Start, collapse: Option<&Collapse<'_>>, scale: f64) -> Shown {
        let Some(collapse) = collapse.filter(|collapse| collapse.scale > scale) else {
            return self.sample(start, scale, Care::Utmost).shown();
        };
        match collapse.shed_to(scale, Care::Utmost).shown() {
            Shown::Holds => self.sample(start, scale, Care::ByTheRule).shown(),
            other => other,
        }
    }
}
