//! First in, first out, where every accepted attempt is served in full. Exact in its cumulants for M/M/c/K.

use super::{Component, Pressure, Setting, Waiting};

pub(super) fn waiting(setting: &Setting<'_>, pressure: Pressure, gap: f64) -> Waiting {
    let (mut waiting, share) = setting.occupancy(pressure, gap);
    let [mean, variance, third] = setting.ahead(pressure);
    // The wait is one gap between departures for each attempt ahead, and the rest of the current gap.
    let noise = setting.hold_variation;
    let ahead = [mean, variance + mean * noise, third + 3.0 * variance * noise + 2.0 * mean * noise * noise];
    // With one worker that rest is the remaining work; with many it is the first of many to finish.
    let rest = 1.0 + (noise - 1.0) / (1.0 + setting.workers);
    let wait = Component::new(share, ahead).then(Component::new(1.0, [1.0, 1.0, 2.0]).stretched(rest));
    waiting.waits.push(wait.stretched(gap));
    waiting
}
