//! A model with some of its cells set apart from the rest, so that trouble can be put into those alone.

use crate::{
    Count, Model, Rate,
    model::{Call, Cells, Endpoint, Load, Parts, Service},
};

/// The name of what belongs to the cells that are apart.
pub(crate) fn apart(name: &str) -> String {
    format!("{name} (troubled)")
}

/// Each client is followed, after all the others, by its tenants on `hit` of the cells. Returns which clients have any.
pub(crate) fn split(model: &Model, cells: &Cells, hit: u64) -> (Model, Vec<usize>) {
    let graph = model.graph();
    let share = hit as f64 / cells.count.as_f64();
    let is_celled = |service: usize| cells.services.iter().any(|name| name == model.service_name(service));
    let above: Vec<_> = (0..graph.order.len())
        .filter(|&service| is_celled(service))
        .map(|service| graph.upstream_of(service))
        .collect();
    let leads_in = |service: usize| above.iter().any(|upstream| upstream[service]);
    let into_cell = |call: &Call| match model.service_index(&call.to) {
        Ok(to) if is_celled(to) => Call { to: apart(&call.to), name: Some(call.label().to_owned()), ..call.clone() },
        // A shared service on the way tells the two kinds of tenant apart by endpoint.
        Ok(to) if leads_in(to) => call.clone().endpoint(apart(call.endpoint.as_deref().unwrap_or_default())),
        _ => call.clone(),
    };
    let mut parts = Parts { cells: None, scenarios: Default::default(), require: Vec::new(), ..model.parts().clone() };
    for (index, (name, whole)) in model.parts().services.iter().enumerate().filter(|&(index, _)| leads_in(index)) {
        let rest = &mut parts.services[index];
        if is_celled(index) {
            let mut cell = Service { calls: whole.calls.iter().map(into_cell).collect(), ..whole.clone() };
            let part = |all: Count| Count::new((all.get() * hit / cells.count.get()).max(1));
            cell.instances = part(whole.instances);
            rest.instances = Count::new(whole.instances.get() - part(whole.instances).get());
            for (scaler, rest) in cell.autoscale.iter_mut().zip(&mut rest.autoscale) {
                (scaler.max, rest.max) = (part(scaler.max), Count::new(scaler.max.get() - part(scaler.max).get()));
            }
            parts.services.insert(apart(name), cell);
            continue;
        }
        let labels: Vec<_> = whole.calls.iter().map(|call| call.label().to_owned()).collect();
        rest.calls.extend(whole.calls.iter().map(|call| into_cell(call).name(apart(call.label()))));
        rest.endpoints.entry(String::new()).or_default();
        for (name, endpoint) in Vec::from_iter(rest.endpoints.drain(..)) {
            let calls = endpoint.calls.clone().unwrap_or(labels.clone());
            rest.endpoints.insert(apart(&name), endpoint.clone().calls(calls.iter().map(|name| apart(name))));
            rest.endpoints.insert(name, Endpoint { calls: Some(calls), ..endpoint });
        }
    }
    let divided: Vec<_> = (0..model.parts().clients.len()).filter(|&client| leads_in(graph.sites[client].to)).collect();
    for &index in &divided {
        let name = apart(parts.clients.name(index));
        let mut in_the_cell = parts.clients[index].clone();
        (in_the_cell.call, in_the_cell.load, parts.clients[index].load) =
            (into_cell(&in_the_cell.call), part_of(in_the_cell.load, share), part_of(in_the_cell.load, 1.0 - share));
        parts.clients.insert(name, in_the_cell);
    }
    // A call that named no endpoint made all of the calls, which now are those of both kinds.
    for caller in Vec::from_iter(crate::model::Caller::all(&parts)) {
        let is_divided =
            parts.services.get(&caller.call(&parts).to).is_some_and(|callee| callee.endpoints.contains_key(""));
        let call = caller.call_mut(&mut parts);
        call.endpoint = call.endpoint.take().or(is_divided.then(String::new));
    }
    (model.derived(parts), divided)
}

fn part_of(mut load: Load, share: f64) -> Load {
    match &mut load {
        Load::Poisson(rate) | Load::Paced(rate) | Load::Bursty { rate, .. } => {
            *rate = Rate::computed(rate.as_per_second() * share);
        }
        Load::Users { count, .. } | Load::Periodic { count, .. } => *count = count.part(share).max(Count::new(1)),
    }
    load
}
