//! Timing whole processes, as a user waits for them.

use std::{
    process::{Command, ExitCode, Stdio},
    time::Instant,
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
