//! From what arrived to the caller's settings.

use std::time::Duration;

use super::{
    Fault, Measurement, Reaction,
    log::RETRY_AFTER_SECONDS,
    measurement::listed,
    trials::{AT_ONCE, OpenCalls, Seen, Trial},
};
use crate::{Seconds, base::error::some_of};

/// In seconds, how much later than it means to a busy process acts.
pub(super) const LATENESS: f64 = 0.02;
/// An attempt that is shorter than this share of the others was cut by a deadline.
const CUT_SHORT: f64 = 0.8;

pub(super) fn measurement(seen: &Seen) -> Measurement {
    let mut found = Measurement { path: seen.route.clone(), ..Measurement::default() };
    let is_countable = !(seen.is_relayed || seen.calls_several_times);
    if let Some(hung) = seen.trials.first() {
        add_timeout(&mut found, hung, is_countable, seen.wait);
    }
    if is_countable {
        add_attempts(&mut found, seen);
        add_pauses(&mut found, &seen.trials);
        found.deadline = seen.trials.first().and_then(|hung| deadline(hung, &found));
        add_guards(&mut found, seen);
    } else if seen.is_relayed {
        found.not_seen.push("retries, since a relay cannot tell them from other messages".to_owned());
    } else {
        found.not_seen.push("retries, since that path is called several times even when all is well".to_owned());
    }
    found.cancels = seen.cancels;
    match seen.open_calls {
        Some(OpenCalls::Limit(limit)) => found.concurrency = Some(limit as u64),
        Some(OpenCalls::AtLeast(most)) => found.not_seen.push(format!("a limit on open calls above {most}")),
        None if seen.is_a_service => {}
        None => {
            found.not_seen.push("a budget, a breaker or a limit on open calls, which take a running service".to_owned())
        }
    }
    if seen.stayed_silent {
        found.not_seen.push("all that was still to be tried when it stopped calling for good".to_owned());
    }
    if !seen.other_routes.is_empty() {
        found.not_seen.push(format!("its calls to {}, which were answered well", some_of(&seen.other_routes)));
    }
    found
}

/// To two digits, which is all that a measurement bears.
pub(super) fn rounded(seconds: f64) -> Seconds {
    Seconds::computed(format!("{seconds:.1e}").parse().unwrap_or(seconds))
}

fn add_timeout(found: &mut Measurement, hung: &Trial, is_countable: bool, wait: Duration) {
    let attempts = &hung.attempts[..if is_countable { hung.attempts.len() } else { hung.attempts.len().min(1) }];
    let mut lengths = Vec::from_iter(attempts.iter().filter_map(|attempt| Some(attempt.ended? - attempt.arrived)));
    lengths.sort();
    // A call that is left open has still been given up, if the request waited for it and then ended.
    let until_answered = match attempts {
        [only] => hung.answered.map(|answered| answered - only.arrived).filter(|&waited| waited > AT_ONCE),
        _ => None,
    };
    found.timeout =
        lengths.get(lengths.len() / 2).copied().or(until_answered).map(|length| rounded(length.as_secs_f64()));
    let waited = Seconds::computed(wait.as_secs_f64());
    match (found.timeout, attempts) {
        (Some(_), _) => {}
        (None, [_]) => {
            found.timeout_above = Some(waited);
            found.not_seen.push(format!("a timeout above {waited}, or what follows one"));
        }
        (None, _) => found.not_seen.push("its timeout, since it leaves attempts open and starts others".to_owned()),
    }
}

fn add_attempts(found: &mut Measurement, seen: &Seen) {
    let reaction =
        |trial: &Trial| Reaction { fault: trial.fault, attempts: trial.attempts.len() as u64, gave_up: trial.is_whole };
    found.reactions = seen.trials.iter().map(reaction).collect();
    found.retries_on = found.reactions.iter().filter(|reaction| reaction.attempts > 1).map(Reaction::fault).collect();
    // A timeout that never came has been noted.
    let is_open =
        |reaction: &&Reaction| !(reaction.gave_up || reaction.fault == Fault::Hang && found.timeout_above.is_some());
    let open = Vec::from_iter(found.reactions.iter().filter(is_open).map(Reaction::fault));
    if !open.is_empty() {
        found.not_seen.push(format!("where its attempts end, on {}", listed(open)));
    } else if !seen.stayed_silent {
        found.attempts = Some(found.most_attempts_seen());
    }
}

