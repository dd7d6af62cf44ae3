//! Every kind of change that the search tries. A new defence joins it by a function in the list of
//! `callers`, `servers` or `fleets`.

mod callers;
mod fleets;
mod servers;

use crate::{
    Setting,
    check::bottleneck,
    fixed_point::{Snapshot, Survey, nominal},
    lab::tidy,
    model::{Call, Jitter, Model, Service},
    units::{Exact, Seconds},
};

type Remedy = fn(&Patient<'_>) -> Vec<Lever>;

/// One thing that can be changed, by ever more.
pub(super) struct Lever {
    /// The mildest first.
    pub rungs: Vec<Rung>,
    /// For a remedy that people reach for: its name, and why it would not help if it turns out not to.
    pub if_useless: Option<(&'static str, &'static str)>,
}

#[derive(Clone)]
pub(super) struct Rung {
    /// In the imperative, such as "give db 25 workers".
    pub action: String,
    pub settings: Vec<Setting>,
}

/// A model that fails, and the parts of it that are worth changing.
struct Patient<'a> {
    model: &'a Model,
    idle: &'a Snapshot,
    /// Its worst state, at this load or just above the tip.
    sick: &'a Snapshot,
    /// The services that are full in that state, and the calls that lead to them.
    services: Vec<usize>,
    calls: Vec<Site<'a>>,
    /// Whether those are all that may be changed, and the calls only together.
    is_local: bool,
}

struct Site<'a> {
    call: &'a Call,
    path: String,
    /// Such as "web → api".
    name: String,
    is_inner: bool,
    index: usize,
    to: usize,
}

pub(super) fn levers(model: &Model, survey: &Survey) -> Vec<Lever> {
    const MOST_SERVICES: usize = 4;
    let graph = model.graph();
    let sick = survey.worst().or(survey.tip.as_ref().map(|tip| &tip.failing)).unwrap_or(&survey.idle);
    let mut services: Vec<usize> =
        (0..graph.order.len()).filter(|&service| sick.services[service].busy > 0.9).collect();
    services.sort_by(|&a, &b| sick.services[b].offered().total_cmp(&sick.services[a].offered()));
    services.truncate(MOST_SERVICES);
    services.extend(bottleneck(model, survey).filter(|service| !services.contains(service)));
    let patient = Patient::new(model, [&survey.idle, sick], services, false);
    patient
        .levers(callers::REMEDIES.iter().chain(servers::REMEDIES).chain(fleets::REMEDIES).chain(&[popular as Remedy]))
}

/// What a set of changes leans on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Approach {
    Queues,
    Retries,
    Capacity,
}

impl Approach {
    pub const ALL: [Self; 3] = [Self::Queues, Self::Retries, Self::Capacity];
}

/// For one weak point, the few levers that most often clear one, in the order in which an approach tries them.
pub(super) fn levers_at(model: &Model, service: usize, approach: Approach) -> Vec<Lever> {
    let idle = nominal(model).idle;
    let (queues, retries, capacity): (&[Remedy], &[Remedy], &[Remedy]) = (
        &[servers::queue_limit, servers::newest_first],
        &[callers::budget, callers::hedge_budget, callers::fewer_attempts],
        &[fleets::more_instances, servers::more_workers],
    );
    let defences: &[Remedy] =
        &[fleets::mend_probes, servers::mend_admission, servers::fewer_workers, callers::no_fallback];
    let kinds = match approach {
        Approach::Queues => [defences, queues, retries, capacity],
        Approach::Retries => [retries, defences, queues, capacity],
        Approach::Capacity => [capacity, defences, queues, retries],
    };
    Patient::new(model, [&idle; 2], vec![service], true)
        .levers(kinds.into_iter().flatten().chain(&[callers::breaker as Remedy]))
}

/// What people would try first at one weak point.
pub(super) fn popular_at(model: &Model, idle: &Snapshot, service: usize) -> Vec<Lever> {
    Patient::new(model, [idle; 2], vec![service], true).levers(&[popular as Remedy])
}

fn lever(rungs: impl IntoIterator<Item = Rung>) -> Lever {
    let mut rungs: Vec<Rung> = rungs.into_iter().filter(|rung| !rung.settings.is_empty()).collect();
    rungs.dedup_by(|a, b| a.settings == b.settings);
    Lever { rungs, if_useless: None }
}

fn time(seconds: f64) -> Seconds {
    Seconds::computed(tidy(seconds))
}

