//! The simulator's speed beside SimPy's on the same model, and how its time and memory grow with the run.
//!
//! Needs `python3` with `simpy` (`pip install simpy`). Memory is read from `/proc`, so it is measured on Linux only.

#[expect(dead_code, reason = "this benchmark times the library, not the process")]
mod support;

use std::{
    error::Error,
    process::{Command, ExitCode},
    time::Instant,
};

use support::{Targets, median};
use tipover::{Model, Seconds, model::Scenario, sim::Simulation};

const MODEL: &str = r#"(
    services: { "db": (workers: 20, work: Exponential("20ms"), queue: (limit: 100)) },
    clients: { "web": (load: Poisson("900/s"), call: (to: "db", timeout: "100ms", retry: (attempts: 3))) },
)"#;

/// Attempts, the share of requests that succeed, and seconds on one core. Every run has the same number of rows.
fn tipover(run: f64) -> Result<[f64; 3], Box<dyn Error>> {
    let (model, start) = (Model::from_ron(MODEL)?, Instant::now());
    let simulation = Simulation::new(&model).interval(Seconds::from_secs(run / 1000.0)?);
    let seen = simulation.play(Scenario::new(Seconds::from_secs(run)?))?.run()?.totals().requests();
    Ok([seen.attempts() as f64, seen.succeeded() as f64 / seen.requests() as f64, start.elapsed().as_secs_f64()])
}

/// Attempts a second, with each instance 70% busy.
fn fleet(instances: u32, balancer: &str) -> Result<f64, Box<dyn Error>> {
    let settings = [
        format!("services.db.instances={instances}"),
        format!("services.db.balancer={balancer}"),
        format!("clients.web.load={}/s", 700 * instances),
    ];
    let (model, start) = (Model::from_ron(MODEL)?.with(settings)?, Instant::now());
    let run = Simulation::new(&model).play(Scenario::new(Seconds::from_secs(3000.0 / f64::from(instances))?))?.run()?;
    Ok(run.totals().requests().attempts() as f64 / start.elapsed().as_secs_f64())
}

fn simpy(run: f64) -> Result<[f64; 3], Box<dyn Error>> {
    let output = Command::new("python3").args(["benches/simpy_peer.py", &run.to_string()]).output()?;
    let figures: Vec<f64> = String::from_utf8(output.stdout)?.split_whitespace().flat_map(str::parse).collect();
    figures.try_into().map_err(|_| format!("SimPy did not run: {}", String::from_utf8_lossy(&output.stderr)).into())
}

fn peak_kibibytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok())
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut targets = Targets::default();
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..5 {
        ours.push(tipover(2000.0)?);
        theirs.push(simpy(60.0)?);
    }
    let speed = |runs: &[[f64; 3]]| median(runs.iter().map(|[attempts, _, seconds]| attempts / seconds).collect());
    for (name, runs) in [("SimPy", &theirs), ("tipover", &ours)] {
        let what = format!("{name} ({:.0}% succeed)", runs[0][1] * 100.0);
        targets.report(&what, format!("{:.0}/s", speed(runs)), "attempts", true);
    }
    let ratio = speed(&ours) / speed(&theirs);
    targets.report("tipover over SimPy", format!("{ratio:.0}×"), "none", true);

    let (short, before) = (median(ours.iter().map(|run| run[2]).collect()), peak_kibibytes());
    let growth = tipover(20_000.0)?[2] / short;
    targets.report("ten times the run: time", format!("{growth:.1}×"), "about 10×", growth < 12.0);
    if let Some((before, after)) = before.zip(peak_kibibytes()) {
        targets.report(
            "ten times the run: peak memory",
            format!("{before} → {after} KiB"),
            "no more",
            after < 1.05 * before,
        );
    }
    for balancer in ["RoundRobin", "Random", "LeastConnections", "TwoChoices"] {
        let ratios: Result<Vec<f64>, _> =
            (0..3).map(|_| Ok::<_, Box<dyn Error>>(fleet(1000, balancer)? / fleet(10, balancer)?)).collect();
        let ratio = median(ratios?);
        targets.report(
            &format!("1,000 instances over 10, {balancer}"),
            format!("{ratio:.2}×"),
            "at least 0.5×",
            ratio >= 0.5,
        );
    }
    Ok(targets.exit_code())
}
