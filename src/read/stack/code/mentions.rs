//! Which known libraries a file uses, and which of its lines may set a time, attempts or concurrency.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    sync::LazyLock,
};

use regex::Regex;

use super::Kind;
use crate::{
    model::Quote,
    read::{
        pattern,
        stack::runtimes::{LIBRARIES, Language, Library, LibrarySetting, SERVERS},
    },
};

/// A longer line was generated.
const LONGEST_LINE: usize = 400;

static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(?m)(?:\brequire\s*\(?|\bfrom|\bimport\s*\(?)\s*["']([^"']+)["']"#,
        r"|^\s*(?:from|import|(?:global )?using)\s+(?:static\s+)?([\w.]+(?:\s*,\s*[\w.]+)*)",
        // One of several in Go's brackets.
        r#"|^\s*(?:import\s+)?(?:\w+\s+)?"([\w./-]+)"\s*$"#,
    ))
});

/// A name that speaks of time, attempts or concurrency, and is given something.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)(?:timeout|deadline|retry|tries|attempts|backoff|concurren|threads|semaphore",
        r"|workers|worker_(?:class|processes|connections)|replicas|(?:desired|instance)_count",
        r"|\bp_?limit|limiter|rate_?limit|throttl|bulkhead|breaker|backlog|queue_?size",
        r"|pool_?(?:size|max|class)|max_?(?:conn|overflow|open|sockets|children|inflight|queue))",
        r#"\w*["'\]]*\s*(?:[:(]|=[^=>]|\s[\dA-Z])"#,
    ))
});

/// A loop over attempts, or a decorator that retries.
static RETRYING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(?:for|while)\b.*\b_?(?:attempt|retr[yi]|tries)|^@[\w.]*(?:retry|backoff)|\.times do.*(?:attempt|retry)",
    )
});

/// A loop that runs a set number of times, until it has a result, or for ever. It may be one over attempts if [`CATCHING`] comes next.
static REPEATING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^for\b.*(?:\brange\(|<=?\s*[\dA-Z]|\brange \d)|^while\s*\(?[Tt]rue\b|^for\s*(?:\{|\(;;\))|\.times do\b|^loop do\b",
        r"|^while\s*\(?(?:!|not\s)|^while\b.*(?:is None|===?\s*(?:null|undefined))|^do\s*\{",
    ))
});

/// The start of something whose failure is handled.
static CATCHING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:try|begin)\b|\berr\s*:?=[^=]|\.catch\("));

/// A number, a switch or a constant, as against a value that is only passed on.
static VALUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:\d|[A-Z][A-Z_]{2,}\b|[Tt]rue\b|[Ff]alse\b|None\b|null\b|nil\b)"));

/// A name that is given a number, perhaps from a variable.
static CONSTANT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:\w+\s+)*(\w+)\s*(?::\s*\w+\s*)?:?=\s*(?:\d|.*(?i:env))"));

impl LibrarySetting {
    pub fn pattern(&self) -> &'static Regex {
        static ALL: LazyLock<HashMap<&str, Regex>> = LazyLock::new(|| {
            let settings = LIBRARIES.iter().flat_map(|library| library.settings);
            settings.map(|setting| (setting.before, pattern(setting.before))).collect()
        });
        &ALL[self.before]
    }
}

pub(super) fn libraries_in(text: &str, kind: Kind, path: &Path) -> Vec<&'static Library> {
    match kind {
        Kind::Source(language) => {
            let found = IMPORT.captures_iter(text).filter_map(|found| found.iter().skip(1).flatten().next());
            let mut modules: Vec<&str> = found.flat_map(|names| names.as_str().split(',')).map(str::trim).collect();
            // Node's own `fetch` needs no import.
            modules.extend((language == Language::Node && text.contains("fetch(")).then_some("undici"));
            let is_imported = |name: &&str| {
                let mut rests = modules.iter().filter_map(|module| module.strip_prefix(name));
                rests.any(|rest| rest.is_empty() || rest.starts_with(['.', '/']))
            };
            let is_used = |library: &&Library| library.language == language && library.modules.iter().any(is_imported);
            LIBRARIES.iter().filter(is_used).collect()
        }
        // A lock file has what the dependencies depend on too.
        Kind::Dependencies if !path.file_name().unwrap_or_default().to_string_lossy().contains("lock") => {
            let language = language_of_list(path);
            LIBRARIES.iter().filter(|library| library.language == language && lists(text, library.package)).collect()
        }
        _ => Vec::new(),
    }
}

pub(super) fn language_of_list(path: &Path) -> Language {
    match &*path.file_name().unwrap_or_default().to_string_lossy() {
        "package.json" | "package-lock.json" | "yarn.lock" | "pnpm-lock.yaml" => Language::Node,
        "go.mod" => Language::Go,
        "Gemfile" | "Gemfile.lock" => Language::Ruby,
        "pom.xml" | "build.gradle" | "build.gradle.kts" => Language::Java,
        name if name.ends_with(".csproj") => Language::DotNet,
        _ => Language::Python,
    }
}

/// What follows each place at which a list of dependencies has this package. Python's tools take `_` for `-`.
fn after_package(text: &str, package: &str) -> Vec<String> {
    let plain = |text: &str| text.to_ascii_lowercase().replace('_', "-");
    let text = plain(text);
    let is_in_a_name = |letter: char| letter.is_alphanumeric() || letter == '-' || letter == '.';
    let mut found = Vec::new();
    for (start, name) in text.match_indices(&plain(package)) {
        let after = &text[start + name.len()..];
        if !text[..start].ends_with(is_in_a_name) && !after.starts_with(is_in_a_name) {
            found.push(after.chars().take(LONGEST_LINE).collect());
        }
    }
    found
}

