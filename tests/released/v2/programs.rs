//! The programs in the release's documentation of its API. These only have to compile.

fn check() -> Result<(), tipover::Error> {
    use tipover::{Model, check::Verdict};

    let report = tipover::check(&Model::from_ron(include_str!("../v1/models/checkout.ron"))?);
    assert_eq!(report.verdict(), Verdict::Vulnerable);
    assert_eq!(report.bottleneck(), Some("db"));
    Ok(())
}

fn confirm() -> Result<(), tipover::Error> {
    let model = tipover::Model::from_ron(include_str!("../v1/models/checkout.ron"))?;
    let experiment = tipover::confirm::Confirm::new(&model).plan()?;
    assert!(experiment.peak() > "700/s".parse()?);
    Ok(())
}

fn diagnose() -> Result<(), tipover::Error> {
    use tipover::{
        Files,
        diagnose::{Diagnose, State},
    };

    let found = Diagnose::new().run_in(&Files::disk(), &["docs/example/incident.csv"])?;
    assert_eq!(found.state(), State::Metastable);
    Ok(())
}

fn diff() -> Result<(), tipover::Error> {
    use tipover::{
        Model,
        diff::{Change, Diff},
    };

    let new = Model::from_ron(include_str!("../v1/models/checkout.ron"))?;
    let old = new.with(["clients.web.call.retry.attempts=1"])?;
    let found = Diff::new(&old, &new).run();
    assert_eq!((found.change(), found.causes()[0].path()), (Change::Worse, "clients.web.call.retry.attempts"));
    Ok(())
}

fn files() -> Result<(), tipover::Error> {
    use tipover::{Files, Model};

    let text = r#"(
    services: { "db": (workers: 20, work: Exponential("20ms")) },
    clients: { "web": (load: Poisson("700/s"), call: (to: "db", policy: [File(path: "Cargo.toml")])) },
)"#;
    assert!(Model::from_text(text, &Files::denied()).is_err());
    let files = Files::in_memory([("shop.ron", include_str!("models/shop.ron"))]);
    assert_eq!(Model::from_file_in(&files, "shop.ron", ["name=mine"])?.name(), Some("mine"));
    Ok(())
}

fn fix() -> Result<(), tipover::Error> {
    use tipover::Model;

    let model = Model::from_ron(include_str!("../v1/models/exhausted-pool.ron"))?;
    let advice = tipover::fix::fix(&model);
    let mended = model.with_settings(advice.fixes()[0].settings())?;
    assert_eq!(tipover::check(&mended).passes(), Some(true));
    Ok(())
}

fn fixed_point_feedback() -> Result<(), tipover::Error> {
    use tipover::{
        Rate,
        fixed_point::{EquilibriumKind, Feedback},
    };

    // Every request is tried three times once the service is overloaded.
    let service = Feedback::new("1000/s".parse()?, |rho| if rho < 1.0 { 1.0 } else { 3.0 })?;
    let solution = service.solve("700/s".parse()?)?;
    assert_eq!(solution.equilibria()[2].kind(), EquilibriumKind::Metastable);
    assert_eq!(solution.exit_load().map(|load| load.to_string()).as_deref(), Some("333/s"));
    Ok(())
}

fn formula_backlog() -> Result<(), tipover::Error> {
    use tipover::formula::drain;
    let outlook = drain(1000, 150, "200/s".parse()?, "240/s".parse()?, Some("160/s".parse()?))?;
    assert_eq!(outlook.time(), Some("21.25s".parse()?)); // 850 / 40
    Ok(())
}

fn formula_breaker() -> Result<(), tipover::Error> {
    use tipover::formula::false_trip_interval;
    // Two heads in a row take six tosses on average.
    let interval = false_trip_interval("1/s".parse()?, "50%".parse()?, 2)?;
    assert!(interval.is_some_and(|time| (time.as_secs() - 6.0).abs() < 1e-12));
    Ok(())
}

fn formula_breaker_2() -> Result<(), tipover::Error> {
    use tipover::formula::window_trip_probability;
    let chance = window_trip_probability("50%".parse()?, 4, "75%".parse()?)?;
    assert!((chance.get() - 5.0 / 16.0).abs() < 1e-12);
    Ok(())
}

fn formula_cache() -> Result<(), tipover::Error> {
    use tipover::formula::cache_load;
    let load = cache_load("1000/s".parse()?, "75%".parse()?, Some("400/s".parse()?))?;
    assert_eq!((load.warm(), load.cold_admit()), ("250/s".parse()?, Some("40%".parse()?)));
    Ok(())
}

