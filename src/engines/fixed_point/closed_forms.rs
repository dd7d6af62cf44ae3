//! Each part of the solver against a textbook result that it does not use. `docs/solver.md` has the equations.

use super::{batches::Batches, mechanisms::budget::bucket, resting, survey};
use crate::{
    Error, Model,
    engines::survey::{ServiceFigures, Snapshot},
};

/// One service and one client, from the insides of their brackets.
fn model(service: &str, load: &str, call: &str) -> Result<Model, Error> {
    Model::from_ron(&format!(
        r#"(services: {{"s": ({service})}}, clients: {{"c": (load: {load}, call: (to: "s", {call}))}})"#
    ))
}

fn state(service: &str, load: &str, call: &str) -> Result<(Snapshot, ServiceFigures), Error> {
    let state = resting(&model(service, load, call)?);
    let seen = state.services[0];
    Ok((state, seen))
}

#[track_caller]
fn assert_near(got: f64, want: f64, tolerance: f64) {
    assert!((got / want - 1.0).abs() <= tolerance, "{got} is not within {tolerance} of {want}");
}

/// The stationary chances of a birth-death process, from its rates up from and down to each state.
fn birth_death(states: u32, up: impl Fn(f64) -> f64, down: impl Fn(f64) -> f64) -> Vec<f64> {
    let mut weights = vec![1.0];
    for state in (0..states).map(f64::from) {
        weights.push(weights[weights.len() - 1] * up(state) / down(state + 1.0));
    }
    let all: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / all).collect()
}

