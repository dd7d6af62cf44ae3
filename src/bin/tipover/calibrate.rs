//! `tipover calibrate`.

use std::path::PathBuf;

use tipover::{Probability, Seconds, calibrate::Calibrate};

use crate::{
    diagnostic::{BadInput, say},
    files,
    output::{Output, printable},
};

/// Fit a model to latencies, a load test or traces
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tipover calibrate model.ron latency.csv --service db -o fitted.ron
  tipover calibrate model.ron traces.json --sampled 1%")]
pub struct Args {
    /// The model file
    model: PathBuf,
    /// Samples, percentiles or a load test as CSV, Prometheus text, or traces
    data: PathBuf,
    /// The service that was measured [default: the only one]
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// The column of latencies or, in Prometheus text, a piece of the lines to use
    #[arg(long, value_name = "NAME")]
    column: Option<String>,
    /// The unit of the latencies, such as ms [default: from the heading]
    #[arg(long, value_parser = |unit: &str| format!("1{unit}").parse::<Seconds>())]
    unit: Option<Seconds>,
    /// The share of the requests that were traced
    #[arg(long, value_name = "SHARE")]
    sampled: Option<Probability>,
    /// Write the fitted model here, with its comments
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, requires = "output")]
    force: bool,
}

impl Args {
    pub fn run(self) -> Result<Output, BadInput> {
        let mut calibrate = Calibrate::new();
        if let Some(service) = self.service {
            calibrate = calibrate.service(service);
        }
        if let Some(column) = self.column {
            calibrate = calibrate.column(column);
        }
        if let Some(unit) = self.unit {
            calibrate = calibrate.unit(unit);
        }
        if let Some(sampled) = self.sampled {
            calibrate = calibrate.sampled(sampled);
        }
        let found = calibrate.run_in(&files::disk(), &self.model, &self.data)?;
        let mut output = Output::of(found.headline(), &found);
        output.paragraph(found.quality());
        output.list("Values", found.settings().iter().map(|setting| vec![setting.to_string()]));
        output.list("Ranges, for verify", found.ranges().map(|range| vec![range]));
        for warning in found.warnings() {
            say(&format!("warning: {}", printable(warning)));
        }
        if let Some(file) = &self.output {
            files::may_update(&self.model);
            files::write_model(file, if files::is_json(file) { found.to_json() } else { found.to_ron() }, self.force)?;
        }
        output.paragraph(self.output.map_or("Nothing was written; -o FILE saves the model.".to_owned(), |file| {
            format!("Wrote {}.", file.display())
        }));
        Ok(output)
    }
}
