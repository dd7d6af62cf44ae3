//! Whole systems: coverage, weak points, size, effort, and what a trend says.

use tipover::{
    Error, Model,
    check::{Method, Report, Verdict},
    fix::fix,
    recover::{Action, Recover},
    sim::Simulation,
};

use crate::common::{assert_near, base, one_service, piped, shipped, solve, tipover};

fn weak_points(report: &Report) -> Vec<(&str, f64)> {
    report.weak_points().iter().map(|weak| (weak.service(), weak.exit().scale().get())).collect()
}

fn method(report: &Report, service: &str) -> Option<Method> {
    report.coverage().iter().find(|row| row.service() == service).map(|row| row.method())
}

/// Separate services of 1,000/s each with a client of its own, at these loads and with this in its call.
fn side_by_side(clients: &[(u32, &str)]) -> Result<Model, Error> {
    let service = |index| format!(r#""s{index}": (workers: 20, work: Exponential("20ms"), queue: (limit: 2000)),"#);
    let client = |(index, (load, call)): (usize, &(u32, &str))| {
        format!(r#""c{index}": (load: Poisson("{load}/s"), call: (to: "s{index}", timeout: "500ms", {call})),"#)
    };
    let (services, clients): (String, String) =
        ((0..clients.len()).map(service).collect(), clients.iter().enumerate().map(client).collect());
    Model::from_ron(&format!("(services: {{{services}}}, clients: {{{clients}}})"))
}

const THRICE: &str = "retry: (attempts: 3)";
const HEDGED: &str = r#"hedge: (after: "100ms")"#;

#[test]
fn one_field_costs_only_what_it_touches_and_every_weak_point_is_listed() -> Result<(), Error> {
    let report =
        tipover::check(&side_by_side(&[(100, THRICE), (600, HEDGED), (700, THRICE), (800, ""), (500, THRICE)])?);
    let methods = ["s0", "s1", "s3"].map(|service| method(&report, service));
    assert_eq!(methods, [Some(Method::Bound), Some(Method::Simulation), Some(Method::Bound)]);
    let weak = weak_points(&report);
    assert_eq!(weak.iter().map(|weak| weak.0).collect::<Vec<_>>(), ["s2", "s4", "s1"]);
    // 1,000/s over the attempts that each call makes.
    weak.iter().zip([2100.0, 1500.0, 1200.0]).for_each(|(weak, attempts)| assert_near(weak.1, 1000.0 / attempts, 0.06));
    Ok(())
}

#[test]
fn a_quiet_service_is_tried_however_many_are_busier() -> Result<(), Error> {
    let mut clients = vec![(850, HEDGED.replace(')', ", budget: Ratio(ratio: 0.01))")); 60];
    clients.push((100, String::new()));
    let model = side_by_side(&clients.iter().map(|(load, call)| (*load, call.as_str())).collect::<Vec<_>>())?;
    // Behind a full queue it serves 1,000/s ÷ 21 of its 100/s.
    let report = tipover::check(&model.with(["services.s60.slowdown.doubles_at_backlog=100"])?);
    let [("s60", exit)] = weak_points(&report)[..] else { panic!("{report:?}") };
    assert_near(exit, 1000.0 / 21.0 / 100.0, 0.1);
    assert_eq!((report.verdict(), method(&report, "s60")), (Verdict::Vulnerable, Some(Method::Simulation)));
    Ok(())
}

#[test]
fn a_large_fleet_has_the_thresholds_of_one_of_its_instances() -> Result<(), Error> {
    let model = side_by_side(&[(600, HEDGED)])?.with(["services.s0.instances=5000", "clients.c0.load=3M/s"])?;
    let report = tipover::check(&model);
    assert_near(report.exit().map_or(0.0, |exit| exit.load().as_per_second()), 2.5e6, 0.06);
    assert_near(report.equilibria()[0].utilization().get(), 0.6, 0.06);
    assert!(report.witness().is_some_and(|witness| witness.confirmed() && witness.summary().contains("times smaller")));
    Ok(())
}

#[test]
fn the_shop_fits_one_screen() {
    let ran = tipover("check models/shop.ron");
    assert!(ran.code == 1 && ran.out.lines().count() <= 36, "{}", ran.out);
}

#[test]
fn each_fix_clears_every_weak_point() -> Result<(), Error> {
    // Each asks for at least 1,200/s of its 1,000/s once every attempt is made.
    let advice = fix(&side_by_side(&[(400, THRICE), (450, THRICE), (600, HEDGED)])?);
    assert!(!advice.fixes().is_empty());
    for found in advice.fixes() {
        assert!(found.confirmed() && ["s0", "s1", "s2"].iter().all(|name| found.action().contains(name)), "{found:?}");
    }
    Ok(())
}

#[test]
#[ignore = "takes three CPU-minutes in a release build"]
fn the_shop_is_mended_at_both_weak_points() -> Result<(), Error> {
    let model = shipped("shop")?;
    let advice = fix(&model);
    assert!(!advice.fixes().is_empty());
    for found in advice.fixes() {
        assert!(found.confirmed() && ["seats", "search"].iter().all(|name| found.action().contains(name)), "{found:?}");
    }
    Ok(())
}

#[test]
fn a_search_that_runs_out_never_passes_and_names_the_flag() -> Result<(), Error> {
    let model = side_by_side(&[(300, HEDGED)])?.to_ron();
    // A sweep needs the simulator only where something switches.
    let sweep = "sweep --steps 2 --vary services.s0.workers=20..30 --set 'services.s0.readiness=()'";
    for command in ["check", "fix", "recover", sweep] {
        assert_eq!(piped(&format!("{command} - --effort 0.0001"), &model).code, 3, "{command}");
    }
    let ran = piped("check - --effort 0.0001 --format json", &model);
    assert_eq!((&ran.json()["coverage"][0]["method"], &ran.json()["exit_scale"]), (&"skipped".into(), &().into()));
    assert!(piped("check - --effort 0.0001", &model).out.contains("--effort"));
    Ok(())
}

fn agents(load: &str, retry: &str) -> Result<Model, Error> {
    let call = format!(r#"timeout: "1s", retry: (attempts: "unlimited", backoff: ({retry}))"#);
    Model::from_ron(&one_service(r#"workers: 5, work: Exponential("50ms"), queue: (limit: 400)"#, load, &call))
}

#[test]
fn calls_that_pile_up_in_a_long_outage_are_found_however_far_they_back_off() -> Result<(), Error> {
    // 6,100 of them, each trying once in 61 s, are the 100/s that it can serve. That takes 51 minutes at 2/s.
    let model = agents(r#"Poisson("2/s")"#, r#"base: "1s", cap: "2min", jitter: Full"#)?;
    let report = tipover::check(&model);
    let witness = report.witness().expect("a witness");
    assert!(report.verdict() == Verdict::Vulnerable && witness.confirmed(), "{report:?}");
    let events = witness.scenario().expect("a scenario").events().to_vec();
    let long =
        events.into_iter().fold(tipover::model::Scenario::new("8h".parse()?), |scenario, event| scenario.event(event));
    assert_eq!(Simulation::new(&model).play(long)?.run()?.recovered(), Some(false));
    Ok(())
}

#[test]
fn a_scenario_of_the_model_is_tried_as_a_trigger() -> Result<(), Error> {
    // With no timeout, users whose answers are lost wait for ever.
    let model = base(
        r#"web.load=Users(count:50,think:"1s") web.call.timeout=none web.call.breaker=(trip:Consecutive(5),open_for:"1s")"#,
    )?;
    let lossy = model.with([
        r#"scenarios.s=(run: "5min", events: [LoseAnswers(service: "db", ratio: 1, at: "1s", lasts: "30s")])"#,
    ])?;
    assert_eq!([&model, &lossy].map(|model| solve(model).verdict()), [Verdict::Stable, Verdict::Vulnerable]);
    Ok(())
}

#[test]
fn what_only_comes_back_slowly_is_stable() -> Result<(), Error> {
    // Cold, 800/s of the 1,500/s fail, but each success is stored and nothing is retried.
    let cache = r#"web.load=1500/s web.call.retry=none db.queue.limit=50 web.call.cache=(keys:300000,ttl:"30d")"#;
    assert_eq!(tipover::check(&base(cache)?).verdict(), Verdict::Stable);
    Ok(())
}

#[test]
fn a_breaker_whose_probes_are_always_left_keeps_an_idle_service_down() -> Result<(), Error> {
    // Half open it lets one of the two through. The other fails at once, and so the first is left.
    let call = r#"timeout: "1s", parallel: true, count: 2, breaker: (trip: Consecutive(5), open_for: "1s")"#;
    let model = Model::from_ron(&one_service(
        r#"workers: 50, work: Exponential("10ms"), queue: (limit: 50)"#,
        r#"Poisson("100/s")"#,
        call,
    ))?;
    assert_eq!(solve(&model).verdict(), Verdict::Vulnerable);
    Ok(())
}

#[test]
fn when_shedding_cannot_work_another_lever_is_the_plan() -> Result<(), Error> {
    // 500 users who each try every 2 s are 250/s against 100/s, and none of them is new load.
    let recovery = Recover::new(&agents(r#"Users(count: 500, think: "20s")"#, r#"base: "1s", factor: 1"#)?).run();
    assert_eq!(recovery.best().map(|plan| (plan.action(), plan.confirmed())), Some((Action::RetriesOff, Some(true))));
    Ok(())
}

#[test]
fn a_confirmed_plan_is_short_slow_enough_to_follow_and_nearly_always_works() -> Result<(), Error> {
    let model = shipped("small-pool")?;
    let recovery = Recover::new(&model).run();
    for (_, held) in recovery.plans().iter().filter_map(|plan| plan.steps().split_last()) {
        assert!(held.len() < 5 && held.iter().all(|step| step.hold().as_secs() >= 30.0), "{held:?}");
    }
    let scenario =
        recovery.best().filter(|plan| plan.confirmed() == Some(true)).and_then(|plan| plan.scenario()).expect("a plan");
    let runs = Simulation::new(&model).play(scenario.clone())?.seed(1000).runs(100)?;
    assert!(runs.recovered().is_some_and(|share| share.mean() >= 0.95), "{:?}", runs.recovered());
    Ok(())
}

#[test]
fn extremes_get_the_verdict_that_arithmetic_gives() -> Result<(), Error> {
    // A limit that takes centuries to reach hides no overload.
    let endless = base("db.queue.limit=1e12 web.load=1050/s web.call.timeout=none")?;
    assert_eq!(solve(&endless).verdict(), Verdict::Overloaded);
    // Of work with a mean of 20 ms, one attempt in 20,000 fits into a microsecond.
    let proxied = r#"(services: {"db": (workers: 9, work: Exponential("20ms")), "api": (workers: 9, work: Fixed("0s"), calls: [(to: "db")])},
        clients: {"web": (load: Poisson("1/s"), call: (to: "api", timeout: "1us", retry: (attempts: 50)))})"#;
    let report = solve(&Model::from_ron(proxied)?);
    assert!(report.verdict() == Verdict::Broken && report.equilibria()[0].success().get() < 0.01, "{report:?}");
    // A door that lets one in 10¹³ through.
    let flood = Model::from_ron(proxied)?.with([
        r#"clients.web.load=Users(count: 1e7, think: "1ns")"#,
        "clients.web.call.timeout=1s",
        "services.api.admission.rate=900/s",
    ])?;
    assert_ne!(solve(&flood).passes(), Some(true));
    assert_eq!(
        tipover::check(
            &agents(r#"Users(count: 3, think: "1s")"#, r#"base: "1s""#)?.with([r#"services.db.work=Fixed("2s")"#])?
        )
        .verdict(),
        Verdict::Broken
    );
    Ok(())
}

#[test]
fn utilisation_counts_the_cores_and_latency_is_the_mean_under_either_method() -> Result<(), Error> {
    let plain = base("web.load=100/s db.workers=400 db.slowdown.cores=4 web.call.timeout=1min web.call.retry=none")?;
    for model in [plain.clone(), plain.with([r#"clients.web.call.hedge=(after: "30s")"#])?] {
        let state = solve(&model).equilibria()[0].clone();
        assert_near(state.utilization().get(), 100.0 * 0.02 / 4.0, 0.06);
        assert_near(state.latency().map_or(0.0, |time| time.as_secs()), 0.021, 0.08);
        assert_near(state.amplification().get(), 1.0, 1e-9);
    }
    Ok(())
}

#[test]
fn recovered_ignores_a_rare_trip_and_a_short_lull() -> Result<(), Error> {
    let recovered = |settings: &str, run: &str, events: &str| {
        let model = base(&format!(
            r#"web.load=100/s web.call.retry=none {settings} scenarios.s=(run:"{run}",events:[{events}])"#
        ))?;
        Ok::<_, Error>(Simulation::new(&model).runs(8)?.recovered().map(|share| share.mean()))
    };
    // Three in a row at 3% come every 370 s, and each trip refuses one second of that.
    assert_eq!(recovered(r#"db.errors=3% web.call.breaker=(trip:Consecutive(3),open_for:"1s")"#, "2h", "")?, Some(1.0));
    // Every 10 s a batch shuts the service for 6 s, and the run ends 3 s into a gap.
    let batch = r#"(load: Periodic(count: 7000, every: "10s"), healthy: 0, call: (to: "db"))"#;
    let text = base("web.load=100/s web.call.retry=none db.queue.limit=none")?.to_ron().replacen(
        "clients: {",
        &format!("clients: {{\"job\": {batch},"),
        1,
    );
    let model = Model::from_ron(&text)?.with([r#"scenarios.s=(run: "60s")"#])?;
    assert_eq!(Simulation::new(&model).run()?.recovered(), Some(false));
    Ok(())
}

#[test]
fn services_that_fail_a_client_only_together_are_tripped_together() -> Result<(), Error> {
    // Stuck, each fails the 7% of requests that call it, and both fail 13.5%. Each then gets 840/s, and serves 500/s.
    let store = r#"(workers: 10, work: Exponential("20ms"), queue: (limit: 1000))"#;
    let call = |to: &str| format!(r#"(to: "{to}", count: 0.07, timeout: "500ms", retry: (attempts: 4))"#);
    let model = Model::from_ron(&format!(
        r#"(services: {{"a": {store}, "b": {store}, "api": (workers: 50, work: Fixed("1ms"), blocking: false, calls: [{}, {}])}},
            clients: {{"web": (load: Poisson("3000/s"), call: (to: "api"))}})"#,
        call("a"),
        call("b")
    ))?;
    let beside = model.with([r#"clients.web.call.breaker=(trip: Consecutive(1000), open_for: "1s")"#])?;
    for report in [model, beside].iter().map(tipover::check) {
        assert!(
            report.verdict() == Verdict::Vulnerable && report.witness().is_some_and(|witness| witness.confirmed()),
            "{report:?}"
        );
    }
    Ok(())
}

#[test]
fn a_small_service_beside_busy_ones_decides_the_tip() -> Result<(), Error> {
    let model = side_by_side(&[(8000, HEDGED), (50, "")])?;
    let model = model.with([
        "services.s0.instances=25",
        "services.s1.workers=2",
        "services.s1.queue.limit=none",
        "clients.c1.call.timeout=1min",
    ])?;
    assert_near(solve(&model).tip().map_or(0.0, |tip| tip.scale().get()), 100.0 / 50.0, 0.1);
    Ok(())
}

#[test]
fn a_queue_that_fills_too_slowly_to_time_out_in_a_short_look_is_still_over_the_tip() -> Result<(), Error> {
    // Eight cores do 1,600 of db's attempts a second, and a request makes four, so it carries 400/s.
    let model = Model::from_ron(
        r#"(services: {
            "web": (instances: 4, workers: 20, work: Exponential("5ms"), calls: [(to: "db", count: 4), (to: "cache", count: 22)]),
            "cache": (instances: 4, workers: 10, work: Fixed("1ms")),
            "db": (instances: 4, workers: 10, work: Exponential("5ms"), slowdown: (cores: 2, quota_period: "100ms"))},
        clients: {"users": (load: Poisson("1/s"), call: (to: "web", timeout: "2s", retry: (attempts: 2)))})"#,
    )?;
    for load in [150, 200, 250] {
        let loaded = model.with([format!("clients.users.load={load}/s")])?;
        let tip =
            tipover::check::Checker::new(&loaded).without_witness().run().tip().map(|tip| tip.load().as_per_second());
        assert!(tip.is_some_and(|load| (load / 400.0 - 1.0).abs() < 0.08), "{tip:?} at {load}/s");
    }
    Ok(())
}

/// Whether a scenario of these events leaves the model down at the end of `run`.
fn stays_down(model: &Model, run: &str, events: &str) -> bool {
    let scenario = format!(r#"--set 'scenarios.x=(run: "{run}", events: [{events}])' --scenario x"#);
    piped(&format!("simulate - {scenario}"), model.to_ron()).out.starts_with("Not ")
}

/// Each instance that is added for a slow database sends it more at once, which makes it slower.
fn overgrowing(autoscale: &str) -> Result<Model, Error> {
    Model::from_ron(&format!(
        r#"(services: {{
            "api": (instances: 2, workers: 4, work: Fixed("2ms"), queue: (limit: 4), autoscale: ({autoscale}), calls: [(to: "db")]),
            "db": (workers: 500, work: Exponential("10ms"), queue: (limit: 0), slowdown: (coherency: 0.004))}},
        clients: {{"web": (load: Poisson("100/s"), call: (to: "api", timeout: "5s"))}})"#
    ))
}

#[test]
fn a_fleet_that_grows_one_at_a_time_is_given_the_time_to_overgrow() -> Result<(), Error> {
    let model = overgrowing(r#"max: 100, delay: "30s", scale_up: (instances: 1, share: "0%")"#)?;
    assert!(stays_down(&model, "1h", r#"Slow(service: "db", by: 10, at: "30s", lasts: "20min")"#));
    assert_eq!(tipover::check(&model).verdict(), Verdict::Vulnerable);
    Ok(())
}

#[test]
fn a_fleet_that_barely_grows_gets_no_pass_from_the_solver() -> Result<(), Error> {
    let model = overgrowing(r#"max: 100, target: "90%""#)?;
    assert!(stays_down(&model, "2h", r#"Slow(service: "db", by: 100, at: "30s", lasts: "1h")"#));
    assert_eq!(solve(&model).verdict(), Verdict::Vulnerable);
    Ok(())
}

#[test]
fn a_fleet_that_keeps_shrinking_back_into_an_outage_is_not_stable() -> Result<(), Error> {
    let model = Model::from_ron(
        r#"(services: {
            "api": (instances: 2, workers: 8, work: LogNormal(p50: "20ms", p99: "120ms"), queue: (limit: 1000, order: Lifo),
                autoscale: (max: 12), error_cost: "60ms", blocking: false,
                calls: [(to: "db", timeout: "200ms", hedge: (after: "50ms"), inherit_deadline: true, count: 3, parallel: true, need: 1)]),
            "db": (instances: 2, workers: 40, work: Fixed("50ms"), queue: (limit: 1000), slowdown: (coherency: 0.003), autoscale: (max: 4))},
        clients: {"web": (load: Poisson("50/s"), call: (to: "api", timeout: "1500ms"))})"#,
    )?;
    assert!(stays_down(&model, "2h", ""));
    assert_ne!(tipover::check(&model).verdict(), Verdict::Stable);
    Ok(())
}

#[test]
fn what_a_late_attempt_costs_is_not_saved_by_an_inherited_deadline() -> Result<(), Error> {
    // Once every caller has left, each attempt takes 202 ms of one of 8 workers, so it recovers below 39.6/s.
    for (of_service, of_call) in
        [(r#"error_cost: "200ms","#, ""), ("", r#"timeout: "100ms", fallback: Local(Fixed("200ms"))"#)]
    {
        let model = Model::from_ron(&format!(
            r#"(services: {{
                "api": (workers: 8, work: Fixed("2ms"), queue: (limit: 200), {of_service} calls: [(to: "db", inherit_deadline: true, {of_call})]),
                "db": (workers: 20, work: Exponential("5ms"))}},
            clients: {{"web": (load: Poisson("100/s"), call: (to: "api", timeout: "500ms"))}})"#
        ))?;
        assert_near(solve(&model).exit().map_or(0.0, |exit| exit.load().as_per_second()), 8.0 / 0.202, 0.1);
    }
    Ok(())
}
