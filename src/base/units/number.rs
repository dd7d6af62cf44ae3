//! The number at the start of a quantity, with any of the usual digit groupings.

use crate::base::error::{Error, quoted};

/// Beyond these, products of a few quantities overflow, and no real system comes near.
const SMALLEST: f64 = 1e-30;
const LARGEST: f64 = 1e30;

/// Replaces the typographic spaces and minus signs that come with text pasted from documents.
pub(super) fn plain(text: &str) -> String {
    let replace = |c: char| match c {
        '\u{2212}' => '-',
        '\u{2019}' => '\'',
        c if c.is_whitespace() => ' ',
        c => c,
    };
    text.trim().chars().map(replace).collect()
}

/// Splits `text`, a part of the quantity `whole`, into its leading number and the trimmed rest.
pub(super) fn leading<'a>(text: &'a str, whole: &str, expected: &str) -> Result<(f64, &'a str), Error> {
    if text.starts_with('-') {
        return Err(Error::quantity(format!("{} is negative; expected {expected}", quoted(whole))));
    }
    let text = text.strip_prefix('+').unwrap_or(text);
    let (digits, rest) = text.split_at(digits_length(text));
    let (exponent, rest) = rest.split_at(exponent_length(rest));
    if is_ambiguous(digits, ',') {
        return Err(two_readings(digits, ',', whole));
    }
    let value = ungrouped(digits).and_then(|digits| format!("{digits}{exponent}").parse::<f64>().ok());
    let value =
        value.ok_or_else(|| Error::quantity(format!("{} is not a number; expected {expected}", quoted(whole))))?;
    let written_as_zero = !digits.contains(|c: char| ('1'..='9').contains(&c));
    // Digits that are not all zero may still have been rounded to it.
    in_range(if written_as_zero { value } else { value.max(f64::MIN_POSITIVE) }, whole)?;
    Ok((value, rest.trim_start()))
}

/// Asked again once a unit is applied, or a model could be read and then written as one that cannot.
pub(super) fn in_range(value: f64, whole: &str) -> Result<f64, Error> {
    if value == 0.0 || (SMALLEST..=LARGEST).contains(&value) {
        Ok(value)
    } else {
        Err(Error::quantity(format!("{} is out of range; numbers run from 1e-30 to 1e30", quoted(whole))))
    }
}

/// Applies a `k`, `M` or `G` at the start of `rest`.
pub(super) fn with_multiplier(value: f64, rest: &str) -> (f64, &str) {
    for (suffix, factor) in [("k", 1e3), ("K", 1e3), ("к", 1e3), ("M", 1e6), ("G", 1e9)] {
        if let Some(rest) = rest.strip_prefix(suffix) {
            return (value * factor, rest.trim_start());
        }
    }
    (value, rest)
}

/// Whether the one `mark` in `digits` could separate either thousands or decimals, as in `1,000`.
pub(super) fn is_ambiguous(digits: &str, mark: char) -> bool {
    digits.split_once(mark).is_some_and(|(head, tail)| {
        let all_digits = head.bytes().chain(tail.bytes()).all(|byte| byte.is_ascii_digit());
        all_digits && tail.len() == 3 && (1..=3).contains(&head.len()) && !head.starts_with('0')
    })
}

pub(super) fn two_readings(digits: &str, mark: char, whole: &str) -> Error {
    let decimal = digits.replace(mark, ".");
    let decimal = decimal.trim_end_matches('0').trim_end_matches('.');
    let [thousands, decimal] = [&digits.replace(mark, ""), decimal].map(|to| quoted(&whole.replacen(digits, to, 1)));
    Error::quantity(format!("{} can be read two ways; write {thousands} or {decimal}", quoted(whole)))
}

fn digits_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let digit_at = |index: usize| bytes.get(index).is_some_and(u8::is_ascii_digit);
    let continues = |index: usize| match bytes[index] {
        b'0'..=b'9' | b'.' => true,
        b',' | b'_' | b' ' | b'\'' => index > 0 && digit_at(index + 1),
        _ => false,
    };
    (0..bytes.len()).find(|&index| !continues(index)).unwrap_or(bytes.len())
}

fn exponent_length(text: &str) -> usize {
    let Some(signed) = text.strip_prefix(['e', 'E']) else { return 0 };
    let unsigned = signed.strip_prefix(['+', '-']).unwrap_or(signed);
    match unsigned.bytes().take_while(u8::is_ascii_digit).count() {
        0 => 0,
        digits => text.len() - unsigned.len() + digits,
    }
}

/// Removes the grouping and leaves `.` as the decimal mark. `None` if the groups are not threes.
fn ungrouped(digits: &str) -> Option<String> {
    let digits = digits.replace('_', "");
    let decimal_mark = digits.rfind(['.', ',']).filter(|&at| digits.matches(&digits[at..=at]).count() == 1);
    let (whole, fraction) = decimal_mark.map_or((&digits[..], ""), |at| (&digits[..at], &digits[at + 1..]));
    let groups: Vec<&str> = whole.split(['.', ',', ' ', '\'']).collect();
    let in_threes = (1..=3).contains(&groups[0].len()) && groups[1..].iter().all(|group| group.len() == 3);
    (groups.len() == 1 || in_threes).then(|| format!("{}.{fraction}", groups.concat()))
}
