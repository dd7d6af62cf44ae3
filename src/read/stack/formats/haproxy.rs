//! HAProxy's backends, each over the `defaults` section before it.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::{
    fields::*,
    format::{Format, Reads},
    retried::Retried,
    tree::Node,
};
use crate::{
    Error, Factor, Seconds,
    base::error::quoted,
    model::{Backoff, Stage, Syntax, System, Term, Wanted},
    read::stack::{Policy, Pool, hosts},
};

pub(super) const FORMAT: Format = Format {
    marks: &["default_backend", "maxconn"],
    endings: &["cfg"],
    ..Format::new("HAProxy", Reads::Text { is_its_own: is_haproxy, policies })
};

const HAPROXY: System = System {
    terms: &[
        Term { field: "retry.attempts", key: "retries", value: |wanted| wanted.retries() },
        Term { field: "timeout", key: "timeout server", value: |wanted| wanted.millis() },
    ],
    syntax: Syntax::Line,
    noted_value: |wanted| wanted.millis(),
    advice,
    ..System::new("HAProxy", Stage::Proxy)
};

const SECTIONS: &str = "global defaults frontend backend listen resolvers peers userlist mailers cache program ring \
    http-errors log-forward fcgi-app crt-store traces";
const UNMODELLED: [&str; 8] = [
    "option abortonclose",
    "http-request set-timeout",
    "http-request disable-l7-retry",
    "fullconn",
    "stick-table",
    "maxconn",
    "rate-limit",
    "use-server",
];
const OF_SERVERS: [&str; 8] =
    ["check", "observe", "agent-check", "slowstart", "minconn", "maxqueue", "weight", "backup"];
const MILLIS: Option<f64> = Some(0.001);

#[derive(Clone, Default)]
struct Section {
    /// By keyword, its line with the words after it.
    settings: IndexMap<String, Node>,
    servers: Vec<Server>,
    /// What follows each `set-retries`.
    retry_actions: Vec<Node>,
    /// The options of `default-server`.
    usual: IndexMap<String, Node>,
}

#[derive(Clone)]
struct Server {
    host: String,
    copies: u64,
    options: IndexMap<String, Node>,
}

fn words(line: &str) -> Vec<&str> {
    line.split('#').next().unwrap_or_default().split_whitespace().collect()
}

fn is_section(word: &str) -> bool {
    SECTIONS.split(' ').any(|section| section == word)
}

fn is_haproxy(text: &str) -> bool {
    let mut lines = text.lines().map(words).filter(|words| words.first().is_some_and(|word| !word.starts_with('.')));
    lines.next().is_some_and(|first| is_section(first[0]) && first.iter().all(|word| !word.contains(['{', ';', '='])))
}

/// A section with the line that opens it.
struct Opened<'t> {
    kind: &'t str,
    name: Option<&'t str>,
    place: Node,
    section: Section,
}

/// `before` is the line above the text.
fn policies(text: &str, before: &Node) -> Result<Vec<Policy>, Error> {
    let mut sections = Vec::<Opened<'_>>::new();
    // The place of each section of defaults by its name, and of the latest under no name.
    let mut defaults = HashMap::<&str, usize>::new();
    let mut condition = Node::default();
    let mut connection_limit = Node::default();
    for (number, line) in text.lines().enumerate() {
        let words = words(line);
        let here = Node::at(&before.file, before.line + number + 1);
        match (&words[..], sections.last_mut()) {
            ([], _) => {}
            ([".if", ..], _) => condition = here.with_text(""),
            ([kind, rest @ ..], _) if is_section(kind) => {
                let name = rest.first().copied();
                let from = rest.iter().position(|&word| word == "from").and_then(|at| rest.get(at + 1));
                // A section of defaults starts afresh, unless it names another.
                let base = from.or((*kind != "defaults").then_some(&"")).and_then(|name| defaults.get(name));
                let section = base.map(|&base| sections[base].section.clone()).unwrap_or_default();
                if *kind == "defaults" {
                    defaults.insert("", sections.len());
                    defaults.insert(name.unwrap_or_default(), sections.len());
                }
                sections.push(Opened { kind, name, place: here, section });
            }
            (["maxconn", ..], Some(Opened { kind: "global" | "frontend", .. })) => {
                connection_limit = here.with_text("");
            }
            (_, Some(opened)) => opened.section.add(&words, &here),
            (_, None) => {}
        }
    }

    let mut policies = Vec::new();
    for Opened { kind, name, place, section } in sections {
        let is_a_backend = ["backend", "listen"].contains(&kind) && !section.servers.is_empty();
        let Some(name) = name.filter(|_| is_a_backend) else { continue };
        let mut policy = Policy::at(&HAPROXY, name, &place, name);
        policy.read(|policy| section.read(policy));
        policy.name_if_there("the limit on all connections, beyond which they wait in the kernel", &connection_limit);
        if condition.is_there() {
            let why =
                format!("The file has conditions ({}), and all their branches are read.", policy.place(&condition));
            policy.warn(why);
            policy.name_if_there("which branch of .if holds", &condition);
        }
        policies.push(policy);
    }
    Ok(policies)
}

