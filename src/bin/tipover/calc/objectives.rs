//! Questions about budgets of time.

use tipover::{Count, Probability, Seconds, formula};

use super::{Answer, answer};

/// People leave out the sign, and no availability is 99.9 times the whole.
fn availability(text: &str) -> Result<Probability, tipover::Error> {
    text.parse().or_else(|refusal| format!("{text}%").parse().map_err(|_| refusal))
}

/// What is left of a deadline, and whether work still fits
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tipover calc deadline --deadline 2s --elapsed 1.8s --work 300ms")]
pub struct Deadline {
    /// The time allowed for the whole request
    #[arg(long)]
    deadline: Seconds,
    /// The time used so far
    #[arg(long)]
    elapsed: Seconds,
    /// Ask whether this much work ends in time
    #[arg(long)]
    work: Option<Seconds>,
}

impl Deadline {
    pub fn answer(self) -> Answer {
        let left = formula::time_left(self.deadline, self.elapsed, self.work);
        let work = self.work.map_or_else(String::new, |work| format!(", and the work takes {work}"));
        let sentence = format!("{} of {} is left{work}.", left.remaining(), self.deadline);
        Ok(answer(left.fits(), sentence, [("remaining_s", "", left.remaining().into())]))
    }
}

/// The chance that at least one of several nodes is up
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tipover calc availability --nodes 2 --each 99.9%")]
pub struct Availability {
    /// Nodes, any one of which can carry the load
    #[arg(long)]
    nodes: Count,
    /// The availability of each
    #[arg(long, value_parser = availability)]
    each: Probability,
}

impl Availability {
    pub fn answer(self) -> Answer {
        let together = formula::availability(self.nodes.get(), self.each)?;
        let sentence =
            format!("At least one of {} is up {together} of the time, if they fail independently.", self.nodes);
        Ok(answer(None, sentence, [("availability", "", together.into())]))
    }
}

/// The downtime that an objective allows, and how much of it an outage takes
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tipover calc slo --target 99.9% --window 30d --outage 44min")]
pub struct Slo {
    /// The availability promised
    #[arg(long, value_parser = availability)]
    target: Probability,
    /// The period that it is measured over
    #[arg(long)]
    window: Seconds,
    /// Ask whether the objective survives this much downtime
    #[arg(long)]
    outage: Option<Seconds>,
}

impl Slo {
    pub fn answer(self) -> Answer {
        let Self { target, window, outage } = self;
        let allowed = formula::error_budget(target, window, outage);
        let taken = outage
            .zip(allowed.spent())
            .map_or_else(String::new, |(outage, spent)| format!(", and {outage} is {spent} of that"));
        let sentence = format!("{target} over {window} allows {} of downtime{taken}.", allowed.budget());
        let fields = [("budget_s", "", allowed.budget().into()), ("spent", "", allowed.spent().into())];
        Ok(answer(allowed.met(), sentence, fields))
    }
}
