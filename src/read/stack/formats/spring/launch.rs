//! What a container's variables and arguments give an application. All of it wins over its files.

use super::Document;
use crate::read::stack::formats::{
    tree::{Node, letters},
    workloads::Running,
    yaml::{self, Allowance},
};

/// The keys that a variable may stand for, beside those that the files have.
const KNOWN: &str = "server.tomcat.threads.max server.tomcat.max-threads server.tomcat.max-connections \
    server.tomcat.accept-count server.tomcat.threads.max-queue-capacity spring.threads.virtual.enabled \
    spring.datasource.url spring.datasource.hikari.maximum-pool-size spring.datasource.hikari.connection-timeout \
    spring.application.name spring.cloud.gateway.httpclient.response-timeout spring.profiles.active spring.profiles.include";
/// The variables that have options for the JVM.
const JVM_OPTIONS: [&str; 3] = ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "JAVA_OPTS"];
const PREFIXES: [&str; 3] = ["spring.", "server.", "resilience4j."];

/// What a key and a variable that stands for it have in common.
pub(super) fn relaxed(name: &str) -> String {
    letters(name).filter(|letter| !matches!(letter, '.' | '[' | ']')).collect()
}

/// A variable whose value is not in the sources is a placeholder with no default.
pub(super) fn value_of(name: &str, value: &Node) -> Node {
    if value.is_there() { value.clone() } else { value.with_text(&format!("${{{name}}}")) }
}

/// In rising order: variables, system properties, `SPRING_APPLICATION_JSON` and arguments. `written` are the files' keys.
pub(super) fn settings<'k>(running: &Running, written: impl Iterator<Item = &'k str>) -> Document {
    let variables = &running.environment.0;
    let keys: indexmap::IndexMap<String, &str> =
        KNOWN.split(' ').chain(written).map(|key| (relaxed(key), key)).collect();
    let mut all = Document::default();
    for (name, value) in variables {
        all.0.extend(keys.get(&relaxed(name)).map(|key| ((*key).to_owned(), value_of(name, value))));
    }
    let options = JVM_OPTIONS.iter().filter_map(|name| variables.get(*name));
    all.0.extend(assignments(options.chain(&running.words), "-D"));
    if let Some((place, text)) = variables.get("SPRING_APPLICATION_JSON").and_then(|json| Some((json, json.text()?))) {
        let above = Node::at(&place.file, place.line.saturating_sub(1));
        for root in yaml::documents(text, &above, &mut Allowance::of(text), &mut Vec::new()).unwrap_or_default() {
            super::flatten(&root, "", &mut all);
        }
    }
    all.0.extend(assignments(running.words.iter(), "--"));
    all.0.retain(|(key, _)| PREFIXES.iter().any(|prefix| key.starts_with(prefix)));
    all
}

/// Each `key=value` that follows this mark at the start of a word.
fn assignments<'n>(nodes: impl Iterator<Item = &'n Node>, mark: &str) -> Vec<(String, Node)> {
    let mut found = Vec::new();
    for node in nodes {
        let pairs = node
            .text()
            .unwrap_or_default()
            .split_whitespace()
            .filter_map(|word| word.strip_prefix(mark)?.split_once('='));
        found.extend(
            pairs.map(|(key, value)| (key.to_owned(), node.with_text(&value.replace("$(", "${").replace(')', "}")))),
        );
    }
    found
}