impl Section {
    fn add(&mut self, words: &[&str], here: &Node) {
        // A variable may be in quotes, and has its default after a dash.
        let value = |words: &[&str]| {
            here.with_text(&words.join(" ").replace('"', "").replacen(
                '-',
                if words.concat().contains("${") { ":" } else { "-" },
                1,
            ))
        };
        let options = |usual: &IndexMap<String, Node>, words: &[&str]| {
            let mut all = usual.clone();
            for (at, word) in words.iter().enumerate().take(100) {
                let (key, is_off) = word.strip_prefix("no-").map_or((*word, false), |key| (key, true));
                if OF_SERVERS.contains(&key) || ["maxconn", "disabled"].contains(&key) {
                    all.insert(
                        key.to_owned(),
                        if is_off { Node::default() } else { value(&words[at + 1..words.len().min(at + 2)]) },
                    );
                }
            }
            all
        };
        let server = |address: &str, copies: u64, rest: &[&str]| Server {
            host: hosts::in_url(address).map(|(host, _)| hosts::short(host)).unwrap_or_default().to_owned(),
            copies,
            options: options(&self.usual, rest),
        };
        match words {
            ["server", _, address, rest @ ..] => self.servers.push(server(address, 1, rest)),
            ["server-template", _, range, address, rest @ ..] => {
                let (first, last) = range.split_once('-').unwrap_or(("1", range));
                let [first, last] = [first, last].map(|number| number.parse::<u16>().map_or(1, u64::from));
                self.servers.push(server(address, last.saturating_sub(first) + 1, rest));
            }
            ["default-server", rest @ ..] => self.usual = options(&self.usual, rest),
            ["http-request", "set-retries", rest @ ..] | ["tcp-request", "content", "set-retries", rest @ ..] => {
                self.retry_actions.push(value(rest));
            }
            ["no", "option", option, ..] => drop(self.settings.swap_remove(&format!("option {option}"))),
            [kind @ ("timeout" | "option" | "http-request"), which, rest @ ..] if self.settings.len() < 200 => {
                self.settings.insert(format!("{kind} {which}"), value(rest));
            }
            [keyword, rest @ ..] if self.settings.len() < 200 => {
                drop(self.settings.insert((*keyword).to_owned(), value(rest)));
            }
            _ => {}
        }
    }

    fn get(&self, keyword: &str) -> Node {
        self.settings.get(keyword).cloned().unwrap_or_default()
    }

