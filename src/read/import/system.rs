//! One model of a whole system.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::{
    Imported, assumptions, from_manifests, from_traces,
    inputs::Inputs,
    libraries::Known,
    rates,
    record::{Record, Told},
    refresh::Earlier,
    relative,
};
use crate::{
    Count, Error, Files, Model, Probability, Rate, Seconds,
    base::{error::some_of, notation::ron, units::short},
    model::{Caller, Layer, Parts, Stage},
    read::{
        model_file::{
            self,
            sources::{Names, Routes, is_in_the_program, join, programs},
            written::Written,
        },
        stack::{Deployment, Policy, Reader, code::Program, format_one},
        traces::{Naming, Retries, Role, Traces},
    },
};

/// Builds one model from traces, manifests and configuration.
///
/// ```
/// use tipover::{Files, import::Import};
///
/// let found = Import::new().load("200/s".parse()?).run_in(&Files::disk(), &["docs/example/shop"], None)?;
/// assert!(found.calls().iter().any(|call| (call.from(), call.to()) == ("orders", "stock")));
/// # Ok::<(), tipover::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Import {
    load: Option<Rate>,
    sampled: Option<Probability>,
    workers: Option<u64>,
    work: Option<Seconds>,
    same: Vec<[String; 2]>,
    is_fresh: bool,
}

const ABOUT: [(&[&str], &str); 5] = [
    (&["bind"], "These values are read at every run from where they really live."),
    (&[], "Written by `tipover import`. Edit it freely: importing again keeps your edits and comments."),
    (
        &["sources"],
        "Instances, cores, probes, pools and policies come from these at every run. A field written below wins.",
    ),
    (
        &["assumed"],
        "Guesses, each with its range. Write the real value above, or remove its line here if the guess is right.",
    ),
    (&["imported"], "The file by which the next import tells your edits from its own."),
];
const ROLES: [(Role, &str); 4] = [
    (Role::Store, "A store that sends no spans. Its work is the time that its callers waited."),
    (Role::Silent, "It sends no spans, so its work includes any calls of its own."),
    (Role::Gateway, "A proxy, which holds no worker while it waits."),
    (Role::Consumer, "It takes messages, for which nobody waits."),
];

