//! Manifests, pools and policies joined to a model's services, and importing again.

use std::path::Path;

use tipover::{
    Error, Files, Model,
    check::Verdict,
    import::{Import, Imported},
};

use crate::{
    common::solve,
    spans::Traces,
    traces::{PAGE, assert_has},
};

const MODEL: &str = r#"(
    sources: ["k8s"],
    services: {
        "api": (workers: 8, work: Fixed("5ms"), calls: [(to: "db", CALL)], FIELDS),
        "db": (workers: 8, work: Fixed("5ms")),
    },
    clients: {"web": (load: Poisson("10/s"), call: (to: "api"))},
)"#;
pub const AUTOSCALER: &str = "kind: HorizontalPodAutoscaler\napiVersion: autoscaling/v1\nmetadata: {name: h}\n\
    spec: {scaleTargetRef: {kind: Deployment, name: api}, minReplicas: 2, maxReplicas: 9, targetCPUUtilizationPercentage: 60}\n";
const ROUTE: &str = "apiVersion: networking.istio.io/v1\nkind: VirtualService\nmetadata: {name: db}\nspec:\n  hosts: [db]\n  http:\n  \
    - route: [{destination: {host: db}}]\n    retries: {attempts: 3, perTryTimeout: 100ms, retryOn: 5xx}\n";
pub const HAPROXY: &str = "defaults\n  mode http\n  timeout connect 2s\n  timeout server 700\nbackend db\n  retries 1\n  \
    retry-on response-timeout\n  timeout queue 300ms\n  server a 10.0.0.1:80 maxconn 4\n  server b 10.0.0.2:80 maxconn 6\n";
pub const PGBOUNCER: &str = "[databases]\nshop = host=db pool_size=12\n[pgbouncer]\npool_mode = transaction\nmax_client_conn = 50\nquery_wait_timeout = 3\n";
pub const SPRING: &str = "spring:\n  application.name: api\n  datasource:\n    url: jdbc:postgresql://db/shop\n    hikari: {maximum-pool-size: 5, connection-timeout: 2000}\n\
    server.tomcat: {threads.max: 40, max-connections: 100, accept-count: 10}\n";
pub const GATEWAY: &str = "spring:\n  application.name: api\n  cloud.gateway.routes:\n  - id: d\n    uri: lb://db\n    metadata: {response-timeout: 400}\n    filters: [Retry=2]\n";

pub fn deployment(name: &str, app: &str, replicas: u32, container: &str) -> String {
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {name}}}\nspec:\n  replicas: {replicas}\n  template:\n    \
        metadata: {{labels: {{part: {app}}}}}\n    spec:\n      containers:\n      - {{name: main, {container}}}\n---\n"
    )
}

fn service(name: &str) -> String {
    format!("apiVersion: v1\nkind: Service\nmetadata: {{name: {name}}}\nspec: {{selector: {{part: {name}}}}}\n---\n")
}

fn joined(fields: &str, call: &str, sources: &[(&str, &str)]) -> Result<Model, Error> {
    let text = MODEL.replace("FIELDS", fields).replace("CALL", call);
    let text = if sources.iter().any(|source| source.1.contains("tomcat")) {
        text.replacen("workers: 8, ", "", 1)
    } else {
        text
    };
    let files =
        sources.iter().map(|(name, text)| (format!("k8s/{name}"), *text)).chain([("m.ron".to_owned(), text.as_str())]);
    Model::from_file_in(&Files::in_memory(files), "m.ron", [""; 0])
}

#[test]
fn a_manifest_gives_the_fleet_and_the_models_own_fields_win() -> Result<(), Error> {
    let manifest = deployment(
        "api",
        "api",
        6,
        "resources: {limits: {cpu: 500m}}, livenessProbe: {httpGet: {}, timeoutSeconds: 2}",
    );
    let usual = "api.instances=6 | api.slowdown.cores=0.5 | api.liveness.every=10s | api.liveness.timeout=2s | api.liveness.failures=3";
    assert_has(&joined("", "", &[("a.yaml", &manifest)])?, usual);
    assert_has(&joined("", "", &[("a.yaml", &format!("\u{feff}{}", manifest.replace('\n', "\r\n")))])?, usual);
    // Even one that has the default value.
    assert_has(
        &joined("instances: 1, liveness: None", "", &[("a.yaml", &manifest)])?,
        "api.instances=1 | api.liveness=none | api.slowdown.cores=0.5",
    );
    let scaled = joined("", "", &[("a.yaml", &manifest), ("h.yaml", AUTOSCALER)])?;
    assert_has(&scaled, "api.instances=2 | api.autoscale.max=9 | api.autoscale.target=60%");
    Ok(())
}

