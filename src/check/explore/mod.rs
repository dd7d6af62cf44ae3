//! A survey made in the simulator, for a model that the solver cannot judge.
//!
//! It uses another seed than the witness, so that a verdict stands only if two separate searches reach it.

mod observe;

use observe::observe;

use super::suspects;
use crate::{
    Count, Model, Rounded,
    fixed_point::{EquilibriumKind, Snapshot, Survey, Threshold, nominal},
    lab::{Harm, Outcome, Proof, Rig, Trigger},
    model::Load,
    sim::{Engine, Limit, Rules},
};

const SEED: u64 = 1;
/// The search for a threshold gives up at this many times the load that would fill the busiest service.
const FAR_BEYOND: f64 = 30.0;

pub(super) struct Explorer<'a> {
    model: &'a Model,
    rules: &'a Rules,
    survey: Survey,
    /// The scale at which the busiest service would be fully used with no retries.
    full: f64,
    budget: u64,
    /// The kind of trigger that was last fatal, which is the likeliest to be so again.
    deadliest: usize,
    /// The system when it is down at its own load.
    collapsed: Option<Engine<'a>>,
}

impl<'a> Explorer<'a> {
    pub fn new(model: &'a Model, rules: &'a Rules, budget: u64) -> Self {
        let survey = nominal(model);
        let full = survey.idle.services.iter().map(|service| service.offered()).fold(1e-6, f64::max).recip();
        Self { model, rules, survey, full, budget, deadliest: 0, collapsed: None }
    }

    pub fn resting_states(mut self) -> Survey {
        self.decide();
        self.survey
    }

    pub fn survey(mut self) -> Survey {
        let budget = self.budget;
        self.decide();
        let Survey { idle, doubts, .. } = &self.survey;
        if doubts.is_empty() && idle.healthy && idle.requests > 0.0 {
            self.budget = budget / 3;
            let tip = self.edge(
                "tip",
                1.0,
                self.survey.has(EquilibriumKind::Stable),
                FAR_BEYOND * self.full,
                Self::is_healthy_at,
            );
            self.budget += budget * 2 / 3;
            let (start, is_stable) = (tip.min(1.0), self.survey.worst().is_none());
            let exit = match self.is_cured_by(0.02) {
                Ok(false) => 0.0,
                _ => self.edge("exit", start, is_stable, tip.min(FAR_BEYOND * self.full), Self::recovers_at).min(tip),
            };
            let exit = if start < 1.0 && exit > start / 1.04 { tip } else { exit };
            [self.survey.tip, self.survey.exit] = [tip, exit].map(|scale| self.threshold(scale));
        }
        self.survey
    }

    fn decide(&mut self) {
        let budget = Count::new(self.budget);
        if self.survey.idle.requests == 0.0 {
            self.survey.equilibria.push((EquilibriumKind::Stable, self.survey.idle.clone()));
        } else if let Err(limit) = self.find_states() {
            let advice = if limit == Limit::Attempts {
                format!(" ({budget}); --witness-attempts raises it")
            } else {
                String::new()
            };
            self.survey.doubts.push(format!("only the simulator can judge this model, and it reached {limit}{advice}"));
        }
    }

    fn find_states(&mut self) -> Result<(), Limit> {
        let state;
        (state, self.collapsed) = self.long_term_state(1.0)?;
        if state.healthy && self.collapsed.is_none() {
            self.collapsed = self.tipped(1.0)?;
        }
        let is_healthy = state.healthy;
        let kind = if is_healthy { EquilibriumKind::Stable } else { EquilibriumKind::Collapsed };
        self.survey.equilibria.push((kind, state));
        if !is_healthy {
            let (seen, _) = self.long_term_state(self.idle_scale())?;
            self.survey.idle.healthy &= seen.healthy;
            self.survey
                .idle
                .clients
                .iter_mut()
                .zip(seen.clients)
                .for_each(|(idle, seen)| idle.success = idle.success.min(seen.success));
        } else if let Some(collapsed) = self.collapsed.clone() {
            let state = self.with_rig(1.0, |rig| observe(rig, collapsed, false))?;
            self.survey.equilibria.push((EquilibriumKind::Metastable, state));
        }
        Ok(())
    }

    fn with_rig<T>(&mut self, scale: f64, work: impl FnOnce(&mut Rig<'a>) -> Result<T, Limit>) -> Result<T, Limit> {
        let mut rig = Rig::new(self.model, self.rules, self.survey.idle.requests * scale, self.budget);
        if rig.least_cost(&self.rates_at(scale)) > 2.0 * self.budget as f64 {
            return Err(Limit::Attempts);
        }
        let result = work(&mut rig);
        self.budget = rig.budget;
        result
    }

    /// A factor on the load at which no service is busy, and no schedule sends more than a few at once.
    fn idle_scale(&self) -> f64 {
        let batches = self.model.parts().clients.values().filter_map(|client| match client.load {
            Load::Periodic { count, .. } => Some(20.0 / count.as_f64()),
            _ => None,
        });
        batches.fold((0.02 * self.full).min(0.05), f64::min)
    }

    fn rates_at(&self, scale: f64) -> Vec<f64> {
        self.survey.idle.clients.iter().map(|client| client.requests * scale).collect()
    }

    fn occasional_harm(&mut self, scale: f64) -> Result<Option<Harm<'a>>, Limit> {
        let rates = self.rates_at(scale);
        self.with_rig(scale, |rig| rig.occasional_harm(SEED, &rates, scale))
    }

