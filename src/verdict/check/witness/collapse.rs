//! The witness of a failure: the trigger that the search found, on the whole model, shrunk and played with other seeds.

use super::{Shedding, Witness, story};
use crate::{
    base::units::{Rate, Ratio, Seconds},
    engines::{
        sim::{Limit, clock::seconds},
        survey::Caveat,
    },
    model::Scenario,
    verdict::{
        check::{
            Method, Replay, Report, Threshold,
            laws::Fullest,
            replay::{Played, Replayed},
            search::edge::{Edge, Shown},
        },
        lab::{Ending, Harm, Testbed, Trigger, tidy},
    },
};

/// The attempts for making a trigger simpler and shorter, and as many again for playing it with other seeds.
const POLISHING: u64 = 5_000_000;
/// The ratio between a length that is fatal and one that is not at which shortening stops, and the most that it shortens.
const CLOSE_LENGTHS: f64 = 1.12;
const SHORTEST: f64 = 1e-4;
/// A trigger on the very edge is fatal for some seeds only, so the one to show is this many times the shortest.
const SURER: [f64; 2] = [1.5, 4.0];
const SEEDS: u64 = 3;
/// The share of the exit load to which a collapse is shed.
const JUST_UNDER: f64 = 0.9;
/// The solver is refuted if this share does not end it either.
const WELL_UNDER: f64 = 0.75;
/// A collapse that lasts at this share is taken to last at any load.
const NEXT_TO_NONE: f64 = 0.02;
/// With fewer attempts at the weak point, a queue that drains by a twentieth of them passes for stuck. A small service
/// beside busy ones gets no more in a watch of the whole model.
const TELLING_ATTEMPTS: u64 = 10_000;

pub(super) struct Builder<'a> {
    pub replay: &'a Replay<'a>,
    pub report: &'a Report,
    pub witness: Witness,
}

/// A trigger's run with seed 0, and in how many of how many runs it left the system down.
struct Runs<'a> {
    first: Replayed<'a>,
    stayed_down: u64,
    runs: u64,
}

impl<'a> Builder<'a> {
    pub fn show_collapse(&mut self) {
        let found = match self.replay.collapse() {
            Played::Down(found) => *found,
            Played::Undecided(limit) => return self.stop("the replay on the whole model", limit),
            Played::Recovered => {
                return self.doubt("the whole model came back from every trigger", self.report.exit, "exit");
            }
        };
        let Some(trigger) = found.trigger.clone() else {
            self.witness.summary =
                "In simulation, starting with the fewest instances is enough to leave it down.".to_owned();
            self.witness.shortest_fatal_trigger = Some(Seconds::ZERO);
            return self.record(&found);
        };
        let shortest = self.shrunk(&trigger, found.after.effort());
        let Runs { first, stayed_down, runs } = self.surest(&shortest, found);
        let words = shortest.resized(self.replay.factor).describe();
        self.witness.summary = format!("In simulation, {words} is enough to leave it down.");
        if stayed_down < runs {
            self.witness.summary += &format!(" Luck has a say: it stayed down in {stayed_down} of {runs} runs.");
        }
        self.witness.shortest_fatal_trigger = Some(Seconds::computed(shortest.lasts));
        self.witness.trigger = Some(words);
        self.witness.runs = runs;
        self.witness.stayed_down = stayed_down;
        self.record(&first);
    }

    /// For a system that is overloaded or broken.
    pub fn show_failure_unaided(&mut self) {
        let mut testbed = self.replay.testbed(1.0);
        let before = testbed.empty(0);
        let mut after = before.clone();
        let fullest = Fullest::of(self.replay.whole, 1.0);
        match testbed.watch_day(&mut after) {
            Ending::Down(down_for) => {
                self.witness.summary = "In simulation it is unhealthy with no trigger at all.".to_owned();
                self.witness.shortest_fatal_trigger = Some(Seconds::ZERO);
                self.record(&Replayed { trigger: None, before, after, down_for });
            }
            _ if fullest.is_over_capacity() => {
                let name = self.replay.whole.service_name(fullest.service);
                let share = Ratio::computed(fullest.utilisation);
                self.witness.summary = format!("{name} gets {share} of what it can serve, so it can never keep up.");
                self.witness.confirmed = true;
            }
            Ending::Undecided(limit) => self.stop("a normal day of the whole model", limit),
            Ending::Recovered(_) => self.show_occasional_harm(),
        }
    }

