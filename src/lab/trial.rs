//! One experiment: disturb a running system, and watch until it is plain whether it comes back.
//!
//! No finite run proves "for good". A system counts as down if it is still unhealthy long after everything in it has
//! been replaced, and its backlog is not shrinking. One that drains, however slowly, is watched on.

use super::{
    Trigger,
    pace::{self, tidy},
    trigger::repertoire,
};
use crate::{
    fixed_point::visits,
    model::{Event, Model},
    sim::{
        Engine, Limit, Requests, Rules, Script, Served,
        clock::{seconds, ticks},
    },
};

/// For how many of its memories a system must stay down before it is believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Proof {
    /// Enough to steer a search by.
    Hint = 4,
    Usual = 16,
    /// Enough to overrule a solver that says stable.
    Strong = 64,
}

/// Looks at the system in one memory.
const LOOKS: usize = 4;
/// The requests in one memory, at least, so that a ratio over it means something.
const REQUESTS_PER_MEMORY: f64 = 150.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Outcome {
    /// Healthy from this many seconds after the disturbance.
    Recovered(f64),
    /// Still down this many seconds after it.
    Down(f64),
}

/// Runs trials on one model, out of one budget of attempts.
#[derive(Clone)]
pub(crate) struct Rig<'a> {
    pub model: &'a Model,
    pub rules: &'a Rules,
    /// In seconds.
    pub memory: f64,
    pub budget: u64,
    rate: f64,
}

/// The counts so far, and what was in flight.
struct Look {
    clients: Vec<Requests>,
    services: Vec<Served>,
    backlog: f64,
    effort: u64,
}

impl<'a> Rig<'a> {
    /// `rate` is the clients' requests a second.
    pub fn new(model: &'a Model, rules: &'a Rules, rate: f64, budget: u64) -> Self {
        Self {
            model,
            rules,
            rate,
            memory: tidy(pace::memory(model, rate, f64::INFINITY).max(REQUESTS_PER_MEMORY / rate).min(1e7)),
            budget,
        }
    }

    /// For a system that is too slow to follow within the budget: the same rig at the pace of its quicker parts, which
    /// can collapse by themselves. `None` if even those are too slow.
    pub fn hurried(&self, rates: &[f64]) -> Option<Self> {
        const TRIALS: f64 = 16.0;
        let affordable = self.memory * self.budget as f64 / (TRIALS * self.least_cost(rates));
        let memory = pace::memory(self.model, rates.iter().sum(), affordable)
            .max(REQUESTS_PER_MEMORY / rates.iter().sum::<f64>());
        (memory > 1e-6 && memory <= 2.0 * affordable).then(|| Self { memory: tidy(memory), ..self.clone() })
    }

    /// Every kind of trigger. `tip` is the factor on the load that is too much, which a spike passes if it can afford to.
    pub fn triggers(&self, suspects: &[(usize, f64)], tip: f64) -> Vec<Trigger> {
        const SPIKE_REQUESTS: f64 = 60_000.0;
        let most = (SPIKE_REQUESTS / (self.rate * self.memory)).clamp(4.0, 1000.0);
        repertoire(self.model, suspects, tip.clamp(1.0, most), self.memory)
    }

    /// When triggers start.
    pub fn warm_up(&self) -> f64 {
        2.0 * self.memory
    }

    /// How long a trial that ends in [`Outcome::Down`] usually watches.
    pub fn watch_time(&self) -> f64 {
        f64::from(Proof::Usual as u8) * self.memory
    }

    /// The attempts of a trial with no retries, for clients at these rates.
    pub fn least_cost(&self, rates: &[f64]) -> f64 {
        visits(self.model, rates).iter().sum::<f64>() * (self.warm_up() + self.watch_time())
    }

