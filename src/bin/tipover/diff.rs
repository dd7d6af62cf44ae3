//! `tipover diff`.

use std::path::PathBuf;

use tipover::{
    Rate, Ratio,
    check::Finding,
    diff::{Change, Comparison, Diff, Standing},
};

use crate::{
    diagnostic::BadInput,
    earlier::Earlier,
    input::Changes,
    output::{Annotation, Case, Level, Outcome, Output, Value, as_flags, not_established},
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
        let (earlier, new, file) = match (&self.models[..], &self.base) {
            ([old, new], None) => (Earlier::whole(self.changes.read(old)?), self.changes.read(new)?, new),
            ([file], Some(revision)) => {
                let new = self.changes.read(file)?;
                (Earlier::at(revision, file, &new, &self.changes)?, new, file)
            }
            _ => {
                return Err(BadInput::Plain(
                    "give two models, or one and --base with a git revision such as HEAD".to_owned(),
                ));
            }
        };
        let mut diff = Diff::new(&earlier.model, &new).tolerance(self.tolerance);
        if earlier.is_absent {
            diff = diff.with_nothing_before();
        }
        for gap in &earlier.gaps {
            diff = diff.missing(&gap.file, &gap.why);
        }
        let found = crate::output::while_waiting(|| diff.run());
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
}

/// So many changed values, or unread changes, fit on a screen with the rest.
const MOST_LISTED: usize = 8;
const MOST_FINDINGS: usize = 3;

fn output(found: &Comparison, model: &str) -> Output {
    let mut output = Output::of(found.headline(), found);
    output.outcome = match found.change() {
        Change::Worse => Outcome::Fail,
        Change::Better | Change::Same => Outcome::Pass,
        _ => Outcome::Unknown,
    };
    if found.change() != Change::Same {
        output.tabled([row("before", found.before()), row("after", found.after())]);
    }
    output.list("Also", found.effects().iter().skip(1).map(|effect| vec![effect.clone()]));
    let advice = add_fix(&mut output, found);
    let is_said = found.change() == Change::Better && found.causes().len() == 1;
    let unsaid = found.causes().iter().filter(|cause| !cause.is_blamed() && !is_said);
    output.list("Changed", some_of(unsaid.map(|cause| cause.sentence().to_owned()).collect()));
    add_unread(&mut output, found);
    let finding =
        |finding: &Finding| vec![format!("{} at {}", finding.code(), finding.path()), finding.message().to_owned()];
    output.list("New findings", found.new_findings().iter().take(MOST_FINDINGS).map(finding));
    not_established(&mut output, found.typed_caveats(), MOST_FINDINGS);
    output.rows("causes", found.causes());

    let message = format!("{} {advice}", found.headline()).trim_end().to_owned();
    output.annotations = annotations(found, &message, model);
    output.cases =
        vec![Case { suite: model.to_owned(), name: "is no worse".to_owned(), outcome: output.outcome, message }];
    output
}

fn row(when: &str, standing: &Standing) -> Vec<(&'static str, Value)> {
    let weak_points = Some(standing.weak_points().join(", ")).filter(|names| !names.is_empty());
    vec![
        (" ", when.into()),
        ("verdict", standing.verdict().to_string().into()),
        ("load", standing.load().into()),
        ("recovers below", Value::or(standing.exit_load().map(Rate::roughly), "any")),
        ("falls over above", Value::or(standing.tip_load().map(Rate::roughly), "none")),
        ("weak points", Value::or(weak_points, "-")),
    ]
}

fn some_of(mut lines: Vec<String>) -> impl Iterator<Item = Vec<String>> {
    let rest = lines.len().saturating_sub(MOST_LISTED);
    if rest > 0 {
        lines.truncate(MOST_LISTED);
        lines.push(format!("and {rest} more"));
    }
    lines.into_iter().map(|line| vec![line])
}

/// Gives the same advice as one line.
fn add_fix(output: &mut Output, found: &Comparison) -> String {
    let Some(fix) = found.fix() else {
        if found.change() == Change::Worse {
            output.paragraph("No small change was found that mends it. Undo it, or let `tipover fix` search further.");
        }
        return String::new();
    };
    let aim = if fix.keeps_change() { "keep the change" } else { "go part of the way" };
    let advice = format!("To {aim}, {}.", fix.action());
    output.heading(&advice);
    output.code([fix.in_source(), &[as_flags(fix.settings())]].concat().join("\n"));
    [&[advice], fix.in_source()].concat().join(" ")
}

fn add_unread(output: &mut Output, found: &Comparison) {
    let in_the_headline = if found.change() == Change::Unknown { 1 } else { 0 };
    output.list(
        "Not understood",
        some_of(found.unread().iter().skip(in_the_headline).map(ToString::to_string).collect()),
    );
    let accepts = found.unread().iter().filter_map(|unread| unread.accept()).take(MOST_LISTED);
    let entries: Vec<String> = accepts.map(|accept| format!("(unread: {accept:?}, reason: \"…\")")).collect();
    if !entries.is_empty() {
        output.heading("Put what that does into the model, if it does anything, and then accept it there:");
        output.code(format!("accept: [{}],", entries.join(", ")));
    }
}

fn annotations(found: &Comparison, message: &str, model: &str) -> Vec<Annotation> {
    let rule = found.change().to_string();
    let level = if found.change() == Change::Better { Level::Note } else { Level::Error };
    let blamed = found.causes().iter().filter(|cause| cause.is_blamed());
    let mut all: Vec<Annotation> =
        blamed.map(|cause| Annotation::new(level, &rule, message, (cause.file(), cause.line()), model)).collect();
    let is_said_by_the_unread = found.change() == Change::Unknown && !found.unread().is_empty();
    if all.is_empty() && found.change() != Change::Same && !is_said_by_the_unread {
        all.push(Annotation::new(level, &rule, message, (None, None), model));
    }
    for unread in found.unread() {
        all.push(Annotation::new(
            Level::Error,
            "unread",
            &unread.to_string(),
            (Some(unread.file()), unread.line()),
            model,
        ));
    }
    all.extend(found.new_findings().iter().map(|finding| Annotation::of(finding, model)));
    all
}
