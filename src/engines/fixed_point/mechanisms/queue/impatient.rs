//! First in, first out, where an attempt brings less work the longer it waits: it is dropped, or cancelled, or its
//! own calls are cut short.
//!
//! The wait offered to an arrival has the density `exp ∫ (load(w) − 1) dw`, where `load(w)` counts only the work
//! that an attempt still brings after waiting `w`. That is exact for M/M/c with abandonment (Baccelli and
//! Hébuterne). Times here are in gaps between departures.

use super::{Component, Pressure, Setting, Waiting};
use crate::{
    base::bisection::Bracket,
    engines::formula::erlang::{exponential_ramp, free_odds, rough_acceptance},
};

const RARE: f64 = 1e-4;

/// How waiting changes the work that an attempt brings.
#[derive(Clone, Copy, Debug)]
pub struct Impatience<'a> {
    /// How long callers wait, with shares that sum to 1.
    pub patience: &'a [Component],
    /// An attempt with less time left than this brings no work.
    pub needs: f64,
    /// The share of the holding time that ends early when the caller leaves.
    pub interruptible: f64,
    pub cancels: bool,
    /// An attempt leaves the queue when it has waited this long.
    pub max_wait: f64,
}

struct Demand<'a> {
    setting: &'a Setting<'a>,
    impatience: Impatience<'a>,
    /// Shares of the callers, and their patience in seconds.
    callers: Vec<(f64, f64)>,
    gap: f64,
    load: f64,
    /// The load as it counts towards filling the places.
    filling: f64,
}

impl Demand<'_> {
    /// The share of its full work that an attempt brings after this wait.
    fn work(&self, wait: f64) -> f64 {
        let Impatience { needs, interruptible, .. } = self.impatience;
        let randomness = self.setting.hold_variation.min(1.0);
        let brought = |&(share, patience): &(f64, f64)| match patience - wait * self.gap {
            left if left < needs || wait * self.gap > self.impatience.max_wait => 0.0,
            _ if interruptible == 0.0 => share,
            left => {
                let holds = left.max(0.0) / self.setting.hold;
                let done = (1.0 - randomness) * holds.min(1.0) - randomness * (-holds).exp_m1();
                share * (1.0 - interruptible + interruptible * done)
            }
        };
        self.callers.iter().map(brought).sum()
    }

    /// The share of arrivals that find a place. Those ahead are the arrivals of the last `wait` that are still there,
    /// so the places fill as in Erlang's loss system. Doomed attempts hold theirs unless they are cancelled.
    fn accepted(&self, wait: f64) -> f64 {
        let wait = wait.min(self.impatience.max_wait / self.gap);
        let stay = |&(share, patience): &(f64, f64)| share * wait.min(patience.max(0.0) / self.gap);
        let stays = if self.impatience.cancels { self.callers.iter().map(stay).sum() } else { wait };
        rough_acceptance(self.setting.places, self.filling * stays)
    }

    fn slope(&self, wait: f64) -> f64 {
        self.setting.smoothness() * (self.load * self.accepted(wait) * self.work(wait) - 1.0)
    }

    /// A wait around which the density lies: the peak of wait × density, which moves continuously with the load.
    fn centre(&self, longest: f64) -> f64 {
        let all = Bracket { good: 1e-4f64.min(longest), bad: longest.min(4.0 * self.setting.places + 16.0) };
        let next = |left: Bracket| (left.bad - left.good > 1e-10 * left.bad).then(|| left.geometric_middle());
        all.bisect(next, |wait| self.slope(wait) * wait > -1.0).bad
    }

    /// Where the density changes its slope: closely around the centre, and wherever a group of callers gives up.
    fn edges(&self, longest: f64) -> Vec<f64> {
        let centre = self.centre(longest);
        let mut edges = vec![0.0, centre, longest];
        let mut step = 0.25;
        while step < 16.0 * (centre + 1.0) {
            edges.extend([centre - step, centre + step]);
            step *= 4.0;
        }
        let lasts = self.callers.iter().map(|(_, patience)| (patience - self.impatience.needs.max(0.0)) / self.gap);
        let lasts = lasts.chain([self.impatience.max_wait / self.gap]);
        edges.extend(lasts.filter(|&last| last < 16.0 * (centre + 1.0) + self.setting.places));
        edges.retain(|edge| (0.0..=longest).contains(edge));
        edges.sort_by(f64::total_cmp);
        edges.dedup_by(|next, kept| *next - *kept < 1e-9 * *kept || next == kept);
        edges
    }
}

