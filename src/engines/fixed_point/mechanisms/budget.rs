//! The share of the retries that a budget lets through, in the long run.

use crate::{
    Count,
    base::bisection::Bracket,
    engines::formula::erlang::rough_acceptance,
    model::{Budget, Call},
};

/// What one process's budget sees.
#[derive(Clone, Copy, Debug)]
pub struct Traffic {
    /// Calls a second.
    pub rate: f64,
    /// The shares of attempts that succeed, that fail in a way that is retried, that time out, and that are rejected.
    pub succeeding: f64,
    pub failing: f64,
    pub timing_out: f64,
    pub rejected: f64,
    /// The mean time of an attempt, and of the wait before the first retry.
    pub attempt_time: f64,
    pub pause: f64,
}

/// The chance that a retry is allowed, given the shares of calls that would want each retry with no budget.
pub fn allowed_share(budget: Budget, wanted: &[f64], traffic: Traffic) -> f64 {
    let Traffic { rate, succeeding, failing, timing_out, rejected, attempt_time, pause } = traffic;
    let granted = |allowed: f64| {
        let asked = wanted.iter().rev().fold(0.0, |later, share| share + allowed * later);
        match budget {
            Budget::Ratio { ratio, burst } => bucket(ratio.get() / asked, burst.as_f64()),
            Budget::Grpc { max_tokens, token_ratio } => {
                throttled(max_tokens.as_f64(), token_ratio.get(), succeeding, failing)
            }
            Budget::Aws { tokens, cost, timeout_cost, rejected_cost } => {
                let extra = |price: Count, share: f64| (price.as_f64() - cost.as_f64()) * (share / failing).min(1.0);
                let price =
                    cost.as_f64() + extra(timeout_cost, timing_out) + extra(rejected_cost.unwrap_or(cost), rejected);
                // A retry that succeeds gets its tokens back.
                bucket(succeeding / (price * asked * (1.0 - succeeding)), tokens.as_f64() / price)
            }
            Budget::Window { ratio, min_rate, window } => {
                let supply = ratio.get() * rate + min_rate.as_per_second();
                // With less than one retry in a window, only a window that happens to be busy allows any.
                let room = supply * window.as_secs();
                bucket(supply / (asked * rate), room.max(1.0)) * room.min(1.0)
            }
            Budget::InFlight { ratio, min } => {
                let out = rate * (1.0 + allowed * asked) * attempt_time;
                rough_acceptance((ratio.get() * out - 0.5).max(min.as_f64()), rate * asked * (pause + attempt_time))
            }
        }
    };
    let next = |left: Bracket| (left.bad - left.good > 1e-12 && granted(left.bad) < left.bad).then(|| left.middle());
    Bracket { good: 0.0, bad: 1.0 }.bisect(next, |share| granted(share) > share).bad
}

/// The share of requests that find a token in a bucket of this size, if tokens come `supply` times as fast.
pub fn bucket(supply: f64, size: f64) -> f64 {
    // Tokens queue for takers as customers do for a server. They come steadily, which doubles the effective room.
    let room = (2.0 * size - 1.0).max(0.0);
    match supply.ln() {
        supply if supply.is_nan() || supply * room > 40.0 => 1.0,
        supply if supply.abs() < 1e-9 => room / (room + 1.0),
        supply => 1.0 - supply.exp_m1() / (supply * (room + 1.0)).exp_m1(),
    }
}

/// gRPC's tokens are a random walk between none and all, and a retry needs over half to be left after its failure.
fn throttled(most: f64, gain: f64, succeeding: f64, failing: f64) -> f64 {
    let drift = gain * succeeding - failing;
    let variance = (gain * gain * succeeding + failing - drift * drift).max(1e-12);
    let slope = 2.0 * drift / variance;
    let above = (most / 2.0 - 1.0).max(0.0);
    match slope * most {
        rise if rise.abs() < 1e-9 => above / most,
        rise if rise > 0.0 => (-slope * above).exp_m1() / (-rise).exp_m1(),
        rise => (slope * (most - above)).exp() * (slope * above).exp_m1() / rise.exp_m1(),
    }
}

/// The most attempts that a call makes in the long run, if each process makes `rate` calls a second, or more.
pub(crate) fn most_attempts(call: &Call, rate: f64) -> f64 {
    let retries = match call.budget() {
        Some(Budget::Ratio { ratio, .. }) => ratio.get(),
        Some(Budget::Grpc { token_ratio, .. }) => token_ratio.get(),
        // At the failure ratio at which the bucket just holds its level.
        Some(Budget::Aws { cost, timeout_cost, rejected_cost, .. }) => {
            cost.min(timeout_cost).min(rejected_cost.unwrap_or(cost)).as_f64().sqrt().recip()
        }
        Some(Budget::Window { ratio, min_rate, .. }) => ratio.get() + min_rate.as_per_second() / rate.max(1e-100),
        // The floor allows most when attempts fail at once, and each retry holds its slot only for its backoff.
        Some(Budget::InFlight { ratio, min }) => {
            let pause = call.retries().and_then(|retry| retry.backoff).map_or(0.0, |backoff| backoff.before(1) / 2.0);
            (ratio.get() / (1.0 - ratio.get()).max(0.0)).max(min.as_f64() / (rate * pause).max(1e-100))
        }
        None => f64::INFINITY,
    };
    (1.0 + retries).min(call.attempts() as f64)
}
