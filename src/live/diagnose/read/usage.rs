//! Asks a Prometheus how many instances a service has, and what CPU they use.

use super::Post;
use crate::{
    Error, ErrorKind,
    live::diagnose::{Diagnose, promql},
    read::prometheus::{self, Points},
};

/// What Kubernetes adds to the name of a Deployment's, a DaemonSet's or a StatefulSet's pod.
const POD_ENDING: &str = "-(([bcdfghj-np-tv-xz24-9]{6,10}-)?[bcdfghj-np-tv-xz24-9]{5}|[0-9]+)";
/// In seconds. A rate needs a few scrapes, at Prometheus's default of one a minute.
const SHORTEST_WINDOW: i64 = 180;

/// That of one service in one namespace and cluster, over time.
pub(in crate::live::diagnose) struct Usage {
    pub cores: Points,
    pub instances: Points,
    /// A process's own counter leaves out the other workers of its instance.
    pub has_every_process: bool,
}

/// From cAdvisor or else from the processes themselves. Times are in seconds.
pub(in crate::live::diagnose) fn usage(
    options: &Diagnose,
    post: &Post<'_>,
    service: &str,
    [start, end]: [i64; 2],
    step: i64,
) -> Result<Vec<Usage>, Error> {
    let step = step.max(1);
    let ask = |query: String| {
        let times = [("start", end - (end - start) / step * step), ("end", end), ("step", step)];
        let mut form = Vec::from(times.map(|(key, time)| (key, time.to_string())));
        form.push(("query", query));
        let text = post("query_range", &form).map_err(|why| Error::new(ErrorKind::Io, why))?;
        Ok::<_, Error>(prometheus::answer(&text)?.series)
    };
    let aliases = options.aliases.iter().filter(|(_, meant)| meant == service).map(|(alias, _)| alias.as_str());
    let names = promql::any_of(aliases.chain([service]));
    let containers = format!(
        r#"container_cpu_usage_seconds_total{{pod=~{}, container!~"|POD|istio-proxy|linkerd-proxy", {}}}"#,
        promql::string(&format!("({names}){POD_ENDING}")),
        options.only
    );
    let processes =
        format!("process_cpu_seconds_total{{job=~{}, {}}}", promql::string(&format!("(.*/)?({names})")), options.only);
    for (series, instance, has_every_process) in [(containers, "pod", true), (processes, "instance", false)] {
        let cores = ask(format!("sum by (cluster, namespace) (rate({series}[{}s]))", step.max(SHORTEST_WINDOW)))?;
        if cores.is_empty() {
            continue;
        }
        let instances =
            ask(format!("count by (cluster, namespace) (count by (cluster, namespace, {instance}) ({series}))"))?;
        let usage = |(labels, cores)| {
            let counted = instances.iter().find(|(others, _)| *others == labels);
            Usage { cores, instances: counted.map(|(_, points)| points.clone()).unwrap_or_default(), has_every_process }
        };
        return Ok(cores.into_iter().map(usage).collect());
    }
    Ok(Vec::new())
}
