//! Whatever files the visitor has given: models are offered, metrics are diagnosed, and the rest is imported.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use tipover::{
    Error, Files, Model, Rate,
    diagnose::{Diagnose, Diagnosis, MetricsFile, Signal},
    import::{Draft, Import, Imported},
};

use super::{forms::Values, model::files_read_by, refusal::Refusal};

/// Where a new model would be saved, beside what was given.
const NEW_MODEL: &str = "imported.ron";
const POINTS_IN_A_CURVE: usize = 120;
const SIGNALS: [Signal; 6] =
    [Signal::Requests, Signal::Attempts, Signal::Retries, Signal::Succeeded, Signal::Failed, Signal::Completed];

#[derive(Deserialize)]
pub struct Take {
    /// In the order given.
    paths: Vec<PathBuf>,
    /// `load`, `apart`, `time`, and the column of each signal.
    values: Values,
}

#[derive(Default, Serialize)]
pub struct Taken {
    /// What was made of each file. Nothing was of one that is not here.
    roles: BTreeMap<PathBuf, Role>,
    /// Those of all the tables.
    headings: Vec<String>,
    has_scrapes: bool,
    models: Vec<Offered>,
    imported: Option<Result<System, Refusal>>,
    diagnosed: Option<Result<Diagnosed, Refusal>>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    Model,
    Metrics,
    Traces,
    Settings,
}

/// A model, with the files that have to be kept with it.
#[derive(Serialize)]
struct Offered {
    file: PathBuf,
    text: String,
    sources: Vec<PathBuf>,
}

#[derive(Serialize)]
struct System {
    summary: String,
    /// Each policy in a sentence, if there are only policies.
    policies: Vec<String>,
    found: Imported,
    model: Offered,
}

#[derive(Serialize)]
struct Diagnosed {
    found: Diagnosis,
    /// By signal, a second.
    curves: BTreeMap<String, Vec<Option<f64>>>,
    span: Vec<String>,
    model: Option<Offered>,
}

impl Take {
    pub fn run(&self) -> Taken {
        let mut taken = Taken::default();
        let mut metrics = Vec::new();
        let mut saved_answers = Vec::new();
        for path in &self.paths {
            if let Some(text) = text_of_a_model(path) {
                taken.roles.insert(path.clone(), Role::Model);
                taken.models.push(Offered::new(path, text));
                continue;
            }
            match MetricsFile::of(&Files::disk(), path) {
                None => continue,
                Some(MetricsFile::Table(headings)) => taken.headings.extend(headings),
                Some(MetricsFile::Scrape) => taken.has_scrapes = true,
                Some(_) => saved_answers.push(path.as_path()),
            }
            taken.roles.insert(path.clone(), Role::Metrics);
            metrics.push(path.as_path());
        }

        if self.paths.iter().any(|path| !taken.roles.contains_key(path)) {
            // As a folder, so that a file which is nothing known is passed over.
            let mut paths = vec![Path::new(".")];
            let mut system = self.import(&paths);
            // Beside traces, a saved answer is the rate that scales them.
            let has_traces = system.as_ref().is_ok_and(|system| !system.found.trace_files().is_empty());
            if has_traces && !metrics.is_empty() && metrics == saved_answers {
                paths.append(&mut metrics);
                system = self.import(&paths);
            }
            taken.imported = Some(system.map(|system| taken.noting(system)));
        }
        taken.diagnosed = (!metrics.is_empty()).then(|| self.diagnose(&metrics));
        taken
    }

    fn typed<T: std::str::FromStr<Err = Error>>(&self, field: &str) -> Result<Option<T>, Refusal> {
        self.values.get(field).map(|text| text.parse()).transpose().map_err(|error| Refusal::from(error).at([field]))
    }

    fn import(&self, paths: &[&Path]) -> Result<System, Refusal> {
        let load: Option<Rate> = self.typed("load")?;
        let file = Path::new(NEW_MODEL);
        let found = load.into_iter().fold(Import::new().afresh(), Import::load).run_in(&Files::disk(), paths, None)?;
        if found.is_system() {
            let model = Offered::new(file, found.model_text()?.to_owned());
            return Ok(System { summary: found.headline(), policies: Vec::new(), found, model });
        }
        let draft = load.into_iter().fold(Draft::new(), Draft::load);
        let model = Offered::new(file, draft.to_ron(found.policies(), found.files(), Path::new("")));
        let policies =
            found.policies().iter().map(|policy| format!("{}: {}", policy.name(), policy.summary())).collect();
        Ok(System { summary: "These files have policies, and no whole system.".to_owned(), policies, found, model })
    }

    fn diagnose(&self, paths: &[&Path]) -> Result<Diagnosed, Refusal> {
        let mut question = self.typed("apart")?.into_iter().fold(Diagnose::new(), Diagnose::apart);
        question = self.values.get("time").into_iter().fold(question, Diagnose::time);
        for signal in SIGNALS {
            if let Some(column) = self.values.get(&signal.to_string()) {
                question = question.signal(signal, column);
            }
        }
        let found = question.run_in(&Files::disk(), paths)?;
        let curve = |signal: Signal| {
            let rates = found.curve(signal, POINTS_IN_A_CURVE).into_iter().map(|rate| rate.map(Rate::as_per_second));
            (signal.to_string(), rates.collect())
        };
        Ok(Diagnosed {
            curves: SIGNALS.into_iter().map(curve).collect(),
            span: found.span().to_vec(),
            model: found.to_ron().ok().map(|text| Offered::new(Path::new("incident.ron"), text)),
            found,
        })
    }
}

impl Taken {
    /// Gives the files of an import their roles. Its model does not need the traces, which may be large.
    fn noting(&mut self, mut system: System) -> System {
        let traces = system.found.trace_files().iter().map(path_clean::clean);
        self.roles.extend(traces.map(|file| (file, Role::Traces)));
        system.model.sources.retain(|source| !self.roles.contains_key(source));
        for file in system.found.files().iter().map(path_clean::clean).chain(system.model.read_from()) {
            self.roles.entry(file).or_insert(Role::Settings);
        }
        system
    }
}

impl Offered {
    fn new(file: &Path, text: String) -> Self {
        Self { sources: files_read_by(file, &text), file: file.to_owned(), text }
    }

    /// Those of its sources in which it has found something.
    fn read_from(&self) -> Vec<PathBuf> {
        let model = Model::from_text(&self.text, &Files::disk());
        model.iter().flat_map(Model::source_files).map(path_clean::clean).collect()
    }
}

/// Of a RON file, or of a JSON one that has services and clients.
fn text_of_a_model(path: &Path) -> Option<String> {
    #[derive(Deserialize)]
    #[expect(dead_code, reason = "it only has to have them")]
    struct Shape {
        services: serde::de::IgnoredAny,
        clients: serde::de::IgnoredAny,
    }
    let ending = path.extension()?.to_ascii_lowercase();
    let text = || Some(encoding_rs::UTF_8.decode(&std::fs::read(path).ok()?).0.into_owned());
    match ending.to_str()? {
        "ron" => text(),
        "json" => text().filter(|text| serde_json::from_str::<Shape>(text).is_ok()),
        _ => None,
    }
}
