//! Laws that hold for every model.

use proptest::prelude::*;

use crate::{
    Factor, Model, Probability, Seconds,
    engines::{
        fixed_point::{nominal, resting_states, survey},
        sim::{Period, Requests, Served, Simulation},
    },
    model::{Event, Load, Scenario},
    read::model_file::{Range, settings},
    studies::verify::prove,
    tests::random_model::{defended_model, platform_model, random_model, switching_model},
    verdict::check::{Checker, Verdict},
};

/// About `requests` requests, with every kind of event.
fn stormy(model: &Model, requests: f64) -> Scenario {
    let rate = nominal(model).requests;
    let at = |share: f64| Seconds::computed(share * requests / rate);
    let last = model.service_names().last().unwrap_or_default();
    Scenario::new(at(1.0))
        .event(Event::slow("s0", Factor::computed(5.0), at(0.1), at(0.2)))
        .event(Event::pause(last, at(0.2), at(0.1)))
        .event(Event::errors(last, Probability::computed(0.5), at(0.4), at(0.1)))
        .event(Event::load(Factor::computed(3.0), at(0.45), at(0.2)))
        .event(Event::burst(100, at(0.05)))
        .event(Event::restart(last, at(0.8)).instances(1))
        .event(Event::lose("s0", at(0.6), at(0.05)).instances(1))
        .event(Event::add_instances(last, 1, at(0.9)))
        .event(Event::purge("s0", at(0.28)))
        .event(Event::retries_off(at(0.5), at(0.1)))
        .event(Event::admit(Probability::computed(0.3), at(0.7), at(0.1)))
}

