//! `diagnose`, on rates that are written by hand.

mod alerts;
mod counters;
mod modelled;
mod tables;

use tipover::{
    Error, Files, Model,
    check::Verdict,
    diagnose::{Diagnose, Diagnosis, Signal, State},
};

use crate::common::{assert_near, solve};

/// Requests, attempts, successes and completions a second.
type Rates = [f64; 4];

const USUAL: Rates = [100.0; 4];
const STUCK: Rates = [100.0, 300.0, 0.0, 150.0];
const START: usize = 1_772_416_800;

/// Ten minutes of a normal day, and ten of each of these, in rows of 30 s.
fn rows(later: &[Rates]) -> Vec<(usize, Rates)> {
    [&[USUAL], later]
        .concat()
        .iter()
        .flat_map(|&rates| [rates; 20])
        .enumerate()
        .map(|(row, rates)| (START + 30 * row, rates))
        .collect()
}

fn csv(later: &[Rates]) -> String {
    let line = |(time, [a, b, c, d]): (usize, Rates)| format!("{time},{a},{b},{c},{d}\n");
    "time,requests,attempts,succeeded,completed\n".to_owned() + &String::from_iter(rows(later).into_iter().map(line))
}

fn diagnose(options: &Diagnose, files: &[(&str, &str)]) -> Result<Diagnosis, Error> {
    options.run_in(&Files::in_memory(files.iter().copied()), &Vec::from_iter(files.iter().map(|file| file.0)))
}

fn of(text: &str) -> Result<Diagnosis, Error> {
    diagnose(&Diagnose::new(), &[("a.csv", text)])
}

#[track_caller]
fn assert_stuck(found: &Diagnosis) {
    assert_eq!(found.state(), State::Metastable, "{}", found.headline());
    // 150/s over three attempts.
    assert_near(found.exit_load().map_or(0.0, |load| load.as_per_second()), 50.0, 1e-6);
}

#[test]
fn each_state_is_told_from_the_last_part_of_the_data() -> Result<(), Error> {
    let (spike, slow) = ([400.0, 1200.0, 0.0, 150.0], [100.0, 300.0, 0.0, 40.0]);
    let cases: [(&[Rates], State); 8] = [
        (&[STUCK, USUAL], State::Healthy),
        (&[[300.0; 4]], State::Healthy),
        (&[spike], State::Overloaded),
        (&[slow], State::Impaired),
        (&[[100.0, 250.0, 30.0, 250.0]], State::Impaired),
        (&[spike, STUCK], State::Metastable),
        (&[slow, STUCK], State::Metastable),
        // It is working off a backlog.
        (&[STUCK, [30.0, 90.0, 0.0, 150.0]], State::Unknown),
    ];
    for (later, state) in cases {
        assert_eq!(of(&csv(later))?.state(), state, "{later:?}");
    }
    let found = of(&csv(&[slow, STUCK]))?;
    assert_stuck(&found);
    assert_eq!(found.since(), Some("2026-03-02T02:10:00Z"));
    Ok(())
}

#[test]
fn silence_flapping_and_a_lost_load_are_not_passed_over() -> Result<(), Error> {
    let beside_a_calm_one = |later: &[Rates]| {
        let named = |text: String, name: &str| text.replace('\n', &format!(",{name}\n"));
        let calm = named(csv(&vec![USUAL; later.len()]), "api").replacen("api", "service", 1);
        of(&(calm + named(csv(later), "db").split_once('\n').unwrap_or_default().1))
    };
    let cases: [(&[Rates], State, &str); 5] = [
        (&[[0.0; 4]], State::Unknown, "no requests for db"),
        (&[[0.0, 300.0, 0.0, 0.0]], State::Unknown, "no requests for db"),
        (&[STUCK, USUAL, STUCK, USUAL], State::Healthy, "db has failed 2 times"),
        (&[[10.0; 4]], State::Healthy, "db gets only 10% of the load"),
        (&[[200.0; 4], STUCK], State::Metastable, "used to complete 200/s"),
    ];
    for (later, state, words) in cases {
        let found = beside_a_calm_one(later)?;
        assert!(found.state() == state && found.headline().contains(words), "{}", found.headline());
    }
    Ok(())
}

