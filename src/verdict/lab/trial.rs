//! One experiment: disturb a running system, and watch until the judge can say whether it came back.

use super::{Testbed, pace::longest};
use crate::{
    engines::sim::{
        Engine, Limit, Script, Served,
        clock::{Ticks, seconds, ticks},
        judge::{Evidence, Health, Outcome, Row, Timeline, drain_rate, is_filling},
    },
    model::Event,
};

// Times here are in three units. A *settling* time is what a queue needs to forget its past. A *cycle* is the longest that
// anything in the model takes to come round. A *round* is a cycle, and the time for which instances are being kept away.

/// A recovery has to last this many settling times if the system is as on a normal day, and otherwise this many rounds.
const CALM: f64 = 3.0;
/// In seconds. A system that is still down an hour after the cause is gone, and not improving, is down for good.
const HOUR: f64 = 3600.0;
/// A busy system shows that sooner, since chance goes by attempts and rounds, and not by the clock.
const STEADILY_DOWN: Watch = Watch { rounds: 4.0, attempts: 100_000.0 };
const FITFULLY_DOWN: Watch = Watch { rounds: 10.0, attempts: 500_000.0 };
/// Rounds beyond the third are watched only until so many attempts have been made. That errs towards failure.
const FEWEST_ROUNDS: f64 = 3.0;
const MOST_ATTEMPTS: f64 = 1_500_000.0;
/// A row is this share of the time watched, so that their number grows only with its logarithm.
const ROW_SHARE: f64 = 1.0 / 40.0;
/// The first rows are this many to a settling time, and have at most this many attempts.
const ROWS_TO_SETTLE: f64 = 6.0;
const LARGEST_FIRST_ROW: f64 = 100_000.0;
/// The judge is asked each time the watch has grown by this factor.
const BETWEEN_JUDGEMENTS: f64 = 1.15;
/// A draining queue is cut to this many times its callers' patience, where it still does all that a longer one does.
const KEPT_DEPTH: f64 = 2.0;

/// The least that is watched. The attempts count for an hour at most.
struct Watch {
    rounds: f64,
    attempts: f64,
}

impl Watch {
    /// The seconds to watch, given those of one round.
    fn time(&self, round: f64, attempts_a_second: f64) -> f64 {
        let rounds = (MOST_ATTEMPTS / attempts_a_second / round).clamp(FEWEST_ROUNDS, self.rounds);
        (self.attempts / attempts_a_second).min(HOUR).max(rounds * round)
    }
}

/// What is done about a queue that is far past its callers' patience, and drains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Drain {
    /// It is cut short, and the time that it would have taken is worked out from its drift.
    Skipped,
    /// It is waited for, because events are yet to come at fixed times.
    Followed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ending {
    /// Healthy from this many seconds after the disturbance.
    Recovered(f64),
    /// Still down this many seconds after it.
    Down(f64),
    /// A limit came first. This is never a pass.
    Undecided(Limit),
}

/// How much say luck had in an outcome, the least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Luck {
    /// Nothing switched after the cause was gone, and so many requests average out.
    None,
    /// An instance went down or a breaker was open, but the system came straight back.
    Slight,
    /// It took longer, so the order in which such things happened may have decided.
    Decisive,
}

/// What a watch is for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Question {
    /// Whether it comes back. A recovery has to last at least so many seconds.
    ComesBack(f64, Drain),
    /// Whether it comes back within some cycles, however long its instances are kept away.
    ComesBackSoon,
    /// Whether it stays healthy for so many seconds. If it does not, it is of no matter whether that is for good.
    StaysHealthy(f64),
}

/// How one experiment went.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Trial {
    pub ending: Ending,
    pub luck: Luck,
    /// Whether it was in the end as on a normal day. A service can stay stuck and yet fail too few requests to matter.
    pub is_at_rest: bool,
    /// Whether there was a spell in which it was not healthy, however short.
    pub had_trouble: bool,
}