#[test]
fn workloads_match_by_name_selector_or_alias_and_never_by_likeness() -> Result<(), Error> {
    let versions = deployment("one", "api", 2, "") + &deployment("two", "api", 3, "");
    assert_has(&joined("", "", &[("a.yaml", &(versions + &service("api")))])?, "api.instances=5");
    let by_telemetry = deployment("x", "x", 4, "env: [{name: OTEL_SERVICE_NAME, value: api}]");
    assert_has(&joined("", "", &[("a.yaml", &by_telemetry)])?, "api.instances=4");
    let alike = deployment("api-service", "x", 4, "");
    let apart = joined("", "", &[("a.yaml", &alike)])?;
    assert_has(&apart, "api.instances=1");
    assert!(
        solve(&apart)
            .caveats()
            .iter()
            .any(|caveat| caveat.contains("match nothing in the model: Deployment api-service"))
    );
    let text = MODEL.replace("FIELDS", "").replace("CALL", "").replacen(
        "sources",
        r#"aliases: {"api-service": "api"}, sources"#,
        1,
    );
    assert_has(&Model::from_text(&text, &Files::in_memory([("k8s/a.yaml", alike)]))?, "api.instances=4");
    Ok(())
}

#[test]
fn sources_that_may_not_be_what_runs_give_no_verdict() -> Result<(), Error> {
    let sound = deployment("api", "api", 2, "");
    let cases = [
        ("b.yaml", deployment("api", "api", 9, ""), "defined both"),
        (
            "kustomization.yaml",
            "resources: [a.yaml]\nreplicas: [{name: api, count: 1}]\n".to_owned(),
            "kubectl kustomize",
        ),
        ("b.yaml", deployment("db", "db", 1, "resources: {limits: {cpu: lots}}"), "cannot be read"),
    ];
    assert_eq!(solve(&joined("", "", &[("a.yaml", &sound)])?).verdict(), Verdict::Stable);
    for (name, other, why) in cases {
        let model = joined("", "", &[("a.yaml", &sound), (name, &other)])?;
        assert!(
            solve(&model).headline().starts_with("Unknown") && solve(&model).headline().contains(why),
            "{}",
            solve(&model).headline()
        );
        assert_has(&model, "api.instances=2");
    }
    Ok(())
}

