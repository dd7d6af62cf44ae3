//! Resilience4j's settings under Spring Boot.
//!
//! Code decides which instances wrap a call. Those of one name are taken to wrap the same one, as is the convention.

use indexmap::IndexMap;

use super::{
    fields::*,
    retried::Retried,
    tree::{Node, letters},
};
use crate::{
    Count, Error, Factor, Probability, Seconds,
    base::error::quoted,
    model::{Stage, System, Term, Wanted, *},
    read::stack::Policy,
};

pub(super) const RESILIENCE4J: System = System {
    terms: &[
        Term { field: "retry.attempts", key: "retry maxAttempts", value: |wanted| wanted.count() },
        Term { field: "timeout", key: "timelimiter timeoutDuration", value: |wanted| wanted.millis() },
        Term { field: "concurrency", key: "bulkhead maxConcurrentCalls", value: |wanted| wanted.count() },
    ],
    advice,
    ..System::new("Resilience4j", Stage::Library)
};

const MILLIS: Option<f64> = Some(0.001);

/// Values by field. A list may come an item at a time, and each value has the number of its document.
type Level = IndexMap<String, (usize, Vec<Node>)>;

/// Levels by module, whether they are an instance's, and name.
#[derive(Default)]
pub(super) struct Settings {
    levels: IndexMap<(String, bool, String), Level>,
    /// Other keys, such as the order of the aspects.
    general: IndexMap<String, Node>,
    documents: usize,
}

impl Settings {
    /// Lays it over those before, key by key.
    pub fn add_document(&mut self, document: &[(String, Node)]) {
        self.documents += 1;
        for (key, value) in document {
            self.add(key, value);
        }
    }

    fn add(&mut self, key: &str, value: &Node) {
        let plain = |part: &str| letters(part.split('[').next().unwrap_or(part)).collect::<String>();
        let mut parts = key.splitn(3, '.');
        let (Some("resilience4j"), Some(module), Some(rest)) = (parts.next(), parts.next(), parts.next()) else {
            return;
        };
        let Some((group, rest)) =
            ["configs", "instances", "backends"].into_iter().find_map(|group| Some((group, rest.strip_prefix(group)?)))
        else {
            return drop(self.general.insert(plain(rest), value.clone()));
        };
        // A name with dots in it is in brackets.
        let rest = rest.trim_start_matches('.');
        let (name, field) =
            rest.strip_prefix('[').map_or(rest.split_once('.'), |rest| rest.split_once(']')).unwrap_or((rest, ""));
        if !name.is_empty() {
            let level = self.levels.entry((plain(module), group != "configs", name.to_owned())).or_default();
            let field = plain(field.trim_start_matches('.').split('.').next().unwrap_or_default());
            let (document, values) = level.entry(field).or_default();
            if std::mem::replace(document, self.documents) != self.documents {
                values.clear();
            }
            values.push(value.clone());
        }
    }

    fn level(&self, module: &str, is_instance: bool, name: &str) -> Option<&Level> {
        self.levels.get(&(module.to_owned(), is_instance, name.to_owned()))
    }