impl Trial {
    pub fn undecided(limit: Limit) -> Self {
        Self { ending: Ending::Undecided(limit), luck: Luck::None, is_at_rest: false, had_trouble: false }
    }
}

/// A trial under way. Times are in seconds on the engine's clock.
pub(super) struct Watched {
    timeline: Timeline,
    start: Ticks,
    /// The rows that are judged begin here: at the start, or after the last queue was cut short.
    judged_from: f64,
    /// The time that those queues would have taken to drain.
    skipped: f64,
    question: Question,
}

impl<'a> Testbed<'a> {
    /// Plays `events`, and watches what follows.
    pub fn trial(&mut self, engine: &mut Engine<'a>, events: &[Event]) -> Trial {
        self.ask(engine, events, None, Question::ComesBack(0.0, Drain::Skipped))
    }

    /// The same with a shorter watch before it is called down. That is no proof, though a recovery is as sure as ever.
    pub fn glance(&mut self, engine: &mut Engine<'a>, events: &[Event]) -> Trial {
        self.ask(engine, events, None, Question::ComesBackSoon)
    }

    /// A trial whose watch begins `after` so many seconds, whether or not the events are over.
    pub fn trial_during(&mut self, engine: &mut Engine<'a>, events: &[Event], after: f64, drain: Drain) -> Trial {
        let from = engine.now().saturating_add(ticks(after));
        self.ask(engine, events, Some(from), Question::ComesBack(0.0, drain))
    }

    /// The watch begins `from` then, or else when the events are over.
    fn ask(&mut self, engine: &mut Engine<'a>, events: &[Event], from: Option<Ticks>, question: Question) -> Trial {
        let mut script = Script::endless(self.model, events);
        let from = from.unwrap_or(script.calm_from()).max(engine.now());
        match self.play(engine, &mut script, from) {
            Ok(()) => self.watch(engine, &mut script, question),
            Err(limit) => Trial::undecided(limit),
        }
    }

    pub(super) fn watch(&mut self, engine: &mut Engine<'a>, script: &mut Script<'_>, question: Question) -> Trial {
        let start = engine.now();
        let mut watched =
            Watched { timeline: Timeline::new(engine), start, judged_from: seconds(start), skipped: 0.0, question };
        let ending = self.watch_until_decided(engine, script, &mut watched);
        let luck = self.luck(watched.timeline.since(seconds(start)), ending);
        let had_trouble = self.standard.last_trouble(watched.timeline.rows()).is_some();
        Trial { ending, luck, is_at_rest: self.is_at_rest(engine, &watched), had_trouble }
    }

    fn luck(&self, rows: &[Row], ending: Ending) -> Luck {
        let seen: Served = rows.iter().flat_map(|row| &row.services).copied().sum();
        let time = if let Ending::Recovered(time) = ending { time } else { f64::INFINITY };
        let has_lost_instances = seen.outages() + seen.ejections() > 0;
        // A breaker that opens as the trouble ends is closed again within a cycle.
        if (has_lost_instances && time >= self.pace.cycle / 2.0) || (seen.trips() > 0 && time >= self.pace.cycle) {
            Luck::Decisive
        } else if has_lost_instances || seen.tripped() > 0 {
            Luck::Slight
        } else {
            Luck::None
        }
    }