#[test]
fn a_route_governs_its_calls_and_findings_name_its_line() -> Result<(), Error> {
    let mesh = [("mesh.yaml", ROUTE)];
    let model = joined("", "", &mesh)?;
    assert_has(&model, "api.calls.db.retry.attempts=4 | api.calls.db.timeout=100ms | clients.web.call.retry=none");
    let report = solve(&model.with(["clients.web.load=600/s"])?);
    let finding = report.findings().iter().find(|finding| finding.path().starts_with("services.api.calls.db.retry"));
    assert_eq!(finding.map(|finding| (finding.file(), finding.line())), Some((Some("k8s/mesh.yaml"), Some(8))));
    assert_has(
        &joined("", "retry: (attempts: 2)", &mesh)?,
        "api.calls.db.retry.attempts=2 | api.calls.db.timeout=100ms",
    );
    let both = joined("", "retry: (attempts: 2), policy: [Sources]", &mesh)?;
    assert_has(&both, r#"api.calls.db.retry.attempts=2 | "api→db layer 1".calls.db.retry.attempts=4"#);
    Ok(())
}

#[test]
fn a_mesh_retries_where_nobody_asked_it_to() -> Result<(), Error> {
    let route = ROUTE.replace("db", "other");
    assert_has(
        &joined("", "", &[("mesh.yaml", &route)])?,
        "api.calls.db.retry.attempts=3 | api.calls.db.retry.on=[Rejected]",
    );
    let outside = deployment("api", "api", 1, "").replace("part: api", "sidecar.istio.io/inject: 'false'");
    assert_has(&joined("", "", &[("mesh.yaml", &route), ("a.yaml", &outside)])?, "api.calls.db.retry=none");
    Ok(())
}

#[test]
fn pools_and_proxies_stand_between_a_caller_and_its_callee() -> Result<(), Error> {
    let cases = [
        (
            "haproxy.cfg",
            HAPROXY,
            "db pool of db",
            "P.workers=10 | P.queue.max_wait=300ms | P.calls.db.timeout=700ms | P.calls.db.retry.attempts=2 | db.instances=2",
        ),
        (
            "pgbouncer.ini",
            PGBOUNCER,
            "db pool of pgbouncer shop",
            "P.workers=12 | P.queue.limit=38 | P.queue.max_wait=3s",
        ),
        // 100 connections less 40 threads, and 10 in the backlog.
        (
            "application.yml",
            SPRING,
            "api→db pool",
            "P.workers=5 | P.queue.max_wait=2s | api.workers=40 | api.queue.limit=70",
        ),
        ("application.yml", GATEWAY, "", "api.calls.db.timeout=400ms | api.calls.db.retry.attempts=3"),
    ];
    for (name, text, pool, expected) in cases {
        for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            assert_has(&joined("", "", &[(name, &text)])?, &expected.replace("P.", &format!("{pool:?}.")));
        }
    }
    let inside = format!(
        "kind: ConfigMap\nmetadata: {{name: c}}\ndata:\n  pgbouncer.ini: |\n    {}",
        PGBOUNCER.replace('\n', "\n    ")
    );
    assert_has(&joined("", "", &[("a.yaml", &inside)])?, r#""db pool of pgbouncer shop".workers=12"#);
    Ok(())
}

/// PgBouncer 1.18 refuses to start with each of these.
#[test]
fn a_name_in_capitals_is_refused_as_pgbouncer_does() {
    for (name, typed) in [("query_wait", "Query_Wait"), ("pool_size", "POOL_SIZE"), ("[pgbouncer]", "[PgBouncer]")] {
        let files = Files::in_memory([("pgbouncer.ini", PGBOUNCER.replace(name, typed))]);
        let found = tipover::import::read_in(&files, &["pgbouncer.ini"]);
        assert!(found.is_err_and(|error| error.to_string().contains("write it in lower case")), "{typed}");
    }
}

#[test]
fn a_secret_is_never_shown() {
    let secret = "kind: Secret\napiVersion: v1\nmetadata: {name: s}\nstringData:\n  a: hunter2\n  application.yml: |\n    server.tomcat.threads.max: hunter2\n";
    let address = deployment("api", "api", 1, "env: [{name: DB_URL, value: 'postgres://me:hunter2@db/x'}]");
    for text in
        [format!("{address}{secret}"), format!("{address}{secret}  b: [hunter2\n"), secret.replace("a: ", "a: \"")]
    {
        let found = Import::new().run_in(&Files::in_memory([("a.yaml", text)]), &["a.yaml"], None);
        assert!(!format!("{found:?}").contains("hunter2"), "{found:?}");
    }
}

/// A model as the user left it, and the import that wrote it.
type Saved<'a> = (&'a str, &'a Imported);

fn files_of((model, found): Saved<'_>) -> [(&str, &str); 2] {
    [("m.ron", model), ("m.ron.imported", found.record().expect("a record").1)]
}

fn import(traces: &str, earlier: Option<Saved<'_>>) -> Result<Imported, Error> {
    let manifest = deployment("web", "web", 3, "");
    let files =
        [("t.jsonl", traces), ("k8s/a.yaml", &manifest)].into_iter().chain(earlier.into_iter().flat_map(files_of));
    let import = if earlier.is_some() { Import::new() } else { Import::new().load("50/s".parse()?) };
    import.run_in(&Files::in_memory(files), &["t.jsonl", "k8s"], Some(Path::new("m.ron")))
}

#[test]
fn with_its_record_lost_a_model_keeps_every_value() -> Result<(), Error> {
    let traces = Traces { count: 40, kinds: &[PAGE] }.otlp_lines();
    let edited = import(&traces, None)?.model_text()?.replace(r#""db": (workers: 10"#, r#""db": (workers: 4"#);
    let files = Files::in_memory([("t", traces), ("k8s/a.yaml", deployment("web", "web", 3, "")), ("m.ron", edited)]);
    let again = Import::new().load("400/s".parse()?).run_in(&files, &["t"], Some(Path::new("m.ron")))?;
    assert_has(&Model::from_text(again.model_text()?, &files)?, r#"db.workers=4 | clients."users to web".load=50/s"#);
    assert!(again.warnings().iter().any(|warning| warning.starts_with("m.ron.imported is missing")));
    Ok(())
}

#[test]
fn importing_again_refreshes_what_was_measured_and_keeps_edits_and_comments() -> Result<(), Error> {
    let traces = Traces { count: 40, kinds: &[PAGE] }.otlp_lines();
    let found = import(&traces, None)?;
    let first = found.model_text()?;
    assert_eq!(import(&traces, Some((first, &found)))?.model_text()?, first);
    let edited = first
        .replace(
            r#""stock": (workers: 10, work: Fixed("35ms")),"#,
            "// From the load test.\n        \"stock\": (workers: 64, work: Fixed(\"30ms\")), // Ask.",
        )
        .replace(r#""price": (workers: 10,"#, r#""price": (queue: (limit: 9), workers: 10,"#)
        .replace("        \"services.db.workers\": \"10 in 2..200\",\n", "");
    // Now price and stock are each 1 ms quicker, and there are two queries.
    let mut page = PAGE[..7].to_vec();
    (page[2].4, page[4].4) = ([12, 31], [11, 45]);
    let again = import(&Traces { count: 40, kinds: &[&page] }.otlp_lines(), Some((&edited, &found)))?;
    let text = again.model_text()?;
    assert!(
        text.contains("// From the load test.") && text.contains("// Ask.") && !text.contains("services.db.workers"),
        "{text}"
    );
    assert!(again.changes().is_some_and(|all| all.iter().any(|change| {
        change.contains(r#"services.stock.work stays your Fixed("30ms"), though the files give Fixed("34ms")"#)
    })));
    let model = Model::from_text(text, &Files::in_memory([("k8s/a.yaml", deployment("web", "web", 7, ""))]))?;
    assert_has(
        &model,
        r#"stock.workers=64 | stock.work=30ms | price.work=19ms | price.queue.limit=9 | web.calls.db.count=2 |
        web.instances=7 | clients."users to web".load=50/s"#,
    );
    Ok(())
}

#[test]
fn a_value_that_was_typed_or_confirmed_outlasts_any_guess() -> Result<(), Error> {
    let traces = Traces { count: 40, kinds: &[PAGE] }.otlp_lines();
    let at = |load: &str, earlier: Option<Saved<'_>>| {
        let files = [("t", traces.as_str())].into_iter().chain(earlier.into_iter().flat_map(files_of));
        Import::new().load(load.parse()?).run_in(&Files::in_memory(files), &["t"], Some(Path::new("m.ron")))
    };
    let first = at("50/s", None)?;
    let edited = first.model_text()?.replace(r#""stock": (workers: 10"#, r#""stock": (workers: 50"#);
    let edited = edited.replace("        \"services.price.workers\": \"10 in 2..200\",\n", "").replace('\n', "\r\n");
    // At 400/s the guess for stock is 50 too: three times 400/s × 35 ms, rounded up.
    let second = at("400/s", Some((&edited, &first)))?;
    let last = at("4000/s", Some((second.model_text()?, &second)))?.model_text()?.to_owned();
    assert_has(&Model::from_ron(&last)?, "stock.workers=50 | price.workers=10 | db.workers=200");
    assert!(!last.contains("services.stock.workers") && !last.replace("\r\n", "").contains('\n'), "{last}");
    Ok(())
}

#[test]
fn edits_follow_a_part_that_is_split_or_renamed_and_are_not_lost_with_one_that_goes() -> Result<(), Error> {
    let first = import(&Traces { count: 40, kinds: &[PAGE] }.otlp_lines(), None)?;
    let edited = first
        .model_text()?
        .replace(r#"(to: "stock","#, r#"(to: "stock", retry: (attempts: 5),"#)
        .replace(r#"timeout: "2s""#, r#"timeout: "7s""#)
        .replace(r#""db": (workers: 10"#, r#""db": (workers: 4"#)
        .replace(r#""price": (workers: 10"#, r#""price": (workers: 77"#);
    // Now web and stock have a second endpoint, and nobody calls price.
    let without_price = [PAGE[0], PAGE[3], ("stock", Some(1), 2, "GET /stock", [10, 45], ""), PAGE[5]];
    let other = [
        ("web", None, 2, "POST /buy", [0, 9], ""),
        ("web", Some(0), 3, "POST", [1, 3], ""),
        ("stock", Some(1), 2, "POST /take", [1, 3], ""),
    ];
    let traces = Traces { count: 40, kinds: &[&without_price, &other] }.otlp_lines();
    let manifest = deployment("web", "web", 3, "");
    let sources = [("t.jsonl", traces.as_str()), ("k8s/a.yaml", &manifest)];
    let files = Files::in_memory(sources.into_iter().chain(files_of((&edited, &first))));
    let found = Import::new().same("db", "pg").run_in(&files, &["t.jsonl"], Some(Path::new("m.ron")))?;
    let model = Model::from_text(found.model_text()?, &files)?;
    assert_eq!(Vec::from_iter(model.client_names()).len(), 2);
    assert_has(
        &model,
        r#"web.calls."stock GET /stock".retry.attempts=5 | web.calls."stock POST /take".retry.attempts=5 | pg.workers=4 |
        clients."users to web POST /buy".call.timeout=7s | clients."users to web POST /buy".load=25/s"#,
    );
    assert!(
        found.model_text()?.contains("// No longer seen: price (workers: 77") && model.service_index("price").is_err()
    );
    Ok(())
}

#[test]
fn a_route_in_another_namespace_governs_nothing_and_a_store_gets_no_default() -> Result<(), Error> {
    let within =
        |text: &str, namespace: &str| text.replace("{name: db}", &format!("{{name: db, namespace: {namespace}}}"));
    let routes = within(&ROUTE.replace("attempts: 3", "attempts: 9"), "staging") + "---\n" + &within(ROUTE, "shop");
    let sources = [("a.yaml", &*within(&deployment("db", "db", 1, ""), "shop")), ("mesh.yaml", &routes)];
    assert_has(&joined("", "", &sources)?, "api.calls.db.retry.attempts=4");
    let text = MODEL.replace("FIELDS", "").replace("CALL", "").replace(r#""db": ("#, r#""db": (store: true, "#);
    assert_has(
        &Model::from_text(&text, &Files::in_memory([("k8s/a.yaml", ROUTE.replace("db", "other"))]))?,
        "api.calls.db.retry=none",
    );
    Ok(())
}

#[test]
fn a_traced_retry_is_left_out_only_for_a_policy_that_retries() -> Result<(), Error> {
    let spans = [
        ("api", None, 2, "GET /a", [0, 30], ""),
        ("api", Some(0), 3, "GET", [5, 15], "peer.service=tax error=true"),
        ("api", Some(0), 3, "GET", [15, 25], "peer.service=tax"),
    ];
    for (policy, attempts) in
        [("bulkhead.instances.tax.maxConcurrentCalls=50", "3"), ("retry.instances.tax.maxAttempts=2", "2")]
    {
        let settings = format!("spring.application.name=api\nresilience4j.{policy}\n");
        let files = Files::in_memory([
            ("t", Traces { count: 9, kinds: &[&spans] }.otlp_lines()),
            ("application.properties", settings),
        ]);
        let found = Import::new().run_in(&files, &["t", "application.properties"], None)?;
        assert_has(
            &Model::from_text(found.model_text()?, &files)?,
            &format!("api.calls.tax.retry.attempts={attempts}"),
        );
    }
    Ok(())
}

#[test]
fn stable_on_guesses_says_so_and_names_those_that_matter() -> Result<(), Error> {
    let model = |low: u32| {
        Model::from_ron(&format!(
            r#"(services: {{"api": (workers: 50, work: Fixed("1ms"), blocking: false, calls: [(to: "db")]), "db": (workers: 20, work: Exponential("20ms"))}},
            clients: {{"web": (load: Poisson("300/s"), call: (to: "api", timeout: "1s"))}},
            assumed: {{"services.api.workers": "50 in 10..99", "services.db.workers": "20 in {low}..99"}})"#
        ))
    };
    // 300/s of 20 ms keep 6 workers busy.
    let report = tipover::check(&model(5)?);
    assert_eq!((report.verdict(), report.passes()), (Verdict::Unknown, None), "{}", report.headline());
    let named = Vec::from_iter(report.hangs_on().iter().map(|guess| (guess.path(), guess.tried(), guess.verdict())));
    assert_eq!(named, [("services.db.workers", "5", Verdict::Overloaded)]);
    let safe = tipover::check(&model(10)?);
    assert!(safe.hangs_on().is_empty() && safe.headline().starts_with("Stable, on 2 guessed numbers:"));
    assert!(
        solve(&model(5)?.with(["services.db.workers=21", "services.api.workers=9"])?).headline().starts_with("Stable:")
    );
    Ok(())
}
