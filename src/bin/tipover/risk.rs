//! `tipover risk`.

use std::path::PathBuf;

use tipover::{
    Count, Probability, Ratio, Seconds,
    risk::{MeanTime, Odds, Risk, Tipping},
};

use crate::{
    diagnostic::BadInput,
    files,
    input::ModelArgs,
    output::{Cell, Output, Value, progress_bar},
};

/// How often chance alone tips it over, and for how long
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tipover risk models/small-pool.ron --slo 99.9% --rarer-than 365d
  tipover risk models/checkout.ron --scenario slow-db
  tipover risk models/small-pool.ron --method chain --prism chain.pm

With --slo, it exits 1 if the outage is beyond the error budget, and 3 if it may be.")]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// The chain is for one service, and gives only the time to collapse
    #[arg(long, value_enum, default_value = "simulation")]
    method: Method,
    /// It has collapsed when this many wait [default: from the equilibria]
    #[arg(long, value_name = "N")]
    collapsed_at: Option<Count>,
    /// It has recovered when at most this many do [default: likewise]
    #[arg(long, value_name = "M")]
    recovered_at: Option<Count>,
    /// Where they wait [default: wherever it can collapse]
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// The time for each question that is asked
    #[arg(long, value_name = "DURATION", default_value = "20s")]
    budget: Seconds,
    /// Stop after this long by the clock, even if that work is not done. Two runs may then differ
    #[arg(long, value_name = "DURATION")]
    time_limit: Option<Seconds>,
    /// The same seed gives the same result
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The time after which someone has ended a collapse
    #[arg(long, value_name = "DURATION", default_value = "30min")]
    repair: Seconds,
    /// Compare the outage with the error budget of this objective
    #[arg(long, value_name = "SHARE")]
    slo: Option<Probability>,
    /// Also find the highest load that keeps collapses rarer than this
    #[arg(long, value_name = "DURATION")]
    rarer_than: Option<Seconds>,
    /// Also find the chance that this scenario tips it, by length of trigger
    #[arg(long, value_name = "NAME")]
    scenario: Option<String>,
    /// The retries that the chain follows at once [default: as many as matter]
    #[arg(long, value_name = "COUNT")]
    max_pending: Option<Count>,
    /// Save the chain in the PRISM language
    #[arg(long, value_name = "FILE")]
    prism: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Method {
    Simulation,
    Chain,
}

impl Args {
    pub fn run(self) -> Result<Output, BadInput> {
        if self.method != Method::Chain && (self.prism.is_some() || self.max_pending.is_some()) {
            return Err(BadInput::Plain("--prism and --max-pending are for --method chain".to_owned()));
        }
        // Any other name might be the model's own, or something else that must not be lost.
        if let Some(file) =
            self.prism.as_ref().filter(|file| !file.extension().is_some_and(|end| end == "pm" || end == "prism"))
        {
            return Err(BadInput::Plain(format!("{} must end in .pm or .prism", file.display())));
        }
        let model = self.model.read()?;
        let advanced = progress_bar(1 + u64::from(self.rarer_than.is_some()) + u64::from(self.scenario.is_some()));
        let mut risk = Risk::new(&model).budget(self.budget).seed(self.seed).progress(&advanced);
        if let Some(time_limit) = self.time_limit {
            risk = risk.time_limit(time_limit);
        }
        if self.method == Method::Chain {
            risk = risk.by_chain();
        }
        if let Some(name) = &self.service {
            risk = risk.service(name)?;
        }
        if let Some(collapsed_at) = self.collapsed_at {
            risk = risk.collapsed_at(collapsed_at.get());
        }
        if let Some(recovered_at) = self.recovered_at {
            risk = risk.recovered_at(recovered_at.get());
        }
        if let Some(max_pending) = self.max_pending {
            risk = risk.max_pending(max_pending.get());
        }
        let tipping = self.scenario.as_deref().map(|name| risk.tipping(name)).transpose()?.unwrap_or_default();
        let odds = risk.run()?;
        let mut output = self.figures(&odds)?;
        if let Some(period) = self.rarer_than {
            let load = risk.highest_load(period)?;
            output.paragraph(match load {
                Some(load) => format!("Up to {load}, collapses are rarer than one in {period}."),
                None => format!("No load could be shown to keep collapses rarer than one in {period}; raise --budget."),
            });
            output.key("highest_load_per_s", load.map(|load| load.as_per_second()));
        }
        output.tabled(tipping.iter().map(tipping_row));
        if tipping.is_empty() {
            output.key("tipping", tipping);
        } else {
            output.rows("tipping", tipping);
        }
        if let Some((file, chain)) = self.prism.as_ref().zip(odds.chain()) {
            files::write(file, &chain.to_prism(), true)?;
        }
        output.list("Not established", odds.caveats().iter().map(|caveat| vec![caveat.clone()]));
        Ok(output)
    }