proptest! {
    #![proptest_config(crate::tests::seeded(48))]

    #[test]
    fn every_request_and_attempt_is_accounted_for(seed in 0..1u64 << 32, family in 0..8usize) {
        let model = [random_model, defended_model, switching_model, switching_model].get(family).map_or_else(|| platform_model(seed), |family| family(seed));
        let startup = stormy(&model, 100.0).run();
        let model = model.with(model.service_names().map(|name| format!("services.{name}.startup={}s", startup.as_secs())))?;
        let simulation = Simulation::new(&model).play(stormy(&model, 3000.0))?;
        let run = simulation.clone().interval(Seconds::computed(simulation.to_play().run().as_secs() / 20.0)).run()?;
        let seen = run.totals().requests();
        prop_assert!(seen.requests() >= 30, "the burst alone is larger");
        prop_assert_eq!(seen, run.timeline().iter().map(Period::requests).sum::<Requests>());
        // Only a batch that is never committed, and a crash loop, outlive the run.
        let mut after = run.timeline().iter().rev().take(12).filter(|row| row.start() >= simulation.to_play().run()).flat_map(Period::services);
        let is_stuck = seen.in_flight() + run.totals().services().iter().map(|served| served.busy()).sum::<u64>() > 0
            && after.any(|served| served.rebalances() + served.restarts() > 0);
        prop_assert!(is_stuck || seen.requests() == seen.succeeded() + seen.failed());
        for (served, (_, service)) in run.totals().services().iter().zip(model.services()).filter(|_| !is_stuck) {
            prop_assert_eq!(served.attempts(), served.completed() + served.rejected() + served.dropped() + served.cancelled());
            // A worker may still be paying for a rejection that has been answered.
            prop_assert!(served.queued() == 0 && (served.busy() == 0 || service.reject_cost > Seconds::ZERO));
        }
        for row in run.timeline() {
            for (served, (name, service)) in row.services().iter().zip(model.services()) {
                let instances = service.most_instances() as u64 + u64::from(model.service_names().last() == Some(name));
                prop_assert!(served.busy() <= instances * service.workers.get());
                // A consumer's crash puts what it was working on back.
                prop_assert!(service.consumer.is_some() || service.queue.limit.is_none_or(|limit| served.queued() <= instances * limit.get()));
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
        prop_assert!((busy - expected).abs() < 0.06 * expected, "{busy} busy, not {expected}");
    }

    #[test]
    fn the_resting_states_alone_give_the_verdict_of_a_survey(seed in 0..1u64 << 32) {
        let model = random_model(seed);
        let surveyed = Verdict::of(&survey(&model));
        // Doubts about a threshold are beyond a search for resting states, which looks for none.
        prop_assume!(surveyed != Verdict::Unknown);
        prop_assert_eq!(Verdict::of(&resting_states(&model)), surveyed);
    }

    #[test]
    fn a_model_reads_back_from_its_own_text(seed in 0..1u64 << 32) {
        let model = platform_model(seed);
        for text in [model.to_ron(), model.to_json()] {
            prop_assert_eq!(&Model::from_ron(&text)?, &model);
        }
    }

    #[test]
    fn the_full_loop_runs_a_plain_model_as_the_fast_one_does(seed in 0..1u64 << 32) {
        let plain = random_model(seed);
        let scenario = Scenario::new(stormy(&plain, 3000.0).run());
        let run = |model: &Model| Simulation::new(model).play(scenario.clone())?.run();
        // A limit that is never reached, which only the full loop knows.
        prop_assert_eq!(run(&plain.with(["services.s0.admission.concurrency=1e9"])?)?, run(&plain)?);
    }
}

#[test]
fn the_verdict_agrees_with_the_thresholds() {
    let verdict = |seed: u64| {
        let report = Checker::new(&[random_model, defended_model][seed as usize % 2](seed)).without_witness().run();
        let [exit, tip] = [report.exit(), report.tip()].map(|at| at.map_or(f64::INFINITY, |at| at.scale().get()));
        let by_thresholds = match [exit, tip] {
            [_, 0.0] => Verdict::Broken,
            [_, ..1.0] => Verdict::Overloaded,
            [..1.0, _] => Verdict::Vulnerable,
            _ => Verdict::Stable,
        };
        assert!(exit <= tip && [by_thresholds, Verdict::Unknown].contains(&report.verdict()), "seed {seed}");
        report.verdict()
    };
    let verdicts: Vec<_> = (0..48).map(verdict).collect();
    // An answer of unknown for everything would agree with anything.
    assert!(verdicts.iter().filter(|&&verdict| verdict == Verdict::Unknown).count() <= 2);
    assert!([Verdict::Stable, Verdict::Vulnerable, Verdict::Overloaded].iter().all(|one| verdicts.contains(one)));
}

/// Whether a point is stable, in the box around a random model at the highest load at which that box can be proved.
fn point_in_proved_box(seed: u64, shares: [f64; 4]) -> Result<Option<bool>, crate::Error> {
    for scale in [1.0, 0.7, 0.5, 0.3, 0.1] {
        let model = random_model(seed).scaled(scale);
        let (workers, timeout) = (model.service(0).workers.get(), model.parts().clients["web"].call.patience());
        let ranges = [
            format!("services.s0.workers={workers}..{}", 2 * workers),
            format!("services.s0.queue.limit={}..{}", 10 * workers, 200 * workers),
            format!("clients.web.call.timeout={timeout}s..{}s", 3.0 * timeout),
            "clients.web.call.retry.attempts=1..3".to_owned(),
        ];
        let ranges = ranges.iter().map(|text| Range::parse(&model, text)).collect::<Result<Vec<_>, _>>()?;
        if prove(&model, &ranges).is_some() {
            let point: Vec<f64> = ranges.iter().zip(shares).map(|(range, share)| range.along(share, false)).collect();
            let model = model.with_settings(&settings(&ranges, &point))?;
            return Ok(Some(Checker::new(&model).without_witness().run().verdict() == Verdict::Stable));
        }
    }
    Ok(None)
}

/// At least a tenth of the points must be in a box that was proved, or a prover that proves nothing would pass.
fn assert_proofs_hold(boxes: u64) -> Result<(), crate::Error> {
    let mut proved = 0;
    for seed in 0..boxes {
        for corner in [Some(seed), Some(12), None] {
            let shares = [0, 1, 2, 3].map(|side| corner.map_or(0.3, |corner| (corner >> side & 1) as f64));
            let passes = point_in_proved_box(seed, shares)?;
            assert_ne!(passes, Some(false), "seed {seed} at {shares:?}");
            proved += u64::from(passes.is_some());
        }
    }
    assert!(10 * proved > 3 * boxes, "only {proved} points were in proved boxes");
    Ok(())
}

#[test]
fn no_point_fails_in_a_box_that_was_proved() -> Result<(), crate::Error> {
    assert_proofs_hold(24)
}

#[test]
#[ignore = "takes a minute in a release build"]
fn no_point_fails_in_a_thousand_boxes() -> Result<(), crate::Error> {
    assert_proofs_hold(1000)
}

#[test]
fn the_cheap_answer_to_the_requirements_is_that_of_a_check() -> Result<(), crate::Error> {
    // The exit load is about half of 700/s.
    let lists = [("[]", false), (r#"[ExitLoadAtLeast("40%")]"#, true), (r#"[ExitLoadAtLeast("60%")]"#, false)];
    for (list, passes) in lists {
        let model = Model::from_file_with("models/checkout.ron", [format!("require={list}")])?;
        assert_eq!(crate::verdict::check::passes_cheaply(&model), Some(passes), "{list}");
    }
    Ok(())
}
