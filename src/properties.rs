//! Laws that hold for every model.

use proptest::prelude::*;

use crate::{
    Factor, Model, Probability, Seconds,
    check::{Checker, Verdict},
    model::{Event, Load, Scenario},
    random_model::random_model,
    sim::{Period, Requests, Served, Simulation},
};

/// About `requests` requests, with every kind of event.
fn stormy(model: &Model, requests: f64) -> Scenario {
    let rate = Checker::new(model).without_witness().run().load().as_per_second();
    let at = |share: f64| Seconds::computed(share * requests / rate);
    let last = model.service_names().last().unwrap_or_default();
    Scenario::new(at(1.0))
        .event(Event::slow("s0", Factor::computed(5.0), at(0.1), at(0.2)))
        .event(Event::pause(last, at(0.2), at(0.1)))
        .event(Event::errors(last, Probability::computed(0.5), at(0.4), at(0.1)))
        .event(Event::load(Factor::computed(3.0), at(0.45), at(0.2)))
}

proptest! {
    #![proptest_config(crate::seeded(48))]

    #[test]
    fn every_request_and_attempt_is_accounted_for(seed in 0..1u64 << 32) {
        let model = random_model(seed);
        let simulation = Simulation::new(&model).play(stormy(&model, 3000.0))?;
        let run = simulation.clone().interval(Seconds::computed(simulation.script().run().as_secs() / 20.0)).run()?;
        let seen = run.totals().requests();
        prop_assert_eq!(seen.requests(), seen.succeeded() + seen.failed());
        prop_assert_eq!(seen, run.timeline().iter().map(Period::requests).sum::<Requests>());
        for served in run.totals().services() {
            prop_assert_eq!(served.attempts(), served.completed() + served.rejected() + served.dropped() + served.cancelled());
            prop_assert_eq!((served.queued(), served.busy()), (0, 0));
        }
        for row in run.timeline() {
            for (served, service) in row.services().iter().zip(model.parts().services.values()) {
                prop_assert!(served.busy() <= service.workers.get());
                prop_assert!(service.queue.limit.is_none_or(|limit| served.queued() <= limit.get()));
            }
        }
    }

    #[test]
    fn busy_workers_follow_littles_law(seed in 0..1u64 << 32) {
        // With no calls, cancelling or costly rejections, each completed attempt holds a worker for its own work.
        let model = random_model(seed).with(["services.s0.calls=none", "services.s0.cancels=false", "services.s0.reject_cost=0s"])?;
        let (index, run) = (model.service_index("s0")?, stormy(&model, 60_000.0).run());
        let found = Simulation::new(&model).play(Scenario::new(run))?.interval(Seconds::computed(run.as_secs() / 20_000.0)).run()?;
        let rows = &found.timeline()[..19_999];
        let all: Served = rows.iter().map(|row| row.services()[index]).sum();
        let expected = all.completed() as f64 / run.as_secs() * model.service(index).work.mean();
        // Even arrivals could keep step with the rows, which then would not be a fair sample.
        prop_assume!(!model.parts().clients.values().any(|client| matches!(client.load, Load::Paced(_))));
        let busy = all.busy() as f64 / rows.len() as f64;
        prop_assert!((busy - expected).abs() < 0.06 * expected + 0.01, "{busy} busy, not {expected}");
    }

    #[test]
    fn the_verdict_agrees_with_the_thresholds(seed in 0..1u64 << 32) {
        let report = Checker::new(&random_model(seed)).without_witness().run();
        let [exit, tip] = [report.exit(), report.tip()].map(|at| at.map_or(f64::INFINITY, |at| at.scale().get()));
        prop_assert!(exit <= tip);
        let agrees = match report.verdict() {
            Verdict::Stable => exit >= 1.0,
            Verdict::Vulnerable => exit < 1.0 && tip >= 1.0,
            Verdict::Overloaded => tip < 1.0 && tip > 0.0,
            Verdict::Broken => tip == 0.0,
            Verdict::Unknown => !report.caveats().is_empty(),
        };
        prop_assert!(agrees, "{} with exit {exit} and tip {tip}", report.verdict());
    }

    #[test]
    fn a_model_reads_back_from_its_own_text(seed in 0..1u64 << 32) {
        let model = random_model(seed);
        prop_assert_eq!(Model::from_ron(&model.to_ron())?.to_ron(), model.to_ron());
    }
}
