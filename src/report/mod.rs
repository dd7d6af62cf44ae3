//! One self-contained page about a model, for a design review or the account of an outage. Needs the `report` feature.

mod chart;
mod graph;
mod page;
mod plots;
mod studies;

use std::{
    sync::mpsc,
    time::{Duration, Instant},
};

use studies::{STUDIES, Studies};

use crate::{Model, check::Report};

/// The slower studies are left out of a page if they have not ended by then.
const PATIENCE: Duration = Duration::from_secs(12);

/// One of the page's pictures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Plot {
    /// Who calls whom, with the loop that sustains a failure marked.
    Calls,
    /// Goodput against load, when healthy and when tipped.
    Hysteresis,
    /// The witness as the clients see it.
    Clients,
    /// The same as the bottleneck sees it.
    Server,
    /// Latency against load.
    Latency,
    /// The verdict by load and by the bottleneck's workers.
    Map,
}

/// The check of a model, and its page as HTML.
///
/// It returns within about 12 s of the check's start. A study that is still going by then is named on the page, and is
/// left to end on a thread of its own.
pub fn page(model: &Model) -> (Report, String) {
    let (deadline, report) = (Instant::now() + PATIENCE, crate::check(model));
    let (sender, receiver) = mpsc::channel();
    let (own_model, own_report) = (model.clone(), report.clone());
    // If no thread can be had, the page is without those studies.
    let _ = std::thread::Builder::new().spawn(move || {
        let mut studies = Studies::default();
        STUDIES.iter().try_for_each(|study| {
            study(&own_model, &own_report, &mut studies);
            sender.send(studies.clone()).ok()
        })
    });
    let arrivals =
        std::iter::from_fn(|| receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok());
    let html = page::html(model, &report, &arrivals.last().unwrap_or_default());
    (report, html)
}

/// One plot as SVG. `None` if the model has nothing to show in it.
pub fn svg(model: &Model, plot: Plot) -> Option<String> {
    let (report, mut studies) = (crate::check(model), Studies::default());
    match plot {
        Plot::Calls => {}
        Plot::Hysteresis | Plot::Latency => studies::branches(model, &report, &mut studies),
        Plot::Clients | Plot::Server => studies::replay(model, &report, &mut studies),
        Plot::Map => studies::map(model, &report, &mut studies),
    }
    plots::draw(plot, model, &report, &studies)
}

/// Text that stays text, in HTML and in SVG.
fn escaped(text: &str) -> String {
    plain(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Without what XML cannot hold, or what would reorder a line.
fn plain(text: &str) -> String {
    text.replace(
        |c: char| {
            c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
        },
        "\u{fffd}",
    )
}