    /// The system under `scale` times its load, when triggers start.
    pub fn warmed(&mut self, seed: u64, scale: f64) -> Result<Engine<'a>, Limit> {
        let mut engine = Engine::new(self.rules, seed);
        if scale != 1.0 {
            engine.set_scale(scale);
        }
        self.advance(&mut engine, &[], self.warm_up())?;
        Ok(engine)
    }

    /// Plays `events` and watches what follows.
    pub fn trial(&mut self, engine: &mut Engine<'a>, events: &[Event], proof: Proof) -> Result<Outcome, Limit> {
        let calm_from = Script::endless(self.model, events).calm_from();
        self.trial_during(engine, events, seconds(calm_from.saturating_sub(engine.now())), proof)
    }

    /// The same, but the watch begins `after` so many seconds, whether or not the events are over.
    pub fn trial_during(
        &mut self,
        engine: &mut Engine<'a>,
        events: &[Event],
        after: f64,
        proof: Proof,
    ) -> Result<Outcome, Limit> {
        let (mut script, start) = (Script::endless(self.model, events), engine.now().saturating_add(ticks(after)));
        self.play(engine, &mut script, start)?;
        let mut looks = vec![Look::at(engine)];
        let least_down = proof as usize * LOOKS;
        loop {
            let next = start.saturating_add(ticks(self.memory / LOOKS as f64 * looks.len() as f64));
            // Even a look at an idle system costs something, or one that nothing ever reaches would be watched for ever.
            self.budget = self.budget.checked_sub(20).ok_or(Limit::Attempts)?;
            if let Err(limit) = self.play(engine, &mut script, next) {
                // A backlog that is still growing when the limit comes is not about to go.
                let runs_away = looks.len() > Proof::Hint as usize * LOOKS && Look::keeps_growing(&looks);
                return if runs_away {
                    Ok(Outcome::Down(self.memory * ((looks.len() - 1) / LOOKS) as f64))
                } else {
                    Err(limit)
                };
            }
            looks.push(Look::at(engine));
            let elapsed = |looks: usize| seconds(ticks(self.memory / LOOKS as f64 * looks as f64));
            if let Some(from) = self.calm_from(&looks) {
                return Ok(Outcome::Recovered(elapsed(from)));
            } else if looks.len() > least_down && looks.len() % LOOKS == 1 && self.is_down(&looks) {
                return Ok(Outcome::Down(seconds(next - start)));
            }
        }
    }

    /// Watches an undisturbed system for as long as a trial does, and says whether it ends up healthy.
    pub fn stays_healthy(&mut self, engine: &mut Engine<'a>) -> Result<bool, Limit> {
        let mut looks = vec![Look::at(engine)];
        for _ in 0..2 {
            self.advance(engine, &[], self.watch_time() / 2.0)?;
            looks.push(Look::at(engine));
        }
        Ok(self.is_healthy(&looks[1], &looks[2]) && !Look::keeps_growing(&looks))
    }

    /// Plays `events` for `time` seconds more.
    pub fn advance(&mut self, engine: &mut Engine<'a>, events: &[Event], time: f64) -> Result<(), Limit> {
        self.play(engine, &mut Script::endless(self.model, events), engine.now().saturating_add(ticks(time)))
    }

    fn play(&mut self, engine: &mut Engine<'a>, script: &mut Script<'_>, end: u64) -> Result<(), Limit> {
        let before = engine.effort();
        let result = script.play(engine, end, before.saturating_add(self.budget));
        self.budget = self.budget.saturating_sub(engine.effort() - before);
        result
    }

    fn is_healthy(&self, from: &Look, to: &Look) -> bool {
        let seen = to.clients.iter().zip(&from.clients).map(|(now, then)| now.since(*then));
        let (then, now): (Requests, Requests) = (from.clients.iter().copied().sum(), to.clients.iter().copied().sum());
        let is_stuck = then.in_flight() > 0 && now.ended() == then.ended();
        !is_stuck
            && !to.services.iter().zip(&from.services).any(|(now, then)| now.since(*then).is_tripping())
            && seen
                .zip(self.model.parts().clients.values())
                .all(|(seen, client)| seen.excess_failures(client.healthy.get()) <= 0.0)
    }

    /// If the last three memories have been healthy with no backlog building up, the look since which it has been so.
    fn calm_from(&self, looks: &[Look]) -> Option<usize> {
        let recent = &looks[looks.len().checked_sub(3 * LOOKS + 1)?..];
        let each_is_healthy =
            (0..3).all(|memory| self.is_healthy(&recent[memory * LOOKS], &recent[(memory + 1) * LOOKS]));
        let (first, last) = (&recent[0], &recent[3 * LOOKS]);
        let lowest = recent.iter().map(|look| look.backlog).fold(f64::INFINITY, f64::min);
        // A queue that nobody times out in can grow with every request succeeding.
        let builds_up = first.grew_to(last) || (last.backlog > 1.5 * lowest + 20.0 && last.backlog > first.backlog);
        let trouble = || {
            (1..looks.len())
                .rfind(|&look| !self.is_healthy(&looks[look - 1], &looks[look]) && look + 3 * LOOKS <= looks.len() + 1)
        };
        (each_is_healthy && !builds_up).then(|| trouble().unwrap_or(0))
    }

    fn is_down(&self, looks: &[Look]) -> bool {
        let (half, three_quarters, end) = (looks.len() / 2, looks.len() * 3 / 4, looks.len() - 1);
        let mean = |looks: &[Look]| looks.iter().map(|look| look.backlog).sum::<f64>() / looks.len() as f64;
        let (earlier, later) = (mean(&looks[half..three_quarters]), mean(&looks[three_quarters..]));
        let shrinks =
            earlier - later > (0.01 * earlier + 1.0).min(looks[three_quarters].chance_until(&looks[end]) / 2.0);
        let quarters = [(half, three_quarters), (three_quarters, end)];
        let fails = quarters.iter().all(|&(from, to)| !self.is_healthy(&looks[from], &looks[to]));
        (fails && !shrinks) || Look::keeps_growing(looks)
    }
}

impl Look {
    fn at(engine: &Engine<'_>) -> Self {
        Self {
            clients: engine.requests().collect(),
            services: engine.served().collect(),
            backlog: engine.backlog() as f64,
            effort: engine.effort(),
        }
    }

    /// How far chance alone moves the backlog between two looks: a random walk with a step for each attempt.
    fn chance_until(&self, later: &Self) -> f64 {
        2.0 * ((later.effort - self.effort) as f64).sqrt() + 10.0
    }

    fn grew_to(&self, later: &Self) -> bool {
        later.backlog - self.backlog > self.chance_until(later)
    }

    /// Whether the backlog has grown in both halves of the time.
    fn keeps_growing(looks: &[Self]) -> bool {
        let (half, end) = (looks.len() / 2, looks.len() - 1);
        looks[0].grew_to(&looks[half]) && looks[half].grew_to(&looks[end])
    }
}
