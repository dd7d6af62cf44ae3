//! `diff` on a real repository with manifests and a mesh file, as a pull request has it.

use std::{fs, path::Path, process::Command};

use tempfile::TempDir;
use tipover::{
    Error, Files, Model,
    diff::{Change, Diff},
};

use crate::common::{Ran, base, shipped};

/// Six instances serve 2,400/s. With two attempts they recover below 1,200/s, and the load is 1,000/s.
const MODEL: &str = r#"(
    sources: ["k8s", "mesh"],
    services: {
        "web": (workers: 50, work: Fixed("1ms"), blocking: false, calls: [(to: "stock")]),
        "stock": (workers: 8, work: Exponential("20ms"), queue: (limit: 800)),
    },
    clients: {"users": (load: Poisson("1000/s"), call: (to: "web", timeout: "5s"))},
)"#;
const MANIFEST: &str = "apiVersion: apps/v1
kind: Deployment
metadata:
  name: stock
spec:
  replicas: 6
  template:
    spec:
      containers:
        - name: main
          resources:
            limits:
              cpu: 8
";
/// With this the checks take far longer, so only the tests that are about it have it.
const PROBE: &str = "          livenessProbe:
            httpGet: {path: /}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
";
const ROUTE: &str = "apiVersion: networking.istio.io/v1
kind: VirtualService
metadata:
  name: stock
spec:
  hosts: [stock]
  http:
    - retries:
        attempts: 1
        perTryTimeout: 300ms
        retryOn: 5xx
      route: [{destination: {host: stock}}]
";

struct Repository(TempDir);

impl Repository {
    fn new() -> std::io::Result<Self> {
        let repository = Self(tempfile::tempdir()?);
        for (file, text) in [("shop.ron", MODEL), ("k8s/stock.yaml", MANIFEST), ("mesh/stock.yaml", ROUTE)] {
            fs::create_dir_all(repository.0.path().join(file).parent().unwrap_or(Path::new("")))?;
            fs::write(repository.0.path().join(file), text)?;
        }
        repository.shell("git init -q");
        Ok(repository.committed())
    }

    fn shell(&self, line: &str) -> Ran {
        let binary = Path::new(env!("CARGO_BIN_EXE_tipover")).parent().map(Path::to_owned);
        let path = std::env::join_paths(
            binary.into_iter().chain(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())),
        );
        let mut command = Command::new("sh");
        command
            .args(["-c", line])
            .current_dir(&self.0)
            .env("PATH", path.expect("a path"))
            .env_remove("GIT_DIR")
            .env_remove("GIT_INDEX_FILE");
        let done = command.output().expect("a shell");
        let [out, err] = [done.stdout, done.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ran { code: done.status.code().unwrap_or(-1), out, err }
    }

    fn committed(self) -> Self {
        let ran = self.shell("git add -A && git -c user.name=test -c user.email=test@example.org -c commit.gpgsign=false commit -qm change");
        assert_eq!(ran.code, 0, "{}", ran.err);
        self
    }

    fn changed(self, file: &str, from: &str, to: &str) -> std::io::Result<Self> {
        let text = fs::read_to_string(self.0.path().join(file))?;
        assert!(text.contains(from));
        fs::write(self.0.path().join(file), text.replace(from, to)).map(|()| self)
    }

    fn with_a_probe(self) -> std::io::Result<Self> {
        self.changed("k8s/stock.yaml", "cpu: 8\n", &format!("cpu: 8\n{PROBE}"))
    }

    fn with_more_retries(self) -> std::io::Result<Self> {
        self.changed("mesh/stock.yaml", "attempts: 1", "attempts: 4")
    }

    fn diff(&self) -> (i32, serde_json::Value) {
        let ran = self.shell("tipover diff --base HEAD shop.ron --format json");
        (ran.code, ran.json())
    }
}

