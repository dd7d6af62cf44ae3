//! An autoscaler at rest: the instances at which it asks for no more and no fewer.

use crate::model::Service;

/// An instance that is full and yet measures within the tolerance of the target makes no fleet grow. The step from one case to the other
/// is spread over this share of the target, since a search cannot come to rest on a cliff.
const STEP_WIDTH: f64 = 0.1;

/// `rate` attempts come a second. Each holds a worker for `hold`, and needs a core for `work` with no slowdown.
pub fn instances_at_rest(service: &Service, rate: f64, hold: f64, work: f64) -> f64 {
    let fewest = service.instances.as_f64();
    let Some(autoscale) = service.autoscale else { return fewest };
    // The share of one instance that an attempt a second is measured to use.
    let each = autoscale.cpu_request.map_or(hold / service.workers.as_f64(), |request| work / request.get());
    let over_target = each / autoscale.target.get();
    let when_full = over_target * service.capacity(hold, work);
    let can_grow = ((when_full - 1.0 - autoscale.tolerance.get()) / STEP_WIDTH).clamp(0.0, 1.0);
    let most = fewest + can_grow * (autoscale.max.as_f64() - fewest);
    (rate * over_target).min(most).max(fewest)
}

/// Whether a pool that is full of waiting workers measures within that step. It really grows to its most, and sends its callees
/// far more than [`instances_at_rest`] would have it.
pub fn barely_grows_by_waiting(service: &Service) -> bool {
    let Some(autoscale) = service.autoscale.filter(|autoscale| autoscale.cpu_request.is_none()) else { return false };
    let beyond_tolerance = autoscale.target.get().recip() - 1.0 - autoscale.tolerance.get();
    service.blocking && !service.calls.is_empty() && (0.0..STEP_WIDTH).contains(&beyond_tolerance)
}
