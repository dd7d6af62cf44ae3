//! How far each number can move, alone, before the verdict changes.
//!
//! Each is tried at the end of its reach, and those that change the verdict there are bisected, the nearest first. In
//! simulation a trial overloads only the services that the number can matter to.

use fieldwork::Fieldwork;
use rayon::prelude::*;
use serde::Serialize;

use super::{Assessment, Goal, Method, Verdict, assess, resting_states, screen::beyond_doubt, strain};
use crate::{
    Model,
    engines::fixed_point::nominal,
    model::{Field, FieldPath, Harm},
    read::model_file::Range,
    verdict::reduce::Bounds,
};

/// Trials run in batches of a fixed size, so that the result does not depend on the number of cores.
const BATCH: usize = 8;

/// One number, and the nearest value of it that gives another verdict.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Margin {
    /// Its parameter path.
    path: String,
    /// Its value, in seconds, per second or as a fraction.
    value: f64,
    /// The nearest value that was seen to change the verdict, if any was.
    #[field(copy)]
    flips_at: Option<f64>,
    /// The farthest on that side that was seen not to.
    #[field(copy)]
    holds_at: Option<f64>,
    /// The verdict there.
    #[field(copy)]
    becomes: Option<Verdict>,
    /// The value as text, and likewise the one that changes the verdict.
    value_text: String,
    /// That text, which a setting takes.
    flips_at_text: Option<String>,
    /// Whether the value is only a guess.
    is_assumed: bool,
    /// Whether it was tried as far as it was meant to be. If not, it may change the verdict sooner.
    is_searched: bool,
    /// The file that has it.
    file: Option<String>,
    /// Its line there.
    #[field(copy)]
    line: Option<usize>,
}

impl Margin {
    /// The share of the value by which it must rise or, if negative, fall.
    pub fn change(&self) -> Option<f64> {
        self.flips_at.map(|flipped| flipped / self.value - 1.0)
    }

    /// Where the verdict changes, in words, if it does.
    pub fn sentence(&self) -> Option<String> {
        let change = 100.0 * self.change()?;
        let Self { path, value_text, .. } = self;
        let change = if change.abs() < 1.0 { format!("{change:+.1}") } else { format!("{change:+.0}") };
        Some(format!(
            "{path} is {value_text}, and at {} ({change}%) it is {}.",
            self.flips_at_text.as_ref()?,
            self.becomes?
        ))
    }

    fn distance(&self) -> f64 {
        self.flips_at.map_or(f64::INFINITY, |flipped| distance(self.value, flipped))
    }
}

fn distance(from: f64, to: f64) -> f64 {
    (to.max(0.05 * from) / from).ln().abs()
}

/// What to search.
#[derive(Clone, Copy)]
pub(crate) struct Reach {
    /// The factors on a value, down and up.
    pub factors: [f64; 2],
    pub trials: usize,
    /// Whether only the limits at services that could stay overloaded are tried, and only for the worse.
    pub only_limits: bool,
}

/// One number in one direction.
struct Side {
    range: Range,
    value: f64,
    good: f64,
    /// The end of its reach, until a verdict is known there.
    far: f64,
    becomes: Option<Verdict>,
    is_done: bool,
    is_cut_short: bool,
}

struct Judge<'a> {
    model: &'a Model,
    survey: &'a Assessment,
    verdict: Verdict,
    strain: Vec<f64>,
    /// Whether a suspect is tried only with a full queue.
    is_brief: bool,
    /// Whether the solver alone is sure of the verdict that the simulator has found, and so may be asked about others.
    trusts_the_solver: bool,
}

