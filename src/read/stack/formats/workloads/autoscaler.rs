//! A HorizontalPodAutoscaler of any version, or KEDA's ScaledObject.

use std::rc::Rc;

use super::container::{self, cores};
use crate::{
    Cores, Error, Seconds,
    read::stack::{
        Workload,
        formats::{fields::OTHER, kubernetes::Name, tree::Node},
    },
};

/// The pod that is scaled.
pub(super) struct Pod<'a> {
    pub template: &'a Node,
    /// The container that serves its requests, and the defaults of its namespace.
    pub main: &'a Node,
    pub usual: &'a Node,
}

/// What an autoscaler wants of the CPU.
#[derive(Default)]
struct CpuTarget {
    percent: Node,
    amount: Node,
    /// If it looks at only one.
    container: Option<Rc<str>>,
}

impl CpuTarget {
    /// `None` if it scales by other things alone.
    fn of(spec: &Node, is_keda: bool) -> Option<Self> {
        if is_keda {
            let triggers = spec.get("triggers");
            let trigger = triggers.items().iter().find(|trigger| trigger.word("type").as_deref() == Some("cpu"))?;
            let value = trigger.get("metadata.value");
            let is_amount =
                trigger.word("metricType").or(trigger.word("metadata.type")).as_deref() == Some("AverageValue");
            let usual = Self { container: trigger.word("metadata.containerName"), ..Self::default() };
            return Some(if is_amount { Self { amount: value, ..usual } } else { Self { percent: value, ..usual } });
        }
        let metrics = spec.get("metrics");
        if metrics.items().is_empty() {
            return Some(Self { percent: spec.get("targetCPUUtilizationPercentage"), ..Self::default() });
        }
        let mut resources =
            metrics.items().iter().map(|metric| metric.get("resource").or(metric.get("containerResource")));
        let cpu = resources.find(|resource| resource.word("name").as_deref() == Some("cpu"))?;
        Some(Self {
            percent: cpu.get("target.averageUtilization").or(cpu.get("targetAverageUtilization")),
            amount: cpu.get("target.averageValue").or(cpu.get("targetAverageValue")),
            container: cpu.word("container"),
        })
    }

    /// The CPU that its percentage is of. `None` if a container that counts requests none.
    fn base(&self, workload: &mut Workload, pod: &Pod<'_>) -> Result<Option<Cores>, Error> {
        let of_pod = pod.template.get("spec.resources.requests.cpu");
        let requests = match self.container {
            _ if self.amount.is_there() => vec![self.amount.clone()],
            Some(_) => vec![container::request(pod.main, pod.usual)],
            None if of_pod.is_there() => vec![of_pod],
            None => container::all(pod.template).iter().map(|each| container::request(each, pod.usual)).collect(),
        };
        let mut all = Vec::new();
        for request in &requests {
            all.push(cores(workload, request)?.map(Cores::get));
        }
        Ok(all.into_iter().sum::<Option<f64>>().filter(|&sum| sum > 0.0).map(Cores::computed))
    }
}

