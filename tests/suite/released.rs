//! What worked with a release still does. `tests/released` has a folder for each, which never changes.

use std::{fs, io::Cursor, path::Path};

use serde_json::Value;
use tipover::{Files, Model, import::Import};

use crate::common::tipover;

/// Programs that were written against a release only have to compile.
#[allow(dead_code, clippy::all, reason = "they are kept as they were released")]
#[path = "../released/v1"]
mod v1 {
    mod api;
    mod examples {
        mod check_a_service;
        mod own_amplification;
        mod property_test;
        mod simulate_a_pause;
    }
}

#[allow(dead_code, unused, clippy::all, reason = "they are kept as they were released")]
#[path = "../released/v2/programs.rs"]
mod v2;

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// The entries under a key of each release's `commands.json`.
fn commands(key: &str) -> Result<Vec<Value>, Box<dyn std::error::Error>> {
    let mut entries = Vec::new();
    for release in ["v1", "v2"] {
        let commands: Value =
            serde_json::from_str(&fs::read_to_string(format!("tests/released/{release}/commands.json"))?)?;
        entries.push(commands[key].clone());
    }
    Ok(entries)
}

/// The values at a path in which `*` stands for every item of a list.
fn at<'a>(value: &'a Value, path: &str) -> Vec<&'a Value> {
    path.split('/').skip(1).fold(vec![value], |values, key| match key {
        "*" => values.into_iter().filter_map(Value::as_array).flatten().collect(),
        key => values.into_iter().filter_map(|value| value.get(key)).collect(),
    })
}

#[test]
fn the_models_of_format_one_open_whole() -> Outcome {
    let files: Vec<_> = fs::read_dir("tests/released/v1/models")?.flatten().collect();
    assert_eq!(files.len(), 50);
    files.iter().try_for_each(|file| Model::from_file(file.path()).map(drop))?;
    // The release wrote this one itself, so it comes back the same unless a value was lost or a default has changed.
    let text = fs::read_to_string("tests/released/v1/models/every-field.ron")?.replace("\r\n", "\n");
    let model = Model::from_ron(&text)?;
    assert_eq!(model.to_ron(), text);
    assert_eq!(Model::from_ron(&model.to_json())?, model);
    Ok(())
}

#[test]
fn the_models_of_format_two_open_whole() -> Outcome {
    // Those that are not as in the release before.
    let files: Vec<_> = fs::read_dir("tests/released/v2/models")?.flatten().collect();
    assert_eq!(files.len(), 19);
    files.iter().try_for_each(|file| Model::from_file(file.path()).map(drop))?;
    let model = Model::from_file("tests/released/v2/imported.ron")?;
    let from_json = Model::from_file("tests/released/v2/imported.json")?;
    assert_eq!((model.services(), model.clients()), (from_json.services(), from_json.clients()));
    // One from the model, one from a manifest, and one from the mesh's route.
    assert_eq!(model.get("services.stock.errors")?, "8.21%");
    assert_eq!(model.get("services.stock.instances")?, "6");
    assert_eq!(model.get(r#"services."orders→stock layer 1".calls.stock.deadline"#)?, "1s");
    Ok(())
}

#[test]
fn an_import_into_a_model_of_format_two_moves_its_checksums_out_and_keeps_its_edits() -> Outcome {
    let model = Path::new("tests/released/v2/imported.ron");
    let edited = fs::read_to_string(model)?.replace(r#""price": (workers: 10"#, r#""price": (workers: 7"#);
    let files =
        Files::new(
            move |path| {
                if path == model { Ok(Box::new(Cursor::new(edited.clone()))) } else { Files::disk().open(path) }
            },
        );
    let files = files.listing(|path| Files::disk().list(path));
    let found = Import::new().load("80/s".parse()?).run_in(&files, &["tests/released/v2/shop"], Some(model))?;
    let text = found.model_text()?;
    assert!(
        text.contains(r#"imported: "imported.ron.imported""#) && text.contains(r#""price": (workers: 7"#),
        "{text}"
    );
    // Twice its 7.94/s, to three digits.
    assert!(text.contains(r#"Poisson("15.9/s")"#), "{text}");
    Ok(())
}

#[test]
fn its_commands_and_flags_are_there() -> Outcome {
    for (command, flags) in commands("flags")?.iter().filter_map(Value::as_object).flatten() {
        let help = tipover(&format!("{command} --help")).out;
        let defined = help.lines().filter(|line| line.trim_start().starts_with('-'));
        let defined: Vec<&str> =
            defined.flat_map(|line| line.split([' ', ',']).filter(|word| !word.is_empty()).take(2)).collect();
        for flag in flags.as_str().unwrap_or_default().split(' ') {
            assert!(defined.contains(&flag), "{command} has lost {flag}");
        }
    }
    Ok(())
}

#[test]
fn its_json_keys_and_exit_codes_are_the_same() -> Outcome {
    type Kind = (&'static str, fn(&Value) -> bool);
    let kinds: [Kind; 4] =
        [("number", Value::is_number), ("text", Value::is_string), ("bool", Value::is_boolean), ("any", |_| true)];
    for released in commands("runs")?.iter().filter_map(Value::as_array).flatten() {
        let command = released["run"].as_str().ok_or("no command")?;
        let ran = tipover(&format!("{command} --format json"));
        assert_eq!(released["exit"], ran.code, "{command}");
        let json = ran.json();
        for (kind, is_so) in kinds {
            for path in released[kind].as_str().unwrap_or_default().split_whitespace() {
                assert!(at(&json, path).into_iter().any(is_so), "{command} has no {kind} at {path}");
            }
        }
    }
    Ok(())
}
