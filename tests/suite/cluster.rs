//! The rules of Kubernetes, of meshes, of Spring and of proxies that are easily misread. Each is from that system's own
//! documentation or source.

use tipover::{Error, Files, Model};

use crate::{
    common::policies,
    sources::{AUTOSCALER, deployment},
    traces::assert_has,
};

fn joined(manifests: &str) -> Result<Model, Error> {
    let workers = if manifests.contains("tomcat") { "" } else { "workers: 8," };
    let model = format!(
        r#"(sources: ["a.yaml"], clients: {{"web": (load: Poisson("10/s"), call: (to: "api"))}},
        services: {{"api": ({workers} work: Fixed("5ms"), calls: [(to: "db")]), "db": (workers: 8, work: Fixed("5ms"))}})"#
    );
    Model::from_text(&model, &Files::in_memory([("a.yaml", manifests)]))
}

fn api(container: &str) -> String {
    deployment("api", "api", 2, container)
}

const REQUESTING: &str = "resources: {requests: {cpu: 500m}}";

fn with_sidecar(sidecar: &str) -> String {
    api(REQUESTING).replace("\n---", &format!("\n      - {{name: proxy, {sidecar}}}\n---"))
}

#[test]
fn an_autoscaler_measures_the_whole_pod_or_the_container_that_it_names() -> Result<(), Error> {
    let of_container = |name: &str| {
        let metric = format!(
            "metrics: [{{containerResource: {{name: cpu, container: {name}, target: {{averageUtilization: 60}}}}}}]"
        );
        AUTOSCALER.replace("targetCPUUtilizationPercentage: 60", &metric)
    };
    let keda = "apiVersion: keda.sh/v1alpha1\nkind: ScaledObject\nmetadata: {name: k}\nspec: {scaleTargetRef: {name: api}, \
        maxReplicaCount: 9, triggers: [{type: cpu, metricType: Utilization, metadata: {value: '70'}}]}\n";
    let slow = api(&format!(
        "{REQUESTING}, startupProbe: {{initialDelaySeconds: 200}}, readinessProbe: {{initialDelaySeconds: 15}}"
    ));
    let cases = [
        (with_sidecar("image: a") + AUTOSCALER, "api.autoscale=none"),
        (with_sidecar("resources: {limits: {cpu: 250m}}") + AUTOSCALER, "api.autoscale.cpu_request=0.75"),
        (with_sidecar("image: a") + &of_container("main"), "api.autoscale.cpu_request=0.5"),
        (with_sidecar(REQUESTING) + &of_container("proxy"), "api.autoscale=none"),
        (api(REQUESTING).replace("replicas: 2", "replicas: 0") + AUTOSCALER, "api.autoscale=none"),
        (api(REQUESTING) + keda, "api.autoscale.target=70% | api.autoscale.max=9"),
        (slow + AUTOSCALER, "api.startup=200s | api.autoscale.delay=200s"),
    ];
    for (manifests, expected) in cases {
        assert_has(&joined(&manifests)?, expected);
    }
    Ok(())
}

#[test]
fn limits_come_from_the_container_the_pod_or_the_namespace() -> Result<(), Error> {
    let range = "apiVersion: v1\nkind: LimitRange\nmetadata: {name: r}\nspec: {limits: [{type: Container, max: {cpu: 300m, memory: 1Gi}}]}\n";
    let of_pod = api("resources: {limits: {cpu: 2}}")
        .replace("      containers:", "      resources: {limits: {cpu: 400m}}\n      containers:");
    let rollout = "apiVersion: argoproj.io/v1alpha1\nkind: Rollout\nmetadata: {name: other}\nspec: {replicas: 5, workloadRef: {kind: Deployment, name: api}}\n";
    assert_has(&joined(&(api("image: a") + range))?, "api.slowdown.cores=0.3 | api.memory.limit=1GiB");
    assert_has(&joined(&of_pod)?, "api.slowdown.cores=0.4");
    assert_has(
        &joined(&(of_pod.replace("replicas: 2", "replicas: 0") + rollout))?,
        "api.instances=5 | api.slowdown.cores=0.4",
    );
    Ok(())
}

#[test]
fn in_ambient_mode_a_route_acts_only_where_the_callee_has_a_waypoint() -> Result<(), Error> {
    let pods = (api("image: a") + &deployment("db", "db", 1, "image: a"))
        .replace("metadata: {name: ", "metadata: {namespace: shop, name: ");
    let route = "apiVersion: networking.istio.io/v1\nkind: VirtualService\nmetadata: {name: db}\nspec: {hosts: [db], http: [{route: \
        [{destination: {host: db}}], retries: {attempts: 3, retryOn: 5xx}}]}\n---\n";
    for (label, expected) in
        [("istio.io/use-waypoint: w", "api.calls.db.retry.attempts=4"), ("a: b", "api.calls.db.retry=none")]
    {
        let namespace = format!(
            "apiVersion: v1\nkind: Namespace\nmetadata: {{name: shop, labels: {{istio.io/dataplane-mode: ambient, {label}}}}}\n"
        );
        assert_has(&joined(&format!("{pods}{route}{namespace}"))?, expected);
    }
    Ok(())
}

