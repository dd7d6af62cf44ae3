//! The models for which the solver's equations hold.
//!
//! They take attempts to come independently, a quota's stalls to be short, and work that has started to be finished.
//! Where that is far from so, the solver can be wrong by any factor, and so it is not asked.

use super::mechanisms::{autoscale::barely_grows_by_waiting, parallel::most_at_once};
use crate::model::{Analysis, Caller, Model, Service};

/// A quota's stalls are short if every caller waits for this many of its periods.
const PERIODS: f64 = 5.0;
/// The most attempts that hedges may make of one request at one service. More feed on each other's slow tails.
const MOST_COPIES: f64 = 3.0;

/// Whether it can say what a model does as long as nothing switches.
pub(crate) fn can_follow(model: &Model) -> bool {
    match model.analysis() {
        Analysis::Bounds | Analysis::Solver => true,
        Analysis::Estimate | Analysis::AtRest => {
            let bunches = Bunch::at_each_service(model);
            bunches.iter().enumerate().all(|(service, bunch)| fits(model, service, bunch))
        }
        Analysis::Simulation => false,
    }
}

/// The most attempts that one request can have at a service at one time.
#[derive(Clone, Copy)]
struct Bunch {
    attempts: f64,
    /// The factor in that which is from hedges.
    copies: f64,
}

impl Bunch {
    const ONE: Self = Self { attempts: 1.0, copies: 1.0 };

    fn at_each_service(model: &Model) -> Vec<Self> {
        let graph = model.graph();
        let mut bunches = vec![Self::ONE; graph.order.len()];
        for site in graph.site_order.iter().map(|&site| &graph.sites[site]) {
            let call = model.call(site);
            let (above, at_once) = match site.caller {
                Caller::Client(_) => (Self::ONE, most_at_once(call)),
                Caller::Service(caller, _) if call.parallel => {
                    let beside =
                        model.service(caller).calls.iter().filter(|other| other.parallel && other.to == call.to);
                    (bunches[caller], beside.map(most_at_once).sum())
                }
                Caller::Service(caller, _) => (bunches[caller], most_at_once(call)),
            };
            let copies = call.hedge.map_or(1.0, |hedge| hedge.attempts.as_f64());
            let bunch = &mut bunches[site.to];
            bunch.attempts = bunch.attempts.max(above.attempts * at_once);
            bunch.copies = bunch.copies.max(above.copies * copies);
        }
        bunches
    }
}

fn fits(model: &Model, service: usize, bunch: &Bunch) -> bool {
    let spec = model.service(service);
    let calls = || model.calls_to(service);
    let cores = spec.slowdown.cores.map_or(f64::INFINITY, crate::Cores::get);
    let workers = spec.admission.concurrency.map_or(spec.workers, |limit| limit.min(spec.workers)).as_f64();
    let side_by_side = spec.instances.as_f64() * workers.min(cores.ceil());
    let bulkheads = calls().filter_map(|call| call.concurrency).map(|limit| limit.as_f64() / 2.0);
    let burst = spec.admission.rate.map(|_| spec.admission.burst.as_f64() / 2.0);
    let room = bulkheads.chain(burst).fold(side_by_side, f64::min).max(1.0);

    let stall = spec.slowdown.longest_stall();
    let waits_out_stalls = calls().all(|call| call.patience() >= PERIODS * stall);
    let cancels_early =
        spec.cancels && (bunch.copies > 1.0 || cores < workers || calls().any(|call| call.need.is_some()));
    let is_spread_out = bunch.attempts <= room && bunch.copies <= MOST_COPIES;
    is_spread_out && waits_out_stalls && !cancels_early && !falls_back_when_late(spec) && !barely_grows_by_waiting(spec)
}

/// A call whose inherited deadline has passed fails unsent, and takes its fallback. The solver only leaves such a call out.
fn falls_back_when_late(service: &Service) -> bool {
    service.calls.iter().any(|call| call.inherit_deadline && call.fallback.is_some())
}
