//! From what arrived to the caller's settings.

use super::{
    Fault, Measurement, Reaction,
    log::{Attempt, RETRY_AFTER_SECONDS},
    measurement::{Hung, listed},
    trials::{AT_ONCE, OpenCalls, Seen, Trial},
};
use crate::{Seconds, base::error::some_of};

/// In seconds, how much later than it means to a busy process acts.
pub(super) const LATENESS: f64 = 0.02;
/// An attempt that is shorter than this share of the others was cut by a deadline.
const CUT_SHORT: f64 = 0.8;
/// A budget shows as under this share of the retries. A few may go missing by mishap.
const FEWER_RETRIES: f64 = 0.9;

pub(super) fn measurement(seen: &Seen) -> Measurement {
    let mut found = Measurement { path: seen.route.clone(), ..Measurement::default() };
    let hedges = !seen.is_relayed && seen.trials.first().is_some_and(is_hedged);
    let is_countable = !(seen.is_relayed || seen.calls_several_times || hedges);
    if let Some(hung) = seen.trials.first() {
        add_timeout(&mut found, hung, is_countable, seen);
    }
    if is_countable {
        add_attempts(&mut found, seen);
        add_pauses(&mut found, &seen.trials);
        found.deadline = seen.trials.first().and_then(|hung| deadline(hung, &found));
        add_guards(&mut found, seen);
    } else if hedges {
        found
            .not_seen
            .push("retries, since it hedges: it sends another attempt while the first is still out".to_owned());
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
            found
                .not_seen
                .push("a budget, a breaker or a limit on open calls, which take a running service".to_owned());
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

fn add_timeout(found: &mut Measurement, hung: &Trial, is_countable: bool, seen: &Seen) {
    let attempts = &hung.attempts[..if is_countable { hung.attempts.len() } else { hung.attempts.len().min(1) }];
    let lengths = attempts.iter().filter_map(|attempt| Some((attempt.ended? - attempt.arrived).as_secs_f64()));
    let lengths = Vec::from_iter(lengths);
    let timeouts = timeouts_among(&lengths, hung, &seen.trials);
    let shortest = timeouts.iter().copied().reduce(f64::min);
    let longest = timeouts.iter().copied().fold(0.0, f64::max);
    let are_unequal = shortest.is_some_and(|shortest| shortest < CUT_SHORT * longest - LATENESS);
    if are_unequal {
        found.not_seen.push(format!(
            "one timeout for all attempts: that is the shortest, and the longest is {}",
            rounded(longest)
        ));
    }
    found.hung = attempts.first().zip(attempts.last()).and_then(|(first, last)| {
        let [last_began, last_ended] = [last.arrived, last.ended?].map(|time| (time - first.arrived).as_secs_f64());
        Some(Hung { last_began, last_ended, are_unequal })
    });
    // A call that is left open has still been given up, if the request waited for it and then ended.
    let until_answered = match attempts {
        [only] => hung.answered.map(|answered| answered - only.arrived).filter(|&waited| waited > AT_ONCE),
        _ => None,
    };
    found.timeout = shortest.or(until_answered.map(|waited| waited.as_secs_f64())).map(rounded);
    let waited = Seconds::computed(seen.wait.as_secs_f64());
    match (found.timeout, attempts) {
        (Some(_), _) => {}
        (None, [_]) => {
            found.timeout_above = Some(waited);
            found.not_seen.push(format!("a timeout above {waited}, or what follows one"));
        }
        (None, _) => found.not_seen.push("its timeout, since it leaves attempts open and starts others".to_owned()),
    }
}

/// In seconds, the lengths of the attempts that hung which are timeouts. The last may have been cut short by a deadline, and
/// the others may have been held open through their pauses.
fn timeouts_among<'a>(lengths: &'a [f64], hung: &Trial, trials: &[Trial]) -> &'a [f64] {
    let Some((last, earlier)) = lengths.split_last().filter(|(_, earlier)| !earlier.is_empty()) else { return lengths };
    let excess = earlier.iter().map(|length| length - last).sum();
    if are_held_through_their_pauses(excess, hung, trials) {
        &lengths[earlier.len()..]
    } else if earlier.iter().any(|length| length <= last) {
        lengths
    } else {
        earlier
    }
}

/// urllib3, for one, closes a connection that it has given up only after its pause. With a timeout of 500 ms and pauses of
/// 300 ms, its attempts last 800, 800 and 500 ms with no gaps. `excess` is what they have over the last, in seconds.
fn are_held_through_their_pauses(excess: f64, hung: &Trial, trials: &[Trial]) -> bool {
    let has_no_gaps = pauses(hung, None).is_some_and(|gaps| gaps.iter().all(|&gap| gap < LATENESS));
    let others = trials.iter().filter(|trial| trial.fault != Fault::Hang);
    let mut totals = others.filter_map(|trial| Some(pauses(trial, None)?.iter().sum::<f64>()));
    has_no_gaps && totals.any(|total| (excess - total).abs() < total / 2.0)
}

/// Whether an attempt came in the first half of the one before it.
fn is_hedged(hung: &Trial) -> bool {
    let overlaps = |pair: &[Attempt]| {
        pair[0].ended.is_some_and(|ended| 2 * (pair[1].arrived - pair[0].arrived) < ended - pair[0].arrived)
    };
    hung.attempts.windows(2).any(overlaps)
}

