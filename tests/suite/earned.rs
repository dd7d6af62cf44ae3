//! A pass is earned: the laws, the worst states, the intervals, and what `check` says of them.

use tipover::{
    Error, Model,
    check::{CaveatKind, Report, Verdict},
    model::Scenario,
    sim::Simulation,
};

use crate::common::{assert_near, base, one_service, piped, solve};

/// Whether the witness, played for an hour more, still has the system down.
fn stays_down(model: &Model, report: &Report) -> Result<bool, Error> {
    let witness = report.witness().and_then(|witness| witness.scenario()).expect("a scenario");
    let longer = Scenario::new(format!("{}s", witness.run().as_secs() + 3600.0).parse()?);
    let scenario = witness.events().iter().cloned().fold(longer, Scenario::event);
    Ok(Simulation::new(model).play(scenario)?.run()?.recovered() == Some(false))
}

#[test]
fn more_than_the_capacity_is_overloaded_whatever_its_shape_and_whoever_times_out() -> Result<(), Error> {
    // Ten workers of 20 ms serve 500/s, and each of these loads is 520/s.
    let loads = [r#"Poisson("520/s")"#, r#"Bursty(rate: "520/s", size: 40)"#, r#"Periodic(count: 26, every: "50ms")"#];
    for (load, queue) in loads.into_iter().flat_map(|load| [(load, ""), (load, "queue: (limit: 500)")]) {
        let report = tipover::check(&Model::from_ron(&one_service(
            &format!(r#"workers: 10, work: Fixed("20ms"), {queue}"#),
            load,
            "",
        ))?);
        assert_eq!(report.verdict(), Verdict::Overloaded, "{load} {queue}");
        let highest = report.tip().and_then(|tip| tip.scale_high()).map_or(f64::INFINITY, |scale| 520.0 * scale.get());
        assert!(highest <= 500.001, "{load} {queue}: {highest}");
    }
    Ok(())
}

#[test]
fn users_get_no_more_than_the_cores_allow() -> Result<(), Error> {
    // Half a core and 10 ms of work are 50/s, and 70 users who never waited would make 70/s.
    let service = r#"workers: 500, work: Fixed("10ms"), slowdown: (cores: 0.5)"#;
    let model = Model::from_ron(&one_service(service, r#"Users(count: 70, think: "1s")"#, r#"timeout: "3s""#))?;
    let simulated = tipover::check(&model);
    assert_near(simulated.load().as_per_second(), 50.0, 0.03);
    for report in [simulated, solve(&model)] {
        let rates =
            [report.load(), report.equilibria()[0].goodput()].into_iter().chain(report.tip().map(|tip| tip.load()));
        assert!(rates.into_iter().all(|rate| rate.as_per_second() <= 50.001), "{report:?}");
    }
    Ok(())
}

#[test]
fn an_empty_cache_is_tried_however_far_above_the_database_it_is() -> Result<(), Error> {
    // Cold, db gets 60/s and serves 25/s, and its full queue takes 16 s.
    let model = Model::from_ron(
        r#"(services: {
            "edge": (workers: 40, blocking: false, work: Fixed("1ms"), calls: [(to: "a", cache: (keys: 9000, ttl: "12h"))]),
            "a": (workers: 40, blocking: false, work: Fixed("1ms"), calls: [(to: "b")]),
            "b": (workers: 40, blocking: false, work: Fixed("1ms"), calls: [(to: "db", timeout: "600ms", concurrency: 300)]),
            "db": (workers: 2, work: Exponential("80ms"), queue: (limit: 400)),
        }, clients: {"web": (load: Poisson("60/s"), call: (to: "edge", timeout: "3s"))})"#,
    )?;
    let report = tipover::check(&model);
    assert_eq!((report.verdict(), report.bottleneck()), (Verdict::Vulnerable, Some("db")));
    assert_near(report.exit().map_or(0.0, |exit| exit.load().as_per_second()), 25.0, 0.1);
    assert!(stays_down(&model, &report)?);
    Ok(())
}

#[test]
fn instances_that_restart_out_of_step_are_tried() -> Result<(), Error> {
    // The three serve 120/s, but one alone only 40/s, and a third of that while it is cold.
    let fleet = r#"instances: 3, workers: 4, work: Exponential("100ms"), queue: (limit: 300), restart_backoff: (),
        liveness: (every: "5s", timeout: "2s", failures: 4), warm_up: (by: 3, lasts: "30s")"#;
    let model = Model::from_ron(&one_service(fleet, r#"Poisson("55/s")"#, r#"timeout: "10s""#))?;
    let report = tipover::check(&model);
    assert!(report.verdict() == Verdict::Vulnerable && stays_down(&model, &report)?, "{report:?}");
    Ok(())
}

#[test]
fn instances_that_come_back_one_at_a_time_are_tried() -> Result<(), Error> {
    // Any three of the eight serve the 20/s. One alone serves 7/s, and is restarted before the next is up.
    let fleet = r#"instances: 8, workers: 1, work: Exponential("140ms"), queue: (limit: 100), liveness: (),
        startup: "30s", restart_backoff: ()"#;
    let model = Model::from_ron(&one_service(fleet, r#"Poisson("20/s")"#, r#"timeout: "2s""#))?;
    let report = tipover::check(&model);
    assert!(report.verdict() == Verdict::Vulnerable && stays_down(&model, &report)?, "{report:?}");
    Ok(())
}

/// A database with 10 places that serves 100/s, behind the pools of `api`, whose users make 3 attempts.
fn behind_pools(api: &str, load: &str) -> Result<Model, Error> {
    Model::from_ron(&format!(
        r#"(services: {{"api": (work: Fixed("1ms"), calls: [(to: "db")], {api}),
                        "db": (workers: 10, work: Exponential("100ms"), queue: (limit: 0))}},
            clients: {{"web": (load: Poisson("{load}"), call: (to: "api", timeout: "2s", retry: (attempts: 3)))}})"#
    ))
}

#[test]
fn a_pool_that_keeps_a_callees_places_from_the_others_is_tried() -> Result<(), Error> {
    // Half of the pools can hold all places. They then get half of 3 attempts of 75/s, and serve 100/s.
    for fleet in [r#"instances: 2, pools: {"db": (size: 10)}"#, r#"instances: 4, pools: {"db": (size: 5)}"#] {
        let model = behind_pools(&format!("workers: 50, blocking: false, {fleet}"), "75/s")?;
        let report = tipover::check(&model);
        assert!(report.verdict() == Verdict::Vulnerable && stays_down(&model, &report)?, "{report:?}");
        assert_eq!(solve(&model).verdict(), Verdict::Vulnerable);
    }
    Ok(())
}

#[test]
fn connections_that_no_worker_can_use_change_nothing() -> Result<(), Error> {
    for size in [10, 11, 50] {
        let model = behind_pools(&format!(r#"workers: 10, pools: {{"db": (size: {size})}}"#), "50/s")?;
        assert_near(solve(&model).exit().map_or(0.0, |exit| exit.load().as_per_second()), 99.0 / 3.0, 0.05);
    }
    let model = behind_pools(r#"workers: 10, pools: {"db": (size: 10)}"#, "50/s")?;
    let points = tipover::sweep::Sweep::new(&model).vary("services.api.pools.db.size=10..12", 3)?.run()?;
    assert!(points.len() == 3 && points.iter().all(|point| point.verdict() == Verdict::Vulnerable));
    Ok(())
}

/// A database that serves 40/s, and whose callers each have a breaker that needs 10 attempts a second to open.
fn behind_breakers(fleet: &str, load: &str) -> Result<Model, Error> {
    Model::from_ron(&format!(
        r#"(services: {{
            "api": ({fleet}, work: Exponential("20ms"), calls: [(to: "db", timeout: "1s", retry: (attempts: 3),
                breaker: (trip: OverTime(failures: "50%", window: "10s", min_calls: 100), open_for: "30s"))]),
            "db": (workers: 4, work: Exponential("100ms"), queue: (limit: 200)),
        }}, clients: {{"web": (load: Poisson("{load}"), call: (to: "api", timeout: "5s"))}})"#
    ))
}

#[test]
fn a_fleet_is_tried_at_its_largest_where_no_breaker_sees_enough_to_open() -> Result<(), Error> {
    // A storm of 75 attempts a second is 37 for each of two instances, and under 4 for each of twenty.
    let fleet = r#"instances: 2, workers: 10, queue: (limit: 20), autoscale: (max: 20, target: "40%")"#;
    let model = behind_breakers(fleet, "25/s")?;
    let report = tipover::check(&model);
    assert!(report.verdict() == Verdict::Vulnerable && stays_down(&model, &report)?, "{report:?}");
    Ok(())
}

#[test]
fn a_storm_that_lasts_only_under_less_load_is_no_pass() -> Result<(), Error> {
    // Three attempts fill the database from 13.3/s on, and open the breakers of six instances only from 20/s on.
    for load in ["24/s", "25/s", "26/s", "27/s", "28/s"] {
        let report = tipover::check(&behind_breakers("instances: 6, workers: 100", load)?);
        assert_ne!(report.verdict(), Verdict::Stable, "{load}");
        assert_near(report.exit().expect("an exit load").load().as_per_second(), 40.0 / 3.0, 0.1);
    }
    Ok(())
}

#[test]
fn local_caches_count_at_the_instances_that_a_fleet_has_and_not_at_its_most() -> Result<(), Error> {
    // Two caches of 200 keys that last a minute miss under 7/s. Forty would pass on 30/s, to a database that serves 25/s.
    let model = Model::from_ron(
        r#"(services: {
            "api": (instances: 2, workers: 8, work: Fixed("20ms"), autoscale: (max: 40),
                    calls: [(to: "db", cache: (keys: 200, ttl: "60s", local: true))]),
            "db": (workers: 2, work: Fixed("80ms"), queue: (limit: 10)),
        }, clients: {"web": (load: Poisson("40/s"), call: (to: "api", timeout: "4s"))})"#,
    )?;
    assert!(matches!(solve(&model).verdict(), Verdict::Stable | Verdict::Vulnerable));
    Ok(())
}

#[test]
fn a_breaker_whose_last_probe_can_never_be_made_is_found() -> Result<(), Error> {
    // Its probes go in pairs, so after an odd number have ended, one of each pair is refused and the other left.
    let breaker =
        r#"breaker: (trip: OverCalls(failures: "50%", calls: 100, min_calls: 100), open_for: "60s", probes: 10)"#;
    let call = format!(r#"timeout: "5s", parallel: true, count: 2, {breaker}"#);
    let model =
        Model::from_ron(&one_service(r#"workers: 20, work: Exponential("100ms")"#, r#"Poisson("20/s")"#, &call))?;
    let report = tipover::check(&model);
    assert!(report.verdict() == Verdict::Vulnerable && stays_down(&model, &report)?, "{report:?}");
    Ok(())
}

#[test]
fn a_trigger_lasts_until_a_late_hedge_a_large_bulkhead_or_a_large_pool_has_had_its_effect() -> Result<(), Error> {
    // Each has db serve 60/s. Two copies of 40/s are more than that, and so is a fallback of three calls.
    let db = r#""db": (workers: 3, work: Exponential("50ms"))"#;
    let hedged = format!(
        r#"(services: {{{db}}}, clients: {{"web": (load: Poisson("40/s"), call: (to: "db", hedge: (after: "40s")))}})"#
    );
    let behind_api = |api: &str| {
        format!(
            r#"(services: {{"api": (work: Fixed("1ms"), {api}), {db}}},
                clients: {{"web": (load: Poisson("35/s"), within: "2s", call: (to: "api"))}})"#
        )
    };
    let falls_back = behind_api(
        r#"workers: 4, blocking: false, calls: [(to: "db", concurrency: 4000, fallback: NextCall), (name: "slow", to: "db", count: 3)]"#,
    );
    let calls_back = behind_api(
        r#"workers: 6000, calls: [(to: "db"), (to: "api", endpoint: "leaf")], endpoints: {"leaf": (calls: [])}"#,
    );
    for text in [hedged, falls_back, calls_back] {
        let model = Model::from_ron(&text)?;
        let report = tipover::check(&model);
        assert!(
            report.verdict() == Verdict::Vulnerable && stays_down(&model, &report)?,
            "{text}: {}",
            report.headline()
        );
    }
    Ok(())
}

#[test]
fn a_fleet_that_has_yet_to_scale_up_is_not_down() -> Result<(), Error> {
    // Ten instances serve 200/s, so any backlog drains once they are there.
    let fleet = r#"instances: 1, workers: 2, work: Exponential("100ms"), autoscale: (max: 10)"#;
    let model = Model::from_ron(&one_service(fleet, r#"Poisson("110/s")"#, r#"timeout: "3s""#))?;
    assert_eq!(tipover::check(&model).verdict(), Verdict::Stable);
    Ok(())
}

#[test]
fn the_interval_holds_the_exit_load_whatever_load_it_was_checked_at() -> Result<(), Error> {
    // 1,000/s over three attempts. The bulkhead never acts, but it takes the model to the simulator.
    for load in [200.0, 325.0, 340.0, 700.0] {
        let exit = tipover::check(&base(&format!("web.load={load}/s web.call.concurrency=2010"))?)
            .exit()
            .expect("an exit load");
        let low = load * exit.scale_low().get();
        let high = load * exit.scale_high().map_or(f64::INFINITY, |scale| scale.get());
        assert!(low < 1000.0 / 3.0 && 1000.0 / 3.0 < high && high < low * 1.1 / 0.9, "{low} to {high} at {load}/s");
        assert_eq!(exit.is_at_the_load(), (320.0..345.0).contains(&load), "{load}/s");
    }
    Ok(())
}

#[test]
fn an_exit_load_that_is_the_tip_load_has_an_interval_within_a_tenth() -> Result<(), Error> {
    // Two cores and 20 ms of work serve 100/s, and nobody retries.
    let service = r#"workers: 8, work: Fixed("20ms"), queue: (limit: 4), slowdown: (cores: 2, quota_period: "100ms")"#;
    let report = tipover::check(&Model::from_ron(&one_service(service, r#"Users(count: 700, think: "10s")"#, ""))?);
    let exit = report.exit().expect("an exit load");
    let width = exit.scale_high().map(|high| high.get() / exit.scale_low().get());
    assert!(report.verdict() == Verdict::Stable && width.is_some_and(|width| width <= 1.1 / 0.9), "{report:?}");
    Ok(())
}

#[test]
fn a_bad_minute_lasts_as_long_as_its_backlog_takes_to_drain() -> Result<(), Error> {
    // For 60 s, 700/s come and 100/s leave. Those 36,000 then drain at 300/s, down to the 500 that are served in time.
    let report = tipover::check(&base("web.call.retry=none db.queue.limit=none")?);
    let bad_minute = report.bad_minute().expect("a bad minute");
    assert_eq!(bad_minute.service(), "db");
    assert_near(bad_minute.recovery().map_or(0.0, |time| time.as_secs()), 35_500.0 / 300.0, 0.1);
    assert_eq!(tipover::check(&base("")?).bad_minute().map(|found| found.recovery()), Some(None));
    Ok(())
}

#[test]
fn a_pass_of_the_solver_that_the_simulator_cannot_finish_is_unknown() -> Result<(), Error> {
    let report = tipover::check(&base("web.load=300/s")?.with_effort("0.0001".parse()?));
    assert_eq!((report.verdict(), report.passes()), (Verdict::Unknown, None));
    assert_eq!(report.typed_caveats()[0].kind(), CaveatKind::Effort);
    Ok(())
}

#[test]
fn waiting_for_a_callee_uses_no_cpu() -> Result<(), Error> {
    // Eight threads that are each held for 202 ms serve 39.6/s, and the half cores would do 500/s.
    let model = Model::from_ron(
        r#"(services: {
            "api": (instances: 2, workers: 4, work: Exponential("2ms"), slowdown: (cores: 0.5), calls: [(to: "db")]),
            "db": (workers: 90, work: Exponential("200ms")),
        }, clients: {"web": (load: Poisson("20/s"), call: (to: "api", timeout: "9s"))})"#,
    )?;
    let report = tipover::check(&model);
    assert_near(report.tip().map_or(0.0, |tip| tip.load().as_per_second()), 8.0 / 0.202, 0.06);
    assert!(report.findings().iter().all(|finding| finding.code().to_string() != "past-the-knee"), "{report:?}");
    Ok(())
}

#[test]
fn the_curve_shows_the_worst_state() -> Result<(), Error> {
    // The busier service can keep only a small client down, and the other everyone else.
    let service = r#"(workers: 2, work: Exponential("20ms"), queue: (limit: 400))"#;
    let call = r#"timeout: "500ms", retry: (attempts: 4), concurrency: 390"#;
    let model = Model::from_ron(&format!(
        r#"(services: {{"side": {service}, "main": (workers: 12, work: Exponential("20ms"), queue: (limit: 2000))}}, clients: {{
            "few": (load: Poisson("70/s"), call: (to: "side", {call})),
            "many": (load: Poisson("300/s"), call: (to: "main", timeout: "500ms", retry: (attempts: 4)))}})"#
    ))?;
    let curve = solve(&model).curve(&model, 1);
    let tipped = curve.iter().find(|point| point.scale().get() == 1.0).and_then(|point| point.tipped());
    assert!(tipped.is_some_and(|rate| rate.as_per_second() < 75.0), "{curve:?}");
    Ok(())
}

#[test]
fn a_pass_that_rests_on_the_spread_of_the_work_says_so() {
    // Of exponential work, the shortest finishes however many share the core. Of even work, none does.
    let service = r#"workers: 900, cancels: true, work: Exponential("10ms"), slowdown: (cores: 1)"#;
    let model = one_service(service, r#"Poisson("55/s")"#, r#"timeout: "400ms", retry: (attempts: 4)"#);
    assert!(piped("check -", model).out.contains("rests on the spread of the work"));
}

#[test]
fn a_pool_that_no_timeout_can_protect_is_not_told_to_set_one() {
    // Ten slots at 20/s and two attempts allow 250 ms, and 400 ms needs more than 16.
    let out =
        crate::common::tipover("calc pool --slots 10 --rate 20/s --latency 400ms --attempts 2").out.replace('\n', " ");
    assert!(out.contains("needs 17 slots") && !out.contains("Keep the timeout"), "{out}");
}

#[test]
fn the_solver_passes_nothing_that_its_equations_do_not_cover() -> Result<(), Error> {
    let roomy = r#"workers: 40, work: Fixed("100ms")"#;
    let cases = [
        // Two of ten calls meet a full bulkhead, and four a full queue.
        (roomy, "1/s", "parallel: true, count: 10, concurrency: 8"),
        (r#"workers: 8, work: Fixed("100ms"), queue: (limit: 8)"#, "0.5/s", "parallel: true, count: 20"),
        // Eight times 40 ms on one core.
        (
            r#"workers: 40, work: Fixed("40ms"), slowdown: (cores: 1, quota_period: "100ms")"#,
            "0.2/s",
            r#"parallel: true, count: 8, timeout: "200ms""#,
        ),
        // A full instance is within a tenth of this target, so the fleet never grows, and three attempts are 90/s.
        (
            r#"workers: 4, work: Exponential("100ms"), autoscale: (max: 20, target: "92%")"#,
            "30/s",
            r#"timeout: "1s", retry: (attempts: 3)"#,
        ),
    ];
    for (service, load, call) in cases {
        let model = Model::from_ron(&one_service(service, &format!(r#"Poisson("{load}")"#), call))?;
        assert_eq!(solve(&model).passes(), Some(false), "{service} {call}");
    }
    Ok(())
}

#[test]
fn a_simulated_verdict_has_the_solvers_opinion_and_what_can_overrule_it() -> Result<(), Error> {
    // 1,000/s over three attempts is a third of that, and a full queue holds up the probe.
    let report = tipover::check(&base("web.load=500/s db.liveness=()")?);
    let opinion = report.solver().expect("an opinion");
    assert_eq!((opinion.verdict(), opinion.can_act()), (Verdict::Vulnerable, &["services.db.liveness".to_owned()][..]));
    assert_near(opinion.exit_scale().map_or(0.0, |scale| scale.get()), 2.0 / 3.0, 0.05);
    Ok(())
}

#[test]
fn a_failure_is_told_before_its_exit_load_is_looked_for() -> Result<(), Error> {
    use tipover::check::{Checker, Stage};
    let stages = std::sync::Mutex::new(Vec::new());
    let model = base("web.load=500/s web.call.concurrency=2010")?;
    Checker::new(&model).run_telling(&|stage| stages.lock().expect("the list").push(stage));
    let failing = Verdict::Vulnerable;
    let expected = [Stage::NormalDay, Stage::WorstStates, Stage::Thresholds(failing), Stage::Details(failing)];
    assert_eq!(stages.into_inner().expect("the list"), expected);
    Ok(())
}

#[test]
fn requirements_that_are_met_only_on_a_guess_are_no_pass() {
    // It recovers below a third of its capacity: at 333/s with 20 workers, at 267/s with 16, and at 400/s with 24.
    let checked = |range: &str| {
        let model = format!(
            r#"(services: {{"db": (workers: 20, work: Exponential("20ms"), queue: (limit: 2000))}},
                clients: {{"web": (load: Poisson("600/s"), call: (to: "db", timeout: "500ms", retry: (attempts: 3)))}},
                require: [ExitLoadAtLeast("50%")], assumed: {{"services.db.workers": "20 in {range}"}})"#
        );
        piped("check - --format json", model)
    };
    assert_eq!(checked("19..24").code, 0);
    let doubtful = checked("16..24");
    assert_eq!((doubtful.code, &doubtful.json()["hangs_on"][0]["fails_requirements"]), (3, &true.into()));
}

#[test]
fn the_quick_commands_pass_nothing_on_a_guess_without_a_word() {
    // With 20 workers it serves 1,000/s, and with 2 it serves half of the load.
    let model = r#"(services: {"db": (workers: 20, work: Exponential("20ms"))},
        clients: {"web": (load: Poisson("200/s"), call: (to: "db"))}, assumed: {"services.db.workers": "20 in 2..20"})"#;
    let quick = piped("check - --no-witness --format json", model);
    assert_eq!((quick.code, &quick.json()["hangs_on"][0]["path"]), (3, &"services.db.workers".into()));
    assert_eq!(piped("check - --no-witness", model.replace("2..20", "18..20")).code, 0);
    let swept = piped("sweep - --vary clients.web.load=100/s..200/s --steps 2", model);
    assert!(swept.out.starts_with("Of 2 points, 2 stable. That takes the model's guesses as true"), "{}", swept.out);

    let without_calls = model.replace(r#"workers": "20 in 2..20""#, r#"calls": "none""#);
    let mapped = "sweep - --vary clients.web.load=100/s..200/s --vary services.db.workers=20..30 --steps 2";
    assert!(piped(mapped, without_calls).out.starts_with("Of 4 points, 4 unknown."));
}
