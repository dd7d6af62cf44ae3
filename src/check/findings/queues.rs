//! Rules about one service's queue and load.

use super::{Facts, Finding, FindingCode};
use crate::{
    check::headline::about,
    formula::Station,
    model::Order,
    units::{Count, Rate, Seconds},
};

/// A queue with no limit, or one in which every attempt times out once it is full.
pub(super) fn too_deep(facts: &Facts<'_>, service: usize) -> Option<Finding> {
    let (spec, seen, name) =
        (facts.model.service(service), facts.idle.services[service], facts.model.service_name(service));
    let (patience, path) = (facts.patience[service], facts.model.service_path(service) + ".queue.limit");
    let serves = facts.capacity[service] / spec.instances.as_f64();
    // Half the slack, so that the slower attempts still finish in time behind a full queue.
    let fitting = two_digits((patience - seen.hold).max(0.0) * serves / 2.0);
    let (capacity, waits) = (Rate::computed(serves), Seconds::computed(patience));
    let waits_briefly = spec.queue.max_wait.is_some_and(|most| most.as_secs() + seen.hold < patience);
    if spec.cancels && patience.is_finite() || spec.consumer.is_some() || seen.hold < 1e-9 || waits_briefly {
        return None;
    }
    let permitted = spec.admission.concurrency.map(|most| Count::new(most.get().saturating_sub(spec.workers.get())));
    let Some(limit) = spec.queue.limit.into_iter().chain(permitted).min() else {
        let (harm, fitting) = if patience.is_finite() && spec.queue.order == Order::Lifo {
            ("those at the back are for callers who have left".to_owned(), fitting)
        } else if patience.is_finite() {
            let most = (patience * serves).floor();
            (format!("past {most} waiting ({waits} × {capacity}) the oldest are for callers who have left"), fitting)
        } else {
            (format!("each second at twice its {capacity} adds a second to every wait"), two_digits(serves))
        };
        let message =
            format!("The queue of {name} has no limit: {harm}, and its memory grows while the overload lasts.");
        let advice = format!("Set a limit, about {fitting}.");
        return Some(Finding { code: FindingCode::UnboundedQueue, path, message, advice });
    };
    let wait = limit.as_f64() / serves;
    let serves_the_departed = spec.queue.order == Order::Fifo && spec.queue.min_time_left.is_none();
    (serves_the_departed && seen.hold < patience && wait + seen.hold >= patience).then(|| Finding {
        code: FindingCode::QueueOutlastsTimeout,
        path,
        message: format!(
            "A full queue at {name} takes {} ({limit} ÷ {capacity}) and the work {}, but a caller waits {waits}. \
             Once it is full, {name} works for callers who have left.",
            Seconds::computed(wait),
            Seconds::computed(seen.hold)
        ),
        advice: format!("Cut the limit to about {fitting}, or serve the newest first (order: Lifo)."),
    })
}

/// Rounded down, but to no less than one, since advice to have no queue at all would surprise.
fn two_digits(places: f64) -> f64 {
    let step = 10f64.powf((places.log10().floor() - 1.0).max(0.0));
    ((places / step).floor() * step).max(1.0)
}

pub(super) fn past_the_knee(facts: &Facts<'_>, service: usize) -> Option<Finding> {
    let (workers, seen) = (facts.model.service(service).workers, facts.idle.services[service]);
    let (rate, name) = (facts.plain[service], facts.model.service_name(service));
    // No knee is below a half, and finding one is not free.
    let used = Some(rate / seen.capacity).filter(|&used| used > 0.5)?;
    let knee = Station::new(Seconds::computed(seen.hold), workers.get(), None).ok()?.knee().get();
    (used > knee).then(|| Finding {
        code: FindingCode::PastTheKnee,
        path: facts.model.service_path(service) + ".workers",
        message: format!(
            "{name} runs at {} before any retry ({} × {} ÷ {workers}). Past {}, latency climbs faster than load.",
            about(used),
            Rate::computed(rate / facts.model.service(service).instances.as_f64()),
            Seconds::computed(seen.hold),
            about(knee)
        ),
        advice: format!("Raise the workers to {}, or cut the work.", (workers.as_f64() * used / knee).ceil()),
    })
}
