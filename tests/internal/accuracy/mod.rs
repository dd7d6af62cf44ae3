//! `check` against long simulation on random models. The figures in `docs/accuracy.md` come from the ignored tests.

mod brute_force;
mod trials;

use std::ops::Range;

use rayon::prelude::*;

use super::random_model::{defended_model, platform_system, random_model, random_system, tuned_model};
use crate::{
    Model,
    verdict::check::{Checker, Method, Report, Verdict},
};

struct Comparison {
    seed: u64,
    group: String,
    /// The report whose thresholds are compared, and the verdict with the witness.
    report: Report,
    witnessed: Verdict,
    /// The exit and the tip scale by simulation, and the least and the most that it looks for.
    truth: [f64; 2],
    reach: [f64; 2],
}

impl Comparison {
    /// The solver alone. `None` if the model is too large for the simulator to measure, or is not one for the solver.
    fn of_solver(seed: u64, model: &Model) -> Option<Self> {
        let truth = (Method::of(model) == Method::Solver).then(|| trials::thresholds(model).ok())??;
        let report = Checker::new(model).without_witness().run();
        let witnessed = crate::check(model).verdict();
        let group = if is_roomy(model) { "roomy" } else { "cramped" }.to_owned();
        Some(Self { seed, group, report, witnessed, truth, reach: [1e-3, 50.0] })
    }

    /// In a group by how the service that decides the exit load was judged at the model's load.
    fn of_system(seed: u64, model: Model) -> Option<Self> {
        let (report, truth) = (crate::check(&model), brute_force::thresholds(&model));
        let row = report.coverage().iter().find(|row| Some(row.service()) == report.bottleneck());
        let group = row.map(|row| row.method().to_string()).unwrap_or_default();
        Some(Self { seed, group, witnessed: report.verdict(), report, truth, reach: [0.02, brute_force::HIGHEST] })
    }

    /// The exit or the tip scale over the true one, less 1.
    fn error(&self, threshold: usize) -> f64 {
        let found = [self.report.exit(), self.report.tip()][threshold];
        if found
            .is_some_and(|at| at.is_lower_bound() && !at.is_cut_short() && at.scale().get() <= self.truth[threshold])
        {
            return 0.0;
        }
        let found = found.map_or(f64::INFINITY, |at| at.scale().get());
        let [found, truth] = [found, self.truth[threshold]].map(|scale| scale.clamp(self.reach[0], self.reach[1]));
        found / truth - 1.0
    }

    fn true_verdict(&self) -> Verdict {
        match self.truth {
            [_, 0.0] => Verdict::Broken,
            [_, ..1.0] => Verdict::Overloaded,
            [..1.0, _] => Verdict::Vulnerable,
            _ => Verdict::Stable,
        }
    }

    /// Whether the simulator has it down at 95% of its load, which is beyond the noise of the measurement.
    fn refutes(&self, verdict: Verdict) -> bool {
        verdict == Verdict::Stable && self.truth[0] < 0.95
    }
}

/// Whether every pool has eight workers or more, and every timeout allows ten times the work.
fn is_roomy(model: &Model) -> bool {
    let allows_work =
        |site: &crate::model::CallSite| model.call(site).patience() >= 10.0 * model.service(site.to).work.mean();
    model.parts().services.values().all(|service| service.workers.get() >= 8)
        && model.graph().sites.iter().all(allows_work)
}

fn compare(seeds: Range<u64>, one: impl Fn(u64) -> Option<Comparison> + Send + Sync) -> Vec<Comparison> {
    Vec::from_iter(seeds).into_par_iter().with_max_len(1).filter_map(one).collect()
}

fn quantile<'a>(of: impl IntoIterator<Item = &'a Comparison>, threshold: usize, share: f64) -> f64 {
    let mut sizes: Vec<f64> = of.into_iter().map(|one| one.error(threshold).abs()).collect();
    sizes.sort_by(f64::total_cmp);
    sizes[(sizes.len() as f64 * share) as usize]
}

/// Prints the figures of all and of each group, and holds them to what every sample must meet.
fn judge(all: &[Comparison]) {
    for name in std::collections::BTreeSet::from_iter(all.iter().map(|one| one.group.as_str()).chain(["all"])) {
        let group = || all.iter().filter(|one| name == "all" || one.group == name);
        let seeds =
            |is_so: &dyn Fn(&Comparison) -> bool| Vec::from_iter(group().filter(|one| is_so(one)).map(|one| one.seed));
        println!(
            "{name}: {} models, {} with the true verdict",
            group().count(),
            seeds(&|one| one.report.verdict() == one.true_verdict()).len()
        );
        for (index, what) in ["exit", "tip"].into_iter().enumerate() {
            let [median, p90] = [0.5, 0.9].map(|share| quantile(group(), index, share) * 100.0);
            let (high, low) = (seeds(&|one| one.error(index) > 0.1), seeds(&|one| one.error(index) < -0.1));
            println!("  {what} error: median {median:.1}%, p90 {p90:.1}%; over 10% high {high:?}, low {low:?}");
        }
        println!("  unknown with the witness: {:?}", seeds(&|one| one.witnessed == Verdict::Unknown));
        println!("  wrong stable in the report: {:?}", seeds(&|one| one.refutes(one.report.verdict())));
        println!("  false failure: {:?}", seeds(&|one| one.report.passes() == Some(false) && one.truth[0] > 1.05));
    }
    assert_eq!(all.iter().find(|one| one.refutes(one.witnessed)).map(|one| one.seed), None, "a wrong stable");
    assert!([0, 1].iter().all(|&threshold| quantile(all, threshold, 0.5) < 0.06), "a median error of 6% or more");
}

#[test]
fn the_engines_agree_on_random_models() {
    let families = [(random_model as fn(_) -> _, 12), (defended_model, 12), (tuned_model, 6)]
        .map(|(family, count)| compare(0..count, |seed| Comparison::of_solver(seed, &family(seed))));
    judge(&Vec::from_iter(families.into_iter().flatten()));
}

#[test]
#[ignore = "takes a quarter of an hour in a release build"]
fn the_engines_agree_on_a_thousand_random_models_and_hundreds_with_defences() {
    judge(&compare(0..1020, |seed| Comparison::of_solver(seed, &random_model(seed))));
    judge(&compare(0..300, |seed| Comparison::of_solver(seed, &defended_model(seed))));
}

#[test]
fn a_vulnerable_and_a_stable_system_agree_with_brute_force() {
    for one in compare(3..5, |seed| Comparison::of_system(seed, random_system(seed))) {
        assert!(one.error(0).abs() < 0.1 && one.witnessed == one.true_verdict(), "seed {}", one.seed);
    }
}

#[test]
#[ignore = "takes half an hour in a release build"]
fn three_hundred_systems_agree_with_brute_force() {
    let all = compare(1100..1400, |seed| Comparison::of_system(seed, random_system(seed)));
    judge(&all);
    assert!(50 * all.iter().filter(|one| one.witnessed == Verdict::Unknown).count() <= all.len());
    assert!(10 * all.iter().filter(|one| one.error(0).abs() > 0.1).count() <= all.len());
}

#[test]
#[ignore = "takes ten minutes in a release build"]
fn the_engines_agree_on_models_with_finer_settings() {
    judge(&compare(0..100, |seed| Comparison::of_solver(seed, &tuned_model(seed))));
}

#[test]
#[ignore = "takes a quarter of an hour in a release build"]
fn systems_on_platforms_agree_with_brute_force() {
    judge(&compare(2000..2100, |seed| Comparison::of_system(seed, platform_system(seed))));
}
