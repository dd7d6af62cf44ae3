//! One value out of any YAML, JSON, TOML or `.env` file, by its key.

use std::rc::Rc;

use toml::de::{DeTable, DeValue};

use super::{
    tree::Node,
    yaml::{self, Allowance},
};
use crate::{
    Error,
    model::{Quote, path},
};

/// One for each document, or each line, that has the key.
pub(crate) fn values_at_key(file: &str, text: &str, key: &str) -> Result<Vec<Quote>, Error> {
    let name: Rc<str> = file.into();
    let segments = path::split(key)?;
    match file.rsplit('.').next().unwrap_or_default() {
        "toml" => in_toml(file, text, &segments),
        "yaml" | "yml" | "json" => {
            let roots = yaml::documents(text, &Node::at(&name, 0), &mut Allowance::of(text), &mut Vec::new())?;
            roots.iter().try_for_each(Node::unambiguous)?;
            let child = |node: Node, segment: &String| match segment.parse::<usize>() {
                Ok(place) if node.entries().is_empty() => node.items().get(place).cloned().unwrap_or_default(),
                _ => node.key(segment),
            };
            Ok(roots.into_iter().filter_map(|root| segments.iter().fold(root, child).quote()).collect())
        }
        _ => {
            Ok(variables(&name, text).filter(|(name, _)| name == key).filter_map(|(_, value)| value.quote()).collect())
        }
    }
}

fn in_toml(file: &str, text: &str, segments: &[String]) -> Result<Vec<Quote>, Error> {
    let table = DeTable::parse(text).map_err(|error| Error::syntax(error.message()))?;
    let root = toml::Spanned::new(table.span(), DeValue::Table(table.into_inner()));
    let found = segments.iter().try_fold(&root, |value, segment| match segment.parse::<usize>() {
        Ok(place) if value.get_ref().is_array() => value.get_ref().get(place),
        _ => value.get_ref().get(segment.as_str()),
    });
    let quote = |span: std::ops::Range<usize>| Quote {
        line: 1 + text[..span.start].matches('\n').count(),
        text: text[span].trim_matches(['"', '\'']).to_owned(),
        file: file.to_owned(),
    };
    Ok(Vec::from_iter(found.map(|value| quote(value.span()))))
}

/// The `NAME=value` lines of a `.env` file. Crates for those give no lines, and read the process's own variables.
pub(super) fn variables(file: &Rc<str>, text: &str) -> impl Iterator<Item = (String, Node)> {
    let lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.starts_with('#'));
    lines.filter_map(|(number, line)| {
        let (name, value) = line.strip_prefix("export ").unwrap_or(line).split_once(['=', ':'])?;
        let value = value.trim();
        let value = match value.chars().next() {
            Some(quote @ ('"' | '\'')) => value[1..].split(quote).next()?,
            _ => value.split(" #").next()?.trim_end(),
        };
        Some((name.trim().to_owned(), Node::at(file, number).with_text(value)))
    })
}