    /// The levels that a name takes its values from, the nearest first. Empty if the module has no instance or config of it.
    fn levels(&self, module: &str, name: &str) -> Result<Levels<'_>, Error> {
        let mut levels = Levels(Vec::from_iter(self.level(module, true, name)));
        // Since 2.3, one with no base takes the config of its own name.
        levels.0.extend(self.level(module, false, name).filter(|_| !levels.get("baseconfig").is_there()));
        while let Some(base) = levels.0.last().map(|last| Levels(vec![last]).get("baseconfig")).filter(Node::is_there) {
            let name = base.text().unwrap_or_default();
            match self.level(module, false, name).filter(|_| levels.0.len() < 32) {
                Some(next) => levels.0.push(next),
                None if name == "default" => break,
                None => {
                    let message = format!(
                        "baseConfig {} is not among the configs of {module}, or leads back to itself",
                        quoted(name)
                    );
                    return Err(base.error(message));
                }
            }
        }
        levels.0.extend(self.level(module, false, "default").filter(|_| !levels.0.is_empty()));
        Ok(levels)
    }

    /// The same, or else the module's default, which an annotation of any name gets. Whether the code has one is not known,
    /// so what adds load is taken to be there, and what protects is not.
    fn levels_or_default(&self, policy: &mut Policy, module: &str, adds_load: bool) -> Result<Levels<'_>, Error> {
        let levels = self.levels(module, policy.name())?;
        let Some(usual) = self.level(module, false, "default").filter(|_| levels.0.is_empty()) else {
            return Ok(levels);
        };
        let place = policy.place(&first_value(usual));
        let taken = if adds_load { "it is assumed to" } else { "it is assumed not to" };
        policy.leave_out(format!(
            "whether the code has a {module} of this name, which gets configs.default ({place}); {taken}"
        ));
        if adds_load { self.levels(module, "default") } else { Ok(levels) }
    }

    pub fn policies(&self) -> Vec<Policy> {
        let has_instances = self.levels.keys().any(|(_, is_instance, _)| *is_instance);
        let mut policies = IndexMap::new();
        for ((_, is_instance, name), level) in
            self.levels.iter().filter(|((_, is_instance, _), _)| *is_instance == has_instances)
        {
            let policy = || Policy::at(&RESILIENCE4J, name, &first_value(level), name);
            policies.entry(name).or_insert_with(policy).is_of_a_later_kind = !is_instance && name != "default";
        }
        for policy in policies.values_mut() {
            policy.read(|policy| self.read(policy));
        }
        policies.into_values().collect()
    }

    fn read(&self, policy: &mut Policy) -> Result<(), Error> {
        let order = |aspect: &str, usual: i64| {
            let written = self.general.get(&format!("{aspect}aspectorder"));
            written.and_then(|value| value.text()?.parse().ok()).unwrap_or(i64::from(i32::MAX) - usual)
        };
        let is_outside_retry = |aspect: &str, usual: i64| order(aspect, usual) < order("retry", 4);
        let limiter = self.levels_or_default(policy, "timelimiter", true)?;
        if !limiter.0.is_empty() {
            let written = limiter.get("timeoutduration").or(Node::usual("1s"));
            if is_outside_retry("timelimiter", 1) {
                policy.call.deadline = policy.limit(&written, DEADLINE, MILLIS)?;
            } else {
                policy.call.timeout = policy.limit(&written, TIMEOUT, MILLIS)?;
            }
            limiter.expect_only(policy, "time limiter", "timeoutDuration cancelRunningFuture");
            policy.warn("The time limiter acts only on methods that return a future or a stream.");
        }
        let levels = self.levels_or_default(policy, "retry", true)?;
        retry(policy, &levels)?;
        let levels = self.levels_or_default(policy, "circuitbreaker", false)?;
        breaker(policy, &levels, is_outside_retry("circuitbreaker", 3))?;
        let bulkhead = self.levels_or_default(policy, "bulkhead", false)?;
        if !bulkhead.0.is_empty() {
            policy.call.concurrency =
                Some(Count::new(policy.count(&bulkhead.get("maxconcurrentcalls"), OTHER)?.unwrap_or(25).max(1)));
            if let Some(wait) = policy.limit(&bulkhead.get("maxwaitduration"), OTHER, MILLIS)? {
                policy.leave_out(format!("the bulkhead's maxWaitDuration of {wait}; it rejects at once"));
            }
            bulkhead.expect_only(policy, "bulkhead", "maxConcurrentCalls maxWaitDuration fairCallHandlingEnabled");
            policy.name_if_there(
                "bulkheadAspectOrder",
                self.general.get("bulkheadaspectorder").unwrap_or(&Node::default()),
            );
        }
        for (module, words) in [
            ("threadpoolbulkhead", "the thread-pool bulkhead"),
            ("ratelimiter", "the rate limiter, whose timeoutDuration is not a call's timeout"),
        ] {
            if !self.levels_or_default(policy, module, false)?.0.is_empty() {
                policy.leave_out(words);
            }
        }
        Ok(())
    }
}

fn first_value(level: &Level) -> Node {
    level.values().find_map(|(_, values)| values.first()).cloned().unwrap_or_default()
}

struct Levels<'a>(Vec<&'a Level>);

