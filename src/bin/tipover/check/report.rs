//! One check, in words and tables.

use tipover::check::{
    BadMinute, Caveat, CaveatKind, Coverage, Equilibrium, Method, Report, RequirementResult, Sensitivity,
    SolverOpinion, Threshold, Verdict, WeakPoint, Witness,
};

use super::findings;
use crate::output::{Block, Cell, Outcome, Output, Value, not_established};

/// How much of each list fits one screen.
const MOST_WEAK_POINTS: usize = 4;
const MOST_LOOP_STEPS: usize = 3;
const MOST_CAVEATS: usize = 2;
/// Up to this many services, the table of states does too.
const SMALL: usize = 3;

/// With `shows_all`, everything. Else the verdict, why, and what is most worth doing.
pub fn output(report: &Report, shows_all: bool) -> Output {
    let most = |on_one_screen: usize| if shows_all { usize::MAX } else { on_one_screen };
    let mut output = Output::of(report.headline(), report);
    output.outcome = report.passes().into();
    loads(&mut output, report, shows_all);
    weak_points(&mut output, report, most(MOST_WEAK_POINTS));
    requirements(&mut output, report);
    output.list("It hangs on these guesses", report.hangs_on().iter().map(guess));
    if !report.hangs_on().is_empty() {
        output.paragraph("Where a guess is right, remove its line under `assumed`.");
    }
    output.list("Near an edge", report.cliffs().iter().take(most(1)).map(|cliff| Vec::from_iter(cliff.sentence())));
    output.list("Blast radius", report.blast_radius().iter().map(|blast| vec![blast.sentence()]));
    // The first line has the number of guesses, and those that matter are named above.
    let is_shown = |caveat: &&Caveat| shows_all || caveat.kind() != CaveatKind::Guess;
    let caveats: Vec<Caveat> = report.typed_caveats().iter().filter(is_shown).cloned().collect();
    not_established(&mut output, &caveats, most(MOST_CAVEATS));

    if !report.equilibria().is_empty() && report.coverage().len() <= most(SMALL) {
        output.heading("States that it can rest in at this load");
        output.tabled(report.equilibria().iter().map(equilibrium));
    }
    let steps = report.sustaining_loop().iter().take(most(MOST_LOOP_STEPS));
    output.list("What keeps it down", steps.map(|step| vec![step.text().to_owned()]));
    if let Some(found) = report.witness() {
        witness(&mut output, found, shows_all);
    }
    if shows_all {
        findings::in_full(&mut output, report);
        let row =
            |row: &Coverage| vec![("service", row.service().into()), ("judged by", row.method().to_string().into())];
        output.tabled(report.coverage().iter().map(row));
    } else {
        findings::most_worth_doing(&mut output, report);
        output.paragraph(whats_left(report));
    }
    output
}

fn whats_left(report: &Report) -> String {
    let mut parts = Vec::new();
    if report.findings().len() > 1 {
        parts.push(format!("all {} findings", report.findings().len()));
    }
    if report.witness().is_some_and(|witness| !witness.story().is_empty()) {
        parts.push("a scenario to replay".to_owned());
    }
    if parts.is_empty() {
        "--all has the details.".to_owned()
    } else {
        format!("--all has {} and the details.", parts.join(", "))
    }
}

fn loads(output: &mut Output, report: &Report, shows_all: bool) {
    output.labelled([
        ("Exit load", threshold(report, report.exit(), "below this it always recovers")),
        ("Tip load", threshold(report, report.tip(), "above this it falls over unaided")),
        ("Bad minute", report.bad_minute().map(bad_minute).into()),
        ("Bottleneck", report.bottleneck().into()),
        ("Judged by", methods(report, shows_all).into()),
        ("Solver alone", report.solver().filter(|_| shows_all).map(|opinion| solver(report, opinion)).into()),
    ]);
}

fn threshold(report: &Report, threshold: Option<Threshold>, meaning: &str) -> Value {
    let is_meaningless = report.load().as_per_second() == 0.0 || report.equilibria().is_empty();
    let words = match threshold {
        _ if is_meaningless => String::new(),
        None if report.verdict() == Verdict::Unknown => String::new(),
        None => "none: no load makes it unhealthy".to_owned(),
        Some(at) if at.is_cut_short() => format!("not found; it is {} or more", at.rough_loads().0),
        Some(at) if at.scale().get() == 0.0 => String::new(),
        Some(at) if report.verdict() == Verdict::Unknown => format!("{}, but in doubt", interval(at)),
        Some(at) => format!("{}: {meaning}", interval(at)),
    };
    Value::from(threshold.map(|at| at.load())).shown_as(words)
}

fn interval(threshold: Threshold) -> String {
    match threshold.rough_loads() {
        (low, Some(high)) => format!("{low} to {high}"),
        (low, None) => format!("{low} or more"),
    }
}

