//! The container that serves a pod's requests: its limits and its probes.

use crate::{
    Bytes, Cores, Error,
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

/// The CPU that a container requests, with the defaults of its namespace, which `usual` has.
pub(super) fn request(container: &Node, usual: &Node) -> Node {
    let written = container.get("resources.requests.cpu").or(container.get("resources.limits.cpu"));
    [written, usual.get("defaultRequest.cpu"), usual_limit(usual, "cpu"), usual.get("min.cpu")]
        .into_iter()
        .fold(Node::default(), Node::or)
}

/// A LimitRange's `max` is its default too, unless it has another.
fn usual_limit(usual: &Node, resource: &str) -> Node {
    usual.get("default").key(resource).or(usual.get("max").key(resource))
}

/// Those that run beside each other for the pod's whole life.
pub(super) fn all(pod: &Node) -> Vec<Node> {
    let initial = pod.get("spec.initContainers");
    let sidecars =
        initial.items().iter().filter(|container| container.word("restartPolicy").as_deref() == Some("Always"));
    pod.get("spec.containers").items().iter().chain(sidecars).cloned().collect()
}

/// The container's limits on CPU and memory, or the whole pod's if those are lower.
fn limits(workload: &mut Workload, main: &Node, pod: &Node, usual: &Node) -> Result<(), Error> {
    let both = |resource: &str| {
        [
            main.get("resources.limits").key(resource).or(usual_limit(usual, resource)),
            pod.get("spec.resources.limits").key(resource),
        ]
    };
    let mut of_cpu = Vec::new();
    for limit in both("cpu") {
        of_cpu.extend(cores(workload, &limit)?.map(|cores| (cores.get(), limit)));
    }
    if let Some((cores, limit)) = of_cpu.into_iter().min_by(|(a, _), (b, _)| a.total_cmp(b)) {
        workload.set("slowdown.cores", cores, "resources.limits.cpu", &limit);
        workload.values.push(("slowdown.quota_period", "100ms".to_owned()));
    }
    let bytes = |limit: Node| Some((limit.text()?.parse::<Bytes>().ok().filter(|bytes| bytes.get() > 0)?, limit));
    if let Some((bytes, limit)) = both("memory").into_iter().filter_map(bytes).min_by_key(|(bytes, _)| *bytes) {
        workload.set("memory.limit", bytes, "resources.limits.memory", &limit);
    }
    Ok(())
}

/// `usual` has the defaults of its namespace.
pub(super) fn read(workload: &mut Workload, main: &Node, pod: &Node, usual: &Node) -> Result<(), Error> {
    limits(workload, main, pod, usual)?;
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
    if main.has("livenessProbe") || workload.value("memory.limit").is_some() {
        workload.values.push(("restart_backoff.base", "10s".to_owned()));
    }
    // Both count from the container's start, and it is not ready before both have passed.
    let mut delays = Vec::new();
    for key in ["readinessProbe.initialDelaySeconds", "startupProbe.initialDelaySeconds"] {
        delays.extend(workload.notes.count(&main.get(key), OTHER)?.map(|seconds| (seconds, key)));
    }
    // The model's own ten seconds are nearer the truth below that.
    if let Some((delay, key)) = delays.into_iter().max().filter(|&(seconds, _)| seconds > 10) {
        workload.set("startup", format!("{delay}s"), key, &main.get(key));
    }
    Ok(())
}
