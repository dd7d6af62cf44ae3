//! `tipover fix`.

use tipover::{
    Ratio,
    fix::{Cost, Fix, fix},
};

use crate::{
    diagnostic::BadInput,
    input::ModelArgs,
    output::{Output, as_flags, json},
};

/// Find the smallest changes with which the model passes
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  tipover fix models/checkout.ron

Exits 0 if there is a fix or none is needed, 1 if none was found, and 3 if the model
could not be judged. The file is not changed.")]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
}

impl Args {
    pub fn run(self) -> Result<Output, BadInput> {
        let advice = fix(&self.model.read()?);
        let mut output = Output::of(advice.headline(), &advice);
        let is_mended = advice.already_passes() || !advice.fixes().is_empty();
        output.outcome = (is_mended || advice.is_judged()).then_some(is_mended).into();
        for (rank, fix) in (1..).zip(advice.fixes()) {
            let exit = fix.exit().map_or("No load is too much.".to_owned(), |exit| {
                format!("The exit load becomes {}{}.", exit.load(), if exit.is_lower_bound() { " or more" } else { "" })
            });
            let tested = if fix.confirmed() { "Confirmed in simulation." } else { "Not simulated to the end." };
            let price = price(fix.cost());
            let left = fix.remaining().unwrap_or_default();
            output.heading(format!("Fix {rank}: {}. {price} {exit} {tested} {left}", fix.action()).trim_end());
            output.code([&[as_flags(fix.settings())], fix.in_source()].concat().join("\n"));
        }
        if !advice.fixes().is_empty() {
            let margin = match advice.margin() {
                margin if margin.get() > 0.0 => {
                    format!("Each is the mildest value that also passes with {margin} more load.")
                }
                _ => "These pass with little or no room for more load.".to_owned(),
            };
            output.paragraph(format!("{margin} Costs are for a day on which 1% of attempts fail at each service."));
        }
        output.list(
            "What would not help",
            advice.dead_ends().iter().map(|end| vec![format!("{}. {}", end.name(), end.reason())]),
        );
        output.rows("fixes", advice.fixes().iter().map(with_flags).collect::<Vec<_>>());
        Ok(output)
    }
}

fn price(cost: Cost) -> String {
    let parts = [
        (cost.success_lost(), 1e-5, "of requests lost"),
        (cost.latency_added(), 0.005, "more latency"),
        (cost.workers_added(), 0.0, "more workers"),
        (cost.timeout_added(), 0.0, "more waiting when a call hangs"),
    ];
    let noticeable = parts.into_iter().filter(|&(share, least, _)| share > least);
    let parts: Vec<String> =
        noticeable.filter_map(|(share, _, what)| Some(format!("{} {what}", Ratio::new(share).ok()?))).collect();
    if parts.is_empty() {
        "It costs nothing on an ordinary day.".to_owned()
    } else {
        format!("It costs {}.", parts.join(" and "))
    }
}

fn with_flags(fix: &Fix) -> serde_json::Value {
    let mut row = json(fix);
    row.as_object_mut().map(|keys| keys.shift_insert(1, "flags".to_owned(), as_flags(fix.settings()).into()));
    row
}
