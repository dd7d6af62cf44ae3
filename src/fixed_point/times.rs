//! A distribution of times as a few lumps, kept apart by their size.
//!
//! One lump could not tell "most take 5 ms and a few a second" from a smooth spread. So lumps are sorted into cells
//! whose times grow fourfold. A lump between two cells is shared between them, which keeps every result continuous
//! in the load, as root finding needs.

use smallvec::SmallVec;

use super::lump::Lump;

const CELL_RATIO: f64 = 4.0;

#[derive(Clone, Debug)]
pub(super) struct Times {
    /// Times below this are too short to tell apart, because no limit is near them.
    floor: f64,
    cells: SmallVec<[(u8, Lump); 4]>,
}

impl Times {
    /// No share at all, to be compared later with limits of `horizon` or more.
    pub fn new(horizon: f64) -> Self {
        Self { floor: horizon / 8.0, cells: SmallVec::new() }
    }

    /// No share at all, with the same cells.
    pub fn blank(&self) -> Self {
        Self { floor: self.floor, cells: SmallVec::new() }
    }

    pub fn with(mut self, lumps: impl IntoIterator<Item = Lump>) -> Self {
        lumps.into_iter().for_each(|lump| self.add(lump));
        self
    }

    pub fn add(&mut self, lump: Lump) {
        if !lump.matters() {
            return;
        }
        let (mut cell, mut size) = (0, lump.mean / self.floor);
        while size > CELL_RATIO && cell < u8::MAX - 1 {
            size /= CELL_RATIO;
            cell += 1;
        }
        // Only the upper half of the way to the next cell is shared, so most lumps stay whole.
        let upper = (size / 2.0 - 1.0).clamp(0.0, 1.0);
        for (cell, weight) in [(cell, 1.0 - upper), (cell + 1, upper)] {
            match self.cells.iter_mut().find(|(index, _)| *index == cell) {
                _ if weight == 0.0 => {}
                Some((_, held)) => *held = held.merged(lump.times(weight)),
                None => self.cells.push((cell, lump.times(weight))),
            }
        }
    }

    pub fn lumps(&self) -> impl Iterator<Item = Lump> {
        self.cells.iter().map(|&(_, lump)| lump)
    }

    /// Adds every combination of a time from `first` and then one from `second`.
    pub fn add_sums(&mut self, first: &Self, second: &Self) {
        for a in first.lumps() {
            second.lumps().for_each(|b| self.add(a.then(b)));
        }
    }

    pub fn then(&self, next: &Self) -> Self {
        let mut sum = self.blank();
        sum.add_sums(self, next);
        sum
    }

    pub fn times(&self, weight: f64) -> Self {
        self.blank().with(self.lumps().map(|lump| lump.times(weight)))
    }

    pub fn share(&self) -> f64 {
        self.lumps().map(|lump| lump.share).sum()
    }

    /// The mean time, weighted by the share.
    pub fn total_time(&self) -> f64 {
        self.lumps().map(|lump| lump.share * lump.mean).sum()
    }

    pub fn whole(&self) -> Lump {
        self.lumps().fold(Lump::EMPTY, Lump::merged)
    }

    /// Taking these as the successes of one call that is made `count` times in a row, until one fails: the times at
    /// which the calls start (their share is the mean number made), and the time by which all have succeeded.
    pub fn repeated(&self, count: f64) -> (Self, Self) {
        let (mut starts, mut done) = (self.blank(), self.blank().with([Lump::at(1.0, 0.0)]));
        // The same for a block of 1, 2, 4, ... calls, so a million calls take twenty steps.
        let (mut block_starts, mut block_done) = (done.clone(), self.clone());
        let mut whole = count as u64;
        while whole > 0 {
            if whole % 2 == 1 {
                starts.add_sums(&done, &block_starts);
                done = done.then(&block_done);
            }
            whole /= 2;
            if whole > 0 {
                block_starts = block_done.then(&block_starts).with(block_starts.lumps());
                block_done = block_done.then(&block_done);
            }
        }
        if count.fract() > 0.0 {
            let one_more = done.times(count.fract());
            done = one_more.then(self).with(done.times(1.0 - count.fract()).lumps());
            starts = starts.with(one_more.lumps());
        }
        (starts, done)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_follow_the_geometric_sum() {
        // Each call takes 1 s and succeeds half the time; five are made, and a sixth 40% of the time.
        let (starts, done) = Times::new(4.0).with([Lump::at(0.5, 1.0)]).repeated(5.4);
        assert!((starts.share() - (1.0 + 0.5 + 0.25 + 0.125 + 0.0625 + 0.4 / 32.0)).abs() < 1e-12);
        assert!((done.total_time() - (0.6 * 5.0 / 32.0 + 0.4 * 6.0 / 64.0)).abs() < 1e-12);
    }

    #[test]
    fn a_rare_long_time_does_not_blur_the_short_ones() {
        let times = Times::new(0.1).with([Lump::at(0.99, 0.005), Lump::at(0.01, 30.0)]);
        let in_time: f64 = times.lumps().map(|lump| lump.split(0.1).0.share).sum();
        assert!((in_time - 0.99).abs() < 1e-12);
    }
}
