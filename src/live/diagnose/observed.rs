//! What a Prometheus knows of a model's numbers: the peak load, the instances, and the CPU that a request uses.

use std::path::Path;

use fieldwork::Fieldwork;
use serde::Serialize;

use super::{
    Diagnose, Post,
    combine::{combine, inbound},
    metrics::{Measure, Metrics, USUAL_STEP, near, usual_step},
    read::{self, Usage},
};
use crate::{
    Error, Files, Model, Rate, Seconds, Setting,
    base::{
        error::some_of,
        units::{Exact, short, short_time},
    },
    engines::fixed_point::nominal,
    model::path,
    read::prometheus::Points,
};

/// CPU is set against requests where the load is at least this share of its peak, so that idle use counts for little.
const BUSY: f64 = 0.75;
/// CPU time within this factor of the time in the spans is taken for the same.
const ALIKE: f64 = 1.1;

/// A model's numbers, as metrics show them.
#[derive(Clone, Debug, Default, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Observed {
    /// The values for the model.
    settings: Vec<Setting>,
    /// What was seen, and what was not, in words.
    notes: Vec<String>,
}

impl Diagnose {
    /// Asks a Prometheus about a model's clients and services, between two Unix times in seconds.
    pub fn observe(&self, model: &Model, post: &Post<'_>, from: i64, to: i64) -> Result<Observed, Error> {
        let (metrics, _) = read::from_prometheus(self, post, from, to)?;
        let mut observed = Observed::default();
        observed.add_loads(model, &metrics, self.bar());
        let mut unseen = Vec::new();
        for (service, name) in model.service_names().enumerate() {
            let Some(load) = metrics.services.get(name).and_then(inbound).map(|series| series.points) else {
                unseen.push(name);
                continue;
            };
            let step = usual_step(load.keys().copied()).unwrap_or(USUAL_STEP);
            match &read::usage(self, post, name, [from, to], step / 1000)?[..] {
                [] => unseen.push(name),
                [usage] => observed.add_usage(model, service, &load, usage),
                _ => observed
                    .notes
                    .push(format!("{name} runs in several namespaces or clusters, so it was left as it is")),
            }
        }
        if !unseen.is_empty() {
            observed.notes.push(format!("It has no requests or no CPU for {}", some_of(&unseen)));
        }
        Ok(observed)
    }
}

fn peak(points: &Points) -> Option<f64> {
    points.values().copied().reduce(f64::max).filter(|&peak| peak > 0.0)
}

impl Observed {
    /// The clients of one service keep their proportions.
    fn add_loads(&mut self, model: &Model, metrics: &Metrics, bar: f64) {
        let usual = nominal(model);
        for (client, name) in model.client_names().enumerate() {
            let entry = model.graph().sites[client].to;
            let service = model.service_name(entry);
            let seen = metrics.services.get(service).and_then(|accounts| {
                combine(metrics, service, bar).measures.remove(&Measure::Requests).or_else(|| inbound(accounts))
            });
            let share = usual.clients[client].requests / usual.services[entry].attempts;
            match seen.and_then(|series| peak(&series.points)).filter(|_| share.is_finite()) {
                Some(peak) => {
                    let load = Rate::computed(short(share * peak));
                    self.settings.push(Setting::new(path::join("clients", name) + ".load", load.exact()));
                }
                None => {
                    self.notes.push(format!("It has no requests for {service}, so the load of {name} is as it was"));
                }
            }
        }
    }

    fn add_usage(&mut self, model: &Model, service: usize, load: &Points, usage: &Usage) {
        let step = usual_step(load.keys().copied()).unwrap_or(USUAL_STEP);
        let busy = || load.iter().filter(|&(_, &rate)| peak(load).is_some_and(|peak| rate >= BUSY * peak));
        let fewest = busy().filter_map(|(&time, _)| near(&usage.instances, time, step)).reduce(f64::min);
        if let Some(instances) = fewest {
            self.add_instances(model, service, instances as u64);
        }
        let with_cores = || busy().filter_map(|(&time, &rate)| Some((rate, near(&usage.cores, time, step)?)));
        let requests: f64 = with_cores().map(|(rate, _)| rate).sum();
        let cores: f64 = with_cores().map(|(_, cores)| cores).sum();
        if requests > 0.0 && cores > 0.0 {
            self.add_cpu(model, service, short_time(cores / requests), usage.has_every_process);
        }
    }

    /// A number that the sources give is left to them, or a change there would go unseen.
    fn add_instances(&mut self, model: &Model, service: usize, instances: u64) {
        let at = model.service_path(service) + ".instances";
        let spec = model.service(service);
        if spec.instances.get() == instances || spec.autoscale.is_some() {
            return;
        }
        if model.source_of(&at).is_some() || model.provenance().bound(&at).is_some() {
            let name = model.service_name(service);
            self.notes.push(format!(
                "{name} had {instances} instances when it was busy, and its sources say {}",
                spec.instances
            ));
        } else {
            self.settings.push(Setting::new(at, instances));
        }
    }

    fn add_cpu(&mut self, model: &Model, service: usize, cpu: Seconds, has_every_process: bool) {
        let at = model.service_path(service);
        let name = model.service_name(service);
        let spec = model.service(service);
        let work = spec.work.mean();
        self.notes.push(format!("{name} uses {cpu} of CPU for a request, and its work was {}", short_time(work)));
        if !spec.endpoints.is_empty() {
            self.notes.push(format!("That is not shared out among the endpoints of {name}"));
            return;
        }
        if cpu.as_secs() > ALIKE * work {
            self.settings.push(Setting::new(format!("{at}.work"), cpu.exact()));
        }
        // The rest of its work is waiting, during which a core serves another request.
        let of_cores = format!("{at}.slowdown.cores");
        let guess = model.guesses().into_iter().find(|guess| guess.path == of_cores);
        // The low end of the guess is the cores themselves, as if all of the work were CPU.
        let cores = guess.and_then(|guess| guess.range?[0].parse::<f64>().ok()).filter(|_| has_every_process);
        if let Some(cores) = cores {
            self.settings.push(Setting::new(of_cores, short(cores * (work / cpu.as_secs()).max(1.0))));
        }
    }

    /// The text of a model file with these values, its comments kept, and those guesses ended.
    pub fn written_into(&self, files: &Files, file: &Path) -> Result<String, Error> {
        Model::with_facts(files, file, &self.settings, &[])
    }
}
