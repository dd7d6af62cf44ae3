//! nginx as a proxy. It tries each of an upstream's servers at most once, and never waits between them.

mod include;
mod syntax;
mod upstream;

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use include::Spliced;
use syntax::{Directive, PROTOCOLS};
pub(super) use syntax::{File, is_nginx};
use upstream::Upstream;

use super::{
    fields::*,
    format::{Format, Reads},
    tree::Node,
};
use crate::{
    Error, Seconds,
    base::error::quoted,
    model::{Stage, Syntax, System, Term, *},
    read::stack::{Policy, formats::retried::Retried},
};

pub(super) const FORMAT: Format = Format {
    marks: &["proxy_", "grpc_pass", "fastcgi_pass", "uwsgi_pass", "scgi_pass", "upstream"],
    endings: &["conf"],
    ..Format::new("nginx", Reads::SeveralFiles)
};

const NGINX: System = System {
    terms: &[
        Term { field: "retry.attempts", key: "proxy_next_upstream_tries", value: |wanted| wanted.count() },
        Term { field: "timeout", key: "proxy_read_timeout", value: |wanted| wanted.millis() },
    ],
    syntax: Syntax::Directive,
    ..System::new("nginx", Stage::Proxy)
};

/// What distributions' packages include, and has nothing to do with an upstream.
const WITHOUT_PROXYING: [&str; 3] = ["mime.types", "modules-enabled/*.conf", "nginx/modules/*.conf"];
pub(super) const ZERO_TIMEOUT: &str = "A read timeout of 0 does not turn it off: nginx then gives up at once.";
/// These and the next come after a protocol and an underscore, as in `proxy_read_timeout`.
const MODELLED: &str = "read_timeout next_upstream next_upstream_tries next_upstream_timeout";
const OF_PROTOCOL: &str = "connect_timeout send_timeout cache cache_lock cache_use_stale request_buffering \
    ignore_client_abort limit_rate intercept_errors";
const UNMODELLED: &str = "limit_req limit_conn limit_rate mirror auth_request error_page health_check send_timeout \
    access_by_lua_block access_by_lua_file rewrite_by_lua_block rewrite_by_lua_file js_access";

/// The settings in force in a block, of those that matter.
#[derive(Clone, Default)]
struct Scope<'a> {
    settings: BTreeMap<&'a str, &'a Node>,
    /// Whether it or a block around it includes something that is not here, and could matter.
    is_partial: bool,
}

/// A file that no other includes.
struct Root<'a> {
    file: &'a File,
    directives: Vec<Spliced<'a>>,
}

struct Reader<'a> {
    /// By name in lower case, and then by root.
    upstreams: HashMap<String, BTreeMap<usize, Upstream>>,
    /// A file of settings that nothing is known to include.
    stray: Option<&'a File>,
    policies: Vec<Policy>,
}

pub(super) fn policies(files: &[Rc<File>]) -> Result<Vec<Policy>, Error> {
    let roots: Vec<_> =
        include::roots(files)?.into_iter().map(|(file, directives)| Root { file, directives }).collect();
    let is_stray = |root: &&Root<'_>| {
        root.directives.iter().all(|spliced| spliced.directive.block.is_none() && spliced.directive.passes().is_none())
    };
    let stray =
        roots.iter().filter(is_stray).find(|root| !Scope::default().within(&root.directives).settings.is_empty());
    let mut reader = Reader { upstreams: HashMap::new(), stray: stray.map(|root| root.file), policies: Vec::new() };
    for (index, root) in roots.iter().enumerate() {
        for block in root
            .http()
            .map_or(&root.directives, |http| &http.block)
            .iter()
            .filter(|spliced| spliced.directive.name == "upstream")
        {
            reader
                .upstreams
                .entry(block.directive.text().to_lowercase())
                .or_default()
                .insert(index, Upstream::new(block));
        }
    }
    // Servers that were given beside the one main file are what its `http` includes.
    let mut mains =
        roots.iter().filter_map(|root| Some(Scope::default().within(&root.directives).within(&root.http()?.block)));
    let outer = mains.next().filter(|main| main.is_partial && mains.next().is_none()).unwrap_or_default();
    for (index, root) in roots.iter().enumerate() {
        reader.descend(
            index,
            &root.directives,
            &if root.http().is_some() { Scope::default() } else { outer.clone() },
            "",
        );
    }
    Ok(reader.policies)
}

impl<'a> Root<'a> {
    fn http(&self) -> Option<&Spliced<'a>> {
        self.directives.iter().find(|spliced| spliced.directive.name == "http")
    }
}

