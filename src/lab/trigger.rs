//! The bad minutes that the search throws at a system.

use super::pace::tidy;
use crate::{
    model::{CallSite, Event, Load, Model},
    units::{Count, Factor, Probability, Seconds},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Trigger {
    pub kind: Kind,
    pub lasts: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Slow {
        service: usize,
        by: f64,
    },
    Pause {
        service: usize,
    },
    Errors {
        service: usize,
    },
    /// These four take no time of their own.
    Burst {
        client: usize,
        count: u64,
    },
    Flush {
        service: usize,
    },
    Restart {
        service: usize,
    },
    Poison {
        service: usize,
    },
    LoseAnswers {
        service: usize,
    },
    Spike {
        by: f64,
    },
    /// A spike that falls back in steps. A sudden end can burn the retries on instant rejections, and let a deep chain off.
    EaseDown {
        from: f64,
    },
}

const STEPS: u32 = 6;

/// Every kind of trigger, the likeliest and the easiest to picture first. `suspects` are services with their
/// utilisation, and `tip` the factor on the load that is too much.
pub(crate) fn repertoire(model: &Model, suspects: &[(usize, f64)], tip: f64, memory: f64) -> Vec<Trigger> {
    let lasts = tidy(3.0 * memory);
    let hard = |&(service, used): &(usize, f64)| {
        let by = [10.0, 30.0, 100.0, 300.0].into_iter().find(|by| by * used > 3.0).unwrap_or(1000.0);
        [Kind::Slow { service, by }, Kind::Pause { service }].map(|kind| Trigger { kind, lasts })
    };
    let mild = |&(service, used): &(usize, f64)| Trigger {
        kind: Kind::Slow { service, by: tidy(1.3 / used.clamp(1e-3, 0.9)) },
        lasts: 2.0 * lasts,
    };
    let loads = [
        Trigger { kind: Kind::Spike { by: tidy(2.0 * tip) }, lasts },
        Trigger { kind: Kind::EaseDown { from: tidy(1.5 * tip) }, lasts: f64::from(STEPS) * tidy(2.0 * memory) },
    ];
    let (first, others) = suspects.split_at(suspects.len().min(1));
    let first = first.iter().flat_map(hard).chain(loads).chain(first.iter().map(mild));
    // Slowness trips a breaker only through a timeout, and makes no error that has a cost.
    let heeds_errors = |site: &&CallSite| {
        model.call(site).breaker.is_some()
            || model.call(site).fallback.is_some()
            || model.service(site.to).error_cost > Seconds::ZERO
    };
    let errors = model
        .graph()
        .sites
        .iter()
        .filter(heeds_errors)
        .take(4)
        .map(|site| Trigger { kind: Kind::Errors { service: site.to }, lasts });
    let cached = model
        .graph()
        .sites
        .iter()
        .filter(|site| model.call(site).cache.is_some())
        .map(|site| Kind::Flush { service: site.to });
    let of_fleet = model.parts().services.values().enumerate().flat_map(|(service, spec)| {
        [spec.consumer.map(|_| Kind::Poison { service }), spec.warm_up.map(|_| Kind::Restart { service })]
    });
    let scheduled = model.parts().clients.values().enumerate().filter_map(|(client, spec)| match spec.load {
        Load::Periodic { count, every, spread } if every.as_secs() > memory && spread.as_secs() < memory => {
            Some(Kind::Burst { client, count: count.get() })
        }
        // One burst in 150 is this large.
        Load::Bursty { rate, size } if size.get() > rate.as_per_second() * memory / 5.0 => {
            Some(Kind::Burst { client, count: tidy(5.0 * size.get()) as u64 })
        }
        _ => None,
    });
    // Where the backlog slows the work, a queue can tip long after its callers have left.
    let deep = |&(service, used): &(usize, f64)| {
        let spec = model.service(service);
        let fatal = spec.slowdown.doubles_at_backlog?.as_f64() / used.max(1e-3);
        let turns = spec.queue.limit.map_or(fatal, |limit| limit.as_f64().min(fatal)) / spec.workers.as_f64();
        Some(Trigger {
            kind: Kind::Pause { service },
            lasts: tidy((1.5 * turns * spec.work.mean() / used.max(1e-3)).max(lasts)),
        })
    };
    let sudden = cached
        .take(4)
        .chain(of_fleet.flatten().take(4))
        .chain(scheduled.take(4))
        .map(|kind| Trigger { kind, lasts: 0.0 });
    // Only where the model says that answers can go missing, since that would hang any call with no timeout.
    let events = model
        .parts()
        .scenarios
        .values()
        .flat_map(|scenario| &scenario.events)
        .filter(|event| matches!(event, Event::LoseAnswers { .. }));
    let lossy = events.filter_map(|event| model.service_index(event.service()?).ok()).take(2);
    let errors = errors.chain(lossy.map(|service| Trigger { kind: Kind::LoseAnswers { service }, lasts }));
    let mut triggers: Vec<Trigger> = Vec::new();
    for trigger in
        sudden.chain(first).chain(errors).chain(suspects.iter().filter_map(deep)).chain(others.iter().flat_map(hard))
    {
        if !triggers.contains(&trigger) {
            triggers.push(trigger);
        }
    }
    triggers
}

impl Trigger {
    pub fn events(self, model: &Model, at: f64) -> Vec<Event> {
        // To the nanosecond, which is the simulator's tick, so that sums print without a tail of digits.
        let time = |seconds: f64| Seconds::computed((seconds * 1e9).round() / 1e9);
        let (start, lasts) = (time(at), time(self.lasts));
        match self.kind {
            Kind::Slow { service, by } => {
                vec![Event::slow(model.service_name(service), Factor::computed(by), start, lasts)]
            }
            Kind::Pause { service } => vec![Event::pause(model.service_name(service), start, lasts)],
            Kind::Errors { service } => {
                vec![Event::errors(model.service_name(service), Probability::computed(1.0), start, lasts)]
            }
            Kind::Burst { client, count } => {
                vec![Event::Burst {
                    client: Some(model.parts().clients.name(client).to_owned()),
                    count: Count::new(count),
                    at: start,
                }]
            }
            Kind::Flush { service } => vec![Event::flush(model.service_name(service), start)],
            Kind::Restart { service } => vec![Event::restart(model.service_name(service), start)],
            Kind::Poison { service } => vec![Event::poison(model.service_name(service), start)],
            Kind::LoseAnswers { service } => {
                vec![Event::lose_answers(model.service_name(service), Probability::computed(1.0), start, lasts)]
            }
            Kind::Spike { by } => vec![Event::load(Factor::computed(by), start, lasts)],
            Kind::EaseDown { from } => {
                let each = time(self.lasts / f64::from(STEPS));
                let step = |index: u32| {
                    let by = libm::pow(from, f64::from(STEPS - index) / f64::from(STEPS));
                    Event::load(
                        Factor::computed((by * 100.0).round() / 100.0),
                        time(at + f64::from(index) * each.as_secs()),
                        each,
                    )
                };
                (0..STEPS).map(step).collect()
            }
        }
    }

    /// Such as "db 10× slower for 1.4 s".
    pub fn describe(self, model: &Model) -> String {
        match self.kind {
            Kind::EaseDown { from } => {
                format!("{}× the load, easing back over {}", Factor::computed(from), Seconds::computed(self.lasts))
            }
            _ => self.events(model, 0.0).iter().map(Event::to_string).collect(),
        }
    }
}
