//! What a container gives its program: the command, the arguments and the variables.

use percent_encoding::percent_decode_str;

use super::{
    DEEPEST, Scan,
    bearing::{self, Bearing},
};
use crate::read::stack::{
    formats::{
        kubernetes::{ByName, Name},
        tree::Node,
        workloads::Environment,
    },
    hosts,
};

/// What separates the settings in one variable, as in `JAVA_OPTS` or a database's URL.
const SEPARATORS: [char; 6] = [' ', '\n', '?', '&', ';', ','];

impl Scan<'_> {
    pub(super) fn add_program(&mut self, container: &Node, environment: &Environment) {
        let command = container.get("command");
        let arguments = container.get("args");
        let items = command.items().iter().chain(arguments.items());
        let words: Vec<Node> = items.flat_map(|item| split(item, &[' ', '\n', '\t', '\\'])).collect();
        let program = self.add_flags(&[], &words);
        // What is run decides everything else.
        if let Some(first) = program.first() {
            let names: Vec<&str> = program.iter().filter_map(|word| word.text()).collect();
            self.push("command", &names.join(" "), first);
        }
        for (name, value) in &environment.0 {
            self.add_variable(name, value);
            self.add_callee(name, &environment.expanded(value.text().unwrap_or_default()), value);
        }
    }

    /// Notes an address that names a workload or a Service, since the model's calls do not change when it does.
    fn add_callee(&mut self, name: &str, value: &str, place: &Node) {
        let Some(host) = hosts::in_setting(name, value) else { return };
        let is_known = |label: &str| self.hosts.contains(label);
        // It is `name` or `pod.name`, either perhaps with a namespace.
        let is_in_the_sources = match host.split('.').collect::<Vec<_>>()[..] {
            [only] => is_known(only),
            [first, second] => is_known(first) || is_known(second),
            [_, second, _] => is_known(second),
            _ => false,
        };
        if is_in_the_sources {
            self.push(name, host, place).context += "#host";
        }
    }

    /// Variables whose values are not in the sources. All that can be seen is where they come from.
    pub(super) fn add_references(&mut self, container: &Node, object: &Node, maps: &ByName<&Node>) {
        let is_missing =
            |reference: &Node| reference.is_there() && maps.get(&Name::in_reference(reference, object)).is_none();
        for reference in
            container.get("envFrom").items().iter().map(|source| source.get("configMapRef")).filter(is_missing)
        {
            self.push("envFrom", &reference.word("name").unwrap_or_default(), &reference);
        }
        for variable in container.get("env").items() {
            let name = variable.word("name").unwrap_or_default();
            let of_a_map = Some(variable.get("valueFrom.configMapKeyRef")).filter(is_missing);
            let reference = of_a_map.unwrap_or(variable.get("valueFrom.secretKeyRef"));
            if reference.is_there() && bearing::of_name(&name) == Bearing::Likely {
                let source = ["name", "key"].map(|part| reference.word(part).unwrap_or_default());
                self.push(&name, &source.join(" "), variable);
            }
        }
    }

    pub(super) fn add_variable(&mut self, name: &str, value: &Node) {
        let Some(text) = value.text().filter(|_| !self.is_read(value)) else { return };
        let has_settings = text.contains(SEPARATORS) && (text.contains('=') || text.starts_with('-'))
            || text.contains('=') && !bearing::is_private_name(name)
            || text.starts_with("--")
            || text.starts_with("-D");
        if text.trim_start().starts_with('{') {
            self.add_lines(&format!("{name} "), text, value);
        } else if has_settings && bearing::of_name(name) != Bearing::Likely {
            self.add_flags(&[name], &split(value, &SEPARATORS));
        } else if bearing::may_bear(name, text) {
            self.push(name, text, value);
        }
    }

    /// Takes `--flag=value`, `--flag value`, `-f4` and `name=value`. Gives the words that are none of those.
    ///
    /// A value may hold settings in turn, as in `-c max_connections=20`. `within` has the enclosing variable and flags, the outermost first.
    fn add_flags<'n>(&mut self, within: &[&str], words: &'n [Node]) -> Vec<&'n Node> {
        let mut rest = Vec::new();
        let mut names_so_far = Vec::new();
        let mut words = words.iter().peekable();
        while let Some(word) = words.next() {
            let text = word.text().unwrap_or_default();
            let is_a_value =
                |next: &&Node| next.text().is_some_and(|next| !next.starts_with('-') || bearing::is_quantity(next));
            let (name, value, place) = match text.split_once('=') {
                Some((name, value)) if is_a_setting(name, value) => (name, value, word),
                // A URL, or a credential.
                Some(_) => ("", text, word),
                None if !text.starts_with('-') => {
                    rest.push(word);
                    continue;
                }
                None => match text.split_at_checked(2).filter(|(name, value)| has_its_value_attached(name, value)) {
                    Some((name, value)) => (name, value, word),
                    None => words
                        .next_if(is_a_value)
                        .map_or((text, "", word), |next| (text, next.text().unwrap_or_default(), next)),
                },
            };
            let names: Vec<&str> = within.iter().copied().chain([name]).filter(|name| !name.is_empty()).collect();
            if !name.is_empty() {
                self.add_callee(&names.join(" "), value, place);
            }
            if self.is_read(&place.with_text(value)) && bearing::is_quantity(value) {
                continue;
            } else if bearing::may_bear(name, value) {
                // Of a flag that is repeated, the last often wins.
                let turn = names_so_far.iter().filter(|&&earlier| earlier == name).count();
                names_so_far.push(name);
                self.push(&names.join(" "), value, place).context += &format!("#{turn}");
            } else if let Some(inner) = settings_in(name, value).filter(|_| names.len() < DEEPEST) {
                self.add_flags(&names, &split(&place.with_text(&inner), &SEPARATORS));
            }
        }
        rest
    }
}

/// Whether a word with an `=` has a name before it, and is no URL or Base64. A name is printed, so it must be no credential.
fn is_a_setting(name: &str, value: &str) -> bool {
    let is_in_a_url = name.contains("://") || name.contains('@') || name.contains(':') && value.contains('@');
    let is_padding = value.trim_start_matches('=').is_empty() && !name.starts_with("--");
    !name.is_empty() && !is_in_a_url && !is_padding
}

/// The settings inside a value. In a URL, or in what may be a credential, they begin after a `?` or a `;`.
fn settings_in(name: &str, value: &str) -> Option<String> {
    let is_opaque = name.is_empty() || bearing::is_private_name(name) || value.contains("://");
    let inner = if is_opaque { value.split_once(['?', ';'])?.1 } else { value };
    let inner = percent_decode_str(inner).decode_utf8_lossy();
    inner.contains('=').then(|| inner.into_owned())
}

/// As in `-w4` or `-psecret1`, and not in `--http2` or `-timeout`.
fn has_its_value_attached(flag: &str, rest: &str) -> bool {
    flag != "--" && rest.contains(|letter: char| letter.is_ascii_digit())
}

fn split(node: &Node, separators: &[char]) -> Vec<Node> {
    let words = node.text().unwrap_or_default().split(separators).map(|word| word.trim_matches(['"', '\'']));
    words.filter(|word| !word.is_empty()).map(|word| node.with_text(word)).collect()
}
