//! The least configuration of each system, with a place for the settings under test.

pub fn grpc(fields: &str) -> String {
    format!(r#"{{"methodConfig": [{{"name": [{{"service": "shop.Cart"}}], {fields}}}]}}"#)
}

pub fn envoy(route: &str) -> String {
    format!(
        "virtual_hosts:\n- name: shop\n  routes:\n  - match: {{prefix: /}}\n    route: {{cluster: cart, {route}}}\n"
    )
}

pub fn istio(fields: &str) -> String {
    format!(
        "kind: VirtualService\nmetadata: {{name: cart}}\nspec:\n  http:\n  - {{route: [{{destination: {{host: cart}}}}], {fields}}}\n"
    )
}

pub fn gateway(fields: &str) -> String {
    format!(
        "kind: HTTPRoute\nmetadata: {{name: cart}}\nspec:\n  rules:\n  - {{backendRefs: [{{name: cart}}], {fields}}}\n"
    )
}

pub fn nginx(servers: &str, location: &str) -> String {
    format!(
        "http {{\n upstream cart {{ {servers} }}\n server {{ location / {{ proxy_pass http://cart; {location} }} }}\n}}\n"
    )
}

/// A route to a cluster of four instances.
pub fn cluster(route: &str, fields: &str) -> String {
    let endpoints = "load_assignment: {endpoints: [{lb_endpoints: [{}, {}, {}, {}]}]}";
    let table = envoy(route).replace('\n', "\n  ");
    format!("table:\n  {table}\nclusters:\n- {{name: cart, {endpoints}, {fields}}}\n")
}

/// A Kubernetes object, after the start of a document.
pub fn object(kind: &str, metadata: &str, spec: &str) -> String {
    format!("---\nkind: {kind}\nmetadata: {{{metadata}}}\nspec: {{{spec}}}\n")
}

/// A route with a DestinationRule.
pub fn rule(traffic: &str) -> String {
    istio("") + &object("DestinationRule", "", &format!("host: cart, trafficPolicy: {{{traffic}}}"))
}

pub fn linkerd(annotations: &str) -> String {
    object(
        "HTTPRoute",
        &format!("name: cart, annotations: {{{annotations}}}"),
        "parentRefs: [{kind: Service, name: cart}], rules: [{}]",
    )
}

/// Each annotation is written without its prefix.
pub fn ingress(annotations: &str) -> String {
    let each = annotations
        .split(';')
        .filter(|annotation| !annotation.is_empty())
        .map(|annotation| format!("nginx.ingress.kubernetes.io/{annotation}"));
    let spec = "ingressClassName: nginx, rules: [{http: {paths: [{backend: {service: {name: cart}}}]}}]";
    object("Ingress", &format!("annotations: {{{}}}", Vec::from_iter(each).join(", ")), spec)
}

/// Each line is written from its module on.
pub fn resilience4j(lines: &str) -> String {
    lines
        .split_whitespace()
        .map(|line| format!("resilience4j.{}\n", line.replacen('.', ".instances.cart.", 1)))
        .collect()
}
