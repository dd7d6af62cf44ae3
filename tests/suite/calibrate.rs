//! Measurements made up from known values, which the fit has to find again.

use std::fs;

use serde_json::json;
use tipover::{
    Error, Model, Seconds,
    calibrate::{Calibrate, Calibration},
};

use crate::common::{assert_near, base};

fn fit(data: &str) -> Result<(Calibration, Model), Error> {
    let [model, file] = [base("web.load=10/s")?.to_ron(), data.to_owned()].map(|text| {
        let file = tempfile::NamedTempFile::new().expect("a file");
        fs::write(&file, text).expect("room");
        file
    });
    let found = Calibrate::new().run(model.path(), file.path())?;
    Model::from_ron(found.to_ron()).map(|model| (found, model))
}

fn millis(model: &Model, path: &str) -> Result<f64, Error> {
    Ok(model.get(path)?.parse::<Seconds>()?.as_secs() * 1e3)
}

/// The quantiles of an exponential time of 30 ms, in an order that has no runs.
fn samples() -> impl Iterator<Item = f64> {
    (0..2000).map(|index| -30.0 * (1.0 - (f64::from(index * 761 % 2000) + 0.5) / 2000.0).ln())
}

#[test]
fn samples_give_the_same_work_however_they_were_saved() -> Result<(), Error> {
    let rows =
        |row: fn(usize, f64) -> String| samples().enumerate().map(|(index, time)| row(index, time)).collect::<String>();
    let files = [
        format!("latency_ms\n{}", rows(|_, time| format!("{time:.2}\n"))),
        format!(
            "\u{feff}Run of 3 May\r\n\r\nid;Dauer (ms)\r\n{}",
            rows(|index, time| format!("{index};{time:.2}\r\n;\r\n").replace('.', ","))
        ),
        format!("ms\n{}", rows(|_, time| format!("{time:.2}\n").replace('.', ","))),
        format!("path,status,duration_seconds\n{}", rows(|_, time| format!("/a,200,{}\n", time / 1e3))),
        rows(|_, time| format!("{time:.2} ms\n")),
    ];
    for file in files {
        let (found, model) = fit(&file)?;
        assert!(found.headline().contains("exponential") && found.warnings().is_empty(), "{found:?}");
        assert_near(millis(&model, "services.db.work")?, 30.0, 0.01);
        assert_eq!(found.ranges().count(), 1);
    }
    assert!(fit("latency\n12\n15\n").is_err_and(|error| error.option() == Some("unit")));
    assert!(fit("ms\n12\nslow\n").is_err_and(|error| error.location().is_some_and(|at| at.line() == 3)));
    Ok(())
}

#[test]
fn percentiles_and_a_histogram_give_their_distribution() -> Result<(), Error> {
    for file in ["p50 (ms),p99 (ms)\n15,80\n", "percentile,ms\n50,15\n99,80\n", "p50,15ms\np99,80ms\n"] {
        let model = fit(file)?.1;
        assert_eq!([millis(&model, "services.db.work.p50")?, millis(&model, "services.db.work.p99")?], [15.0, 80.0]);
    }
    let bucket = |bound: f64| {
        format!(
            "wait_seconds_bucket{{code=\"200\",le=\"{bound}\"}} {}\n",
            (1e4 * (1.0 - (-bound / 0.03).exp())).round()
        )
    };
    let buckets: String = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25].map(bucket).concat();
    let model = fit(&format!(
        "# TYPE wait_seconds histogram\n{buckets}wait_seconds_bucket{{le=\"+Inf\"}} 10000\nwait_seconds_sum 300\nwait_seconds_summary_sum 9000\n"
    ))?
    .1;
    assert_near(millis(&model, "services.db.work")?, 30.0, 0.01);
    Ok(())
}

#[test]
fn latencies_that_come_in_runs_are_suspected_of_queueing() -> Result<(), Error> {
    let swelling: String = (0..500).map(|index| format!("{}\n", 20 + index % 100)).collect();
    assert!(fit(&format!("ms\n{swelling}"))?.0.warnings().iter().any(|warning| warning.contains("queueing")));
    Ok(())
}

#[test]
fn a_load_test_gives_the_law_or_the_pool_that_made_it() -> Result<(), Error> {
    let table = |throughput: fn(f64) -> f64| {
        [1, 2, 4, 8, 16, 32, 64].map(|n| format!("{n},{:.1}\n", throughput(f64::from(n)))).concat()
    };
    let (found, model) =
        fit(&format!("threads,req/s\n{}", table(|n| 100.0 * n / (1.0 + (n - 1.0) * (0.02 + 0.002 * n)))))?;
    // √(0.98 ÷ 0.002) = 22.
    assert!(found.headline().starts_with("It does most with 22 at once"), "{found:?}");
    assert_eq!(
        [model.get("services.db.slowdown.contention")?, model.get("services.db.slowdown.coherency")?],
        ["2%", "0.2%"]
    );
    let model = fit(&format!("concurrency,throughput\n{}", table(|n| 100.0 * n.min(12.0))))?.1;
    assert_eq!((model.get("services.db.workers")?.as_str(), millis(&model, "services.db.work")?), ("12", 10.0));
    Ok(())
}