/// Every number, the nearest to a change first.
pub(crate) fn search(model: &Model, survey: &Assessment, reach: Reach) -> Vec<Margin> {
    let verdict = Verdict::of(survey);
    let trusts_the_solver = beyond_doubt(model).is_some_and(|found| Verdict::of(&found) == verdict);
    let judge = Judge { model, survey, verdict, trusts_the_solver, strain: strain(model), is_brief: reach.only_limits };
    let mut numbers = model.numbers();
    numbers.retain(|number| is_of_interest(model, number));
    let danger = |number: &Range| model.service_at(&number.path).map_or(0.0, |service| judge.strain[service]);
    numbers.sort_by_cached_key(|number| std::cmp::Reverse(danger(number).to_bits()));
    let sides = |range: &Range| reach.factors.map(|factor| Side::new(range, factor));
    let mut sides: Vec<_> = numbers.iter().flat_map(sides).collect();
    let is_solved = survey.method == Method::Solver;
    for side in sides.iter_mut().filter(|_| reach.only_limits) {
        let field = FieldPath::new(&side.range.path).field();
        let service = model.service_at(&side.range.path);
        let is_open = service.is_some_and(|service| survey.coverage.get(service) != Some(&Method::Bound));
        let is_worse = (side.far > side.value) == (field.harm() == Harm::More);
        let is_wanted = matches!(field, Field::QueueLimit | Field::Timeout | Field::OtherTimeout);
        side.is_done |= !(is_open && is_worse && is_wanted);
    }
    let mut left = reach.trials;
    let close = if is_solved { 0.005 } else { 0.08 };
    // A first look at every number comes before a close one at any, but leaves trials for that.
    for (is_first, floor) in [(true, reach.trials / 3), (false, 0), (true, 0)] {
        while left > floor {
            let mut open: Vec<_> =
                sides.iter_mut().filter(|side| !side.is_done && side.becomes.is_none() == is_first).collect();
            open.sort_by(|a, b| a.nearest().total_cmp(&b.nearest()));
            open.truncate(BATCH.min(left - floor));
            if open.is_empty() {
                break;
            }
            left -= open.into_par_iter().with_max_len(1).map(|side| side.step(&judge, close)).sum::<usize>().min(left);
        }
    }
    let guessed = std::collections::HashSet::<_>::from_iter(model.guesses().into_iter().map(|guess| guess.path));
    let margin = |both: &[Side]| {
        let flipped = both
            .iter()
            .filter(|side| side.becomes.is_some())
            .min_by(|a, b| distance(a.value, a.far).total_cmp(&distance(b.value, b.far)));
        let range = &both[0].range;
        let (file, line) = flipped.and_then(|side| model.place_of(&side.range.path)).unzip();
        Margin {
            path: range.path.clone(),
            value: both[0].value,
            flips_at: flipped.map(|side| side.far),
            holds_at: flipped.map(|side| side.good),
            becomes: flipped.and_then(|side| side.becomes),
            value_text: range.setting(both[0].value).value,
            flips_at_text: flipped.map(|side| range.setting(side.far).value),
            is_assumed: guessed.contains(&range.path),
            is_searched: both.iter().all(|side| side.is_done && !side.is_cut_short),
            file,
            line,
        }
    };
    let mut all = Vec::from_iter(sides.chunks(2).map(margin));
    all.sort_by(|a, b| a.distance().total_cmp(&b.distance()));
    all
}

/// The nearest few within 20%, from as many trials as a check can afford.
pub(super) fn cliffs(model: &Model, survey: &Assessment, verdict: Verdict) -> Vec<Margin> {
    let trials = match (survey.method, verdict) {
        (Method::Solver, Verdict::Stable | Verdict::Vulnerable) => (600 / model.graph().order.len()).clamp(6, 200),
        (_, Verdict::Stable) => 9,
        _ => return Vec::new(),
    };
    let reach = Reach { factors: [0.8, 1.2], trials, only_limits: trials < 50 };
    search(model, survey, reach).into_iter().filter(|margin| margin.flips_at.is_some()).take(3).collect()
}

/// Not a bar that the user sets, or a default that nothing uses.
fn is_of_interest(model: &Model, number: &Range) -> bool {
    let service = || model.service_at(&number.path).map(|service| model.service(service));
    match FieldPath::new(&number.path).field() {
        Field::Bar => false,
        Field::Count | Field::Multiplier => number.current != Some(1.0),
        Field::Startup => service().is_some_and(|spec| spec.load_probes().next().is_some()),
        Field::Workers | Field::Instances => service().is_some_and(|spec| spec.blocking || !spec.only_passes_on()),
        _ => true,
    }
}

impl Side {
    fn new(number: &Range, factor: f64) -> Self {
        let value = number.current.unwrap_or_default();
        let range = number.between(0.0, f64::max(value * factor, value) + 1.0);
        let far = match range.is_whole() {
            true if factor < 1.0 => (value * factor).ceil(),
            true => (value * factor).floor(),
            false => range.rounded(value * factor),
        };
        Self { range, value, good: value, far, becomes: None, is_done: far == value, is_cut_short: false }
    }

