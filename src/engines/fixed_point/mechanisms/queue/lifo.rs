//! Last in, first out: an attempt waits for a busy period, which is mostly short and sometimes very long.

use std::f64::consts::PI;

use super::{Component, Pressure, Setting, Waiting};

pub(super) fn waiting(setting: &Setting<'_>, pressure: Pressure, gap: f64) -> Waiting {
    let (mut waiting, share) = setting.occupancy(pressure, gap);
    if setting.impatience.is_some_and(|impatience| impatience.cancels) && setting.longest_patience.is_finite() {
        // Starved attempts give up their places when they time out, and so make room for some that would be rejected.
        let room = setting.places * gap / (waiting.load * setting.longest_patience);
        let starved = room.min(waiting.rejected) * f64::from(setting.bounded);
        waiting.rejected -= starved;
        waiting.stranded += starved;
    }
    // By Little's law the order of service leaves the mean wait as it is.
    let mean = setting.ahead(pressure)[0] + 1.0;
    let unit = setting.smoothness().recip().max(0.5);
    let excess = (waiting.load - 1.0).max(0.0);
    let outlasts = |gaps: f64| survival(gaps / unit, mean / unit, excess);
    let last_edge = (4.0 * setting.longest_patience / gap).min(64.0 * mean * mean / unit);
    let mut from = 0.0;
    let mut spent = 0.0;
    let mut pieces = Vec::new();
    while from < last_edge && setting.longest_patience.is_finite() {
        let to = (3.0 * from).max(0.5);
        let piece = Component::uniform(from, 0.8 * to).times(outlasts(from) - outlasts(to));
        spent += piece.share * piece.mean;
        pieces.push(piece);
        from = to;
    }
    // Whatever the pieces leave of the mean belongs to the few that wait beyond every caller's patience.
    let rest = outlasts(from).max(1e-9);
    let (stretch, beyond) = if from < 16.0 * mean * mean / unit && spent + rest * from < mean {
        (1.0, (mean - spent) / rest)
    } else {
        (mean / (spent + rest * from), from)
    };
    pieces.push(Component::at(rest, beyond));
    waiting.waits.extend(pieces.into_iter().map(|piece| piece.times(share).stretched(stretch * gap)));
    waiting
}

/// The chance that a busy period outlasts `gaps` departures.
///
/// At full load it falls as 1/√time, like the return of a random walk. A lighter load or a short queue cuts that
/// tail off near the square of the mean. Overload thins it to 1/time, because the queue is then nearly always full
/// and only the few attempts that get in at a deep place are buried for long.
fn survival(gaps: f64, mean: f64, excess: f64) -> f64 {
    let z = gaps.sqrt() / (2.0 * mean);
    let cut_off = (-z * z).exp() - PI.sqrt() * z * libm::erfc(z);
    cut_off.max(0.0) / (1.0 + PI * gaps + (gaps * excess).powi(2)).sqrt()
}
