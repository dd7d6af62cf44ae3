//! How long whole systems take, and in how much memory, beside another build.
//!
//! `cargo bench --bench systems -- [PART]…` runs some of `imports`, `steady`, `tiers`, `shop` and `growth`, or all. A part
//! that is a folder stands for a check of each model in it. `BASELINE` names the other build's binary.

#[path = "../../tests/suite/brute_force/systems.rs"]
mod imports;
mod process;
#[expect(dead_code, reason = "the other benchmarks use the rest")]
#[path = "../support/mod.rs"]
mod support;
mod tiers;

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use process::Cost;
use support::{TIPOVER, Targets, median};

const PARTS: [&str; 5] = ["imports", "steady", "tiers", "shop", "growth"];
const SEEDS: std::ops::Range<u64> = 1..21;
/// No run is waited for longer than this.
const LIMIT: Duration = Duration::from_secs(90);

struct Bench {
    baseline: Option<PathBuf>,
    scratch: tempfile::TempDir,
    targets: Targets,
    most_memory: f64,
}

impl Bench {
    fn written(&self, name: &str, text: &str) -> io::Result<String> {
        let file = self.scratch.path().join(format!("{name}.ron"));
        fs::write(&file, text)?;
        Ok(file.display().to_string())
    }

    fn cost(&mut self, arguments: &[&str]) -> io::Result<Cost> {
        let cost = process::run(Path::new(TIPOVER), arguments, LIMIT)?;
        self.most_memory = self.most_memory.max(cost.memory);
        Ok(cost)
    }

    fn baseline_cost(&self, arguments: &[&str]) -> io::Result<Option<Cost>> {
        self.baseline.as_ref().map(|binary| process::run(binary, arguments, LIMIT)).transpose()
    }

    /// Times are in seconds.
    fn note(&mut self, what: &str, time: f64, baseline: Option<f64>, target: f64) {
        let beside = baseline.map(|time| format!(" ({time:.2} s)")).unwrap_or_default();
        self.targets.report(what, format!("{time:.2} s{beside}"), &format!("{target} s"), time <= target);
    }

    fn one(&mut self, what: &str, arguments: &[&str], target: f64) -> io::Result<()> {
        let time = self.cost(arguments)?.wall;
        let baseline = self.baseline_cost(arguments)?;
        self.note(what, time, baseline.map(|cost| cost.wall), target);
        Ok(())
    }

    /// The targets are for the median and for the slowest.
    fn checks(&mut self, what: &str, files: &[String], flags: &[&str], targets: [f64; 2]) -> io::Result<()> {
        let mut costs = Vec::new();
        let mut baselines = Vec::new();
        for file in files {
            let arguments = [&["check", file], flags].concat();
            costs.push(self.cost(&arguments)?);
            baselines.extend(self.baseline_cost(&arguments)?);
        }
        let middle = |costs: &[Cost]| median(costs.iter().map(|cost| cost.wall).collect());
        let slowest = |costs: &[Cost]| costs.iter().map(|cost| cost.wall).fold(0.0, f64::max);
        let cpu = |costs: &[Cost]| costs.iter().map(|cost| cost.cpu).sum::<f64>();
        let baselines = Some(&baselines[..]).filter(|costs| !costs.is_empty());
        self.note(&format!("{what}: the median"), middle(&costs), baselines.map(middle), targets[0]);
        self.note(&format!("{what}: the slowest"), slowest(&costs), baselines.map(slowest), targets[1]);
        let share = baselines.map(|baselines| (cpu(baselines) / 15.0).round());
        self.note(&format!("{what}: CPU in all"), cpu(&costs), baselines.map(cpu), share.unwrap_or(f64::INFINITY));
        Ok(())
    }

    fn generated(&self, model: fn(u64) -> tipover::Model) -> io::Result<Vec<String>> {
        SEEDS.map(|seed| self.written(&seed.to_string(), &model(seed).to_ron())).collect()
    }

    fn imports(&mut self) -> io::Result<()> {
        self.checks("check, like imports", &self.generated(imports::system)?, &[], [1.0, 5.0])?;
        let shop = self.scratch.path().join("shop.ron").display().to_string();
        self.cost(&["import", "docs/example/shop", "--load", "150/s", "-o", &shop])?;
        self.one("check, the example's import", &["check", &shop], 5.0)
    }

    fn tiers(&mut self) -> io::Result<()> {
        let mut files = Vec::new();
        for count in [12, 20, 30, 60, 120] {
            for is_weak in [false, true] {
                files.push(self.written(&format!("{count}-{is_weak}"), &tiers::system(count, is_weak, 1))?);
            }
        }
        self.checks("check, 12 to 120 services", &files, &[], [1.0, 5.0])?;
        let thousand = self.written("thousand", &tiers::system(1000, true, 1))?;
        self.one("check, 1,000 services", &["check", &thousand], 20.0)
    }

    fn shop(&mut self) -> io::Result<()> {
        const SHOP: &str = "models/shop.ron";
        self.one("diff, the shop", &["diff", "models/shop-fixed.ron", SHOP], 5.0)?;
        for command in ["fix", "tune", "margins", "recover"] {
            self.one(&format!("{command}, the shop"), &[command, SHOP], 5.0)?;
        }
        let page = self.scratch.path().join("page.html").display().to_string();
        self.one("report, the shop", &["report", SHOP, "-o", &page], 15.0)?;
        self.one(
            "report, with a short queue",
            &["report", SHOP, "-o", &page, "--set", "services.seats.queue.limit=100"],
            15.0,
        )
    }

    fn growth(&mut self) -> io::Result<()> {
        let mut time = |count: usize, times: u64| {
            let file = self.written("grown", &tiers::system(count, true, times))?;
            self.cost(&["check", &file]).map(|cost| cost.wall)
        };
        let small = time(12, 1)?;
        let grown = [("ten times the services", time(120, 1)?, 12.0), ("500 times the load", time(12, 500)?, 2.0)];
        for (what, time, most) in grown {
            self.targets.report(what, format!("{:.1}×", time / small), &format!("{most}×"), time <= most * small);
        }
        Ok(())
    }

    fn folder(&mut self, folder: &str) -> io::Result<()> {
        let paths = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
        let models = paths.filter(|path| tipover::Model::from_file(path).is_ok());
        let files: Vec<String> = models.map(|path| path.display().to_string()).collect();
        self.checks("check, the folder", &files, &[], [1.0, 5.0])
    }
}

fn main() -> io::Result<ExitCode> {
    let baseline = env::var_os("BASELINE").map(PathBuf::from);
    let mut bench = Bench { baseline, scratch: tempfile::tempdir()?, targets: Targets::default(), most_memory: 0.0 };
    let named: Vec<String> = env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let parts = if named.is_empty() { PARTS.to_vec() } else { named.iter().map(String::as_str).collect() };
    for part in parts {
        match part {
            "imports" => bench.imports()?,
            "steady" => {
                let files = bench.generated(imports::steady_system)?;
                bench.checks("no witness, no switches", &files, &["--no-witness"], [0.1, 0.1])?;
            }
            "tiers" => bench.tiers()?,
            "shop" => bench.shop()?,
            "growth" => bench.growth()?,
            folder => bench.folder(folder)?,
        }
    }
    let memory = bench.most_memory;
    bench.targets.report("the most memory", format!("{memory:.0} MiB"), "500 MB", memory < 477.0);
    Ok(bench.targets.exit_code())
}
