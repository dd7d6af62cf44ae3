//! The common servers, clients, retry libraries and pools, with their defaults. `docs/runtimes.md` is made from these tables.

mod libraries;
#[cfg(test)]
mod manual;
mod servers;

pub(crate) use libraries::LIBRARIES;
pub(crate) use servers::SERVERS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Language {
    Python,
    Node,
    Go,
    Ruby,
    Java,
    DotNet,
    Php,
    Other,
}

impl Language {
    pub fn of_ending(ending: &str) -> Option<Self> {
        Some(match ending {
            "py" => Self::Python,
            "js" | "mjs" | "cjs" | "ts" | "mts" => Self::Node,
            "go" => Self::Go,
            "rb" => Self::Ruby,
            "java" | "kt" | "scala" => Self::Java,
            "cs" => Self::DotNet,
            "php" => Self::Php,
            "rs" | "ex" | "exs" | "cc" | "cpp" => Self::Other,
            _ => return None,
        })
    }

    /// From `telemetry.sdk.language`.
    pub fn in_telemetry(name: &str) -> Option<Self> {
        match name {
            "python" => Some(Self::Python),
            "nodejs" => Some(Self::Node),
            "ruby" => Some(Self::Ruby),
            "dotnet" => Some(Self::DotNet),
            other => Self::of_ending(other),
        }
    }
}

/// What takes a program's requests.
pub(crate) struct Server {
    pub name: &'static str,
    pub language: Language,
    pub concurrency: Concurrency,
    /// It is known by one of these programs in the launch command, by a dependency, or by a word in a scope of its spans.
    pub commands: &'static [&'static str],
    pub packages: &'static [&'static str],
    pub scopes: &'static [&'static str],
    /// If there are any, one of these has to be in its `class` too.
    pub classes: &'static [&'static str],
    /// Whether it is taken for any program in its language of which no more is known.
    pub is_usual: bool,
    /// The files that it loads unasked, the flags that name another, and a variable with further flags.
    pub files: &'static [&'static str],
    pub file_flags: &'static [&'static str],
    pub more_flags: Option<&'static str>,
    pub class: Knob,
    pub processes: Knob,
    pub threads: Knob,
    /// The most requests inside, past which it rejects.
    pub limit: Knob,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Concurrency {
    /// A request holds a thread, of which a process has so many by default.
    Threads(u64),
    /// The same, but only for handlers that are not asynchronous, and nothing at launch says how many there are.
    SomeThreads(u64),
    /// Each process runs one thing at a time, and nothing waits with a request.
    EventLoop,
    /// Any number of requests share the cores.
    Unlimited,
}

/// The ways to set one thing at launch. A flag wins over a file's key, and that over a variable.
#[derive(Clone, Copy)]
pub(crate) struct Knob {
    pub flags: &'static [&'static str],
    pub keys: &'static [&'static str],
    pub variables: &'static [&'static str],
}

/// What makes a program's calls, retries them, or keeps their connections.
pub(crate) struct Library {
    pub name: &'static str,
    pub language: Language,
    pub speaks: Protocol,
    /// Its name among dependencies, and how the modules that code imports of it begin.
    pub package: &'static str,
    pub modules: &'static [&'static str],
    /// How a scope of its spans ends, and how its user agent begins.
    pub scope: Option<&'static str>,
    pub agent: Option<&'static str>,
    /// The major versions that have these defaults.
    pub versions: std::ops::RangeInclusive<u64>,
    /// Libraries that are built on it, and replace its defaults.
    pub under: &'static [&'static str],
    /// In seconds.
    pub timeout: Option<f64>,
    pub attempts: u64,
    /// The seconds before the second attempt.
    pub backoff: Option<f64>,
    /// It retries no timeout unless the code has this word.
    pub retries_timeouts_with: Option<&'static str>,
    /// The connections of a process, and the seconds that a call waits for one.
    pub pool: Option<u64>,
    pub pool_wait: Option<f64>,
    pub settings: &'static [LibrarySetting],
}

/// What a callee speaks, as far as that decides which libraries call it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protocol {
    Http,
    Sql,
    Redis,
    Other,
}

impl Protocol {
    /// That of the store which a span's `db.system`, an image or a name is of.
    pub fn of_store(name: &str) -> Option<Self> {
        const STORES: [(Protocol, &str); 3] = [
            (
                Protocol::Sql,
                "postgres postgresql postgis pgbouncer timescaledb mysql mariadb mssql oracle cockroach cockroachdb",
            ),
            (Protocol::Redis, "redis valkey keydb dragonfly"),
            (
                Protocol::Other,
                "mongo mongodb memcached cassandra scylla elasticsearch opensearch clickhouse etcd zookeeper \
                kafka redpanda rabbitmq nats minio neo4j couchdb",
            ),
        ];
        let has = |stores: &str| {
            name.split(['/', '-', '_', '.', ' ']).any(|word| stores.split(' ').any(|store| store == word))
        };
        STORES.iter().find(|(_, stores)| has(stores)).map(|&(protocol, _)| protocol)
    }
}

/// Whether an image is one that watches a system, and takes none of its requests.
pub(crate) fn is_telemetry(image: &str) -> bool {
    const NAMES: &str = "jaeger jaegertracing zipkin openzipkin otel prom prometheus alertmanager exporter grafana tempo loki \
        kibana fluentd fluent datadog locust locustio k6";
    image.split(['/', '-', '_', '.']).any(|word| NAMES.split(' ').any(|name| name == word))
}

/// One of a library's options, as code spells it.
pub(crate) struct LibrarySetting {
    pub aspect: Aspect,
    /// What its documentation calls it.
    pub name: &'static str,
    /// A regular expression for all that comes before the value.
    pub before: &'static str,
}

/// What a setting decides of a call, and how its number is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Aspect {
    /// In this unit, unless the code names another.
    Timeout(&'static str),
    Attempts,
    /// One fewer than the attempts.
    Retries,
    PoolSize,
    /// Connections that come on top of those.
    PoolOverflow,
}

impl Aspect {
    /// The path of its value below a call or, for a pool, below that pool.
    pub fn field(self) -> &'static str {
        match self {
            Self::Timeout(_) => "timeout",
            Self::Attempts | Self::Retries => "retry.attempts",
            Self::PoolSize => "size",
            Self::PoolOverflow => "overflow",
        }
    }

    pub fn unit(self) -> Option<&'static str> {
        if let Self::Timeout(unit) = self { Some(unit) } else { None }
    }

    /// What is added to its number.
    pub fn plus(self) -> u64 {
        u64::from(self == Self::Retries)
    }
}
