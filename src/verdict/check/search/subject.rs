//! One model in the simulator: the whole system or a slice of it, thinned if it is busy.

use rayon::prelude::*;

use super::{
    observe::observe,
    sampling::{self, Care, MOST_RUNS, Tally},
};
use crate::{
    Model,
    engines::{
        fixed_point::nominal,
        sim::{Engine, Limit, Rules, clock::seconds},
        survey::Snapshot,
    },
    model::Load,
    verdict::{
        check::{Checker, culprit::culprit},
        lab::{Ending, Harm, Luck, Pace, Start, Testbed, Trial, Trigger, tidy},
        reduce::{Lift, thinned},
    },
};

/// The first seed. The witness has another, so that it is no repeat of a trial.
const SEED: u64 = 11;
/// A trial may simulate this many times [`Checker::DEFAULT_WITNESS_ATTEMPTS`], for each hundred services.
const TRIAL_BUDGET: u64 = 2;
/// A model is thinned to this many attempts a second, but to no fewer or more than these in a cycle.
const AFFORDABLE_RATE: f64 = 2000.0;
const AFFORDABLE_CYCLE: [f64; 2] = [60_000.0, 300_000.0];
/// However short its cycle, it is thinned to this many a second, so that a whole bad minute can be followed.
const HIGHEST_RATE: f64 = 10_000.0;

pub(super) struct Subject {
    model: Model,
    rules: Rules,
    idle: Snapshot,
    /// To the whole system.
    lift: Lift,
}

/// What came of starting from one state.
pub(super) enum Sample<'s> {
    /// At this load the state is no other than a normal day.
    NotApplicable,
    Recovered(Recovery),
    Down(Box<Collapse<'s>>),
    Undecided(Limit),
}

/// One run from a state, with the system as it is in the end.
struct Run<'s> {
    trial: Trial,
    testbed: Testbed<'s>,
    engine: Engine<'s>,
    cause: Option<Trigger>,
}

/// Every run came back.
pub(super) struct Recovery {
    pub runs: usize,
    pub luck: Luck,
    /// The longest that one took, in seconds, and its trigger for the whole system.
    pub time: f64,
    pub trigger: Option<Trigger>,
    /// Whether every service was in the end as on a normal day.
    pub is_at_rest: bool,
    pub thinning: f64,
}

/// A system that has stayed down. Its culprit, state and cause are in terms of the whole model.
pub(super) struct Collapse<'s> {
    pub culprit: usize,
    pub state: Snapshot,
    /// What brings it about at the model's own load.
    pub cause: Option<Trigger>,
    /// The factor on the load.
    pub scale: f64,
    /// In the subject: the service that the trigger was aimed at.
    troubled: Option<usize>,
    subject: &'s Subject,
    engine: Engine<'s>,
}

/// The share of a model's load that is simulated at a fair cost.
pub(super) fn affordable_share(model: &Model, idle: &Snapshot) -> f64 {
    let pace = Pace::new(model, idle, 1.0);
    let in_a_cycle = (AFFORDABLE_RATE * pace.cycle).clamp(AFFORDABLE_CYCLE[0], AFFORDABLE_CYCLE[1]);
    (in_a_cycle / pace.cost()).min(HIGHEST_RATE / pace.attempts)
}

/// The attempts that one trial on a model may simulate.
pub(in crate::verdict::check) fn trial_budget(model: &Model) -> u64 {
    let hundreds = (model.graph().order.len() as u64).div_ceil(100);
    model.allowance(hundreds * TRIAL_BUDGET * Checker::DEFAULT_WITNESS_ATTEMPTS)
}

impl Subject {
    /// `model` is `whole`, whose nominal state is `whole_idle`, or a slice of it. The `tested` services of `model` must
    /// stay as busy as they are.
    pub fn new(model: Model, tested: &[usize], whole: &Model, whole_idle: &Snapshot) -> Self {
        let share = affordable_share(&model, &nominal(&model));
        let model = (share < 0.5).then(|| thinned(&model, share, tested)).flatten().unwrap_or(model);
        Self { rules: Rules::new(&model), idle: nominal(&model), lift: Lift::new(&model, whole, whole_idle), model }
    }

