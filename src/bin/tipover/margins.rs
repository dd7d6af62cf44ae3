//! `tipover margins`.

use tipover::{
    check::{Method, Verdict},
    margins::{Margin, margins},
};

use crate::{diagnostic::BadInput, input::ModelArgs, output::Output};

/// Say how far each number is from changing the verdict
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  tipover margins models/checkout-fixed.ron

Exits 0 whatever the verdict, and 3 if there is none.")]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// List every number that changes the verdict, and not only the nearest
    #[arg(long)]
    all: bool,
}

impl Args {
    pub fn run(self) -> Result<Output, BadInput> {
        const MOST: usize = 15;
        let model = self.model.read()?;
        let found = crate::output::while_waiting(|| margins(&model));
        let mut output = Output::of(found.headline(), &found);
        output.outcome = (found.verdict() != Verdict::Unknown).then_some(true).into();
        let (near, far): (Vec<&Margin>, Vec<_>) = found.all().iter().partition(|margin| margin.flips_at().is_some());
        let shown = if self.all { near.len() } else { near.len().min(MOST) };
        let row = |margin: &&Margin| {
            let marks = [(margin.is_assumed(), " (a guess)"), (!margin.is_searched(), " (rough)")]
                .map(|(is_so, mark)| if is_so { mark } else { "" });
            vec![
                ("number", format!("{}{}", margin.path(), marks.concat()).into()),
                ("is", margin.value_text().into()),
                ("at", margin.flips_at_text().into()),
                ("change", margin.change().map(|change| format!("{:+.0}%", 100.0 * change)).into()),
                ("it is", margin.becomes().map(|verdict| verdict.to_string()).into()),
            ]
        };
        output.tabled(near[..shown].iter().map(row));
        let short = far.iter().filter(|margin| !margin.is_searched()).count();
        let notes = [
            (near.len() > shown, format!("{} more change it further off; --all lists them.", near.len() - shown)),
            (
                far.len() > short && !near.is_empty(),
                format!("{} others do not, from a fifth of their value to five times it.", far.len() - short),
            ),
            (short > 0, format!("{short} were not settled within the effort allowed; --effort 10 allows more.")),
            (found.method() != Method::Solver, "These are from simulation, and good to about 10%.".to_owned()),
        ];
        let notes: Vec<_> = notes.into_iter().filter(|&(is_so, _)| is_so).map(|(_, text)| text).collect();
        if !notes.is_empty() {
            output.paragraph(notes.join(" "));
        }
        output.rows("margins", near);
        Ok(output)
    }
}
