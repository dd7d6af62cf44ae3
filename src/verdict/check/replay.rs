//! The whole model in the simulator, for the experiments that people will repeat: the witness, and a way out.

use std::borrow::Cow;

use super::{
    Assessment, busiest,
    search::{sampling, trial_budget},
};
use crate::{
    Model, Rate, Rounded,
    engines::{
        fixed_point::nominal,
        sim::{Engine, Limit, Rules, clock::seconds},
    },
    verdict::{
        lab::{Ending, Pace, Testbed, Trigger, starts_at, starts_of_the_whole, tidy},
        reduce::thinned,
    },
};

/// The cycles in a trial that ends with the system down, with its trigger and the retries that follow.
const CYCLES_IN_A_TRIAL: f64 = 12.0;
/// A thinned copy has a budget for about this many such trials.
const TRIALS_IF_THINNED: f64 = 40.0;
/// The tries for a collapse that needs luck. One that comes once in twenty runs is then missed once in 700.
const MOST_TRIES: usize = 128;

pub(crate) struct Replay<'a> {
    /// At its true load if a trial takes under a quarter of its budget, and otherwise thinned.
    model: Cow<'a, Model>,
    rules: Rules,
    pub whole: &'a Model,
    found: &'a Assessment,
    /// How many real requests each simulated one stands for.
    pub factor: f64,
}

/// A run in which the system stayed down. Times are in seconds.
pub(crate) struct Replayed<'a> {
    /// `None` if it was down with no trigger.
    pub trigger: Option<Trigger>,
    /// The system when the trigger began, and `down_for` after its end or later.
    pub before: Engine<'a>,
    pub after: Engine<'a>,
    pub down_for: f64,
}

/// What came of one run.
pub(crate) enum Played<'a> {
    Recovered,
    Down(Box<Replayed<'a>>),
    Undecided(Limit),
}

impl<'a> Replay<'a> {
    pub fn new(whole: &'a Model, found: &'a Assessment) -> Self {
        let idle = nominal(whole);
        let cost = CYCLES_IN_A_TRIAL * Pace::new(whole, &idle, 1.0).cost();
        let budget = trial_budget(whole) as f64;
        let tested: Vec<usize> =
            found.weak_points.iter().map(|weak| weak.service).chain(busiest(whole, &idle)).collect();
        let thin = (4.0 * cost > budget).then(|| thinned(whole, budget / TRIALS_IF_THINNED / cost, &tested)).flatten();
        let model = thin.map_or(Cow::Borrowed(whole), Cow::Owned);
        Self { factor: idle.requests / nominal(&model).requests, rules: Rules::new(&model), model, whole, found }
    }

    pub fn testbed(&self, scale: f64) -> Testbed<'_> {
        Testbed::new(&self.model, &self.rules, scale, trial_budget(self.whole))
    }

    /// Those that the first weak point has had so far or, if none is named, all.
    pub fn attempts_at_the_weakest(&self, engine: &Engine<'_>) -> u64 {
        let seen = self.found.weak_points.first().and_then(|weak| engine.served().nth(weak.service));
        seen.map_or(engine.effort(), |seen| seen.attempts())
    }

    /// What was run, if it was not the model itself.
    pub fn substitute(&self) -> Option<String> {
        let load = Rate::computed(self.found.client_rates(self.whole).iter().sum::<f64>() / self.factor);
        let factor = Rounded::new(self.factor);
        (self.factor > 1.0)
            .then(|| format!("a copy {factor} times smaller, with fewer instances or workers and {load}"))
    }

    /// Plays a trigger as a scenario would, from an empty system with the fewest instances. It starts once that has
    /// settled, and `delay` seconds more have passed.
    pub fn play<'r>(&'r self, testbed: &mut Testbed<'r>, seed: u64, trigger: &Trigger, delay: f64) -> Played<'r> {
        let empty = testbed.empty(seed);
        let mut before = empty.clone();
        let has_to_grow = (0..self.model.graph().order.len()).any(|service| testbed.added_instances(service) > 0);
        if has_to_grow {
            match testbed.settle(&mut before) {
                Ending::Recovered(_) => {}
                Ending::Down(down_for) => {
                    return Played::Down(Box::new(Replayed { trigger: None, before: empty, after: before, down_for }));
                }
                Ending::Undecided(limit) => return Played::Undecided(limit),
            }
        }
        let now = seconds(before.now());
        let at = tidy(now + testbed.pace.warm_up()) + delay;
        if let Err(limit) = testbed.advance(&mut before, &[], at - now) {
            return Played::Undecided(limit);
        }
        let mut after = before.clone();
        match testbed.trial(&mut after, &trigger.events(at)).ending {
            Ending::Recovered(_) => Played::Recovered,
            Ending::Down(down_for) => {
                Played::Down(Box::new(Replayed { trigger: Some(trigger.clone()), before, after, down_for }))
            }
            Ending::Undecided(limit) => Played::Undecided(limit),
        }
    }

    /// Brings about a collapse that was found, with seed 0, out of the budget of two trials.
    pub fn collapse(&self) -> Played<'_> {
        let mut testbed = self.testbed(1.0);
        testbed.budget *= 2;
        let (known, others) = self.triggers(&testbed);
        let once = known.iter().chain(&others).map(|trigger| (trigger.clone(), 0.0));
        // Then at other lengths, and at moments that are spread evenly over a cycle, and so over the probes' phases.
        let cycle = testbed.pace.cycle;
        let varied = known.iter().cycle().zip(1..MOST_TRIES).map(|(trigger, number)| {
            let length = sampling::length(number.div_ceil(known.len()));
            (trigger.lasting(tidy(length * trigger.lasts)), tidy(sampling::phase(number) * cycle))
        });
        for (trigger, delay) in once.chain(varied) {
            match self.play(&mut testbed, 0, &trigger, delay) {
                Played::Recovered => {}
                decided => return decided,
            }
        }
        Played::Recovered
    }

    /// Those that the search found and, for a weak point that came with none, the worst states of it and of the whole.
    fn triggers(&self, testbed: &Testbed<'_>) -> (Vec<Trigger>, Vec<Trigger>) {
        let weak_points = &self.found.weak_points;
        let known = weak_points.iter().flat_map(|weak| &weak.causes).chain(&self.found.trials.fatal);
        let unexplained = weak_points.first().filter(|weak| weak.causes.is_empty());
        let starts =
            unexplained.map(|weak| [starts_at(&self.model, weak.service), starts_of_the_whole(&self.model)].concat());
        let others = starts.iter().flatten().filter_map(|start| testbed.trigger(start));
        (known.map(|cause| cause.resized(self.factor.recip())).collect(), others.collect())
    }
}
