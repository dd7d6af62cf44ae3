//! How a family of metrics is described: which counters, with which labels, make each rate.

use crate::{
    live::diagnose::metrics::{Measure, Witness},
    read::prometheus::Labels,
};

/// What exporters put between a histogram's name and `_count`.
const UNITS: [&str; 3] = ["_seconds", "_milliseconds", "_ms"];

/// The names that one label goes by. The first that a series has counts.
pub(super) type Label = &'static [&'static str];

pub(super) struct Family {
    /// As a diagnosis names its source.
    pub name: &'static str,
    /// Who does the counting.
    pub witness: Witness,
    /// The labels that name the service that is called, and those that name its caller.
    pub service: Naming,
    pub caller: Naming,
    /// Series that do not match these are not the family's.
    pub scope: &'static [Matcher],
    /// For each rate of each service and caller, the first that the data has counts.
    pub recipes: &'static [Recipe],
}

/// The labels that name a service.
pub(super) struct Naming {
    pub name: Label,
    pub namespace: Label,
}

/// A rate as a sum of terms. The data has it if it has the first.
pub(super) struct Recipe(pub Measure, pub &'static [Term]);

#[derive(Clone, Copy)]
pub(super) struct Term {
    pub counter: Counter,
    /// Which of the counter's series are looked at.
    pub scope: &'static [Matcher],
    /// Which of those are counted. If none is, the rate is zero, since a counter appears with the first that it counts.
    pub outcome: &'static [Matcher],
    pub sign: f64,
}

/// A counter's name, without `_total` and without a histogram's unit.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Counter {
    Named(&'static str),
    /// Any of these, also with a prefix that an application or a collector adds.
    Like(&'static [&'static str]),
}

/// The values are PromQL's patterns, of which `|`, `.` and a final `.*` are used.
#[derive(Clone, Copy)]
pub(super) enum Matcher {
    Is(Label, &'static str),
    IsNot(Label, &'static str),
}

impl Term {
    pub const fn of(name: &'static str) -> Self {
        Self { counter: Counter::Named(name), scope: &[], outcome: &[], sign: 1.0 }
    }

    pub const fn like(names: &'static [&'static str]) -> Self {
        Self { counter: Counter::Like(names), ..Self::of("") }
    }

    pub const fn among(self, scope: &'static [Matcher]) -> Self {
        Self { scope, ..self }
    }

    pub const fn with(self, outcome: &'static [Matcher]) -> Self {
        Self { outcome, ..self }
    }

    pub const fn subtracted(self) -> Self {
        Self { sign: -1.0, ..self }
    }
}

impl Family {
    pub fn terms(&self) -> impl Iterator<Item = &'static Term> {
        self.recipes.iter().flat_map(|Recipe(_, terms)| *terms)
    }
}

impl Counter {
    pub fn is(self, metric: &str) -> bool {
        let (stem, suffix) = match metric.strip_suffix("_count") {
            Some(histogram) => {
                (UNITS.iter().find_map(|unit| histogram.strip_suffix(unit)).unwrap_or(histogram), "_count")
            }
            None => (metric.strip_suffix("_total").unwrap_or(metric), ""),
        };
        let prefix = |name: &str| stem.strip_suffix(name.strip_suffix(suffix)?);
        match self {
            Self::Named(name) => name == metric || prefix(name) == Some(""),
            Self::Like(names) => {
                names.iter().filter_map(|name| prefix(name)).any(|prefix| prefix.is_empty() || prefix.ends_with('_'))
            }
        }
    }

    /// The same as a regular expression.
    pub fn pattern(self) -> String {
        let pattern = |name: &str| match name.strip_suffix("_count") {
            Some(histogram) => format!("{histogram}({})?_count", UNITS.join("|")),
            None => format!("{name}(_total)?"),
        };
        match self {
            Self::Named(name) => pattern(name),
            Self::Like(names) => {
                format!("(.+_)?({})", Vec::from_iter(names.iter().map(|name| pattern(name))).join("|"))
            }
        }
    }
}

/// The name by which a series has the label, with its value.
pub(super) fn find(label: Label, labels: &Labels) -> Option<(&'static str, &str)> {
    label.iter().find_map(|&name| Some((name, labels.get(name).filter(|value| !value.is_empty())?.as_str())))
}

impl Matcher {
    pub fn label(self) -> Label {
        let (Self::Is(label, _) | Self::IsNot(label, _)) = self;
        label
    }

    pub fn takes(self, labels: &Labels) -> bool {
        let value = find(self.label(), labels).map_or("", |(_, value)| value);
        match self {
            Self::Is(_, pattern) => matches(pattern, value),
            Self::IsNot(_, pattern) => !matches(pattern, value),
        }
    }

    /// For the label by this one of its names.
    pub fn promql(self, name: &str) -> String {
        match self {
            Self::Is(_, pattern) => format!("{name}=~\"{pattern}\""),
            Self::IsNot(_, pattern) => format!("{name}!~\"{pattern}\""),
        }
    }
}

fn matches(pattern: &str, value: &str) -> bool {
    pattern.split('|').any(|choice| {
        let (start, fits) = match choice.strip_suffix(".*") {
            Some(start) => (start, start.len() <= value.len()),
            None => (choice, choice.len() == value.len()),
        };
        fits && start.bytes().zip(value.bytes()).all(|(wanted, found)| wanted == b'.' || wanted == found)
    })
}
