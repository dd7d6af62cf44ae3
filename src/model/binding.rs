//! Values that are read at every run from where they really live, so that the model cannot drift from them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::{Count, Seconds};

/// Where a value lives: in a `variable` or an `argument` of a workload, or in a `file` under a `key` or at a `pattern`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Binding {
    #[serde(default, skip_serializing_if = "is_default")]
    pub variable: Option<String>,
    /// A flag, such as `--threads`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub argument: Option<String>,
    /// The service whose workload has that, if it is not the one in the path.
    #[serde(default, skip_serializing_if = "is_default")]
    pub of: Option<String>,
    /// From the model's own folder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub file: Option<String>,
    /// In YAML, JSON, TOML or a `.env` file, with dots between its parts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<String>,
    /// A regular expression whose one group is the value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pattern: Option<String>,
    /// That of a bare number, such as `ms`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unit: Option<String>,
    /// What is added to the number: 1 for retries that stand for attempts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plus: Option<Count>,
}

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.variable.as_ref().or(self.argument.as_ref()), &self.file) {
            (Some(name), _) => f.write_str(name),
            (None, file) => write!(f, "a value in {}", file.as_deref().unwrap_or_default()),
        }
    }
}

/// Some text in a file.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Quote {
    pub text: String,
    pub file: String,
    pub line: usize,
}

impl Quote {
    pub fn place(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }
}

/// Where a value of the model is set in a team's own stack, or would be.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Home {
    pub path: String,
    /// What it is called there.
    pub key: String,
    /// `None` if it is an option of a library that nothing is bound to.
    pub value: Option<Quote>,
    pub unit: Option<String>,
    pub plus: u64,
}

impl Home {
    /// How to give it a value of the model's.
    pub fn advice(&self, value: &str) -> String {
        let in_unit = |time: Seconds| {
            let unit: Seconds = format!("1{}", self.unit.as_ref()?).parse().ok()?;
            Some(crate::base::units::short(time.as_secs() / unit.as_secs()).to_string())
        };
        let as_count = value.parse::<u64>().ok().map(|count| count.saturating_sub(self.plus).to_string());
        let written = as_count.or_else(|| in_unit(value.parse().ok()?)).unwrap_or(value.to_owned());
        match &self.value {
            Some(now) => format!("In {}: set {} to {written}", now.place(), self.key),
            None => format!(
                "Set {} to {written}{}",
                self.key,
                self.unit.as_ref().map_or(String::new(), |unit| format!(" {unit}"))
            ),
        }
    }
}
