//! `tipover sweep`.

use std::{collections::BTreeMap, rc::Rc};

use tipover::{
    Count,
    check::{Threshold, Verdict},
    sweep::{Point, Sweep},
};

use crate::{
    diagnostic::BadInput,
    input::ModelArgs,
    output::{Cell, Output, Value, json},
};

/// The verdict along one parameter, or a map of it over two
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tipover sweep models/checkout.ron --vary clients.web.load=100/s..1200/s
  tipover sweep models/checkout.ron --vary clients.web.load=100/s..1200/s \\
      --vary services.api.queue.limit=0..5000

Exits 3 if any point could not be judged.")]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// A parameter and its range; give one or two
    #[arg(long, required = true, value_name = "PATH=FROM..TO")]
    vary: Vec<String>,
    /// Values for each parameter, as one number or two [default: 12; for a map 56,11, or 12,5 if it needs simulation]
    #[arg(long, value_delimiter = ',', value_name = "N[,N]")]
    steps: Vec<Count>,
    /// Space the values by equal factors
    #[arg(long)]
    log: bool,
}

const GLYPHS: [(Verdict, char); 5] = [
    (Verdict::Stable, '·'),
    (Verdict::Vulnerable, '▒'),
    (Verdict::Overloaded, '█'),
    (Verdict::Broken, 'x'),
    (Verdict::Unknown, '?'),
];

impl Args {
    pub fn run(self) -> Result<Output, BadInput> {
        if self.steps.len() > self.vary.len() {
            return Err(BadInput::Plain("--steps has more numbers than there are --vary flags".to_owned()));
        }
        let model = self.model.read()?;
        let mut sweep = Sweep::new(&model).logarithmic(self.log);
        for (index, range) in self.vary.iter().enumerate() {
            let usual = if self.vary.len() == 1 {
                12
            } else if sweep.is_simulated() {
                [12, 5][index.min(1)]
            } else {
                [56, 11][index.min(1)]
            };
            sweep = sweep.vary(
                range,
                self.steps.get(index).or(self.steps.first()).map_or(usual, |steps| steps.get() as usize),
            )?;
        }
        let points = Rc::new(sweep.run()?);
        let tally = GLYPHS
            .map(|(verdict, glyph)| (verdict, glyph, points.iter().filter(|point| point.verdict() == verdict).count()));
        let seen = || tally.iter().filter(|&&(.., count)| count > 0);
        let counts = seen().map(|(verdict, _, count)| format!("{count} {verdict}")).collect::<Vec<_>>();
        let mut headline = format!("Of {} points, {}.", points.len(), counts.join(", "));
        if sweep.rests_on_guesses() {
            headline += " That takes the model's guesses as true; `tipover check` tries their ranges.";
        }
        let mut output = Output::new(headline);
        output.outcome = points.iter().all(|point| point.verdict() != Verdict::Unknown).then_some(true).into();
        if self.vary.len() == 1 {
            output.heading(points[0].settings()[0].path());
            output.tabled(points.iter().map(row));
        } else {
            let legend = seen().map(|(verdict, glyph, _)| format!("{glyph} {verdict}")).collect::<Vec<_>>();
            output.code([map(&points), legend.join("   ")].join("\n\n"));
        }
        output.long(BTreeMap::from([("points", Rc::clone(&points))]));
        output.csv(points.len(), move |index| json(&points[index]));
        Ok(output)
    }
}

fn row(point: &Point) -> Vec<Cell> {
    let load = |threshold: Option<Threshold>| {
        let value = Value::or(threshold.map(|at| at.load()), "none");
        match threshold {
            _ if point.verdict() == Verdict::Unknown => value.shown_as("-"),
            Some(at) if at.is_lower_bound() => value.shown_as(format!("{} or more", at.load())),
            _ => value,
        }
    };
    let value = point.settings()[0].value();
    let verdict = point.verdict().to_string();
    vec![
        ("value", value.into()),
        ("verdict", verdict.into()),
        ("exit load", load(point.exit())),
        ("tip load", load(point.tip())),
    ]
}

/// The first parameter from left to right, and the second from the bottom up.
fn map(points: &[Point]) -> String {
    let value = |point: &Point, side: usize| point.settings()[side].value().to_owned();
    let rows: Vec<&[Point]> = points.chunk_by(|a, b| a.settings()[1] == b.settings()[1]).collect();
    let margin = rows.iter().map(|row| value(&row[0], 1).chars().count()).max().unwrap_or(0);
    // A few values get several columns each, so that the labels fit under them.
    let across = rows[0];
    let wide = (40 / rows[0].len()).max(1);
    let glyph =
        |point: &Point| GLYPHS.iter().find(|(verdict, _)| *verdict == point.verdict()).map_or('?', |&(_, glyph)| glyph);
    let mut lines = vec![points[0].settings()[1].path().to_owned()];
    for row in rows.iter().rev() {
        let cells: String = row.iter().flat_map(|point| std::iter::repeat_n(glyph(point), wide)).collect();
        lines.push(format!("{:>margin$} │{cells}", value(&row[0], 1)));
    }
    let width = across.len() * wide;
    let first = value(&across[0], 0);
    let last = value(&across[across.len() - 1], 0);
    lines.push(format!("{:margin$} └{}", "", "─".repeat(width)));
    let rest = width.saturating_sub(first.chars().count() + 1);
    lines.push(format!("{:margin$}  {first} {last:>rest$}", ""));
    lines.push(format!("{:margin$}  {:^width$}", "", points[0].settings()[0].path()));
    lines.join("\n")
}
