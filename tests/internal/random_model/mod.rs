//! Random models of every shape and policy, for tests that must hold for all of them.

mod platform;
mod system;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
pub(crate) use system::{platform_system, random_system};

use crate::{
    base::units::{Factor, Probability, Rate, Ratio, Seconds},
    model::*,
};

/// For each service, the later ones that it calls. Clients call the first.
const SHAPES: [&[&[usize]]; 8] = [
    &[&[]],
    &[&[]],
    &[&[]],
    &[&[1], &[]],
    &[&[1], &[]],
    &[&[1], &[2], &[]],
    &[&[1, 2], &[], &[]],
    &[&[1, 2], &[3], &[3], &[]],
];

struct Random(Xoshiro256PlusPlus);

/// A service as its callers size their timeouts by it.
#[derive(Clone, Copy, Default)]
struct Sized {
    response: f64,
    /// The requests a second that it and everything below it can serve.
    capacity: f64,
    /// How long its callers wait.
    timeout: f64,
}

/// The same seed gives the same model. Its load is 15% to 95% of what it could serve with no retries.
pub(crate) fn random_model(seed: u64) -> Model {
    let mut random = Random(Xoshiro256PlusPlus::seed_from_u64(seed));
    let shape = SHAPES[random.0.random_range(0..SHAPES.len())];
    let (mut builder, mut sized) = (Model::builder(), vec![Sized::default(); shape.len()]);
    let rate = random.scale(100.0, 2000.0);
    for (index, callees) in shape.iter().enumerate().rev() {
        let callees: Vec<_> = callees.iter().map(|&callee| (callee, sized[callee])).collect();
        let (service, size) = random.service(rate, &callees);
        (builder, sized[index]) = (builder.service(format!("s{index}"), service), size);
    }
    let is_shared_below = shape.iter().filter(|callees| callees.contains(&3)).count() > 1;
    let mut load = sized[0].capacity * random.0.random_range(0.15..0.95) * if is_shared_below { 0.6 } else { 1.0 };
    if random.chance(0.2) {
        let (to, share) = (random.0.random_range(0..shape.len()), random.0.random_range(0.2..0.6));
        builder = builder.client("jobs", random.client(to, sized[to], load * share));
        load *= 1.0 - share;
    }
    builder.client("web", random.client(0, sized[0], load)).build().expect("a valid model")
}

/// Three significant digits, so that a failing model is easy to read.
fn short(value: f64) -> f64 {
    format!("{value:.2e}").parse().expect("a number")
}

fn time(seconds: f64) -> Seconds {
    Seconds::computed(short(seconds))
}

impl Random {
    fn chance(&mut self, chance: f64) -> bool {
        self.0.random_bool(chance)
    }

    /// Uniform in the logarithm.
    fn scale(&mut self, low: f64, high: f64) -> f64 {
        low * libm::pow(high / low, self.0.random())
    }

    fn work(&mut self, mean: f64) -> Work {
        let spread = match self.0.random_range(0..10) {
            0..2 => return Work::fixed(time(mean)),
            2..5 => return Work::exponential(time(mean)),
            5..9 => self.scale(2.0, 10.0),
            _ => self.scale(10.0, 40.0),
        };
        let median = mean / Work::log_normal(time(1.0), time(spread)).mean();
        Work::log_normal(time(median), time(median * spread))
    }

