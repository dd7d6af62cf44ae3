//! The autoscaler. As in Kubernetes, it wants instances in proportion to how busy they are, and ignores 10% either way.

use super::{
    Engine,
    agenda::Subject,
    clock::{Ticks, after, ticks},
};

/// Samples of the busy share for each decision.
const SAMPLES: u64 = 8;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Scaling {
    /// The fewest instances, and those that there are or that are on their way.
    least: u64,
    wanted: u64,
    samples: u64,
    busy: f64,
    /// Since when there have been too many, and the most that were needed in that time.
    surplus: Option<(Ticks, u64)>,
}

impl Scaling {
    pub fn added(&mut self, count: u64) {
        (self.least, self.wanted) = (self.least + count, self.wanted + count);
    }
}

impl<const FULL: bool> Engine<'_, FULL> {
    /// Adds instances as if the autoscaler had, which may therefore take them away again.
    pub fn scale_up(&mut self, service: usize, count: u64) {
        self.fleets[service].scaling.wanted += count;
        (0..count).for_each(|_| self.add_instance(service));
    }

    /// Whether an autoscaler has instances on their way, or is about to ask for some.
    pub fn is_scaling_up(&self) -> bool {
        self.fleets.iter().zip(&self.rules.services).any(|(fleet, rules)| {
            let Some(autoscale) = rules.autoscale else { return false };
            let there = fleet.members.iter().filter(|&&station| !self.instances[station as usize].is_retired).count();
            let busy: u64 = fleet.serving().iter().map(|&station| self.stations[station as usize].seen.busy).sum();
            let (exact, wanted) = (busy as f64 / rules.workers as f64 / autoscale.target.get(), fleet.scaling.wanted);
            (there as u64) < wanted || (wanted < autoscale.max.get() && exact > 1.1 * wanted as f64)
        })
    }

    pub(super) fn sample(&mut self, service: u32) {
        let rules = &self.rules.services[service as usize];
        let Some(autoscale) = rules.autoscale else { return };
        self.arrivals
            .add(after(self.now, (ticks(autoscale.every.as_secs()) / SAMPLES).max(1)), Subject::Sample(service));
        let fleet = &mut self.fleets[service as usize];
        let busy: u64 = fleet.serving().iter().map(|&station| self.stations[station as usize].seen.busy).sum();
        let (serving, scaling) = (fleet.serving().len() as f64, &mut fleet.scaling);
        self.effort += 1 + serving as u64 / 16;
        (scaling.samples, scaling.busy) = (scaling.samples + 1, scaling.busy + busy as f64 / rules.workers as f64);
        if scaling.samples % SAMPLES > 0 {
            return;
        }
        let exact = std::mem::take(&mut scaling.busy) / SAMPLES as f64 / autoscale.target.get();
        let needed = if (exact - serving).abs() <= 0.1 * serving { serving } else { exact.ceil() } as u64;
        let needed = needed.min(autoscale.max.get()).max(scaling.least);
        scaling.surplus = (needed < scaling.wanted)
            .then(|| scaling.surplus.map_or((self.now, needed), |(since, most)| (since, most.max(needed))));
        for _ in scaling.wanted..needed {
            self.arrivals.add(after(self.now, ticks(autoscale.delay.as_secs())), Subject::Scaled(service));
        }
        scaling.wanted = scaling.wanted.max(needed);
        if let Some((_, most)) =
            scaling.surplus.take_if(|(since, _)| self.now - *since >= ticks(autoscale.cool_down.as_secs()))
        {
            let active = fleet.members.iter().copied().filter(|&station| !self.instances[station as usize].is_retired);
            let mut active: Vec<u32> = active.collect();
            // Those that are of no use go first.
            active.sort_by_key(|&station| self.stations[station as usize].seen.serving == 0);
            for station in active.into_iter().skip(most as usize) {
                self.fleets[service as usize].scaling.wanted -= 1;
                self.instances[station as usize].is_retired = true;
                self.refresh(station);
            }
        }
    }

    /// An instance that the autoscaler asked for is there. One that was sent away comes back as good as new.
    pub(super) fn scaled(&mut self, service: u32) {
        let mut members = self.fleets[service as usize].members.iter().copied();
        let Some(station) = members.find(|&station| self.instances[station as usize].is_retired) else {
            return self.add_instance(service as usize);
        };
        self.instances[station as usize].is_retired = false;
        self.go_cold(station);
        self.instances[station as usize].up_from = self.now;
        self.refresh(station);
    }
}
