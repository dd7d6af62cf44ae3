//! `tipover report`.

use std::path::PathBuf;

use tipover::report::{self, Plot};

use crate::{
    diagnostic::BadInput,
    files,
    input::ModelArgs,
    output::{Block, Output},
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
    #[arg(long, value_enum)]
    plot: Option<Kind>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Calls,
    Hysteresis,
    Clients,
    Server,
    Latency,
    Map,
}

impl Args {
    pub fn run(self) -> Result<Output, BadInput> {
        let (model, file) = (self.model.read()?, self.output.display().to_string());
        let extension = self.output.extension().map(|extension| extension.to_string_lossy().to_lowercase());
        // Any other name might be the model's own, or something else that must not be lost.
        let (mut output, text) = match (extension.as_deref(), self.plot) {
            (Some("html" | "htm"), None) => {
                let (report, page) = report::page(&model);
                let mut output = Output::new(report.headline());
                output.key("verdict", report.verdict().to_string());
                output.show(Block::Paragraph(format!("Wrote {file}.")));
                (output, page)
            }
            (Some("svg"), kind) => {
                let plots = [Plot::Calls, Plot::Hysteresis, Plot::Clients, Plot::Server, Plot::Latency, Plot::Map];
                let svg = report::svg(&model, plots[kind.unwrap_or(Kind::Hysteresis) as usize]);
                (
                    Output::new(format!("Wrote {file}.")),
                    svg.ok_or(BadInput::Plain("this model has nothing to show in that plot".to_owned()))?,
                )
            }
            _ => return Err(BadInput::Plain(format!("{file} must end in .html, or in .svg for one plot"))),
        };
        files::write(&self.output, &text, true, |_| Ok(()))?;
        output.key("file", file);
        Ok(output)
    }
}
