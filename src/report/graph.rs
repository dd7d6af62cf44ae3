//! The call graph, in layers from the clients down.

use indexmap::IndexMap;

use super::{
    chart::{SIZE, opening},
    escaped, shortened,
};
use crate::{
    Model, Rate,
    model::{Call, Caller, Load},
    verdict::check::Report,
};

const LAYER: f64 = 104.0;
const MOST_ABREAST: usize = 6;

/// A client or a service or, in a layer with too many, the rest of them.
struct Node {
    name: String,
    size: String,
    is_client: bool,
    sustains: bool,
}

/// A node's layer, and its place in that.
type Seat = (usize, usize);

/// The clients and then the services by their index in that order, layer by layer.
fn layers(model: &Model) -> Vec<Vec<usize>> {
    let graph = model.graph();
    let clients = model.parts().clients.len();
    let mut depths = vec![0; graph.order.len()];
    let mut layers = vec![(0..clients).collect::<Vec<_>>()];
    for &service in &graph.order {
        depths[service] = 1 + graph.callers(service).map(|caller| depths[caller]).max().unwrap_or(0);
        layers.resize(layers.len().max(depths[service] + 1), Vec::new());
    }
    for (service, &depth) in depths.iter().enumerate() {
        layers[depth].push(clients + service);
    }
    layers
}

/// Whether it needs the whole width of the page.
pub(super) fn is_wide(model: &Model) -> bool {
    layers(model).iter().any(|layer| layer.len() > 3)
}

pub(super) fn svg(model: &Model, report: &Report) -> String {
    let (rows, seats) = seated(model, report);
    let widest = rows.iter().map(Vec::len).max().unwrap_or(1);
    let width = f64::from(SIZE.0).max(150.0 * widest as f64);
    let height = LAYER * (rows.len() - 1) as f64 + 64.0;
    let place = |(row, seat): Seat| (width * (seat as f64 + 0.5) / rows[row].len() as f64, 32.0 + LAYER * row as f64);
    let mut edges: IndexMap<(Seat, Seat), (Vec<String>, bool)> = IndexMap::new();
    let clients = model.parts().clients.len();
    for site in &model.graph().sites {
        let from = match site.caller {
            Caller::Client(client) => client,
            Caller::Service(service, _) => clients + service,
        };
        let (policies, on_loop) = edges.entry((seats[from], seats[clients + site.to])).or_default();
        policies.push(policy(model.call(site)));
        *on_loop |= sustains(report, &model.call_path(site));
    }
    let mut lines = String::new();
    let mut labels = String::new();
    for (&(from, to), (policies, on_loop)) in &edges {
        let (x, y) = place(from);
        let (to_x, to_y) = place(to);
        let y = y + 23.0;
        let to_y = to_y - 23.0;
        // A call that skips a layer goes round it.
        let bend = (x + to_x) / 2.0 - if to_y - y > LAYER { 260.0 } else { 0.0 };
        let middle = (y + to_y) / 2.0;
        let bend = bend.max(-(x + to_x) / 2.0 + 90.0).min((x + to_x) / 2.0);
        lines += &format!(
            r#"<path d="M{x:.0} {y:.0}Q{bend:.0} {middle:.0} {to_x:.0} {to_y:.0}" fill="none" {}/>"#,
            stroke(*on_loop)
        );
        // Calls that fan out or in are furthest apart at their other end.
        let [out, into] =
            [edges.keys().filter(|edge| edge.0 == from).count(), edges.keys().filter(|edge| edge.1 == to).count()];
        let along = if out > into {
            0.72
        } else if out < into {
            0.28
        } else {
            0.5
        };
        let at = |[a, b, c]: [f64; 3]| (1.0 - along) * ((1.0 - along) * a + 2.0 * along * b) + along * along * c;
        let is_one = policies.iter().all(|policy| *policy == policies[0]);
        let words = if is_one { policies[0].clone() } else { format!("{} calls", policies.len()) };
        labels += &on_paper(at([x, bend, to_x]), at([y, middle, to_y]), &words);
    }
    let boxes = rows
        .iter()
        .enumerate()
        .flat_map(|(row, nodes)| nodes.iter().enumerate().map(move |(seat, node)| node.svg(place((row, seat)))));
    opening((width as u32, height as u32), "The call graph")
        + r##"<rect width="100%" height="100%" fill="#FFFFFF"/>"##
        + r#"<g font-family="sans-serif" font-size="14" text-anchor="middle">"#
        + &(lines + &labels + &boxes.collect::<String>())
        + "</g></svg>"
}