impl<'a> Scope<'a> {
    fn within(&self, block: &[Spliced<'a>]) -> Self {
        let mut scope = self.clone();
        for Spliced { directive, .. } in block {
            let is_in = |names: &str, name: &str| names.split(' ').any(|known| known == name);
            let of_protocol = directive.name.split_once('_').filter(|(protocol, _)| PROTOCOLS.contains(protocol));
            if is_in(UNMODELLED, &directive.name)
                || directive.name == "worker_processes"
                || of_protocol.is_some_and(|(_, name)| is_in(MODELLED, name) || is_in(OF_PROTOCOL, name))
            {
                scope.settings.insert(&directive.name, &directive.value);
            }
            if directive.name == "include" && directive.text().ends_with("_params") {
                scope.settings.insert(&directive.name, &directive.value);
            } else if directive.name == "include" {
                scope.is_partial |= !WITHOUT_PROXYING.iter().any(|end| directive.text().ends_with(end));
            }
        }
        scope
    }

    fn get(&self, name: &str) -> Node {
        self.settings.get(name).copied().cloned().unwrap_or_default()
    }
}

impl Reader<'_> {
    /// Finds the policies in a block of the location `name`.
    fn descend<'a>(&mut self, root: usize, block: &[Spliced<'a>], outer: &Scope<'a>, name: &str) {
        let scope = outer.within(block);
        for Spliced { directive, block } in block {
            if let Some(protocol) = directive.passes() {
                self.policies.push(self.policy(root, &scope, name, protocol, directive));
            } else if directive.name == "location" {
                self.descend(
                    root,
                    block,
                    &scope,
                    &String::from_iter(format!("location {}", directive.text()).chars().take(500)),
                );
            } else if !block.is_empty() && !["stream", "mail"].contains(&directive.name.as_str()) {
                self.descend(root, block, &scope, name);
            }
        }
    }

    fn policy(&self, root: usize, scope: &Scope<'_>, name: &str, protocol: &str, pass: &Directive) -> Policy {
        let address = pass.text().rsplit("://").next().unwrap_or_default();
        let socket = address.strip_prefix("unix:").and_then(|path| path.split(':').next());
        let host = socket.or(address.split(['/', '$']).next()).unwrap_or_default();
        let named = self.upstreams.get(&host.to_lowercase());
        let upstream = named.and_then(|all| all.get(&root).or(all.values().next().filter(|_| all.len() == 1)));
        let short = match socket {
            Some(path) => path.rsplit('/').next().map(|file| file.trim_end_matches(".sock")),
            None => upstream
                .map(|upstream| upstream.name.as_str())
                .or(host.rsplit_once(':').map(|(host, _)| host))
                .or(Some(host)),
        };
        let mut policy =
            Policy::at(&NGINX, name, &pass.value, short.filter(|name| !name.is_empty()).unwrap_or("upstream"));
        policy.address = Some(host.to_lowercase()).filter(|host| !host.is_empty());
        // A bare name may be that of an upstream in a file that is not here.
        let is_whole = !host.is_empty()
            && (socket.is_some()
                || !address[host.len()..].starts_with('$')
                || address[host.len()..].starts_with("$request_uri")
                || upstream.is_some());
        let is_address =
            is_whole && named.is_none() && (host.contains(['.', ':']) || socket.is_some() || !scope.is_partial);
        policy.read(|policy| read(policy, scope, protocol, upstream, is_address));
        if upstream.is_none()
            && is_address
            && socket.is_none()
            && host.contains(char::is_alphabetic)
            && !host.starts_with("localhost")
        {
            policy.leave_out(format!(
                "that {} may be several addresses, or an upstream in another file, each with a try",
                quoted(host)
            ));
        }
        if let Some(File { path, .. }) = self.stray {
            policy.leave_out(format!("the settings in {}, which none of these files includes", path.display()));
        }
        policy
    }
}