#[test]
fn each_harmful_change_fails_at_its_own_line() -> std::io::Result<()> {
    let cases = [
        ("mesh/stock.yaml", "attempts: 1", "attempts: 4", 9, "raises `retries.attempts` from 1 to 4"),
        ("k8s/stock.yaml", "replicas: 6", "replicas: 1", 6, "lowers `replicas` from 6 to 1"),
        (
            "k8s/stock.yaml",
            "failureThreshold: 6",
            "failureThreshold: 1",
            18,
            "lowers `livenessProbe.failureThreshold` from 6 to 1",
        ),
        ("k8s/stock.yaml", "cpu: 8", "cpu: 4", 13, "lowers `resources.limits.cpu` from 8 to 4"),
    ];
    for (file, from, to, line, words) in cases {
        // A harmless change goes with each but the probe's, since any change stirs the chances of a crash loop.
        let workers = if words.contains("Probe") { "workers: 50" } else { "workers: 60" };
        let repository =
            if words.contains("Probe") { Repository::new()?.with_a_probe()?.committed() } else { Repository::new()? };
        let repository = repository.changed(file, from, to)?.changed("shop.ron", "workers: 50", workers)?;
        let (before, (code, json)) = (repository.shell("git status --porcelain").out, repository.diff());
        let cause = &json["causes"][0];
        assert_eq!(
            (code, &cause["file"], &cause["line"], &cause["part"]),
            (1, &file.into(), &line.into(), &"alone".into()),
            "{json:#}"
        );
        assert!(
            json["summary"]
                .as_str()
                .is_some_and(|summary| summary.starts_with("Worse: stable → ") && summary.contains(words)),
            "{json:#}"
        );
        assert_eq!(repository.shell("git status --porcelain").out, before);
    }
    Ok(())
}

#[test]
fn what_does_no_harm_passes_and_a_fix_is_better() -> std::io::Result<()> {
    let labelled =
        Repository::new()?.changed("k8s/stock.yaml", "  name: stock\n", "  name: stock\n  labels: {team: a}\n")?;
    let reformatted =
        Repository::new()?.changed("mesh/stock.yaml", "\n", "\r\n\r\n")?.changed("shop.ron", ", ", ",\n")?;
    let vulnerable = || Ok::<_, std::io::Error>(Repository::new()?.with_more_retries()?.committed());
    let harmless = vulnerable()?.changed("shop.ron", r#"Fixed("1ms")"#, r#"Fixed("1.2ms")"#)?;
    let fixed = vulnerable()?.changed("mesh/stock.yaml", "attempts: 4", "attempts: 1")?;
    for (repository, change, verdict) in [
        (labelled, "same", "stable"),
        (reformatted, "same", "stable"),
        (harmless, "same", "vulnerable"),
        (fixed, "better", "stable"),
    ] {
        let (code, json) = repository.diff();
        assert_eq!(
            (code, &json["change"], &json["after"]["verdict"]),
            (0, &change.into(), &verdict.into()),
            "{json:#}"
        );
    }
    Ok(())
}

#[test]
fn a_setting_that_may_matter_and_is_not_modelled_is_unknown_until_it_is_accepted() -> std::io::Result<()> {
    let container = "        - name: main\n";
    let launched = format!(
        "{container}          image: stock:1\n          args: [--threads=4]\n          env: [{{name: LOG_LEVEL, value: info}}]\n"
    );
    let repository = Repository::new()?.changed("k8s/stock.yaml", container, &launched)?.committed();
    let repository =
        repository.changed("k8s/stock.yaml", "stock:1", "stock:2")?.changed("k8s/stock.yaml", "info", "debug")?;
    assert_eq!(repository.diff().0, 0);

    let repository = repository.changed("k8s/stock.yaml", "threads=4", "threads=2")?;
    let (code, json) = repository.diff();
    let unread = &json["unread"][0];
    assert_eq!((code, &unread["line"], &unread["accept"]), (3, &12.into(), &"--threads=2".into()), "{json:#}");

    let accepted = r#"accept: [(unread: "--threads=2", reason: "They only flush logs")], sources:"#;
    let repository = repository.changed("shop.ron", "sources:", accepted)?;
    assert_eq!(repository.diff().0, 0);

    let fault = "      fault: {abort: {httpStatus: 503}}\n      route:";
    let (code, json) = repository.changed("mesh/stock.yaml", "      route:", fault)?.diff();
    assert_eq!((code, &json["unread"][0]["file"]), (3, &"mesh/stock.yaml".into()), "{json:#}");
    Ok(())
}

/// The Deployment of `api`, with these containers.
fn workload(containers: &str) -> String {
    format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: api}}, spec: {{template: {{spec: {{containers: [{containers}],
          volumes: [{{configMap: {{name: files}}}}]}}}}}}}}\n"
    )
}

