//! A distribution of times as a few components, kept apart by their size.
//!
//! One component could not tell "most take 5 ms and a few a second" from a smooth spread. So components are sorted into
//! cells whose times grow fourfold. A component between two cells is shared between them, which keeps every result
//! continuous in the load, as root finding needs.

use smallvec::SmallVec;

use super::component::Component;

const CELL_RATIO: f64 = 4.0;

#[derive(Clone, Debug)]
pub(super) struct Times {
    /// Times below this are too short to tell apart, because no limit is near them.
    floor: f64,
    cells: SmallVec<[(u8, Component); 4]>,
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

    pub fn with(mut self, components: impl IntoIterator<Item = Component>) -> Self {
        for component in components {
            self.add(component);
        }
        self
    }

    pub fn add(&mut self, component: Component) {
        if !component.matters() {
            return;
        }
        let mut cell = 0;
        let mut size = component.mean / self.floor;
        while size > CELL_RATIO && cell < u8::MAX - 1 {
            size /= CELL_RATIO;
            cell += 1;
        }
        // Only the upper half of the way to the next cell is shared, so most components stay whole.
        let upper = (size / 2.0 - 1.0).clamp(0.0, 1.0);
        for (cell, weight) in [(cell, 1.0 - upper), (cell + 1, upper)] {
            match self.cells.iter_mut().find(|(index, _)| *index == cell) {
                _ if weight == 0.0 => {}
                Some((_, held)) => *held = held.merged(component.times(weight)),
                None => self.cells.push((cell, component.times(weight))),
            }
        }
    }

    pub fn components(&self) -> impl Iterator<Item = Component> {
        self.cells.iter().map(|&(_, component)| component)
    }

    /// Adds every combination of a time from `first` and then one from `second`.
    pub fn add_sums(&mut self, first: &Self, second: &Self) {
        for a in first.components() {
            for b in second.components() {
                self.add(a.then(b));
            }
        }
    }

    pub fn then(&self, next: &Self) -> Self {
        let mut sum = self.blank();
        sum.add_sums(self, next);
        sum
    }

    pub fn times(&self, weight: f64) -> Self {
        self.blank().with(self.components().map(|component| component.times(weight)))
    }

    pub fn share(&self) -> f64 {
        self.components().map(|component| component.share).sum()
    }

    /// The mean time, weighted by the share.
    pub fn total_time(&self) -> f64 {
        self.components().map(|component| component.share * component.mean).sum()
    }

    pub fn whole(&self) -> Component {
        self.components().fold(Component::EMPTY, Component::merged)
    }

    /// Taking these as the successes of one call that is made `count` times in a row, until one fails: the times at
    /// which the calls start (their share is the mean number made), and the time by which all have succeeded.
    pub fn repeated(&self, count: f64) -> (Self, Self) {
        let mut starts = self.blank();
        let mut done = self.blank().with([Component::at(1.0, 0.0)]);
        // The same for a block of 1, 2, 4, ... calls, so a million calls take twenty steps.
        let mut block_starts = done.clone();
        let mut block_done = self.clone();
        let mut whole = count as u64;
        while whole > 0 {
            if whole % 2 == 1 {
                starts.add_sums(&done, &block_starts);
                done = done.then(&block_done);
            }
            whole /= 2;
            if whole > 0 {
                block_starts = block_done.then(&block_starts).with(block_starts.components());
                block_done = block_done.then(&block_done);
            }
        }
        if count.fract() > 0.0 {
            let one_more = done.times(count.fract());
            done = one_more.then(self).with(done.times(1.0 - count.fract()).components());
            starts = starts.with(one_more.components());
        }
        (starts, done)
    }
}

/// Stands in for a time that never comes, so that it can be added and averaged like any other.
pub(super) const NEVER: f64 = 1e13;

/// Times that are meant to be equal, such as 3 × 100 ms and 300 ms, may differ by this share in floating point.
pub(super) const TIE: f64 = 1e-12;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_follow_the_geometric_sum() {
        // Each call takes 1 s and succeeds half the time; five are made, and a sixth 40% of the time.
        let (starts, done) = Times::new(4.0).with([Component::at(0.5, 1.0)]).repeated(5.4);
        assert!((starts.share() - (1.0 + 0.5 + 0.25 + 0.125 + 0.0625 + 0.4 / 32.0)).abs() < 1e-12);
        assert!((done.total_time() - (0.6 * 5.0 / 32.0 + 0.4 * 6.0 / 64.0)).abs() < 1e-12);
    }

    #[test]
    fn a_rare_long_time_does_not_blur_the_short_ones() {
        let times = Times::new(0.1).with([Component::at(0.99, 0.005), Component::at(0.01, 30.0)]);
        let in_time: f64 = times.components().map(|component| component.split(0.1).0.share).sum();
        assert!((in_time - 0.99).abs() < 1e-12);
    }
}
