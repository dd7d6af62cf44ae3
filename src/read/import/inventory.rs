//! What an import found, and what it could not join.

use std::path::{Path, PathBuf};

use fieldwork::Fieldwork;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::Policy;
use crate::{
    Cores, Error, Factor, Rate, Seconds,
    base::{
        error::{counted, nearest, some_of},
        json::{AsNumber, as_number},
    },
    model::{Caller, Parts},
    read::{
        model_file::sources::Joined,
        stack::{Deployment, Workload},
        traces::{Role, Traces},
    },
};

/// The result of an [`Import`](super::Import).
#[derive(Clone, Debug, Default, PartialEq, Fieldwork)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Imported {
    /// Each service of the traces or, without those, each workload.
    services: Vec<Program>,
    /// Who calls whom.
    calls: Vec<Dependency>,
    /// Those whose callee's spans never have the caller's for a parent.
    #[field(skip)]
    inferred_calls: Vec<Dependency>,
    /// Every policy in the files.
    policies: Vec<Policy>,
    /// Each match that is not by the same name, and each policy with the calls that it governs.
    matches: Vec<String>,
    /// What matched nothing.
    unmatched: Vec<Unmatched>,
    /// Why the model may not be what runs.
    pub(super) warnings: Vec<String>,
    /// The requests a second from outside, if there are traces.
    #[field(copy)]
    pub(super) load: Option<Rate>,
    /// Whether that is only the rate of the traces themselves.
    pub(super) is_load_guessed: bool,
    /// The files of configuration that were read.
    files: Vec<PathBuf>,
    /// Those of traces.
    pub(super) trace_files: Vec<PathBuf>,
    #[field(skip)]
    traces: Option<usize>,
    #[field(skip)]
    pub(super) text: Option<Result<String, Error>>,
    #[field(skip)]
    pub(super) record: Option<(PathBuf, String)>,
    /// What importing again did to the earlier model, if there is one, the most notable first.
    pub(super) changes: Option<Vec<String>>,
}

impl Serialize for Imported {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = json!({
            "summary": self.headline(),
            "traces": self.traces,
            "load_per_s": self.load.as_number(),
            "load_is_guessed": self.is_load_guessed,
            "services": self.services(),
            "calls": self.calls(),
            "inferred_calls": self.inferred_calls,
            "matches": self.matches(),
            "unmatched": self.unmatched(),
            "warnings": self.warnings(),
            "changes": self.changes(),
            "policies": self.policies(),
        });
        object.serialize(serializer)
    }
}

/// A service, with what its manifests and its web server's settings say.
#[derive(Clone, Debug, Default, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Program {
    /// Its name.
    name: String,
    /// The fewest that run.
    #[field(copy)]
    instances: Option<u64>,
    /// The CPU limit of each.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    cores: Option<Cores>,
    /// The threads of each.
    #[field(copy)]
    workers: Option<u64>,
    /// The requests that may wait for those.
    #[field(copy)]
    queue_limit: Option<u64>,
    #[field(skip)]
    liveness: Option<Probe>,
    #[field(skip)]
    readiness: Option<Probe>,
    #[field(skip)]
    autoscale: Option<Scaled>,
    /// The file and the line of each of its workloads.
    from: Vec<String>,
    /// Settings that a model cannot express.
    not_modelled: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Probe {
    #[serde(rename = "every_s", serialize_with = "as_number")]
    every: Seconds,
    #[serde(rename = "timeout_s", serialize_with = "as_number")]
    timeout: Seconds,
    failures: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Scaled {
    min: u64,
    max: u64,
}

/// All of one service's calls to another.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Dependency {
    /// The caller.
    from: String,
    /// The callee.
    to: String,
    /// For each of the caller's requests, without retries.
    #[field(copy)]
    count: Factor,
    /// Whether any are out together with others.
    parallel: bool,
    /// Whether the caller goes on when they fail.
    optional: bool,
    /// Whether the caller waits for them, as it does not for messages.
    awaited: bool,
    /// The most attempts that one was seen to take, if any was retried.
    #[field(copy)]
    attempts_seen: Option<u64>,
}

/// A name that is in only one kind of source.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Unmatched {
    /// `service` if no manifest runs it, `workload` if it is none of the services, `policy` if it governs no call.
    kind: String,
    /// The name.
    name: String,
    /// A service with a name like it.
    like: Option<String>,
}

