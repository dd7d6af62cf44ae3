//! The counters that proxies and libraries export, and which of them make each rate.
//!
//! A proxy does not see what its backend does after it has hung up, so `Completed` comes only from a server's own.

use super::recipe::{
    Family, Label,
    Matcher::{self, Is, IsNot},
    Naming, Recipe, Term,
};
use crate::live::diagnose::metrics::{
    Measure::{Answered, AnsweredWell, Attempts, Completed, Erred, Refused, Requests, Succeeded, Unclear},
    Proxy, Witness,
};

/// Any answer but a failure of the server's, or one to come back later.
const GOOD: &str = "2..|3..|400|401|402|403|404|405|406|407|409|41.|421|422";
/// A server that fails fast, refuses, or drops a request whose caller has left (499), has not done its work.
const NOT_SERVED: &str = "408|429|499|5..";
/// A server's own errors. 503 is a refusal.
const ERRORS: &str = "500|501|502|504|5xx";
/// gRPC's codes for the same, by number and in the two ways that they are spelled.
const GRPC_FAILURES: &str = "1|2|4|8|10|13|14|15|CANCELLED|UNKNOWN|DEADLINE_EXCEEDED|RESOURCE_EXHAUSTED|ABORTED|INTERNAL|\
    UNAVAILABLE|DATA_LOSS|Canceled|Unknown|DeadlineExceeded|ResourceExhausted|Aborted|Internal|Unavailable|DataLoss";
const GRPC_ERRORS: &str = "2|13|15|UNKNOWN|INTERNAL|DATA_LOSS|Unknown|Internal|DataLoss";
/// Probes and scrapes, which succeed while everything else fails.
const HOUSEKEEPING: &str = "metrics|/metrics|/metrics/|health|health/|healthz|/health|/health/.*|/healthz|/healthcheck|\
    /ready|/readyz|/livez|/ping|/actuator.*";

const HTTP_STATUS: Label = &["http_response_status_code", "http_status_code", "status_code", "status", "code"];
const GRPC_STATUS: Label =
    &["grpc_status", "grpc_code", "rpc_response_status_code", "rpc_status_code", "rpc_grpc_status_code"];
const ROUTE: Label = &["http_route", "http_target", "uri", "route", "handler", "path"];

const HTTP_GOOD: &[Matcher] = &[Is(HTTP_STATUS, GOOD)];
/// An answer can break off after its status. OpenTelemetry then names the error, which for a 4xx is the status again.
const OTEL_GOOD: &[Matcher] = &[Is(HTTP_STATUS, GOOD), Is(&["error_type"], "|4..")];
/// Micrometer names an exception for a 4xx too.
const MICROMETER_GOOD: &[Matcher] = &[
    Is(HTTP_STATUS, GOOD),
    IsNot(&["exception"], "ReadTimeout.*|Socket.*|Timeout.*|PrematureClose.*|ResourceAccess.*|IOException"),
];
/// Envoy's flags for a request that it could not route or authorise, and for an answer that was cut off.
const BAD_FLAGS: &str = "NR.*|NC.*|UAEX.*|UC.*|DC.*|UT.*|UR.*|LR.*|SI.*|UPE.*|UMSDR.*|DT.*";
const GRPC_GOOD: &[Matcher] = &[IsNot(GRPC_STATUS, GRPC_FAILURES)];
/// A call that ends without a status has the kind of its error instead.
const RPC_GOOD: &[Matcher] = &[IsNot(GRPC_STATUS, GRPC_FAILURES), Is(&["error_type"], "")];
const NOT_A_HEALTH_CHECK: &[Matcher] = &[IsNot(&["grpc_service", "rpc_service", "grpc_method"], "grpc.health.*")];

const UNNAMED: Naming = Naming { name: &[], namespace: &[] };
/// The process that exports a metric. Behind a collector, `job` is the collector's.
const EXPORTER: Naming = Naming {
    name: &["application", "service_name", "exported_job", "app", "service", "job"],
    namespace: &["service_namespace", "k8s_namespace_name", "exported_namespace", "namespace"],
};

/// A host with no namespace of its own is in its caller's.
const fn host(name: Label) -> Naming {
    Naming { name, namespace: EXPORTER.namespace }
}

