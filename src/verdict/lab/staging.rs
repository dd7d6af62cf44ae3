//! How a system is brought into each worst state. That is always by the events of a scenario, so every state that is
//! searched can really be reached, and the trigger that finds a collapse serves for its witness.

use super::{
    Start, Testbed, Trigger,
    pace::{call_lives, longest, tidy},
    worst_states::named_at,
};
use crate::{
    base::units::{Count, Factor, Probability, Seconds},
    model::{Depth, Event, Load, Service, WorstState, site_rates},
};

/// In seconds.
pub(crate) const BAD_MINUTE: f64 = 60.0;
/// How much slower a service is made. If that leaves it under twice its capacity, it is the next that does not.
const SLOWER: [f64; 3] = [10.0, 30.0, 100.0];
/// A strained service gets this many times its capacity.
const STRAIN: f64 = 1.3;
/// A surge is to twice the capacity of the busiest service, but within these factors on the load.
const SURGE: [f64; 2] = [2.0, 10.0];
/// The share of the usual load in a quiet spell.
const QUIET: f64 = 0.01;
/// Every depth and pile is made this many times what arithmetic says will do.
const TO_SPARE: f64 = 2.0;
/// Of geometric bursts, one in 150 is this many times the mean.
const LARGE_BURST: f64 = 5.0;
/// Instances are put out of step in at most so many groups. A pod in a crash loop is up for about an eighth of the time,
/// so that no two of these groups are up together.
const MOST_GROUPS: u64 = 8;
/// The most requests that are sent at once to gather one kind.
const LARGEST_BURST: f64 = 1e5;

/// A trigger of over twice this many attempts is made thriftier, so that it takes about these.
const COSTLIEST_HOLD: f64 = 60_000.0;

const NOW: Seconds = Seconds::ZERO;

