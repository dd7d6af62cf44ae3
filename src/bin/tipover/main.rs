//! The `tipover` command: flags in, a library call, and the answer out.

mod calc;
mod calibrate;
mod check;
#[cfg(feature = "live")]
mod confirm;
mod diagnose;
mod diagnostic;
mod diff;
mod earlier;
mod explain;
#[cfg(feature = "live")]
mod fault;
mod files;
mod fix;
mod git;
mod help;
mod import;
mod init;
mod input;
mod margins;
#[cfg(feature = "live")]
mod measure;
#[cfg(feature = "live")]
mod observe;
mod output;
mod playground;
#[cfg(feature = "live")]
mod prometheus;
mod recover;
mod render;
mod report;
mod risk;
#[cfg(feature = "live")]
mod sending;
mod show;
mod simulate;
mod sweep;
mod tune;
mod verify;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use diagnostic::BadInput;
use output::{Format, Outcome};

/// Finds out whether timeouts, retries, queues and pools can keep a service down after the cause is gone.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 80,
    after_help = "\
Examples:
  tipover init --load 500/s --workers 32 --work 40ms && tipover check model.ron
  tipover import traces.json k8s/ --load 2000/s -o shop.ron
  tipover diff --base origin/main shop.ron
  tipover diagnose --prometheus http://localhost:9090
  tipover calc pool --slots 120 --rate 300/s

Exit codes: 0 yes or stable, 1 no, 2 bad input, 3 unknown."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How to print the result
    #[arg(long, global = true, value_enum, default_value_t, display_order = 900)]
    format: Format,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "a process has one")]
enum Command {
    Init(init::Args),
    Check(check::Args),
    Simulate(simulate::Args),
    Fix(fix::Args),
    Show(show::Args),
    /// Answer a one-line question, with no model file
    #[command(subcommand, after_help = "Example:\n  tipover calc pool --slots 120 --rate 300/s")]
    Calc(calc::Question),
    Verify(verify::Args),
    Diff(diff::Args),
    Margins(margins::Args),
    Tune(tune::Args),
    Diagnose(diagnose::Args),
    Recover(recover::Args),
    #[cfg(feature = "live")]
    Confirm(confirm::Args),
    #[cfg(feature = "live")]
    Measure(measure::Args),
    Sweep(sweep::Args),
    Risk(risk::Args),
    Import(import::Args),
    Calibrate(calibrate::Args),
    Report(report::Args),
    Explain(explain::Args),
    /// Write the manual pages
    #[command(after_help = "Example:\n  tipover man ~/.local/share/man/man1")]
    Man {
        /// The folder for them
        folder: std::path::PathBuf,
    },
    /// Print the JSON Schema of a model, for editors
    #[command(after_help = "Example:\n  tipover schema > model.schema.json")]
    Schema,
    /// Print completions for a shell
    #[command(after_help = "Example:\n  tipover completions bash > ~/.local/share/bash-completion/completions/tipover")]
    Completions {
        shell: clap_complete::Shell,
    },
    /// Answer one request of the playground's, as in a browser
    #[command(hide = true)]
    Playground,
}

fn main() -> ExitCode {
    // The linker then leaves out all else, which keeps the page's first load small.
    if cfg!(target_family = "wasm") {
        playground::serve();
        return ExitCode::SUCCESS;
    }
    let given = Cli::from_arg_matches(&help::by_job(Cli::command()).get_matches_from(input::arguments()));
    let outcome = run(given.unwrap_or_else(|error| error.exit())).unwrap_or_else(|error| {
        error.print();
        Outcome::BadInput
    });
    ExitCode::from(outcome.exit_code())
}

fn run(Cli { command, format }: Cli) -> Result<Outcome, BadInput> {
    let output = match command {
        Command::Check(args) => args.run(format),
        _ if format == Format::Prometheus => {
            Err(BadInput::Plain("only check writes that format; try --format json".to_owned()))
        }
        Command::Diff(args) => args.run(),
        _ if [Format::Github, Format::Sarif].contains(&format) => {
            Err(BadInput::Plain("only check and diff write that format; try --format json".to_owned()))
        }
        #[cfg(feature = "live")]
        Command::Measure(args) => args.run(),
        _ if format == Format::Junit => {
            Err(BadInput::Plain("only check, diff and measure write that format; try --format json".to_owned()))
        }
        Command::Init(args) => match args.to_print()? {
            Some(model) => return verbatim(model.as_bytes()),
            None => args.run(),
        },
        Command::Simulate(args) => args.run(),
        Command::Fix(args) => args.run(),
        Command::Show(args) => return verbatim(args.text(format)?.as_bytes()),
        Command::Calc(question) => question.answer(),
        Command::Margins(args) => args.run(),
        Command::Tune(args) => args.run(),
        Command::Diagnose(args) => args.run(),
        #[cfg(feature = "live")]
        Command::Confirm(args) => args.run(),
        Command::Verify(args) => args.run(),
        Command::Recover(args) => args.run(),
        Command::Sweep(args) => args.run(),
        Command::Risk(args) => args.run(),
        Command::Import(args) => args.run(),
        Command::Calibrate(args) => args.run(),
        Command::Report(args) => args.run(),
        Command::Explain(args) => args.run(),
        Command::Man { folder } => help::write_manual(Cli::command(), &folder),
        Command::Playground => {
            playground::serve();
            return Ok(Outcome::Pass);
        }
        Command::Schema => return verbatim(tipover::Model::JSON_SCHEMA.as_bytes()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tipover", &mut script);
            return verbatim(&script);
        }
    }?;
    printed(|stdout| output.write(format, stdout)).map(|()| output.outcome)
}

fn verbatim(bytes: &[u8]) -> Result<Outcome, BadInput> {
    printed(|stdout| stdout.write_all(bytes)).map(|()| Outcome::Pass)
}

fn printed(write: impl FnOnce(&mut io::BufWriter<io::StdoutLock<'_>>) -> io::Result<()>) -> Result<(), BadInput> {
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        // A reader that has seen enough, such as `head`, does not change the answer.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(BadInput::Plain(format!("cannot write the result: {error}")))
        }
        _ => Ok(()),
    }
}
