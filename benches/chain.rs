//! The Markov chain beside Storm on the same exported chains. Needs `python3` with `stormpy` (`pip install stormpy`).

#[expect(dead_code, reason = "this benchmark times the library, not the process")]
mod support;

use std::{
    error::Error,
    process::{Command, ExitCode},
    time::Instant,
};

use support::Targets;
use tipover::{Model, risk::Risk};

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let (mut targets, file) = (Targets::default(), tempfile::NamedTempFile::new()?);
    // The last two are stiff: their answers are many orders of magnitude beyond their rates.
    for (load, timeout, waiting, pending) in [(8, 2, 30, 20), (7, 3, 40, 30), (6, 5, 60, 30), (9, 50, 998, 49)] {
        let model = Model::from_file("models/small-pool.ron")?.with([
            format!("clients.web.load={load}/s"),
            format!("clients.web.call.timeout={timeout}s"),
            "services.reports.queue.limit=none".to_owned(),
        ])?;
        let start = Instant::now();
        let odds = Risk::new(&model).collapsed_at(waiting).by_chain(Some(pending))?;
        let (took, chain, ours) =
            (start.elapsed().as_secs_f64(), odds.chain().ok_or("no chain")?, odds.collapse().low().as_secs());
        targets.under(&format!("{} states, {ours:.2e} s to collapse", chain.states()), took, 0.5);
        std::fs::write(&file, chain.to_prism())?;
        let output =
            Command::new("timeout").args(["20", "python3", "benches/storm_peer.py"]).arg(file.path()).output()?;
        let text = String::from_utf8(output.stdout)?;
        match text
            .split("answer")
            .nth(1)
            .unwrap_or_default()
            .split_whitespace()
            .flat_map(str::parse)
            .collect::<Vec<f64>>()[..]
        {
            [theirs, seconds] => {
                let difference = (theirs / ours - 1.0).abs();
                // Storm subtracts, and so loses a digit for each power of ten in the answer.
                let (target, is_met) =
                    if ours < 1e8 { ("within 1e-6", difference < 1e-6) } else { ("beyond Storm", true) };
                targets.report(
                    &format!("  Storm, in {seconds:.1} s, differs by"),
                    format!("{difference:.1e}"),
                    target,
                    is_met,
                );
            }
            _ => targets.report("  Storm", "did not finish".to_owned(), "", output.status.code() == Some(124)),
        }
    }
    Ok(targets.exit_code())
}
