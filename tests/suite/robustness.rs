//! Mangled input and extreme models get an answer or an error, and never a panic. `PROPTEST_CASES` runs more of them.

use std::fs;

use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed},
};
use tipover::{Count, Factor, Files, Model, Rate, Ratio, Seconds, calibrate::Calibrate, import::Import};

use crate::{
    common::{base, solve},
    sources,
    spans::Traces,
    traces::PAGE,
};

#[rustfmt::skip]
const SCRAPS: &[&str] = &[
    "", "0", "-1", "1e308", "1e-320", "NaN", "inf", "99999999999999999999", "\"", "'", "(", ")", "[", "]", "{", "}", ":", ",", ".", ";",
    "=", "\n", " ", "\\", "#", "*a", "&a ", "${", "${A:", "{{", "<<: ", "µs", "%", "/s", "none", "\u{0}", "\u{feff}", "я", "😀", "- ", "null",
];

const CONFIGS: &[&str] = &[
    include_str!("../../docs/example/orders.yaml"),
    r#"{"methodConfig": [{"name": [{}], "timeout": "1s", "retryPolicy": {"maxAttempts": 3, "initialBackoff": "0.1s"}}], "retryThrottling": {"maxTokens": 9, "tokenRatio": 0.1}}"#,
    "virtual_hosts: [{routes: [{route: {cluster: a, retry_policy: {retry_on: 5xx, num_retries: 2}}}]}]\nc: {name: a, outlier_detection: {max_ejection_percent: 50}}",
    "upstream a { server b max_fails=2; server c max_conns=3; }\nlocation / { proxy_pass http://a; proxy_read_timeout 5s; }",
    "resilience4j.retry.instances.a.maxAttempts=3\nresilience4j.circuitbreaker.instances.a.failureRateThreshold=50\n",
];

const DATA: &[&str] = &[
    "id;ms\n1;2,5\n2;7\n3;4\n4;9\n",
    "p50 ms,p99 ms\n5,40\n",
    "users,rps\n1,10\n2,19\n4,30\n8,31\n",
    "a_seconds_bucket{le=\"0.1\"} 3\na_seconds_bucket{le=\"1\"} 8\na_seconds_bucket{le=\"+Inf\"} 9\n",
];

/// One of the texts, with a few pieces replaced.
fn mangled(texts: &'static [&'static str]) -> impl Strategy<Value = String> {
    (select(texts), prop::collection::vec((any::<Index>(), 0..4usize, select(SCRAPS)), 1..4)).prop_map(
        |(text, cuts)| {
            let mut chars: Vec<char> = text.chars().collect();
            for (at, length, scrap) in cuts {
                let start = at.index(chars.len() + 1);
                chars.splice(start..(start + length).min(chars.len()), scrap.chars());
            }
            chars.into_iter().collect()
        },
    )
}

/// Each kind of traces, a rate, and each kind of source.
fn inputs() -> Vec<Vec<u8>> {
    let traces = Traces { count: 2, kinds: &[PAGE] };
    let manifests =
        sources::deployment("web", "web", 2, "resources: {limits: {cpu: 1}}, readinessProbe: {periodSeconds: 5}")
            + &sources::AUTOSCALER.replace("api}", "web}");
    let rate = r#"{"data": {"resultType": "matrix", "result": [{"metric": {"job": "web"}, "values": [[1, "9"]]}]}}"#;
    let of_web = [sources::HAPROXY, sources::PGBOUNCER, sources::SPRING, sources::GATEWAY, rate]
        .map(|text| text.replace("name: api", "name: web"));
    let texts =
        [traces.otlp_lines(), traces.tempo(), traces.jaeger(), traces.zipkin(), manifests].into_iter().chain(of_web);
    texts.map(String::into_bytes).chain([traces.protobuf()]).collect()
}

fn saved(text: &str) -> std::io::Result<tempfile::NamedTempFile> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, text).map(|()| file)
}

