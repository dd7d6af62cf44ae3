//! Throws triggers at the system until one is fatal or all have failed, and weighs that against the solver's verdict.

use super::{Shedding, Witness, story};
use crate::{
    check::{Report, Threshold, Verdict, headline::about, suspects},
    fixed_point::Survey,
    lab::{Harm, Outcome, Proof, Rig, Trigger, tidy},
    model::{Event, Model, Scenario},
    sim::{
        Engine, Limit, Rules,
        clock::{seconds, ticks},
    },
    units::{Count, Rate, Ratio, Rounded, Seconds},
};

/// Within this share of a threshold, chance decides what one run does.
const NOISE: f64 = 0.15;
const RAISE: &str = "; --witness-attempts raises it";

struct Search<'a> {
    rig: Rig<'a>,
    report: &'a Report,
    rates: Vec<f64>,
    triggers: Vec<Trigger>,
    witness: Witness,
}

enum Attack<'a> {
    /// The system was healthy again after this many seconds.
    Survived(f64),
    Fatal(Box<Collapse<'a>>),
}

struct Collapse<'a> {
    /// The trigger that `engine` was given, and has been down since for `down_for` seconds.
    shown: Trigger,
    shortest: Trigger,
    down_for: f64,
    engine: Engine<'a>,
}

/// `budget` is in attempts, not in time, so that the result is the same on every machine.
pub(in crate::check) fn search(model: &Model, survey: &Survey, report: &Report, budget: u64) -> Witness {
    let (rules, rates) = (Rules::new(model), survey.client_rates(model));
    let mut rig = Rig::new(model, &rules, report.load.as_per_second(), budget);
    let (one_trial, mut skipped) = (rig.least_cost(&rates), Vec::new());
    if report.load.as_per_second() == 0.0 {
        return Witness { summary: "Not simulated: there is no load.".to_owned(), ..Witness::default() };
    } else if one_trial > budget as f64 {
        let (needed, budget) = (Rounded::new(tidy(one_trial)), Count::new(budget));
        let why = format!("because one trial takes {needed} attempts or more and the budget is {budget}");
        // Short trials cannot bear a verdict out, but they can still catch a wrong "stable".
        let Some(hurried) = rig.hurried(&rates).filter(|_| report.verdict == Verdict::Stable) else {
            let summary = "Not simulated: the verdict rests on the solver alone.".to_owned();
            return Witness { summary, skipped: vec![format!("every trigger, {why}{RAISE}")], ..Witness::default() };
        };
        skipped.push(format!("triggers as long as its slowest requests, {why}{RAISE}"));
        rig = hurried;
    }

    let triggers = rig.triggers(&suspects(model, survey), scale(report.tip));

    let mut search = Search { rig, report, rates, triggers, witness: Witness { skipped, ..Witness::default() } };
    if let Err(limit) = search.run() {
        search.witness.summary =
            "The simulation stopped at a limit, so the verdict rests on the solver alone.".to_owned();
        search.skip("every trigger", limit);
    }
    search.witness
}

fn scale(threshold: Option<Threshold>) -> f64 {
    threshold.map_or(f64::INFINITY, |threshold| threshold.scale().get())
}

impl<'a> Search<'a> {
    fn run(&mut self) -> Result<(), Limit> {
        let warm = self.rig.warmed(0, 1.0)?;
        let expects_health = matches!(self.report.verdict, Verdict::Stable | Verdict::Vulnerable);
        let mut engine = warm.clone();
        let mut is_down = !self.rig.stays_healthy(&mut engine)?;
        if is_down && expects_health {
            // One bad stretch may be chance, and pass.
            is_down = !self.rig.stays_healthy(&mut engine)?;
        }
        if is_down {
            self.down_unaided(&warm, seconds(engine.now() - warm.now()), &engine);
        } else if matches!(self.report.verdict, Verdict::Overloaded | Verdict::Broken) {
            self.healthy_after_all()?;
        } else {
            self.throw_triggers(&warm);
        }
        Ok(())
    }

    fn down_unaided(&mut self, warm: &Engine<'a>, time: f64, collapsed: &Engine<'a>) {
        let seen = "it is unhealthy with no trigger at all";
        self.witness.summary = format!("In simulation {seen}.");
        self.witness.shortest_fatal_trigger = Some(Seconds::ZERO);
        self.witness.confirmed = !matches!(self.report.verdict, Verdict::Stable | Verdict::Unknown);
        self.record_collapse(warm, None, time, collapsed);
        match self.report.verdict {
            Verdict::Stable => self.witness.contradiction = Some(seen.to_owned()),
            Verdict::Vulnerable | Verdict::Overloaded => self.shed(collapsed),
            Verdict::Broken | Verdict::Unknown => {}
        }
    }