#[test]
fn brackets_that_kubectl_takes_are_read_however_they_are_indented() -> Result<(), Error> {
    let container = "- name: main\n        args: [\n      \"a]\", # ]\n        {b: c}\n        ]\n        note: |\n          d: [\n        \
        resources: {limits: {\n          cpu: 300m\n        }}";
    assert_has(&joined(&api("A").replace("- {name: main, A}", container))?, "api.instances=2 | api.slowdown.cores=0.3");
    Ok(())
}

#[test]
fn what_a_container_is_given_wins_over_springs_files() -> Result<(), Error> {
    let files = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  application.properties: |\n    spring.application.name=api\n    \
        server.tomcat.threads.max=${THREADS:50}\n    server.tomcat.accept-count=1\n  application-small.properties: |\n    \
        server.tomcat.threads.max=3\n  application-large.properties: |\n    server.tomcat.threads.max=900\n";
    let variable = |name: &str, value: &str| format!("env: [{{name: {name}, value: '{value}'}}]");
    let cases = [
        ("image: a".to_owned(), 50),
        (variable("SPRING_PROFILES_ACTIVE", "small"), 3),
        (variable("THREADS", "4"), 4),
        (variable("JAVA_TOOL_OPTIONS", "-Xmx1g -Dserver.tomcat.threads.max=5"), 5),
        (variable("SPRING_APPLICATION_JSON", r#"{"server": {"tomcat.threads.max": 6}}"#), 6),
        (variable("SERVER_TOMCAT_THREADS_MAX", "99") + ", args: [--server.tomcat.threads.max=7]", 7),
    ];
    for (container, workers) in cases {
        assert_has(&joined(&(api(&container) + files))?, &format!("api.workers={workers}"));
    }
    let in_a_pod = "accept-count=1\n    #---\n    spring.config.activate.on-cloud-platform=kubernetes\n    server.tomcat.threads.max=8";
    assert_has(&joined(&(api("image: a") + &files.replace("accept-count=1", in_a_pod)))?, "api.workers=8");
    Ok(())
}

#[test]
fn attempts_are_counted_as_each_proxy_counts_them() -> Result<(), Error> {
    let haproxy = |action: &str| {
        format!("backend a\n  mode http\n  retries 2\n  retry-on 503\n  http-request {action}\n  server s a:80\n")
    };
    let cases = [
        ("application.yaml", "spring.cloud.gateway.mvc.routes: [{id: a, uri: 'http://a', filters: [Retry=4]}]\n".to_owned(), Some(4)),
        ("a.cfg", haproxy("set-retries 6"), Some(7)),
        ("a.cfg", haproxy("set-retries 0 if METH_POST"), Some(3)),
        ("a.cfg", haproxy("set-retries var(txn.n)"), None),
        ("a.conf", "upstream u { server a; server b; }\nserver { location / { proxy_pass http://u; proxy_next_upstream Off; } }".to_owned(), Some(1)),
    ];
    for (file, text, attempts) in cases {
        assert_eq!(policies(&[(file, &text)])?[0].attempts(), attempts, "{text}");
    }
    let pooler = policies(&[("a.ini", "[databases]\nshop = host = db password = 'pool_size=9 x' pool_size = 3\n")])?;
    assert!(pooler[0].summary().contains("a pool of 3 "), "{}", pooler[0].summary());
    Ok(())
}

#[test]
fn envoys_adaptive_limit_and_follys_codel_are_read() -> Result<(), Error> {
    let envoy = "route_config: {virtual_hosts: [{name: v, routes: [{match: {prefix: /}, route: {cluster: db}}]}]}\nhttp_filters:\n- typed_config:\n    \
        gradient_controller_config:\n      concurrency_limit_params: {concurrency_update_interval: 0.2s, max_concurrency_limit: 80}\n      \
        min_rtt_calc_params: {interval: 30s, min_concurrency: 6}\n      sample_aggregate_percentile: {value: 90}\n";
    assert_has(
        &joined(envoy)?,
        "db.admission.adaptive.every=200ms | db.admission.adaptive.most=80 | db.admission.adaptive.fewest=6 |
        db.admission.adaptive.measure_every=30s | db.admission.adaptive.percentile=90%",
    );
    let thrift = api("args: [--codel_enabled, --codel_target_delay=20]");
    assert_has(&joined(&thrift)?, "api.queue.codel.target=20ms | api.queue.codel.interval=100ms");
    Ok(())
}
