//! Results for a reduced model, in terms of the model that it came from.

use crate::{
    engines::{
        fixed_point::nominal,
        survey::{Snapshot, Survey},
    },
    model::{Caller, Model},
};

pub(crate) struct Lift {
    /// For each client, service and call site of the reduced model: its place in the whole, if it has one, and the
    /// factor on its rates.
    clients: Vec<Option<(usize, f64)>>,
    services: Vec<Option<(usize, f64)>>,
    calls: Vec<Option<(usize, f64)>>,
    /// The whole on an idle day.
    idle: Snapshot,
}

impl Lift {
    /// `idle` is the whole model's nominal state.
    pub fn new(reduced: &Model, whole: &Model, idle: &Snapshot) -> Self {
        let of_reduced = nominal(reduced);
        let ratio =
            |whole: f64, part: f64| if part > 0.0 && (whole / part - 1.0).abs() > 1e-9 { whole / part } else { 1.0 };
        let client = |(index, name): (usize, &str)| {
            let place = whole.parts().clients.get_index_of(name)?;
            Some((
                place,
                ratio(whole.parts().clients[place].load.rate(0.0), reduced.parts().clients[index].load.rate(0.0)),
            ))
        };
        let service = |(index, name): (usize, &str)| {
            let place = whole.parts().services.get_index_of(name)?;
            Some((place, ratio(idle.services[place].attempts, of_reduced.services[index].attempts)))
        };
        let clients: Vec<_> = reduced.client_names().enumerate().map(client).collect();
        let services: Vec<_> = reduced.service_names().enumerate().map(service).collect();
        let calls = reduced.graph().sites.iter().map(|site| match site.caller {
            Caller::Client(client) => clients[client],
            Caller::Service(caller, position) => {
                let (place, factor) = services[site.to].and(services[caller])?;
                Some((whole.graph().outgoing[place].start + position, factor))
            }
        });
        Self { calls: calls.collect(), clients, services, idle: idle.clone() }
    }

    pub fn service(&self, reduced: usize) -> Option<usize> {
        self.services[reduced].map(|(place, _)| place)
    }

    /// How many requests one of the reduced model's stands for.
    pub fn factor(&self) -> f64 {
        self.clients.iter().flatten().map(|&(_, factor)| factor).fold(1.0, f64::max)
    }

    /// What the reduced model lacks is as on an idle day.
    pub fn state(&self, reduced: &Snapshot) -> Snapshot {
        let mut whole = Snapshot { healthy: reduced.healthy, ..self.idle.clone() };
        for (seen, (place, factor)) in placed(&reduced.clients, &self.clients) {
            whole.clients[place] = seen;
            whole.clients[place].requests *= factor;
        }
        for (mut seen, (place, factor)) in placed(&reduced.services, &self.services) {
            seen.attempts *= factor;
            seen.capacity *= factor;
            seen.cores *= factor;
            seen.outages = seen.outages.map(|rate| rate * factor);
            whole.services[place] = seen;
        }
        for (seen, (place, factor)) in placed(&reduced.calls, &self.calls) {
            whole.calls[place] = seen;
            whole.calls[place].rate *= factor;
        }
        whole.requests = whole.clients.iter().map(|client| client.requests).sum();
        whole.goodput = whole.clients.iter().map(|client| client.requests * client.success).sum();
        whole
    }

    /// For a reduced model that has all of the load.
    pub fn survey(&self, mut survey: Survey) -> Survey {
        let thresholds = survey.tip.iter_mut().chain(&mut survey.exit).map(|threshold| &mut threshold.failing);
        for state in survey.equilibria.iter_mut().map(|(_, state)| state).chain(thresholds).chain([&mut survey.idle]) {
            *state = self.state(state);
        }
        survey
    }
}

fn placed<T: Copy>(figures: &[T], places: &[Option<(usize, f64)>]) -> impl Iterator<Item = (T, (usize, f64))> {
    figures.iter().zip(places).filter_map(|(&seen, &place)| Some((seen, place?)))
}
