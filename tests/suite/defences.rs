//! Each defence and call shape, against a measurement or hand arithmetic.

use tipover::{
    Error, Model,
    check::{Method, Verdict},
    model::Scenario,
    sim::{Period, Requests, Run, Served, Simulation},
};

use crate::common::{assert_near, base, piped, solve};

fn run(model: &Model, time: &str) -> Result<Run, Error> {
    Simulation::new(model).play(Scenario::new(time.parse()?))?.run()
}

/// What the client and the first service see in ten seconds of the base model with these settings.
fn seen(settings: &str) -> Result<(Requests, Served), Error> {
    run(&base(settings)?, "10s").map(|run| (run.totals().requests(), run.totals().services()[0]))
}

/// 100 even requests a second through `api`, which works for 1 ms, to `a` and `b`, which take 10 ms and 30 ms.
fn two_tiers(calls: &str, settings: &str) -> Result<Period, Error> {
    let text = format!(
        r#"(services: {{
            "api": (workers: 99, work: Fixed("1ms"), calls: [{calls}]),
            "a": (workers: 99, work: Fixed("10ms")), "b": (workers: 99, work: Fixed("30ms")),
        }}, clients: {{"web": (load: Paced("100/s"), call: (to: "api", retry: (attempts: 2)))}})"#
    );
    let model = Model::from_ron(&text)?.with(settings.split_whitespace())?;
    Ok(run(&model, "10s")?.totals().clone())
}

fn median(period: &Period) -> f64 {
    period.latency().map_or(0.0, |latency| latency.p50().as_secs())
}

#[test]
fn grpc_throttling_is_as_measured_on_grpcio() -> Result<(), Error> {
    // Measured on grpcio 1.86: the share failing, then attempts per call and success, plain and throttled.
    let measured = [
        (5, [1.061, 1.0], [1.059, 0.998]),
        (10, [1.115, 1.0], [1.027, 0.922]),
        (20, [1.248, 0.998], [1.002, 0.803]),
        (50, [1.857, 0.933], [1.002, 0.514]),
        (100, [4.0, 0.0], [1.001, 0.0]),
    ];
    for (failing, plain, throttled) in measured {
        for (budget, expected) in [("none", plain), ("Grpc(max_tokens:10,token_ratio:0.1)", throttled)] {
            let model = base(&format!(
                r#"web.load=Paced("10/s") db.work=Fixed("1ms") db.errors={failing}% web.call.retry=(attempts:4) web.call.retry.budget={budget}"#
            ))?;
            let (seen, solved) = (run(&model, "300s")?.totals().requests(), solve(&model).equilibria()[0].clone());
            let simulated = [seen.attempts() as f64 / 3000.0, seen.succeeded() as f64 / 3000.0];
            for found in [simulated, [solved.amplification().get(), solved.success().get()]] {
                assert!(
                    found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 0.04),
                    "{failing}% {budget}: {found:?}"
                );
            }
        }
    }
    Ok(())
}