fn variable(name: &str, value: &str) -> String {
    workload(&format!("{{name: a, env: [{{name: {name}, value: '{value}'}}]}}"))
}

/// Each is the manifest before, the one after, and what `diff` has to say. No password, "hunter…", may be printed.
fn assert_changes(changes: impl IntoIterator<Item = (String, String, Change)>) -> Result<(), Error> {
    let model = r#"(sources: ["k8s.yaml"], services: {"api": (workers: 8, work: Exponential("10ms"), queue: (limit: 10))},
        clients: {"users": (load: Poisson("50/s"), call: (to: "api"))})"#;
    let read = |manifest: &str| Model::from_text(model, &Files::in_memory([("k8s.yaml", manifest)]));
    for (old, new, change) in changes {
        let found = Diff::new(&read(&old)?, &read(&new)?).run();
        assert_eq!(found.change(), change, "{new}\n{}", found.headline());
        assert!(!format!("{:?}", found.unread()).contains("hunter"), "{new}");
    }
    Ok(())
}

#[test]
fn a_setting_that_moves_or_hides_is_unread_too() -> Result<(), Error> {
    let threads =
        |a: u32, b: u32| workload(&format!("{{name: a, args: [--threads={a}]}}, {{name: b, args: [--threads={b}]}}"));
    let file = |text: &str| {
        format!(
            "{}---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: files}}, data: {{app.yaml: {text:?}}}}}",
            workload("{name: a}")
        )
    };
    let routes = |first: &str, second: &str| {
        let route = "route: [{destination: {host: api}}]";
        format!(
            "apiVersion: networking.istio.io/v1\nkind: VirtualService\nmetadata: {{name: api}}\nspec:\n  hosts: [api]\n  http:\n  \
             - {{match: [{{uri: {{prefix: /admin}}}}], {route}, retries: {{attempts: 2}}, {first}}}\n  \
             - {{{route}, retries: {{attempts: 0}}, {second}}}\n"
        )
    };
    let beside = |kind: &str, spec: &str| {
        format!(
            "{}---\n{{apiVersion: v1, kind: {kind}, metadata: {{name: api}}, spec: {{{spec}}}}}",
            workload("{name: a}")
        )
    };
    let fault = "fault: {abort: {httpStatus: 503}}";
    let changes = [
        (threads(50, 1), threads(1, 50), Change::Unknown),
        (variable("APP", r#"{"pool":{"max":9}}"#), variable("APP", r#"{"pool":{"max":1}}"#), Change::Unknown),
        (file("workers: 9"), file("workers: 1"), Change::Unknown),
        (
            file("db:\n  timeout: 9\nmail:\n  timeout: 1\n"),
            file("db:\n  timeout: 1\nmail:\n  timeout: 9\n"),
            Change::Unknown,
        ),
        (
            file("db:\n  timeout: 9\nmail:\n  timeout: 1\n"),
            file("mail:\n  timeout: 1\ndb:\n  timeout: 9\n"),
            Change::Same,
        ),
        (file("a = 1\nretry_delays = 1,2,4\n"), file("a = 1\nretry_delays = 1,0,0\n"), Change::Unknown),
        (
            file("pools:\n- {name: a, size: 1}\n- {name: b, size: 9}\n"),
            file("pools:\n- {name: a, size: 9}\n- {name: b, size: 1}\n"),
            Change::Unknown,
        ),
        (routes(fault, "name: b"), routes("name: a", fault), Change::Unknown),
        (routes("timeout: 1s", "timeout: 1s"), routes("timeout: 1s", "timeout: 1ms"), Change::Unknown),
        (routes("name: a", "name: b"), routes("name: a", "mirror: {host: api}"), Change::Unknown),
        (workload("{name: a}"), workload("{name: a}").replace("name: api", "name: shop"), Change::Unknown),
        (beside("Service", ""), beside("Service", "sessionAffinity: ClientIP"), Change::Unknown),
        (beside("ResourceQuota", "hard: {pods: 9}"), beside("ResourceQuota", "hard: {pods: 1}"), Change::Unknown),
        (variable("TIMEOUT", "1s"), variable("TIMEOUT", "1000ms"), Change::Same),
        (variable("POOL_LOGIN", "me:hunter2"), variable("POOL_LOGIN", "me:hunter3"), Change::Unknown),
    ];
    assert_changes(changes)
}

#[test]
fn a_setting_inside_another_and_a_call_that_goes_elsewhere_are_unread() -> Result<(), Error> {
    let arguments = |words: &str| workload(&format!("{{name: a, args: [{words}]}}"));
    let beside_two = |workload: String| {
        let service = |name: &str| format!("---\n{{apiVersion: v1, kind: Service, metadata: {{name: {name}}}}}\n");
        workload + &service("primary") + &service("replica")
    };
    let database = |address: &str| beside_two(variable("DATABASE_URL", &format!("postgres://{address}")));
    assert_changes([
        (arguments("-c, max_connections=20"), arguments("-c, max_connections=4"), Change::Unknown),
        (arguments("--set=statement_timeout=900"), arguments("--set=statement_timeout=9"), Change::Unknown),
        (arguments("-c, log_destination=stderr"), arguments("-c, log_destination=syslog"), Change::Same),
        (arguments("--token, hunterMax=1"), arguments("--token, hunterMax=2"), Change::Same),
        (workload("{name: a}"), variable("PGOPTIONS", "-c statement_timeout=20"), Change::Unknown),
        (variable("OPTIONS", "timeout=9"), variable("OPTIONS", "timeout=1"), Change::Unknown),
        (database("replica/shop"), database("replica/shop?options=-c%20statement_timeout%3D20"), Change::Unknown),
        (database("replica/shop"), database("me:hunter2@primary/shop"), Change::Unknown),
        (database("replica/shop"), database("replica:6432/shop"), Change::Same),
        (database("replica.prod/shop"), database("replica.staging/shop"), Change::Unknown),
        (database("replica-0.replica/shop"), database("primary-0.primary/shop"), Change::Unknown),
        (beside_two(arguments("--db, 'replica:1'")), beside_two(arguments("--db, 'primary:1'")), Change::Unknown),
        (
            beside_two(arguments("'app -p=1 --db=replica:1'")),
            beside_two(arguments("'app -p=1 --db=primary:1'")),
            Change::Unknown,
        ),
        (database("worker:hunter2=@replica/shop"), database("worker:hunter3=@replica/shop"), Change::Same),
        (variable("DSN", "worker:hunter2=a@tcp(db)/a"), variable("DSN", "worker:hunter3=a@tcp(db)/a"), Change::Same),
        (arguments("/api/timeout=9"), arguments("/api/timeout=1"), Change::Unknown),
        (arguments("'sql://db;loginTimeout=9'"), arguments("'sql://db;loginTimeout=1'"), Change::Unknown),
        (variable("SALT", "hunter2Ms=="), variable("SALT", "hunter3Ms=="), Change::Same),
        (arguments("'sql://a:hunter@db?timeout=9'"), arguments("'sql://a:hunter@db?timeout=1'"), Change::Unknown),
        (
            arguments("--dsn, 'sql://a:hunter@db?timeout=9'"),
            arguments("--dsn, 'sql://a:hunter@db?timeout=1'"),
            Change::Unknown,
        ),
        (database("a.example.org/shop"), database("b.example.org/shop"), Change::Same),
    ])
}

#[test]
fn a_workload_that_the_service_of_its_name_does_not_select_adds_no_capacity() -> Result<(), Error> {
    // One instance serves 100/s.
    let model = r#"(sources: ["k8s.yaml"], services: {"api": (workers: 1, work: Fixed("10ms"))},
        clients: {"users": (load: Poisson("150/s"), call: (to: "api"))})"#;
    let deployment = |name: &str, replicas: u32, labels: &str| {
        format!(
            "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}},
              spec: {{replicas: {replicas}, template: {{metadata: {{labels: {{{labels}}}}}}}}}}}\n---\n"
        )
    };
    let selecting = |labels: &str| {
        let service =
            format!("{{apiVersion: v1, kind: Service, metadata: {{name: api}}, spec: {{selector: {{{labels}}}}}}}");
        let manifest =
            deployment("api", 4, "app: api") + &deployment("canary", 1, "app: api, track: canary") + &service;
        Model::from_text(model, &Files::in_memory([("k8s.yaml", manifest.as_str())]))
    };
    let all = selecting("app: api")?;
    let canary = selecting("app: api, track: canary")?;
    assert_eq!([all.get("services.api.instances")?, canary.get("services.api.instances")?], ["5", "1"]);
    assert_eq!(Diff::new(&all, &canary).run().change(), Change::Worse);
    let slip = Diff::new(&all, &selecting("app: apl")?).run();
    assert_eq!(slip.change(), Change::Unknown, "{}", slip.headline());
    Ok(())
}

