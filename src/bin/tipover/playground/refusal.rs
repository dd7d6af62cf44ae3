//! Bad input, with the place that the page marks.

use serde::Serialize;
use tipover::{Error, Location};

use crate::diagnostic::BadInput;

#[derive(Debug, Default, Serialize)]
pub struct Refusal {
    /// It names no flag and no place.
    message: String,
    /// The fields of a form that it is about.
    fields: Vec<String>,
    file: Option<String>,
    location: Option<Box<Location>>,
    /// The parameter path.
    path: Option<String>,
}

impl Refusal {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    pub fn at(self, fields: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { fields: fields.into_iter().map(Into::into).collect(), ..self }
    }

    pub fn has_a_field(&self) -> bool {
        !self.fields.is_empty()
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self {
            message: error.message().to_owned(),
            fields: error.option().map(str::to_owned).into_iter().collect(),
            file: error.file().map(str::to_owned),
            location: error.location().cloned().map(Box::new),
            path: error.path().map(str::to_owned),
        }
    }
}

impl From<BadInput> for Refusal {
    fn from(error: BadInput) -> Self {
        match error {
            BadInput::Library(error) => error.into(),
            BadInput::Plain(message) => Self::new(message),
        }
    }
}
