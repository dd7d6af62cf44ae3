//! Which of several settings applies, by each system's own rules: namespaces, wildcards, subsets, ports, priorities,
//! delegates, profiles and other files.

use tipover::{Error, Files, Model, import::Draft};

use crate::{common::policies, configs::*};

/// That the first policy's summary has `words` in it, or has not what follows a `!`.
#[track_caller]
fn assert_says(files: &[(&str, &str)], words: &str) {
    let found = policies(files).unwrap_or_else(|error| panic!("{error}: {files:?}"));
    let said = [&[found[0].summary()], found[0].warnings(), found[0].not_modelled()].concat().join(" ");
    for word in words.split('|') {
        assert_eq!(
            said.contains(word.trim_start_matches('!')),
            !word.starts_with('!'),
            "{word} in {said} of {files:?}"
        );
    }
}

#[test]
fn envoy_takes_the_limits_that_are_the_route_s() {
    let both = "circuit_breakers: {thresholds: [{max_requests: 10}, {priority: HIGH, max_requests: 70}]}";
    let pool = "circuit_breakers: {thresholds: {max_connections: 4, max_pending_requests: 6, max_requests: 90}}";
    let hedged = "retry_policy: {retry_on: connect-failure, num_retries: 2, per_try_timeout: 0.2s}, hedge_policy: {hedge_on_per_try_timeout: true}";
    let cases = [
        (cluster("", both), "at most 10 at"),
        (cluster("priority: HIGH", both), "at most 70 at"),
        (cluster("", pool), "at most 10 at"),
        (cluster("", &format!("{pool}, http2_protocol_options: {{}}")), "at most 90 at"),
        (cluster("", "outlier_detection: {enforcing_consecutive_5xx: 0}"), "!ejection after"),
        (cluster("", "outlier_detection: {}"), "none is ever ejected"),
        (
            envoy("retry_policy: {retry_on: '5XX,gateway_error,503', num_retries: 3}"),
            "1 attempt|write 5xx|write gateway-error",
        ),
        (envoy(hedged), "3 hedged attempts, 200 ms apart|!not retried"),
        (cluster("", both) + "---\n{name: cart, circuit_breakers: {thresholds: [{max_requests: 5}]}}", "at most 10 at"),
        ("rds: {route_config_name: main}".to_owned(), "An unknown number|RDS"),
    ];
    for (text, words) in &cases {
        assert_says(&[("envoy.yaml", text)], words);
    }
}

#[test]
fn istio_follows_delegates_wildcards_namespaces_subsets_and_ports() {
    let route = |to: &str| {
        object(
            "VirtualService",
            "name: cart, namespace: shop",
            &format!("http: [{{route: [{{destination: {{{to}}}}}]}}]"),
        )
    };
    let most = |count: u32| format!("connectionPool: {{http: {{http2MaxRequests: {count}}}}}");
    let rule = |namespace: &str, host: &str, count| {
        object(
            "DestinationRule",
            &format!("namespace: {namespace}"),
            &format!("host: '{host}', trafficPolicy: {{{}}}", most(count)),
        )
    };
    let root = |namespace: &str, timeout: &str| {
        let route = format!(
            "{{delegate: {{name: cart, namespace: {namespace}}}, timeout: {timeout}, retries: {{attempts: 6}}}}"
        );
        object("VirtualService", "name: front", &format!("http: [{route}]"))
    };
    let layers = format!(
        "host: cart, subsets: [{{name: new, trafficPolicy: {{{}}}}}], trafficPolicy: {{{}, portLevelSettings: [{{port: {{number: 81}}, {}}}]}}",
        most(11),
        most(12),
        most(13)
    );
    let (plain, layers) = (route("host: cart"), object("DestinationRule", "namespace: shop", &layers));
    let pools =
        "host: cart, trafficPolicy: {connectionPool: {tcp: {maxConnections: 2}, http: {http1MaxPendingRequests: 3}}}";
    let pools = plain.clone() + &object("DestinationRule", "", pools);
    let cases = [
        (plain.clone() + &root("shop", "7s"), "7 attempts|deadline of 7 s"),
        (plain.clone() + &root("elsewhere", "7s"), "3 attempts|no deadline"),
        (plain.clone() + &root("shop", "7s") + &root("shop", "8s"), "an unknown deadline"),
        (plain.clone() + &rule("shop", "*.shop.svc.cluster.local", 21), "at most 21 at"),
        (plain.clone() + &rule("shop", "*.local", 21) + &rule("shop", "cart", 22), "at most 22 at"),
        (plain.clone() + &rule("istio-system", "*", 23), "at most 23 at"),
        (
            plain.clone() + &rule("istio-system", "cart.shop.svc.cluster.local", 23) + &rule("shop", "*.local", 24),
            "at most 24 at",
        ),
        (plain.clone() + &rule("test", "cart", 25), "!at most"),
        (plain.clone() + &rule("test", "cart.shop.svc.cluster.local", 25), "!at most|only some callers"),
        (plain.clone() + &object("DestinationRule", "", "host: cart") + &rule("shop", "cart", 26), "at most 26 at"),
        (plain.clone() + &rule("shop", "cart", 26) + &rule("shop", "cart", 27), "a second trafficPolicy"),
        (route("host: cart, subset: new") + &layers, "at most 11 at"),
        (route("host: cart, port: {number: 80}") + &layers, "at most 12 at"),
        (route("host: cart, port: {number: 81}") + &layers, "at most 13 at"),
        (pools.clone(), "at most 5 at|taken to be HTTP/1.1"),
        (pools + &object("Service", "name: cart", "ports: [{name: grpc-cart, port: 80}]"), "!at most"),
        (
            crate::configs::rule("outlierDetection: {consecutive5xxErrors: 0, consecutiveGatewayErrors: 2}"),
            "ejection after 2",
        ),
        (
            plain + &object("IstioOperator", "", "meshConfig: {defaultHttpRetryPolicy: {attempts: 4, retryOn: 5xx}}"),
            "5 attempts|and errors",
        ),
    ];
    for (text, words) in &cases {
        assert_says(&[("mesh.yaml", text)], words);
    }
}