/// One that the model cannot follow leaves the workload at its fewest instances, which errs towards failure.
pub(super) fn read(workload: &mut Workload, all: &[&Node], pod: &Pod<'_>) -> Result<(), Error> {
    // KEDA makes an autoscaler of its own, which `kubectl get` shows beside its object.
    let all: Vec<_> =
        all.iter().filter(|scaler| all.len() == 1 || !Name::of(scaler).name.starts_with("keda-hpa-")).collect();
    let Some(object) = all.iter().find(|scaler| *Name::of(scaler).name == *workload.name()).or(all.first()) else {
        return Ok(());
    };
    object.unambiguous()?;
    let spec = object.get("spec");
    let is_keda = object.word("kind").as_deref() == Some("ScaledObject");
    let [min, max] = if is_keda { ["minReplicaCount", "maxReplicaCount"] } else { ["minReplicas", "maxReplicas"] };
    let fewest = workload.notes.count(&spec.get(min), OTHER)?.unwrap_or(1).max(1);
    let most = workload.notes.count(&spec.get(max), OTHER)?.or(is_keda.then_some(100));
    let most = most
        .filter(|&most| most >= fewest)
        .ok_or_else(|| spec.get(max).error(format!("{max} is missing, or below {min}")))?;
    workload.scaled = Some([fewest, most]);
    workload.set("instances", fewest, min, &spec.get(min));

    let metrics = spec.get(if is_keda { "triggers" } else { "metrics" });
    let target = CpuTarget::of(&spec, is_keda);
    let base = target.as_ref().map(|target| target.base(workload, pod)).transpose()?.flatten();
    let rules = spec.get("behavior").or(spec.get("advanced.horizontalPodAutoscalerConfig.behavior"));
    let up = rules.get("scaleUp");
    let notes = &mut workload.notes;
    let is_stale = |scaler: &&&Node| scaler.identity() != object.identity() && Name::of(scaler) != Name::of(object);
    let idle = match (all.iter().copied().find(is_stale), target, base) {
        (Some(other), ..) => format!("a second autoscaler ({}), with which neither acts", notes.place(other)),
        (_, None, _) => "scaling by anything but CPU".to_owned(),
        _ if up.word("selectPolicy").as_deref() == Some("Disabled") => "an autoscaler that never scales up".to_owned(),
        (_, Some(CpuTarget { container: Some(name), .. }), _) if Some(&name) != pod.main.word("name").as_ref() => {
            format!("scaling by the CPU of the container {name}")
        }
        (.., None) => "scaling by CPU, which does nothing unless each container has a CPU request".to_owned(),
        (None, Some(CpuTarget { percent: share, amount, .. }), Some(request)) => {
            let percent = notes.count(&share, OTHER)?.unwrap_or(if amount.is_there() { 100 } else { 80 }).max(1);
            if metrics.items().len() > 1 {
                notes.name_if_there("its autoscaler's metrics other than CPU", &metrics);
            }
            workload.set("autoscale.max", most, max, &spec.get(max));
            workload.set("autoscale.target", format!("{percent}%"), "averageUtilization", &share);
            workload.values.extend([
                ("autoscale.cpu_request", request.get().to_string()),
                ("autoscale.counts_unready", "true".to_owned()),
            ]);
            return behaviour(workload, &rules);
        }
    };
    let place = notes.place(object);
    notes.leave_out(format!("{idle} ({place}); it stays at {fewest}"));
    Ok(())
}

/// The seconds between two decisions of Kubernetes' controller.
const SYNC_PERIOD: f64 = 15.0;

/// The seconds until a new pod serves, unless its probes make it longer.
const USUAL_DELAY: f64 = 60.0;

/// How much may be added in `period` seconds: so many pods, or else so many percent.
struct ScalingPolicy {
    counts_pods: bool,
    amount: f64,
    period: f64,
}

fn behaviour(workload: &mut Workload, block: &Node) -> Result<(), Error> {
    let up = block.get("scaleUp");
    let down = block.get("scaleDown.stabilizationWindowSeconds");
    if let Some(seconds) = workload.notes.count(&down, OTHER)? {
        workload.set("autoscale.cool_down", format!("{seconds}s"), "scaleDown.stabilizationWindowSeconds", &down);
    }
    let notes = &mut workload.notes;
    notes.cannot_model(block, "scaleDown.policies scaleUp.tolerance scaleDown.tolerance");
    let mut policies = Vec::new();
    for policy in up.get("policies").items().iter().take(10) {
        let period = notes.number(&policy.get("periodSeconds"), OTHER)?.unwrap_or(SYNC_PERIOD).max(SYNC_PERIOD);
        let amount = notes.number(&policy.get("value"), OTHER)?.unwrap_or(1.0);
        policies.push(ScalingPolicy { counts_pods: policy.word("type").as_deref() == Some("Pods"), amount, period });
    }
    if up.word("selectPolicy").as_deref() == Some("Min") && policies.len() > 1 {
        notes.name_if_there("selectPolicy: Min; the first policy is used", &up.get("selectPolicy"));
        policies.truncate(1);
    }
    // The model decides once in the longest of their periods, and adds what each policy allows in that time.
    let every = policies.iter().map(|policy| policy.period).fold(SYNC_PERIOD, f64::max);
    let most = |counts_pods: bool| {
        let of_this_type = policies.iter().filter(|policy| policy.counts_pods == counts_pods);
        of_this_type.map(|policy| policy.amount * every / policy.period).fold(0.0, f64::max)
    };
    let (pods, percent) = if policies.is_empty() { (4.0, 100.0) } else { (most(true).floor(), most(false)) };
    let wait = notes.count(&up.get("stabilizationWindowSeconds"), OTHER)?.filter(|&seconds| seconds > 0);
    workload.values.extend([
        ("autoscale.every", format!("{every}s")),
        ("autoscale.scale_up.instances", if percent == 0.0 { pods.max(1.0) } else { pods }.to_string()),
        ("autoscale.scale_up.share", format!("{percent}%")),
    ]);
    let startup = workload.value("startup").and_then(|time| time.parse().ok()).map_or(0.0, Seconds::as_secs);
    let delay = startup.max(USUAL_DELAY) + wait.unwrap_or(0) as f64;
    if delay > USUAL_DELAY {
        workload.values.push(("autoscale.delay", format!("{delay}s")));
    }
    Ok(())
}
