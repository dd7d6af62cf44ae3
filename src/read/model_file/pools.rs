//! Turns each of a service's `pools` into a service of its own, which its calls go through.

use super::policies::through_pool;
use crate::{
    Count, Error,
    base::error::unknown,
    model::{Call, Caller, Parts, path},
    read::stack::{self, Pool},
};

pub(super) fn resolve(parts: &mut Parts) -> Result<(), Error> {
    for service in 0..parts.services.len() {
        let name = parts.services.name(service).to_owned();
        for (callee, written) in std::mem::take(&mut parts.services[service].pools).iter() {
            let at = path::join(&(path::join("services", &name) + ".pools"), callee);
            let calls = &parts.services[service].calls;
            let places: Vec<usize> = (0..calls.len()).filter(|&place| leads_to(parts, &calls[place], callee)).collect();
            if places.is_empty() {
                return Err(unknown("callee", callee, calls.iter().map(|call| call.to.as_str())).at_path(at));
            } else if written.size.get() == 0 {
                return Err(Error::model("a pool needs a `size` of at least 1").at_path(at));
            }
            let each = parts.provenance.processes.get(&name).copied().unwrap_or(1);
            let processes = Count::new(parts.services[service].instances.get().saturating_mul(each));
            let pool = Pool { size: written.size.get(), max_wait: written.max_wait, queue_limit: None };
            for &place in &places {
                through_pool(
                    parts,
                    Caller::Service(service, place),
                    &stack::own_pool(callee),
                    pool,
                    (&name, processes),
                );
            }
            let made = path::join("services", &parts.services[service].calls[places[0]].to);
            note_move(parts, format!("{at}.size"), format!("{made}.workers"));
            note_move(parts, format!("{at}.max_wait"), format!("{made}.queue.max_wait"));
        }
    }
    Ok(())
}

/// Directly, or through the layers and pools that its sources have put on the way.
fn leads_to(parts: &Parts, call: &Call, callee: &str) -> bool {
    let behind = |call: &&Call| parts.services.get(&call.to).filter(|next| next.only_passes_on())?.calls.first();
    std::iter::successors(Some(call), behind).take(parts.services.len()).any(|call| call.to == callee)
}

/// Moves the guess, the range and the binding of a value to its new path, and lets a setting find it by the old.
fn note_move(parts: &mut Parts, written: String, now: String) {
    if let Some(guess) = parts.assumed.shift_remove(&written) {
        parts.assumed.insert(now.clone(), guess);
    }
    if let Some(range) = parts.ranges.shift_remove(&written) {
        parts.ranges.insert(now.clone(), range);
    }
    for home in parts.provenance.homes.iter_mut().filter(|home| home.path == written) {
        home.path.clone_from(&now);
    }
    parts.provenance.moved.push([written, now]);
}