/// In seconds, from the end of each attempt to the next.
fn pauses(trial: &Trial) -> Option<Vec<f64>> {
    trial.attempts.windows(2).map(|pair| Some((pair[1].arrived - pair[0].ended?).as_secs_f64())).collect()
}

fn add_pauses(found: &mut Measurement, trials: &[Trial]) {
    let most = found.most_attempts_seen() as usize;
    let longest = trials.iter().filter(|trial| trial.attempts.len() == most && most > 1);
    let (told_to_wait, usual): (Vec<&Trial>, Vec<&Trial>) = longest.partition(|trial| trial.fault == Fault::TooMany);
    let samples =
        Vec::from_iter(if usual.is_empty() { &told_to_wait } else { &usual }.iter().copied().filter_map(pauses));
    let mut varies = false;
    for retry in 0..samples.first().map_or(0, Vec::len) {
        let lengths = || samples.iter().map(|pauses| pauses[retry]);
        let mean = lengths().sum::<f64>() / samples.len() as f64;
        varies |= lengths().fold(0.0, f64::max) - lengths().fold(f64::INFINITY, f64::min) > LATENESS;
        found.backoff.push(if mean < LATENESS { Seconds::ZERO } else { rounded(mean) });
    }
    found.jitter = (samples.len() > 1).then_some(varies);

    let asked = RETRY_AFTER_SECONDS as f64 - LATENESS;
    let is_sooner_unasked =
        !usual.is_empty() && found.backoff.first().is_some_and(|pause| pause.as_secs() < CUT_SHORT * asked);
    let rejected = trials.iter().find(|trial| trial.fault == Fault::TooMany).and_then(pauses);
    let waits = rejected.and_then(|pauses| Some(*pauses.first()? >= asked));
    found.obeys_retry_after = waits.filter(|&waits| !waits || is_sooner_unasked);
}

fn deadline(hung: &Trial, found: &Measurement) -> Option<Seconds> {
    let first = hung.attempts.first()?;
    let last = hung.attempts.last()?;
    let ended = last.ended?;
    let is_cut_short = (ended - last.arrived).as_secs_f64() < CUT_SHORT * found.timeout?.as_secs();
    if is_cut_short || (last.has_deadline && hung.attempts.len() == 1) {
        return Some(rounded((ended - first.arrived).as_secs_f64()));
    }
    // It may also have run out in a pause.
    let answered = hung.answered.filter(|&answered| answered > ended + AT_ONCE)?;
    let has_attempts_left = hung.attempts.len() > 1 && (hung.attempts.len() as u64) < found.most_attempts_seen();
    has_attempts_left.then(|| rounded((answered - first.arrived).as_secs_f64()))
}

fn add_guards(found: &mut Measurement, seen: &Seen) {
    found.breaker = seen.has_breaker.then_some(true);
    let Some(burst) = &seen.burst else {
        let is_untried = seen.is_a_service && !seen.has_breaker;
        found
            .not_seen
            .extend(is_untried.then(|| "a budget or a breaker, since its requests were not seen to end".to_owned()));
        return;
    };
    let has_breaker = seen.has_breaker || burst.attempts < burst.requests;
    found.breaker = Some(has_breaker);
    if !has_breaker && burst.each_alone > 1 {
        found.budget = Some(burst.attempts < burst.requests * burst.each_alone);
    }
    if found.budget == Some(true) {
        found.not_seen.push("retries that its budget held back in the trials before".to_owned());
    } else if !has_breaker {
        found.not_seen.push(format!("a budget or a breaker that takes over {} failing requests", burst.requests));
    }
}
