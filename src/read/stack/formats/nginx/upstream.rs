//! An upstream's servers, and when nginx marks one down.

use super::{include::Spliced, time};
use crate::{
    Count, Error, Probability, Seconds,
    model::{Ejection, EjectionRule},
    read::stack::{
        Policy,
        formats::{fields::*, tree::Node},
    },
};

const UNMODELLED: &str = "queue least_conn least_time hash ip_hash random sticky keepalive state";

#[derive(Default)]
pub(super) struct Upstream {
    pub name: String,
    /// Those that are not `down`, and of them those that are not `backup`.
    pub servers: u64,
    active: u64,
    /// Whether there are more than it lists, and whether Lua picks one for each try.
    pub is_open: bool,
    pub is_scripted: bool,
    /// With a second `server` line, even one that is down, a failing server is marked down.
    lines: u64,
    has_zone: bool,
    /// Summed, if every active server has one.
    max_conns: Option<u64>,
    /// Of the first.
    max_fails: Node,
    fail_timeout: Node,
    unmodelled: indexmap::IndexMap<String, Node>,
}

impl Upstream {
    pub fn new(block: &Spliced<'_>) -> Self {
        let mut upstream = Self { name: block.directive.text().to_owned(), max_conns: Some(0), ..Self::default() };
        for Spliced { directive, .. } in &block.block {
            match directive.name.as_str() {
                "server" => upstream.add_server(&directive.value),
                "zone" => upstream.has_zone = true,
                "include" | "state" => upstream.is_open = true,
                name => upstream.is_scripted |= name.starts_with("balancer_by_lua"),
            }
            if UNMODELLED.split(' ').any(|name| name == directive.name) {
                upstream.note(&directive.name, &directive.value);
            }
        }
        upstream
    }

    fn note(&mut self, what: &str, place: &Node) {
        self.unmodelled.entry(what.to_owned()).or_insert_with(|| place.clone());
    }

    fn add_server(&mut self, line: &Node) {
        let words = || line.text().unwrap_or_default().split(' ').skip(1);
        let option = |key: &str| {
            words().find_map(|word| word.strip_prefix(key)).map(|text| line.with_text(text)).unwrap_or_default()
        };
        let has = |flag: &str| words().any(|word| word == flag);
        self.lines += 1;
        if has("down") {
            return;
        }
        self.servers += 1;
        self.is_open |= has("resolve") || option("service=").is_there();
        for key in ["weight=", "slow_start="].into_iter().filter(|key| option(key).is_there()) {
            self.note(key.trim_end_matches('='), line);
        }
        if has("backup") {
            return self.note("that a backup takes the load while the others are down", line);
        }
        self.active += 1;
        let most = option("max_conns=").text().and_then(|most| most.parse::<u32>().ok()).filter(|&most| most > 0);
        if self.active > 1 && most.is_some() != self.max_conns.is_some() {
            self.note("max_conns, since only some servers have it", line);
        }
        self.max_conns = self.max_conns.zip(most).map(|(sum, most)| sum + u64::from(most));
        let max_fails = option("max_fails=");
        let fail_timeout = option("fail_timeout=");
        if self.active == 1 {
            self.max_fails = max_fails;
            self.fail_timeout = fail_timeout;
        } else if (max_fails.text(), fail_timeout.text()) != (self.max_fails.text(), self.fail_timeout.text()) {
            self.note("another max_fails or fail_timeout than the first server's", line);
        }
    }

    /// `workers` is `worker_processes`, and errors count against a server only if they are retried.
    pub fn limit(&self, policy: &mut Policy, workers: &Node, counts_errors: bool) -> Result<(), Error> {
        for (what, place) in &self.unmodelled {
            policy.name_if_there(what, place);
        }
        if self.is_scripted {
            policy.leave_out("how the Lua balancer picks a server");
            return Ok(());
        }
        policy.instances = Some(self.active).filter(|&active| active > 1);
        let after = policy.count(&self.max_fails, OTHER)?.unwrap_or(1);
        let lasts = time(policy, &self.fail_timeout.clone().or(Node::usual("10")), OTHER)?;
        let ejection = Ejection::new().after(after).most(Probability::computed(1.0)).on_errors(counts_errors);
        let ejection = ejection.lasts(lasts.unwrap_or(Seconds::computed(0.001))).rule(EjectionRule::Nginx);
        policy.ejection = (after > 0 && (self.lines > 1 || self.is_open)).then_some(ejection);

        let Some(most) = self.max_conns.filter(|&most| most > 0) else { return Ok(()) };
        let workers = if self.has_zone { Some(1) } else { workers.text().unwrap_or("1").parse::<u16>().ok() };
        match workers.filter(|_| !self.is_open) {
            Some(workers) => policy.call.concurrency = Some(Count::new(most.saturating_mul(workers.max(1).into()))),
            None => policy.leave_out(format!(
                "max_conns of {most}, which is for each of an unknown number of workers or servers"
            )),
        }
        if !self.has_zone && workers.is_some() {
            policy.warn("With no zone, max_conns and max_fails are counted by each worker process.");
        }
        Ok(())
    }
}
