//! What one route, method or client really does.

use fieldwork::Fieldwork;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::{
    Error, Seconds,
    base::json::{AsNumber, as_number},
    model::{AdaptiveLimit, Call, Ejection, EjectionRule, Failure, Origin, Retry, System},
};

/// One policy in a configuration file, with implicit defaults and inheritance applied.
#[derive(Clone, Debug, PartialEq, Fieldwork)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Policy {
    #[field(skip)]
    pub(crate) origin: Origin,
    /// The service that it calls, and what it says of that service.
    #[field(skip)]
    pub(crate) target: String,
    /// What tells that from another of its name.
    #[field(skip)]
    pub(crate) address: Option<String>,
    #[field(skip)]
    pub(crate) instances: Option<u64>,
    /// The instances of the proxy that has it, each with a pool of its own.
    #[field(skip)]
    pub(crate) copies: u64,
    #[field(skip)]
    pub(crate) ejection: Option<Ejection>,
    #[field(skip)]
    pub(crate) adaptive: Option<AdaptiveLimit>,
    #[field(skip)]
    pub(crate) call: Call,
    #[field(skip)]
    pub(crate) pool: Option<Pool>,
    #[field(skip)]
    pub(crate) scope: Scope,
    #[field(skip)]
    pub(crate) unknown: Vec<&'static str>,
    /// Why it could not be read.
    #[field(skip)]
    pub(crate) fault: Option<Error>,
    /// Whether [format 1](super::format_one) did not read it, though it read others of its system.
    #[field(skip)]
    pub(crate) is_of_a_later_kind: bool,
    /// Checksums of the values that were read for it, and of those that it names as not modelled.
    #[field(skip)]
    pub(crate) read_marks: Vec<u64>,
    #[field(skip)]
    pub(crate) named_marks: Vec<u64>,
    /// Where it probably does not do what its author meant.
    pub(crate) warnings: Vec<String>,
    /// Settings that affect load but that a model cannot express, and what had to be assumed.
    pub(crate) not_modelled: Vec<String>,
}

/// Connections that calls wait for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Pool {
    pub(crate) size: u64,
    #[serde(rename = "max_wait_s", serialize_with = "as_number")]
    pub(crate) max_wait: Option<Seconds>,
    pub(crate) queue_limit: Option<u64>,
}

/// Which calls a policy is for, beside their callee.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Scope {
    /// Of a route in a cluster: whether it is for calls from outside, and for those between services.
    pub at_edge: bool,
    pub in_mesh: bool,
    /// The program that has it, by any of its names.
    pub owners: Vec<String>,
    /// Other names of the callee.
    pub callees: Vec<String>,
    /// The starts of the paths that it takes, if not all, and whether it asks for more than a path.
    pub paths: Vec<String>,
    pub is_conditional: bool,
}

impl Serialize for Policy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = json!({
            "name": self.name(),
            "system": self.system(),
            "file": self.file(),
            "line": self.line(),
            "attempts": self.attempts(),
            "attempt_timeout_s": self.attempt_timeout().as_number(),
            "deadline_s": self.deadline().as_number(),
            "pool": self.pool,
            "summary": self.summary(),
            "unknown": self.unknown(),
            "warnings": self.warnings(),
            "not_modelled": self.not_modelled(),
        });
        object.serialize(serializer)
    }
}

impl Policy {
    pub(super) fn new(
        system: &'static System,
        name: impl Into<String>,
        line: usize,
        target: impl Into<String>,
    ) -> Self {
        let origin =
            Origin { system, name: name.into(), file: String::new(), line, places: Vec::new(), overruled: Vec::new() };
        let target = target.into();
        let unknown = Vec::new();
        let warnings = Vec::new();
        let not_modelled = Vec::new();
        Self {
            origin,
            call: Call::to(&target),
            target,
            address: None,
            pool: None,
            scope: Scope::default(),
            fault: None,
            is_of_a_later_kind: false,
            read_marks: Vec::new(),
            named_marks: Vec::new(),
            instances: None,
            copies: 1,
            ejection: None,
            adaptive: None,
            unknown,
            warnings,
            not_modelled,
        }
    }

    /// Gives it this many attempts, whatever the file left open.
    pub(crate) fn with_attempts(mut self, attempts: u64) -> Self {
        let retry = self.call.retry.take().unwrap_or(Retry::attempts(1));
        self.call.retry = Some(Retry { attempts: Retry::attempts(attempts).attempts, ..retry });
        self.unknown.retain(|&key| key != "attempts");
        self
    }

