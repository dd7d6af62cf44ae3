//! A system's thresholds by long simulation of the whole model, with every trigger at every service.
//!
//! It shares only the simulator with `check`: no bounds, slices, triggers or judge of its. Times are fixed, and suit
//! the random systems, whose timeouts and cycles take seconds.

use crate::{
    Factor, Model, Probability, Seconds,
    base::bisection::Bracket,
    engines::sim::{Engine, Limit, Rules, Script, clock::ticks},
    model::{Event, Load},
};

/// In seconds. The warm-up lets autoscalers come to rest, and a system that is down for good still is after the watch.
const WARM_UP: f64 = 100.0;
const WINDOW: f64 = 30.0;
const WATCH: f64 = 300.0;
const LONGEST_WATCH: f64 = 1800.0;
pub(super) const HIGHEST: f64 = 20.0;

struct Run<'a> {
    model: &'a Model,
    engine: Engine<'a>,
}

/// The exit and the tip scale, to about 2%.
pub(super) fn thresholds(model: &Model) -> [f64; 2] {
    let tip = edge(HIGHEST, 1.0, |scale| {
        let scaled = model.scaled(scale);
        let rules = Rules::new(&scaled);
        let holds = |seed| {
            Run::warm(&scaled, &rules, seed).is_ok_and(|mut run| run.is_healthy_for(&[], 4.0 * WINDOW) == Ok(true))
        };
        // The best of three, since one run can be lucky, or meet a rare trip of a breaker.
        let first = holds(7);
        if first == holds(8) { first } else { holds(9) }
    });
    let mut triggers = triggers(model, tip);
    let exit = edge(tip, tip / 1.03, |scale| {
        let scaled = model.scaled(scale);
        let rules = Rules::new(&scaled);
        let Ok(warm) = Run::warm(&scaled, &rules, 7) else { return false };
        let fatal = triggers.iter().position(|trigger| {
            Run { model: &scaled, engine: warm.engine.clone() }.recovers(&trigger(scale)) != Ok(true)
        });
        fatal.inspect(|&fatal| triggers.swap(0, fatal)).is_none()
    });
    [exit, tip]
}

/// The scale up to which `holds` does. Zero if that is under a fiftieth.
fn edge(highest: f64, start: f64, holds: impl FnMut(f64) -> bool) -> f64 {
    let next = |left @ Bracket { good, bad }| {
        let scale = match (good > 0.0, bad.is_finite()) {
            (true, true) => left.geometric_middle(),
            (true, false) => (1.5 * good).min(highest),
            (false, true) => bad / 1.5,
            (false, false) => start,
        };
        (bad > 1.04 * good && good < highest / 1.04 && scale > 0.02).then_some(scale)
    };
    let Bracket { good, bad } = Bracket { good: 0.0, bad: f64::INFINITY }.bisect(next, holds);
    (good * bad.min(highest)).sqrt()
}

type Trigger = Box<dyn Fn(f64) -> Vec<Event>>;

/// Each gives its events at a scale of the load.
fn triggers(model: &Model, tip: f64) -> Vec<Trigger> {
    let (time, by) = (Seconds::computed, Factor::computed);
    let at = time(WARM_UP);
    let is_endless = model.graph().sites.iter().any(|site| model.call(site).has_unlimited_attempts());
    let mut all = Vec::new();
    for (index, name) in model.service_names().enumerate() {
        all.push(vec![Event::slow(name, by(10.0), at, time(20.0))]);
        all.push(vec![Event::pause(name, at, time(if is_endless { 200.0 } else { 10.0 }))]);
        all.push(vec![Event::errors(name, Probability::computed(1.0), at, time(10.0))]);
        all.push(vec![Event::restart(name, at)]);
        if model.calls_to(index).any(|call| call.cache.is_some()) {
            all.push(vec![Event::flush(name, at), Event::pause(name, at, time(3.0))]);
        }
        if model.calls_to(index).any(|call| call.asks_status()) {
            all.push(vec![Event::lose_answers(name, Probability::computed(1.0), at, time(20.0))]);
        }
        all.extend(model.service(index).consumer.map(|_| vec![Event::poison(name, at)]));
    }
    let spike = move |scale: f64| vec![Event::load(by(2.0 * tip / scale), at, time(20.0))];
    let ease_down = move |scale: f64| {
        let step = |step: f64| {
            Event::load(by((1.5 * tip / scale).powf(1.0 - step / 6.0)), time(WARM_UP + 10.0 * step), time(10.0))
        };
        (0..6).map(f64::from).map(step).collect()
    };
    let fixed = all.into_iter().map(|events| Box::new(move |_| events.clone()) as Trigger);
    [Box::new(spike) as Trigger, Box::new(ease_down)].into_iter().chain(fixed).collect()
}

impl<'a> Run<'a> {
    fn warm(model: &'a Model, rules: &'a Rules, seed: u64) -> Result<Self, Limit> {
        let mut run = Self { model, engine: Engine::new(rules, seed) };
        run.is_healthy_for(&[], WARM_UP).map(|_| run)
    }

    fn is_healthy_for(&mut self, events: &[Event], time: f64) -> Result<bool, Limit> {
        let engine = &mut self.engine;
        let (clients, services): (Vec<_>, Vec<_>) = (engine.requests().collect(), engine.served().collect());
        let (backlog, effort) = (engine.backlog() as f64, engine.effort());
        Script::endless(self.model, events).play(engine, engine.now() + ticks(time), effort + 100_000_000)?;
        let seen = engine.requests().zip(clients).map(|(now, then)| now.since(then));
        let is_served = seen.zip(self.model.parts().clients.values()).all(|(seen, client)| {
            let is_frozen = seen.ended() == 0 && matches!(client.load, Load::Users { .. });
            seen.excess_failures(client.healthy.get()) <= 0.0 && 2 * seen.ended() >= seen.requests() && !is_frozen
        });
        let grows = engine.backlog() as f64 - backlog > 2.0 * ((engine.effort() - effort) as f64).sqrt();
        Ok(is_served && !grows && !engine.served().zip(services).any(|(now, then)| now.since(then).is_tripping()))
    }

    fn recovers(mut self, events: &[Event]) -> Result<bool, Limit> {
        let over = events.iter().map(|event| event.over_in(self.model)).fold(0.0, f64::max);
        self.is_healthy_for(events, over - WARM_UP + 5.0)?;
        let mut backlogs = Vec::new();
        while !self.is_healthy_for(&[], WINDOW)? {
            backlogs.push(self.engine.backlog() as f64);
            let (watched, [earlier, later]) =
                (backlogs.len() as f64 * WINDOW, [2, 1].map(|part| backlogs[(backlogs.len() - 1) / part]));
            let runs_away = watched >= 4.0 * WINDOW && later > 1e5 && later > earlier;
            if runs_away || watched >= LONGEST_WATCH || (watched >= WATCH && later > 0.9 * earlier) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
