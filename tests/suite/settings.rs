//! Every setting that changes attempts, time or concurrency, by each system's reference, and what becomes of it: it is in
//! the model, or named as not modelled, or leaves a value unknown. None may pass without a trace.

use tipover::{Error, import::Draft};

use crate::{common::policies, configs::*};

/// One place in one system's configuration. Settings are separated by `|`.
struct Place {
    file: fn(&str) -> String,
    modelled: &'static str,
    named: &'static str,
    unknown: &'static str,
}

#[rustfmt::skip]
const PLACES: &[Place] = &[
    Place {
        file: |setting| grpc(&format!(r#"{}"maxRequestMessageBytes": 1"#, setting.replace('\'', "\"") + if setting.is_empty() { "" } else { "," })),
        modelled: "'timeout': '1s' | 'hedgingPolicy': {'maxAttempts': 2} | 'retryPolicy': {'maxAttempts': 2, 'retryableStatusCodes': [14]}",
        named: "'waitForReady': true",
        unknown: "'retryPolicy': {}",
    },
    Place {
        file: |setting| format!(r#"{{"methodConfig": [{{"name": [{{}}], "hedgingPolicy": {{"maxAttempts": 2}}}}], {setting}}}"#),
        modelled: "retryThrottling: {maxTokens: 9, tokenRatio: 0.1}",
        named: "loadBalancingConfig: [{}] | loadBalancingPolicy: round_robin | healthCheckConfig: {serviceName: a}",
        unknown: "",
    },
    Place {
        file: |setting| envoy(&format!("retry_policy: {{retry_on: 5xx, per_try_timeout: 1s}}, {setting}")),
        modelled: "timeout: 3s | hedge_policy: {hedge_on_per_try_timeout: true}",
        named: "idle_timeout: 1s | flush_timeout: 1s | max_stream_duration: {max_stream_duration: 1s} | grpc_timeout_offset: 1s | \
            request_mirror_policies: [{cluster: b}] | rate_limits: [{}] | internal_redirect_policy: {} | hash_policy: [{}] | \
            metadata_match: {} | cluster_header: a | cluster_specifier_plugin: a | hedge_policy: {initial_requests: 2} | \
            hedge_policy: {additional_request_chance: {}} | weighted_clusters: {clusters: [{name: a}, {name: b}]}",
        unknown: "retry_policy_typed_config: {} | max_grpc_timeout: 0s",
    },
    Place {
        file: |setting| envoy(&format!("retry_policy: {{retry_on: 'reset,retriable-status-codes', {setting}}}")),
        modelled: "num_retries: 3 | per_try_timeout: 1s | retry_back_off: {base_interval: 1s} | retry_back_off: {max_interval: 1s} | \
            rate_limited_retry_back_off: {} | retriable_status_codes: [500]",
        named: "per_try_idle_timeout: 1s | retriable_request_headers: [{}] | retry_priority: {} | retry_host_predicate: [{}] | \
            retry_options_predicates: [{}] | host_selection_retry_max_attempts: 3",
        unknown: "num_retries: '${N}'",
    },
    Place {
        file: |setting| format!("virtual_hosts: [{{routes: [{{route: {{cluster: a}}}}], {setting}}}]"),
        modelled: "retry_policy: {retry_on: 5xx}",
        named: "typed_per_filter_config: {} | per_request_buffer_limit_bytes: 9 | request_body_buffer_limit: 9 | \
            request_mirror_policies: [{}] | rate_limits: [{}]",
        unknown: "retry_policy_typed_config: {} | request_headers_to_add: [{header: {key: x-envoy-max-retries}}] | \
            request_headers_to_add: [{header: {key: X-Envoy-Upstream-Rq-Timeout-Ms}}]",
    },
    Place {
        file: |setting| format!("{{route_config: {{virtual_hosts: [{{routes: [{{route: {{cluster: a}}}}]}}]}}, {setting}}}"),
        modelled: "",
        named: "request_timeout: 1s | stream_idle_timeout: 1s | common_http_protocol_options: {max_stream_duration: 1s} | \
            http2_protocol_options: {max_concurrent_streams: 9} | overload_manager: {} | layered_runtime: {} | \
            http_filters: [{name: envoy.filters.http.adaptive_concurrency}] | http_filters: [{name: envoy.filters.http.admission_control}] | \
            http_filters: [{name: a, typed_config: {'@type': local_ratelimit.v3.LocalRateLimit}}] | http_filters: [{name: envoy.fault}] | \
            http_filters: [{name: envoy.ext_authz}] | http_filters: [{name: envoy.ext_proc}] | http_filters: [{name: envoy.lua}]",
        unknown: "",
    },
    Place {
        file: |setting| cluster("retry_policy: {retry_on: 5xx}", setting),
        modelled: "circuit_breakers: {thresholds: [{max_requests: 9}]} | circuit_breakers: {thresholds: [{max_retries: 9}]} | \
            circuit_breakers: {thresholds: [{max_connections: 9, max_pending_requests: 9}]} | \
            circuit_breakers: {thresholds: [{retry_budget: {}}]} | outlier_detection: {} | \
            typed_extension_protocol_options: {HttpProtocolOptions: {retry_policy: {retry_on: reset}}}",
        named: "connect_timeout: 1s | health_checks: [{}] | circuit_breakers: {per_host_thresholds: [{}]} | lb_policy: LEAST_REQUEST | \
            load_balancing_policy: {} | lb_subset_config: {} | cluster_type: {} | preconnect_policy: {} | max_requests_per_connection: 1 | \
            round_robin_lb_config: {slow_start_config: {}} | common_lb_config: {zone_aware_lb_config: {}} | \
            http2_protocol_options: {max_concurrent_streams: 9} | circuit_breakers: {thresholds: [{max_connection_pools: 1}]} | \
            circuit_breakers: {thresholds: [{max_requests: 0}]} | circuit_breakers: {thresholds: [{retry_budget: {budget_interval: 1s}}]}",
        unknown: "",
    },
    Place {
        file: |setting| cluster("", &format!("outlier_detection: {{{setting}}}")),
        modelled: "consecutive_5xx: 2 | interval: 1s | base_ejection_time: 1s | max_ejection_time: 99s | max_ejection_percent: 50 | \
            always_eject_one_host: true | enforcing_consecutive_5xx: 0 | \
            consecutive_gateway_failure: 2, enforcing_consecutive_gateway_failure: 100 | }, common_lb_config: {healthy_panic_threshold: {}",
        named: "enforcing_consecutive_5xx: 50 | split_external_local_origin_errors: true | consecutive_local_origin_failure: 2 | \
            max_ejection_time_jitter: 1s | enforcing_failure_percentage: 100 | monitors: [{}]",
        unknown: "",
    },
    Place {
        file: istio,
        modelled: "timeout: 1s | retries: {attempts: 1} | retries: {attempts: 2, perTryTimeout: 1s} | \
            retries: {attempts: 2, retryOn: 5xx} | retries: {attempts: 2, backoff: 1s}",
        named: "mirror: {} | mirrors: [{}] | fault: {} | retries: {attempts: 2, retryRemoteLocalities: true} | \
            retries: {attempts: 2, retryIgnorePreviousHosts: false}",
        unknown: "delegate: {name: other} | headers: {request: {set: {x-envoy-max-retries: '5'}}}",
    },
    Place {
        file: rule,
        modelled: "connectionPool: {http: {http2MaxRequests: 9}} | connectionPool: {http: {maxRetries: 9}} | retryBudget: {percent: 9} | \
            connectionPool: {tcp: {maxConnections: 9}, http: {http1MaxPendingRequests: 9}} | outlierDetection: {}",
        named: "connectionPool: {tcp: {maxConnections: 9}} | connectionPool: {tcp: {connectTimeout: 1s}} | \
            connectionPool: {tcp: {maxConnectionDuration: 1s}} | connectionPool: {http: {maxRequestsPerConnection: 1}} | \
            connectionPool: {http: {maxConcurrentStreams: 9}} | retryBudget: {budgetInterval: 1s} | loadBalancer: {simple: RANDOM} | \
            loadBalancer: {consistentHash: {}} | loadBalancer: {warmup: {}} | loadBalancer: {localityLbSetting: {}} | \
            portLevelSettings: [{port: {number: 80}}]",
        unknown: "",
    },
    Place {
        file: |setting| rule(&format!("outlierDetection: {{{setting}}}")),
        modelled: "consecutive5xxErrors: 2 | consecutiveGatewayErrors: 2 | consecutiveErrors: 2 | interval: 1s | baseEjectionTime: 1s | \
            maxEjectionPercent: 50 | minHealthPercent: 50",
        named: "splitExternalLocalOriginErrors: true | consecutiveLocalOriginFailures: 2",
        unknown: "",
    },
    Place {
        file: |setting| istio("") + "---\n{" + setting + "}",
        modelled: "kind: IstioOperator, spec: {meshConfig: {defaultHttpRetryPolicy: {attempts: 5}}} | \
            kind: ConfigMap, data: {mesh: 'defaultHttpRetryPolicy: {attempts: 5}'}",
        named: "kind: EnvoyFilter | kind: Sidecar, spec: {inboundConnectionPool: {}} | \
            kind: DestinationRule, spec: {host: cart, workloadSelector: {}} | kind: DestinationRule, spec: {host: cart, exportTo: ['.']}",
        unknown: "",
    },
    Place {
        file: gateway,
        modelled: "timeouts: {request: 1s} | timeouts: {backendRequest: 1s} | retry: {attempts: 5} | retry: {codes: [503]} | retry: {backoff: 1s}",
        named: "sessionPersistence: {} | filters: [{requestMirror: {}}] | filters: [{externalAuth: {}}] | filters: [{extensionRef: {}}]",
        unknown: "",
    },
    Place {
        file: |setting| linkerd(&format!("retry.linkerd.io/http: '503', {setting}")),
        modelled: "retry.linkerd.io/limit: '3' | retry.linkerd.io/timeout: 1s | retry.linkerd.io/grpc: internal | timeout.linkerd.io/request: 1s",
        named: "timeout.linkerd.io/response: 1s | timeout.linkerd.io/idle: 1s | balancer.linkerd.io/failure-accrual: consecutive",
        unknown: "",
    },
    Place {
        file: ingress,
        modelled: "proxy-read-timeout: '5' | proxy-next-upstream: http_500 | proxy-next-upstream-tries: '5' | proxy-next-upstream-timeout: '99'",
        named: "proxy-connect-timeout: '1' | proxy-send-timeout: '1' | limit-rps: '1' | limit-rpm: '1' | limit-connections: '1' | \
            mirror-target: a | auth-url: a | canary: 'true' | load-balance: ewma | upstream-hash-by: a | affinity: cookie | \
            custom-http-errors: '503' | service-upstream: 'true' | proxy-request-buffering: 'off' | server-snippet: a",
        unknown: "proxy-next-upstream-tries: '0' | configuration-snippet: proxy_read_timeout 5s",
    },
    Place {
        file: |setting| nginx("server a; server b; server c;", &format!("{setting};").replace(";;", ";").trim_start_matches(';').replace("};", "}")),
        modelled: "proxy_read_timeout 1w | proxy_next_upstream http_500 | proxy_next_upstream_tries 2 | proxy_next_upstream_timeout 99",
        named: "proxy_connect_timeout 1 | proxy_send_timeout 1 | proxy_cache a | proxy_request_buffering off | proxy_ignore_client_abort on | \
            proxy_intercept_errors on | limit_req zone=a | limit_conn a 1 | limit_rate 1 | mirror /a | auth_request /a | \
            error_page 502 /a | health_check | access_by_lua_block { a() } | include other.conf",
        unknown: "proxy_read_timeout $TIMEOUT",
    },
    Place {
        file: |setting| nginx(&if setting.contains(';') { format!("server a; {setting}") } else { format!("server a {setting}; server b {setting};") }, ""),
        modelled: "max_conns=9 | max_fails=2 | fail_timeout=1s | server b; server c; | server b down;",
        named: "weight=2 | slow_start=1s | server b backup; | server b max_fails=2; | server b max_conns=9; | queue 9; | least_conn; | \
            hash $uri; | ip_hash; | random; | keepalive 9;",
        unknown: "resolve | service=http | include more.conf; | state /a; | balancer_by_lua_block { a(); }",
    },
    Place {
        file: |setting| resilience4j(&format!("retry.waitDuration=1s circuitbreaker.slidingWindowSize=9 {setting}")),
        modelled: "retry.maxAttempts=5 | retry.enableExponentialBackoff=true | retry.enableRandomizedWait=true | \
            retry.retryExceptions=java.util.concurrent.TimeoutException | retry.ignoreExceptions=a.CallNotPermittedException | \
            timelimiter.timeoutDuration=1s | bulkhead.maxConcurrentCalls=9 | circuitbreaker.failureRateThreshold=9 | \
            circuitbreaker.slidingWindowType=TIME_BASED | circuitbreaker.minimumNumberOfCalls=5 | \
            circuitbreaker.waitDurationInOpenState=1s | circuitbreaker.permittedNumberOfCallsInHalfOpenState=2",
        named: "retry.retryExceptionPredicate=a | retry.resultPredicate=a | retry.intervalBiFunction=a | bulkhead.maxWaitDuration=1s | \
            circuitbreaker.slowCallRateThreshold=9 | circuitbreaker.slowCallDurationThreshold=1s | circuitbreaker.recordExceptions=a | \
            circuitbreaker.ignoreExceptions=a | circuitbreaker.recordFailurePredicate=a | circuitbreaker.maxWaitDurationInHalfOpenState=1s | \
            circuitbreaker.enableExponentialBackoff=true | thread-pool-bulkhead.queueCapacity=9 | ratelimiter.limitForPeriod=9",
        unknown: "retry.maxAttempts=${N} | timelimiter.timeoutDuration=${T}",
    },
    Place {
        file: |setting| format!("defaults\n  mode http\nbackend a\n  server a a:80 maxconn 9\n  {setting}\n"),
        modelled: "timeout server 1s | timeout connect 200 | timeout queue 1s | retries 1 | retry-on 503 | retry-on none | \
            option redispatch | server b b:80 maxconn 3 | server-template b 4 b:80 maxconn 3",
        named: "option abortonclose | http-request set-timeout server 1s | http-request disable-l7-retry | fullconn 9 | maxconn 9 | \
            stick-table type ip | rate-limit sessions 9 | use-server a | server b b:80 check | server b b:80 observe layer7 | \
            server b b:80 slowstart 9s | server b b:80 minconn 1 | server b b:80 maxqueue 1 | server b b:80 weight 2 | server b b:80 backup",
        unknown: "retries ${N} | timeout server ${T}",
    },
    Place {
        file: |setting| format!("[databases]\na = host=a\n[pgbouncer]\n{setting}\n"),
        modelled: "default_pool_size = 5 | max_client_conn = 50 | max_db_connections = 5 | query_wait_timeout = 5 | query_timeout = 5",
        named: "reserve_pool_size = 5 | max_user_connections = 5 | max_db_client_connections = 5 | idle_transaction_timeout = 5 | \
            transaction_timeout = 5 | %include more.ini",
        unknown: "query_timeout = ${T}",
    },
    Place {
        file: |setting| format!("spring.datasource: {{url: 'jdbc:mysql://a/b', hikari: {{{setting}}}}}"),
        modelled: "maximum-pool-size: 5 | maximumPoolSize: 5 | connection-timeout: 900",
        named: "",
        unknown: "",
    },
    Place {
        file: |setting| format!("spring.cloud.gateway.routes: [{{uri: 'lb://a', {setting}}}]"),
        modelled: "metadata: {response-timeout: 200} | filters: [Retry] | filters: [{name: Retry, args: {retries: 1}}]",
        named: "filters: [RequestRateLimiter] | filters: [LocalResponseCache] | filters: [CircuitBreaker=b]",
        unknown: "filters: [CircuitBreaker=b] | filters: ['Retry=${N}']",
    },
];

/// The model that a file gives, what it names as not modelled, and how many values it leaves open.
fn read(text: &str) -> Result<(String, Vec<String>, usize), Error> {
    let all = policies(&[("file", text)])?;
    Ok((Draft::new().to_model(&all[..1])?.to_ron(), all[0].not_modelled().to_vec(), all[0].unknown().len()))
}

#[test]
fn no_setting_is_ignored_without_a_word() {
    let mut silent = Vec::new();
    for place in PLACES {
        let (model, named, unknown) =
            read(&(place.file)("")).unwrap_or_else(|error| panic!("{error}: {}", (place.file)("")));
        for (fate, settings) in [place.modelled, place.named, place.unknown].into_iter().enumerate() {
            for setting in settings.split('|').map(str::trim).filter(|setting| !setting.is_empty()) {
                let shows = read(&(place.file)(setting)).map(|after| {
                    [after.0 != model, after.1.iter().any(|what| !named.contains(what)), after.2 > unknown][fate]
                });
                silent.extend((shows != Ok(true)).then_some((setting, shows)));
            }
        }
    }
    assert!(silent.is_empty(), "{silent:#?}");
}
