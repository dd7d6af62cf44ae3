//! Brings changes into a model's text, and leaves the rest of it as it was typed.

use std::{collections::HashMap, path::Path};

use indexmap::IndexMap;

use crate::{
    Error, Files, Model,
    base::notation::{
        outline::{Item, Outline, Value},
        path,
        ron::to_pretty_ron,
    },
    model::Parts,
};

/// Is asked at each place whether the new value is to be taken, given the path, the old value and the new. Something
/// that has parts is an empty text.
pub(crate) type Judge<'a> = dyn FnMut(&str, Option<&str>, Option<&str>) -> bool + 'a;

/// The fields of which each heir of a part has only a share.
const SHARED_OUT: [&str; 2] = ["load", "count"];

/// What is at a path, as far as that decides whether its parts are edited one by one.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Fields,
    Map { of_parts: bool },
    Calls,
    Whole,
}

impl Shape {
    fn of(self, key: &str, value: &Value) -> Self {
        match (self, key) {
            _ if !value.inner().has_brackets() => Self::Whole,
            (Self::Map { of_parts: true } | Self::Calls, _) => Self::Fields,
            (Self::Fields, "services" | "clients" | "endpoints" | "pools") => Self::Map { of_parts: true },
            (Self::Fields, "assumed" | "ranges" | "aliases" | "bind") => Self::Map { of_parts: false },
            (Self::Fields, "calls") if value.inner().items.iter().any(|item| item.value.has_brackets()) => Self::Calls,
            (Self::Fields, "call" | "retry" | "queue" | "slowdown" | "consumer") => Self::Fields,
            _ => Self::Whole,
        }
    }
}

/// A call goes by its label.
fn key_of(item: &Item) -> String {
    let label = || item.value.get("name").filter(|name| !name.is_none()).or(item.value.get("to")).map(Value::text);
    item.key.clone().or_else(label).unwrap_or_default()
}

/// Each path in a model's text with its value, as a [`Judge`] is given them.
pub(crate) fn values(text: &str) -> Vec<(String, String)> {
    let mut all = Vec::new();
    for item in &Outline::new(text).root.items {
        add_values(item, Shape::Fields, "", &mut all);
    }
    all
}

fn add_values(item: &Item, around: Shape, at: &str, all: &mut Vec<(String, String)>) {
    let at = path::join(at, &key_of(item));
    let shape = around.of(&key_of(item), &item.value);
    if shape == Shape::Whole {
        return all.push((at, item.value.inner().plain()));
    }
    all.push((at.clone(), String::new()));
    for inner in &item.value.inner().items {
        add_values(inner, shape, &at, all);
    }
}

/// Brings a new text into an old one of the same notation.
pub(crate) struct Merge<'a, 'b> {
    pub judge: &'a mut Judge<'b>,
    /// Whether a comment may go with what it is about. No other is lost.
    pub is_stale: &'a dyn Fn(&str) -> bool,
    /// The name that a service has now.
    pub same: &'a dyn Fn(&str) -> String,
    /// What became of each part that has gone, and had edits.
    pub orphans: Vec<String>,
}

impl Merge<'_, '_> {
    /// The old text with what the judge takes of the new.
    pub fn text(&mut self, old: &str, new: &str) -> String {
        let mut outline = Outline::new(old);
        self.parts(&mut outline.root, &Outline::new(new).root, Shape::Fields, "");
        outline.to_string()
    }

    fn is_edited(&mut self, item: &Item, shape: Shape, at: &str) -> bool {
        let mut all = Vec::new();
        add_values(item, shape, at, &mut all);
        !all.iter().all(|(at, value)| (self.judge)(at, Some(value), None))
    }

    fn parts(&mut self, old: &mut Value, new: &Value, shape: Shape, at: &str) {
        let keys: IndexMap<_, _> = new.items.iter().map(|item| (key_of(item), item)).collect();
        let earlier_keys: Vec<String> = old.items.iter().map(key_of).collect();
        self.take(old, new, &keys, shape, at);
        let is_of_parts = matches!(shape, Shape::Calls | Shape::Map { of_parts: true });
        for place in (0..old.items.len()).rev() {
            let key = key_of(&old.items[place]);
            if keys.contains_key(&key) {
                continue;
            }
            if self.is_edited(&old.items[place], shape, at) {
                let is_all_the_users = !is_of_parts || !(self.judge)(&path::join(at, &key), Some(""), None);
                if is_all_the_users {
                    continue;
                }
                self.bequeath(old, place, &earlier_keys, at);
            }
            old.remove(place, &|comment| !(self.is_stale)(comment));
        }
    }