    fn figures(&self, odds: &Odds) -> Result<Output, BadInput> {
        let collapsed_at = odds.collapsed_at();
        let recovered_at = odds.recovered_at();
        let name = odds.service();
        let month = Seconds::from_secs(30.0 * 86_400.0)?;
        let chance = odds.chance_within(month);
        let outage = odds.outage_within(month, self.repair);
        let allowed = self.slo.map(|slo| Seconds::from_secs((1.0 - slo.get()) * month.as_secs())).transpose()?;
        let is_bound = odds.collapse().mean().is_none();
        let mut output = Output::of(&odds.headline(), odds);
        let meets = self.slo.map_or(Some(true), |slo| odds.meets(slo, self.repair));
        output.outcome = meets.into();
        let doubt = if meets.is_none() { ", too uncertain to pass or fail" } else { "" };
        let most = if is_bound { "at most " } else { "" };
        let chance_text = match chance.get() {
            ..1e-6 => "under one in a million".to_owned(),
            0.999.. if is_bound => "not known".to_owned(),
            0.999.. => "over 99.9%".to_owned(),
            _ => format!("{most}{chance}"),
        };
        let outage_text = if outage.as_secs() < 1.0 {
            "under a second".to_owned()
        } else {
            format!("{most}{outage}, if someone ends each after {}", self.repair)
        };
        let used = allowed.and_then(|allowed| Some((allowed, Ratio::new(outage.as_secs() / allowed.as_secs()).ok()?)));
        let used = used.map_or(Value::from(None::<u64>), |(allowed, used)| {
            Value::from(used).shown_as(format!("{most}{} of {allowed}{doubt}", Value::share(used).text))
        });
        let collapse = if odds.can_collapse() {
            self.mean_time(odds.collapse(), &format!("until {collapsed_at} wait at {name}"))
        } else {
            "never".into()
        };
        let recovery = odds.recovery().map(|time| self.mean_time(time, &format!("until at most {recovered_at} do")));
        output.fields([
            ("", "Collapse", collapse),
            ("", "Recovery", recovery.into()),
            ("", "Chance in 30 days", chance_text.into()),
            ("outage_in_30_days_s", "Outage in 30 days", Value::from(outage).shown_as(outage_text)),
            ("error_budget_used", "Error budget used", used),
        ]);
        Ok(output)
    }

    fn mean_time(&self, time: MeanTime, until: &str) -> Value {
        let range = if self.method == Method::Chain { "could be" } else { "95%:" };
        let text = match time.mean().zip(time.high()) {
            Some((mean, high)) if high == mean => format!("{mean} {until}"),
            Some((mean, high)) => format!("{mean} {until} ({range} {} to {high})", time.low()),
            None => format!("over {} {until}", time.low()),
        };
        text.into()
    }
}

fn tipping_row(row: &Tipping) -> Vec<Cell> {
    let [chance, low, high] = [row.chance(), row.low(), row.high()].map(Value::share);
    vec![("trigger", row.lasts().into()), ("tips it", chance), ("95%: from", low), ("to", high)]
}