    /// A guess at the attempts, if the file leaves them open.
    #[cfg(feature = "import")]
    pub(crate) fn guessed_attempts(&self) -> Option<u64> {
        self.unknown.contains(&"attempts").then(|| self.call.attempts().max(3))
    }

    /// The name by which a model can point at it.
    pub fn name(&self) -> &str {
        &self.origin.name
    }

    /// The system whose configuration it is, such as "Istio".
    pub fn system(&self) -> &str {
        self.origin.system.name
    }

    /// The file that it is in.
    pub fn file(&self) -> &str {
        &self.origin.file
    }

    /// The line that it starts on.
    pub fn line(&self) -> usize {
        self.origin.line
    }

    /// The most attempts, the first included. `None` if the file leaves that open, or there is no limit.
    pub fn attempts(&self) -> Option<u64> {
        let is_unlimited = self.call.has_unlimited_attempts();
        let hedged = self.call.hedge.map(|hedge| hedge.attempts.get());
        let written = hedged.or(self.call.retry.as_ref().map(|retry| retry.attempts.get())).unwrap_or(1);
        (!self.unknown.contains(&"attempts") && !is_unlimited).then_some(written)
    }

    /// How long each attempt may take.
    pub fn attempt_timeout(&self) -> Option<Seconds> {
        self.call.timeout
    }

    /// How long all attempts together may take.
    pub fn deadline(&self) -> Option<Seconds> {
        self.call.deadline
    }

    /// Which of `attempts`, `attempt_timeout_s` and `deadline_s` the file leaves open.
    pub fn unknown(&self) -> &[&str] {
        &self.unknown
    }

    /// What it does, in a sentence.
    pub fn summary(&self) -> String {
        let call = &self.call;
        let is_open = |key| self.unknown.contains(&key);
        let mut parts = vec![match (self.attempts(), call.hedge) {
            (None, _) if !is_open("attempts") => "Unlimited attempts".to_owned(),
            (None, _) => "An unknown number of attempts".to_owned(),
            (Some(copies), Some(hedge)) => format!("{copies} hedged attempts, {} apart", hedge.after),
            (Some(1), None) => "1 attempt".to_owned(),
            (Some(attempts), None) => format!("{attempts} attempts"),
        }];
        let limit = |time: Option<Seconds>, key, what: &str| match time {
            _ if is_open(key) => format!("an unknown {what}"),
            Some(time) => format!("a {what} of {time}"),
            None => format!("no {what}"),
        };
        parts.extend([
            limit(call.timeout, "attempt_timeout_s", "timeout per attempt"),
            limit(call.deadline, "deadline_s", "deadline"),
        ]);
        if let Some(retry) = call.retries() {
            let kinds = [(Failure::Timeout, "timeouts"), (Failure::Rejected, "rejections"), (Failure::Error, "errors")];
            let kinds: Vec<_> =
                kinds.into_iter().filter(|&(kind, _)| retry.covers(kind)).map(|(_, word)| word).collect();
            let pause =
                retry.backoff.map_or("at once".to_owned(), |backoff| format!("with backoff from {}", backoff.base));
            parts.push(format!("retrying {} {pause}", kinds.join(" and ")));
        }
        parts.extend(call.budget().map(|_| "a retry budget".to_owned()));
        parts.extend(call.breaker.map(|breaker| format!("a breaker that opens for {}", breaker.open_for)));
        parts.extend(call.concurrency.map(|most| format!("at most {most} at once")));
        parts.extend(
            self.adaptive.map(|limit| format!("an adaptive limit of {} to {} at once", limit.fewest, limit.most)),
        );
        parts.extend(self.ejection.map(|Ejection { after, most, rule, .. }| {
            let whom = if rule == EjectionRule::Nginx {
                "any server".to_owned()
            } else {
                format!("up to {most} of the instances")
            };
            format!("ejection after {after} failure{} ({whom})", if after.get() == 1 { "" } else { "s" })
        }));
        parts.extend(self.pool.map(|Pool { size, max_wait, queue_limit }| {
            let wait = max_wait.map_or("without limit".to_owned(), |wait| format!("for up to {wait}"));
            let who = queue_limit.map_or("any number".to_owned(), |limit| limit.to_string());
            format!("a pool of {size} for which {who} may wait {wait}")
        }));
        parts.join(", ") + "."
    }
}
