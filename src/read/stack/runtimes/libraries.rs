//! The clients, retry libraries and pools.

use super::{
    Aspect::{self, Attempts, PoolOverflow, PoolSize, Retries},
    Language::{DotNet, Go, Java, Node, Python, Ruby},
    Library, LibrarySetting,
    Protocol::{Http, Other, Redis, Sql},
};

const SECONDS: Aspect = Aspect::Timeout("s");
const MILLIS: Aspect = Aspect::Timeout("ms");
const LATEST: u64 = u64::MAX;
/// What is guessed for a library that goes on until it is told to stop.
pub(super) const WITHOUT_END: u64 = 20;

/// One attempt, with no timeout and no pool.
const ANY: Library = Library {
    name: "",
    language: Python,
    speaks: Http,
    package: "",
    modules: &[],
    scope: None,
    agent: None,
    versions: 0..=LATEST,
    under: &[],
    timeout: None,
    attempts: 1,
    backoff: None,
    retries_timeouts_with: None,
    pool: None,
    pool_wait: None,
    settings: &[],
};

/// What all its versions share.
const REDIS_PY: Library = Library {
    name: "redis-py",
    language: Python,
    speaks: Redis,
    package: "redis",
    modules: &["redis"],
    scope: Some("instrumentation.redis"),
    settings: &[
        setting(SECONDS, "socket_timeout", r"\bsocket_timeout\s*="),
        setting(Retries, "Retry(retries)", r"\bretries\s*="),
    ],
    ..ANY
};

const fn setting(aspect: Aspect, name: &'static str, before: &'static str) -> LibrarySetting {
    LibrarySetting { aspect, name, before }
}

