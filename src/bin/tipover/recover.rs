//! `tipover recover`.

use tipover::{
    Probability, Ratio, Rounded, Seconds,
    check::Verdict,
    recover::{Action, Plan, Recover, Recovery, Step},
};

use crate::{
    diagnostic::BadInput,
    input::ModelArgs,
    output::{Block, Field, Outcome, Output, Table, Value, not_established, object},
};

/// It is down now: how much load to admit, for how long, and the steps back
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tipover recover models/checkout.ron
  tipover recover models/checkout.ron --admit 30% --capacity-delay 5min

Exits 0 with a confirmed plan or if none is needed, 3 if that is not known, and 1 with no plan.")]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// Plan for admitting this share [default: the best]
    #[arg(long, value_name = "SHARE")]
    admit: Option<Probability>,
    /// How long it has been down, which matters if a queue has no limit [default: 2min]
    #[arg(long, value_name = "DURATION")]
    down_for: Option<Seconds>,
    /// The workers that could be added, as a share of the bottleneck's
    #[arg(long, value_name = "SHARE", default_value = "100%")]
    add_capacity: Ratio,
    /// How long those take to arrive
    #[arg(long, value_name = "DURATION", default_value = "2min")]
    capacity_delay: Seconds,
}

impl Args {
    pub fn run(self) -> Result<Output, BadInput> {
        if self.admit.is_some_and(|share| share.get() < 0.001) {
            return Err(BadInput::Plain(
                "--admit lets in too little to tell when it has recovered; try 1% or more".to_owned(),
            ));
        }
        let model = self.model.read()?;
        let recover = Recover::new(&model).added_capacity(self.add_capacity, self.capacity_delay);
        let recover = self.admit.into_iter().fold(recover, Recover::admit);
        let recovery = self.down_for.into_iter().fold(recover, Recover::down_for).run();
        let (best, is_stable) = (recovery.best(), recovery.verdict() == Verdict::Stable);
        let mut output = Output::new(recovery.headline());
        output.outcome = match (best, recovery.verdict()) {
            (Some(plan), _) => plan.confirmed().into(),
            (None, Verdict::Unknown) => Outcome::Unknown,
            // With an action that could not be followed to its end, it is not known that there is no plan.
            (None, _) if recovery.plans().iter().any(|plan| plan.confirmed().is_none()) => Outcome::Unknown,
            (None, _) => Some(is_stable).into(),
        };
        output.fields([
            ("verdict", "", recovery.verdict().to_string().into()),
            ("total_s", "", best.and_then(Plan::total).into()),
            ("confirmed", "", best.is_some_and(|plan| plan.confirmed() == Some(true)).into()),
            ("spike", "", recovery.spike().into()),
            ("scenario", "", best.and_then(Plan::scenario_ron).into()),
        ]);
        output.table("steps", Table::new(steps(best.map_or(&[], Plan::steps))));
        if best.is_some_and(|plan| !plan.steps().is_empty()) {
            output.show(Block::Paragraph(
                "Step up only when the queues are empty, and step back if they grow.".to_owned(),
            ));
        }
        if !recovery.plans().is_empty() {
            output.show(Block::Heading(
                if best.is_some_and(|plan| plan.action() == Action::Shed) {
                    "Other depths, and other things to do"
                } else {
                    "What was tried"
                }
                .to_owned(),
            ));
            output.show(Block::Table(Table::new(recovery.plans().iter().map(|plan| row(plan, best)))));
            output.show(Block::Paragraph(small_print(&recovery)));
        }
        output.key("plans", recovery.plans().iter().map(|plan| object(row(plan, best))).collect::<Vec<_>>());
        not_established(&mut output, recovery.caveats(), usize::MAX);
        output.key("caveats", recovery.caveats());
        Ok(output)
    }
}

fn steps(steps: &[Step]) -> Vec<Vec<Field>> {
    let mut elapsed = 0.0;
    let row = |step: &Step| {
        let from = Value::from(Seconds::from_secs(elapsed).ok());
        // In seconds, or steps that are close together would all read as the same minute.
        let from =
            if (300.0..1e4).contains(&elapsed) { from.shown_as(format!("{} s", Rounded::new(elapsed))) } else { from };
        elapsed += step.hold().as_secs();
        let hold = Value::from(step.hold());
        let hold = if step.hold() == Seconds::ZERO { hold.shown_as("from then on") } else { hold };
        vec![("from_s", "at", from), ("admit", "admit", step.admit().into()), ("hold_s", "for", hold)]
    };
    steps.iter().map(row).collect()
}

fn row(plan: &Plan, best: Option<&Plan>) -> Vec<Field> {
    let action = match plan.action() {
        Action::Shed => "shed",
        Action::RetriesOff => "retries_off",
        Action::Purge => "purge",
        Action::Restart => "restart",
        Action::PurgeAndShed => "purge_and_shed",
        Action::AddCapacity => "add_capacity",
        _ => "other",
    };
    let result = match (plan.confirmed(), plan.healthy_after()) {
        (Some(true), _) if best == Some(plan) => "works ← best",
        (Some(true), _) => "works",
        (Some(false), Some(_)) => "falls back",
        (Some(false), None) => "stays down",
        (None, Some(_)) => "estimate",
        (None, None) => "not known",
    };
    let steps = Value { json: steps(plan.steps()).into_iter().map(object).collect(), text: String::new() };
    vec![
        ("action", "", action.into()),
        ("description", "action", plan.description().into()),
        ("healthy_after_s", "healthy in", Value::or(plan.healthy_after(), "-")),
        ("total_s", "done in", Value::or(plan.total(), "-")),
        ("result", "result", result.into()),
        ("confirmed", "", plan.confirmed().into()),
        ("runs", "", plan.runs().into()),
        ("steps", "", steps),
        ("scenario", "", plan.scenario_ron().into()),
    ]
}

fn small_print(recovery: &Recovery) -> String {
    let runs = recovery
        .best()
        .map(Plan::runs)
        .filter(|&runs| runs > 1)
        .map_or(String::new(), |runs| format!("The best was run {runs} times. "));
    let tested = recovery.spike().map(|spike| {
        format!("\"Works\" means in simulation, to the end and through a second spike of {spike}× the load. {runs}")
    });
    let lasting =
        if recovery.verdict() == Verdict::Overloaded { "It cannot carry its full load" } else { "It can tip again" };
    format!("{}Remove the cause first. {lasting} until it is changed: see tipover fix.", tested.unwrap_or_default())
}
