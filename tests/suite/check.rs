//! Verdicts, thresholds, findings and witnesses, against hand arithmetic and the simulator.

use tipover::{
    Error, Model,
    check::{Report, Verdict},
    fixed_point::EquilibriumKind::{Metastable, Stable, Tipping},
    model::Scenario,
    sim::Simulation,
};

use crate::common::{assert_near, base, solve};

fn loads(report: &Report) -> [f64; 2] {
    [report.exit(), report.tip()].map(|at| at.map_or(f64::INFINITY, |at| at.load().as_per_second()))
}

fn codes(model: &Model) -> Vec<String> {
    solve(model).findings().iter().map(|finding| finding.code().to_string()).collect()
}

#[test]
fn the_exit_load_is_capacity_over_the_attempts_that_a_policy_really_makes() -> Result<(), Error> {
    let attempts_made = [
        ("", 3.0),
        ("web.call.retry.attempts=2", 2.0),
        ("web.call.retry.attempts=1", 1.0),
        ("web.call.retry.backoff.base=200ms", 3.0),
        ("web.call.retry.budget.ratio=20%", 1.2),
        ("web.call.retry.on=[Error]", 1.0),
        ("web.call.deadline=900ms", 2.0),
        ("db.queue.limit=none", 3.0),
    ];
    for (settings, attempts) in attempts_made {
        let [exit, tip] = loads(&solve(&base(settings)?));
        assert_near(exit, 1000.0 / attempts, 0.03);
        assert_near(tip, 1000.0, 0.03);
    }
    Ok(())
}

#[test]
fn the_solver_follows_each_way_that_a_call_can_go_as_the_simulator_does() -> Result<(), Error> {
    let (calm, full) = ("web.load=300/s", "web.load=1300/s db.queue.limit=5 web.call.retry.backoff.base=1s");
    let ways = [
        format!("{calm} db.errors=30%"),
        format!("{calm} db.errors=30% web.call.retry.budget.ratio=20%"),
        format!("{calm} db.errors=20% db.permanent_errors=20%"),
        format!("{calm} db.errors=40% web.call.retry.backoff.base=20ms web.call.retry.window=60ms"),
        format!("{calm} web.call.timeout=30ms"),
        format!("{calm} web.call.timeout=30ms web.call.deadline=50ms"),
        format!(
            "{calm} web.call.timeout=30ms web.call.deadline=90ms web.call.retry.backoff=(base:\"20ms\",jitter:Full)"
        ),
        format!("{full} web.call.retry.backoff=none"),
        format!("{full} web.call.retry.backoff.jitter=Full"),
        format!("{full} web.call.retry.budget=Grpc(max_tokens:10,token_ratio:0.1)"),
        format!("{full} web.call.retry.budget=Aws()"),
        "web.load=1200/s db.queue.order=Lifo db.queue.limit=200 db.error_cost=5ms".to_owned(),
        "web.load=1200/s db.cancels=true web.call.retry=none".to_owned(),
    ];
    for way in ways {
        let model = base(&way)?;
        let seen = Simulation::new(&model).play(Scenario::new("100s".parse()?))?.run()?.totals().requests();
        let report = solve(&model);
        let [state] = report.equilibria() else { panic!("{way} has one state, and not {:?}", report.equilibria()) };
        println!("{way}");
        assert_near(state.success().get(), seen.succeeded() as f64 / seen.requests() as f64, 0.02);
        assert_near(state.amplification().get(), seen.attempts() as f64 / seen.requests() as f64, 0.02);
    }
    Ok(())
}

#[test]
fn a_failure_further_down_is_retried_only_as_its_kind_allows() -> Result<(), Error> {
    // The service in between, its call, and the database; then the success, and the attempts at the database over the usual.
    let ways = [
        // 20% errors and 16% for good, so 1 + 0.2 + 0.04 attempts, of which 64% succeed.
        ("", "", r#"errors: "20%", permanent_errors: "20%""#, 1.24 * 0.64, 1.24),
        // Only the inner retry is made: 1 + 0.4 attempts, and 0.4² fail.
        ("on_failure: DoNotRetry,", "retry: (attempts: 2)", r#"errors: "40%""#, 0.84, 1.4),
        // Both layers retry: 16% of the outer attempts fail.
        ("", "retry: (attempts: 2)", r#"errors: "40%""#, 1.0 - 0.16 * 0.16 * 0.16, 1.4 * (1.0 + 0.16 + 0.16 * 0.16)),
    ];
    for (api, call, db, success, amplification) in ways {
        let model = Model::from_ron(&format!(
            r#"(services: {{"api": (workers: 200, work: Fixed("1ms"), {api} calls: [(to: "db", {call})]),
                           "db": (workers: 40, work: Fixed("20ms"), {db})}},
                clients: {{"web": (load: Poisson("300/s"), call: (to: "api", retry: (attempts: 3)))}})"#
        ))?;
        let state = solve(&model).equilibria()[0].clone();
        assert_near(state.success().get(), success, 1e-3);
        assert_near(state.amplification().get(), amplification, 1e-3);
    }
    Ok(())
}