/// What to draw in each layer, and where each client and service is. Those on the sustaining loop are the last to be
/// folded into one box.
fn seated(model: &Model, report: &Report) -> (Vec<Vec<Node>>, Vec<Seat>) {
    let parts = model.parts();
    let layers = layers(model);
    let node = |index: usize| match index.checked_sub(parts.clients.len()) {
        None => {
            let size = match parts.clients[index].load {
                Load::Users { count, .. } => format!("{count} users"),
                load => Rate::computed(load.rate(0.0)).to_string(),
            };
            Node { name: parts.clients.name(index).to_owned(), size, is_client: true, sustains: false }
        }
        Some(service) => {
            let spec = model.service(service);
            let copies = if spec.instances.get() > 1 { format!("{} × ", spec.instances) } else { String::new() };
            Node {
                name: model.service_name(service).to_owned(),
                size: format!("{copies}{} workers", spec.workers),
                is_client: false,
                sustains: sustains(report, &model.service_path(service)),
            }
        }
    };
    let mut rows = Vec::new();
    let mut seats = vec![(0, 0); layers.iter().map(Vec::len).sum()];
    for (row, layer) in layers.iter().enumerate() {
        let mut nodes: Vec<(usize, Node)> = layer.iter().map(|&index| (index, node(index))).collect();
        if nodes.len() > MOST_ABREAST {
            nodes.sort_by_key(|(_, node)| (!node.sustains, report.bottleneck() != Some(&node.name)));
        }
        for (seat, &(index, _)) in nodes.iter().enumerate() {
            seats[index] = (row, seat.min(MOST_ABREAST - 1));
        }
        let mut nodes: Vec<Node> = nodes.into_iter().map(|(_, node)| node).collect();
        if nodes.len() > MOST_ABREAST {
            let rest = nodes.split_off(MOST_ABREAST - 1);
            let name = format!("{} more", rest.len());
            let size = if row == 0 { "clients" } else { "services" };
            nodes.push(Node { name, size: size.to_owned(), ..rest[0] });
        }
        rows.push(nodes);
    }
    (rows, seats)
}

impl Node {
    fn svg(&self, (x, y): (f64, f64)) -> String {
        format!(
            r##"<rect x="{:.0}" y="{:.0}" width="136" height="46" rx="{}" fill="#FFFFFF" {}/>"##,
            x - 68.0,
            y - 23.0,
            if self.is_client { 22 } else { 5 },
            stroke(self.sustains)
        ) + &label(x, y - 3.0, r#"font-weight="bold" font-size="13""#, &shortened(&self.name))
            + &label(x, y + 15.0, "", &self.size)
    }
}

fn policy(call: &Call) -> String {
    let tries = call.retries().map(|retry| format!("×{}", retry.attempts));
    let cache = call.cache.is_some().then(|| "cached".to_owned());
    call.timeout.map(|timeout| timeout.to_string()).into_iter().chain(tries).chain(cache).collect::<Vec<_>>().join(" ")
}

fn sustains(report: &Report, path: &str) -> bool {
    report.sustaining_loop().iter().any(|step| step.path() == path)
}

fn stroke(is_thick: bool) -> &'static str {
    if is_thick { r##"stroke="#D55E00" stroke-width="4""## } else { r##"stroke="#222222""## }
}

/// A label that hides the line under it.
fn on_paper(x: f64, y: f64, words: &str) -> String {
    let width = 8.0 * words.chars().count() as f64;
    format!(r##"<rect x="{:.0}" y="{:.0}" width="{width}" height="18" fill="#FFFFFF"/>"##, x - width / 2.0, y - 9.0)
        + &label(x, y + 5.0, "", words)
}

fn label(x: f64, y: f64, style: &str, words: &str) -> String {
    format!(r##"<text x="{x:.0}" y="{y:.0}" fill="#222222" {style}>{}</text>"##, escaped(words))
}
