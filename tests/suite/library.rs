//! The library as a program uses it: reading a model, with no files, and with results as JSON.

use std::{
    fs,
    io::ErrorKind::NotFound,
    path::Path,
    sync::{Arc, Mutex},
};

use serde_json::{json, to_value};
use tipover::{
    Count, Error, ErrorKind, Files, Model,
    calibrate::Calibrate,
    import::{Draft, read_in},
    model::{Budget, Retry},
    report::Page,
    sim::Simulation,
};

use crate::common::{base, one_service, piped, shipped, solve, tipover};

const ROUTE: &str = include_str!("../../docs/example/orders.yaml");

fn pointing_at(file: &str) -> String {
    one_service(r#"workers: 20, work: Fixed("20ms")"#, r#"Poisson("9/s")"#, &format!("policy: [File(path: {file:?})]"))
}

#[test]
fn getters_give_back_what_the_file_says() -> Result<(), Error> {
    let model = Model::from_file("tests/released/v1/models/every-field.ron")?;
    let ((name, api), (_, web)) = (model.services()[0], model.clients()[0]);
    assert_eq!((name, api.get_workers(), api.get_queue().get_limit()), ("api", Count::new(8), Some(Count::new(70))));
    assert_eq!(api.get_admission().get_clients(), [("cron", &Count::new(4))]);
    let read = &api.get_calls()[0];
    assert_eq!((read.get_to(), read.get_name(), read.get_timeout()), ("db", Some("read"), Some("80ms".parse()?)));
    assert_eq!(read.get_retry().and_then(Retry::get_budget), Some(Budget::ratio_with_burst("20%".parse()?, 7)));
    assert_eq!(web.get_call().get_retry().map(Retry::get_attempts), Some(None));
    // 20 every 30 s.
    assert_eq!(model.clients()[4].1.get_load().get_rate(), Some("40/min".parse()?));
    assert_eq!((model.scenarios()[0].1.events().len(), model.requirements().len()), (16, 12));
    Ok(())
}

#[test]
fn a_model_that_was_denied_files_can_never_open_one() -> Result<(), Error> {
    let file = "docs/example/orders.yaml";
    let setting = format!("clients.web.call.policy=[File(path: {file:?})]");
    assert!(Model::from_ron(&pointing_at(file)).is_ok() && base("")?.with([&setting]).is_ok());
    let plain = Model::from_text(&base("")?.to_ron(), &Files::denied())?;
    let rebuilt = plain.to_builder().name("copy").build()?;
    for denied in
        [Model::from_text(&pointing_at(file), &Files::denied()), plain.with([&setting]), rebuilt.with([&setting])]
    {
        assert_eq!(denied.map_err(|error| error.kind()).err(), Some(ErrorKind::Io));
    }
    Ok(())
}

#[test]
fn a_drafted_model_keeps_policies_of_one_name_apart_and_opens_no_file() -> Result<(), Error> {
    let policies = read_in(&Files::in_memory([("a.yaml", ROUTE)]), &["a.yaml"])?;
    let model = Draft::new().to_model(&[&policies[..], &policies].concat())?;
    assert_eq!(model.clients().len(), 2 * policies.len());
    let setting = format!(r#"clients.{:?}.call.policy=[File(path: "docs/example/orders.yaml")]"#, policies[0].name());
    assert!(model.with([setting]).is_err_and(|error| error.kind() == ErrorKind::Io));
    Ok(())
}

#[test]
fn the_builder_follows_a_policy_that_came_through_serde() -> Result<(), Box<dyn std::error::Error>> {
    let call = json!({ "to": "db", "policy": [{ "File": { "path": "docs/example/orders.yaml" } }] });
    let client = serde_json::from_value(json!({ "load": { "Poisson": "700/s" }, "call": call }))?;
    let builder = base("")?.to_builder().client("web", client);
    assert_eq!(builder.clone().build()?.get("clients.web.call.retry.attempts")?, "4");
    assert!(builder.files(Files::denied()).build().is_err());
    Ok(())
}

#[test]
fn every_reader_takes_text() -> Result<(), Error> {
    let model = pointing_at("../mesh/route.yaml");
    let files =
        Files::in_memory([("models/a.ron", &*model), ("mesh/route.yaml", ROUTE), ("l.csv", "p50,15ms\np99,80ms\n")]);
    // Istio's 3 are retries.
    assert_eq!(Model::from_file_in(&files, "models/a.ron", [""; 0])?.get("clients.web.call.retry.attempts")?, "4");
    let drafted = Draft::new().workers(7).to_model(&read_in(&files, &["./mesh/route.yaml"])?)?;
    assert_eq!(drafted.clients()[0].1.get_call().get_retry().and_then(Retry::get_attempts), Some(Count::new(4)));
    assert_eq!(drafted.services()[0].1.get_workers(), Count::new(7));
    let fitted = Calibrate::new().run_in(&files, Path::new("models/a.ron"), Path::new("l.csv"))?;
    assert_eq!(fitted.settings()[0].value(), r#"LogNormal(p50: "15ms", p99: "80ms")"#);
    Ok(())
}

#[test]
fn a_caller_sees_every_file_that_is_asked_for() {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&asked);
    let files = Files::new(move |path| {
        seen.lock().expect("no panic").push(path.to_owned());
        Err(NotFound.into())
    });
    assert!(Model::from_text(&pointing_at("Cargo.toml"), &files).is_err());
    assert_eq!(*asked.lock().expect("no panic"), [Path::new("Cargo.toml")]);
}

#[test]
fn results_are_serialised_with_units_in_their_keys() -> Result<(), Box<dyn std::error::Error>> {
    let mut report = to_value(solve(&shipped("checkout")?))?;
    (report["schema"], report["file"]) = (json!(1), json!("models/checkout.ron"));
    assert_eq!(report, tipover("check models/checkout.ron --no-witness --format json").json());
    // One worker serves 2/s in 100 ms each for 10 s.
    let model = Model::from_ron(&one_service(r#"workers: 1, work: Fixed("100ms")"#, r#"Paced("2/s")"#, ""))?;
    let run = to_value(Simulation::new(&model).play(tipover::model::Scenario::new("10s".parse()?))?.run()?)?;
    assert_eq!((&run["services"]["db"]["completed"], &run["timeline"][3]["t_s"]), (&json!(20), &json!(3.0)));
    Ok(())
}

#[test]
fn a_model_in_json_is_read_and_refused_as_one_in_ron_is() -> Result<(), Error> {
    let text = r#"{ "$schema": "model.schema.json",
        "services": { "db": { "workers": 20, "work": { "Exponential": "20ms" }, "queue": { "limit": 2000 } } },
        "clients": { "web": { "load": { "Poisson": "700/s" },
            "call": { "to": "db", "timeout": "500ms", "deadline": null, "retry": { "attempts": 3 } } } } }"#;
    assert_eq!(Model::from_text(text, &Files::denied())?, base("")?);
    assert_eq!(piped("check - --no-witness", text).code, 1);
    let slips = [
        ("\"workers\"", "\"wrokers\"", 2, "did you mean \"workers\"?"),
        ("Poisson", "Poison", 3, "did you mean \"Poisson\"?"),
        ("\"500ms\"", "500", 4, "has no unit"),
        ("\"to\": \"db\"", "\"to\": \"bd\"", 4, "no service is named \"bd\""),
        ("\"workers\": 20,", "\"workers\": 20, \"workers\": 2,", 2, "given twice"),
        ("3 }", "3, }", 4, "trailing comma"),
        ("{ \"$schema", "// Ours.\n{ \"$schema", 1, "JSON has no comments"),
        ("\"clients\"", "/* Theirs. */ \"clients\"", 3, "JSON has no comments"),
        ("{ \"attempts\": 3 }", "3", 4, "expected fields here"),
        ("{ \"Poisson\": \"700/s\" }", "\"Poisson\"", 3, "needs its values"),
    ];
    let by_position =
        Model::from_ron(&text.replace(r#"{ "limit": 2000 }"#, "[2000, null, null, null, null, null, null]"));
    assert!(by_position.is_err_and(|error| error.path() == Some("services.db.queue")));
    for (right, wrong, line, words) in slips {
        let error = Model::from_ron(&text.replacen(right, wrong, 1)).expect_err(wrong);
        assert!(error.message().contains(words) && error.location().map(|at| at.line()) == Some(line), "{error}");
    }
    Ok(())
}

#[test]
fn a_file_that_ends_in_json_is_written_as_json() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let [ron, json] = ["m.ron", "m.json"].map(|name| folder.path().join(name).display().to_string().replace('\\', "/"));
    for file in [&ron, &json] {
        assert_eq!(tipover(&format!("import docs/example/orders.yaml -o '{file}'")).code, 0);
    }
    assert!(fs::read_to_string(&json)?.starts_with('{') && fs::read_to_string(&ron)?.contains("    // Guesses."));
    assert_eq!(Model::from_file(&json)?, Model::from_file(&ron)?);
    Ok(())
}

#[test]
fn a_page_with_no_time_left_names_what_it_leaves_out() -> Result<(), Error> {
    let model = shipped("small-pool")?;
    let report = solve(&model);
    let page = Page::new(&model, &report);
    assert_eq!(page.drafts().next(), Some(page.clone().time_limit("0s".parse()?).html()));
    assert!(page.time_limit("0s".parse()?).html().contains("This took too long for the page"));
    Ok(())
}

#[test]
fn the_library_names_no_flag_and_opens_files_in_one_place() -> std::io::Result<()> {
    let mut paths = vec![Path::new("src").to_owned()];
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(fs::read_dir(path)?.flatten().map(|entry| entry.path()).filter(|path| !path.ends_with("bin")));
        } else if path.extension().is_some_and(|end| end == "rs") {
            let text = fs::read_to_string(&path)?;
            let flag = text.split(" --").skip(1).find(|rest| rest.starts_with(|c: char| c.is_ascii_lowercase()));
            assert_eq!(flag.map(|rest| rest.lines().next()), None, "{path:?}");
            let is_banned = |word: &&str| text.contains(word) && !path.ends_with("files.rs");
            assert_eq!(["fs::", "thread::", "std::time::Instant"].into_iter().find(is_banned), None, "{path:?}");
        }
    }
    Ok(())
}