#[test]
fn without_a_series_it_is_unknown_and_names_it() -> Result<(), Error> {
    for signal in [Signal::Requests, Signal::Attempts, Signal::Succeeded, Signal::Completed] {
        let found = of(&csv(&[STUCK]).replace(&signal.to_string(), "other"))?;
        assert_eq!((found.state(), found.missing()), (State::Unknown, Some(signal)));
    }
    let only_trouble = "time,requests,attempts,succeeded,completed\n0,100,300,0,60\n30,100,300,0,60\n";
    assert!(of(only_trouble)?.headline().contains("from before the trouble"));
    Ok(())
}

#[test]
fn a_file_as_grafana_or_a_spreadsheet_saves_it_reads_the_same() -> Result<(), Error> {
    let written = |heading: &str, line: &dyn Fn(usize, Rates) -> String| {
        heading.to_owned()
            + &String::from_iter(rows(&[STUCK]).into_iter().map(|(time, rates)| line(time - START, rates)))
    };
    let clock = |time: usize| format!("02:{:02}:{:02}", time / 60, time % 60);
    let heading = "\u{feff}sep=,\r\n\"Time\",\"Requests\",\"Attempts\",\"Succeeded\",\"Completed\"\r\n";
    let grafana = written(heading, &|time, [a, b, c, d]| {
        let c = if time == 900 { f64::NAN } else { c };
        format!("2026-03-02 {},{a} req/s,{} K req/s,{c},{d} req/s\r\n", clock(time), b / 1e3)
    });
    let german = written("Zeit;requests;retries;succeeded;completed\n", &|time, [a, b, c, d]| {
        format!("02.03.2026 {};{a},0;{},0;{c};{d}\n", clock(time), b - a)
    });
    // The process restarts at 300 s.
    let total = |time: usize, [usual, now]: [f64; 2]| {
        if time < 300 {
            1e6 + usual * time as f64
        } else {
            usual * (time.min(570) - 270) as f64 + now * time.saturating_sub(570) as f64
        }
    };
    let counters = written("time,requests,attempts,succeeded,completed\n", &|time, rates| {
        format!("{time},{}\n", rates.map(|now| total(time, [100.0, now]).to_string()).join(","))
    });
    let with_units = csv(&[STUCK]).replacen('\n', "\nUTC,1/s,1/s,1/s,1/s\n", 1);
    let quoted = csv(&[STUCK]).replace(",150\n", ",\"150,0\"\n");
    let grouped = |last: &str| csv(&[STUCK]).replace(',', ";").replace(";300;0;150", &format!(";1.200;0;{last}"));
    assert!(of(&grouped("600")).is_err_and(|error| error.message().contains("thousands or a fraction")));
    for text in [grafana, german, counters, with_units, quoted, grouped("600,0")] {
        assert_stuck(&of(&text)?);
    }
    let mapped = [(Signal::Requests, "A"), (Signal::Attempts, "B"), (Signal::Succeeded, "C"), (Signal::Completed, "D")];
    let (options, lettered) = (
        mapped.into_iter().fold(Diagnose::new(), |all, mapping| all.signal(mapping.0, mapping.1)),
        csv(&[STUCK]).replace("requests,attempts,succeeded,completed", "A,B,C,D"),
    );
    assert_stuck(&diagnose(&options, &[("a.csv", &lettered)])?);
    assert!(of(&lettered).is_err_and(|error| error.message().contains("A, B, C, D")));
    assert_eq!(
        of(&csv(&[STUCK]).replacen(",300,", ",lots,", 1)).err().and_then(|error| error.location().map(|at| at.line())),
        Some(22)
    );
    Ok(())
}