const ISTIO_AT_THE_CALLER: Term = Term::of("istio_requests").among(&[Is(&["reporter"], "source|waypoint")]);
const ISTIO_AT_THE_SERVICE: Term = Term::of("istio_requests").among(&[Is(&["reporter"], "destination")]);
const ISTIO_GOOD: &[Matcher] = &[
    Is(&["response_code"], GOOD),
    IsNot(&["grpc_response_status"], GRPC_FAILURES),
    IsNot(&["response_flags"], BAD_FLAGS),
];

const ISTIO: Family = Family {
    name: "Istio",
    witness: Witness::Proxy(Proxy::Istio),
    service: Naming {
        name: &["destination_service_name", "destination_canonical_service", "destination_workload"],
        namespace: &["destination_service_namespace", "destination_workload_namespace"],
    },
    caller: Naming {
        name: &["source_canonical_service", "source_workload"],
        namespace: &["source_workload_namespace"],
    },
    scope: &[],
    recipes: &[
        Recipe(Requests, &[ISTIO_AT_THE_CALLER]),
        Recipe(Attempts, &[ISTIO_AT_THE_SERVICE]),
        Recipe(Succeeded, &[ISTIO_AT_THE_CALLER.with(ISTIO_GOOD)]),
        // This is all that there is of a caller with no sidecar.
        Recipe(AnsweredWell, &[ISTIO_AT_THE_SERVICE.with(ISTIO_GOOD)]),
    ],
};

/// `upstream_rq_total` rises only when a request gets a connection. These never did.
const ENVOY_OVERFLOW: Term = Term::of("envoy_cluster_upstream_rq_pending_overflow");
const ENVOY_NO_HOST: Term = Term::of("envoy_cluster_upstream_cx_none_healthy");
const ENVOY_NO_CONNECTION: Term = Term::of("envoy_cluster_upstream_rq_pending_failure_eject");
const ENVOY_GIVEN_UP: Term = Term::of("envoy_cluster_upstream_rq_cancelled");
const ENVOY_SENT: Term = Term::of("envoy_cluster_upstream_rq_total");
const ENVOY_RETRIES: Term = Term::of("envoy_cluster_upstream_rq_retry");
const ENVOY_CODE: Label = &["envoy_response_code", "response_code"];
const ENVOY_CLASS: Label = &["envoy_response_code_class", "response_code_class"];
const ENVOY_BY_CODE: Term = Term::of("envoy_cluster_upstream_rq").among(&[Is(ENVOY_CODE, "...")]);
const ENVOY_BY_CLASS: Term = Term::of("envoy_cluster_upstream_rq_xx");
/// Istio's sidecars name the same counter so.
const ENVOY_BY_CLASS_IN_ISTIO: Term = Term::of("envoy_cluster_upstream_rq").among(&[Is(ENVOY_CLASS, ".xx")]);
const ENVOY_GOOD_CLASS: &[Matcher] = &[Is(ENVOY_CLASS, "2.*|3.*|4.*")];
const ENVOY_4XX: &[Matcher] = &[Is(ENVOY_CLASS, "4.*")];
const ENVOY_CLUSTER: Label = &["envoy_cluster_name", "cluster_name"];