pub(super) fn waiting(setting: &Setting<'_>, impatience: Impatience<'_>, pressure: Pressure, gap: f64) -> Waiting {
    let callers = impatience.patience.iter().flat_map(three_points).filter(|&(share, _)| share > 0.0).collect();
    let demand = Demand { setting, impatience, callers, gap, load: pressure.log_load.exp(), filling: pressure.load() };
    let longest = if pressure.held { pressure.reach } else { f64::INFINITY };

    // Each stretch with the logarithm of its weight, against the state in which all are busy and nobody waits.
    let mut stretches = Vec::new();
    let mut log_density = setting.smoothness().ln();
    for edge in demand.edges(longest).windows(2) {
        let from = edge[0];
        let length = edge[1] - edge[0];
        let middle = if length.is_finite() { from + length / 2.0 } else { 2.0 * from };
        let slope = if length.is_finite() { demand.slope(middle) } else { demand.slope(middle).min(-1e-12) };
        let rise = slope * length;
        let width = if rise.abs() < 1e-9 { length } else { -(-rise.abs()).exp_m1() / slope.abs() };
        let mut wait = Component::new(1.0, exponential_ramp(slope, length)).later(from);
        if demand.work(middle) == 0.0 {
            // No shape, whose blur would let some of these seem to be served.
            wait = Component::at(1.0, wait.mean);
        }
        stretches.push((log_density + rise.max(0.0) + width.ln(), demand.accepted(middle), wait.stretched(gap)));
        log_density += rise;
    }

    let unhindered = (demand.load * demand.work(0.0)).max(1e-300);
    let log_free = free_odds(setting.equivalent_workers(), unhindered).min(1e300).ln();
    let top = stretches.iter().fold(log_free.max(0.0), |top, &(weight, ..)| top.max(weight));
    let free = (log_free - top).exp();
    let edge = (-top).exp();
    let occupied: f64 = stretches.iter().map(|(weight, ..)| (weight - top).exp()).sum();
    // Held callers cannot arrive while the queue is at its reach, but the workers are busy then.
    let at_reach = if pressure.held { (log_density - setting.smoothness().ln() - top).exp() } else { 0.0 };
    let busy = (unhindered * free + (occupied + at_reach - edge).max(0.0)) / (free + occupied + at_reach);

    let load = pressure.load();
    let places = setting.places;
    let immediate = free / (free + occupied);
    let mut waiting = Waiting { immediate, busy: busy.min(1.0), gap, load, places, ..Waiting::default() };
    for (weight, accepted, wait) in stretches {
        let share = (weight - top).exp() / (free + occupied);
        waiting.rejected += share * (1.0 - accepted);
        let wait = wait.times(share * accepted);
        // Every component multiplies the cost of every call here, and a rare one on the same side of the limit adds
        // nothing.
        match waiting.waits.last_mut() {
            Some(last) if last.share.min(wait.share) < RARE && last.variance.min(wait.variance) > 0.0 => {
                *last = last.merged(wait);
            }
            _ => waiting.waits.extend(Some(wait).filter(Component::matters)),
        }
    }
    waiting
}

/// Gauss-Hermite points: three values with the component's mean and variance.
fn three_points(component: &Component) -> [(f64, f64); 3] {
    let step = (3.0 * component.variance).sqrt();
    let side = if step > 0.0 { component.share / 6.0 } else { 0.0 };
    [(side, component.mean - step), (component.share - 2.0 * side, component.mean), (side, component.mean + step)]
}
