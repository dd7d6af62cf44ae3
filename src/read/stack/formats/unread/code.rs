//! What code and other tools' files have that may matter.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;

use super::bearing::{self, Bearing};
use crate::{
    base::error::some_of,
    model::{Quote, UnreadSetting},
    read::{
        pattern,
        stack::{
            code::{CodeFile, Kind},
            formats::{
                marks::{self, Marked},
                tree::Node,
            },
            runtimes::LIBRARIES,
        },
    },
};

static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\d[\d_]*(?:\.\d+)?|\.\d+|[A-Za-z_]\w*"));

/// The lines that may set a time, attempts or concurrency, and the known libraries that are used.
pub(in crate::read::stack::formats) fn in_code(code: &[CodeFile], marked: &Marked) -> Vec<UnreadSetting> {
    let mut found = Vec::new();
    for file in code {
        let setting = |key: String, value: String, line: usize| UnreadSetting {
            scope: file.name().to_owned(),
            // Any line could have a password.
            is_private: true,
            key,
            value,
            file: file.path.display().to_string(),
            line,
            ..UnreadSetting::default()
        };
        found.extend(
            file.mentions.iter().map(|line| setting(key_of(line), without_what_was_read(line, marked), line.line)),
        );
        // A library that sets nothing unasked shows in the lines that use it.
        let acting = file.libraries.iter().filter(|library| library.attempts > 1 || library.pool.is_some());
        found.extend(acting.map(|library| setting(library.package.to_owned(), String::new(), 1)));
        for library in LIBRARIES.iter().filter(|library| *library.versions.start() > 0) {
            let is_this_one =
                file.major_version(library.package).is_some_and(|version| library.versions.contains(&version));
            if is_this_one {
                found.push(setting(
                    format!("the version of {}", library.package),
                    format!("from {}", library.versions.start()),
                    1,
                ));
            }
        }
    }
    found
}

/// What to call a line: the first of its words that speaks of time, attempts or concurrency, or else its first.
fn key_of(line: &Quote) -> String {
    let words = || WORD.find_iter(&line.text).map(|word| word.as_str());
    words().find(|word| bearing::of_name(word) == Bearing::Likely).or(words().next()).unwrap_or_default().to_owned()
}

/// A line with a blank for each value that the model reads, and with its spaces and quotes made uniform.
fn without_what_was_read(line: &Quote, marked: &Marked) -> String {
    let blanked = WORD.replace_all(&line.text, |word: &regex::Captures<'_>| {
        if marked.read.contains(&marks::of_quote(line, &word[0])) { "…".to_owned() } else { word[0].to_owned() }
    });
    let words: Vec<&str> = blanked.trim_end_matches([',', ';', '\\']).split_whitespace().collect();
    words.join(" ").replace('\'', "\"")
}

/// A sentence for each tool whose files say how something runs, and are not read.
pub(in crate::read::stack::formats) fn other_tools(documents: &[Node], code: &[CodeFile]) -> Vec<String> {
    const BY_API: [(&str, &str); 3] = [
        ("serving.knative.dev", "Knative"),
        ("helm.toolkit.fluxcd.io", "Flux's HelmRelease"),
        ("run.googleapis.com", "Cloud Run"),
    ];
    const BY_KEY: [(&str, &str); 4] = [
        ("containerDefinitions", "ECS"),
        ("AWSTemplateFormatVersion", "CloudFormation"),
        ("provider.runtime", "Serverless"),
        ("releases", "Helmfile"),
    ];
    let mut files = IndexMap::<&str, indexmap::IndexSet<String>>::new();
    for document in documents {
        let version = document.word("apiVersion").unwrap_or_default();
        let by_api = BY_API.iter().find(|(group, _)| version.starts_with(group));
        if let Some((_, tool)) = by_api.or(BY_KEY.iter().find(|(key, _)| document.has(key))) {
            files.entry(tool).or_default().insert(document.file.to_string());
        }
    }
    for file in code {
        if let Kind::Infrastructure(tool) = file.kind {
            files.entry(tool).or_default().insert(file.path.display().to_string());
        }
    }
    let sentence = |(tool, files): (&str, indexmap::IndexSet<String>)| {
        format!(
            "{tool} is not read ({}); write what it sets into the model, or `bind` it",
            some_of(&Vec::from_iter(files))
        )
    };
    files.into_iter().map(sentence).collect()
}
