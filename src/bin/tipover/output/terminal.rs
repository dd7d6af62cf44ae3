//! Plain text, 80 columns wide.

use comfy_table::{CellAlignment, ContentArrangement, presets};

use super::{Block, Table, indented, printable};

const WIDTH: usize = 80;

pub(super) fn render(blocks: &[Block]) -> String {
    let mut text = String::new();
    for (index, block) in blocks.iter().enumerate() {
        if index > 0 && !matches!(blocks[index - 1], Block::Heading(_)) {
            text.push('\n');
        }
        text += &match block {
            // The answer stays on one line, so that `head -1` and `grep` get all of it.
            Block::Paragraph(answer) if index == 0 => printable(answer) + "\n",
            Block::Paragraph(words) | Block::Heading(words) => wrapped(words, "", ""),
            Block::Fields(fields) => labelled(fields),
            Block::List(items) => items.iter().map(|lines| item(lines)).collect(),
            Block::Table(table) => aligned(table),
            Block::Title(title) => format!("━━ {} ━━\n", printable(title)),
            Block::Code(lines) => indented(lines, "  "),
        };
    }
    text
}

fn wrapped(text: &str, first: &str, later: &str) -> String {
    // Paths and flags are for copying, so only spaces may end a line.
    let layout = textwrap::Options::new(WIDTH).break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&printable(text), layout.initial_indent(first).subsequent_indent(later)) + "\n"
}

fn labelled(fields: &[(String, String)]) -> String {
    let width = fields.iter().map(|(label, _)| label.chars().count()).max().unwrap_or(0);
    fields.iter().map(|(label, value)| wrapped(value, &format!("  {label:width$}  "), &" ".repeat(width + 4))).collect()
}

fn item(lines: &[String]) -> String {
    lines
        .iter()
        .enumerate()
        .map(|(index, line)| wrapped(line, if index == 0 { "  - " } else { "    " }, "    "))
        .collect()
}

fn aligned(table: &Table) -> String {
    let mut layout = comfy_table::Table::new();
    layout.load_style(presets::NOTHING).add_rows(table.text(printable));
    for (column, is_numeric) in layout.column_iter_mut().zip(table.numeric()) {
        column.set_padding((2, 0)).set_cell_alignment(if is_numeric {
            CellAlignment::Right
        } else {
            CellAlignment::Left
        });
    }
    if layout.trim_fmt().lines().any(|line| line.chars().count() > WIDTH) {
        layout.set_content_arrangement(ContentArrangement::Dynamic).set_width(WIDTH as u16);
    }
    layout.trim_fmt() + "\n"
}
