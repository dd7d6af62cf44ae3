//! Every kind of change that the search tries. A new defence joins it by a function in [`REMEDIES`].

use crate::{
    Setting,
    check::bottleneck,
    fixed_point::{Snapshot, Survey},
    lab::tidy,
    model::{Budget, Call, Failure, Jitter, Model, Order},
    units::{Exact, Ratio, Seconds},
};

const REMEDIES: [fn(&Patient<'_>) -> Vec<Lever>; 12] = [
    budget,
    fewer_attempts,
    one_layer,
    not_rejections,
    deadline,
    inherit,
    timeout,
    queue_limit,
    newest_first,
    drop_hopeless,
    more_workers,
    popular,
];

/// One thing that can be changed, by ever more.
pub(super) struct Lever {
    /// The mildest first.
    pub rungs: Vec<Rung>,
    /// For a remedy that people reach for: its name, and why it would not help if it turns out not to.
    pub if_useless: Option<(&'static str, &'static str)>,
}

#[derive(Clone)]
pub(super) struct Rung {
    /// In the imperative, such as "give db 25 workers".
    pub action: String,
    pub settings: Vec<Setting>,
}

/// A model that fails, and the parts of it that are worth changing.
struct Patient<'a> {
    model: &'a Model,
    idle: &'a Snapshot,
    /// Its worst state, at this load or just above the tip.
    sick: &'a Snapshot,
    /// The services that are full in that state, and the calls that lead to them.
    services: Vec<usize>,
    calls: Vec<Site<'a>>,
}

struct Site<'a> {
    call: &'a Call,
    path: String,
    /// Such as "web → api".
    name: String,
    is_inner: bool,
}

pub(super) fn levers(model: &Model, survey: &Survey) -> Vec<Lever> {
    const MOST_SERVICES: usize = 4;
    let graph = model.graph();
    let sick = survey.worst().or(survey.tip.as_ref().map(|tip| &tip.failing)).unwrap_or(&survey.idle);
    let mut services: Vec<usize> =
        (0..graph.order.len()).filter(|&service| sick.services[service].busy > 0.9).collect();
    services.sort_by(|&a, &b| sick.services[b].offered().total_cmp(&sick.services[a].offered()));
    services.truncate(MOST_SERVICES);
    services.extend(bottleneck(model, survey).filter(|service| !services.contains(service)));
    let above: Vec<Vec<bool>> = services.iter().map(|&service| graph.upstream_of(service)).collect();
    let is_small = graph.sites.len() <= 8;
    let calls =
        graph.sites.iter().filter(|site| is_small || above.iter().any(|above| above[site.to])).map(|site| Site {
            call: model.call(site),
            path: model.call_path(site),
            name: format!("{} → {}", model.caller_name(site), model.service_name(site.to)),
            is_inner: site.caller.service().is_some(),
        });
    let patient = Patient { model, idle: &survey.idle, sick, services, calls: calls.collect() };
    REMEDIES.iter().flat_map(|remedy| remedy(&patient)).filter(|lever| !lever.rungs.is_empty()).collect()
}

fn lever(rungs: impl IntoIterator<Item = Rung>) -> Lever {
    let mut rungs: Vec<Rung> = rungs.into_iter().filter(|rung| !rung.settings.is_empty()).collect();
    rungs.dedup_by(|a, b| a.settings == b.settings);
    Lever { rungs, if_useless: None }
}

fn time(seconds: f64) -> Seconds {
    Seconds::computed(tidy(seconds))
}

/// One field set to one value in several calls.
fn in_calls(action: String, sites: &[&Site<'_>], field: &str, value: impl ToString) -> Rung {
    Rung {
        action,
        settings: sites.iter().map(|site| Setting::new(format!("{}.{field}", site.path), value.to_string())).collect(),
    }
}

impl<'a> Patient<'a> {
    /// A lever for each call that `applies`, and one for all of them together, given the words for where it acts.
    fn per_call(&self, applies: impl Fn(&Site<'_>) -> bool, lever: impl Fn(&[&Site<'a>], &str) -> Lever) -> Vec<Lever> {
        const MOST_ALONE: usize = 6;
        let sites: Vec<&Site<'a>> = self.calls.iter().filter(|site| applies(site)).collect();
        let alone = sites.iter().take(MOST_ALONE).map(|&site| lever(&[site], &site.name));
        alone.chain((sites.len() > 1).then(|| lever(&sites, &format!("all {} calls", sites.len())))).collect()
    }

    fn in_service(&self, action: String, service: usize, field: &str, value: impl ToString) -> Rung {
        Rung { action, settings: vec![Setting::new(format!("{}.{field}", self.model.service_path(service)), value)] }
    }

    fn per_service(&self, lever: impl Fn(usize, &str) -> Lever) -> Vec<Lever> {
        self.services.iter().map(|&service| lever(service, self.model.service_name(service))).collect()
    }

    /// The shortest that a direct caller waits.
    fn patience(&self, service: usize) -> f64 {
        let graph = self.model.graph();
        graph.incoming[service]
            .iter()
            .map(|&site| self.model.call(&graph.sites[site]).patience())
            .fold(f64::INFINITY, f64::min)
    }
}

