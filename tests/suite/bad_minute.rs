//! What traces of trouble show, and spans that are easily misread. Each expected value is arithmetic on the spans beside it.

use tipover::{
    Error, Files, Model,
    import::{Import, Imported},
};

use crate::{spans::*, traces::assert_has};

fn imported(traces: &[u8]) -> Result<Imported, Error> {
    Import::new().run_in(&Files::in_memory([("t", traces)]), &["t"], None)
}

/// One trace a second, of each in turn.
fn model_of(traces: &[Vec<Span<'_>>]) -> Result<Model, Error> {
    let kinds = Vec::from_iter(traces.iter().map(Vec::as_slice));
    let found = imported(Traces { count: kinds.len(), kinds: &kinds }.otlp_lines().as_bytes())?;
    Model::from_text(found.model_text()?, &Files::denied())
}

/// web waits for api for so long, and api works for so long.
fn call(waits: u64, works: u64, tags: &str) -> Vec<Span<'_>> {
    vec![
        ("web", None, SERVER, "GET /", [0, waits + 2], if tags.is_empty() { "" } else { "http.status_code=502" }),
        ("web", Some(0), CLIENT, "GET", [2, waits + 2], tags),
        ("api", Some(1), SERVER, "GET /a", [2, works + 2], ""),
    ]
}

#[test]
fn a_timeout_is_where_giving_up_begins_however_late_the_timers_fire() -> Result<(), Error> {
    let mut traces = vec![call(50, 50, ""); 60];
    traces.extend((0..40).map(|turn| call(700 + turn * turn / 2, 3000, "error=true")));
    // The slow spell says nothing of the usual work, and nor do the answers in it that were just in time.
    traces.extend(vec![call(600, 600, ""); 5]);
    assert_has(&model_of(&traces)?, "web.calls.api.timeout=700ms | api.work=50ms");
    Ok(())
}

#[test]
fn an_error_that_takes_long_is_no_timeout_of_the_callers() -> Result<(), Error> {
    let traces = [vec![call(50, 50, ""); 60], vec![call(900, 900, "http.status_code=504"); 10]].concat();
    assert_has(&model_of(&traces)?, "web.calls.api.timeout=none");
    Ok(())
}

#[test]
fn attempts_under_one_span_show_their_timeout_by_when_they_start() -> Result<(), Error> {
    let mut retried = call(350, 2000, "");
    retried[1].5 = "server.address=api";
    retried.push(("api", Some(1), SERVER, "GET /a", [302, 352], ""));
    let traces: Vec<_> = (0..60).map(|turn| if turn % 10 == 0 { retried.clone() } else { call(50, 50, "") }).collect();
    assert_has(&model_of(&traces)?, "web.calls.api.timeout=300ms");
    Ok(())
}

#[test]
fn requests_that_pile_up_at_a_level_show_the_workers() -> Result<(), Error> {
    // One starts each second and takes 5.9 s, so six run at once.
    let traces = [vec![call(50, 50, ""); 60], vec![call(700, 5900, "error=true"); 40]].concat();
    assert_has(&model_of(&traces)?, "api.workers=6");
    Ok(())
}

#[test]
fn taking_a_connection_is_a_wait_and_polling_a_broker_is_no_request() -> Result<(), Error> {
    const DB: &str = "db.system=postgresql server.address=db";
    let query = vec![
        ("api", None, SERVER, "GET /a", [0, 42], ""),
        ("api", Some(0), CLIENT, "pg-pool.connect", [2, 32], DB),
        ("api", Some(1), CLIENT, "pg.connect", [22, 32], DB),
        ("api", Some(0), CLIENT, "pg.query:SELECT", [32, 42], DB),
    ];
    let poll = vec![("api", None, CLIENT, "poll", [0, 500], "messaging.operation.type=receive server.address=kafka")];
    let model = model_of(&Vec::from_iter([query, poll].into_iter().cycle().take(40)))?;
    assert_has(&model, "api.calls.db.count=1 | db.work=10ms | api.work=2ms");
    assert_eq!((model.service_names().count(), model.client_names().count()), (2, 1));
    Ok(())
}

