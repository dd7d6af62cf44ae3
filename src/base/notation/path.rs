//! The spelling of parameter paths, such as `services.api.calls.db.retry.attempts`.

use crate::base::error::{Error, quoted};

/// Appends a name to a path, in double quotes if it would otherwise not read back as one segment.
pub(crate) fn join(path: &str, name: &str) -> String {
    let dot = if path.is_empty() { "" } else { "." };
    if !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-') {
        format!("{path}{dot}{name}")
    } else {
        let is_escaped =
            |c: char| c.is_control() || matches!(c, '\\' | '"' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let escaped = |c: char| if is_escaped(c) { c.escape_default().to_string() } else { c.to_string() };
        format!("{path}{dot}\"{}\"", String::from_iter(name.chars().map(escaped)))
    }
}

/// The segments of a path.
pub(crate) fn split(path: &str) -> Result<Vec<String>, Error> {
    let malformed = |why: &str| Error::parameter(format!("the path {} {why}", quoted(path)));
    let mut segments = Vec::new();
    let mut rest = path.trim();
    loop {
        let (segment, after) = match rest.strip_prefix('"') {
            Some(inside) => unquote(inside).ok_or_else(|| malformed("has a quote that is never closed"))?,
            None => match rest.split_at(rest.find('.').unwrap_or(rest.len())) {
                ("", _) => return Err(malformed("has an empty part; a path looks like services.db.workers")),
                (segment, after) => (segment.to_owned(), after),
            },
        };
        segments.push(segment);
        if after.is_empty() {
            return Ok(segments);
        }
        rest = after.strip_prefix('.').ok_or_else(|| malformed("needs a dot after the closing quote"))?;
    }
}

/// Splits `PATH=VALUE` at the first `=` outside quotes.
pub(crate) fn split_setting(setting: &str) -> Result<(&str, &str), Error> {
    let mut rest = setting;
    while let Some(at) = rest.find(['=', '"']) {
        let after = &rest[at + 1..];
        if rest[at..].starts_with('=') {
            return Ok((setting[..setting.len() - after.len() - 1].trim(), after.trim()));
        }
        rest = unquote(after).map_or("", |(_, after)| after);
    }
    let message = format!("{} is not PATH=VALUE; write it like services.db.workers=40", quoted(setting));
    Err(Error::parameter(message))
}

/// The text up to the closing quote, and what follows that.
fn unquote(text: &str) -> Option<(String, &str)> {
    let mut segment = String::new();
    let mut chars = text.chars();
    loop {
        match chars.next()? {
            '"' => return Some((segment, chars.as_str())),
            // What cannot be shown is printed as one of these escapes.
            '\\' => segment.push(match chars.next()? {
                't' => '\t',
                'n' => '\n',
                'r' => '\r',
                'u' if chars.as_str().starts_with('{') => {
                    let (digits, rest) = chars.as_str()[1..].split_once('}')?;
                    chars = rest.chars();
                    char::from_u32(u32::from_str_radix(digits, 16).ok()?)?
                }
                other => other,
            }),
            c => segment.push(c),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_setting_splits_outside_quotes() {
        assert_eq!(split_setting(r#"services."a=b".workers = 4"#), Ok((r#"services."a=b".workers"#, "4")));
        assert!(split_setting("services.db.workers").is_err());
    }

    proptest! {
        #![proptest_config(crate::tests::seeded(256))]

        #[test]
        fn any_name_reads_back_from_a_path(name in r#"[tnuя{} .="\\\t\n\x00\x1b\u{202e}]{0,6}"#) {
            let path = join(&join("services", &name), "workers");
            prop_assert!(!path.contains(char::is_control));
            prop_assert_eq!(split(&path)?, ["services", &name, "workers"]);
        }
    }
}
