//! The occupancy of an M/M/c/K queue, without overflow and at a cost that does not grow with `c` or `K`.

use std::f64::consts::PI;

/// From here on the asymptotic form is good to 1e-9, and the series would take hundreds of terms.
const MANY_WORKERS: f64 = 2000.0;

/// `(1 − B) / B` for Erlang's loss chance `B`: the weight of all states with a free worker, against the state in
/// which all are busy and nobody waits. `utilization` is the offered load over the workers. May be infinite.
pub(crate) fn free_odds(workers: f64, utilization: f64) -> f64 {
    let offered = workers * utilization;
    if workers >= MANY_WORKERS && utilization < 1.1 {
        return asymptotic_odds(workers, utilization);
    }
    // Every term is positive, so nothing cancels.
    let mut term = 1.0;
    let mut sum = 0.0_f64;
    let mut free = workers;
    while free >= 1.0 && term > sum * 1e-17 && sum.is_finite() {
        term *= free / offered;
        sum += term;
        free -= 1.0;
    }
    sum
}

/// `1 − B` for `offered` Erlangs, to about 1e-5 and in a few dozen steps at most.
pub(crate) fn rough_acceptance(places: f64, offered: f64) -> f64 {
    let utilization = offered / places;
    if places == 0.0 {
        0.0
    } else if places - offered > 8.0 * places.sqrt() {
        1.0
    } else {
        let odds = if places > 40.0 && utilization < 2.0 {
            asymptotic_odds(places, utilization)
        } else {
            free_odds(places, utilization)
        };
        1.0 - (1.0 + odds).recip()
    }
}

/// Temme's uniform expansion of the incomplete gamma function, divided by the Poisson weight of `workers`.
fn asymptotic_odds(workers: f64, utilization: f64) -> f64 {
    let excess = utilization - 1.0;
    // Near 1 the closed forms are differences of nearly equal numbers, so their series stand in.
    let near = excess.abs() < 1e-2;
    let half_square = if near {
        (2..12).map(|power| (-excess).powi(power) / f64::from(power)).sum()
    } else {
        excess - utilization.ln()
    };
    let eta = (2.0 * half_square).sqrt().copysign(excess);
    let (first, second) = if near {
        (-1.0 / 3.0 + eta / 12.0 - 2.0 * eta * eta / 135.0, -1.0 / 540.0 - eta / 288.0)
    } else {
        (1.0 / excess - 1.0 / eta, eta.powi(-3) - excess.powi(-3) - excess.powi(-2) - 1.0 / (12.0 * excess))
    };
    let stirling = (1.0 / (12.0 * workers)).exp();
    let leading = (PI * workers / 2.0).sqrt() * scaled_erfc(eta * (workers / 2.0).sqrt());
    stirling * (leading + first + second / workers)
}

/// `exp(x²) erfc(x)`, whose factors overflow and underflow separately.
fn scaled_erfc(x: f64) -> f64 {
    if x < 25.0 {
        return (x * x).exp() * libm::erfc(x);
    }
    let step = 0.5 / (x * x);
    (1.0 - step * (1.0 - 3.0 * step * (1.0 - 5.0 * step))) / (x * PI.sqrt())
}

/// What an arrival finds. The three chances sum to 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Occupancy {
    pub free: f64,
    pub waits: f64,
    pub full: f64,
}

impl Occupancy {
    /// For `places` waiting places, which may be infinite if the utilisation is below 1.
    /// `log_utilization` stays exact where the utilisation is within rounding of 1.
    pub fn new(workers: f64, places: f64, log_utilization: f64) -> Self {
        let free = free_odds(workers, log_utilization.exp());
        if free.is_infinite() {
            return Self { free: 1.0, waits: 0.0, full: 0.0 };
        }
        // Under overload, weigh against the full queue, the heaviest state.
        let (free, waits, full) = match log_utilization {
            0.0 => (free, places, 1.0),
            slope if slope < 0.0 => (free, (slope * places).exp_m1() / slope.exp_m1(), (slope * places).exp()),
            slope => (free * (-slope * places).exp(), -(-slope * places).exp_m1() / slope.exp_m1(), 1.0),
        };
        let total = free + waits + full;
        Self { free: free / total, waits: waits / total, full: full / total }
    }
}