/// With no `upstream`, the target is one address or it is not known what.
fn read(
    policy: &mut Policy,
    scope: &Scope<'_>,
    protocol: &str,
    upstream: Option<&Upstream>,
    is_address: bool,
) -> Result<(), Error> {
    let setting = |name: &str| scope.get(&format!("{protocol}_{name}"));
    policy.call.timeout = time(policy, &setting("read_timeout").or(Node::usual("60")), TIMEOUT)?;
    if policy.call.timeout.is_none() && !policy.unknown.contains(&TIMEOUT) {
        policy.leave_open(TIMEOUT, ZERO_TIMEOUT);
    }
    let conditions = policy
        .text(&setting("next_upstream").or(Node::usual("error timeout")), ATTEMPTS)?
        .unwrap_or_default()
        .to_lowercase();
    let tries = if conditions.split(' ').any(|word| word == "off") {
        Some(1)
    } else {
        policy.count(&setting("next_upstream_tries"), ATTEMPTS)?.filter(|&tries| tries > 0)
    };
    let servers = match upstream {
        // Such a balancer asks for one more try each time.
        Some(Upstream { is_scripted: true, .. }) => tries,
        Some(upstream) => Some(upstream.servers)
            .filter(|&count| count > 0 && (!upstream.is_open || tries.is_some_and(|tries| tries <= count))),
        None => is_address.then_some(1),
    };
    match (servers, tries) {
        (None, Some(1)) => {}
        (None, _) => {
            let most = tries.map_or(String::new(), |tries| format!(" It makes {tries} tries at most."));
            policy.leave_open(
                ATTEMPTS,
                format!("nginx tries each server of the upstream once, and this file does not list them.{most}"),
            );
        }
        (Some(1), Some(tries @ 2..)) => {
            policy.warn(format!("{tries} tries are allowed, but nginx tries its one server only once."));
        }
        (Some(count), Some(tries)) if tries > count => {
            policy.warn(format!("{tries} tries are allowed, but nginx tries each of the {count} servers only once."));
        }
        (Some(count @ 2..), None) if !setting("next_upstream").is_there() => policy.warn(format!(
            "Nobody configured retries here, but nginx tries all {count} servers after an error or a timeout."
        )),
        _ => {}
    }
    let window = time(policy, &setting("next_upstream_timeout"), OTHER)?;
    retrying(policy, &conditions, servers.into_iter().chain(tries).min().unwrap_or(2), window);
    upstream.map_or(Ok(()), |upstream| {
        upstream.limit(policy, &scope.get("worker_processes"), covers_errors(&conditions))
    })?;

    let of_protocol = OF_PROTOCOL.split(' ').map(|name| format!("{protocol}_{name}"));
    for name in of_protocol.chain(UNMODELLED.split(' ').map(str::to_owned)) {
        policy.name_if_there(&name, &scope.get(&name));
    }
    policy.name_if_there("whatever has been added to the included file of parameters", &scope.get("include"));
    if scope.is_partial {
        policy.leave_out("whatever is in the included files; `nginx -T` prints them all as one");
    }
    Ok(())
}

fn covers_errors(conditions: &str) -> bool {
    conditions.split(' ').any(|word| ["http_500", "http_502", "http_504", "invalid_header"].contains(&word))
}

/// So many tries, on the `conditions` of `proxy_next_upstream`, of which none starts after `window`.
pub(super) fn retrying(policy: &mut Policy, conditions: &str, tries: u64, window: Option<Seconds>) {
    let has = |words: &[&str]| conditions.split(' ').any(|word| words.contains(&word));
    let timeouts = has(&["timeout"]) && or_never(window) > or_never(policy.call.timeout);
    let retried =
        Retried { timeouts, rejections: has(&["error", "http_503", "http_429"]), errors: covers_errors(conditions) };
    // With every server at its `max_conns`, it answers at once.
    policy.call.retry =
        (tries > 1 && !has(&["off"])).then(|| Retry { window, ..retried.with_attempts(tries).if_not_sent(false) });
    if policy.call.retry.is_some() && !has(&["non_idempotent"]) {
        policy.leave_out("that a POST, PATCH or LOCK is not retried once sent");
    }
}

/// A limit as nginx writes it: whole numbers, each with a unit or else of seconds. Zero is none.
fn time(policy: &mut Policy, node: &Node, key: &'static str) -> Result<Option<Seconds>, Error> {
    const DAY: u64 = 86_400_000;
    const MILLISECONDS: [(&str, u64); 9] = [
        ("y", 365 * DAY),
        ("M", 30 * DAY),
        ("w", 7 * DAY),
        ("d", DAY),
        ("h", 3_600_000),
        ("m", 60_000),
        ("s", 1000),
        ("", 1000),
        ("ms", 1),
    ];
    let Some(text) = policy.text(node, key)? else { return Ok(None) };
    if text.contains('$') {
        policy.leave_open(key, format!("{} on {} is yet to be filled in.", quoted(&text), policy.place(node)));
        return Ok(None);
    }
    let mut rest = text.as_str();
    let mut total = 0.0;
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len()));
        let (unit, after) = after.split_at(after.find(|c: char| c.is_ascii_digit()).unwrap_or(after.len()));
        let part = number.parse::<f64>().ok().zip(MILLISECONDS.iter().find(|(name, _)| *name == unit.trim()));
        let message = || node.error(format!("{} is not a time; write it like 500ms, 30s or 1m 30s", quoted(&text)));
        total += part.map(|(number, &(_, each))| number * each as f64).ok_or_else(message)?;
        rest = after;
    }
    Ok((total > 0.0).then(|| Seconds::computed(total / 1e3)))
}
