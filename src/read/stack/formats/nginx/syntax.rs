//! nginx's files as trees of directives.

use std::path::{Path, PathBuf};

use nginx_lint_parser::{ast::ConfigItem, lexer_rowan::tokenize, syntax_kind::SyntaxKind};

use crate::{
    Error,
    read::stack::formats::tree::{Node, UNRENDERED},
};

pub(super) const PROTOCOLS: [&str; 5] = ["proxy", "grpc", "fastcgi", "uwsgi", "scgi"];
pub(super) const DEEPEST: usize = 100;

pub(in crate::read::stack::formats) struct File {
    pub(super) path: PathBuf,
    /// Where it starts in the file that it was read from, and whether that is what `nginx -T` printed.
    pub(super) start: Node,
    pub(super) is_dumped: bool,
    pub(super) directives: Vec<Directive>,
}

pub(super) struct Directive {
    pub name: String,
    /// Its place, and its words with spaces between.
    pub value: Node,
    pub block: Option<Vec<Self>>,
}

impl Directive {
    pub fn text(&self) -> &str {
        self.value.text().unwrap_or_default()
    }

    /// The protocol, if it passes requests on.
    pub fn passes(&self) -> Option<&str> {
        self.name.strip_suffix("_pass").filter(|protocol| PROTOCOLS.contains(protocol))
    }
}

/// The lines that `nginx -T` prints on standard error, and the prompt of whoever copied it from a terminal.
fn is_chatter(line: &str) -> bool {
    line.starts_with("nginx: ") || line.trim_end().ends_with("nginx -T") || line.trim_end().ends_with("nginx -T 2>&1")
}

pub(in crate::read::stack::formats) fn is_nginx(text: &str) -> bool {
    let lines =
        || text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#') && !is_chatter(line));
    let first = lines().next().unwrap_or_default();
    let is_tree = first.starts_with(['{', '[', '-', '%']) && !first.starts_with("{{")
        || first.split_whitespace().next().is_some_and(|word| word.ends_with(':'));
    let is_own = |word: &str| {
        ["upstream", "http", "server", "location"].contains(&word)
            || word.split_once('_').is_some_and(|(protocol, _)| PROTOCOLS.contains(&protocol))
    };
    let mut starts = lines().flat_map(|line| line.split(['{', ';'])).filter_map(|part| part.split_whitespace().next());
    !is_tree && text.contains([';', '{']) && starts.any(is_own)
}

impl File {
    /// The one file that a text is, or each that `nginx -T` has put in it. `before` is the line above it.
    pub fn all_in(path: &Path, text: &str, before: &Node) -> Result<Vec<Self>, Error> {
        let at = |line: usize| Node::at(&before.file, before.line + line);
        let text: String = text.split_inclusive('\n').map(|line| if is_chatter(line) { "\n" } else { line }).collect();
        // The parser recurses, so the depth is checked first, on its own tokens.
        let mut depths = tokenize(&text).into_iter().scan(0, |depth: &mut usize, (kind, _)| {
            *depth = (*depth + usize::from(kind == SyntaxKind::L_BRACE))
                .saturating_sub(usize::from(kind == SyntaxKind::R_BRACE));
            Some(*depth)
        });
        let is_template =
            |line: &str| line.split('#').next().is_some_and(|code| code.contains("{{ ") || code.contains("{{-"));
        if depths.any(|depth| depth > DEEPEST) {
            return Err(Error::limit("this is beyond the limit of 100 levels of nesting").in_file(&*before.file));
        } else if let Some(line) = text.lines().position(is_template) {
            return Err(at(line + 1).error(UNRENDERED));
        }
        let (config, errors) = nginx_lint_parser::parse_string_with_errors(&text);
        if let Some(error) = errors.first() {
            let line = text.as_bytes().iter().take(error.offset).filter(|&&byte| byte == b'\n').count() + 1;
            return Err(at(line).error(format!("this is not nginx configuration: {}", error.message)));
        }
        let file = |path: &Path, line, is_dumped| Self {
            path: path.to_owned(),
            start: at(line),
            is_dumped,
            directives: Vec::new(),
        };
        let marks = (1..).zip(text.lines());
        let marks = marks
            .filter_map(|(line, text)| Some((line, text.strip_prefix("# configuration file ")?.strip_suffix(':')?)));
        let mut marks = marks.peekable();
        let mut files = vec![file(path, 1, false)];
        for directive in directives(&config.items, before) {
            while let Some((line, name)) = marks.next_if(|&(line, _)| before.line + line < directive.value.line) {
                files.push(file(name.as_ref(), line, true));
            }
            let last = files.len() - 1;
            files[last].directives.push(directive);
        }
        files.retain(|file| file.is_dumped || !file.directives.is_empty());
        Ok(files)
    }
}

fn directives(items: &[ConfigItem], before: &Node) -> Vec<Directive> {
    let written = items
        .iter()
        .filter_map(|item| if let ConfigItem::Directive(directive) = item { Some(directive) } else { None });
    written
        .map(|directive| {
            // The parser gives a variable as an argument of its own, though no space is before it.
            let mut text = String::new();
            let mut end = 0;
            for argument in &directive.args {
                if end > 0 && argument.span.start.offset > end {
                    text.push(' ');
                }
                text += argument.raw.trim_matches(['"', '\'']);
                end = argument.span.end.offset;
            }
            let value = Node::at(&before.file, before.line + directive.span.start.line).with_text(&text);
            let block = directive.block.as_ref().map(|block| directives(&block.items, before));
            Directive { name: directive.name.clone(), value, block }
        })
        .collect()
}
