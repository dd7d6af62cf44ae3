//! An exit or a tip load, as a report has it.

use fieldwork::Fieldwork;
use serde::Serialize;

use crate::{
    base::{
        json::as_number,
        units::{Factor, Rate},
    },
    engines::survey::Interval,
};

/// A load at which the system's behaviour changes.
#[derive(Clone, Copy, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Threshold {
    /// As a factor on every client's rate, or number of users.
    #[field(copy)]
    scale: Factor,
    /// In requests a second. For users, the healthy throughput there.
    #[field(copy)]
    #[serde(rename = "load_per_s", serialize_with = "as_number")]
    load: Rate,
    /// The low end of the interval that the true factor is in.
    #[field(copy)]
    scale_low: Factor,
    /// Its high end. `None` if no load that was tried is too much.
    #[field(copy)]
    scale_high: Option<Factor>,
    /// Whether the true load is this or more: it is far above the model's, or the search was cut short.
    is_lower_bound: bool,
    /// Whether the search stopped at a limit.
    is_cut_short: bool,
}

impl Threshold {
    /// `load` is the requests a second at the estimate.
    pub(super) fn new(interval: Interval, load: f64) -> Self {
        Self {
            scale: Factor::computed(interval.estimate),
            load: Rate::computed(load),
            scale_low: Factor::computed(interval.low),
            scale_high: interval.high.map(Factor::computed),
            is_lower_bound: interval.is_lower_bound(),
            is_cut_short: interval.is_cut_short,
        }
    }

    /// Its load to two digits, which is all that either engine has.
    pub fn rough_load(&self) -> Rate {
        self.load.roughly()
    }

    /// The ends of its interval as loads, to two digits.
    pub fn rough_loads(&self) -> (Rate, Option<Rate>) {
        let per_scale = if self.scale.get() > 0.0 { self.load.as_per_second() / self.scale.get() } else { 0.0 };
        let at = |scale: Factor| Rate::computed(per_scale * scale.get()).roughly();
        (at(self.scale_low), self.scale_high.map(at))
    }

    /// Whether the model's own load is inside its interval, so that a little chance could change the verdict.
    pub fn is_at_the_load(&self) -> bool {
        self.scale_low.get() < 1.0 && self.scale_high.is_some_and(|high| high.get() > 1.0)
    }
}
