//! A HorizontalPodAutoscaler of any version, or KEDA's ScaledObject.

use super::container::cores;
use crate::{
    Cores, Error,
    read::stack::{
        Workload,
        formats::{fields::OTHER, kubernetes::Name, tree::Node},
    },
};

/// One that the model cannot follow leaves the workload at its fewest instances, which errs towards failure.
pub(super) fn read(workload: &mut Workload, all: &[&Node], request: Option<Cores>) -> Result<(), Error> {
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

    let metrics = spec.get("metrics");
    let of_cpu = |metric: &Node| {
        Some(metric.get("resource").or(metric.get("containerResource")))
            .filter(|resource| resource.word("name").as_deref() == Some("cpu"))
    };
    let cpu = metrics.items().iter().find_map(of_cpu);
    let metric = cpu.clone().unwrap_or_default();
    let amount = cores(workload, &metric.get("target.averageValue").or(metric.get("targetAverageValue")))?;
    let share = metric
        .get("target.averageUtilization")
        .or(metric.get("targetAverageUtilization"))
        .or(spec.get("targetCPUUtilizationPercentage"));
    let up = spec.get("behavior.scaleUp");
    let notes = &mut workload.notes;
    let is_stale = |scaler: &&&Node| scaler.identity() != object.identity() && Name::of(scaler) != Name::of(object);
    let idle = match (all.iter().copied().find(is_stale), amount.or(request)) {
        (Some(other), _) => format!("a second autoscaler ({}), with which neither acts", notes.place(other)),
        _ if is_keda || cpu.is_none() && !metrics.items().is_empty() => "scaling by anything but CPU".to_owned(),
        _ if up.word("selectPolicy").as_deref() == Some("Disabled") => "an autoscaler that never scales up".to_owned(),
        (_, None) => "scaling by CPU, which does nothing without a CPU request".to_owned(),
        (None, Some(request)) => {
            let percent = notes.count(&share, OTHER)?.unwrap_or(if amount.is_some() { 100 } else { 80 }).max(1);
            if metrics.items().len() > 1 {
                notes.name_if_there("its autoscaler's metrics other than CPU", &metrics);
            }
            workload.set("autoscale.max", most, max, &spec.get(max));
            workload.set("autoscale.target", format!("{percent}%"), "averageUtilization", &share);
            workload.values.extend([
                ("autoscale.cpu_request", request.get().to_string()),
                ("autoscale.counts_unready", "true".to_owned()),
            ]);
            return behaviour(workload, &spec.get("behavior"));
        }
    };
    let place = notes.place(object);
    notes.leave_out(format!("{idle} ({place}); it stays at {fewest}"));
    Ok(())
}

/// The seconds between two decisions of Kubernetes' controller.
const SYNC_PERIOD: f64 = 15.0;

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
    workload.values.extend(wait.map(|wait| ("autoscale.delay", format!("{}s", 60 + wait))));
    Ok(())
}
