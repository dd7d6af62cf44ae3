//! Clients that come too seldom for a trial to see: a nightly job, an admin's query, a huge burst once an hour.
//!
//! A trial in which they happen not to come looks healthy, and the steady load of the days between them costs too much
//! to simulate. So there are two experiments: their visits without the time between, and the time without that load.

mod long_run;
mod visits;

use super::Testbed;
use crate::{
    engines::sim::{Engine, Limit},
    model::{Caller, Load, Model},
};

/// A client that comes fewer times than this in a normal day's watch is occasional.
const SELDOM: f64 = 100.0;
/// The failures that a sample must allow, for their share to mean something.
const TELLING_FAILURES: f64 = 40.0;

/// What occasional clients do to a system that is otherwise healthy.
pub(crate) enum Harm<'a> {
    /// In the long run only this share of this client's requests succeed. It need not be an occasional one.
    Fails(usize, f64),
    /// They leave the system down, as here.
    Tips(Box<Engine<'a>>),
}

/// The clients at some load.
struct ClientMix<'m> {
    model: &'m Model,
    rates: &'m [f64],
    is_occasional: Vec<bool>,
}

impl<'a> Testbed<'a> {
    /// Nothing if no client is occasional.
    pub fn occasional_harm(&mut self, seed: u64) -> Result<Option<Harm<'a>>, Limit> {
        let rates = &Vec::from_iter(self.idle.clients.iter().map(|client| client.requests * self.scale));
        let is_occasional = self.model.parts().clients.values().zip(rates).map(|(client, &rate)| match client.load {
            _ if rate == 0.0 => false,
            Load::Periodic { every, spread, .. } if every.as_secs() > self.pace.cycle => spread < every,
            load => rate / burst_size(load) * self.day_length() < SELDOM,
        });
        let mix = ClientMix { model: self.model, rates, is_occasional: is_occasional.collect() };
        if mix.occasional().next().is_none() {
            return Ok(None);
        }
        let engine = self.at_rest(seed);
        match self.long_run(&mix, engine.clone())? {
            // That is the cheaper experiment, but it draws bursts at random, and so measures them only roughly.
            harm @ Some(Harm::Fails(client, _)) if burst_size(mix.load(client)) == 1.0 => Ok(harm),
            harm => Ok(self.visits(&mix, engine)?.or(harm)),
        }
    }
}

/// The requests that chance brings at once, on average.
fn burst_size(load: Load) -> f64 {
    if let Load::Bursty { size, .. } = load { size.get() } else { 1.0 }
}

impl ClientMix<'_> {
    fn occasional(&self) -> impl Iterator<Item = usize> {
        (0..self.rates.len()).filter(|&client| self.is_occasional[client])
    }

    fn load(&self, client: usize) -> Load {
        self.model.parts().clients[client].load
    }

    /// The share of a client's requests that may fail.
    fn allowed(&self, client: usize) -> f64 {
        1.0 - self.model.parts().clients[client].healthy.get()
    }

    /// The requests of which this many may fail. Below one in 10,000, no sample is in reach.
    fn sample(&self, client: usize, failures: f64) -> f64 {
        failures / self.allowed(client).max(1e-4)
    }

    /// For each call site, whether the requests of the occasional clients come by it, or else those of the steady ones.
    fn reach(&self, occasional: bool) -> Vec<bool> {
        let graph = self.model.graph();
        let is_theirs = |client: usize| self.is_occasional[client] == occasional && self.rates[client] > 0.0;
        let clients = (0..self.rates.len()).filter(|&client| is_theirs(client));
        let below = graph.downstream_of_any(clients.map(|client| graph.sites[client].to));
        let is_reached = |caller| match caller {
            Caller::Client(client) => is_theirs(client),
            Caller::Service(service, _) => below[service],
        };
        graph.sites.iter().map(|site| is_reached(site.caller)).collect()
    }
}
