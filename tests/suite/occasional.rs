//! Load that comes so seldom that a trial could miss it. The server does 1,000 requests a second.

use tipover::{
    Error, Model,
    check::{Report, Verdict},
};

use crate::common::assert_near;

/// A steady client at this rate, and a second one with this load. Both wait a second, and neither retries.
fn checked(steady: &str, load: &str, patience: &str) -> Result<Report, Error> {
    Ok(tipover::check(&Model::from_ron(&format!(
        r#"(services: {{"db": (workers: 2, work: Fixed("2ms"))}}, clients: {{
            "web": (load: Bursty(rate: "{steady}", size: 1.1), call: (to: "db", timeout: "1s")),
            "batch": (load: {load}, call: (to: "db", timeout: "{patience}")),
        }})"#
    ))?))
}

#[test]
fn bursts_that_cannot_be_served_in_time_are_broken_however_rare() -> Result<(), Error> {
    // Of each burst the first 1,000 succeed. With geometric sizes that is 1 − exp(−1000 ÷ 3000) of all.
    let report = checked("0/s", r#"Bursty(rate: "0.1/s", size: 3000)"#, "1s")?;
    assert_eq!(report.verdict(), Verdict::Broken);
    assert_near(report.equilibria()[0].goodput().as_per_second(), 0.1 * 0.283, 0.03);
    Ok(())
}

#[test]
fn a_daily_batch_that_is_too_large_is_overloaded() -> Result<(), Error> {
    // The first 1,000 succeed, which is nine in ten of 1,111.
    let report = checked("0/s", r#"Periodic(count: 40000, every: "1d")"#, "1s")?;
    assert_eq!(report.verdict(), Verdict::Overloaded);
    assert_near(report.tip().map_or(0.0, |tip| tip.scale().get()), 1111.0 / 40000.0, 0.04);
    Ok(())
}

#[test]
fn rare_bursts_that_fit_are_stable() -> Result<(), Error> {
    assert_eq!(checked("20/s", r#"Periodic(count: 500, every: "1d")"#, "1s")?.verdict(), Verdict::Stable);
    Ok(())
}

#[test]
fn a_batch_that_locks_others_out_for_too_much_of_the_time_is_not_stable() -> Result<(), Error> {
    // The batch always succeeds, but its 5 s of work fail the other client for 4 s: in every 30 s, or in every hour.
    let verdict = |every| checked("30/s", &format!(r#"Periodic(count: 5000, every: "{every}")"#), "5.5s");
    assert_eq!(verdict("30s")?.verdict(), Verdict::Overloaded);
    assert_eq!(verdict("1h")?.verdict(), Verdict::Stable);
    Ok(())
}

#[test]
fn a_rare_client_that_fails_only_among_others_is_seen() -> Result<(), Error> {
    // At 80% busy, two attempts in three wait at all, and this client has no time for that.
    assert_eq!(checked("800/s", r#"Poisson("1/h")"#, "2.1ms")?.verdict(), Verdict::Overloaded);
    Ok(())
}

#[test]
fn what_happens_between_visits_counts() -> Result<(), Error> {
    let hourly = |count: u32, rest: &str| format!(r#"(load: Periodic(count: {count}, every: "1h"), {rest})"#);
    let (to_db, cached) = (r#"call: (to: "db")"#, r#"call: (to: "db", cache: (keys: 20, ttl: "9min"))"#);
    let cases = [
        // The cache is cold each time, so 600 meet 60 places.
        ("", hourly(600, cached), Verdict::Overloaded),
        // Either job fits, but they come together.
        ("", format!(r#"{0}, "twin": {0}"#, hourly(45, to_db)), Verdict::Overloaded),
        // A bucket that refills in the hour, and one that gets back 10 of the 30.
        (r#"admission: (rate: "1/min", burst: 40)"#, hourly(30, r#"call: (to: "api")"#), Verdict::Stable),
        (r#"admission: (rate: "10/h", burst: 40)"#, hourly(30, r#"call: (to: "api")"#), Verdict::Overloaded),
        (r#"errors: "0.5%""#, hourly(1, r#"healthy: "99.9%", call: (to: "api")"#), Verdict::Broken),
    ];
    for (api, job, verdict) in cases {
        let model = Model::from_ron(&format!(
            r#"(services: {{
                "db": (workers: 10, work: Fixed("50ms"), queue: (limit: 50)),
                "api": (workers: 4, work: Fixed("1ms"), {api}),
            }}, clients: {{"web": (load: Poisson("50/s"), {to_db}), "job": {job}}})"#
        ))?;
        let report = tipover::check(&model);
        assert_eq!(report.verdict(), verdict, "{api} {job}: {}", report.headline());
    }
    Ok(())
}
