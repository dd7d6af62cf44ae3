//! The calls that a probe makes: one from each site that is marked, all at once, and past any cache.

use crate::engines::sim::engine::*;

impl Engine<'_> {
    /// None once the clients have stopped, or a run would never be over.
    pub(in crate::engines::sim) fn calls_in_probe(&self, station: u32, kind: ProbeKind) -> Vec<u32> {
        let is_in_it = |&site: &u32| {
            let call = &self.rules.calls[site as usize].spec;
            [call.in_liveness, call.in_readiness, false][kind as usize] && self.has_load()
        };
        self.rules_at(station).sites.clone().filter(is_in_it).collect()
    }

    pub(in crate::engines::sim) fn call_for_probe(
        &mut self,
        sites: &[u32],
        station: u32,
        probe: ProbeSent,
        leaves: Ticks,
    ) {
        // It is on behalf of no client, and so goes with the first where one is needed.
        let sender = Sender { client: 0, process: self.instance(station).number, station, leaves };
        for &site in sites {
            self.call_past_cache(site, Origin::Probe(probe), sender);
        }
    }
}
