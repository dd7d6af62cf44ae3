//! Changes in a model's sources that may matter, and that do not show in the model.

use std::fmt;

use super::Cause;
use crate::{Model, model::UnreadSetting};

answer! {
    /// A change that may bear on time, attempts or concurrency, and was not understood.
    Unread {
        /// The file that has it, or had.
        file: String => &str,
        /// Its line there, unless it is the whole file that is not known.
        line: Option<usize>,
        /// What changed, and why that was not understood.
        text: String => &str,
        /// What accepts it, as the `unread` of an entry in the model's `accept` list.
        accept: Option<String> => Option<&str>,
    }
}

impl Unread {
    pub(super) fn whole_file(file: String, text: String) -> Self {
        Self { file, line: None, text, accept: None }
    }

    /// `place` is the later of the two settings that there is.
    fn new(place: &UnreadSetting, was: Option<&UnreadSetting>, is: Option<&UnreadSetting>) -> Self {
        let key = &place.key;
        let change = match (was.map(UnreadSetting::shown), is.map(UnreadSetting::shown)) {
            (Some(Some(was)), Some(Some(is))) => format!("changes `{key}` from {was} to {is}"),
            (Some(_), Some(_)) => format!("changes `{key}`"),
            (None, Some(Some(is))) => format!("sets `{key}` to {is}"),
            (None, _) => format!("adds `{key}`"),
            (Some(_), None) => format!("removes `{key}`"),
        };
        let owner = place.service.as_ref().map_or(String::new(), |service| format!(" for {service}"));
        let why = if place.overruled_at.is_some() {
            "where the model writes its own value"
        } else {
            "which the model does not read"
        };
        let accept =
            is.map_or(Some("none"), UnreadSetting::shown).map_or(key.clone(), |value| format!("{key}={value}"));
        Self {
            file: place.file.clone(),
            line: Some(place.line),
            text: format!("{change}{owner}, {why}"),
            accept: Some(accept),
        }
    }
}

impl fmt::Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line} {}", self.file, self.text),
            None => write!(f, "{} {}", self.file, self.text),
        }
    }
}

/// Those that the later model does not accept.
pub(super) fn between(old: &Model, new: &Model, causes: &[Cause]) -> Vec<Unread> {
    // A service that only one model has may be the other's under a new name.
    let service = |setting: &UnreadSetting| {
        setting.service.clone().filter(|name| old.service_index(name).is_ok() == new.service_index(name).is_ok())
    };
    let is_same_setting = |was: &UnreadSetting, is: &UnreadSetting| {
        was.key == is.key && was.scope == is.scope && service(was) == service(is)
    };
    let mut removed: Vec<&UnreadSetting> = comparable(old, new).collect();
    let mut added = Vec::new();
    for is in comparable(new, old) {
        match removed.iter().position(|was| is_same_setting(was, is) && was.value == is.value) {
            Some(place) => drop(removed.remove(place)),
            None => added.push(is),
        }
    }
    let mut changes = Vec::new();
    for is in added {
        let was = removed.iter().position(|was| is_same_setting(was, is)).map(|place| removed.remove(place));
        changes.push((is, Unread::new(is, was, Some(is))));
    }
    changes.extend(removed.into_iter().map(|was| (was, Unread::new(was, Some(was), None))));
    changes.retain(|(setting, unread)| {
        let mut accepted = new.parts().accept.iter();
        let is_accepted = accepted.any(|entry| entry.covers_unread(setting, unread.accept().unwrap_or_default()));
        !is_accepted && !is_followed(setting, causes)
    });
    let mut all: Vec<Unread> = changes.into_iter().map(|(_, unread)| unread).collect();
    all.dedup();
    all
}

/// A service that only one model has is compared as a whole, and not setting by setting.
fn comparable<'a>(model: &'a Model, other: &'a Model) -> impl Iterator<Item = &'a UnreadSetting> {
    let has_new_names = other.service_names().any(|name| model.service_index(name).is_err());
    let is_in_both = move |setting: &&UnreadSetting| {
        let service = setting.service.as_deref().filter(|service| model.service_index(service).is_ok());
        service.is_none_or(|service| has_new_names || other.service_index(service).is_ok())
    };
    model.parts().unread.iter().filter(is_in_both)
}

/// Whether the model writes its own value for a setting, and that has been changed too.
fn is_followed(setting: &UnreadSetting, causes: &[Cause]) -> bool {
    setting.overruled_at.as_ref().is_some_and(|at| causes.iter().any(|cause| cause.path().starts_with(at)))
}
