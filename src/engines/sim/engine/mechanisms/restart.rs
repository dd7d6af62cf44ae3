//! An instance that keeps crashing waits ever longer before it starts again.

use crate::engines::sim::engine::*;

/// How often an instance has crashed since it was last up for long.
#[derive(Clone, Copy, Debug, Default)]
pub struct Crashes(u64);

impl Engine<'_> {
    pub(in crate::engines::sim) fn crash_station(&mut self, station: u32) {
        let up_for = self.now.saturating_sub(self.instance(station).up_from);
        let wait = self.rules_at(station).spec.restart_backoff.map_or(0, |backoff| {
            let Crashes(crashes) = &mut self.state.mechanisms.restart[station as usize];
            *crashes = if up_for < span(backoff.reset_after) { *crashes + 1 } else { 1 };
            ticks(backoff.wait(*crashes - 1))
        });
        self.restart_station(station, wait);
    }

    /// The seconds for which an instance was last kept from starting.
    pub(in crate::engines::sim) fn restart_wait(&self, station: u32) -> f64 {
        let Crashes(crashes) = self.state.mechanisms.restart[station as usize];
        let backoff = self.rules_at(station).spec.restart_backoff;
        backoff.zip(crashes.checked_sub(1)).map_or(0.0, |(backoff, earlier)| backoff.wait(earlier))
    }
}