    /// Passes the edits of the part at `place`, which has gone, to the new parts that stand for it. With none, they are kept as a comment.
    fn bequeath(&mut self, list: &mut Value, place: usize, earlier_keys: &[String], at: &str) {
        let gone = list.items[place].clone();
        let key = key_of(&gone);
        let full_path = path::join(at, &key);
        let callee = |item: &Item| item.value.get("call").unwrap_or(&item.value).get("to").map(Value::text);
        let is_heir = |heir: &&mut Item| match callee(&gone) {
            Some(to) => callee(heir) == Some((self.same)(&to)) && !earlier_keys.contains(&key_of(heir)),
            None => at == "services" && key_of(heir) != key && key_of(heir) == (self.same)(&key),
        };
        let heirs: Vec<&mut Item> = list.items.iter_mut().filter(is_heir).collect();
        let names: Vec<String> = heirs.iter().map(|heir| key_of(heir)).collect();
        for heir in heirs {
            self.inherit(&mut heir.value, &gone.value, Shape::Fields, &full_path, names.len() > 1);
        }
        if !names.is_empty() {
            self.orphans.push(format!("{full_path} is gone, and your edits to it are now in {}", names.join(", ")));
            let is_a_share = |item: &&Item| names.len() > 1 && SHARED_OUT.contains(&&*key_of(item));
            for item in gone.value.inner().items.iter().filter(is_a_share) {
                if self.is_edited(item, Shape::Fields, &full_path) {
                    let edit = format!("{}: {}", key_of(item), item.value.plain());
                    self.orphans.push(format!("your {edit} of {full_path} is now a comment; share it out among those"));
                    list.items[place].comment(&format!("Before {key} was split, it had your {edit}"));
                }
            }
            return;
        }
        let edits = gone.value.plain();
        self.orphans.push(format!("{full_path} is gone, and with it your edits: {edits}"));
        if edits.ends_with(')') {
            list.items[place].comment(&format!("No longer seen: {key} {edits}"));
        }
    }

    /// Gives a part the edits of one whose place it takes. If several do, each has its own share of the requests.
    fn inherit(&mut self, heir: &mut Value, gone: &Value, shape: Shape, at: &str, is_shared: bool) {
        for item in &gone.inner().items {
            let key = key_of(item);
            let heir = heir.inner_mut();
            let is_own = ["to", "name", "endpoint"].contains(&&*key) || is_shared && SHARED_OUT.contains(&&*key);
            if is_own || !self.is_edited(item, shape, at) {
                continue;
            }
            match (heir.items.iter_mut().find(|field| key_of(field) == key), shape.of(&key, &item.value)) {
                (None, _) => heir.insert(heir.items.len(), item.without_comments()),
                (Some(field), Shape::Whole) => field.replace(item.without_comments().value),
                (Some(field), inner) => {
                    self.inherit(&mut field.value, &item.value, inner, &path::join(at, &key), is_shared);
                }
            }
        }
    }

    /// What the new has.
    fn take(&mut self, old: &mut Value, new: &Value, keys: &IndexMap<String, &Item>, shape: Shape, at: &str) {
        let mut present: Vec<_> = old.items.iter().map(key_of).collect();
        let mut next = 0;
        for (key, &item) in keys {
            let at = path::join(at, key);
            let inner = shape.of(key, &item.value);
            let text = |value: &Value, is_whole: bool| if is_whole { value.inner().plain() } else { String::new() };
            let Some(place) = present.iter().position(|other| other == key) else {
                if (self.judge)(&at, None, Some(&text(&item.value, inner == Shape::Whole))) {
                    old.break_like(new);
                    old.insert(next, item.clone());
                    present.insert(next, key.clone());
                    next += 1;
                }
                continue;
            };
            let existing = &mut old.items[place];
            next = place + 1;
            if inner != Shape::Whole && existing.value.inner().has_brackets() {
                self.parts(existing.value.inner_mut(), item.value.inner(), inner, &at);
            } else if text(&existing.value, true) != text(&item.value, true)
                && (self.judge)(
                    &at,
                    Some(&text(&existing.value, true)),
                    Some(&text(&item.value, inner == Shape::Whole)),
                )
            {
                existing.replace(item.value.clone());
            }
        }
    }
}