#[test]
fn a_workload_that_is_scaled_to_zero_still_gives_the_limits_of_the_instances_that_a_model_writes() -> Result<(), Error>
{
    let model = r#"(sources: ["k8s.yaml"], services: {"stock": (instances: 2, workers: 16, work: Fixed("10ms"))},
        clients: {"users": (load: Poisson("150/s"), call: (to: "stock"))})"#;
    let manifest = MANIFEST.replace("replicas: 6", "replicas: 0");
    let model = Model::from_text(model, &Files::in_memory([("k8s.yaml", manifest.as_str())]))?;
    assert_eq!([model.get("services.stock.instances")?, model.get("services.stock.slowdown.cores")?], ["2", "8"]);
    Ok(())
}

#[test]
fn a_revision_is_read_whole_or_is_unknown() -> std::io::Result<()> {
    // 800/s with two instances, and 400/s with one.
    let model = r#"(sources: ["k8s"], services: {"stock": (workers: 4, work: Exponential("10ms"), queue: (limit: 400))},
        clients: {"users": (load: Poisson("250/s"), call: (to: "stock", timeout: "300ms", retry: (attempts: 2)))})"#;
    let manifest = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: stock}, spec: {replicas: 2}}";
    let commit = "git add -A 2>/dev/null && git -c user.name=test -c user.email=test@example.org -c commit.gpgsign=false commit -qm a";
    let cases = [
        (format!("git init -q && {commit}"), "shop.ron", 1),
        (format!("(cd k8s && git init -q && {commit}) && git init -q && {commit}"), "shop.ron", 1),
        (format!("git init -q && {commit} && git mv shop.ron store.ron"), "store.ron", 1),
        (format!("git init -q && echo k8s >.gitignore && {commit}"), "shop.ron", 3),
        ("git init -q".to_owned(), "shop.ron", 0),
    ];
    for (history, file, code) in cases {
        let repository = Repository(tempfile::tempdir()?);
        fs::create_dir(repository.0.path().join("k8s"))?;
        fs::write(repository.0.path().join("k8s/stock.yaml"), manifest)?;
        fs::write(repository.0.path().join("shop.ron"), model)?;
        assert_eq!(repository.shell(&history).code, 0, "{history}");
        let ran = repository
            .changed("k8s/stock.yaml", "replicas: 2", "replicas: 1")?
            .shell(&format!("tipover diff --base HEAD {file}"));
        assert_eq!(ran.code, code, "{history}: {}{}", ran.out, ran.err);
    }
    Ok(())
}

