//! One self-contained page about a model, for a design review or the account of an outage. Needs the `report` feature.

mod chart;
mod edges;
mod experiment;
mod graph;
mod outline;
mod page;
mod plots;
mod studies;

// For the binary alone, and not promised.
#[doc(hidden)]
pub use outline::{Frame, Outline};
use studies::Studies;
use web_time::Instant;

use crate::{Model, Seconds, verdict::check::Report};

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
    /// How far the nearest numbers are from changing the verdict.
    Margins,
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
    time_limit: Option<Seconds>,
}

impl<'a> Page<'a> {
    /// `report` is the check of `model`.
    pub fn new(model: &'a Model, report: &'a Report) -> Self {
        Self { model, report, time_limit: None }
    }

    /// Starts no further study after this long by the clock. The page names those that it leaves out.
    pub fn time_limit(self, limit: Seconds) -> Self {
        Self { time_limit: Some(limit), ..self }
    }

    /// The whole page. It also searches for fixes, a way out and the risk, which takes seconds.
    pub fn html(&self) -> String {
        page::html(self.model, self.report, &self.studies().last().unwrap_or_default())
    }

    /// The page with the replay and the curves, and with the names of the commands that give the rest. It takes no search.
    pub fn brief(&self) -> String {
        let mut studies = Studies::default();
        studies::replay(self.model, self.report, &mut studies);
        studies::branches(self.model, self.report, &mut studies);
        page::html(self.model, self.report, &studies)
    }

    /// The page before any study, and again after each, for a caller that shows progress or cannot wait.
    pub fn drafts(&self) -> impl Iterator<Item = String> {
        self.studies().map(|so_far| page::html(self.model, self.report, &so_far))
    }

    fn studies(&self) -> impl Iterator<Item = Studies> {
        let clock = self.time_limit.map(|limit| (Instant::now(), limit.as_secs()));
        let in_time = studies::IN_TURN
            .iter()
            .take_while(move |_| clock.is_none_or(|(start, limit)| start.elapsed().as_secs_f64() < limit));
        std::iter::once(Studies::default()).chain(in_time.scan(Studies::default(), |so_far, study| {
            study(self.model, self.report, so_far);
            Some(so_far.clone())
        }))
    }

    /// One plot. `None` if the model has nothing to show in it.
    pub fn svg(&self, plot: Plot) -> Option<String> {
        let model = self.model;
        let report = self.report;
        let mut studies = Studies::default();
        match plot {
            Plot::Calls => {}
            Plot::Hysteresis | Plot::Latency => studies::branches(model, report, &mut studies),
            Plot::Clients | Plot::Server => studies::replay(model, report, &mut studies),
            Plot::Map => studies::map(model, report, &mut studies),
            Plot::Margins => studies::edges(model, report, &mut studies),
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
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(|c: char| c.is_control() || reorders(c) || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}
