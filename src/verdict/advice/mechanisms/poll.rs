//! Batches with a poll limit.

use super::prelude::*;

pub(super) fn outlasts_limit(facts: &Facts<'_>, service: ServiceAt<'_>) -> Flaw {
    let Poll { records, limit, .. } = service.spec.poll()?;
    let each = facts.idle[service.index].hold;
    only_if(records.as_f64() * each > 0.8 * limit.as_secs())?;
    let fitting = fitting(limit, each, 0.5);
    let [whole, each] = [records.as_f64() * each, each].map(Seconds::computed);
    let message = format!("A full batch of {service} takes {whole} ({records} × {each}), and the limit is {limit}.");
    service.flaw("consumer.poll.records", message, format!("Take about {fitting} at a time, or raise the limit."))
}

/// The records that take this share of the limit.
fn fitting(limit: Seconds, each: f64, share: f64) -> f64 {
    (share * limit.as_secs() / each).floor().max(1.0)
}

pub(super) fn smaller_batches(scope: &Scope<'_>, service: ServiceAt<'_>) -> Remedy {
    let (Some(poll), each) = (service.spec.poll(), scope.idle.services[service.index].hold) else { return remedy([]) };
    let counts = [0.5, 0.2, 0.05].map(|share| fitting(poll.limit, each, share)).into_iter();
    let smaller = |count| service.set("consumer.poll.records", count, format!("have {service} take {count} at a time"));
    let longer = time(4.0 * each);
    let settings =
        vec![service.setting("consumer.poll.records", 1), service.setting("consumer.poll.limit", longer.exact())];
    let last = Change { action: format!("have {service} take 1 at a time, and allow it {longer}"), settings };
    remedy(
        counts.filter(|&count| count < poll.records.as_f64()).map(smaller).chain((longer > poll.limit).then_some(last)),
    )
}
