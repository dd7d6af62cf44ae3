//! GitHub-flavoured Markdown, for a pull request or a design document.

use super::{Block, Table, indented, printable};

pub(super) fn render(blocks: &[Block]) -> String {
    let bullet =
        |lines: &[String]| format!("- {}\n", lines.iter().map(|line| escaped(line)).collect::<Vec<_>>().join("  \n  "));
    let block = |block: &Block| match block {
        Block::Paragraph(words) => escaped(words) + "\n",
        Block::Title(words) => format!("## {}\n", escaped(words)),
        Block::Heading(words) if words.ends_with('.') => escaped(words) + "\n",
        Block::Heading(words) => format!("### {}\n", escaped(words)),
        Block::Fields(fields) => fields.iter().map(|(label, value)| bullet(&[format!("{label}: {value}")])).collect(),
        Block::List(items) => items.iter().map(|lines| bullet(lines)).collect(),
        Block::Table(table) => piped(table),
        // Indented and not fenced, because no text can end an indented block.
        Block::Code(lines) => indented(lines, "    "),
    };
    blocks.iter().map(block).collect::<Vec<_>>().join("\n")
}

/// Names from a model must not become links, markup, mentions or table cells.
fn escaped(text: &str) -> String {
    let mut safe = String::new();
    for (index, c) in printable(text).chars().enumerate() {
        if "\\`*_[]<>|&~#@$".contains(c) || (index == 0 && "-+=".contains(c)) {
            safe.push('\\');
        }
        safe.push(c);
    }
    safe
}

fn piped(table: &Table) -> String {
    let mut rows: Vec<Vec<String>> = table.text(escaped).collect();
    rows.insert(
        1.min(rows.len()),
        table.numeric().map(|is_numeric| if is_numeric { "--:" } else { "---" }.to_owned()).collect(),
    );
    rows.iter().map(|row| format!("| {} |\n", row.join(" | "))).collect()
}
