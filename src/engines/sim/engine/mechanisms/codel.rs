//! Controlled delay: shedding what has waited long, but only while the queue never empties.

use crate::{engines::sim::engine::*, model::Codel};

/// What one instance has seen of its waits.
#[derive(Clone, Copy, Debug, Default)]
pub struct Waits {
    interval_ends: Ticks,
    shortest: Ticks,
    /// Whether even the shortest wait of the last interval was over the target.
    is_standing: bool,
}

impl Engine<'_> {
    /// Notes the wait of an attempt whose turn has come, and says whether it is to be rejected.
    pub(in crate::engines::sim) fn sheds(&mut self, station: u32, codel: Codel, waited: Ticks) -> bool {
        let waits = &mut self.state.mechanisms.codel[station as usize];
        let target = span(codel.target);
        if self.now > waits.interval_ends {
            let is_standing = waits.shortest > target;
            *waits = Waits { interval_ends: after(self.now, span(codel.interval)), shortest: waited, is_standing };
            // The first of an interval is always served.
            return false;
        }
        waits.shortest = waits.shortest.min(waited);
        waits.is_standing && waited > target.saturating_mul(2)
    }
}
