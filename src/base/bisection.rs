//! Finding the value at which something stops being so.

/// A value at which it is so, and one at which it is not. Either may be the higher.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bracket {
    pub good: f64,
    pub bad: f64,
}

impl Bracket {
    /// Tries the values that `next` picks, until it picks none.
    pub fn bisect(mut self, mut next: impl FnMut(Self) -> Option<f64>, mut holds: impl FnMut(f64) -> bool) -> Self {
        while let Some(value) = next(self) {
            *(if holds(value) { &mut self.good } else { &mut self.bad }) = value;
        }
        self
    }

    /// Halves it so many times.
    pub fn halved(self, times: u64, holds: impl FnMut(f64) -> bool) -> Self {
        let mut rounds = 0..times;
        self.bisect(|bracket| rounds.next().map(|_| bracket.middle()), holds)
    }

    pub fn middle(self) -> f64 {
        (self.good + self.bad) / 2.0
    }

    /// The value that is the same factor from both ends, or zero if one end is.
    pub fn geometric_middle(self) -> f64 {
        if self.good > 0.0 { (self.good * self.bad).sqrt() } else { 0.0 }
    }
}
