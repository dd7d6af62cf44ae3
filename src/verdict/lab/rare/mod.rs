//! Mean times to events that are too rare to wait for, on the real rules of the simulator.

mod mean_time;
mod recovery;
mod splitting;

pub use mean_time::MeanTime;
use web_time::Instant;

use crate::engines::sim::{Engine, Limit, Rules};

/// What counts as collapsed, and as recovered: so many waiting at a service.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Levels {
    pub service: usize,
    pub collapsed_at: u64,
    pub recovered_at: u64,
}

/// One question, with the means to answer it.
#[derive(Clone, Copy)]
pub(crate) struct Study<'a> {
    pub rules: &'a Rules,
    pub levels: Levels,
    pub seed: u64,
    /// In attempts, so that the result is the same on every machine. The clock only stops a slow one.
    pub work: u64,
    pub deadline: Option<Instant>,
    /// Told of the work as it is done.
    pub progress: &'a (dyn Fn(u64) + Sync),
}

/// A share of the work, with a stream of seeds of its own.
struct Shard<'a> {
    study: Study<'a>,
    left: u64,
    next_seed: u64,
    reported: u64,
}

impl<'a> Study<'a> {
    /// The mean time to collapse from idle and, if that was reached and `recovers` is set, to recover from there.
    pub fn run(&self, recovers: bool) -> (MeanTime, Option<MeanTime>) {
        let share = if recovers { self.work / 5 * 3 } else { self.work };
        let (collapse, collapsed) = Self { work: share, ..*self }.collapse();
        (
            collapse,
            (recovers && !collapsed.is_empty()).then(|| Self { work: self.work - share, ..*self }.recovery(&collapsed)),
        )
    }

    fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn shard(&self, number: u64, work: u64) -> Shard<'a> {
        let work = if self.is_late() { 0 } else { work };
        Shard {
            study: *self,
            left: work,
            next_seed: self.seed.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(number << 40),
            reported: work,
        }
    }
}

impl<'a> Shard<'a> {
    fn seed(&mut self) -> u64 {
        self.next_seed = self.next_seed.wrapping_add(1);
        self.next_seed
    }

    fn spend(&mut self, work: u64) -> Result<(), Limit> {
        self.left = self.left.saturating_sub(work);
        if self.reported - self.left > 100_000 {
            (self.study.progress)(std::mem::replace(&mut self.reported, self.left) - self.left);
            self.left *= u64::from(!self.study.is_late());
        }
        if self.left > 0 { Ok(()) } else { Err(Limit::Attempts) }
    }

    fn idle(&mut self) -> Result<Engine<'a>, Limit> {
        let engine = Engine::new(self.study.rules, self.seed());
        self.spend(engine.weight()).map(|()| engine)
    }

    /// A copy that goes its own way from here.
    fn fork(&mut self, engine: &Engine<'a>) -> Result<Engine<'a>, Limit> {
        self.spend(engine.weight())?;
        let mut copy = engine.clone();
        copy.reseed(self.seed());
        Ok(copy)
    }

    /// Runs until `stops` says so, given the attempts at the service in all, and those of them that wait.
    fn run(&mut self, engine: &mut Engine<'a>, stops: &mut dyn FnMut(u64, u64) -> bool) -> Result<(), Limit> {
        loop {
            let before = engine.effort();
            let stopped = engine.run_watching(self.study.levels.service, before + self.left.min(50_000), stops)?;
            self.spend(engine.effort() - before)?;
            if stopped {
                return Ok(());
            }
        }
    }
}
