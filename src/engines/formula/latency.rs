//! Latency against load for the M/M/1, M/M/c and M/M/c/K queues.

use fieldwork::Fieldwork;
use serde::Serialize;
use statrs::function::gamma::ln_gamma;

use super::{
    erlang::{Occupancy, queue_position},
    is_under, positive,
};
use crate::{
    Error, Probability, Rate, Ratio, Seconds,
    base::{bisection::Bracket, json::as_number},
};

/// Workers behind one first-in, first-out queue.
///
/// # Formula
/// Erlang's birth-death solution. An attempt that finds `j` others waiting waits for `j + 1` departures, so its
/// latency is an Erlang time plus its own work. Percentiles invert that mixture.
///
/// # Assumptions
/// Poisson arrivals, exponential work, no retries, and nobody gives up. Bursts and heavy tails make it worse; steady
/// work about halves the wait.
///
/// # Example
/// ```
/// # use tipover::formula::Station;
/// // One worker at 80%: the mean is the work over the idle share, 1 ms / 0.2.
/// let latency = Station::new("1ms".parse()?, 1, None)?.at("80%".parse()?);
/// assert_eq!(latency.mean().map(|mean| mean.to_string()).as_deref(), Some("5 ms"));
/// assert_eq!(Station::new("1ms".parse()?, 1, None)?.at("120%".parse()?).mean(), None);
/// # Ok::<(), tipover::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Station {
    work: f64,
    workers: f64,
    places: f64,
}

/// A [`Station`] at one load. Times are those of accepted requests, queueing included.
#[derive(Clone, Copy, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Latency {
    /// The offered load over capacity.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    utilization: Ratio,
    /// The offered load.
    #[field(copy)]
    #[serde(rename = "rate_per_s", serialize_with = "as_number")]
    rate: Rate,
    /// The chance that an arrival is accepted and has to wait.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    wait_probability: Probability,
    /// The chance that an arrival finds the queue full.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    reject_probability: Probability,
    /// The mean latency, or `None` if the queue grows without end.
    #[field(copy)]
    #[serde(rename = "mean_s", serialize_with = "as_number")]
    mean: Option<Seconds>,
    /// The station that this is about.
    #[field(copy)]
    #[serde(skip)]
    station: Station,
}

impl Station {
    /// `workers` that take `service_time` on average, with `queue` waiting places or no limit.
    pub fn new(service_time: Seconds, workers: u64, queue: Option<u64>) -> Result<Self, Error> {
        if workers > 10_000_000 || queue.is_some_and(|places| places > 10_000_000) {
            return Err(Error::quantity("this is beyond the limit of 10,000,000 workers or waiting places"));
        }
        Ok(Self {
            work: positive(service_time.as_secs(), "the service time")?,
            workers: positive(workers as f64, "the number of workers")?,
            places: queue.map_or(f64::INFINITY, |places| places as f64),
        })
    }

    /// The most requests a second that it can serve.
    pub fn capacity(&self) -> Rate {
        Rate::computed(self.workers / self.work)
    }

    /// At this rate of arrivals.
    pub fn at_rate(&self, rate: Rate) -> Latency {
        Latency { rate, ..self.at(Ratio::computed(rate.as_per_second() * self.work / self.workers)) }
    }

    /// At this offered load over capacity.
    pub fn at(&self, utilization: Ratio) -> Latency {
        let found = self.occupancy(utilization);
        let mean = found.map(|found| {
            let ahead = if found.waits > 0.0 { queue_position(utilization.get().ln(), self.places)[0] } else { 0.0 };
            Seconds::computed(
                self.work * (1.0 + found.waits / (found.free + found.waits) * (ahead + 1.0) / self.workers),
            )
        });
        Latency {
            utilization,
            rate: Rate::computed(utilization.get() * self.workers / self.work),
            wait_probability: Probability::computed(found.map_or(1.0, |found| found.waits)),
            reject_probability: Probability::computed(found.map_or(0.0, |found| found.full)),
            mean,
            station: *self,
        }
    }

    /// The utilisation past which latency climbs faster than load: one more percent of load adds more than one
    /// percent of latency. That is Kleinrock's point of greatest power: 50% for one worker, and nearer 100% for many.
    /// A queue limit is left out, because it only turns the waiting into rejections.
    pub fn knee(&self) -> Ratio {
        let unbounded = Self { places: f64::INFINITY, ..*self };
        let power = |load: f64| unbounded.at(Ratio::computed(load)).mean.map_or(0.0, |mean| load / mean.as_secs());
        let mut low = 0.0;
        let mut high = 1.0;
        for _ in 0..50 {
            let third = (high - low) / 3.0;
            if power(low + third) < power(high - third) { low += third } else { high -= third }
        }
        // A flat top cannot be placed more finely than this.
        Ratio::computed((low * 1e6).round() / 1e6)
    }

    fn occupancy(&self, utilization: Ratio) -> Option<Occupancy> {
        (self.places.is_finite() || is_under(utilization.get(), 1.0))
            .then(|| Occupancy::new(self.workers, self.places, utilization.get().ln()))
    }

