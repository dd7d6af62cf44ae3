//! The fixed points of any amplification function.

use tipover::{
    Factor, Rate, Ratio,
    fixed_point::{EquilibriumKind, Feedback, FeedbackSolution},
};

use super::{Answer, answer, expression};
use crate::{diagnostic::BadInput, output::Value};

/// Every resting state of one service, for your own amplification function
#[derive(clap::Args)]
#[command(after_help = "rho is the amplified load over capacity; the service is healthy while rho < 1.\n\n\
Examples:
  tipover calc equilibria --capacity 1000/s --rate 700/s --points 0.9:1,1.0:3
  tipover calc equilibria --capacity 1000/s --rate 700/s --start 950/s \\
      --amplification '1 + 2 / (1 + exp(-20 * (rho - 1)))'")]
#[command(group = clap::ArgGroup::new("function").args(["amplification", "points"]).required(true))]
pub struct Equilibria {
    /// What the service can serve
    #[arg(long)]
    capacity: Rate,
    /// New requests, retries left out
    #[arg(long)]
    rate: Rate,
    /// Work per request, as a formula in rho: + - * / ^, exp, ln, sqrt, tanh, floor, abs, min(a, b), max(a, b)
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true, value_parser = formula)]
    amplification: Option<String>,
    /// Work per request as a table, linear between the points and flat outside
    #[arg(long, value_name = "RHO:A", value_delimiter = ',', value_parser = point)]
    points: Vec<(Ratio, Factor)>,
    /// Also show the iteration from this amplified load
    #[arg(long)]
    start: Option<Rate>,
}

fn formula(text: &str) -> Result<String, String> {
    expression::of_rho(text).map(|_| text.to_owned())
}

fn point(text: &str) -> Result<(Ratio, Factor), String> {
    let (rho, factor) =
        text.split_once(':').ok_or("write each point as RHO:A, such as 0.9:1; a comma separates points")?;
    // Here 1.2 plainly means 120%, so the usual doubt about a bare ratio does not arise.
    let rho = rho.parse::<Factor>().map_or_else(|_| rho.parse(), |rho| Ratio::new(rho.get()));
    rho.and_then(|rho| Ok((rho, factor.parse()?))).map_err(|error| error.to_string())
}

impl Equilibria {
    pub fn answer(self) -> Answer {
        const MOST_ROUNDS: usize = 40;
        let service = match &self.amplification {
            Some(formula) => Feedback::new(self.capacity, expression::of_rho(formula).map_err(BadInput::Plain)?)?,
            None => Feedback::from_points(self.capacity, self.points)?,
        };
        let solution = service.solve(self.rate)?;
        let fields = [
            ("exit_load_per_s", "Exit load", Value::or(solution.exit_load(), "none: no load is low enough")),
            ("tip_load_per_s", "Tip load", solution.tip_load().into()),
            ("runs_away", "", solution.runs_away().into()),
        ];
        let mut output = answer(None, sentence(&solution, self.rate), fields);
        let rows = solution.equilibria().iter().map(|state| {
            vec![
                ("kind", "state", state.kind().to_string().into()),
                ("attracting", "attracts", (state.kind() != EquilibriumKind::Tipping).into()),
                ("load_per_s", "amplified load", state.load().into()),
                ("rho", "rho", state.rho().into()),
                ("amplification", "amplification", state.amplification().into()),
            ]
        });
        output.table("equilibria", rows);
        if let Some(start) = self.start {
            let loads = service.iterate(self.rate, start, MOST_ROUNDS)?;
            let rows = (0u64..).zip(loads).map(|(round, load)| {
                vec![("round", "round", round.into()), ("load_per_s", "amplified load", load.into())]
            });
            output.heading(format!("From {start}"));
            output.table("iteration", rows);
        }
        Ok(output)
    }
}

fn sentence(solution: &FeedbackSolution, rate: Rate) -> String {
    let has = |kind| solution.equilibria().iter().any(|state| state.kind() == kind);
    let way_out =
        solution.exit_load().map_or_else(|| "at any load".to_owned(), |exit| format!("until load falls below {exit}"));
    if !has(EquilibriumKind::Stable) {
        format!("Overloaded: there is no healthy state at {rate}, and it stays down {way_out}.")
    } else if has(EquilibriumKind::Metastable) || solution.runs_away() {
        format!("Vulnerable: healthy at {rate}, but once tipped it stays down {way_out}.")
    } else {
        format!("Stable: healthy at {rate}, and it comes back from any overload.")
    }
}