/// Mean, variance and third cumulant of a variable on `[0, length]` with density proportional to `exp(slope × y)`.
pub(crate) fn exponential_ramp(slope: f64, length: f64) -> [f64; 3] {
    let rise = slope * length;
    if rise.abs() < 0.1 {
        let square = rise * rise;
        return [
            length * (0.5 + rise / 12.0 * (1.0 - square / 60.0 * (1.0 - square / 42.0))),
            length.powi(2) * (1.0 / 12.0 - square / 240.0 + square * square / 6048.0),
            length.powi(3) * rise * (-1.0 / 120.0 + square / 1512.0),
        ];
    }
    let scale = slope.abs().recip();
    let mut falling = [scale, scale * scale, 2.0 * scale.powi(3)];
    if rise.abs() < 700.0 {
        let cut = rise.abs().exp_m1().recip();
        falling[0] -= length * cut;
        falling[1] -= length.powi(2) * cut * (1.0 + cut);
        falling[2] -= length.powi(3) * cut * (1.0 + cut) * (1.0 + 2.0 * cut);
    }
    if slope < 0.0 { falling } else { [length - falling[0], falling[1], -falling[2]] }
}

/// The same cumulants for the number ahead of an attempt that waits: 0 to `places − 1`, with weight `exp(slope × n)`.
pub(crate) fn queue_position(slope: f64, places: f64) -> [f64; 3] {
    // The whole and fractional parts of such a variable are independent, and cumulants add.
    let whole = exponential_ramp(slope, places.max(1.0));
    let fraction = exponential_ramp(slope, 1.0);
    [(whole[0] - fraction[0]).max(0.0), (whole[1] - fraction[1]).max(0.0), whole[2] - fraction[2]]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The textbook recurrence, one step per worker.
    fn erlang_b(workers: u32, offered: f64) -> f64 {
        (1..=workers).fold(1.0, |loss, worker| offered * loss / (f64::from(worker) + offered * loss))
    }

    #[test]
    fn three_workers_at_two_erlangs_reject_four_in_nineteen() {
        // By shard: (2³/3!) / (1 + 2 + 2²/2! + 2³/3!).
        assert!((Occupancy::new(3.0, 0.0, (2.0f64 / 3.0).ln()).full - 4.0 / 19.0).abs() < 1e-14);
    }

    #[test]
    fn both_forms_match_the_recurrence() {
        for workers in [1, 144, 1999, 2000, 100_000, 2_000_000] {
            for utilization in [0.6, 0.95, 0.9899, 0.9901, 0.999, 1.0, 1.001, 1.02, 1.0999, 1.1, 30.0] {
                let want = erlang_b(workers, f64::from(workers) * utilization);
                let got = (1.0 + free_odds(f64::from(workers), utilization)).recip();
                assert!((got - want).abs() <= want * 1e-8 + 1e-300, "{workers} at {utilization}: {got}, not {want}");
            }
        }
    }

    #[test]
    fn the_rough_form_is_within_its_bound() {
        for (places, offered) in [(1, 1.0), (5, 0.5), (41, 30.0), (41, 80.0), (300, 310.0), (300, 100.0), (300, 9000.0)]
        {
            assert!((rough_acceptance(f64::from(places), offered) - 1.0 + erlang_b(places, offered)).abs() < 1e-5);
        }
    }

    #[test]
    fn queue_positions_match_a_direct_sum() {
        for slope in [-2.0, -0.03, -0.002, 0.0, 0.002, 0.5] {
            let weights: Vec<f64> = (0..40).map(|n| (slope * f64::from(n)).exp()).collect();
            let moment = |about: f64, power: i32| {
                let sum: f64 = weights.iter().zip(0..).map(|(w, n)| w * (f64::from(n) - about).powi(power)).sum();
                sum / weights.iter().sum::<f64>()
            };
            let mean = moment(0.0, 1);
            for (got, want) in queue_position(slope, 40.0).into_iter().zip([mean, moment(mean, 2), moment(mean, 3)]) {
                assert!((got - want).abs() < 1e-5 * (1.0 + want.abs()), "slope {slope}: {got}, not {want}");
            }
        }
    }
}