#[test]
fn models_are_compared_by_name_and_each_part_on_its_own() -> Result<(), Error> {
    let model = |parts: &[(&str, u32, u32)]| {
        let service = |(name, ..): &(&str, u32, u32)| {
            format!(r#""{name}": (workers: 8, work: Exponential("100ms"), queue: (limit: 400)),"#)
        };
        let client = |(name, load, attempts): &(&str, u32, u32)| {
            format!(
                r#""to {name}": (load: Poisson("{load}/s"), call: (to: "{name}", timeout: "1s", retry: (attempts: {attempts}))),"#
            )
        };
        let [services, clients] =
            [String::from_iter(parts.iter().map(service)), String::from_iter(parts.iter().map(client))];
        Model::from_ron(&format!("(services: {{{services}}}, clients: {{{clients}}})"))
    };
    // Each serves 80/s, and recovers below that over its attempts.
    let safe = ("a", 30, 1);
    let old_problem = ("b", 50, 8);
    let cases: [(&[_], &[_], Change); 5] = [
        (&[safe, old_problem], &[old_problem, safe], Change::Same),
        (&[safe], &[old_problem, safe], Change::Worse),
        (&[old_problem], &[safe, old_problem], Change::Same),
        (&[old_problem, safe], &[old_problem, ("a", 30, 4)], Change::Worse),
        (&[old_problem, safe], &[safe], Change::Better),
    ];
    for (old, new, change) in cases {
        let found = Diff::new(&model(old)?, &model(new)?).without_advice().run();
        assert_eq!(found.change(), change, "{old:?} to {new:?}: {}", found.headline());
    }
    Ok(())
}

#[test]
fn more_retries_are_not_better_for_a_search_that_was_cut_short() -> std::io::Result<()> {
    let probed = |repository: Repository| {
        repository.changed("k8s/stock.yaml", "10\n", "5\n")?.changed("k8s/stock.yaml", "old: 6", "old: 2")
    };
    let (_, json) = probed(Repository::new()?.with_a_probe()?)?
        .changed("shop.ron", "1000/s", "900/s")?
        .committed()
        .with_more_retries()?
        .diff();
    assert_ne!(json["change"], "better", "{json:#}");
    Ok(())
}

#[test]
fn the_action_the_hook_and_the_gitlab_job_fail_it_at_its_line() -> std::io::Result<()> {
    let repository = Repository::new()?.with_more_retries()?;
    let after = |text: &'static str, start: &str| {
        text.lines().find_map(|line| line.trim().strip_prefix(start)).unwrap_or_default()
    };
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("integrations/github.sh");
    let action = repository.shell(&format!(
        "MODEL=shop.ron BASE=HEAD GITHUB_STEP_SUMMARY=page.md bash '{}'; echo $?; cat page.md",
        script.display()
    ));
    assert!(
        action.out.starts_with("::error file=mesh/stock.yaml,line=9,") && action.out.contains("\n1\nWorse: "),
        "{}{}",
        action.out,
        action.err
    );

    let hook = after(include_str!("../../.pre-commit-hooks.yaml"), "entry: ");
    assert_eq!(repository.shell(&format!("GIT_DIR=.git GIT_INDEX_FILE=.git/index {hook} shop.ron")).code, 1);

    let job = after(include_str!("../../integrations/gitlab-ci.yml"), "- tipover ");
    let gitlab = repository.shell(&format!("CI_MERGE_REQUEST_DIFF_BASE_SHA=HEAD; tipover {job} || cat tipover.xml"));
    assert!(gitlab.out.contains("<failure") && gitlab.out.contains("mesh/stock.yaml:9"), "{}", gitlab.out);

    let sarif = repository.shell("cd k8s && tipover diff --base HEAD ../shop.ron --format sarif").json();
    let place = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(
        (&place["artifactLocation"]["uri"], &place["region"]["startLine"]),
        (&"../mesh/stock.yaml".into(), &9.into())
    );
    assert!(repository.shell("tipover diff --base nowhere shop.ron").err.contains("git has no revision nowhere"));
    Ok(())
}

