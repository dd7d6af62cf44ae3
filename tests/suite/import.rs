//! Configuration files, against each system's documented rules.

use std::fs;

use serde_json::json;
use tipover::{Model, check::Verdict};

use crate::{
    common::{Ran, assert_near, solve, tipover},
    configs::*,
};

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn import(text: impl AsRef<[u8]>) -> Ran {
    let file = tempfile::NamedTempFile::new().expect("a file");
    fs::write(&file, text).expect("room");
    tipover(&format!("import '{}' --format json", file.path().display()))
}

#[test]
fn each_system_counts_and_times_by_its_own_rules() {
    let limiter = "resilience4j.retry.instances.a.wait-duration=1s\nresilience4j.timelimiter.instances.a.cancelRunningFuture=true\n";
    let inherited = "resilience4j:\n  retry:\n    configs: {default: {max_attempts: 7}, other: {waitDuration: 5}}\n    instances: {a: {baseConfig: other}}\n";
    let cases = [
        (grpc(r#""timeout": "2s""#), json!([1, null, 2.0]), ""),
        (
            grpc(r#""retryPolicy": {"maxAttempts": 9, "retryableStatusCodes": ["UNAVAILABLE"]}"#),
            json!([5, null, null]),
            "only 5",
        ),
        (
            grpc(r#""retryPolicy": {"retryableStatusCodes": [14]}"#),
            json!([null, null, null]),
            "maxAttempts is not given",
        ),
        (
            grpc(r#""hedgingPolicy": {"maxAttempts": 3, "hedgingDelay": "0.5s"}"#),
            json!([3, null, null]),
            "3 hedged attempts",
        ),
        (envoy("retry_policy: {num_retries: 4}"), json!([1, null, 15.0]), "retry_on is empty"),
        (
            envoy("timeout: 0s, retryPolicy: {retryOn: 5xx, perTryTimeout: 0.25s}"),
            json!([2, 0.25, null]),
            "retrying timeouts",
        ),
        (
            envoy("retry_policy: {retry_on: reset, num_retries: 9, per_try_timeout: 4s}"),
            json!([10, 4.0, 15.0]),
            "Only 4 of the 10",
        ),
        (istio(""), json!([3, null, null]), "Nobody configured retries"),
        (istio("retries: {}"), json!([1, null, null]), ""),
        (istio("retries: {attempts: 3, perTryTimeout: 500ms}"), json!([4, 0.5, null]), "times out is not retried"),
        (istio("timeout: 1m, retries: {attempts: 1, perTryTimeout: 60s}"), json!([2, null, 60.0]), "Envoy drops it"),
        (istio(r#"retries: {attempts: "${N:5}"}, timeout: "${T}""#), json!([6, null, null]), r#""deadline_s""#),
        (gateway("retry: {attempts: 2}, timeouts: {request: 1m30s, backendRequest: 2s}"), json!([3, 2.0, 90.0]), ""),
        (gateway(""), json!([null, null, null]), "up to the gateway"),
        (limiter.to_owned(), json!([3, 1.0, null]), ""),
        (format!("{limiter}resilience4j.timelimiter.timeLimiterAspectOrder=1\n"), json!([3, null, 1.0]), ""),
        (inherited.to_owned(), json!([7, null, null]), "from 5 ms"),
        (nginx("server a; server b backup; server c down;", ""), json!([2, 60.0, null]), "Nobody configured retries"),
        (
            nginx("server a;", "proxy_next_upstream_tries 3; proxy_read_timeout 1m 30s;"),
            json!([1, 90.0, null]),
            "only once",
        ),
        (nginx("server a; server b;", "proxy_next_upstream off;"), json!([1, 60.0, null]), ""),
        (istio("retries: {attempts: 1, perTryTimout: 1s}"), json!([2, null, null]), "means nothing there"),
        (
            "# configuration file /n/nginx.conf:\nhttp { proxy_read_timeout 7s; include d/*.conf; }\n\
             # configuration file /n/d/a.conf:\nserver { location / { proxy_pass http://a.internal; } }\n\
             # configuration file /n/other:\nproxy_read_timeout 1s;\n"
                .to_owned(),
            json!([1, 7.0, null]),
            "",
        ),
        (nginx("zone z 64k;", ""), json!([null, 60.0, null]), "does not list them"),
    ];
    for (text, expected, remark) in cases {
        let ran = import(&text);
        let policy = &ran.json()["policies"][0];
        assert_eq!(json!([policy["attempts"], policy["attempt_timeout_s"], policy["deadline_s"]]), expected, "{text}");
        assert!(ran.out.contains(remark), "{remark} in {}", ran.out);
    }
}

#[test]
fn each_preset_has_its_library_s_defaults() -> Outcome {
    let presets = [
        ("AwsSdk", "3", "60s", "none"),
        ("AwsSdkBefore2026", "3", "60s", "none"),
        ("DotNetStandard", "4", "10s", "30s"),
        ("Urllib3", "4", "none", "none"),
        ("Tower", "unlimited", "none", "none"),
        ("OpenAi", "3", "600s", "none"),
        ("Stripe", "3", "80s", "none"),
    ];
    for (preset, attempts, timeout, deadline) in presets {
        let model = crate::common::base(&format!(r#"web.call=(to:"db",policy:[Preset({preset})])"#))?;
        let written = model.with(
            [("retry.attempts", attempts), ("timeout", timeout), ("deadline", deadline)]
                .map(|(field, value)| format!("clients.web.call.{field}={value}")),
        )?;
        assert_eq!(model, written, "{preset}");
    }
    Ok(())
}

#[test]
fn a_file_as_it_really_arrives_reads_as_the_clean_one() {
    let clean = istio("timeout: 3s, retries: {attempts: 2, perTryTimeout: 1s}");
    let anchored = format!(
        "kind: ConfigMap\n---\nx: &usual {{attempts: 9, per_try_timeout: 1s}}\n{}---\n",
        istio("timeout: 3s, retries: {<<: *usual, attempts: 2}")
    );
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for variant in [anchored.into_bytes(), format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(), utf16] {
        assert_eq!(import(variant).json()["summary"], import(&clean).json()["summary"]);
    }
}

#[test]
fn what_cannot_be_read_is_refused_with_its_cause() {
    let bomb = (1..30)
        .fold("a0: &a0 [x, x]\n".to_owned(), |text, n| format!("{text}a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1));
    let files = [
        (istio("timeout: {{ .Values.timeout }}"), "helm template"),
        (istio(r#"timeout: "{{ .Values.timeout }}""#), "helm template"),
        (istio("timeout: soon"), ":5:"),
        (bomb, "aliases may stand for"),
        ("- ".repeat(100_000), "100 levels"),
        (format!("{} proxy_pass x;", "a { ".repeat(50_000)), "100 levels"),
        ("kind: Deployment\n".to_owned(), "no timeout or retry policy"),
    ];
    for (text, cause) in files {
        let ran = import(text);
        assert!(ran.code == 2 && ran.err.contains(cause), "{cause} in {}", ran.err);
    }
}

#[test]
fn a_written_model_follows_its_configuration_and_keeps_names_as_text() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (config, model) = (folder.path().join("mesh.yaml"), folder.path().join("model.ron"));
    let write = |retries: u32| {
        fs::write(
            &config,
            istio(&format!(
                r#"name: "a\"),\n//", retries: {{attempts: {retries}, perTryTimeout: 500ms, retryOn: 5xx}}"#
            )),
        )
    };
    write(1)?;
    let command = format!("import '{}' -o '{}' --load 400/s", config.display(), model.display());
    assert_eq!((tipover(&command).code, tipover(&command).code), (0, 2));
    // 1,000/s can bear two attempts at 400/s, and not three. That capacity is only a guess.
    let report = solve(&Model::from_file(&model)?);
    assert_eq!(report.verdict(), Verdict::Unknown);
    assert!(report.headline().starts_with("Unknown: it is stable at 400/s on"), "{}", report.headline());
    assert!(report.caveats().iter().any(|caveat| caveat == "services.cart.workers is only assumed to be 20"));
    assert!(
        solve(&Model::from_file_with(&model, ["services.cart.workers=21"])?)
            .caveats()
            .iter()
            .all(|caveat| !caveat.contains("workers"))
    );
    write(2)?;
    let advice = tipover::fix::fix(&Model::from_file(&model)?);
    assert!(
        advice.fixes().iter().flat_map(|fix| fix.in_source()).any(|change| change.contains("mesh.yaml:5")),
        "{advice:?}"
    );
    Ok(())
}

#[test]
fn an_application_s_retry_multiplies_with_its_sidecar_s() -> Outcome {
    let model = crate::common::base(
        r#"web.call=(to:"db",retry:(attempts:2),policy:[File(path:"docs/example/orders.yaml")]) db.queue.limit=5000"#,
    )?;
    assert_near(solve(&model).exit().map_or(0.0, |exit| exit.load().as_per_second()), 1000.0 / 8.0, 0.03);
    Ok(())
}

#[test]
fn a_client_and_a_service_of_one_name_keep_their_own_layers() -> Outcome {
    let call = r#"(to: "db", retry: (attempts: 2), policy: [Preset(AwsSdk)])"#;
    let model = Model::from_ron(&format!(
        r#"(services: {{"db": (workers: 9, work: Fixed("1ms")), "api": (workers: 9, work: Fixed("1ms"), calls: [{call}])}},
            clients: {{"api": (load: Poisson("1/s"), call: {call})}})"#
    ))?;
    assert_eq!(model.service_names().filter(|name| name.contains("layer")).count(), 2);
    Ok(())
}