    fn healthy_after_all(&mut self) -> Result<(), Limit> {
        let clients = &self.rig.model.parts().clients;
        if let Some(Harm::Fails(client, success)) = self.rig.occasional_harm(0, &self.rates, 1.0)? {
            self.witness.summary = format!(
                "In simulation, {} of the requests from {} succeed.",
                Ratio::computed(success),
                clients.name(client)
            );
            self.witness.confirmed = true;
            return Ok(());
        }
        let seen = format!("it stays healthy for {}", Seconds::computed(self.rig.watch_time()));
        self.doubt(&seen, scale(self.report.tip) > 1.0 - NOISE, "tip");
        Ok(())
    }

    /// The solver expects a failure that the simulation does not show.
    fn doubt(&mut self, seen: &str, is_near_threshold: bool, threshold: &str) {
        self.witness.summary = format!("Not confirmed: in simulation {seen}.");
        if is_near_threshold {
            self.witness.summary += &format!(" So near the {threshold} load, chance decides.");
        } else {
            self.witness.contradiction = Some(seen.to_owned());
        }
    }

    fn throw_triggers(&mut self, warm: &Engine<'a>) {
        let (model, triggers) = (self.rig.model, std::mem::take(&mut self.triggers));
        let mut survived: Vec<(f64, Trigger)> = Vec::new();
        for (tried, &trigger) in triggers.iter().enumerate() {
            match self.attack(warm, trigger) {
                Ok(Attack::Survived(time)) => survived.push((time, trigger)),
                Ok(Attack::Fatal(collapse)) => return self.fatal(warm, &collapse),
                Err(limit) => {
                    let left: Vec<String> = triggers[tried..].iter().map(|trigger| trigger.describe(model)).collect();
                    self.skip(&left.join("; "), limit);
                    break;
                }
            }
        }
        let Some(&(time, slowest)) = survived.iter().rev().max_by(|a, b| a.0.total_cmp(&b.0)) else {
            self.witness.summary =
                "No trigger could be followed to its end, so the verdict rests on the solver alone.".to_owned();
            return;
        };
        let (count, recovery, trigger) = (survived.len(), Seconds::computed(time), slowest.describe(model));
        let is_complete = count == triggers.len();
        let which = if is_complete {
            format!("all {count} triggers")
        } else {
            format!("the {count} of {} triggers that were tried", triggers.len())
        };
        let slowest_text = if time > 0.0 {
            format!("; the slowest took {recovery}, after {trigger}")
        } else {
            ", each as soon as it ended".to_owned()
        };
        let seen = format!("it came back from {which}{slowest_text}");
        if self.report.verdict == Verdict::Vulnerable && is_complete {
            self.doubt(&seen, scale(self.report.exit) > 1.0 - NOISE, "exit");
        } else {
            self.witness.summary = format!("In simulation {seen}.");
            self.witness.confirmed = self.report.verdict == Verdict::Stable && self.witness.skipped.is_empty();
        }
        self.witness.scenario = Some(self.scenario(Some(slowest), time + 4.0 * self.rig.memory));
        (self.witness.trigger, self.witness.slowest_recovery) = (Some(trigger), Some(recovery));
    }

