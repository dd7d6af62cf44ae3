//! What goes into each plot.

use plotters::style::Color;

use super::{
    Plot,
    chart::*,
    graph, shortened,
    studies::{AtLoad, Studies, load_axis},
};
use crate::{
    Model,
    engines::sim::Period,
    verdict::check::{Report, Verdict},
};

pub(super) fn draw(plot: Plot, model: &Model, report: &Report, studies: &Studies) -> Option<String> {
    let chart = match plot {
        Plot::Calls => return Some(graph::svg(model, report)),
        Plot::Margins => return super::edges::svg(studies.margins.as_ref()?),
        Plot::Hysteresis => hysteresis(model, report, &studies.branches)?,
        Plot::Latency => latency(model, report, &studies.branches)?,
        Plot::Clients | Plot::Server => timeline(plot == Plot::Server, model, report, studies)?,
        Plot::Map => map(model, report, studies)?,
    };
    chart.svg()
}

fn against_load(points: &[AtLoad], figure: impl Fn(&AtLoad) -> Option<f64>) -> Vec<(f64, f64)> {
    points.iter().filter_map(|point| Some((point.load, figure(point)?))).collect()
}

/// With the vertical axis just high enough for its lines.
fn fitted(mut chart: Chart) -> Chart {
    chart.axes[1].1 = 1.08 * chart.lines.iter().flat_map(|line| &line.2).map(|point| point.1).fold(1e-6, f64::max);
    chart
}

/// Whether the exit and the tip load are too close to draw apart.
pub(super) fn is_one_load(exit: f64, tip: f64) -> bool {
    exit >= 0.98 * tip
}

fn hysteresis(model: &Model, report: &Report, points: &[AtLoad]) -> Option<Chart> {
    let (load, unit) = load_axis(model, report);
    let [exit, tip] = report.exit_and_tip().map(|scale| scale * load);
    let mut marks = if is_one_load(exit, tip) {
        vec![("exit and tip", tip), ("you are here", load)]
    } else {
        vec![("exit", exit), ("you are here", load), ("tip", tip)]
    };
    marks.retain(|mark| mark.1 > 0.0);
    let mut healthy = against_load(points, |point| point.healthy);
    let mut tipped = against_load(points, |point| point.tipped);
    // The fall at the tip and the rise at the exit close the loop.
    if let Some(last) =
        points.iter().rfind(|point| point.healthy.is_some()).filter(|last| last.load < points[points.len() - 1].load)
    {
        healthy.extend(last.tipped.map(|goodput| (last.load, goodput)));
    }
    if let Some(first) = points.iter().find(|point| point.tipped.is_some()) {
        tipped.splice(..0, first.healthy.map(|goodput| (first.load, goodput)));
    }
    Some(fitted(Chart {
        title: "Goodput against load, when healthy and once tipped".to_owned(),
        axes: [(format!("load ({unit})"), points.last()?.load), ("goodput (requests/s)".to_owned(), 0.0)],
        lines: vec![
            ("healthy", BLUE, healthy),
            (if report.verdict() == Verdict::Broken { "not healthy" } else { "once tipped" }, RED, tipped),
        ],
        marks,
        here: report.equilibria().first().map(|state| (load, state.goodput().as_per_second())),
        ..Chart::default()
    }))
}

fn latency(model: &Model, report: &Report, points: &[AtLoad]) -> Option<Chart> {
    let (load, unit) = load_axis(model, report);
    let line = Some(against_load(points, |point| Some(point.latency? * 1e3))).filter(|line| line.len() > 1)?;
    Some(fitted(Chart {
        title: "Latency against load".to_owned(),
        axes: [(format!("load ({unit})"), points.last()?.load), ("latency (ms)".to_owned(), 0.0)],
        lines: vec![("while healthy", BLUE, line)],
        marks: vec![("you are here", load)],
        ..Chart::default()
    }))
}

fn timeline(of_server: bool, model: &Model, report: &Report, studies: &Studies) -> Option<Chart> {
    let run = studies.replay.as_ref()?;
    let scenario = report.witness()?.scenario()?;
    // The one that the clients' failures are hidden behind, or else the bottleneck.
    let services = run.totals().services().iter().enumerate();
    let wasteful = services.filter(|(_, seen)| seen.wasted() > 0).max_by_key(|(_, seen)| seen.wasted());
    let service =
        wasteful.map(|(service, _)| service).or(report.bottleneck().and_then(|name| model.service_index(name).ok()))?;
    let end = scenario.run().as_secs();
    let line = |count: &dyn Fn(&Period) -> u64| {
        let rows = run.timeline().iter().filter(|row| row.start().as_secs() < 0.995 * end);
        rows.map(|row| {
            (row.start().as_secs() + row.length().as_secs() / 2.0, count(row) as f64 / row.length().as_secs().max(1e-9))
        })
        .collect()
    };
    let (who, lines) = if of_server {
        (
            model.service_name(service),
            vec![
                ("useful", BLUE, line(&|row| row.services()[service].useful())),
                ("completed", ORANGE, line(&|row| row.services()[service].completed())),
            ],
        )
    } else {
        (
            "clients",
            vec![
                ("succeed", BLUE, line(&|row| row.requests().succeeded() - row.requests().degraded())),
                ("attempts sent", ORANGE, line(&|row| row.requests().attempts())),
            ],
        )
    };
    let who = shortened(who);
    let mut chart = fitted(Chart {
        title: format!("The witness, as seen by {who}"),
        axes: [("time (s)".to_owned(), end), (format!("{who} (per s)"), 0.0)],
        lines,
        ..Chart::default()
    });
    let spans = scenario.events().iter().map(|event| {
        [
            (event.at().as_secs(), 0.0),
            (event.until().as_secs().max(event.at().as_secs() + end / 100.0), chart.axes[1].1),
        ]
    });
    chart.cells = spans.map(|corners| ("trigger", GREY.mix(0.5), corners)).collect();
    Some(chart)
}

fn map(model: &Model, report: &Report, studies: &Studies) -> Option<Chart> {
    let (load, unit) = load_axis(model, report);
    let rows = studies.map.as_ref()?;
    let name = report.bottleneck()?;
    let (top, last) = rows.last()?;
    // Each row is a band around its own number of workers.
    let mut cells = Vec::new();
    let mut below = rows[0].0 / 2.0;
    for (index, (workers, row)) in rows.iter().enumerate() {
        let mut left = 0.0;
        let above = rows.get(index + 1).map_or(*workers, |next| f64::midpoint(*workers, next.0));
        for alike in row.chunk_by(|a, b| a.1 == b.1) {
            let (load, verdict) = alike[alike.len() - 1];
            let (kind, colour) = match verdict {
                Verdict::Stable => ("stable", SKY),
                Verdict::Vulnerable => ("vulnerable", ORANGE),
                Verdict::Overloaded | Verdict::Broken => ("down", PLUM),
                Verdict::Unknown => ("unknown", GREY),
            };
            cells.push((kind, colour.to_rgba(), [(std::mem::replace(&mut left, load), below), (load, above)]));
        }
        below = above;
    }
    cells.sort_by_key(|cell| ["stable", "vulnerable", "down"].iter().position(|kind| *kind == cell.0).unwrap_or(3));
    Some(Chart {
        title: "The verdict by load and by workers".to_owned(),
        axes: [(format!("load ({unit})"), last.last()?.0), (format!("workers at {}", shortened(name)), *top)],
        cells,
        marks: vec![("you are here", load)],
        here: Some((load, model.service(model.service_index(name).ok()?).workers.as_f64())),
        ..Chart::default()
    })
}