    fn show_occasional_harm(&mut self) {
        match self.replay.testbed(1.0).occasional_harm(0) {
            Ok(Some(Harm::Fails(client, success))) => {
                let name = self.replay.whole.parts().clients.name(client);
                let success = Ratio::computed(success);
                self.witness.summary = format!("In simulation, {success} of the requests from {name} succeed.");
                self.witness.confirmed = true;
            }
            Ok(_) => self.doubt("the whole model stays healthy", self.report.tip, "tip"),
            Err(limit) => self.stop("the visits of the occasional clients", limit),
        }
    }

    /// The replay does not show the failure that was expected. That is a contradiction unless chance can explain it.
    fn doubt(&mut self, seen: &str, threshold: Option<Threshold>, name: &str) {
        /// Within this share of a threshold, chance decides what one run does.
        const NEAR: f64 = 0.15;
        self.witness.summary = format!("Not confirmed: in simulation {seen}.");
        if threshold.is_none_or(|threshold| threshold.scale().get() > 1.0 - NEAR) {
            self.witness.summary += &format!(" So near the {name} load, chance decides.");
        } else {
            self.witness.contradiction = Some(seen.to_owned());
        }
    }

    fn stop(&mut self, what: &str, limit: Limit) {
        self.witness.summary = "The simulation of the whole model stopped at a limit.".to_owned();
        self.witness.skipped.push(Caveat::unfinished(what, limit));
    }

