//! The commands that use the network, against small servers on loopback.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::{Arc, Mutex},
    thread,
};

use crate::common::{command, one_service, piped, tipover};

/// Gives every request this answer. Returns its URL, and the lines that it has been sent.
fn server(answer: &'static str) -> std::io::Result<(String, Arc<Mutex<Vec<String>>>)> {
    let (listener, seen) = (TcpListener::bind("127.0.0.1:0")?, Arc::new(Mutex::new(Vec::new())));
    let (url, lines) = (format!("http://{}", listener.local_addr()?), seen.clone());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let head =
                Vec::from_iter((&mut reader).lines().map_while(Result::ok).take_while(|header| !header.is_empty()));
            let length =
                head.iter().find_map(|header| header.strip_prefix("content-length: ")?.parse().ok()).unwrap_or(0);
            let body = std::io::read_to_string(std::io::Read::take(reader, length)).unwrap_or_default();
            lines.lock().into_iter().for_each(|mut all| all.extend(head.iter().cloned().chain([body.clone()])));
            let (status, body) = answer.split_once('|').unwrap_or((answer, ""));
            write!(stream, "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
                .ok();
        }
    });
    Ok((url, seen))
}

fn model() -> String {
    one_service(
        r#"workers: 2, work: Fixed("10ms"), queue: (limit: 5)"#,
        r#"Paced("20/s")"#,
        r#"timeout: "2s", retry: (attempts: 2)"#,
    )
}

fn count(seen: &Mutex<Vec<String>>, line: &str) -> usize {
    seen.lock().map_or(0, |all| all.iter().filter(|request| request.starts_with(line)).count())
}

#[test]
fn confirm_sends_nothing_without_leave_and_follows_no_redirect() -> std::io::Result<()> {
    let (url, seen) = server("302 Found\r\nlocation: /elsewhere")?;
    let folder = tempfile::tempdir()?;
    let script = folder.path().join("a.js").display().to_string().replace('\\', "/");
    let refusals = [
        (format!("--url {url}"), "add --yes"),
        (format!("--url {url} --yes --max-rate 30/s"), "--max-rate"),
        // Only a script is asked for, so nothing could be sent.
        (format!("--url http://staging.invalid/ --k6 {script}"), "--allow-host staging.invalid"),
    ];
    for (flags, why) in refusals {
        let ran = piped(&format!("confirm - {flags}"), model());
        assert!(ran.code == 2 && ran.err.contains(why), "{flags}: {}", ran.err);
    }
    assert_eq!(piped(&format!("confirm - --url {url} -H 'Authorization: hunter2' --k6 {script}"), model()).code, 0);
    assert!(!std::fs::read_to_string(script)?.contains("hunter2") && count(&seen, "GET") == 0);
    let ran = piped(&format!("confirm - --url {url} --yes --format json"), model());
    assert_eq!((ran.code, &ran.json()["observed"], count(&seen, "GET /elsewhere")), (3, &"invalid".into(), 0));
    assert!(ran.out.contains("redirects are not followed") && count(&seen, "GET") <= 2);
    Ok(())
}

#[test]
#[cfg(unix)]
fn an_interrupted_run_ends_its_fault_and_says_what_it_has() -> std::io::Result<()> {
    let ((url, seen), folder) = (server("200 OK")?, tempfile::tempdir()?);
    let mark = folder.path().join("stopped");
    // The fault is a Ctrl-C for the program that starts it.
    let faults =
        format!("--start-fault 'kill -INT $PPID' --stop-fault 'touch {}' --spike-for 1h --hold 3s", mark.display());
    let ran = piped(
        &format!("confirm - --url {url}/a --yes --method post --body hello -H 'X-Test: 1' {faults} --format json"),
        model(),
    );
    assert_eq!((ran.code, &ran.json()["left_healthy"]), (3, &true.into()), "{}", ran.out);
    // On a very busy machine it ends sooner, for having fallen behind.
    assert!(
        ran.out.contains("fell behind")
            || ran.out.contains("interrupted") && mark.exists() && ran.json()["timeline"][2]["requests"] == 20,
        "{}",
        ran.out
    );
    assert!(count(&seen, "POST /a") > 0 && count(&seen, "hello") == count(&seen, "x-test: 1"));
    Ok(())
}

