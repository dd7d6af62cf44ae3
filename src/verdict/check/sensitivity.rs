//! Which of a model's guesses the verdict hangs on. They are tried at the ends of their ranges, alone and together.

use rayon::prelude::*;

use super::{Assessment, Sensitivity, Verdict, passes_cheaply, resting_states};
use crate::{
    Model, Setting,
    engines::fixed_point::nominal,
    model::{Field, FieldPath, Harm, Owner},
    read::model_file::guesses::Guess,
    verdict::reduce::Bounds,
};

/// The guesses that are ranked by arithmetic, those that are tried alone, and those that are asked about.
const MOST_RANKED: usize = 300;
const MOST_ALONE: usize = 6;
const MOST_ASKED: usize = 5;

/// Guesses at one end of their ranges. They move together.
#[derive(Clone)]
pub(super) struct Trial {
    pub first: Guess,
    pub settings: Vec<Setting>,
    /// The service that it bears on.
    service: Option<usize>,
}

/// What came of trying guesses at the ends of their ranges.
pub(super) enum Weighed {
    /// No end that was tried changed the verdict.
    Held,
    HangsOn(Vec<Sensitivity>),
    /// Nothing says who calls whom.
    LacksCalls(Vec<Sensitivity>),
    Undecided,
}

/// A corner of the ranges. No one is the worst, since what spares one service can burden another.
#[derive(Clone, Copy, PartialEq)]
enum Corner {
    /// Little capacity, early timeouts, many attempts and long queues.
    Harsh,
    /// The same, but callers and their pools let all through to the services that call nobody.
    Unshielded,
    /// The same as the first, but callers hold on for long, and limits turn attempts away early.
    Holding,
    /// The opposite of the first, for a verdict that is no pass.
    Mild,
}

/// Whether nothing says who calls whom, so that no pass can be earned.
pub(crate) fn lacks_calls(model: &Model) -> bool {
    model.guesses().iter().any(|guess| guess.field() == Field::Calls)
}

/// That of a stable model whose calls are not known at all, which takes no trial.
pub(super) fn without_calls(model: &Model) -> Option<Weighed> {
    let open = model.guesses().into_iter().filter(|guess| guess.field() == Field::Calls);
    let trials = open.take(MOST_ASKED).map(|first| Trial { first, settings: Vec::new(), service: None });
    let asked: Vec<Sensitivity> = trials.map(|trial| Sensitivity::new(model, &trial, Tried::UNKNOWN, true)).collect();
    (!asked.is_empty()).then_some(Weighed::LacksCalls(asked))
}

/// `passes` is what the check has found with the guesses as they are.
pub(super) fn weigh(model: &Model, survey: &Assessment, verdict: Verdict, passes: Option<bool>) -> Weighed {
    let is_a_pass = passes == Some(true);
    let corners: &[Corner] = match verdict {
        Verdict::Unknown => return Weighed::Held,
        _ if is_a_pass || verdict == Verdict::Stable => &[Corner::Harsh, Corner::Unshielded, Corner::Holding],
        _ => &[Corner::Mild],
    };
    let has_requirements = is_a_pass && !model.requirements().is_empty();
    let verdicts = |sets: Vec<&[Trial]>| tried(model, sets, has_requirements);
    let is_news = |found: Tried| match verdict {
        _ if found.fails_requirements => true,
        Verdict::Stable => found.verdict != verdict && found.verdict != Verdict::Unknown,
        _ if is_a_pass => false,
        Verdict::Vulnerable => found.verdict == Verdict::Stable,
        _ => found.verdict != verdict && found.verdict != Verdict::Unknown,
    };
    let mut corners: Vec<Vec<Trial>> = corners.iter().map(|&corner| ranked(model, survey, corner)).collect();
    let settings = |trials: &[Trial]| Vec::from_iter(trials.iter().flat_map(|trial| trial.settings.clone()));
    corners.dedup_by(|later, earlier| settings(later) == settings(earlier));

    let likeliest = likeliest(&corners[0]);
    let alone = verdicts(likeliest.chunks(1).collect());
    let decisive = likeliest.iter().zip(&alone).filter(|&(_, &found)| is_news(found));
    let asked: Vec<Sensitivity> =
        decisive.map(|(trial, &found)| Sensitivity::new(model, trial, found, true)).take(MOST_ASKED).collect();
    if !asked.is_empty() {
        return Weighed::HangsOn(asked);
    }

    // One guess may shield a service from another, so the likeliest are tried without the rest too.
    corners.insert(0, likeliest);
    corners.dedup_by(|later, earlier| settings(later) == settings(earlier));
    corners.retain(|trials| !trials.is_empty());
    let together = verdicts(corners.iter().map(Vec::as_slice).collect());
    match corners.iter().zip(&together).find(|&(_, &found)| is_news(found)) {
        Some((trials, &found)) => {
            Weighed::HangsOn(needed(model, trials, found, &|sets| verdicts(sets).into_iter().map(is_news).collect()))
        }
        None if alone.iter().chain(&together).any(|found| found.verdict == Verdict::Unknown) => Weighed::Undecided,
        None => Weighed::Held,
    }
}