/// One field set to one value in several calls.
fn in_calls(action: String, sites: &[&Site<'_>], field: &str, value: impl ToString) -> Rung {
    Rung {
        action,
        settings: sites.iter().map(|site| Setting::new(format!("{}.{field}", site.path), value.to_string())).collect(),
    }
}

impl<'a> Patient<'a> {
    fn new(model: &'a Model, [idle, sick]: [&'a Snapshot; 2], services: Vec<usize>, is_local: bool) -> Self {
        let graph = model.graph();
        let above: Vec<Vec<bool>> = services.iter().map(|&service| graph.upstream_of(service)).collect();
        let is_small = graph.sites.len() <= 8 && !is_local;
        let calls =
            graph.sites.iter().enumerate().filter(|(_, site)| is_small || above.iter().any(|above| above[site.to]));
        let calls = calls.map(|(index, site)| Site {
            index,
            to: site.to,
            call: model.call(site),
            path: model.call_path(site),
            name: format!("{} → {}", model.caller_name(site), model.service_name(site.to)),
            is_inner: site.caller.service().is_some(),
        });
        Self { model, idle, sick, calls: calls.collect(), services, is_local }
    }

    fn levers<'r>(&self, remedies: impl IntoIterator<Item = &'r Remedy>) -> Vec<Lever> {
        remedies.into_iter().flat_map(|remedy| remedy(self)).filter(|lever| !lever.rungs.is_empty()).collect()
    }

    /// The services whose defences may be at fault, though their workers are not busy, each with its name.
    fn every_service(&self) -> impl Iterator<Item = (usize, (&'a String, &'a Service))> {
        self.model
            .parts()
            .services
            .iter()
            .enumerate()
            .filter(|(index, _)| !self.is_local || self.services.contains(index))
    }

    /// A lever for each call that `applies`, and one for all of them together, given the words for where it acts.
    fn per_call(&self, applies: impl Fn(&Site<'_>) -> bool, lever: impl Fn(&[&Site<'a>], &str) -> Lever) -> Vec<Lever> {
        const MOST_ALONE: usize = 6;
        let sites: Vec<&Site<'a>> = self.calls.iter().filter(|site| applies(site)).collect();
        let alone = sites
            .iter()
            .take(if self.is_local && sites.len() > 1 { 0 } else { MOST_ALONE })
            .map(|&site| lever(&[site], &site.name));
        let together = match self.is_local {
            true => format!("the calls that lead to {}", self.model.service_name(self.services[0])),
            false => format!("all {} calls", sites.len()),
        };
        alone.chain((sites.len() > 1).then(|| lever(&sites, &together))).collect()
    }

    fn in_service(&self, action: String, service: usize, field: &str, value: impl ToString) -> Rung {
        Rung { action, settings: vec![Setting::new(format!("{}.{field}", self.model.service_path(service)), value)] }
    }

    fn per_service(&self, lever: impl Fn(usize, &str) -> Lever) -> Vec<Lever> {
        self.services.iter().map(|&service| lever(service, self.model.service_name(service))).collect()
    }

    /// Of one instance, in the state in which that is least.
    fn capacity(&self, service: usize) -> f64 {
        self.sick.services[service].capacity.min(self.idle.services[service].capacity)
            / self.model.service(service).instances.as_f64()
    }

    /// The shortest that a direct caller waits.
    fn patience(&self, service: usize) -> f64 {
        let graph = self.model.graph();
        graph.incoming[service]
            .iter()
            .map(|&site| self.model.call(&graph.sites[site]).patience())
            .fold(f64::INFINITY, f64::min)
    }
}

fn retries(site: &Site<'_>) -> bool {
    site.call.retries().is_some()
}

/// What people try first. They are searched like any other, because now and then one does help.
fn popular(patient: &Patient<'_>) -> Vec<Lever> {
    let jittered = |site: &&Site<'_>| {
        site.call.retries().and_then(|retry| retry.backoff).is_some_and(|backoff| backoff.jitter != Jitter::Off)
    };
    let backoff = patient.calls.iter().filter(|site| retries(site) && !jittered(site)).map(|site| {
        let base = time(site.call.patience().min(4.0) / 4.0).exact();
        Setting::new(format!("{}.retry.backoff", site.path), format!(r#"(base: "{base}", jitter: Full)"#))
    });
    let queues = || {
        patient
            .services
            .iter()
            .map(|&service| (patient.model.service_path(service) + ".queue", patient.model.service(service).queue))
    };
    let longer = queues().filter_map(|(path, queue)| {
        Some(Setting::new(path + ".limit", queue.limit?.get().max(1).saturating_mul(4).min(1 << 48)))
    });
    let expired = queues()
        .filter(|(_, queue)| queue.min_time_left.is_none())
        .map(|(path, _)| Setting::new(path + ".min_time_left", "0s"));
    let remedies = [
        (
            "back off with jitter",
            backoff.collect(),
            "Backoff alone",
            "It moves retries in time, but makes no fewer of them.",
        ),
        (
            "make the queues four times as long",
            longer.collect(),
            "A longer queue",
            "It adds no capacity, and holds more work for callers who have left.",
        ),
        (
            "drop expired attempts",
            expired.collect(),
            "Dropping only expired work",
            "A worker then takes the attempt that is about to expire, and mostly finishes it too late.",
        ),
    ];
    remedies
        .map(|(action, settings, name, why)| Lever {
            if_useless: Some((name, why)),
            ..lever([Rung { action: action.to_owned(), settings }])
        })
        .into()
}
