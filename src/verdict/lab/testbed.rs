//! One model at one load in the simulator, with a budget of attempts.

use super::pace::{self, Pace};
use crate::{
    engines::{
        fixed_point::nominal,
        sim::{
            Engine, Limit, Rules, Script,
            clock::{Ticks, ticks},
            judge::Standard,
        },
        survey::Snapshot,
    },
    model::{Event, Model},
};

/// A clone has a budget of its own, so that one costly trial does not starve the next.
#[derive(Clone)]
pub(crate) struct Testbed<'a> {
    pub model: &'a Model,
    pub rules: &'a Rules,
    /// The factor on the model's load.
    pub scale: f64,
    pub pace: Pace,
    /// The attempts that may still be simulated. It is in work and not in time, so a result is the same on any machine.
    pub budget: u64,
    pub standard: Standard,
    /// The nominal state at the model's own load.
    pub(super) idle: Snapshot,
    /// By service, in seconds: see [`pace::patience`].
    pub(super) patience: Vec<f64>,
}

impl<'a> Testbed<'a> {
    pub fn new(model: &'a Model, rules: &'a Rules, scale: f64, budget: u64) -> Self {
        let idle = nominal(model);
        let pace = Pace::new(model, &idle, scale);
        let patience = pace::patience(model, &idle);
        Self { model, rules, scale, pace, budget, standard: Standard::of(model), idle, patience }
    }

    /// A service's utilisation with no retries, and the fewest instances.
    pub fn used(&self, service: usize) -> f64 {
        self.idle.services[service].offered() * self.scale
    }

    /// A service's attempts a second with no retries.
    pub(super) fn rate(&self, service: usize) -> f64 {
        self.idle.services[service].attempts * self.scale
    }

    /// The instances that a service's autoscaler adds at this load, once it has come to rest.
    pub fn added_instances(&self, service: usize) -> u64 {
        let spec = self.model.service(service);
        let Some(autoscale) = spec.autoscale else { return 0 };
        let fewest = spec.instances.as_f64();
        let load = match autoscale.cpu_request {
            Some(request) => self.idle.services[service].cores * self.scale / request.get(),
            None => self.rate(service) * self.idle.services[service].hold / spec.workers.as_f64(),
        };
        let is_tolerated = load <= fewest * autoscale.target.get() * (1.0 + autoscale.tolerance.get());
        let wanted = (load / autoscale.target.get()).ceil().min(autoscale.max.as_f64());
        if is_tolerated { 0 } else { (wanted - fewest).max(0.0) as u64 }
    }

    pub(super) fn instances_at_rest(&self, service: usize) -> u64 {
        self.model.service(service).instances.get() + self.added_instances(service)
    }

    /// An empty system at time zero, as a scenario starts with.
    pub fn empty(&self, seed: u64) -> Engine<'a> {
        let mut engine = Engine::new(self.rules, seed);
        if self.scale != 1.0 {
            engine.set_scale(self.scale);
        }
        engine
    }

    /// The same, with the instances that the autoscalers have at this load, which is not reached in an instant.
    pub(super) fn at_rest(&self, seed: u64) -> Engine<'a> {
        let mut engine = self.empty(seed);
        for service in 0..self.idle.services.len() {
            engine.scale_up(service, self.added_instances(service));
        }
        engine
    }

    /// The system on a normal day, when triggers start.
    pub fn warmed(&mut self, seed: u64) -> Result<Engine<'a>, Limit> {
        let mut engine = self.at_rest(seed);
        self.advance(&mut engine, &[], self.pace.warm_up())?;
        Ok(engine)
    }

    /// Plays `events` for `time` seconds more.
    pub fn advance(&mut self, engine: &mut Engine<'a>, events: &[Event], time: f64) -> Result<(), Limit> {
        self.play(engine, &mut Script::endless(self.model, events), engine.now().saturating_add(ticks(time)))
    }

    pub(super) fn play(&mut self, engine: &mut Engine<'a>, script: &mut Script<'_>, end: Ticks) -> Result<(), Limit> {
        /// Even a look at an idle system costs this many attempts, or one that nothing reaches would be watched for ever.
        const LOOK: u64 = 20;
        self.budget = self.budget.checked_sub(LOOK).ok_or(Limit::Attempts)?;
        let before = engine.effort();
        let result = script.play(engine, end, before.saturating_add(self.budget));
        self.budget = self.budget.saturating_sub(engine.effort() - before);
        result
    }
}
