//! Settings in a model's sources that may bear on its behaviour, and that it does not read.

use crate::Seconds;

/// A value of more characters than these is not printed.
const LONGEST_SHOWN: usize = 40;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct UnreadSetting {
    /// The service, or else the workload, whose program gets it.
    pub service: Option<String>,
    /// The object or the file that has it.
    pub scope: String,
    /// Where in that it applies: its route, its block or its section, and its turn among repeats of a flag.
    pub context: String,
    pub container: Option<String>,
    pub key: String,
    pub value: String,
    /// Whether the value may be a credential.
    pub is_private: bool,
    pub file: String,
    pub line: usize,
    pub kind: UnreadKind,
}

/// Why a change to it does not show in the model.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(not(feature = "import"), expect(dead_code, reason = "only sources have them"))]
pub(crate) enum UnreadKind {
    #[default]
    NotModelled,
    /// The model writes a value in its place, at this path.
    Overruled(String),
    /// It is a route's, and the model takes a harsher route for the same calls.
    PassedOver,
    /// It is a whole workload. The model sees one come, but takes its going for a change to the defaults.
    Workload,
}

impl UnreadSetting {
    /// Its value, if that can be printed.
    pub fn shown(&self) -> Option<&str> {
        let is_short = (1..=LONGEST_SHOWN).contains(&self.value.chars().count());
        (is_short && !self.is_private).then_some(&self.value)
    }

    pub fn overruled_at(&self) -> Option<&str> {
        if let UnreadKind::Overruled(at) = &self.kind { Some(at) } else { None }
    }

    /// `1s` and `1000ms` are the same.
    pub fn has_the_value_of(&self, other: &Self) -> bool {
        self.value == other.value
            || self.value.parse::<Seconds>().is_ok_and(|time| other.value.parse().ok() == Some(time))
    }

    /// As a number of any unit, if it is one.
    pub fn size(&self) -> Option<f64> {
        self.value.parse().ok().or(self.value.parse().ok().map(Seconds::as_secs))
    }

    /// The value that a source has for a field which the model writes itself, below the call or service `at`.
    #[cfg(feature = "import")]
    pub fn overruled(origin: &super::Origin, at: &str, field: &str, value: String) -> Self {
        let (file, line) = origin.file_and_line(field);
        let key = origin.places.iter().find(|place| place.field == field && !place.key.is_empty());
        Self {
            scope: at.to_owned(),
            key: key.map_or(field, |place| place.key).to_owned(),
            value,
            file: file.to_owned(),
            line,
            kind: UnreadKind::Overruled(format!("{at}.{field}")),
            ..Self::default()
        }
    }
}
