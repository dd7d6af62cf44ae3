//! The shipped models do what their names and comments say.

use std::{collections::HashMap, path::PathBuf};

use rayon::prelude::*;
use tipover::{
    Error, Model,
    check::{Report, Verdict},
    sim::Simulation,
};

/// Models that have a fixed twin, each with the finding that the twin has not.
const PAIRS: &[(&str, &str)] = &[
    ("retry-storm", "layered-retries"),
    ("synchronized-clients", "no-jitter"),
    ("breaker-flapping", "false-trips"),
    ("local-budgets", "local-budgets"),
    ("lost-permit", "lost-permit"),
    ("reports-starve-writes", "shared-pool"),
    ("eager-reopen", "eager-reopen"),
    ("too-many-workers", "too-many-workers"),
    ("gc-spiral", "backlog-slows-work"),
    ("costly-fallback", "costly-fallback"),
    ("ttl-herd", "synchronized-expiry"),
    ("cold-cache", "queue-outlasts-timeout"),
    ("black-hole", "black-hole"),
    ("liveness-probe", "probe-shares-workers"),
    ("node-loss", "no-spare-instance"),
    ("poison-message", "no-dead-letter"),
    ("more-servers-less-work", "too-many-workers"),
    ("nested-pool", "nested-pool"),
    ("shared-machine", "shared-machine"),
    ("status-polling", "eager-polling"),
    ("election-storm", "heartbeats-share-workers"),
    ("poll-batch", "batch-outlasts-poll"),
    ("redelivery", "visibility-too-short"),
    ("deep-probe", "probe-calls-dependency"),
    ("all-marked-down", "ejects-all"),
    ("out-of-memory", "out-of-memory"),
    ("standing-queue", "queue-outlasts-timeout"),
    ("stale-limit", "queue-outlasts-timeout"),
];

#[test]
fn every_verdict_has_a_witness_that_replays_and_each_pair_differs_by_its_finding()
-> Result<(), Box<dyn std::error::Error>> {
    let files: Vec<_> = std::fs::read_dir("models")?.flatten().map(|entry| entry.path()).collect();
    let checked = |file: &PathBuf| {
        let model = Model::from_file(file)?;
        let report = tipover::check(&model);
        let witness = report.witness().expect("a witness");
        assert!(witness.confirmed() && witness.skipped().is_empty(), "{file:?}: {witness:?}");
        assert_eq!(report.passes(), Some(file.to_string_lossy().ends_with("-fixed.ron")), "{file:?}");
        if report.verdict() == Verdict::Vulnerable {
            assert!(
                witness.shedding().is_some() || report.exit().is_some_and(|exit| exit.scale().get() == 0.0),
                "{file:?}: {witness:?}"
            );
            let pasted = model.with([format!("scenarios.witness={}", witness.scenario_ron().expect("a scenario"))])?;
            let replays = Simulation::new(&pasted).scenario("witness")?.runs(2)?;
            assert!(replays.each().iter().all(|run| run.recovered() == Some(false)), "{file:?}");
        }
        Ok((file.file_stem().unwrap_or_default().to_string_lossy().into_owned(), report))
    };
    let reports: HashMap<String, Report> = files.par_iter().map(checked).collect::<Result<_, Error>>()?;
    for &(name, code) in PAIRS {
        let bad = &reports[name];
        let good = &reports[&format!("{name}-fixed")];
        let has = |report: &Report| report.findings().iter().any(|found| found.code().to_string() == code);
        assert!(has(bad) && !has(good) && bad.load() == good.load(), "{name}");
    }
    Ok(())
}
