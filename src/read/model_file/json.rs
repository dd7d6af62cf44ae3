//! A model as JSON, with the parser's errors in the same words as RON's.

use serde_json::Value;

use crate::{
    Error, Location,
    base::notation::{
        path,
        ron::{no_such_field, no_such_variant},
    },
    model::Parts,
};

/// Whether the first thing past any comments is a brace, which no model in RON starts with.
pub(crate) fn is_json(text: &str) -> bool {
    text.lines()
        .map(str::trim)
        .find(|line| !line.is_empty() && !line.starts_with("//"))
        .is_some_and(|line| line.starts_with('{'))
}

pub(super) fn parse(text: &str) -> Result<Parts, Error> {
    let parts = serde_json::from_str(text).map_err(|error| {
        let whole = error.to_string();
        let at = place(text, &error);
        let message = whole.rsplit_once(" at line ").map_or(whole.as_str(), |(message, _)| message);
        // The parser gives the names only as text, each between backticks.
        let names: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
        let message = match (message.split(" `").next(), &names[..]) {
            _ if error.is_syntax() && at.line_text.chars().nth(at.column - 1) == Some('/') => {
                "JSON has no comments; remove this one, or write the model in RON".to_owned()
            }
            (Some("unknown field"), [found, expected @ ..]) => no_such_field(found, expected),
            (Some("unknown variant"), [found, expected @ ..]) => no_such_variant(found, expected),
            (Some("missing field"), [field]) => format!("the part that ends here has no `{field}`; add it"),
            (Some("duplicate field"), [field]) => format!("`{field}` is given twice; remove one"),
            _ if message.contains("unit variant,") => r#"this needs its values, as in { "Name": … }"#.to_owned(),
            _ if message.contains("expected struct") || message.contains("expected a map") => OBJECT.to_owned(),
            _ if error.is_data() => message.to_owned(),
            _ => format!("{message}; check the commas and brackets, and that a variant has one name"),
        };
        Error::syntax(message).located(Some(at))
    })?;
    let stray = stray_list(&serde_json::from_str(text).unwrap_or_default(), String::new());
    stray.map_or(Ok(parts), |at| Err(Error::syntax(OBJECT).at_path(at)))
}

const OBJECT: &str = r#"expected fields here, written as { "field": value, … }"#;

/// The parser would take a list for fields in their order, which would make that order part of the format.
fn stray_list(value: &Value, at: String) -> Option<String> {
    const LISTS: [&str; 9] = ["accept", "services", "sources", "calls", "events", "require", "on", "policy", "with"];
    match value {
        Value::Object(fields) if at != "ranges" => {
            fields.iter().find_map(|(key, value)| stray_list(value, path::join(&at, key)))
        }
        Value::Array(_) if at == "services" || !LISTS.contains(&at.rsplit('.').next().unwrap_or_default()) => Some(at),
        Value::Array(items) => (0..).zip(items).find_map(|(index, item)| stray_list(item, format!("{at}.{index}"))),
        _ => None,
    }
}

pub(super) fn place(text: &str, error: &serde_json::Error) -> Location {
    let lines: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let end = (0..=lines + error.column()).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0);
    Location::of_token(text, end.saturating_sub(1), end)
}
