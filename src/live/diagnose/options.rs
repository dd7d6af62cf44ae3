//! What the user says about the metrics.

use super::Signal;
use crate::{Model, Probability, Seconds};

const USUAL_BAR: f64 = 0.9;

/// Reads an incident's metrics.
///
/// ```
/// use tipover::{Files, diagnose::{Diagnose, State}};
///
/// let found = Diagnose::new().run_in(&Files::disk(), &["docs/example/incident.csv"])?;
/// assert_eq!(found.state(), State::Metastable);
/// # Ok::<(), tipover::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Diagnose {
    /// Each rate's column, file or query.
    pub(super) places: Vec<(Signal, String)>,
    pub(super) time: Option<String>,
    pub(super) service_column: Option<String>,
    pub(super) service: Option<String>,
    pub(super) only: String,
    pub(super) aliases: Vec<(String, String)>,
    pub(super) model: Option<Model>,
    pub(super) are_counters: Option<bool>,
    pub(super) apart: Option<Seconds>,
    pub(super) step: Option<Seconds>,
    healthy: Option<Probability>,
}

impl Diagnose {
    /// With everything taken from the data.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says where a rate is: its column, its file or, for a Prometheus, its query.
    pub fn signal(mut self, signal: Signal, place: impl Into<String>) -> Self {
        self.places.retain(|(earlier, _)| *earlier != signal);
        self.places.push((signal, place.into()));
        self
    }

    /// The column of times.
    pub fn time(self, column: impl Into<String>) -> Self {
        Self { time: Some(column.into()), ..self }
    }

    /// The column that names each row's service.
    pub fn service_column(self, column: impl Into<String>) -> Self {
        Self { service_column: Some(column.into()), ..self }
    }

    /// Looks at this service alone. Rates that name no service are taken to be its.
    pub fn service(self, name: impl Into<String>) -> Self {
        Self { service: Some(name.into()), ..self }
    }

    /// Matchers for every query of a known family, such as `cluster="eu"`.
    pub fn only(self, matchers: impl Into<String>) -> Self {
        Self { only: matchers.into().trim().trim_matches(['{', '}']).to_owned(), ..self }
    }

    /// Says that a name in the metrics means this service.
    pub fn same(mut self, name: impl Into<String>, service: impl Into<String>) -> Self {
        self.aliases.push((name.into(), service.into()));
        self
    }

    /// Takes who calls whom from a model, and gives the limits to put on its clients.
    pub fn model(self, model: &Model) -> Self {
        Self { model: Some(model.clone()), ..self }
    }

    setters! {
        /// Whether the figures in files are counters, and not rates.
        are_counters(bool),
        /// The time between scrapes.
        apart(Seconds),
        /// The time between the points that a Prometheus is asked for.
        step(Seconds),
        /// The share of requests that succeed when it is healthy. 90% by default.
        healthy(Probability),
    }

    /// The service that a name in the metrics means.
    pub(super) fn name_of(&self, name: &str) -> String {
        self.aliases.iter().find(|(alias, _)| alias == name).map_or(name, |(_, service)| service).to_owned()
    }

    /// The share of requests that succeed when it is healthy.
    pub(super) fn bar(&self) -> f64 {
        self.healthy.map_or(USUAL_BAR, Probability::get)
    }
}
