//! A model from traces. Each expected value is arithmetic on the spans beside it.

use std::{io::Write, path::Path};

use tipover::{
    Error, Files, Model,
    import::{Import, Imported},
};

use crate::{common::tipover, spans::*};

/// 10 ms of its own, then two services at once, then three queries in turn.
pub const PAGE: &[Span] = &[
    ("web", None, SERVER, "GET", [0, 60], "http.request.method=GET url.path=/items/#"),
    ("web", Some(0), CLIENT, "GET", [10, 32], ""),
    ("price", Some(1), SERVER, "GET /price", [11, 31], ""),
    ("web", Some(0), CLIENT, "GET", [10, 45], ""),
    ("stock", Some(3), SERVER, "GET /stock", [10, 45], ""),
    ("web", Some(0), CLIENT, "SELECT", [45, 50], "db.system=postgresql server.address=db"),
    ("web", Some(0), CLIENT, "SELECT", [50, 55], "db.system=postgresql server.address=db"),
    ("web", Some(0), CLIENT, "SELECT", [55, 60], "db.system=postgresql server.address=db"),
];

fn imported(import: &Import, files: &[(&str, &[u8])]) -> Result<Imported, Error> {
    import.run_in(&Files::in_memory(files.iter().copied()), &Vec::from_iter(files.iter().map(|file| file.0)), None)
}

fn model_of(kinds: &[&[Span]]) -> Result<Model, Error> {
    let found = imported(
        &Import::new().sampled("100%".parse()?),
        &[("t", Traces { count: 40, kinds }.otlp_lines().as_bytes())],
    )?;
    Model::from_text(found.model_text()?, &Files::denied())
}

/// `expected` is `PATH=VALUE`, with `|` between several.
#[track_caller]
pub fn assert_has(model: &Model, expected: &str) {
    for (path, value) in expected.split('|').filter_map(|pair| pair.trim().rsplit_once('=')) {
        let whole = if path.starts_with("clients") { path.to_owned() } else { format!("services.{path}") };
        assert_eq!(model.get(&whole).as_deref(), Ok(value), "{path} in {}", model.to_ron());
    }
}

#[test]
fn the_graph_has_own_work_counts_fan_out_and_stores() -> Result<(), Error> {
    assert_has(
        &model_of(&[PAGE])?,
        r#"web.work=10ms | price.work=20ms | stock.work=35ms | db.work=5ms | web.calls.price.parallel=true |
        web.calls.stock.parallel=true | web.calls.db.parallel=false | web.calls.db.count=3 | web.calls.price.round_trip=2ms |
        clients."users to web".load=1/s"#,
    );
    Ok(())
}