impl Testbed<'_> {
    /// What brings this system into a state. `None` if at this load it is no other than a normal day.
    pub fn trigger(&self, start: &Start) -> Option<Trigger> {
        let index = |name: &str| self.model.parts().services.get_index_of(name);
        match start {
            Start::At(service, state) => self.trigger_at(index(service)?, *state),
            Start::OneKind { service, client, each, is_paused } => {
                self.gathering(index(service)?, client, *each, *is_paused)
            }
            Start::Hoarded { service, pool } => self.hoarding(index(service)?, index(pool)?),
            Start::BadMinute(service) => Some(Trigger::new([slower(service, SLOWER[0])], BAD_MINUTE)),
            Start::AllFull(services) => {
                let each = services.iter().filter_map(|name| self.trigger_at(index(name)?, WorstState::FullQueue));
                Trigger::together(each.collect())
            }
            Start::Surge => Some(Trigger::new([Event::load(self.surge(), NOW, NOW)], self.surge_time())),
            Start::EasingSurge => {
                let easing = Event::ramp(self.surge(), Factor::computed(1.0), NOW, NOW);
                Some(Trigger::new([easing], 2.0 * self.surge_time()))
            }
            Start::Batch(client) => self.batch(client),
            Start::Visits => None,
            Start::Scenario(name) => Trigger::of_scenario(self.model.parts().scenarios.get(name)?),
        }
    }

    fn trigger_at(&self, service: usize, state: WorstState) -> Option<Trigger> {
        let name = self.model.service_name(service);
        let all = Probability::computed(1.0);
        let filling = self.time_to_fill(service);
        let (events, lasts) = match state {
            WorstState::FullQueue => (vec![self.overload(service)], filling),
            WorstState::Waiting(depth) => (vec![self.overload(service)], filling + self.time_to_reach(service, depth)),
            WorstState::OverloadedFor(time) => (vec![self.overload(service)], time),
            WorstState::Strained => {
                // Only its own work gets slower, and that may be a small part of the time for which a worker is held.
                let seen = self.idle.services[service];
                let own_share = seen.cores / seen.attempts / seen.hold;
                let for_workers = 1.0 + (STRAIN / self.used_at_rest(service).min(1.0) - 1.0) / own_share;
                let by = tidy(for_workers.min(STRAIN / self.at_own_work(service).min(1.0)));
                (by < SLOWER[2]).then(|| (vec![slower(name, by)], 2.0 * filling))?
            }
            WorstState::OutOfStep(time) => {
                let spread = time / 2.0;
                let overload = self.trigger_at(service, WorstState::OverloadedFor(spread + time))?;
                return Some(overload.with(&self.staggered_losses(service, spread)?));
            }
            WorstState::Depleted(time) => (vec![self.loss_of_most(service)?], time),
            WorstState::FewestInstances(time) => {
                let quiet = Trigger::new([Event::load(Factor::computed(QUIET), NOW, NOW)], tidy(time));
                let overload = self.trigger_at(service, WorstState::FullQueue)?;
                return (self.added_instances(service) > 0).then(|| quiet.then(&overload));
            }
            WorstState::MostCallers(time) => return self.with_most_callers(service, time),
            WorstState::Restarted => (vec![Event::restart(name, NOW)], 0.0),
            WorstState::EmptyCache => (Vec::new(), 0.0),
            WorstState::FailingFor(time) => (vec![Event::errors(name, all, NOW, NOW)], filling + time),
            WorstState::FailingInPart(time) => {
                let in_part = Trigger::new([Event::errors(name, Probability::computed(0.5), NOW, NOW)], tidy(time));
                return Some(self.trigger_at(service, WorstState::FailingFor(0.0))?.then(&in_part));
            }
            WorstState::AnswersLost => (vec![Event::lose_answers(name, all, NOW, NOW)], filling),
            WorstState::Poisoned => (vec![Event::poison(name, NOW)], 0.0),
            WorstState::RetriesPiledUp(between) => {
                (vec![Event::pause(name, NOW, NOW)], filling + TO_SPARE * between / self.used(service))
            }
            WorstState::HoldsOneKind(_) => return None,
        };
        Some(Trigger::new(self.flushes(service).into_iter().chain(events), tidy(lasts)))
    }

    /// A trigger that leaves the same state for less work, if this one is long and the system busy. What takes long is
    /// the instances' doing, and they do the same under a part of the load with work that is slower still. So only the
    /// end is under all of it.
    pub fn thrifty(&self, start: &Start, trigger: &Trigger) -> Option<Trigger> {
        use WorstState::{Depleted, OutOfStep, OverloadedFor};
        let Start::At(_, OverloadedFor(_) | OutOfStep(_) | Depleted(_)) = start else { return None };
        let service = start.service_in(self.model)?;
        let quiet = tidy(trigger.lasts - self.time_to_fill(service).max(self.pace.cycle));
        let cheaper = tidy(quiet * self.pace.attempts / COSTLIEST_HOLD).min(SLOWER[0]);
        // An autoscaler would take a long lull for real, and send instances away.
        let would_shrink = |(other, spec): (usize, &Service)| {
            self.added_instances(other) > 0
                && spec.autoscale.is_some_and(|autoscale| autoscale.cool_down.as_secs() < quiet)
        };
        let is_worth_it = cheaper >= 2.0 && !self.model.parts().services.values().enumerate().any(would_shrink);
        let lull = Event::load(Factor::computed(cheaper.recip()), NOW, NOW);
        let slower_still = slower(self.model.service_name(service), cheaper);
        is_worth_it.then(|| trigger.with(&Trigger::new([lull, slower_still], quiet)))
    }

    /// Of every cache that stands between a client and a service, or that the service itself waits behind.
    fn flushes(&self, service: usize) -> Vec<Event> {
        let above = self.model.graph().upstream_of(service);
        let below = self.model.graph().downstream_of(service);
        let is_cached = |&other: &usize| named_at(self.model, other).contains(&WorstState::EmptyCache);
        let cached = (0..above.len()).filter(|&other| above[other] || below[other]).filter(is_cached);
        cached.map(|other| Event::flush(self.model.service_name(other), NOW)).collect()
    }

    fn used_at_rest(&self, service: usize) -> f64 {
        self.used(service) * self.model.service(service).instances.as_f64() / self.instances_at_rest(service) as f64
    }

    /// The share of a service's workers, or of its cores if those are fewer, that its own work keeps busy.
    fn at_own_work(&self, service: usize) -> f64 {
        let spec = self.model.service(service);
        let each = spec.slowdown.cores.map_or(f64::INFINITY, crate::Cores::get).min(spec.workers.as_f64());
        self.idle.services[service].cores * self.scale / (each * self.instances_at_rest(service) as f64)
    }

    /// A service whose workers mostly wait for calls is hardly busier for slower work, so this goes by its own work alone.
    fn overload(&self, service: usize) -> Event {
        let name = self.model.service_name(service);
        let by = SLOWER.into_iter().find(|by| by * self.at_own_work(service) > TO_SPARE);
        by.map_or_else(|| Event::pause(name, NOW, NOW), |by| slower(name, by))
    }

    /// A full queue, once the autoscalers above a service have had `growing` seconds to add all that they may.
    fn with_most_callers(&self, service: usize, growing: f64) -> Option<Trigger> {
        let above = self.model.graph().upstream_of(service);
        let callers = || (0..above.len()).filter(|&caller| above[caller] && caller != service);
        let slowdowns: Vec<Event> = callers().filter_map(|caller| self.scaling_out(caller)).collect();
        if slowdowns.is_empty() {
            return None;
        }
        // The end of the slowdown can open breakers. They get time to close, but the fleets get none to shrink.
        let autoscalers = callers().filter_map(|caller| self.model.service(caller).autoscale);
        let cool_downs = autoscalers.map(|autoscale| autoscale.cool_down.as_secs() / 2.0);
        let pause = cool_downs.fold(TO_SPARE * self.pace.cycle, f64::min);
        let overload = self.trigger_at(service, WorstState::FullQueue)?;
        Some(Trigger::new(slowdowns, tidy(TO_SPARE * growing)).then_after(tidy(pause), &overload))
    }

    /// Overloads a service, keeps the instances of pools that fit into it, `pool`'s first, and silences its other callers.
    /// So none that is kept is rejected, and each is left with a backlog.
    fn hoarding(&self, service: usize, pool: usize) -> Option<Trigger> {
        let model = self.model;
        let callers = model.real_callers(service);
        let mut events = self.flushes(service);
        events.push(self.overload(service));
        for client in callers.clients {
            events.push(Event::client_load(model.client_names().nth(client)?, Factor::computed(QUIET), NOW, NOW));
        }
        let feeds_the_pool = model.graph().upstream_of(pool);
        let others = callers.services.into_iter().filter(|&caller| !feeds_the_pool[caller]);
        let mut free_places = model.service(service).admits_at_most();
        for caller in std::iter::once(pool).chain(others) {
            let spec = model.service(caller);
            let instances = self.instances_at_rest(caller);
            let fitting = if spec.is_pool() { (free_places / spec.workers.as_f64()) as u64 } else { 0 };
            let kept = fitting.min(instances);
            free_places -= kept as f64 * spec.workers.as_f64();
            if kept < instances {
                events.push(Event::lose(model.service_name(caller), NOW, NOW).instances(instances - kept));
            }
        }
        Some(Trigger::new(events, tidy(self.time_to_fill(service).max(self.time_to_fill(pool)))))
    }

    /// Work so slow that a service's autoscaler asks for all that it may. `None` if it has no more to add.
    fn scaling_out(&self, service: usize) -> Option<Event> {
        let spec = self.model.service(service);
        let autoscale = spec.autoscale.filter(|autoscale| autoscale.max.get() > self.instances_at_rest(service))?;
        let each = autoscale.cpu_request.map_or(spec.workers.as_f64(), crate::Cores::get);
        let by = autoscale.max.as_f64() * each / (self.idle.services[service].cores * self.scale);
        by.is_finite().then(|| slower(self.model.service_name(service), tidy(by.max(SLOWER[0]))))
    }

    /// Of two thirds of the instances. `None` if there is only one.
    fn loss_of_most(&self, service: usize) -> Option<Event> {
        let lost = 2 * self.instances_at_rest(service) / 3;
        (lost > 0).then(|| Event::lose(self.model.service_name(service), NOW, NOW).instances(lost))
    }

    /// All instances but a few are lost, and come back in turn over `spread` seconds. `None` if there is only one.
    fn staggered_losses(&self, service: usize, spread: f64) -> Option<Trigger> {
        let instances = self.instances_at_rest(service);
        let groups = instances.min(MOST_GROUPS);
        let until_back = |group: u64| {
            let lost = instances * (groups - group) / groups;
            let loss = Event::lose(self.model.service_name(service), NOW, NOW).instances(lost);
            Trigger::new([loss], tidy(spread * group as f64 / groups as f64))
        };
        (1..groups).map(until_back).reduce(|all, next| all.with(&next))
    }

    /// The seconds until every caller has retried, and the queue is past their patience or full.
    ///
    /// A bad state lasts only if the retries bring more than the service can serve. So once they have begun, the wait in
    /// its queue grows by about a second each second, however idle it is on a normal day.
    fn time_to_fill(&self, service: usize) -> f64 {
        let above = self.model.graph().upstream_of(service);
        let lives = call_lives(self.model, &self.idle).into_iter().zip(&self.model.graph().sites);
        let retrying = longest(lives.filter(|(_, site)| above[site.to]).map(|(life, _)| life));
        let to_the_limit = self.time_to_reach(service, Depth::Attempts(f64::INFINITY));
        let filling = match self.patience[service] {
            0.0 => to_the_limit.min(self.pace.cycle),
            patience => to_the_limit.min(TO_SPARE * patience),
        };
        (retrying + filling).max(self.pace.settling)
    }

    /// The seconds in which the usual load alone brings so many to every instance.
    fn time_to_reach(&self, service: usize, depth: Depth) -> f64 {
        let spec = self.model.service(service);
        let wanted = match depth {
            Depth::Attempts(count) => count,
            Depth::FromEachCaller(count) => {
                let sites = self.model.graph().incoming[service].iter().map(|&site| &self.model.graph().sites[site]);
                count * sites.map(|site| self.model.processes(site)).sum::<f64>() / spec.instances.as_f64()
            }
            Depth::DoublingEvery(count) => count / self.used(service),
        };
        let waiting = wanted.min(spec.queue.limit.map_or(f64::INFINITY, Count::as_f64));
        TO_SPARE * waiting * spec.instances.as_f64() / self.rate(service)
    }

    /// Two cycles or, in a busy system, as long as every call takes to retry. What is slower has states of its own.
    fn surge_time(&self) -> f64 {
        let retrying = longest(call_lives(self.model, &self.idle).into_iter()).max(self.pace.settling);
        tidy((2.0 * self.pace.cycle).min((2.0 * COSTLIEST_HOLD / self.pace.attempts).max(retrying)))
    }

    fn surge(&self) -> Factor {
        let busiest = (0..self.idle.services.len()).map(|service| self.used_at_rest(service)).fold(0.0, f64::max);
        Factor::computed(tidy((TO_SPARE / busiest).clamp(SURGE[0], SURGE[1])))
    }

    fn batch(&self, client: &str) -> Option<Trigger> {
        let count = match self.model.parts().clients.get(client)?.load {
            Load::Periodic { count, spread, .. } if spread.as_secs() < self.pace.cycle => count.as_f64() * self.scale,
            Load::Bursty { size, .. } => tidy(LARGE_BURST * size.get()),
            Load::Users { count, .. } => count.as_f64(),
            _ => return None,
        };
        self.at_once(client, count)
    }

    /// There are only so many users, who cannot be added to. They all come at once by not thinking for a moment.
    fn at_once(&self, client: &str, count: f64) -> Option<Trigger> {
        let Load::Users { think, .. } = self.model.parts().clients.get(client)?.load else {
            let burst =
                Event::Burst { client: Some(client.to_owned()), count: Count::new(count.ceil() as u64), at: NOW };
            return Some(Trigger::new([burst], 0.0));
        };
        let moment = self.idle.services.iter().map(|seen| seen.response).fold(1e-6, f64::max);
        let by = tidy((LARGE_BURST * think.as_secs() / moment).max(SURGE[1]));
        Some(Trigger::new([Event::client_load(client, Factor::computed(by), NOW, NOW)], tidy(TO_SPARE * moment)))
    }

    /// A deadlocked pool and a broker keep the very requests that they hold.
    fn gathering(&self, service: usize, client: &str, each: f64, is_paused: bool) -> Option<Trigger> {
        let model = self.model;
        let spec = model.service(service);
        let incoming = model.graph().incoming[service].iter().copied();
        let kept: Vec<usize> = match spec.consumer {
            Some(_) => incoming.collect(),
            None => incoming.flat_map(|site| model.calls_back(site)).collect(),
        };
        let one_request: Vec<f64> = model.client_names().map(|name| f64::from(name == client)).collect();
        let rates = site_rates(model, &one_request, |_, _| 1.0);
        let reaching = Some(kept.iter().map(|&site| rates[site]).sum::<f64>()).filter(|&share| share > 0.0)?;
        let wanted = TO_SPARE * each * spec.all_workers() / reaching.min(1.0);
        let requests = self.at_once(client, tidy(wanted.min(LARGEST_BURST)))?;
        let pause = Trigger::new([Event::pause(model.service_name(service), NOW, NOW)], self.pace.cycle);
        if is_paused { Trigger::together(vec![requests, pause]) } else { Some(requests) }
    }
}

fn slower(service: &str, by: f64) -> Event {
    Event::slow(service, Factor::computed(by), NOW, NOW)
}
