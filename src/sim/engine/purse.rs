//! One process's retry budget for one call.

use super::{
    Answer,
    clock::{Ticks, ticks},
    tally::Tally,
};
use crate::model::Budget;

#[derive(Clone, Debug)]
pub(super) struct Purse {
    budget: Budget,
    tokens: f64,
    /// Calls and retries.
    recent: Tally,
}

/// Ten tenths must make a whole token.
const ROUNDING: f64 = 1e-9;

impl Purse {
    pub fn new(budget: Budget) -> Self {
        let tokens = match budget {
            Budget::Ratio { burst: full, .. }
            | Budget::Grpc { max_tokens: full, .. }
            | Budget::Aws { tokens: full, .. } => full.as_f64(),
            Budget::Window { .. } | Budget::InFlight { .. } => 0.0,
        };
        Self { budget, tokens, recent: Tally::default() }
    }

    pub fn call_began(&mut self, now: Ticks) {
        match self.budget {
            Budget::Ratio { ratio, burst } => self.tokens = (self.tokens + ratio.get()).min(burst.as_f64()),
            Budget::Window { window, .. } => {
                self.recent.at(now, ticks(window.as_secs()));
                self.recent.add(0);
            }
            Budget::Grpc { .. } | Budget::Aws { .. } | Budget::InFlight { .. } => {}
        }
    }

    /// `retried_after` is the failure that this attempt was a retry of, and `counts` whether its own is one that is retried.
    pub fn attempt_ended(&mut self, answer: Answer, retried_after: Option<Answer>, counts: bool) {
        match self.budget {
            Budget::Grpc { max_tokens, token_ratio } if answer.is_good() => {
                self.tokens = (self.tokens + token_ratio.get()).min(max_tokens.as_f64());
            }
            Budget::Grpc { .. } if counts => self.tokens = (self.tokens - 1.0).max(0.0),
            Budget::Aws { tokens, .. } if answer.is_good() => {
                self.tokens =
                    (self.tokens + retried_after.map_or(1.0, |failure| self.price(failure))).min(tokens.as_f64());
            }
            _ => {}
        }
    }

    /// Pays for a retry after `failure`, if it can, while `out` attempts and `retrying` retries are in flight.
    pub fn spend(&mut self, now: Ticks, failure: Answer, out: u32, retrying: u32) -> bool {
        match self.budget {
            Budget::Ratio { .. } | Budget::Aws { .. } => {
                let (price, before) = (self.price(failure), self.tokens);
                self.tokens -= if before >= price - ROUNDING { price } else { 0.0 };
                self.tokens < before
            }
            Budget::Grpc { max_tokens, .. } => self.tokens > max_tokens.as_f64() / 2.0 + ROUNDING,
            Budget::Window { ratio, min_rate, window } => {
                let [calls, retries] = self.recent.at(now, ticks(window.as_secs()));
                let fits =
                    retries + 1.0 <= ratio.get() * calls + min_rate.as_per_second() * window.as_secs() + ROUNDING;
                if fits {
                    self.recent.add(1);
                }
                fits
            }
            Budget::InFlight { ratio, min } => {
                f64::from(retrying) < (ratio.get() * f64::from(out) + ROUNDING).floor().max(min.as_f64())
            }
        }
    }

    fn price(&self, failure: Answer) -> f64 {
        match self.budget {
            Budget::Aws { timeout_cost, .. } if failure == Answer::Timeout => timeout_cost.as_f64(),
            Budget::Aws { cost, .. } => cost.as_f64(),
            _ => 1.0,
        }
    }
}
