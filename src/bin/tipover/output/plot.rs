//! Bar charts over a shared time axis, in text.

use tipover::Seconds;

use super::printable;

const LEVELS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const LINES: usize = 2;
const MARGIN: usize = 8;

pub struct Plot {
    /// A title, the label of the top of the scale, and each column's height from 0 to 1.
    pub charts: Vec<(String, String, Vec<f64>)>,
    /// For each column, whether an event is going on.
    pub events: Vec<bool>,
    pub end: Seconds,
}

impl Plot {
    pub const COLUMNS: usize = 60;

    pub fn render(&self) -> String {
        let mut lines = Vec::new();
        for (title, top, heights) in &self.charts {
            lines.push(format!("{:MARGIN$}  {}", "", printable(title)));
            for line in (0..LINES).rev() {
                let bar = |height: &f64| {
                    LEVELS[((height * (8 * LINES) as f64).round() as usize).saturating_sub(8 * line).min(8)]
                };
                let label = if line == 0 { "0" } else { top };
                lines.push(format!("{label:>MARGIN$} │{}", heights.iter().map(bar).collect::<String>()));
            }
        }
        let axis: String = self.events.iter().map(|&is_event| if is_event { '━' } else { '─' }).collect();
        lines.push(format!("{:MARGIN$} └{axis}{}", "", if self.events.contains(&true) { " ━ event" } else { "" }));
        let width = self.events.len().saturating_sub(3).max(8);
        lines.push(format!("{:MARGIN$}  0 s{:>width$}", "", self.end));
        lines.iter().map(|line| line.trim_end().to_owned() + "\n").collect()
    }
}

/// A line for each series of rates, all on one scale. `None` if there are too few points to show anything.
pub fn sparklines(series: &[(String, Vec<Option<f64>>)], span: &str) -> Option<String> {
    let highest = |values: &[Option<f64>]| values.iter().flatten().copied().reduce(f64::max);
    let top = series.iter().filter_map(|(_, values)| highest(values)).reduce(f64::max).filter(|&top| top > 0.0)?;
    let width = series.iter().map(|(_, values)| values.len()).max().filter(|&width| width > 3)?;
    let line = |(name, values): &(String, Vec<Option<f64>>)| {
        let bars: String = values
            .iter()
            .map(|value| value.map_or('·', |value| LEVELS[(value / top * 8.0 - 0.1).ceil().clamp(0.0, 8.0) as usize]))
            .collect();
        Some(format!("{name:<9} │{bars:<width$}│ up to {}\n", tipover::Rate::per_second(highest(values)?).ok()?))
    };
    Some(String::from_iter(series.iter().filter_map(line)) + &format!("{:11}{span}", ""))
}