#[test]
fn each_verdict_has_its_model() -> Result<(), Error> {
    let verdicts = [
        ("", Verdict::Vulnerable),
        ("web.load=300/s", Verdict::Stable),
        ("web.load=0/s", Verdict::Stable),
        ("web.load=1100/s", Verdict::Overloaded),
        ("web.call.timeout=5ms", Verdict::Broken),
        ("db.errors=60%", Verdict::Broken),
        ("db.queue.limit=100", Verdict::Stable),
        ("db.queue.limit=100 db.reject_cost=15ms web.call.retry.attempts=6", Verdict::Vulnerable),
        ("db.queue.order=Lifo", Verdict::Stable),
        ("db.queue.min_time_left=100ms", Verdict::Stable),
        ("db.queue.min_time_left=0s db.work=Fixed(\"20ms\")", Verdict::Vulnerable),
        ("db.work=0s", Verdict::Stable),
        ("db.queue.limit=none web.call.timeout=none web.load=1001/s", Verdict::Overloaded),
    ];
    for (settings, verdict) in verdicts {
        assert_eq!(solve(&base(settings)?).verdict(), verdict, "{settings}");
    }
    Ok(())
}

#[test]
fn a_broken_model_has_thresholds_of_zero() -> Result<(), Error> {
    let report = solve(&base("web.call.timeout=5ms web.call.retry=none")?);
    // 1 − exp(−5/20) of the work fits.
    assert_eq!(
        report.headline(),
        "Broken: even when idle, only 22.1% of the requests from web succeed, and it needs 90%."
    );
    assert_eq!(loads(&report), [0.0, 0.0]);
    Ok(())
}

#[test]
fn a_pool_caps_its_callee_and_collapses_itself() -> Result<(), Error> {
    let report = solve(&Model::from_file("models/checkout.ron")?);
    assert_eq!(report.equilibria().iter().map(|state| state.kind()).collect::<Vec<_>>(), [Stable, Tipping, Metastable]);
    // 120 callers never make db time out, so only the client's three attempts count, and not all nine.
    let sigma = (80.0f64 / 15.0).ln() / 2.3263;
    assert_near(loads(&report)[0], 20.0 / (0.015 * (sigma * sigma / 2.0).exp()) / 3.0, 0.02);
    Ok(())
}

#[test]
fn the_shortest_fatal_trigger_is_about_what_fills_the_queue_past_the_timeout() -> Result<(), Error> {
    // Ten times slower, 600/s pile up, and 500 waiting outlast the timeout. Retries start at 0.5 s and hasten it.
    let report = tipover::check(&base("")?);
    let shortest =
        report.witness().and_then(|witness| witness.shortest_fatal_trigger()).map_or(0.0, |time| time.as_secs());
    assert!((0.3..0.9).contains(&shortest), "{shortest}");
    Ok(())
}

#[test]
fn a_stable_model_reports_its_slowest_recovery() -> Result<(), Error> {
    let report = tipover::check(&base("web.call.retry=none")?);
    let witness = report.witness().expect("a witness");
    assert!(witness.confirmed() && witness.shortest_fatal_trigger().is_none());
    assert_eq!(report.headline(), solve(&base("web.call.retry=none")?).headline());
    // From 2,000 waiting to 500, at 300 a second, and then 0.5 s until the last that came too late has timed out.
    assert_near(witness.slowest_recovery().map_or(0.0, |time| time.as_secs()), 5.5, 0.25);
    Ok(())
}

