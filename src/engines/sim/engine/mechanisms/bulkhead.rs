//! One process's limit on the attempts of one call that it waits for at once.

use crate::engines::sim::engine::*;

#[derive(Clone, Debug)]
pub struct Bulkhead {
    most: u64,
    in_flight: u32,
}

/// Whether a call has an attempt in flight.
#[derive(Clone, Copy, Debug, Default)]
pub struct BulkheadPermit(bool);

impl Bulkhead {
    pub fn new(most: Option<crate::Count>) -> Self {
        Self { most: most.map_or(u64::MAX, crate::Count::get), in_flight: 0 }
    }

    pub fn in_flight(&self) -> u32 {
        self.in_flight
    }

    pub fn has_room(&self, seen: &mut Served) -> bool {
        let has_room = u64::from(self.in_flight) < self.most;
        seen.blocked += u64::from(!has_room);
        has_room
    }

    pub fn enter(&mut self, permit: &mut BulkheadPermit) {
        self.in_flight += 1;
        permit.0 = true;
    }

    /// Returns whether there was an attempt in flight.
    pub fn leave(&mut self, permit: &mut BulkheadPermit) -> bool {
        self.in_flight -= u32::from(permit.0);
        std::mem::take(&mut permit.0)
    }
}
