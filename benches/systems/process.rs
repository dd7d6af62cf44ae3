//! What one run of a binary costs. Linux tells the CPU time and the memory, which elsewhere are zero.

use std::{
    fs, io,
    path::Path,
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

/// Linux counts CPU time in these, whatever its kernel's own rate.
const TICKS_A_SECOND: f64 = 100.0;

/// Times are in seconds, and memory in MiB.
#[derive(Clone, Copy)]
pub struct Cost {
    pub wall: f64,
    pub cpu: f64,
    pub memory: f64,
}

/// A run is stopped at `limit`, and then costs what it has so far.
pub fn run(binary: &Path, arguments: &[&str], limit: Duration) -> io::Result<Cost> {
    let start = Instant::now();
    let cpu_before = cpu_of_children();
    let mut child = Command::new(binary).args(arguments).stdout(Stdio::null()).spawn()?;
    let mut memory = 0.0;
    let status = loop {
        memory = most_memory(child.id()).unwrap_or(memory);
        if start.elapsed() > limit {
            child.kill()?;
        }
        if let Some(status) = child.try_wait()? {
            break status;
        }
        sleep(Duration::from_millis(2));
    };
    assert!(matches!(status.code(), None | Some(0 | 1 | 3)), "{arguments:?}: {status}");
    Ok(Cost { wall: start.elapsed().as_secs_f64(), cpu: cpu_of_children() - cpu_before, memory })
}

fn most_memory(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(kilobytes.trim_end_matches("kB").trim().parse::<f64>().ok()? / 1024.0)
}

/// Of those that have ended: `cutime` and `cstime`, the 14th and 15th fields after the program's name.
fn cpu_of_children() -> f64 {
    let stat = fs::read_to_string("/proc/self/stat").unwrap_or_default();
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    fields.skip(13).take(2).filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / TICKS_A_SECOND
}
