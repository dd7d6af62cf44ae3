//! The values under `assumed`: which of them still stand, and which places a path with `*` is for.

use std::fmt;

use indexmap::IndexMap;

use super::written::Written;
use crate::{
    Error, Model, Seconds, Setting,
    base::{
        error::{counted, quoted, some_of},
        notation::tree::{self, Node},
    },
    engines::survey::{Caveat, CaveatKind},
    model::{Caller, Field, FieldPath, Parts, path},
};

/// The path of a question about all the loads that are guessed.
pub(crate) const ALL_LOADS: &str = "clients.*.load";

/// A value that nobody has measured.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Guess {
    pub path: String,
    pub value: String,
    /// The least and the most that it may really be.
    pub range: Option<[String; 2]>,
    /// What it rests on.
    pub reason: Option<String>,
}

impl Guess {
    /// From `VALUE in LOW..HIGH because REASON`, of which the range and the reason may be left out.
    pub fn new(path: &str, text: &str) -> Self {
        let (text, reason) =
            text.split_once(" because ").map_or((text, None), |(text, why)| (text, Some(why.to_owned())));
        let ranged = text.rsplit_once(" in ").and_then(|(value, range)| Some((value, range.split_once("..")?)));
        let range = ranged.map(|(_, (low, high))| [low, high].map(|end| end.trim().to_owned()));
        Self { path: path.to_owned(), value: ranged.map_or(text, |(value, _)| value).trim().to_owned(), range, reason }
    }

    pub fn field(&self) -> Field {
        FieldPath::new(&self.path).field()
    }

    /// Its path without the names, such as `queue.limit`.
    pub fn field_name(&self) -> String {
        FieldPath::new(&self.path).name()
    }

    /// One attempt is what a call with no `retry` makes.
    fn changes_nothing(&self) -> bool {
        tree::means_none(&self.value) || (self.field() == Field::Attempts && self.value == "1")
    }
}

impl fmt::Display for Guess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.value)?;
        if let Some([low, high]) = &self.range {
            write!(f, " in {low}..{high}")?;
        }
        self.reason.iter().try_for_each(|reason| write!(f, " because {reason}"))
    }
}

/// Whether giving the value changes nothing. Only the one service or client is copied for that.
fn has_value(parts: &Parts, guess: &Guess) -> Option<bool> {
    fn within<T: Node + Clone + PartialEq>(part: &T, path: &[String], guess: &Guess) -> Option<bool> {
        let mut copy = part.clone();
        match tree::find(&mut copy, path, false).ok()? {
            Some(node) => node.assign(&guess.value).ok().map(|()| copy == *part),
            None => Some(guess.changes_nothing()),
        }
    }
    match &path::split(&guess.path).ok()?[..] {
        [map, name, rest @ ..] if map == "services" => within(parts.services.get(name)?, rest, guess),
        [map, name, rest @ ..] if map == "clients" => within(parts.clients.get(name)?, rest, guess),
        all => within(parts, all, guess),
    }
}

/// Those whose value is still the model's.
pub(crate) fn standing(parts: &Parts) -> Vec<Guess> {
    let all = parts.assumed.iter().map(|(path, text)| Guess::new(path, text));
    all.filter(|guess| has_value(parts, guess) == Some(true)).collect()
}