    /// The chance that a request that has to wait takes more than `time`, in units of the mean work.
    fn waiter_exceeds(&self, load: f64, time: f64) -> f64 {
        if self.places.is_infinite() {
            // The wait is exponential too, and the two rates may be equal.
            let gap = (self.workers * (1.0 - load) - 1.0) * time;
            let slower = (-time).exp().max((-time - gap).exp());
            let overlap = if gap == 0.0 { 1.0 } else { -(-gap.abs()).exp_m1() / gap.abs() };
            return (-time).exp() + slower * time * overlap;
        }
        // Count the departures that would come by `time` if all workers stayed busy. After the one that frees this
        // request's worker, each is its own with chance 1 / workers.
        let expected = self.workers * time;
        let slope = load.ln();
        let reach = 12.0 * expected.sqrt() + 40.0;
        let first = (expected - reach).max(0.0).floor();
        let last = (expected + reach).ceil();
        let stays = 1.0 - self.workers.recip();
        let mut waiting = self.position_from(slope, first);
        let mut served = self.served_after(slope, stays, first);
        let mut log_weight = first * expected.ln() - expected - ln_gamma(first + 1.0);
        let mut exceeds = 0.0;
        let mut total = 0.0;
        for departures in first as u64..=last as u64 {
            let weight = log_weight.exp();
            exceeds += weight * (waiting + served);
            total += weight;
            let still = self.position_from(slope, departures as f64 + 1.0);
            served = served * stays + (waiting - still);
            waiting = still;
            log_weight += (expected / (departures as f64 + 1.0)).ln();
        }
        exceeds / total
    }

    /// The chance that a waiting request has at least `ahead` before it.
    fn position_from(&self, slope: f64, ahead: f64) -> f64 {
        let behind = (self.places - ahead).max(0.0);
        match slope {
            0.0 => behind / self.places,
            _ if slope < 0.0 => (slope * ahead).exp() * (slope * behind).exp_m1() / (slope * self.places).exp_m1(),
            _ => (-slope * behind).exp_m1() / (-slope * self.places).exp_m1(),
        }
    }

    /// The chance that a request is in service after this many departures: a geometric sum over its position.
    fn served_after(&self, slope: f64, stays: f64, departures: f64) -> f64 {
        let positions = departures.min(self.places);
        if positions == 0.0 || (stays == 0.0 && departures > self.places) {
            return 0.0;
        }
        let chance = |ahead: f64| self.position_from(slope, ahead) - self.position_from(slope, ahead + 1.0);
        let term = |ahead: f64| chance(ahead) * stays.powf(departures - 1.0 - ahead);
        let growth = slope - stays.ln();
        let largest = term(if growth > 0.0 { positions - 1.0 } else { 0.0 });
        largest
            * if growth == 0.0 { positions } else { (-growth.abs() * positions).exp_m1() / (-growth.abs()).exp_m1() }
    }
}

impl Latency {
    /// The latency that `share` of accepted requests stay within. `None` if the queue grows without end, or for 100%.
    pub fn percentile(&self, share: Probability) -> Option<Seconds> {
        let station = self.station;
        let mean = self.mean.filter(|_| share.get() < 1.0)?;
        let found = station.occupancy(self.utilization)?;
        let waits = found.waits / (found.free + found.waits);
        let exceeds = |time: f64| {
            let waiter = if waits > 1e-18 { station.waiter_exceeds(self.utilization.get(), time) } else { 0.0 };
            (1.0 - waits) * (-time).exp() + waits * waiter
        };
        let mut low = 0.0;
        let mut high = mean.as_secs() / station.work;
        while exceeds(high) > 1.0 - share.get() {
            low = high;
            high *= 2.0;
        }
        let high = Bracket { good: low, bad: high }.halved(44, |time| exceeds(time) > 1.0 - share.get()).bad;
        Some(Seconds::computed(high * station.work))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn percentile(workers: u64, queue: Option<u64>, load: f64, share: f64) -> f64 {
        let latency =
            Station::new(Seconds::computed(1.0), workers, queue).map(|station| station.at(Ratio::computed(load)));
        latency
            .ok()
            .and_then(|latency| latency.percentile(Probability::computed(share)))
            .map_or(f64::NAN, Seconds::as_secs)
    }

    #[test]
    fn percentiles_match_a_sum_over_states() {
        // Each state's Erlang wait plus the work, as incomplete gamma functions in 30 digits, summed and inverted.
        let reference = [
            (1, 10, 0.9, 0.99, 15.77154620372),
            (3, 6, 1.0, 0.5, 1.653840603897),
            (2, 250, 1.01, 0.95, 127.4383036821),
            (20, 100, 1.2, 0.99, 9.511356078504),
        ];
        for (workers, queue, load, share, want) in reference {
            let got = percentile(workers, Some(queue), load, share);
            assert!((got / want - 1.0).abs() < 1e-9, "{workers} workers, {queue} places, {load}: {got}, not {want}");
        }
    }

    #[test]
    fn one_worker_has_its_knee_at_half() -> Result<(), Error> {
        assert_eq!(Station::new("1s".parse()?, 1, None)?.knee().get(), 0.5);
        Ok(())
    }

    #[test]
    fn no_load_and_no_queue_leave_the_bare_work() {
        for (queue, load) in [(None, 0.0), (Some(5), 0.0), (Some(0), 3.0)] {
            assert!((percentile(4, queue, load, 0.5) - std::f64::consts::LN_2).abs() < 1e-9);
        }
    }

    proptest! {
        #![proptest_config(crate::tests::seeded(48))]

        #[test]
        fn a_queue_that_is_never_full_is_an_unbounded_one(workers in 1..40u64, load in 0.05..0.97f64, share in 0.1..0.999f64) {
            let (bounded, unbounded) = (percentile(workers, Some(5000), load, share), percentile(workers, None, load, share));
            prop_assert!((bounded / unbounded - 1.0).abs() < 1e-8, "{bounded} against {unbounded}");
        }
    }
}
