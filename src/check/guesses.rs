//! Which of a model's guesses the verdict hangs on. The likeliest are tried at an end of their range.

use super::{Assessment, Verdict, resting_states};
use crate::{Model, Setting, fixed_point::nominal, model::path, model_file::guesses::Guess, reduce::Bounds};

/// The guesses that are weighed by arithmetic, those that are tried, and those that are named.
const MOST_WEIGHED: usize = 300;
const MOST_TRIED: usize = 6;
const MOST_NAMED: usize = 3;

answer! {
    /// A guess with which the verdict may change.
    Sensitivity {
        /// Its parameter path. `clients.*.load` stands for all the loads that are guessed.
        path: String => &str,
        /// The value that is guessed.
        value: String => &str,
        /// The end of its range that was tried.
        tried: String => &str,
        /// The verdict there.
        verdict: Verdict,
        /// Whether that takes no other guess to be wrong.
        alone: bool,
        /// How to learn the real value.
        advice: String => &str,
    }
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
    let (is_stable, bottleneck) = (verdict == Verdict::Stable, survey.bottleneck(model));
    let mut trials = trials(model, is_stable);
    if trials.is_empty() || verdict == Verdict::Unknown {
        return Weighed::Held;
    }
    let is_open = std::cell::Cell::new(false);
    let changed = |settings: &[Setting]| {
        let found = model.with_settings(settings).map_or(Verdict::Unknown, |own| Verdict::of(&resting_states(&own)));
        is_open.set(is_open.get() || found == Verdict::Unknown);
        (found != verdict
            && found != Verdict::Unknown
            && (is_stable || verdict != Verdict::Vulnerable || found == Verdict::Stable))
            .then_some(found)
    };
    let (before, weak) =
        (strain(model), Vec::from_iter(survey.weak_points.iter().map(|own| own.service).chain(bottleneck)));
    let at = |trial: &Trial, strains: &[f64]| trial.service.map_or(f64::INFINITY, |own| strains[own]);
    trials.sort_by(|a, b| at(b, &before).total_cmp(&at(a, &before)));
    trials.truncate(MOST_WEIGHED);
    let weight = |trial: &Trial| {
        let after = model.with_settings(&trial.settings).map_or(before.clone(), |own| strain(&own));
        let is_local = |own: &usize| trial.service == Some(*own);
        match is_stable {
            true => before.iter().zip(&after).filter(|(old, new)| new > old).map(|own| *own.1).fold(0.0, f64::max),
            // A queue limit or a timeout moves no load, and yet may be the cure.
            false => weak
                .iter()
                .map(|own| 1.0 - after[*own] / before[*own].max(1e-9) + if is_local(own) { 0.5 } else { 0.0 })
                .sum(),
        }
    };
    let mut ranked = Vec::from_iter(trials.into_iter().map(|own| (weight(&own), own)).filter(|own| own.0 > 0.0));
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    // Two of a kind leave room for the other kinds.
    let mut kinds = std::collections::HashMap::<String, usize>::new();
    let is_among_first =
        |own: &&Trial| *kinds.entry(own.first.field()).and_modify(|count| *count += 1).or_insert(1) <= 2;
    let likeliest = Vec::from_iter(ranked.iter().map(|own| &own.1).filter(is_among_first).take(MOST_TRIED));
    let alone = likeliest.iter().filter_map(|own| Some(own.described(changed(&own.settings)?, true)));
    let alone = Vec::from_iter(alone.take(MOST_NAMED));
    if !alone.is_empty() {
        return Weighed::HangsOn(alone);
    }
    // One guess may shield a service from another, so fewer are tried too.
    let sets = [
        Vec::from_iter(ranked.iter().map(|own| &own.1)),
        likeliest.clone(),
        likeliest.iter().copied().take(MOST_NAMED).collect(),
    ];
    let together =
        sets.iter().find_map(|all| changed(&Vec::from_iter(all.iter().flat_map(|own| own.settings.clone()))));
    match together {
        Some(found) => {
            Weighed::HangsOn(likeliest.iter().take(MOST_NAMED).map(|trial| trial.described(found, false)).collect())
        }
        None if is_open.get() => Weighed::Undecided,
        None => Weighed::Held,
    }
}

/// For each service, the share of its capacity that it would be asked for if every retry were made.
pub(crate) fn strain(model: &Model) -> Vec<f64> {
    let (worst, calm) = (Bounds::new(model).attempts, nominal(model));
    let asked = model.graph().incoming.iter().map(|sites| sites.iter().map(|&site| worst[site]).sum::<f64>());
    asked.zip(&calm.services).map(|(asked, own)| asked / own.capacity).collect()
}

fn trials(model: &Model, for_worse: bool) -> Vec<Trial> {
    let (all, mut trials) = (model.guesses(), Vec::<Trial>::new());
    let callees = std::collections::HashMap::<_, _>::from_iter(
        model.graph().sites.iter().map(|own| (model.call_path(own), own.to)),
    );
    for guess in &all {
        let field = guess.field();
        let is_more_worse =
            !["workers", "instances", "timeout", "deadline", "slowdown.cores"].contains(&field.as_str());
        let end = guess.at_end(is_more_worse == for_worse).filter(|own| own.value() != guess.value);
        let (Some(end), Some(part)) = (end, guess.path.strip_suffix(&format!(".{field}"))) else { continue };
        let own = || model.service_index(path::split(part).ok()?.get(1)?).ok().filter(|_| field != "load");
        let mut settings = vec![end];
        // Retries need a timeout to feed an overload.
        let timeout = all
            .iter()
            .filter(|_| for_worse && field == "retry.attempts")
            .find(|own| own.value == "none" && own.path == format!("{part}.timeout"));
        settings.extend(timeout.and_then(|own| own.at_end(false)));
        match trials.iter_mut().find(|own| field == "load" && own.first.field() == field) {
            Some(loads) => loads.settings.extend(settings),
            None => {
                trials.push(Trial { first: guess.clone(), settings, service: callees.get(part).copied().or_else(own) })
            }
        }
    }
    trials
}

impl Trial {
    fn described(&self, verdict: Verdict, alone: bool) -> Sensitivity {
        let (field, Guess { path, value, .. }) = (self.first.field(), self.first.clone());
        let advice = match field.as_str() {
            "workers" => {
                "Look for the server's threads or processes, or a database's connections. In a load test it is the most requests in flight at which throughput still rises."
            }
            "queue.limit" => {
                "Look for the server's backlog or its limit on requests in flight. Under overload it shows as quick 503s."
            }
            "retry.attempts" | "timeout" => {
                "Look in the caller's code or its library's defaults, or trace a minute in which calls failed."
            }
            "load" => "Take the peak from a dashboard, and import again with it.",
            "work" | "count" => "Import traces of a normal day.",
            _ => "Look it up or measure it.",
        };
        let values = || Vec::from_iter(self.settings.iter().map(Setting::value));
        let total = |all: Vec<&str>| {
            crate::Rate::computed(
                all.iter().filter_map(|own| own.parse::<crate::Rate>().ok()).map(|own| own.as_per_second()).sum(),
            )
            .to_string()
        };
        let (path, value, tried) = match &values()[..] {
            [only] => (path, value, (*only).to_owned()),
            [attempts, timeout] if field != "load" => (path, value, format!("{attempts} with a timeout of {timeout}")),
            _ => ("clients.*.load".to_owned(), "the traces' own rate".to_owned(), total(values())),
        };
        Sensitivity { path, value, tried, verdict, alone, advice: advice.to_owned() }
    }
}
