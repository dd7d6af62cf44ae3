//! Gathers the witness that fits a verdict.

use super::{Witness, collapse};
use crate::{
    Model, Ratio, Rounded, Seconds,
    base::error::counted,
    engines::fixed_point::nominal,
    model::Scenario,
    verdict::{
        check::{Assessment, Replay, Report, Verdict, assessment::Trials},
        lab::{Pace, tidy},
    },
};

impl Witness {
    /// `report` is of what was `found`, and its verdict is not unknown.
    pub(in crate::verdict::check) fn new(model: &Model, found: &Assessment, report: &Report) -> Self {
        if report.load.as_per_second() == 0.0 {
            return Self { summary: "Not simulated: there is no load.".to_owned(), ..Self::default() };
        } else if report.verdict == Verdict::Stable {
            return Self::of_recoveries(model, &found.trials);
        }
        let replay = &Replay::new(model, found);
        let witness = Self { load_share: Some(Ratio::computed(replay.factor.recip())), ..Self::default() };
        let mut builder = collapse::Builder { replay, report, witness };
        if report.verdict == Verdict::Vulnerable {
            builder.show_collapse();
        } else {
            builder.show_failure_unaided();
        }
        if let Some(copy) = replay.substitute() {
            builder.witness.summary += &format!(" That was on {copy}.");
        }
        builder.witness
    }

    /// The search is its own witness of a pass.
    fn of_recoveries(model: &Model, trials: &Trials) -> Self {
        let mut summary = format!(
            "In simulation it came back from all {}, in {}",
            counted(trials.states, "worst state"),
            counted(trials.runs, "run")
        );
        let mut witness = Self { confirmed: true, runs: trials.runs as u64, ..Self::default() };
        if let Some((time, trigger)) = &trials.slowest {
            let recovery = Seconds::computed(*time);
            if *time > 0.0 {
                summary += &format!("; the slowest took {recovery}, after {}", trigger.describe());
            }
            let pace = Pace::new(model, &nominal(model), 1.0);
            let at = pace.warm_up();
            let run = Seconds::computed(tidy(at + trigger.lasts + 2.0 * time + 4.0 * pace.cycle));
            witness.scenario = Some(Scenario { run, events: trigger.events(at) });
            witness.trigger = Some(trigger.describe());
            witness.slowest_recovery = Some(recovery);
        }
        summary += ".";
        if let Some(factor) = trials.thinning.filter(|&factor| factor > 1.0) {
            summary += &format!(" That was on copies up to {} times smaller.", Rounded::new(factor));
        }
        Self { summary, load_share: trials.thinning.map(|factor| Ratio::computed(factor.recip())), ..witness }
    }
}
