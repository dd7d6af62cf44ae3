//! How attempts bunch up. One request makes several, by retries and repeated calls, so over a long time their number
//! varies more than that of independent arrivals. A queue that moves slowly feels that; one that moves fast does not.

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Clumps {
    /// The other attempts that belong to the same request as a typical one: the index of dispersion, less 1.
    pub company: f64,
    /// The time over which they come.
    pub span: f64,
}

impl Clumps {
    /// The mean over streams of attempts with these rates.
    pub fn mixed(streams: impl Iterator<Item = (f64, Self)>) -> Self {
        let (mut rate, mut company, mut span) = (0.0, 0.0, 0.0);
        for (weight, clumps) in streams {
            rate += weight;
            company += weight * clumps.company;
            span += weight * clumps.company * clumps.span;
        }
        if company > 0.0 { Self { company: company / rate, span: span / company } } else { Self::default() }
    }

    pub fn thinned(self, share: f64) -> Self {
        Self { company: self.company * share, ..self }
    }

    /// The attempts that these lead to if each makes `calls` calls, and each call `attempts` that come as `own`.
    pub fn through(self, calls: f64, attempts: f64, own: Self) -> Self {
        let (above, beside) = (self.company * calls * attempts, (calls - 1.0).max(0.0) * attempts);
        let company = above + beside + own.company;
        let span = above * (self.span + own.span) + beside * calls * own.span + own.company * own.span;
        if company > 0.0 { Self { company, span: span / company } } else { Self::default() }
    }

    /// The same if the requests, of `attempts` each, come evenly. Only the differences between them are then left.
    pub fn paced(self, attempts: f64) -> Self {
        Self { company: (self.company - (attempts - 1.0).max(0.0)).max(0.0), ..self }
    }

    /// The company that counts for a queue that forgets its length in `memory` seconds.
    pub fn felt(self, memory: f64) -> f64 {
        self.company / (1.0 + self.span / memory)
    }
}
