//! The commands by job in `--help`, and the manual pages.

use std::path::Path;

use clap::Command;

use crate::{diagnostic::BadInput, output::Output};

const JOBS: [(&str, &[&str]); 6] = [
    ("Get a model", &["init", "import", "measure", "calibrate", "show"]),
    ("Before launch", &["check", "fix", "tune", "margins", "simulate", "report", "confirm", "risk", "verify", "sweep"]),
    ("In a pull request", &["diff"]),
    ("During an incident", &["diagnose", "recover"]),
    ("Any time", &["calc", "explain"]),
    ("Setting up", &["schema", "completions", "man"]),
];

/// clap has one list of commands, so the groups go into the template.
pub fn by_job(command: Command) -> Command {
    let line = |name: &&str| {
        let about = command.find_subcommand(name)?.get_about()?.to_string();
        let start = format!("  {name:<13}");
        Some(
            textwrap::fill(
                &about,
                textwrap::Options::new(80).initial_indent(&start).subsequent_indent(&" ".repeat(15)),
            ) + "\n",
        )
    };
    let groups = JOBS.map(|(job, names)| format!("{job}:\n{}\n", String::from_iter(names.iter().filter_map(line))));
    command.help_template(format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{}Options:\n{{options}}{{after-help}}",
        groups.concat()
    ))
}

pub fn write_manual(command: Command, folder: &Path) -> Result<Output, BadInput> {
    let written = std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(command, folder));
    written.map_err(|error| BadInput::Plain(format!("cannot write to {}: {}", folder.display(), error.kind())))?;
    Ok(Output::new(format!("Wrote the manual pages to {}.", folder.display())))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_command_has_a_job() {
        for command in crate::Cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
            assert!(super::JOBS.iter().any(|(_, names)| names.contains(&command.get_name())), "{}", command.get_name());
        }
    }
}
