//! RON in and out, with the parser's errors put in the user's terms.

use ron::{Error as RonError, extensions::Extensions, ser::PrettyConfig};
use serde::{Serialize, de::DeserializeOwned};

use crate::base::error::{Error, Location, quoted, suggestion};

pub(crate) fn options() -> ron::Options {
    ron::Options::default().with_default_extension(Extensions::IMPLICIT_SOME)
}

/// The place of a parser's error.
pub(crate) fn span(text: &str, span: &ron::error::Span) -> Location {
    let bytes_before = |position: ron::error::Position| {
        let lines: usize = text.split_inclusive('\n').take(position.line - 1).map(str::len).sum();
        lines + text[lines..].chars().take(position.col - 1).map(char::len_utf8).sum::<usize>()
    };
    Location::of_token(text, bytes_before(span.start), bytes_before(span.end))
}

pub(crate) fn value<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    options().from_str(text).map_err(|error| {
        let mut location = span(text, &error.span);
        let message = mistyped(&error.code, &mut location).unwrap_or_else(|| explained(&error.code));
        Error::syntax(message).located(Some(location))
    })
}

pub(crate) fn to_ron(value: &impl Serialize) -> String {
    written(value, 0)
}

pub(crate) fn to_pretty_ron(value: &impl Serialize) -> String {
    written(value, 2) + "\n"
}

/// The same in lines of a usual width, with comments above the whole, a field, or an entry of a field's map.
#[cfg(feature = "import")]
pub(crate) fn commented(value: &impl Serialize, comments: &[(Vec<&str>, String)]) -> String {
    let mut outline = super::outline::Outline::new(&to_pretty_ron(value));
    outline.root.lay_out(0, 0);
    for (place, comment) in comments {
        let fields = &mut outline.root.items;
        let field = place.first().and_then(|&name| fields.iter_mut().find(|item| item.key.as_deref() == Some(name)));
        match (field, &place[..]) {
            (_, []) => outline.before += &format!("// {comment}\n"),
            (Some(field), [_]) => field.comment(comment),
            (Some(field), [_, key]) => {
                for item in field.value.items.iter_mut().filter(|item| item.key.as_deref() == Some(key)) {
                    item.comment(comment);
                }
            }
            _ => {}
        }
    }
    outline.to_string()
}

fn written(value: &impl Serialize, lines_down_to_depth: usize) -> String {
    let layout = PrettyConfig::new().new_line("\n").depth_limit(lines_down_to_depth);
    // Writing fails only for nesting or identifiers that the model's types cannot have.
    options().to_string_pretty(value, layout).unwrap_or_default()
}