    /// Looks for a trigger of this kind that is fatal, and short.
    fn attack(&mut self, warm: &Engine<'a>, trigger: Trigger) -> Result<Attack<'a>, Limit> {
        if self.report.verdict != Verdict::Stable {
            if let survived @ Attack::Survived(_) = self.throw(warm, trigger, Proof::Hint)? {
                return Ok(survived);
            }
            // A trigger on the very edge is fatal for some seeds only, so the one to show is a little longer.
            let shortest = self.shrunk(warm, trigger, Proof::Hint);
            let other_seed = self.rig.warmed(1, 1.0)?;
            for longer in [1.4, 4.0] {
                let surer = Trigger { lasts: tidy(longer * shortest.lasts).min(trigger.lasts), ..trigger };
                if let Attack::Fatal(_) = self.throw(&other_seed, surer, Proof::Hint)?
                    && let Attack::Fatal(collapse) = self.throw(warm, surer, Proof::Usual)?
                {
                    return Ok(Attack::Fatal(Box::new(Collapse { shortest, ..*collapse })));
                }
            }
        }
        let mut attack = self.throw(warm, trigger, self.proof())?;
        if let Attack::Fatal(collapse) = &mut attack {
            collapse.shortest = self.shrunk(warm, trigger, self.proof());
        }
        Ok(attack)
    }

    fn throw(&mut self, warm: &Engine<'a>, trigger: Trigger, proof: Proof) -> Result<Attack<'a>, Limit> {
        let mut engine = warm.clone();
        Ok(match self.rig.trial(&mut engine, &self.events(trigger), proof)? {
            Outcome::Recovered(time) => Attack::Survived(time),
            Outcome::Down(down_for) => {
                Attack::Fatal(Box::new(Collapse { shown: trigger, shortest: trigger, down_for, engine }))
            }
        })
    }

    fn proof(&self) -> Proof {
        if self.report.verdict == Verdict::Stable { Proof::Strong } else { Proof::Usual }
    }

    /// Bisects a fatal trigger's length to about a tenth, on at most half of the budget that is left.
    fn shrunk(&mut self, warm: &Engine<'a>, mut fatal: Trigger, proof: Proof) -> Trigger {
        let (mut survived, floor, kept) = (0.0, fatal.lasts / 1e4, self.rig.budget / 2);
        self.rig.budget -= kept;
        loop {
            let lasts = tidy(if survived > 0.0 { (survived * fatal.lasts).sqrt() } else { fatal.lasts / 10.0 });
            if lasts >= fatal.lasts || fatal.lasts < 1.1 * survived || lasts < floor {
                break;
            }
            match self.throw(warm, Trigger { lasts, ..fatal }, proof) {
                Ok(Attack::Fatal(_)) => fatal.lasts = lasts,
                Ok(Attack::Survived(_)) => survived = lasts,
                Err(limit) => {
                    self.skip("shrinking the trigger further, so a shorter one may be fatal too", limit);
                    break;
                }
            }
        }
        self.rig.budget += kept;
        fatal
    }

    fn fatal(&mut self, warm: &Engine<'a>, collapse: &Collapse<'a>) {
        let trigger = collapse.shortest.describe(self.rig.model);
        self.witness.summary = format!("In simulation, {trigger} is enough to leave it down.");
        self.witness.shortest_fatal_trigger = Some(Seconds::computed(collapse.shortest.lasts));
        self.witness.confirmed = self.report.verdict == Verdict::Vulnerable;
        self.record_collapse(warm, Some(collapse.shown), collapse.down_for, &collapse.engine);
        match self.report.verdict {
            Verdict::Stable => self.witness.contradiction = Some(format!("it stays down after {trigger}")),
            Verdict::Vulnerable => self.shed(&collapse.engine),
            _ => {}
        }
        self.witness.trigger = Some(trigger);
    }

    /// Cuts the load on the collapsed system to just under the exit load, and deeper if that is not enough.
    fn shed(&mut self, collapsed: &Engine<'a>) {
        let Some(exit) = self.report.exit.filter(|exit| exit.scale().get() > 0.0) else { return };
        let mut load = Rate::default();
        for share in [0.9, 0.75] {
            let mut engine = collapsed.clone();
            engine.set_scale(share * exit.scale().get());
            load = Rate::computed(share * exit.load().as_per_second());
            match self.rig.trial(&mut engine, &[], Proof::Usual) {
                Ok(Outcome::Recovered(time)) => {
                    let (recovery, under) = (Seconds::computed(time), about(1.0 - share));
                    self.witness.story.push(format!(
                        "Shed to {load}, {under} under the exit load, it is healthy again in {recovery}."
                    ));
                    self.witness.shedding = Some(Shedding { load, recovery });
                    return;
                }
                Ok(Outcome::Down(_)) => {}
                Err(limit) => return self.skip("confirming that shedding load recovers", limit),
            }
        }
        self.witness.confirmed = false;
        self.witness.contradiction =
            Some(format!("it is still down when shed to {load}, well under the exit load of {}", exit.load()));
    }

    fn record_collapse(&mut self, warm: &Engine<'a>, trigger: Option<Trigger>, down_for: f64, collapsed: &Engine<'a>) {
        self.witness.scenario = Some(self.scenario(trigger, down_for));
        match story::tell(&mut self.rig, warm, trigger, collapsed) {
            Ok(story) => self.witness.story = story,
            Err(limit) => self.skip("telling the story of the collapse", limit),
        }
    }

    fn events(&self, trigger: Trigger) -> Vec<Event> {
        trigger.events(self.rig.model, self.rig.warm_up())
    }

    fn scenario(&self, trigger: Option<Trigger>, watched: f64) -> Scenario {
        let events = trigger.map(|trigger| self.events(trigger)).unwrap_or_default();
        let run = events.iter().map(|event| event.over_in(self.rig.model)).fold(self.rig.warm_up(), f64::max) + watched;
        Scenario { run: Seconds::computed(seconds(ticks(run))), events }
    }

    fn skip(&mut self, what: &str, limit: Limit) {
        let advice = if limit == Limit::Attempts { RAISE } else { "" };
        self.witness.skipped.push(format!("{what}, because it reached {limit}{advice}"));
    }
}
