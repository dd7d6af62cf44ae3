//! The numbers that no trace or manifest has. Each goes under `assumed`, with the range that it may really lie in.

use std::fmt::Display;

use crate::{
    Bytes, Count, Model, Seconds,
    base::units::Exact,
    engines::fixed_point::nominal,
    model::{Parts, Retry, path},
    read::stack::{
        code::{Launched, Program},
        runtimes::{Concurrency, Language},
    },
};

pub(super) fn ranged(value: impl Display, low: impl Display, high: impl Display) -> String {
    format!("{value} in {low}..{high}")
}

/// The next number up that somebody would have chosen: 1, 2, 5, 10, 20 and so on.
fn round_up(value: f64) -> f64 {
    let power = 10_f64.powi(value.log10().floor() as i32);
    [1.0, 2.0, 5.0, 10.0].map(|step| step * power).into_iter().find(|&round| round >= value).unwrap_or(value)
}

/// How a client waits and retries, given the seconds that its slower requests take.
pub(super) fn patience(parts: &mut Parts, name: &str, slow: f64, is_message: bool) {
    let time = |least: f64, times: f64| Seconds::computed(round_up((times * slow).clamp(least, 1e5)));
    let at = path::join("clients", name);
    let client = &mut parts.clients[name];
    if is_message {
        // Nobody waits for a message, but one that is this late shows a backlog.
        client.within = Some(time(10.0, 20.0));
        parts.assumed.insert(at + ".within", time(10.0, 20.0).exact());
        return;
    }
    client.call.timeout = Some(time(2.0, 10.0));
    client.call.retry = Some(Retry::attempts(2));
    let [timeout, low, high] = [time(2.0, 10.0), time(0.5, 2.5), time(20.0, 100.0)].map(|time| time.exact());
    let owner = if timeout == "2s" { "clients.*" } else { &at };
    parts.assumed.entry(format!("{owner}.call.timeout")).or_insert(ranged(timeout, low, high));
    parts.assumed.insert("clients.*.call.retry.attempts".to_owned(), ranged(2, 1, 4));
}

/// Gives workers to a service that has none from its sources. `joined` is the model with what they say, and `limit_seen`
/// is for all its instances.
pub(super) fn workers(
    parts: &mut Parts,
    joined: &Model,
    index: usize,
    launched: Option<&Launched>,
    limit_seen: Option<u64>,
) {
    /// The cores that are guessed for a runtime that uses all there are.
    const CORES: f64 = 4.0;
    let figures = nominal(joined).services[index];
    let instances = joined.service(index).instances.as_f64();
    let concurrency = launched.map(|launched| launched.server.concurrency);
    let holds_threads = !matches!(concurrency, Some(Concurrency::EventLoop | Concurrency::Unlimited));
    let at_once = joined.calls_to(index).filter(|call| call.parallel).map(|call| call.count.get()).fold(1.0, f64::max);
    // Little's law gives those that are busy. A service that runs today has some to spare.
    let busy = (if holds_threads { figures.attempts * figures.hold } else { figures.cores } / instances).min(1e6);
    let least = (1.25 * busy).ceil().max(1.0);
    let ample =
        round_up((3.0 * busy).max(2.0 * at_once / instances).max(if holds_threads { 10.0 } else { CORES })).min(1e7);
    let usual = launched
        .and_then(|launched| Some((launched, launched.usual_workers().filter(|&usual| usual as f64 >= least)?)));
    let (guess, reason) = match (limit_seen.filter(|_| holds_threads), usual, launched) {
        (Some(limit), ..) => {
            ((limit as f64 / instances).ceil(), Some("no more ran at once in a bad minute".to_owned()))
        }
        (None, Some((launched, usual)), _) => (usual as f64, Some(reason_for(launched, usual))),
        (None, None, Some(launched)) if !holds_threads => {
            (ample, Some(format!("{} has no limit on requests, and this stands for its cores", launched.server.name)))
        }
        _ => (ample, None),
    };
    let low = if launched.is_some() { least } else { least.max(2.0) }.min(guess);
    // A default that is too little for this load may be what it has all the same.
    let low = launched.and_then(Launched::usual_workers).map_or(low, |usual| low.min(usual as f64));
    let high = (20.0 * guess).max(ample).min(1e7);
    parts.services[index].workers = Count::new(guess as u64);
    parts.services[index].blocking &= holds_threads;
    let at = path::join("services", parts.services.name(index)) + ".workers";
    parts.assumed.insert(at, because(ranged(guess, low, high), reason));
}

