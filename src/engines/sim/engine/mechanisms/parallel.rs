//! Calls that start together.

use crate::engines::sim::engine::*;

#[derive(Clone, Copy, Debug)]
pub struct ParallelRules {
    /// The site after the last that it goes together with.
    pub end: u32,
    need: u64,
}

impl ParallelRules {
    pub fn new(model: &model::Model, index: usize) -> Option<Self> {
        let graph = model.graph();
        let call = |site: usize| model.call(&model.graph().sites[site]);
        let last = graph.sites[index].caller.service().map_or(index + 1, |caller| graph.outgoing[caller].end);
        let end = || (index + 1..last).find(|&site| !call(site).joins_group()).unwrap_or(last) as u32;
        call(index).parallel.then(|| Self { end: end(), need: call(index).need.map_or(u64::MAX, crate::Count::get) })
    }
}

impl Engine<'_> {
    /// Starts the calls of all the sites from `first` to `end` at once.
    pub(in crate::engines::sim) fn start_together(&mut self, first: u32, end: u32, origin: Origin, sender: Sender) {
        let all = self.open_join(origin, Purpose::Needed, end - first, 0);
        for site in first..end {
            let rules = &self.rules.calls[site as usize];
            let count = if self.is_left_out(site, origin) { 0 } else { self.random.count(rules.count) };
            let need = rules.parallel.map_or(count, |group| group.need.min(count.into()) as u32);
            // Most sites make one call or none, and need no join of their own.
            if count == 0 {
                self.skip_part(all);
                continue;
            } else if count == 1 && !rules.spec.optional {
                self.start_call(site, Origin::Join(all, site - first), sender);
                continue;
            }
            let purpose = if rules.spec.optional { Purpose::Optional } else { Purpose::Needed };
            let join = self.open_join(Origin::Join(all, site - first), purpose, need, count - need);
            for slot in 0..count {
                self.start_call(site, Origin::Join(join, slot), sender);
            }
        }
    }
}
