//! A team's real numbers: from launches, Compose files, code and libraries' defaults. Each expected value is from the files
//! beside it, or from that library's own documentation.

use std::path::Path;

use tipover::{
    Error, Files, Model,
    check::{Report, Verdict},
    diff::{Change, Diff},
    import::Import,
};

use crate::{common::solve, sources::deployment, spans::*, traces::assert_has};

type Repository<'a> = &'a [(&'a str, &'a str)];

/// web calls api, which takes 100 ms in a database.
const REQUEST: &[Span] = &[
    ("web", None, SERVER, "GET /", [0, 104], ""),
    ("web", Some(0), CLIENT, "GET", [2, 104], ""),
    ("api", Some(1), SERVER, "GET /item", [2, 104], ""),
    ("api", Some(2), CLIENT, "SELECT", [4, 104], "db.system=postgresql server.address=db"),
];

fn model_text(repository: Repository<'_>) -> Result<String, Error> {
    let traces = Traces { count: 40, kinds: &[REQUEST] }.otlp_lines();
    let files = Files::in_memory(repository.iter().copied().chain([("traces.json", traces.as_str())]));
    let found = Import::new().load("5/s".parse()?).run_in(&files, &["."], Some(Path::new("m.ron")))?;
    found.model_text().map(str::to_owned)
}

fn read(model: &str, repository: Repository<'_>) -> Result<Model, Error> {
    Model::from_file_in(&Files::in_memory(repository.iter().copied().chain([("m.ron", model)])), "m.ron", [""; 0])
}

fn imported(repository: Repository<'_>) -> Result<Model, Error> {
    read(&model_text(repository)?, repository)
}

fn api(container: &str) -> String {
    deployment("api", "api", 1, container)
}