fn seeded(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").ok().and_then(|cases| cases.parse().ok()).unwrap_or(cases);
    Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn a_mangled_quantity_is_finite_or_refused(text in mangled(&["1m30s", "0,3 s", "1.2k/s", "70 %", "4 000 000"])) {
        let values = [text.parse().map(Seconds::as_secs), text.parse().map(Rate::as_per_second), text.parse().map(Ratio::get), text.parse().map(Factor::get), text.parse().map(|count: Count| count.get() as f64)];
        prop_assert!(values.into_iter().flatten().all(|value| value.is_finite() && value >= 0.0));
    }

    #[test]
    fn a_mangled_setting_reads_back_or_is_refused(text in mangled(&["services.\"db\".queue.limit=20", "clients.web.call.retry.budget=Aws(cost: 5)", "clients.web.call.cache=(keys: 9, ttl: \"1s\")"])) {
        if let Ok(model) = base("")?.with([text]) {
            prop_assert_eq!(Model::from_ron(&model.to_ron())?.to_ron(), model.to_ron());
        }
    }

    #[test]
    fn a_mangled_model_reads_back_or_is_refused(text in mangled(&[include_str!("../../models/costly-fallback.ron"), include_str!("../../models/checkout-fixed.ron")])) {
        match Model::from_ron(&text) {
            Ok(model) => prop_assert_eq!(Model::from_ron(&model.to_ron())?.to_ron(), model.to_ron()),
            Err(error) => prop_assert!(!error.message().is_empty()),
        }
    }

    #[test]
    fn a_mangled_config_has_attempts_or_is_refused(text in mangled(CONFIGS)) {
        for policy in tipover::import::read(&[saved(&text)?]).unwrap_or_default() {
            prop_assert!(policy.attempts() != Some(0) && !policy.summary().is_empty());
        }
    }

    #[test]
    fn a_mangled_input_is_imported_the_same_twice_or_refused(
        mut bytes in select(inputs()),
        cuts in prop::collection::vec((any::<Index>(), 0..4usize, select(SCRAPS)), 1..4),
    ) {
        for (at, length, scrap) in cuts {
            let start = at.index(bytes.len() + 1);
            bytes.splice(start..(start + length).min(bytes.len()), scrap.bytes());
        }
        let files = vec![("good", Traces { count: 2, kinds: &[PAGE] }.zipkin().into_bytes()), ("bad", bytes)];
        let text = |files: Vec<(&str, Vec<u8>)>| {
            Import::new().run_in(&Files::in_memory(files), &["good", "bad"], Some("m.ron".as_ref()))?.model_text().map(str::to_owned)
        };
        if let Ok(first) = text(files.clone()) {
            prop_assert_eq!(Model::from_text(&first, &Files::in_memory(files.clone())).map(drop), Ok(()));
            prop_assert_eq!(text([files, vec![("m.ron", first.clone().into_bytes())]].concat()), Ok(first));
        }
    }

    #[test]
    fn mangled_measurements_give_a_model_or_are_refused(text in mangled(DATA)) {
        if let Ok(found) = Calibrate::new().run("models/gc-spiral.ron".as_ref(), saved(&text)?.path()) {
            prop_assert!(Model::from_ron(found.to_ron()).is_ok());
        }
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn an_extreme_model_has_finite_figures(
        workers in select(&["1", "1000", "10M"][..]),
        work in select(&["0s", "1us", "1s", "3d"][..]),
        limit in select(&["none", "0", "1", "1e15"][..]),
        load in select(&["0.001/s", "1/s", "1e9/s", "Users(count:10000000,think:\"1us\")"][..]),
        timeout in select(&["none", "1us", "1s", "30d"][..]),
        attempts in select(&["1", "3", "50"][..]),
        more in select(&["", "db.cancels=true", "db.queue.order=Lifo", "db.reject_cost=1s", "web.call.count=1000", "db.slowdown.coherency=1", "web.call.retry.budget=Aws()", "web.call.cache=(keys:1000000,ttl:\"1d\")"][..]),
    ) {
        let settings = format!("db.workers={workers} db.work={work} db.queue.limit={limit} web.load={load} web.call.timeout={timeout} web.call.retry.attempts={attempts} {more}");
        let report = solve(&base(&settings)?);
        prop_assert!(!report.headline().contains("NaN") && !report.headline().contains("inf"), "{}", report.headline());
        prop_assert!(report.equilibria().iter().all(|state| state.goodput().as_per_second() < 1e30));
    }
}

#[test]
fn a_load_test_with_no_usable_row_is_refused() -> Result<(), Box<dyn std::error::Error>> {
    let found = Calibrate::new().run("models/gc-spiral.ron".as_ref(), saved("users,,rps\n1,10\n2,19\n")?.path());
    assert!(found.is_err_and(|error| error.message().contains("from 4 to 1,000 rows")));
    Ok(())
}

#[test]
fn rounding_does_not_add_up_through_the_deepest_chain() -> Result<(), tipover::Error> {
    let service = |depth: usize| {
        let call = format!(r#"(to: "s{}", timeout: "1s", retry: (attempts: 3))"#, depth + 1);
        let calls = if depth < 63 { call.as_str() } else { "" };
        format!(r#""s{depth}": (workers: 9, work: Fixed("1ms"), errors: "100%", calls: [{calls}])"#)
    };
    let services = (0..64).map(service).collect::<Vec<_>>().join(",").replacen("100%", "0%", 63);
    let text = format!(r#"(services: {{{services}}}, clients: {{"web": (load: Poisson("1/s"), call: (to: "s0"))}})"#);
    // The last service always fails, and so does every request.
    let report = solve(&Model::from_ron(&text)?);
    assert!(report.headline().starts_with("Broken: even when idle, none of"), "{}", report.headline());
    Ok(())
}