#[test]
fn two_scrapes_of_each_family_give_its_rates() -> Result<(), Error> {
    // Each with its rise a second.
    let server = "http_server_requests_seconds_count{application=\"api\",status=\"200\",} 150\nhttp_server_requests_seconds_count{application=\"api\",status=\"502\",} 99";
    let callers = [
        "envoy_cluster_upstream_rq_total{envoy_cluster_name=\"api\"} 300\nenvoy_cluster_upstream_rq_retry{envoy_cluster_name=\"api\"} 200\n\
        envoy_cluster_upstream_rq_xx{envoy_cluster_name=\"api\",envoy_response_code_class=\"2\"} 0\nenvoy_cluster_upstream_rq_xx{envoy_cluster_name=\"api\",envoy_response_code_class=\"5\"} 100",
        "istio_requests_total{reporter=\"source\",destination_service_name=\"api\",response_code=\"504\"} 100\n\
        istio_requests_total{reporter=\"source\",destination_service_name=\"api\",response_code=\"200\"} 0\nistio_requests_total{reporter=\"destination\",destination_service_name=\"api\",response_code=\"0\"} 300",
        "haproxy_backend_sessions_total{proxy=\"api\"} 100\nhaproxy_backend_retry_warnings_total{proxy=\"api\"} 150\nhaproxy_backend_redispatch_warnings_total{proxy=\"api\"} 50\n\
        haproxy_backend_http_responses_total{proxy=\"api\",code=\"2xx\"} 0",
        // As HAProxy 2.6 counts two retries of each request.
        "haproxy_backend_sessions_total{proxy=\"api\"} 100\nhaproxy_backend_retry_warnings_total{proxy=\"api\"} 400\nhaproxy_server_sessions_total{proxy=\"api\",server=\"a\"} 300\n\
        haproxy_backend_http_responses_total{proxy=\"api\",code=\"2xx\"} 0",
        "route_request_total{direction=\"outbound\",dst=\"api.shop.svc.cluster.local:80\"} 100\nroute_actual_request_total{direction=\"outbound\",dst=\"api.shop.svc.cluster.local:80\"} 300\n\
        route_response_total{direction=\"outbound\",dst=\"api.shop.svc.cluster.local:80\",classification=\"success\"} 0",
        "grpc_client_call_duration_seconds_count{grpc_target=\"dns:///api:80\",grpc_status=\"DEADLINE_EXCEEDED\"} 100\n\
        grpc_client_call_duration_seconds_count{grpc_target=\"dns:///api:80\",grpc_status=\"OK\"} 0\ngrpc_client_attempt_started_total{grpc_target=\"dns:///api:80\"} 300",
    ];
    let after = |text: &str, seconds: u32| {
        String::from_iter(
            text.lines()
                .filter_map(|line| line.rsplit_once(' '))
                .map(|(name, rate)| format!("{name} {}\n", 5000 + seconds * rate.parse::<u32>().unwrap_or(0))),
        )
    };
    let apart = Diagnose::new().apart("60s".parse()?);
    for caller in callers {
        let [a, b, c, d] =
            [(caller, 0), (server, 0), (caller, 60), (server, 60)].map(|(text, seconds)| after(text, seconds));
        assert_stuck(&diagnose(&apart, &[("a", &a), ("b", &b), ("c", &c), ("d", &d)])?);
        assert_eq!(diagnose(&apart, &[("a", &a), ("c", &c)])?.missing(), Some(Signal::Completed));
        assert_eq!(
            diagnose(&Diagnose::new(), &[("a", &a), ("c", &c)])
                .err()
                .and_then(|error| error.option().map(str::to_owned))
                .as_deref(),
            Some("apart")
        );
    }
    // A server that answers callers who have left sees nothing wrong.
    assert_eq!(diagnose(&apart, &[("b", &after(server, 0)), ("d", &after(server, 60))])?.state(), State::Unknown);
    Ok(())
}

/// In place of one of the four rates: the requests that do not succeed.
const FAILURES: usize = 4;

