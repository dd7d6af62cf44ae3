//! `diff` against brute force, on random changes of the kinds that pull requests make.
//!
//! The systems are those of `truths.csv`. What brute force found of each change is kept in `changes.csv`.

use std::fmt::Write;

use rayon::prelude::*;
use tipover::{
    Model, Seconds,
    diff::{Change, Diff},
};

use super::{
    has_a_witness, stored,
    systems::{Dice, system},
    truth,
};

const COUNT: usize = 200;
const TRUTHS: &str = "tests/suite/brute_force/changes.csv";
/// A threshold this many times the load is too far off to matter, as the manual says.
const FAR: f64 = 2.0;
/// The tolerance is 10%, and each of brute force's two figures is good to 4%. So a threshold has fallen beyond doubt
/// under the first of these shares of what it was, and has not over the second. Between them either answer is right.
const FALLEN: f64 = 0.9 / 1.04 / 1.04;
const HELD: f64 = 0.9 * 1.04 * 1.04;
/// A scale within this factor of 1 leaves the verdict in doubt.
const NEAR: f64 = 1.04;

/// One to three changes to a system.
fn settings(seed: u64, model: &Model) -> Vec<String> {
    let mut dice = Dice::new(!seed);
    let count = dice.pick(&[1, 1, 1, 2, 3]);
    let mut settings: Vec<String> = Vec::new();
    while settings.len() < count {
        let Some(setting) = setting(&mut dice, model) else { continue };
        let path = setting.split('=').next().expect("a path");
        let is_new = !settings.iter().any(|earlier| earlier.starts_with(path));
        let changes_it = model.with([&setting]).is_ok_and(|changed| changed.to_ron() != model.to_ron());
        if is_new && changes_it && model.with(settings.iter().chain([&setting])).is_ok() {
            settings.push(setting);
        }
    }
    settings
}

