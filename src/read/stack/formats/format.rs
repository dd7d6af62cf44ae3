//! What a reader tells the rest of tipover about the files that it reads.

use super::tree::Node;
use crate::{Error, read::stack::Policy};

pub(super) struct Format {
    /// As the help and errors list it.
    pub name: &'static str,
    pub reads: Reads,
    /// The kinds of Kubernetes object that it looks at.
    pub kinds: &'static [&'static str],
    /// Words of which each of its files has one, by which they are found in a ConfigMap or another wrapper.
    pub marks: &'static [&'static str],
    /// Of the names of its files in a folder, beside those of YAML and JSON.
    pub endings: &'static [&'static str],
}

pub(super) enum Reads {
    /// The YAML and JSON documents of all the files together.
    Documents(fn(&[Node]) -> Vec<Policy>),
    /// One file at a time, in a syntax of its own. `policies` gets the text, and the line above it.
    Text { is_its_own: fn(&str) -> bool, policies: fn(&str, &Node) -> Result<Vec<Policy>, Error> },
    /// Files that include or overlay each other. A `Source` keeps them until all have been read.
    SeveralFiles,
}

impl Format {
    pub const fn new(name: &'static str, reads: Reads) -> Self {
        Self { name, reads, kinds: &[], marks: &[], endings: &[] }
    }
}