impl Import {
    /// With nothing known but the files.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// The requests a second from outside, in all.
        load(Rate),
        /// The share of the requests that were traced, from which the load follows.
        sampled(Probability),
        /// The workers of each instance of each service whose sources do not say.
        workers(u64),
        /// The mean work for a request, if there are no traces.
        work(Seconds),
    }

    /// Says that a name in any of the files means this service.
    pub fn same(mut self, name: impl Into<String>, service: impl Into<String>) -> Self {
        self.same.push([name.into(), service.into()]);
        self
    }

    /// Makes a new model even if an earlier import wrote the file.
    pub fn afresh(self) -> Self {
        Self { is_fresh: true, ..self }
    }

    /// Reads these files and folders. `model` is where the model is to be saved: its `sources` are from there, and
    /// what an earlier import left there is refreshed. Nothing is written; save [`Imported::model_text`] and
    /// [`Imported::record`].
    pub fn run_in(&self, files: &Files, paths: &[impl AsRef<Path>], model: Option<&Path>) -> Result<Imported, Error> {
        super::some_given(paths)?;
        let folder = model.and_then(Path::parent).unwrap_or(Path::new(""));
        let earlier = model.filter(|_| !self.is_fresh).map(|file| Earlier::read(files, file)).transpose()?.flatten();
        let mut paths: Vec<PathBuf> = paths.iter().map(|path| path.as_ref().to_owned()).collect();
        let mut parts = Parts::default();
        if let Some(earlier) = &earlier {
            paths = with_earlier_sources(files, folder, &earlier.parts.sources, paths)?;
            parts.aliases = earlier.parts.aliases.clone();
        }
        parts.aliases.extend(self.same.iter().cloned().map(|[name, service]| (name, service)));
        let mut reader = Reader::new(files, true);
        let Inputs { spans, trace_files, rates, deployment, sources, unread } =
            Inputs::read(files, &mut reader, &paths)?;
        let aliases = parts.aliases.clone();
        let same = |name: &str| aliases.get(name).map_or(name, String::as_str).to_owned();
        let traces =
            spans.map(|spans| spans.summarise(&Naming { has_endpoints: true, by_host: &|_| true, same: &same }));
        let mut found = Imported::new(&deployment, traces.as_ref());
        found.trace_files = trace_files;
        if !unread.is_empty() {
            found
                .warnings
                .push(format!("these are not traces of any known format, and are left out: {}", some_of(&unread)));
        }
        let before = earlier.as_ref().map(|earlier| earlier.record.told).unwrap_or_default();
        let mut told = Told {
            has_traces: traces.is_some(),
            load: self.load.or(before.load),
            workers: self.workers.or(before.workers),
        };
        match &traces {
            None if before.has_traces => {
                return Err(Error::model(
                    "that model came from traces, so give those too; its `sources` are read at every run anyway",
                ));
            }
            None if !rates.is_empty() => return Err(Error::model("a rate is used to scale traces; give those too")),
            None if !is_system(&deployment) => return Ok(found),
            _ if self.load == Some(Rate::default()) => {
                return Err(Error::model("with no load, any system is stable; give the peak").with_option("load"));
            }
            Some(traces) => told.load = self.measured(traces, &rates, before.load, &same, &mut parts, &mut found)?,
            None => found.warnings.extend(from_manifests::build(&deployment, told.load, self.work, &mut parts)?),
        }
        parts.sources = sources_from(&sources, folder);
        let is_json = earlier.as_ref().map_or(model.is_some_and(is_named_json), Earlier::is_json);
        let edited = earlier.as_ref().map(|earlier| earlier.edited.clone()).unwrap_or_default();
        let given =
            Given { deployment: &deployment, traces: traces.as_ref(), workers: told.workers, folder, typed: &edited };
        parts.provenance.files = files.clone();
        if let Err(error) = complete(&mut parts, &given, &mut reader, &mut found) {
            found.text = Some(Err(error));
            return Ok(found);
        }

        let guessed: Vec<String> =
            parts.assumed.extract_if(.., |path, _| edited.contains(path)).map(|(path, _)| path).collect();
        parts.imported = model.map(Record::name_for);
        let mut written = text(&parts, traces.as_ref(), is_json);
        found.record = model
            .map(|model| (model.with_file_name(Record::name_for(model)), Record::text_for(&written, told, &edited)));
        if let Some((earlier, file)) = earlier.zip(model) {
            if earlier.is_record_lost {
                let name = Record::name_for(file);
                found
                    .warnings
                    .push(format!("{name} is missing or damaged, so every value in the model is kept as yours"));
            }
            let (merged, changes) = earlier.merged(&written, &guessed, &is_our_comment, &same);
            found.changes = Some(changes);
            written = files.with_line_ends_of(file, &merged);
        }
        found.text = Some(Ok(written));
        Ok(found)
    }

    /// Adds what the traces show. Returns the load, if that is known.
    fn measured(
        &self,
        traces: &Traces,
        series: &[rates::Series],
        earlier: Option<Rate>,
        same: &dyn Fn(&str) -> String,
        parts: &mut Parts,
        found: &mut Imported,
    ) -> Result<Option<Rate>, Error> {
        let entering = from_traces::entering(traces).max(1.0);
        let by_share = |share: f64| Some(1.0 / traces.window / share).filter(|rate| rate.is_finite());
        let known = match (self.load, self.sampled) {
            (Some(load), _) => Some(load.as_per_second() / entering),
            (_, Some(share)) => Some(by_share(share.get()).ok_or_else(|| {
                Error::model("a share gives the load only if it is above zero, and the traces start at different times")
                    .with_option("load")
            })?),
            _ if !series.is_empty() => {
                Some(rates::for_each_traced(series, traces, entering, same, &mut found.warnings)?)
            }
            _ => earlier.map(|load| load.as_per_second() / entering).or(traces.sampled.and_then(by_share)),
        };
        let each = known.or(by_share(1.0).filter(|_| traces.traces > 1)).unwrap_or(1.0 / entering);
        from_traces::services(traces, parts);
        from_traces::clients(traces, each, known.is_none(), parts);
        found.load = Some(Rate::computed(short(each * entering)));
        found.is_load_guessed = known.is_none();
        Ok(self
            .load
            .or(earlier.filter(|_| self.sampled.is_none() && series.is_empty()))
            .or(found.load.filter(|_| known.is_some())))
    }
}