const ENVOY: Family = Family {
    name: "Envoy",
    witness: Witness::Proxy(Proxy::Envoy),
    service: Naming { name: ENVOY_CLUSTER, namespace: &[] },
    caller: UNNAMED,
    // Not its traffic to its own control plane, or to its own application.
    scope: &[IsNot(ENVOY_CLUSTER, "xds-grpc|sds-grpc|prometheus_stats|agent|zipkin|inbound..*")],
    recipes: &[
        Recipe(
            Requests,
            &[
                ENVOY_SENT,
                ENVOY_OVERFLOW,
                ENVOY_NO_HOST,
                ENVOY_NO_CONNECTION,
                ENVOY_GIVEN_UP,
                ENVOY_RETRIES.subtracted(),
            ],
        ),
        Recipe(Attempts, &[ENVOY_SENT, ENVOY_OVERFLOW, ENVOY_NO_HOST, ENVOY_NO_CONNECTION, ENVOY_GIVEN_UP]),
        Recipe(Answered, &[ENVOY_BY_CODE]),
        Recipe(Answered, &[ENVOY_BY_CLASS]),
        Recipe(Answered, &[ENVOY_BY_CLASS_IN_ISTIO]),
        Recipe(Succeeded, &[ENVOY_BY_CODE.with(&[Is(ENVOY_CODE, GOOD)])]),
        Recipe(Succeeded, &[ENVOY_BY_CLASS.with(ENVOY_GOOD_CLASS)]),
        Recipe(Succeeded, &[ENVOY_BY_CLASS_IN_ISTIO.with(ENVOY_GOOD_CLASS)]),
        // With each code counted, no answer is unclear.
        Recipe(Unclear, &[ENVOY_BY_CODE.with(&[Is(ENVOY_CODE, "")])]),
        Recipe(Unclear, &[ENVOY_BY_CLASS.with(ENVOY_4XX)]),
        Recipe(Unclear, &[ENVOY_BY_CLASS_IN_ISTIO.with(ENVOY_4XX)]),
    ],
};

const HAPROXY_SESSIONS: Term = Term::of("haproxy_backend_sessions");
const HAPROXY_RESPONSES: Term = Term::of("haproxy_backend_http_responses");
/// With `abortonclose`, a caller who leaves is booked here, and as a 400.
const HAPROXY_ABORTS: Term = Term::of("haproxy_backend_client_aborts").subtracted();

const HAPROXY: Family = Family {
    name: "HAProxy",
    witness: Witness::Proxy(Proxy::Haproxy),
    service: Naming { name: &["proxy", "backend"], namespace: &[] },
    caller: UNNAMED,
    scope: &[],
    recipes: &[
        Recipe(Requests, &[HAPROXY_SESSIONS]),
        Recipe(Attempts, &[Term::of("haproxy_server_sessions")]),
        // Only where servers are not scraped: version 2.6 counts a retry of `retry-on` twice here.
        Recipe(
            Attempts,
            &[
                HAPROXY_SESSIONS,
                Term::of("haproxy_backend_retry_warnings"),
                Term::of("haproxy_backend_redispatch_warnings"),
            ],
        ),
        Recipe(Succeeded, &[HAPROXY_RESPONSES.with(&[Is(&["code"], "2xx|3xx|4xx")]), HAPROXY_ABORTS]),
        Recipe(Unclear, &[HAPROXY_RESPONSES.with(&[Is(&["code"], "4xx")]), HAPROXY_ABORTS]),
    ],
};

const LINKERD_CALLER: Naming = Naming { name: &["deployment"], namespace: &["namespace"] };
const OUTBOUND: &[Matcher] = &[Is(&["direction"], "outbound")];
/// Linkerd takes a 429 for a success.
const LINKERD_GOOD: &[Matcher] = &[Is(&["classification"], "success"), IsNot(&["status_code"], "408|429")];
const LINKERD_ROUTE_ANSWERS: Term = Term::of("outbound_http_route_request_statuses");

/// Before the routes' counters, since only this one sees gRPC's status inside a 200.
const LINKERD: Family = Family {
    name: "Linkerd",
    witness: Witness::Proxy(Proxy::Linkerd),
    service: Naming { name: &["dst_service", "dst_deployment"], namespace: &["dst_namespace"] },
    caller: LINKERD_CALLER,
    scope: OUTBOUND,
    recipes: &[Recipe(Attempts, &[Term::of("request")]), Recipe(Succeeded, &[Term::of("response").with(LINKERD_GOOD)])],
};

const LINKERD_ROUTES: Family = Family {
    service: Naming { name: &["parent_name"], namespace: &["parent_namespace"] },
    scope: &[],
    recipes: &[
        Recipe(Requests, &[LINKERD_ROUTE_ANSWERS]),
        Recipe(Attempts, &[LINKERD_ROUTE_ANSWERS, Term::of("outbound_http_route_retry_requests")]),
        Recipe(Succeeded, &[LINKERD_ROUTE_ANSWERS.with(&[Is(&["http_status"], GOOD), Is(&["error"], "")])]),
    ],
    ..LINKERD
};

