//! One check, for people and for scripts.

use serde_json::json;
use tipover::{
    Model,
    check::{Equilibrium, Finding, Method, Report, Threshold, Verdict, Witness},
};

use crate::output::{Block, Field, Outcome, Output, Table, Value, object};

pub fn output(model: &Model, report: &Report) -> Output {
    let mut output = Output::new(report.headline());
    output.outcome = report.passes().into();
    output.key("name", model.name());
    output.key("verdict", report.verdict().to_string());
    output.key("method", report.method().to_string());
    loads(&mut output, report);
    requirements(&mut output, report);
    output.list("Not established", report.caveats().iter().map(|caveat| vec![caveat.clone()]));
    output.key("caveats", report.caveats());

    if !report.equilibria().is_empty() {
        output.show(Block::Heading("States that it can rest in at this load".to_owned()));
        output.show(Block::Table(Table::new(report.equilibria().iter().map(equilibrium))));
    }
    output.key("equilibria", report.equilibria().iter().map(equilibrium).map(object).collect::<Vec<_>>());
    let steps = report.sustaining_loop();
    output.list("What keeps it down", steps.iter().map(|step| vec![step.text().to_owned()]));
    output
        .key("loop", steps.iter().map(|step| json!({ "path": step.path(), "text": step.text() })).collect::<Vec<_>>());
    let witness = report.witness().map(|found| witness(&mut output, found));
    output.key("witness", witness);
    findings(&mut output, report.findings());
    output
}

fn loads(output: &mut Output, report: &Report) {
    let load = |threshold: Option<Threshold>, meaning: &str| match threshold {
        _ if report.load().as_per_second() == 0.0 || report.equilibria().is_empty() => {
            Value::from(threshold.map(|at| at.load())).shown_as("")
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
        ("exit_load_per_s", "Exit load", load(report.exit(), "below this it always recovers")),
        ("tip_load_per_s", "Tip load", load(report.tip(), "above this it falls over unaided")),
        ("bottleneck", "Bottleneck", report.bottleneck().into()),
        (
            "",
            "Method",
            (report.method() == Method::Simulation).then_some("simulated search, with thresholds to about 3%").into(),
        ),
    ]);
    let busy = report.equilibria().first().filter(|state| state.success().get() > 0.99).map(Equilibrium::utilization);
    if report.exit().zip(busy).is_some_and(|(exit, busy)| exit.scale().get() * busy.get() > 1.02) {
        let why = "A client is still `healthy` while a few of its requests fail, so these loads can be above the \
            bottleneck's capacity.";
        output.show(Block::Paragraph(why.to_owned()));
    }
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
fn witness(output: &mut Output, witness: &Witness) -> serde_json::Value {
    output.show(Block::Heading(witness.summary().to_owned()));
    let skipped = witness.skipped().iter().map(|what| format!("Skipped: {what}."));
    let lines: Vec<_> = witness.story().iter().cloned().chain(skipped).map(|line| vec![line]).collect();
    output.show(Block::List(lines));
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
    })
}

fn findings(output: &mut Output, findings: &[Finding]) {
    const MOST_OF_A_KIND: usize = 3;
    let mut items = Vec::new();
    for alike in findings.chunk_by(|a, b| a.code() == b.code()) {
        for finding in alike.iter().take(MOST_OF_A_KIND) {
            let title = format!("{} at {}", finding.code(), finding.path());
            items.push(vec![title, finding.message().to_owned(), finding.advice().to_owned()]);
        }
        if let [next, rest @ ..] = alike.get(MOST_OF_A_KIND..).unwrap_or_default() {
            items.push(vec![format!("{} at {} more; --format json lists them all", next.code(), rest.len() + 1)]);
        }
    }
    output.list("Findings", items);
    let entry = |finding: &Finding| {
        let (code, path) = (finding.code().to_string(), finding.path());
        json!({ "code": code, "path": path, "message": finding.message(), "advice": finding.advice() })
    };
    output.key("findings", findings.iter().map(entry).collect::<Vec<_>>());
}