/// The `sources` of the model that is refreshed, and then the paths that were `given`.
fn with_earlier_sources(
    files: &Files,
    folder: &Path,
    sources: &[String],
    given: Vec<PathBuf>,
) -> Result<Vec<PathBuf>, Error> {
    let given_as_sources: Vec<String> = given.iter().map(|path| relative(path, folder)).collect();
    let mut paths = Vec::new();
    for source in sources {
        let path = folder.join(source);
        let is_no_file = files.open(&path).is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound);
        if is_no_file && files.list(&path).is_ok_and(|inside| inside == [path.clone()]) {
            return Err(Error::model(format!(
                "the model's `sources` have {source}, which is not there; correct that in the model"
            )));
        }
        if !given_as_sources.contains(&relative(&path, folder)) {
            paths.push(path);
        }
    }
    paths.extend(given);
    Ok(paths)
}

/// Whether an import wrote it, so that it may go with what it is about.
fn is_our_comment(comment: &str) -> bool {
    ROLES.iter().any(|(_, ours)| comment.ends_with(ours)) || ABOUT.iter().any(|(_, ours)| comment.ends_with(ours))
}

/// All that a model is made from.
#[derive(Clone, Copy)]
struct Given<'a> {
    deployment: &'a Deployment,
    traces: Option<&'a Traces>,
    /// For each service whose sources do not say.
    workers: Option<u64>,
    /// Where it is to be saved.
    folder: &'a Path,
    /// The paths whose values the user has written in the model that is refreshed.
    typed: &'a HashSet<String>,
}