    fn read(&self, policy: &mut Policy) -> Result<(), Error> {
        let is_http = self.get("mode").text() == Some("http");
        policy.call.timeout = policy.limit(&self.get("timeout server"), TIMEOUT, MILLIS)?;
        let connect = policy.limit(&self.get("timeout connect"), OTHER, MILLIS)?;
        let mut retries = policy.count(&self.get("retries").or(Node::usual("3")), ATTEMPTS)?.unwrap_or(3);
        for action in &self.retry_actions {
            let text = action.text().unwrap_or_default();
            let (number, condition) = text.split_once(' ').unwrap_or((text, ""));
            if number.parse::<u64>().is_err() {
                policy.leave_open(
                    ATTEMPTS,
                    format!("set-retries ({}) works the retries out for each request.", policy.place(action)),
                );
                continue;
            }
            let set = policy.count(&action.with_text(number), ATTEMPTS)?.unwrap_or(retries);
            // A condition may hold for every request, or for none.
            retries = if condition.is_empty() { set } else { set.max(retries) };
        }
        let written = self.get("retry-on").or(Node::usual("conn-failure"));
        let retried = retried(&written, is_http)?;
        if retries > 0 && retried != Retried::NOTHING {
            let mut retry = retried.with_attempts(retries + 1).if_not_sent(false);
            let is_connecting = written.text() == Some("conn-failure") || !is_http;
            if is_connecting && !self.get("option redispatch").is_there() {
                let pause = Seconds::computed(connect.map_or(1.0, Seconds::as_secs).min(1.0));
                retry = retry.backoff(Backoff::new(pause).factor(Factor::computed(1.0)));
            }
            policy.call.retry = Some(retry);
            policy.warn(format!("HAProxy's `retries {retries}` is {} attempts.", retries + 1));
            if is_connecting {
                policy.leave_out("that it retries only a failure to connect; any rejection is taken to be one");
            }
        }
        for keyword in UNMODELLED {
            policy.name_if_there(keyword, &self.get(keyword));
        }
        self.servers(policy, connect, is_http)
    }

    fn servers(&self, policy: &mut Policy, connect: Option<Seconds>, is_http: bool) -> Result<(), Error> {
        let option = |server: &Server, key: &str| server.options.get(key).cloned().unwrap_or_default();
        for key in OF_SERVERS {
            let first = self.servers.iter().map(|server| option(server, key)).find(Node::is_there);
            policy.name_if_there(&format!("a server's {key}"), &first.unwrap_or_default());
        }
        let mut size = Some(0_u64);
        let mut instances = 0;
        for server in self
            .servers
            .iter()
            .filter(|server| !option(server, "backup").is_there() && !option(server, "disabled").is_there())
        {
            let most = policy.count(&option(server, "maxconn"), OTHER)?.filter(|&most| most > 0);
            size = size.zip(most).map(|(size, most)| size.saturating_add(most.saturating_mul(server.copies)));
            instances += server.copies;
            policy.note_place("workers", "maxconn", &option(server, "maxconn"));
            if hosts::is_name(&server.host) {
                policy.scope.callees.push(server.host.clone());
            }
        }
        policy.instances = Some(instances).filter(|&count| count > 1);
        let Some(size) = size.filter(|&size| size > 0) else { return Ok(()) };
        let max_wait = policy.limit(&self.get("timeout queue"), OTHER, MILLIS)?.or(connect);
        policy.note_place(
            "queue.max_wait",
            "timeout queue",
            &self.get("timeout queue").or(self.get("timeout connect")),
        );
        policy.pool = Some(Pool { size, max_wait, queue_limit: None });
        if !is_http {
            policy.leave_out("that in TCP mode an idle connection keeps its place under maxconn");
        }
        Ok(())
    }
}

/// What the conditions of `retry-on` cover. In TCP mode only a failure to connect can be retried.
fn retried(conditions: &Node, is_http: bool) -> Result<Retried, Error> {
    let mut all = Retried::NOTHING;
    for word in conditions.text().unwrap_or_default().split(' ') {
        let covered = match word {
            "conn-failure" => Retried::REJECTIONS,
            _ if !is_http => Retried::NOTHING,
            "all-retryable-errors" => Retried::ALL,
            "response-timeout" => Retried::TIMEOUTS,
            "503" | "429" => Retried::REJECTIONS,
            "empty-response" | "junk-response" | "500" | "502" | "504" => Retried::ERRORS,
            "none" | "0rtt-rejected" => Retried::NOTHING,
            _ if word.parse::<u16>().is_ok() => Retried::NOTHING,
            _ => return Err(conditions.error(format!("{} is not a condition of retry-on", quoted(word)))),
        };
        all = all | covered;
    }
    Ok(all)
}

fn advice(wanted: &Wanted<'_>) -> Option<String> {
    let key = wanted.noted_key.filter(|_| wanted.field == "workers")?;
    Some(format!("{key} on each server, so that they add up to {}", wanted.value))
}