/// What came of one set of trials together.
#[derive(Clone, Copy)]
pub(super) struct Tried {
    /// Unknown too if the requirements could not be judged.
    pub verdict: Verdict,
    pub fails_requirements: bool,
}

impl Tried {
    const UNKNOWN: Self = Self { verdict: Verdict::Unknown, fails_requirements: false };
}

fn tried(model: &Model, sets: Vec<&[Trial]>, with_requirements: bool) -> Vec<Tried> {
    let with = |trials: &[Trial]| {
        let changed = model.with_settings(trials.iter().flat_map(|trial| &trial.settings)).ok()?;
        let fails_requirements = with_requirements && !passes_cheaply(&changed)?;
        Some(Tried { verdict: Verdict::of(&resting_states(&changed)), fails_requirements })
    };
    sets.into_par_iter().with_max_len(1).map(|trials| with(trials).unwrap_or(Tried::UNKNOWN)).collect()
}

/// For each set of trials, whether it changes the answer.
type AreNews<'a> = &'a dyn Fn(Vec<&[Trial]>) -> Vec<bool>;

/// Questions about guesses that change the verdict only together. If some of those are needed for that, only they are asked.
fn needed(model: &Model, trials: &[Trial], found: Tried, are_news: AreNews<'_>) -> Vec<Sensitivity> {
    /// So many parts of them are left out in turn.
    const PARTS: usize = 8;
    let parts: Vec<&[Trial]> = trials.chunks(trials.len().div_ceil(PARTS)).collect();
    let without: Vec<Vec<Trial>> =
        (0..parts.len()).map(|place| [&parts[..place], &parts[place + 1..]].concat().concat()).collect();
    let mut parts: Vec<_> = parts.into_iter().zip(are_news(without.iter().map(Vec::as_slice).collect())).collect();
    if parts.iter().any(|&(_, is_news_without_it)| !is_news_without_it) {
        parts.retain(|&(_, is_news_without_it)| !is_news_without_it);
    }
    let asked = parts.into_iter().flat_map(|(part, _)| part).take(MOST_ASKED);
    asked.map(|trial| Sensitivity::new(model, trial, found, trials.len() == 1)).collect()
}

