//! YAML and JSON, read into trees within limits.

use std::{collections::HashMap, sync::LazyLock};

use regex::Regex;
use saphyr_parser::{Event, Parser, ScalarStyle};

use super::{
    signs,
    tree::{Node, UNRENDERED},
};
use crate::{Error, ErrorKind, read::pattern};

const DEEPEST: usize = 100;
const MOST_VALUES: usize = 5_000_000;

/// The bytes that a file's aliases may still stand for.
pub(super) struct Allowance(usize);

impl Allowance {
    pub fn of(text: &str) -> Self {
        Self((1 << 20) + 10 * text.len())
    }
}

#[derive(Clone)]
pub(super) struct Broken {
    /// That of the workload.
    pub name: String,
    pub fault: Error,
}

/// A node, with its bytes and its depth when its aliases are written out.
#[derive(Clone, Default)]
struct Measured {
    node: Node,
    bytes: usize,
    depth: usize,
}

/// A list or a map whose end has not been read yet.
#[derive(Default)]
struct Open {
    anchor: usize,
    start: Node,
    parts: Vec<Measured>,
}

/// `before` is the line above the text. A Kubernetes object that does not parse is left out if no policy depends on it. If it
/// is a workload or an autoscaler, its fault goes into `broken`.
pub(super) fn documents(
    text: &str,
    before: &Node,
    aliases: &mut Allowance,
    broken: &mut Vec<Broken>,
) -> Result<Vec<Node>, Error> {
    match parsed(text, before, aliases) {
        Err(error) if error.kind() == ErrorKind::Syntax => {}
        whole => return whole,
    }
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let mut roots = Vec::new();
    let mut before = before.clone();
    for lines in lines.chunk_by(|_, next| next.split_whitespace().next() != Some("---") || next.starts_with(' ')) {
        let text = lines.concat();
        let template = lines.iter().position(|line| line.split('#').next().is_some_and(|code| code.contains("{{")));
        let read = parsed(&text, &before, aliases).or_else(|error| match error.kind() {
            ErrorKind::Syntax => parsed(&with_brackets_indented(&text), &before, aliases).or(Err(error)),
            _ => Err(error),
        });
        match (read, template) {
            (Ok(documents), _) => roots.extend(documents),
            (Err(error), _) if error.kind() != ErrorKind::Syntax => return Err(error),
            (Err(error), _) if signs::cannot_matter(&text) || signs::broken_workload(&text).is_some() => {
                let fault =
                    template.map_or(error, |line| Node::at(&before.file, before.line + line + 1).error(UNRENDERED));
                broken.extend(signs::broken_workload(&text).map(|name| Broken { name: name.to_owned(), fault }));
            }
            (Err(_), Some(line)) => return Err(Node::at(&before.file, before.line + line + 1).error(UNRENDERED)),
            (Err(error), None) => return Err(error),
        }
        before.line += lines.len();
    }
    Ok(roots)
}

/// YAML wants the further lines of a list or a map in brackets to be indented past its key, and kubectl does not.
fn with_brackets_indented(text: &str) -> String {
    static NOT_SYNTAX: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(?:[^"\\]|\\.)*"|'[^']*'|(?:^|\s)#.*"#));
    static OPENS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^\s*-|:)\s+(?:&\S+\s+)?[\[{]"));
    static OPENS_TEXT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^\s*-|:)\s+[|>][-+0-9]*\s*$"));
    let mut indented = String::new();
    let mut open = 0;
    let mut margin = 0;
    // How far the key of a block of text is indented, while its lines last.
    let mut text_below = None;
    for line in text.split_inclusive('\n') {
        let depth = line.len() - line.trim_start().len();
        text_below = text_below.filter(|&key| depth > key || line.trim().is_empty());
        let code = NOT_SYNTAX.replace_all(line, "");
        if open > 0 {
            indented += &" ".repeat(margin);
        } else if text_below.is_none() && OPENS_TEXT.is_match(&code) {
            text_below = Some(depth);
        }
        indented += line;
        let opening = OPENS.find(&code).filter(|_| open == 0 && text_below.is_none());
        if let Some(opening) = opening {
            margin = opening.end().min(DEEPEST * 2);
        }
        if open > 0 || opening.is_some() {
            open = (open + code.matches(['[', '{']).count()).saturating_sub(code.matches([']', '}']).count());
        }
    }
    indented
}

fn parsed(text: &str, before: &Node, Allowance(aliases): &mut Allowance) -> Result<Vec<Node>, Error> {
    /// What a value costs beside its text.
    const EACH: usize = 8;
    let at = |line: usize| Node::at(&before.file, before.line + line);
    let mut roots = Vec::new();
    let mut anchors = HashMap::<usize, Measured>::new();
    let mut values = 0;
    let mut open: Vec<Open> = Vec::new();
    for event in Parser::new_from_str(text) {
        let (event, span) = event
            .map_err(|error| at(error.marker().line()).error(format!("this is not YAML or JSON: {}", error.info())))?;
        let here = at(span.start.line());
        let limit = |what: &str| {
            Error::limit(format!("this is beyond the limit of {what}")).on_line(here.line).in_file(&*here.file)
        };
        let (anchor, done) = match event {
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) if open.len() < DEEPEST => {
                open.push(Open { anchor, start: here, parts: Vec::new() });
                continue;
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => return Err(limit("100 levels of nesting")),
            Event::Scalar(text, ScalarStyle::Plain, anchor, _) if ["", "~", "null"].contains(&&*text) => {
                (anchor, Measured { node: here.clone(), bytes: EACH, depth: 0 })
            }
            Event::Scalar(text, _, anchor, _) => {
                (anchor, Measured { node: here.with_text(&text), bytes: EACH + text.len(), depth: 0 })
            }
            Event::Alias(anchor) => {
                let shared = anchors.get(&anchor).cloned().unwrap_or_default();
                let left = aliases.checked_sub(shared.bytes);
                *aliases = left.ok_or_else(|| limit("what aliases may stand for: 1 MiB, and ten times the file"))?;
                (0, shared)
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Open { anchor, start, parts } = open.pop().unwrap_or_default();
                let bytes = EACH + parts.iter().map(|part| part.bytes).sum::<usize>();
                let depth = parts.iter().map(|part| part.depth + 1).max().unwrap_or(0);
                let parts: Vec<Node> = parts.into_iter().map(|part| part.node).collect();
                let node =
                    if event == Event::SequenceEnd { start.with_items(parts) } else { start.with_entries(&parts)? };
                (anchor, Measured { node, bytes, depth })
            }
            _ => continue,
        };
        values += 1;
        if values > MOST_VALUES || done.depth > DEEPEST {
            return Err(limit("5,000,000 values and 100 levels, with its aliases written out"));
        } else if anchor > 0 {
            anchors.insert(anchor, done.clone());
        }
        match open.last_mut() {
            Some(around) => around.parts.push(done),
            None => roots.push(done.node),
        }
    }
    Ok(roots)
}
