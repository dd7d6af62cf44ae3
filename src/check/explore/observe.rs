//! A simulated system's state, in the figures that the solver gives for an equilibrium.

use crate::{
    fixed_point::{CallFigures, ClientFigures, ServiceFigures, Snapshot, nominal},
    lab::Rig,
    sim::{Engine, Limit, clock::seconds},
};

/// Watches for four memories.
pub(super) fn observe<'a>(rig: &mut Rig<'a>, mut engine: Engine<'a>, healthy: bool) -> Result<Snapshot, Limit> {
    // A prime, so that the looks do not keep step with a schedule.
    const LOOKS: u32 = 257;
    let (model, time, plain) = (rig.model, 4.0 * rig.memory, nominal(rig.model).idle);
    let (requests, served, sent): (Vec<_>, Vec<_>, Vec<_>) =
        (engine.requests().collect(), engine.served().collect(), engine.sent().collect());
    engine.latencies().drain_into(&mut Default::default());
    let mut gauges = vec![[0.0; 3]; served.len()];
    for _ in 0..LOOKS {
        rig.advance(&mut engine, &[], time / f64::from(LOOKS))?;
        for (sums, (seen, slowdown)) in gauges.iter_mut().zip(engine.served().zip(engine.slowdowns())) {
            *sums = [sums[0] + seen.busy() as f64, sums[1] + seen.queued() as f64, sums[2] + slowdown];
        }
    }
    let latency = engine.latencies().percentiles([0.5]).map_or(0.0, |[median]| seconds(median));
    let clients = engine.requests().zip(requests).zip(&plain.clients).map(|((now, then), plain)| {
        let seen = now.since(then);
        let success = (seen.succeeded() - seen.degraded()) as f64 / seen.ended().max(1) as f64;
        let requests = if healthy { plain.requests } else { seen.requests() as f64 / time };
        ClientFigures { requests, success: if seen.ended() == 0 { f64::from(healthy) } else { success }, latency }
    });
    let clients: Vec<_> = clients.collect();
    let cached: Vec<f64> = engine.served().zip(&served).map(|(now, then)| now.since(*then).cached() as f64).collect();
    let services = engine.served().zip(served).zip(gauges).enumerate().map(|(index, ((now, then), gauges))| {
        let (seen, plain, spec) = (now.since(then), plain.services[index], model.service(index));
        let ([busy, queued, slowdown], attempts) = (gauges.map(|sum| sum / f64::from(LOOKS)), seen.attempts() as f64);
        let workers = spec.workers.as_f64() * (now.serving() as f64).max(spec.instances.as_f64());
        let through = (seen.completed() + seen.cancelled()) as f64 / time;
        let hold = if through > 0.0 && busy > 0.0 { busy / through } else { plain.hold };
        let grows =
            spec.queue.limit.is_none() && (now.queued() as f64 - then.queued() as f64) > 3.0 * (2.0 * attempts).sqrt();
        // With every request served, fewer attempts than usual can only be noise.
        let floor = f64::from(healthy && cached[index] == 0.0 && seen.blocked() == 0);
        ServiceFigures {
            attempts: attempts / time,
            amplification: if plain.attempts > 0.0 { (attempts / time / plain.attempts).max(floor) } else { 1.0 },
            hold,
            capacity: workers / hold,
            busy: busy / workers,
            response: plain.response.max(hold),
            wait: if grows { f64::INFINITY } else { queued / (through + seen.dropped() as f64 / time).max(1.0 / time) },
            rejected: seen.rejected() as f64 / attempts.max(1.0),
            slowdown,
            restarts: seen.restarts() as f64 / time,
            tripped: seen.tripped() as f64 / (attempts + seen.blocked() as f64).max(1.0),
        }
    });
    let services: Vec<_> = services.collect();
    let calls = engine.sent().zip(sent).zip(&model.graph().sites).map(|((now, then), site)| {
        let (calls, attempts, callee) = ((now.0 - then.0) as f64, (now.1 - then.1) as f64, services[site.to]);
        let attempts_per_call = (attempts / calls.max(1.0)).max(1.0);
        let each = (callee.wait + callee.response).min(model.call(site).patience()).min(time);
        CallFigures {
            rate: calls / time,
            missed: calls / (calls + cached[site.to]).max(1.0),
            attempts_per_call,
            mean_time: attempts_per_call * each,
        }
    });
    Ok(Snapshot {
        healthy,
        requests: clients.iter().map(|client| client.requests).sum(),
        goodput: clients.iter().map(|client| client.requests * client.success).sum(),
        calls: calls.collect(),
        clients,
        services,
    })
}