#[test]
fn statuses_are_read_under_their_newer_names_and_springs() -> Result<(), Error> {
    for (tags, attempts) in [
        ("rpc.status_code=NOT_FOUND error=true", None),
        ("rpc.status_code=UNAVAILABLE", Some(2)),
        ("status=503", Some(2)),
    ] {
        let tags = format!("server.address=api {tags}");
        let spans = [
            ("web", None, SERVER, "GET /", [0, 30], ""),
            ("web", Some(0), CLIENT, "Get", [0, 10], &tags),
            ("web", Some(0), CLIENT, "Get", [10, 20], "server.address=api"),
        ];
        let found = imported(Traces { count: 9, kinds: &[&spans] }.zipkin().as_bytes())?;
        assert_eq!(found.calls()[0].attempts_seen(), attempts, "{tags}");
    }
    Ok(())
}

#[test]
fn each_trace_stands_for_as_many_requests_as_its_own_root_says() -> Result<(), Error> {
    // A threshold of c/16 keeps a quarter.
    let rare = vec![("web", None, SERVER, "GET /search", [0, 5], "w3c.tracestate=ot=th:c")];
    let all = vec![("web", None, SERVER, "GET /pay", [0, 200], "w3c.tracestate=ot=th:0")];
    let model = model_of(&Vec::from_iter([rare, all].into_iter().cycle().take(40)))?;
    assert_has(&model, r#"clients."users to web GET /search".load=2/s | clients."users to web GET /pay".load=0.5/s"#);
    Ok(())
}

#[test]
fn the_pause_between_two_exports_is_no_part_of_the_load() -> Result<(), Error> {
    let mut traces = vec![vec![("web", None, SERVER, "GET /", [0, 5], "")]; 20];
    traces.extend(vec![vec![("web", None, SERVER, "GET /", [3_600_000, 3_600_005], "")]; 20]);
    assert_has(&model_of(&traces)?, r#"clients."users to web".load=1/s"#);
    Ok(())
}

#[test]
fn services_of_one_name_are_told_apart_by_their_namespaces() -> Result<(), Error> {
    let lines = Traces { count: 20, kinds: &[&[("api", None, SERVER, "GET /", [0, 5], "")]] }.otlp_lines();
    for (namespaces, expected) in [(["a", "b"], vec!["api.a", "api.b"]), (["a", "a"], vec!["api"])] {
        let within = |(line, namespace): (&str, &&str)| {
            let attribute = format!(r#"{{"key":"service.namespace","value":{{"stringValue":"{namespace}"}}}},"#);
            line.replacen(r#""attributes":["#, &format!(r#""attributes":[{attribute}"#), 1)
        };
        let found = imported(String::from_iter(lines.lines().zip(namespaces.iter().cycle()).map(within)).as_bytes())?;
        assert_eq!(Vec::from_iter(found.services().iter().map(|service| service.name())), expected);
    }
    Ok(())
}

#[test]
fn zstandard_is_read_whole_or_by_the_message() -> Result<(), Error> {
    // As RFC 8878 has it: the magic number, a window of 128 KiB, and one last block that is not compressed.
    let frame = |text: &str| {
        let block = ((text.len() as u32) << 3 | 1).to_le_bytes();
        [&[0x28, 0xb5, 0x2f, 0xfd, 0, 0x38], &block[..3], text.as_bytes()].concat()
    };
    let lines = Traces { count: 9, kinds: &[&call(50, 50, "")] }.otlp_lines();
    let with_length = |frame: Vec<u8>| [(frame.len() as u32).to_be_bytes().to_vec(), frame].concat();
    let by_message: Vec<u8> = lines.lines().map(frame).flat_map(with_length).collect();
    for packed in [frame(&lines), by_message] {
        assert_eq!(imported(&packed)?.model_text()?, imported(lines.as_bytes())?.model_text()?);
        assert!(imported(&packed[..packed.len() - 9]).is_err());
    }
    Ok(())
}
