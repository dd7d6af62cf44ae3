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

use studies::Studies;

use crate::{Model, Seconds, check::Report};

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

/// Draws a model and its check.
///
/// ```
/// use tipover::{Model, report::{Page, Plot}};
///
/// let model = Model::from_ron(include_str!("../../models/small-pool.ron"))?;
/// let report = tipover::check(&model);
/// assert!(Page::new(&model, &report).svg(Plot::Hysteresis).is_some_and(|svg| svg.contains("you are here")));
/// # Ok::<(), tipover::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Page<'a> {
    model: &'a Model,
    report: &'a Report,
    time_limit: Option<Duration>,
}

impl<'a> Page<'a> {
    /// `report` is the check of `model`.
    pub fn new(model: &'a Model, report: &'a Report) -> Self {
        Self { model, report, time_limit: None }
    }

    /// Leaves out, and names on the page, the studies that have not ended by then. The one that is under way is left to
    /// end on a thread of its own.
    pub fn time_limit(self, limit: Seconds) -> Self {
        Self { time_limit: Some(Duration::from_secs_f64(limit.as_secs().min(1e7))), ..self }
    }

    /// The whole page. It also searches for fixes, a way out and the risk, which takes seconds.
    pub fn html(&self) -> String {
        let studies = self.time_limit.map_or_else(
            || studies::in_turn(self.model, self.report).last(),
            |limit| self.studies_until(Instant::now() + limit),
        );
        page::html(self.model, self.report, &studies.unwrap_or_default())
    }

    fn studies_until(&self, deadline: Instant) -> Option<Studies> {
        let ((sender, receiver), model, report) = (mpsc::channel(), self.model.clone(), self.report.clone());
        let work = move || studies::in_turn(&model, &report).try_for_each(|so_far| sender.send(so_far).ok());
        std::thread::Builder::new().spawn(work).ok()?;
        std::iter::from_fn(|| receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()).last()
    }

    /// One plot. `None` if the model has nothing to show in it.
    pub fn svg(&self, plot: Plot) -> Option<String> {
        let (model, report, mut studies) = (self.model, self.report, Studies::default());
        match plot {
            Plot::Calls => {}
            Plot::Hysteresis | Plot::Latency => studies::branches(model, report, &mut studies),
            Plot::Clients | Plot::Server => studies::replay(model, report, &mut studies),
            Plot::Map => studies::map(model, report, &mut studies),
        }
        plots::draw(plot, model, report, &studies)
    }
}

/// A name that fits a box or an axis. Names often differ only at the end, so it is the middle that goes.
fn shortened(name: &str) -> String {
    match name.chars().collect::<Vec<_>>() {
        chars if chars.len() > 15 => chars[..7].iter().chain(&['…']).chain(&chars[chars.len() - 7..]).collect(),
        _ => name.to_owned(),
    }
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