#[test]
fn a_model_that_the_simulator_keeps_down_never_passes() -> Result<(), Error> {
    // A single worker behind a pool of one, with a heavy tail: abandoned work holds up the next call, which is hard on a solver.
    let model = Model::from_ron(
        r#"(services: {
            "api": (workers: 1, work: Fixed("0.1ms"), queue: (limit: 7), calls: [(to: "db", timeout: "6ms")]),
            "db": (workers: 1, work: LogNormal(p50: "0.36ms", p99: "10ms"), queue: (limit: 25)),
        }, clients: {"web": (load: Poisson("900/s"), call: (to: "api", timeout: "25ms", retry: (attempts: 2)))})"#,
    )?;
    let run = Simulation::new(&model).play(Scenario::new("60s".parse()?))?.run()?;
    assert_eq!(run.recovered(), Some(false));
    assert_ne!(tipover::check(&model).passes(), Some(true));
    Ok(())
}

#[test]
fn at_a_very_high_rate_the_witness_runs_a_smaller_copy_and_says_so() -> Result<(), Error> {
    let report = tipover::check(&base("db.workers=200000 db.queue.limit=20M web.load=7M/s")?);
    let witness = report.witness().expect("a witness");
    assert_eq!((report.verdict(), witness.confirmed()), (Verdict::Vulnerable, true));
    assert!(
        witness.load_share().is_some_and(|share| share.get() < 0.01) && witness.summary().contains("times smaller")
    );
    assert_near(loads(&report)[0], 1e7 / 3.0, 0.002);
    Ok(())
}

#[test]
fn each_finding_comes_with_its_cause_and_goes_with_its_remedy() -> Result<(), Error> {
    let checkout = Model::from_file_with("models/checkout.ron", ["services.db.queue.limit=490"])?;
    let inner = |field: &str| format!("services.api.calls.db.{field}");
    let cases = [
        ("timeout-too-short", inner("timeout=30ms"), inner("timeout=90ms")),
        // The pool passes on only the 1,029/s that db serves, and has 1.975 s to do it in.
        ("queue-outlasts-timeout", "services.api.queue.limit=2040".into(), "services.api.queue.limit=2025".into()),
        ("unbounded-queue", "services.db.queue.limit=none".into(), "services.db.queue.limit=9".into()),
        ("layered-retries", inner("retry.attempts=2"), inner("retry.attempts=1")),
        ("timeout-exceeds-pool", inner("deadline=172ms"), inner("deadline=171ms")),
        ("inner-outlasts-outer", inner("timeout=620ms"), inner("timeout=610ms")),
        ("impossible-attempts", inner("deadline=1s"), inner("deadline=1.01s")),
        // By Erlang C, latency over utilisation is least for 20 workers at 82.9%, which is 853/s.
        ("past-the-knee", "clients.web.load=860/s".into(), "clients.web.load=845/s".into()),
        ("no-jitter", "clients.web.call.retry.backoff.base=1s".into(), "clients.web.call.retry=none".into()),
    ];
    for (code, cause, remedy) in cases {
        assert!(codes(&checkout.with([&cause])?).iter().any(|found| found == code), "{code} with {cause}");
        assert!(codes(&checkout.with([&remedy])?).iter().all(|found| found != code), "{code} with {remedy}");
    }
    assert_eq!(codes(&base("db.queue.limit=99")?), ["no-retry-budget", "retries-rejections", "no-jitter"]);
    assert_eq!(codes(&base("db.queue.limit=99 web.call.retry.on=[Timeout]")?), ["no-retry-budget", "no-jitter"]);
    assert_eq!(codes(&base("db.queue.limit=99 web.call.retry.budget.ratio=10%")?), ["no-jitter"]);
    Ok(())
}

#[test]
fn a_handful_of_requests_a_minute_is_not_nagged() -> Result<(), Error> {
    assert_eq!(codes(&Model::from_file_with("models/retry-chain.ron", ["clients.app.load=5/min"])?), [""; 0]);
    Ok(())
}

#[test]
fn a_very_patient_client_does_not_keep_the_witness_from_testing_a_stable() -> Result<(), Error> {
    let patient =
        tipover::model::Client::new(tipover::model::Load::poisson("1/h".parse()?), tipover::model::Call::to("db"));
    let model = base("web.load=300/s")?.to_builder().client("nightly", patient.within("20h".parse()?)).build()?;
    let report = tipover::check(&model);
    let witness = report.witness().expect("a witness");
    assert!(report.verdict() == Verdict::Stable && witness.slowest_recovery().is_some() && witness.confirmed());
    Ok(())
}