/// Replaces each path with `*` by those of the first `services` and their calls at which nothing gives a value, and
/// gives them the guess. One for clients gives no value, and is for each that has the guess written.
pub(super) fn spread(parts: &mut Parts, services: usize, written: &Written) -> Result<(), Error> {
    for (pattern, text) in Vec::from_iter(parts.assumed.extract_if(.., |pattern, _| pattern.starts_with("clients.*.")))
    {
        for name in parts.clients.names() {
            parts.assumed.entry(path::join("clients", name) + &pattern["clients.*".len()..]).or_insert(text.clone());
        }
    }
    for (pattern, text) in Vec::from_iter(parts.assumed.extract_if(.., |pattern, _| pattern.starts_with("services.*.")))
    {
        let rest = &pattern["services.*.".len()..];
        let guess = Guess::new(&pattern, &text);
        let of_calls = rest.strip_prefix("calls.*.");
        let at = |error: Error| error.at_path(path::join("assumed", &pattern));
        for service in 0..services {
            let service_path = path::join("services", parts.services.name(service));
            let mut places = Vec::new();
            match of_calls {
                None if written.at_service(service, rest) => {}
                None => places.push(format!("{service_path}.{rest}")),
                Some(field) => {
                    let calls = (0..parts.services[service].calls.len()).map(|place| Caller::Service(service, place));
                    places.extend(
                        calls
                            .filter(|&call| !written.at_call(call, field))
                            .map(|call| format!("{}.{field}", call.path(parts))),
                    );
                }
            }
            for place in places {
                let segments = path::split(&place).map_err(at)?;
                let spec = &mut parts.services[service];
                let is_open = tree::find(spec, &segments[2..], false)
                    .map_err(at)?
                    .is_none_or(|node| tree::means_none(&node.text()));
                if !is_open || parts.assumed.contains_key(&place) {
                    continue;
                }
                if let Some(node) =
                    tree::find(spec, &segments[2..], !guess.changes_nothing())?.filter(|_| !guess.changes_nothing())
                {
                    node.assign(&guess.value).map_err(at)?;
                }
                parts.assumed.insert(place, text.clone());
            }
        }
    }
    Ok(())
}

/// Refuses a range whose ends are not values of its path, since nothing could be tried at them.
pub(super) fn validate(parts: &Parts) -> Result<(), Error> {
    for guess in standing(parts) {
        let mut ends = guess.range.iter().flatten().map(|end| Guess { value: end.clone(), ..guess.clone() });
        if let Some(end) = ends.find(|end| has_value(parts, end).is_none()) {
            let message = format!("{} is not a value of that; write a guess like \"20 in 5..200\"", quoted(&end.value));
            return Err(Error::model(message).at_path(path::join("assumed", &guess.path)));
        }
    }
    Ok(())
}

impl Model {
    /// What the model rests on that nobody has measured, and what its policies' files have that it lacks.
    pub(crate) fn assumptions(&self) -> Vec<Caveat> {
        let mut lines = Vec::new();
        let mut alike = IndexMap::<String, Vec<Guess>>::new();
        for guess in standing(self.parts()) {
            match guess.range {
                Some(_) => alike.entry(guess.field_name()).or_default().push(guess),
                None => lines.push(format!("{} is only assumed to be {}", guess.path, guess.value)),
            }
        }
        lines.extend(alike.iter().map(|(field, all)| match &all[..] {
            [only] => format!("{} is only assumed to be {}", only.path, only.value),
            _ => {
                let names = all.iter().filter_map(|guess| path::split(&guess.path).ok()?.into_iter().nth(1));
                let names = Vec::from_iter(indexmap::IndexSet::<String>::from_iter(names));
                format!("`{field}` is only assumed in {}: {}", counted(all.len(), "place"), some_of(&names))
            }
        }));
        let guessed = lines.into_iter().map(|line| Caveat::new(CaveatKind::Guess, line));
        guessed
            .chain(self.provenance().unmodelled.iter().map(|line| Caveat::new(CaveatKind::NotModelled, line)))
            .collect()
    }

    /// The guesses that still stand.
    pub(crate) fn guesses(&self) -> Vec<Guess> {
        standing(self.parts())
    }
}

impl Guess {
    /// Its low end or its high one, if that lies that way from its value.
    pub fn at_end(&self, is_high: bool) -> Option<Setting> {
        let end = &self.range.as_ref()?[usize::from(is_high)];
        let size = |text: &str| match text.parse::<Seconds>() {
            _ if tree::means_none(text) && (self.field().is_a_limit() || self.field() == Field::Cores) => {
                Some(f64::INFINITY)
            }
            Ok(time) => Some(time.as_secs()),
            Err(_) => text.parse().ok(),
        };
        let is_that_way =
            size(end).zip(size(&self.value)).is_none_or(|(end, value)| end != value && (end > value) == is_high);
        (is_that_way && *end != self.value).then(|| Setting::new(&self.path, end))
    }
}
