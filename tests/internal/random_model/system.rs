//! Random deployments: a few tiers of fleets, with the defences that teams really run and every other field now and then.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{Place, Random, change, short, time};
use crate::{Count, Factor, Rate, engines::fixed_point::nominal, model::*};

/// Four to ten services, each 20% to 75% busy. The same seed gives the same model.
pub(crate) fn random_system(seed: u64) -> Model {
    let mut random = Random(Xoshiro256PlusPlus::seed_from_u64(seed));
    let count = random.0.random_range(4..=10);
    let mut model = sized(&random.call_graph(count), &mut random);
    for _ in 0..count {
        model = change(model, &mut random, Random::usual);
    }
    for _ in 0..count / 3 {
        model = change(change(model, &mut random, Random::defence), &mut random, Random::unusual);
    }
    at_usual_load(&model, &mut random)
}

/// The same with two settings of its platform, and one that is finer.
pub(crate) fn platform_system(seed: u64) -> Model {
    let mut random = Random(Xoshiro256PlusPlus::seed_from_u64(!seed));
    let kinds = [Random::platform, Random::platform, Random::tuning];
    let model = kinds.into_iter().fold(random_system(seed), |model, kind| change(model, &mut random, kind));
    at_usual_load(&model, &mut random)
}

/// Some settings add calls or take workers away.
fn at_usual_load(model: &Model, random: &mut Random) -> Model {
    let busiest = nominal(model).services.iter().map(|service| service.offered()).fold(0.0, f64::max);
    model.scaled(short((random.scale(0.55, 0.75) / busiest).min(1.0)))
}

/// With workers, instances and queues to suit the load.
fn sized(model: &Model, random: &mut Random) -> Model {
    let (mut parts, day) = (model.parts().clone(), nominal(model));
    for (index, (service, seen)) in parts.services.values_mut().zip(&day.services).enumerate() {
        let workers = (seen.attempts * seen.hold / random.scale(0.2, 0.7)).max(4.0);
        let instances = random.scale(1.0, 6.0).min(workers / 3.0).floor().max(1.0);
        let each = (workers / instances).ceil();
        let timeout = model.call(&model.graph().sites[model.graph().incoming[index][0]]).patience();
        let outlasting = if random.chance(0.35) { random.scale(1.2, 4.0) } else { random.scale(0.15, 0.5) };
        (service.instances, service.workers) = (Count::new(instances as u64), Count::new(each as u64));
        service.queue = Queue::new().limit((outlasting * timeout * each / seen.hold).max(2.0 * each) as u64);
    }
    Model::new(parts).expect("a valid model")
}

impl Random {
    /// Each service but the first is called by one or two earlier ones.
    fn call_graph(&mut self, count: usize) -> Model {
        let mut callees = vec![Vec::new(); count];
        for callee in 1..count {
            for _ in 0..1 + u8::from(self.chance(0.3)) {
                callees[self.0.random_range(0..callee.div_ceil(2))].push(callee);
            }
        }
        let (mut builder, mut response) = (Model::builder(), vec![0.0; count]);
        for (index, callees) in callees.iter_mut().enumerate().rev() {
            callees.dedup();
            let (work, parallel) = (self.scale(0.015, 0.06), self.chance(0.3));
            let mut service = Service::new(1, self.work(work)).blocking(self.chance(0.4));
            response[index] = work + callees.iter().map(|&callee| response[callee]).sum::<f64>();
            for &callee in callees.iter() {
                let count = if self.chance(0.4) { short(self.scale(0.3, 1.6)) } else { 1.0 };
                let call = self.system_call(callee, response[callee]).count(Factor::computed(count));
                service = service.call(call.parallel(parallel).inherit_deadline(self.chance(0.1)));
            }
            builder = builder.service(format!("s{index}"), service.cancels(self.chance(0.1)));
        }
        let rate = self.scale(120.0, 300.0);
        if self.chance(0.4) {
            let to = self.0.random_range(0..count);
            let load = Load::paced(Rate::computed(short(rate * self.scale(0.1, 0.4))));
            builder = builder.client("jobs", Client::new(load, self.system_call(to, response[to])));
        }
        let load = if self.chance(0.12) {
            Load::users((rate * (4.0 + response[0])) as u64, time(4.0))
        } else {
            Load::poisson(Rate::computed(short(rate)))
        };
        builder.client("web", Client::new(load, self.system_call(0, response[0]))).build().expect("a valid model")
    }

