//! A small model around each policy, for when there are no traces and no manifests.

use std::path::Path;

use super::{Policy, assumptions::ranged, relative};
use crate::{
    Count, Error, Files, Rate, Seconds,
    base::{notation::ron, units::Exact},
    model::{Call, Client, Layer, Load, Model, Parts, Service, Work, path},
    read::model_file::{policies::stack, to_json},
};

/// Writes a model around policies. What it is not told is marked as assumed, and `check` repeats that.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Draft {
    load: Option<Rate>,
    workers: Option<u64>,
    work: Option<Seconds>,
}

impl Draft {
    /// With nothing known.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// The requests a second under each policy.
        load(Rate),
        /// The workers of each instance of each service.
        workers(u64),
        /// The mean work for a request.
        work(Seconds),
    }

    /// The model with a client for each policy. It has the policies' values, and can open no file.
    pub fn to_model(&self, policies: &[Policy]) -> Result<Model, Error> {
        if let Some(fault) = policies.iter().find_map(|policy| policy.fault.clone()) {
            return Err(fault);
        }
        let mut parts = self.parts(policies, |_| None);
        parts.provenance.files = Files::denied();
        for (client, policy) in policies.iter().enumerate() {
            let policy = match policy.guessed_attempts() {
                Some(attempts) => policy.clone().with_attempts(attempts),
                None => policy.clone(),
            };
            stack(&mut parts, crate::model::Caller::Client(client), vec![policy]);
        }
        Model::new(parts)
    }

    /// A commented model to be saved in `folder`, with a client for each policy. The calls point at `files`.
    pub fn to_ron(&self, policies: &[Policy], files: &[impl AsRef<Path>], folder: &Path) -> String {
        let mut comments = vec![
            (vec![], "Each call takes its policy from the configuration whenever this file is read, so the two cannot drift apart.".to_owned()),
            (vec!["assumed"], "Guesses. A check repeats each until the value above is changed, or its line here is removed.".to_owned()),
        ];
        for policy in policies {
            let remarks =
                [format!("When this was written: {}", policy.summary())].into_iter().chain(policy.warnings().to_vec());
            comments.extend(remarks.map(|remark| (vec!["clients", policy.name()], remark)));
        }
        ron::commented(&self.pointing(policies, files, folder), &comments)
    }

    /// The same as JSON, which has no comments.
    pub fn to_json(&self, policies: &[Policy], files: &[impl AsRef<Path>], folder: &Path) -> String {
        to_json(&self.pointing(policies, files, folder))
    }

    /// A model whose calls name their policies' files, and do not copy their values.
    fn pointing(&self, policies: &[Policy], files: &[impl AsRef<Path>], folder: &Path) -> Parts {
        self.parts(policies, |policy| {
            // Policies of one name are numbered, as `orders #2`, in the order of the files.
            let first = files.first().map(AsRef::as_ref).filter(|_| policy.name().contains(" #"));
            let main_file = first.unwrap_or(Path::new(policy.file()));
            let with =
                files.iter().map(AsRef::as_ref).filter(|&file| file != main_file).map(|file| relative(file, folder));
            let name = Some(policy.name().to_owned());
            let attempts = policy.guessed_attempts().map(Count::new);
            Some(Layer::File { path: relative(main_file, folder), with: with.collect(), name, attempts })
        })
    }

    fn parts(&self, policies: &[Policy], layer: impl Fn(&Policy) -> Option<Layer>) -> Parts {
        let workers = self.workers.unwrap_or(20);
        let work = self.work.unwrap_or(Seconds::computed(0.02));
        let load = self.load.unwrap_or(Rate::computed(100.0));
        let mut parts = Parts::default();
        for policy in policies {
            let service = Service::new(workers, Work::exponential(work)).instances(policy.instances.unwrap_or(1));
            parts.services.entry(policy.target.clone()).or_insert(service);
            let call = Call { policy: Vec::from_iter(layer(policy)), ..Call::to(&policy.target) };
            let name = parts.clients.unused(policy.name());
            parts.clients.insert(name.clone(), Client::new(Load::poisson(load), call));
            let service = path::join("services", &policy.target);
            let client = path::join("clients", &name);
            let guesses = [
                (format!("{service}.workers"), self.workers.is_none().then(|| ranged(workers, 2, 200))),
                (format!("{service}.work"), self.work.is_none().then(|| ranged(work.exact(), "1ms", "200ms"))),
                (format!("{service}.queue.limit"), Some(ranged("none", 10, 10_000))),
                (format!("{client}.load"), self.load.is_none().then(|| ranged(load.exact(), "1/s", "1000/s"))),
                (
                    format!("{client}.call.retry.attempts"),
                    policy.guessed_attempts().map(|attempts| ranged(attempts, 1, attempts.max(10))),
                ),
            ];
            parts.assumed.extend(guesses.into_iter().filter_map(|(at, guess)| Some((at, guess?))));
        }
        parts
    }
}
