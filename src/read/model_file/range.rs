//! One number in a model, and the values that it may take.

use fieldwork::Fieldwork;
use indexmap::IndexMap;
use serde::{Serialize, Serializer};

use super::set;
use crate::{
    base::{
        error::{Error, quoted},
        notation::tree::{self, Unit},
        units::{Count, Exact, Factor, Rate, Ratio, Seconds, short, short_time},
    },
    model::{Model, Parts, path},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Range {
    pub path: String,
    pub low: f64,
    pub high: f64,
    /// The model's own value, if it has one.
    pub current: Option<f64>,
    unit: Unit,
}

/// A value for a path.
#[derive(Clone, Debug, PartialEq, Eq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Setting {
    /// The parameter path.
    pub(crate) path: String,
    /// The value, as text.
    pub(crate) value: String,
}

impl Setting {
    pub(crate) fn new(path: impl Into<String>, value: impl ToString) -> Self {
        Self { path: path.into(), value: value.to_string() }
    }

    /// Several as one object, with the paths for keys.
    pub(crate) fn by_path(settings: &[Self]) -> IndexMap<&str, &str> {
        settings.iter().map(|setting| (setting.path(), setting.value())).collect()
    }

    pub(crate) fn serialize_by_path<S: Serializer>(settings: &[Self], serializer: S) -> Result<S::Ok, S::Error> {
        Self::by_path(settings).serialize(serializer)
    }
}

impl std::fmt::Display for Setting {
    /// `PATH=VALUE`, which [`Model::with`] accepts.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}={}", self.path, self.value)
    }
}

impl Model {
    /// A copy with each setting applied in turn.
    pub fn with_settings<'a>(&self, settings: impl IntoIterator<Item = &'a Setting>) -> Result<Self, Error> {
        self.with(settings.into_iter().map(Setting::to_string))
    }

    /// The same for values that were taken from ranges, which the user may not know to be at fault.
    pub(crate) fn at_point(&self, settings: &[Setting]) -> Result<Self, Error> {
        self.with_settings(settings).map_err(|error| {
            let values = settings.iter().map(Setting::to_string).collect::<Vec<_>>().join(", ");
            Error::new(error.kind(), format!("the range reaches {values}, which is not a valid model: {error}"))
        })
    }

    /// The model's `ranges`.
    pub(crate) fn ranges(&self) -> Result<Vec<Range>, Error> {
        let range = |(at, span): (&String, &crate::model::Span)| {
            Range::new(self.parts(), at, &span.low, &span.high)
                .map_err(|error| Error::new(error.kind(), error.message()).at_path(path::join("ranges", at)))
        };
        self.parts().ranges.iter().map(range).collect()
    }
}

impl Range {
    /// One of a single value.
    pub fn at(path: String, unit: Unit, value: f64) -> Self {
        Self { path, low: value, high: value, current: Some(value), unit }
    }

    /// From `PATH=FROM..TO`.
    pub fn parse(model: &Model, text: &str) -> Result<Self, Error> {
        let malformed = || {
            let message = format!("{} is not PATH=FROM..TO; write it like clients.web.load=100/s..900/s", quoted(text));
            Error::parameter(message)
        };
        let (path, span) = path::split_setting(text).map_err(|_| malformed())?;
        let (low, high) = span.split_once("..").ok_or_else(malformed)?;
        Self::new(model.parts(), path, low.trim(), high.trim())
    }

    fn new(parts: &Parts, at: &str, low: &str, high: &str) -> Result<Self, Error> {
        let refusal = |message: String| Error::parameter(message).at_path(at);
        let mut scratch = parts.clone();
        let segments =
            super::wildcard::expand(&mut scratch, &path::split(parts.provenance.as_resolved(at))?)?.swap_remove(0);
        let current = tree::find(&mut scratch, &segments, false)?.and_then(|node| node.quantity());
        let mut end = |text: &str| {
            if text.is_empty() {
                return Err(refusal("the range is missing an end; give both, the low one first".to_owned()));
            }
            set(&mut scratch, at, text)?;
            let quantity = tree::find(&mut scratch, &segments, false)?.and_then(|node| node.quantity());
            quantity
                .ok_or_else(|| refusal(format!("{} is not a number, so it cannot be the end of a range", quoted(text))))
        };
        let (unit, from) = end(low)?;
        let (other, to) = end(high)?;
        let unit = if unit == Unit::Count { other } else { unit };
        if from > to {
            Err(refusal(format!("the range is reversed; write {high} before {low}")))
        } else if from == to {
            Err(refusal(format!("the range is empty, since both ends are {low}; widen it, or set that value instead")))
        } else {
            Ok(Self { path: at.to_owned(), low: from, high: to, current: current.map(|(_, value)| value), unit })
        }
    }

    /// The value in the range that is nearest to the model's own. An absent limit is no limit, so that is the high end.
    pub fn home(&self) -> f64 {
        self.current.map_or(self.high, |current| current.clamp(self.low, self.high))
    }

    /// A part of the range.
    pub fn between(&self, low: f64, high: f64) -> Self {
        Self { low, high, ..self.clone() }
    }

    pub fn is_whole(&self) -> bool {
        self.unit == Unit::Count
    }

    /// The value `share` of the way from the low end to the high end: in equal steps, or else in equal factors.
    pub fn along(&self, share: f64, by_factors: bool) -> f64 {
        let exact = if by_factors && self.low > 0.0 {
            self.low * (self.high / self.low).powf(share)
        } else {
            self.low + (self.high - self.low) * share
        };
        match share {
            0.0 => self.low,
            1.0 => self.high,
            _ => self.rounded(exact),
        }
    }

    /// The nearest value in the range that is short to write.
    pub fn rounded(&self, value: f64) -> f64 {
        // Enough digits for some hundreds of steps.
        let decimals = (self.high / (self.high - self.low)).log10().round() as usize + 2;
        let short =
            if self.is_whole() { value.round() } else { format!("{value:.decimals$e}").parse().unwrap_or(value) };
        short.clamp(self.low, self.high)
    }

    pub fn setting(&self, value: f64) -> Setting {
        let text = match self.unit {
            // A short one is written in its usual unit.
            Unit::Seconds if short(value) == value => short_time(value).exact(),
            Unit::Seconds => Seconds::computed(value).exact(),
            Unit::Rate => Rate::computed(value).exact(),
            Unit::Ratio => Ratio::computed(value).exact(),
            Unit::Count => Count::new(value as u64).exact(),
            Unit::Bytes => crate::Bytes::new(value as u64).exact(),
            Unit::Factor => Factor::computed(value).exact(),
        };
        Setting::new(&self.path, text)
    }
}

/// A setting for each range.
pub(crate) fn settings(ranges: &[Range], values: &[f64]) -> Vec<Setting> {
    ranges.iter().zip(values).map(|(range, &value)| range.setting(value)).collect()
}
