//! Caps on retries across calls. Each caller process has its own.

use super::prelude::*;

choice! {
    /// A cap on retries that all calls from one call site of one process share.
    #[derive(Copy)]
    Budget {
        /// A bucket of tokens, full at first. A retry needs and takes one.
        #[non_exhaustive]
        Ratio {
            /// The tokens that each new call adds.
            ratio: Ratio,
            /// The size of the bucket.
            #[serde(default = "count::<10>")]
            burst: Count,
        },
        /// gRPC's throttling. A failed attempt takes a token, and a retry needs over half the tokens to be left.
        #[non_exhaustive]
        Grpc {
            /// The size of the bucket, which starts full.
            max_tokens: Count,
            /// The tokens that a success adds.
            token_ratio: Factor,
        },
        /// The AWS SDK's bucket. A success adds one token or, after a retry, what that retry took.
        #[non_exhaustive]
        Aws {
            /// The size of the bucket, which starts full.
            #[serde(default = "count::<500>")]
            tokens: Count,
            /// The tokens that a retry takes.
            #[serde(default = "count::<5>")]
            cost: Count,
            /// The same after a timeout.
            #[serde(default = "count::<10>")]
            timeout_cost: Count,
            /// The same after a rejection, if that differs from `cost`.
            #[serde(default, skip_serializing_if = "is_default")]
            rejected_cost: Option<Count>,
        },
        /// Finagle's and tower's: in any `window`, retries are at most `ratio` of the calls, and `min_rate` on top.
        #[non_exhaustive]
        Window {
            /// Retries per call.
            #[serde(default = "a_fifth")]
            ratio: Ratio,
            /// Retries that are allowed however few the calls.
            #[serde(default = "ten_a_second")]
            min_rate: Rate,
            /// How long calls and retries count.
            #[serde(default = "ten_seconds")]
            window: Seconds,
        },
        /// Envoy's: retries that are out or backing off are at most `ratio` of the attempts in flight, or `min`.
        #[non_exhaustive]
        InFlight {
            /// Retries per attempt in flight.
            #[serde(default = "a_fifth")]
            ratio: Ratio,
            /// Retries that are allowed however few are in flight.
            #[serde(default = "count::<3>")]
            min: Count,
        },
    }
}

pub(super) fn count<const COUNT: u64>() -> Count {
    Count::new(COUNT)
}

fn a_fifth() -> Ratio {
    Ratio::computed(0.2)
}

fn ten_a_second() -> Rate {
    Rate::computed(10.0)
}

fn ten_seconds() -> Seconds {
    Seconds::computed(10.0)
}

impl Budget {
    /// Allows `ratio` retries per call, from a bucket of ten tokens.
    pub fn ratio(ratio: Ratio) -> Self {
        Self::Ratio { ratio, burst: count::<10>() }
    }

    /// Allows `ratio` retries per call, from a bucket of `burst` tokens.
    pub fn ratio_with_burst(ratio: Ratio, burst: u64) -> Self {
        Self::Ratio { ratio, burst: Count::new(burst) }
    }

    /// gRPC's `retryThrottling`.
    pub fn grpc(max_tokens: u64, token_ratio: Factor) -> Self {
        Self::Grpc { max_tokens: Count::new(max_tokens), token_ratio }
    }

    /// The AWS SDK's bucket. Before 2026 its standard mode had 500, 5 and 10.
    pub fn aws(tokens: u64, cost: u64, timeout_cost: u64) -> Self {
        let [tokens, cost, timeout_cost] = [tokens, cost, timeout_cost].map(Count::new);
        Self::Aws { tokens, cost, timeout_cost, rejected_cost: None }
    }

    /// A sliding window with a floor.
    pub fn window(ratio: Ratio, min_rate: Rate, window: Seconds) -> Self {
        Self::Window { ratio, min_rate, window }
    }

    /// A share of the attempts in flight, with a floor.
    pub fn in_flight(ratio: Ratio, min: u64) -> Self {
        Self::InFlight { ratio, min: Count::new(min) }
    }

    /// The retries that it can have saved up, which keep a storm going for a while.
    pub(crate) fn retries_saved(self) -> f64 {
        match self {
            Self::Ratio { burst, .. } => burst.as_f64(),
            Self::Grpc { max_tokens, .. } => max_tokens.as_f64() / 2.0,
            Self::Aws { tokens, cost, rejected_cost, .. } => {
                tokens.as_f64() / cost.min(rejected_cost.unwrap_or(cost)).as_f64()
            }
            Self::Window { .. } | Self::InFlight { .. } => 0.0,
        }
    }
}

blanks!(Budget = Self::ratio(Ratio::computed(0.1)));

impl Call {
    /// The budget for retries or for hedges.
    pub(crate) fn budget(&self) -> Option<Budget> {
        self.retries().map_or(self.hedge.and_then(|hedge| hedge.budget), |retry| retry.budget)
    }
}

pub(super) const MECHANISM: Mechanism<Call> = Mechanism {
    validate: |at, call| {
        let budgets = [
            ("hedge.budget", call.hedge.and_then(|hedge| hedge.budget)),
            ("retry.budget", call.retry.as_ref().and_then(|retry| retry.budget)),
        ];
        budgets
            .into_iter()
            .try_for_each(|(field, budget)| budget.map_or(Ok(()), |budget| validate(&at.below(field), budget)))
    },
    needs: |call| {
        let budget = call.retries().and_then(|retry| retry.budget);
        vec![(!matches!(budget, None | Some(Budget::Ratio { .. })), "retry.budget", Solver)]
    },
    answers_at_once: |_| false,
    escapes_bounds: |_| false,
    cycle_time: |_| 0.0,
    worst_states: |call| if call.budget().is_some() { vec![WorstState::Strained] } else { Vec::new() },
    thin: |Call { retry, hedge, .. }, share| {
        let budgets =
            retry.iter_mut().map(|retry| &mut retry.budget).chain(hedge.iter_mut().map(|hedge| &mut hedge.budget));
        for budget in budgets.flatten() {
            match budget {
                Budget::Ratio { burst: saved, .. } | Budget::Grpc { max_tokens: saved, .. } => {
                    *saved = share.of_reserve(*saved);
                }
                Budget::Aws { tokens, cost, .. } => {
                    *tokens = tokens.part(share.each).max((*tokens).min(cost.part(10.0)));
                }
                Budget::Window { min_rate, .. } => *min_rate = Rate::computed(min_rate.as_per_second() * share.each),
                Budget::InFlight { min, .. } => *min = min.part(share.each),
            }
        }
    },
};

fn validate(at: &At, budget: Budget) -> Result<(), Error> {
    let message = "a bucket of no tokens never allows a retry; write 1 or more, or set `attempts: 1`";
    match budget {
        Budget::Ratio { burst, .. } => at.ensure(burst.get() > 0, "burst", message),
        Budget::Grpc { max_tokens, .. } => at.ensure(max_tokens.get() > 0, "max_tokens", message),
        Budget::Aws { tokens, cost, timeout_cost, rejected_cost } => {
            at.count(rejected_cost, "rejected_cost", u64::MAX)?;
            at.ensure(tokens.get() > 0, "tokens", message)?;
            at.count(cost, "cost", u64::MAX)?;
            at.count(timeout_cost, "timeout_cost", u64::MAX)
        }
        Budget::Window { window, .. } => at.period(window, "window"),
        Budget::InFlight { .. } => Ok(()),
    }
}
