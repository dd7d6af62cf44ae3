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
fn fewer_attempts_in_a_burst_are_a_budget_and_fewer_than_its_requests_a_breaker() {
    for (attempts, budget, breaker) in [(120, Some(false), false), (119, Some(true), false), (39, None, true)] {
        let found =
            deduce::measurement(&Seen { burst: Some(Burst { requests: 40, attempts, each_alone: 3 }), ..usual() });
        assert_eq!((found.budget, found.breaker), (budget, Some(breaker)));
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
        ("Timeout, ", ""),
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
    let relayed = Seen { is_relayed: true, ..usual() };
    for (seen, agrees) in [(endless, None), (relayed, None), (patient, Some(false))] {
        assert_eq!(compared(&model(USUAL_CALL)?, &deduce::measurement(&seen))?.agrees(), agrees);
    }
    Ok(())
}
