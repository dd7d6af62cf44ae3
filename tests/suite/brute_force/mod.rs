//! `check` against brute force, on systems that look like imports. The figures in `docs/accuracy.md` come from here.
//!
//! Brute force takes some seconds for each system, so what it found is kept in `truths.csv`.

mod changes;
mod steady;
mod systems;
mod truth;

use std::{fmt::Write, ops::Range};

use rayon::prelude::*;
use tipover::{
    Model,
    check::{Report, Verdict},
};
use truth::Truth;

/// Take new ones after the search has been corrected on any of these.
const SEEDS: Range<u64> = 2000..2300;
const TRUTHS: &str = "tests/suite/brute_force/truths.csv";
/// The ratio between the ends of an interval of ±10%.
const WIDEST: f64 = 1.1 / 0.9;

/// Where an interval lies.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Interval {
    HoldsTheTruth,
    /// Brute force's triggers all passed at its top, but brute force's judge has the system down there after `check`'s.
    BorneOutByItsWitness,
    TooLow,
    TooHigh,
    TooWide,
}

struct Comparison {
    seed: u64,
    truth: Truth,
    verdict: Verdict,
    interval: Interval,
}

impl Comparison {
    fn new(seed: u64, truth: Truth) -> Self {
        let model = systems::system(seed);
        let report = tipover::check(&model);
        Self { seed, truth, verdict: report.verdict(), interval: interval(&model, &report, truth.exit_scale) }
    }

    fn is_a_wrong_pass(&self) -> bool {
        self.verdict == Verdict::Stable && self.truth.is_down_under_load
    }
}

fn interval(model: &Model, report: &Report, truth: f64) -> Interval {
    let Some(exit) = report.exit() else { return Interval::TooWide };
    let low = exit.scale_low().get();
    match exit.scale_high().map(|high| high.get()) {
        _ if truth < low && truth < truth::HIGHEST => Interval::TooHigh,
        None if low >= 1.999 => Interval::HoldsTheTruth,
        None => Interval::TooWide,
        Some(high) if high > WIDEST * low && high > truth::LOWEST => Interval::TooWide,
        Some(high) if truth <= high => Interval::HoldsTheTruth,
        Some(high) if has_a_witness(&truth::scaled(model, high.max(truth::LOWEST))) => Interval::BorneOutByItsWitness,
        Some(_) => Interval::TooLow,
    }
}

fn has_a_witness(model: &Model) -> bool {
    let report = tipover::check(model);
    let scenario = report.witness().and_then(|witness| witness.scenario()).filter(|_| report.passes() == Some(false));
    scenario.is_some_and(|scenario| truth::stays_down(model, scenario.events()))
}

fn stored() -> Vec<(u64, Truth)> {
    let text = std::fs::read_to_string(TRUTHS).expect("the truths");
    let row = |line: &str| {
        let [seed, exit_scale, is_down] = line.split(',').collect::<Vec<_>>()[..] else { return None };
        Some((
            seed.parse().ok()?,
            Truth { exit_scale: exit_scale.parse().ok()?, is_down_under_load: is_down.parse().ok()? },
        ))
    };
    text.lines().skip(1).map(|line| row(line).expect("a row")).collect()
}

/// Prints the figures, and holds them to what every sample must meet.
fn compare(truths: Vec<(u64, Truth)>) {
    let all: Vec<Comparison> =
        truths.into_par_iter().with_max_len(1).map(|(seed, truth)| Comparison::new(seed, truth)).collect();
    let seeds =
        |is_so: &dyn Fn(&Comparison) -> bool| Vec::from_iter(all.iter().filter(|one| is_so(one)).map(|one| one.seed));
    let with = |interval: Interval| seeds(&|one| one.interval == interval);
    let wrong_passes = seeds(&Comparison::is_a_wrong_pass);
    let unknown = seeds(&|one| one.verdict == Verdict::Unknown);
    println!("{} systems; wrong stable {wrong_passes:?}; unknown {unknown:?}", all.len());
    println!("down under their load by brute force: {}", seeds(&|one| one.truth.is_down_under_load).len());
    println!(
        "not stable, where brute force passes 5% more load: {:?}",
        seeds(&|one| one.verdict != Verdict::Stable && one.truth.exit_scale > 1.05)
    );
    println!("the interval holds the truth: {}", with(Interval::HoldsTheTruth).len());
    for interval in [Interval::BorneOutByItsWitness, Interval::TooLow, Interval::TooHigh, Interval::TooWide] {
        println!("{interval:?}: {:?}", with(interval));
    }
    assert_eq!(wrong_passes, [0; 0]);
    assert!(100 * unknown.len() <= 3 * all.len());
    assert!(10 * (with(Interval::HoldsTheTruth).len() + with(Interval::BorneOutByItsWitness).len()) >= 9 * all.len());
}

#[test]
fn twenty_systems_agree_with_brute_force() {
    compare(stored().into_iter().take(20).collect());
}

#[test]
#[ignore = "takes a quarter of an hour in a release build"]
fn three_hundred_imported_systems_agree_with_brute_force() {
    compare(stored());
}

#[test]
#[ignore = "takes a quarter of an hour in a release build"]
fn a_hundred_fresh_systems_agree_with_brute_force() {
    let seeds: Vec<u64> = (SEEDS.end..SEEDS.end + 100).collect();
    compare(seeds.into_par_iter().with_max_len(1).map(|seed| (seed, truth::measure(&systems::system(seed)))).collect());
}

#[test]
fn a_stored_truth_is_what_brute_force_finds() {
    let (seed, stored) = stored()[3];
    assert!((truth::measure(&systems::system(seed)).exit_scale - stored.exit_scale).abs() < 1e-3);
}

#[test]
#[ignore = "takes an hour of CPU in a release build, and writes the file again"]
fn measure_the_truths() -> std::io::Result<()> {
    let truths: Vec<Truth> =
        Vec::from_iter(SEEDS).into_par_iter().map(|seed| truth::measure(&systems::system(seed))).collect();
    let mut text = "seed,exit_scale,is_down_under_load\n".to_owned();
    for (seed, truth) in SEEDS.zip(truths) {
        writeln!(text, "{seed},{:.3},{}", truth.exit_scale, truth.is_down_under_load).expect("text");
    }
    std::fs::write(TRUTHS, text)
}
