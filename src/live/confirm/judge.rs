//! What a run shows, beside what the model predicts.

use super::{
    Confirmation, ExitBracket, Experiment, Observed, Phase, Second,
    blame::Evidence,
    rehearsal::{HURT, Rehearsal},
    trend::{Record, Trend, success, total},
};
use crate::{Probability, Rate, Seconds, base::units::short, verdict::check::Verdict};

/// All that a run gives.
#[derive(Default)]
pub(super) struct Measured {
    pub record: Record,
    /// Of the requests before the trigger.
    pub latency: Option<Seconds>,
    pub p99: Option<Seconds>,
    /// Why it was cut short.
    pub flaw: Option<String>,
    pub left_healthy: bool,
}

impl Experiment {
    pub(super) fn judge(&self, run: Measured) -> Confirmation {
        let record = &run.record;
        let rehearsal = Rehearsal::new(self, record);
        let was_hurt = was_hurt(&record.timeline);
        let outcome = self.outcome(&run, rehearsal.as_ref(), was_hurt);
        let observed = outcome.clone().unwrap_or(Observed::Invalid);
        let predicted = self.report.verdict();
        let agrees = (observed != Observed::Invalid && predicted != Verdict::Unknown)
            .then_some((observed == Observed::Recovered) == (predicted == Verdict::Stable));
        let exit_load = (observed == Observed::StayedDown).then(|| {
            let bracket = record.bracket(self.load);
            ExitBracket { low: Rate::computed(bracket.low), high: Rate::computed(short(bracket.high)) }
        });

        let load = Rate::computed(self.load);
        let against_the_model = match agrees {
            Some(true) => "as the model predicts".to_owned(),
            _ => format!("though the model is {predicted}"),
        };
        let mut sentences = vec![match (&outcome, exit_load) {
            (Err(why), _) => format!("Invalid: {why}."),
            (_, None) if !was_hurt => format!("It carried the spike with no harm, {against_the_model}."),
            (_, None) => format!("It recovered at {load}, {against_the_model}."),
            (_, Some(_)) => format!("It stayed down at {load}, {against_the_model}."),
        }];
        sentences.extend(exit_load.map(|ExitBracket { low, high }| match record.timeline.last() {
            Some(last) if low == Rate::default() => {
                format!("It was still down at {}; its exit load is under {high}.", last.load)
            }
            _ => format!("Its exit load is between {low} and {high}."),
        }));
        sentences.extend(run.flaw.iter().filter(|_| outcome.is_ok()).map(|flaw| format!("Then {flaw}.")));
        if !record.timeline.is_empty() {
            sentences.push(if run.left_healthy { "It is healthy now." } else { "It is NOT healthy now." }.to_owned());
        }

        let normal: Vec<Second> =
            record.timeline.iter().copied().filter(|second| second.phase == Phase::Normal).collect();
        let predicted_timeline =
            rehearsal.iter().filter(|_| !self.has_fault()).flat_map(|rehearsal| &rehearsal.successes);
        let mut found = Confirmation {
            headline: sentences.join(" "),
            observed,
            predicted,
            agrees,
            exit_load,
            predicted_exit_load: self.report.exit().map(|exit| exit.load()),
            success: (!normal.is_empty()).then(|| Probability::computed(success(&normal))),
            latency: run.latency,
            p99: run.p99,
            predicted_latency: self.report.equilibria().first().and_then(|healthy| healthy.latency()),
            suspects: Vec::new(),
            left_healthy: run.left_healthy,
            predicted_timeline: predicted_timeline.copied().take(record.timeline.len()).collect(),
            timeline: record.timeline.clone(),
        };
        found.suspects =
            Evidence { experiment: self, found: &found, record, rehearsal: rehearsal.as_ref(), was_hurt }.suspects();
        found
    }

    /// An error says why the run shows nothing.
    fn outcome(&self, run: &Measured, rehearsal: Option<&Rehearsal>, was_hurt: bool) -> Result<Observed, String> {
        let watch = run.record.stretches.iter().find(|stretch| stretch.phase == Phase::Watch);
        let watch = watch.ok_or_else(|| run.flaw.clone().unwrap_or("the run did not end".to_owned()))?;
        let verdict = self.report.verdict();
        let is_model_back = rehearsal.map(|rehearsal| rehearsal.is_back_at_normal_load);
        let why_not = match run.record.trend(watch) {
            Trend::CameBack if self.has_fault() && !was_hurt => {
                "the fault made no request fail, so this shows nothing; make it longer or harsher"
            }
            Trend::CameBack if verdict == Verdict::Vulnerable && is_model_back == Some(true) => {
                "it came back, but so does the model after such a trigger, and the model is vulnerable; make the trigger \
                 longer or harsher"
            }
            Trend::CameBack if verdict == Verdict::Vulnerable && is_model_back.is_none() && !was_hurt => {
                "the spike made no request fail, and the model is too large to say whether it should; make it harsher"
            }
            Trend::CameBack => return Ok(Observed::Recovered),
            Trend::Draining => "it was still working off its backlog at its normal load; a longer `hold` would tell",
            Trend::Hidden if verdict == Verdict::Stable && is_model_back == Some(false) => {
                "it was still down, but the model too would still be working off its backlog; a longer `hold` would tell"
            }
            Trend::Hidden | Trend::Stuck => return Ok(Observed::StayedDown),
        };
        Err(why_not.to_owned())
    }
}

/// Whether the trigger made attempts or requests fail, beyond those that fail on a normal day.
fn was_hurt(timeline: &[Second]) -> bool {
    let (normal, later): (Vec<Second>, Vec<Second>) = timeline.iter().partition(|second| second.phase == Phase::Normal);
    let struck: u64 = later.iter().filter(|second| second.phase == Phase::Trigger).map(Second::requests).sum();
    let has_risen = |count: fn(&Second) -> u64| {
        let usual = total(&normal, count) * total(&later, Second::requests) / total(&normal, Second::requests).max(1.0);
        // Both counts are random, so three standard deviations of their difference are allowed for.
        total(&later, count) > usual + HURT * struck as f64 + 3.0 * (2.0 * usual).sqrt()
    };
    has_risen(Second::failed) || has_risen(|second| second.rejected + second.timed_out)
}