    /// As [`Self::state_at`], once the occasional clients have come too; and the system, if they leave it down.
    fn long_term_state(&mut self, scale: f64) -> Result<(Snapshot, Option<Engine<'a>>), Limit> {
        let mut state = self.state_at(scale)?;
        match state.healthy.then(|| self.occasional_harm(scale)).transpose()?.flatten() {
            Some(Harm::Tips(collapsed)) => return Ok((state, Some(*collapsed))),
            Some(Harm::Fails(client, success)) => state.let_down(client, success),
            None => {}
        }
        Ok((state, None))
    }

    /// The system after a long time with no trigger.
    pub fn state_at(&mut self, scale: f64) -> Result<Snapshot, Limit> {
        self.with_rig(scale, |rig| {
            let mut engine = rig.warmed(SEED, scale)?;
            // One bad stretch may be chance, and pass.
            let is_healthy = rig.stays_healthy(&mut engine)? || rig.stays_healthy(&mut engine)?;
            observe(rig, engine, is_healthy)
        })
    }

    fn is_healthy_at(&mut self, scale: f64) -> Result<bool, Limit> {
        match self.with_rig(scale, |rig| rig.warmed(SEED, scale).and_then(|mut engine| rig.stays_healthy(&mut engine)))
        {
            Err(Limit::Memory) => Ok(false),
            Ok(true) => Ok(!matches!(self.occasional_harm(scale)?, Some(Harm::Fails(..)))),
            result => result,
        }
    }

    fn recovers_at(&mut self, scale: f64) -> Result<bool, Limit> {
        Ok(self.is_cured_by(scale)? && self.tipped(scale)?.is_none() && self.occasional_harm(scale)?.is_none())
    }

    /// Calls that retry for ever are not shed with the new ones, and can keep it down at a load that could not tip it.
    fn is_cured_by(&mut self, scale: f64) -> Result<bool, Limit> {
        let Some(mut engine) = self.collapsed.clone() else { return Ok(true) };
        engine.set_scale(scale);
        self.with_rig(1.0, |rig| Ok(matches!(rig.trial(&mut engine, &[], Proof::Usual)?, Outcome::Recovered(_))))
    }

    /// The system after the first trigger that leaves it down, if any does.
    fn tipped(&mut self, scale: f64) -> Result<Option<Engine<'a>>, Limit> {
        let mut services = suspects(self.model, &self.survey);
        services.iter_mut().for_each(|(_, used)| *used *= scale);
        let (tip, first) = (self.full / scale, self.deadliest);
        let found = self.with_rig(scale, |rig| {
            let warm = rig.warmed(SEED, scale)?;
            let mut triggers: Vec<(usize, Trigger)> = rig.triggers(&services, tip).into_iter().enumerate().collect();
            triggers.sort_by_key(|&(index, _)| index != first);
            for (index, trigger) in triggers {
                let mut engine = warm.clone();
                if let Outcome::Down(_) =
                    rig.trial(&mut engine, &trigger.events(rig.model, rig.warm_up()), Proof::Usual)?
                {
                    return Ok(Some((index, engine)));
                }
            }
            Ok(None)
        })?;
        self.deadliest = found.as_ref().map_or(first, |(index, _)| *index);
        Ok(found.map(|(_, engine)| engine))
    }

    /// The highest scale at which `holds` was seen to, given whether it does at `start`. Infinite if it does at `top`.
    fn edge(
        &mut self,
        name: &str,
        start: f64,
        holds_there: bool,
        top: f64,
        holds: fn(&mut Self, f64) -> Result<bool, Limit>,
    ) -> f64 {
        let (mut good, mut bad) = if holds_there { (start, f64::INFINITY) } else { (0.0, start) };
        while bad > 1.03 * good && good < top && bad > start / 1000.0 {
            let scale = match (good > 0.0, bad.is_finite()) {
                (true, true) => (good * bad).sqrt(),
                (true, false) => (2.0 * good).min(top),
                (false, _) => bad / 2.0,
            };
            match holds(self, scale) {
                Ok(true) => good = scale,
                Ok(false) => bad = scale,
                Err(limit) => {
                    let most = if bad.is_finite() {
                        format!("up to {} times this load", Rounded::new(bad))
                    } else {
                        "higher".to_owned()
                    };
                    self.survey
                        .remarks
                        .push(format!("the {name} load may be {most}, because its search reached {limit}"));
                    return good;
                }
            }
        }
        if good >= top { f64::INFINITY } else { good }
    }

    fn threshold(&self, scale: f64) -> Option<Threshold> {
        let normal: &Snapshot = self.survey.normal();
        let failing = self.survey.worst().unwrap_or(normal).clone();
        scale.is_finite().then_some(Threshold { scale, load: scale * self.survey.idle.requests, failing })
    }
}
