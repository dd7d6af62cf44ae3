//! The jobs behind the playground's page. `web/run test` drives the page itself.

use serde_json::{Value, json};
use tipover::{Error, Model, Seconds, sim::Simulation};

use crate::common::{assert_near, base, piped};

/// Every message of a job.
fn job(request: &Value) -> Vec<Value> {
    piped("playground", request.to_string()).out.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

fn result(request: &Value) -> Value {
    job(request).pop().unwrap_or_default()["done"].take()
}

fn assert_the_plotted_bad_state_is_the_played_one(file: &str) {
    let messages = job(&json!({"job": "check", "file": file}));
    let report = messages.iter().find_map(|message| message.pointer("/step/checked/report")).expect(file);
    let curve = messages.last().and_then(|last| last["done"].as_array()).expect(file);
    let here = curve.iter().find(|point| point["scale"] == 1.0).expect(file);
    let Some(plotted) = here["less_tipped_per_s"].as_f64().or(here["tipped_per_s"].as_f64()) else {
        return assert_eq!(report["verdict"], "stable", "{file}");
    };
    let scenario = json!({"witness": report["witness"]["scenario"]});
    let played = result(&json!({"job": "play", "file": file, "scenario": scenario, "sheds": []}));
    let frames = played["frames"].as_array().expect(file);
    let last = &frames[frames.len() * 3 / 4..];
    let goodput = last.iter().filter_map(|frame| frame["succeeded"].as_f64()).sum::<f64>() / last.len() as f64;
    let load = report["load_per_s"].as_f64().expect(file);
    assert!((goodput - plotted).abs() <= 0.1 * load, "{file}: {plotted} is plotted, and {goodput} played");
}

#[test]
fn the_plot_follows_the_witness_where_the_solver_is_too_hopeful_or_sinks_deeper() {
    assert_the_plotted_bad_state_is_the_played_one("models/network-queue.ron");
    assert_the_plotted_bad_state_is_the_played_one("models/cold-cache.ron");
}

#[test]
#[ignore = "takes a few minutes"]
fn measure_the_plotted_bad_state_of_every_gallery_model() -> std::io::Result<()> {
    for entry in std::fs::read_dir("models")? {
        assert_the_plotted_bad_state_is_the_played_one(&entry?.path().to_string_lossy());
    }
    Ok(())
}

#[test]
fn a_run_with_one_more_move_is_the_same_up_to_that_move() {
    let frames = |sheds: Value, fix: Value| {
        let request =
            json!({"job": "play", "file": "models/retry-storm.ron", "scenario": "first", "sheds": sheds, "fix": fix});
        result(&request)["frames"].as_array().cloned().unwrap_or_default()
    };
    let plain = frames(json!([]), Value::Null);
    let at = &plain[79]["time"];
    let shed = frames(json!([{"at": at, "admit": 0.1}]), Value::Null);
    let fixed = frames(json!([]), json!({"at": at, "settings": ["services.*.queue.limit=20"]}));
    assert_eq!(plain[119]["succeeded"], 0.0);
    for moved in [shed, fixed] {
        assert_eq!((&moved[..80], moved.len()), (&plain[..80], 200));
        assert!(moved[199]["succeeded"].as_f64() > Some(0.0));
    }
}

/// The successes a second at the end, after a collapse at 5 s and a reload at 30 s.
fn goodput_after_reloading(model: &Model, settings: &[&str]) -> Result<Option<f64>, Error> {
    let changed = model.with(settings)?;
    let Some(simulation) = Simulation::new(model).reload(Seconds::from_secs(30.0)?, &changed) else { return Ok(None) };
    let run = simulation.interval(Seconds::from_secs(10.0)?).run()?;
    assert_eq!(run.timeline()[2].requests().succeeded(), 0);
    Ok(Some(run.timeline()[8].requests().succeeded() as f64 / 10.0))
}

#[test]
fn a_reload_ends_a_collapse_only_with_a_real_fix() -> Result<(), Error> {
    let model = base("")?
        .with([r#"scenarios.slow=(run: "90s", events: [Slow(service: "db", by: 10, at: "5s", lasts: "5s")])"#])?;
    let cures: [&[&str]; 6] = [
        &["clients.web.call.retry.attempts=1"],
        &["clients.web.call.retry.budget.ratio=10%"],
        &["clients.web.call.timeout=5s", "clients.web.call.retry.on=[Timeout]"],
        &["services.db.queue.limit=100"],
        &["services.db.workers=60"],
        &["services.db.instances=4"],
    ];
    for settings in cures {
        assert_near(goodput_after_reloading(&model, settings)?.unwrap_or_default(), 700.0, 0.05);
    }
    // 2,100 attempts a second still come, for a capacity of 1,000 or 1,500.
    for settings in ["clients.web.call.timeout=100ms", "services.db.workers=30"] {
        assert_eq!(goodput_after_reloading(&model, &[settings])?, Some(0.0), "{settings}");
    }
    assert_eq!(goodput_after_reloading(&model, &["services.db.work=5ms"])?, None);
    Ok(())
}

#[test]
fn an_answer_ends_a_guess_that_is_for_every_service_or_client() -> Result<(), Error> {
    let text = r#"(
        services: {"db": (workers: 20, work: Exponential("20ms"))},
        clients: {"web": (load: Poisson("200/s"), call: (to: "db", timeout: "1s"))},
        // Ours.
        assumed: {"clients.*.call.timeout": "1s in 1ms..9s", "services.*.queue.limit": "none in 0..none"},
    )"#;
    let files = tipover::Files::in_memory([("m.ron", text)]);
    for (path, value) in [("clients.web.call.timeout", Some("1s")), ("services.db.queue.limit", None)] {
        let answered = Model::answered(&files, "m.ron", path, value)?;
        let report = tipover::check(&Model::from_ron(&answered)?);
        assert!(
            answered.contains("// Ours.") && report.hangs_on().iter().all(|guess| guess.path() != path),
            "{answered}"
        );
    }
    Ok(())
}

#[test]
fn a_run_goes_on_until_a_shed_load_has_worked_off_the_backlog() -> std::io::Result<()> {
    // 500/s of capacity. A minute of 1,050 attempts a second leaves 33,000, which takes three minutes to clear at 315 a second.
    let model = crate::common::one_service(
        r#"workers: 10, work: Exponential("20ms")"#,
        r#"Poisson("350/s")"#,
        r#"timeout: "500ms", retry: (attempts: 3)"#,
    );
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, model)?;
    let scenario = json!({"witness": r#"(run: "60s", events: [Pause(service: "db", at: "1s", lasts: "2s")])"#});
    let played =
        result(&json!({"job": "play", "file": file.path(), "scenario": scenario, "sheds": [{"at": 60, "admit": 0.3}]}));
    assert!(played["frames"].as_array().and_then(|frames| frames.last()?["succeeded"].as_f64()) > Some(50.0));
    Ok(())
}

#[test]
fn a_callers_own_timeout_can_be_answered_under_a_meshs_policy() -> Result<(), Error> {
    let found = tipover::import::Import::new().run_in(&tipover::Files::disk(), &["docs/example/shop"], None)?;
    let text = found.model_text()?.as_bytes().to_vec();
    let files = tipover::Files::new(move |path| {
        if path.ends_with("m.ron") {
            Ok(Box::new(std::io::Cursor::new(text.clone())))
        } else {
            tipover::Files::disk().open(path)
        }
    });
    let files = files.listing(|path| tipover::Files::disk().list(path));
    let answered = Model::answered(&files, "m.ron", "services.web.calls.price.timeout", Some("80ms"))?;
    assert_eq!(Model::from_text(&answered, &files)?.get("services.web.calls.price.deadline")?, "80ms");
    Ok(())
}