    fn polishing(&self) -> Testbed<'a> {
        let mut testbed = self.replay.testbed(1.0);
        testbed.budget = testbed.model.allowance(POLISHING);
        testbed
    }

    /// With the fewest events and about the least length that are still fatal, if a trial's `cost` allows looking for that.
    fn shrunk(&self, fatal: &Trigger, cost: u64) -> Trigger {
        let mut testbed = self.polishing();
        let mut fatal = fatal.clone();
        if 2 * cost > testbed.budget {
            return fatal;
        }
        // Once the budget is spent nothing more is fatal, and the trigger in hand stands.
        let mut is_fatal =
            |trigger: &Trigger| matches!(self.replay.play(&mut testbed, 0, trigger, 0.0), Played::Down(_));
        while let Some(simpler) = fatal.simpler().into_iter().find(&mut is_fatal) {
            fatal = simpler;
        }
        let mut survived = 0.0;
        let mut shortest = fatal.lasts;
        while shortest > CLOSE_LENGTHS * survived && shortest > SHORTEST * fatal.lasts {
            let lasts = tidy(if survived > 0.0 { (survived * shortest).sqrt() } else { shortest / 4.0 });
            if lasts >= shortest {
                break;
            } else if is_fatal(&fatal.lasting(lasts)) {
                shortest = lasts;
            } else {
                survived = lasts;
            }
        }
        fatal.lasting(shortest)
    }

    /// The shortest length that is fatal with every seed, or else the run that was `found`.
    fn surest(&self, shortest: &Trigger, found: Replayed<'a>) -> Runs<'a> {
        let mut testbed = self.polishing();
        let longest = found.trigger.as_ref().map_or(0.0, |trigger| trigger.lasts);
        let is_shrunk = found.trigger.as_ref() != Some(shortest);
        for longer in SURER.into_iter().filter(|_| is_shrunk) {
            let trigger = shortest.lasting(tidy(longer * shortest.lasts).min(longest));
            if let Played::Down(first) = self.replay.play(&mut testbed, 0, &trigger, 0.0) {
                let seen = self.with_other_seeds(&mut testbed, *first);
                if seen.stayed_down == SEEDS {
                    return seen;
                }
            }
        }
        self.with_other_seeds(&mut testbed, found)
    }

    /// As many as the budget has room for.
    fn with_other_seeds(&self, testbed: &mut Testbed<'a>, first: Replayed<'a>) -> Runs<'a> {
        let mut seen = Runs { first, stayed_down: 1, runs: 1 };
        let Some(trigger) = seen.first.trigger.clone() else { return seen };
        for seed in 1..SEEDS {
            if testbed.budget < seen.first.after.effort() {
                break;
            }
            match self.replay.play(testbed, seed, &trigger, 0.0) {
                Played::Down(_) => seen.stayed_down += 1,
                Played::Recovered => {}
                Played::Undecided(_) => break,
            }
            seen.runs += 1;
        }
        seen
    }

    fn record(&mut self, collapse: &Replayed<'a>) {
        let at = seconds(collapse.before.now());
        let trigger = collapse.trigger.as_ref().map(|trigger| trigger.resized(self.replay.factor));
        let events = trigger.map(|trigger| trigger.events(at)).unwrap_or_default();
        let over = events.iter().map(|event| event.over_in(self.replay.whole)).fold(at, f64::max);
        // Rounded down, so that it ends while the system is down.
        let end = over + collapse.down_for;
        let step = libm::pow(10.0, libm::log10(end).floor() - 2.0);
        let run = Seconds::computed(((end / step).floor() * step * 1e9).round() / 1e9);
        self.witness.scenario = Some(Scenario { run, events });
        self.witness.confirmed = true;
        match story::tell(&mut self.replay.testbed(1.0), &collapse.before, collapse.trigger.as_ref(), &collapse.after) {
            Ok(story) => self.witness.story = story,
            Err(limit) => self.witness.skipped.push(Caveat::unfinished("the story of the collapse", limit)),
        }
        if let Err(limit) = self.shed(collapse) {
            self.witness.skipped.push(Caveat::unfinished("shedding load", limit));
        }
        if let Some(Shedding { load, recovery }) = self.witness.shedding {
            self.witness.story.push(format!("Shed to {load}, under the exit load, it is healthy again in {recovery}."));
        }
    }

    /// Cuts the load on the collapsed system to just under the exit load, and deeper if that is not enough.
    fn shed(&mut self, collapse: &Replayed<'a>) -> Result<(), Limit> {
        let Some(exit) = self.report.exit.filter(|exit| exit.scale().get() > 0.0) else { return Ok(()) };
        let just_under = self.shed_to(collapse, exit, JUST_UNDER)?;
        if just_under == Shown::Holds {
            return Ok(());
        }
        if self.report.method != Method::Solver {
            self.shed_deeper(collapse, exit, just_under);
        } else if self.shed_to(collapse, exit, WELL_UNDER)? == Shown::Fails {
            let load = Rate::computed(WELL_UNDER * exit.load().as_per_second());
            self.witness.confirmed = false;
            self.witness.contradiction =
                Some(format!("it is still down when shed to {load}, well under the exit load of {}", exit.load()));
        }
        Ok(())
    }

    /// If this collapse is deeper than any that the search met, where it ends is the exit load.
    fn shed_deeper(&mut self, collapse: &Replayed<'a>, exit: Threshold, just_under: Shown) {
        let scale = exit.scale().get();
        let mut edge = Edge::between(0.0, f64::INFINITY);
        edge.note(JUST_UNDER * scale, just_under);
        edge.narrow(WELL_UNDER * scale, [NEXT_TO_NONE * scale, scale], |lower| {
            self.shed_to(collapse, exit, lower / scale).unwrap_or(Shown::Undecided)
        });
        self.witness.lower_exit = edge.failed.is_finite().then(|| edge.interval());
    }

    /// Cuts the load to a share of the exit load. The last way out that is seen is the one that is told.
    fn shed_to(&mut self, collapse: &Replayed<'a>, exit: Threshold, share: f64) -> Result<Shown, Limit> {
        let scale = share * exit.scale().get();
        let mut engine = collapse.after.clone();
        engine.set_scale(scale);
        match self.replay.testbed(scale).trial(&mut engine, &[]).ending {
            Ending::Recovered(time) => {
                let load = Rate::computed(share * exit.load().as_per_second());
                self.witness.shedding = Some(Shedding { load, recovery: Seconds::computed(time) });
                Ok(Shown::Holds)
            }
            Ending::Down(_) => {
                let seen =
                    self.replay.attempts_at_the_weakest(&engine) - self.replay.attempts_at_the_weakest(&collapse.after);
                Ok(if seen >= TELLING_ATTEMPTS { Shown::Fails } else { Shown::Undecided })
            }
            Ending::Undecided(limit) => Err(limit),
        }
    }
}