fn reason_for(launched: &Launched, workers: u64) -> String {
    let name = launched.server.name;
    let usual = match launched.server.concurrency {
        _ if launched.may_differ => {
            format!("{name} is started with {workers}, unless a secret or another Dockerfile changes that")
        }
        Concurrency::Threads(_) => format!("{name} has {workers} by default"),
        Concurrency::SomeThreads(threads) => format!("{name} runs plain handlers on {threads} threads in each process"),
        Concurrency::EventLoop | Concurrency::Unlimited => {
            format!("{name} runs one thing at a time, and holds nothing while it waits")
        }
    };
    match launched.open() {
        Some(place) if place.file.is_empty() => format!("{usual}, though {} is set from outside", place.text),
        Some(place) => format!("{usual}, though {} sets something that cannot be read", place.place()),
        None => usual,
    }
}

pub(super) fn because(guess: String, reason: Option<String>) -> String {
    reason.map_or(guess.clone(), |reason| format!("{guess} because {reason}"))
}

/// What a service's requests take of its memory and its cores, where that could decide.
pub(super) fn resources(parts: &mut Parts, joined: &Model, index: usize, program: &Program<'_>) {
    /// A request is guessed to take at most this, and no more than lets a hundred fit.
    const LARGEST_REQUEST: u64 = 256 << 10;
    let service = joined.service(index);
    let at = path::join("services", parts.services.name(index));
    if let Some(limit) = service.memory.limit.filter(|_| service.consumer.is_none() && !service.store) {
        let most = Bytes::new(LARGEST_REQUEST.min(limit.get() / 100).max(1));
        let reason = format!("no file says what a request takes of its {limit}");
        parts.assumed.insert(
            format!("{at}.memory.per_request"),
            because(ranged("none", most.min(Bytes::new(1 << 10)), most), Some(reason)),
        );
    }
    let has_a_lock = |launched: &Launched| matches!(launched.server.language, Language::Python | Language::Ruby);
    if let Some(launched) = program.launched().filter(has_a_lock).filter(|_| service.slowdown.cores.is_none()) {
        let processes = launched.processes();
        let reason = format!(
            "{} computes on one core for each process, but spans do not tell that from waiting",
            launched.server.name
        );
        if launched.usual_workers().is_some_and(|workers| workers > processes) {
            parts
                .assumed
                .insert(format!("{at}.slowdown.cores"), because(ranged("none", processes, processes), Some(reason)));
        }
    }
}

/// Most servers queue without limit, and most clients wait without one and do not retry.
pub(super) fn everywhere(parts: &mut Parts) {
    parts.assumed.insert("services.*.queue.limit".to_owned(), ranged("none", 10, 10_000));
    if parts.services.values().any(|service| !service.calls.is_empty()) {
        parts.assumed.insert("services.*.calls.*.timeout".to_owned(), ranged("none", "1s", "30s"));
        parts.assumed.insert("services.*.calls.*.retry.attempts".to_owned(), ranged(1, 1, 3));
    }
}

/// Spans do not tell computing from waiting, so all own time counts against a CPU limit. Says where that decides.
pub(super) fn short_of_cores(joined: &Model) -> Option<String> {
    let calm = nominal(joined);
    let is_short = |&index: &usize| {
        let service = joined.service(index);
        let sites = joined.graph().incoming[index].iter();
        let used: f64 = sites
            .map(|&site| calm.calls[site].rate * service.work_for(joined.call(&joined.graph().sites[site])).mean())
            .sum();
        service.slowdown.cores.is_some_and(|cores| used > 0.7 * cores.get() * service.most_instances())
    };
    let names: Vec<_> = (0..calm.services.len()).filter(is_short).map(|index| joined.service_name(index)).collect();
    let advice = "if much of that time is really waiting, write `slowdown: (cores: None)` there, or more cores";
    (!names.is_empty()).then(|| {
        format!(
            "at this load their own time nearly fills the CPU limit of {}; {advice}",
            crate::base::error::some_of(&names)
        )
    })
}