/// A span's service, the place of its parent in the trace, its kind, its milliseconds, and any name and `key=value` attributes.
type Span = (&'static str, Option<usize>, u8, [u64; 2], &'static str);

const REQUEST: Span = ("api", None, 2, [0, 50], "");

/// 40 traces, one every 100 ms, that take turns among these.
fn traces(kinds: &[&[Span]]) -> String {
    let attribute = |(key, value)| json!({ "key": key, "value": { "stringValue": value } });
    let line = |index: usize, id: usize, &(service, parent, kind, times, attributes): &Span| {
        let [from, to] = times.map(|millis| ((index as u64 * 100 + millis) * 1_000_000).to_string());
        let name = attributes.split(' ').find(|word| !word.contains('=')).unwrap_or_default();
        let attributes = Vec::from_iter(attributes.split(' ').filter_map(|word| word.split_once('=')).map(attribute));
        let span = json!({ "traceId": index.to_string(), "spanId": id.to_string(), "parentSpanId": parent.map(|id| id.to_string()),
            "name": name, "kind": kind, "startTimeUnixNano": from, "endTimeUnixNano": to, "attributes": attributes });
        let resource = json!({ "attributes": [attribute(("service.name", service))] });
        json!({ "resourceSpans": [{ "resource": resource, "scopeSpans": [{ "spans": [span] }] }] }).to_string() + "\n"
    };
    let trace =
        |index: usize| kinds[index % kinds.len()].iter().enumerate().map(move |(id, span)| line(index, id, span));
    (0..40).flat_map(trace).collect()
}

#[test]
fn traces_give_the_load_the_own_work_and_the_calls() -> Result<(), Error> {
    let call = |times, attributes| -> Span { ("api", Some(0), 3, times, attributes) };
    let (first, second) = (call([5, 15], "peer.service=db"), call([15, 25], "peer.service=db"));
    let cases: [(&[&[Span]], &str); 10] = [
        (
            &[&[
                REQUEST,
                ("api", Some(0), 1, [5, 25], "Sent.Db.Get"),
                ("api", Some(1), 1, [5, 15], "Attempt.Db.Get previous-rpc-attempts=0"),
                ("api", Some(1), 1, [15, 25], "Attempt.Db.Get previous-rpc-attempts=1"),
                ("db", Some(2), 1, [5, 15], "Recv.Db.Get"),
                ("db", Some(3), 1, [15, 25], "Recv.Db.Get"),
            ]],
            "db.count=1 ",
        ),
        (
            &[&[("api", None, 2, [0, 40], ""), first], &[REQUEST, first, second]],
            r#"api.work=Fixed("30ms")|db.work=Fixed("10ms")|db.count=1.5|api".load=10/s|!parallel"#,
        ),
        (
            &[&[REQUEST, first, call([35, 45], "peer.service=db http.request.resend_count=1")]],
            r#"api.work=Fixed("10ms")|db.count=1 "#,
        ),
        (&[&[REQUEST, first, call([15, 25], "peer.service=db previous-rpc-attempts=1")]], "db.count=1 "),
        (&[&[REQUEST, first, first, first]], r#"api.work=Fixed("40ms")|db.count=3|db.parallel=true"#),
        (&[&[REQUEST, first, call([6, 14], "net.peer.name=tax")]], "at the same time, to db, tax"),
        (&[&[REQUEST, call([5, 15], "server.address=proxy service.peer.name=tax")]], "calls.tax.count=1|!proxy"),
        (
            &[&[
                REQUEST,
                call([0, 2], "db.system=redis server.address=a"),
                call([5, 15], "db.system=redis server.address=b"),
            ]],
            r#""redis a".work=Fixed("2ms")|"redis b".work=Fixed("10ms")"#,
        ),
        (
            &[&[REQUEST, ("api", Some(0), 4, [5, 6], ""), ("mail", Some(1), 5, [10, 90], "")]],
            r#"api.work=Fixed("50ms")|mail.work=Fixed("80ms")|mail".load=10/s|!calls.mail"#,
        ),
        (
            &[&[REQUEST], &[("api", None, 1, [0, 90], ""), first]],
            r#"api.work=Fixed("50ms")|api".load=5/s|web.load=5/s|background"#,
        ),
    ];
    for (kinds, words) in cases {
        let found = fit(&traces(kinds))?.0;
        let said = String::from_iter(found.settings().iter().map(|setting| format!("{setting} ")))
            + &found.warnings().join(" ");
        for word in words.split('|') {
            assert_eq!(said.contains(word.trim_start_matches('!')), !word.starts_with('!'), "{word} in {said}");
        }
    }
    Ok(())
}

#[test]
fn a_service_s_clients_share_its_traced_load() -> Result<(), Error> {
    let model = r#"(services: {"api": (workers: 9, work: Fixed("1ms"))}, clients: {
        "web": (load: Poisson("30/s"), call: (to: "api")), "app": (load: Paced("20/s"), call: (to: "api"))})"#;
    let files = tipover::Files::in_memory([("model.ron", model.to_owned()), ("traces", traces(&[&[REQUEST]]))]);
    let found = Calibrate::new().run_in(&files, "model.ron".as_ref(), "traces".as_ref())?;
    let model = Model::from_ron(found.to_ron())?;
    assert_eq!([model.get("clients.web.load")?, model.get("clients.app.load")?], ["6/s", "4/s"]);
    assert!(found.warnings().iter().any(|warning| warning.contains("app becomes Poisson")));
    Ok(())
}

