//! Changes in a model's sources that may matter, and that do not show in the model.

use std::fmt;

use fieldwork::Fieldwork;
use serde::Serialize;

use super::Cause;
use crate::{
    Model,
    model::{Field, FieldPath, UnreadKind, UnreadSetting},
};

/// A change that may bear on time, attempts or concurrency, and was not understood.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Unread {
    /// The file that has it, or had.
    file: String,
    /// Its line there, unless it is the whole file that is not known.
    #[field(copy)]
    line: Option<usize>,
    /// What changed, and why that was not understood.
    text: String,
    /// What accepts it, as the `unread` of an entry in the model's `accept` list.
    accept: Option<String>,
}

impl Unread {
    pub(super) fn whole_file(file: String, text: String) -> Self {
        Self { file, line: None, text, accept: None }
    }

    /// `place` is the later of the two settings that there is.
    fn new(place: &UnreadSetting, was: Option<&UnreadSetting>, is: Option<&UnreadSetting>) -> Self {
        let key = &place.key;
        let change = match (was.map(UnreadSetting::shown), is.map(UnreadSetting::shown)) {
            _ if was.zip(is).is_some_and(|(was, is)| was.has_the_value_of(is)) => format!("moves `{key}`"),
            (Some(Some(was)), Some(Some(is))) => format!("changes `{key}` from {was} to {is}"),
            (Some(_), Some(_)) => format!("changes `{key}`"),
            (None, Some(Some(is))) => format!("sets `{key}` to {is}"),
            (None, _) => format!("adds `{key}`"),
            (Some(_), None) => format!("removes `{key}`"),
        };
        let owner = place.service.as_ref().map_or(String::new(), |service| format!(" for {service}"));
        let text = match place.kind {
            UnreadKind::NotModelled => format!("{change}{owner}, which the model does not read"),
            UnreadKind::Overruled(_) => format!("{change}{owner}, where the model writes its own value"),
            UnreadKind::PassedOver => {
                format!("changes how the route `{key}` differs from the harshest, which the model takes for all calls")
            }
            UnreadKind::Workload => format!("had the workload{owner}, and the sources now have none"),
        };
        let accept =
            is.map_or(Some("none"), UnreadSetting::shown).map_or(key.clone(), |value| format!("{key}={value}"));
        Self { file: place.file.clone(), line: Some(place.line), text, accept: Some(accept) }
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
    // So may a container that only one has.
    let container = |setting: &UnreadSetting| {
        let is_in = |model: &Model| model.provenance().unread.iter().any(|other| other.container == setting.container);
        setting.container.clone().filter(|_| is_in(old) && is_in(new))
    };
    let has_same_key = |was: &UnreadSetting, is: &UnreadSetting| {
        was.key == is.key && was.scope == is.scope && service(was) == service(is)
    };
    let has_same_place = |was: &UnreadSetting, is: &UnreadSetting| {
        has_same_key(was, is) && was.context == is.context && container(was) == container(is)
    };
    let mut removed: Vec<&UnreadSetting> = comparable(old, new).collect();
    let mut added = Vec::new();
    for is in comparable(new, old) {
        match removed.iter().position(|was| has_same_place(was, is) && was.has_the_value_of(is)) {
            Some(place) => drop(removed.remove(place)),
            None if is.kind == UnreadKind::Workload => {}
            None => added.push(is),
        }
    }
    let mut changes = Vec::new();
    for is in added {
        let in_place = removed.iter().position(|was| has_same_place(was, is));
        let was = in_place.or(removed.iter().position(|was| has_same_key(was, is))).map(|place| removed.remove(place));
        if !is_followed(was, is, causes) {
            changes.push((is, Unread::new(is, was, Some(is))));
        }
    }
    removed.retain(|was| !is_followed(None, was, causes));
    changes.extend(removed.into_iter().map(|was| (was, Unread::new(was, Some(was), None))));
    changes.retain(|(setting, unread)| {
        !new.parts().accept.iter().any(|entry| entry.covers_unread(setting, unread.accept().unwrap_or_default()))
    });
    let mut all: Vec<Unread> = changes.into_iter().map(|(_, unread)| unread).collect();
    all.extend(causes.iter().filter_map(|cause| less_memory(new, cause)));
    all.dedup();
    all
}

/// A lower limit on memory does nothing in a model that does not say what a request takes.
fn less_memory(new: &Model, cause: &Cause) -> Option<Unread> {
    let service =
        new.service_at(cause.path()).filter(|_| FieldPath::new(cause.path()).field() == Field::MemoryLimit)?;
    let has_fallen = cause.numbers.is_some_and(|numbers| numbers.to < numbers.from);
    let name = new.service_name(service);
    (has_fallen && new.service(service).memory.per_request.is_none()).then(|| Unread {
        file: cause.file().unwrap_or_default().to_owned(),
        line: cause.line(),
        text: format!(
            "lowers the memory limit of {name} to {}, and the model has no `memory.per_request` there",
            cause.to()
        ),
        accept: None,
    })
}

/// A service that only one model has is compared as a whole, and not setting by setting.
fn comparable<'a>(model: &'a Model, other: &'a Model) -> impl Iterator<Item = &'a UnreadSetting> {
    let has_new_names = other.service_names().any(|name| model.service_index(name).is_err());
    let is_in_both = move |setting: &&UnreadSetting| {
        let service = setting.service.as_deref().filter(|service| model.service_index(service).is_ok());
        service.is_none_or(|service| has_new_names || other.service_index(service).is_ok())
    };
    model.provenance().unread.iter().filter(is_in_both)
}

/// Whether the model writes its own value for a setting, and that has been changed the same way.
fn is_followed(was: Option<&UnreadSetting>, is: &UnreadSetting, causes: &[Cause]) -> bool {
    let has_risen = was.and_then(UnreadSetting::size).zip(is.size()).map(|(was, is)| is > was);
    let follows = |cause: &Cause, at: &str| {
        let directions = cause.numbers.filter(|_| cause.path() == at).zip(has_risen);
        cause.path().starts_with(at)
            && directions.is_none_or(|(numbers, has_risen)| (numbers.to > numbers.from) == has_risen)
    };
    is.overruled_at().is_some_and(|at| causes.iter().any(|cause| follows(cause, at)))
}