#[test]
fn two_changes_that_do_it_only_together_are_both_named_and_the_fix_keeps_them() -> Result<(), Error> {
    // A short queue is safe with any retries, and a long one with none.
    let old = base("db.queue.limit=100 web.call.retry.attempts=1")?;
    let new = base("db.queue.limit=2000 web.call.retry.attempts=3 db.workers=21")?;
    let found = Diff::new(&old, &new).run();
    let blamed = Vec::from_iter(found.causes().iter().filter(|cause| cause.is_blamed()).map(|cause| cause.path()));
    assert_eq!(blamed, ["clients.web.call.retry.attempts", "services.db.queue.limit"], "{}", found.headline());
    assert!(found.headline().ends_with("It takes those together."));
    let fix =
        found.fix().filter(|cure| cure.keeps_change()).map(|cure| new.with_settings(cure.settings())).transpose()?;
    assert!(fix.is_some_and(|cured| Diff::new(&old, &cured).run().change() != Change::Worse), "{found:#?}");
    Ok(())
}

#[test]
fn a_threshold_counts_when_it_falls_by_the_tolerance_to_under_twice_the_load() -> Result<(), Error> {
    // With no retries, both thresholds are the capacity: 50/s for each worker.
    let at = |workers: u32, load: u32| base(&format!("db.workers={workers} web.load={load}/s web.call.retry=none"));
    for (workers, load, change) in
        [(19, 700, Change::Same), (17, 700, Change::Worse), (17, 300, Change::Same), (24, 700, Change::Better)]
    {
        assert_eq!(Diff::new(&at(20, load)?, &at(workers, load)?).run().change(), change, "{workers} at {load}");
    }
    assert_eq!(Diff::new(&at(20, 700)?, &at(17, 700)?).tolerance("20%".parse()?).run().change(), Change::Same);
    Ok(())
}

