//! One process's retry budget for one call.

use crate::{engines::sim::engine::*, model::Budget};

#[derive(Clone, Debug)]
pub struct RetryBudget {
    budget: Budget,
    tokens: f64,
    /// Calls and retries.
    recent: SlidingWindow,
    /// Retries that are out or backing off.
    retrying: u32,
}

/// Whether a call has such a retry, and the failure that its latest one followed.
#[derive(Clone, Copy, Debug, Default)]
pub struct BudgetPermit {
    is_retrying: bool,
    retried_after: Option<Answer>,
}

/// Ten tenths must make a whole token.
const ROUNDING: f64 = 1e-9;

impl RetryBudget {
    pub fn new(budget: Budget) -> Self {
        let tokens = match budget {
            Budget::Ratio { burst: full, .. }
            | Budget::Grpc { max_tokens: full, .. }
            | Budget::Aws { tokens: full, .. } => full.as_f64(),
            Budget::Window { .. } | Budget::InFlight { .. } => 0.0,
        };
        Self { budget, tokens, recent: SlidingWindow::default(), retrying: 0 }
    }

    pub fn call_began(&mut self, now: Ticks) {
        match self.budget {
            Budget::Ratio { ratio, burst } => self.tokens = (self.tokens + ratio.get()).min(burst.as_f64()),
            Budget::Window { window, .. } => {
                self.recent.at(now, span(window));
                self.recent.add(0);
            }
            Budget::Grpc { .. } | Budget::Aws { .. } | Budget::InFlight { .. } => {}
        }
    }

    /// The answer is `None` if the attempt was not sent, or nobody waited for its end.
    pub fn attempt_over(&mut self, answer: Option<Answer>, retry: &RetryRules, permit: &mut BudgetPermit) {
        self.retrying -= u32::from(std::mem::take(&mut permit.is_retrying));
        let Some(answer) = answer else { return };
        match self.budget {
            Budget::Grpc { max_tokens, token_ratio } if answer.is_good() => {
                self.tokens = (self.tokens + token_ratio.get()).min(max_tokens.as_f64());
            }
            Budget::Grpc { .. } if retry.covers(answer) => self.tokens = (self.tokens - 1.0).max(0.0),
            Budget::Aws { tokens, .. } if answer.is_good() => {
                self.tokens = (self.tokens + permit.retried_after.map_or(1.0, |failure| self.price(failure)))
                    .min(tokens.as_f64());
            }
            _ => {}
        }
    }

    /// Pays for a retry after `failure`, if it can, while `out` attempts are in flight.
    pub fn allows(&mut self, now: Ticks, failure: Answer, out: u32, permit: &mut BudgetPermit) -> bool {
        *permit = BudgetPermit { is_retrying: self.spend(now, failure, out), retried_after: Some(failure) };
        self.retrying += u32::from(permit.is_retrying);
        permit.is_retrying
    }

    fn spend(&mut self, now: Ticks, failure: Answer, out: u32) -> bool {
        match self.budget {
            Budget::Ratio { .. } | Budget::Aws { .. } => {
                let price = self.price(failure);
                let before = self.tokens;
                self.tokens -= if before >= price - ROUNDING { price } else { 0.0 };
                self.tokens < before
            }
            Budget::Grpc { max_tokens, .. } => self.tokens > max_tokens.as_f64() / 2.0 + ROUNDING,
            Budget::Window { ratio, min_rate, window } => {
                let [calls, retries] = self.recent.at(now, span(window));
                let fits =
                    retries + 1.0 <= ratio.get() * calls + min_rate.as_per_second() * window.as_secs() + ROUNDING;
                if fits {
                    self.recent.add(1);
                }
                fits
            }
            Budget::InFlight { ratio, min } => {
                f64::from(self.retrying) < (ratio.get() * f64::from(out) + ROUNDING).floor().max(min.as_f64())
            }
        }
    }

    fn price(&self, failure: Answer) -> f64 {
        match self.budget {
            Budget::Aws { timeout_cost, .. } if failure == Answer::Timeout => timeout_cost.as_f64(),
            Budget::Aws { rejected_cost: Some(cost), .. } if failure == Answer::Rejected => cost.as_f64(),
            Budget::Aws { cost, .. } => cost.as_f64(),
            _ => 1.0,
        }
    }
}
