//! What either engine reports of a model: the states that it can rest in, and the loads at which they end.

mod caveat;
mod interval;
mod snapshot;

pub(crate) use caveat::Caveats;
pub use caveat::{Caveat, CaveatKind};
pub(crate) use interval::Interval;
pub use snapshot::EquilibriumKind;
pub(crate) use snapshot::{CallFigures, ClientFigures, Outages, ServiceFigures, Snapshot};

use crate::model::{Client, Model};

#[derive(Clone, Debug)]
pub(crate) struct Survey {
    /// The system with next to no load.
    pub idle: Snapshot,
    /// At the model's load, by falling success.
    pub equilibria: Vec<(EquilibriumKind, Snapshot)>,
    /// `None` if no load is too much.
    pub tip: Option<Threshold>,
    pub exit: Option<Threshold>,
    /// Why the equilibria may be wrong or incomplete.
    pub doubts: Vec<Caveat>,
    /// Why the thresholds may be rough.
    pub remarks: Vec<Caveat>,
    /// Whether a service that was not tried may have a lower exit.
    pub may_exit_lower: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Threshold {
    pub scale: Interval,
    /// Requests a second in the healthy state at its estimate.
    pub load: f64,
    /// The unhealthy state just above.
    pub failing: Snapshot,
}

impl Survey {
    /// One that knows only the idle system, and the state that it comes to from there.
    pub fn of_day(idle: Snapshot, day: Snapshot) -> Self {
        Self::of_states(idle, vec![(EquilibriumKind::of(true, day.healthy, false), day)])
    }

    /// One with no thresholds yet.
    pub fn of_states(idle: Snapshot, equilibria: Vec<(EquilibriumKind, Snapshot)>) -> Self {
        Self { idle, equilibria, tip: None, exit: None, doubts: Vec::new(), remarks: Vec::new(), may_exit_lower: false }
    }

    /// Adds an unhealthy state that attracts.
    pub fn add_bad_state(&mut self, state: Snapshot) {
        self.equilibria.push((EquilibriumKind::of(true, false, self.has(EquilibriumKind::Stable)), state));
    }

    /// The best state at the model's load.
    pub fn normal(&self) -> &Snapshot {
        self.equilibria.first().map_or(&self.idle, |(_, state)| state)
    }

    pub fn has(&self, kind: EquilibriumKind) -> bool {
        self.equilibria.iter().any(|(found, _)| *found == kind)
    }

    /// The unhealthy resting state with the least success, if there is one at this load.
    pub fn worst(&self) -> Option<&Snapshot> {
        let bad = self.equilibria.iter().rfind(|(kind, state)| *kind != EquilibriumKind::Tipping && !state.healthy);
        bad.map(|(_, state)| state)
    }

    /// Each client's requests a second while the system is healthy, or would be.
    pub fn client_rates(&self, model: &Model) -> Vec<f64> {
        let stable = self.equilibria.iter().find(|(kind, _)| *kind == EquilibriumKind::Stable);
        let clients = model.parts().clients.values().zip(&self.idle.clients).enumerate();
        let rate = |(index, (client, idle)): (usize, (&Client, &ClientFigures))| {
            stable.map_or(client.load.rate(idle.latency), |(_, state)| state.clients[index].requests)
        };
        clients.map(rate).collect()
    }
}