impl Program {
    fn new(name: &str, all: &[&Workload]) -> Self {
        let sound =
            || all.iter().filter(|workload| workload.notes.fault.is_none() && (!workload.is_idle || all.len() == 1));
        let value = |field: &str| sound().find_map(|workload| workload.value(field));
        let probe = |kind: &str| {
            let [every, timeout, failures] =
                ["every", "timeout", "failures"].map(|field| value(&format!("{kind}.{field}")));
            Some(Probe {
                every: every?.parse().ok()?,
                timeout: timeout?.parse().ok()?,
                failures: failures?.parse().ok()?,
            })
        };
        let scaled = sound()
            .filter_map(|workload| workload.scaled)
            .reduce(|[a_min, a_max], [b_min, b_max]| [a_min.saturating_add(b_min), a_max.saturating_add(b_max)]);
        Self {
            name: name.to_owned(),
            instances: sound().filter_map(|workload| workload.count("instances")).reduce(u64::saturating_add),
            cores: sound()
                .filter_map(|workload| workload.value("slowdown.cores")?.parse().ok())
                .min_by(|a: &Cores, b| a.get().total_cmp(&b.get())),
            workers: value("workers").and_then(|count| count.parse().ok()),
            queue_limit: value("queue.limit").and_then(|limit| limit.parse().ok()),
            liveness: probe("liveness"),
            readiness: probe("readiness"),
            autoscale: scaled.map(|[min, max]| Scaled { min, max }),
            from: all.iter().map(|workload| workload.place()).collect(),
            not_modelled: all.iter().flat_map(|workload| workload.notes.not_modelled.clone()).collect(),
        }
    }

    /// Its probes and its autoscaler in a few words.
    pub fn controls(&self) -> String {
        let probes = [("liveness", self.liveness), ("readiness", self.readiness)]
            .into_iter()
            .filter_map(|(kind, probe)| probe.and(Some(kind.to_owned())));
        Vec::from_iter(probes.chain(self.autoscale.map(|scaled| format!("scales to {}", scaled.max)))).join(", ")
    }
}

impl Imported {
    pub(super) fn new(deployment: &Deployment, traces: Option<&Traces>) -> Self {
        let mut found = Self {
            policies: deployment.policies.clone(),
            files: deployment.files.clone(),
            traces: traces.map(|traces| traces.traces),
            ..Self::default()
        };
        found.services = deployment
            .workloads
            .iter()
            .filter(|_| traces.is_none())
            .map(|workload| Program::new(workload.name(), &[workload]))
            .collect();
        for notes in deployment.workloads.iter().map(|workload| &workload.notes) {
            found.warnings.extend(notes.fault.iter().map(|fault| format!("{} cannot be read: {fault}", notes.name())));
            found.warnings.extend(
                notes.warnings.iter().map(|warning| format!("{}: {}", notes.name(), warning.trim_end_matches('.'))),
            );
        }
        let Some(traces) = traces else { return found };
        found.warnings.extend(traces.warnings.iter().cloned());
        if traces.traces < 30 {
            found.warnings.push(format!(
                "with only {}, work and counts may be far off, and rare calls missing",
                counted(traces.traces, "trace")
            ));
        }
        if traces.has_mesh && !deployment.has_mesh {
            found
                .warnings
                .push("the traces have a mesh's sidecars, which may retry; give its manifests too".to_owned());
        }
        for ([from, to], link) in &traces.links {
            let call = Dependency {
                from: from.clone(),
                to: to.clone(),
                count: Factor::computed(crate::base::units::short(link.count)),
                parallel: link.is_parallel,
                optional: link.is_optional,
                awaited: link.is_awaited,
                attempts_seen: link.retries.map(|retries| retries.attempts),
            };
            if link.is_inferred {
                found.inferred_calls.push(call);
            } else {
                found.calls.push(call);
            }
        }
        let inferred: Vec<_> = found.inferred_calls.iter().map(|call| format!("{} → {}", call.from, call.to)).collect();
        if !inferred.is_empty() {
            found.warnings.push(format!("only the caller's spans show these calls: {}", some_of(&inferred)));
        }
        found.matches =
            traces.sidecars.iter().map(|[sidecar, program]| format!("{sidecar} is the sidecar of {program}")).collect();
        found.services = traces.services.keys().map(|name| Program::new(name, &[])).collect();
        found
    }