    fn watch_until_decided(
        &mut self,
        engine: &mut Engine<'a>,
        script: &mut Script<'_>,
        watched: &mut Watched,
    ) -> Ending {
        let shortest_row = (self.pace.settling / ROWS_TO_SETTLE).min(LARGEST_FIRST_ROW / self.pace.attempts);
        let mut next_judgement = 0.0;
        let serving = |engine: &Engine<'_>| engine.served().map(|seen| seen.serving()).sum::<u64>();
        let mut most_serving = serving(engine);
        let mut grown_at = 0.0;
        loop {
            let length = seconds(engine.now()) - watched.judged_from;
            let row_end = engine.now().saturating_add(ticks(shortest_row.max(ROW_SHARE * length)).max(1));
            let limit = self.play(engine, script, row_end).err();
            watched.timeline.look(engine);
            if serving(engine) > most_serving {
                most_serving = serving(engine);
                grown_at = seconds(engine.now());
            }
            if let Some(limit) = limit {
                return self.ending_at(limit, watched);
            } else if length < next_judgement {
                continue;
            }
            next_judgement = BETWEEN_JUDGEMENTS * length;
            let before_judged = watched.judged_from - seconds(watched.start);
            match self.standard.judge(watched.timeline.rows(), watched.judged_from, self.evidence(engine, watched)) {
                Outcome::Recovered(time) => return Ending::Recovered(before_judged + watched.skipped + time),
                // New instances, those on their way, and the end of work that the trigger slowed are yet to have their effect.
                Outcome::Down if grown_at > watched.judged_from + length / 2.0 => {}
                Outcome::Down if engine.is_scaling_up() || engine.has_work_from(watched.start) => {}
                Outcome::Down
                    if matches!(watched.question, Question::ComesBack(..)) && length < self.time_to_shrink(engine) => {}
                Outcome::Down => return Ending::Down(self.time_down(watched)),
                Outcome::Undecided if matches!(watched.question, Question::ComesBack(_, Drain::Followed)) => {}
                Outcome::Undecided => {
                    if self.skip_drains(engine, watched) {
                        next_judgement = 0.0;
                    }
                }
            }
        }
    }

    /// The seconds in which the autoscalers can send away what they added in the trouble, and that can have its effect.
    /// One that the failure keeps busy will send none away, and is not waited for.
    fn time_to_shrink(&self, engine: &Engine<'_>) -> f64 {
        let of_service = |(service, seen): (usize, Served)| {
            let autoscale = self.model.service(service).autoscale?;
            let has_grown = seen.serving() > self.instances_at_rest(service);
            (has_grown && engine.is_shrinking(service))
                .then(|| autoscale.cool_down.as_secs() + autoscale.round() + self.pace.cycle)
        };
        longest(engine.served().enumerate().filter_map(of_service))
    }

    /// A backlog that is still growing when it outgrows the memory is not about to go. Nothing else is concluded.
    fn ending_at(&self, limit: Limit, watched: &Watched) -> Ending {
        let later = watched.timeline.later_half_since(watched.judged_from);
        let keeps_growing = later.len() > 2 && later.windows(2).all(|pair| pair[1].backlog > pair[0].backlog);
        if limit == Limit::Memory && keeps_growing {
            Ending::Down(self.time_down(watched))
        } else {
            Ending::Undecided(limit)
        }
    }

    /// Up to the last moment at which it was in trouble, so that a replay of that length does not end in a lull.
    fn time_down(&self, watched: &Watched) -> f64 {
        let end = seconds(watched.timeline.end());
        let midway = (watched.judged_from + end) / 2.0;
        let last_trouble = self.standard.last_trouble(watched.timeline.rows()).filter(|&time| time > midway);
        last_trouble.unwrap_or(end) - seconds(watched.start)
    }

    /// A cycle and, while instances come and go, the time for which they are kept away.
    fn round(&self, engine: &Engine<'_>, watched: &Watched) -> f64 {
        let later = watched.timeline.later_half_since(watched.judged_from);
        let has_ejections = later.iter().flat_map(|row| &row.services).any(|seen| seen.ejections() > 0);
        let is_cycling =
            self.standard.has_outages(later) || has_ejections || engine.has_ejected() || !engine.is_settled();
        if is_cycling { self.pace.cycle + engine.longest_absence() } else { self.pace.cycle }
    }