pub(crate) static LIBRARIES: &[Library] = &[
    Library {
        name: "requests",
        language: Python,
        package: "requests",
        modules: &["requests"],
        scope: Some("instrumentation.requests"),
        agent: Some("python-requests/"),
        settings: &[
            setting(SECONDS, "timeout", r"\btimeout\s*="),
            setting(Retries, "max_retries", r"\bmax_retries\s*="),
        ],
        ..ANY
    },
    Library {
        name: "urllib3",
        language: Python,
        package: "urllib3",
        modules: &["urllib3"],
        scope: Some("instrumentation.urllib3"),
        agent: Some("python-urllib3/"),
        under: &["requests", "boto3"],
        attempts: 4,
        settings: &[
            setting(SECONDS, "timeout", r"\btimeout\s*="),
            setting(Retries, "Retry(total)", r"\btotal\s*=|\bRetry\((?:total\s*=)?"),
            setting(Retries, "retries", r"\bretries\s*="),
        ],
        ..ANY
    },
    Library {
        name: "httpx",
        language: Python,
        package: "httpx",
        modules: &["httpx"],
        scope: Some("instrumentation.httpx"),
        agent: Some("python-httpx/"),
        timeout: Some(5.0),
        pool: Some(100),
        pool_wait: Some(5.0),
        settings: &[
            setting(SECONDS, "timeout", r"\btimeout\s*=(?:\s*(?:httpx\.)?Timeout\()?"),
            setting(SECONDS, "read", r"\bread\s*="),
            setting(PoolSize, "max_connections", r"\bmax_connections\s*="),
        ],
        ..ANY
    },
    Library {
        name: "aiohttp",
        language: Python,
        package: "aiohttp",
        modules: &["aiohttp"],
        scope: Some("instrumentation.aiohttp_client"),
        timeout: Some(300.0),
        pool: Some(100),
        settings: &[setting(SECONDS, "total", r"\btotal\s*="), setting(PoolSize, "limit", r"\blimit\s*=")],
        ..ANY
    },
    Library {
        name: "tenacity",
        language: Python,
        package: "tenacity",
        modules: &["tenacity"],
        attempts: WITHOUT_END,
        settings: &[setting(Attempts, "stop_after_attempt", r"\bstop_after_attempt\(")],
        ..ANY
    },
    Library {
        name: "boto3",
        language: Python,
        speaks: Other,
        package: "boto3",
        modules: &["boto3", "botocore"],
        scope: Some("instrumentation.botocore"),
        timeout: Some(60.0),
        attempts: 5,
        backoff: Some(0.5),
        settings: &[
            setting(SECONDS, "read_timeout", r"\bread_timeout\s*="),
            setting(Retries, "max_attempts", r#"["']max_attempts["']\s*:"#),
            setting(Attempts, "total_max_attempts", r#"total_max_attempts["']\s*:"#),
        ],
        ..ANY
    },
    Library {
        name: "SQLAlchemy",
        language: Python,
        speaks: Sql,
        package: "sqlalchemy",
        modules: &["sqlalchemy", "flask_sqlalchemy"],
        scope: Some("instrumentation.sqlalchemy"),
        pool: Some(15),
        pool_wait: Some(30.0),
        settings: &[
            setting(PoolSize, "pool_size", r"\bpool_size\s*="),
            setting(PoolOverflow, "max_overflow", r"\bmax_overflow\s*="),
        ],
        ..ANY
    },
    Library {
        name: "psycopg_pool",
        language: Python,
        speaks: Sql,
        package: "psycopg-pool",
        modules: &["psycopg_pool"],
        pool: Some(4),
        pool_wait: Some(30.0),
        settings: &[setting(PoolSize, "max_size", r"\bmax_size\s*=")],
        ..ANY
    },
    Library {
        name: "asyncpg",
        language: Python,
        speaks: Sql,
        package: "asyncpg",
        modules: &["asyncpg"],
        scope: Some("instrumentation.asyncpg"),
        under: &["SQLAlchemy"],
        pool: Some(10),
        settings: &[
            setting(PoolSize, "max_size", r"\bmax_size\s*="),
            setting(SECONDS, "command_timeout", r"\bcommand_timeout\s*="),
        ],
        ..ANY
    },
    Library { versions: 0..=5, ..REDIS_PY },
    Library { versions: 6..=7, attempts: 4, backoff: Some(1.0), ..REDIS_PY },
    Library { versions: 8..=LATEST, timeout: Some(5.0), attempts: 11, backoff: Some(0.01), ..REDIS_PY },
    Library {
        name: "axios",
        language: Node,
        package: "axios",
        modules: &["axios"],
        agent: Some("axios/"),
        settings: &[setting(MILLIS, "timeout", r"\btimeout\s*[:=]")],
        ..ANY
    },
    Library {
        name: "axios-retry",
        language: Node,
        package: "axios-retry",
        modules: &["axios-retry"],
        attempts: 4,
        retries_timeouts_with: Some("shouldResetTimeout"),
        settings: &[setting(Retries, "retries", r"\bretries\s*:")],
        ..ANY
    },
    Library {
        name: "got",
        language: Node,
        package: "got",
        modules: &["got"],
        agent: Some("got"),
        attempts: 3,
        backoff: Some(1.0),
        settings: &[
            setting(MILLIS, "timeout.request", r"\b(?:request|response)\s*:|\btimeout\s*:"),
            setting(Retries, "retry.limit", r"\blimit\s*:|\bretry\s*:"),
        ],
        ..ANY
    },
    Library {
        name: "undici and fetch",
        language: Node,
        package: "undici",
        modules: &["undici"],
        scope: Some("instrumentation-undici"),
        agent: Some("undici"),
        timeout: Some(300.0),
        settings: &[
            setting(MILLIS, "AbortSignal.timeout", r"AbortSignal\.timeout\("),
            setting(MILLIS, "headersTimeout", r"\bheadersTimeout\s*:"),
            setting(Retries, "maxRetries", r"\bmaxRetries\s*:"),
            setting(PoolSize, "connections", r"\bconnections\s*:"),
        ],
        ..ANY
    },
    Library {
        name: "node-postgres",
        language: Node,
        speaks: Sql,
        package: "pg",
        modules: &["pg", "pg-pool"],
        scope: Some("instrumentation-pg"),
        pool: Some(10),
        settings: &[setting(PoolSize, "max", r"\bmax\s*:"), setting(MILLIS, "query_timeout", r"\bquery_timeout\s*:")],
        ..ANY
    },
    Library {
        name: "ioredis",
        language: Node,
        speaks: Redis,
        package: "ioredis",
        modules: &["ioredis"],
        scope: Some("instrumentation-ioredis"),
        settings: &[setting(MILLIS, "commandTimeout", r"\bcommandTimeout\s*:")],
        ..ANY
    },
    Library {
        name: "net/http",
        language: Go,
        package: "net/http",
        modules: &["net/http"],
        scope: Some("otelhttp"),
        agent: Some("Go-http-client/"),
        settings: &[
            setting(SECONDS, "Timeout", r"\bTimeout\s*[:=]"),
            setting(SECONDS, "context.WithTimeout", r"\bWithTimeout\([^,]*,"),
            setting(PoolSize, "MaxConnsPerHost", r"\bMaxConnsPerHost\s*[:=]"),
        ],
        ..ANY
    },
    Library {
        name: "go-retryablehttp",
        language: Go,
        package: "github.com/hashicorp/go-retryablehttp",
        modules: &["github.com/hashicorp/go-retryablehttp"],
        attempts: 5,
        backoff: Some(1.0),
        settings: &[setting(Retries, "RetryMax", r"\bRetryMax\s*[:=]")],
        ..ANY
    },
    Library {
        name: "cenkalti/backoff",
        language: Go,
        package: "github.com/cenkalti/backoff",
        modules: &["github.com/cenkalti/backoff"],
        attempts: WITHOUT_END,
        backoff: Some(0.5),
        settings: &[
            setting(Retries, "WithMaxRetries", r"\bWithMaxRetries\(.*,"),
            setting(Attempts, "WithMaxTries", r"\bWithMaxTries\("),
        ],
        ..ANY
    },
    Library {
        name: "database/sql",
        language: Go,
        speaks: Sql,
        package: "database/sql",
        modules: &["database/sql"],
        scope: Some("otelsql"),
        settings: &[setting(PoolSize, "SetMaxOpenConns", r"\bSetMaxOpenConns\(")],
        ..ANY
    },
    Library {
        name: "pgxpool",
        language: Go,
        speaks: Sql,
        package: "github.com/jackc/pgx",
        modules: &["github.com/jackc/pgx/v4/pgxpool", "github.com/jackc/pgx/v5/pgxpool"],
        pool: Some(4),
        settings: &[setting(PoolSize, "MaxConns", r"\bMaxConns\s*[:=]")],
        ..ANY
    },
    Library {
        name: "go-redis",
        language: Go,
        speaks: Redis,
        package: "github.com/redis/go-redis",
        modules: &["github.com/redis/go-redis", "github.com/go-redis/redis"],
        scope: Some("redisotel"),
        timeout: Some(3.0),
        attempts: 4,
        backoff: Some(0.01),
        settings: &[
            setting(SECONDS, "ReadTimeout", r"\bReadTimeout\s*[:=]"),
            setting(Retries, "MaxRetries", r"\bMaxRetries\s*[:=]"),
            setting(PoolSize, "PoolSize", r"\bPoolSize\s*[:=]"),
        ],
        ..ANY
    },
    Library {
        name: "OkHttp",
        language: Java,
        package: "okhttp",
        modules: &["okhttp3"],
        scope: Some("okhttp-3.0"),
        agent: Some("okhttp/"),
        timeout: Some(10.0),
        settings: &[
            setting(SECONDS, "callTimeout", r"\bcallTimeout\("),
            setting(SECONDS, "readTimeout", r"\breadTimeout\("),
        ],
        ..ANY
    },
    Library {
        name: "Feign",
        language: Java,
        package: "feign-core",
        modules: &["feign"],
        under: &["Spring Cloud OpenFeign"],
        timeout: Some(60.0),
        attempts: 5,
        backoff: Some(0.1),
        settings: &[setting(Attempts, "Retryer.Default", r"Retryer\.Default\(.*,")],
        ..ANY
    },
    Library {
        name: "Spring Cloud OpenFeign",
        language: Java,
        package: "spring-cloud-starter-openfeign",
        modules: &["org.springframework.cloud.openfeign"],
        timeout: Some(60.0),
        ..ANY
    },
    Library {
        name: "Spring Retry",
        language: Java,
        package: "spring-retry",
        modules: &["org.springframework.retry"],
        attempts: 3,
        backoff: Some(1.0),
        settings: &[setting(Attempts, "maxAttempts", r"\bmaxAttempts\s*[=(]")],
        ..ANY
    },
    Library {
        name: "WebClient",
        language: Java,
        package: "spring-boot-starter-webflux",
        modules: &["org.springframework.web.reactive.function.client"],
        agent: Some("ReactorNetty/"),
        pool: Some(500),
        pool_wait: Some(45.0),
        settings: &[
            setting(SECONDS, "responseTimeout", r"\bresponseTimeout\("),
            setting(Retries, "Retry.backoff", r"\bRetry\.(?:backoff|fixedDelay|max)\(|\.retry\("),
            setting(PoolSize, "maxConnections", r"\bmaxConnections\("),
        ],
        ..ANY
    },
    Library {
        name: "HikariCP",
        language: Java,
        speaks: Sql,
        package: "spring-boot-starter-data-jpa",
        modules: &["com.zaxxer.hikari", "org.springframework.data.jpa", "org.springframework.jdbc"],
        pool: Some(10),
        pool_wait: Some(30.0),
        settings: &[setting(PoolSize, "setMaximumPoolSize", r"\bsetMaximumPoolSize\(")],
        ..ANY
    },
    Library {
        name: "HttpClient",
        language: DotNet,
        package: "System.Net.Http",
        modules: &["System.Net.Http"],
        scope: Some("System.Net.Http"),
        under: &["the standard resilience handler"],
        timeout: Some(100.0),
        settings: &[
            setting(SECONDS, "Timeout", r"\bTimeout\s*="),
            setting(PoolSize, "MaxConnectionsPerServer", r"\bMaxConnectionsPerServer\s*="),
        ],
        ..ANY
    },
    Library {
        name: "Polly",
        language: DotNet,
        package: "Polly",
        modules: &["Polly"],
        attempts: 4,
        backoff: Some(2.0),
        settings: &[
            setting(Retries, "MaxRetryAttempts", r"\bMaxRetryAttempts\s*="),
            setting(Retries, "WaitAndRetry", r"\b(?:WaitAnd)?Retry(?:Async)?\("),
            setting(SECONDS, "AddTimeout", r"\bAddTimeout\("),
        ],
        ..ANY
    },
    Library {
        name: "the standard resilience handler",
        language: DotNet,
        package: "Microsoft.Extensions.Http.Resilience",
        modules: &["Microsoft.Extensions.Http.Resilience"],
        timeout: Some(10.0),
        attempts: 4,
        backoff: Some(2.0),
        settings: &[
            setting(Retries, "MaxRetryAttempts", r"\bMaxRetryAttempts\s*="),
            setting(SECONDS, "AttemptTimeout", r"AttemptTimeout\.Timeout\s*="),
        ],
        ..ANY
    },
    Library {
        name: "Npgsql",
        language: DotNet,
        speaks: Sql,
        package: "Npgsql",
        modules: &["Npgsql"],
        scope: Some("Npgsql"),
        timeout: Some(30.0),
        pool: Some(100),
        pool_wait: Some(15.0),
        settings: &[
            setting(PoolSize, "Maximum Pool Size", r"Max(?:imum)? ?Pool ?Size\s*="),
            setting(SECONDS, "Command Timeout", r"Command ?Timeout\s*="),
        ],
        ..ANY
    },
    Library {
        name: "StackExchange.Redis",
        language: DotNet,
        speaks: Redis,
        package: "StackExchange.Redis",
        modules: &["StackExchange.Redis"],
        timeout: Some(5.0),
        settings: &[setting(MILLIS, "AsyncTimeout", r"\bAsyncTimeout\s*=")],
        ..ANY
    },
    Library {
        name: "Net::HTTP",
        language: Ruby,
        package: "net-http",
        modules: &["net/http"],
        scope: Some("Net::HTTP"),
        agent: Some("Ruby"),
        timeout: Some(60.0),
        attempts: 2,
        settings: &[
            setting(SECONDS, "read_timeout", r"\bread_timeout\s*[:=]"),
            setting(Retries, "max_retries", r"\bmax_retries\s*[:=]"),
        ],
        ..ANY
    },
    Library {
        name: "Faraday",
        language: Ruby,
        package: "faraday",
        modules: &["faraday"],
        scope: Some("Faraday"),
        agent: Some("Faraday"),
        timeout: Some(60.0),
        settings: &[setting(SECONDS, "timeout", r"\btimeout\s*[:=]")],
        ..ANY
    },
    Library {
        name: "faraday-retry",
        language: Ruby,
        package: "faraday-retry",
        modules: &["faraday/retry"],
        attempts: 3,
        settings: &[setting(Retries, "max", r"\bmax\s*:")],
        ..ANY
    },
    Library {
        name: "ActiveRecord",
        language: Ruby,
        speaks: Sql,
        package: "activerecord",
        modules: &["active_record", "rails/all"],
        scope: Some("ActiveRecord"),
        pool: Some(5),
        pool_wait: Some(5.0),
        ..ANY
    },
];
