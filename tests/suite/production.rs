//! The CronJob's command, the rules, the dashboard and `import --prometheus`, on a real Prometheus and Pushgateway.

use std::{
    error::Error,
    fs,
    io::{BufRead, BufReader, Write},
    net::{SocketAddr, TcpListener},
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tipover::Model;

use crate::common::{assert_near, tipover};

/// Above the exit load of the checkout model and near its tip load, and over a fifth more than the 700/s that it has.
const LOAD: f64 = 900.0;
/// How many times a second the servers are looked at, and for how long at most.
const LOOKS_A_SECOND: u32 = 4;
const PATIENCE_IN_SECONDS: u32 = 60;

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn start(program: &str, address: SocketAddr, folder: &Path) -> Result<Server, Box<dyn Error>> {
    let mut command = Command::new(program);
    command.arg(format!("--web.listen-address={address}")).current_dir(folder).stderr(Stdio::null());
    match program {
        "prometheus" => command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]),
        _ => command.arg("--persistence.file="),
    };
    Ok(Server(command.spawn()?))
}

fn free_address() -> std::io::Result<SocketAddr> {
    TcpListener::bind("127.0.0.1:0")?.local_addr()
}

/// Stands for a service that gets [`LOAD`].
fn export_requests(listener: TcpListener) {
    let began = Instant::now();
    for mut stream in listener.incoming().flatten() {
        BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
        let count = LOAD * began.elapsed().as_secs_f64();
        let sample = format!("http_server_request_duration_seconds_count{{http_response_status_code=\"200\"}} {count}");
        let _ = write!(stream, "HTTP/1.0 200 OK\r\nContent-Type: text/plain; version=0.0.4\r\n\r\n{sample}\n");
    }
}

fn values(prometheus: SocketAddr, query: &str) -> Vec<f64> {
    let url = format!("http://{prometheus}/api/v1/query");
    let asked = Command::new("curl").args(["--silent", "--data-urlencode", &format!("query={query}"), &url]).output();
    let answer: Value = serde_json::from_slice(&asked.expect("curl").stdout).unwrap_or_default();
    let series = answer["data"]["result"].as_array().into_iter().flatten();
    series.filter_map(|series| series["value"][1].as_str()?.parse().ok()).collect()
}

#[track_caller]
fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let has_come = (0..PATIENCE_IN_SECONDS * LOOKS_A_SECOND).any(|_| {
        thread::sleep(Duration::from_secs(1) / LOOKS_A_SECOND);
        is_so()
    });
    assert!(has_come, "{what}");
}

#[test]
#[ignore = "needs prometheus, prometheus-pushgateway and curl"]
fn a_real_prometheus_has_the_gauges_the_panels_and_the_alerts() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let service = TcpListener::bind("127.0.0.1:0")?;
    let [prometheus, gateway] = [free_address()?, free_address()?];
    let job = |name: &str, address: SocketAddr| json!({"job_name": name, "honor_labels": true, "static_configs": [{"targets": [address]}]});
    let config = json!({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["rules.yml"],
        "scrape_configs": [job("api", service.local_addr()?), job("web", service.local_addr()?), job("gateway", gateway)],
    });
    // Only their times are shortened.
    let rules = fs::read_to_string("integrations/prometheus/rules.yml")?;
    let rules = rules.replace("[5m]", "[5s]").replace("for: 5m", "for: 1s").replace("for: 30m", "for: 1s");
    fs::write(folder.path().join("rules.yml"), rules)?;
    fs::write(folder.path().join("prometheus.yml"), config.to_string())?;
    fs::copy("models/checkout.ron", folder.path().join("model.ron"))?;
    thread::spawn(|| export_requests(service));
    let _servers =
        [start("prometheus", prometheus, folder.path())?, start("prometheus-pushgateway", gateway, folder.path())?];
    wait_until("both servers are up", || values(prometheus, r#"up{job="gateway"}"#) == [1.0]);

    let cronjob = fs::read_to_string("integrations/prometheus/cronjob.yml")?;
    let (_, script) = cronjob.split_once("- >-").ok_or("the job has no command")?;
    let script = script.replace("tipover check", &format!("{} check", env!("CARGO_BIN_EXE_tipover")));
    let mut pushing = Command::new("sh");
    pushing.args(["-c", &script]).env("PUSHGATEWAY", format!("http://{gateway}")).current_dir(&folder);
    assert!(pushing.status()?.success());

    let firing = |names: &str| values(prometheus, &format!(r#"ALERTS{{alertstate="firing", alertname=~"{names}"}}"#));
    let expected = "Tipover(AboveTheExitLoad|NearTheTipLoad|ModelLoadIsOutOfDate)";
    wait_until("three alerts fire, and no other", || firing(expected).len() == 3 && firing(".+").len() == 3);
    let dashboard: Value = serde_json::from_str(&fs::read_to_string("integrations/prometheus/dashboard.json")?)?;
    let panels = dashboard["panels"].as_array().into_iter().flatten();
    for target in panels.filter_map(|panel| panel["targets"].as_array()).flatten() {
        let query = target["expr"].as_str().unwrap_or_default().replace("$model", "model.ron");
        assert!(!values(prometheus, &query).is_empty(), "{query}");
    }

    wait_until("there is some history", || values(prometheus, r#"count_over_time(up{job="web"}[1m]) > 30"#).len() == 1);
    let imported = folder.path().join("shop.ron");
    let ran = tipover(&format!(
        "import docs/example/shop --prometheus http://{prometheus} --last 30s -o {}",
        imported.display()
    ));
    assert_eq!(ran.code, 0, "{}", ran.err);
    let model = Model::from_file(&imported)?;
    let load =
        |name| Some(model.get(&format!("clients.{name}.load")).ok()?.parse::<tipover::Rate>().ok()?.as_per_second());
    assert_near(model.client_names().filter_map(load).sum(), LOAD, 0.05);
    Ok(())
}
