//! The tables in the manual are those in the code.

use super::{Concurrency, Knob, LIBRARIES, Library, SERVERS, Server, libraries::WITHOUT_END};
use crate::Seconds;

fn in_code_font<'a>(words: impl Iterator<Item = &'a str>) -> String {
    let words = indexmap::IndexSet::<String>::from_iter(words.map(|word| format!("`{word}`")));
    Vec::from_iter(words).join(", ")
}

fn server_row(server: &Server) -> String {
    let concurrency = match server.concurrency {
        Concurrency::Threads(threads) => threads.to_string(),
        Concurrency::SomeThreads(threads) => format!("{threads} for plain handlers"),
        Concurrency::EventLoop => "No limit, on one core".to_owned(),
        Concurrency::Unlimited => "No limit".to_owned(),
    };
    let ways = |knob: Knob| knob.flags.iter().take(1).chain(knob.keys.iter().take(1)).chain(knob.variables);
    let knobs = [server.processes, server.threads, server.limit].into_iter().flat_map(ways);
    let settings = in_code_font(knobs.chain(server.files).copied().chain(server.more_flags));
    format!("| {} | {concurrency} | {settings} |", server.name)
}

fn library_row(library: &Library) -> String {
    let versions = match (*library.versions.start(), *library.versions.end()) {
        (0, u64::MAX) => String::new(),
        (0, last) => format!(" up to {last}"),
        (first, u64::MAX) => format!(" from {first}"),
        (first, last) => format!(" {first} to {last}"),
    };
    let timeout = library.timeout.map_or(String::new(), |time| Seconds::computed(time).to_string());
    let attempts = if library.attempts == WITHOUT_END {
        format!("No limit; {WITHOUT_END} are guessed")
    } else {
        library.attempts.to_string()
    };
    let pool = library.pool.map_or(String::new(), |size| size.to_string());
    let settings = in_code_font(library.settings.iter().map(|setting| setting.name));
    format!("| {}{versions} | {:?} | {timeout} | {attempts} | {pool} | {settings} |", library.name, library.language)
}

#[test]
fn the_manual_has_every_row() {
    let page = include_str!("../../../../docs/runtimes.md");
    let mut missing = Vec::from_iter(SERVERS.iter().map(server_row).chain(LIBRARIES.iter().map(library_row)));
    missing.retain(|row| !page.lines().any(|line| line == row));
    assert!(missing.is_empty(), "docs/runtimes.md lacks these:\n{}", missing.join("\n"));
}

#[test]
fn every_setting_is_a_valid_pattern() {
    for setting in LIBRARIES.iter().flat_map(|library| library.settings) {
        assert!(regex::Regex::new(setting.before).is_ok(), "{}", setting.name);
    }
}
