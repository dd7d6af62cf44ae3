//! Errors that a retry is likely to meet again, because a congested queue further down is what causes them.

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Persistence {
    /// The share of the errors that an immediate retry meets again.
    pub share: f64,
    /// The seconds after which half of that is left.
    pub half_life: f64,
}

impl Persistence {
    /// Of causes with these weights, which sum to `whole` with those that do not persist.
    pub fn mixed(causes: impl IntoIterator<Item = (f64, Self)>, whole: f64) -> Self {
        let mut share = 0.0;
        let mut log_life = 0.0;
        for (weight, cause) in causes.into_iter().filter(|(weight, cause)| weight * cause.share * cause.half_life > 0.0)
        {
            share += weight * cause.share;
            log_life += weight * cause.share * cause.half_life.ln();
        }
        if share > 0.0 {
            Self { share: (share / whole).min(1.0), half_life: (log_life / share).exp() }
        } else {
            Self::default()
        }
    }

    /// As a retry finds it that takes `lag` to reach the queue.
    pub fn after(self, lag: f64) -> Self {
        let half_life = self.half_life + lag.max(0.0);
        if self.share > 0.0 { Self { share: self.share * self.half_life / half_life, half_life } } else { self }
    }
}
