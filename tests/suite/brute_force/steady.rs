//! The solver alone against the simulator, on systems that look like imports and in which nothing switches.

use rayon::prelude::*;
use serde_json::{Value, json};
use tipover::{
    Files, Model,
    check::{Checker, Method, Report, Threshold, Verdict},
};

use super::systems::{Dice, system};

/// Take new ones after the solver has been corrected on any of these.
const FIRST_SEED: u64 = 6000;
/// Above this many times the load, a lower bound is all that a threshold needs.
const FAR: f64 = 2.0;

/// A system with no probe, ejection or breaker, and a steady load. It gets what imports have and the others lack.
fn steady_system(seed: u64) -> Model {
    let mut dice = Dice::new(seed << 32);
    let mut model = serde_json::to_value(system(seed)).expect("JSON");
    for service in model["services"].as_object_mut().expect("services").values_mut() {
        let service = service.as_object_mut().expect("a service");
        service.retain(|key, _| !["liveness", "readiness", "restart_backoff", "ejection"].contains(&key.as_str()));
        for call in service.get_mut("calls").and_then(Value::as_array_mut).into_iter().flatten() {
            call.as_object_mut().expect("a call").remove("breaker");
            match dice.pick(&["", "", "", "", "", "", "", "bulkhead", "fallback", "hedge"]) {
                "bulkhead" => call["concurrency"] = dice.pick(&[10, 25]).into(),
                "fallback" if call["parallel"] != true => call["fallback"] = json!({"Local": {"Fixed": "5ms"}}),
                "hedge" if call["retry"].is_null() => call["hedge"] = json!({"after": "1s"}),
                _ => {}
            }
        }
    }
    let rate = system(seed).clients()[0].1.get_load().get_rate().map_or(15.0, |rate| rate.as_per_second());
    let mut buyers = model["clients"]["users"].clone();
    model["clients"]["users"]["load"] = json!({"Poisson": format!("{rate}/s")});
    if dice.pick(&[false, true]) {
        let first = model["services"]["s0"]["calls"][0]["to"].clone();
        model["services"]["s0"]["endpoints"] =
            json!({"browse": {"calls": [first]}, "buy": {"work": {"Fixed": "40ms"}}});
        model["clients"]["users"]["call"]["endpoint"] = "browse".into();
        buyers["call"]["endpoint"] = "buy".into();
        buyers["load"] = json!({"Poisson": format!("{}/s", rate / 4.0)});
        model["clients"]["buyers"] = buyers;
    }
    Model::from_text(&model.to_string(), &Files::denied()).expect("a model")
}

/// The solver's exit and tip load over the simulator's, and both verdicts.
fn compared(seed: u64) -> Option<([f64; 2], [Verdict; 2])> {
    let model = steady_system(seed);
    let simulated = Some(tipover::check(&model)).filter(|report| report.method() == Method::Simulation)?;
    let solved = Checker::new(&model).without_witness().run();
    let scale = |threshold: Option<Threshold>| threshold.map_or(f64::INFINITY, |at| at.scale().get());
    let thresholds = |report: &Report| [report.exit(), report.tip()].map(|at| scale(at).min(FAR));
    let [found, truth] = [&solved, &simulated].map(thresholds);
    // One that the solver hands on is a miss.
    let is_solved = f64::from(solved.method() == Method::Solver);
    let ratios =
        [0, 1].map(|which| is_solved * if found[which] == truth[which] { 1.0 } else { found[which] / truth[which] });
    Some((ratios, [solved.verdict(), simulated.verdict()]))
}

/// Prints the figures, and gives the lesser of the shares that have the exit and the tip load within 10%.
fn compare(count: u64) -> f64 {
    let seeds = FIRST_SEED..FIRST_SEED + count;
    let all: Vec<_> = Vec::from_iter(seeds).into_par_iter().with_max_len(1).filter_map(compared).collect();
    let is_close = |ratio: f64| (ratio - 1.0).abs() <= 0.1;
    for (which, name) in ["exit", "tip"].into_iter().enumerate() {
        let with = |is_so: &dyn Fn(f64) -> bool| all.iter().filter(|(ratios, _)| is_so(ratios[which])).count();
        let far_off = [with(&|ratio| ratio > 4.0 / 3.0), with(&|ratio| ratio < 0.75)];
        println!("{name}: {} of {} within 10%; a third too high, too low: {far_off:?}", with(&is_close), all.len());
    }
    let with = |is_so: &dyn Fn([Verdict; 2]) -> bool| all.iter().filter(|(_, verdicts)| is_so(*verdicts)).count();
    println!("the same verdict: {}", with(&|[solved, simulated]| solved == simulated));
    println!(
        "only the solver passes: {}",
        with(&|[solved, simulated]| solved == Verdict::Stable && simulated != solved)
    );
    println!("unknown: {}", with(&|[_, simulated]| simulated == Verdict::Unknown));
    let both = all.iter().filter(|(ratios, _)| ratios.iter().copied().all(is_close)).count();
    println!("both within 10%: {both}");
    let close = |which: usize| all.iter().filter(|(ratios, _)| is_close(ratios[which])).count();
    close(0).min(close(1)) as f64 / all.len() as f64
}

#[test]
fn the_solver_has_the_thresholds_of_most_steady_systems() {
    assert!(compare(10) >= 0.7);
}

#[test]
#[ignore = "takes five minutes in a release build"]
fn the_solver_has_the_thresholds_of_nine_steady_systems_in_ten() {
    assert!(compare(310) >= 0.9);
}
