//! Timelines written by hand, and what has to be made of them.

use std::time::{Duration, Instant};

use super::{
    Comparison, Fault, Measurement, ModelCall, deduce,
    log::Attempt,
    trials::{Burst, Seen, Trial},
};
use crate::{Error, Model, Seconds};

/// In milliseconds, when each attempt came and ended. The request is answered with the last.
fn trial(fault: Fault, attempts: &[[u64; 2]]) -> Trial {
    let start = Instant::now();
    let at = |millis: u64| start + Duration::from_millis(millis);
    let attempt = |&[arrived, ended]: &[u64; 2]| Attempt {
        route: String::new(),
        arrived: at(arrived),
        ended: Some(at(ended)),
        has_deadline: false,
    };
    let attempts: Vec<Attempt> = attempts.iter().map(attempt).collect();
    Trial { fault, answered: attempts.last().and_then(|last| last.ended), attempts, is_whole: true }
}

/// Three attempts of a second, 200 and 400 ms apart, on timeouts and rejections.
fn usual() -> Seen {
    let trials = vec![
        trial(Fault::Hang, &[[0, 1000], [1200, 2200], [2600, 3600]]),
        trial(Fault::Unavailable, &[[0, 1], [201, 202], [602, 603]]),
        trial(Fault::Error, &[[0, 1]]),
        trial(Fault::TooMany, &[[0, 1], [1001, 1002], [2002, 2003]]),
        trial(Fault::Reset, &[[0, 1]]),
    ];
    let burst = Some(Burst { requests: 40, attempts: 120, each_alone: 3 });
    Seen { wait: Duration::from_secs(10), is_a_service: true, trials, burst, cancels: Some(false), ..Seen::default() }
}

const USUAL_CALL: &str = r#"timeout: "1s", retry: (attempts: 3, on: [Timeout, Rejected], backoff: (base: "200ms"))"#;

fn model(call: &str) -> Result<Model, Error> {
    Model::from_ron(&format!(
        r#"(services: {{"a": (workers: 1, work: Fixed("1ms"), calls: [(to: "b", {call})]), "b": (workers: 1, work: Fixed("1ms"))}},
            clients: {{"c": (load: Poisson("1/s"), call: (to: "a"))}})"#
    ))
}

fn compared(model: &Model, found: &Measurement) -> Result<Comparison, Error> {
    Ok(ModelCall::new(model, "services.a.calls.b")?.compare(found))
}

#[test]
fn the_settings_are_read_off_the_timeline() {
    let found = deduce::measurement(&usual());
    assert_eq!(
        found.headline("It"),
        "It makes 3 attempts of 1 s, 200 ms and 400 ms apart, on timeouts, 503s and 429s. \
         It showed no budget or breaker and goes on after its caller has left."
    );
    assert_eq!((found.jitter, found.obeys_retry_after, found.deadline), (Some(false), Some(true), None));
}

#[test]
fn an_attempt_that_is_cut_short_shows_a_deadline() {
    let mut seen = usual();
    seen.trials[0] = trial(Fault::Hang, &[[0, 1000], [1200, 1500]]);
    let found = deduce::measurement(&seen);
    assert_eq!([found.timeout, found.deadline], [1.0, 1.5].map(|time| Some(Seconds::computed(time))));
}

#[test]
fn a_connection_that_is_closed_only_after_the_pause_is_no_longer_timeout() {
    let growing = (&[[0, 500], [500, 1200], [1200, 2100], [2100, 2600]][..], [0, 200, 400]);
    let even = (&[[0, 800], [800, 1600], [1600, 2400], [2400, 2900]][..], [300, 300, 300]);
    for (hung, pauses) in [growing, even] {
        let starts = [0, pauses[0], pauses[0] + pauses[1], pauses.iter().sum()];
        let trials = vec![trial(Fault::Hang, hung), trial(Fault::Unavailable, &starts.map(|start| [start, start]))];
        let found = deduce::measurement(&Seen { trials, ..usual() });
        assert_eq!((found.timeout, found.deadline), (Some(Seconds::computed(0.5)), None));
        assert_eq!(found.backoff, pauses.map(|millis| Seconds::computed(millis as f64 / 1e3)));
    }
}

#[test]
fn a_budget_takes_many_fewer_retries_and_a_breaker_takes_silence() {
    let cases = [
        (119, false, Some(false), Some(false)),
        (100, false, Some(true), Some(false)),
        (39, false, None, None),
        (39, true, None, Some(true)),
    ];
    for (attempts, has_breaker, budget, breaker) in cases {
        let burst = Some(Burst { requests: 40, attempts, each_alone: 3 });
        let found = deduce::measurement(&Seen { burst, has_breaker, ..usual() });
        assert_eq!((found.budget, found.breaker), (budget, breaker), "{attempts}");
    }
}

