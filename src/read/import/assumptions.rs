//! The numbers that no trace or manifest has. Each goes under `assumed`, with the range that it may really lie in.

use std::fmt::Display;

use crate::{
    Count, Model, Seconds,
    base::units::Exact,
    engines::fixed_point::nominal,
    model::{Parts, Retry, path},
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

/// Gives workers to each service that has none from its sources. `joined` is the model with what they say.
pub(super) fn workers(parts: &mut Parts, joined: &Model, lacking: &[usize]) {
    let calm = nominal(joined);
    for &index in lacking {
        let figures = calm.services[index];
        let instances = joined.service(index).instances.as_f64();
        let at_once =
            joined.calls_to(index).filter(|call| call.parallel).map(|call| call.count.get()).fold(1.0, f64::max);
        // Little's law gives those that are busy. A service that runs today has some to spare.
        let busy = (figures.attempts * figures.hold / instances).min(1e6);
        let guess = round_up((3.0 * busy).max(2.0 * at_once / instances).max(10.0)).min(1e7);
        let [low, high] = [(1.25 * busy).ceil().max(2.0), (20.0 * guess).min(1e7)];
        parts.services[index].workers = Count::new(guess as u64);
        parts.assumed.insert(path::join("services", parts.services.name(index)) + ".workers", ranged(guess, low, high));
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
