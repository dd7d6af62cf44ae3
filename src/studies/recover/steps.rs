//! The way back to full load, in steps that a person can follow.

use super::Step;
use crate::model::{CallSite, Model};

/// Longer than any trial.
pub(super) const FOR_EVER: f64 = 1e9;
/// The last, which stays, included.
const MOST_STEPS: f64 = 5.0;
/// In seconds: two scrapes of a dashboard, and so the least in which a step can be seen to have worked.
const SHORTEST_HOLD: f64 = 30.0;

/// Each share to admit from `lowest` up to `ceiling`, doubling if that gets there in few enough steps. `hold` is for the
/// first, `each` for the others. On top of those comes the time for caches to warm.
pub(super) fn ramp(model: &Model, lowest: f64, ceiling: f64, hold: f64, each: f64) -> Vec<Step> {
    let count = (ceiling / lowest).log2().ceil().clamp(1.0, MOST_STEPS - 1.0);
    // Twice the load needs half the misses, and each lookup of a missing key fills it.
    let filling = |(site, lookups): (&CallSite, f64)| {
        Some(model.call(site).cache?.keys.as_f64() * model.caches(site) / lookups).filter(|time| time.is_finite())
    };
    let warming = model.graph().sites.iter().zip(model.lookups()).filter_map(filling).fold(0.0, f64::max);
    let step = |step: i32| {
        let share =
            if step == 0 { lowest } else { round_share(lowest * libm::pow(ceiling / lowest, f64::from(step) / count)) };
        Step::new(share, readable(if step == 0 { hold } else { each } + warming / share))
    };
    (0..count as i32).map(step).chain([Step::new(ceiling, 0.0)]).collect()
}

/// Rounded up to half minutes or, from five minutes on, to whole ones.
pub(super) fn readable(hold: f64) -> f64 {
    let unit = if hold > 300.0 { 60.0 } else { SHORTEST_HOLD };
    ((hold / unit).ceil().max(1.0) * unit).min(FOR_EVER)
}

/// Rounded down to whole percent, or to two digits below that.
pub(super) fn round_share(share: f64) -> f64 {
    let scale = if share >= 0.05 { 100.0 } else { 10f64.powf(1.0 - share.log10().floor()) };
    (share * scale + 1e-9).floor() / scale
}
