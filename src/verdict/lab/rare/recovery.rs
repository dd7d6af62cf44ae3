//! The mean time from a collapse until chance alone ends it.

use rayon::prelude::*;

use super::{MeanTime, Study};
use crate::engines::sim::{Engine, clock::seconds};

const LANES: u64 = 16;
const ENOUGH: usize = 400;

impl<'a> Study<'a> {
    pub(super) fn recovery(&self, collapsed: &[Engine<'a>]) -> MeanTime {
        let lane = |number: u64| {
            let mut shard = self.shard(2000 + number, self.work / LANES);
            let mut runs = Vec::new();
            for start in collapsed.iter().cycle().skip(number as usize * collapsed.len() / LANES as usize).take(ENOUGH)
            {
                let Ok(mut engine) = shard.fork(start) else { break };
                let recovered = shard.run(&mut engine, &mut |_, waiting| waiting <= self.levels.recovered_at).is_ok();
                runs.push((seconds(engine.now() - start.now()), f64::from(recovered)));
            }
            runs
        };
        let lanes: Vec<Vec<(f64, f64)>> = (0..LANES).into_par_iter().map(lane).collect();
        let runs = || lanes.iter().flatten();
        let time = runs().map(|run| run.0).sum::<f64>();
        let unfinished = runs().map(|run| run.0 * (1.0 - run.1)).sum::<f64>();
        if unfinished > 0.5 * time {
            // Runs that were cut short would have been longer still.
            return MeanTime::at_least(0.6 * time / runs().count() as f64);
        }
        let sum = |runs: &Vec<(f64, f64)>| runs.iter().fold((0.0, 0.0), |sum, run| (sum.0 + run.0, sum.1 + run.1));
        MeanTime::per_event(&lanes.iter().map(sum).collect::<Vec<_>>())
    }
}
