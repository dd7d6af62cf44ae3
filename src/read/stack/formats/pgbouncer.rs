//! PgBouncer's pools, one for each of its databases.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;

use super::{
    fields::*,
    format::{Format, Reads},
    tree::Node,
};
use crate::{
    Error,
    base::error::quoted,
    model::{Stage, Syntax, System, Term, Wanted},
    read::{
        pattern,
        stack::{Policy, Pool, hosts},
    },
};

pub(super) const FORMAT: Format = Format {
    marks: &["[pgbouncer]"],
    endings: &["ini"],
    ..Format::new("PgBouncer", Reads::Text { is_its_own: is_pgbouncer, policies })
};

const PGBOUNCER: System = System {
    terms: &[Term { field: "timeout", key: "query_timeout", value: |wanted| wanted.bare_seconds() }],
    syntax: Syntax::Ini,
    noted_value: |wanted| wanted.bare_seconds().or_else(|| wanted.unchanged()),
    advice,
    ..System::new("PgBouncer", Stage::Pooler)
};

const UNMODELLED: [&str; 7] = [
    "reserve_pool_size",
    "reserve_pool",
    "max_user_connections",
    "max_db_client_connections",
    "idle_transaction_timeout",
    "transaction_timeout",
    "%include",
];
const SECONDS: Option<f64> = Some(1.0);

type Settings = IndexMap<String, Node>;

fn is_pgbouncer(text: &str) -> bool {
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with([';', '#', '%']));
    first.is_some_and(|line| {
        ["[pgbouncer]", "[databases]", "[users]", "[peers]"].iter().any(|heading| line.starts_with(heading))
    })
}

/// `before` is the line above the text. Crates for this kind of file give no lines.
fn policies(text: &str, before: &Node) -> Result<Vec<Policy>, Error> {
    let mut general = Settings::new();
    let mut databases = Settings::new();
    let mut section = "";
    let mut start = Node::at(&before.file, before.line + 1);
    for (number, line) in text.lines().map(str::trim).enumerate() {
        let here = Node::at(&before.file, before.line + number + 1);
        match line
            .split_once('=')
            .map(|(key, value)| (key.trim().trim_matches('"').to_owned(), here.with_text(value.trim())))
        {
            _ if line.is_empty() || line.starts_with([';', '#']) => {}
            _ if line.starts_with('[') => {
                section = line.split(']').next().unwrap_or_default().trim_start_matches('[');
                if has_capitals(section) {
                    return Err(refusal(&here, section));
                }
                start = if section == "pgbouncer" { here } else { start };
            }
            _ if line.starts_with("%include") => drop(general.insert("%include".to_owned(), here.with_text(""))),
            Some((key, _)) if section == "pgbouncer" && has_capitals(&key) => return Err(refusal(&here, &key)),
            Some((key, value)) if section == "databases" => {
                if let Some((name, _)) = parameters(&value).find(|(name, _)| has_capitals(name)) {
                    return Err(refusal(&here, name));
                }
                databases.insert(key, value);
            }
            Some((key, value)) if section == "pgbouncer" => drop(general.insert(key, value)),
            Some((_, value)) => drop(general.insert("max_user_connections".to_owned(), value)),
            None => return Err(here.error("this is not a line of PgBouncer's settings; write `key = value`")),
        }
    }
    if databases.is_empty() {
        databases.insert("*".to_owned(), start.with_text(""));
    }
    let policy = |(name, line): (&String, &Node)| {
        let pairs = parameters(line);
        let of_database =
            Settings::from_iter(pairs.map(|(key, value)| (key.to_owned(), line.with_text(value.trim_matches('\'')))));
        let mut policy =
            Policy::at(&PGBOUNCER, format!("pgbouncer {name}"), line, if name == "*" { "postgresql" } else { name });
        let host = of_database.get("host").and_then(Node::text).filter(|host| hosts::is_name(host)).map(hosts::short);
        policy.scope.callees = host.into_iter().chain(["pgbouncer", "postgresql"]).map(Into::into).collect();
        policy.read(|policy| {
            read(policy, &start, &|key| of_database.get(key).or(general.get(key)).cloned().unwrap_or_default())
        });
        policy
    };
    Ok(databases.iter().map(policy).collect())
}

/// Those of a database's line. A value may be in single quotes, and there may be spaces around `=`.
fn parameters(line: &Node) -> impl Iterator<Item = (&str, &str)> {
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| pattern(r"([^\s=]+)\s*=\s*((?:'[^']*')+|\S+)"));
    PARAMETER.captures_iter(line.text().unwrap_or_default()).map(|found| found.extract().1.into())
}

fn has_capitals(name: &str) -> bool {
    name.contains(char::is_uppercase)
}

fn refusal(line: &Node, name: &str) -> Error {
    line.error(format!("PgBouncer does not start with {} in its settings; write it in lower case", quoted(name)))
}

fn read(policy: &mut Policy, start: &Node, setting: &dyn Fn(&str) -> Node) -> Result<(), Error> {
    let or_usual = |key: &str, usual: &str| setting(key).or(start.with_text(usual));
    let key = if setting("pool_size").is_there() { "pool_size" } else { "default_pool_size" };
    let size = or_usual(key, "20");
    let wait = or_usual("query_wait_timeout", "120");
    let clients = or_usual("max_client_conn", "100");
    policy.note_place("workers", key, &size);
    policy.note_place("queue.max_wait", "query_wait_timeout", &wait);
    policy.note_place("queue.limit", "max_client_conn", &clients);
    let clients = policy.count(&clients, OTHER)?.unwrap_or(100).max(1);
    let limits = [policy.count(&size, OTHER)?.or(Some(20)), policy.count(&setting("max_db_connections"), OTHER)?];
    let size = limits.into_iter().flatten().filter(|&limit| limit > 0).fold(clients, u64::min);
    policy.pool =
        Some(Pool { size, max_wait: policy.limit(&wait, OTHER, SECONDS)?, queue_limit: Some(clients - size) });
    policy.call.timeout = policy.limit(&setting("query_timeout"), TIMEOUT, SECONDS)?;
    if or_usual("pool_mode", "session").text() == Some("session") {
        policy.leave_out("that in session mode a client keeps its place until it disconnects, and not for one query");
    }
    policy.leave_out("that each user has a pool of this size; one is assumed");
    for key in UNMODELLED.into_iter().filter(|key| setting(key).text() != Some("0")) {
        policy.name_if_there(key, &setting(key));
    }
    Ok(())
}

fn advice(wanted: &Wanted<'_>) -> Option<String> {
    let key = wanted.noted_key.filter(|_| wanted.field == "queue.limit")?;
    Some(format!("{key} = its pool and {} more", wanted.value))
}