#[test]
fn each_budget_allows_its_own_number_of_retries_when_everything_fails() -> Result<(), Error> {
    // 1,000 calls in 10 s, each of which wants two retries.
    let budgets = [
        ("Aws()", 1, 100),
        ("Aws()", 3, 300),
        ("Grpc(max_tokens:10,token_ratio:0.1)", 1, 3),
        (r#"Window(ratio:0.2,min_rate:"10/s",window:"20s")"#, 1, 400),
        (r#"Window(ratio:0.2,min_rate:"1/s",window:"20s")"#, 10, 400),
        ("InFlight(ratio:0,min:0)", 1, 0),
        ("InFlight()", 1, 2000),
    ];
    for (budget, processes, retries) in budgets {
        let all_fail = r#"web.load=Paced("100/s") db.work=Fixed("1ms") db.errors=100%"#;
        let found = seen(&format!("{all_fail} web.processes={processes} web.call.retry.budget={budget}"))?.0.retries();
        assert_near(found as f64, f64::from(retries), 0.02);
    }
    // Three slots, each held for a backoff of 1 s: ten rounds.
    let slots = r#"web.load=Paced("100/s") db.work=0s db.errors=100% web.call.retry=(attempts:2,backoff:(base:"1s"),budget:InFlight())"#;
    assert_near(seen(slots)?.0.retries() as f64, 30.0, 0.1);
    Ok(())
}

#[test]
fn a_breaker_lets_through_its_window_and_then_only_probes() -> Result<(), Error> {
    let breakers = [
        // Five to open it, and a probe after each of nine seconds.
        (r#"(trip:Consecutive(5),open_for:"1s")"#, 1, 14),
        (r#"(trip:OverCalls(failures:0.5,calls:50),open_for:"1min")"#, 1, 50),
        (r#"(trip:OverTime(failures:0.5,window:"1s",min_calls:30),open_for:"1min")"#, 1, 30),
        // There are never so many in its window.
        (r#"(trip:OverTime(failures:0.5,window:"1s",min_calls:200),open_for:"1min")"#, 1, 1000),
        // Two of four probes failing opens it again.
        (r#"(trip:OverCalls(failures:0.5,calls:10),open_for:"6s",probes:4)"#, 1, 12),
        (r#"(trip:Consecutive(6),open_for:"1min")"#, 3, 6),
        (r#"(trip:Consecutive(6),open_for:"1min",outside_retry:true)"#, 3, 18),
    ];
    for (breaker, attempts, through) in breakers {
        let all_fail = r#"web.load=Paced("100/s") db.work=Fixed("1ms") db.errors=100%"#;
        let served = seen(&format!("{all_fail} web.call.retry.attempts={attempts} web.call.breaker={breaker}"))?.1;
        assert_eq!(served.attempts(), through, "{breaker}");
    }
    Ok(())
}

#[test]
fn a_breaker_that_flaps_is_not_stable_though_the_clients_hardly_notice() -> Result<(), Error> {
    // It opens about once a second for 50 ms, and the backoff outlasts that.
    let model = base(
        r#"web.load=100/s db.errors=10% web.call.retry.backoff.base=100ms web.call.breaker=(trip:Consecutive(2),open_for:"50ms")"#,
    )?;
    let totals = run(&model, "60s")?.totals().requests();
    assert!(totals.succeeded() > 99 * totals.failed());
    assert_ne!(tipover::check(&model).verdict(), Verdict::Stable);
    Ok(())
}

#[test]
fn with_no_witness_the_solver_judges_what_is_steady_and_the_simulator_what_switches() -> Result<(), Error> {
    let model = base(r#"web.load=200/s web.call.hedge=(after:"100ms") web.call.retry=none"#)?;
    let (quick, whole) = (solve(&model), tipover::check(&model));
    assert_eq!((quick.verdict(), quick.method()), (Verdict::Stable, Method::Solver));
    assert_eq!((whole.verdict(), whole.method()), (Verdict::Stable, Method::Simulation));
    // Behind a long queue every call is sent twice. That is over twice this load, where a lower bound is enough.
    assert!(whole.exit().is_some_and(|exit| exit.is_lower_bound() && (2.0..2.5).contains(&exit.scale().get())));
    let busier = solve(&model.with(["clients.web.load=300/s"])?);
    assert_near(busier.exit().map_or(0.0, |exit| exit.load().as_per_second()), 500.0, 0.08);
    // Neither a probe nor a pass by less than the solver's error is left to it.
    for setting in ["services.db.readiness=()", "clients.web.load=400/s"] {
        let ran = piped("check - --no-witness --format json", model.with([setting])?.to_ron());
        assert_eq!(&ran.json()["method"], "simulation", "{setting}");
    }
    Ok(())
}

#[test]
fn overload_signals_stop_or_delay_retries() -> Result<(), Error> {
    let at_b = |calls: &str, settings: &str| two_tiers(calls, settings).map(|totals| totals.services()[2].attempts());
    let retrying = r#"(to: "b", retry: (attempts: 3))"#;
    assert_eq!(at_b(retrying, "services.b.errors=100%")?, 6000);
    assert_eq!(at_b(retrying, "services.b.errors=100% services.api.on_failure=DoNotRetry")?, 3000);
    assert_eq!(at_b(retrying, "services.b.permanent_errors=100%")?, 1000);
    // Attempts of 30 ms start at 0, 30 and 60 ms, and a fourth would be past the window.
    let unlimited = r#"(to: "b", retry: (attempts: "unlimited", window: "70ms", backoff: (base: "1us")))"#;
    assert_eq!(at_b(unlimited, "services.b.errors=100% clients.web.call.retry=none")?, 3000);
    let shut = r#"services.b.admission=(rate:"1/h",burst:1) clients.web.call.retry.on=[Rejected]"#;
    assert_eq!(at_b(r#"(to: "b")"#, shut)?, 1000);
    let passing = format!("{shut} services.api.on_failure=PassRejection services.api.retry_after=2s");
    let [ignored, obeyed] = ["false", "true"]
        .map(|obeys| two_tiers(r#"(to: "b")"#, &format!("{passing} clients.web.call.retry.obey_retry_after={obeys}")));
    assert_near(median(&ignored?), 0.002, 0.02);
    assert_near(median(&obeyed?), 2.002, 0.02);
    Ok(())
}

#[test]
fn each_call_shape_takes_the_time_that_its_parts_add_up_to() -> Result<(), Error> {
    let shapes = [
        (r#"(to: "a"), (to: "b", count: 2)"#, "", 71, 0),
        (r#"(to: "a", parallel: true), (to: "b", count: 2, parallel: true)"#, "", 31, 0),
        (r#"(to: "a", round_trip: "5ms")"#, "", 16, 0),
        // Three at once on two workers: two answers come after 3 ms, and the third after 6.
        (r#"(to: "a", count: 3, parallel: true, need: 2)"#, "services.a.workers=2 services.a.work=3ms", 4, 0),
        (r#"(to: "a", count: 3, parallel: true)"#, "services.a.workers=2 services.a.work=3ms", 7, 0),
        (r#"(to: "b", timeout: "5ms", optional: true), (to: "a")"#, "", 16, 0),
        (r#"(to: "b", timeout: "5ms", optional: true, parallel: true), (to: "a", parallel: true)"#, "", 11, 0),
        (r#"(to: "b", timeout: "5ms", fallback: Local(Fixed("2ms")))"#, "", 8, 1000),
        (r#"(to: "b", timeout: "5ms", fallback: NextCall), (to: "a")"#, "", 16, 1000),
        (r#"(to: "b", fallback: NextCall), (to: "a")"#, "", 31, 0),
        (
            r#"(to: "a"), (to: "b")"#,
            r#"services.api.endpoints={"e":(work:Fixed("4ms"),calls:["a"])} clients.web.call.endpoint=e"#,
            14,
            0,
        ),
        // The first attempt of 30 ms is too slow, and the retry does half the work.
        (r#"(to: "b", timeout: "20ms", retry: (attempts: 2, cost: 0.5))"#, "", 36, 0),
    ];
    for (calls, settings, millis, degraded) in shapes {
        let totals = two_tiers(calls, settings)?;
        assert_eq!((totals.requests().succeeded(), totals.requests().degraded()), (1000, degraded), "{calls}");
        assert_near(median(&totals), f64::from(millis) / 1e3, 0.02);
    }
    Ok(())
}

#[test]
fn a_hedge_is_sent_for_the_calls_that_are_still_out() -> Result<(), Error> {
    let (requests, _) = seen(r#"web.load=300/s web.call.retry=none web.call.hedge=(after:"20ms")"#)?;
    assert_near(requests.retries() as f64 / requests.requests() as f64, (-1f64).exp(), 0.06);
    Ok(())
}

#[test]
fn each_limit_admits_what_arithmetic_says() -> Result<(), Error> {
    // 2,000/s against 20 workers of 20 ms, for 10 s.
    let limits = [
        ("db.admission.rate=300/s", 3010),
        ("db.admission.concurrency=5", 2500),
        ("db.admission.per_client=5", 2500),
        ("db.admission.clients.web=4", 2000),
        ("web.call.concurrency=5", 2500),
        // Five permits, each given back after 10 ms though the work takes 20.
        ("db.admission=(concurrency:5,release_when_caller_leaves:true) web.call.timeout=10ms", 5000),
        // With 20 at work on 5 cores, each takes 80 ms.
        ("db.slowdown.cores=5 db.queue.limit=0", 2500),
        // 1 + 0.1 × 19 + 0.01 × 20 × 19 = 6.7.
        ("db.slowdown=(contention:0.1,coherency:0.01) db.queue.limit=1", 1493),
        ("db.slowdown.doubles_at_backlog=10 db.queue.limit=31", 2500),
        ("db.errors=100% db.error_cost=20ms db.queue.limit=10", 5000),
    ];
    for (limit, completed) in limits {
        let served = seen(&format!(r#"web.load=Paced("2000/s") db.work=Fixed("20ms") web.call.retry=none {limit}"#))?.1;
        assert!((served.completed() as f64 / f64::from(completed) - 1.0).abs() < 0.05, "{limit}: {served:?}");
    }
    Ok(())
}

#[test]
fn a_longest_wait_or_lifo_under_overload_keeps_the_work_useful() -> Result<(), Error> {
    for (cure, useful) in
        [("db.queue.max_wait=100ms", 10_000.0), (r#"db.queue.order=LifoAfter("100ms") db.queue.limit=none"#, 10_000.0)]
    {
        assert_near(seen(&format!("web.load=2000/s web.call.retry=none {cure}"))?.1.useful() as f64, useful, 0.05);
    }
    Ok(())
}

#[test]
fn the_higher_priority_is_served_as_if_it_were_alone() -> Result<(), Error> {
    let model = Model::from_ron(
        r#"(services: {"db": (workers: 20, work: Exponential("20ms"), queue: (limit: 500, by_priority: true))}, clients: {
            "bulk": (load: Poisson("2000/s"), call: (to: "db")),
            "web": (load: Poisson("600/s"), call: (to: "db", timeout: "300ms"), priority: 1),
        })"#,
    )?;
    let clients = run(&model, "20s")?.totals().clients().to_vec();
    assert_eq!(clients[1].failed(), 0);
    assert_near(clients[0].succeeded() as f64, 400.0 * 20.0 + 500.0, 0.06);
    Ok(())
}

#[test]
fn full_jitter_flattens_the_waves_of_a_thousand_clients() -> Result<(), Error> {
    let tallest_wave = |jitter: &str| {
        let retry = format!(r#"web.call.retry=(attempts:3,backoff:(base:"1s",jitter:{jitter}))"#);
        let model = base(&format!(
            r#"web.load=0/s db.queue.limit=0 {retry} scenarios.s=(run:"5s",events:[Burst(count:1000,at:"0s")])"#
        ))?;
        let run = Simulation::new(&model).interval("100ms".parse()?).run()?;
        Ok::<_, Error>(run.timeline().iter().map(|row| row.requests().retries()).max().unwrap_or(0))
    };
    assert_eq!(tallest_wave("Off")?, 980);
    assert!(tallest_wave("Full")? < 160);
    Ok(())
}

#[test]
fn schedules_and_bursts_keep_their_mean_rate() -> Result<(), Error> {
    assert_eq!(seen(r#"web.load=Periodic(count:30,every:"2s",spread:"1s")"#)?.0.requests(), 150);
    assert_near(seen(r#"web.load=Bursty(rate:"5000/s",size:5)"#)?.0.requests() as f64, 50_000.0, 0.04);
    Ok(())
}

#[test]
fn the_solver_finds_each_exit_load_that_arithmetic_gives() -> Result<(), Error> {
    let exits = [
        // Its bucket holds its level at up to 1/√10 retries a call, when each costs ten tokens.
        ("web.call.retry.budget=Aws()", 760.0),
        (r#"web.call.retry.budget=Window(min_rate:"2/s") web.processes=200"#, 500.0),
        // Half of the attempts in flight may be retries.
        ("web.call.retry.budget=InFlight(ratio:0.5)", 500.0),
        ("web.call.retry.window=700ms", 500.0),
        ("web.call.retry.cost=2", 200.0),
        ("db.error_cost=20ms", 1000.0 / 6.0),
        ("db.slowdown.cores=10", 500.0 / 3.0),
        ("db.slowdown.doubles_at_backlog=2000 web.call.retry=none", 540.0),
        // Nine in ten would still succeed at 1,111/s, but no load is above the capacity.
        ("db.admission.concurrency=100 web.call.retry=none", 1000.0),
        ("db.queue.max_wait=100ms web.call.retry=none", 1000.0),
        ("db.admission.rate=600/s web.call.retry=none", 600.0 / 0.9),
    ];
    for (settings, exit) in exits {
        let found = solve(&base(settings)?).exit().map_or(0.0, |exit| exit.load().as_per_second());
        assert!((found / exit - 1.0).abs() < 0.08, "{settings}: {found}");
    }
    Ok(())
}

#[test]
fn a_queue_that_is_in_time_only_while_errors_cost_nothing_is_not_stable() -> Result<(), Error> {
    // Behind 300 the wait is 0.3 s, but 0.6 s once every answer is late and is logged.
    assert_eq!(solve(&base("db.error_cost=20ms db.queue.limit=300")?).verdict(), Verdict::Vulnerable);
    Ok(())
}

#[test]
fn settings_that_cannot_work_are_refused_with_the_reason() {
    let mistakes = [
        ("web.call.retry.attempts=unlimited", "loop while no time passes"),
        (r#"web.call.hedge=(after:"1s")"#, "retries or hedges, not both"),
        ("web.call.need=1", "add `parallel: true`"),
        ("web.call.endpoint=read", "no endpoint is named"),
        ("web.call.optional=true", "a call that a service makes"),
        ("db.admission.release_when_caller_leaves=true", "no permit to release"),
        ("db.admission.clients.wbe=3", "did you mean \"web\""),
        ("db.admission.controller=(enter_at:5,exit_at:9)", "below `enter_at`"),
    ];
    for (setting, reason) in mistakes {
        assert!(base(setting).is_err_and(|error| error.to_string().contains(reason)), "{setting}");
    }
}

#[test]
fn an_optional_quorum_still_waits_for_its_answer() -> Result<(), Error> {
    // One of the three gets the worker, and two are rejected at once.
    let quorum = r#"(to: "a", count: 3, parallel: true, need: 1, optional: true)"#;
    assert_near(
        median(&two_tiers(quorum, "services.a.workers=1 services.a.work=5ms services.a.queue.limit=0")?),
        0.006,
        0.02,
    );
    Ok(())
}

#[test]
fn a_great_many_calls_that_fail_at_once_do_not_overflow_the_stack() -> Result<(), Error> {
    let shut = r#"services.a.admission=(rate:"1/h",burst:1) clients.web.load=0.1/s"#;
    assert_eq!(two_tiers(r#"(to: "a", count: 200000, optional: true)"#, shut)?.services()[1].rejected(), 199_999);
    Ok(())
}

#[test]
fn a_backlog_far_beyond_the_timeout_is_tried_where_it_slows_the_work() -> Result<(), Error> {
    let slowing =
        r#"db.slowdown.doubles_at_backlog=5000 db.queue.limit=20000 web.call.retry=none web.call.timeout=200ms"#;
    let model = base(&format!(r#"{slowing} web.load=Bursty(rate:"500/s",size:2)"#))?;
    assert_eq!(tipover::check(&model).verdict(), Verdict::Vulnerable);
    Ok(())
}

#[test]
fn a_rare_client_that_always_fails_is_seen() -> Result<(), Error> {
    for load in [r#"Poisson("300/s")"#, r#"Bursty(rate: "300/s", size: 2)"#] {
        let model = Model::from_ron(&format!(
            r#"(services: {{"db": (workers: 20, work: Fixed("9ms")), "old": (workers: 1, work: Fixed("1ms"), errors: "100%")}},
            clients: {{"web": (load: {load}, call: (to: "db")), "admin": (load: Poisson("1/min"), call: (to: "old"))}})"#
        ))?;
        assert_eq!(tipover::check(&model).verdict(), Verdict::Broken);
    }
    Ok(())
}
