//! Work that gets slower under load.

use crate::engines::sim::engine::*;

impl Engine<'_> {
    /// The factor that an instance's load puts on work that starts now.
    pub(in crate::engines::sim) fn slowdown(&self, index: u32) -> f64 {
        let station = &self.stations[index as usize];
        let rules = self.rules_at(index);
        // A quota takes its toll as the work goes on.
        let cores = rules.spec.slowdown.cores.filter(|_| rules.quota.is_none());
        model::Slowdown { cores, ..rules.spec.slowdown }.factor(station.working as f64, station.seen.queued as f64)
    }

    /// That of each service's first instance.
    pub fn slowdowns(&self) -> impl Iterator<Item = f64> {
        (0..self.rules.services.len() as u32).map(|station| self.slowdown(station) * self.crowding(station))
    }
}
