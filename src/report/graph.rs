//! The call graph, in layers from the clients down.

use super::{
    chart::{SIZE, opening},
    escaped,
};
use crate::{
    Model, Rate,
    check::Report,
    model::{Caller, Load},
};

const LAYER: f64 = 96.0;
const MOST_ABREAST: usize = 6;

/// `None` if it is too wide to read.
pub(super) fn svg(model: &Model, report: &Report) -> Option<String> {
    let (graph, clients) = (model.graph(), model.parts().clients.len());
    // Clients and then services, each with its layer.
    let mut depths = vec![0; clients + graph.order.len()];
    for &service in &graph.order {
        depths[clients + service] =
            1 + graph.callers(service).map(|caller| depths[clients + caller]).max().unwrap_or(0);
    }
    let abreast = |nodes: &[usize], depth: usize| nodes.iter().filter(|&&other| other == depth).count();
    let widest = depths.iter().map(|&depth| abreast(&depths, depth)).max().filter(|&widest| widest <= MOST_ABREAST)?;
    let (width, height) = (f64::from(SIZE.0).max(150.0 * widest as f64), LAYER * *depths.iter().max()? as f64 + 64.0);
    let place = |node: usize| {
        let depth = depths[node];
        (
            width * (abreast(&depths[..node], depth) as f64 + 0.5) / abreast(&depths, depth) as f64,
            32.0 + LAYER * depth as f64,
        )
    };
    let stroke = |path: &str| match report.sustaining_loop().iter().any(|step| step.path() == path) {
        true => r##"stroke="#D55E00" stroke-width="4""##,
        false => r##"stroke="#222222""##,
    };
    let label = |x: f64, y: f64, style: &str, words: &str| {
        format!(r##"<text x="{x:.0}" y="{y:.0}" fill="#222222" {style}>{}</text>"##, escaped(words))
    };
    let mut svg = opening((width as u32, height as u32), "The call graph")
        + r##"<rect width="100%" height="100%" fill="#FFFFFF"/><g font-family="sans-serif" font-size="14">"##;
    for site in &graph.sites {
        let from = match site.caller {
            Caller::Client(client) => client,
            Caller::Service(service, _) => clients + service,
        };
        let ((x, y), (to_x, to_y), call) = (place(from), place(clients + site.to), model.call(site));
        // A call that skips a layer goes round it.
        let (bend, middle) = ((x + to_x) / 2.0 - if to_y - y > LAYER { 260.0 } else { 0.0 }, (y + to_y) / 2.0);
        let style = stroke(&model.call_path(site));
        svg += &format!(
            r#"<path d="M{x:.0} {:.0}Q{bend:.0} {middle:.0} {to_x:.0} {:.0}" fill="none" {style}/>"#,
            y + 23.0,
            to_y - 23.0
        );
        let tries = call.retries().map(|retry| format!("×{}", retry.attempts));
        let cache = call.cache.is_some().then(|| "cached".to_owned());
        let words: Vec<String> =
            call.timeout.map(|timeout| timeout.to_string()).into_iter().chain(tries).chain(cache).collect();
        svg += &label((x + 2.0 * bend + to_x) / 4.0 + 9.0, middle + 5.0, "", &words.join(" "));
    }
    let loads = model.parts().clients.iter().map(|(name, client)| match client.load {
        Load::Users { count, .. } => (name, format!("{count} users"), stroke("")),
        load => (name, Rate::computed(load.rate(0.0)).to_string(), stroke("")),
    });
    let pools = model.parts().services.iter().enumerate().map(|(index, (name, spec))| {
        let copies = if spec.instances.get() > 1 { format!("{} × ", spec.instances) } else { String::new() };
        (name, format!("{copies}{} workers", spec.workers), stroke(&model.service_path(index)))
    });
    for (node, (name, size, style)) in loads.chain(pools).enumerate() {
        let ((x, y), round) = (place(node), if node < clients { 22 } else { 5 });
        let name =
            if name.chars().count() > 15 { name.chars().take(14).chain(['…']).collect() } else { name.clone() };
        svg += &format!(
            r##"<rect x="{:.0}" y="{:.0}" width="136" height="46" rx="{round}" fill="#FFFFFF" {style}/>"##,
            x - 68.0,
            y - 23.0
        );
        svg += &(label(x, y - 3.0, r#"text-anchor="middle" font-weight="bold""#, &name)
            + &label(x, y + 15.0, r#"text-anchor="middle""#, &size));
    }
    Some(svg + "</g></svg>")
}
