//! Runs the commands that start and end a fault, so that it ends however this program does.

use std::{
    fs::File,
    io::{self, PipeWriter, Read, Seek},
    process::{Child, Command, ExitStatus},
    thread::JoinHandle,
};

use crate::{diagnostic::say, output::printable};

/// What the guardian exits with if the stop command fails after the start command's processes were still running.
/// It may have had nothing left to do, as with `pkill`.
const FAILED_AFTER_KILLING: i32 = 2;

/// A shell of its own that outlives this program. It is told the start command's process group, and acts when its
/// input closes: on request, or because this program has died. `$1` is the stop command.
#[cfg(unix)]
const GUARDIAN: &str = r#"
read -r group
read -r _
failure=1
if [ -n "$group" ] && kill -s TERM -- "-$group" 2>/dev/null; then
    failure=2
    for _ in 1 2 3 4 5 6 7 8 9 10; do kill -s 0 -- "-$group" 2>/dev/null && sleep 0.1; done
    kill -s KILL -- "-$group" 2>/dev/null
fi
sh -c "$1" 2>&1 || exit $failure
"#;

/// A fault that has been started. Dropping it ends it.
pub struct Fault {
    /// Waits for the start command, so that it leaves no zombie in its group.
    starting: Option<JoinHandle<io::Result<ExitStatus>>>,
    guardian: Child,
    /// Its input.
    lifeline: Option<PipeWriter>,
    /// What the stop command prints. A pipe whose reader has gone would kill it.
    output: File,
}

impl Fault {
    pub fn start(start: &str, stop: &str) -> io::Result<Self> {
        let output = tempfile::tempfile()?;
        let (input, lifeline) = io::pipe()?;
        let guardian = guardian(stop).stdin(input).stdout(output.try_clone()?).spawn()?;
        let to_the_guardian = lifeline.try_clone();
        let mut fault = Self { starting: None, guardian, lifeline: Some(lifeline), output };
        let mut starting = announced(start, to_the_guardian?)?;
        fault.starting = Some(std::thread::spawn(move || starting.wait()));
        Ok(fault)
    }

    /// Returns at once.
    pub fn stop(&mut self) {
        self.lifeline = None;
        // The start command is about to be killed, which is no failure of its own.
        self.starting = None;
    }

    /// Which of the commands has failed, if one has by now.
    pub fn error(&mut self) -> Option<String> {
        if let Some(starting) = self.starting.take_if(|starting| starting.is_finished()) {
            let status = starting.join().ok()?.ok().filter(|status| !status.success())?;
            return Some(format!("the command that starts the fault failed ({status})"));
        }
        let status = self.guardian.try_wait().ok()??;
        (!status.success() && status.code() != Some(FAILED_AFTER_KILLING))
            .then(|| "the command that ends the fault failed".to_owned())
    }
}

impl Drop for Fault {
    fn drop(&mut self) {
        self.stop();
        let has_ended = self.guardian.wait().is_ok_and(|status| status.success());
        let mut printed = Vec::new();
        if self.output.rewind().and_then(|()| self.output.read_to_end(&mut printed)).is_ok() {
            for line in String::from_utf8_lossy(&printed).lines() {
                say(&printable(line));
            }
        }
        if !has_ended {
            say("warning: the command that ends the fault failed, so the fault may still be there");
        }
    }
}

/// In a process group of its own, which Ctrl-C does not reach.
#[cfg(unix)]
fn shell(line: &str) -> Command {
    let mut command = Command::new("sh");
    std::os::unix::process::CommandExt::process_group(command.args(["-c", line]), 0);
    command
}

/// The command tells the guardian its process group itself before it begins, since this program may die at any moment.
#[cfg(unix)]
fn announced(start: &str, to_the_guardian: PipeWriter) -> io::Result<Child> {
    let mut command = shell(r#"echo $$ >&0 && exec sh -c "$1" </dev/null"#);
    command.args(["sh", start]).stdin(to_the_guardian).stdout(io::stderr()).spawn()
}

#[cfg(windows)]
fn announced(start: &str, mut to_the_guardian: PipeWriter) -> io::Result<Child> {
    use std::io::Write;
    let child = shell(start).stdin(std::process::Stdio::null()).stdout(io::stderr()).spawn()?;
    writeln!(to_the_guardian, "{}", child.id())?;
    Ok(child)
}

#[cfg(unix)]
fn guardian(stop: &str) -> Command {
    let mut command = shell(GUARDIAN);
    command.args(["sh", stop]);
    command
}

#[cfg(windows)]
fn shell(line: &str) -> Command {
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
    let mut command = Command::new("cmd");
    std::os::windows::process::CommandExt::creation_flags(command.args(["/C", line]), CREATE_NEW_PROCESS_GROUP);
    command
}

/// `for` reads its input to the end before it acts.
#[cfg(windows)]
fn guardian(stop: &str) -> Command {
    shell(&format!("(for /f %p in ('more') do @taskkill /T /F /PID %p >NUL 2>&1) & ({stop}) 2>&1 || exit 1"))
}