/// Gives each call what traces and its caller's program show. What a policy in the sources explains is left to that.
fn add_policies(parts: &mut Parts, given: &Given<'_>, routes: &Routes<'_>, programs: &[Program<'_>]) {
    /// A timeout that was seen is a policy's if it is within this share of it.
    const SAME_TIMEOUT: f64 = 0.2;
    for caller in Vec::from_iter(Caller::all(parts)) {
        let to = caller.call(parts).to.clone();
        if let Some((service, callee)) = caller.service().zip(parts.services.get_index_of(&to)) {
            let link = given.traces.and_then(|traces| traces.links.get(&[parts.services.name(service).to_owned(), to]));
            let layers = routes.of(parts, caller).layers;
            let explains = |seen: &Retries| {
                layers.iter().any(|policy| policy.attempts() != Some(1) && seen.by_proxy != is_in_the_program(policy))
            };
            let limits = || layers.iter().flat_map(|policy| [policy.attempt_timeout(), policy.deadline()]).flatten();
            let is_a_policys = |seen: &f64| limits().any(|limit| (limit.as_secs() / seen - 1.0).abs() <= SAME_TIMEOUT);
            let sets_attempts = |policy: &Policy| policy.attempts() != Some(1) || policy.attempt_timeout().is_some();
            let known = Known {
                caller,
                program: &programs[service],
                protocol: programs::protocol(parts, programs, callee),
                timeout: link.and_then(|link| link.timeout).filter(|seen| !is_a_policys(seen)),
                retries: link.and_then(|link| link.retries).filter(|seen| !explains(seen)),
                slowest_success: link.map_or(0.0, |link| link.slowest_success),
                has_policy: layers.iter().any(|policy| is_in_the_program(policy) && sets_attempts(policy)),
                has_pool: layers.iter().any(|policy| policy.origin.system.stage == Stage::OwnPool),
                folder: given.folder,
                is_typed: &|at| given.typed.contains(at),
            };
            known.add_to(parts);
        }
        let at = caller.path(parts);
        let is_bound =
            ["timeout", "retry.attempts"].iter().any(|field| parts.bind.contains_key(&format!("{at}.{field}")));
        let has_sources = !parts.sources.is_empty();
        let call = caller.call_mut(parts);
        if has_sources && (is_bound || call.timeout.is_some() || call.retry.is_some()) {
            call.policy.push(Layer::Sources);
        }
    }
}

/// Joins the sources, and adds what they leave open. `found` gets the lists even if there can be no model.
fn complete(parts: &mut Parts, given: &Given<'_>, reader: &mut Reader<'_>, found: &mut Imported) -> Result<(), Error> {
    let Given { deployment, traces, workers, folder, .. } = *given;
    // An alias for a program that only sends requests has done its work.
    parts.aliases.retain(|_, name| {
        traces.and_then(|traces| traces.services.get(name)).is_none_or(|seen| seen.role != Role::Client)
    });
    if let Some(traces) = traces {
        name_rpc_services(parts, deployment, traces);
    }
    let names = Names::new(parts, deployment)?;
    let mut programs = programs::all(parts, deployment, &names);
    for (program, name) in programs.iter_mut().zip(parts.services.names()) {
        program.signs =
            traces.and_then(|traces| traces.services.get(name)).map(|seen| seen.signs.clone()).unwrap_or_default();
    }
    add_policies(parts, given, &Routes::new(parts, deployment, &names), &programs);
    let mut whole = parts.clone();
    let joined = join(&mut whole, deployment, &Written::default(), reader, folder)?;
    found.add(parts, &whole.provenance.doubts, deployment, traces, &joined);
    let lacking: Vec<_> =
        (0..parts.services.len()).filter(|&service| whole.services[service].workers.get() == 0).collect();
    for &service in &lacking {
        whole.services[service].workers = Count::new(1000);
    }
    let whole = Model::new(whole)?;
    found.warnings.extend(assumptions::short_of_cores(&whole).filter(|_| traces.is_some()));
    for &service in &lacking {
        let limit_seen = traces.and_then(|traces| traces.services.get(parts.services.name(service))?.limit_at_once);
        match workers {
            Some(workers) => parts.services[service].workers = Count::new(workers),
            None => assumptions::workers(parts, &whole, service, programs[service].launched().as_ref(), limit_seen),
        }
    }
    for (service, program) in programs.iter().enumerate() {
        assumptions::resources(parts, &whole, service, program);
    }
    assumptions::everywhere(parts);
    Ok(())
}

/// Whether the files say what runs, and not only how it is called.
fn is_system(found: &Deployment) -> bool {
    // With a web server alone, policies that format 1 read are still listed by themselves.
    let is_all_new = !found.policies.iter().any(format_one::read);
    found.workloads.iter().any(|workload| workload.notes.fault.is_none() && (workload.is_kubernetes() || is_all_new))
}

fn is_named_json(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"))
}

fn sources_from(paths: &[PathBuf], folder: &Path) -> Vec<String> {
    indexmap::IndexSet::<String>::from_iter(paths.iter().map(|path| relative(path, folder))).into_iter().collect()
}

/// A gRPC service config names an interface, and the traces show who serves it.
fn name_rpc_services(parts: &mut Parts, deployment: &Deployment, traces: &Traces) {
    for policy in deployment.policies.iter().filter(|policy| policy.origin.system.stage == Stage::Stub) {
        let serves = |endpoint: &String| endpoint.trim_start_matches('/').split('/').next() == Some(&policy.target);
        let mut serving = traces.services.iter().filter(|(_, seen)| seen.endpoints.keys().any(serves));
        if let (Some((name, _)), None, false) =
            (serving.next(), serving.next(), parts.services.contains_key(&policy.target))
        {
            parts.aliases.entry(policy.target.clone()).or_insert(name.clone());
        }
    }
}

fn text(parts: &Parts, traces: Option<&Traces>, is_json: bool) -> String {
    if is_json {
        return model_file::to_json(parts);
    }
    let mut comments = Vec::from(ABOUT.map(|(place, comment)| (place.to_vec(), comment.to_owned())));
    for (name, seen) in traces.iter().flat_map(|traces| &traces.services) {
        comments.extend(
            ROLES
                .iter()
                .filter(|&&(role, _)| role == seen.role)
                .map(|&(_, comment)| (vec!["services", name], comment.to_owned())),
        );
    }
    ron::commented(parts, &comments)
}
