//! The `tipover` command: flags in, a library call, and the answer out.

mod calc;
mod check;
mod diagnostic;
mod input;
mod output;
mod simulate;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::{Parser, Subcommand};
use diagnostic::BadInput;
use output::{Format, Output};

/// Finds out whether timeouts, retries, queues and pools can keep a service down after the cause is gone.
#[derive(Parser)]
#[command(
    version,
    after_help = "\
Examples:
  tipover check models/checkout.ron
  tipover simulate models/checkout.ron --scenario slow-db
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
enum Command {
    Check(check::Args),
    Simulate(simulate::Args),
    /// Answer a one-line question, with no model file
    #[command(subcommand)]
    Calc(calc::Question),
}

const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    let cli = Cli::parse_from(input::arguments());
    let result = match cli.command {
        Command::Check(args) => args.run(),
        Command::Simulate(args) => args.run(),
        Command::Calc(question) => question.answer(),
    };
    ExitCode::from(result.and_then(|output| print(&output, cli.format)).unwrap_or_else(|error| {
        error.print();
        BAD_INPUT
    }))
}

/// Prints a result, and returns its exit code.
fn print(output: &Output, format: Format) -> Result<u8, BadInput> {
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    match output.write(format, &mut stdout).and_then(|()| stdout.flush()) {
        // A reader that has seen enough, such as `head`, does not change the answer.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(BadInput::Plain(format!("cannot write the result: {error}")))
        }
        _ => Ok(match output.passes {
            Some(true) => 0,
            Some(false) => 1,
            None => 3,
        }),
    }
}
