//! What a call comes to, with all its attempts.

use smallvec::SmallVec;

use super::{batches::Batches, component::Component, ends::Ends, persistence::Persistence, times::Times};

/// What one call amounts to, on average.
#[derive(Clone, Debug)]
pub(super) struct Outcome {
    pub ends: Ends,
    /// The share of the successes that took a fallback further down.
    pub degraded: f64,
    /// Attempts that find the queue as any arrival would.
    pub fresh: f64,
    /// Retries that meet the same full queue that has just rejected them.
    pub repeats: f64,
    /// Attempts that the caller's own bulkhead refuses.
    pub blocked: f64,
    /// The sum over the fresh attempts of how many came before each in its call.
    pub earlier: f64,
    /// How long the caller would wait for the fresh attempts.
    pub patience: SmallVec<[Component; 2]>,
    /// Of the calls that fail, how many would again.
    pub persistence: Persistence,
    /// The shares of calls that end in an error that nobody retries, and in a rejection.
    pub finals: f64,
    pub refusals: f64,
    /// Of the attempts that a worker starts on, the share that fails or is too late.
    pub served_in_vain: f64,
    /// The share of calls that get past the cache.
    pub sent: f64,
    /// The share of calls that want a first retry, a second, and so on.
    pub wanted: SmallVec<[f64; 4]>,
}

impl Outcome {
    pub fn empty(horizon: f64) -> Self {
        Self {
            ends: Ends { succeeded: Times::new(horizon), failed: Times::new(horizon) },
            degraded: 0.0,
            blocked: 0.0,
            fresh: 0.0,
            repeats: 0.0,
            earlier: 0.0,
            finals: 0.0,
            refusals: 0.0,
            served_in_vain: 0.0,
            sent: 1.0,
            persistence: Persistence::default(),
            patience: SmallVec::new(),
            wanted: SmallVec::new(),
        }
    }

    /// How one call's attempts bunch up.
    pub fn batches(&self) -> Batches {
        Batches {
            excess_dispersion: if self.fresh > 0.0 { 2.0 * self.earlier / self.fresh } else { 0.0 },
            span: self.mean_time(),
        }
    }

    pub fn mean_time(&self) -> f64 {
        self.ends.mean_time()
    }

    /// The chance that none of so many good answers has taken a fallback.
    pub fn intact(&self, count: f64) -> f64 {
        if self.degraded == 0.0 {
            1.0
        } else {
            (1.0 - self.degraded).powf(count.floor()) * (1.0 - count.fract() * self.degraded)
        }
    }
}

/// Adds to a short list of callers' patience. Equal ones merge, and when the list is full, the two closest.
pub(super) fn add_patience(list: &mut SmallVec<[Component; 2]>, patience: Component) {
    const MOST: usize = 8;
    let position = list.partition_point(|other| other.mean < patience.mean);
    match list.get_mut(position) {
        Some(same) if same.mean == patience.mean => *same = same.merged(patience),
        _ => list.insert(position, patience),
    }
    if list.len() > MOST {
        let blur = |&index: &usize| {
            let a = list[index];
            let b = list[index + 1];
            ((b.mean - a.mean) / b.mean.abs().max(f64::MIN_POSITIVE)).powi(2) * a.share.min(b.share)
        };
        let closest = (0..MOST).min_by(|a, b| blur(a).total_cmp(&blur(b))).unwrap_or(0);
        let next = list.remove(closest + 1);
        list[closest] = list[closest].merged(next);
    }
}

#[derive(Clone, Debug)]
pub(super) struct CallState {
    /// The call as it goes while the calling service's own caller is still waiting.
    pub outcome: Outcome,
    /// How long the calling service's own caller still waits when it starts, if that ends the call.
    pub time_left: Option<Times>,
    /// Calls a second, and the attempts a second that they make.
    pub rate: f64,
    pub fresh: f64,
    pub repeats: f64,
    pub batches: Batches,
    pub patience: SmallVec<[Component; 2]>,
}
