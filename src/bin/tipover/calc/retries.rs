//! Questions about what callers do when calls fail.

use tipover::{Count, Factor, Probability, Rate, Ratio, formula};

use super::{Answer, answer};
use crate::output::Value;

/// How retries multiply down a chain of calls
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tipover calc retries --attempts 3,3,3 --rate 200/s --capacity 2000/s")]
pub struct Retries {
    /// Attempts at each layer, outermost first, the first try included
    #[arg(long, required = true, value_delimiter = ',')]
    attempts: Vec<Count>,
    /// The share of attempts that fail at the innermost service, if not all
    #[arg(long)]
    failure: Option<Probability>,
    /// Retries allowed per call at each layer
    #[arg(long)]
    budget: Option<Ratio>,
    /// Requests at the top
    #[arg(long)]
    rate: Option<Rate>,
    /// Ask whether an innermost service of this capacity copes
    #[arg(long, requires = "rate")]
    capacity: Option<Rate>,
}

impl Retries {
    pub fn answer(self) -> Answer {
        let attempts: Vec<u64> = self.attempts.iter().map(|count| count.get()).collect();
        let all = Probability::new(1.0)?;
        let worst = formula::retry_layers(&attempts, all, None)?;
        let layers = formula::retry_layers(&attempts, self.failure.unwrap_or(all), self.budget)?;
        let load =
            |factor: Factor| self.rate.map(|rate| Rate::per_second(rate.as_per_second() * factor.get())).transpose();
        let factor = layers.last().map(formula::RetryLayer::amplification).unwrap_or_default();
        let total = load(factor)?;
        let used = total.zip(self.capacity).map(|(load, capacity)| formula::utilization(load, capacity)).transpose()?;
        let used = used.map(|used| (used.share(), used.fits()));

        let when =
            self.failure.map_or_else(|| "everything fails".to_owned(), |share| format!("{share} of attempts fail"));
        let mut sentence =
            format!("{} {when}, one request becomes {factor} attempts", if used.is_some() { "when" } else { "When" });
        if let Some((rate, total)) = self.rate.zip(total) {
            sentence += &format!(", so {rate} becomes {total}");
        }
        if let Some((used, _)) = used {
            sentence += &format!(", {used} of capacity");
        }
        let fields = [
            ("amplification", "", factor.into()),
            ("load_per_s", "", total.into()),
            ("utilization", "", used.map(|used| used.0).into()),
        ];
        let mut output = answer(used.map(|(_, fits)| fits), sentence + ".", fields);
        let is_tempered = self.failure.is_some() || self.budget.is_some();
        let mut rows = Vec::new();
        for ((layer, worst), (depth, allowed)) in layers.iter().zip(&worst).zip((1u64..).zip(attempts)) {
            rows.push(vec![
                ("layer", "layer", depth.into()),
                ("attempts", "allowed", allowed.into()),
                ("attempts_per_call", "made per call", layer.attempts_per_call().into()),
                ("amplification", "per request", layer.amplification().into()),
                ("worst_amplification", if is_tempered { "worst case" } else { "" }, worst.amplification().into()),
                ("failure", if self.failure.is_some() { "calls failing" } else { "" }, layer.failure().into()),
                ("load_per_s", if self.rate.is_some() { "load" } else { "" }, load(layer.amplification())?.into()),
            ]);
        }
        output.table("layers", rows);
        Ok(output)
    }
}

/// The load that gets a service out of an overload that retries sustain
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tipover calc hysteresis --capacity 1000/s --amplification 3 --rate 700/s")]
pub struct Hysteresis {
    /// What the service can serve
    #[arg(long)]
    capacity: Rate,
    /// Attempts per request under overload
    #[arg(long)]
    amplification: Factor,
    /// New requests now, retries left out
    #[arg(long)]
    rate: Option<Rate>,
}

impl Hysteresis {
    pub fn answer(self) -> Answer {
        let Self { capacity, amplification, rate } = self;
        let way_out = formula::hysteresis(capacity, amplification, rate)?;
        let exit = way_out.exit_load();
        let action = match way_out.shed().zip(rate) {
            Some((shed, rate)) if rate >= exit => format!(": shed more than {shed} of {rate}"),
            Some((_, rate)) => format!(", so at {rate} it recovers by itself"),
            None => String::new(),
        };
        let goodput = rate.filter(|&rate| rate < exit).unwrap_or(exit);
        let caveat = format!("about {goodput} if no work is wasted; near zero behind a long FIFO queue");
        let fields = [
            ("exit_load_per_s", "", exit.into()),
            ("shed_fraction", "", way_out.shed().into()),
            ("capacity_needed_per_s", "Capacity to recover without shedding", way_out.capacity_needed().into()),
            ("goodput_estimate_per_s", "Goodput while overloaded", Value::from(goodput).shown_as(caveat)),
        ];
        let sentence = format!("Once overloaded it recovers below {exit} ({capacity} ÷ {amplification}){action}.");
        Ok(answer(None, sentence, fields))
    }
}

/// How often a circuit breaker opens on ordinary, scattered failures
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tipover calc breaker --rate 10000/s --failure 20% --consecutive 5")]
#[command(group = clap::ArgGroup::new("rule").args(["consecutive", "window"]).required(true))]
pub struct Breaker {
    /// Calls through the breaker
    #[arg(long)]
    rate: Rate,
    /// The share of calls that fail
    #[arg(long)]
    failure: Probability,
    /// It opens after this many failures in a row
    #[arg(long)]
    consecutive: Option<Count>,
    /// It judges this many calls at a time
    #[arg(long, requires = "threshold")]
    window: Option<Count>,
    /// It opens when this share of the window fails
    #[arg(long, requires = "window", conflicts_with = "consecutive")]
    threshold: Option<Probability>,
}

impl Breaker {
    pub fn answer(self) -> Answer {
        let Self { rate, failure, .. } = self;
        let (sentence, every, chance) = match self.window.zip(self.threshold) {
            Some((window, threshold)) => {
                let chance = formula::window_trip_probability(failure, window.get(), threshold)?;
                (
                    format!("With {failure} failing, the chance that a window of {window} calls opens it is {chance}."),
                    None,
                    Some(chance),
                )
            }
            None => {
                let run = self.consecutive.unwrap_or_default();
                let every = formula::false_trip_interval(rate, failure, run.get())?;
                let often =
                    every.map_or_else(|| "never come".to_owned(), |time| format!("come by chance every {time}"));
                (format!("At {rate} with {failure} failing, {run} failures in a row {often}."), every, None)
            }
        };
        let fields = [("false_trip_every_s", "", every.into()), ("window_trip_probability", "", chance.into())];
        Ok(answer(None, sentence, fields))
    }
}