fn retries(site: &Site<'_>) -> bool {
    site.call.retries().is_some()
}

fn budget(patient: &Patient<'_>) -> Vec<Lever> {
    let allowed = |site: &Site<'_>| match site.call.retries().and_then(|retry| retry.budget) {
        Some(Budget::Ratio { ratio, .. }) => ratio.get(),
        None => (site.call.attempts() - 1) as f64,
    };
    patient.per_call(retries, |sites, place| {
        lever([1.0, 0.5, 0.3, 0.2, 0.1, 0.05].map(|ratio| {
            let tighter: Vec<_> = sites.iter().copied().filter(|site| ratio < allowed(site)).collect();
            let ratio = Ratio::computed(ratio);
            let tighter = if tighter.len() == sites.len() { &tighter[..] } else { &[] };
            in_calls(format!("give {place} a retry budget of {ratio}"), tighter, "retry.budget.ratio", ratio.exact())
        }))
    })
}

fn fewer_attempts(patient: &Patient<'_>) -> Vec<Lever> {
    patient.per_call(retries, |sites, place| {
        lever([50, 20, 10, 7, 5, 4, 3, 2, 1].map(|attempts| {
            let more: Vec<_> = sites.iter().copied().filter(|site| site.call.attempts() > attempts).collect();
            let action = if attempts > 1 {
                format!("allow {place} at most {attempts} attempts")
            } else {
                format!("stop retrying in {place}")
            };
            in_calls(action, &more, "retry.attempts", attempts)
        }))
    })
}

fn one_layer(patient: &Patient<'_>) -> Vec<Lever> {
    let retrying: Vec<_> = patient.calls.iter().filter(|site| retries(site)).collect();
    // With two, turning one off is among the fewer attempts already.
    let kept = retrying.iter().filter(|_| (3..=8).contains(&retrying.len()));
    let only = |kept: &&Site<'_>| {
        let others: Vec<_> = retrying.iter().copied().filter(|site| site.path != kept.path).collect();
        lever([in_calls(format!("retry only in {}", kept.name), &others, "retry.attempts", 1)])
    };
    kept.map(only).collect()
}

fn not_rejections(patient: &Patient<'_>) -> Vec<Lever> {
    let retries_all = |site: &Site<'_>| {
        [Failure::Timeout, Failure::Rejected, Failure::Error]
            .iter()
            .all(|&kind| site.call.retries().is_some_and(|retry| retry.covers(kind)))
    };
    patient.per_call(retries_all, |sites, place| {
        lever([in_calls(format!("stop retrying rejections in {place}"), sites, "retry.on", "[Timeout, Error]")])
    })
}

fn deadline(patient: &Patient<'_>) -> Vec<Lever> {
    let ladder = |site: &Site<'_>| {
        let (timeout, longest) =
            (site.call.timeout?.as_secs(), site.call.deadline.map_or(f64::INFINITY, Seconds::as_secs));
        let deadlines = [3.0, 2.0, 1.0]
            .map(|timeouts| timeouts * timeout)
            .into_iter()
            .filter(|&deadline| deadline < longest.min(timeout * site.call.attempts() as f64));
        let rung = |deadline: Seconds| {
            in_calls(format!("give {} a deadline of {deadline}", site.name), &[site], "deadline", deadline.exact())
        };
        Some(lever(deadlines.map(|deadline| rung(Seconds::computed((deadline * 1e9).round() / 1e9)))))
    };
    patient.calls.iter().filter_map(ladder).collect()
}

fn inherit(patient: &Patient<'_>) -> Vec<Lever> {
    let could = |site: &Site<'_>| site.is_inner && !site.call.inherit_deadline;
    patient.per_call(could, |sites, place| {
        lever([in_calls(format!("inherit the caller's deadline in {place}"), sites, "inherit_deadline", true)])
    })
}

