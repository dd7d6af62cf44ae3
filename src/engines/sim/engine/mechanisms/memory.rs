//! An instance that holds more attempts than fit in its memory is killed.

use crate::engines::sim::engine::*;

/// The attempts that take memory in one instance.
#[derive(Clone, Copy, Debug, Default)]
pub struct Held(u64);

impl Engine<'_> {
    /// `holds` is the most attempts that the instance survives.
    pub(in crate::engines::sim) fn take_memory(&mut self, id: u32, holds: u64) {
        self.attempts[id].has_memory = true;
        let station = self.attempts[id].station;
        let Held(held) = &mut self.state.mechanisms.memory[station as usize];
        *held += 1;
        if *held > holds {
            // Through the agenda, so that no crash comes in the middle of an arrival.
            self.schedule(0, Due::OutOfMemory(station));
        }
    }

    pub(in crate::engines::sim) fn free_memory(&mut self, id: u32) {
        self.state.mechanisms.memory[self.attempts[id].station as usize].0 -= 1;
    }

    pub(in crate::engines::sim) fn out_of_memory(&mut self, station: u32) {
        if self.instance(station).is_up() {
            self.crash_station(station);
        }
    }
}
