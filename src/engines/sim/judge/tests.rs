//! The judge on made-up timelines: one client with 100 requests a second, of which 90 must succeed, and one service.

use super::{health::Demand, *};
use crate::engines::sim::{Requests, Served};

const EVIDENCE: Evidence = Evidence { healthy: 20.0, steadily_down: 40.0, fitfully_down: 150.0 };

fn standard(retries_for_ever: bool) -> Standard {
    let clients = vec![Demand { share: 0.9, retries_for_ever, calls: 0 }];
    Standard { clients, can_eject_all: vec![false], can_starve: false }
}

/// One second.
#[derive(Clone, Copy, Default)]
struct Second {
    succeeded: u64,
    failed: u64,
    retries: u64,
    queued: u64,
    tripped: u64,
    restarts: u64,
    cached: u64,
}

fn succeeding(succeeded: u64) -> Second {
    Second { succeeded, failed: 100 - succeeded, ..Second::default() }
}

fn rows(seconds: u64, each: impl Fn(u64) -> Second) -> Vec<Row> {
    let mut in_flight = 0;
    let row = |time: u64| {
        let Second { succeeded, failed, retries, queued, tripped, restarts, cached } = each(time);
        in_flight += 100 - succeeded - failed;
        let attempts = 100 + retries;
        Row {
            start: time as f64,
            end: (time + 1) as f64,
            clients: vec![Requests { requests: 100, attempts, retries, succeeded, failed, degraded: 0 }],
            services: vec![Served { attempts, retries, queued, tripped, restarts, cached, ..Served::default() }],
            in_flight: vec![in_flight],
            backlog: queued,
        }
    };
    (0..seconds).map(row).collect()
}

/// The cause is gone after ten seconds.
fn judged(seconds: u64, each: impl Fn(u64) -> Second) -> Outcome {
    standard(false).judge(&rows(seconds, each), 10.0, EVIDENCE)
}

#[test]
fn a_recovery_is_timed_from_the_end_of_the_cause_and_believed_once_it_has_lasted() {
    let back_at_25 = |time| succeeding(if time < 25 { 0 } else { 100 });
    assert_eq!(judged(44, back_at_25), Outcome::Undecided);
    assert_eq!(judged(45, back_at_25), Outcome::Recovered(15.0));
}

#[test]
fn no_rows_are_no_evidence() {
    assert_eq!(judged(0, |_| succeeding(100)), Outcome::Undecided);
    assert_eq!(judged(10, |_| succeeding(100)), Outcome::Undecided);
}

#[test]
fn a_total_failure_is_believed_sooner_than_one_with_better_moments() {
    assert_eq!(judged(49, |_| succeeding(0)), Outcome::Undecided);
    assert_eq!(judged(50, |_| succeeding(0)), Outcome::Down);
    assert_eq!(judged(159, |_| succeeding(70)), Outcome::Undecided);
    assert_eq!(judged(160, |_| succeeding(70)), Outcome::Down);
}

#[test]
fn a_queue_that_drains_however_slowly_is_not_down_and_not_back() {
    let draining = |time| Second { queued: 1_000_000 - time, ..succeeding(0) };
    assert_eq!(judged(1000, draining), Outcome::Undecided);
    assert_eq!(drain_rate(&rows(1000, draining), 0), Some(1.0));
    assert_eq!(judged(1000, |time| Second { queued: 1_000_000 + time, ..succeeding(0) }), Outcome::Down);
}

#[test]
fn a_cache_that_fills_is_waited_for() {
    assert_eq!(judged(400, |time| Second { cached: time / 10, ..succeeding(0) }), Outcome::Undecided);
}

#[test]
fn a_pause_in_a_crash_loop_is_no_recovery() {
    // Every minute an instance restarts, and half of the requests fail for 5 s: 96% succeed on average.
    let looping = |time: u64| Second {
        restarts: u64::from(time.is_multiple_of(60)),
        ..succeeding(if time % 60 < 5 { 50 } else { 100 })
    };
    assert_eq!(judged(595, looping), Outcome::Down);
}

#[test]
fn the_same_dips_with_no_restart_are_a_part_of_a_normal_day() {
    assert_eq!(judged(595, |time| succeeding(if time % 60 < 5 { 50 } else { 100 })), Outcome::Recovered(0.0));
}

#[test]
fn a_collapse_at_the_very_end_is_no_dip() {
    let collapsing = |time: u64| succeeding(if time % 60 < 2 || time >= 580 { 0 } else { 100 });
    assert_eq!(standard(false).health(&rows(595, collapsing), 10.0), Health::Failing);
}

#[test]
fn a_queue_that_grows_is_unhealthy_though_every_request_succeeds() {
    let growing = rows(200, |time| Second { queued: 5 * time, ..succeeding(100) });
    assert_eq!(standard(false).health(&growing, 10.0), Health::Growing(0));
    assert_eq!(standard(false).judge(&growing, 10.0, EVIDENCE), Outcome::Down);
}

#[test]
fn a_burst_at_the_end_is_no_growth() {
    let bursting = |time| Second { queued: if time > 195 { 50_000 } else { 0 }, ..succeeding(100) };
    assert_eq!(judged(200, bursting), Outcome::Recovered(0.0));
}

#[test]
fn a_share_at_its_bar_is_undecided() {
    assert_eq!(judged(1000, |_| succeeding(90)), Outcome::Undecided);
    assert_eq!(judged(1000, |_| succeeding(91)), Outcome::Recovered(0.0));
    assert_eq!(judged(1000, |_| succeeding(89)), Outcome::Down);
}

#[test]
fn a_breaker_may_refuse_one_attempt_in_a_hundred() {
    let open_every =
        |period: u64| move |time| Second { tripped: if time % period == 0 { 100 } else { 0 }, ..succeeding(100) };
    assert_eq!(judged(1990, open_every(200)), Outcome::Recovered(0.0));
    assert_eq!(judged(1990, open_every(50)), Outcome::Down);
}

#[test]
fn requests_that_never_end_are_no_success() {
    let frozen = |time| if time < 5 { succeeding(100) } else { Second::default() };
    assert_eq!(judged(100, frozen), Outcome::Down);
    let retrying = rows(200, |_| Second { succeeded: 10, retries: 5000, ..Second::default() });
    assert_eq!(standard(true).judge(&retrying, 10.0, EVIDENCE), Outcome::Down);
}
