//! The occasional clients among the steady ones. Each visit is to a copy of the system that has seen no other.

use super::{ClientMix, Harm, TELLING_FAILURES, burst_size};
use crate::{
    engines::sim::{Engine, Limit, Requests},
    model::Load,
    verdict::lab::{Drain, Ending, Testbed},
};

/// A factor on a client's load that keeps it from coming by itself. At zero it could not be made to come either.
const SILENT: f64 = 1e-12;
/// A sample with no failure where this many are allowed is a fluke one time in a hundred.
const IF_FLAWLESS: f64 = 4.6;

/// For each client, what it saw; or else the system, left down.
type Visit<'a> = Result<Vec<Requests>, Box<Engine<'a>>>;

impl<'a> Testbed<'a> {
    pub(super) fn visits(&mut self, mix: &ClientMix<'_>, mut calm: Engine<'a>) -> Result<Option<Harm<'a>>, Limit> {
        for client in mix.occasional() {
            calm.set_load(client, SILENT);
        }
        self.advance(&mut calm, &[], self.pace.warm_up())?;
        // For each client, the share of its requests that all the visits fail beyond the usual.
        let mut failing = vec![0.0; mix.rates.len()];
        let usual = |calm: &Engine<'_>| -> Vec<f64> {
            calm.requests().map(|seen| seen.unserved() as f64 / seen.ended().max(1) as f64).collect()
        };
        for leader in mix.occasional().filter(|&client| mix.leads(client)) {
            mix.expire_caches(leader, &mut calm);
            let mut seen = vec![Requests::default(); failing.len()];
            let mut visits = 0;
            let floor = self.budget * 7 / 8;
            while !mix.has_enough(leader, seen[leader], visits, self.pace.cycle, self.budget < floor) {
                self.advance(&mut calm, &[], self.pace.cycle / 8.0)?;
                match self.visit(mix, leader, visits, calm.clone())? {
                    Ok(more) => seen.iter_mut().zip(more).for_each(|(sum, more)| *sum = [*sum, more].into_iter().sum()),
                    Err(collapsed) => return Ok(Some(Harm::Tips(collapsed))),
                }
                visits += 1;
            }
            // How long the leader really takes to make these requests.
            let time = seen[leader].requests() as f64 / mix.rates[leader];
            for (client, usual) in usual(&calm).into_iter().enumerate().filter(|&(client, _)| seen[client].ended() > 0)
            {
                let extra = seen[client].unserved() as f64 - usual * seen[client].ended() as f64;
                failing[client] += extra.max(0.0) / (time * mix.rates[client]);
            }
        }
        let shortfall = |(client, usual): (usize, f64)| {
            let extra = failing[client];
            let allowed = mix.allowed(client);
            // A client that is on the edge without them is for the trials to judge.
            (extra > 0.1 * allowed && usual + extra > allowed + 1e-9)
                .then(|| Harm::Fails(client, (1.0 - usual - extra).max(0.0)))
        };
        Ok(usual(&calm).into_iter().enumerate().find_map(shortfall))
    }

    /// Follows the leader's visit with this number until the system has got over it.
    fn visit(
        &mut self,
        mix: &ClientMix<'_>,
        leader: usize,
        number: u32,
        mut engine: Engine<'a>,
    ) -> Result<Visit<'a>, Limit> {
        let before = engine.requests().collect::<Vec<_>>();
        let usual = 2 * engine.backlog() + 20;
        let mut lasts = 0.0;
        for client in mix.occasional().filter(|&client| mix.comes_with(client, leader)) {
            let (count, spread) = mix.arrival(client, number);
            engine.burst_over(client, count, spread);
            lasts = spread.max(lasts);
        }
        self.advance(&mut engine, &[], lasts + self.pace.cycle / 4.0)?;
        let is_waiting = engine.requests().zip(&mix.is_occasional).any(|(seen, &rare)| rare && seen.in_flight() > 0);
        if is_waiting || engine.backlog() > usual {
            match self.trial_during(&mut engine, &[], 0.0, Drain::Followed).ending {
                Ending::Recovered(_) => {}
                Ending::Down(_) => return Ok(Err(Box::new(engine))),
                Ending::Undecided(limit) => return Err(limit),
            }
        }
        // With nobody else to fail, a trial takes a backlog that drains for calm.
        let mut last = u64::MAX;
        while (usual + 1..last).contains(&engine.backlog()) {
            last = engine.backlog();
            self.advance(&mut engine, &[], self.pace.cycle)?;
        }
        Ok(Ok(engine.requests().zip(before).map(|(now, then)| now.since(then)).collect()))
    }
}

