//! How long a system remembers, which sets the length of every trigger and every wait for an outcome.

use crate::model::{Call, Load, Model, or_never};

/// The time in seconds for a request to run its course when queues are full: through its timeouts, retries and
/// backoff, and through the queues that it leaves work in. Waits beyond `longest_heeded` are left out.
pub(crate) fn memory(model: &Model, longest_heeded: f64) -> f64 {
    let graph = model.graph();
    // For each service, how long an attempt takes with empty queues, and with full ones.
    let (mut quick, mut slow) = (vec![0.0; graph.order.len()], vec![0.0; graph.order.len()]);
    for &index in graph.order.iter().rev() {
        let (service, calls) = (model.service(index), || graph.sites[graph.outgoing[index].clone()].iter());
        let own = service.work.mean();
        quick[index] = own + calls().map(|site| model.call(site).count.get() * quick[site.to]).sum::<f64>();
        let waits = calls().map(|site| (model.call(site).count.get(), duration(model.call(site), slow[site.to])));
        let calling: f64 = waits.filter(|&(count, _)| count > 0.0).map(|(count, time)| count.min(2.0) * time).sum();
        let hold = if service.blocking { own + calling } else { own };
        let turns = service.queue.limit.map_or(f64::INFINITY, |limit| limit.as_f64() / service.workers.as_f64());
        slow[index] = 4.0 * own + calling + if turns * hold > 0.0 { turns * hold } else { 0.0 };
    }
    let calls = graph.sites.iter().map(|site| duration(model.call(site), slow[site.to]));
    let clients = model.parts().clients.values().flat_map(|client| match client.load {
        Load::Users { think, .. } => [or_never(client.within), think.as_secs() / 2.0],
        _ => [or_never(client.within), 0.0],
    });
    let longest =
        |times: &mut dyn Iterator<Item = f64>| times.filter(|&time| time < longest_heeded).fold(0.0, f64::max);
    let waited = longest(&mut calls.chain(clients)).max(10.0 * longest(&mut quick.into_iter()));
    // A queue far longer than anyone waits is judged by whether it drains, not by waiting for that.
    waited.max(longest(&mut slow.into_iter()).min(2.0 * waited)).max(1e-6)
}

/// How long a call takes if every attempt fails, after `response` or its timeout.
fn duration(call: &Call, response: f64) -> f64 {
    let backoff = call.retries().and_then(|retry| retry.backoff);
    let pauses: f64 = backoff.map_or(0.0, |backoff| (1..call.attempts()).map(|retry| backoff.before(retry)).sum());
    (call.attempts() as f64 * response.min(or_never(call.timeout)) + pauses).min(or_never(call.deadline))
}

/// Rounded up to two significant digits, so that a scenario reads as a person would write it.
pub(crate) fn tidy(value: f64) -> f64 {
    let text = format!("{value:.1e}");
    let nearest: f64 = text.parse().unwrap_or(value);
    let exponent = text.split_once('e').map_or("0", |(_, exponent)| exponent);
    let step: f64 = format!("0.1e{exponent}").parse().unwrap_or(0.0);
    if nearest >= value * (1.0 - 1e-9) { nearest } else { format!("{:.1e}", nearest + step).parse().unwrap_or(value) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tidying_never_rounds_down() {
        assert_eq!([1.4, 1.41, 0.0996, 123.0, 9.91].map(tidy), [1.4, 1.5, 0.1, 130.0, 10.0]);
    }
}