/// Recognises the slips for which the parser's own account would mislead.
fn mistyped(code: &RonError, location: &mut Location) -> Option<String> {
    let line: Vec<char> = location.line_text.chars().collect();
    let start = (location.column - 1).min(line.len());
    let end = (start + location.width).min(line.len());
    let near = start..line.len().min(end + 2);
    for at in near {
        let advice = match line[at] {
            _ if matches!(code, RonError::Message(_)) => break,
            '“' | '”' | '„' | '«' | '»' | '‘' | '’' | '\'' => {
                "text needs plain double quotes (\"), not this kind"
            }
            '#' => "a comment starts with //, not #",
            '=' => "a field is written `name: value`, with a colon",
            c if c.is_whitespace() && !c.is_ascii() || c == '\u{feff}' || c == '\u{200b}' => {
                "there is an invisible character here, probably from pasting; retype the space"
            }
            _ => continue,
        };
        location.column = at + 1;
        location.width = 1;
        return Some(advice.to_owned());
    }
    let before: String = line[..start].iter().collect();
    let mut fields = before.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let rest: String = line[start..].iter().collect();
    let field = fields.next_back().unwrap_or_default();
    let value = rest.trim_start_matches([':', ' ']);
    let text = value.strip_prefix('"').and_then(|inside| inside.split_once('"')).map(|(text, _)| quoted(text));
    match (code, field, text) {
        (RonError::Message(_), ..) => {}
        (_, "load", Some(rate)) => {
            return Some(format!("say how requests arrive; write Poisson({rate}) or Paced({rate})"));
        }
        (_, "work", Some(time)) => {
            return Some(format!("say how the work varies; write Exponential({time}) or Fixed({time})"));
        }
        _ if field.parse::<u64>().is_ok()
            && before.ends_with(',')
            && value.starts_with(|c: char| c.is_ascii_digit()) =>
        {
            return Some("a comma ends the number; write 2000 or 2_000, and 0.5 with a point".to_owned());
        }
        _ => {}
    }
    // An unquoted quantity is read as a number, and the parser stops at its unit.
    let in_word = |c: &char| c.is_alphanumeric() || "./%_".contains(*c);
    let word_start = start - line[..start].iter().rev().take_while(|c| in_word(c)).count();
    let word: String = line[word_start..].iter().take_while(|c| in_word(c)).collect();
    let inside_quotes = line[..word_start].iter().filter(|&&c| c == '"').count() % 2 == 1;
    let has_unit = word.starts_with(|c: char| c.is_ascii_digit()) && word.replace('_', "").parse::<f64>().is_err();
    (has_unit && !inside_quotes).then(|| {
        location.column = word_start + 1;
        location.width = word.chars().count();
        format!("a quantity with a unit needs quotes; write {}", quoted(&word))
    })
}

fn explained(code: &RonError) -> String {
    match code {
        RonError::NoSuchStructField { expected, found, .. } => no_such_field(found, expected),
        RonError::NoSuchEnumVariant { expected, found, .. } => no_such_variant(found, expected),
        RonError::MissingStructField { field, outer } => {
            let owner = outer.as_deref().unwrap_or("part").to_lowercase();
            format!("the {owner} that ends here has no `{field}`; add it")
        }
        RonError::DuplicateStructField { field, .. } => format!("`{field}` is given twice; remove one"),
        RonError::ExpectedNamedStructLike(name) | RonError::ExpectedDifferentStructName { expected: name, .. } => {
            format!("expected a {}, written as `(field: value, ...)`", name.to_lowercase())
        }
        RonError::ExpectedIdentifier => {
            "expected a name without quotes here, such as `workers`, `Lifo` or `Fixed(\"5ms\")`".to_owned()
        }
        RonError::ExpectedString => "expected a name in double quotes here".to_owned(),
        RonError::ExpectedStringEnd => "a quote is never closed; add the closing \"".to_owned(),
        RonError::ExpectedComma => "expected a comma or a closing bracket before this".to_owned(),
        RonError::ExpectedBoolean => "expected `true` or `false`".to_owned(),
        RonError::Eof => "the text ends too early; a closing bracket is missing".to_owned(),
        RonError::TrailingCharacters => "there is text after the end; is a bracket closed too early?".to_owned(),
        RonError::Message(message) => message.clone(),
        other => {
            let message = other.to_string();
            let mut chars = message.chars();
            chars.next().into_iter().flat_map(char::to_lowercase).chain(chars).collect()
        }
    }
}

pub(crate) fn no_such_field(found: &str, expected: &[&str]) -> String {
    let hint = match found {
        "retries" | "max_retries" if expected.contains(&"attempts") => {
            "write `attempts`, which counts the first try too".to_owned()
        }
        "retries" if expected.contains(&"retry") => "did you mean \"retry\"?".to_owned(),
        _ => suggestion(found, expected.iter().copied().filter(|&field| field != "$schema")),
    };
    format!("there is no field {} here; {hint}", quoted(found))
}

pub(crate) fn no_such_variant(found: &str, expected: &[&str]) -> String {
    format!("{} is not known here; {}", quoted(found), suggestion(found, expected.iter().copied()))
}
