//! What an answer could not establish.

use std::fmt;

use serde::Serialize;

use crate::engines::sim::Limit;

words! {
    /// Why something could not be established.
    CaveatKind {
        /// A search ran out of effort. [`Model::with_effort`](crate::Model::with_effort) allows more.
        Effort = "effort",
        /// The solver did not settle, or the two engines disagree.
        Engines = "engines",
        /// A source of the model could not be read, or does not fit it.
        Source = "source",
        /// A number is only a guess.
        Guess = "guess",
        /// A source has a setting that the model has not.
        NotModelled = "not-modelled",
        /// How a figure was come by, or is to be read.
        Note = "note",
    }
}

/// One thing that an answer could not establish.
#[derive(Clone, Debug, PartialEq)]
pub struct Caveat {
    kind: CaveatKind,
    text: String,
}

impl Caveat {
    pub(crate) fn new(kind: CaveatKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into() }
    }

    /// That something could not be followed to its end within a limit of the simulator.
    pub(crate) fn unfinished(what: &str, limit: Limit) -> Self {
        let kind = if limit == Limit::Attempts { CaveatKind::Effort } else { CaveatKind::Note };
        Self::new(kind, format!("{what} could not be judged within {limit}"))
    }

    /// What sort of gap it is, and so what would close it.
    pub fn kind(&self) -> CaveatKind {
        self.kind
    }
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A result's caveats, and the same in words.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(transparent)]
pub(crate) struct Caveats {
    #[serde(skip)]
    all: Vec<Caveat>,
    texts: Vec<String>,
}

impl Caveats {
    pub fn push(&mut self, caveat: Caveat) {
        if !self.all.contains(&caveat) {
            self.texts.push(caveat.to_string());
            self.all.push(caveat);
        }
    }

    pub fn all(&self) -> &[Caveat] {
        &self.all
    }

    pub fn texts(&self) -> &[String] {
        &self.texts
    }
}

impl Extend<Caveat> for Caveats {
    fn extend<I: IntoIterator<Item = Caveat>>(&mut self, caveats: I) {
        for caveat in caveats {
            self.push(caveat);
        }
    }
}

impl FromIterator<Caveat> for Caveats {
    fn from_iter<I: IntoIterator<Item = Caveat>>(caveats: I) -> Self {
        let mut all = Self::default();
        all.extend(caveats);
        all
    }
}
