//! Cores that the instances of several services share.

use crate::engines::sim::engine::*;

#[derive(Debug)]
pub struct MachineRules {
    cores: f64,
    instances: usize,
    services: Vec<usize>,
}

impl MachineRules {
    pub fn new(model: &model::Model, service: usize) -> Option<Self> {
        let model::Machine { cores, instances } = model.machine_of(service)?;
        let services = model.on_machine_with(service).collect();
        Some(Self { cores: cores.get(), instances: instances.get() as usize, services })
    }
}

impl Engine<'_> {
    /// The factor that everything at work on an instance's machine puts on work that starts now.
    #[inline(always)]
    pub(in crate::engines::sim) fn crowding(&self, station: u32) -> f64 {
        let Some(machine) = &self.rules_at(station).machine else { return 1.0 };
        let place = self.instance(station).number as usize % machine.instances;
        let on_it = |&service: &usize| self.members(service).iter().skip(place).step_by(machine.instances);
        let wanted: f64 = machine.services.iter().flat_map(on_it).map(|&other| self.wanted_cores(other)).sum();
        (wanted / machine.cores).max(1.0)
    }

    /// The cores that an instance would use if it were alone.
    pub(in crate::engines::sim) fn wanted_cores(&self, station: u32) -> f64 {
        let own_cores = self.rules_at(station).spec.slowdown.cores.map_or(f64::INFINITY, crate::Cores::get);
        own_cores.min(self.stations[station as usize].working as f64)
    }
}
