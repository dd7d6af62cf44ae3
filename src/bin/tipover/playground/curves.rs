//! A calculator's curve: its own answer, for many values of one flag.

use serde::Serialize;
use serde_json::Value as Json;
use tipover::{Count, Factor, Rate, Ratio, Seconds};

use super::forms::Values;

const STEPS: u32 = 48;

#[derive(Clone, Copy)]
pub struct Curve {
    pub flag: &'static str,
    pub x: Axis,
    pub span: Span,
    /// A JSON pointer, in which `last` is the last of a list.
    pub pointer: &'static str,
    pub y: Axis,
}

#[derive(Clone, Copy, Serialize)]
pub struct Axis {
    label: &'static str,
    unit: Unit,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Unit {
    Count,
    Factor,
    Seconds,
    PerSecond,
    Share,
}

#[derive(Clone, Copy)]
pub enum Span {
    /// From a quarter of the flag's value to twice it.
    Around,
    /// From zero to a little over it.
    Below,
    /// Or up to the flag's value, if that is more.
    Between(f64, f64),
}

#[derive(Serialize)]
pub struct Plotted {
    x: Axis,
    y: Axis,
    points: Vec<[f64; 2]>,
    /// The flag's own value.
    here: Option<f64>,
}

impl Axis {
    pub const fn count(label: &'static str) -> Self {
        Self { label, unit: Unit::Count }
    }

    pub const fn factor(label: &'static str) -> Self {
        Self { label, unit: Unit::Factor }
    }

    pub const fn seconds(label: &'static str) -> Self {
        Self { label, unit: Unit::Seconds }
    }

    pub const fn rate(label: &'static str) -> Self {
        Self { label, unit: Unit::PerSecond }
    }

    pub const fn share(label: &'static str) -> Self {
        Self { label, unit: Unit::Share }
    }
}

impl Unit {
    fn read(self, text: &str) -> Option<f64> {
        let amount = match self {
            Self::Count => text.parse().map(|count: Count| count.get() as f64),
            Self::Factor => text.parse().map(Factor::get),
            Self::Seconds => text.parse().map(Seconds::as_secs),
            Self::PerSecond => text.parse().map(Rate::as_per_second),
            Self::Share => text.parse().map(Ratio::get),
        };
        amount.ok()
    }

    fn write(self, amount: f64) -> String {
        match self {
            Self::Count => format!("{amount:.0}"),
            Self::Factor => amount.to_string(),
            Self::Seconds => format!("{amount}s"),
            Self::PerSecond => format!("{amount}/s"),
            Self::Share => format!("{}%", 100.0 * amount),
        }
    }
}

impl Curve {
    /// `None` if the answer has no such figure with these values.
    pub fn plotted(&self, values: &Values, answer: impl Fn(&Values) -> Option<Json>) -> Option<Plotted> {
        let here = values.get(self.flag).and_then(|text| self.x.unit.read(text));
        let (low, high) = match self.span {
            Span::Around => (0.25 * here?, 2.0 * here?),
            Span::Below => (0.0, 1.25 * here?),
            Span::Between(low, high) => (low, here.map_or(high, |here| high.max(here))),
        };
        let point = |step: u32| {
            let text = self.x.unit.write(low + (high - low) * f64::from(step) / f64::from(STEPS));
            let x = self.x.unit.read(&text)?;
            let mut values = values.clone();
            values.insert(self.flag.to_owned(), text);
            Some([x, self.figure(&answer(&values)?)?])
        };
        let mut points = Vec::from_iter((0..=STEPS).filter_map(point));
        points.dedup();
        (points.len() > 2).then_some(Plotted { x: self.x, y: self.y, points, here })
    }

    fn figure(&self, answer: &Json) -> Option<f64> {
        let found = self.pointer.split('/').skip(1).try_fold(answer, |json, key| match json {
            Json::Array(list) if key == "last" => list.last(),
            Json::Array(list) => list.get(key.parse::<usize>().ok()?),
            _ => json.get(key),
        });
        found?.as_f64()
    }
}
