//! Fits a model to measurements. Needs the `import` feature.

mod histogram;
mod scaling;
mod table;
mod traces;
mod work;

use std::path::Path;

pub(crate) use work::Latencies;

use fieldwork::Fieldwork;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::{
    Error, Files, Model, Probability, Seconds, Setting,
    base::{
        notation::ron::to_pretty_ron,
        units::{short, short_time},
    },
    model::{Parts, Span, path},
    read::{
        model_file::{self, apply, edit, to_json},
        traces::Spans,
    },
};

/// Reads latency samples, percentiles, a Prometheus histogram, a load test's table or traces.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Calibrate {
    service: Option<String>,
    column: Option<String>,
    unit: Option<Seconds>,
    sampled: Option<Probability>,
}

/// What the measurements say.
#[derive(Clone, Debug, Default, PartialEq, Fieldwork)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Calibration {
    /// The answer in a sentence.
    headline: String,
    /// How well that fits the data.
    quality: String,
    /// The values that were fitted.
    settings: Vec<Setting>,
    /// Each path with its low and high end.
    #[field(skip)]
    ranges: Vec<[String; 3]>,
    /// Why the values may not mean what they seem to.
    warnings: Vec<String>,
    #[field(skip)]
    ron: String,
    #[field(skip)]
    json: String,
}

impl Serialize for Calibration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = json!({
            "summary": self.headline(),
            "quality": self.quality(),
            "set": Setting::by_path(&self.settings),
            "ranges": Vec::from_iter(self.ranges()),
            "warnings": self.warnings(),
        });
        object.serialize(serializer)
    }
}

impl Calibrate {
    /// With everything taken from the data.
    pub fn new() -> Self {
        Self::default()
    }

    /// The service that was measured, if the model has several.
    pub fn service(self, name: impl Into<String>) -> Self {
        Self { service: Some(name.into()), ..self }
    }

    /// The column of latencies or, in Prometheus text, a piece of the lines to use.
    pub fn column(self, name: impl Into<String>) -> Self {
        Self { column: Some(name.into()), ..self }
    }

    setters! {
        /// What a latency of 1 means, if the data does not say.
        unit(Seconds),
        /// The share of the requests that were traced.
        sampled(Probability),
    }

    /// Fits the model in one file to the data in another. Neither is changed.
    pub fn run(&self, model_file: &Path, data_file: &Path) -> Result<Calibration, Error> {
        self.run_in(&Files::disk(), model_file, data_file)
    }

    /// The same, with the files taken from `files`. For text, that is [`Files::in_memory`].
    pub fn run_in(&self, files: &Files, model_file: &Path, data_file: &Path) -> Result<Calibration, Error> {
        let model = Model::from_file_in(files, model_file, [""; 0])?;
        let text = files.text(model_file, model_file::LARGEST_FILE)?;
        let mut parts = model_file::parse(&text, files)?;
        let mut spans = Spans::default();
        let before = parts.clone();
        let in_file = |error: Error| error.in_file(data_file.display().to_string());
        let mut found = if spans.read(files, data_file)? {
            traces::fit(&mut parts, spans, self.sampled.map_or(1.0, Probability::get)).map_err(in_file)?
        } else {
            let data = files.text(data_file, 512)?;
            self.fit(&model, &parts, &data).map_err(|error| in_file(error.on_line_of(&data)))?
        };
        apply(&mut parts, found.settings.iter().map(Setting::to_string))?;
        for setting in &found.settings {
            parts.assumed.shift_remove(setting.path());
            parts.ranges.retain(|at, _| at != setting.path() && !at.starts_with(&format!("{}.", setting.path())));
        }
        found.ranges.retain(|[_, low, high]| low != high);
        for [at, low, high] in found.ranges.clone() {
            parts.ranges.insert(at, Span { low, high });
        }
        found.ron = to_pretty_ron(&parts);
        found.json = to_json(&parts);
        let edited = edit::with_changes(&text, &before, &parts);
        model_file::read(&edited, files, model_file.parent().unwrap_or(Path::new("")), [""; 0])?;
        let edited = files.with_line_ends_of(model_file, &edited);
        if model_file::is_json(&text) {
            found.json = edited;
        } else {
            found.ron = edited;
        }
        Ok(found)
    }

    fn fit(&self, model: &Model, parts: &Parts, data: &str) -> Result<Calibration, Error> {
        if data.trim_start().starts_with('{') {
            return Err(Error::syntax("this is JSON with no spans; traces must be OTLP, Jaeger, Zipkin or Tempo"));
        }
        let service = match &self.service {
            Some(name) => model.service_index(name)?,
            None if parts.services.len() == 1 => 0,
            None => {
                let names = parts.services.names().collect::<Vec<_>>().join(", ");
                let message = format!("say which service was measured: {names}");
                return Err(Error::model(message).with_option("service"));
            }
        };
        let at = path::join("services", model.service_name(service));
        let latencies = if histogram::is_prometheus(data) {
            histogram::read(data, self.column.as_deref(), self.unit)?
        } else {
            match table::read(data, self.column.as_deref(), self.unit)? {
                table::Data::Latencies(latencies) => latencies,
                table::Data::LoadTest(points) => return scaling::fit(&at, model.service(service), &points),
            }
        };
        let mut found = latencies.fit(&at)?;
        found.warnings.extend(latencies.queueing(model, service));
        Ok(found)
    }
}

impl Calibration {
    /// Their uncertainty, as `PATH=FROM..TO`.
    pub fn ranges(&self) -> impl Iterator<Item = String> {
        self.ranges.iter().map(|[at, low, high]| format!("{at}={low}..{high}"))
    }

    /// The model with those values and ranges. One that was RON keeps its comments.
    pub fn to_ron(&self) -> &str {
        &self.ron
    }

    /// The same as JSON.
    pub fn to_json(&self) -> &str {
        &self.json
    }
}
