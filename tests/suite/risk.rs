//! Times to collapse, against the exact sums for a birth-death chain.

use tipover::{Error, Model, Probability, risk::Risk};

use crate::common::{assert_near, base, shipped, solve};

/// Workers with exponential work of 100 ms, and a timeout that is out of reach.
fn plain(workers: u32, load: f64) -> Result<Model, Error> {
    base(&format!("db.workers={workers} db.work=100ms db.queue.limit=none web.load={load}/s web.call.timeout=1000d"))
}

/// From idle until `waiting` wait: the sum of the mean times to get from each number inside to the next.
fn exact(workers: u32, load: f64, waiting: u32) -> f64 {
    let steps = (0..workers + waiting).scan(0.0, |time, inside| {
        *time = (1.0 + 10.0 * f64::from(inside.min(workers)) * *time) / load;
        Some(*time)
    });
    steps.sum()
}

#[test]
fn the_chain_is_as_exact_at_ten_to_the_thirty_seconds_as_at_ten() -> Result<(), Error> {
    for (workers, load, waiting) in [(1, 7.0, 5), (1, 7.0, 80), (1, 5.0, 100), (8, 50.0, 200)] {
        let mean = Risk::new(&plain(workers, load)?).collapsed_at(waiting.into()).by_chain().run()?.collapse().mean();
        assert_near(mean.map_or(0.0, |mean| mean.as_secs()), exact(workers, load, waiting), 1e-11);
    }
    Ok(())
}

