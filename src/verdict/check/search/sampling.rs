//! The one rule for how many runs are made from a state, where chance can decide them.

use std::ops::Range;

use crate::verdict::lab::Luck;

/// Further runs from one state have other seeds, and a trigger of these lengths in turn.
const LENGTHS: [f64; 8] = [1.0, 0.7, 1.4, 0.85, 1.2, 0.6, 1.7, 1.1];
/// These miss a state that stays down in half of the runs once in 250, and one that does in a third once in 25.
const RUNS_IF_LUCK_DECIDES: usize = LENGTHS.len();
/// These miss one that stays down in a tenth of the runs once in 30.
pub(super) const MOST_RUNS: usize = 32;
/// Each run holds a whole system in memory.
const MOST_AT_ONCE: usize = 4;

/// How closely a state is looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Care {
    /// One run, to steer a search or to time a recovery. It never earns a pass.
    OneRun,
    /// By the rule, with a short watch for a failure, which then only says where to look.
    Glance,
    ByTheRule,
    /// The rest of the runs that the rule asks for, after one that came back with this much luck.
    AfterOne(Luck),
    /// By the rule, for a state that has come back under more load, so that even its first run may do so late.
    Again,
    /// Right at a threshold, where one run is no evidence even if nothing switches.
    Utmost,
}

/// The runs from one state so far, all of which came back.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tally {
    care: Care,
    pub runs: usize,
    /// The most say that it had in any.
    pub luck: Luck,
    has_late_return: bool,
}

impl Tally {
    pub fn new(care: Care) -> Self {
        let mut tally = Self { care, runs: 0, luck: Luck::None, has_late_return: false };
        if let Care::AfterOne(luck) = care {
            tally.note_run(luck);
        }
        tally
    }

    /// The runs that it takes in all, as far as is known yet.
    pub fn wanted(self) -> usize {
        match (self.care, self.luck) {
            _ if self.has_late_return => MOST_RUNS,
            (Care::Utmost, Luck::Decisive) => MOST_RUNS,
            (Care::Utmost, _) => RUNS_IF_LUCK_DECIDES,
            (Care::OneRun, _) | (_, Luck::None) => 1,
            (_, Luck::Slight) => 2,
            (_, Luck::Decisive) => RUNS_IF_LUCK_DECIDES,
        }
    }

    /// The numbers of those to make side by side. They are read in order, so the number of cores changes no result.
    pub fn next_runs(self) -> Range<usize> {
        let at_once = if self.runs == 0 { 1 } else { rayon::current_num_threads().min(MOST_AT_ONCE) };
        self.runs..self.wanted().min(self.runs + at_once)
    }

    /// Whether a run that is down may still count as a slow recovery, if it ends in a second watch.
    ///
    /// A crash loop that ends by luck has a long tail, so of some hundred runs one outlasts any watch. That is allowed
    /// once, for a state that an earlier run has come back from. It then gets the most runs.
    pub fn allows_a_late_return(self, luck: Luck) -> bool {
        let has_come_back = self.runs > 0 || self.care == Care::Again;
        self.care != Care::Glance && has_come_back && luck == Luck::Decisive && !self.has_late_return
    }

    pub fn note_late_return(&mut self) {
        self.has_late_return = true;
    }

    pub fn note_run(&mut self, luck: Luck) {
        self.runs += 1;
        self.luck = self.luck.max(luck);
    }
}

/// The factor on the length of a run's trigger. It is 1 for the first.
pub(in crate::verdict::check) fn length(run: usize) -> f64 {
    LENGTHS[run % LENGTHS.len()]
}

/// The share of a round by which a run starts late. It is 0 for the first, and any number of runs spread evenly.
pub(in crate::verdict::check) fn phase(run: usize) -> f64 {
    let golden_ratio = (5f64.sqrt() - 1.0) / 2.0;
    (run as f64 * golden_ratio).fract()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(mut tally: Tally, luck: Luck) -> usize {
        while tally.runs < tally.wanted() {
            tally.note_run(luck);
        }
        tally.runs
    }

    #[test]
    fn the_more_say_luck_has_the_more_runs_are_made() {
        let by_luck = |care| [Luck::None, Luck::Slight, Luck::Decisive].map(|luck| runs(Tally::new(care), luck));
        assert_eq!(by_luck(Care::OneRun), [1, 1, 1]);
        assert_eq!(by_luck(Care::ByTheRule), [1, 2, 8]);
        assert_eq!(by_luck(Care::Utmost), [8, 8, 32]);
    }

    #[test]
    fn a_run_that_has_been_made_is_not_made_again() {
        let tally = Tally::new(Care::AfterOne(Luck::Decisive));
        assert_eq!((tally.next_runs().start, tally.wanted()), (1, 8));
    }

    #[test]
    fn one_late_return_is_allowed_where_luck_decides_and_is_paid_for_in_runs() {
        let mut tally = Tally::new(Care::ByTheRule);
        assert!(!tally.allows_a_late_return(Luck::Decisive));
        tally.note_run(Luck::Decisive);
        assert!(tally.allows_a_late_return(Luck::Decisive) && !tally.allows_a_late_return(Luck::Slight));
        tally.note_late_return();
        assert!(!tally.allows_a_late_return(Luck::Decisive));
        assert_eq!(runs(tally, Luck::Decisive), 32);
    }
}
