//! `tipover diff`.

use std::path::{Path, PathBuf};

use tipover::{
    Files, Model, Ratio,
    diff::{Change, Comparison, Diff, Standing},
};

use crate::{
    diagnostic::{BadInput, say},
    git,
    input::Changes,
    output::{Annotation, Case, Level, Outcome, Output, Value, as_flags, not_established, printable},
};

/// Say what a change does, and fail only if it makes things worse
#[derive(clap::Args)]
#[command(
    override_usage = "tipover diff [OPTIONS] <OLD> <NEW>\n       tipover diff [OPTIONS] --base <REV> <MODEL>",
    after_help = "\
Examples:
  tipover diff --base origin/main shop.ron
  tipover diff --base HEAD shop.ron --format markdown
  tipover diff models/checkout-fixed.ron models/checkout.ron

Exits 1 if it is worse, and 3 if that is not known. --set applies to both."
)]
pub struct Args {
    /// The earlier model and the later one or, with --base, the one model
    #[arg(required = true, num_args = 1..=2, value_name = "MODEL")]
    models: Vec<PathBuf>,
    /// Compare the model and all its sources with what they were at this git revision
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// The share by which an exit or a tip load may fall
    #[arg(long, value_name = "SHARE", default_value = "10%")]
    tolerance: Ratio,
    #[command(flatten)]
    changes: Changes,
    /// Also write the result as Markdown to this file, for a comment
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<Output, BadInput> {
        let (old, new, file) = match (&self.models[..], &self.base) {
            ([old, new], None) => (self.changes.read(old)?, self.changes.read(new)?, new),
            ([file], Some(revision)) => {
                let new = self.changes.read(file)?;
                (self.at_revision(revision, file, &new)?, new, file)
            }
            _ => {
                return Err(BadInput::Plain(
                    "give two models, or one and --base with a git revision such as HEAD".to_owned(),
                ));
            }
        };
        let found = crate::output::while_waiting(|| Diff::new(&old, &new).tolerance(self.tolerance).run());
        let output = output(&found, &file.display().to_string());
        if let Some(file) = &self.summary {
            let mut text = Vec::new();
            output
                .write(crate::output::Format::Markdown, &mut text)
                .map_err(|error| BadInput::Plain(error.to_string()))?;
            crate::files::write(file, &String::from_utf8_lossy(&text), true)?;
        }
        Ok(output)
    }

    fn at_revision(&self, revision: &str, file: &Path, new: &Model) -> Result<Model, BadInput> {
        let then = git::at_revision(revision, file)?;
        if then.open(file).is_ok() {
            return self
                .changes
                .read_in(&then, file)
                .map_err(|error| BadInput::Plain(format!("at {revision}: {error}")));
        }
        // The change that adds a model may change its sources too.
        let (own, for_lists) = (file.to_owned(), then.clone());
        let mixed = Files::new(move |path| if path == own { Files::disk().open(path) } else { then.open(path) });
        let old = self.changes.read_in(&mixed.listing(move |path| for_lists.list(path)), file);
        let how = if old.is_ok() { "only its sources are compared" } else { "there is nothing to compare it with" };
        say(&printable(&format!("warning: {} is not in {revision}, so {how}", file.display())));
        Ok(old.unwrap_or_else(|_| new.clone()))
    }
}

fn output(found: &Comparison, model: &str) -> Output {
    const MOST: usize = 8;
    let mut output = Output::of(found.headline(), found);
    output.outcome = match found.change() {
        Change::Worse => Outcome::Fail,
        Change::Better | Change::Same => Outcome::Pass,
        _ => Outcome::Unknown,
    };
    let row = |when: &str, own: &Standing| {
        let weak = Some(own.weak_points().join(", ")).filter(|own| !own.is_empty());
        vec![
            (" ", when.into()),
            ("verdict", own.verdict().to_string().into()),
            ("load", own.load().into()),
            ("recovers below", Value::or(own.exit_load(), "any")),
            ("falls over above", Value::or(own.tip_load(), "none")),
            ("weak points", Value::or(weak, "-")),
        ]
    };
    if found.change() != Change::Same {
        output.tabled([row("before", found.before()), row("after", found.after())]);
    }
    output.list("Also", found.effects().iter().skip(1).map(|own| vec![own.clone()]));
    let mut mend = String::new();
    if let Some(fix) = found.fix() {
        mend = format!(
            "To {}, {}.",
            if fix.keeps_change() { "keep the change" } else { "go part of the way" },
            fix.action()
        );
        output.heading(&mend);
        output.code([fix.in_source(), &[as_flags(fix.settings())]].concat().join("\n"));
        mend = [&[mend], fix.in_source()].concat().join(" ");
    } else if found.change() == Change::Worse {
        output.paragraph("No small change was found that mends it. Undo it, or let `tipover fix` search further.");
    }
    let others = Vec::from_iter(found.causes().iter().filter(|own| !found.headline().contains(own.sentence())));
    let rest = others.get(MOST).map(|_| format!("and {} more", others.len() - MOST));
    output.list(
        "Changed",
        others.iter().take(MOST).map(|own| own.sentence().to_owned()).chain(rest).map(|own| vec![own]),
    );
    let finding =
        |own: &tipover::check::Finding| vec![format!("{} at {}", own.code(), own.path()), own.message().to_owned()];
    output.list("New findings", found.new_findings().iter().take(3).map(finding));
    not_established(&mut output, found.typed_caveats(), 3);
    output.rows("causes", found.causes());

    let message = format!("{} {mend}", found.headline());
    let level = if output.outcome == Outcome::Pass { Level::Note } else { Level::Error };
    let mut places =
        Vec::from_iter(found.causes().iter().filter(|own| own.is_blamed()).map(|own| (own.file(), own.line())));
    places.extend((places.is_empty() && found.change() != Change::Same).then_some((None, None)));
    let rule = found.change().to_string();
    output.annotations =
        places.into_iter().map(|place| Annotation::new(level, &rule, message.trim_end(), place, model)).collect();
    output.annotations.extend(found.new_findings().iter().map(|own| Annotation::of(own, model)));
    output.cases =
        vec![Case { suite: model.to_owned(), name: "is no worse".to_owned(), outcome: output.outcome, message }];
    output
}