    fn service(&mut self, rate: f64, callees: &[(usize, Sized)]) -> (Service, Sized) {
        let workers = self.scale(1.5, 48.0).floor();
        let below = callees.iter().map(|(_, callee)| callee.response).sum::<f64>();
        let mean_work = if callees.is_empty() { workers / rate } else { below * self.scale(0.1, 1.0) };
        let mut service = Service::new(workers as u64, self.work(mean_work));
        let (mut response, mut capacity, mut patience) = (mean_work, f64::INFINITY, 0.0_f64);
        for &(to, callee) in callees {
            let count = if self.chance(0.2) { short(self.scale(0.4, 3.0)) } else { 1.0 };
            service =
                service.call(self.call(to, callee).count(Factor::computed(count)).inherit_deadline(self.chance(0.2)));
            (response, capacity, patience) = (
                response + count * callee.response,
                capacity.min(callee.capacity / count),
                patience.max(callee.timeout),
            );
        }
        service.blocking = self.chance(0.5);
        let hold = if service.blocking { response } else { mean_work };
        if !callees.is_empty() {
            service.workers = crate::Count::new((capacity * hold * self.scale(0.7, 12.0)).ceil() as u64);
        }
        capacity = capacity.min(service.workers.as_f64() / hold);
        let timeout = (response * self.scale(3.0, 40.0)).max(patience * self.scale(0.7, 5.0));
        let size = Sized { response, capacity, timeout };
        (self.policies(service, size, mean_work), size)
    }

    fn policies(&mut self, mut service: Service, size: Sized, mean_work: f64) -> Service {
        if self.chance(0.85) {
            service.queue = service.queue.limit((size.capacity * size.timeout * self.scale(0.15, 6.0)) as u64);
        }
        if self.chance(0.15) {
            service.queue = service.queue.order(Order::Lifo);
        }
        if self.chance(0.15) {
            service.queue = service.queue.min_time_left(time(size.response * f64::from(self.0.random_range(0..3))));
        }
        if self.chance(0.15) {
            service = service.errors(Probability::computed(short(self.scale(0.002, 0.03))));
        }
        if self.chance(0.12) {
            service = service.reject_cost(time(mean_work * self.scale(0.03, 0.4)));
        }
        service.cancels(self.chance(0.12))
    }

    fn call(&mut self, to: usize, callee: Sized) -> Call {
        let mut call = Call::to(format!("s{to}")).timeout(time(callee.timeout));
        if self.chance(0.15) {
            call = call.deadline(time(callee.timeout * self.scale(1.2, 3.0)));
        }
        let mut retry = Retry::attempts(self.0.random_range(1..=5));
        if self.chance(0.45) {
            let jitter = [Jitter::Off, Jitter::Full, Jitter::Full, Jitter::Equal, Jitter::Decorrelated]
                [self.0.random_range(0..5)];
            let base = callee.timeout * self.scale(0.03, 0.5);
            retry = retry.backoff(Backoff::new(time(base)).cap(time(8.0 * base)).jitter(jitter));
        }
        if self.chance(0.15) {
            retry = retry.budget(Budget::ratio(Ratio::computed(short(self.scale(0.05, 0.5)))));
        }
        if self.chance(0.2) {
            retry = retry.on([Failure::Timeout].into_iter().chain(self.chance(0.5).then_some(Failure::Error)));
        }
        call.retry(retry)
    }

    fn client(&mut self, to: usize, callee: Sized, rate: f64) -> Client {
        let load = match self.0.random_range(0..10) {
            0 => Load::paced(Rate::computed(short(rate))),
            1..3 => {
                let think = callee.timeout * self.scale(0.5, 10.0);
                Load::users((rate * (think + callee.response)).ceil() as u64, time(think))
            }
            _ => Load::poisson(Rate::computed(short(rate))),
        };
        let client = Client::new(load, self.call(to, callee));
        if self.chance(0.06) { client.within(time(callee.timeout * self.scale(0.5, 2.0))) } else { client }
    }
}

/// A random model with one to three of the settings that the solver knows and the bounds do not.
pub(crate) fn defended_model(seed: u64) -> Model {
    with_more(random_model(seed), seed, Random::defence)
}

/// The same with some settings on top that only the simulator knows.
pub(crate) fn switching_model(seed: u64) -> Model {
    with_more(with_more(defended_model(seed), seed + 1, Random::switch), seed + 2, Random::switch)
}