    pub(super) fn add(
        &mut self,
        parts: &Parts,
        doubts: &[String],
        deployment: &Deployment,
        traces: Option<&Traces>,
        joined: &Joined,
    ) {
        let workloads = |service: usize| {
            let running = joined.workloads[service].iter().map(|&index| &deployment.workloads[index]);
            Vec::from_iter(running.chain(&joined.launches[service]))
        };
        // With no traces there is an entry for each workload.
        for (running, launch) in joined.workloads.iter().zip(&joined.launches).filter(|_| traces.is_none()) {
            for &index in running {
                let listed = &mut self.services[index].workers;
                *listed = launch.as_ref().and_then(|launch| launch.count("workers")).or(*listed);
            }
        }
        self.warnings.extend(deployment.not_read.iter().cloned());
        self.matches.extend(parts.bind.iter().map(|(at, binding)| format!("{at} is bound to {binding}")));
        self.warnings.extend(Vec::from_iter(doubts.iter().filter(|doubt| !self.warnings.contains(doubt)).cloned()));
        self.matches.extend(joined.matches.iter().cloned());
        for (policy, calls) in deployment.policies.iter().zip(&joined.governed).filter(|(_, calls)| !calls.is_empty()) {
            self.matches.push(format!("{} governs {}. {}", policy.name(), some_of(calls), policy.summary()));
        }
        let by_default = &joined.by_default;
        if !by_default.is_empty() {
            self.matches.push(format!("the mesh's default governs {}", counted(by_default.len(), "call")));
        }

        let has_fleet = deployment.workloads.iter().any(Workload::is_kubernetes);
        let bare = Vec::from_iter(
            parts.services.names().zip(&joined.workloads).filter(|(_, all)| all.is_empty()).map(|(name, _)| name),
        );
        let unmatched = |kind: &str, name: &str, like: Option<&str>| Unmatched {
            kind: kind.to_owned(),
            name: name.to_owned(),
            like: like.map(Into::into),
        };
        self.unmatched.extend(bare.iter().filter(|_| has_fleet).map(|name| unmatched("service", name, None)));
        let is_client = |workload: &Workload| {
            traces.is_some_and(|all| {
                workload
                    .names
                    .iter()
                    .any(|(_, name)| all.services.get(name).is_some_and(|seen| seen.role == Role::Client))
            })
        };
        for workload in joined
            .left_over(deployment)
            .map(|index| &deployment.workloads[index])
            .filter(|workload| !is_client(workload))
        {
            self.unmatched.push(unmatched("workload", workload.name(), nearest(workload.name(), bare.iter().copied())));
        }
        for (policy, _) in deployment.policies.iter().zip(&joined.governed).filter(|(_, calls)| calls.is_empty()) {
            let name = policy
                .address
                .as_ref()
                .map_or(policy.name().to_owned(), |address| format!("{} (for {address})", policy.name()));
            self.unmatched.push(unmatched("policy", &name, None));
        }
        for program in self.services.iter_mut().filter(|_| traces.is_some()) {
            *program = Program::new(
                &program.name,
                &parts.services.get_index_of(&program.name).map(workloads).unwrap_or_default(),
            );
        }
        for caller in Caller::all(parts).filter(|_| traces.is_none()) {
            self.calls.extend(caller.service().map(|from| Dependency {
                from: parts.services.name(from).to_owned(),
                to: caller.call(parts).to.clone(),
                count: caller.call(parts).count,
                parallel: false,
                optional: false,
                awaited: true,
                attempts_seen: None,
            }));
        }
    }

    /// The answer in a sentence.
    pub fn headline(&self) -> String {
        let all = self.policies.len();
        let warned = self.policies.iter().filter(|policy| !policy.warnings.is_empty()).count();
        let policies = match &self.policies[..] {
            [only] if !self.is_system() => return only.summary(),
            _ if !self.is_system() => return format!("{all} policies, {warned} of them with warnings."),
            [] => String::new(),
            [_] => " and 1 policy".to_owned(),
            _ => format!(" and {all} policies"),
        };
        let calls = counted(self.calls.len() + self.inferred_calls.len(), "call");
        let (services, from) = match self.traces {
            Some(traces) => (counted(self.services.len(), "service"), format!(", from {}", counted(traces, "trace"))),
            None => (counted(self.services.len(), "workload"), String::new()),
        };
        let rest = if self.unmatched.is_empty() {
            String::new()
        } else {
            format!(" {} matched nothing.", counted(self.unmatched.len(), "name"))
        };
        format!("{services} with {calls}{policies}{from}.{rest}")
    }

    /// Whether the files show a whole system. If not, a [`Draft`](super::Draft) makes a model of their policies.
    pub fn is_system(&self) -> bool {
        self.text.is_some()
    }

    /// The model's text: JSON if its file is, and else RON.
    pub fn model_text(&self) -> Result<&str, Error> {
        let text = self.text.as_ref().ok_or_else(|| Error::model("these files have no traces and no workloads"))?;
        text.as_deref().map_err(Clone::clone)
    }

    /// A file to save beside the model, with its text. By it the next import tells the user's edits from its own, and
    /// without it that import keeps every value.
    pub fn record(&self) -> Option<(&Path, &str)> {
        self.record.as_ref().map(|(file, text)| (file.as_path(), text.as_str()))
    }
}