fn formula_cache_2() -> Result<(), tipover::Error> {
    use tipover::formula::expiry_window;
    assert_eq!(expiry_window("300s".parse()?, "20%".parse()?).as_secs(), 120.0);
    Ok(())
}

fn formula_fleet() -> Result<(), tipover::Error> {
    use tipover::formula::headroom;
    let after = headroom(3, 1, "70%".parse()?, "1".parse()?)?; // 105%
    assert_eq!((after.survives(), after.nodes_needed()), (false, 4));
    Ok(())
}

fn formula_fleet_2() -> Result<(), tipover::Error> {
    use tipover::formula::black_hole_share;
    assert_eq!(black_hole_share(2, "3s".parse()?, "1s".parse()?)?.get(), 0.75);
    Ok(())
}

fn formula_fleet_3() -> Result<(), tipover::Error> {
    use tipover::formula::slow_slot_share;
    assert_eq!(slow_slot_share(10, "9".parse()?)?.get(), 0.5);
    Ok(())
}

fn formula_fleet_4() -> Result<(), tipover::Error> {
    use tipover::formula::shared_limit;
    assert_eq!(shared_limit(20, 32, 400)?.limit_per_instance(), 20);
    Ok(())
}

fn formula_latency() -> Result<(), tipover::Error> {
    use tipover::formula::Station;
    // One worker at 80%: the mean is the work over the idle share, 1 ms / 0.2.
    let latency = Station::new("1ms".parse()?, 1, None)?.at("80%".parse()?);
    assert_eq!(latency.mean().map(|mean| mean.to_string()).as_deref(), Some("5 ms"));
    assert_eq!(Station::new("1ms".parse()?, 1, None)?.at("120%".parse()?).mean(), None);
    Ok(())
}

fn formula_little() -> Result<(), tipover::Error> {
    use tipover::formula::in_flight;
    assert_eq!(in_flight("300/s".parse()?, "30ms".parse()?).get(), 9.0);
    Ok(())
}

fn formula_little_2() -> Result<(), tipover::Error> {
    use tipover::formula::latency_of;
    assert_eq!(latency_of("20".parse()?, "200/s".parse()?)?.as_secs(), 0.1);
    Ok(())
}

fn formula_little_3() -> Result<(), tipover::Error> {
    use tipover::formula::throughput_of;
    assert_eq!(throughput_of("240".parse()?, "800ms".parse()?)?.as_per_second(), 300.0);
    Ok(())
}

fn formula_little_4() -> Result<(), tipover::Error> {
    use tipover::formula::max_timeout;
    assert_eq!(max_timeout(120, "300/s".parse()?, 2)?.as_secs(), 0.2);
    Ok(())
}

fn formula_little_5() -> Result<(), tipover::Error> {
    use tipover::formula::pool_use;
    let slow = pool_use(120, "300/s".parse()?, "800ms".parse()?)?;
    assert_eq!(slow.exhausted_after(), Some("400ms".parse()?));
    Ok(())
}

fn formula_objective() -> Result<(), tipover::Error> {
    use tipover::formula::time_left;
    assert_eq!(time_left("2s".parse()?, "1.8s".parse()?, Some("300ms".parse()?)).fits(), Some(false));
    assert_eq!(time_left("2s".parse()?, "1.8s".parse()?, Some("200ms".parse()?)).fits(), Some(true));
    Ok(())
}

fn formula_objective_2() -> Result<(), tipover::Error> {
    use tipover::formula::availability;
    assert_eq!(availability(2, "99.9%".parse()?)?.to_string(), "99.9999%");
    Ok(())
}

fn formula_objective_3() -> Result<(), tipover::Error> {
    use tipover::formula::error_budget;
    let month = error_budget("99.9%".parse()?, "30d".parse()?, Some("44min".parse()?));
    assert_eq!((month.budget().to_string().as_str(), month.met()), ("43.2 min", Some(false)));
    Ok(())
}

fn formula_retries() -> Result<(), tipover::Error> {
    use tipover::formula::retry_layers;
    let layers = retry_layers(&[3, 3, 3], "100%".parse()?, None)?;
    assert_eq!(layers[2].amplification().get(), 27.0);
    Ok(())
}