#[test]
fn a_fifo_queue_is_m_m_c_k_under_and_over_its_capacity() -> Result<(), Error> {
    for rate in [2.5, 3.9, 6.0] {
        let chances = birth_death(4 + 7, |_| rate, |inside| inside.min(4.0));
        let waiting: f64 = chances.iter().zip(-4..).map(|(chance, queued)| chance * f64::from(queued.max(0))).sum();
        let (_, seen) =
            state(r#"workers: 4, work: Exponential("1s"), queue: (limit: 7)"#, &format!(r#"Poisson("{rate}/s")"#), "")?;
        assert_near(seen.rejected, chances[11], 2e-3);
        assert_near(seen.wait, waiting / (rate * (1.0 - chances[11])), 2e-3);
    }
    Ok(())
}

#[test]
fn one_worker_has_the_pollaczek_khinchine_wait_in_either_order() -> Result<(), Error> {
    // W = ρ (1 + c²) / (2 (1 − ρ)) for work with a mean of 1. This log-normal has σ = 1, and so c² = e − 1.
    let log_normal = r#"LogNormal(p50: "0.606531s", p99: "6.21116s")"#;
    for (work, variation) in [(r#"Fixed("1s")"#, 0.0), (r#"Exponential("1s")"#, 1.0), (log_normal, 1f64.exp_m1())] {
        let (_, seen) = state(&format!("workers: 1, work: {work}"), r#"Poisson("0.8/s")"#, "")?;
        assert_near(seen.wait, 0.8 * (1.0 + variation) / 0.4, 2e-3);
    }
    let (_, seen) = state(r#"workers: 1, work: Exponential("1s"), queue: (order: Lifo)"#, r#"Poisson("0.8/s")"#, "")?;
    assert_near(seen.wait, 4.0, 2e-3);
    Ok(())
}

#[test]
fn the_time_in_m_m_1_is_exponential() -> Result<(), Error> {
    // With a mean of 5 s, so 1 − e⁻² is within 10 s.
    let (state, _) = state(r#"workers: 1, work: Exponential("1s")"#, r#"Poisson("0.8/s")"#, r#"timeout: "10s""#)?;
    assert_near(state.success(), 1.0 - (-2f64).exp(), 0.015);
    Ok(())
}

#[test]
fn a_longest_wait_loses_what_barrer_s_formula_says() -> Result<(), Error> {
    for rate in [0.8_f64, 1.5] {
        let tail = (-(1.0 - rate) * 3.0).exp();
        let (state, _) = state(
            r#"workers: 1, work: Exponential("1s"), queue: (max_wait: "3s")"#,
            &format!(r#"Poisson("{rate}/s")"#),
            "",
        )?;
        assert_near(1.0 - state.success(), (1.0 - rate) * rate * tail / (1.0 - rate * rate * tail), 0.03);
    }
    Ok(())
}

#[test]
fn users_have_the_throughput_of_the_machine_repair_model() -> Result<(), Error> {
    // The approximation is at its worst at the knee, where the users just fill the workers.
    for users in [10, 20, 40] {
        let chances = birth_death(users, |inside| (f64::from(users) - inside) / 9.0, |inside| inside.min(2.0));
        let (state, _) =
            state(r#"workers: 2, work: Exponential("1s")"#, &format!(r#"Users(count: {users}, think: "9s")"#), "")?;
        assert_near(state.goodput, 2.0 - 2.0 * chances[0] - chances[1], if users == 20 { 0.06 } else { 0.02 });
    }
    Ok(())
}

const FAILS_HALF: &str = r#"workers: 100, work: Fixed("1s"), errors: "50%""#;

#[test]
fn attempts_are_a_geometric_sum_that_a_deadline_or_a_budget_cuts_short() -> Result<(), Error> {
    let cases = [
        ("retry: (attempts: 4)", 1.0 + 0.5 + 0.25 + 0.125),
        // Attempts start at 0, 2 and 5 s.
        (r#"deadline: "4.5s", retry: (attempts: 4, backoff: (base: "1s"))"#, 1.5),
        ("retry: (attempts: 4, budget: Ratio(ratio: 0.2, burst: 100))", 1.2),
        ("retry: (attempts: 4, on: [Timeout])", 1.0),
    ];
    for (call, attempts) in cases {
        let (state, seen) = state(FAILS_HALF, r#"Poisson("10/s")"#, call)?;
        assert_near(seen.amplification, attempts, 2e-3);
        assert_near(state.success(), attempts / 2.0, 2e-3);
    }
    Ok(())
}

#[test]
fn a_bucket_passes_all_that_it_is_supplied_for_and_no_more() {
    assert_near(bucket(0.3, 50.0), 0.3, 1e-9);
    assert_near(bucket(3.0, 50.0), 1.0, 1e-9);
    // At equal rates, one state in every so many of an even random walk is the empty one.
    assert_near(bucket(1.0, 10.0), 19.0 / 20.0, 1e-9);
}

#[test]
fn a_cache_hits_as_a_renewal_process_does() -> Result<(), Error> {
    // Each key is asked for 0.5 times a second, so a miss and its second of work are followed by 10 s of hits.
    let (state, _) =
        state(r#"workers: 100, work: Fixed("1s")"#, r#"Poisson("50/s")"#, r#"cache: (keys: 100, ttl: "10s")"#)?;
    assert_near(state.calls[0].missed, (2.0 + 1.0) / (2.0 + 1.0 + 10.0), 2e-3);
    Ok(())
}

#[test]
fn batches_of_a_fixed_size_have_that_index_of_dispersion() {
    let three = Batches::default().through(3.0, 3.0, 1.0, Batches::default());
    assert_near(1.0 + three.excess_dispersion, 3.0, 1e-12);
    assert_near(1.0 + three.through(2.0, 2.0, 1.0, Batches::default()).excess_dispersion, 6.0, 1e-12);
    // Binomial thinning: 1 + p (I − 1).
    assert_near(1.0 + three.thinned(0.25).excess_dispersion, 1.5, 1e-12);
}

#[test]
fn the_exit_load_is_what_a_full_service_completes_over_the_attempts() -> Result<(), Error> {
    let exit = |service: &str, call: &str| {
        let service = format!(r#"workers: 50, work: Fixed("50ms"), queue: (limit: 20000), {service}"#);
        let found = survey(&model(&service, r#"Poisson("100/s")"#, &format!(r#"timeout: "1s", {call}"#))?);
        Ok::<_, Error>(found.exit.map_or(f64::NAN, |exit| exit.load))
    };
    assert_near(exit("", "retry: (attempts: 4)")?, 1000.0 / 4.0, 0.01);
    assert_near(exit("", "retry: (attempts: 2, cost: 3)")?, 1000.0 / (1.0 + 3.0), 0.01);
    assert_near(exit(r#"error_cost: "25ms""#, "")?, 1000.0 / 1.5, 0.01);
    assert_near(exit("slowdown: (doubles_at_backlog: 5000)", "")?, 1000.0 / 5.0, 0.01);
    Ok(())
}

#[test]
fn a_callee_with_just_enough_room_for_a_pool_rejects_nothing() -> Result<(), Error> {
    // So the pool's own queue stays full of attempts that time out, until 1000/s is enough for three of each.
    for work in [r#"Fixed("20ms")"#, r#"Exponential("20ms")"#, r#"LogNormal(p50: "12.1306ms", p99: "124.223ms")"#] {
        for (places, order) in [(0, "Fifo"), (1, "Fifo"), (10, "Fifo"), (10, "Lifo"), (100, "Fifo")] {
            let pool = 20 + places;
            let text = format!(
                r#"(services: {{"api": (workers: {pool}, work: Fixed("0s"), queue: (limit: 5000), calls: [(to: "db")]),
                                "db": (workers: 20, work: {work}, queue: (limit: {places}, order: {order}))}},
                    clients: {{"c": (load: Poisson("600/s"), call: (to: "api", timeout: "1s", retry: (attempts: 3)))}})"#
            );
            let exit = survey(&Model::from_ron(&text)?).exit;
            assert_near(exit.map_or(f64::NAN, |exit| exit.load), 1000.0 / 3.0, 0.03);
        }
    }
    Ok(())
}

/// A pool with room to spare that makes `calls` of a leaf like it, whose work is `work`.
fn calling(calls: &str, work: &str, client: &str) -> Result<Snapshot, Error> {
    let text = format!(
        r#"(services: {{"s": (workers: 900, work: Fixed("0s"), calls: [{calls}]), "a": (workers: 900, {work}), "b": (workers: 900, {work})}},
            clients: {{"c": (load: Poisson("10/s"), call: (to: "s", {client}))}})"#
    );
    Ok(resting(&Model::from_ron(&text)?))
}

const A_SECOND: &str = r#"work: Exponential("1s")"#;

#[test]
fn parallel_calls_take_as_long_as_their_order_statistic() -> Result<(), Error> {
    // The kth of n exponential times comes after 1/n + 1/(n − 1) + … + 1/(n − k + 1).
    let cases = [
        (r#"(to: "a", parallel: true), (to: "b", parallel: true)"#, 1.5, 0.03),
        (r#"(to: "a", parallel: true), (to: "b", parallel: true, new_group: true)"#, 2.0, 1e-6),
        (r#"(to: "a", parallel: true, count: 5)"#, 137.0 / 60.0, 0.05),
        (r#"(to: "a", parallel: true, count: 5, need: 3)"#, 47.0 / 60.0, 0.07),
    ];
    for (calls, time, tolerance) in cases {
        assert_near(calling(calls, A_SECOND, "")?.services[0].hold, time, tolerance);
    }
    Ok(())
}

#[test]
fn a_quorum_succeeds_by_the_binomial_law() -> Result<(), Error> {
    let failing = r#"work: Fixed("1s"), errors: "20%""#;
    // 0.8³, and that with 3 × 0.8² × 0.2.
    for (need, success) in [(3, 0.512), (2, 0.896)] {
        let calls = format!(r#"(to: "a", parallel: true, count: 3, need: {need})"#);
        assert_near(calling(&calls, failing, "")?.success(), success, 1e-6);
    }
    Ok(())
}

#[test]
fn endpoints_share_a_queue_and_keep_their_own_work_and_calls() -> Result<(), Error> {
    let state = resting(&Model::from_ron(
        r#"(services: {
            "s": (workers: 1, work: Fixed("1s"), blocking: false, calls: [(to: "a")],
                  endpoints: {"short": (work: Fixed("0.1s"), calls: []), "long": ()}),
            "a": (workers: 99, work: Fixed("2s")),
        }, clients: {
            "many": (load: Poisson("3/s"), call: (to: "s", endpoint: "short")),
            "few": (load: Poisson("0.5/s"), call: (to: "s", endpoint: "long")),
        })"#,
    )?);
    // Pollaczek and Khinchine: Σ λ·S² ÷ (2(1 − ρ)), with ρ = 0.8.
    let wait = (3.0 * 0.01 + 0.5) / 0.4;
    assert_near(state.clients[0].latency, wait + 0.1, 5e-3);
    assert_near(state.clients[1].latency, wait + 3.0, 5e-3);
    assert_near(state.services[1].attempts, 0.5, 5e-3);
    Ok(())
}

#[test]
fn a_bulkhead_is_erlangs_loss_system() -> Result<(), Error> {
    let chances = birth_death(10, |_| 10.0, |inside| inside);
    assert_near(calling(r#"(to: "a", concurrency: 10)"#, A_SECOND, "")?.success(), 1.0 - chances[10], 5e-3);
    Ok(())
}

#[test]
fn a_fallback_costs_its_work_or_its_call_and_is_no_full_success() -> Result<(), Error> {
    let failing = r#"work: Fixed("1s"), errors: "20%""#;
    let local = calling(r#"(to: "a", fallback: Local(Fixed("3s")))"#, failing, "")?;
    assert_near(local.services[0].hold, 1.0 + 0.2 * 3.0, 1e-6);
    assert_near(local.success(), 0.8, 1e-6);
    let standby = calling(r#"(to: "a", fallback: NextCall), (to: "b")"#, failing, "")?;
    assert_near(standby.services[2].attempts, 0.2 * 10.0, 5e-3);
    assert_near(standby.success(), 0.8, 1e-6);
    Ok(())
}

#[test]
fn a_hedge_is_sent_for_the_slow_share_and_halves_what_is_left_of_it() -> Result<(), Error> {
    let state = calling(r#"(to: "a", hedge: (after: "2s"))"#, A_SECOND, "")?;
    let slow = (-2f64).exp();
    assert_near(state.services[1].attempts, 10.0 * (1.0 + slow), 0.02);
    assert_near(state.services[0].hold, 1.0 - slow / 2.0, 0.03);
    Ok(())
}

#[test]
fn a_cpu_limit_is_processor_sharing_and_caps_what_is_served() -> Result<(), Error> {
    // With work of ten periods, a time in the system of S ÷ (1 − ρ).
    let limited =
        r#"workers: 200, work: Exponential("1s"), slowdown: (cores: 1, quota_period: "100ms"), queue: (limit: 0)"#;
    assert_near(state(limited, r#"Poisson("0.6/s")"#, "")?.1.hold, 2.5, 0.06);
    assert_near(state(limited, r#"Poisson("4/s")"#, "")?.0.goodput, 1.0, 0.01);
    Ok(())
}

#[test]
fn an_autoscaler_rests_at_its_target_until_it_has_no_more() -> Result<(), Error> {
    let fleet = r#"instances: 2, workers: 10, work: Fixed("1s"), autoscale: (max: 8, target: "50%")"#;
    for (load, capacity) in [(5, 20.0), (25, 50.0), (70, 80.0)] {
        assert_near(state(fleet, &format!(r#"Poisson("{load}/s")"#), "")?.1.capacity, capacity, 0.02);
    }
    Ok(())
}
