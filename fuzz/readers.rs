//! What must hold of any bytes at all, for each reader. Beside these assertions, none may panic, hang or fill the memory.

use tipover::{Files, Model, calibrate::Calibrate, import};

/// A model that opens, as RON or JSON, reads back as itself in both.
pub fn model(bytes: &[u8]) {
    if let Ok(model) = Model::from_reader_in(&Files::denied(), bytes, [""; 0]) {
        for text in [model.to_ron(), model.to_json()] {
            assert_eq!(Model::from_text(&text, &Files::denied()).map(|again| again.to_ron()), Ok(model.to_ron()));
        }
    }
}

/// A form feed in the bytes starts the next of these files. Every policy makes an attempt, and has a name of its own.
pub fn configuration(names: &[&str], bytes: &[u8]) {
    let files = Vec::from_iter(names.iter().zip(bytes.split(|&byte| byte == 0x0c)));
    let policies = import::read_in(&Files::in_memory(files.clone()), &names[..files.len()]).unwrap_or_default();
    let mut seen = std::collections::HashSet::new();
    for policy in &policies {
        assert!(policy.attempts() != Some(0) && !policy.summary().is_empty() && seen.insert(policy.name()));
    }
    let _ = import::Draft::new().to_model(&policies[..policies.len().min(3)]);
}

/// CSV, Prometheus text or traces. What is fitted is a valid model.
pub fn measurements(bytes: &[u8]) {
    let model = br#"(services: {"api": (workers: 9, work: Fixed("1ms"))}, clients: {"web": (load: Poisson("9/s"), call: (to: "api"))})"#;
    let files = Files::in_memory([("model.ron", &model[..]), ("data", bytes)]);
    if let Ok(found) = Calibrate::new().run_in(&files, "model.ron".as_ref(), "data".as_ref()) {
        assert_eq!(Model::from_text(found.to_ron(), &Files::denied()).map(drop), Ok(()));
    }
}

/// Traces, manifests and settings, with a form feed between files. Importing into the model again changes nothing.
pub fn system(bytes: &[u8]) {
    let files = Vec::from_iter(["a", "b.yaml", "application.yml"].into_iter().zip(bytes.split(|&byte| byte == 0x0c)));
    let names = Vec::from_iter(files.iter().map(|&(name, _)| name));
    let text = |model: &str| {
        let files = Files::in_memory(files.iter().copied().chain([("m.ron", model.as_bytes())]));
        import::Import::new().run_in(&files, &names, Some("m.ron".as_ref()))?.model_text().map(str::to_owned)
    };
    if let Ok(first) = text("") {
        assert_eq!(text(&first), Ok(first));
    }
}
