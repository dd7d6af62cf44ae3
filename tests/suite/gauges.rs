//! `check --format prometheus`, and the rules and the dashboard that use it.

use std::{fs, io, process::Command};

use serde_json::{Value, json};

use crate::common::tipover;

const MODEL: &str = "models/checkout.ron";

/// Each series with its value.
fn gauges(arguments: &str) -> Vec<(String, f64)> {
    let ran = tipover(&format!("check {arguments} --no-witness --format prometheus"));
    let samples = ran.out.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.rsplit_once(' '));
    samples.filter_map(|(series, value)| Some((series.to_owned(), value.parse().ok()?))).collect()
}

#[test]
fn the_gauges_are_the_figures_of_the_json() {
    let found = tipover(&format!("check {MODEL} --no-witness --format json")).json();
    let gauges = gauges(&format!("{MODEL} missing\\\"one.ron"));
    let expected = [
        (r#"tipover_exit_load_per_second{model="models/checkout.ron"}"#, &found["exit_load_per_s"]),
        (r#"tipover_tip_load_per_second{model="models/checkout.ron"}"#, &found["tip_load_per_s"]),
        (
            r#"tipover_weak_point_exit_load_per_second{model="models/checkout.ron",service="db"}"#,
            &found["weak_points"][0]["exit_load_per_s"],
        ),
        (r#"tipover_verdict{model="missing\"one.ron",verdict="unknown"}"#, &json!(1.0)),
    ];
    for (series, value) in expected {
        assert!(gauges.iter().any(|gauge| gauge.0 == series && *value == gauge.1), "{series} in {gauges:?}");
    }
}

#[test]
fn each_weak_point_has_its_own_tip_load() {
    let service = |workers: u32| format!(r#"(workers: {workers}, work: Exponential("5ms"), queue: (limit: 5000))"#);
    let client =
        |to: &str| format!(r#"(load: Poisson("600/s"), call: (to: "{to}", timeout: "1s", retry: (attempts: 3)))"#);
    let model = format!(
        r#"(services: {{"a": {}, "b": {}}}, clients: {{"x": {}, "y": {}}})"#,
        service(5),
        service(7),
        client("a"),
        client("b")
    );
    let out = crate::common::piped("check - --no-witness --format prometheus", model).out;
    for (name, capacity) in [("a", 1000.0), ("b", 1400.0)] {
        let series = format!(r#"tipover_weak_point_tip_load_per_second{{model="-",service="{name}"}} "#);
        let tip: f64 = out.lines().find_map(|line| line.strip_prefix(&series)?.parse().ok()).expect(&out);
        // Each gets half of the load, and with a timeout of 200 times its work it falls over only when nearly full.
        assert!((0.9..=1.0).contains(&(tip / 2.0 / capacity)), "{name}: {tip}");
    }
}

#[test]
#[ignore = "needs promtool"]
fn the_alerts_fire_by_the_live_load_and_every_panel_has_data() -> io::Result<()> {
    let gauges = gauges(MODEL);
    let value_of = |name: &str| gauges.iter().find(|(series, _)| series.starts_with(name)).map_or(0.0, |gauge| gauge.1);
    let exit = value_of("tipover_exit_load");
    let tip = value_of("tipover_tip_load");
    let dashboard: Value = serde_json::from_str(&fs::read_to_string("integrations/prometheus/dashboard.json")?)?;
    let counted = |query: String, count: usize| json!({"expr": format!("count({query}) or vector(0)"), "eval_time": "50m", "exp_samples": [{"labels": "{}", "value": count}]});
    let test = |job: &str, load: f64, firing: &[&str]| {
        let steady = |(series, value): &(String, f64)| json!({"series": series, "values": format!("{value}+0x60")});
        let mut series = Vec::from_iter(gauges.iter().map(steady));
        let counter = format!("http_server_request_duration_seconds_count{{job=\"{job}\"}}");
        series.push(json!({"series": counter, "values": format!("0+{}x60", 60.0 * load)}));
        let mut checks = vec![counted("ALERTS".to_owned(), firing.len())];
        checks.extend(
            firing
                .iter()
                .map(|alert| counted(format!("ALERTS{{alertname=\"Tipover{alert}\", alertstate=\"firing\"}}"), 1)),
        );
        let targets =
            dashboard["panels"].as_array().into_iter().flatten().filter_map(|panel| panel["targets"].as_array());
        let queries = targets.flatten().filter_map(|target| target["expr"].as_str()).filter(|_| firing.is_empty());
        checks.extend(queries.map(|query| counted(query.replace("$model", MODEL), 1)));
        json!({"interval": "1m", "input_series": series, "promql_expr_test": checks})
    };
    let tests = [
        test("shop/api", 0.9 * exit, &[]),
        test("api", 1.1 * exit, &["AboveTheExitLoad"]),
        test("api", 0.81 * tip, &["AboveTheExitLoad", "NearTheTipLoad"]),
        test("api", 2.0 * tip, &["AboveTheExitLoad", "NearTheTipLoad", "ModelLoadIsOutOfDate"]),
        test("another", tip, &["CannotTell"]),
    ];
    let folder = tempfile::tempdir()?;
    fs::copy("integrations/prometheus/rules.yml", folder.path().join("rules.yml"))?;
    fs::write(folder.path().join("test.yml"), json!({"rule_files": ["rules.yml"], "tests": tests}).to_string())?;
    let done = Command::new("promtool").args(["test", "rules", "test.yml"]).current_dir(&folder).output()?;
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    Ok(())
}
