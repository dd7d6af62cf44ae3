//! One check, for people and for scripts.

use serde_json::json;
use tipover::{
    Model,
    check::{Coverage, Equilibrium, Method, Report, Threshold, Verdict, WeakPoint, Witness},
};

use super::findings;
use crate::output::{Block, Field, Outcome, Output, Table, Value, not_established, object, with_advice};

/// From this many services on, the states and the story give way to what fits one screen.
const LARGE: usize = 9;

pub fn output(model: &Model, report: &Report, shows_all: bool) -> Output {
    let is_brief = !shows_all && report.coverage().len() >= LARGE;
    let mut output = Output::new(report.headline());
    output.outcome = report.passes().into();
    output.key("name", model.name());
    output.key("verdict", report.verdict().to_string());
    output.key("method", report.method().to_string());
    loads(&mut output, report);
    weak_points(&mut output, report, shows_all);
    requirements(&mut output, report);
    not_established(&mut output, report.caveats(), if is_brief { 3 } else { usize::MAX });
    output.key("caveats", report.caveats());

    if !report.equilibria().is_empty() && !is_brief {
        output.show(Block::Heading("States that it can rest in at this load".to_owned()));
        output.show(Block::Table(Table::new(report.equilibria().iter().map(equilibrium))));
    }
    output.key("equilibria", report.equilibria().iter().map(equilibrium).map(object).collect::<Vec<_>>());
    let steps = report.sustaining_loop();
    output.list(
        "What keeps it down",
        steps.iter().take(if is_brief { 2 } else { usize::MAX }).map(|step| vec![step.text().to_owned()]),
    );
    output
        .key("loop", steps.iter().map(|step| json!({ "path": step.path(), "text": step.text() })).collect::<Vec<_>>());
    let witness = report.witness().map(|found| witness(&mut output, found, is_brief));
    output.key("witness", witness);
    findings::show(&mut output, report, shows_all, is_brief);
    coverage(&mut output, report, shows_all);
    output
}

fn loads(output: &mut Output, report: &Report) {
    let load = |threshold: Option<Threshold>, meaning: &str| match threshold {
        _ if report.load().as_per_second() == 0.0 || report.equilibria().is_empty() => {
            Value::from(threshold.map(|at| at.load())).shown_as("")
        }
        Some(at) if at.is_lower_bound() => {
            Value::from(at.load()).shown_as(format!("not found; it is {} or more", at.load()))
        }
        Some(at) if at.scale().get() == 0.0 => Value::from(at.load()).shown_as(""),
        _ if report.verdict() == Verdict::Unknown => {
            let found = Value::or(threshold.map(|at| at.load()), "none");
            Value { text: format!("{} in doubt; do not rely on it", found.text), ..found }
        }
        Some(at) => Value::from(at.load()).shown_as(format!("{} ({}× this load): {meaning}", at.load(), at.scale())),
        None => Value::from(None::<u64>).shown_as("none: no load makes it unhealthy"),
    };
    output.fields([
        ("load_per_s", "", report.load().into()),
        ("exit_scale", "", report.exit().map(|exit| exit.scale()).into()),
        ("tip_scale", "", report.tip().map(|tip| tip.scale()).into()),
        ("exit_is_lower_bound", "", report.exit().is_some_and(|exit| exit.is_lower_bound()).into()),
        ("tip_is_lower_bound", "", report.tip().is_some_and(|tip| tip.is_lower_bound()).into()),
        ("exit_load_per_s", "Exit load", load(report.exit(), "below this it always recovers")),
        ("tip_load_per_s", "Tip load", load(report.tip(), "above this it falls over unaided")),
        ("bottleneck", "Bottleneck", report.bottleneck().into()),
        ("", "Judged by", methods(report).into()),
    ]);
    let busy = report.equilibria().first().filter(|state| state.success().get() > 0.99).map(Equilibrium::utilization);
    if report.coverage().len() < LARGE
        && report.exit().zip(busy).is_some_and(|(exit, busy)| exit.scale().get() * busy.get() > 1.02)
    {
        let why = "A client is still `healthy` while a few of its requests fail, so these loads can be above the \
            bottleneck's capacity.";
        output.show(Block::Paragraph(why.to_owned()));
    }
}

/// How many services were judged in each way, unless the solver judged a small model and a witness has tested that.
fn methods(report: &Report) -> Option<String> {
    let count = |method: Method| report.coverage().iter().filter(|row| row.method() == method).count();
    let ways = [Method::Bound, Method::Solver, Method::Simulation, Method::Skipped];
    let ways: Vec<String> =
        ways.into_iter().filter(|&way| count(way) > 0).map(|way| format!("{way} {}", count(way))).collect();
    let untested = if report.witness().is_none() { ", with no replay to confirm it" } else { "" };
    match report.coverage().len() {
        ..LARGE if report.method() == Method::Solver && untested.is_empty() => None,
        ..LARGE => Some(format!("{}{untested}", report.method())),
        all => Some(format!("{} of {all} services{untested}", ways.join(", "))),
    }
}

