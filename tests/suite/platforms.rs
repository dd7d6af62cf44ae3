//! What proxies, Kubernetes, brokers and shared machines do, against each one's rule worked out by hand.

use tipover::{
    Error, Files, Model,
    check::Verdict,
    sim::{Run, Simulation},
};

use crate::{
    common::{assert_near, base, between, one_service, play, served, shipped, solve, through},
    configs::*,
};

/// 100 evenly spaced requests a second that take 10 ms, and are not retried.
const PACED: &str = r#"db.work=Fixed("10ms") web.load=Paced("100/s") web.call.retry=none"#;

fn failing(instances: u32, lasts: &str) -> String {
    format!(r#"Errors(service:"db",instances:{instances},ratio:1,at:"10s",lasts:"{lasts}")"#)
}

fn failed(run: &Run, from: f64, to: f64) -> u64 {
    between(run, from, to).map(|row| row.requests().failed()).sum()
}

/// One service behind a policy from a file, for so long.
fn behind(config: String, service: &str, load: &str, run: &str) -> Result<Run, Error> {
    let model = Model::from_text(
        &one_service(service, load, r#"policy: [File(path: "config")]"#),
        &Files::in_memory([("config", config)]),
    )?;
    play(&model.with([format!(r#"scenarios.s=(run: "{run}", events: [])"#)])?, "s")
}

fn has_finding(model: &Model, code: &str) -> bool {
    solve(model).findings().iter().any(|finding| finding.code().to_string() == code)
}

#[test]
fn envoy_ejects_within_its_share_and_not_at_all_in_a_panic() -> Result<(), Error> {
    let run = |ejection: &str, bad| {
        through(&format!("{PACED} db.instances=4 db.ejection=({ejection})"), "40s", &failing(bad, "30s"))
    };
    // In 20 s each instance gets 500 requests.
    let cases = [
        ("rule:Envoy()", 1, 500),
        ("rule:Envoy(always_one:true)", 1, 0),
        ("rule:Envoy(),most:0.25", 1, 0),
        ("rule:Envoy(),most:1", 2, 0),
        ("rule:Envoy(),most:1", 3, 1500),
        ("rule:Envoy(panic_below:0),most:1", 3, 0),
        ("rule:Envoy(),most:1,on_errors:false", 1, 500),
    ];
    for (ejection, bad, expected) in cases {
        assert_eq!(failed(&run(ejection, bad)?, 15.0, 35.0), expected, "{ejection} with {bad} failing");
    }
    // Out at 10.2 s for 12 s, back at the sweep at 30 s, and then out for 24 s.
    let sweeps = through(
        &format!(r#"{PACED} db.instances=4 db.ejection=(rule:Envoy(),most:1,lasts:"12s")"#),
        "70s",
        &failing(1, "60s"),
    )?;
    let ejected = sweeps.timeline().iter().filter(|row| row.services()[0].ejections() > 0);
    assert_eq!(Vec::from_iter(ejected.map(|row| row.start().as_secs())), [10.0, 30.0, 60.0]);
    assert!(has_finding(&base("db.instances=4 db.ejection=(rule:Envoy())")?, "never-ejects"));
    Ok(())
}

#[test]
fn nginx_marks_every_server_down_for_a_fixed_time_but_never_a_lone_one() -> Result<(), Error> {
    let run = |instances| {
        through(
            &format!(r#"{PACED} db.instances={instances} db.ejection=(rule:Nginx,after:1,lasts:"10s")"#),
            "60s",
            &failing(2, "1s"),
        )
    };
    // They fail in second 10, and are tried again when more than ten whole seconds have passed.
    assert_near(run(2)?.totals().services()[0].rejected() as f64, 1100.0, 0.01);
    assert_eq!((failed(&run(2)?, 22.0, 60.0), run(1)?.totals().services()[0].rejected()), (0, 0));
    Ok(())
}

#[test]
fn envoy_does_not_retry_its_own_overflow_and_a_budget_s_refusals_are_counted() -> Result<(), Error> {
    let config =
        cluster("retry_policy: {retry_on: 5xx, num_retries: 3}", "circuit_breakers: {thresholds: [{max_requests: 1}]}");
    let run = behind(config, r#"workers: 9, work: Fixed("190ms")"#, r#"Paced("20/s")"#, "10s")?;
    assert_eq!((run.totals().requests().retries(), run.totals().services()[0].blocked()), (0, 150));
    // Of 1,000 calls that want one retry, the bucket's 10 and a tenth of the other 999 get it.
    let run = through(&format!("{PACED} db.errors=1 web.call.retry=(attempts:2,budget:Ratio(ratio:0.1))"), "10s", "")?;
    assert_eq!((run.totals().requests().retries(), run.totals().services()[0].over_budget()), (109, 891));
    Ok(())
}

#[test]
fn a_status_that_is_fatal_ends_a_hedged_call() -> Result<(), Error> {
    for (codes, attempts) in [("", 10), ("\"UNAVAILABLE\"", 10), ("\"INTERNAL\"", 30)] {
        let config = grpc(&format!(
            r#""hedgingPolicy": {{"maxAttempts": 3, "hedgingDelay": "1s", "nonFatalStatusCodes": [{codes}]}}"#
        ));
        let run = behind(config, r#"workers: 9, work: Fixed("1ms"), errors: 1"#, r#"Paced("1/s")"#, "10s")?;
        assert_eq!(run.totals().requests().attempts(), attempts, "{codes}");
    }
    Ok(())
}

#[test]
fn the_presets_wait_and_pay_as_their_libraries_do() -> Result<(), Error> {
    let (errors, refuses) = ("db.errors=1", r#"db.admission=(rate:"1/h",burst:1)"#);
    // 500 tokens at 14, or at 5 for throttling. Stripe never waits under half a second.
    let cases = [
        ("AwsSdk", errors, "9s", 35),
        ("AwsSdk", refuses, "9s", 100),
        ("AwsSdkBefore2026", errors, "9s", 100),
        ("Stripe", errors, "499ms", 0),
    ];
    for (preset, service, deadline, retries) in cases {
        let call = format!(r#"web.call=(to:"db",deadline:"{deadline}",policy:[Preset({preset})])"#);
        let run = through(&format!(r#"db.work=Fixed("1ms") {service} web.load=Paced("1/s") {call}"#), "100s", "")?;
        assert_eq!(run.totals().requests().retries(), retries, "{preset}");
    }
    Ok(())
}

#[test]
fn a_quota_stops_all_work_until_the_next_period() -> Result<(), Error> {
    let slowest = |settings: &str| {
        let run = through(&format!(r#"{PACED} web.call.timeout=none {settings}"#), "10s", "")?;
        Ok::<_, Error>(run.totals().latency().map_or(0.0, |latency| latency.p99().as_secs()))
    };
    // 20 ms in each of two periods, and 10 in a third.
    assert_near(slowest(r#"web.load=1/s db.work=50ms db.slowdown.cores=200m"#)?, 0.21, 0.01);
    // Ten threads use 200 ms of CPU in 20 ms, twice, and the rest in 10 ms. Plain sharing would take 250 ms.
    let ten = r#"web.load=Periodic(count:10,every:"1s") db.work=50ms db.slowdown.cores=2"#;
    assert_near(slowest(&format!("{ten} db.slowdown.quota_period=100ms"))?, 0.21, 0.01);
    // Overloaded, it does what the quota allows, pause or no pause.
    let run = through(&format!("{PACED} db.slowdown.cores=0.3"), "30s", r#"Pause(service:"db",at:"10s",lasts:"5s")"#)?;
    assert_near(served(&run, 0, 5.0, 30.0).completed() as f64, 20.0 * 30.0, 0.04);
    assert!(has_finding(&base("web.load=5/s db.slowdown.cores=0.2")?, "cpu-throttled"));
    Ok(())
}

#[test]
fn a_crash_loop_backs_off() -> Result<(), Error> {
    let settings = format!(r#"{PACED} db.consumer=() db.startup=1s db.restart_backoff=(cap:"30s")"#);
    let run = through(&settings, "120s", r#"Poison(service:"db",at:"10s")"#)?;
    let crashes = between(&run, 0.0, 120.0).filter(|row| row.services()[0].restarts() > 0);
    // Waits of 0, 10, 20, 30 and 30 s, each with a second to start.
    assert_eq!(Vec::from_iter(crashes.map(|row| row.start().as_secs())), [10.0, 11.0, 22.0, 43.0, 74.0, 105.0]);
    Ok(())
}

#[test]
fn a_slow_database_restarts_every_instance_whose_probe_calls_it() -> Result<(), Error> {
    for (name, restarts) in [("deep-probe", 4), ("deep-probe-fixed", 0)] {
        let model = shipped(name)?
            .with([r#"scenarios.s=(run: "41s", events: [Pause(service: "db", at: "30s", lasts: "9s")])"#])?;
        assert_eq!(play(&model, "s")?.totals().services()[0].restarts(), restarts, "{name}");
    }
    Ok(())
}

#[test]
fn an_autoscaler_on_cpu_does_not_see_workers_that_wait() -> Result<(), Error> {
    // The workers of one instance are 90% busy, and use a tenth of a core.
    let model = Model::from_ron(
        r#"(services: {
            "api": (workers: 10, work: Fixed("1ms"), calls: [(to: "db")], autoscale: (max: 9, target: "50%", delay: "1s")),
            "db": (workers: 99, work: Fixed("89ms")),
        }, clients: {"web": (load: Paced("100/s"), call: (to: "api"))}, scenarios: {"s": (run: "200s", events: [])})"#,
    )?;
    let quota = "services.api.slowdown.cores=0.5";
    let cases = [
        (&[][..], 2),
        (&["services.api.autoscale.cpu_request=1", quota], 1),
        (&["services.api.autoscale.cpu_request=45m", quota], 5),
        (&["services.api.autoscale.tolerance=1"], 1),
    ];
    for (settings, instances) in cases {
        assert_eq!(
            play(&model.with(settings)?, "s")?.timeline()[190].services()[0].serving(),
            instances,
            "{settings:?}"
        );
    }
    assert!(has_finding(&model.with(cases[1].0)?, "blind-autoscaler"));
    Ok(())
}

#[test]
fn a_late_finish_counts_and_a_copy_takes_a_free_worker() -> Result<(), Error> {
    let run = |workers: u32, more: &str| {
        let consumer =
            format!(r#"db.workers={workers} db.work=Fixed("100s") db.consumer=(visibility_timeout:"30s",{more})"#);
        let run = through(&format!(r#"{consumer} web.load=Paced("1/h") web.call=(to:"db")"#), "5h", "")?;
        let (seen, served) = (run.totals().requests(), run.totals().services()[0]);
        Ok::<_, Error>([seen.succeeded(), seen.failed(), served.completed(), served.redelivered()])
    };
    // Each is delivered again after 30, 60 and 90 s if a worker has taken the last copy.
    assert_eq!([run(1, "")?, run(2, "")?, run(9, "")?], [[5, 0, 5, 5], [5, 0, 10, 10], [5, 0, 20, 15]]);
    assert_eq!(run(9, "dead_letter_after:2")?, [0, 5, 10, 5]);
    Ok(())
}

#[test]
fn a_batch_that_outlasts_the_poll_limit_is_never_committed() -> Result<(), Error> {
    let settings = |records: u32| {
        let consumer =
            format!(r#"db.workers=1 db.work=Fixed("2min") db.consumer=(poll:(records:{records}),dead_letter_after:3)"#);
        format!(r#"{consumer} db.queue.limit=none web.load=Paced("1/h") web.call=(to:"db") web.within=3h"#)
    };
    // The first of four is taken alone, and the next three take six minutes of the five.
    let burst = r#"Burst(count:4,at:"30min")"#;
    assert_eq!(through(&settings(500), "5h", burst)?.totals().requests().succeeded(), 2);
    assert_eq!(through(&settings(2), "5h", burst)?.totals().requests().succeeded(), 9);
    assert_eq!(
        [500, 2].map(|records| base(&settings(records)).map(|model| solve(&model).verdict())),
        [Ok(Verdict::Vulnerable), Ok(Verdict::Stable)]
    );
    Ok(())
}

#[test]
fn a_nested_pool_is_safe_with_fewer_threads_than_connections() -> Result<(), Error> {
    for (threads, verdict) in [(9, Verdict::Stable), (10, Verdict::Vulnerable)] {
        let model =
            shipped("nested-pool")?.with([format!(r#"clients.app.load=Users(count: {threads}, think: "500ms")"#)])?;
        assert_eq!((tipover::check(&model).verdict(), has_finding(&model, "nested-pool")), (verdict, threads == 10));
    }
    let endless = shipped("nested-pool")?.with(["services.pool.calls.pool.endpoint=transaction"]);
    assert!(endless.is_err_and(|error| error.message().contains("deadlock")));
    Ok(())
}

#[test]
fn a_rare_kind_of_request_can_stick_by_itself() -> Result<(), Error> {
    // 20 writes at once hold every connection, and 100 large messages take 100 s of a batch's 60.
    let pool = r#"(services: {"pool": (workers: 20, work: Exponential("10ms"), queue: (limit: 100),
            calls: [(to: "pool", endpoint: "read")], endpoints: {"read": (calls: [])})},
        clients: {"reads": (load: Poisson("100/s"), call: (to: "pool", endpoint: "read", timeout: "1s")),
                  "writes": (load: Poisson("0.1/s"), call: (to: "pool", timeout: "1s"))})"#;
    let batch = r#"(services: {"mail": (workers: 1, work: Fixed("10ms"), consumer: (poll: (records: 500, limit: "60s")),
            endpoints: {"large": (work: Fixed("1s"))})},
        clients: {"small": (load: Poisson("10/s"), call: (to: "mail"), within: "60s"),
                  "large": (load: Paced("0.05/s"), call: (to: "mail", endpoint: "large"), within: "60s")})"#;
    for text in [pool, batch] {
        assert_eq!(solve(&Model::from_ron(text)?).verdict(), Verdict::Vulnerable, "{text}");
    }
    Ok(())
}

#[test]
fn probes_alone_can_keep_a_dependency_down() -> Result<(), Error> {
    // 30 probes a second, four times each, against 67 a second.
    let model = Model::from_ron(
        r#"(services: {"api": (instances: 30, workers: 20, work: Fixed("5ms"), readiness: (every: "1s", own_worker: true),
                calls: [(to: "db", timeout: "200ms", retry: (attempts: 4), count: 0, in_readiness: true)]),
            "db": (workers: 1, work: Fixed("15ms"), queue: (limit: 500))},
        clients: {"web": (load: Poisson("20/s"), call: (to: "api", timeout: "1s"))})"#,
    )?;
    assert_eq!(solve(&model).verdict(), Verdict::Vulnerable);
    Ok(())
}

#[test]
fn calls_can_go_both_ways_through_different_endpoints() -> Result<(), Error> {
    let model = Model::from_ron(
        r#"(services: {
            "orders": (workers: 50, work: Fixed("1ms"), calls: [(to: "users", count: 2)], endpoints: {"count": (calls: [])}),
            "users": (workers: 50, work: Fixed("4ms"), blocking: false, calls: [(to: "orders", endpoint: "count", count: 3)]),
        }, clients: {"web": (load: Paced("10/s"), call: (to: "orders"))})"#,
    )?;
    let run = Simulation::new(&model).run()?;
    assert_eq!(Vec::from_iter(run.totals().services().iter().map(|service| service.attempts())), [600 * 7, 600 * 2]);
    // One attempt, and twice one with three more.
    assert_near(run.totals().latency().map_or(0.0, |latency| latency.p50().as_secs()), 0.015, 0.01);
    Ok(())
}

#[test]
fn a_cache_with_room_for_a_quarter_of_its_keys_answers_a_quarter() -> Result<(), Error> {
    for (more, hits) in [("", Some(0.25)), (",starts:Cold", Some(0.25)), (",skew:1", None)] {
        let settings = format!(r#"web.call.cache=(keys:2000,size:500,ttl:"1d"{more})"#);
        let simulated = 1.0 - served(&through(&settings, "60s", "")?, 0, 10.0, 60.0).attempts() as f64 / 50.0 / 700.0;
        let solved = 1.0 - solve(&base(&settings)?).equilibria()[0].utilization().get() * 1000.0 / 700.0;
        assert_near(simulated, hits.unwrap_or(solved), 0.08);
        assert_near(solved, hits.unwrap_or(simulated), 0.02);
    }
    assert!(has_finding(&base(r#"web.call.cache=(keys:2000,size:500,ttl:"1d")"#)?, "cache-too-small"));
    Ok(())
}

#[test]
fn services_on_one_machine_get_no_more_done_than_its_cores() -> Result<(), Error> {
    let model = shipped("shared-machine")?.with([
        "clients.analysts.load=200/s",
        "clients.web.load=1000/s",
        "scenarios.slow-reports.events=[]",
    ])?;
    let [api, reports] = [0, 1]
        .map(|service| Simulation::new(&model).run().map(|run| served(&run, service, 20.0, 120.0).completed() as f64));
    // Of eight cores, in proportion to the 4 and 64 workers.
    assert_near(api? * 0.01 / 100.0, 8.0 * 4.0 / 68.0, 0.05);
    assert_near(reports? * 0.2 / 100.0, 8.0 * 64.0 / 68.0, 0.05);
    Ok(())
}

#[test]
fn a_low_priority_that_is_never_served_is_not_healthy() -> Result<(), Error> {
    let model = Model::from_ron(
        r#"(services: {"db": (workers: 4, work: Exponential("20ms"), queue: (by_priority: true))},
            clients: {
                "web": (load: Users(count: 40, think: "1ms"), call: (to: "db"), priority: 1),
                "compaction": (load: Users(count: 40, think: "20s"), call: (to: "db")),
            })"#,
    )?;
    assert!(solve(&model).verdict() == Verdict::Overloaded && has_finding(&model, "starved-priority"));
    assert_eq!(Simulation::new(&model.with(["clients.compaction.load.count=2"])?).run()?.recovered(), Some(false));
    assert_eq!(solve(&model.with(["services.db.queue.promote_after=1s"])?).verdict(), Verdict::Stable);
    Ok(())
}

#[test]
fn after_a_lost_answer_a_poll_finds_the_write_and_a_resend_does_it_twice() -> Result<(), Error> {
    for (asks, twice) in [(true, 0), (false, 100)] {
        let retry = format!(r#"web.call.retry=(attempts:3,asks_status:{asks},backoff:(base:"1s"))"#);
        let run =
            through(&format!("{PACED} {retry}"), "20s", r#"LoseAnswers(service:"db",ratio:1,at:"5s",lasts:"1s")"#)?;
        let seen = run.totals().requests();
        assert_eq!((seen.retries(), seen.failed(), run.totals().services()[0].repeated()), (100, 0, twice));
    }
    // A write of 2 s is asked after at 0.8, 1.1, 1.4, 1.7 and 2.0 s.
    let slow = r#"db.work=Fixed("2s") web.load=Paced("1/s") web.call.retry=(attempts:9,asks_status:true,cost:0,backoff:(base:"300ms",factor:1))"#;
    let seen = through(slow, "10s", "")?.totals().requests();
    assert_eq!((seen.succeeded(), seen.retries()), (10, 50));
    Ok(())
}

#[test]
fn elections_leave_a_leader_the_share_of_its_time_between_them() -> Result<(), Error> {
    // A second to miss a heartbeat and a second to elect leave half of 400/s.
    let model = shipped("election-storm")?;
    assert_near(solve(&model).exit().map_or(0.0, |exit| exit.load().as_per_second()), 200.0, 0.05);
    assert_eq!(served(&play(&model, "slow-disk")?, 0, 40.0, 120.0).elections(), 40);
    Ok(())
}

#[test]
fn a_ramp_rises_evenly_and_overlapping_events_multiply() -> Result<(), Error> {
    let run = through(
        PACED,
        "40s",
        r#"Ramp(to:3,at:"10s",lasts:"20s"),Load(by:2,at:"20s",lasts:"15s"),Load(by:0,at:"33s",lasts:"1s")"#,
    )?;
    let requests = |from, to| between(&run, from, to).map(|row| row.requests().requests()).sum::<u64>() as f64;
    for (from, to, expected) in [(10.0, 20.0, 1500.0), (20.0, 30.0, 5000.0), (30.0, 35.0, 800.0), (35.0, 40.0, 500.0)] {
        assert_near(requests(from, to), expected, 0.005);
    }
    Ok(())
}

#[test]
fn fix_has_a_cure_for_each_loop() -> Result<(), Error> {
    let cures = [
        ("nested-pool", "blocking"),
        ("election-storm", "leader.own_worker"),
        ("poll-batch", "poll.records"),
        ("redelivery", "visibility_timeout"),
    ];
    for (name, field) in cures {
        let advice = tipover::fix::fix(&shipped(name)?);
        assert!(
            advice.fixes().iter().flat_map(|fix| fix.settings()).any(|setting| setting.path().ends_with(field)),
            "{name}: {advice:?}"
        );
    }
    Ok(())
}

#[test]
fn a_retry_storm_is_found_though_restarts_often_end_it_by_luck() -> Result<(), Error> {
    let model = Model::from_ron(
        r#"(services: {"db": (instances: 6, workers: 8, work: Exponential("20ms"), queue: (limit: 800),
            liveness: (every: "5s", timeout: "5s", failures: 2), restart_backoff: ())},
        clients: {"web": (load: Poisson("1/s"), call: (to: "db", timeout: "300ms",
            retry: (attempts: 5, backoff: (base: "25ms", cap: "250ms", jitter: Full))))})"#,
    )?;
    // Five attempts at each of these loads are well over the 2,400/s that it serves.
    for load in [680, 750] {
        let report =
            tipover::check::Checker::new(&model.with([format!("clients.web.load={load}/s")])?).without_witness().run();
        assert_eq!(report.verdict(), Verdict::Vulnerable, "at {load}/s");
    }
    Ok(())
}
