//! What a Dockerfile, a Procfile or a shell script runs, and with which variables.

use indexmap::IndexMap;

use super::{CodeFile, mentions::starts_a_server};
use crate::model::Quote;

/// What a stage of a Dockerfile runs.
#[derive(Clone, Default)]
pub(super) struct Image {
    pub entrypoint: Vec<Quote>,
    pub command: Vec<Quote>,
    pub variables: IndexMap<String, Option<Quote>>,
}

/// The words of a line, or of several that end in a backslash. Each has the place of its own line.
fn statements(file: &CodeFile) -> Vec<Vec<Quote>> {
    let mut statements = Vec::<Vec<Quote>>::new();
    let mut goes_on = false;
    for line in file.lines() {
        let words = split(&Quote { text: line.text.trim_end_matches('\\').to_owned(), ..line.clone() });
        match statements.last_mut().filter(|_| goes_on) {
            Some(statement) => statement.extend(words),
            None => statements.push(words),
        }
        goes_on = line.text.ends_with('\\');
    }
    statements
}

/// As a shell would. A list in JSON has its brackets and commas left out.
pub(super) fn split(line: &Quote) -> Vec<Quote> {
    let words = shlex::split(&line.text).unwrap_or_else(|| line.text.split_whitespace().map(Into::into).collect());
    let is_a_list = line.text.contains("[\"") || line.text.contains("[ \"") || line.text.starts_with('"');
    let pieces = words.iter().flat_map(|word| word.split(move |letter| is_a_list && matches!(letter, '[' | ']' | ',')));
    pieces.filter(|word| !word.is_empty()).map(|word| Quote { text: word.to_owned(), ..line.clone() }).collect()
}

/// That of the stage named `target`, or else of the last.
pub(super) fn image(dockerfile: &CodeFile, target: Option<&str>) -> Image {
    let mut stages = IndexMap::<String, Image>::new();
    let mut stage = String::new();
    let mut image = Image::default();
    for statement in statements(dockerfile) {
        let Some((instruction, words)) = statement.split_first() else { continue };
        match (instruction.text.to_uppercase().as_str(), words) {
            ("FROM", [.., last]) => {
                stages.insert(std::mem::replace(&mut stage, last.text.clone()), image);
                image = words.iter().find_map(|word| stages.get(&word.text)).cloned().unwrap_or_default();
            }
            ("ENTRYPOINT", _) => image.entrypoint = words.to_vec(),
            ("CMD", _) => image.command = words.to_vec(),
            ("ENV", [name, value]) if !name.text.contains('=') => {
                image.variables.insert(name.text.clone(), Some(value.clone()));
            }
            ("ENV", _) => {
                image.variables.extend(words.iter().filter_map(assignment).map(|(name, value)| (name, Some(value))));
            }
            _ => {}
        }
    }
    target.and_then(|target| stages.swap_remove(target)).unwrap_or(image)
}

/// That of the process of this name, or else of `web`.
pub(super) fn procfile_command(procfile: &CodeFile, name: &str) -> Vec<Quote> {
    let processes = statements(procfile);
    let named = |name: &str| {
        let mut split = processes.iter().filter_map(|words| words.split_first());
        split.find(|(first, _)| first.text.strip_suffix(':') == Some(name)).map(|(_, command)| command.to_vec())
    };
    named(name).or_else(|| named("web")).unwrap_or_default()
}

pub(super) struct Script {
    pub command: Vec<Quote>,
    /// Each variable that it sets, with the word that it is set to.
    pub assignments: Vec<(String, Quote)>,
    /// Whether it runs another, which may set any.
    pub includes_another: bool,
}

/// `None` unless exactly one statement starts a known server, since which of several runs depends on code.
pub(super) fn script(file: &CodeFile) -> Option<Script> {
    let all = statements(file);
    let mut starting = all.iter().filter(|words| words.iter().any(|word| starts_a_server(&word.text)));
    let command = starting.next().filter(|_| starting.next().is_none())?.clone();
    Some(Script {
        command,
        assignments: all.iter().flatten().filter_map(assignment).collect(),
        includes_another: all.iter().any(|words| includes_a_script(words)),
    })
}

pub(super) fn includes_a_script(words: &[Quote]) -> bool {
    words.iter().rev().skip(1).any(|word| word.text == "." || word.text == "source")
}

/// The variables of a `.env` file.
pub(super) fn assignments(file: &CodeFile) -> IndexMap<String, Option<Quote>> {
    let words = statements(file).into_iter().flatten();
    words.filter_map(|word| assignment(&word)).map(|(name, value)| (name, Some(value))).collect()
}

fn assignment(word: &Quote) -> Option<(String, Quote)> {
    let (name, value) = word.text.split_once('=').filter(|(name, _)| !name.starts_with('-'))?;
    Some((name.to_owned(), Quote { text: value.to_owned(), ..word.clone() }))
}
