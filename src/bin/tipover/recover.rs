//! `tipover recover`.

use tipover::{
    Probability, Ratio, Rounded, Seconds,
    check::Verdict,
    recover::{Action, Plan, Recover, Recovery, Step},
};

use crate::{
    diagnostic::BadInput,
    input::ModelArgs,
    output::{Cell, Outcome, Output, Value, not_established},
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
        let mut recover = Recover::new(&model).added_capacity(self.add_capacity, self.capacity_delay);
        if let Some(admit) = self.admit {
            recover = recover.admit(admit);
        }
        if let Some(down_for) = self.down_for {
            recover = recover.down_for(down_for);
        }
        let recovery = recover.run();
        let best = recovery.best();
        let is_stable = recovery.verdict() == Verdict::Stable;
        let mut output = Output::of(recovery.headline(), &recovery);
        output.outcome = match (best, recovery.verdict()) {
            (Some(plan), _) => plan.confirmed().into(),
            (None, Verdict::Unknown) => Outcome::Unknown,
            // With an action that could not be followed to its end, it is not known that there is no plan.
            (None, _) if recovery.plans().iter().any(|plan| plan.confirmed().is_none()) => Outcome::Unknown,
            (None, _) => Some(is_stable).into(),
        };
        let steps = best.map_or(&[][..], Plan::steps);
        output.rows("steps", steps);
        output.tabled(steps.iter().map(step));
        if best.is_some_and(|plan| !plan.steps().is_empty()) {
            output.paragraph("Step up only when the queues are empty, and step back if they grow.");
        }
        if !recovery.plans().is_empty() {
            let sheds = best.is_some_and(|plan| plan.action() == Action::Shed);
            output.heading(if sheds { "Other depths, and other things to do" } else { "What was tried" });
            output.tabled(recovery.plans().iter().map(row));
            output.paragraph(small_print(&recovery));
        }
        not_established(&mut output, recovery.typed_caveats(), usize::MAX);
        Ok(output)
    }
}

fn step(step: &Step) -> Vec<Cell> {
    let (elapsed, from, hold) = (step.from().as_secs(), Value::from(step.from()), Value::from(step.hold()));
    // In seconds, or steps that are close together would all read as the same minute.
    let from =
        if (300.0..1e4).contains(&elapsed) { from.shown_as(format!("{} s", Rounded::new(elapsed))) } else { from };
    let hold = if step.hold() == Seconds::ZERO { hold.shown_as("from then on") } else { hold };
    vec![("at", from), ("admit", step.admit().into()), ("for", hold)]
}

fn row(plan: &Plan) -> Vec<Cell> {
    vec![
        ("action", plan.description().into()),
        ("healthy in", Value::or(plan.healthy_after(), "-")),
        ("done in", Value::or(plan.total(), "-")),
        ("result", plan.result().into()),
    ]
}

fn small_print(recovery: &Recovery) -> String {
    let runs = recovery.best().map_or(0, Plan::runs);
    let runs = if runs > 1 { format!("The best was run {runs} times. ") } else { String::new() };
    let tested = recovery.spike().map(|spike| {
        format!("\"Works\" means in simulation, to the end and through a second spike of {spike}× the load. {runs}")
    });
    let lasting =
        if recovery.verdict() == Verdict::Overloaded { "It cannot carry its full load" } else { "It can tip again" };
    format!("{}Remove the cause first. {lasting} until it is changed: see tipover fix.", tested.unwrap_or_default())
}
