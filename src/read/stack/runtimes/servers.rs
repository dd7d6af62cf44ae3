//! The servers. Of several that fit a program, the first counts.

use super::{
    Concurrency::{EventLoop, SomeThreads, Threads, Unlimited},
    Knob, Language, Server,
};

const NONE: Knob = Knob { flags: &[], keys: &[], variables: &[] };

const ANY: Server = Server {
    name: "",
    language: Language::Other,
    concurrency: Unlimited,
    commands: &[],
    packages: &[],
    scopes: &[],
    classes: &[],
    is_usual: false,
    files: &[],
    file_flags: &[],
    more_flags: None,
    class: NONE,
    processes: NONE,
    threads: NONE,
    limit: NONE,
};

const GUNICORN: Server = Server {
    name: "gunicorn",
    language: Language::Python,
    concurrency: Threads(1),
    commands: &["gunicorn"],
    packages: &["gunicorn"],
    files: &["gunicorn.conf.py"],
    file_flags: &["--config", "-c"],
    more_flags: Some("GUNICORN_CMD_ARGS"),
    class: Knob { flags: &["--worker-class", "-k"], keys: &["worker_class"], variables: &[] },
    processes: Knob { flags: &["--workers", "-w"], keys: &["workers"], variables: &["WEB_CONCURRENCY"] },
    threads: Knob { flags: &["--threads"], keys: &["threads"], variables: &[] },
    ..ANY
};

/// Starlette runs a plain `def` handler on one of AnyIO's threads.
const STARLETTES_THREADS: u64 = 40;

pub(crate) const SERVERS: &[Server] = &[
    Server {
        name: "gunicorn with gevent",
        concurrency: EventLoop,
        classes: &["gevent", "eventlet", "tornado", "aiohttp"],
        threads: NONE,
        ..GUNICORN
    },
    Server {
        name: "gunicorn with uvicorn",
        concurrency: SomeThreads(STARLETTES_THREADS),
        classes: &["uvicorn"],
        threads: NONE,
        ..GUNICORN
    },
    GUNICORN,
    Server {
        name: "uvicorn",
        language: Language::Python,
        concurrency: SomeThreads(STARLETTES_THREADS),
        commands: &["uvicorn", "fastapi"],
        packages: &["uvicorn"],
        processes: Knob { flags: &["--workers"], keys: &[], variables: &["UVICORN_WORKERS", "WEB_CONCURRENCY"] },
        limit: Knob { flags: &["--limit-concurrency"], keys: &[], variables: &["UVICORN_LIMIT_CONCURRENCY"] },
        ..ANY
    },
    Server {
        name: "uWSGI",
        language: Language::Python,
        concurrency: Threads(1),
        commands: &["uwsgi"],
        packages: &["uwsgi"],
        files: &["uwsgi.ini"],
        file_flags: &["--ini"],
        processes: Knob {
            flags: &["--processes", "--workers", "-p"],
            keys: &["processes", "workers"],
            variables: &["UWSGI_PROCESSES", "UWSGI_WORKERS"],
        },
        threads: Knob { flags: &["--threads"], keys: &["threads"], variables: &["UWSGI_THREADS"] },
        ..ANY
    },
    Server {
        name: "Celery",
        language: Language::Python,
        concurrency: Threads(1),
        commands: &["celery"],
        processes: Knob { flags: &["--concurrency", "-c"], ..NONE },
        ..ANY
    },
    Server {
        name: "Puma",
        language: Language::Ruby,
        concurrency: Threads(5),
        commands: &["puma", "rails"],
        packages: &["puma"],
        files: &["puma.rb"],
        file_flags: &["--config", "-C"],
        processes: Knob { flags: &["--workers", "-w"], keys: &["workers"], variables: &["WEB_CONCURRENCY"] },
        threads: Knob {
            flags: &["--threads", "-t"],
            keys: &["threads"],
            variables: &["PUMA_MAX_THREADS", "MAX_THREADS"],
        },
        ..ANY
    },
    Server {
        name: "Unicorn",
        language: Language::Ruby,
        concurrency: Threads(1),
        commands: &["unicorn", "unicorn_rails"],
        packages: &["unicorn"],
        file_flags: &["--config-file", "-c"],
        processes: Knob { keys: &["worker_processes"], ..NONE },
        ..ANY
    },
    Server {
        name: "Sidekiq",
        language: Language::Ruby,
        concurrency: Threads(5),
        commands: &["sidekiq"],
        threads: Knob { flags: &["--concurrency", "-c"], keys: &[], variables: &["RAILS_MAX_THREADS"] },
        ..ANY
    },
    Server {
        name: "PHP-FPM",
        language: Language::Php,
        concurrency: Threads(5),
        commands: &["php-fpm"],
        is_usual: true,
        files: &["www.conf"],
        threads: Knob { keys: &["pm.max_children"], ..NONE },
        ..ANY
    },
    Server {
        name: "Node under PM2",
        language: Language::Node,
        concurrency: EventLoop,
        commands: &["pm2", "pm2-runtime"],
        processes: Knob { flags: &["--instances", "-i"], ..NONE },
        ..ANY
    },
    Server {
        name: "Node",
        language: Language::Node,
        concurrency: EventLoop,
        commands: &["node", "npm", "yarn", "pnpm", "tsx"],
        is_usual: true,
        ..ANY
    },
    Server { name: "Go", language: Language::Go, is_usual: true, ..ANY },
    Server { name: "Kestrel", language: Language::DotNet, commands: &["dotnet"], is_usual: true, ..ANY },
    Server {
        name: "Jetty",
        language: Language::Java,
        concurrency: Threads(200),
        packages: &["spring-boot-starter-jetty"],
        scopes: &["opentelemetry.jetty-8", "opentelemetry.jetty-11", "opentelemetry.jetty-12"],
        ..ANY
    },
    Server {
        name: "Tomcat",
        language: Language::Java,
        concurrency: Threads(200),
        packages: &["spring-boot-starter-web", "spring-boot-starter-webmvc"],
        scopes: &["opentelemetry.tomcat"],
        ..ANY
    },
    Server {
        name: "Netty under WebFlux",
        language: Language::Java,
        packages: &["spring-boot-starter-webflux"],
        scopes: &["opentelemetry.netty"],
        ..ANY
    },
];