const LINKERD_PROFILES: Family = Family {
    service: Naming { name: &["dst"], namespace: &[] },
    recipes: &[
        Recipe(Requests, &[Term::of("route_request")]),
        Recipe(Attempts, &[Term::of("route_actual_request")]),
        Recipe(Succeeded, &[Term::of("route_response").with(LINKERD_GOOD)]),
    ],
    ..LINKERD
};

const INGRESS_NGINX: Family = Family {
    name: "ingress-nginx",
    witness: Witness::Proxy(Proxy::IngressNginx),
    service: Naming { name: &["exported_service", "service"], namespace: &["exported_namespace", "namespace"] },
    caller: UNNAMED,
    scope: &[],
    recipes: &[
        Recipe(Requests, &[Term::of("nginx_ingress_controller_requests")]),
        Recipe(Succeeded, &[Term::of("nginx_ingress_controller_requests").with(HTTP_GOOD)]),
    ],
};

const GRPC_CLIENT: Family = Family {
    name: "gRPC",
    witness: Witness::Callers,
    service: host(&["grpc_target"]),
    caller: EXPORTER,
    scope: NOT_A_HEALTH_CHECK,
    recipes: &[
        Recipe(Requests, &[Term::of("grpc_client_call_duration_count")]),
        Recipe(Attempts, &[Term::of("grpc_client_attempt_started")]),
        Recipe(Succeeded, &[Term::of("grpc_client_call_duration_count").with(GRPC_GOOD)]),
    ],
};

const GO_GRPC_CLIENT: Family = Family {
    service: Naming { name: &["grpc_service"], namespace: &[] },
    recipes: &[
        Recipe(Requests, &[Term::of("grpc_client_started")]),
        Recipe(Succeeded, &[Term::of("grpc_client_handled").with(GRPC_GOOD)]),
    ],
    ..GRPC_CLIENT
};

const RPC_CALLS: Term = Term::like(&["rpc_client_call_duration_count", "rpc_client_duration_count"]);

/// A call that the application retries is counted again, so these are attempts.
const RPC_CLIENT: Family = Family {
    name: "OpenTelemetry",
    service: host(&["server_address", "net_peer_name"]),
    recipes: &[Recipe(Attempts, &[RPC_CALLS]), Recipe(Succeeded, &[RPC_CALLS.with(RPC_GOOD)])],
    ..GRPC_CLIENT
};

const RESILIENCE4J: Family = Family {
    name: "Micrometer",
    witness: Witness::Callers,
    service: host(&["name"]),
    caller: EXPORTER,
    scope: &[],
    recipes: &[
        Recipe(Requests, &[Term::of("resilience4j_retry_calls")]),
        Recipe(Succeeded, &[Term::of("resilience4j_retry_calls").with(&[Is(&["kind"], "successful.*")])]),
        Recipe(Refused, &[Term::of("resilience4j_circuitbreaker_not_permitted_calls")]),
    ],
};

const MICROMETER_CLIENT: Family = Family {
    service: host(&["client_name", "clientName"]),
    recipes: &[
        Recipe(Attempts, &[Term::of("http_client_requests_count")]),
        Recipe(Succeeded, &[Term::of("http_client_requests_count").with(MICROMETER_GOOD)]),
    ],
    ..RESILIENCE4J
};

const HTTP_CALLS: Term = Term::like(&["http_client_request_duration_count", "http_client_duration_count"]);

const HTTP_CLIENT: Family = Family {
    name: "OpenTelemetry",
    service: host(&["peer_service", "server_address", "net_peer_name", "http_host", "host"]),
    recipes: &[Recipe(Attempts, &[HTTP_CALLS]), Recipe(Succeeded, &[HTTP_CALLS.with(OTEL_GOOD)])],
    ..RESILIENCE4J
};

/// A family of a server's own, from the one counter of its answers.
macro_rules! server {
    ($name:literal, $scope:expr, $answers:expr, served: $served:expr, erred: $erred:expr) => {
        Family {
            name: $name,
            witness: Witness::Itself,
            service: EXPORTER,
            caller: UNNAMED,
            scope: $scope,
            recipes: &[
                Recipe(Answered, &[$answers]),
                Recipe(Completed, &[$answers.with($served)]),
                Recipe(Erred, &[$answers.with($erred)]),
            ],
        }
    };
}

