//! What cannot matter changes nothing.

use proptest::prelude::*;

use crate::{
    Model, Seconds,
    model::{Call, Client, Load, Service, Work},
    tests::random_model::{defended_model, random_system},
    verdict::check::{Checker, Report, Verdict},
};

/// The verdict, the exit and the tip scale, and the weak points' exit scales.
fn answer(model: &Model, has_witness: bool) -> (Verdict, Vec<f64>) {
    let report: Report = if has_witness { Checker::new(model) } else { Checker::new(model).without_witness() }.run();
    let thresholds =
        [report.exit(), report.tip()].into_iter().flatten().chain(report.weak_points().iter().map(|weak| weak.exit()));
    (report.verdict(), thresholds.map(|at| at.scale().get()).collect())
}

/// Each setting wherever the model has none of that kind, and the model stays valid.
fn with_idle_defences(model: &Model) -> Model {
    let calls = model.graph().sites.iter().flat_map(|site| {
        let breaker = r#"(trip: OverTime(failures: 0.5, window: "10s", min_calls: 1e15), open_for: "5s")"#;
        let is_bounded = model.service(site.to).queue.limit.is_some() && model.service(site.to).blocking;
        let is_steady = model.parts().clients.values().all(|client| client.load.is_steady());
        let is_finite = !model.graph().sites.iter().any(|site| model.call(site).retries_for_ever());
        [("concurrency", "1e15", is_bounded), ("breaker", breaker, is_steady && is_finite)]
            .map(|(field, value, is_idle)| is_idle.then(|| (format!("{}.{field}", model.call_path(site)), value)))
    });
    let services = (0..model.graph().order.len()).flat_map(|service| {
        let (path, is_bounded) = (model.service_path(service), model.service(service).queue.limit.is_some());
        [
            ("readiness", "(own_worker: true)", true),
            ("admission.controller", "(enter_at: 1e15, exit_at: 0)", is_bounded),
            ("admission.per_client", "1e15", is_bounded && model.service(service).blocking),
            ("queue.limit", "1e15", true),
        ]
        .map(|(field, value, is_idle)| is_idle.then(|| (format!("{path}.{field}"), value)))
    });
    let unset = calls.chain(services).flatten().filter(|(path, _)| model.get(path).is_ok_and(|now| now == "none"));
    model.with(unset.map(|(path, value)| format!("{path}={value}"))).expect("valid settings")
}

/// With other names, in the opposite order, and beside a service that nobody calls and a client with no load.
fn rewritten(model: &Model) -> Model {
    let mut parts = Model::from_ron(&model.to_ron().replace("\"s", "\"другой ").replace("\"web", "\"a"))
        .expect("valid")
        .parts()
        .clone();
    parts.services.reverse();
    parts.clients.reverse();
    let idle = Service::new(1, Work::fixed(Seconds::computed(3600.0))).consumer(crate::model::Consumer::new());
    parts.services.insert("idle".into(), idle);
    parts.clients.insert("silent".into(), Client::new(Load::poisson(crate::Rate::default()), Call::to("idle")));
    Model::new(parts).expect("valid")
}

/// With every time `factor` times as long, and every rate that much lower.
fn slowed(model: &Model, factor: f64) -> Model {
    let quantity = |text: &str| match (text.parse::<Seconds>(), text.parse::<crate::Rate>()) {
        (Ok(time), _) => format!("{}s", time.as_secs() * factor),
        (_, Ok(rate)) if text.contains('/') => format!("{}/s", rate.as_per_second() / factor),
        _ => text.to_owned(),
    };
    Model::from_ron(&model.to_ron().split('"').map(quantity).collect::<Vec<_>>().join("\"")).expect("valid")
}

proptest! {
    #![proptest_config(crate::tests::seeded(16))]

    #[test]
    fn idle_defences_names_and_order_change_nothing_for_the_solver(seed in 0..1u64 << 32, has_witness: bool) {
        let model = defended_model(seed);
        let (same, other) = (answer(&model, has_witness), answer(&rewritten(&with_idle_defences(&model)), has_witness));
        prop_assert!(same.0 == other.0 && same.1.len() == other.1.len(), "{same:?} {other:?}");
        prop_assert!(same.1.iter().zip(&other.1).all(|(a, b)| (a - b).abs() <= 1e-9 * a), "{same:?} {other:?}");
    }

    #[test]
    fn the_unit_of_time_changes_nothing_for_the_solver(seed in 0..1u64 << 32, has_witness: bool) {
        let model = defended_model(seed);
        let (same, other) = (answer(&model, has_witness), answer(&slowed(&model, 64.0), has_witness));
        prop_assert!(same.0 == other.0 && same.1.iter().zip(&other.1).all(|(a, b)| (a - b).abs() <= 0.01 * a), "{same:?} {other:?}");
    }
}

proptest! {
    #![proptest_config(crate::tests::seeded(4))]

    #[test]
    fn the_intervals_found_at_different_loads_overlap(seed in 0..1u64 << 32, factor in 0.6..1.5) {
        let model = random_system(seed);
        let intervals = |factor: f64| {
            let report = Checker::new(&model.scaled(factor)).without_witness().run();
            [report.exit(), report.tip()].map(|found| {
                let low = found.map_or(0.0, |at| factor * at.scale_low().get());
                low..=found.and_then(|at| at.scale_high()).map_or(f64::INFINITY, |high| factor * high.get())
            })
        };
        for (here, there) in intervals(1.0).into_iter().zip(intervals(factor)) {
            prop_assert!(here.start() <= there.end() && there.start() <= here.end(), "{here:?} and {there:?}");
        }
    }

    #[test]
    fn idle_defences_names_and_order_change_nothing_in_a_whole_system(seed in 0..1u64 << 32, has_witness: bool) {
        let model = random_system(seed);
        prop_assert_eq!(answer(&model, has_witness), answer(&rewritten(&with_idle_defences(&model)), has_witness));
    }
}

#[test]
fn the_unit_of_time_changes_a_simulated_answer_only_by_chance() -> Result<(), crate::Error> {
    // With no times left at their defaults, which a change of unit would miss.
    let model = Model::from_file("models/costly-fallback.ron")?;
    for has_witness in [false, true] {
        let (same, other) = (answer(&model, has_witness), answer(&slowed(&model, 60.0), has_witness));
        assert!(
            same.0 == other.0 && same.1.iter().zip(&other.1).all(|(a, b)| (a - b).abs() <= 0.1 * a),
            "{same:?} {other:?}"
        );
    }
    Ok(())
}

#[test]
fn the_number_of_cores_changes_nothing() -> Result<(), Box<dyn std::error::Error>> {
    let model = random_system(3);
    let on = |cores| {
        rayon::ThreadPoolBuilder::new().num_threads(cores).build().map(|pool| pool.install(|| crate::check(&model)))
    };
    assert_eq!(on(1)?, on(5)?);
    Ok(())
}