    /// How long the system has to be healthy, or down, before the judge may say so.
    fn evidence(&self, engine: &Engine<'_>, watched: &Watched) -> Evidence {
        let round = self.round(engine, watched);
        let (least, round_if_down) = match watched.question {
            Question::ComesBack(least, _) => (least, round),
            Question::ComesBackSoon => (0.0, self.pace.cycle),
            Question::StaysHealthy(least) => (least, self.pace.cycle),
        };
        let attempts_a_second = engine.effort() as f64 / seconds(engine.now());
        Evidence {
            healthy: self.calm_needed(engine, watched, round).max(least),
            steadily_down: STEADILY_DOWN.time(round_if_down, attempts_a_second),
            fitfully_down: FITFULLY_DOWN.time(round_if_down, attempts_a_second).max(least),
        }
    }

    /// The seconds for which a recovery has to last.
    fn calm_needed(&self, engine: &Engine<'_>, watched: &Watched, round: f64) -> f64 {
        let rows = watched.timeline.since(watched.judged_from);
        let has_reacted =
            |row: &Row| row.services.iter().any(|seen| seen.tripped() + seen.probes_failed() + seen.redelivered() > 0);
        match self.is_at_rest(engine, watched) {
            true if rows.iter().any(has_reacted) => (CALM * self.pace.settling).max(self.pace.cycle),
            true => CALM * self.pace.settling,
            false => CALM * round,
        }
    }

    /// Whether every instance is up and warm, and every queue has lately been short.
    fn is_at_rest(&self, engine: &Engine<'_>, watched: &Watched) -> bool {
        let lately = watched.timeline.since(seconds(engine.now()) - CALM * self.pace.settling);
        let has_been_short = |service: usize| {
            let workers = self.model.service(service).all_workers();
            lately.iter().any(|row| row.services[service].queued() as f64 <= workers / 2.0)
        };
        let in_service: f64 = self.model.parts().services.values().map(|spec| spec.all_workers()).sum();
        let usually_in_flight: f64 =
            self.idle.services.iter().map(|seen| self.scale * seen.attempts * seen.response).sum();
        let has_little_in_flight =
            lately.iter().any(|row| (row.backlog as f64) <= 2.0 * usually_in_flight + in_service);
        let is_quiet =
            lately.iter().flat_map(|row| &row.services).all(|seen| seen.probes_failed() + seen.outages() == 0);
        engine.is_settled() && is_quiet && has_little_in_flight && (0..self.idle.services.len()).all(has_been_short)
    }

    /// Cuts short each queue that is far past its callers' patience and has been draining for two rounds, and says whether
    /// there was one. What is left of it is still past that patience, so this by itself ends no failure.
    fn skip_drains(&mut self, engine: &mut Engine<'a>, watched: &mut Watched) -> bool {
        let later = watched.timeline.later_half_since(watched.judged_from);
        let (Some(first), Some(last)) = (later.first(), later.last()) else { return false };
        let length = last.end - first.start;
        // A backlog that only moves to another queue is not leaving, and one that harms nobody holds nothing up.
        if length < 2.0 * self.round(engine, watched)
            || (0..self.patience.len()).any(|service| is_filling(later, service))
            || matches!(self.standard.health(watched.timeline.rows(), watched.judged_from), Health::HealthyAfter(_))
        {
            return false;
        }
        let mut times = Vec::new();
        for service in (0..self.patience.len()).filter(|&service| self.patience[service] > 0.0) {
            let completed: u64 = later.iter().map(|row| row.services[service].completed()).sum();
            let kept = KEPT_DEPTH * self.patience[service] * completed as f64 / length;
            let queued = last.services[service].queued() as f64;
            if let Some(rate) = drain_rate(later, service).filter(|_| queued > 2.0 * kept && completed > 0) {
                engine.shorten_queues(service, 1.0 - kept / queued);
                times.push((queued - kept) / rate);
            }
        }
        if times.is_empty() {
            return false;
        }
        // What was taken out fails now, in a row of its own that is not judged.
        let _ = self.play(engine, &mut Script::endless(self.model, &[]), engine.now() + 1);
        watched.timeline.look(engine);
        watched.judged_from = seconds(engine.now());
        watched.skipped += longest(times.into_iter());
        true
    }
}
