//! What spans give away of a service's language and libraries.

use std::collections::{BTreeSet, HashMap};

use super::{
    Spans,
    kind::Kind,
    spans::Name,
    tags::{Tag, Tags},
};

/// Those of one service.
#[derive(Clone, Debug, Default)]
pub(crate) struct Signs {
    pub language: Option<String>,
    /// Its kind, if it is a store.
    pub store: Option<String>,
    /// The instrumentation that made its spans.
    pub scopes: BTreeSet<String>,
    /// What its requests call themselves, such as `axios/1.7.2`.
    pub agents: BTreeSet<String>,
}

/// A sign on the span at a place in the order read.
pub(super) struct Noted {
    span: u32,
    tag: Tag,
    text: Name,
}

impl Spans {
    /// These are the tags of the last span, or of its scope or its resource.
    pub(super) fn note_signs_in(&mut self, tags: &Tags) {
        for tag in [Tag::Language, Tag::Scope, Tag::UserAgent] {
            if let Some(text) = tags.get(tag).and_then(|text| text.split(' ').next()) {
                self.note_sign(tag, text);
            }
        }
    }

    pub(super) fn note_sign(&mut self, tag: Tag, text: &str) {
        if let Some(span) = self.all.len().checked_sub(1) {
            self.signs.push(Noted { span: span as u32, tag, text: self.names.of(text) });
        }
    }

    /// By service. The spans must still be in the order read.
    pub(super) fn take_signs(&mut self) -> HashMap<Name, Signs> {
        let mut found = BTreeSet::new();
        // On a server's span, the user agent is its parent's.
        let mut of_parents = HashMap::new();
        for Noted { span, tag, text } in std::mem::take(&mut self.signs) {
            let span = &self.all[span as usize];
            if tag != Tag::UserAgent || span.kind != Kind::Server {
                found.insert((span.service, tag, text));
            } else if span.parent != 0 {
                of_parents.insert((span.trace, span.parent), text);
            }
        }
        for span in self.all.iter().filter(|span| !of_parents.is_empty() && !span.is_proxy) {
            found.extend(of_parents.get(&(span.trace, span.id)).map(|&text| (span.service, Tag::UserAgent, text)));
        }
        let mut by_service = HashMap::<Name, Signs>::new();
        for (service, tag, text) in found {
            let signs = by_service.entry(service).or_default();
            let text = self.names.text(text).to_owned();
            match tag {
                Tag::Language => signs.language = signs.language.take().max(Some(text)),
                Tag::Scope => drop(signs.scopes.insert(text)),
                _ => drop(signs.agents.insert(text)),
            }
        }
        by_service
    }
}
