//! Turns the engine's running counts into rows.

use std::sync::Arc;

use super::{
    Percentiles, Period, Requests, Served,
    engine::{
        Engine, Latencies,
        clock::{Ticks, seconds},
    },
    run::{Names, Sent},
};
use crate::base::units::Seconds;

/// The counts from the start until the last row ended.
pub(super) struct Recorder {
    clients: Vec<Requests>,
    services: Vec<Served>,
    sent: Vec<Sent>,
    latencies: Latencies,
    names: Arc<Names>,
    pub row_start: Ticks,
}

impl Recorder {
    pub fn new(engine: &Engine<'_>, names: Arc<Names>) -> Self {
        Self {
            names,
            clients: engine.requests().collect(),
            services: engine.served().collect(),
            sent: vec![Sent::default(); engine.sent().len()],
            latencies: Latencies::default(),
            row_start: 0,
        }
    }

    /// Ends the row at the engine's present time.
    pub fn row(&mut self, engine: &mut Engine<'_>) -> Period {
        let latency = percentiles(engine.latencies());
        engine.latencies().drain_into(&mut self.latencies);
        let clients =
            engine.requests().zip(&mut self.clients).map(|(now, then)| now.since(std::mem::replace(then, now)));
        let services =
            engine.served().zip(&mut self.services).map(|(now, then)| now.since(std::mem::replace(then, now)));
        let sent = engine.sent().iter().zip(&mut self.sent).map(|(&(calls, attempts, _), then)| {
            let then = std::mem::replace(then, Sent { calls, attempts });
            Sent { calls: calls - then.calls, attempts: attempts - then.attempts }
        });
        let start = std::mem::replace(&mut self.row_start, engine.now());
        let [start, length] = [start, engine.now() - start].map(duration);
        Period {
            start,
            length,
            clients: clients.collect(),
            services: services.collect(),
            sent: sent.collect(),
            latency,
            names: self.names.clone(),
        }
    }

    pub fn whole(self) -> Period {
        let length = duration(self.row_start);
        let latency = percentiles(&self.latencies);
        Period {
            start: Seconds::ZERO,
            length,
            clients: self.clients.into(),
            services: self.services.into(),
            sent: self.sent.into(),
            latency,
            names: self.names,
        }
    }
}

fn duration(ticks: Ticks) -> Seconds {
    Seconds::computed(seconds(ticks))
}

fn percentiles(latencies: &Latencies) -> Option<Percentiles> {
    latencies.percentiles([0.5, 0.95, 0.99]).map(|found| Percentiles::new(found.map(duration)))
}
