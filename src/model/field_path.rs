//! A parameter path taken apart: whose value it names, and what kind of value that is.

use super::path;

/// Such as `services.api.calls.db.retry.attempts`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FieldPath {
    pub owner: Owner,
    /// The segments below the owner: `retry` and `attempts`.
    below: Vec<String>,
}

/// A part of a model, by its name.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Owner {
    Service(String),
    Endpoint {
        service: String,
    },
    Call {
        service: String,
        label: String,
    },
    /// A client, or its call.
    Client(String),
    Machine(String),
    /// The path is malformed, or names something else, such as a scenario.
    Other,
}

/// What the searches have to know of a value. A field that is not listed in [`FieldPath::field`] is `Other`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    Workers,
    Instances,
    Cores,
    MemoryLimit,
    MemoryPerRequest,
    /// The size of a pool of connections.
    Connections,
    Startup,
    /// The work of a service or an endpoint, as a whole.
    Work,
    /// A part of that, or anything else of which more makes answers slower or fewer.
    Cost,
    Load,
    /// The calls for each request.
    Count,
    /// Another factor that changes nothing while it is 1.
    Multiplier,
    QueueLimit,
    Timeout,
    /// That of a probe or a leader.
    OtherTimeout,
    Deadline,
    /// Any other value of which less makes callers give up or be turned away.
    Limit,
    Attempts,
    /// A call's whole `retry`.
    Retry,
    /// All of a service's calls.
    Calls,
    /// A call's `to`.
    Callee,
    /// What the user asks of a client, which is no part of how the system behaves.
    Bar,
    Other,
}

/// The way in which a value moves towards a failure that lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Harm {
    More,
    Less,
}

impl FieldPath {
    pub fn new(at: &str) -> Self {
        let all = path::split(at).unwrap_or_default();
        let words: Vec<&str> = all.iter().map(String::as_str).collect();
        let (owner, below) = match &words[..] {
            ["services", service, "calls", label, below @ ..] => {
                (Owner::Call { service: (*service).to_owned(), label: (*label).to_owned() }, below)
            }
            ["services", service, "endpoints", _, below @ ..] => {
                (Owner::Endpoint { service: (*service).to_owned() }, below)
            }
            ["services", name, below @ ..] => (Owner::Service((*name).to_owned()), below),
            ["clients", name, "call", below @ ..] | ["clients", name, below @ ..] => {
                (Owner::Client((*name).to_owned()), below)
            }
            ["machines", name, below @ ..] => (Owner::Machine((*name).to_owned()), below),
            other => (Owner::Other, other.get(2..).unwrap_or_default()),
        };
        Self { owner, below: below.iter().map(|&word| word.to_owned()).collect() }
    }

    /// The path without its owner, such as `queue.limit`.
    pub fn name(&self) -> String {
        self.below.join(".")
    }

    /// The segments in that.
    pub fn depth(&self) -> usize {
        self.below.len()
    }

    pub fn is_a_whole_service(&self) -> bool {
        matches!(self.owner, Owner::Service(_)) && self.below.is_empty()
    }

    /// Whether it is a call's `retry` or `hedge`, or in one.
    pub fn is_of_retries(&self) -> bool {
        self.below.first().is_some_and(|first| first == "retry" || first == "hedge")
    }

    pub fn field(&self) -> Field {
        let words: Vec<&str> = self.below.iter().map(String::as_str).collect();
        match words[..] {
            ["workers"] => Field::Workers,
            ["instances"] => Field::Instances,
            ["slowdown", "cores"] => Field::Cores,
            ["memory", "limit"] => Field::MemoryLimit,
            ["memory", "per_request"] => Field::MemoryPerRequest,
            ["pools", _, "size"] => Field::Connections,
            ["calls"] => Field::Calls,
            ["startup"] => Field::Startup,
            ["work"] => Field::Work,
            ["work" | "errors" | "permanent_errors" | "round_trip", ..] | ["fallback", "work", ..] => Field::Cost,
            ["load"] => Field::Load,
            ["count"] => Field::Count,
            ["processes"] | ["retry", "cost"] => Field::Multiplier,
            ["queue", "limit"] => Field::QueueLimit,
            ["timeout"] => Field::Timeout,
            [.., "timeout" | "visibility_timeout"] => Field::OtherTimeout,
            ["deadline"] => Field::Deadline,
            [.., "within" | "concurrency" | "limit" | "max_wait" | "rate" | "failures"] => Field::Limit,
            ["retry", "attempts"] => Field::Attempts,
            ["retry"] => Field::Retry,
            ["to"] => Field::Callee,
            ["healthy" | "priority"] => Field::Bar,
            _ => Field::Other,
        }
    }
}

impl Field {
    pub fn harm(self) -> Harm {
        match self {
            Self::Workers
            | Self::Instances
            | Self::Cores
            | Self::MemoryLimit
            | Self::Connections
            | Self::Timeout
            | Self::OtherTimeout
            | Self::Deadline => Harm::Less,
            Self::Startup
            | Self::Work
            | Self::Cost
            | Self::Load
            | Self::Count
            | Self::Multiplier
            | Self::QueueLimit
            | Self::Limit
            | Self::Attempts
            | Self::Retry
            | Self::MemoryPerRequest
            | Self::Calls
            | Self::Callee
            | Self::Bar
            | Self::Other => Harm::More,
        }
    }

    /// Whether less of it makes callers give up or be turned away, which the bounds on load do not show.
    pub fn is_a_limit(self) -> bool {
        matches!(self, Self::QueueLimit | Self::Timeout | Self::OtherTimeout | Self::Deadline | Self::Limit)
    }

    /// Whether more of it makes answers slower or fewer.
    pub fn is_a_cost(self) -> bool {
        matches!(self, Self::Work | Self::Cost)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_never_taken_for_a_field() {
        let of_a_call = FieldPath::new("services.retry.calls.timeout.count");
        assert_eq!(of_a_call.owner, Owner::Call { service: "retry".to_owned(), label: "timeout".to_owned() });
        assert_eq!((of_a_call.field(), of_a_call.is_of_retries()), (Field::Count, false));
        assert_eq!(FieldPath::new("services.retry").field(), Field::Other);
        assert_eq!(FieldPath::new(r#"clients."a.b".call.retry.attempts"#).field(), Field::Attempts);
    }
}
