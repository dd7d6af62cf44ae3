//! The mean time to collapse, by multilevel splitting (forward flux sampling).
//!
//! The system often rises a little above its usual level. From the moments at which it does, copies are run on, and
//! some rise to the next level before they fall back; from those, more copies, and so on to the collapse. The rate of
//! collapse is the rate of first rises times the share that survive each stage. A pilot chooses the levels, and
//! independent replicas then give the estimate and its interval, so a poor choice widens the interval but does not bias
//! it.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::{MeanTime, Shard, Study};
use crate::engines::sim::{Engine, Limit, clock::seconds};

const PILOT_COPIES: usize = 60;
/// Beyond this many seconds, how much longer it takes is of no interest.
const LONGEST: f64 = 1e60;
/// The collapse itself, as a level.
const TOP: u64 = u64::MAX;

/// States with their weights.
type Copies<'a> = Vec<(Engine<'a>, f64)>;

/// One independent climb.
struct Replica<'a> {
    time: f64,
    /// How often each level is reached in that time, for as many levels as the work lasted.
    rises: Vec<f64>,
    /// A few of the states at the last.
    ends: Vec<Engine<'a>>,
}

impl Replica<'_> {
    /// If the work ran out lower down, the count there stands in, which can only be too high.
    fn batch(&self, stage: usize) -> (f64, f64) {
        (self.time, self.rises[stage.min(self.rises.len() - 1)])
    }
}

/// The levels at which copies are split.
#[derive(Default)]
struct Ladder {
    levels: Vec<u64>,
    /// The work that takes one copy through all of them, and the most records that it holds on the way.
    cost: u64,
    records: u64,
}

impl<'a> Study<'a> {
    /// With some of the states in which it collapsed.
    pub(super) fn collapse(&self) -> (MeanTime, Vec<Engine<'a>>) {
        /// With so many collapses in the pilot run, plain simulation sees enough of them.
        const FREQUENT: u64 = 12;
        /// The records of attempts and calls that all the copies of a replica may hold.
        const MOST_RECORDS: u64 = 3_000_000;
        // A fiftieth of the work goes to the pilot, a sixth to choosing the levels, and four fifths to the estimate.
        let mut pilot = self.shard(0, self.work / 50);
        let (collapses, usual, time) = pilot.survey();
        if collapses >= FREQUENT {
            return self.plainly();
        }
        // With none in that time, the mean time is over a third of it, at 95% confidence.
        let unseen = if collapses == 0 { time / 3.0 } else { 0.0 };
        let Ladder { levels: ladder, cost, records } = self.shard(1, self.work / 6).ladder(usual);
        if ladder.len() < 2 {
            return (MeanTime::at_least(unseen), Vec::new());
        }
        let work = self.work / 5 * 4;
        let most_held = (MOST_RECORDS / records.max(1)).clamp(16, 1000);
        // Few replicas of many copies, because the estimate from few copies is so skewed that no interval holds.
        let copies = (work / 12 / cost.max(1)).clamp(16, most_held);
        let count = (work / (copies * cost.max(1)) * 3 / 4).clamp(4, 200);
        let replica =
            |number: u64| self.shard(2 + number, 4 * work / count).replica(&ladder, copies as usize, work / count / 8);
        let replicas: Vec<Replica> = (0..count).into_par_iter().filter_map(|number| replica(number).ok()).collect();
        let stages = ladder.len() - 1;
        let at = |stage: usize| replicas.iter().map(|replica| replica.batch(stage)).collect::<Vec<_>>();
        let is_whole = ladder.last() == Some(&TOP)
            && replicas.len() as u64 == count
            && replicas.iter().all(|replica| replica.rises.len() == stages);
        let found = MeanTime::per_rare_event(&at(stages - 1));
        if !is_whole || found.mean().is_none() {
            // To get as far as any level takes less time than to collapse.
            let bounds = (0..stages).map(|stage| MeanTime::per_rare_event(&at(stage)).low().as_secs());
            return (MeanTime::at_least(bounds.fold(unseen, f64::max)), Vec::new());
        }
        let weighted = |replica: Replica<'a>| replica.ends.into_iter().map(move |end| (end, replica.rises[stages - 1]));
        let ends = replicas.into_iter().flat_map(weighted).collect();
        (found, drawn(&ends, 128, 0.5).into_iter().cloned().collect())
    }

