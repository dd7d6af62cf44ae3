//! Reads the values under `bind` from where they live. One that is not there exactly once leaves a doubt.

use std::path::Path;

use crate::{
    Count, Error,
    base::{
        error::{quoted, unknown},
        notation::tree,
    },
    model::{Binding, Field, FieldPath, Home, MOST_ATTEMPTS, Owner, Parts, Quote, path},
    read::{
        model_file::guesses::Guess,
        stack::{
            code::{Program, flag_values},
            values_at_key,
        },
    },
};

/// In MiB.
const LARGEST_FILE: usize = 16;

/// `programs` has that of each service. Returns the values that were taken.
pub(super) fn apply(parts: &mut Parts, programs: &[Program<'_>], folder: &Path) -> Result<Vec<Quote>, Error> {
    let mut taken = Vec::new();
    for (at, binding) in std::mem::take(&mut parts.bind).iter() {
        let placed = |error: Error| error.at_path(path::join("bind", at));
        let segments = path::split(at).map_err(placed)?;
        let (key, found) = look_up(parts, programs, folder, at, binding).map_err(placed)?;
        let field = FieldPath::new(at).field();
        let Some(node) = tree::find(parts, &segments, true).map_err(placed)? else { continue };
        let outcome = found.and_then(|values| match &values[..] {
            [] => Err("is not there".to_owned()),
            [only] => value_of(&only.text, binding.unit.as_deref(), binding.plus.map_or(0, Count::get), field)
                .filter(|value| node.assign(value).is_ok())
                .map(|_| only.clone())
                .ok_or(format!("is no such value at {}; is its `unit` right?", only.place())),
            [first, second, ..] => Err(format!("is both at {} and at {}", first.place(), second.place())),
        });
        let value = match outcome {
            Ok(value) => value,
            Err(why) => {
                // Any value will do, since there can be no verdict.
                if node.quantity().is_none_or(|(_, number)| number == 0.0) {
                    node.assign("1").or_else(|_| node.assign("1s")).ok();
                }
                parts.provenance.doubts.push(format!("{at} is bound to {key}, which {why}"));
                continue;
            }
        };
        // What is guessed of a bound value is that it lives there, whatever it has become.
        let now = node.text();
        if let Some(guess) = parts.assumed.get_mut(at) {
            *guess = Guess { value: now, ..Guess::new(at, guess) }.to_string();
        }
        let has_own_unit = value.text.ends_with(char::is_alphabetic);
        parts.provenance.homes.push(Home {
            path: at.clone(),
            key,
            value: Some(value.clone()),
            unit: binding.unit.clone().filter(|_| !has_own_unit),
            plus: binding.plus.map_or(0, Count::get),
        });
        taken.push(value);
    }
    Ok(taken)
}

/// As a setting has it. `None` if something is to be added to what is no whole number.
pub(crate) fn value_of(text: &str, unit: Option<&str>, plus: u64, field: Field) -> Option<String> {
    let text = text.trim().trim_matches(['"', '\'']).replace('_', "");
    match text.parse::<f64>() {
        // That is what nearly every library makes of it.
        Ok(0.0) if matches!(field, Field::Timeout | Field::Deadline) => Some("none".to_owned()),
        Ok(number) if field == Field::Attempts && number >= MOST_ATTEMPTS as f64 => Some(MOST_ATTEMPTS.to_string()),
        _ if plus > 0 => Some(text.parse::<u64>().ok()?.checked_add(plus)?.to_string()),
        Ok(_) => Some(text + unit.unwrap_or_default()),
        Err(_) => Some(text),
    }
}

/// Each value that is there, or why there is none, as the end of a sentence.
type Found = Result<Vec<Quote>, String>;

/// What the place of a binding is called, and what is found there.
fn look_up(
    parts: &mut Parts,
    programs: &[Program<'_>],
    folder: &Path,
    at: &str,
    binding: &Binding,
) -> Result<(String, Found), Error> {
    let program = || {
        let owner = match FieldPath::new(at).owner {
            Owner::Service(service) | Owner::Endpoint { service } | Owner::Call { service, .. } => Some(service),
            _ => None,
        };
        let name =
            binding.of.clone().or(owner).ok_or_else(|| Error::model("say whose that is, with `of: \"SERVICE\"`"))?;
        let service =
            parts.services.get_index_of(&name).ok_or_else(|| unknown("service", &name, parts.services.names()))?;
        Ok::<_, Error>(&programs[service])
    };
    match binding {
        Binding { variable: Some(name), argument: None, file: None, key: None, pattern: None, .. } => {
            let found = match program()?.variables.get(name) {
                Some(None) => Err("has its value from outside the sources".to_owned()),
                Some(Some(value)) => Ok(vec![value.clone()]),
                None => Ok(Vec::new()),
            };
            Ok((name.clone(), found))
        }
        Binding { variable: None, argument: Some(flag), file: None, key: None, pattern: None, .. } => {
            let program = program()?;
            let value = |word: &Quote| program.reading_of(word).value().unwrap_or(word).clone();
            Ok((flag.clone(), Ok(flag_values(&program.command, flag).iter().map(value).collect())))
        }
        Binding { variable: None, argument: None, file: Some(file), key, pattern, .. } => {
            let file = path_clean::clean(folder.join(file));
            let name = file.display().to_string();
            let text = parts
                .provenance
                .files
                .text(&file, LARGEST_FILE)
                .map_err(|_| format!("is in {name}, and that cannot be read"));
            parts.provenance.other_files.push(name.clone());
            match (key, pattern) {
                (Some(key), None) => {
                    let unreadable =
                        |_| format!("is in {name}, and that is not YAML, JSON, TOML or a list of variables");
                    Ok((key.clone(), text.and_then(|text| values_at_key(&name, &text, key).map_err(unreadable))))
                }
                (None, Some(pattern)) => {
                    let compiled = compiled(pattern)?;
                    Ok((words_of(pattern), text.map(|text| matches(&compiled, &name, &text))))
                }
                _ => Err(Error::model("give the `file` either a `key` or a `pattern`")),
            }
        }
        _ => Err(Error::model("give one of `variable`, `argument`, and `file` with a `key` or a `pattern`")),
    }
}

fn compiled(pattern: &str) -> Result<regex::Regex, Error> {
    let compiled = regex::RegexBuilder::new(pattern).multi_line(true).build().ok();
    compiled.filter(|compiled| compiled.captures_len() == 2).ok_or_else(|| {
        Error::model(format!(
            "{} is not a regular expression with one group in brackets, which is the value",
            quoted(pattern)
        ))
    })
}

fn matches(pattern: &regex::Regex, file: &str, text: &str) -> Vec<Quote> {
    let is_commented_out = |value: &regex::Match<'_>| {
        let before = text[..value.start()].rsplit('\n').next().unwrap_or_default().trim_start();
        before.starts_with('#') || before.starts_with("//")
    };
    let values =
        pattern.captures_iter(text).filter_map(|found| found.get(1)).filter(|value| !is_commented_out(value)).take(2);
    let quote = |value: regex::Match<'_>| Quote {
        text: value.as_str().to_owned(),
        file: file.to_owned(),
        line: 1 + text[..value.start()].matches('\n').count(),
    };
    values.map(quote).collect()
}

/// The last word before a pattern's group, which is what the code calls the value.
fn words_of(pattern: &str) -> String {
    let is_the_group = |&start: &usize| !pattern[..start].ends_with('\\') && !pattern[start..].starts_with("(?:");
    let before =
        &pattern[..pattern.match_indices('(').map(|(start, _)| start).find(is_the_group).unwrap_or(pattern.len())];
    let plain = ["\\s", "\\b", "\\d", "\\w"].iter().fold(before.to_owned(), |text, class| text.replace(class, " "));
    let word = plain.rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_').find(|word| !word.is_empty());
    word.unwrap_or(pattern).to_owned()
}