#[test]
fn the_chain_names_what_it_cannot_express() -> Result<(), Error> {
    for (setting, path) in [
        ("db.queue.order=Lifo", "services.db.queue.order"),
        (r#"db.work=Fixed("9ms")"#, "services.db.work"),
        ("db.instances=2", "services.db.instances"),
    ] {
        assert!(
            Risk::new(&base(setting)?).by_chain().run().is_err_and(|error| error.path() == Some(path)),
            "{setting}"
        );
    }
    Ok(())
}

#[test]
fn the_intervals_cover_the_exact_answer_about_as_often_as_they_claim() -> Result<(), Error> {
    // The first is common enough to wait for, and the second is not. Fewer than 16 of 20 has a chance of 0.3%.
    for (workers, load, waiting) in [(1, 7.0, 6), (2, 10.0, 22)] {
        let (model, exact, mut covered) = (plain(workers, load)?, exact(workers, load, waiting), 0);
        for seed in 0..20 {
            let found =
                Risk::new(&model).collapsed_at(waiting.into()).budget("150ms".parse()?).seed(seed).run()?.collapse();
            // A bound alone counts as a miss here, though it is no wrong answer.
            covered +=
                u32::from(found.low().as_secs() <= exact && found.high().is_some_and(|high| exact <= high.as_secs()));
        }
        assert!(covered >= 16, "{covered} of 20 with {waiting} waiting");
    }
    Ok(())
}

#[test]
fn a_queue_drains_at_its_spare_capacity_and_the_answer_repeats() -> Result<(), Error> {
    let model = plain(1, 7.0)?;
    let risk = Risk::new(&model).collapsed_at(9).recovered_at(0).budget("200ms".parse()?);
    let odds = risk.run()?;
    assert_near(odds.recovery().and_then(|time| time.mean()).map_or(0.0, |mean| mean.as_secs()), 9.0 / 3.0, 0.1);
    assert_eq!(odds, risk.run()?);
    Ok(())
}

#[test]
fn too_small_a_budget_gives_a_bound_and_says_so() -> Result<(), Error> {
    let odds = Risk::new(&plain(1, 5.0)?).collapsed_at(5000).budget("100ms".parse()?).run()?;
    assert!(
        odds.collapse().mean().is_none()
            && odds.collapse().low().as_secs() > 60.0
            && odds.caveats()[0].contains("bound")
    );
    Ok(())
}

#[test]
fn the_highest_load_is_just_under_the_one_that_the_exact_sum_allows() -> Result<(), Error> {
    let model = plain(1, 5.0)?;
    let period = tipover::Seconds::from_secs(exact(1, 6.0, 12))?;
    let load = Risk::new(&model).collapsed_at(12).budget("1s".parse()?).highest_load(period)?;
    assert!(load.is_some_and(|load| (5.5..=6.02).contains(&load.as_per_second())), "{load:?}");
    Ok(())
}

#[test]
fn a_longer_trigger_tips_it_more_often_and_the_odds_can_be_required() -> Result<(), Error> {
    let model = shipped("small-pool")?;
    let chances: Vec<f64> =
        Risk::new(&model).budget("300ms".parse()?).tipping("pause")?.iter().map(|row| row.chance().get()).collect();
    assert!(chances[0] < 0.2 && chances[6] > 0.8, "{chances:?}");
    let required =
        model.with([r#"require=[CollapsesRarerThan("1min"), TipChanceAtMost(scenario: "pause", chance: "10%")]"#])?;
    assert_eq!(
        solve(&required).requirements().iter().map(|result| result.holds()).collect::<Vec<_>>(),
        [Some(true), Some(false)]
    );
    Ok(())
}

#[test]
fn every_service_that_can_collapse_is_counted() -> Result<(), Error> {
    // The busier one has evenly spaced arrivals, so it is the other that chance tips, about every other day.
    let model = shipped("small-pool")?.to_ron();
    let big = r#"services: { "big": (workers: 4, work: Exponential("400ms"), queue: (limit: 2000)),"#;
    let app = r#"clients: { "app": (load: Paced("7/s"), call: (to: "big", timeout: "8s", retry: (attempts: 3))),"#;
    let model = Model::from_ron(&model.replace("services: {", big).replace("clients: {", app))?;
    let odds = Risk::new(&model).budget("1s".parse()?).run()?;
    assert_eq!((odds.service(), odds.meets("99.9%".parse()?, "30min".parse()?)), ("reports", Some(false)));
    Ok(())
}

#[test]
fn an_objective_inside_the_interval_is_neither_met_nor_missed() -> Result<(), Error> {
    let odds = Risk::new(&shipped("small-pool")?).budget("1s".parse()?).run()?;
    let (repair, up) = ("30min".parse()?, odds.collapse().mean().map_or(0.0, |mean| mean.as_secs()));
    let meets =
        |times: f64| Ok::<_, Error>(odds.meets(Probability::new(1.0 - times * 1800.0 / (1800.0 + up))?, repair));
    assert_eq!([meets(0.1)?, meets(1.0)?, meets(10.0)?], [Some(false), None, Some(true)]);
    Ok(())
}

#[test]
fn a_model_with_no_healthy_state_is_down_all_the_time() -> Result<(), Error> {
    for setting in ["clients.web.load=15/s", "services.reports.errors=15%"] {
        let (odds, day) = (Risk::new(&shipped("small-pool")?.with([setting])?).run()?, "1d".parse()?);
        assert_eq!(odds.outage_within(day, "1min".parse()?), day, "{setting}");
    }
    Ok(())
}

#[test]
fn with_retries_the_chain_and_the_simulator_agree_within_the_stated_error() -> Result<(), Error> {
    for retry in ["(attempts: 3)", r#"(attempts: 4, backoff: (base: "1s", jitter: Full))"#] {
        let model = shipped("small-pool")?.with([format!("clients.web.call.retry={retry}")])?;
        let risk = Risk::new(&model).budget("500ms".parse()?);
        let (real, chain) = (risk.run()?.collapse().mean(), risk.by_chain().run()?.collapse());
        assert!(Some(chain.low()) < real && real < chain.high(), "{real:?} against {chain:?}");
    }
    Ok(())
}

#[test]
fn the_short_queue_that_cures_a_model_is_not_taken_for_a_collapse() -> Result<(), Error> {
    for limit in ["services.reports.queue.limit=10", "services.reports.queue.limit=5"] {
        let model = shipped("small-pool")?.with([limit, r#"require=[CollapsesRarerThan("365d")]"#])?;
        assert!(!Risk::new(&model).run()?.can_collapse(), "{limit}");
        assert_eq!(solve(&model).passes(), Some(true));
    }
    Ok(())
}

#[test]
fn a_collapse_that_no_queue_would_show_is_not_passed() -> Result<(), Error> {
    let model = base(r#"db.queue.limit=0 db.reject_cost=15ms web.load=500/s require=[CollapsesRarerThan("1min")]"#)?;
    assert_ne!(solve(&model).passes(), Some(true));
    Ok(())
}

#[test]
fn a_schedule_can_collapse_it_at_the_first_instant() -> Result<(), Error> {
    let model = base(r#"web.load=Periodic(count:100,every:"1min")"#)?;
    let odds = Risk::new(&model).collapsed_at(50).budget("50ms".parse()?).run()?;
    assert!(odds.headline().starts_with("Its first requests"), "{}", odds.headline());
    Ok(())
}

#[test]
fn the_chain_is_never_saved_over_a_model() {
    let ran = crate::common::tipover("risk models/small-pool.ron --method chain --prism models/small-pool.ron");
    assert!(ran.code == 2 && ran.err.contains("must end in .pm"));
}
