//! The one layer that retries, and its budget.

use super::Draft;
use crate::{Model, model::Call};

/// Retries stay at the deepest layer that has them, which is the nearest to the failure and repeats the least work.
pub(super) fn choose(draft: &mut Draft<'_>, may_cut: bool) {
    let model = draft.model.clone();
    let graph = model.graph();
    // By site: the deepest call below it that retries, and the share of its attempts that fail with no load.
    let mut below = vec![None; graph.sites.len()];
    let mut failing = vec![0.0_f64; graph.sites.len()];
    for &index in graph.site_order.iter().rev() {
        let site = &graph.sites[index];
        let call = model.call(&graph.sites[index]);
        failing[index] = model.service(site.to).errors.get();
        for next in graph.outgoing[site.to]
            .clone()
            .filter(|&next| model.service(site.to).makes(call, model.call(&graph.sites[next])))
        {
            let inner = model.call(&graph.sites[next]);
            below[index] = below[index].or(below[next]).or(inner.retries().map(|_| next));
            failing[index] +=
                if inner.optional || inner.retries().is_some() { 0.0 } else { inner.count.get() * failing[next] };
        }
        let at = model.call_path(site);
        match below[index].filter(|_| may_cut && failing[index] == 0.0) {
            _ if call.retries().is_none() => {}
            Some(budget) => draft.set(
                &format!("{at}.retry.attempts"),
                1,
                &format!("{} retries further down, and layers multiply.", name(&model, budget)),
            ),
            None => give_budget(draft, &at, call, failing[index]),
        }
    }
}

fn name(model: &Model, site: usize) -> String {
    let site = &model.graph().sites[site];
    format!("{} → {}", model.caller_name(site), model.service_name(site.to))
}

fn give_budget(draft: &mut Draft<'_>, at: &str, call: &Call, failing: f64) {
    let percent = (30.0 * failing).ceil().clamp(1.0, 10.0) * 10.0;
    if call.budget().is_none() && call.attempts() as f64 > 1.0 + percent / 100.0 {
        let most =
            if call.has_unlimited_attempts() { "without end".to_owned() } else { format!("{} times", call.attempts()) };
        let reason = format!("This layer retries. When all fail, the load then grows by {percent}%, and not {most}.");
        draft.set(&format!("{at}.retry.budget"), format!("Ratio(ratio: \"{percent}%\")"), &reason);
    }
}