const HTTP_REQUESTS: &[Matcher] = &[IsNot(ROUTE, HOUSEKEEPING)];
/// A counter with a common name and no status says nothing of what was served.
const HTTP_REQUESTS_WITH_A_STATUS: &[Matcher] = &[IsNot(ROUTE, HOUSEKEEPING), Is(HTTP_STATUS, "...")];
const HTTP_SERVED: &[Matcher] = &[IsNot(HTTP_STATUS, NOT_SERVED)];
const HTTP_ERRED: &[Matcher] = &[Is(HTTP_STATUS, ERRORS)];
const GRPC_ERRED: &[Matcher] = &[Is(GRPC_STATUS, GRPC_ERRORS)];

const MICROMETER_SERVER: Family = server!("Micrometer", HTTP_REQUESTS, Term::of("http_server_requests_count"), served: HTTP_SERVED, erred: HTTP_ERRED);

const HTTP_ANSWERS: Term = Term::like(&["http_server_request_duration_count", "http_server_duration_count"]);
const HTTP_SERVER: Family =
    server!("OpenTelemetry", HTTP_REQUESTS, HTTP_ANSWERS, served: HTTP_SERVED, erred: HTTP_ERRED);

/// As prom-client, client_golang, prometheus-net, django-prometheus and the Flask, FastAPI and Rack middlewares name it.
const LIBRARY_ANSWERS: Term = Term::like(&[
    "http_request_duration_count",
    "http_requests",
    "http_requests_received",
    "http_server_requests",
    "django_http_responses_total_by_status",
    "flask_http_request",
    "starlette_requests",
]);
const LIBRARY_SERVER: Family =
    server!("Prometheus clients", HTTP_REQUESTS_WITH_A_STATUS, LIBRARY_ANSWERS, served: HTTP_SERVED, erred: HTTP_ERRED);

/// A call ends when its caller cancels it, whatever the handler goes on to do, so such a one is no completion.
const GRPC_SERVER: Family = server!("gRPC", NOT_A_HEALTH_CHECK, Term::of("grpc_server_call_duration_count"), served: GRPC_GOOD, erred: GRPC_ERRED);
const GRPC_ARRIVALS: Family =
    Family { recipes: &[Recipe(Attempts, &[Term::of("grpc_server_call_started")])], ..GRPC_SERVER };

const GO_GRPC_SERVER: Family = Family {
    service: GO_GRPC_CLIENT.service,
    ..server!("gRPC", NOT_A_HEALTH_CHECK, Term::of("grpc_server_handled"), served: GRPC_GOOD, erred: GRPC_ERRED)
};
const GO_GRPC_ARRIVALS: Family =
    Family { recipes: &[Recipe(Attempts, &[Term::of("grpc_server_started")])], ..GO_GRPC_SERVER };

const RPC_ANSWERS: Term = Term::like(&["rpc_server_call_duration_count", "rpc_server_duration_count"]);
const RPC_SERVER: Family =
    server!("OpenTelemetry", NOT_A_HEALTH_CHECK, RPC_ANSWERS, served: GRPC_GOOD, erred: GRPC_ERRED);

/// Of two with the same witness, the earlier counts. A gRPC server's HTTP metrics are of its probes, so gRPC is first.
pub(super) const FAMILIES: &[Family] = &[
    ISTIO,
    ENVOY,
    HAPROXY,
    LINKERD,
    LINKERD_ROUTES,
    LINKERD_PROFILES,
    INGRESS_NGINX,
    GRPC_CLIENT,
    GO_GRPC_CLIENT,
    RPC_CLIENT,
    RESILIENCE4J,
    MICROMETER_CLIENT,
    HTTP_CLIENT,
    GRPC_SERVER,
    GRPC_ARRIVALS,
    GO_GRPC_SERVER,
    GO_GRPC_ARRIVALS,
    RPC_SERVER,
    MICROMETER_SERVER,
    HTTP_SERVER,
    LIBRARY_SERVER,
];
