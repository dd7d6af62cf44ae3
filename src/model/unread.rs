//! Settings in a model's sources that may bear on its behaviour, and that it does not read.

/// A value of more characters than these is not printed.
const LONGEST_SHOWN: usize = 40;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct UnreadSetting {
    /// The service, or else the workload, whose program gets it.
    pub service: Option<String>,
    /// What tells it from others of its key: its container, its object, or the name of its file.
    pub scope: String,
    pub key: String,
    pub value: String,
    /// Whether the value may be a credential.
    pub is_private: bool,
    pub file: String,
    pub line: usize,
    /// The path at which the model writes a value in its place, if that is why it is not read.
    pub overruled_at: Option<String>,
}

impl UnreadSetting {
    /// Its value, if that can be printed.
    pub fn shown(&self) -> Option<&str> {
        let is_short = (1..=LONGEST_SHOWN).contains(&self.value.chars().count());
        (is_short && !self.is_private).then_some(&self.value)
    }

    /// The value that a source has for a field which the model writes itself, below the call or service `at`.
    #[cfg(feature = "import")]
    pub fn overruled(origin: &super::Origin, at: &str, field: &str, value: String) -> Self {
        let (file, line) = origin.file_and_line(field);
        let key = origin.places.iter().find(|place| place.field == field && !place.key.is_empty());
        Self {
            service: None,
            scope: at.to_owned(),
            key: key.map_or(field, |place| place.key).to_owned(),
            value,
            is_private: false,
            file: file.to_owned(),
            line,
            overruled_at: Some(format!("{at}.{field}")),
        }
    }
}
