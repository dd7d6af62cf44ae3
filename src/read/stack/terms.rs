//! A change to a call or a service, in the words of the file that its values come from.

use crate::model::{Origin, Term, Wanted};

/// `field` is the path below the call, and `value` is that of a setting. `None` if the system has no such setting.
pub(crate) fn in_own_terms(origin: &Origin, field: &str, value: &str) -> Option<String> {
    let system = origin.system;
    let wanted = Wanted { field, value, noted_key: noted_key(origin, field) };
    let one_line = || Some(system.syntax.line(own_key(origin, field)?, &written(origin, &wanted)?));
    let change = (system.advice)(&wanted).or_else(one_line)?;
    Some(format!("In {}: {change}", place(origin, field)))
}

/// What is said then.
pub(crate) fn has_no_term(origin: &Origin, field: &str) -> String {
    let place = place(origin, field);
    format!(
        "{} has no setting for {field} in {place}; it would have to be done in the program's code",
        origin.system.name
    )
}

fn place(origin: &Origin, field: &str) -> String {
    let (file, line) = origin.file_and_line(field);
    if file.is_empty() { origin.name.clone() } else { format!("{file}:{line} ({})", origin.name) }
}

/// What the file calls a field, if it has it.
pub(crate) fn own_key(origin: &Origin, field: &str) -> Option<&'static str> {
    noted_key(origin, field).or_else(|| term(origin, field).map(|term| term.key))
}

/// A value as the file has it: Istio's 3 for 4 attempts.
pub(crate) fn own_value(origin: &Origin, field: &str, value: &str) -> String {
    let wanted = Wanted { field, value, noted_key: noted_key(origin, field) };
    // A system has advice in words only for a change that is more than one value under one key.
    let is_one_value = (origin.system.advice)(&wanted).is_none();
    written(origin, &wanted).filter(|_| is_one_value).unwrap_or_else(|| value.to_owned())
}

/// The key under which the reader found a field in this very file.
fn noted_key(origin: &Origin, field: &str) -> Option<&'static str> {
    origin.places.iter().find(|place| place.field == field && !place.key.is_empty()).map(|place| place.key)
}

/// The system's usual key for a field, whether or not the file has it.
fn term(origin: &Origin, field: &str) -> Option<&'static Term> {
    origin.system.terms.iter().find(|term| term.field == field)
}

/// A value in the system's own unit, as it goes under either of those keys.
fn written(origin: &Origin, wanted: &Wanted<'_>) -> Option<String> {
    match wanted.noted_key {
        Some(_) => (origin.system.noted_value)(wanted),
        None => (term(origin, wanted.field)?.value)(wanted),
    }
}
