//! Instances for N+1, and pools by Little's law.

use super::Draft;
use crate::{Rate, Ratio, Rounded, Seconds, engines::fixed_point::nominal};

/// No service is to be more than `busiest` used with one instance, or one zone, lost.
pub(super) fn size(draft: &mut Draft<'_>, busiest: f64) {
    let model = draft.model.clone();
    for (index, seen) in nominal(&model).services.iter().enumerate() {
        let spec = model.service(index);
        let at = model.service_path(index);
        let used = seen.offered();
        let instances = spec.instances.get();
        let rate = Rate::computed(seen.attempts);
        let left = |all: u64| all - spec.zones.map_or(1, |zones| all.div_ceil(zones.get().max(2)));
        // One instance is a store or a pool, which more copies would not be.
        if instances > 1 && !spec.only_passes_on() && spec.leader.is_none() {
            let needed = used * instances as f64 / busiest;
            let Some(count) =
                (instances..100_000).find(|&count| left(count) as f64 >= needed).filter(|&count| count > instances)
            else {
                continue;
            };
            let each = Rate::computed(seen.capacity / instances as f64);
            let lost = if spec.zones.is_some() { "a zone" } else { "one" };
            let after = Ratio::computed((100.0 * needed * busiest / left(count) as f64).round() / 100.0);
            if spec.autoscale.is_some_and(|autoscale| autoscale.max.get() < count) {
                draft.set(&format!("{at}.autoscale.max"), count, "No fewer than its instances.");
            }
            draft.set(
                &format!("{at}.instances"),
                count,
                &format!("N+1: each serves {each}, so with {lost} lost, {rate} keeps the rest {after} busy."),
            );
            continue;
        }
        let busy = seen.attempts * seen.hold / instances as f64;
        let workers = (busy / busiest).ceil();
        if workers > spec.workers.as_f64() && spec.slowdown.best_concurrency().is_none_or(|best| workers <= best) {
            let each = Rate::computed(seen.attempts / instances as f64);
            let hold = Seconds::computed(seen.hold);
            let reason = format!(
                "Little's law: {each} × {hold} keeps {} busy, which is {} of these.",
                Rounded::new(busy),
                crate::base::units::about(busy / workers)
            );
            draft.set(&format!("{at}.workers"), workers, &reason);
        }
    }
}