/// `None` if the system has no such value.
fn setting(dice: &mut Dice, model: &Model) -> Option<String> {
    let (name, spec) = dice.pick(&model.services());
    let service = format!("services.{name}");
    let mut calls: Vec<String> =
        spec.get_calls().iter().map(|call| format!("{service}.calls.{}", call.get_to())).collect();
    if name == "s0" {
        calls.push("clients.users.call".to_owned());
    }
    let call = if calls.is_empty() { "none" } else { dice.pick(&Vec::from_iter(calls.iter().map(String::as_str))) };
    let count = |path: String, factor: f64| {
        let count: f64 = model.get(&path).ok()?.parse().ok()?;
        Some(format!("{path}={}", (count * factor).round().max(1.0)))
    };
    let seconds = |path: &str| Some(model.get(path).ok()?.trim_matches('"').parse::<Seconds>().ok()?.as_secs());
    let time = |path: String, factor: f64| Some(format!("{path}={}s", seconds(&path)? * factor));
    let kinds = [
        "instances",
        "instances",
        "workers",
        "workers",
        "work",
        "cores",
        "queue",
        "timeout",
        "timeout",
        "attempts",
        "attempts",
        "round trip",
        "startup",
        "probe",
        "load",
    ];
    match dice.pick(&kinds) {
        "instances" => count(format!("{service}.instances"), dice.pick(&[0.5, 0.75, 1.25, 2.0])),
        "workers" => count(format!("{service}.workers"), dice.pick(&[0.5, 0.75, 2.0])),
        "work" => {
            let median = seconds(&format!("{service}.work.p50"))? * dice.pick(&[0.7, 0.9, 1.02, 1.4, 2.0]);
            Some(format!(r#"{service}.work=LogNormal(p50: "{median}s", p99: "{}s")"#, 4.0 * median))
        }
        "cores" => {
            let cores: f64 = model.get(&format!("{service}.slowdown.cores")).ok()?.parse().ok()?;
            Some(format!("{service}.slowdown.cores={}", cores * dice.pick(&[0.5, 2.0])))
        }
        "queue" => Some(format!("{service}.queue.limit={}", dice.pick(&["none", "20", "100", "2048"]))),
        "timeout" => time(format!("{call}.timeout"), dice.pick(&[0.33, 0.5, 2.0, 3.0])),
        "attempts" => Some(format!("{call}.retry.attempts={}", dice.pick(&[1, 2, 3, 5]))),
        "round trip" => time(format!("{call}.round_trip"), 2.0),
        "startup" => time(format!("{service}.startup"), dice.pick(&[0.5, 2.0])),
        "probe" => time(format!("{service}.liveness.timeout"), dice.pick(&[0.5, 3.0])),
        _ => Some(truth::load_setting(model, dice.pick(&[0.6, 0.9, 1.1, 1.5]))),
    }
}

/// What brute force found of one change. Each threshold is a factor on its own model's load.
#[derive(Clone, Copy, Debug)]
struct Measured {
    seed: u64,
    exit: Shift,
    tip: Shift,
    /// The later load over the earlier.
    growth: f64,
}

#[derive(Clone, Copy, Debug)]
struct Shift {
    before: f64,
    after: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Effect {
    Harmful,
    Harmless,
    /// Too near the tolerance, or the load, for brute force to say.
    Borderline,
}

impl Shift {
    fn effect(self, growth: f64) -> Effect {
        // More load is no fault of the system's, and less load may be why capacity was taken away.
        let kept = self.after / self.before * growth.max(1.0);
        let has_crossed_the_load = self.before > NEAR && self.after < 1.0 / NEAR;
        let may_have_crossed = self.before > 1.0 / NEAR && self.after < NEAR && self.after < self.before;
        if has_crossed_the_load || kept < FALLEN && self.after < FAR / NEAR {
            Effect::Harmful
        } else if may_have_crossed || kept < HELD && self.after < FAR * NEAR {
            Effect::Borderline
        } else {
            Effect::Harmless
        }
    }
}

impl Measured {
    fn new(seed: u64, exit_before: f64) -> Self {
        let before = system(seed);
        let after = before.with(settings(seed, &before)).expect("settings");
        Self {
            seed,
            exit: Shift { before: exit_before, after: truth::measure(&after).exit_scale },
            tip: Shift { before: truth::tip_scale(&before), after: truth::tip_scale(&after) },
            growth: truth::load(&after) / truth::load(&before),
        }
    }

    fn stored() -> Vec<Self> {
        let text = std::fs::read_to_string(TRUTHS).expect("the truths");
        let row = |line: &str| {
            let numbers: Vec<f64> = line.split(',').map(|cell| cell.parse().expect("a number")).collect();
            Self {
                seed: numbers[0] as u64,
                exit: Shift { before: numbers[1], after: numbers[2] },
                tip: Shift { before: numbers[3], after: numbers[4] },
                growth: numbers[5],
            }
        };
        text.lines().skip(1).map(row).collect()
    }

    fn effect(self) -> Effect {
        let effects = [self.exit.effect(self.growth), self.tip.effect(self.growth)];
        [Effect::Harmful, Effect::Borderline]
            .into_iter()
            .find(|effect| effects.contains(effect))
            .unwrap_or(Effect::Harmless)
    }

    fn judged(self) -> (Effect, Change) {
        let before = system(self.seed);
        let settings = settings(self.seed, &before);
        let after = before.with(&settings).expect("settings");
        let comparison = Diff::new(&before, &after).without_advice().run();
        let has_passed = matches!(comparison.change(), Change::Same | Change::Better);
        let effect = if has_passed && self.was_as_low_before() { Effect::Borderline } else { self.effect() };
        println!("{self:?} {effect:?} {settings:?}\n    {}", comparison.headline());
        (effect, comparison.change())
    }

    /// Brute force can miss a trouble in the earlier model. This is whether its own judge has that model down, after
    /// `check`'s witness, under a load that leaves no fall in the exit load.
    fn was_as_low_before(self) -> bool {
        let scale = (self.exit.after * self.growth.max(1.0) / FALLEN).max(truth::LOWEST);
        let is_only_the_exit = self.effect() == Effect::Harmful && self.tip.effect(self.growth) != Effect::Harmful;
        is_only_the_exit && has_a_witness(&truth::scaled(&system(self.seed), scale))
    }
}

/// Prints the figures, and holds them to what every sample must meet.
fn compare(changes: Vec<Measured>) {
    let judged: Vec<(u64, (Effect, Change))> =
        changes.into_par_iter().with_max_len(1).map(|change| (change.seed, change.judged())).collect();
    let seeds = |effects: &[Effect], changes: &[Change]| -> Vec<u64> {
        let chosen = judged.iter().filter(|(_, (effect, change))| effects.contains(effect) && changes.contains(change));
        chosen.map(|&(seed, _)| seed).collect()
    };
    let every_effect = [Effect::Harmful, Effect::Harmless, Effect::Borderline];
    let every_change = [Change::Worse, Change::Better, Change::Same, Change::Unknown];
    for effect in every_effect {
        println!("{effect:?}: {:?}", every_change.map(|change| (change, seeds(&[effect], &[change]).len())));
    }
    let passed = seeds(&[Effect::Harmful], &[Change::Better, Change::Same]);
    let failed = seeds(&[Effect::Harmless], &[Change::Worse]);
    let unknown = seeds(&every_effect, &[Change::Unknown]);
    println!("harmful and passed {passed:?}; harmless and failed {failed:?}; unknown {unknown:?}");
    assert_eq!(passed, [0; 0]);
    assert!(100 * failed.len() <= 2 * seeds(&[Effect::Harmless], &every_change).len());
    assert!(100 * unknown.len() <= 5 * judged.len());
}

#[test]
fn eight_changes_are_judged_as_brute_force_does() {
    compare(Measured::stored().into_iter().take(8).collect());
}

#[test]
#[ignore = "takes a quarter of an hour in a release build"]
fn two_hundred_changes_are_judged_as_brute_force_does() {
    compare(Measured::stored());
}

#[test]
#[ignore = "takes an hour of CPU in a release build, and writes the file again"]
fn measure_the_changes() -> std::io::Result<()> {
    let systems = &stored()[..COUNT];
    let all: Vec<Measured> =
        systems.par_iter().with_max_len(1).map(|(seed, truth)| Measured::new(*seed, truth.exit_scale)).collect();
    let mut text = "seed,exit_before,exit_after,tip_before,tip_after,growth\n".to_owned();
    for Measured { seed, exit, tip, growth } in all {
        writeln!(text, "{seed},{:.3},{:.3},{:.3},{:.3},{growth:.3}", exit.before, exit.after, tip.before, tip.after)
            .expect("text");
    }
    std::fs::write(TRUTHS, text)
}
