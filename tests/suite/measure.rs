//! `measure`, against a small service on loopback whose settings are known.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    thread,
    time::Duration,
};

use crate::common::tipover;

const THREADS: usize = 3;
const ATTEMPTS: usize = 2;
const TIMEOUT: Duration = Duration::from_millis(1500);

fn head_of(stream: &TcpStream) -> Vec<String> {
    BufReader::new(stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect()
}

/// Whether to try again, which it does after a timeout, a reset and a 503.
fn attempt(dependency: SocketAddr) -> io::Result<bool> {
    let mut stream = TcpStream::connect(dependency)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.write_all(b"GET /orders/17?token=hunter2 HTTP/1.1\r\nhost: orders\r\n\r\n")?;
    Ok(head_of(&stream).first().is_none_or(|status| status.contains("503")))
}

/// The flags that measure it.
fn service() -> io::Result<String> {
    let dependency = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let listener = TcpListener::bind("127.0.0.1:0")?;
    for _ in 0..THREADS {
        let listener = listener.try_clone()?;
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                head_of(&stream);
                let has_failed = (0..ATTEMPTS).all(|_| attempt(dependency).unwrap_or(true));
                let status = if has_failed { "502 Bad Gateway" } else { "200 OK" };
                write!(stream, "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n").ok();
            }
        });
    }
    Ok(format!("--listen {dependency} --url http://{} --most-open 8", listener.local_addr()?))
}

#[test]
fn it_finds_a_services_settings_and_writes_them_over_the_guesses() -> io::Result<()> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("m.ron");
    let model = r#"(
    services: {
        // Ours.
        "web": (workers: 3, work: Fixed("1ms"), calls: [(to: "orders")]),
        "orders": (workers: 9, work: Fixed("1ms")),
    },
    clients: {"users": (load: Poisson("5/s"), call: (to: "web"))},
    assumed: {"services.web.calls.orders.retry.attempts": "1 in 1..9"},
    bind: {"services.web.calls.orders.timeout": (file: ".env", key: "TIMEOUT_MS", unit: "ms")},
)"#;
    std::fs::write(folder.path().join(".env"), "TIMEOUT_MS=9000")?;
    std::fs::write(&file, model)?;
    let ran =
        tipover(&format!("measure {file:?} --call services.web.calls.orders --write --format json {}", service()?));
    let found = ran.json();
    assert_eq!(ran.code, 0, "{found}");
    assert_eq!(found["attempts"], ATTEMPTS);
    assert_eq!(found["concurrency"], THREADS);
    assert_eq!(found["retries_on"], serde_json::json!(["timeout", "503", "reset"]));
    assert_eq!([&found["cancels"], &found["budget"], &found["breaker"], &found["agrees"]], [false; 4]);
    assert_eq!(found["path"], "/orders/*");
    assert!(found["timeout_s"].as_f64().is_some_and(|timeout| (1.0..2.5).contains(&timeout)), "{found}");
    assert_eq!(found["comparison"]["unbound"], serde_json::json!(["services.web.calls.orders.timeout"]));
    assert!(!ran.out.contains("hunter2"));

    let written = std::fs::read_to_string(&file)?;
    assert!(written.contains("// Ours.") && written.contains("attempts: 2") && !written.contains("1..9"), "{written}");
    Ok(())
}

#[test]
fn it_refuses_other_hosts_and_says_why_no_call_came() -> io::Result<()> {
    let unused = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let taken = TcpListener::bind("127.0.0.1:0")?;
    let here = format!("--url http://{unused}");
    let cases = [
        ("--listen 127.0.0.1:0 --url http://orders.invalid/".to_owned(), "add --allow-host orders.invalid"),
        (format!("--listen 0.0.0.0:0 {here}"), "add --allow-host 0.0.0.0"),
        (format!("--listen 127.0.0.1:0 {here} --relay db.invalid:5432"), "add --allow-host db.invalid"),
        (format!("--listen 9000 {here}"), "not an address such as"),
        (format!("--listen {} {here}", taken.local_addr()?), "take another port"),
        (format!("--listen 127.0.0.1:0 {here}"), "nothing listens at its URL"),
        (format!("--listen 127.0.0.1:0 {here} -- no-such-service"), "no-such-service failed"),
        ("--listen 127.0.0.1:0 -- no-such-program".to_owned(), "cannot run no-such-program"),
        (format!("models/checkout.ron --call services.db.calls.x --listen 127.0.0.1:0 {here}"), "--call"),
    ];
    for (flags, message) in cases {
        let ran = tipover(&format!("measure {flags}"));
        assert!(ran.code == 2 && ran.err.contains(message), "{flags}: {}", ran.err);
    }
    Ok(())
}