fn matrix(series: &[(&str, &[Rates], usize)]) -> String {
    let one = |&(labels, later, signal): &(&str, &[Rates], usize)| {
        let rate = |rates: &Rates| if signal == FAILURES { rates[0] - rates[2] } else { rates[signal] };
        let points = Vec::from_iter(rows(later).iter().map(|(time, rates)| format!(r#"[{time},"{}"]"#, rate(rates))));
        format!(r#"{{"metric":{{{labels}}},"values":[{}]}}"#, points.join(","))
    };
    format!(
        r#"{{"status":"success","warnings":["partial"],"data":{{"resultType":"matrix","result":[{}]}}}}"#,
        Vec::from_iter(series.iter().map(one)).join(",")
    )
}

#[test]
fn the_bottom_of_a_cascade_is_named_and_those_above_only_suffer() -> Result<(), Error> {
    // api holds its workers while it waits, and so completes less.
    let (api, db): (&[Rates], &[Rates]) = (&[[100.0, 200.0, 0.0, 30.0]], &[STUCK]);
    let post = |endpoint: &str, form: &[(&str, String)]| {
        let query = &form[form.len() - 1].1;
        let istio = |service: &str, caller: &str, reporter: &str, code: u16| {
            format!(
                r#""destination_service_name":"{service}","source_canonical_service":"{caller}","reporter":"{reporter}","response_code":"{code}""#
            )
        };
        let calls = [("api", "web", api), ("db", "api", db)].map(|(service, caller, later)| {
            [
                (istio(service, caller, "source", 200), later, 2),
                (istio(service, caller, "source", 504), later, FAILURES),
                (istio(service, caller, "destination", 0), later, 1),
            ]
        });
        let names = [r#""__name__":"istio_requests_total""#, r#""__name__":"http_server_requests_seconds_count""#];
        Ok(if endpoint == "query" {
            matrix(&[])
        } else if query.starts_with("count by") {
            matrix(&names.map(|name| (name, &[][..], 0)))
        } else if query.contains("istio") {
            matrix(&Vec::from_iter(
                calls.iter().flatten().map(|(labels, later, rate)| (labels.as_str(), *later, *rate)),
            ))
        } else {
            matrix(&[(r#""job":"api""#, api, 3), (r#""job":"db""#, db, 3)])
        })
    };
    let end = START as i64 + 1170;
    let found = Diagnose::new().run_live(&post, end - 1200, end)?;
    assert_stuck(&found);
    assert_eq!(
        Vec::from_iter(found.services().iter().map(|service| (service.service(), service.only_suffers()))),
        [("db", false), ("api", true)]
    );
    assert!(
        found.warnings().contains(&"Prometheus warns: partial".to_owned()) && found.alert_rules().contains("> 50\n"),
        "{found:#?}"
    );
    assert_eq!(Diagnose::new().run_live(&post, end - 1200, end + 900)?.state(), State::Unknown);
    let refusing = |_: &str, _: &[(&str, String)]| {
        Ok(r#"{"status":"error","errorType":"timeout","error":"query timed out"}"#.to_owned())
    };
    assert!(
        Diagnose::new()
            .run_live(&refusing, 0, 60)
            .is_err_and(|error| error.message().contains("query timed out; ask for a shorter time"))
    );

    let saved = [0, 1, 2, 3].map(|signal| matrix(&[("", db, signal)]));
    let names = ["requests.json", "attempts.json", "succeeded.json", "completed.json"];
    assert_stuck(&diagnose(
        &Diagnose::new(),
        &Vec::from_iter(names.into_iter().zip(saved.iter().map(String::as_str))),
    )?);
    Ok(())
}

#[test]
fn the_fitted_model_has_the_exit_load_that_was_seen() -> Result<(), Error> {
    for attempts in [300.0, 170.0] {
        let report = solve(&Model::from_ron(&of(&csv(&[[100.0, attempts, 0.0, 150.0]]))?.to_ron()?)?);
        assert_eq!(report.verdict(), Verdict::Vulnerable);
        assert_near(report.exit().map_or(0.0, |exit| exit.load().as_per_second()), 150.0 * 100.0 / attempts, 0.1);
    }
    Ok(())
}
