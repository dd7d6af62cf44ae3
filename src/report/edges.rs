//! A bar for each of the numbers that are nearest to changing the verdict.

use super::{chart::opening, escaped};
use crate::studies::margins::Margins;

const MOST: usize = 10;
const WIDTH: u32 = 720;
const ROW: u32 = 44;
/// The pixels for a doubling or a halving.
const OCTAVE: f64 = 110.0;

/// `None` if no number changes the verdict.
pub(super) fn svg(margins: &Margins) -> Option<String> {
    let shown: Vec<_> = margins.all().iter().filter_map(|margin| Some((margin, margin.change()?))).take(MOST).collect();
    let middle = f64::from(WIDTH) / 2.0;
    let height = ROW * shown.len() as u32 + 10;
    let x = |change: f64| middle + OCTAVE * (1.0 + change).max(0.2).log2();
    // The page's style sheet knows these colours.
    let mut text = opening((WIDTH, height), "How far each number is from changing the verdict");
    text += &format!(
        r##"<rect width="{WIDTH}" height="{height}" fill="#FFFFFF"/><g font-family="sans-serif" font-size="13">"##
    );
    for (row, (margin, change)) in (0..).zip(&shown) {
        let top = ROW * row + 16;
        let end = x(*change);
        let colour = if change.abs() <= 0.2 { "#D55E00" } else { "#0072B2" };
        let (at, anchor) = if *change < 0.0 { (x(0.2) + 6.0, "start") } else { (x(-0.2) - 6.0, "end") };
        let label = format!("{} → {}: {}", margin.value_text(), margin.flips_at_text()?, margin.becomes()?);
        text += &format!(
            r##"<text x="{middle}" y="{top}" text-anchor="middle" fill="#222222">{}</text>"##,
            escaped(margin.path())
        );
        text += &format!(
            r#"<rect x="{:.0}" y="{}" width="{:.0}" height="16" fill="{colour}"/>"#,
            end.min(middle),
            top + 6,
            (end - middle).abs().max(2.0)
        );
        text += &format!(
            r##"<text x="{at:.0}" y="{}" text-anchor="{anchor}" fill="#222222">{}</text>"##,
            top + 19,
            escaped(&label)
        );
        for (change, dashes) in [(-0.2, "2 2"), (0.0, "none"), (0.2, "2 2")] {
            text += &format!(
                r##"<path d="M{:.0} {}v22" stroke="#222222" stroke-dasharray="{dashes}"/>"##,
                x(change),
                top + 3
            );
        }
    }
    (!shown.is_empty()).then_some(text + "</g></svg>")
}
