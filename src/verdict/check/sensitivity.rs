//! Which of a model's guesses the verdict hangs on. The likeliest are tried at an end of their range.

use fieldwork::Fieldwork;
use rayon::prelude::*;
use serde::Serialize;

use super::{Assessment, Verdict, resting_states};
use crate::{
    Model, Rate, Setting,
    engines::fixed_point::nominal,
    model::{Field, FieldPath, Harm, Owner},
    read::model_file::guesses::Guess,
    verdict::reduce::Bounds,
};

/// The guesses that are weighed by arithmetic, those that are tried, and those that are named.
const MOST_WEIGHED: usize = 300;
const MOST_TRIED: usize = 6;
const MOST_NAMED: usize = 3;

/// A guess with which the verdict may change.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Sensitivity {
    /// Its parameter path. `clients.*.load` stands for all the loads that are guessed.
    path: String,
    /// The value that is guessed.
    value: String,
    /// The end of its range that was tried.
    tried: String,
    /// The verdict there.
    #[field(copy)]
    verdict: Verdict,
    /// Whether that takes no other guess to be wrong.
    alone: bool,
    /// How to learn the real value.
    advice: String,
}

/// Guesses at the end of their ranges that is towards another verdict. They move together.
struct Trial {
    first: Guess,
    settings: Vec<Setting>,
    /// The service that it bears on.
    service: Option<usize>,
}

/// What came of trying guesses at the ends of their ranges.
pub(super) enum Weighed {
    /// The verdict held at every end that was tried.
    Held,
    HangsOn(Vec<Sensitivity>),
    Undecided,
}

pub(super) fn weigh(model: &Model, survey: &Assessment, verdict: Verdict) -> Weighed {
    if verdict == Verdict::Unknown {
        return Weighed::Held;
    }
    let ranked = ranked(model, survey, verdict);
    let likeliest = likeliest(&ranked);
    let is_news = |found: Verdict| match verdict {
        Verdict::Vulnerable => found == Verdict::Stable,
        _ => found != verdict && found != Verdict::Unknown,
    };

    let alone: Vec<Verdict> = likeliest.par_iter().with_max_len(1).map(|trial| verdict_with(model, &[trial])).collect();
    let decisive = likeliest.iter().zip(&alone).filter(|&(_, &found)| is_news(found));
    let decisive: Vec<Sensitivity> =
        decisive.map(|(trial, &found)| trial.described(found, true)).take(MOST_NAMED).collect();
    if !decisive.is_empty() {
        return Weighed::HangsOn(decisive);
    }

    // One guess may shield a service from another, so fewer are tried too. Each set is a part of the one before.
    let named = &likeliest[..MOST_NAMED.min(likeliest.len())];
    let all: Vec<&Trial> = ranked.iter().collect();
    let mut sets = vec![&all[..], &likeliest[..], named];
    sets.dedup_by_key(|set| set.len());
    sets.retain(|set| set.len() > 1);
    let together: Vec<Verdict> = sets.par_iter().with_max_len(1).map(|set| verdict_with(model, set)).collect();
    match together.iter().find(|&&found| is_news(found)) {
        Some(&found) => Weighed::HangsOn(named.iter().map(|trial| trial.described(found, false)).collect()),
        None if alone.contains(&Verdict::Unknown) || together.contains(&Verdict::Unknown) => Weighed::Undecided,
        None => Weighed::Held,
    }
}

fn verdict_with(model: &Model, trials: &[&Trial]) -> Verdict {
    let settings = trials.iter().flat_map(|trial| &trial.settings);
    model.with_settings(settings).map_or(Verdict::Unknown, |changed| Verdict::of(&resting_states(&changed)))
}

/// The trials that arithmetic says can move the verdict, the likeliest first.
fn ranked(model: &Model, survey: &Assessment, verdict: Verdict) -> Vec<Trial> {
    /// A queue limit or a timeout at a weak point moves no load, and yet may be the cure.
    const AT_THE_WEAK_POINT: f64 = 0.5;
    let is_stable = verdict == Verdict::Stable;
    let mut trials = trials(model, is_stable);
    if trials.is_empty() {
        return trials;
    }
    let before = strain(model);
    let strain_at = |trial: &Trial| trial.service.map_or(f64::INFINITY, |service| before[service]);
    trials.sort_by(|a, b| strain_at(b).total_cmp(&strain_at(a)));
    trials.truncate(MOST_WEIGHED);

    let weak: Vec<usize> = survey.weak_points.iter().map(|weak| weak.service).chain(survey.bottleneck(model)).collect();
    let weight = |trial: &Trial| {
        let after = model.with_settings(&trial.settings).map_or(before.clone(), |changed| strain(&changed));
        if is_stable {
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
    weighed.retain(|&(weight, _)| weight > 0.0);
    weighed.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    weighed.into_iter().map(|(_, trial)| trial).collect()
}

/// The first few, with at most two for any one field, to leave room for the others.
fn likeliest(ranked: &[Trial]) -> Vec<&Trial> {
    let mut chosen: Vec<&Trial> = Vec::new();
    for trial in ranked {
        let alike = chosen.iter().filter(|other| other.first.field_name() == trial.first.field_name()).count();
        if alike < 2 && chosen.len() < MOST_TRIED {
            chosen.push(trial);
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

/// One for each guess that has a range, but one for all the loads together.
fn trials(model: &Model, for_worse: bool) -> Vec<Trial> {
    let guesses = model.guesses();
    let mut trials = Vec::<Trial>::new();
    for guess in &guesses {
        let field = guess.field();
        let is_high = (field.harm() == Harm::More) == for_worse;
        let Some(end) = guess.at_end(is_high).filter(|end| end.value() != guess.value) else { continue };
        let mut settings = vec![end];
        if for_worse && field == Field::Attempts {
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

impl Trial {
    fn described(&self, verdict: Verdict, alone: bool) -> Sensitivity {
        let field = self.first.field();
        let Guess { mut path, mut value, .. } = self.first.clone();
        let values: Vec<&str> = self.settings.iter().map(Setting::value).collect();
        let tried = match values[..] {
            [only] => only.to_owned(),
            [attempts, timeout] if field != Field::Load => format!("{attempts} with a timeout of {timeout}"),
            _ => {
                path = "clients.*.load".to_owned();
                value = "the traces' own rate".to_owned();
                let rates = values.iter().filter_map(|text| text.parse::<Rate>().ok());
                Rate::computed(rates.map(Rate::as_per_second).sum()).to_string()
            }
        };
        Sensitivity { path, value, tried, verdict, alone, advice: where_to_look(field).to_owned() }
    }
}

fn where_to_look(field: Field) -> &'static str {
    match field {
        Field::Workers => {
            "Look for the server's threads or processes, or a database's connections. In a load test it is the \
                           most requests in flight at which throughput still rises."
        }
        Field::QueueLimit => {
            "Look for the server's backlog or its limit on requests in flight. Under overload it shows as quick 503s."
        }
        Field::Attempts | Field::Timeout => {
            "Look in the caller's code or its library's defaults, or trace a minute in which calls failed."
        }
        Field::Load => "Take the peak from a dashboard, and import again with it.",
        Field::Work | Field::Count => "Import traces of a normal day.",
        _ => "Look it up or measure it.",
    }
}