/// A random model with one to three of the finer settings of backoff, budgets, cores and caches.
pub(crate) fn tuned_model(seed: u64) -> Model {
    with_more(random_model(seed), seed, Random::tuning)
}

/// A switching model on a platform: behind proxies, under quotas, on shared machines and so on.
pub(crate) fn platform_model(seed: u64) -> Model {
    with_more(with_more(switching_model(seed), seed + 3, Random::platform), seed + 4, Random::platform)
}

/// A call and the service that it reaches, with the figures that settings are sized by.
struct Place {
    call: String,
    service: String,
    workers: f64,
    work: f64,
    timeout: f64,
    /// Attempts a second with no retries.
    rate: f64,
}

type Settings = fn(&mut Random, &Place) -> Vec<String>;

fn with_more(model: Model, seed: u64, settings: Settings) -> Model {
    let mut random = Random(Xoshiro256PlusPlus::seed_from_u64(!seed));
    (0..random.0.random_range(1..=3)).fold(model, |model, _| change(model, &mut random, settings))
}

/// Applies some settings at a random call.
fn change(model: Model, random: &mut Random, settings: Settings) -> Model {
    loop {
        let site = model.graph().sites[random.0.random_range(0..model.graph().sites.len())];
        let (call, service) = (model.call(&site), model.service(site.to));
        let place = Place {
            call: model.call_path(&site),
            service: model.service_path(site.to),
            workers: service.workers.as_f64(),
            work: service.work.mean(),
            timeout: call.patience(),
            rate: crate::engines::fixed_point::nominal(&model).services[site.to].attempts,
        };
        // Some settings do not go together, or not on a client's call.
        if let Ok(changed) = model.with(settings(random, &place))
            && changed != model
        {
            return changed;
        }
    }
}

impl Random {
    fn defence(&mut self, Place { call, service, workers, work, timeout, rate }: &Place) -> Vec<String> {
        let (kind, share) = (self.0.random_range(0..21), short(self.scale(0.05, 0.5)));
        let mut about = |low: f64, high: f64| short(self.scale(low, high));
        let setting = match kind {
            0 => format!("{call}.retry.budget=Grpc(max_tokens: {}, token_ratio: {share})", about(10.0, 100.0).round()),
            1 => format!("{call}.retry.budget=Aws()"),
            2 => format!(
                r#"{call}.retry.budget=Window(ratio: {share}, min_rate: "{}/s", window: "{}s")"#,
                rate * about(0.01, 1.0),
                5.0 * timeout
            ),
            3 => format!("{call}.retry.budget=InFlight(ratio: {share}, min: {})", about(2.0, 30.0).round()),
            4 => format!("{call}.retry.window={}s", timeout * about(0.5, 3.0)),
            5 => format!("{call}.retry.cost={}", about(1.2, 3.0)),
            6 => format!("{call}.round_trip={}s", timeout * about(0.02, 0.2)),
            7 => format!("{call}.optional=true"),
            8 => {
                return vec![
                    format!("{call}.retry.obey_retry_after=true"),
                    format!("{service}.retry_after={}s", timeout * about(0.3, 2.0)),
                ];
            }
            9 => format!("{service}.permanent_errors={}", about(0.005, 0.04)),
            10 => format!("{service}.error_cost={}s", work * about(0.2, 2.0)),
            11 => format!("{service}.on_failure={}", if share > 0.15 { "PassRejection" } else { "DoNotRetry" }),
            12 => format!("{service}.admission.rate={}/s", rate * about(0.9, 3.0)),
            13 => format!("{service}.admission.concurrency={}", (workers * about(0.8, 6.0)).ceil()),
            14 => format!("{service}.queue.max_wait={}s", timeout * about(0.2, 1.5)),
            15 => format!("{service}.slowdown.coherency={}", about(0.3, 3.0) / (workers * workers)),
            16 => format!("{service}.slowdown.cores={}", (workers * about(0.4, 1.0)).ceil()),
            18 | 19 => {
                let (instances, balancer) = (
                    about(2.0, 6.0).round(),
                    ["RoundRobin", "Random", "LeastConnections", "TwoChoices"][(share * 1e4) as usize / 10 % 4],
                );
                let each = (workers / instances).ceil();
                return vec![
                    format!("{service}.instances={instances}"),
                    format!("{service}.workers={each}"),
                    format!("{service}.balancer={balancer}"),
                ];
            }
            20 => {
                let (ttl, shared) = (timeout * about(2.0, 10.0), share > 0.2);
                format!(
                    r#"{call}.cache=(keys: {}, ttl: "{ttl}s", skew: {share}, single_flight: {shared})"#,
                    (rate * ttl * about(0.1, 1.0)).ceil()
                )
            }
            _ => format!("{service}.slowdown.doubles_at_backlog={}", (rate * timeout * about(0.5, 5.0)).ceil()),
        };
        vec![setting]
    }