pub(super) fn lists(text: &str, package: &str) -> bool {
    !after_package(text, package).is_empty()
}

/// A version that is only a lower bound says nothing.
pub(super) fn major_version(text: &str, package: &str) -> Option<u64> {
    static VERSION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"^(?:\[[^\]]*\])?["'\s:={(@^~,/]*(?:version["\s:=]*)?v?(\d+)"#));
    after_package(text, package).iter().find_map(|after| VERSION.captures(after)?[1].parse().ok())
}

/// The lines that are no comments, without any comment at their ends.
pub(super) fn code_lines(text: &str, path: &Path) -> impl Iterator<Item = Quote> {
    const BLOCKS: [[&str; 2]; 4] = [["\"\"\"", "\"\"\""], ["'''", "'''"], ["/*", "*/"], ["=begin", "=end"]];
    let mut lines = Vec::new();
    // What ends the block comment that is open.
    let mut closing = None;
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        if let Some(end) = closing {
            closing = (!line.contains(end)).then_some(end);
        } else if let Some([start, end]) = BLOCKS.iter().find(|[start, _]| line.starts_with(start)) {
            // Quotes that stand alone may as well close a string that began in the middle of a line.
            let opens = !line[start.len()..].contains(end) && (start != end || !closes_a_string(text, number, start));
            closing = opens.then_some(*end);
        } else if !line.is_empty()
            && line.len() <= LONGEST_LINE
            && !["#", "//", ";"].iter().any(|start| line.starts_with(start))
        {
            let end = [" # ", " // "].iter().filter_map(|mark| line.find(mark)).min().unwrap_or(line.len());
            lines.push(Quote {
                text: line[..end].trim_end().to_owned(),
                file: path.display().to_string(),
                line: number,
            });
        }
    }
    lines.into_iter()
}

/// Whether an odd number of these quotes comes before a line.
fn closes_a_string(text: &str, line: usize, quotes: &str) -> bool {
    text.lines().take(line - 1).map(|above| above.matches(quotes).count()).sum::<usize>() % 2 == 1
}

pub(super) fn lines_in(text: &str, kind: Kind, path: &Path, libraries: &[&Library]) -> Vec<Quote> {
    let settings: Vec<&Regex> =
        libraries.iter().flat_map(|library| library.settings).map(LibrarySetting::pattern).collect();
    if kind == Kind::Dependencies || matches!(kind, Kind::Source(_)) && settings.is_empty() && !may_have_any(text) {
        return Vec::new();
    }
    let is_a_servers = SERVERS.iter().flat_map(|server| server.files).any(|name| path.ends_with(name));
    let matters = |line: &Quote| {
        let line = &line.text;
        let launches = match kind {
            Kind::Dockerfile => line.starts_with("CMD") || line.starts_with("ENTRYPOINT") || line.starts_with('-'),
            Kind::Procfile => true,
            Kind::Script => starts_a_server(line) || line.starts_with('-'),
            _ => false,
        };
        let sets = SETTING.is_match(line) && (is_a_servers || VALUE.is_match(line));
        launches || sets || RETRYING.is_match(line) || settings.iter().any(|setting| setting.is_match(line))
    };
    let mut found: Vec<Quote> = code_lines(text, path).filter(matters).collect();
    found.extend(loops_that_catch(text, path));
    // A constant that such a line uses may have any name.
    let is_in_a_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let used: HashSet<String> =
        found.iter().flat_map(|line| line.text.split(|letter| !is_in_a_name(letter))).map(Into::into).collect();
    let defines_one = |line: &Quote| CONSTANT.captures(&line.text).is_some_and(|defined| used.contains(&defined[1]));
    found.extend(code_lines(text, path).filter(defines_one));
    found.sort_by_key(|line| line.line);
    found.dedup();
    found
}

fn loops_that_catch(text: &str, path: &Path) -> impl Iterator<Item = Quote> {
    let with_the_next = code_lines(text, path).zip(code_lines(text, path).skip(1));
    with_the_next
        .filter(|(line, next)| REPEATING.is_match(&line.text) && CATCHING.is_match(&next.text))
        .map(|(line, _)| line)
}

/// Most files have nothing, and this is quicker than going through their lines.
fn may_have_any(text: &str) -> bool {
    static WORDS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)attempt|retr[yi]|tries|backoff|\b(?:try|begin|err|catch)\b"));
    SETTING.is_match(text) || WORDS.is_match(text)
}

/// The largest count on a line that speaks of attempts, and not of the time between them.
pub(super) fn attempts_on(line: &str, value_of: &dyn Fn(&str) -> Option<u64>) -> Option<u64> {
    static COUNTING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)attempts?(?:\b|_)|tries|retry_?(?:count|limit|max)?\s*[:(=]"));
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\w.]+"));
    /// A larger number is a status or a time.
    const MOST: u64 = 99;
    let counts = WORD.find_iter(line).filter_map(|word| word.as_str().parse().ok().or_else(|| value_of(word.as_str())));
    let counts_attempts = [&COUNTING, &RETRYING, &REPEATING].iter().any(|kind| kind.is_match(line));
    counts.filter(|&count| counts_attempts && count <= MOST).max()
}

pub(super) fn starts_a_server(line: &str) -> bool {
    let is_a_server = |word: &str| SERVERS.iter().any(|server| server.commands.contains(&word));
    line.split([' ', '/', '"']).any(is_a_server)
}
