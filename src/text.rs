//! From bytes, as editors save them, to text.

use crate::error::{Error, ErrorKind, Location};
use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

/// The text of a file of at most so many MiB.
pub(crate) fn from_file(file: &Path, mebibytes: usize) -> Result<String, Error> {
    let text = File::open(file).map_err(|error| unreadable(&error)).and_then(|opened| read(opened, mebibytes));
    text.map_err(|error| error.in_file(file.display().to_string()))
}

fn unreadable(error: &io::Error) -> Error {
    let message = match error.kind() {
        io::ErrorKind::NotFound => "there is no such file; check the name and the folder".to_owned(),
        io::ErrorKind::IsADirectory => "this is a folder; name a file in it".to_owned(),
        _ => format!("cannot be read: {error}"),
    };
    Error::new(ErrorKind::Io, message)
}

/// The text without a byte-order mark, and with `\n` for every line ending.
pub(crate) fn read(reader: impl Read, mebibytes: usize) -> Result<String, Error> {
    let mut bytes = Vec::new();
    reader.take((mebibytes << 20) as u64 + 1).read_to_end(&mut bytes).map_err(|error| unreadable(&error))?;
    if bytes.len() > mebibytes << 20 {
        return Err(Error::new(ErrorKind::Limit, format!("the file is beyond the limit of {mebibytes} MiB")));
    }
    // Such a file starts with an ASCII character, so a zero byte gives UTF-16 away even without a mark.
    let text = match bytes[..] {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => utf16(&bytes, u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => utf16(&bytes, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes).map_err(|error| {
            let text = String::from_utf8_lossy(error.as_bytes());
            let at = error.utf8_error().valid_up_to();
            Error::new(ErrorKind::Syntax, "this is not UTF-8 or UTF-16 text; save the file as UTF-8")
                .located(Some(offset(&text, at, 1)))
        })?,
    };
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Error> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
    String::from_utf16(&units)
        .ok()
        .filter(|_| odd_byte.is_empty())
        .ok_or_else(|| Error::new(ErrorKind::Syntax, "this is damaged UTF-16 text; save the file as UTF-8"))
}

/// The place `bytes` into `text`.
pub(crate) fn offset(text: &str, bytes: usize, width: usize) -> Location {
    let (before, after) = text.split_at_checked(bytes).unwrap_or((text, ""));
    let line_so_far = before.rsplit('\n').next().unwrap_or_default();
    Location {
        line: before.matches('\n').count() + 1,
        column: line_so_far.chars().count() + 1,
        width,
        text: format!("{line_so_far}{}", after.lines().next().unwrap_or_default()),
    }
}
