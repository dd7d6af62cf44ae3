//! Questions about how much is in flight.

use tipover::{Count, Factor, Rate, Seconds, formula};

use super::{Answer, answer};
use crate::{diagnostic::BadInput, output::Value};

/// Little's law: from two of rate, latency and requests in flight, the third
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tipover calc little --rate 300/s --latency 30ms")]
pub struct Little {
    /// Requests per unit of time
    #[arg(long)]
    rate: Option<Rate>,
    /// The mean time that a request takes
    #[arg(long)]
    latency: Option<Seconds>,
    /// The mean number of requests in the system
    #[arg(long)]
    in_flight: Option<Factor>,
}

impl Little {
    pub fn answer(self) -> Answer {
        let (rate, latency, in_flight, found) = match (self.rate, self.latency, self.in_flight) {
            (Some(rate), Some(latency), None) => {
                let in_flight = formula::in_flight(rate, latency);
                (
                    rate,
                    latency,
                    in_flight,
                    format!("{in_flight} requests are in flight on average: {rate} × {latency}."),
                )
            }
            (Some(rate), None, Some(in_flight)) => {
                let latency = formula::latency_of(in_flight, rate)?;
                (rate, latency, in_flight, format!("A request takes {latency} on average: {in_flight} ÷ {rate}."))
            }
            (None, Some(latency), Some(in_flight)) => {
                let rate = formula::throughput_of(in_flight, latency)?;
                (rate, latency, in_flight, format!("The rate is {rate}: {in_flight} ÷ {latency}."))
            }
            _ => return Err(BadInput::Plain("give exactly two of --rate, --latency and --in-flight".to_owned())),
        };
        let fields =
            [("rate_per_s", "", rate.into()), ("latency_s", "", latency.into()), ("in_flight", "", in_flight.into())];
        Ok(answer(None, found, fields))
    }
}

/// The longest timeout that a pool allows, and how fast a slow dependency empties it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tipover calc pool --slots 120 --rate 300/s --timeout 3s")]
pub struct Pool {
    /// Threads or connections in the pool
    #[arg(long)]
    slots: Count,
    /// Requests that need a slot
    #[arg(long)]
    rate: Rate,
    /// Attempts per request when the dependency hangs, the first included
    #[arg(long, default_value = "1")]
    attempts: Count,
    /// Ask whether this timeout per attempt fits
    #[arg(long)]
    timeout: Option<Seconds>,
    /// Ask whether the pool lasts when the dependency takes this long
    #[arg(long)]
    latency: Option<Seconds>,
}

impl Pool {
    pub fn answer(self) -> Answer {
        let Self { slots, rate, attempts, timeout, latency } = self;
        let longest = formula::max_timeout(slots.get(), rate, attempts.get())?;
        let all_attempts =
            timeout.map(|each| Seconds::from_secs(each.as_secs() * attempts.get() as f64)).transpose()?;
        // An answer that takes longer than the timeout never comes, so the slot is held for every attempt.
        let slow = latency.map(|latency| all_attempts.filter(|_| timeout < Some(latency)).unwrap_or(latency));
        let [hung, slow] = [all_attempts, slow].map(|hold| hold.map(|hold| formula::pool_use(slots.get(), rate, hold)));
        let hung = hung.transpose()?;
        let slow = slow.transpose()?;
        let cases = [(slow, latency, "at a latency of"), (hung, timeout, "if the dependency hangs, with a timeout of")];
        let cases = cases.into_iter().filter_map(|(used, time, when)| Some((used?, format!("{when} {}", time?))));
        let mut cases = Vec::from_iter(cases);
        cases.sort_by(|a, b| b.0.in_flight().get().total_cmp(&a.0.in_flight().get()));

        let sum = if attempts.get() > 1 {
            format!("{slots} ÷ {rate} ÷ {attempts} attempts")
        } else {
            format!("{slots} ÷ {rate}")
        };
        let advice = match latency.filter(|&latency| latency >= longest) {
            None => format!("Keep the timeout under {longest} ({sum})."),
            Some(latency) => {
                let needed = (latency.as_secs() * rate.as_per_second() * attempts.get() as f64).floor() + 1.0;
                format!(
                    "No timeout protects it from a hang: that takes one under {longest} ({sum}), which is below the \
                     latency. Even one of {latency} needs {needed} slots, so add slots, make fewer attempts, or put a \
                     bulkhead on this call."
                )
            }
        };
        let need = |(used, when): &(formula::PoolUse, String)| match used.exhausted_after() {
            Some(time) => {
                format!("{when} the pool needs {} slots, and its {slots} are gone in {time}.", used.in_flight())
            }
            None => format!("{when} the pool needs {} of its {slots} slots.", used.in_flight()),
        };
        let sentence = match &cases[..] {
            [] => advice,
            [only] => format!("{} {advice}", need(only)),
            [worst, other, ..] => format!("{} And {} {advice}", need(worst), need(other)),
        };
        let used = slow.or(hung);
        let fields = [
            ("max_timeout_s", "", longest.into()),
            ("in_flight", "", used.map(|used| used.in_flight()).into()),
            ("utilization", "", used.map(|used| used.utilization()).into()),
            ("exhausted_after_s", "", Value::from(used.and_then(|used| used.exhausted_after()))),
        ];
        Ok(answer(cases.first().map(|(used, _)| used.exhausted_after().is_none()), sentence, fields))
    }
}

/// Whether the limits of all instances together fit what their dependency takes
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tipover calc limits --instances 20 --limit 32 --downstream 400")]
pub struct Limits {
    /// The most instances that run at once
    #[arg(long)]
    instances: Count,
    /// Connections or requests in flight that each allows
    #[arg(long)]
    limit: Count,
    /// What the dependency takes in all
    #[arg(long)]
    downstream: Count,
}

impl Limits {
    pub fn answer(self) -> Answer {
        let Self { instances, limit, downstream } = self;
        let shared = formula::shared_limit(instances.get(), limit.get(), downstream.get())?;
        let total = shared.total();
        let each = shared.limit_per_instance();
        let sentence = format!(
            "{instances} × {limit} is {total}, and the dependency takes {downstream}. Each instance may have {each}."
        );
        let fields = [("total", "", total.into()), ("limit_per_instance", "", each.into())];
        Ok(answer(Some(shared.fits()), sentence, fields))
    }
}