#[test]
fn gateways_and_ingresses_take_what_is_in_their_reach() {
    let route = object("HTTPRoute", "namespace: live", "rules: [{backendRefs: [{name: cart}], retry: {attempts: 3}}]");
    let budget = |space: &str| {
        object(
            "XBackendTrafficPolicy",
            &format!("namespace: {space}"),
            "targetRefs: [{name: cart}], retryConstraint: {}",
        )
    };
    let service =
        object("Service", "name: cart, annotations: {retry.linkerd.io/limit: '7', timeout.linkerd.io/request: 9s}", "");
    let profile =
        object("ServiceProfile", "name: cart.shop.svc.cluster.local", "routes: [{isRetryable: true, timeout: 2s}]");
    let controller =
        "---\nkind: ConfigMap\nmetadata: {name: ingress-nginx-controller}\ndata: {proxy-read-timeout: '9'}\n";
    let cases = [
        (route.clone() + &budget("live"), "a retry budget"),
        (route + &budget("staging"), "!a retry budget"),
        (
            linkerd("retry.linkerd.io/http: 5xx, retry.linkerd.io/limit: '3', retry.linkerd.io/timeout: 250ms"),
            "4 attempts|of 250 ms",
        ),
        (linkerd("") + &service, "8 attempts|deadline of 9 s"),
        (linkerd("retry.linkerd.io/http: 5xx") + &service, "2 attempts|deadline of 9 s"),
        (linkerd("retry.linkerd.io/http: 5xx") + &profile, "An unknown number|overrules"),
        (service, "8 attempts"),
        (profile, "Unlimited attempts|a retry budget|deadline of 2 s"),
        (ingress(""), "3 attempts|of 60 s|timeouts and rejections"),
        (ingress("") + controller, "of 9 s"),
        (
            ingress("") + &controller.replace("controller", "tcp").replace("proxy-read-timeout", "'53'") + controller,
            "of 9 s|!second",
        ),
        (
            ingress("")
                + &controller
                    .replace("ingress-nginx-controller", "edge, labels: {app.kubernetes.io/name: ingress-nginx}"),
            "of 9 s",
        ),
        (ingress("proxy-read-timeout: '4'") + controller, "of 4 s"),
        (ingress("proxy-read-timeout: 4s"), "of 60 s|is ignored"),
        (ingress("").replace("ingressClassName: nginx,", ""), "An unknown number"),
        (grpc(r#""timeout": "250ms""#), "gRPC refuses the whole config"),
    ];
    for (text, words) in &cases {
        assert_says(&[("routes.yaml", text)], words);
    }
}

#[test]
fn nginx_finds_its_upstream_and_its_settings_in_any_of_the_files() -> Result<(), Error> {
    let (site, upstream) =
        ("server { location / { proxy_pass http://cart; } }", "upstream Cart { server a; server b; server c; }");
    let main = "events {}\nhttp { proxy_read_timeout 7s; include /etc/nginx/sites/*; }";
    assert_says(&[("up.conf", upstream), ("site.conf", site)], "3 attempts|ejection after 1");
    assert_says(&[("nginx.conf", main), ("sites/a", site), ("sites/b", upstream)], "3 attempts|of 7 s|!included files");
    assert_says(
        &[("nginx.conf", main), ("copy.conf", site), ("up.conf", upstream)],
        "3 attempts|of 7 s|included files",
    );
    assert_says(&[("site.conf", site), ("more.conf", "proxy_read_timeout 3s;")], "of 60 s|the settings in more.conf");
    let banner =
        "nginx: the configuration file /n.conf syntax is ok\nnginx: configuration file /n.conf test is successful\n";
    let cases = [
        (banner.to_owned() + &nginx("server a; server b;", ""), "2 attempts"),
        (nginx("server a;", "proxy_read_timeout 1w;"), "of 7 d"),
        (nginx("server a.example resolve;", "proxy_next_upstream_tries 3;"), "An unknown number|3 tries at most"),
        (
            nginx("server 0.0.0.1; balancer_by_lua_file a.lua;", "proxy_next_upstream_tries 4;"),
            "4 attempts|!ejection after",
        ),
        (nginx("server a;", "include /srv/modules/cart.conf;"), "included files"),
        (nginx("server a;", "include proxy_params;"), "file of parameters"),
        (nginx("server a;", "proxy_read_timeout 0;"), "gives up at once"),
        (nginx("zone a 1m; server a max_conns=30;", ""), "at most 30 at|!ejection after"),
        (format!("worker_processes 4;{}", nginx("server a max_conns=30;", "")), "at most 120 at"),
        (
            format!("worker_processes auto;{}", nginx("server a max_conns=30;", "")),
            "!at most|unknown number of workers",
        ),
    ];
    for (text, words) in &cases {
        assert_says(&[("nginx.conf", text)], words);
    }

    let drafted = |text: &str| Draft::new().to_model(&policies(&[("nginx.conf", text)])?);
    assert_eq!(drafted(&nginx("server a; server b; server c backup;", ""))?.get("services.cart.instances")?, "2");
    for (first, second) in [("10.0.0.1:81", "10.0.0.1:82"), ("unix:/run/a.sock", "unix:/run/b.sock")] {
        let text =
            format!("location /a {{ proxy_pass http://{first}; }} location /b {{ proxy_pass http://{second}; }}");
        assert_eq!(drafted(&text)?.services().len(), 2, "{first}");
    }
    Ok(())
}

#[test]
fn spring_lays_the_active_profiles_over_the_base() {
    let attempts = |count: u32| format!("resilience4j.retry.instances.cart.max-attempts: {count}\n");
    let only =
        |profile: &str, count| format!("---\nspring.config.activate.on-profile: '{profile}'\n{}", attempts(count));
    let active = |profiles: &str| format!("spring.profiles.active: {profiles}\n");
    let limiter = "resilience4j.timelimiter.instances.cart.timeout-duration: 4s\n";
    let cases = [
        (active("live") + &only("dev", 2) + &only("live", 7), "7 attempts|not active"),
        (active("${P:live}") + &only("live & !eu", 7) + &only("dev | eu", 2), "7 attempts"),
        (active("live") + "spring.profiles.group.live: eu\n" + &only("eu", 7), "7 attempts"),
        (attempts(5) + &only("dev", 2), "5 attempts"),
        (active("live") + &only("!(dev | eu)", 7) + &only("live & (eu | us)", 2), "7 attempts"),
        (attempts(0).replace('0', "${cart.tries:${T:2}}") + "cart: {tries: 8}", "8 attempts"),
        (attempts(5) + "spring.cloud.loadbalancer.retry.enabled: true", "loadbalancer.retry (line 2)"),
        (only("live", 7), "7 attempts|taken to be live"),
        ("resilience4j.retry.configs.default.max-attempts: 8\n".to_owned() + limiter, "8 attempts|configs.default"),
        (
            "resilience4j.retry: {configs: {cart: {max-attempts: 9}}, instances: {cart: {wait-duration: 1s}}}"
                .to_owned(),
            "9 attempts",
        ),
        (
            format!("{limiter}resilience4j.retry.instances.cart.ignore-exceptions: java.net.SocketTimeoutException"),
            "retrying timeouts",
        ),
        (
            format!("{limiter}resilience4j.retry.instances.cart.retry-exceptions: java.io.IOException"),
            "!retrying timeouts",
        ),
    ];
    for (text, words) in &cases {
        assert_says(&[("application.yml", text)], words);
    }
    let documents = resilience4j("retry.maxAttempts=5")
        + "#---\nspring.config.activate.on-profile=test\n"
        + &resilience4j("retry.maxAttempts=1");
    assert_says(&[("a.properties", &documents)], "5 attempts");
    for [loser, winner] in [["bootstrap.yml", "application.yml"], ["application.yml", "config/application.yml"]] {
        assert_says(&[(winner, &attempts(7)), (loser, &(attempts(2) + limiter))], "7 attempts|of 4 s");
    }
    let (base, dev) = (active("live") + &attempts(5), attempts(1));
    assert_says(
        &[("application-live.yml", limiter), ("application-dev.yml", &dev), ("application.yml", &base)],
        "5 attempts|of 4 s",
    );
    assert!(
        policies(&[("application.yml", &(only("a", 2) + &only("b", 3)))])
            .is_err_and(|error| error.message().contains("not active"))
    );
}

#[test]
fn one_odd_object_does_not_lose_the_rest() -> Result<(), Error> {
    let route = istio("retries: {attempts: 4}");
    let others = [
        "kind: ServiceAccount\nmetadata: {name: a, name: b}\n",
        "kind: Deployment\nspec: [never closed\n",
        "kind: PrometheusRule\nspec: {{ $labels.pod }} is down: yes\n",
        "kind: ConfigMap\ndata:\n  application.properties: |\n    resilience4j.retry.instances.stock.max-attempts=2\n",
        "kind: ConfigMap\ndata:\n  envoy.yaml: 'virtual_hosts: ['\n",
        &istio("timeout: soon").replace("name: cart", "name: other"),
    ];
    for other in others {
        let text = format!("{other}---\n{route}");
        let found = policies(&[("all.yaml", &text)])?;
        assert_eq!(
            found.iter().find(|policy| policy.name() == "cart http[0]").and_then(|policy| policy.attempts()),
            Some(5),
            "{other}"
        );
    }
    // What could be a part of it is not passed over, and no model can rest on what was not read.
    assert!(policies(&[("all.yaml", &format!("kind: DestinationRule\nspec: [\n---\n{route}"))]).is_err());
    let model = |name: &str, other: &str| {
        let call = format!(r#"(to: "db", policy: [File(path: "all.yaml", {name})])"#);
        let text = format!(
            r#"(services: {{"db": (workers: 1, work: Fixed("1ms"))}}, clients: {{"web": (load: Paced("1/s"), call: {call})}})"#
        );
        Model::from_text(&text, &Files::in_memory([("all.yaml", format!("{other}---\n{route}"))]))
    };
    assert!(
        model(r#"name: "other http[0]""#, others[5])
            .is_err_and(|error| error.location().is_some_and(|at| at.line() == 5))
    );
    assert_eq!(model("", others[3])?.get("clients.web.call.retry.attempts")?, "5");
    Ok(())
}

#[test]
fn a_file_in_a_config_map_reads_as_the_file_at_its_own_line() -> Result<(), Error> {
    for (name, text) in [
        ("envoy.yaml", envoy("timeout: 3s")),
        ("nginx.conf", nginx("server a; server b;", "")),
        ("a.properties", resilience4j("retry.maxAttempts=5")),
    ] {
        let indented = String::from_iter(text.lines().map(|line| format!("    {line}\n")));
        let (alone, held) = (
            policies(&[(name, &text)])?,
            policies(&[("map.yaml", &format!("kind: ConfigMap\ndata:\n  {name}: |\n{indented}"))])?,
        );
        assert_eq!((held[0].summary(), held[0].line()), (alone[0].summary(), alone[0].line() + 3));
    }
    Ok(())
}