impl ClientMix<'_> {
    /// Schedules start together, so an hourly job comes with every run of a daily one.
    fn comes_with(&self, client: usize, leader: usize) -> bool {
        let times = self.load(leader).period().zip(self.load(client).period()).map(|(long, short)| long / short);
        client == leader || times.is_some_and(|times| times > 0.5 && (times - times.round()).abs() < 1e-9)
    }

    /// Of the schedules with one period, the first stands for all.
    fn leads(&self, client: usize) -> bool {
        let is_twin = |other: usize| self.comes_with(client, other) && self.comes_with(other, client);
        self.occasional().find(|&other| is_twin(other)) == Some(client)
    }

    /// The requests of a client's visit with this number, and the seconds over which they come.
    fn arrival(&self, client: usize, number: u32) -> (f64, f64) {
        match self.load(client) {
            // The rare large bursts decide the outcome. So the sizes are quantiles, in an order that spreads them
            // evenly.
            Load::Bursty { size, .. } => {
                let strata = self.strata(client);
                let stratum = (number % strata).reverse_bits() >> (strata.leading_zeros() + 1);
                let larger = (f64::from(stratum) + 0.5) / f64::from(strata);
                ((libm::log(larger) / libm::log1p(-size.get().recip())).ceil().max(1.0), 0.0)
            }
            Load::Periodic { every, spread, .. } => {
                ((self.rates[client] * every.as_secs()).round().max(1.0), spread.as_secs())
            }
            _ => (1.0, 0.0),
        }
    }

    fn strata(&self, client: usize) -> u32 {
        (self.sample(client, IF_FLAWLESS) as u32).next_power_of_two()
    }

    /// Where visits are costly, a few are enough if they plainly fail.
    fn has_enough(&self, client: usize, seen: Requests, visits: u32, cycle: f64, is_costly: bool) -> bool {
        let wanted = self.sample(client, if seen.unserved() == 0 { IF_FLAWLESS } else { TELLING_FAILURES });
        let fails_plainly = seen.unserved() as f64 > 3.0 * self.allowed(client) * seen.ended() as f64;
        let is_fair = match self.load(client) {
            Load::Periodic { spread, .. } if spread.as_secs() > cycle => visits >= 1,
            load if burst_size(load) > 1.0 => visits.is_multiple_of(self.strata(client)),
            _ => visits >= 8,
        };
        (is_fair && seen.requests() as f64 >= wanted) || (is_costly && fails_plainly && visits >= 4)
    }

    /// A run starts with its caches warm. Those that no steady client uses are cold by the time of the next visit.
    fn expire_caches(&self, leader: usize, engine: &mut Engine<'_>) {
        let gap = self.load(leader).period().unwrap_or(burst_size(self.load(leader)) / self.rates[leader]);
        for (index, (site, is_used)) in self.model.graph().sites.iter().zip(self.reach(false)).enumerate() {
            if !is_used
                && self
                    .model
                    .call(site)
                    .cache
                    .is_some_and(|cache| cache.mean_life() + cache.serve_stale.as_secs() < gap)
            {
                engine.flush_site(index);
            }
        }
    }
}