    /// Where collapses are common enough to wait for.
    fn plainly(&self) -> (MeanTime, Vec<Engine<'a>>) {
        const LANES: u64 = 32;
        let lane = |number: u64| {
            let mut shard = self.shard(1000 + number, self.work / LANES);
            let mut batch = (0.0, 0.0);
            let mut ends = Vec::new();
            while batch.1 < 200.0
                && let Ok(mut engine) = shard.idle()
            {
                let collapsed = shard.run(&mut engine, &mut |_, waiting| waiting >= self.levels.collapsed_at).is_ok();
                batch = (batch.0 + seconds(engine.now()), batch.1 + f64::from(collapsed));
                if collapsed && ends.len() < 16 && ends.len() as u64 * engine.weight() < 20_000 {
                    ends.push(engine);
                }
            }
            (batch, ends)
        };
        let (batches, ends): (Vec<_>, Vec<_>) = (0..LANES).into_par_iter().map(lane).unzip();
        (MeanTime::per_event(&batches), ends.concat())
    }
}

/// So many of the states, each as often as its weight says. `offset` is from 0 to 1.
fn drawn<'s, 'a>(states: &'s Copies<'a>, count: usize, offset: f64) -> Vec<&'s Engine<'a>> {
    let step = states.iter().map(|state| state.1).sum::<f64>() / count as f64;
    let mut so_far = 0.0;
    let mut picked = Vec::new();
    for (state, weight) in states {
        so_far += weight;
        while (picked.len() as f64 + offset) * step < so_far && picked.len() < count {
            picked.push(state);
        }
    }
    picked
}

impl<'a> Shard<'a> {
    fn random(&mut self) -> Xoshiro256PlusPlus {
        Xoshiro256PlusPlus::seed_from_u64(self.seed())
    }

    /// A plain run: the collapses in it, the usual number of attempts at the service, and its length.
    fn survey(&mut self) -> (u64, u64, f64) {
        let collapsed_at = self.study.levels.collapsed_at;
        let mut heights = Vec::new();
        let mut collapses = 0;
        let mut time = 0.0;
        let mut events = 0u64;
        while collapses < 12
            && let Ok(mut engine) = self.idle()
        {
            let ended = self.run(&mut engine, &mut |height, waiting| {
                events += 1;
                if events.is_multiple_of(61) {
                    heights.push(height);
                }
                waiting >= collapsed_at
            });
            collapses += u64::from(ended.is_ok());
            time += seconds(engine.now());
        }
        heights.sort_unstable();
        (collapses, heights.get(heights.len() / 2).copied().unwrap_or(0), time)
    }

    /// Rises from `usual` to `first`, for at least so much work: their number, the time, and at most `copies` of them.
    fn rises(&mut self, [usual, first]: [u64; 2], copies: usize, work: u64) -> Result<(f64, f64, Copies<'a>), Limit> {
        let collapsed_at = self.study.levels.collapsed_at;
        let until = self.left.saturating_sub(work);
        let mut random = self.random();
        let mut engine = self.idle()?;
        let mut kept = Vec::new();
        let mut count = 0;
        let mut earlier = 0.0;
        while self.left > until || count < 8 {
            self.run(&mut engine, &mut |height, waiting| height >= first || waiting >= collapsed_at)?;
            count += 1;
            let place = random.random_range(0..count);
            if place < copies {
                kept.push((self.fork(&engine)?, 1.0));
                if kept.len() > copies {
                    kept.swap_remove(place);
                }
            }
            let mut has_collapsed = false;
            self.run(&mut engine, &mut |height, waiting| {
                has_collapsed = waiting >= collapsed_at;
                has_collapsed || height <= usual
            })?;
            if has_collapsed {
                earlier += seconds(std::mem::replace(&mut engine, self.idle()?).now());
            }
        }
        Ok((count as f64, earlier + seconds(engine.now()), kept))
    }

