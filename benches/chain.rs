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
            r#"clients.web.call.retry.backoff=(base: "1s", jitter: Full)"#.to_owned(),
            "services.reports.queue.limit=none".to_owned(),
        ])?;
        let start = Instant::now();
        let odds = Risk::new(&model).collapsed_at(waiting).by_chain().max_pending(pending).run()?;
        let (took, chain, ours) = (
            start.elapsed().as_secs_f64(),
            odds.chain().ok_or("no chain")?,
            odds.collapse().mean().ok_or("no mean")?.as_secs(),
        );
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
    beside_simulation(&mut targets)?;
    Ok(targets.exit_code())
}

/// The error that the chain states for itself, over a grid of small services at their default levels.
fn beside_simulation(targets: &mut Targets) -> Result<(), Box<dyn Error>> {
    let (mut ratios, mut outside) = (Vec::new(), 0);
    for (workers, works, busy) in
        [(1, 8, 0.35), (1, 25, 0.6), (1, 60, 0.8), (2, 12, 0.6), (4, 8, 0.6), (8, 7, 0.7), (16, 8, 0.85)]
    {
        for retry in
            ["attempts: 2", "attempts: 3", "attempts: 5", r#"attempts: 4, backoff: (base: "1s", jitter: Full)"#]
        {
            let (load, timeout) = (10.0 * busy * f64::from(workers), 100 * works);
            let model = Model::from_ron(&format!(
                r#"(services: {{"db": (workers: {workers}, work: Exponential("100ms"))}}, clients: {{"web":
                (load: Poisson("{load}/s"), call: (to: "db", timeout: "{timeout}ms", retry: ({retry})))}})"#
            ))?;
            let risk = Risk::new(&model).budget("4s".parse()?);
            let (simulated, chain) = (risk.run()?.collapse(), risk.by_chain().run()?.collapse());
            if let Some((real, mean)) = simulated.mean().zip(chain.mean()).filter(|(real, _)| real.as_secs() > 0.0) {
                ratios.push(real.as_secs() / mean.as_secs());
                outside += u32::from(real < chain.low() || chain.high().is_some_and(|high| real > high));
            }
        }
    }
    ratios.sort_by(f64::total_cmp);
    let [least, median, most] = [0, ratios.len() / 2, ratios.len() - 1].map(|place| ratios[place]);
    let figure = format!("{least:.2} to {most:.1}, median {median:.1}");
    targets.report(&format!("simulation over chain, {} models", ratios.len()), figure, "as stated", outside == 0);
    Ok(())
}