/// All the trials of a corner, those first that arithmetic says move the verdict most.
fn ranked(model: &Model, survey: &Assessment, corner: Corner) -> Vec<Trial> {
    /// A queue limit or a timeout at a weak point moves no load, and yet may be the cure.
    const AT_THE_WEAK_POINT: f64 = 0.5;
    let mut trials = trials(model, corner);
    if trials.is_empty() {
        return trials;
    }
    let before = strain(model);
    let strain_at = |trial: &Trial| trial.service.map_or(f64::INFINITY, |service| before[service]);
    trials.sort_by(|a, b| strain_at(b).total_cmp(&strain_at(a)));
    let unranked = trials.split_off(MOST_RANKED.min(trials.len()));

    let weak: Vec<usize> = survey.weak_points.iter().map(|weak| weak.service).chain(survey.bottleneck(model)).collect();
    let weight = |trial: &Trial| {
        let after = model.with_settings(&trial.settings).map_or(before.clone(), |changed| strain(&changed));
        if corner != Corner::Mild {
            let risen = before.iter().zip(&after).filter(|(old, new)| new > old);
            return risen.map(|(_, &new)| new).fold(0.0, f64::max);
        }
        let relief = |&service: &usize| {
            let local = if trial.service == Some(service) { AT_THE_WEAK_POINT } else { 0.0 };
            1.0 - after[service] / before[service].max(1e-9) + local
        };
        weak.iter().map(relief).sum()
    };
    let mut weighed: Vec<(f64, Trial)> = trials.into_iter().map(|trial| (weight(&trial), trial)).collect();
    // What does not relieve a failure may only add another. A pass has to hold for all.
    weighed.retain(|&(weight, _)| weight > 0.0 || corner != Corner::Mild);
    weighed.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    weighed.into_iter().map(|(_, trial)| trial).chain(unranked).collect()
}

/// The first few, with at most two for any one field, to leave room for the others.
fn likeliest(ranked: &[Trial]) -> Vec<Trial> {
    let mut chosen: Vec<Trial> = Vec::new();
    for trial in ranked {
        let alike = chosen.iter().filter(|other| other.first.field_name() == trial.first.field_name()).count();
        if alike < 2 && chosen.len() < MOST_ALONE {
            chosen.push(trial.clone());
        }
    }
    chosen
}

/// For each service, the share of its capacity that it would be asked for if every retry were made.
pub(crate) fn strain(model: &Model) -> Vec<f64> {
    let worst = Bounds::new(model).attempts;
    let calm = nominal(model);
    let asked = model.graph().incoming.iter().map(|sites| sites.iter().map(|&site| worst[site]).sum::<f64>());
    asked.zip(&calm.services).map(|(asked, figures)| asked / figures.capacity).collect()
}

impl Corner {
    /// Whether a guess goes to the high end of its range.
    fn takes_high(self, model: &Model, guess: &Guess) -> bool {
        let field = guess.field();
        let makes_calls =
            || model.service_at(&guess.path).is_some_and(|service| !model.service(service).calls.is_empty());
        let is_turned = match self {
            Self::Harsh => false,
            Self::Unshielded => field == Field::Workers && makes_calls(),
            Self::Holding => field.is_a_limit(),
            Self::Mild => true,
        };
        (field.harm() == Harm::More) != is_turned
    }
}

/// One for each guess that can move that way, but one for all the loads together.
fn trials(model: &Model, corner: Corner) -> Vec<Trial> {
    let guesses = model.guesses();
    let mut trials = Vec::<Trial>::new();
    for guess in &guesses {
        let field = guess.field();
        let Some(end) = guess.at_end(corner.takes_high(model, guess)) else { continue };
        let mut settings = vec![end];
        if matches!(corner, Corner::Harsh | Corner::Unshielded) && field == Field::Attempts {
            settings.extend(shortest_timeout(&guesses, &FieldPath::new(&guess.path).owner));
        }
        let is_of_the_load = |trial: &&mut Trial| field == Field::Load && trial.first.field() == Field::Load;
        if let Some(loads) = trials.iter_mut().find(is_of_the_load) {
            loads.settings.extend(settings);
        } else {
            let service = model.service_at(&guess.path).filter(|_| field != Field::Load);
            trials.push(Trial { first: guess.clone(), settings, service });
        }
    }
    trials
}

/// For a call that is guessed to have none, since retries need a timeout to feed an overload.
fn shortest_timeout(guesses: &[Guess], call: &Owner) -> Option<Setting> {
    let is_its_timeout = |guess: &&Guess| guess.field() == Field::Timeout && FieldPath::new(&guess.path).owner == *call;
    guesses.iter().filter(|guess| guess.value == "none").find(is_its_timeout)?.at_end(false)
}
