//! `tipover fix`.

use serde_json::json;
use tipover::{
    Ratio,
    fix::{Cost, Fix, fix},
};

use crate::{
    diagnostic::BadInput,
    input::ModelArgs,
    output::{Block, Field, Output, Table, Value},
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
        let mut output = Output::new(advice.headline());
        let is_mended = advice.already_passes() || !advice.fixes().is_empty();
        output.outcome = (is_mended || advice.is_judged()).then_some(is_mended).into();
        for (rank, fix) in (1..).zip(advice.fixes()) {
            let exit = fix.exit().map_or("No load is too much.".to_owned(), |exit| {
                format!("The exit load becomes {}{}.", exit.load(), if exit.is_lower_bound() { " or more" } else { "" })
            });
            let tested = if fix.confirmed() { "Confirmed in simulation." } else { "Not simulated to the end." };
            let (price, left) = (price(fix.cost()), fix.remaining().unwrap_or_default());
            output.show(Block::Heading(
                format!("Fix {rank}: {}. {price} {exit} {tested} {left}", fix.action()).trim_end().to_owned(),
            ));
            output.show(Block::Code([&[Value::from(fix.settings()).text], fix.in_source()].concat().join("\n")));
        }
        if !advice.fixes().is_empty() {
            let margin = match advice.margin() {
                margin if margin.get() > 0.0 => {
                    format!("Each is the mildest value that also passes with {margin} more load.")
                }
                _ => "These pass with little or no room for more load.".to_owned(),
            };
            output.show(Block::Paragraph(format!(
                "{margin} Costs are for a day on which 1% of attempts fail at each service."
            )));
        }
        output.list(
            "What would not help",
            advice.dead_ends().iter().map(|end| vec![format!("{}. {}", end.name(), end.reason())]),
        );
        output.fields([("already_passes", "", advice.already_passes().into()), ("margin", "", advice.margin().into())]);
        output.data("fixes", Table::new(advice.fixes().iter().map(row)));
        let dead_ends = advice
            .dead_ends()
            .iter()
            .map(|end| json!({ "name": end.name(), "reason": end.reason(), "set": Value::from(end.settings()).json }));
        output.key("would_not_help", dead_ends.collect::<Vec<_>>());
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

fn row(fix: &Fix) -> Vec<Field> {
    let (cost, set) = (fix.cost(), Value::from(fix.settings()));
    let number = |key, value: f64| (key, "", Value { json: value.into(), text: String::new() });
    vec![
        ("action", "", fix.action().into()),
        ("flags", "", set.text.as_str().into()),
        number("cost", cost.points()),
        number("success_lost", cost.success_lost()),
        number("latency_added", cost.latency_added()),
        number("workers_added", cost.workers_added()),
        ("exit_load_per_s", "", fix.exit().map(|exit| exit.load()).into()),
        number("timeout_added", cost.timeout_added()),
        ("remaining", "", fix.remaining().into()),
        ("confirmed", "", fix.confirmed().into()),
        ("in_source", "", Value { json: fix.in_source().into(), text: String::new() }),
        ("set", "", set),
    ]
}
