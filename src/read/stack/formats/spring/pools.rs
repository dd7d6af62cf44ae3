//! Tomcat's threads and Hikari's connections, under Spring Boot.

use super::keys::Keys;
use crate::{
    Error, Seconds,
    model::{Stage, System, Wanted},
    read::stack::{
        Policy, Pool, Workload,
        formats::{fields::OTHER, tree::Node},
        hosts,
    },
};

const TOMCAT: System = System { advice: advice_for_tomcat, ..System::new("Tomcat", Stage::Library) };

const HIKARI: System = System::new("Hikari", Stage::OwnPool);

/// Only a setting of Tomcat's shows that the application runs on it.
pub(super) fn tomcat(keys: &Keys, name: &str) -> Option<Workload> {
    let first = Some(keys.first("server.tomcat.")).filter(Node::is_there)?;
    let mut workload = Workload::new(Policy::at(&TOMCAT, format!("Tomcat of {name}"), &first, name));
    let read = |workload: &mut Workload| {
        let setting = |key: &str, usual: &str| keys.get(&format!("server.tomcat.{key}")).or(first.with_text(usual));
        let threads = keys.get("server.tomcat.threads.max").or(setting("max-threads", "200"));
        let connections = setting("max-connections", "8192");
        let notes = &mut workload.notes;
        let is_virtual = notes.flag(&keys.get("spring.threads.virtual.enabled"))?;
        let most =
            if connections.text() == Some("-1") { None } else { notes.count(&connections, OTHER)?.or(Some(8192)) };
        let backlog = notes.count(&setting("accept-count", "100"), OTHER)?.unwrap_or(100);
        let tasks = notes.count(&keys.get("server.tomcat.threads.max-queue-capacity"), OTHER)?;
        // Every connection gets a virtual thread of its own.
        let workers = if is_virtual { Some(1_000_000) } else { notes.count(&threads, OTHER)? };
        let Some(workers) = workers.map(|threads| threads.min(most.unwrap_or(threads)).max(1)) else { return Ok(()) };
        let waiting = [most.map(|most| most.saturating_sub(workers) + backlog), tasks].into_iter().flatten().min();
        workload.set("workers", workers, "server.tomcat.threads.max", &threads);
        workload.set(
            "queue.limit",
            waiting.map_or("none".to_owned(), |limit| limit.to_string()),
            "server.tomcat.max-connections",
            &connections,
        );
        Ok::<_, Error>(())
    };
    workload.notes.fault = read(&mut workload).err();
    Some(workload)
}

/// It is Spring Boot's pool unless the application names another.
pub(super) fn hikari(keys: &Keys, name: &str) -> Option<Policy> {
    let setting = |key: &str| keys.get(&format!("spring.datasource.{key}"));
    let url = setting("url").or(setting("hikari.jdbc-url"));
    let first = Some(keys.first("spring.datasource.hikari.").or(url.clone())).filter(Node::is_there)?;
    let is_other = setting("type").text().is_some_and(|class| !class.contains("Hikari"));
    // The URL may have a password, so no part but these is kept. A placeholder stands for its default.
    let text = url.text().unwrap_or_default();
    let text = text.split_once("jdbc:").map_or("", |(_, rest)| rest);
    let kind = text.split(':').next().filter(|kind| !kind.is_empty() && kind.chars().all(char::is_alphanumeric));
    let address = text.split_once("://").map(|(_, rest)| {
        rest.strip_prefix("${")
            .map_or(rest, |placeholder| placeholder.split_once(':').map_or("", |(_, default)| default))
    });
    let host = address
        .and_then(|address| hosts::in_url(address.split('}').next()?))
        .map(|(host, _)| hosts::short(host))
        .filter(|host| hosts::is_name(host));
    let mut policy = Policy::at(&HIKARI, format!("{name} datasource"), &first, host.or(kind).unwrap_or("database"));
    policy.scope.callees.extend(kind.map(Into::into));
    policy.read(|policy| {
        let size = setting("hikari.maximum-pool-size").or(first.with_text("10"));
        let wait = setting("hikari.connection-timeout").or(first.with_text("30000"));
        policy.note_place("workers", "spring.datasource.hikari.maximum-pool-size", &size);
        policy.note_place("queue.max_wait", "spring.datasource.hikari.connection-timeout", &wait);
        let max_wait = policy.time(&wait, OTHER, Some(0.001))?.unwrap_or(Seconds::computed(30.0));
        if max_wait > Seconds::ZERO && max_wait.as_secs() < 0.25 {
            policy.warn("Hikari refuses a connection-timeout under 250 ms, and the application then does not start.");
        }
        let size = policy.count(&size, OTHER)?.unwrap_or(10).max(1);
        policy.pool =
            Some(Pool { size, max_wait: Some(max_wait).filter(|&wait| wait > Seconds::ZERO), queue_limit: None });
        policy.leave_out("the time for which a transaction keeps its connection between queries");
        Ok(())
    });
    (!is_other && kind != Some("h2")).then_some(policy)
}

fn advice_for_tomcat(wanted: &Wanted<'_>) -> Option<String> {
    let key = wanted.noted_key.filter(|_| wanted.field == "queue.limit")?;
    Some(format!("{key}: its threads and {} more, with accept-count: 0", wanted.value))
}
