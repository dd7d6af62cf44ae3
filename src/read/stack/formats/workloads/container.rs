//! The container that serves a pod's requests: its CPU and its probes.

use crate::{
    Cores, Error,
    base::error::quoted,
    read::stack::{
        Workload,
        formats::{fields::OTHER, tree::Node},
    },
};

const SIDECARS: [&str; 6] =
    ["istio-proxy", "linkerd-proxy", "envoy", "cloud-sql-proxy", "cloudsql-proxy", "vault-agent"];

/// Each probe's key, and then its fields in the model and in the file.
macro_rules! probes {
    ($($probe:literal),*) => {
        [$((concat!($probe, "Probe"), concat!($probe, ".own_worker"), [
            (concat!($probe, ".every"), concat!($probe, "Probe.periodSeconds"), 10, "s"),
            (concat!($probe, ".timeout"), concat!($probe, "Probe.timeoutSeconds"), 1, "s"),
            (concat!($probe, ".failures"), concat!($probe, "Probe.failureThreshold"), 3, ""),
        ])),*]
    };
}

/// The one that `kubectl` would take, or else the first that is no sidecar.
pub(super) fn main(pod: &Node) -> Node {
    let all = pod.get("spec.containers");
    let chosen = pod.get("metadata.annotations").key("kubectl.kubernetes.io/default-container");
    let named = all.items().iter().find(|container| chosen.is_there() && container.get("name").text() == chosen.text());
    let first_of_its_own =
        || all.items().iter().find(|container| !SIDECARS.contains(&&*container.word("name").unwrap_or_default()));
    named.or_else(first_of_its_own).cloned().unwrap_or(all.first())
}

pub(super) fn cores(workload: &mut Workload, node: &Node) -> Result<Option<Cores>, Error> {
    let parsed = |text: String| {
        text.parse::<Cores>().map_err(|_| node.error(format!("{} is not an amount of CPU", quoted(&text))))
    };
    Ok(workload.notes.text(node, OTHER)?.map(parsed).transpose()?.filter(|cores| cores.get() > 0.0))
}

/// `usual` has the defaults of its namespace. Returns the CPU that it requests.
pub(super) fn read(workload: &mut Workload, main: &Node, pod: &Node, usual: &Node) -> Result<Option<Cores>, Error> {
    let own_limit = main.get("resources.limits.cpu");
    let limits = usual.get("default.cpu");
    let limit = if limits.is_there() { own_limit.clone().or(limits) } else { own_limit.clone() };
    if let Some(cores) = cores(workload, &limit)? {
        workload.set("slowdown.cores", cores.get(), "resources.limits.cpu", &limit);
        workload.values.push(("slowdown.quota_period", "100ms".to_owned()));
    }
    let request = main.get("resources.requests.cpu").or(own_limit).or(usual.get("defaultRequest.cpu")).or(limit);
    let request = cores(workload, &request)?;
    for other in
        pod.get("spec.containers").items().iter().filter(|container| container.identity() != main.identity()).take(10)
    {
        let name = other.word("name").unwrap_or_default();
        let notes = &mut workload.notes;
        notes.name_if_there(&format!("the CPU limit of the container {name}"), &other.get("resources.limits.cpu"));
        notes.name_if_there(
            &format!("the probes of the container {name}"),
            &other.get("livenessProbe").or(other.get("readinessProbe")),
        );
    }
    for (probe, own_worker, fields) in
        probes!("liveness", "readiness").into_iter().filter(|(key, ..)| !main.get(key).entries().is_empty())
    {
        for (field, key, usual, unit) in fields {
            // Kubernetes takes a zero for no value.
            let value = workload.notes.count(&main.get(key), OTHER)?.filter(|&value| value > 0);
            workload.set(field, format!("{}{unit}", value.unwrap_or(usual)), key, &main.get(key));
        }
        // The kernel accepts a connection, however busy the program is.
        if main.get(probe).has("tcpSocket") {
            workload.values.push((own_worker, "true".to_owned()));
        }
        let successes = main.get(probe).get("successThreshold");
        if successes.text().is_some_and(|text| text != "1") {
            workload.notes.name_if_there("successThreshold", &successes);
        }
    }
    if main.has("livenessProbe") {
        workload.values.push(("restart_backoff.base", "10s".to_owned()));
    }
    for key in ["readinessProbe.initialDelaySeconds", "startupProbe.initialDelaySeconds"] {
        // No start is quicker than this, and the model's own ten seconds are nearer the truth below that.
        let delay = workload
            .notes
            .count(&main.get(key), OTHER)?
            .filter(|&seconds| seconds > 10 && workload.value("startup").is_none());
        if let Some(delay) = delay {
            workload.set("startup", format!("{delay}s"), key, &main.get(key));
        }
    }
    Ok(request)
}
