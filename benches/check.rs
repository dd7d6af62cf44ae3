//! How long `check` and the searches built on it take, beside a process that does nothing.

mod support;

use std::{fs, path::Path, process::ExitCode};

use support::{TIPOVER, Targets, seconds};
use tipover::{
    Error, Factor, Model, Rate, Seconds,
    model::{Call, Client, Load, Queue, Retry, Service, Work},
};

/// One service at 70% of its capacity, with a queue that outlasts the timeout.
fn one_service(rate: f64) -> Result<Model, Error> {
    let work = if rate < 100.0 { 0.14 } else { 0.02 };
    let service = Service::new((rate * work / 0.7).round() as u64, Work::exponential(Seconds::from_secs(work)?));
    let call = Call::to("db").timeout(Seconds::from_secs(25.0 * work)?).retry(Retry::attempts(3));
    let queue = Queue::new().limit((rate * work * 100.0) as u64);
    Model::builder()
        .service("db", service.queue(queue))
        .client("web", Client::new(Load::poisson(Rate::per_second(rate)?), call))
        .build()
}

/// A tree in which each service calls up to `width` others, no two alike. Every call retries, and half the callers block.
fn tree(services: usize, width: usize, load: &str) -> Result<Model, Error> {
    let mut builder = Model::builder();
    let timeout =
        |index: usize| Seconds::from_secs(4.0 / (1.0 + ((index * (width - 1) + 1).ilog(width) as f64)).powi(2));
    for index in 0..services {
        let work = Work::exponential(Seconds::from_millis(2.0 + (index * 7919 % 1009) as f64 / 200.0)?);
        let callees = (index * width + 1..=index * width + width).filter(|&callee| callee < services);
        let workers = if index * width + 1 < services { 150 } else { 4 } + index as u64 % 5;
        let mut service = Service::new(workers, work).queue(Queue::new().limit(2000)).blocking(index % 2 == 0);
        for callee in callees {
            let call = Call::to(format!("s{callee}")).timeout(timeout(callee)?).retry(Retry::attempts(2));
            service = service.call(call.count(Factor::new((2.0 / width as f64).min(1.0))?));
        }
        builder = builder.service(format!("s{index}"), service);
    }
    let call = Call::to("s0").timeout(timeout(0)?).retry(Retry::attempts(2));
    builder.client("web", Client::new(Load::poisson(load.parse()?), call)).build()
}

type Timed = Result<(), Box<dyn std::error::Error>>;

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let mut targets = Targets::default();
    time_the_solver(folder.path(), &mut targets)?;
    time_the_readers(folder.path(), &mut targets)?;
    time_the_shipped_models(folder.path(), &mut targets)?;
    Ok(targets.exit_code())
}

fn time_the_solver(folder: &Path, targets: &mut Targets) -> Timed {
    let solve = |runs: usize, model: Model| {
        let file = folder.join("model.ron");
        fs::write(&file, model.to_ron())?;
        std::io::Result::Ok(seconds(runs, TIPOVER, &["check", &file.to_string_lossy(), "--no-witness"]))
    };
    targets.report(
        "baseline: tipover --version",
        format!("{:.1} ms", seconds(21, TIPOVER, &["--version"]) * 1e3),
        "",
        true,
    );
    targets.under("one service at 10/s", solve(21, one_service(10.0)?)?, 0.02);
    targets.under("one service at 10,000,000/s", solve(21, one_service(1e7)?)?, 0.02);
    for (shape, width, load) in [("deep", 3, "500/s"), ("wide", 12, "500/s"), ("idle", 3, "5/s")] {
        let (hundred, thousand) = (solve(5, tree(100, width, load)?)?, solve(3, tree(1000, width, load)?)?);
        targets.under(&format!("100 services, {shape} tree"), hundred, 1.0);
        targets.report(
            "  1,000 over that",
            format!("{:.1}×", thousand / hundred),
            "at most 20×",
            thousand <= 20.0 * hundred,
        );
    }
    let fleet = |instances: u64| {
        let settings = [
            format!("services.db.instances={instances}"),
            format!("clients.web.load={}/s", 700 * instances),
            "services.db.balancer=LeastConnections".to_owned(),
        ];
        one_service(700.0)?.with(settings)
    };
    let (ten, thousand) = (solve(11, fleet(10)?)?, solve(11, fleet(1000)?)?);
    targets.report("1,000 instances over 10", format!("{:.2}×", thousand / ten), "about 1×", thousand < 1.5 * ten);
    Ok(())
}

fn time_the_readers(folder: &Path, targets: &mut Targets) -> Timed {
    let route = |index: usize| {
        format!(
            r#"{{"match": {{"prefix": "/{index}"}}, "route": {{"cluster": "c{index}", "timeout": "2s", "retry_policy": {{"retry_on": "5xx", "num_retries": 2}}}}, "metadata": {{"filter_metadata": {{"owner": {{"team": "checkout", "labels": [{}]}}}}}}}}"#,
            ["\"a label\""; 30].join(", ")
        )
    };
    let routes: Vec<String> = (0..10_000).map(route).collect();
    let samples: String =
        (0..1_000_000).map(|index| format!("{},{}\n", index, 5.0 + f64::from(index % 977) / 31.0)).collect();
    let [dump, latencies] = ["dump.json", "latency.csv"].map(|name| folder.join(name).display().to_string());
    fs::write(
        &dump,
        format!(r#"{{"configs": [{{"virtual_hosts": [{{"name": "all", "routes": [{}]}}]}}]}}"#, routes.join(",\n")),
    )?;
    fs::write(&latencies, format!("id,latency_ms\n{samples}"))?;
    targets.under(
        &format!("import, {:.1} MiB of Envoy", fs::metadata(&dump)?.len() as f64 / 1_048_576.0),
        seconds(3, TIPOVER, &["import", &dump]),
        1.0,
    );
    targets.under(
        "calibrate, a million samples",
        seconds(3, TIPOVER, &["calibrate", "models/checkout.ron", &latencies, "--service", "db"]),
        2.0,
    );
    Ok(())
}

fn time_the_shipped_models(folder: &Path, targets: &mut Targets) -> Timed {
    let mut shipped: Vec<_> =
        fs::read_dir("models")?.flatten().map(|entry| entry.path().display().to_string()).collect();
    shipped.sort();
    let page = folder.join("report.html").display().to_string();
    for file in shipped {
        let (took, size) = (seconds(1, TIPOVER, &["report", &file, "-o", &page]), fs::metadata(&page)?.len() / 1024);
        targets.report(
            &format!("{file}, report"),
            format!("{took:.1} s, {size} KiB"),
            "15 s, 1 MiB",
            took < 15.0 && size < 1024,
        );
        targets.under(&format!("{file}, with witness"), seconds(3, TIPOVER, &["check", &file]), 2.0);
    }
    let checkout = |command: &str| seconds(3, TIPOVER, &command.split(' ').collect::<Vec<_>>());
    targets.under("fix", checkout("fix models/checkout.ron"), 10.0);
    targets.under("recover", checkout("recover models/checkout.ron"), 10.0);
    targets.under("verify, six ranges, refuted", checkout("verify models/checkout.ron"), 5.0);
    targets.under("verify, six ranges, proved", checkout("verify models/checkout-fixed.ron"), 5.0);
    let grid = "--vary clients.web.load=100/s..1200/s --vary services.api.queue.limit=0..5000 --steps 100";
    targets.under("sweep, 100 × 100", checkout(&format!("sweep models/checkout.ron {grid}")), 10.0);
    Ok(())
}
