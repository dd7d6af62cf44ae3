//! The share of users that trouble in one cell takes down, and what carries it to the others.

use fieldwork::Fieldwork;
use rayon::prelude::*;
use serde::Serialize;

use crate::{
    Factor, Model, Probability, Seconds,
    base::json::as_number,
    engines::{
        fixed_point::nominal,
        formula::with_lost,
        sim::{Period, Simulation, judge::Standard},
    },
    model::{Cells, Event, Scenario},
    verdict::reduce::{apart, split},
};

/// A bad tenant sends its cells this many times their load, and a collapse makes them this much slower.
const FLOOD: f64 = 10.0;
const SLOWER: f64 = 30.0;
const MOST_ATTEMPTS: u64 = 60_000_000;

words! {
    /// What can go wrong in a cell.
    Trouble {
        /// One tenant floods its cells.
        Tenant = "tenant",
        /// One tenant's request crashes each cell that it reaches.
        Poison = "poison",
        /// One cell stops keeping up.
        Collapse = "collapse",
    }
}

/// How far one kind of trouble spreads.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Blast {
    /// What goes wrong.
    #[field(copy)]
    trouble: Trouble,
    /// The share of all users that are then not healthy. `None` if the simulation reached a limit.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    share: Option<Probability>,
    /// The same if the cells shared nothing.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    if_isolated: Probability,
    /// The shared service through which it reaches the other cells, if it does.
    carried_by: Option<String>,
}

impl Blast {
    /// In words, with no full stop.
    pub fn sentence(&self) -> String {
        let what = match self.trouble {
            Trouble::Tenant => "a tenant that floods its cells",
            Trouble::Poison => "a request that crashes its cells",
            Trouble::Collapse => "one cell's collapse",
        };
        match (self.share, &self.carried_by) {
            (None, _) => format!("{what} could not be followed within the effort allowed"),
            (Some(share), Some(name)) => format!(
                "{what} takes down {share} of the users, and not {}, since the cells share {name}",
                self.if_isolated
            ),
            (Some(share), None) => format!("{what} takes down {share} of the users"),
        }
    }
}

/// Nothing for a model with no cells.
pub(super) fn all(model: &Model) -> Vec<Blast> {
    let each = |cells| {
        [Trouble::Tenant, Trouble::Poison, Trouble::Collapse]
            .into_par_iter()
            .map(|trouble| one(model, cells, trouble))
            .collect()
    };
    model.parts().cells.as_ref().map(each).unwrap_or_default()
}

fn one(model: &Model, cells: &Cells, trouble: Trouble) -> Blast {
    let count = cells.count.get();
    let shard = cells.shard.get();
    let hit = if trouble == Trouble::Collapse { 1 } else { shard };
    let (both, divided) = split(model, cells, hit);
    let idle = nominal(model);
    let clients = &model.parts().clients;
    // The attempts with which a request can get to another of its tenant's cells.
    let into_cells =
        model.graph().sites.iter().filter(|site| cells.services.iter().any(|name| name == model.service_name(site.to)));
    let from_outside = into_cells.filter(|site| {
        site.caller.service().is_none() || !cells.services.iter().any(|name| name == model.caller_name(site))
    });
    let attempts = from_outside.map(|site| model.call(site).attempts()).min().unwrap_or(1).min(shard);
    let own_share = |client: usize| {
        let fails = |lost: u64| {
            (0..attempts).map(|tried| lost.saturating_sub(tried) as f64 / (shard - tried) as f64).product::<f64>()
        };
        let is_down = |&lost: &u64| lost == shard || fails(lost) > 1.0 - clients[client].healthy.get();
        (1..=hit).filter(is_down).map(|lost| with_lost(count, shard, hit, lost)).sum::<f64>()
    };
    let weight = |client: usize| idle.clients[client].requests / idle.requests.max(1e-300);
    let if_isolated = Probability::computed(divided.iter().map(|&client| weight(client) * own_share(client)).sum());
    let Some([before, during]) = watch(model, &both, cells, &divided, trouble) else {
        return Blast { trouble, share: None, if_isolated, carried_by: None };
    };
    // A client that is not healthy to begin with is not taken down by this.
    let standard = Standard::of(&both);
    let is_down = |place: usize| {
        standard.serves(place, before.clients()[place]) && !standard.serves(place, during.clients()[place])
    };
    let share_of = |client: usize| match divided.iter().position(|&other| other == client) {
        _ if is_down(client) => 1.0,
        Some(place) if is_down(clients.len() + place) => own_share(client),
        _ => 0.0,
    };
    // The deepest that is in trouble, since those above only wait for it.
    let is_suffering = |&service: &usize| {
        let [was, is] = [&before, &during].map(|period| period.services()[service]);
        let is_shared = cells.services.iter().all(|name| name != model.service_name(service));
        let refused = is.rejected() + is.dropped() > is.attempts() / 20 + was.rejected() + was.dropped();
        is_shared && (refused || is.queued() > 10 + 10 * was.queued())
    };
    let carrier = model.graph().order.iter().copied().rfind(is_suffering).filter(|_| (0..clients.len()).any(is_down));
    let share = Some(Probability::computed((0..clients.len()).map(|client| weight(client) * share_of(client)).sum()));
    Blast { trouble, share, if_isolated, carried_by: carrier.map(|service| model.service_name(service).to_owned()) }
}

/// A stretch before the trouble, and one well into it.
fn watch(model: &Model, both: &Model, cells: &Cells, divided: &[usize], trouble: Trouble) -> Option<[Period; 2]> {
    let idle = nominal(model);
    let longest = model.calls().map(|call| call.longest()).filter(|time| time.is_finite()).fold(0.0, f64::max);
    let slowest = idle.services.iter().map(|service| service.response).fold(0.0, f64::max);
    let stretch = (2.0 * longest)
        .min(300.0 * slowest)
        .max(20.0 * slowest)
        .max(300.0 * cells.count.as_f64() / idle.requests)
        .min(1e6);
    let [row, at, lasts, run] = [1.0, 2.0, 3.0, 5.0].map(|stretches| Seconds::computed(stretches * stretch));
    let troubled = cells.services.iter().map(|name| apart(name));
    let events: Vec<Event> = match trouble {
        Trouble::Tenant => divided
            .iter()
            .map(|&client| {
                Event::client_load(apart(model.parts().clients.name(client)), Factor::computed(FLOOD), at, lasts)
            })
            .collect(),
        Trouble::Poison => troubled.map(|name| Event::lose(name, at, lasts)).collect(),
        Trouble::Collapse => troubled.map(|name| Event::slow(name, Factor::computed(SLOWER), at, lasts)).collect(),
    };
    let scenario = events.into_iter().fold(Scenario::new(run), Scenario::event);
    let run = Simulation::new(both).play(scenario).ok()?.interval(row).max_attempts(MOST_ATTEMPTS).run().ok()?;
    let rows = run.timeline();
    (run.stopped().is_none() || rows.len() > 5).then_some([rows.get(1)?.clone(), rows.get(4)?.clone()])
}