fn formula_retries_2() -> Result<(), tipover::Error> {
    use tipover::formula::utilization;
    let used = utilization("400/s".parse()?, "400/s".parse()?)?;
    assert_eq!((used.share().get(), used.fits()), (1.0, false));
    Ok(())
}

fn formula_retries_3() -> Result<(), tipover::Error> {
    use tipover::formula::hysteresis;
    let way_out = hysteresis("900/s".parse()?, "3".parse()?, Some("600/s".parse()?))?;
    assert_eq!((way_out.exit_load(), way_out.shed()), ("300/s".parse()?, Some("50%".parse()?)));
    Ok(())
}

fn formula_shards() -> Result<(), tipover::Error> {
    use tipover::formula::blast_radius;
    assert_eq!(blast_radius(8, 2)?.shards(), 28.0);
    Ok(())
}

fn import() -> Result<(), tipover::Error> {
    let policies = tipover::import::read(&["docs/example/orders.yaml"])?;
    // Istio's `attempts: 3` counts retries.
    assert_eq!(policies[0].attempts(), Some(4));
    Ok(())
}

fn import_system() -> Result<(), tipover::Error> {
    use tipover::{Files, import::Import};

    let found = Import::new().load("200/s".parse()?).run_in(&Files::disk(), &["docs/example/shop"], None)?;
    assert!(found.calls().iter().any(|call| (call.from(), call.to()) == ("orders", "stock")));
    Ok(())
}

fn lib() -> Result<(), tipover::Error> {
    use tipover::{Model, check::Verdict};

    let model = Model::from_ron(
        r#"(
        services: { "db": (workers: 20, work: Exponential("20ms"), queue: (limit: 2000)) },
        clients: { "web": (load: Poisson("700/s"), call: (to: "db", timeout: "500ms", retry: (attempts: 3))) },
    )"#,
    )?;
    assert_eq!(tipover::check(&model).verdict(), Verdict::Vulnerable);
    assert_eq!(tipover::check(&model.with(["services.db.queue.limit=200"])?).verdict(), Verdict::Stable);
    Ok(())
}

fn margins() -> Result<(), tipover::Error> {
    let model = tipover::Model::from_ron(include_str!("../v1/models/checkout-fixed.ron"))?;
    assert!(tipover::margins::margins(&model).all()[0].flips_at().is_some());
    Ok(())
}

fn model() -> Result<(), tipover::Error> {
    use tipover::model::{Call, Client, Load, Model, Queue, Retry, Service, Work};

    let db = Service::new(20, Work::exponential("20ms".parse()?)).queue(Queue::new().limit(1000));
    let call = Call::to("db").timeout("500ms".parse()?).retry(Retry::attempts(3));
    let model =
        Model::builder().service("db", db).client("web", Client::new(Load::poisson("700/s".parse()?), call)).build()?;
    assert_eq!(model.get("services.db.queue.limit")?, "1000");
    // Each builder method has a getter.
    let (name, web) = model.clients()[0];
    assert_eq!((name, web.get_call().get_timeout()), ("web", Some("0.5s".parse()?)));
    Ok(())
}

fn model_file() -> Result<(), tipover::Error> {
    let model = tipover::Model::from_ron(include_str!("../v1/models/checkout.ron"))?;
    let calmer = model.with(["clients.web.load=300/s", "clients.web.call.retry=none"])?;
    assert_eq!(calmer.get("clients.web.load")?, "300/s");
    Ok(())
}

fn recover() -> Result<(), tipover::Error> {
    use tipover::{Model, recover::Recover};

    let model = Model::from_ron(include_str!("../v1/models/exhausted-pool.ron"))?;
    let recovery = Recover::new(&model).run();
    assert_eq!(recovery.best().and_then(|plan| plan.confirmed()), Some(true));
    Ok(())
}

fn report() -> Result<(), tipover::Error> {
    use tipover::{
        Model,
        report::{Page, Plot},
    };

    let model = Model::from_ron(include_str!("../v1/models/small-pool.ron"))?;
    let report = tipover::check(&model);
    assert!(Page::new(&model, &report).svg(Plot::Hysteresis).is_some_and(|svg| svg.contains("you are here")));
    Ok(())
}

