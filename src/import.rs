//! Real configuration, read as what it really does. Needs the `import` feature.
//!
//! ```
//! let policies = tipover::import::read(&["docs/example/orders.yaml"])?;
//! // Istio's `attempts: 3` counts retries.
//! assert_eq!(policies[0].attempts(), Some(4));
//! # Ok::<(), tipover::Error>(())
//! ```

use std::path::{Component, Path, PathBuf};

pub use crate::config::Policy;
use crate::{
    Error, Rate, Seconds,
    load::to_ron,
    model::{Layer, path},
    units::Exact,
};

/// The policies in gRPC, Envoy, Istio, Gateway API, Resilience4j and nginx files, which are told apart by their content.
pub fn read(files: &[impl AsRef<Path>]) -> Result<Vec<Policy>, Error> {
    crate::config::read(&files.iter().map(AsRef::as_ref).collect::<Vec<_>>())
}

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

    /// The requests a second under each policy.
    pub fn load(self, load: Rate) -> Self {
        Self { load: Some(load), ..self }
    }

    /// The workers of each instance of each service.
    pub fn workers(self, workers: u64) -> Self {
        Self { workers: Some(workers), ..self }
    }

    /// The mean work for a request.
    pub fn work(self, work: Seconds) -> Self {
        Self { work: Some(work), ..self }
    }

    /// A commented model to be saved in `folder`, with a client for each policy. The calls point at `files`.
    pub fn to_ron(&self, policies: &[Policy], files: &[impl AsRef<Path>], folder: &Path) -> String {
        let (mut services, mut clients, mut assumed) = (indexmap::IndexMap::new(), String::new(), Vec::new());
        let mut known = |part: &str, name: &str, field: &str, value: Option<String>, guess: &str| {
            let at = format!("{}.{field}", path::join(part, name));
            assumed.extend(value.is_none().then(|| format!("        {}: {},\n", to_ron(&at), to_ron(&guess))));
            value.unwrap_or_else(|| guess.to_owned())
        };
        for policy in policies {
            let (name, target) = (policy.name(), policy.target.as_str());
            services.entry(target).or_insert_with(|| {
                let instances = policy.instances.map_or(String::new(), |count| format!("instances: {count}, "));
                let workers =
                    known("services", target, "workers", self.workers.map(|workers| workers.to_string()), "20");
                let work = known("services", target, "work", self.work.map(|work| work.exact()), "20ms");
                known("services", target, "queue.limit", None, "none");
                format!(
                    "        {}: ({instances}workers: {workers}, work: Exponential(\"{work}\")),\n",
                    to_ron(&target)
                )
            });
            let load = known("clients", name, "load", self.load.map(|load| load.exact()), "100/s");
            let others = files.iter().map(AsRef::as_ref).filter(|&file| file != Path::new(policy.file()));
            let attempts = policy.unknown().contains(&"attempts").then(|| {
                known("clients", name, "call.retry.attempts", None, "3");
                crate::Count::new(3)
            });
            let with = others.map(|file| relative(file, folder)).collect();
            let layer = Layer::File {
                path: relative(Path::new(policy.file()), folder),
                with,
                name: Some(name.to_owned()),
                attempts,
            };
            let remarks = [format!("When this was written: {}", policy.summary())]
                .into_iter()
                .chain(policy.warnings().iter().cloned());
            clients.extend(remarks.map(|remark| format!("        // {}\n", remark.replace(char::is_control, " "))));
            clients += &format!(
                "        {}: (\n            load: Poisson(\"{load}\"),\n            call: (to: {}, policy: [{}]),\n        ),\n",
                to_ron(&name),
                to_ron(&target),
                to_ron(&layer)
            );
        }
        format!(
            "// Each call takes its policy from the configuration whenever this file is read, so the two cannot drift apart.\n\
             (\n    services: {{\n{}    }},\n    clients: {{\n{clients}    }},\n    \
             // Guesses. `tipover check` repeats each until the value above is changed, or its line here is removed.\n    \
             assumed: {{\n{}    }},\n)\n",
            services.into_values().collect::<String>(),
            assumed.concat()
        )
    }
}

/// The way from a folder to a file, with forward slashes on every platform.
fn relative(file: &Path, folder: &Path) -> String {
    let [file, folder] = [file, &folder.join(".")].map(|path| path.canonicalize().unwrap_or_else(|_| path.to_owned()));
    let shared = file.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
    let way: PathBuf =
        folder.components().skip(shared).map(|_| Component::ParentDir).chain(file.components().skip(shared)).collect();
    way.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
