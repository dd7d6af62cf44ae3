//! Elections. A leader's heartbeats are sent and judged as probes are.

use crate::engines::sim::engine::*;

impl Engine<'_> {
    /// Stops an instance while its group elects another leader, which takes over its queue. Returns when that is.
    pub(in crate::engines::sim) fn elect(&mut self, station: u32) -> Ticks {
        let elected = after(self.now, self.rules_at(station).spec.leader.map_or(0, |leader| span(leader.election)));
        self.stations[station as usize].seen.elections += 1;
        self.effort += self.attempts.places() as u64 / 64;
        self.pause_stations(&[station], elected);
        self.go_cold(station, elected);
        elected
    }
}