    pub fn testbed(&self, scale: f64) -> Testbed<'_> {
        Testbed::new(&self.model, &self.rules, scale, trial_budget(&self.model))
    }

    /// A factor on the load at which no service is busy, and no schedule sends more than a few at once. The busiest
    /// service is full at `full`.
    pub fn idle_scale(&self, full: f64) -> f64 {
        const IDLE: f64 = 0.02;
        const A_FEW: f64 = 20.0;
        let mut scale = (IDLE * full).min(2.5 * IDLE);
        let mut one_user = 0.0_f64;
        for client in self.model.parts().clients.values() {
            match client.load {
                Load::Periodic { count, .. } => scale = scale.min(A_FEW / count.as_f64()),
                Load::Users { count, .. } => one_user = one_user.max(count.as_f64().recip()),
                Load::Poisson(_) | Load::Paced(_) | Load::Bursty { .. } => {}
            }
        }
        scale.max(one_user)
    }

    /// The system after a long time with no trigger. Each `number` gives another such day.
    pub fn day(&self, scale: f64, number: u64) -> Result<Snapshot, Limit> {
        let mut testbed = self.testbed(scale);
        let (ending, mut engine) = testbed.day(SEED + number);
        let is_healthy = match ending {
            Ending::Recovered(_) => true,
            Ending::Down(_) => false,
            Ending::Undecided(limit) => return Err(limit),
        };
        let mut state = observe(self.testbed(scale), &mut engine, is_healthy);
        // A look at an unhealthy day sees too few bursts to say what share of them fails.
        match self.testbed(scale).occasional_harm(SEED) {
            Ok(Some(Harm::Fails(client, success))) => state.let_down(client, success),
            Err(limit) if is_healthy => return Err(limit),
            // Whether they can tip it is asked as one of the starts.
            Ok(Some(Harm::Tips(_)) | None) | Err(_) => {}
        }
        Ok(self.lift.state(&state))
    }

    /// A short look at a system that is known to be overloaded.
    pub fn overloaded_day(&self) -> Snapshot {
        let mut testbed = self.testbed(1.0);
        let mut engine = testbed.warmed(SEED).unwrap_or_else(|_| testbed.empty(SEED));
        self.lift.state(&observe(self.testbed(1.0), &mut engine, false))
    }

    pub fn sample(&self, start: &Start, scale: f64, care: Care) -> Sample<'_> {
        let fresh = self.testbed(scale);
        if *start == Start::Visits {
            return match fresh.clone().occasional_harm(SEED) {
                Ok(Some(Harm::Tips(engine))) => self.collapse(*engine, scale, None, None),
                Ok(Some(Harm::Fails(..)) | None) => Sample::NotApplicable,
                Err(limit) => Sample::Undecided(limit),
            };
        }
        let Some(usual) = fresh.trigger(start) else { return Sample::NotApplicable };
        let troubled = start.service_in(&self.model);
        // Trouble at one service can be much like trouble at the next, and should then be a new sample.
        let first_seed = SEED + (troubled.map_or(0, |index| index + 1) * MOST_RUNS) as u64;
        self.by_the_rule(scale, troubled, care, |run| {
            let trigger = if start.has_set_length() {
                usual.clone()
            } else {
                usual.lasting(tidy(sampling::length(run) * usual.lasts))
            };
            let mut testbed = fresh.clone();
            let mut engine = testbed.warmed(first_seed + run as u64)?;
            let events = fresh.thrifty(start, &trigger).as_ref().unwrap_or(&trigger).events(seconds(engine.now()));
            let trial = if care == Care::Glance {
                testbed.glance(&mut engine, &events)
            } else {
                testbed.trial(&mut engine, &events)
            };
            let cause = trigger.resized(self.lift.factor());
            let to_take_hold = 2.0 * (fresh.pace.cycle + engine.longest_absence());
            let cause = if scale > 1.0 { cause.under_load(scale, to_take_hold) } else { cause };
            Ok(Run { trial, testbed, engine, cause: Some(cause) })
        })
    }

    /// Makes as many runs as the sampling rule asks for, unless one does not come back.
    fn by_the_rule<'s>(
        &'s self,
        scale: f64,
        troubled: Option<usize>,
        care: Care,
        run: impl Fn(usize) -> Result<Run<'s>, Limit> + Sync,
    ) -> Sample<'s> {
        let mut recovery = Recovery {
            runs: 0,
            luck: Luck::None,
            time: 0.0,
            trigger: None,
            is_at_rest: true,
            thinning: self.lift.factor(),
        };
        let mut tally = Tally::new(care);
        while tally.runs < tally.wanted() {
            let made: Vec<Result<Run<'s>, Limit>> = tally.next_runs().into_par_iter().map(&run).collect();
            for next in made {
                let Run { trial, mut testbed, engine, cause } = match next {
                    Ok(run) => run,
                    Err(limit) => return Sample::Undecided(limit),
                };
                let back = match trial.ending {
                    Ending::Recovered(time) => Some((time, trial)),
                    Ending::Down(down_for) if tally.allows_a_late_return(trial.luck) => {
                        tally.note_late_return();
                        late_return(&mut testbed, engine.clone()).map(|(time, later)| (down_for + time, later))
                    }
                    Ending::Down(_) => None,
                    Ending::Undecided(limit) => return Sample::Undecided(limit),
                };
                let Some((time, last_watch)) = back else { return self.collapse(engine, scale, troubled, cause) };
                if time > recovery.time || tally.runs == 0 {
                    recovery.time = time;
                    recovery.trigger = cause;
                }
                recovery.is_at_rest &= last_watch.is_at_rest;
                tally.note_run(trial.luck);
            }
        }
        Sample::Recovered(Recovery { runs: tally.runs, luck: tally.luck, ..recovery })
    }

    fn collapse<'s>(
        &'s self,
        engine: Engine<'s>,
        scale: f64,
        troubled: Option<usize>,
        cause: Option<Trigger>,
    ) -> Sample<'s> {
        let state = observe(self.testbed(scale), &mut engine.clone(), false);
        // A stand-in is no part of the whole, and where every caller hangs no service gets anything.
        let suspects = culprit(&self.model, &state, troubled).into_iter().chain(troubled);
        let called = self.model.graph().sites.iter().map(|site| site.to);
        let in_the_whole = suspects.chain(called).find_map(|service| self.lift.service(service));
        // Every subject has a service of the whole that is called, so the default is never taken.
        let culprit = in_the_whole.unwrap_or_default();
        let state = self.lift.state(&state);
        Sample::Down(Box::new(Collapse { culprit, state, cause, scale, troubled, subject: self, engine }))
    }

    /// The attempts a second with no retries.
    pub fn attempts(&self) -> f64 {
        self.idle.services.iter().map(|service| service.attempts).sum()
    }
}