/// The text with what differs between two forms of its model, and the rest as it was typed.
pub(crate) fn with_changes(text: &str, before: &Parts, after: &Parts) -> String {
    let [old, new] =
        [before, after].map(|parts| if super::is_json(text) { super::to_json(parts) } else { to_pretty_ron(parts) });
    let [was, is] = [&old, &new].map(|text| HashMap::<_, _>::from_iter(values(text)));
    let judge = &mut |path: &str, _: Option<&str>, _: Option<&str>| was.get(path) != is.get(path);
    Merge { judge, is_stale: &|_| false, same: &str::to_owned, orphans: Vec::new() }.text(text, &new)
}

impl Model {
    /// The text of a model file with each `PATH=VALUE` applied, and its comments kept.
    pub fn edited(files: &Files, file: impl AsRef<Path>, settings: &[impl AsRef<str>]) -> Result<String, Error> {
        let file = file.as_ref();
        let wanted = Self::from_file_in(files, file, settings)?;
        let text = files.text(file, super::LARGEST_FILE)?;
        let before = super::parse(&text, files)?;
        let mut after = super::parse(&text, files)?;
        let changed = super::apply(&mut after, settings).map(|_| with_changes(&text, &before, &after));
        let is_right = |text: &String| {
            super::read(text, files, file.parent().unwrap_or(Path::new("")), [""; 0])
                .is_ok_and(|model| model.differences(&wanted).is_empty())
        };
        let in_source =
            || Error::model("that value comes from the model's sources; change it there, or print the model resolved");
        Ok(files.with_line_ends_of(file, &changed.ok().filter(is_right).ok_or_else(in_source)?))
    }

    /// The same with what was measured, which is no guess any more. A `changed` value takes the place of its binding, and a
    /// `confirmed` one keeps it.
    #[cfg(any(feature = "import", feature = "live"))]
    pub(crate) fn with_facts(
        files: &Files,
        file: &Path,
        changed: &[crate::Setting],
        confirmed: &[crate::Setting],
    ) -> Result<String, Error> {
        let edited = Self::with_written_facts(files, file, changed, confirmed)?;
        let model = super::read(&edited, files, file.parent().unwrap_or(Path::new("")), [""; 0])?;
        if !model.with_settings(changed.iter().chain(confirmed))?.differences(&model).is_empty() {
            return Err(Error::model("that cannot be written over what the model's sources say; change those"));
        }
        Ok(edited)
    }

    /// The same for values that are the text's own, whatever its sources then make of them.
    #[cfg(any(feature = "import", feature = "live"))]
    pub(super) fn with_written_facts(
        files: &Files,
        file: &Path,
        changed: &[crate::Setting],
        confirmed: &[crate::Setting],
    ) -> Result<String, Error> {
        let guesses = Self::from_file_in(files, file, [""; 0])?.guesses();
        let text = files.text(file, super::LARGEST_FILE)?;
        let before = super::parse(&text, files)?;
        let mut after = super::parse(&text, files)?;
        let is_a_guess = |path: &str| guesses.iter().any(|guess| guess.path == path) && !before.bind.contains_key(path);
        let written = changed.iter().chain(confirmed.iter().filter(|setting| is_a_guess(setting.path())));
        super::apply(&mut after, written.map(ToString::to_string))?;
        after.bind.retain(|path, _| changed.iter().all(|setting| setting.path() != path));
        after.assumed.retain(|path, _| changed.iter().chain(confirmed).all(|setting| setting.path() != path));
        Ok(files.with_line_ends_of(file, &with_changes(&text, &before, &after)))
    }
}