#[test]
#[cfg(unix)]
fn however_the_run_ends_the_start_commands_children_are_stopped_and_then_the_fault() -> std::io::Result<()> {
    for signal in ["QUIT", "KILL"] {
        let (url, _) = server("200 OK")?;
        let folder = tempfile::tempdir()?;
        let log = folder.path().join("log");
        // The child would start the fault late. Standard error stays open until the stop command has ended.
        // A shell puts off its trap for a `sleep` in the foreground, which misses the signal if it is only just starting.
        let child = format!(
            r#"trap \"echo child >>{0}; exit\" TERM; kill -{signal} $PPID; sleep 60 & wait; echo late >>{0}"#,
            log.display()
        );
        let faults =
            format!(r#"--start-fault "({child}) & wait" --stop-fault "echo ending && echo stop >>{}""#, log.display());
        std::fs::write(folder.path().join("model.ron"), model())?;
        let line = format!("confirm model.ron --url {url} --yes {faults} --spike-for 1h --hold 3s");
        let printed = String::from_utf8_lossy(&command(&line).current_dir(&folder).output()?.stdout).into_owned();
        let steps = std::fs::read_to_string(log).unwrap_or_default();
        assert!(steps == "child\nstop\n" || printed.contains("fell behind"), "{signal}: {steps}{printed}");
    }
    Ok(())
}

#[test]
fn no_credential_in_a_url_or_a_body_reaches_the_script() -> std::io::Result<()> {
    let folder = tempfile::tempdir()?;
    let script = folder.path().join("a.js").display().to_string().replace('\\', "/");
    let requests = [
        "http://me:hunter2@127.0.0.1:9/items",
        "'http://127.0.0.1:9/items?key=hunter2'",
        "'http://127.0.0.1:9/items;jsessionid=hunter2'",
        "http://127.0.0.1:9/s/hunter2/items",
        "http://127.0.0.1:9/items --body password=hunter2",
    ];
    for request in requests {
        let ran = piped(&format!("confirm - --url {request} --k6 {script} --force"), model());
        let written = std::fs::read_to_string(&script)? + &ran.out + &ran.err;
        assert!(ran.out.contains("TARGET_") && !written.contains("hunter2"), "{request}: {written}");
    }
    piped(&format!("confirm - --url http://127.0.0.1:9/v1/items/7 --k6 {script} --force"), model());
    assert!(std::fs::read_to_string(&script)?.contains("http://127.0.0.1:9/v1/items/7"));
    Ok(())
}

#[test]
fn an_echoed_login_is_hidden_and_a_missing_tenant_is_named() -> std::io::Result<()> {
    // The header is me:hunter2 in Base64.
    let (url, _) =
        server(r#"400 Bad Request|{"status":"error","error":"bad header Basic bWU6aHVudGVyMg\u003d\u003d"}"#)?;
    let login = [("PROMETHEUS_USER", "me"), ("PROMETHEUS_PASSWORD", "hunter2")];
    let done = command(&format!("diagnose --prometheus {url}")).envs(login).output()?;
    assert!(String::from_utf8_lossy(&done.stderr).contains("bad header Basic ***"));
    let (url, _) = server("401 Unauthorized|no org id")?;
    assert!(tipover(&format!("diagnose --prometheus {url}")).err.contains("PROMETHEUS_TENANT"));
    Ok(())
}

#[test]
fn a_fault_that_does_nothing_confirms_nothing() -> std::io::Result<()> {
    let (url, _) = server("200 OK")?;
    let faults = "--start-fault true --stop-fault true --spike-for 1s --hold 3s";
    let ran = piped(&format!("confirm - --url {url} --yes {faults}"), model());
    assert!(ran.code == 3 && (ran.out.contains("no request fail") || ran.out.contains("fell behind")), "{}", ran.out);
    Ok(())
}

#[test]
fn credentials_reach_prometheus_and_no_output() -> std::io::Result<()> {
    let (url, seen) =
        server(r#"400 Bad Request|{"status":"error","errorType":"bad_data","error":"no such token: hunter2"}"#)?;
    let done = command(&format!("diagnose --prometheus {url}/prefix/")).env("PROMETHEUS_TOKEN", "hunter2").output()?;
    let said = String::from_utf8_lossy(&done.stderr);
    assert!(done.status.code() == Some(2) && said.contains("no such token: ***"), "{said}");
    assert_eq!(
        [count(&seen, "POST /prefix/api/v1/query_range"), count(&seen, "authorization: Bearer hunter2")],
        [1, 1]
    );
    let in_url = tipover(&format!("diagnose --prometheus {}", url.replace("//", "//me:hunter2@")));
    assert!(in_url.code == 2 && !in_url.err.contains("hunter2"));
    assert!(
        tipover(&format!("diagnose --prometheus {}", server("502 Bad Gateway|<html>")?.0))
            .err
            .contains("502 Bad Gateway, and not with JSON")
    );
    Ok(())
}