/// Watches a system that is down for as long again, and gives the seconds after which it came back, if it did.
fn late_return<'s>(testbed: &mut Testbed<'s>, mut engine: Engine<'s>) -> Option<(f64, Trial)> {
    let trial = testbed.trial(&mut engine, &[]);
    match trial.ending {
        Ending::Recovered(time) => Some((time, trial)),
        Ending::Down(_) | Ending::Undecided(_) => None,
    }
}

impl<'s> Collapse<'s> {
    /// What follows if the load is cut to `scale`: now or, in further runs, a little later.
    pub fn shed_to(&self, scale: f64, care: Care) -> Sample<'s> {
        self.subject.by_the_rule(scale, self.troubled, care, |run| {
            let mut engine = self.engine.clone();
            let mut before = self.subject.testbed(self.scale);
            let delay = sampling::phase(run) * (before.pace.cycle + engine.longest_absence());
            before.advance(&mut engine, &[], delay)?;
            engine.set_scale(scale);
            // With next to no load it is what is left of the collapse that sets the pace, and not the few new requests.
            let mut testbed = self.subject.testbed(scale.max(self.scale / 4.0));
            let trial = testbed.trial(&mut engine, &[]);
            Ok(Run { trial, testbed, engine, cause: self.cause.clone() })
        })
    }

    /// The scale at which the service whose queue grows, or else its culprit, would get just what it can serve.
    pub fn drift_ends_at(&self) -> Option<f64> {
        /// What a service that is just full can be seen to get, by chance.
        const FULL: f64 = 0.97;
        let growing = self.state.services.iter().filter(|seen| seen.wait.is_infinite()).map(|seen| seen.offered());
        let offered = growing.reduce(f64::max).unwrap_or(self.state.services[self.culprit].offered());
        (offered > FULL).then(|| self.scale / offered)
    }
}
