//! The occasional clients by themselves, at their real gaps, in which entries expire and buckets refill or do not.

use super::{ClientMix, Harm, TELLING_FAILURES, burst_size};
use crate::{
    engines::sim::{Engine, Limit},
    verdict::lab::Testbed,
};

/// In seconds: thirty years, well within the simulator's clock.
const LONGEST: f64 = 1e9;

impl<'a> Testbed<'a> {
    pub(super) fn long_run(&mut self, mix: &ClientMix<'_>, mut engine: Engine<'a>) -> Result<Option<Harm<'a>>, Limit> {
        if mix.lean_on_steady_load() {
            return Ok(None);
        }
        for client in (0..mix.rates.len()).filter(|&client| !mix.is_occasional[client]) {
            engine.set_load(client, 0.0);
        }
        let time_for = |client: usize| {
            let load = mix.load(client);
            let sampled = mix.sample(client, TELLING_FAILURES) / mix.rates[client];
            (sampled * (burst_size(load) / 4.0).max(1.0)).max(load.period().map_or(0.0, |every| 4.0 * every))
        };
        // What a part of the budget shows is evidence too.
        let kept = self.budget - self.budget / 8;
        self.budget -= kept;
        let ended = self.advance(&mut engine, &[], mix.occasional().map(time_for).fold(0.0, f64::max).min(LONGEST));
        self.budget += kept;
        if ended == Err(Limit::Memory) {
            return Err(Limit::Memory);
        }
        Ok(engine.requests().enumerate().find_map(|(client, seen)| {
            let all = seen.ended() as f64;
            let allowed = mix.allowed(client);
            let chance = 2.0 * (allowed * all * burst_size(mix.load(client))).sqrt();
            (seen.unserved() as f64 > allowed * all + chance)
                .then(|| Harm::Fails(client, 1.0 - seen.unserved() as f64 / all))
        }))
    }
}

impl ClientMix<'_> {
    /// Whether the steady clients keep a cache warm or a fleet large for the others, who would fail without them.
    fn lean_on_steady_load(&self) -> bool {
        let steady = self.reach(false);
        let occasional = self.reach(true);
        let sites = &self.model.graph().sites;
        let is_kept_large = |service: usize| {
            self.model.service(service).autoscale.is_some()
                && self.model.graph().incoming[service].iter().any(|&site| steady[site])
        };
        sites
            .iter()
            .enumerate()
            .filter(|&(index, _)| occasional[index])
            .any(|(index, site)| is_kept_large(site.to) || (steady[index] && self.model.call(site).cache.is_some()))
    }
}