fn coverage(output: &mut Output, report: &Report, shows_all: bool) {
    let row = |row: &Coverage| {
        vec![("service", "service", row.service().into()), ("method", "judged by", row.method().to_string().into())]
    };
    if shows_all {
        output.show(Block::Table(Table::new(report.coverage().iter().map(row))));
    }
    output.key("coverage", report.coverage().iter().map(row).map(object).collect::<Vec<_>>());
}

fn weak_points(output: &mut Output, report: &Report, shows_all: bool) {
    const MOST: usize = 5;
    let row = |weak: &WeakPoint| {
        let exit = Value::from(weak.exit().load());
        vec![
            ("service", "weak point", weak.service().into()),
            (
                "exit_load_per_s",
                "recovers below",
                if weak.exit().scale().get() > 0.0 { exit } else { exit.shown_as("no load") },
            ),
            ("exit_scale", "", weak.exit().scale().into()),
            (
                "trigger",
                if report.method() == Method::Solver { "" } else { "tipped by" },
                Value::or(weak.trigger(), "-"),
            ),
        ]
    };
    let (all, shown) = (report.weak_points(), if shows_all { usize::MAX } else { MOST });
    if all.len() > 1 || (all.len() == 1 && report.coverage().len() >= LARGE) {
        output.show(Block::Table(Table::new(all.iter().take(shown).map(row))));
    }
    if all.len() > shown {
        output.show(Block::Paragraph(format!("There are {} more weak points; --all lists them.", all.len() - shown)));
    }
    output.key("weak_points", all.iter().map(row).map(object).collect::<Vec<_>>());
}

fn requirements(output: &mut Output, report: &Report) {
    let (mut lines, mut objects) = (Vec::new(), Vec::new());
    for result in report.requirements() {
        let (requirement, detail) = (result.requirement().to_string(), result.detail());
        let outcome = Outcome::from(result.holds()).word();
        let margin = result
            .margin()
            .map_or(String::new(), |margin| format!("; margin {:+.0}%", (margin * 100.0).clamp(-999.0, 999.0)));
        lines.push(vec![format!("{outcome}: {requirement} ({detail}{margin})")]);
        objects.push(
            json!({ "requirement": requirement, "holds": result.holds(), "margin": result.margin(), "detail": detail }),
        );
    }
    output.list("Requirements", lines);
    output.key("requirements", objects);
}

fn equilibrium(state: &Equilibrium) -> Vec<Field> {
    let negligible = state.latency().is_none();
    let goodput = Value::from(state.goodput());
    vec![
        ("kind", "state", state.kind().to_string().into()),
        ("success", "success", Value::share(state.success())),
        ("goodput_per_s", "goodput", if negligible { goodput.shown_as("0/s") } else { goodput }),
        ("latency_s", "latency", Value::or(state.latency(), "-")),
        ("utilization", "bottleneck load", Value::share(state.utilization())),
        (
            "amplification",
            "amplification",
            Value::from(state.amplification()).shown_as(format!("{}×", state.amplification())),
        ),
    ]
}

/// Shows people what the simulator found, and returns the same for scripts.
fn witness(output: &mut Output, witness: &Witness, is_brief: bool) -> serde_json::Value {
    output.show(Block::Heading(witness.summary().to_owned()));
    let skipped = witness.skipped().iter().map(|what| format!("Skipped: {}.", with_advice(what)));
    let lines: Vec<_> =
        witness.story().iter().filter(|_| !is_brief).cloned().chain(skipped).map(|line| vec![line]).collect();
    if !lines.is_empty() {
        output.show(Block::List(lines));
    }
    if let Some(scenario) = witness.scenario_ron().filter(|_| witness.shortest_fatal_trigger().is_some()) {
        output.show(Block::Heading(
            "To replay it, add this to `scenarios` and simulate with --scenario witness".to_owned(),
        ));
        output.show(Block::Code(format!("\"witness\": {scenario},")));
    }
    let seconds = |time: Option<tipover::Seconds>| time.map(|time| time.as_secs());
    json!({
        "confirmed": witness.confirmed(),
        "summary": witness.summary(),
        "scenario": witness.scenario_ron(),
        "trigger": witness.trigger(),
        "shortest_fatal_trigger_s": seconds(witness.shortest_fatal_trigger()),
        "slowest_recovery_s": seconds(witness.slowest_recovery()),
        "shed_load_per_s": witness.shedding().map(|shed| shed.load().as_per_second()),
        "shed_recovery_s": seconds(witness.shedding().map(|shed| shed.recovery())),
        "story": witness.story(),
        "skipped": witness.skipped(),
    "load_share": witness.load_share().map(|share| share.get()),
    })
}
