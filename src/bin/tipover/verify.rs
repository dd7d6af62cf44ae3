//! `tipover verify`.

use tipover::verify::{Conclusion, verify};

use crate::{
    diagnostic::{BadInput, say},
    input::ModelArgs,
    output::{Outcome, Output, as_flags, printable},
};

/// Test the requirements over every value in the model's ranges
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tipover verify models/checkout-fixed.ron
  tipover verify models/checkout-fixed.ron --range clients.web.load=100/s..1000/s

Exits 0 if proved, 1 if refuted, and 3 if neither.")]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// A further range, or one in place of the model's for that path
    #[arg(long, value_name = "PATH=FROM..TO")]
    range: Vec<String>,
}

impl Args {
    pub fn run(self) -> Result<Output, BadInput> {
        let found = verify(&self.model.read()?, &self.range)?;
        let mut output = Output::of(found.headline(), &found);
        output.outcome = match found.conclusion() {
            Conclusion::Proved => Outcome::Pass,
            Conclusion::Refuted => Outcome::Fail,
            _ => Outcome::Unknown,
        };
        output.paragraph(found.detail());
        output.list("The ranges", found.ranges().iter().map(|range| vec![range.clone()]));
        for warning in found.warnings() {
            say(&format!("warning: {}", printable(warning)));
        }
        if output.outcome == Outcome::Fail {
            output.heading("To see it, give check these flags");
            output.code(as_flags(found.counterexample()));
        }
        Ok(output)
    }
}