    fn nearest(&self) -> f64 {
        if self.becomes.is_some() { distance(self.value, (self.good * self.far).sqrt()) } else { 0.0 }
    }

    fn between(&self) -> Option<f64> {
        Some(self.range.rounded((self.good * self.far).sqrt()))
            .filter(|&middle| middle != self.good && middle != self.far)
    }

    /// Returns the trials that it took.
    fn step(&mut self, judge: &Judge<'_>, close: f64) -> usize {
        let value = if self.becomes.is_some() { self.between().unwrap_or(self.far) } else { self.far };
        let Ok(changed) = judge.model.with_settings([&self.range.setting(value)]) else {
            // Such as a median above the 99th percentile.
            match self.between().filter(|_| self.becomes.is_none()) {
                Some(nearer) => self.far = nearer,
                None => self.is_done = true,
            }
            return 0;
        };
        let (verdict, trials) = judge.verdict_of(&changed, &self.range.path, value < self.value);
        match verdict {
            Verdict::Unknown => {
                self.is_done = true;
                self.is_cut_short = true;
            }
            same if same == judge.verdict => self.good = value,
            other => {
                self.far = value;
                self.becomes = Some(other);
            }
        }
        self.is_done |= self.between().is_none() || distance(self.good, self.far) < close;
        trials
    }
}

impl Judge<'_> {
    /// With the trials that it took.
    fn verdict_of(&self, changed: &Model, at: &str, is_less: bool) -> (Verdict, usize) {
        if Method::of(changed) == Method::Solver {
            return (Verdict::of(&resting_states(changed)), 1);
        }
        let graph = changed.graph();
        let field = FieldPath::new(at).field();
        let after = strain(changed);
        let changed_at = changed.service_at(at).unwrap_or(0);
        let safe = Bounds::new(changed).safe_at(1.0);
        let calm = nominal(changed);
        let is_busier = |service: usize| after[service] > 1.001 * self.strain[service];
        let is_crowded = (0..after.len()).any(|service| is_busier(service) && calm.services[service].offered() > 0.7);
        let is_slower = !is_less && field.is_a_cost();
        let may_fail = is_crowded || is_slower || is_less && field.is_a_limit();
        let suspects = match self.verdict {
            Verdict::Stable => {
                let open =
                    (0..after.len()).filter(|&service| !safe[service] && (service == changed_at || is_busier(service)));
                Vec::from_iter(open.max_by(|&a, &b| after[a].total_cmp(&after[b])))
            }
            // It takes one weak point to stay as it is.
            _ => {
                let weak: Vec<_> = self.survey.weak_points.iter().map(|weak| weak.service).collect();
                let is_eased = |&service: &usize| {
                    let is_near = graph.callers(service).chain(graph.callees(service)).any(|other| other == changed_at);
                    after[service] < 0.999 * self.strain[service]
                        || !is_busier(service) && (service == changed_at || is_near && field.is_a_limit())
                };
                if weak.iter().all(is_eased) { weak } else { Vec::new() }
            }
        };
        let is_down = !self.survey.normal().healthy;
        if suspects.is_empty() && if is_down { self.verdict != Verdict::Broken } else { !may_fail } {
            return (self.verdict, 0);
        }
        if let Some(found) = self.trusts_the_solver.then(|| beyond_doubt(changed)).flatten()
            && Verdict::of(&found) == self.verdict
        {
            return (self.verdict, 1);
        }
        let goal = if self.is_brief { Goal::FullQueue } else { Goal::Service };
        let goals = suspects.iter().map(|&service| goal(changed.service_name(service)));
        let mut trials = 0;
        let mut verdicts = goals.chain(suspects.is_empty().then_some(Goal::NormalDay)).map(|goal| {
            trials += if goal == Goal::NormalDay { 1 } else { 3 };
            Verdict::of(&assess(changed, goal))
        });
        let verdict = verdicts.find(|&verdict| verdict != Verdict::Stable).unwrap_or(Verdict::Stable);
        (if suspects.is_empty() && verdict == Verdict::Stable && !is_down { self.verdict } else { verdict }, trials)
    }
}
