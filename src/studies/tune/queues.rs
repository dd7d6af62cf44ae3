//! Queues that hold no more than their callers wait for.

use super::Draft;
use crate::{
    Count, Rate, Seconds,
    engines::{fixed_point::nominal, formula::erlang::Occupancy},
    model::{Order, or_never},
    verdict::reduce::Bounds,
};

pub(super) fn limit(draft: &mut Draft<'_>) {
    let model = draft.model.clone();
    let idle = nominal(&model);
    let bounds = Bounds::new(&model);
    for (index, seen) in
        idle.services.iter().enumerate().filter(|(service, seen)| seen.attempts > 0.0 && bounds.is_steady[*service])
    {
        let spec = model.service(index);
        let serves = seen.capacity / model.service(index).instances.as_f64();
        let probes = spec.load_probes().map(|probe| probe.timeout.as_secs()).fold(f64::INFINITY, f64::min);
        let patience = bounds.patience[index].min(probes);
        let now = spec.queue.limit.map_or(f64::INFINITY, Count::as_f64);
        let slack = patience - seen.response.min(patience / 2.0);
        let is_guarded = spec.queue.order != Order::Fifo
            || or_never(spec.queue.max_wait) < slack
            || spec.queue.codel.is_some()
            || spec.admission.adaptive.is_some()
            || spec.admission.concurrency.is_some();
        if now <= 0.7 * slack * serves
            || is_guarded
            || spec.consumer.is_some()
            || seen.hold < 1e-9
            || patience.is_infinite()
        {
            continue;
        }
        // Chance alone must not fill it. Work that varies, and calls that come together, make it longer.
        let together =
            model.calls_to(index).filter(|call| call.parallel).map(|call| call.count.get()).fold(1.0, f64::max);
        let variability = ((together + spec.work.variation()) / 2.0).max(1.0);
        let is_enough = |&places: &f64| {
            Occupancy::new(spec.workers.as_f64(), places / variability, seen.offered().min(0.95).ln()).full < 1e-7
        };
        let fitting = (0.4 * slack * serves).floor().max(1.0);
        let places = std::iter::successors(Some(fitting), |places| Some((places * 1.2).ceil()))
            .take(60)
            .find(is_enough)
            .unwrap_or(now);
        let who = if probes < bounds.patience[index] { "its probe" } else { "a caller" };
        let wait = Seconds::computed(places / serves);
        let reason = format!(
            "A full queue then takes {wait} at {}, and {who} waits {}.",
            Rate::computed(serves),
            Seconds::computed(patience)
        );
        if places < now {
            draft.set(
                &format!("{}.queue.limit", model.service_path(index)),
                crate::verdict::lab::tidy(places).floor(),
                &reason,
            );
        }
    }
}
