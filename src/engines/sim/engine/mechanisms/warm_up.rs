//! An instance that has just started is slow.

use crate::engines::sim::engine::*;

impl Engine<'_> {
    /// The factor on the work of an instance that is still warming up.
    pub(in crate::engines::sim) fn coldness(&self, station: u32) -> f64 {
        let up_from = self.instance(station).up_from;
        self.rules_at(station).spec.warm_up.filter(|_| up_from > 0).map_or(1.0, |warm_up| {
            let left = 1.0 - seconds(self.now.saturating_sub(up_from)) / warm_up.lasts.as_secs();
            1.0 + (warm_up.by.get() - 1.0) * left.max(0.0)
        })
    }
}