    fn switch(&mut self, Place { call, service, workers, work, timeout, rate }: &Place) -> Vec<String> {
        let (outside, few) = (self.chance(0.5), (workers * self.scale(0.5, 3.0)).ceil());
        let trip = [
            r#"Consecutive(3)"#.to_owned(),
            r#"OverCalls(failures: 0.3, calls: 20)"#.to_owned(),
            format!(r#"OverTime(failures: 0.3, window: "{timeout}s")"#),
        ];
        match self.0.random_range(0..17) {
            kind @ 0..3 => vec![format!(
                r#"{call}.breaker=(trip: {}, open_for: "{timeout}s", probes: 3, outside_retry: {outside})"#,
                trip[kind]
            )],
            3 => vec![
                format!("{call}.retry=none"),
                format!(r#"{call}.hedge=(after: "{work}s", attempts: 3, budget: InFlight())"#),
            ],
            4 => vec![
                format!("{call}.parallel=true"),
                format!("{call}.count=3"),
                format!("{call}.need={}", 2 + u8::from(outside)),
            ],
            5 => vec![format!("{call}.concurrency={few}")],
            6 => vec![format!(r#"{call}.fallback=Local(Exponential("{work}s"))"#)],
            7 => vec![format!("{call}.fallback=NextCall")],
            8 => vec![
                format!("{service}.admission.per_client={few}"),
                format!("{service}.admission.release_when_caller_leaves={outside}"),
            ],
            9 => vec![format!(r#"{service}.admission.controller=(enter_at: {few}, exit_at: 0, every: "{timeout}s")"#)],
            10 => vec![
                format!(r#"{service}.queue.order=LifoAfter("{work}s")"#),
                format!("{service}.queue.by_priority=true"),
                "clients.web.priority=1".into(),
            ],
            11 => vec![
                format!(r#"{service}.endpoints={{"e": (work: Fixed("{work}s"), calls: [])}}"#),
                format!("{call}.endpoint=e"),
            ],
            12 => vec![
                format!("{service}.instances=3"),
                format!(r#"{service}.ejection=(lasts: "{timeout}s")"#),
                format!("{service}.balancer=LeastConnections"),
            ],
            13 => ["liveness", "readiness"]
                .map(|probe| format!(r#"{service}.{probe}=(every: "{timeout}s", timeout: "{work}s")"#))
                .into(),
            14 => vec![format!(
                r#"{service}.autoscale=(max: 9, every: "{timeout}s", delay: "{timeout}s", cool_down: "{timeout}s")"#
            )],
            15 => vec![
                format!("{service}.consumer.dead_letter_after=2"),
                format!(r#"{call}.cache=(keys: 9, ttl: "{work}s", serve_stale: "{work}s", local: true)"#),
            ],
            _ => {
                vec![format!(r#"clients.web.load=Bursty(rate: "{rate}/s", size: 4)"#), "clients.web.processes=3".into()]
            }
        }
    }
}
