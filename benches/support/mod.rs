//! Timing whole processes, as a user waits for them.

use std::{
    fs,
    process::{Command, ExitCode, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

pub const TIPOVER: &str = env!("CARGO_BIN_EXE_tipover");

/// The median wall time in seconds of `runs` runs.
pub fn seconds(runs: usize, program: &str, arguments: &[&str]) -> f64 {
    let once = |_| {
        let start = Instant::now();
        let status = Command::new(program).args(arguments).stdout(Stdio::null()).status().expect("the program starts");
        assert!(matches!(status.code(), Some(0 | 1)), "{program} {arguments:?}: {status}");
        start.elapsed().as_secs_f64()
    };
    median((0..runs).map(once).collect())
}

/// The seconds that one run takes, and its most memory in MiB where Linux tells that.
#[allow(dead_code, reason = "not every benchmark is about memory")]
pub fn measured(arguments: &[&str]) -> std::io::Result<(f64, f64)> {
    let (start, mut memory) = (Instant::now(), 0.0);
    let mut child = Command::new(TIPOVER).args(arguments).stdout(Stdio::null()).spawn()?;
    loop {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse::<f64>().ok());
        memory = peak.map_or(memory, |peak| peak / 1024.0);
        if let Some(status) = child.try_wait()? {
            assert!(matches!(status.code(), Some(0 | 1)), "{arguments:?}: {status}");
            return Ok((start.elapsed().as_secs_f64(), memory));
        }
        sleep(Duration::from_millis(5));
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Prints each figure beside its target, and fails if any misses.
#[derive(Default)]
pub struct Targets {
    missed: bool,
}

impl Targets {
    pub fn report(&mut self, what: &str, figure: String, target: &str, is_met: bool) {
        println!("{what:<44} {figure:>16}   {target:<14} {}", if is_met { "" } else { "MISSED" });
        self.missed |= !is_met;
    }

    pub fn under(&mut self, what: &str, seconds: f64, limit: f64) {
        self.report(what, format!("{:.1} ms", seconds * 1e3), &format!("under {} ms", limit * 1e3), seconds < limit);
    }

    pub fn exit_code(&self) -> ExitCode {
        if self.missed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
    }
}