fn bad_minute(found: &BadMinute) -> String {
    let service = found.service();
    match found.recovery() {
        None => format!("it never comes back from {service} 10× slower for 60 s"),
        Some(time) if time.as_secs() == 0.0 => "it is back at once from any service 10× slower for 60 s".to_owned(),
        Some(time) => format!("it takes {time} to come back from {service} 10× slower for 60 s"),
    }
}

fn solver(report: &Report, opinion: &SolverOpinion) -> String {
    let exit = opinion.exit_scale().filter(|_| report.load().as_per_second() > 0.0);
    let exit = exit.map(|scale| format!(", with an exit load {scale} times this one")).unwrap_or_default();
    match opinion.can_act() {
        [] => format!("{}{exit}", opinion.verdict()),
        switches => format!("{}{exit}, unless these act: {}", opinion.verdict(), switches.join(", ")),
    }
}

/// How many services were judged in each way, if that was asked for or no replay has tested it.
fn methods(report: &Report, shows_all: bool) -> Option<String> {
    let count = |method: Method| report.coverage().iter().filter(|row| row.method() == method).count();
    let ways = [Method::Bound, Method::Solver, Method::Simulation, Method::Skipped];
    let ways: Vec<String> =
        ways.into_iter().filter(|&way| count(way) > 0).map(|way| format!("{way} {}", count(way))).collect();
    match report.witness() {
        _ if shows_all => Some(format!("{} of {} services", ways.join(", "), report.coverage().len())),
        None if report.verdict() != Verdict::Unknown => {
            Some(format!("{}, with no replay to confirm it", report.method()))
        }
        _ => None,
    }
}

/// A lone one is the bottleneck, and has the system's exit load.
fn weak_points(output: &mut Output, report: &Report, most: usize) {
    let row = |weak: &WeakPoint| {
        let words = if weak.exit().scale().get() > 0.0 { interval(weak.exit()) } else { "no load".to_owned() };
        vec![
            ("weak point", weak.service().into()),
            ("recovers below", Value::from(weak.exit().load()).shown_as(words)),
            (if report.method() == Method::Solver { "" } else { "tipped by" }, Value::or(weak.trigger(), "-")),
        ]
    };
    let all = report.weak_points();
    if all.len() > 1 {
        output.tabled(all.iter().take(most).map(row));
    }
    if all.len() > most {
        output.paragraph(format!("There are {} more weak points; --all lists them.", all.len() - most));
    }
}

fn guess(asked: &Sensitivity) -> Vec<String> {
    let reason = asked.reason().map_or(String::new(), |reason| format!(", because {reason}"));
    let others = if asked.alone() { "" } else { ", with other guesses as far off," };
    let change = match asked.tried() {
        "" => String::new(),
        tried if asked.fails_requirements() => format!(" At {tried}{others} it fails its requirements."),
        tried => format!(" At {tried}{others} it is {}.", asked.verdict()),
    };
    vec![
        format!("{} The guess is {}{reason}.{change}", asked.question(), asked.value()),
        format!("{} In {}, write it as in: {}", asked.advice(), asked.paste_in(), asked.paste()),
    ]
}

fn requirements(output: &mut Output, report: &Report) {
    let line = |result: &RequirementResult| {
        let margin = result
            .margin()
            .map_or(String::new(), |margin| format!("; margin {:+.0}%", (margin * 100.0).clamp(-999.0, 999.0)));
        let outcome = Outcome::from(result.holds()).word();
        vec![format!("{outcome}: {} ({}{margin})", result.requirement(), result.detail())]
    };
    output.list("Requirements", report.requirements().iter().map(line));
}

fn equilibrium(state: &Equilibrium) -> Vec<Cell> {
    let negligible = state.latency().is_none();
    let goodput = Value::from(state.goodput());
    vec![
        ("state", state.kind().to_string().into()),
        ("success", Value::share(state.success())),
        ("goodput", if negligible { goodput.shown_as("0/s") } else { goodput }),
        ("latency", Value::or(state.latency(), "-")),
        ("bottleneck load", Value::share(state.utilization())),
        ("amplification", Value::from(state.amplification()).shown_as(format!("{}×", state.amplification()))),
    ]
}

/// Shows people what the simulator found.
fn witness(output: &mut Output, witness: &Witness, shows_all: bool) {
    if !shows_all || witness.story().is_empty() {
        return output.paragraph(witness.summary());
    }
    output.heading(witness.summary());
    output.show(Block::List(witness.story().iter().map(|line| vec![line.clone()]).collect()));
    if let Some(scenario) = witness.scenario_ron() {
        output.heading("To replay it, add this to `scenarios` and simulate with --scenario witness");
        output.code(format!("\"witness\": {scenario},"));
    }
}
