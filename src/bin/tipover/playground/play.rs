//! A scenario, with what the visitor does in the middle of it. The seed is the same each time, so that a run with one
//! more move is the same up to that move.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tipover::{
    Error, Model, Probability, Seconds,
    model::{Event, Scenario},
    report::{Frame, Outline},
    sim::Simulation,
};

/// The rows of a scenario as it is written.
const FRAMES: f64 = 120.0;
/// A witness is played for at least this many times as long as it takes its cause to end.
const RUN_OVER_CAUSE: f64 = 1.5;
/// A run that is on its way back after a move goes on for so many times its own length.
const LONGER_TAILS: [f64; 2] = [3.0, 9.0];
/// A browser simulates these in about ten seconds.
const MOST_ATTEMPTS: u64 = 30_000_000;

#[derive(Deserialize)]
pub struct Play {
    file: PathBuf,
    scenario: Choice,
    /// In the order of their times. Each lasts until the next.
    sheds: Vec<Shed>,
    fix: Option<Fix>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Choice {
    /// The model's first, or a calm minute.
    First,
    Named(String),
    /// As RON.
    Witness(String),
}

#[derive(Deserialize)]
struct Shed {
    at: f64,
    admit: f64,
}

#[derive(Deserialize)]
struct Fix {
    at: f64,
    settings: Vec<String>,
}

#[derive(Serialize)]
pub struct Played {
    frames: Vec<Frame>,
    /// The scenario's own events.
    causes: Vec<Cause>,
    /// Whether the fix is in force from the start, since a running system cannot take it on.
    is_fixed_from_the_start: bool,
    /// Whether it was too costly to play to its end.
    is_cut_short: bool,
}

#[derive(Serialize)]
struct Cause {
    text: String,
    start: f64,
    end: f64,
}

impl Play {
    pub fn run(&self) -> Result<Played, Error> {
        let model = super::model::read(&self.file)?;
        let written = self.written(&model)?;
        let has_moves = !self.sheds.is_empty() || self.fix.is_some();
        let mut played = self.played(&model, &written, 1.0)?;
        for tail in LONGER_TAILS {
            if has_moves && !played.is_cut_short && is_working_off_a_backlog(&played.frames) {
                played = self.played(&model, &written, tail)?;
            }
        }
        Ok(played)
    }

    fn played(&self, model: &Model, written: &Scenario, tail: f64) -> Result<Played, Error> {
        let scenario = self.with_moves(written, tail)?;
        let fixed = self.fix.as_ref().map(|fix| model.with(&fix.settings)).transpose()?;

        let mut simulation = Simulation::new(model).play(scenario.clone())?;
        let mut is_fixed_from_the_start = false;
        if let Some((fix, fixed)) = self.fix.as_ref().zip(fixed.as_ref()) {
            let reloading = simulation.reload(Seconds::from_secs(fix.at)?, fixed);
            is_fixed_from_the_start = reloading.is_none();
            simulation = reloading.map_or_else(|| Simulation::new(fixed).play(scenario.clone()), Ok)?;
        }
        let row = Seconds::from_secs(written.run().as_secs() / FRAMES)?;
        let run = simulation.interval(row).max_attempts(MOST_ATTEMPTS).run()?;

        let outline = Outline::new(fixed.as_ref().filter(|_| is_fixed_from_the_start).unwrap_or(model));
        // Once arrivals stop any queue drains, which would look like a recovery. A sliver of a row is only noise.
        let end = scenario.run().as_secs() - row.as_secs() / 2.0;
        let rows = run.timeline().iter().filter(|row| row.start().as_secs() < end && row.length().as_secs() > 0.0);
        let cause = |event: &Event| Cause {
            text: event.to_string(),
            start: event.at().as_secs(),
            end: event.until().as_secs(),
        };
        Ok(Played {
            frames: rows.map(|row| outline.frame(row)).collect(),
            causes: written.events().iter().map(cause).collect(),
            is_fixed_from_the_start,
            is_cut_short: run.totals().length() < scenario.run() && run.stopped().is_some(),
        })
    }

    fn written(&self, model: &Model) -> Result<Scenario, Error> {
        let named = |model: &Model, name: &str| Ok(Simulation::new(model).scenario(name)?.to_play().clone());
        match &self.scenario {
            Choice::First => Ok(Simulation::new(model).to_play().clone()),
            Choice::Named(name) => named(model, name),
            Choice::Witness(ron) => {
                // That of a stable model ends as soon as it has come back.
                let found = named(&model.with([format!("scenarios.witness={ron}")])?, "witness")?;
                let over = found.events().iter().map(|event| event.until().as_secs()).fold(0.0, f64::max);
                let run = Seconds::from_secs(found.run().as_secs().max(RUN_OVER_CAUSE * over))?;
                Ok(found.events().iter().cloned().fold(Scenario::new(run), Scenario::event))
            }
        }
    }

    /// After the last move it goes on for `tail` times its own length, to show what comes of that.
    fn with_moves(&self, written: &Scenario, tail: f64) -> Result<Scenario, Error> {
        let moves = self.sheds.iter().map(|shed| shed.at).chain(self.fix.as_ref().map(|fix| fix.at));
        let run = moves.fold(0.0, f64::max) + tail * written.run().as_secs();
        let mut scenario =
            written.events().iter().cloned().fold(Scenario::new(Seconds::from_secs(run)?), Scenario::event);
        let ends = self.sheds.iter().skip(1).map(|next| next.at).chain([run]);
        for (shed, end) in self.sheds.iter().zip(ends).filter(|(shed, end)| shed.admit < 1.0 && shed.at < *end) {
            let lasts = Seconds::from_secs(end - shed.at)?;
            scenario = scenario.event(Event::admit(Probability::new(shed.admit)?, Seconds::from_secs(shed.at)?, lasts));
        }
        Ok(scenario)
    }
}

/// Whether most requests still fail at the end, while the queues are shrinking.
fn is_working_off_a_backlog(frames: &[Frame]) -> bool {
    /// Over the last quarter of a scenario's length, to this share or less. A full queue only wavers.
    const SHRUNK: f64 = 0.97;
    let earlier = frames.len().checked_sub(FRAMES as usize / 4).and_then(|place| frames.get(place));
    let is_shrinking =
        |(earlier, last): (&Frame, &Frame)| last.is_failing() && last.backlog() < SHRUNK * earlier.backlog();
    earlier.zip(frames.last()).is_some_and(is_shrinking)
}