impl Levels<'_> {
    /// Every value of a field at the nearest level that has it.
    fn all(&self, field: &str) -> &[Node] {
        let field = String::from_iter(letters(field));
        let mut each = self.0.iter().filter_map(|level| level.get(&field)).map(|(_, values)| &values[..]);
        each.find(|values| values.last().is_some_and(Node::is_there)).unwrap_or_default()
    }

    fn get(&self, field: &str) -> Node {
        self.all(field).last().cloned().unwrap_or_default()
    }

    fn cannot_model(&self, policy: &mut Policy, fields: &str) {
        for field in fields.split(' ') {
            policy.name_if_there(field, &self.get(field));
        }
    }

    /// Warns of any other field, which Spring Boot ignores.
    fn expect_only(&self, policy: &mut Policy, module: &str, fields: &str) {
        let of_any = "baseConfig eventConsumerBufferSize registerHealthIndicator allowHealthIndicatorToFail writableStackTraceEnabled";
        let is_known = |key: &str| {
            key.is_empty() || fields.split(' ').chain(of_any.split(' ')).any(|field| letters(field).eq(key.chars()))
        };
        let strange = self.0.iter().flat_map(|level| level.iter().take(100)).filter(|(key, _)| !is_known(key));
        for value in strange.filter_map(|(_, (_, values))| values.first()).take(10) {
            policy.warn(format!("The key on {} means nothing to a {module}, and is ignored.", policy.place(value)));
        }
    }
}

fn retry(policy: &mut Policy, levels: &Levels<'_>) -> Result<(), Error> {
    if levels.0.is_empty() {
        return Ok(());
    } else if levels.get("maxretryattempts").is_there() && !levels.get("maxattempts").is_there() {
        policy.warn(
            "maxRetryAttempts is from version 1, as is assumed here. Version 2 does not know it, and makes 3 attempts.",
        );
    }
    let attempts = policy.count(&levels.get("maxattempts").or(levels.get("maxretryattempts")), ATTEMPTS)?.unwrap_or(3);
    let coded = "retryExceptionPredicate resultPredicate intervalBiFunction consumeResultBeforeRetryAttempt";
    let known = "maxAttempts maxRetryAttempts waitDuration enableExponentialBackoff exponentialBackoffMultiplier \
        exponentialMaxWaitDuration enableRandomizedWait randomizedWaitFactor retryExceptions ignoreExceptions \
        failAfterMaxAttempts";
    levels.expect_only(policy, "retry", &format!("{known} {coded}"));
    levels.cannot_model(policy, coded);
    // The switches count only at or below the level that sets the wait.
    let waits_at = levels.0.iter().position(|level| Levels(vec![level]).get("waitduration").is_there());
    let with_wait = Levels(waits_at.map_or(Vec::new(), |level| levels.0[level..].to_vec()));
    let mut is_on = |switch: &str| {
        let [written, counts] = [levels, &with_wait].map(|levels| policy.flag(&levels.get(switch)));
        if written? && counts == Ok(false) {
            policy.warn("A backoff switch has no effect, because waitDuration is not set beside it.");
        }
        counts
    };
    let grows = is_on("enableexponentialbackoff")?;
    let varies = is_on("enablerandomizedwait")?;
    let multiplier = policy.number(&with_wait.get("exponentialbackoffmultiplier"), OTHER)?;
    let cap = policy
        .limit(&with_wait.get("exponentialmaxwaitduration"), OTHER, MILLIS)?
        .filter(|_| grows && multiplier.is_some());
    let spread = Probability::computed(policy.number(&with_wait.get("randomizedwaitfactor"), OTHER)?.unwrap_or(0.5));
    let backoff =
        policy.limit(&levels.get("waitduration").or(Node::usual("500")), OTHER, MILLIS)?.map(|base| Backoff {
            cap,
            factor: Factor::computed(if grows { multiplier.unwrap_or(1.5).max(1.0) } else { 1.0 }),
            jitter: if varies { Jitter::Around(spread) } else { Jitter::Off },
            ..Backoff::new(base)
        });
    let mut classes =
        |field: &str| levels.all(field).iter().take(100).map(|node| policy.words(node)).collect::<Result<Vec<_>, _>>();
    let only = classes("retryexceptions")?.concat();
    let ignored = classes("ignoreexceptions")?.concat();
    // An exception is of its own class and of those above it. The time limiter's has no other than the widest.
    let is_retried = |classes: &[&str]| {
        let covers = |class: &String| {
            ["java.lang.exception", "java.lang.throwable"].iter().chain(classes).any(|name| class.ends_with(name))
        };
        (only.is_empty() || only.iter().any(covers)) && !ignored.iter().any(covers)
    };
    let timeouts = match policy.call.timeout {
        Some(_) => is_retried(&["concurrent.timeoutexception"]),
        // It is then the HTTP client's, whichever that is.
        None => is_retried(&[
            "timeoutexception",
            "ioexception",
            "resourceaccessexception",
            "retryableexception",
            "runtimeexception",
        ]),
    };
    let others = only.is_empty() || !only.iter().all(|class| class.contains("timeout"));
    let if_not_sent = is_retried(&["runtimeexception", "callnotpermittedexception"])
        || is_retried(&["runtimeexception", "bulkheadfullexception"]);
    let has_refusals = ["callnotpermittedexception", "bulkheadfullexception"]
        .iter()
        .any(|name| ignored.iter().any(|class| class.ends_with(name)));
    let retry = Retried { timeouts, rejections: others, errors: others }
        .with_attempts(attempts.max(1))
        .if_not_sent(if_not_sent && !has_refusals);
    policy.call.retry = Some(Retry { backoff, ..retry });
    if others && (!only.is_empty() || !ignored.is_empty()) {
        policy.leave_out("which exceptions the service's errors and rejections become; they are taken to be retried");
    }
    Ok(())
}