#[test]
fn changes_that_only_stir_the_random_numbers_are_the_same() -> Result<(), Error> {
    let old = shipped("shop")?;
    let new =
        old.with(["services.mail.work.p50=10.1ms", "services.sessions.workers=3", "services.reviews.queue.limit=41"])?;
    assert_eq!(Diff::new(&old, &new).run().change(), Change::Same);
    Ok(())
}

#[test]
fn retries_further_down_explain_a_small_fall_at_the_pool_that_waits_for_them() -> Result<(), Error> {
    // The database serves 400/s. Retries of its slowest attempts add to its load, and the queue is at the pool above.
    let old = Model::from_ron(
        r#"(services: {
            "web": (workers: 40, work: Fixed("1ms"), calls: [(to: "api")]),
            "api": (workers: 200, work: Fixed("1ms"), calls: [(to: "db", concurrency: 150)]),
            "db": (workers: 8, work: Exponential("20ms"))},
        clients: {"users": (load: Poisson("250/s"), call: (to: "web", timeout: "2s", retry: (attempts: 2)))})"#,
    )?;
    let new = old.with(["services.api.calls.db.timeout=130ms", "services.api.calls.db.retry.attempts=5"])?;
    let found = Diff::new(&old, &new).run();
    assert_eq!(found.change(), Change::Worse, "{found:#?}");
    Ok(())
}

#[test]
fn the_readmes_walk_from_a_repository_to_a_pull_request_works_as_typed() -> std::io::Result<()> {
    let readme = fs::read_to_string("README.md")?.replace("\r\n", "\n");
    let mut blocks = readme.split("```sh\n").filter_map(|rest| rest.split("```").next());
    let walk = blocks.find(|block| block.contains("tipover diff")).expect("the README has the walk");
    let checkout = std::env::current_dir()?;
    let script = walk
        .replace("examples/quotes", &format!("'{}/examples/quotes'", checkout.display()))
        .replace("/tmp/quotes", "quotes")
        .replace("git commit", "git -c user.name=test -c user.email=test@example.org -c commit.gpgsign=false commit");
    let ran = Repository(tempfile::tempdir()?).shell(&script);
    assert!(ran.out.contains("\nVulnerable"), "{}{}", ran.out, ran.err);
    assert!(ran.out.contains("\nWorse") && ran.out.contains(".env:1"), "{}{}", ran.out, ran.err);
    assert_eq!(ran.code, 1);
    Ok(())
}
