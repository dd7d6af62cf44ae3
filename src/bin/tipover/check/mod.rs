//! `tipover check`, on one model or several.

mod findings;
mod gauges;
mod report;

use std::path::{Path, PathBuf};

use tipover::{
    Count,
    check::{Checker, Report, RequirementResult},
};

use crate::{
    diagnostic::BadInput,
    input::Changes,
    output::{Annotation, Case, Format, Level, Outcome, Output, Value},
};

/// Find out whether a failure can outlive its cause, and at what load
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tipover check models/checkout.ron
  tipover check models/checkout.ron --set clients.web.call.retry.attempts=1
  tipover check models/*.ron --format junit > tipover.xml")]
pub struct Args {
    /// The model files, or - for standard input
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,
    #[command(flatten)]
    changes: Changes,
    /// Skip the replay on the whole model. Quicker, but a wrong "stable" is then not caught
    #[arg(long)]
    no_witness: bool,
    /// Print everything: each finding with its arithmetic, the scenario to replay, and how each service was judged
    #[arg(long)]
    all: bool,
    /// Add the goodput at so many other loads to the JSON, for a plot
    #[arg(long, value_name = "POINTS")]
    curve: Option<u32>,
    /// --effort in other units: 15000000 is 1
    #[arg(long, value_name = "COUNT")]
    witness_attempts: Option<Count>,
}

impl Args {
    pub fn run(self, format: Format) -> Result<Output, BadInput> {
        // Their readers never see an error, so even a lone model that cannot be read gets a result.
        let always_reports = [Format::Junit, Format::Prometheus].contains(&format);
        match &self.models[..] {
            [file] => match self.one(file, format) {
                Err(error) if always_reports => Ok(unreadable(&file.display().to_string(), &error)),
                result => result.map(|(output, _)| output),
            },
            files if files.iter().filter(|file| file.as_os_str() == "-").count() > 1 => {
                Err(BadInput::Plain("standard input holds one model, so give - only once".to_owned()))
            }
            files => Ok(self.several(files, format)),
        }
    }

    fn one(&self, file: &Path, format: Format) -> Result<(Output, Report), BadInput> {
        let model = self.changes.read(file)?;
        let mut checker = Checker::new(&model);
        if let Some(witness_attempts) = self.witness_attempts {
            checker = checker.witness_attempts(witness_attempts.get());
        }
        if self.no_witness {
            checker = checker.without_witness();
        }
        let report = crate::output::with_status(|show| checker.run_telling(&|stage| show(stage.to_string())));
        let mut output = report::output(&report, self.all);
        output.key("file", file.display().to_string());
        if let Some(points) = self.curve {
            output.key("curve", report.curve(&model, points));
        }
        output.cases = cases(&file.display().to_string(), &report);
        let name = file.display().to_string();
        if format == Format::Prometheus {
            output.gauges = gauges::all(&name, &model, &report);
        }
        let failures = output.cases.iter().filter(|case| case.outcome != Outcome::Pass);
        output.annotations =
            failures.map(|case| Annotation::new(Level::Error, "verdict", &case.message, (None, None), &name)).collect();
        output.annotations.extend(report.findings().iter().map(|finding| Annotation::of(finding, &name)));
        Ok((output, report))
    }

    /// A file that cannot be read does not keep the others from being checked.
    fn several(&self, files: &[PathBuf], format: Format) -> Output {
        let mut rows = Vec::new();
        let mut parts = Vec::new();
        for file in files {
            let name = file.display().to_string();
            let (part, report) = self
                .one(file, format)
                .map_or_else(|error| (unreadable(&name, &error), None), |(part, report)| (part, Some(report)));
            let report = report.as_ref();
            let result = part.outcome.word();
            let [exit, tip] = [Report::exit, Report::tip]
                .map(|threshold| Value::or(report.and_then(threshold).map(|at| at.load()), "-"));
            rows.push(vec![
                ("file", "model", name.as_str().into()),
                ("result", "result", result.into()),
                ("verdict", "verdict", report.map(|report| report.verdict().to_string()).into()),
                ("load_per_s", "load", report.map(Report::load).into()),
                ("exit_load_per_s", "exit load", exit),
                ("tip_load_per_s", "tip load", tip),
            ]);
            parts.push((name, part));
        }
        let passing = parts.iter().filter(|(_, part)| part.outcome == Outcome::Pass).count();
        let mut output = Output::new(format!("{passing} of {} models pass.", files.len()));
        output.outcome = parts.iter().map(|(_, part)| part.outcome).max().unwrap_or(Outcome::Pass);
        output.table("results", rows);
        output.parts("models", parts);
        output
    }
}

fn unreadable(file: &str, error: &BadInput) -> Output {
    error.print();
    let mut output = Output::new("It could not be read.");
    output.paragraph(error.to_string());
    output.key("file", file);
    output.key("error", error.to_string());
    output.outcome = Outcome::BadInput;
    output.gauges = vec![gauges::verdict(file, tipover::check::Verdict::Unknown)];
    output.annotations = vec![Annotation::new(Level::Error, "input", &error.to_string(), (None, None), file)];
    output.cases = vec![Case {
        suite: file.to_owned(),
        name: "is a valid model".to_owned(),
        outcome: output.outcome,
        message: error.to_string(),
    }];
    output
}

/// A test for each requirement, and one for the verdict wherever that decides the exit code.
fn cases(file: &str, report: &Report) -> Vec<Case> {
    let case = |name: String, holds: Option<bool>, message: &str| Case {
        suite: file.to_owned(),
        name,
        outcome: holds.into(),
        message: message.to_owned(),
    };
    let verdict = (report.requirements().is_empty() || report.passes().is_none())
        .then(|| case("verdict".to_owned(), report.passes(), report.headline()));
    let required = |result: &RequirementResult| case(result.requirement().to_string(), result.holds(), result.detail());
    verdict.into_iter().chain(report.requirements().iter().map(required)).collect()
}