fn breaker(policy: &mut Policy, levels: &Levels<'_>, outside_retry: bool) -> Result<(), Error> {
    if levels.0.is_empty() {
        return Ok(());
    }
    let mut count = |fields: [&str; 2], usual: u64| {
        Ok::<_, Error>(policy.count(&levels.get(fields[0]).or(levels.get(fields[1])), OTHER)?.unwrap_or(usual).max(1))
    };
    let size = count(["slidingwindowsize", "ringbuffersizeinclosedstate"], 100)?;
    let least = count(["minimumnumberofcalls", "ringbuffersizeinclosedstate"], 100)?;
    let probes = count(["permittednumberofcallsinhalfopenstate", "ringbuffersizeinhalfopenstate"], 10)?;
    let failures = policy.percent(&levels.get("failureratethreshold"), 50.0)?;
    let trip = if policy
        .text(&levels.get("slidingwindowtype"), OTHER)?
        .is_some_and(|kind| letters(&kind).eq("timebased".chars()))
    {
        Trip::over_time(failures, Seconds::computed(size as f64), least)
    } else {
        Trip::over_calls(failures, size, least)
    };
    let open_for =
        policy.limit(&levels.get("waitdurationinopenstate"), OTHER, MILLIS)?.unwrap_or(Seconds::computed(60.0));
    policy.call.breaker = Some(Breaker::new(trip, open_for).probes(probes).outside_retry(outside_retry));
    let known = "slidingWindowSize slidingWindowType minimumNumberOfCalls permittedNumberOfCallsInHalfOpenState \
        failureRateThreshold waitDurationInOpenState ringBufferSizeInClosedState ringBufferSizeInHalfOpenState \
        automaticTransitionFromOpenToHalfOpenEnabled slidingWindowSynchronizationStrategy";
    let unmodelled = "slowCallRateThreshold slowCallDurationThreshold maxWaitDurationInHalfOpenState recordExceptions \
        ignoreExceptions recordFailurePredicate recordResultPredicate ignoreExceptionPredicate enableExponentialBackoff \
        exponentialBackoffMultiplier exponentialMaxWaitDurationInOpenState enableRandomizedWait randomizedWaitFactor \
        initialState transitionToStateAfterWaitDuration";
    levels.expect_only(policy, "breaker", &format!("{known} {unmodelled}"));
    levels.cannot_model(policy, unmodelled);
    Ok(())
}

fn advice(wanted: &Wanted<'_>) -> Option<String> {
    matches!(wanted.field, "breaker" | "breaker.trip").then(|| format!("a circuitbreaker like {}", wanted.value))
}
