//! Cores that several services share, whatever their pools.

use super::prelude::*;

part! {
    /// Cores, or any other last resource such as disks, that the services on it share. With more of their attempts at
    /// work than this, each is slower in proportion.
    #[derive(Copy)]
    Machine {
        /// Those of each instance.
        cores: Cores,
    } {
        /// Copies of it, to which each service's instances go in turn.
        instances(u64): Count = Count::new(1),
    }
}

impl Machine {
    /// One with so many cores.
    pub fn new(cores: Cores) -> Self {
        Self::with_defaults(cores)
    }

    pub(crate) fn all_cores(self) -> f64 {
        self.cores.get() * self.instances.as_f64()
    }
}

impl Model {
    /// The machine that a service is on, if any.
    pub(crate) fn machine_of(&self, service: usize) -> Option<Machine> {
        self.parts().machines.get(self.service(service).machine.as_ref()?).copied()
    }

    /// The services on that machine, itself included. None if it is on none.
    pub(crate) fn on_machine_with(&self, service: usize) -> impl Iterator<Item = usize> + Clone {
        let machine = self.service(service).machine.as_ref();
        let all = 0..machine.map_or(0, |_| self.parts().services.len());
        all.filter(move |&other| self.service(other).machine.as_ref() == machine)
    }
}

pub(in crate::model) fn validate_machines(parts: &Parts) -> Result<(), Error> {
    for (name, machine) in parts.machines.iter() {
        let at = At(path::join("machines", name));
        at.cores(machine.cores, "cores")?;
        at.count(machine.instances, "instances", MOST_INSTANCES)?;
    }
    for (name, service) in parts.services.iter() {
        if let Some(machine) = service.machine.as_ref().filter(|&name| !parts.machines.contains_key(name)) {
            let error = unknown("machine", machine, parts.machines.names());
            return Err(At(path::join("services", name)).place(error, "machine"));
        }
    }
    Ok(())
}

pub(super) const MECHANISM: Mechanism<Service> = Mechanism {
    validate: |_, _| Ok(()),
    needs: |service| vec![(service.machine.is_some(), "machine", Simulation)],
    answers_at_once: |_| false,
    escapes_bounds: |service| service.machine.is_some(),
    cycle_time: |_| 0.0,
    worst_states: |_| Vec::new(),
    // A machine is thinned once, for all of its services.
    thin: |_, _| {},
};