#[test]
fn every_format_and_every_way_of_saving_gives_the_same_model() -> Result<(), Box<dyn std::error::Error>> {
    let traces = Traces { count: 40, kinds: &[PAGE] };
    let text = |bytes: &[u8]| imported(&Import::new(), &[("t", bytes)])?.model_text().map(str::to_owned);
    let (lines, mut zipped) = (traces.otlp_lines(), flate2::write::GzEncoder::new(Vec::new(), Default::default()));
    zipped.write_all(traces.jaeger().as_bytes())?;
    let others = [
        traces.tempo().replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{}", traces.zipkin()).into_bytes(),
        format!("\u{feff}{lines}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        zipped.finish()?,
        traces.protobuf(),
        // Every span twice, and children before their parents.
        Vec::from_iter(lines.lines().rev().chain(lines.lines())).join("\n").into_bytes(),
    ];
    for (place, other) in others.iter().enumerate() {
        assert_eq!(text(other)?, text(lines.as_bytes())?, "{place}");
    }
    Ok(())
}

#[test]
fn a_retry_is_no_further_call_and_its_backoff_is_no_work() -> Result<(), Error> {
    let (request, failed) = (
        ("api", None, SERVER, "GET /a", [0, 125], ""),
        ("api", Some(0), CLIENT, "GET", [5, 15], "peer.service=tax error=true"),
    );
    let good = |tags| ("api", Some(0), CLIENT, "GET", [115, 125], tags);
    for again in ["peer.service=tax", "peer.service=tax http.request.resend_count=1"] {
        let model = model_of(&[&[request, failed, good(again)]])?;
        assert_has(
            &model,
            "api.work=5ms | api.calls.tax.count=1 | api.calls.tax.retry.backoff.base=100ms | tax.errors=50%",
        );
    }
    Ok(())
}

#[test]
fn what_real_files_do_to_spans_changes_nothing() -> Result<(), Error> {
    let (request, call) =
        (("api", None, SERVER, "GET /a", [100, 130], ""), ("api", Some(0), CLIENT, "GET", [110, 130], ""));
    let inbound = "component=proxy upstream_cluster=inbound|80||";
    let cases: [&[Span]; 2] = [
        // The callee's clock is 90 ms behind.
        &[request, call, ("tax", Some(1), SERVER, "GET /t", [20, 40], "")],
        &[
            request,
            call,
            ("api", Some(1), CLIENT, "tax:80/*", [110, 130], "component=proxy upstream_cluster=outbound|80||tax"),
            ("tax", Some(2), SERVER, "tax:80/*", [110, 130], inbound),
            ("tax", Some(3), SERVER, "GET /t", [110, 130], ""),
        ],
    ];
    for spans in cases {
        let model = model_of(&[spans])?;
        assert_eq!(Vec::from_iter(model.service_names()), ["api", "tax"]);
        assert_has(&model, "api.work=10ms | tax.work=20ms | api.calls.tax.count=1");
    }
    Ok(())
}

#[test]
fn a_call_whose_failure_is_survived_is_optional() -> Result<(), Error> {
    let request = ("api", None, SERVER, "GET /a", [0, 20], "");
    let call = |tags| ("api", Some(0), CLIENT, "GET", [5, 15], tags);
    let model =
        model_of(&[&[request, call("peer.service=ads")], &[request, call("peer.service=ads error=true")], &[request]])?;
    // 27 of the 40 traces make the call.
    assert_has(&model, "api.calls.ads.optional=true | api.calls.ads.count=0.675");
    Ok(())
}

#[test]
fn a_message_is_load_that_nobody_waits_for() -> Result<(), Error> {
    let spans = [
        ("api", None, SERVER, "POST /a", [0, 20], ""),
        ("api", Some(0), 4, "send", [5, 6], ""),
        ("mail", Some(1), 5, "process", [50, 450], ""),
    ];
    assert_has(
        &model_of(&[&spans])?,
        r#"api.work=20ms | api.calls=[] | mail.work=400ms | clients."messages to mail".load=1/s"#,
    );
    Ok(())
}

#[test]
fn services_may_call_each_other_both_ways() -> Result<(), Error> {
    let spans = [
        ("orders", None, SERVER, "POST /orders", [0, 40], ""),
        ("orders", Some(0), CLIENT, "POST", [10, 40], ""),
        ("pay", Some(1), SERVER, "POST /pay", [10, 40], ""),
        ("pay", Some(2), CLIENT, "GET", [35, 40], ""),
        ("orders", Some(3), SERVER, "GET /orders/#", [35, 40], ""),
    ];
    let expected = r#"orders.endpoints."GET /orders/{id}".work=5ms | orders.endpoints."GET /orders/{id}".calls=[] | pay.work=25ms"#;
    assert_has(&model_of(&[&spans])?, expected);
    Ok(())
}

#[test]
fn the_load_is_given_or_worked_out_or_called_a_guess() -> Result<(), Error> {
    let traces = Traces { count: 40, kinds: &[PAGE] }.otlp_lines();
    let answer = |labels: &str, rate: u32| {
        format!(
            r#"{{"status":"success","data":{{"resultType":"vector","result":[{{"metric":{{{labels}}},"value":[1,"{rate}"]}}]}}}}"#
        )
    };
    let cases = [
        (Import::new(), None, 1.0, true),
        (Import::new().load("250/s".parse()?), None, 250.0, false),
        (Import::new().sampled("2%".parse()?), None, 50.0, false),
        (Import::new(), Some(answer("", 70)), 70.0, false),
        // Each request makes three queries.
        (Import::new(), Some(answer(r#""job":"db""#, 900)), 300.0, false),
    ];
    for (import, rates, load, is_guess) in cases {
        let files = Vec::from_iter(
            [("t", traces.as_bytes())].into_iter().chain(rates.as_ref().map(|csv| ("r", csv.as_bytes()))),
        );
        let found = imported(&import, &files)?;
        assert_eq!((found.load().map(|load| load.as_per_second()), found.is_load_guessed()), (Some(load), is_guess));
        assert_eq!(found.model_text()?.contains(".load\": "), is_guess);
    }
    let counter = answer(r#""__name__":"requests_total""#, 7);
    assert!(
        imported(&Import::new(), &[("t", traces.as_bytes()), ("r", counter.as_bytes())])
            .is_err_and(|error| error.message().contains("not a rate"))
    );
    Ok(())
}

#[test]
fn requests_that_queued_are_warned_of() -> Result<(), Error> {
    // One worker with 10 ms of work, to which six requests come at once in every other second.
    let burst = Vec::from_iter((1..=6).map(|place| ("api", None, SERVER, "GET /a", [0, 10 * place], "")));
    let lines = Traces { count: 60, kinds: &[&burst, &burst[..1]] }.otlp_lines();
    let found = imported(&Import::new(), &[("t", lines.as_bytes())])?;
    assert!(found.warnings().iter().any(|warning| warning.contains("under queueing")), "{:?}", found.warnings());
    Ok(())
}

#[test]
fn a_bad_file_is_refused_at_its_place_and_nothing_is_overwritten() -> std::io::Result<()> {
    let (folder, lines) = (tempfile::tempdir()?, Traces { count: 2, kinds: &[PAGE] }.otlp_lines());
    let [traces, model] = ["t.jsonl", "m.ron"].map(|name| folder.path().join(name));
    std::fs::write(&traces, &lines[..lines.len() - 30])?;
    std::fs::write(&model, "mine")?;
    let [traces, shown] = [&traces, &model].map(|path| Path::display(path).to_string().replace('\\', "/"));
    let ran = tipover(&format!("import {traces} -o {shown} --force"));
    assert!(ran.code == 2 && ran.err.contains("t.jsonl:16"), "{}", ran.err);
    assert_eq!(std::fs::read_to_string(model)?, "mine");
    Ok(())
}
