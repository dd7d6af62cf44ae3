//! Random models of every shape and policy, for tests that must hold for all of them.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::{
    model::*,
    units::{Factor, Probability, Rate, Ratio, Seconds},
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

struct Dice(Xoshiro256PlusPlus);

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
    let mut dice = Dice(Xoshiro256PlusPlus::seed_from_u64(seed));
    let shape = SHAPES[dice.0.random_range(0..SHAPES.len())];
    let (mut builder, mut sized) = (Model::builder(), vec![Sized::default(); shape.len()]);
    let rate = dice.scale(100.0, 2000.0);
    for (index, callees) in shape.iter().enumerate().rev() {
        let callees: Vec<_> = callees.iter().map(|&callee| (callee, sized[callee])).collect();
        let (service, size) = dice.service(rate, &callees);
        (builder, sized[index]) = (builder.service(format!("s{index}"), service), size);
    }
    let is_shared_below = shape.iter().filter(|callees| callees.contains(&3)).count() > 1;
    let mut load = sized[0].capacity * dice.0.random_range(0.15..0.95) * if is_shared_below { 0.6 } else { 1.0 };
    if dice.chance(0.2) {
        let (to, share) = (dice.0.random_range(0..shape.len()), dice.0.random_range(0.2..0.6));
        builder = builder.client("jobs", dice.client(to, sized[to], load * share));
        load *= 1.0 - share;
    }
    builder.client("web", dice.client(0, sized[0], load)).build().expect("a valid model")
}

/// Three significant digits, so that a failing model is easy to read.
fn short(value: f64) -> f64 {
    format!("{value:.2e}").parse().expect("a number")
}

fn time(seconds: f64) -> Seconds {
    Seconds::computed(short(seconds))
}

impl Dice {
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
        let own = if callees.is_empty() { workers / rate } else { below * self.scale(0.1, 1.0) };
        let mut service = Service::new(workers as u64, self.work(own));
        let (mut response, mut capacity, mut patience) = (own, f64::INFINITY, 0.0_f64);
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
        let hold = if service.blocking { response } else { own };
        if !callees.is_empty() {
            service.workers = crate::Count::new((capacity * hold * self.scale(0.7, 12.0)).ceil() as u64);
        }
        capacity = capacity.min(service.workers.as_f64() / hold);
        let timeout = (response * self.scale(3.0, 40.0)).max(patience * self.scale(0.7, 5.0));
        let size = Sized { response, capacity, timeout };
        (self.policies(service, size, own), size)
    }

    fn policies(&mut self, mut service: Service, size: Sized, own: f64) -> Service {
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
            service = service.reject_cost(time(own * self.scale(0.03, 0.4)));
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
