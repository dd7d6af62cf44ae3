//! How attempts bunch up. One request makes several, by retries and repeated calls, so over a long time their number
//! varies more than that of independent arrivals. A queue that moves slowly feels that; one that moves fast does not.

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Batches {
    /// The other attempts that belong to the same request as a typical one: the index of dispersion, less 1.
    pub excess_dispersion: f64,
    /// The time over which they come.
    pub span: f64,
}

impl Batches {
    /// The mean over streams of attempts with these rates.
    pub fn mixed(streams: impl Iterator<Item = (f64, Self)>) -> Self {
        let mut rate = 0.0;
        let mut excess_dispersion = 0.0;
        let mut span = 0.0;
        for (weight, batches) in streams {
            rate += weight;
            excess_dispersion += weight * batches.excess_dispersion;
            span += weight * batches.excess_dispersion * batches.span;
        }
        if excess_dispersion > 0.0 {
            Self { excess_dispersion: excess_dispersion / rate, span: span / excess_dispersion }
        } else {
            Self::default()
        }
    }

    pub fn thinned(self, share: f64) -> Self {
        Self { excess_dispersion: self.excess_dispersion * share, ..self }
    }

    /// The attempts that these lead to if each makes `calls` calls, and each call `attempts` batched as `added_here`.
    /// The calls take as long as `in_a_row` of them do.
    pub fn through(self, calls: f64, in_a_row: f64, attempts: f64, added_here: Self) -> Self {
        let above = self.excess_dispersion * calls * attempts;
        let beside = (calls - 1.0).max(0.0) * attempts;
        let excess_dispersion = above + beside + added_here.excess_dispersion;
        let span = above * (self.span + added_here.span)
            + beside * in_a_row * added_here.span
            + added_here.excess_dispersion * added_here.span;
        if excess_dispersion > 0.0 {
            Self { excess_dispersion, span: span / excess_dispersion }
        } else {
            Self::default()
        }
    }

    /// The same if the requests, of `attempts` each, come evenly. Only the differences between them are then left.
    pub fn paced(self, attempts: f64) -> Self {
        Self { excess_dispersion: (self.excess_dispersion - (attempts - 1.0).max(0.0)).max(0.0), ..self }
    }

    /// The excess dispersion that counts for a queue that forgets its length in `memory` seconds.
    pub fn effective(self, memory: f64) -> f64 {
        self.excess_dispersion / (1.0 + self.span / memory)
    }
}