#[test]
fn any_value_that_differs_fails_and_agrees_once_it_is_written() -> Result<(), Error> {
    let found = deduce::measurement(&usual());
    assert_eq!(compared(&model(USUAL_CALL)?, &found)?.agrees(), Some(true));
    let changes = [
        ("attempts: 3", "attempts: 2"),
        ("\"1s\"", "\"1.3s\""),
        ("timeout: \"1s\"", "timeout: \"1s\", deadline: \"2s\""),
        ("timeout: \"1s\"", "timeout: \"1s\", inherit_deadline: true"),
        ("timeout: \"1s\"", "timeout: \"1s\", deadline: \"3.1s\""),
        ("timeout: \"1s\"", "deadline: \"1s\""),
        ("attempts: 3", "attempts: 3, window: \"1.5s\""),
        ("Timeout, ", ""),
        ("\"200ms\"", "\"20s\", jitter: Full"),
        ("200ms", "2s"),
        (USUAL_CALL, ""),
    ];
    for (from, to) in changes {
        let model = model(&USUAL_CALL.replace(from, to))?;
        let comparison = compared(&model, &found)?;
        assert_eq!(comparison.agrees(), Some(false), "{to}");
        assert_eq!(compared(&model.with_settings(comparison.settings())?, &found)?.agrees(), Some(true), "{to}");
    }
    Ok(())
}

#[test]
fn what_was_not_seen_never_agrees() -> Result<(), Error> {
    let with_a_breaker = model(&format!("{USUAL_CALL}, breaker: (trip: Consecutive(500), open_for: \"1s\")"))?;
    assert_eq!(compared(&with_a_breaker, &deduce::measurement(&usual()))?.agrees(), None);

    let mut endless = usual();
    endless.trials[1].is_whole = false;
    let mut patient = usual();
    patient.trials[0] = Trial { answered: None, is_whole: false, ..trial(Fault::Hang, &[[0, 1]]) };
    patient.trials[0].attempts[0].ended = None;
    // It answers its own caller after a second, and its client waits on.
    let mut left_open = usual();
    left_open.trials = vec![trial(Fault::Hang, &[[0, 1000]]), trial(Fault::Unavailable, &[[0, 1]])];
    left_open.trials[0].attempts[0].ended = None;
    assert_eq!(compared(&model(r#"timeout: "1s""#)?, &deduce::measurement(&left_open))?.agrees(), None);
    let relayed = Seen { is_relayed: true, ..usual() };
    for (seen, agrees) in [(endless, None), (relayed, None), (patient, Some(false))] {
        assert_eq!(compared(&model(USUAL_CALL)?, &deduce::measurement(&seen))?.agrees(), agrees);
    }
    Ok(())
}

#[test]
fn timeouts_with_shorter_pauses_are_not_averaged_away() {
    let mut seen = usual();
    seen.trials[0] = trial(Fault::Hang, &[[0, 1000], [1000, 2000], [2000, 3000]]);
    let found = deduce::measurement(&seen);
    assert_eq!((found.timeout, found.backoff), (Some(Seconds::computed(1.0)), vec![Seconds::ZERO; 2]));
}

#[test]
fn hedged_attempts_and_unequal_timeouts_never_agree() -> Result<(), Error> {
    let hedged = [[0, 1000], [50, 1050], [100, 1100]];
    let growing = [[0, 1000], [1200, 3200], [3600, 7600]];
    for hung in [hedged, growing] {
        let mut seen = usual();
        seen.trials[0] = trial(Fault::Hang, &hung);
        assert_eq!(compared(&model(USUAL_CALL)?, &deduce::measurement(&seen))?.agrees(), None);
    }
    Ok(())
}

#[test]
fn a_caller_that_cancels_and_one_that_obeys_retry_after_have_to_in_the_code_too() -> Result<(), Error> {
    let mut seen = usual();
    seen.trials[3] = trial(Fault::TooMany, &[[0, 1], [201, 202], [602, 603]]);
    let found = deduce::measurement(&seen);
    let obeying = ["services.b.retry_after=1s", "services.a.calls.b.retry.obey_retry_after=true"];
    for settings in [&["services.a.cancels=true"][..], &obeying] {
        let model = model(USUAL_CALL)?.with(settings)?;
        let comparison = compared(&model, &found)?;
        assert_eq!(comparison.agrees(), Some(false), "{settings:?}");
        assert_eq!(compared(&model.with_settings(comparison.settings())?, &found)?.agrees(), Some(true));
    }
    Ok(())
}
