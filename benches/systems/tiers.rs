//! Large systems with the usual defences.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const RETRY: &str = r#"retry: (attempts: 3, backoff: (base: "25ms", jitter: Full), budget: Ratio(ratio: "10%")),"#;
const BREAKER: &str = r#"breaker: (trip: OverTime(failures: "50%", window: "10s"), open_for: "5s", probes: 5),"#;
const PROBES: &str = "liveness: (own_worker: true), readiness: (own_worker: true),";

/// Four tiers of fleets, each about 40% busy, at `times` the load on `times` the instances. If `is_weak`, the busiest
/// store has a deep queue and its callers no budget.
pub fn system(count: usize, is_weak: bool, times: u64) -> String {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(count as u64);
    let starts = [0, count.div_ceil(20), count * 3 / 10, count * 2 / 3, count];
    let tier = |service: usize| starts.partition_point(|&start| start <= service) - 1;
    let (mut calls, each) = (vec![Vec::new(); count], if count > 120 { 333.0 } else { 2000.0 / starts[1] as f64 });
    for callee in starts[1]..count {
        for _ in 0..1 + usize::from(random.random_bool(0.3)) {
            calls[random.random_range(starts[tier(callee) - 1]..starts[tier(callee)])].push(callee);
        }
    }
    calls.iter_mut().for_each(Vec::dedup);
    let share = |caller: usize| (2.0 / calls[caller].len() as f64).min(1.0);
    let mut rates: Vec<f64> = (0..count).map(|service| if tier(service) == 0 { each } else { 0.0 }).collect();
    for caller in 0..count {
        calls[caller].iter().for_each(|&callee| rates[callee] += rates[caller] * share(caller));
    }
    let weak = (starts[3]..count).max_by(|&a, &b| rates[a].total_cmp(&rates[b])).filter(|_| is_weak);
    let (mut services, mut responses) = (String::new(), vec![0.0; count]);
    for service in (0..count).rev() {
        let (median, blocking) = ([2.0, 4.0, 8.0, 15.0][random.random_range(0..4)], random.random_bool(0.3));
        let calling: f64 = calls[service].iter().map(|&callee| share(service) * responses[callee]).sum();
        responses[service] = 1.27 * median + calling;
        let mut pick =
            |chance: f64, text: &str| if random.random_bool(chance) { text.to_owned() } else { String::new() };
        let call = |&callee: &usize| {
            let defences = if Some(callee) == weak {
                "retry: (attempts: 4),".to_owned()
            } else {
                pick(0.6, RETRY) + &pick(0.3, BREAKER) + &pick(0.3, "concurrency: 1024,")
            };
            let timeout = (10.0 * responses[callee]).max(100.0);
            format!(
                r#"(to: "s{callee}", count: {}, timeout: "{timeout}ms", parallel: {}, {defences}),"#,
                share(service),
                service % 3 == 0
            )
        };
        let own_calls: String = calls[service].iter().map(call).collect();
        let all_workers = rates[service] * if blocking { responses[service] } else { 1.27 * median } / 400.0;
        let instances = if tier(service) == 3 { 1 } else { (all_workers / 12.0).clamp(2.0, 12.0) as u64 };
        let workers = (all_workers / instances as f64).ceil().max(4.0);
        let limit = workers * if Some(service) == weak { 200.0 } else { 3.0 };
        let instances = instances * times;
        let scaling = format!("autoscale: (max: {}),", 2 * instances);
        let fleet = if tier(service) == 3 {
            String::new()
        } else {
            pick(0.6, PROBES) + &pick(0.3, &scaling) + &pick(0.3, "ejection: (),")
        };
        services += &format!(
            r#""s{service}": (instances: {instances}, workers: {workers}, work: LogNormal(p50: "{median}ms", p99: "{}ms"),
                queue: (limit: {limit}), blocking: {blocking}, {fleet} calls: [{own_calls}]),"#,
            5.0 * median
        );
    }
    let client = |edge| {
        format!(
            r#""c{edge}": (load: Poisson("{}/s"), processes: {times}, call: (to: "s{edge}", timeout: "2s", {RETRY})),"#,
            each * times as f64
        )
    };
    format!("(services: {{{services}}}, clients: {{{}}})", (0..starts[1]).map(client).collect::<String>())
}
