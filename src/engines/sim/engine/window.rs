//! Two counts over a sliding window of time, in ten slots as real budgets and breakers keep them.

use super::clock::Ticks;

const SLOTS: u64 = 10;

#[derive(Clone, Copy, Debug, Default)]
pub struct SlidingWindow {
    slots: [[u32; 2]; SLOTS as usize],
    sums: [u64; 2],
    newest: u64,
}

impl SlidingWindow {
    /// Forgets what has left the window, and gives the counts that are still in it.
    pub fn at(&mut self, now: Ticks, window: Ticks) -> [f64; 2] {
        let slot = now / (window / SLOTS).max(1);
        for passed in self.newest + 1..=slot.min(self.newest + SLOTS) {
            let old = std::mem::take(&mut self.slots[(passed % SLOTS) as usize]);
            self.sums = [0, 1].map(|kind| self.sums[kind] - u64::from(old[kind]));
        }
        self.newest = slot;
        self.sums.map(|sum| sum as f64)
    }

    /// Counts one of a kind at the time of the last [`Self::at`].
    pub fn add(&mut self, kind: usize) {
        let slot = &mut self.slots[(self.newest % SLOTS) as usize][kind];
        self.sums[kind] += u64::from(*slot < u32::MAX);
        *slot = slot.saturating_add(1);
    }
}
