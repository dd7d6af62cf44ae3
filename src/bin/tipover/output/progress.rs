//! A progress bar, which draws nothing unless standard error is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Steps of the bar in one job.
const STEPS: f64 = 1e9;

/// A function that takes the share of one job that has just been done. The bar goes when that is dropped.
pub fn progress_bar(jobs: u64) -> impl Fn(f64) + Sync {
    let style = ProgressStyle::with_template("simulating {wide_bar} {percent}%, {eta} left")
        .unwrap_or(ProgressStyle::default_bar());
    let bar =
        ProgressBar::new(jobs.saturating_mul(STEPS as u64)).with_style(style).with_finish(ProgressFinish::AndClear);
    move |share| bar.inc((share * STEPS) as u64)
}

/// Shows the time so far, for a search whose length is not known.
pub fn while_waiting<T>(job: impl FnOnce() -> T) -> T {
    with_status(|_| job())
}

/// The same for a job that can say what it is at.
pub fn with_status<T>(job: impl FnOnce(&(dyn Fn(String) + Sync)) -> T) -> T {
    let style = ProgressStyle::with_template("{msg}, {elapsed} so far").unwrap_or(ProgressStyle::default_spinner());
    let bar =
        ProgressBar::new_spinner().with_style(style).with_message("searching").with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(std::time::Duration::from_millis(500));
    }
    job(&|status| bar.set_message(status))
}