    fn system_call(&mut self, to: usize, response: f64) -> Call {
        let timeout = (response * self.scale(8.0, 20.0)).min(3.0);
        let jitter = [Jitter::Full, Jitter::Full, Jitter::Equal, Jitter::Off][self.0.random_range(0..4)];
        let backoff = Backoff::new(time(timeout * self.scale(0.03, 0.2))).cap(time(timeout)).jitter(jitter);
        let retry = Retry::attempts(self.0.random_range(1..=4)).backoff(backoff);
        let budget = self.chance(0.35).then(|| Budget::ratio(crate::Ratio::computed(0.1)));
        Call::to(format!("s{to}")).timeout(time(timeout)).retry(Retry { budget, ..retry })
    }

    fn usual(&mut self, Place { call, service, workers, timeout, .. }: &Place) -> Vec<String> {
        let (apart, few) = (self.chance(0.7), self.scale(1.0, 4.0).round());
        let probe = format!(r#"(every: "{few}s", timeout: "1s", failures: 2, own_worker: {apart})"#);
        match self.0.random_range(0..8) {
            0 | 1 => vec![format!(
                r#"{call}.breaker=(trip: OverTime(failures: 0.5, window: "5s"), open_for: "{few}s", probes: 5)"#
            )],
            2 => vec![
                format!("{service}.liveness={probe}"),
                format!("{service}.startup=5s"),
                format!(r#"{service}.warm_up=(by: {few}, lasts: "8s")"#),
            ],
            3 => vec![format!("{service}.readiness={probe}")],
            4 => vec![format!(r#"{service}.ejection=(lasts: "5s")"#)],
            5 => vec![format!(r#"{service}.autoscale=(max: 6, every: "5s", delay: "15s")"#)],
            6 => vec![format!("{call}.concurrency={}", workers * few * 10.0)],
            _ => vec![
                format!("{call}.retry=none"),
                format!(r#"{call}.hedge=(after: "{}s")"#, short(timeout / 3.0)),
                format!("{call}.hedge.budget={}", if apart { "Ratio(ratio: 0.05)" } else { "none" }),
            ],
        }
    }

    fn unusual(&mut self, place: &Place) -> Vec<String> {
        let Place { call, service, workers, work, timeout, rate } = place;
        let (heads, many) = (self.chance(0.5), (workers * self.scale(2.0, 8.0)).ceil());
        match self.0.random_range(0..17) {
            0 => vec![format!(r#"{call}.breaker=(trip: Consecutive(20), open_for: "2s", outside_retry: {heads})"#)],
            1 => vec![format!(r#"{call}.breaker=(trip: OverCalls(failures: 0.5, calls: 50), open_for: "3s")"#)],
            2 => vec![format!("{call}.parallel=true"), format!("{call}.count=3"), format!("{call}.need=2")],
            3 => vec![format!(r#"{call}.fallback=Local(Exponential("{}s"))"#, short(work * self.scale(0.5, 5.0)))],
            4 => vec![format!("{call}.fallback=NextCall")],
            5 => vec![
                format!("{service}.admission.per_client={many}"),
                format!("{service}.admission.release_when_caller_leaves={heads}"),
            ],
            6 => vec![format!("{service}.admission.clients.web={many}")],
            7 => vec![format!(
                "{service}.admission.controller=(enter_at: {many}, exit_at: {workers}, step: {})",
                if heads { 1.0 } else { 0.2 }
            )],
            8 => vec![format!(r#"{service}.queue.order=LifoAfter("{}s")"#, short(timeout / 4.0))],
            9 => vec![format!("{service}.queue.by_priority=true"), "clients.web.priority=1".into()],
            10 => vec![
                format!(r#"{service}.endpoints={{"e": (work: Exponential("{}s"), calls: [])}}"#, short(work * 1.5)),
                format!("{call}.endpoint=e"),
            ],
            11 => vec![format!("{service}.consumer.dead_letter_after=2"), format!("{service}.startup=2s")],
            12 => vec![format!(
                r#"{call}.cache=(keys: {}, ttl: "20s", jitter: 0.3, serve_stale: "1s", local: {heads}, uncacheable: 0.1)"#,
                (rate * 2.0).ceil()
            )],
            13 => vec![
                format!("{call}.retry.attempts=\"unlimited\""),
                format!("{call}.retry.budget=none"),
                format!("{call}.deadline={}", if heads { format!("{}s", 3.0 * timeout) } else { "none".into() }),
            ],
            14 => vec![r#"clients.jobs.load=Periodic(count: 60, every: "5s", spread: "1s")"#.into()],
            15 => vec![r#"clients.jobs.load=Bursty(rate: "30/s", size: 3)"#.into(), "clients.jobs.processes=3".into()],
            _ => {
                if heads {
                    vec![format!("{service}.queue.limit=none"), format!("{service}.slowdown.contention=0.01")]
                } else {
                    vec![format!("{service}.queue.min_time_left={}s", short(3.0 * work))]
                }
            }
        }
    }
}
