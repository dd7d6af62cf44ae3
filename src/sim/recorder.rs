//! Turns the engine's running counts into rows.

use hdrhistogram::Histogram;

use super::{
    Percentiles, Period, Requests, Served,
    engine::{
        Engine,
        clock::{Ticks, seconds},
    },
};
use crate::units::Seconds;

pub(super) struct Recorder {
    /// The counts from the start until the last row ended, and when that was.
    clients: Vec<Requests>,
    services: Vec<Served>,
    pub row_start: Ticks,
    in_row: Latencies,
    in_run: Latencies,
}

/// `None` only if the histogram refuses two significant digits, which it does not.
struct Latencies(Option<Histogram<u64>>);

impl Recorder {
    pub fn new(engine: &mut Engine<'_>) -> Self {
        engine.latencies();
        let [in_row, in_run] = [(); 2].map(|()| Latencies(Histogram::new(2).ok()));
        Self { clients: engine.requests().collect(), services: engine.served().collect(), row_start: 0, in_row, in_run }
    }

    /// Takes the latencies that the engine has piled up, so that their memory does not grow with a row's length.
    pub fn collect(&mut self, engine: &mut Engine<'_>) {
        for latency in engine.latencies().drain(..) {
            self.in_row.record(latency);
            self.in_run.record(latency);
        }
    }

    /// Ends the row at the engine's present time.
    pub fn row(&mut self, engine: &Engine<'_>) -> Period {
        let clients =
            engine.requests().zip(&mut self.clients).map(|(now, then)| now.since(std::mem::replace(then, now)));
        let services =
            engine.served().zip(&mut self.services).map(|(now, then)| now.since(std::mem::replace(then, now)));
        let start = std::mem::replace(&mut self.row_start, engine.now());
        Period {
            start: Seconds::computed(seconds(start)),
            length: Seconds::computed(seconds(engine.now() - start)),
            clients: clients.collect(),
            services: services.collect(),
            latency: self.in_row.take(),
        }
    }

    pub fn whole(mut self) -> Period {
        Period {
            start: Seconds::ZERO,
            length: Seconds::computed(seconds(self.row_start)),
            clients: self.clients.into(),
            services: self.services.into(),
            latency: self.in_run.take(),
        }
    }
}

impl Latencies {
    fn record(&mut self, latency: Ticks) {
        // The histogram grows to fit, and fails only for more than 292 years.
        let _ = self.0.as_mut().map(|histogram| histogram.record(latency));
    }

    fn take(&mut self) -> Option<Percentiles> {
        let histogram = self.0.as_mut().filter(|histogram| !histogram.is_empty())?;
        let at =
            |share: f64| Seconds::computed(seconds(histogram.median_equivalent(histogram.value_at_quantile(share))));
        let percentiles = Percentiles::new([0.5, 0.95, 0.99].map(at));
        histogram.reset();
        Some(percentiles)
    }
}
