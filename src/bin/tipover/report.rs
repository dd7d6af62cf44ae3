//! `tipover report`.

use std::{
    path::PathBuf,
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, Instant},
};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use tipover::{
    Model, Seconds,
    check::{Checker, Report},
    report::{Page, Plot},
};

use crate::{
    diagnostic::{BadInput, say},
    files,
    input::ModelArgs,
    output::{Output, with_status},
};

/// Write one page with plots, to bring to a review
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tipover report models/checkout.ron -o checkout.html
  tipover report models/checkout.ron -o loop.svg --plot hysteresis

Exits 0 whatever the verdict.")]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// The page, or with .svg one plot. It is replaced if it exists
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Which plot an SVG file gets [default: hysteresis]
    #[arg(long, value_parser = PossibleValuesParser::new(PLOTS.map(|plot| plot.0)).map(named))]
    plot: Option<Plot>,
    /// Leave out the studies that have not ended this long after the check. Two runs may then differ
    #[arg(long, value_name = "DURATION")]
    time_limit: Option<Seconds>,
}

const PLOTS: [(&str, Plot); 7] = [
    ("calls", Plot::Calls),
    ("hysteresis", Plot::Hysteresis),
    ("clients", Plot::Clients),
    ("server", Plot::Server),
    ("latency", Plot::Latency),
    ("map", Plot::Map),
    ("margins", Plot::Margins),
];
fn named(name: String) -> Plot {
    PLOTS.iter().find(|&&(known, _)| known == name).map_or(Plot::Hysteresis, |&(_, plot)| plot)
}

impl Args {
    pub fn run(self) -> Result<Output, BadInput> {
        let model = self.model.read_named()?;
        let file = self.output.display().to_string();
        let extension = self.output.extension().map(|extension| extension.to_string_lossy().to_lowercase());
        // Any other name might be the model's own, or something else that must not be lost.
        let (mut output, text) = match (extension.as_deref(), self.plot) {
            (Some("html" | "htm"), None) => {
                let (report, page) = with_status(|show| {
                    let report = Checker::new(&model).run_telling(&|stage| show(stage.to_string()));
                    show(format!("{}; looking for fixes, a way out and the edges", report.verdict()));
                    let page = match self.time_limit {
                        Some(limit) => page_within(limit, model, report.clone()),
                        None => Page::new(&model, &report).html(),
                    };
                    (report, page)
                });
                let mut output = Output::new(report.headline());
                output.key("verdict", report.verdict().to_string());
                output.paragraph(format!("Wrote {file}."));
                (output, page)
            }
            (Some("svg"), plot) => {
                let svg = Page::new(&model, &tipover::check(&model)).svg(plot.unwrap_or(Plot::Hysteresis));
                (
                    Output::new(format!("Wrote {file}.")),
                    svg.ok_or(BadInput::Plain("this model has nothing to show in that plot".to_owned()))?,
                )
            }
            (Some("html" | "htm"), Some(_)) => {
                return Err(BadInput::Plain(
                    "a page has every plot; for --plot, give a file that ends in .svg".to_owned(),
                ));
            }
            _ => return Err(BadInput::Plain(format!("{file} must end in .html, or in .svg for one plot"))),
        };
        files::write(&self.output, &text, true)?;
        output.key("file", file);
        Ok(output)
    }
}

/// The last draft that is ready in time. A study that is still under way ends with the process.
fn page_within(limit: Seconds, model: Model, report: Report) -> String {
    let deadline = Instant::now() + Duration::from_secs_f64(limit.as_secs().min(1e7));
    let (sender, drafts) = mpsc::channel();
    std::thread::spawn(move || Page::new(&model, &report).drafts().try_for_each(|draft| sender.send(draft)));
    let mut page = drafts.recv().unwrap_or_default();
    loop {
        match drafts.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(draft) => page = draft,
            Err(RecvTimeoutError::Disconnected) => return page,
            Err(RecvTimeoutError::Timeout) => {
                say("warning: some studies took too long for the page, which names the commands that give them");
                return page;
            }
        }
    }
}
