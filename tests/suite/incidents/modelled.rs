//! Metrics set against a model: an incident that is replayed, and numbers that are taken from a Prometheus.

use std::path::Path;

use tipover::{Error, Files, Model, diagnose::Diagnose};

use super::{START, STUCK, csv};
use crate::common::one_service;

#[test]
fn a_model_follows_an_incident_only_with_its_retries_and_its_capacity() -> Result<(), Error> {
    // 150/s of capacity, asked for 100/s three times over.
    let text = one_service(
        r#"workers: 3, work: Fixed("20ms"), queue: (limit: 1000)"#,
        r#"Poisson("10/s")"#,
        r#"timeout: "1s", retry: (attempts: 3, on: [Timeout, Rejected], backoff: (base: "100ms"))"#,
    );
    let history = csv(&[STUCK]);
    let files = Files::in_memory([("a.csv", history.as_str())]);
    let cases = [
        ("services.db.workers=3", true),
        ("clients.web.call.retry.attempts=1", false),
        ("services.db.workers=9", false),
    ];
    for (setting, follows) in cases {
        let found = Diagnose::new().replay_in(&Model::from_ron(&text)?.with([setting])?, &files, &["a.csv"])?;
        assert_eq!(found.follows(), follows, "{setting}: {}", found.headline());
    }
    Ok(())
}

#[test]
fn the_peak_load_the_instances_and_the_cpu_end_their_guesses() -> Result<(), Error> {
    let text = r#"(
        services: {"api": (workers: 50, work: Fixed("20ms"))},
        clients: {"users": (load: Poisson("1/s"), call: (to: "api"))},
        assumed: {"services.api.slowdown.cores": "none in 2..2", "clients.users.load": "1/s in 1/s..100/s"},
    )"#;
    // At the peak, 400/s take 2 cores: 5 ms each, a quarter of the work. With 12 cores it is 30 ms.
    for (cores, expected) in [(2.0, ["work=20ms", "slowdown.cores=8"]), (12.0, ["work=30ms", "slowdown.cores=2"])] {
        let post = |_: &str, form: &[(&str, String)]| {
            let query = form.iter().find(|(key, _)| *key == "query").map_or("", |(_, query)| query);
            let (labels, [calm, peak]) = match query {
                _ if query.starts_with("count by (__name__)") => (r#""__name__":"http_requests_total""#, [1.0; 2]),
                _ if query.contains("rate(container_cpu") => ("", [1.5, cores]),
                _ if query.contains("container_cpu") => ("", [1.0, 3.0]),
                _ => (r#""job":"api","code":"200""#, [100.0, 400.0]),
            };
            let points = format!(r#"[{START},"{calm}"],[{},"{peak}"]"#, START + 60);
            Ok(format!(
                r#"{{"data":{{"resultType":"matrix","result":[{{"metric":{{{labels}}},"values":[{points}]}}]}}}}"#
            ))
        };
        let observed = Diagnose::new().observe(&Model::from_ron(text)?, &post, START as i64, START as i64 + 60)?;
        let written = observed.written_into(&Files::in_memory([("m.ron", text)]), Path::new("m.ron"))?;
        let model = Model::from_ron(&written)?;
        let of_the_service =
            expected.into_iter().chain(["instances=3"]).map(|setting| format!("services.api.{setting}"));
        let wanted = model.with(of_the_service.chain(["clients.users.load=400/s".to_owned()]))?;
        assert_eq!(model.to_ron(), wanted.to_ron());
        assert!(!written.contains(" in "), "{written}");
    }
    Ok(())
}
