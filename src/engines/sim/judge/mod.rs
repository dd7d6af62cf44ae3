//! The one judge of whether a system came back: pure functions of a timeline, for `check`, `simulate` and `recover`.
//!
//! [`Standard::health`] says whether the rows end healthy, and since when. [`Standard::judge`] says whether that is
//! evidence enough. No finite run proves "for good", so a system counts as down if it is unhealthy after a long watch,
//! and nothing about it is getting better.

mod health;
mod timeline;
mod trend;

use health::Bars;
pub(crate) use health::{Health, Standard};
pub(crate) use timeline::{Row, Timeline};
pub(crate) use trend::{drain_rate, is_filling};

/// What a timeline shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Outcome {
    /// It has been healthy from this many seconds after the trouble's cause was gone.
    Recovered(f64),
    Down,
    /// It has to be watched for longer. This is never a pass.
    Undecided,
}

/// For how many seconds each outcome has to be seen before it is believed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Evidence {
    pub healthy: f64,
    /// If it has been down without a break, with no restart or with more and more waiting, which leaves chance little say.
    pub steadily_down: f64,
    /// If it has had better moments, or its instances come and go.
    pub fitfully_down: f64,
}

impl Standard {
    /// The trouble's cause is gone from `calm_from` seconds on.
    pub fn judge(&self, rows: &[Row], calm_from: f64, evidence: Evidence) -> Outcome {
        let watched = timeline::since(rows, calm_from);
        let length = timeline::length(watched);
        if let Health::HealthyAfter(time) = self.health(rows, calm_from) {
            let calm = timeline::since(rows, calm_from + time);
            let is_believed = length - time >= evidence.healthy && self.bars(calm) == Bars::Met;
            return if is_believed { Outcome::Recovered(time) } else { Outcome::Undecided };
        }
        let later = timeline::later_half(watched);
        let needed = if self.is_steadily_down(later) { evidence.steadily_down } else { evidence.fitfully_down };
        let is_believed = length >= needed
            && self.bars(later) != Bars::TooCloseToCall
            && trend::is_stuck(later)
            && !trend::is_improving(timeline::later_half(later));
        if is_believed { Outcome::Down } else { Outcome::Undecided }
    }
}

#[cfg(test)]
mod tests;
