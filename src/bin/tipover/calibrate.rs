//! `tipover calibrate`.

use std::path::PathBuf;

use tipover::{
    Model, Probability, Rate, Seconds,
    calibrate::Calibrate,
    diagnose::{Diagnose, Replayed},
};

use crate::{
    diagnostic::{BadInput, say},
    files,
    output::{Output, printable, sparklines},
};

/// Fit a model to latencies, a load test or traces
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tipover calibrate model.ron latency.csv --service db -o fitted.ron
  tipover calibrate model.ron traces.json --sampled 1%
  tipover calibrate model.ron incident.csv --incident")]
pub struct Args {
    /// The model file
    model: PathBuf,
    /// Samples, percentiles or a load test as CSV, Prometheus text, or traces
    data: PathBuf,
    /// The data is an incident's metrics: replay it in the model, and compare
    #[arg(long, conflicts_with_all = ["column", "unit", "sampled", "output"])]
    incident: bool,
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
        if self.incident {
            return self.replay();
        }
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

    fn replay(&self) -> Result<Output, BadInput> {
        /// The points of a curve that fit on a line.
        const WIDTH: usize = 48;
        let model = Model::from_file_in(&files::disk(), &self.model, [""; 0])?;
        let question = self.service.iter().fold(Diagnose::new(), Diagnose::service);
        let found = question.replay_in(&model, &files::disk(), &[&self.data])?;
        let mut output = Output::of(found.headline(), &found);
        output.outcome = Some(found.follows()).into();
        let timeline = found.timeline();
        let curve = |name: &str, rate: fn(&Replayed) -> Rate| {
            let mean = |points: &[Replayed]| {
                Some(points.iter().map(|point| rate(point).as_per_second()).sum::<f64>() / points.len() as f64)
            };
            (name.to_owned(), Vec::from_iter(timeline.chunks(timeline.len().div_ceil(WIDTH).max(1)).map(mean)))
        };
        let curves = [
            curve("requests", Replayed::requests),
            curve("succeeded", Replayed::succeeded),
            curve("predicted", Replayed::predicted),
        ];
        let end = timeline.last().map(Replayed::time).unwrap_or_default();
        if let Some(plot) = sparklines(&curves, &format!("0 s to {end}")) {
            output.code(plot);
        }
        output.paragraph(match found.trigger() {
            Some(trigger) => format!("The load is that of the metrics. The trigger is fitted: {trigger}."),
            None => "The load is that of the metrics, and nothing is fitted.".to_owned(),
        });
        output.rows("timeline", timeline);
        Ok(output)
    }
}
