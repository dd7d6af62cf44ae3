//! Raw counters as Prometheus has them, in each family's own terms.

use tipover::{
    Error, Model,
    diagnose::{Diagnose, Diagnosis, Signal, State},
    recover::{Action, Recover},
};

use super::{START, assert_stuck, diagnose};
use crate::common::assert_near;

/// The seconds of a normal day, and of the trouble after it.
pub const CALM: usize = 600;
pub const TROUBLE: usize = 1200;

/// A series, written as `name label=value ...`, with its rise a second before the trouble and in it.
pub type Counter = (&'static str, f64, f64);

pub fn total(&(_, before, after): &Counter, time: usize) -> f64 {
    before * time.min(CALM) as f64 + after * time.saturating_sub(CALM) as f64
}

pub fn labels(&(series, ..): &Counter) -> Vec<(&'static str, &'static str)> {
    series.split_whitespace().map(|part| part.split_once('=').unwrap_or(("__name__", part))).collect()
}

/// A counter exists once it has counted. `stagger` is the seconds between the scrapes of one series and the next.
pub fn saved(counters: &[Counter], interval: usize, stagger: usize) -> String {
    let series = counters.iter().enumerate().map(|(place, counter)| {
        let times = (place * stagger % interval..=CALM + TROUBLE).step_by(interval);
        let values = times.filter(|&time| counter.1 > 0.0 || time > CALM);
        let values = Vec::from_iter(values.map(|time| (START + time, total(counter, time).to_string())));
        let metric =
            serde_json::Map::from_iter(labels(counter).into_iter().map(|(name, value)| (name.into(), value.into())));
        serde_json::json!({"metric": metric, "values": values})
    });
    serde_json::json!({"status": "success", "data": {"resultType": "matrix", "result": Vec::from_iter(series)}})
        .to_string()
}

fn of(counters: &[Counter]) -> Result<Diagnosis, Error> {
    diagnose(&Diagnose::new(), &[("raw.json", &saved(counters, 15, 0))])
}

/// The front makes two calls for each of its 50 requests a second, and nobody counts first attempts.
pub const DEFAULTS: [Counter; 9] = [
    ("http_server_request_duration_count job=front http_response_status_code=200 http_route=/buy", 50.0, 0.0),
    ("http_server_request_duration_count job=front http_response_status_code=504 http_route=/buy", 0.0, 50.0),
    ("http_server_request_duration_count job=front http_response_status_code=200 http_route=/healthz", 9.0, 9.0),
    ("http_client_request_duration_count job=front server_address=api http_response_status_code=200", 100.0, 0.0),
    ("http_client_request_duration_count job=front server_address=api error_type=timeout", 0.0, 300.0),
    ("flask_http_request_total job=api status=200 path=/stock", 100.0, 150.0),
    ("flask_http_request_total job=api status=200 path=/metrics", 30.0, 30.0),
    ("nginx_http_requests_total job=edge", 50.0, 50.0),
    ("envoy_cluster_upstream_rq_retry_success job=edge", 1.0, 1.0),
];

pub const ISTIO: [Counter; 4] = [
    (
        "istio_requests_total reporter=source source_workload=web destination_service_name=api response_code=200",
        100.0,
        0.0,
    ),
    (
        "istio_requests_total reporter=source source_workload=web destination_service_name=api response_code=504",
        0.0,
        100.0,
    ),
    (
        "istio_requests_total reporter=destination source_workload=web destination_service_name=api response_code=0",
        100.0,
        300.0,
    ),
    (
        "http_server_request_duration_seconds_count job=collector exported_job=shop/api http_response_status_code=200",
        100.0,
        150.0,
    ),
];

#[test]
fn first_attempts_are_inferred_from_the_callers_own_requests() -> Result<(), Error> {
    let found = of(&DEFAULTS)?;
    assert_stuck(&found);
    assert!(found.evidence().iter().any(|line| line.contains("times the 2 calls")), "{found:#?}");
    let parts = Vec::from_iter(found.services().iter().map(|affected| (affected.service(), affected.only_suffers())));
    assert_eq!(parts, [("api", false), ("front", true)]);

    // Twice the users, with the same three attempts.
    let mut busier = DEFAULTS;
    (busier[1].2, busier[4].2) = (100.0, 600.0);
    assert_eq!(of(&busier)?.state(), State::Overloaded);

    let found = of(&DEFAULTS[3..])?;
    assert_eq!(found.missing(), Some(Signal::Requests));
    assert!(found.advice()[0].contains("requests.json") && found.advice()[0].contains("sum(rate("), "{found:#?}");
    Ok(())
}

#[test]
fn scrapes_at_any_interval_and_at_different_moments_give_the_same_rates() -> Result<(), Error> {
    for (counters, interval, stagger) in [(&ISTIO[..], 60, 13), (&ISTIO, 5, 1), (&DEFAULTS, 30, 7)] {
        assert_stuck(&diagnose(&Diagnose::new(), &[("raw.json", &saved(counters, interval, stagger))])?);
    }
    Ok(())
}

#[test]
#[expect(clippy::too_many_lines, reason = "a table of cases")]
fn failures_that_a_family_books_elsewhere_are_no_pass() -> Result<(), Error> {
    let outages: [&[Counter]; 15] = [
        &[
            ("envoy_cluster_upstream_rq_total envoy_cluster_name=api", 100.0, 30.0),
            ("envoy_cluster_upstream_rq_pending_overflow envoy_cluster_name=api", 0.0, 70.0),
            ("envoy_cluster_upstream_rq_xx envoy_cluster_name=api envoy_response_code_class=2", 100.0, 30.0),
        ],
        &[
            ("envoy_cluster_upstream_rq_total envoy_cluster_name=api", 100.0, 30.0),
            ("envoy_cluster_upstream_rq_xx envoy_cluster_name=api envoy_response_code_class=2", 100.0, 30.0),
            ("envoy_cluster_upstream_rq_xx envoy_cluster_name=api envoy_response_code_class=5", 0.0, 70.0),
        ],
        &[
            ("envoy_cluster_upstream_rq_total envoy_cluster_name=api", 100.0, 100.0),
            ("envoy_cluster_upstream_rq envoy_cluster_name=api envoy_response_code=200", 100.0, 30.0),
            ("envoy_cluster_upstream_rq envoy_cluster_name=api envoy_response_code=429", 0.0, 70.0),
        ],
        &[
            ("haproxy_backend_sessions_total proxy=api", 100.0, 100.0),
            ("haproxy_backend_http_responses_total proxy=api code=2xx", 100.0, 30.0),
            ("haproxy_backend_http_responses_total proxy=api code=4xx", 0.0, 70.0),
        ],
        &[
            ("outbound_http_route_request_statuses_total parent_name=api deployment=web http_status=200", 100.0, 100.0),
            ("response_total direction=outbound dst_service=api deployment=web classification=success", 100.0, 30.0),
            ("response_total direction=outbound dst_service=api deployment=web classification=failure", 0.0, 70.0),
        ],
        &[
            (
                "istio_requests_total reporter=waypoint destination_service_name=api destination_service_namespace=a response_code=200",
                100.0,
                30.0,
            ),
            (
                "istio_requests_total reporter=waypoint destination_service_name=api destination_service_namespace=a response_code=503",
                0.0,
                70.0,
            ),
            (
                "istio_requests_total reporter=waypoint destination_service_name=api destination_service_namespace=b response_code=200",
                5e3,
                5e3,
            ),
        ],
        &[
            (
                "http_client_duration_milliseconds_count job=web net_peer_name=api namespace=a http_status_code=200",
                100.0,
                30.0,
            ),
            (
                "http_client_duration_milliseconds_count job=web net_peer_name=api namespace=a http_status_code=429",
                0.0,
                70.0,
            ),
            (
                "http_client_duration_milliseconds_count job=web net_peer_name=api namespace=b http_status_code=200",
                5e3,
                5e3,
            ),
        ],
        &[
            (
                "istio_requests_total reporter=source destination_service_name=api response_code=200 response_flags=-",
                100.0,
                30.0,
            ),
            (
                "istio_requests_total reporter=source destination_service_name=api response_code=404 response_flags=NR",
                0.0,
                70.0,
            ),
        ],
        &[
            ("http_client_request_duration_count server_address=api http_response_status_code=200", 100.0, 30.0),
            (
                "http_client_request_duration_count server_address=api http_response_status_code=200 error_type=timeout",
                0.0,
                70.0,
            ),
        ],
        &[
            ("http_client_requests_seconds_count application=web client_name=api status=200", 100.0, 30.0),
            ("resilience4j_circuitbreaker_not_permitted_calls_total application=web name=api", 0.0, 70.0),
        ],
        &[
            ("nginx_ingress_controller_requests service=api cluster=eu status=200", 100.0, 0.0),
            ("nginx_ingress_controller_requests service=api cluster=eu status=499", 0.0, 100.0),
            ("nginx_ingress_controller_requests service=api cluster=us status=200", 5e3, 5e3),
        ],
        // Calls arrive, and hang.
        &[
            ("nginx_ingress_controller_requests service=web status=200", 100.0, 100.0),
            ("grpc_server_started_total grpc_service=api", 100.0, 100.0),
            ("grpc_server_handled_total grpc_service=api grpc_code=OK", 100.0, 2.0),
        ],
        // One caller of two fails.
        &[
            ("http_client_requests_seconds_count application=web client_name=api status=200", 100.0, 30.0),
            ("http_client_requests_seconds_count application=web client_name=api status=IO_ERROR", 0.0, 70.0),
            ("http_client_requests_seconds_count application=batch client_name=api status=200", 5e3, 5e3),
        ],
        // The proxy takes gRPC's failures for 200s.
        &[
            ("nginx_ingress_controller_requests service=api status=200", 100.0, 100.0),
            ("rpc_server_call_duration_seconds_count job=api rpc_status_code=OK", 100.0, 30.0),
            ("rpc_server_call_duration_seconds_count job=api rpc_status_code=UNAVAILABLE", 0.0, 70.0),
        ],
        // Nobody counts the calls to the service that fails.
        &[
            ("http_client_requests_seconds_count application=api client_name=db status=200", 100.0, 100.0),
            ("http_server_requests_seconds_count application=api status=200", 100.0, 30.0),
            ("http_server_requests_seconds_count application=api status=500", 0.0, 70.0),
        ],
    ];
    for outage in outages {
        let found = of(outage)?;
        assert_eq!(found.state(), State::Unknown, "{outage:?}");
        assert!(found.service().is_some_and(|name| name.starts_with("api")), "{found:#?}");
        let normal_day = Vec::from_iter(outage.iter().map(|&(series, rate, _)| (series, rate, rate)));
        assert_eq!(of(&normal_day)?.state(), State::Healthy, "{outage:?}");
    }
    Ok(())
}

#[test]
fn callers_outside_the_mesh_are_not_taken_for_retries() -> Result<(), Error> {
    let found = of(&[
        (
            "istio_requests_total reporter=source source_workload=web destination_service_name=api response_code=200",
            20.0,
            0.0,
        ),
        (
            "istio_requests_total reporter=source source_workload=web destination_service_name=api response_code=504",
            0.0,
            20.0,
        ),
        (
            "istio_requests_total reporter=destination source_workload=web destination_service_name=api response_code=0",
            20.0,
            20.0,
        ),
        (
            "istio_requests_total reporter=destination source_workload=unknown destination_service_name=api response_code=200",
            80.0,
            280.0,
        ),
        ISTIO[3],
    ])?;
    assert_eq!((found.state(), found.load()), (State::Overloaded, Some("300/s".parse()?)));
    Ok(())
}

#[test]
fn a_server_that_drops_cancelled_calls_may_only_need_shedding() -> Result<(), Error> {
    let found = of(&[
        ("grpc_client_call_duration_seconds_count grpc_target=dns:///api:80 grpc_status=OK", 100.0, 0.0),
        ("grpc_client_call_duration_seconds_count grpc_target=dns:///api:80 grpc_status=DEADLINE_EXCEEDED", 0.0, 100.0),
        ("grpc_client_attempt_started_total grpc_target=dns:///api:80", 100.0, 300.0),
        ("grpc_server_call_duration_seconds_count job=api grpc_status=OK", 100.0, 0.0),
        ("grpc_server_call_duration_seconds_count job=api grpc_status=CANCELLED", 0.0, 300.0),
    ])?;
    // 60% of the 100/s that it used to complete, over three attempts.
    assert_eq!((found.state(), found.admit()), (State::Unknown, Some("20/s".parse()?)));
    Ok(())
}

#[test]
fn a_partial_answer_and_scrapes_in_the_wrong_order_are_no_pass() -> Result<(), Error> {
    let calm = saved(&ISTIO.map(|(series, rate, _)| (series, rate, rate)), 15, 0);
    assert_eq!(diagnose(&Diagnose::new(), &[("raw.json", &calm)])?.state(), State::Healthy);
    for remark in [r#"{"isPartial":true,"#, r#"{"warnings":["a store did not answer"],"#] {
        assert_eq!(
            diagnose(&Diagnose::new(), &[("raw.json", &calm.replacen('{', remark, 1))])?.state(),
            State::Unknown
        );
    }
    let scrape = |sessions: u32| {
        format!(
            "haproxy_backend_sessions_total{{proxy=\"api\"}} {sessions}\n\
             haproxy_backend_http_responses_total{{proxy=\"api\",code=\"2xx\"}} 900000\n"
        )
    };
    let swapped =
        diagnose(&Diagnose::new().apart("60s".parse()?), &[("after", &scrape(906_000)), ("before", &scrape(900_000))]);
    assert!(swapped.is_err_and(|error| error.message().contains("counters fall from after to before")));
    Ok(())
}

#[test]
fn a_model_gives_the_limit_at_the_entry_and_the_restart_that_recover_finds() -> Result<(), Error> {
    let model = Model::from_ron(
        r#"(services: {
            "front": (workers: 50, work: Fixed("1ms"), blocking: false,
                calls: [(to: "api", count: 2, timeout: "500ms", retry: (attempts: 3))]),
            "api": (workers: 6, work: Exponential("40ms"), queue: (limit: 400))},
        clients: {"users": (load: Poisson("60/s"), call: (to: "front", timeout: "10s"))})"#,
    )?;
    let found = diagnose(&Diagnose::new().model(&model), &[("raw.json", &saved(&DEFAULTS, 15, 0))])?;
    let [limit] = found.limits() else { panic!("{found:#?}") };
    assert_eq!((limit.client(), limit.service()), ("users", "front"));
    // api is to admit 30/s, and each request at the front makes two calls.
    assert_near(limit.admit().as_per_second(), 15.0, 1e-6);

    let recovery = Recover::new(&model).run();
    let restart = recovery.plans().iter().find(|plan| plan.action() == Action::Restart);
    let is_advised = found.advice().iter().any(|line| line.contains("restart every instance of api"));
    assert_eq!(restart.and_then(|plan| plan.confirmed()), Some(is_advised));
    Ok(())
}
