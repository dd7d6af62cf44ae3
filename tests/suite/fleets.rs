//! Fleets, caches and consumers: the figure that each shipped model is about, and the rules behind them.

use tipover::{Error, check::Verdict, recover::Recover, sim::Simulation};

use crate::common::{assert_near, base, between, play, served, shipped, solve, through};

#[test]
fn when_every_key_expires_a_hundred_a_second_become_ten_thousand() -> Result<(), Error> {
    let model = shipped("ttl-herd")?.with(["clients.web.call.cache.ttl=10s", "scenarios.five-minutes.run=11s"])?;
    let run = Simulation::new(&model).interval("20ms".parse()?).run()?;
    assert_near(served(&run, 0, 0.0, 10.0).attempts() as f64 / 10.0, 90.0, 0.1);
    assert_near(served(&run, 0, 9.999, 10.019).attempts() as f64 / 0.02, 10_000.0, 0.15);
    // With its own TTL: 90/s that cannot be cached, and 3,000 keys every 300 s.
    assert_near(solve(&shipped("ttl-herd")?).equilibria()[0].utilization().get() * 2000.0, 100.0, 0.01);
    Ok(())
}

#[test]
fn a_cold_cache_fills_only_if_the_load_comes_back_by_steps() -> Result<(), Error> {
    let model = shipped("cold-cache")?;
    assert_eq!([play(&model, "flush")?.recovered(), play(&model, "by-steps")?.recovered()], [Some(false), Some(true)]);
    // Every request makes three attempts at a capacity of 2,000/s.
    assert_near(solve(&model).exit().map_or(0.0, |exit| exit.load().as_per_second()), 2000.0 / 3.0, 0.03);
    let recovery = Recover::new(&model).run();
    let plan = recovery.best().expect("a plan");
    assert!(plan.confirmed() == Some(true) && plan.steps()[0].admit().get() < 0.067 && plan.steps().len() > 3);
    Ok(())
}

#[test]
fn least_connections_sends_most_of_the_load_to_the_instance_that_fails_fast() -> Result<(), Error> {
    let run = play(&shipped("black-hole")?, "one-fails-fast")?;
    let share = run.instances(0)[0].completed() as f64 / run.totals().services()[0].completed() as f64;
    assert!((0.8..0.9).contains(&share), "{share}");
    Ok(())
}

#[test]
fn in_a_gray_failure_only_the_client_sees_anything_wrong() -> Result<(), Error> {
    let run = play(&shipped("gray-failure")?, "bad-card")?;
    let seen = run.totals().services()[0];
    assert_eq!([seen.errored(), seen.rejected(), seen.probes_failed(), seen.attempts() - seen.completed()], [0; 4]);
    let (failed, all) = between(&run, 10.0, 60.0)
        .fold((0, 0), |(failed, all), row| (failed + row.requests().failed(), all + row.requests().requests()));
    assert_near(failed as f64 / all as f64, 0.8 / 4.0, 0.05);
    Ok(())
}

#[test]
fn one_slow_instance_holds_more_callers_than_the_other_nine() -> Result<(), Error> {
    let run = play(&shipped("slow-node")?, "one-slow")?;
    let waiting: Vec<f64> = run.instances(1).iter().map(|instance| instance.callers_waiting()).collect();
    assert_near(waiting[0] / waiting[1..].iter().sum::<f64>(), 20.0 / 9.0, 0.1);
    Ok(())
}

#[test]
fn a_shared_liveness_probe_restarts_instances_one_after_another() -> Result<(), Error> {
    let [shared, apart] =
        [shipped("liveness-probe")?, shipped("liveness-probe-fixed")?].map(|model| play(&model, "spike"));
    let shared = shared?;
    assert!(served(&shared, 0, 120.0, 180.0).restarts() >= 8 && shared.recovered() == Some(false));
    assert_eq!(apart?.totals().services()[0].restarts(), 0);
    Ok(())
}

#[test]
fn three_at_seventy_percent_become_two_at_a_hundred_and_five() -> Result<(), Error> {
    let model = shipped("node-loss")?.with(["clients.web.call.retry=none", "require=none"])?;
    for (instances, used) in [(3, 0.7), (2, 1.05)] {
        assert_near(
            solve(&model.with([format!("services.api.instances={instances}")])?).equilibria()[0].utilization().get(),
            used,
            0.001,
        );
    }
    assert_near(served(&play(&model, "lose-one")?, 0, 10.0, 60.0).completed() as f64, 2000.0 * 50.0, 0.02);
    Ok(())
}

#[test]
fn lag_grows_a_second_a_second_behind_one_message() -> Result<(), Error> {
    let run = play(&shipped("poison-message")?, "poison")?;
    assert_near(served(&run, 0, 119.0, 120.0).lag().as_secs(), 110.0, 0.01);
    let seen = play(&shipped("poison-message-fixed")?, "poison")?.totals().services()[0];
    assert_eq!((seen.restarts(), seen.dropped()), (3, 1));
    Ok(())
}