fn timeout(patient: &Patient<'_>) -> Vec<Lever> {
    let ladder =
        |site: &Site<'_>, now: Seconds, verb: &str, factors: &[f64]| {
            let timeouts = factors.iter().map(|factor| time(now.as_secs() * factor));
            lever(timeouts.map(|to| {
                in_calls(format!("{verb} the timeout of {} to {to}", site.name), &[site], "timeout", to.exact())
            }))
        };
    let timed = patient.calls.iter().filter_map(|site| Some((site, site.call.timeout?)));
    let both = |(site, now)| {
        [ladder(site, now, "raise", &[1.5, 2.0, 3.0, 5.0, 10.0, 30.0]), ladder(site, now, "cut", &[0.7, 0.5, 0.3, 0.1])]
    };
    timed.flat_map(both).collect()
}

fn queue_limit(patient: &Patient<'_>) -> Vec<Lever> {
    patient.per_service(|service, name| {
        let now = patient.model.service(service).queue.limit.map_or(f64::INFINITY, |limit| limit.as_f64());
        let outlasting = patient.patience(service).min(1e3)
            * patient.sick.services[service].capacity.min(patient.idle.services[service].capacity);
        let limits = [0.8, 0.6, 0.45, 0.3, 0.2, 0.1, 0.03]
            .map(|share| tidy(share * outlasting).floor())
            .into_iter()
            .filter(|&limit| limit < now);
        lever(limits.map(|limit| {
            patient.in_service(format!("limit the queue of {name} to {limit}"), service, "queue.limit", limit)
        }))
    })
}

fn newest_first(patient: &Patient<'_>) -> Vec<Lever> {
    patient.per_service(|service, name| {
        let is_fifo = patient.model.service(service).queue.order == Order::Fifo;
        lever(
            is_fifo.then(|| {
                patient.in_service(format!("serve the newest first at {name}"), service, "queue.order", "Lifo")
            }),
        )
    })
}

fn drop_hopeless(patient: &Patient<'_>) -> Vec<Lever> {
    patient.per_service(|service, name| {
        let now = patient.model.service(service).queue.min_time_left.unwrap_or_default();
        let needs = [1.0, 2.0, 3.0, 5.0, 8.0, 15.0, 30.0]
            .map(|responses| time(responses * patient.idle.services[service].response));
        let needs = needs.into_iter().filter(|&needs| needs > now && needs.as_secs() < 0.8 * patient.patience(service));
        lever(needs.map(|needs| {
            patient.in_service(
                format!("at {name}, drop attempts with under {needs} left"),
                service,
                "queue.min_time_left",
                needs.exact(),
            )
        }))
    })
}

fn more_workers(patient: &Patient<'_>) -> Vec<Lever> {
    patient.per_service(|service, name| {
        let counts = [1.1, 1.25, 1.5, 2.0, 2.5, 3.0, 4.0, 6.0, 10.0]
            .map(|factor| (patient.model.service(service).workers.as_f64() * factor - 1e-9).ceil());
        lever(
            counts.map(|workers| {
                patient.in_service(format!("give {name} {workers} workers"), service, "workers", workers)
            }),
        )
    })
}

/// What people try first. They are searched like any other, because now and then one does help.
fn popular(patient: &Patient<'_>) -> Vec<Lever> {
    let jittered = |site: &&Site<'_>| {
        site.call.retries().and_then(|retry| retry.backoff).is_some_and(|backoff| backoff.jitter != Jitter::Off)
    };
    let backoff = patient.calls.iter().filter(|site| retries(site) && !jittered(site)).map(|site| {
        let base = time(site.call.patience().min(4.0) / 4.0).exact();
        Setting::new(format!("{}.retry.backoff", site.path), format!(r#"(base: "{base}", jitter: Full)"#))
    });
    let queues = || {
        patient
            .services
            .iter()
            .map(|&service| (patient.model.service_path(service) + ".queue", patient.model.service(service).queue))
    };
    let longer = queues().filter_map(|(path, queue)| {
        Some(Setting::new(path + ".limit", queue.limit?.get().max(1).saturating_mul(4).min(1 << 48)))
    });
    let expired = queues()
        .filter(|(_, queue)| queue.min_time_left.is_none())
        .map(|(path, _)| Setting::new(path + ".min_time_left", "0s"));
    let remedies = [
        (
            "back off with jitter",
            backoff.collect(),
            "Backoff alone",
            "It moves retries in time, but makes no fewer of them.",
        ),
        (
            "make the queues four times as long",
            longer.collect(),
            "A longer queue",
            "It adds no capacity, and holds more work for callers who have left.",
        ),
        (
            "drop expired attempts",
            expired.collect(),
            "Dropping only expired work",
            "A worker then takes the attempt that is about to expire, and mostly finishes it too late.",
        ),
    ];
    remedies
        .map(|(action, settings, name, why)| Lever {
            if_useless: Some((name, why)),
            ..lever([Rung { action: action.to_owned(), settings }])
        })
        .into()
}
