//! Clients that come too seldom for a trial to see: a nightly job, an admin's query, a huge burst once an hour.
//!
//! A trial in which they happen not to come looks healthy. So each is made to come, again and again.

use super::{Outcome, Proof, Rig};
use crate::{
    model::Load,
    sim::{Engine, Limit, Requests, clock::seconds},
};

/// A client that comes fewer times than this in a trial is occasional.
const SELDOM: f64 = 100.0;
/// A client that fails one time in ten gets this many successes in a row one time in a hundred.
const FLAWLESS: f64 = 44.0;
/// The requests that a share of failures is taken from.
const ENOUGH: u64 = 400;
/// A factor on a client's load that keeps it from coming by itself. At zero it could not be made to come either.
const SILENT: f64 = 1e-12;

/// What an occasional client does to a system that is otherwise healthy.
pub(crate) enum Harm<'a> {
    /// In the long run only this share of this client's requests succeed. It need not be the occasional one.
    Fails(usize, f64),
    /// It leaves the system down, as here.
    Tips(Box<Engine<'a>>),
}

impl Harm<'_> {
    pub fn failure(self) -> Option<(usize, f64)> {
        match self {
            Self::Fails(client, success) => Some((client, success)),
            Self::Tips(_) => None,
        }
    }
}

impl<'a> Rig<'a> {
    /// The first occasional client that is not healthy even with the system to itself, and its success.
    pub fn occasional_alone(&mut self, rates: &[f64]) -> Result<Option<(usize, f64)>, Limit> {
        // At next to no load a schedule sends single requests, while bursts keep their size.
        let idle: Vec<f64> = rates.iter().map(|rate| rate * SILENT).collect();
        for client in self.occasional(rates) {
            let mut engine = Engine::new(self.rules, 0);
            (0..rates.len()).for_each(|other| engine.set_load(other, if other == client { SILENT } else { 0.0 }));
            if let Some(failure) = self.visits(engine, client, &idle)?.and_then(Harm::failure) {
                return Ok(Some(failure));
            }
        }
        Ok(None)
    }

    /// The first harm that an occasional client does among the others. `rates` are those at `scale` times the load.
    pub fn occasional_harm(&mut self, rates: &[f64], scale: f64) -> Result<Option<Harm<'a>>, Limit> {
        for client in self.occasional(rates) {
            let mut engine = Engine::new(self.rules, 0);
            engine.set_scale(scale);
            engine.set_load(client, SILENT);
            self.advance(&mut engine, &[], self.warm_up())?;
            if let Some(harm) = self.visits(engine, client, rates)? {
                return Ok(Some(harm));
            }
        }
        Ok(None)
    }

    fn occasional(&self, rates: &[f64]) -> Vec<usize> {
        let is_occasional = |&client: &usize| match self.model.parts().clients[client].load {
            Load::Periodic { every, .. } if every.as_secs() > self.memory => true,
            Load::Bursty { size, .. } => rates[client] / size.get() * self.watch_time() < SELDOM,
            _ => rates[client] * self.watch_time() < SELDOM,
        };
        (0..rates.len()).filter(|&client| rates[client] > 0.0).filter(is_occasional).collect()
    }

    /// A fair sample of a client's arrivals: how many requests each brings, and over how many seconds.
    fn arrivals(&self, client: usize, rate: f64) -> Vec<(f64, f64)> {
        match self.model.parts().clients[client].load {
            // The rare large bursts decide the outcome, so the sizes are evenly spaced quantiles, and not drawn.
            Load::Bursty { size, .. } => {
                let count = |index: u32| {
                    let rarer = (f64::from(index) + 0.5) / FLAWLESS;
                    (libm::log(rarer) / libm::log1p(-size.get().recip())).ceil().max(1.0)
                };
                (0..FLAWLESS as u32).rev().map(|index| (count(index), 0.0)).collect()
            }
            // Of a spread that outlasts a trial, the rest is more of the same.
            Load::Periodic { every, spread, .. } => {
                let part = (self.watch_time() / spread.as_secs()).min(1.0);
                let count = (rate * every.as_secs() * part).round().max(1.0);
                vec![(count, spread.as_secs() * part); (FLAWLESS / count).ceil() as usize]
            }
            _ => vec![(1.0, 0.0); FLAWLESS as usize],
        }
    }

    /// Lets the client come, each time once the system has got over the last.
    fn visits(&mut self, mut engine: Engine<'a>, client: usize, rates: &[f64]) -> Result<Option<Harm<'a>>, Limit> {
        let (before, start, usual) = (engine.requests().collect::<Vec<_>>(), engine.now(), engine.backlog());
        let seen = |engine: &Engine<'_>, client: usize| -> Requests {
            engine.requests().nth(client).unwrap_or_default().since(before[client])
        };
        loop {
            for (count, spread) in self.arrivals(client, rates[client]) {
                engine.burst_over(client, count, spread);
                self.advance(&mut engine, &[], spread + self.memory / 4.0)?;
                if (engine.backlog() > 2 * usual + 20 || seen(&engine, client).in_flight() > 0)
                    && let Outcome::Down(_) = self.trial(&mut engine, &[], Proof::Usual)?
                {
                    return Ok(Some(Harm::Tips(Box::new(engine))));
                }
                self.drain(&mut engine, 2 * usual + 20)?;
            }
            let own = seen(&engine, client);
            if own.failed() + own.degraded() == 0 || own.requests() >= ENOUGH {
                break;
            }
        }
        // The share of all time that is like this, since the client really comes less often.
        let duty = seconds(engine.now() - start) * rates[client] / seen(&engine, client).requests().max(1) as f64;
        let shortfall = |other: usize| {
            let seen = seen(&engine, other);
            let failing = (seen.failed() + seen.degraded()) as f64 / seen.ended().max(1) as f64;
            let success = 1.0 - failing * if other == client { 1.0 } else { duty.min(1.0) };
            let is_clear = other == client || seen.ended() >= ENOUGH;
            (is_clear && success < self.model.parts().clients[other].healthy.get()).then_some((other, success))
        };
        Ok([client].into_iter().chain(0..rates.len()).find_map(shortfall).map(|(who, share)| Harm::Fails(who, share)))
    }

    /// Waits while a backlog above `usual` shrinks. With nobody else to fail, a trial takes that for calm.
    fn drain(&mut self, engine: &mut Engine<'a>, usual: u64) -> Result<(), Limit> {
        let mut last = u64::MAX;
        while (usual + 1..last).contains(&engine.backlog()) {
            last = engine.backlog();
            self.advance(engine, &[], self.memory)?;
        }
        Ok(())
    }
}