#[test]
fn twice_the_app_instances_get_less_out_of_the_database() -> Result<(), Error> {
    for (instances, connections) in [(10, 320.0), (20, 640.0)] {
        let settings = [
            format!("services.app.instances={instances}"),
            "clients.web.load=3000/s".into(),
            "scenarios.burst.run=20s".into(),
        ];
        let run = play(&shipped("more-servers-less-work")?.with(settings)?, "burst")?;
        let by_the_law = connections / (0.02 * (1.0 + (connections - 1.0) * (0.01 + 0.00005 * connections)));
        assert_near(served(&run, 1, 10.0, 20.0).useful() as f64 / 10.0, by_the_law, 0.04);
    }
    Ok(())
}

#[test]
fn at_night_only_shedding_helps() -> Result<(), Error> {
    let model = shipped("night-incident")?;
    let mut done = Vec::new();
    for scenario in ["repaired", "ten-more-machines", "restart-everything", "admit-and-ramp"] {
        let run = play(&model, scenario)?;
        assert_eq!(run.recovered(), Some(scenario == "admit-and-ramp"), "{scenario}");
        done.push(served(&run, 0, 600.0, 900.0).completed());
    }
    assert!(done[1] < done[0] && done[2] < done[0], "{done:?}");
    Ok(())
}

#[test]
fn a_cache_misses_as_often_as_its_keys_expire() -> Result<(), Error> {
    // Each of 100 keys is asked for 7 times a second, and is gone for a seventh of a second and a call after each second.
    let gap = 1.0 / 7.0 + 0.1;
    let caches = [("", gap / (1.0 + gap)), (",single_flight:true", 1.0 / 7.0 / (1.0 + gap))];
    for (more, share) in caches {
        let settings = format!(r#"db.workers=99 db.work=Fixed("100ms") web.call.cache=(keys:100,ttl:"1s"{more})"#);
        assert_near(solve(&base(&settings)?).equilibria()[0].utilization().get() * 990.0, 700.0 * share, 0.01);
        assert_near(
            served(&through(&settings, "60s", "")?, 0, 0.0, 60.0).attempts() as f64 / 60.0,
            700.0 * share,
            0.06,
        );
    }
    Ok(())
}

#[test]
fn stale_entries_hide_an_outage_for_as_long_as_they_may_be_served() -> Result<(), Error> {
    let cache = r#"web.call.cache=(keys:10,ttl:"1s",serve_stale:"5s",starts:Together)"#;
    let run = through(cache, "10s", r#"Errors(service:"db",ratio:1,at:"0s",lasts:"1h")"#)?;
    assert!(between(&run, 0.0, 6.0).all(|row| row.requests().failed() == 0));
    assert!(between(&run, 6.0, 10.0).all(|row| row.requests().succeeded() == 0));
    Ok(())
}

#[test]
fn a_rolling_restart_takes_one_batch_out_at_a_time() -> Result<(), Error> {
    let run = through("db.instances=6 db.startup=2s", "10s", r#"Restart(service:"db",batch:2,at:"1.5s")"#)?;
    let serving: Vec<u64> = between(&run, 0.0, 10.0).map(|row| row.services()[0].serving()).collect();
    assert_eq!((serving, run.totals().requests().failed()), (vec![6, 4, 4, 4, 4, 4, 4, 6, 6, 6], 0));
    Ok(())
}

#[test]
fn the_autoscaler_reaches_its_target_after_its_delay_and_lets_go_after_its_cool_down() -> Result<(), Error> {
    // Four instances at 17.5% get four times the load, which at 40% needs seven.
    let scaler = r#"db.instances=4 db.autoscale=(max:20,target:0.41,every:"2s",delay:"5s",cool_down:"10s")"#;
    let run = through(scaler, "60s", r#"Load(by:3.7,at:"0s",lasts:"30s")"#)?;
    let serving = |at: f64| served(&run, 0, at, at + 1.0).serving();
    assert_eq!([5.0, 20.0, 38.0, 55.0].map(serving), [4, 7, 7, 4]);
    Ok(())
}

#[test]
fn a_fleet_is_as_many_services_each_with_its_share() -> Result<(), Error> {
    for balancer in ["RoundRobin", "Random", "LeastConnections", "TwoChoices"] {
        let report = solve(&base(&format!("db.instances=1000 db.balancer={balancer} web.load=700k/s"))?);
        assert_eq!(report.verdict(), Verdict::Vulnerable);
        assert_near(report.exit().map_or(0.0, |exit| exit.load().as_per_second()), 1e6 / 3.0, 0.03);
    }
    Ok(())
}