#[test]
fn the_column_of_latencies_is_found_or_asked_for() -> Result<(), Error> {
    let rows = |row: fn(f64) -> String| String::from_iter(samples().map(|sample| row(sample) + "\n"));
    let plain = rows(|sample| sample.to_string());
    let clear = [
        format!("latency_ms\nN/A\n{plain}"),
        format!("response_code,time_ms\n{}", rows(|sample| format!("200,{sample}"))),
        format!(
            "timestamp_ms,elapsed_ms,response_size\n1700000000000,N/A,9\n{}",
            rows(|sample| format!("1700000000000,{sample},9"))
        ),
    ];
    for text in clear {
        assert_near(millis(&fit(&text)?.1, "services.db.work")?, 30.0, 0.01);
    }
    let two = fit(&format!("queue_ms,latency_ms\n{}", rows(|sample| format!("1,{sample}"))));
    assert!(
        two.is_err_and(|error| error.option() == Some("column") && error.message().ends_with("queue_ms, latency_ms"))
    );
    for cumulative in ["le_ms,count", "ms,cumulative count"] {
        let rows = "10,100\n25,500\n50,900\n100,990\n250,1000\n+Inf,1000\n";
        assert!(fit(&format!("{cumulative}\n{rows}"))?.0.quality().contains("1000 samples"));
    }
    assert!(
        fit("ms,count\n10,100\n25,500\n50,900\n100,990\n").is_err_and(|error| error.message().contains("never fall"))
    );
    for spoilt in
        ["ms,count\n10,#REF!\n20,3\n", "ms,count\nabout 10,6\n20,3\n", "le_ms,n\n10,6\n20,9\n", "ms\n１０\n20\n"]
    {
        assert!(fit(spoilt).is_err(), "{spoilt}");
    }
    assert!(fit("ms,count,percent\n10,600,60\n20,300,30\n40,100,10\n")?.0.quality().contains("1000 samples"));
    assert_near(millis(&fit("db_p50_ms,db_p99_ms\n10,90\n")?.1, "services.db.work.p99")?, 90.0, 0.01);
    assert!(fit("db_p99_ms\n90\n91\n").is_err() && fit("a_p50_ms,b_p50_ms\n10,90\n").is_err());
    Ok(())
}

#[test]
fn histograms_with_different_buckets_are_added_only_where_they_agree() -> Result<(), Error> {
    let series = |pod: &str, bounds: &[f64]| {
        let line = |bound: &f64| {
            format!(
                "a_seconds_bucket{{pod=\"{pod}\",le=\"{bound}\"}} {}\n",
                (1e4 * (1.0 - (-bound / 0.03).exp())).round()
            )
        };
        String::from_iter(bounds.iter().chain(&[f64::INFINITY]).map(line)).replace("inf", "+Inf")
    };
    let usual = series("a", &[0.005, 0.01, 0.025, 0.05, 0.1]);
    let finer = series("b", &[0.005, 0.007, 0.01, 0.025, 0.04, 0.05, 0.1]);
    assert_near(millis(&fit(&(usual.clone() + &finer))?.1, "services.db.work")?, 30.0, 0.03);
    assert!(fit(&(usual + &series("c", &[0.004, 0.016, 0.064]))).is_err_and(|error| error.option() == Some("column")));
    Ok(())
}

#[test]
fn a_fit_changes_its_values_and_keeps_every_comment() -> Result<(), Error> {
    let model = "// Top.\n(\n  services: {\n    // The store.\n    \"db\": (workers: 9, /* slow? */ work: Fixed(\"1ms\"), instances: 1), // Beside.\n  },\n  \
        clients: {\"web\": (load: Poisson(\"9 rps\"), call: (to: \"db\"))},\n)\n";
    let files = tipover::Files::in_memory([("m.ron", model), ("d.csv", "ms\n7\n7\n7\n7\n")]);
    let found = Calibrate::new().run_in(&files, "m.ron".as_ref(), "d.csv".as_ref())?;
    assert!(found.to_ron().starts_with(model.replace("1ms", "7ms").trim_end_matches(")\n")), "{}", found.to_ron());
    Ok(())
}
