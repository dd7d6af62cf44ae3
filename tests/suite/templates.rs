//! Charts and overlays. The tests that need the real `helm` and `kubectl` are run by `.ci/run`.

use std::{fs, io, path::Path, process::Command};

use tipover::{Error, Files, Model, Tool, check::Verdict};

use crate::{
    common::{Ran, solve},
    sources::deployment,
    traces::assert_has,
};

/// Two instances serve 400/s, and one cannot carry the load.
const MODEL: &str = r#"(sources: [SOURCES], services: {"api": (workers: 2, work: Exponential("10ms"))},
    clients: {"web": (load: Poisson("250/s"), call: (to: "api", timeout: "1s"))})"#;
const OVERLAY: &str = "resources: [../base]\nreplicas: [{name: api, count: 2}]\n";

fn files(sources: &str) -> Vec<(&'static str, String)> {
    let template = deployment("api", "api", 1, "image: api").replace("replicas: 1", "replicas: {{ .Values.replicas }}");
    vec![
        ("m.ron", MODEL.replace("SOURCES", sources)),
        ("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n".to_owned()),
        ("chart/values.yaml", "replicas: 2\n".to_owned()),
        ("chart/templates/api.yaml", template),
        ("small-values.yaml", "replicas: 1\n".to_owned()),
        ("base/kustomization.yaml", "resources: [api.yaml]\n".to_owned()),
        ("base/api.yaml", deployment("api", "api", 9, "image: api")),
        ("live/kustomization.yaml", OVERLAY.to_owned()),
    ]
}

#[test]
fn what_cannot_be_rendered_leaves_the_verdict_unknown() -> Result<(), Error> {
    for (sources, command) in [("\"chart\"", "helm template"), ("\"live\"", "kubectl kustomize")] {
        let report = solve(&Model::from_file_in(&Files::in_memory(files(sources)), "m.ron", [""; 0])?);
        assert!(report.verdict() == Verdict::Unknown && report.headline().contains(command), "{}", report.headline());
    }
    // This one changes nothing, and so needs no tool.
    assert_has(&Model::from_file_in(&Files::in_memory(files("\"base\"")), "m.ron", [""; 0])?, "api.instances=9");
    Ok(())
}

#[test]
fn a_renderer_is_given_all_that_an_overlay_includes() -> Result<(), Error> {
    let files = Files::in_memory(files("\"live\"")).rendering(|_, template| {
        let expected = ["live/kustomization.yaml", "base/kustomization.yaml", "base/api.yaml"].map(Path::new);
        assert!(template.tool() == Tool::Kustomize && template.inputs() == expected);
        Ok(deployment("api", "api", 7, "image: api"))
    });
    assert_has(&Model::from_file_in(&files, "m.ron", [""; 0])?, "api.instances=7");
    Ok(())
}

/// Runs a script in a new repository that has those files, committed.
fn in_a_repository(sources: &str, script: &str) -> io::Result<Ran> {
    let folder = tempfile::tempdir()?;
    for (name, text) in files(sources) {
        let file = folder.path().join(name);
        fs::create_dir_all(file.parent().unwrap_or(folder.path()))?;
        fs::write(file, text)?;
    }
    let commit = "git init -q && git add . && git -c user.name=test -c user.email=test@example.org -c commit.gpgsign=false commit -qm a";
    let script = format!("{commit} && {}", script.replace("tipover", &format!("'{}'", env!("CARGO_BIN_EXE_tipover"))));
    let done = Command::new("sh").args(["-c", &script]).current_dir(folder.path()).output()?;
    let [out, err] = [done.stdout, done.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok(Ran { code: done.status.code().unwrap_or(-1), out, err })
}

#[test]
#[ignore = "needs helm and kubectl"]
fn the_real_tools_render_both_revisions() -> io::Result<()> {
    let cases = [
        ("\"chart\"", "echo 'replicas: 1' > chart/values.yaml && tipover diff --base HEAD m.ron", "Worse"),
        ("\"chart\"", "echo 'colour: red' >> chart/values.yaml && tipover diff --base HEAD m.ron", "Same"),
        ("\"chart\", \"small-values.yaml\"", "tipover check m.ron", "Overloaded"),
        (
            "\"chart\"",
            "cp small-values.yaml chart && tipover check m.ron",
            "Unknown: chart/small-values.yaml may be deployed",
        ),
        (
            "\"chart\"",
            "echo '{{ nonsense' > chart/templates/b.yaml && tipover check m.ron",
            "Unknown: chart has to be rendered",
        ),
        (
            "\"chart\", \"prod\"",
            "mkdir prod && echo 'replicas: 1' > prod/shop.yaml && tipover check m.ron",
            "Unknown: prod/shop.yaml may be",
        ),
        (
            "\"chart\", \"argo.yaml\"",
            "echo 'source: {helm: {valuesObject: {replicas: 1}}}' > argo.yaml && tipover check m.ron",
            "Unknown: argo.yaml:1 installs",
        ),
        (
            "\"live\"",
            "sed -i.old 's/count: 2/count: 1/' live/kustomization.yaml && tipover diff --base HEAD m.ron",
            "Worse",
        ),
    ];
    for (sources, script, start) in cases {
        let ran = in_a_repository(sources, script)?;
        assert!(ran.out.starts_with(start), "{script}: {}{}", ran.out, ran.err);
    }
    Ok(())
}

#[test]
#[cfg(unix)]
fn a_tool_that_is_missing_is_named() -> io::Result<()> {
    let ran = in_a_repository("\"chart\"", "PATH=/nowhere tipover import chart")?;
    assert!(ran.code == 2 && ran.err.contains("helm is not on the PATH"), "{}", ran.err);
    Ok(())
}