fn add_attempts(found: &mut Measurement, seen: &Seen) {
    let reaction = |trial: &Trial| {
        // One that is still open may yet time out, and be retried.
        let has_ended = trial.attempts.last().is_some_and(|last| last.ended.is_some());
        Reaction { fault: trial.fault, attempts: trial.attempts.len() as u64, gave_up: trial.is_whole && has_ended }
    };
    found.reactions = seen.trials.iter().map(reaction).collect();
    found.retries_on = found.reactions.iter().filter(|reaction| reaction.attempts > 1).map(Reaction::fault).collect();
    let open = Vec::from_iter(found.reactions.iter().filter(|reaction| !reaction.gave_up).map(Reaction::fault));
    if !open.is_empty() {
        found.not_seen.push(format!("where its attempts end, on {}", listed(open)));
    } else if !seen.stayed_silent {
        found.attempts = Some(found.most_attempts_seen());
        found
            .not_seen
            .extend(seen.is_a_service.then(|| "retries in the background, well after it has answered".to_owned()));
    }
}

/// In seconds, from the end of each attempt to the next. One that is open for longer than the `timeout` ended at that.
fn pauses(trial: &Trial, timeout: Option<Seconds>) -> Option<Vec<f64>> {
    let pause = |pair: &[Attempt]| {
        let open_for = (pair[0].ended? - pair[0].arrived).as_secs_f64();
        let pause = (pair[1].arrived - pair[0].ended?).as_secs_f64();
        let overrun = timeout.map_or(0.0, |timeout| open_for - timeout.as_secs());
        Some(if pause < LATENESS && overrun > LATENESS { pause + overrun } else { pause })
    };
    trial.attempts.windows(2).map(pause).collect()
}

/// Whether the pauses before some retry differ between these trials.
fn vary(samples: &[Vec<f64>]) -> bool {
    let differ = |a: &Vec<f64>, b: &Vec<f64>| a.iter().zip(b).any(|(a, b)| (a - b).abs() > LATENESS);
    samples.iter().any(|a| samples.iter().any(|b| differ(a, b)))
}

/// All the samples of the pauses or, if timeouts plainly have other pauses than the other faults, the shorter ones.
fn harshest_policy(after_timeouts: Vec<Vec<f64>>, after_others: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    let all = [&after_timeouts[..], &after_others[..]].concat();
    let (Some(hung), Some(other)) = (after_timeouts.first(), after_others.first()) else { return all };
    let [hung, other] = [hung, other].map(|pauses| pauses.iter().sum::<f64>());
    let is_not_jitter = hung.min(other) < LATENESS || (after_others.len() > 1 && !vary(&after_others));
    match (is_not_jitter && vary(&all), hung < other) {
        (false, _) => all,
        (true, true) => after_timeouts,
        (true, false) => after_others,
    }
}

fn add_pauses(found: &mut Measurement, trials: &[Trial]) {
    let most = found.most_attempts_seen() as usize;
    let longest = trials.iter().filter(|trial| trial.attempts.len() == most && most > 1);
    let (told_to_wait, usual): (Vec<&Trial>, Vec<&Trial>) = longest.partition(|trial| trial.fault == Fault::TooMany);
    let timeout = found.timeout;
    let sampled = if usual.is_empty() { &told_to_wait } else { &usual };
    let samples_of = |is_hung: bool| {
        let trials = sampled.iter().filter(|trial| (trial.fault == Fault::Hang) == is_hung);
        Vec::from_iter(trials.filter_map(|trial| pauses(trial, timeout)))
    };
    let samples = harshest_policy(samples_of(true), samples_of(false));
    for retry in 0..samples.first().map_or(0, Vec::len) {
        let mean = samples.iter().map(|pauses| pauses[retry]).sum::<f64>() / samples.len() as f64;
        found.backoff.push(if mean < LATENESS { Seconds::ZERO } else { rounded(mean) });
    }
    found.jitter = (samples.len() > 1).then(|| vary(&samples));

    let asked = RETRY_AFTER_SECONDS as f64 - LATENESS;
    let is_sooner_unasked =
        !usual.is_empty() && found.backoff.first().is_some_and(|pause| pause.as_secs() < CUT_SHORT * asked);
    let rejected = trials.iter().find(|trial| trial.fault == Fault::TooMany).and_then(|trial| pauses(trial, timeout));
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
    let has_breaker = seen.has_breaker;
    if !has_breaker && burst.attempts < burst.requests {
        found.not_seen.push("a budget or a breaker, since requests that fail together share their calls".to_owned());
        return;
    }
    found.breaker = Some(has_breaker);
    if !has_breaker && burst.each_alone > 1 {
        let retries = burst.attempts - burst.requests;
        found.budget = Some((retries as f64) < FEWER_RETRIES * (burst.requests * (burst.each_alone - 1)) as f64);
    }
    if found.budget == Some(true) {
        found.not_seen.push("retries that its budget held back in the trials before".to_owned());
    } else if !has_breaker {
        found.not_seen.push(format!("a budget or a breaker that takes over {} failing requests", burst.requests));
    }
}