fn risk() -> Result<(), tipover::Error> {
    use tipover::{Model, risk::Risk};

    let model = Model::from_ron(
        r#"(
    services: { "db": (workers: 1, work: Exponential("100ms")) },
    clients: { "web": (load: Poisson("5/s"), call: (to: "db")) },
)"#,
    )?;
    // From idle until two are inside: 1/5 s for the first, and 3/5 s for the second.
    let odds = Risk::new(&model).collapsed_at(1).by_chain().run()?;
    assert!(odds.collapse().mean().is_some_and(|mean| (mean.as_secs() - 0.8).abs() < 1e-12));
    Ok(())
}

fn sim_simulation() -> Result<(), tipover::Error> {
    use tipover::{Model, sim::Simulation};

    let model = Model::from_ron(include_str!("../v1/models/checkout.ron"))?;
    let run = Simulation::new(&model).scenario("slow-db")?.seed(7).run()?;
    assert_eq!(run.recovered(), Some(false));
    Ok(())
}

fn sweep() -> Result<(), tipover::Error> {
    use tipover::{Model, check::Verdict, sweep::Sweep};

    let model = Model::from_ron(include_str!("../v1/models/checkout.ron"))?;
    let points = Sweep::new(&model).vary("clients.web.load=200/s..1200/s", 3)?.run()?;
    let verdicts: Vec<_> = points.iter().map(|point| point.verdict()).collect();
    assert_eq!(verdicts, [Verdict::Stable, Verdict::Vulnerable, Verdict::Overloaded]);
    Ok(())
}

fn testing() -> Result<(), Box<dyn std::error::Error>> {
    use proptest::{prelude::*, test_runner::TestRunner};
    use tipover::{Model, model::*, testing};

    let db = Service::new(20, Work::exponential("20ms".parse()?)).queue(Queue::new().limit(2000));
    let call = Call::to("db").timeout("500ms".parse()?).retry(Retry::attempts(3).budget(Budget::ratio("10%".parse()?)));
    TestRunner::default().run(&testing::loads("10/s".parse()?, "800/s".parse()?), |load| {
        let web = Client::new(load, call.clone());
        testing::assert_stable(&Model::builder().service("db", db.clone()).client("web", web).build()?)
    })?;
    Ok(())
}

fn tune() -> Result<(), tipover::Error> {
    use tipover::{Model, tune::Tune};

    let model = Model::from_ron(include_str!("../v1/models/checkout.ron"))?;
    let settings = Vec::from_iter(Tune::new(&model).run().changes().iter().map(|own| own.setting()));
    assert_eq!(tipover::check(&model.with_settings(&settings)?).passes(), Some(true));
    Ok(())
}

fn units_cores() -> Result<(), tipover::Error> {
    use tipover::Cores;
    assert_eq!("250m".parse::<Cores>()?, Cores::new(0.25)?); // As Kubernetes writes it.
    Ok(())
}

fn units_count() -> Result<(), tipover::Error> {
    use tipover::Count;
    assert_eq!("4 000 000".parse::<Count>()?, "4M".parse()?);
    Ok(())
}

fn units_rate() -> Result<(), tipover::Error> {
    use tipover::Rate;
    assert_eq!("18000/min".parse::<Rate>()?, Rate::per_second(300.0)?);
    Ok(())
}

fn units_ratio() -> Result<(), tipover::Error> {
    use tipover::Ratio;
    assert_eq!("70 %".parse::<Ratio>()?, Ratio::new(0.7)?);
    assert!("70".parse::<Ratio>().is_err()); // 70% or 70 times?
    Ok(())
}

fn units_rounding() {
    assert_eq!(tipover::Rounded::new(2.71828).to_string(), "2.72");
    assert_eq!(tipover::Rounded::new(16200.4).to_string(), "16200");
}

fn units_seconds() -> Result<(), tipover::Error> {
    use tipover::Seconds;
    assert_eq!("1m30s".parse::<Seconds>()?, Seconds::from_secs(90.0)?);
    assert!("300".parse::<Seconds>().is_err()); // 300 ms or 300 s?
    Ok(())
}

fn verify() -> Result<(), tipover::Error> {
    use tipover::{
        Model,
        verify::{Conclusion, verify},
    };

    let model =
        Model::from_ron(include_str!("../v1/models/checkout.ron"))?.with(["clients.web.load=300/s", "ranges=none"])?;
    let found = verify(&model, ["services.db.workers=10..30"])?;
    assert_eq!(found.conclusion(), Conclusion::Refuted);
    assert_eq!(found.counterexample()[0].to_string(), "services.db.workers=17");
    Ok(())
}