    /// Runs copies from the last level but one towards the last. Gives the share that get there, and those.
    fn stage(&mut self, starts: &Copies<'a>, ladder: &[u64], copies: usize) -> Result<(f64, Copies<'a>), Limit> {
        let collapsed_at = self.study.levels.collapsed_at;
        let goal = ladder[ladder.len() - 1];
        let mut random = self.random();
        let mut arrived = Vec::new();
        for start in drawn(starts, copies, random.random()) {
            let mut engine = self.fork(start)?;
            let mut weight = 1.0;
            let mut floor = ladder.len().saturating_sub(3);
            let mut is_there = false;
            self.run(&mut engine, &mut |height, waiting| {
                is_there = height >= goal || waiting >= collapsed_at;
                // The long way down is mostly wasted, so at each level half are dropped, and the rest count double.
                while !is_there && height <= ladder[floor] {
                    if floor == 0 || random.random() {
                        return true;
                    }
                    floor -= 1;
                    weight *= 2.0;
                }
                is_there
            })?;
            if is_there {
                arrived.push((engine, weight));
            }
        }
        Ok((arrived.iter().map(|state| state.1).sum::<f64>() / copies as f64, arrived))
    }

    /// The level that about three in ten of the copies rise to.
    fn next_level(&mut self, starts: &Copies<'a>, ladder: &[u64]) -> Result<u64, Limit> {
        let collapsed_at = self.study.levels.collapsed_at;
        let floor = ladder[ladder.len().saturating_sub(4)];
        let mut peaks = Vec::new();
        for start in drawn(starts, PILOT_COPIES, 0.5) {
            let mut engine = self.fork(start)?;
            let mut peak = 0;
            self.run(&mut engine, &mut |height, waiting| {
                peak = peak.max(if waiting >= collapsed_at { TOP } else { height });
                peak == TOP || height <= floor
            })?;
            peaks.push(peak);
        }
        peaks.sort_unstable();
        Ok(peaks[peaks.len() * 7 / 10].max(ladder[ladder.len() - 1] + 1))
    }

    /// From the usual level, as far as the work goes.
    fn ladder(&mut self, usual: u64) -> Ladder {
        let mut ladder = vec![usual, usual + 1 + usual.isqrt()];
        let mut cost = 0;
        let mut records = 1;
        let Ok((count, time, mut states)) = self.rises([ladder[0], ladder[1]], PILOT_COPIES, self.left / 50) else {
            return Ladder::default();
        };
        let mut mean = time / count;
        while ladder.last() != Some(&TOP)
            && mean < LONGEST
            && let Ok(level) = self.next_level(&states, &ladder)
        {
            ladder.push(level);
            let before = self.left;
            let mut tries = (0..4).map(|more| self.stage(&states, &ladder, PILOT_COPIES << (2 * more)));
            let Some(Ok((share, arrived))) =
                tries.find(|tried| !tried.as_ref().is_ok_and(|(_, arrived)| arrived.is_empty()))
            else {
                ladder.pop();
                break;
            };
            cost += (before - self.left) / PILOT_COPIES as u64;
            records = records.max(arrived[0].0.weight());
            mean /= share;
            states = arrived;
        }
        Ladder { levels: ladder, cost, records }
    }

    fn replica(&mut self, ladder: &[u64], copies: usize, work: u64) -> Result<Replica<'a>, Limit> {
        let (count, time, mut states) = self.rises([ladder[0], ladder[1]], copies, work)?;
        let mut rises = vec![count];
        for end in 3..=ladder.len() {
            let Ok((share, arrived)) = self.stage(&states, &ladder[..end], copies) else { break };
            rises.push(rises[rises.len() - 1] * share);
            states = arrived;
        }
        let few = states.first().map_or(0, |state| (20_000 / state.0.weight()).clamp(1, 16));
        Ok(Replica { time, rises, ends: drawn(&states, few as usize, 0.5).into_iter().cloned().collect() })
    }
}
