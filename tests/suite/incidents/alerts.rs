//! The alerts, run by Prometheus's own `promtool` on the incident that they came from.

use std::{fs, process::Command};

use serde_json::json;
use tipover::diagnose::{Diagnose, Signal};

use super::{
    START, STUCK,
    counters::{CALM, Counter, DEFAULTS, ISTIO, TROUBLE, labels, saved, total},
    csv, diagnose, matrix,
};

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// The page must be silent on the normal day, and firing ten minutes into the trouble.
fn assert_pages(rules: &str, counters: &[Counter], interval: usize) -> Outcome {
    let series = counters.iter().map(|counter| {
        let labels = Vec::from_iter(labels(counter).into_iter().map(|(name, value)| format!("{name}=\"{value}\"")));
        let value =
            |time| if counter.1 > 0.0 || time > CALM { total(counter, time).to_string() } else { "_".to_owned() };
        let values = Vec::from_iter((0..=CALM + TROUBLE).step_by(interval).map(value));
        json!({"series": format!("{{{}}}", labels.join(",")), "values": values.join(" ")})
    });
    let firing = |alert: &str, time: usize, count: usize| {
        json!({
            "expr": format!("count(ALERTS{{alertname=\"{alert}\", alertstate=\"firing\"}}) or vector(0)"),
            "eval_time": format!("{time}s"),
            "exp_samples": [{"labels": "{}", "value": count}],
        })
    };
    let page = "RetriesAreSustainingAnOutage";
    let checks =
        [firing(page, CALM, 0), firing(page, CALM + 600, 1), firing("LoadIsAboveTheExitLoad", CALM + TROUBLE, 1)];
    let test = json!({
        "rule_files": ["rules.yml"],
        "tests": [{"interval": format!("{interval}s"), "input_series": Vec::from_iter(series), "promql_expr_test": checks}],
    });
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("rules.yml"), rules)?;
    fs::write(folder.path().join("test.yml"), test.to_string())?;
    let done = Command::new("promtool").args(["test", "rules", "test.yml"]).current_dir(&folder).output()?;
    assert!(done.status.success(), "every {interval} s: {}\n{rules}", String::from_utf8_lossy(&done.stderr));
    Ok(())
}

#[test]
#[ignore = "needs promtool"]
fn alerts_from_a_family_fire_at_any_scrape_interval() -> Outcome {
    for counters in [&ISTIO[..], &DEFAULTS] {
        for (seen_every, scraped_every) in [(5, 5), (15, 15), (15, 60), (60, 60)] {
            let found = diagnose(&Diagnose::new(), &[("raw.json", &saved(counters, seen_every, 0))])?;
            assert_pages(&found.alert_rules(), counters, scraped_every)?;
        }
    }
    Ok(())
}

const NAMED: [Counter; 5] = [
    ("requests_total service=api", 100.0, 100.0),
    ("attempts_total service=api", 100.0, 300.0),
    ("succeeded_total service=api", 100.0, 0.0),
    ("completed_total service=api", 100.0, 150.0),
    ("succeeded_total service=other", 900.0, 900.0),
];

#[test]
#[ignore = "needs promtool"]
fn alerts_from_a_table_and_from_the_users_own_queries_fire() -> Outcome {
    let from_a_table = diagnose(&Diagnose::new(), &[("a.csv", &csv(&[STUCK]))])?;
    assert_pages(&from_a_table.alert_rules(), &NAMED[..4], 60)?;

    let signals = [Signal::Requests, Signal::Attempts, Signal::Succeeded, Signal::Completed];
    let query = |signal: Signal| match signal {
        Signal::Requests => "sum(rate(requests_total[3m]))".to_owned(),
        _ => format!("sum by (service) (rate({signal}_total[3m]))"),
    };
    let post = |_: &str, form: &[(&str, String)]| {
        let place = signals.iter().position(|&signal| form.contains(&("query", query(signal)))).unwrap_or(0);
        let mut series = vec![(if place == 0 { "" } else { r#""service":"api""# }, &[STUCK][..], place)];
        series.extend((signals[place] == Signal::Succeeded).then_some((
            r#""service":"other""#,
            &[[900.0; 4]][..],
            place,
        )));
        Ok(matrix(&series))
    };
    let options = signals.into_iter().fold(Diagnose::new(), |options, signal| options.signal(signal, query(signal)));
    let found = options.run_live(&post, START as i64, START as i64 + 1170)?;
    assert_pages(&found.alert_rules(), &NAMED, 60)
}