#[test]
fn a_launch_gives_the_workers_as_fact() -> Result<(), Error> {
    let with_variable = |variable: &str| format!("command: [gunicorn, app], env: [{variable}]");
    let cases: [(String, Repository<'_>, u64); 13] = [
        (
            "command: [gunicorn, -c, /app/prod/g.py]".into(),
            &[("api/dev/g.py", "workers = 2\n"), ("api/prod/g.py", "workers = 9\n")],
            9,
        ),
        ("command: [./run.sh]".into(), &[("api/run.sh", "export N=2\ngunicorn -w ${N:-8}\n")], 2),
        ("command: [gunicorn, -w3, --threads, '4', app]".into(), &[], 12),
        ("command: [sh, -c, 'exec gunicorn -w $N app'], env: [{name: N, value: '6'}]".into(), &[], 6),
        (with_variable("{name: WEB_CONCURRENCY, value: '5'}"), &[], 5),
        (with_variable("{name: GUNICORN_CMD_ARGS, value: '--threads=7'}"), &[], 7),
        // The file wins over that variable, and a flag over the file.
        (
            with_variable("{name: WEB_CONCURRENCY, value: '5'}"),
            &[("api/gunicorn.conf.py", "workers = 2\nthreads = 3  # each\n")],
            6,
        ),
        ("args: [gunicorn, --threads=8]".into(), &[("api/gunicorn.conf.py", "workers = 2\nthreads = 3\n")], 16),
        (
            "image: api".into(),
            &[("api/Dockerfile", "FROM python\nENV N=2\nCMD gunicorn app \\\n  --workers ${N:-9} --threads ${T:-5}\n")],
            10,
        ),
        (
            "args: [--workers=3]".into(),
            &[("api/Dockerfile", "FROM a\nENTRYPOINT [\"gunicorn\",\"app\"]\nCMD [\"-w\", \"9\"]\n")],
            3,
        ),
        ("image: api".into(), &[("api/Procfile", "worker: sidekiq -c 25\nweb: bundle exec puma -t 2:8 -w 2\n")], 16),
        ("command: [./start.sh]".into(), &[("api/start.sh", "#!/bin/sh\nmigrate\nexec uwsgi --processes 4\n")], 4),
        (
            "command: [puma]".into(),
            &[("api/config/puma.rb", "max_threads = ENV.fetch(\"RAILS_MAX_THREADS\", 3)\nthreads 1, max_threads\n")],
            3,
        ),
    ];
    for (container, files, workers) in cases {
        let manifest = api(&container);
        let repository = [files, &[("k8s.yaml", manifest.as_str())]].concat();
        let text = model_text(&repository)?;
        assert_has(&read(&text, &repository)?, &format!("api.workers={workers}"));
        assert!(!text.contains("services.api.workers"), "{container} is guessed in {text}");
    }
    Ok(())
}

#[test]
fn a_servers_default_is_a_guess_with_its_reason() -> Result<(), Error> {
    let cases: [(Repository<'_>, &str, &str); 4] = [
        (
            &[("api/requirements.txt", "gunicorn==23.0\n")],
            "api.workers=1 | api.blocking=true",
            "gunicorn has 1 by default",
        ),
        (&[("api/package.json", "{}")], "api.workers=1 | api.blocking=false", "Node runs one thing at a time"),
        (&[("api/go.mod", "module api\n")], "api.blocking=false", "Go has no limit on requests"),
        (
            &[("api/Procfile", "web: gunicorn app\n"), ("api/gunicorn.conf.py", "workers = cpu_count() * 2 + 1\n")],
            "api.workers=1",
            "api/gunicorn.conf.py:1 sets something that cannot be read",
        ),
    ];
    for (repository, expected, reason) in cases {
        assert_has(&imported(repository)?, expected);
        assert!(model_text(repository)?.contains(reason), "{}", model_text(repository)?);
    }
    Ok(())
}

#[test]
fn a_launch_that_may_be_otherwise_is_no_fact() -> Result<(), Error> {
    let plain = "command: [gunicorn, app]";
    let settings = |text| vec![("api/gunicorn.conf.py", text)];
    let cases = [
        (plain, settings("workers = min(cpu_count(), 8)\n")),
        (plain, settings("workers = CORES - 1\n")),
        (plain, settings("if DEBUG:\n    workers = 16\n")),
        (plain, vec![("api/dev/gunicorn.conf.py", "workers = 2\n"), ("api/prod/gunicorn.conf.py", "workers = 9\n")]),
        (plain, settings("\"\"\"\nworkers = 32\n\"\"\"\n")),
        (plain, vec![("api/deploy/gunicorn.conf.py", "workers = 32\n")]),
        ("command: [gunicorn], volumeMounts: [{mountPath: /app/gunicorn.conf.py}]", settings("workers = 32\n")),
        ("command: [./run.sh]", vec![("api/run.sh", ". ./prod.env\ngunicorn -w ${N:-32}\n")]),
        ("command: [sh, -c, 'if x; then gunicorn -w 1; else gunicorn -w 32; fi']", vec![]),
        ("command: [pm2-runtime, -i, '0']", vec![]),
        ("command: [sh, -c, 'gunicorn -w ${N:-8}'], envFrom: [{secretRef: {name: s}}]", vec![]),
        (
            "image: a",
            vec![("api/Dockerfile.dev", "CMD gunicorn -w 9\n"), ("api/Dockerfile.prod", "CMD gunicorn -w 2\n")],
        ),
        ("command: [./run.sh]", vec![("api/run.sh", "case $1 in\nweb) gunicorn -w 2;;\n*) celery -c 32;;\nesac\n")]),
    ];
    for (container, files) in cases {
        let manifest = api(container);
        let text = model_text(&[&files[..], &[("k8s.yaml", &manifest)]].concat())?;
        assert!(text.contains("services.api.workers"), "{container} with {files:?} gives {text}");
    }
    Ok(())
}

#[test]
fn a_librarys_defaults_hold_until_its_code_says_otherwise() -> Result<(), Error> {
    let cases = [
        ("web/a.js", "import got from 'got';\n", "web.calls.api.retry.attempts=3 | web.calls.api.timeout=none"),
        (
            "web/a.js",
            "import got from 'got';\ngot.extend({timeout: {request: 700}, retry: {limit: 4}});\n",
            "web.calls.api.retry.attempts=5 | web.calls.api.timeout=700ms",
        ),
        ("web/a.py", "import httpx\n", "web.calls.api.timeout=5s | web.calls.api.retry=none"),
        (
            "web/a.py",
            "import requests\nfrom urllib3.util import Retry\nAPI_TIMEOUT = 1.5\nr = Retry(total=6)\nget(url, timeout=API_TIMEOUT)\n",
            "web.calls.api.timeout=1.5s | web.calls.api.retry.attempts=7",
        ),
        (
            "web/a.go",
            "import (\n\t\"net/http\"\n)\nvar c = http.Client{Timeout: 250 * time.Millisecond}\n",
            "web.calls.api.timeout=250ms",
        ),
        (
            "web/A.java",
            "import okhttp3.OkHttpClient;\nb.readTimeout(900, TimeUnit.MILLISECONDS);\n",
            "web.calls.api.timeout=900ms",
        ),
        (
            "web/a.js",
            "import got from 'got';\nconst limit = parseInt(process.env.N || '4', 10);\ngot({retry: {limit: limit}});\n",
            "web.calls.api.retry.attempts=5",
        ),
        ("web/a.js", "fetch(url, {signal: AbortSignal.timeout(600)});\n", "web.calls.api.timeout=600ms"),
        (
            "web/a.py",
            "import tenacity\nGOES = 7\n@retry(stop=stop_after_attempt(GOES))\n",
            "web.calls.api.retry.attempts=7",
        ),
        ("web/a.py", "import requests\nHTTPAdapter(max_retries=9999)\n", "web.calls.api.retry.attempts=1000"),
        ("web/a.py", "import httpx\nhttpx.Timeout(30, read=.3)\nclient(timeout=30)\n", "web.calls.api.timeout=300ms"),
        // A comment and a test set nothing.
        ("web/a.js", "const axios = require('axios');\n// timeout: 300\n", "web.calls.api.timeout=none"),
        ("web/tests/a.js", "import got from 'got';\n", "web.calls.api.retry=none"),
        ("api/a.js", "const { Pool } = require('pg');\n", "api.pools.db.size=10"),
        ("api/a.js", "const { Pool } = require('pg');\nnew Pool({ max: 3 });\n", "api.pools.db.size=3"),
        ("api/a.py", "from sqlalchemy import create_engine\ncreate_engine(url, pool_size=2)\n", "api.pools.db.size=12"),
    ];
    for (file, code, expected) in cases {
        assert_has(&imported(&[(file, code), ("web/README.py", "")])?, expected);
    }
    Ok(())
}

#[test]
fn the_range_of_attempts_has_every_retry_that_the_code_may_add() -> Result<(), Error> {
    // A count may be of retries, so each stands for one attempt more.
    let cases = [
        ("import requests\nfor attempt in range(10):\n    get(url)\n", "1 in 1..11"),
        ("import requests\nfor _ in range(12):\n    try:\n        get(url)\n", "1 in 1..13"),
        ("@backoff.on_exception(expo, max_tries=6)\n", "1 in 1..7"),
        ("import requests, tenacity\nHTTPAdapter(max_retries=2)\n@retry(stop=stop_after_attempt(4))\n", "4 in 1..20"),
        ("import requests\nHTTPAdapter(max_retries=2)\nLIMIT = 9\nwhile tries < LIMIT:\n", "3 in 1..30"),
    ];
    for (code, guess) in cases {
        let text = model_text(&[("web/a.py", code)])?;
        assert!(text.contains(&format!("web.calls.api.retry.attempts\": \"{guess} because")), "{code} gives {text}");
    }
    Ok(())
}

#[test]
fn a_compose_file_that_does_not_parse_is_refused_at_its_line() {
    let refused = model_text(&[("compose.yaml", "services:\n\tweb:\n\t\tbuild: web\n"), ("web/a.py", "")]);
    assert!(refused.is_err_and(|error| error.file() == Some("compose.yaml") && error.location().is_some()));
}

#[test]
fn a_change_beside_the_launch_cannot_pass() -> Result<(), Error> {
    let repository = [
        (
            "compose.yaml",
            "services:\n  web: {build: web}\n  api:\n    build: {context: api, target: big, args: {N: 16}}\n    cpuset: 0-3\n",
        ),
        ("api/Dockerfile", "FROM a AS small\nCMD gunicorn -w 1\nFROM a AS big\nCMD gunicorn -w 16\nFROM big\n"),
        ("web/a.py", "import requests\nfor attempt in range(1):\n    get(url, auth='me:hunter2', timeout=5)\n"),
        ("web/.env", "POLL_TIMEOUT=1\n"),
    ];
    let text = model_text(&repository)?;
    let old = read(&text, &repository)?;
    assert_has(&old, "api.workers=16 | api.slowdown.cores=4");
    for (from, to) in [
        ("target: big", "target: small"),
        (" -w 16", ""),
        ("N: 16", "N: 1"),
        ("range(1)", "range(20)"),
        ("TIMEOUT=1", "TIMEOUT=0.01"),
        ("auth=", "login="),
        ("import requests\n", "import requests\nwhile True:\n    try: return get(url)\n"),
    ] {
        let changed = repository.map(|(name, text)| (name, text.replace(from, to)));
        let new = read(&text, &Vec::from_iter(changed.iter().map(|(name, text)| (*name, text.as_str()))))?;
        let found = Diff::new(&old, &new).without_advice().run();
        assert!(matches!(found.change(), Change::Worse | Change::Unknown), "{to}: {}", found.headline());
        assert!(!format!("{:?}", found.unread()).contains("hunter2"));
    }
    Ok(())
}

#[test]
fn spans_name_the_library_where_there_is_no_code() -> Result<(), Error> {
    let mut spans = REQUEST.to_vec();
    spans[2].5 = "user_agent.original=python-httpx/0.28.1";
    let files = Files::in_memory([("t", Traces { count: 40, kinds: &[&spans] }.otlp_lines())]);
    let found = Import::new().run_in(&files, &["t"], None)?;
    assert_has(&Model::from_text(found.model_text()?, &files)?, "web.calls.api.timeout=5s");
    Ok(())
}

#[test]
fn each_process_has_its_own_pool() -> Result<(), Error> {
    let manifest = deployment("api", "api", 3, "command: [gunicorn, -w, '2', --threads, '8']");
    let model = imported(&[("k8s.yaml", &manifest), ("api/a.py", "from psycopg_pool import ConnectionPool\n")])?;
    assert_has(&model, r#""api→db pool".instances=6 | "api→db pool".workers=4 | api.pools.db.max_wait=30s"#);
    assert_has(&model.with(["services.api.pools.db.size=9"])?, r#""api→db pool".workers=9"#);
    Ok(())
}

const COMPOSE: &str = "services:\n  web:\n    build: ./front\n    environment: [API_TIMEOUT_MS=400, API_RETRIES]\n  \
    api:\n    image: shop/api\n    command: gunicorn --threads ${THREADS:-2} app\n    env_file: api.env\n    \
    deploy: {replicas: 2, resources: {limits: {cpus: '0.5', memory: 256m}}}\n  debugger: {image: a, profiles: [debug]}\n";

#[test]
fn compose_is_read_with_its_variables_and_its_override() -> Result<(), Error> {
    let repository = [
        ("compose.yaml", COMPOSE),
        ("compose.override.yaml", "services:\n  api:\n    deploy: {replicas: 5}\n"),
        (".env", "# For all\nTHREADS=6\nexport API_RETRIES=\"3\"\n"),
        ("api.env", "WEB_CONCURRENCY=2 # one for each core\n"),
        ("front/package.json", "{}"),
    ];
    assert_has(
        &imported(&repository)?,
        "api.instances=5 | api.workers=12 | api.slowdown.cores=0.5 | api.memory.limit=256MiB | web.blocking=false |
        web.calls.api.timeout=400ms | web.calls.api.retry.attempts=4",
    );
    let with_another = [&repository[..], &[("compose.prod.yaml", "services:\n  api: {scale: 1}\n")]].concat();
    assert!(solve(&imported(&with_another)?).headline().starts_with("Unknown: compose.prod.yaml may be deployed"));
    Ok(())
}

fn bound(binding: &str) -> String {
    format!(
        r#"(sources: ["k8s.yaml"], bind: {{"services.api.calls.db.retry.attempts": {binding}}},
        services: {{"api": (workers: 8, work: Fixed("1ms"), calls: [(to: "db", timeout: "1s")]), "db": (workers: 8, work: Fixed("5ms"))}},
        clients: {{"web": (load: Poisson("10/s"), call: (to: "api"))}})"#
    )
}

#[test]
fn a_value_is_read_from_wherever_it_is_bound_and_from_only_one_place() -> Result<(), Error> {
    let manifest = api(
        "args: [--tries, '5', --twice=1, --twice=2], env: [{name: RETRIES, value: '3'}, {name: HIDDEN, valueFrom: {secretKeyRef: {}}}]",
    );
    let repository = [
        ("k8s.yaml", manifest.as_str()),
        ("a.yaml", "db:\n  clients:\n  - {tries: 6}\n"),
        ("a.json", r#"{"db": {"tries": 7}}"#),
        ("a.toml", "[db]\ntries = 8 # at most\nname = 'hunter2'\n"),
        (".env", "TRIES='9'\r\n"),
        ("a.go", "tries := 1_0\nother := 1\nother := 2\n"),
    ];
    let found = [
        (r#"(variable: "RETRIES", plus: 1)"#, 4),
        (r#"(argument: "--tries")"#, 5),
        (r#"(file: "a.yaml", key: "db.clients.0.tries")"#, 6),
        (r#"(file: "a.json", key: "db.tries")"#, 7),
        (r#"(file: "a.toml", key: "db.tries")"#, 8),
        (r#"(file: ".env", key: "TRIES")"#, 9),
        (r#"(file: "a.go", pattern: "tries := (\\w+)")"#, 10),
    ];
    for (binding, attempts) in found {
        let model = read(&bound(binding), &repository)?;
        assert_has(&model, &format!("api.calls.db.retry.attempts={attempts}"));
        assert_eq!(solve(&model).verdict(), Verdict::Stable);
    }
    let not_found = [
        (r#"(variable: "GONE")"#, "is not there"),
        (r#"(variable: "HIDDEN")"#, "from outside the sources"),
        (r#"(argument: "--twice")"#, "is both at"),
        (r#"(file: "a.go", pattern: "other := (\\d)")"#, "is both at a.go:2 and at a.go:3"),
        (r#"(file: "gone.yaml", key: "a")"#, "cannot be read"),
        (r#"(file: "a.toml", key: "db.name")"#, "is no such value at a.toml:3"),
    ];
    for (binding, why) in not_found {
        let report = solve(&read(&bound(binding), &repository)?);
        assert!(report.verdict() == Verdict::Unknown && report.headline().contains(why), "{}", report.headline());
        assert!(!report.headline().contains("hunter2"));
    }
    for malformed in
        [r#"(file: "a.go")"#, r#"(file: "a.go", pattern: "no group")"#, r#"(variable: "A", argument: "-a")"#]
    {
        assert!(
            read(&bound(malformed), &repository)
                .is_err_and(|error| error.path().is_some_and(|at| at.starts_with("bind.")))
        );
    }
    Ok(())
}

#[test]
fn a_change_in_code_is_judged_if_it_is_bound_and_unread_if_it_may_matter() -> Result<(), Error> {
    let code =
        "import got from 'got';\nconst api = got.extend({ timeout: { request: 900 } });\nconst greeting = 'hello';\n";
    let text = model_text(&[("web/a.js", code)])?;
    let compared = |changed: &str| {
        let [old, new] = [code, changed].map(|code| read(&text, &[("web/a.js", code)]));
        Ok::<_, Error>(Diff::new(&old?, &new?).run())
    };
    // Every request takes over 100 ms.
    let shorter = compared(&code.replace("900", "50"))?;
    assert_eq!(
        (shorter.change(), shorter.causes()[0].sentence()),
        (Change::Worse, "web/a.js:2 lowers `request` from 900 to 50")
    );
    for unread in
        ["} }", "900"].map(|old| code.replace(old, if old == "900" { "900 / 9" } else { "}, retry: { limit: 9 } }" }))
    {
        assert_eq!(compared(&unread)?.unread()[0].line(), Some(2), "{unread}");
    }
    for lost in [code.replace("900", "900 / 9"), code.replace("const api", "// const api")] {
        assert_eq!(solve(&read(&text, &[("web/a.js", &lost)])?).verdict(), Verdict::Unknown, "{lost}");
    }
    assert_eq!(compared(&format!("import retry from 'axios-retry';\n{code}"))?.change(), Change::Unknown);
    for added in ["const one = pLimit(1);", "while (!answer) {\n  answer = await api.get('a').catch(() => null);\n}"] {
        assert_eq!(compared(&format!("{code}{added}\n"))?.change(), Change::Unknown, "{added}");
    }
    assert_eq!(compared(&format!("// timeout: 5\n{}", code.replace("hello", "hi")))?.change(), Change::Same);
    Ok(())
}

#[test]
fn a_fix_is_given_in_the_stacks_own_terms_before_any_that_takes_new_code() -> Result<(), Error> {
    let manifest = api("command: [gunicorn, --threads=4]");
    let repository = [
        ("k8s.yaml", manifest.as_str()),
        ("web/a.js", "import got from 'got';\ngot.extend({ timeout: { request: 900 } });\n"),
    ];
    // Four threads serve 39/s, and three attempts make 60/s of this.
    let model = imported(&repository)?.with([
        "clients.*.load=20/s",
        "clients.*.call.retry=none",
        "clients.*.call.timeout=30s",
        "assumed={}",
    ])?;
    let advice = tipover::fix::fix(&model);
    let has_terms: Vec<bool> = advice.fixes().iter().map(|fix| !fix.in_source().is_empty()).collect();
    assert!(has_terms[0] && has_terms.is_sorted_by(|earlier, later| earlier >= later), "{advice:?}");
    let terms = Vec::from_iter(advice.fixes().iter().flat_map(|fix| fix.in_source()).cloned()).join("\n");
    assert!(terms.contains("Set `retry.limit` of got in web to"), "{terms}");
    Ok(())
}

#[test]
fn stores_and_telemetry_get_no_users_and_with_no_calls_nothing_is_stable() -> Result<(), Error> {
    let manifests = [("web", "shop/web"), ("docs", "mongo:7"), ("spans", "jaegertracing/all-in-one")];
    let manifests = manifests.map(|(name, image)| deployment(name, name, 1, &format!("image: '{image}'"))).concat();
    let files = Files::in_memory([("k8s.yaml", manifests)]);
    let found = Import::new().load("1/min".parse()?).run_in(&files, &["k8s.yaml"], None)?;
    let model = Model::from_text(found.model_text()?, &files)?;
    assert_eq!(
        (Vec::from_iter(model.client_names()), Vec::from_iter(model.service_names())),
        (vec!["users to web"], vec!["web", "docs"])
    );
    for report in [tipover::check(&model), solve(&model)] {
        assert_eq!(
            (report.verdict(), report.hangs_on()[0].question()),
            (Verdict::Unknown, "Which services does web call?")
        );
    }
    Ok(())
}

#[test]
fn what_is_not_read_is_named() -> Result<(), Error> {
    let knative = "apiVersion: serving.knative.dev/v1\nkind: Service\nmetadata: {name: a}\n";
    for (file, text, tool) in [("main.tf", "desired_count = 2\n", "Terraform"), ("a.yaml", knative, "Knative")] {
        let refused = Import::new().run_in(&Files::in_memory([(file, text)]), &["."], None).err();
        assert!(refused.is_some_and(|error| error.message().starts_with(&format!("{tool} is not read ({file})"))));
    }
    Ok(())
}

/// 100/s on a capacity of 1,000/s.
fn guessing(call: &str, assumed: &str) -> Result<Report, Error> {
    let model = format!(
        r#"(services: {{"api": (workers: 500, work: Fixed("1ms"), calls: [(to: "db", {call})]), "db": (workers: 20, work: Exponential("20ms"))}},
        clients: {{"web": (load: Poisson("100/s"), call: (to: "api"))}}, assumed: {{{assumed}}})"#
    );
    Ok(tipover::check(&Model::from_ron(&model)?))
}

#[test]
fn a_pass_holds_over_all_ranges_together() -> Result<(), Error> {
    const CALL: &str = r#"timeout: "1s", retry: (attempts: 2)"#;
    let [workers, attempts] =
        [r#""services.db.workers": "20 in 6..40""#, r#""services.api.calls.db.retry.attempts": "2 in 1..5""#];
    // 200/s of 300/s, and 500/s of 1,000/s, are carried; 500/s of 300/s is not.
    assert_eq!([guessing(CALL, workers)?.verdict(), guessing(CALL, attempts)?.verdict()], [Verdict::Stable; 2]);
    let both = guessing(CALL, &format!(r#"{workers}, {attempts}, "services.api.work": "1ms in 1ms..2ms""#))?;
    let mut asked =
        Vec::from_iter(both.hangs_on().iter().map(|asked| (asked.paste_in(), asked.paste(), asked.alone())));
    asked.sort_unstable();
    assert_eq!(both.verdict(), Verdict::Unknown);
    assert_eq!(
        asked,
        [("services.api.calls.db", "retry: (attempts: 2),", false), ("services.db", "workers: 20,", false)]
    );
    // Two calls are out on average, so a bulkhead of one refuses most, though it adds no load.
    assert_eq!(
        guessing("concurrency: 50", r#""services.api.calls.db.concurrency": "50 in 1..100""#)?.verdict(),
        Verdict::Unknown
    );
    Ok(())
}

#[test]
fn any_other_verdict_that_hangs_on_a_guess_says_so_at_once() -> Result<(), Error> {
    let report = guessing("count: 12", r#""services.api.calls.db.count": "12 in 1..20 because a log says so""#)?;
    assert!(report.headline().starts_with("Overloaded") && report.headline().ends_with("hangs on 1 guessed number."));
    assert_eq!(report.hangs_on()[0].reason(), Some("a log says so"));
    Ok(())
}

#[test]
fn the_real_stack_has_the_exit_load_that_was_measured() -> Result<(), Error> {
    /// By `examples/quotes/run`, which also wrote the traces.
    const MEASURED: [f64; 2] = [7.0, 11.9];
    let files = Files::disk();
    let found = Import::new().load("20/s".parse()?).run_in(
        &files,
        &["examples/quotes/repo", "examples/quotes/traces"],
        None,
    )?;
    let model = Model::from_text(found.model_text()?, &files)?
        .with(["clients.*.call.timeout=6s", "clients.*.call.retry.attempts=1"])?;
    assert_has(
        &model,
        "web.calls.rates.timeout=800ms | web.calls.rates.retry.attempts=3 | rates.workers=16 | rates.pools.db.size=4",
    );
    let report = tipover::check(&model);
    let exit = report.exit().map_or(0.0, |exit| exit.load().as_per_second());
    assert!(
        report.verdict() == Verdict::Vulnerable && (0.8 * MEASURED[0]..1.2 * MEASURED[1]).contains(&exit),
        "{exit}"
    );
    Ok(())
}
