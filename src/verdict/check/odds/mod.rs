//! How likely a collapse is, as far as the requirements and `risk` both need it.

mod watch;

pub(crate) use watch::{levels, room};
use watch::{outlasting, telling_services};

use super::Verdict;
use crate::{
    Error, Model, Seconds,
    engines::{
        sim::{Estimate, Simulation},
        survey::Survey,
    },
    model::{Scenario, or_never},
    verdict::lab::{Levels, MeanTime},
};

/// The attempts that a second of budget stands for: about half of what two cores do.
pub(crate) const WORK_PER_SECOND: f64 = 5e6;
/// How long a collapse lasts if it does not end sooner by itself: until someone has stepped in.
pub(crate) const USUAL_REPAIR: f64 = 1800.0;
/// Each service that is watched takes its share of the budget.
const MOST_WATCHED: usize = 4;

/// The queues to watch.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Watch {
    /// Never empty.
    pub levels: Vec<Levels>,
    /// Services that could also collapse, beyond those that there is time for.
    pub left_out: Vec<usize>,
    pub outlook: Outlook,
}

/// What is known without any run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Outlook {
    Open,
    /// There is no healthy state to fall from.
    Down,
    /// There is no bad state, and no queue that is long enough to pass for one.
    Safe,
    /// Nothing can wait there, so a collapse would not show as a queue.
    Hidden,
}

/// What was seen at one service.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Seen {
    pub levels: Levels,
    pub collapse: MeanTime,
    pub recovery: Option<MeanTime>,
}

/// What was seen at them all.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Chances {
    /// Never empty, and the soonest that was seen to collapse first.
    seen: Vec<Seen>,
    pub outlook: Outlook,
    is_complete: bool,
}

impl Watch {
    pub fn of(model: &Model, survey: &Survey) -> Self {
        let mut services = telling_services(model, survey);
        let left_out = services.split_off(services.len().min(MOST_WATCHED));
        Self { left_out, ..Self::at(model, survey, &services) }
    }

    /// At these services, of which there is at least one.
    pub fn at(model: &Model, survey: &Survey, services: &[usize]) -> Self {
        let is_short = |&service: &usize| room(model, service) < outlasting(model, survey, service);
        let outlook = match Verdict::of(survey) {
            Verdict::Overloaded | Verdict::Broken => Outlook::Down,
            Verdict::Stable if services.iter().all(is_short) => Outlook::Safe,
            _ if services.iter().any(|&service| room(model, service) == 0.0) => Outlook::Hidden,
            _ => Outlook::Open,
        };
        let levels = services.iter().map(|&service| levels(model, survey, service)).collect();
        Self { levels, left_out: Vec::new(), outlook }
    }

    /// `study` gives the times to collapse and to recover at one service.
    pub fn chances(&self, mut study: impl FnMut(Levels) -> (MeanTime, Option<MeanTime>)) -> Chances {
        let see = |&levels: &Levels| {
            let (collapse, recovery) = match self.outlook {
                Outlook::Open => study(levels),
                Outlook::Down => (MeanTime::exactly(0.0), None),
                Outlook::Safe => (MeanTime::at_least(f64::MAX), None),
                Outlook::Hidden => (MeanTime::at_least(0.0), None),
            };
            Seen { levels, collapse, recovery }
        };
        let mut seen: Vec<Seen> = self.levels.iter().map(see).collect();
        // A weak bound at one service must not hide what was measured at another.
        let is_bound = |seen: &Seen| seen.collapse.mean().is_none();
        seen.sort_by(|a, b| is_bound(a).cmp(&is_bound(b)).then(a.collapse.likely().total_cmp(&b.collapse.likely())));
        Chances { seen, outlook: self.outlook, is_complete: self.left_out.is_empty() }
    }
}

impl Chances {
    pub fn soonest(&self) -> &Seen {
        &self.seen[0]
    }

    pub fn collapse(&self) -> MeanTime {
        self.seen[1..].iter().fold(self.soonest().collapse, |first, other| first.or(other.collapse))
    }

    /// The share of the time that it is down, if a collapse is ended after `repair` at the latest.
    pub fn share_down(&self, repair: f64) -> f64 {
        let likely = |seen: &Seen| [seen.collapse.likely(), or_never(seen.recovery.and_then(|time| time.mean()))];
        let has_mean = self.soonest().collapse.mean().is_some();
        share_down(self.seen.iter().filter(|seen| !has_mean || seen.collapse.mean().is_some()).map(likely), repair)
    }

    /// The same at the worse end of every interval.
    pub fn most_down(&self, repair: f64) -> f64 {
        let worst = |seen: &Seen| [seen.collapse.low().as_secs(), or_never(seen.recovery.and_then(|time| time.high()))];
        share_down(self.seen.iter().map(worst), repair)
    }

    pub fn is_up_for(&self, share: f64, repair: f64) -> Option<bool> {
        let best =
            |seen: &Seen| [or_never(seen.collapse.high()), seen.recovery.map_or(0.0, |time| time.low().as_secs())];
        let least = share_down(self.seen.iter().map(best), repair);
        self.surely([self.most_down(repair), least].map(|down| 1.0 - down >= share))
    }

    pub fn is_rarer_than(&self, period: Seconds) -> Option<bool> {
        let collapse = self.collapse();
        self.surely([collapse.low().as_secs(), or_never(collapse.high())].map(|time| time >= period.as_secs()))
    }

    fn surely(&self, [at_worst, at_best]: [bool; 2]) -> Option<bool> {
        surely([at_worst && self.is_complete, at_best])
    }
}

/// From each service's mean times up, and down if left alone.
fn share_down(times: impl Iterator<Item = [f64; 2]>, repair: f64) -> f64 {
    let share = |[up, unaided]: [f64; 2]| {
        let down = if unaided.is_finite() { -unaided * (-repair / unaided.max(1e-9)).exp_m1() } else { repair };
        if up > 0.0 { down / (down + up) } else { 1.0 }
    };
    times.map(share).sum::<f64>().min(1.0)
}

/// From whether it holds at the worse and at the better end of a confidence interval.
pub(crate) fn surely([at_worst, at_best]: [bool; 2]) -> Option<bool> {
    Some(at_worst).filter(|_| at_worst == at_best)
}

/// The share of runs that recover, of as many as `work` attempts allow. `None` if that is too few.
pub(crate) fn share_recovering(
    model: &Model,
    scenario: Scenario,
    seed: u64,
    work: u64,
) -> Result<Option<Estimate>, Error> {
    let simulation = Simulation::new(model).play(scenario)?.seed(seed).max_attempts(work / 8);
    let attempts: u64 = simulation.run()?.totals().services().iter().map(|seen| seen.attempts()).sum();
    // A run that tips makes several times the attempts of one that does not.
    let runs = simulation.runs((work / (2 * attempts).max(1)).clamp(4, 400))?;
    Ok(runs.recovered().filter(|_| runs.each().iter().all(|run| run.recovered().is_some())))
}
