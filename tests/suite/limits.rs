//! A limit on memory, an adaptive limit, CoDel and permits that expire, against hand arithmetic.

use tipover::{Error, Model};

use crate::common::{assert_near, one_service, play, served};

fn model(service: &str, load: &str, call: &str, events: &str) -> Result<Model, Error> {
    Model::from_ron(&one_service(service, load, call))?
        .with([format!(r#"scenarios.s=(run: "20s", events: [{events}])"#)])
}

#[test]
fn an_instance_is_killed_by_the_first_attempt_that_does_not_fit() -> Result<(), Error> {
    // (30 − 10) ÷ 2 is ten attempts, and each stays for five seconds.
    let service = r#"workers: 2, work: Fixed("5s"), memory: (limit: "30Mi", idle: "10Mi", per_request: "2Mi")"#;
    for (count, restarts) in [(10, 0), (11, 1), (40, 1)] {
        let run = play(&model(service, r#"Paced("0/s")"#, "", &format!(r#"Burst(count: {count}, at: "1s")"#))?, "s")?;
        assert_eq!(served(&run, 0, 0.0, 20.0).restarts(), restarts, "{count}");
    }
    // Those that have ended take none.
    assert_eq!(served(&play(&model(service, r#"Paced("0.3/s")"#, "", "")?, "s")?, 0, 0.0, 20.0).restarts(), 0);
    Ok(())
}

#[test]
fn codel_sheds_from_a_standing_queue_and_not_from_a_burst() -> Result<(), Error> {
    let service = r#"workers: 1, work: Fixed("10ms"), queue: (codel: (target: "5ms", interval: "100ms"))"#;
    // The last of eight waits 70 ms, far over the target, but the queue is gone within the interval.
    let burst = play(&model(service, r#"Paced("1/s")"#, "", r#"Burst(count: 8, at: "1.5s")"#)?, "s")?;
    assert_eq!(served(&burst, 0, 0.0, 20.0).dropped(), 0);
    // Of 200/s it serves 100/s, and an attempt waits for an interval or two at most.
    let overload = play(&model(service, r#"Paced("200/s")"#, r#"timeout: "250ms""#, "")?, "s")?;
    let seen = served(&overload, 0, 5.0, 15.0);
    assert_near(seen.dropped() as f64, 1000.0, 0.05);
    assert_near(seen.completed() as f64, 1000.0, 0.05);
    assert_eq!(seen.wasted(), 0);
    Ok(())
}

#[test]
fn an_adaptive_limit_settles_where_its_gradient_is_balanced() -> Result<(), Error> {
    // With L inside, an answer takes L ÷ 10 × 10 ms, so the gradient is 12.5 ÷ L, and L = 12.5 + √12.5 = 16.
    let service = r#"workers: 10, work: Fixed("10ms"), admission: (adaptive: (fewest: 10))"#;
    let run = play(&model(service, r#"Poisson("5000/s")"#, "", "")?, "s")?;
    let inside = |second: u32| {
        let seen = served(&run, 0, second.into(), f64::from(second) + 0.01);
        (seen.busy() + seen.queued()) as f64
    };
    assert_near((5..15).map(inside).sum::<f64>() / 10.0, 16.0, 0.15);
    assert_near(served(&run, 0, 5.0, 15.0).completed() as f64, 10_000.0, 0.02);
    Ok(())
}

#[test]
fn a_permit_that_expires_lets_as_many_in_again() -> Result<(), Error> {
    // Three get in every two seconds, and all stay.
    let service = r#"workers: 100, work: Fixed("60s"), admission: (concurrency: 3, release_after: "2s")"#;
    let run = play(&model(service, r#"Paced("100/s")"#, "", "")?, "s")?;
    assert_eq!(served(&run, 0, 0.0, 9.0).rejected(), 900 - 15);
    Ok(())
}
