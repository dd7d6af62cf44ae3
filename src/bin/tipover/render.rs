//! Renders a chart or an overlay with the real tool. That works on a copy, so an earlier revision is rendered the same way.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
    process::{Command, Stdio},
};

use tipover::{Files, Template, Tool};

pub fn run(files: &Files, template: &Template) -> io::Result<String> {
    let copy = tempfile::tempdir()?;
    let in_copy = |path: &Path| {
        let whole = path_clean::clean(std::path::absolute(path)?);
        let below_the_root: PathBuf = whole.components().filter(|part| matches!(part, Component::Normal(_))).collect();
        io::Result::Ok(copy.path().join(below_the_root))
    };
    for input in template.inputs() {
        let target = in_copy(input)?;
        fs::create_dir_all(crate::files::folder_of(&target))?;
        io::copy(&mut files.open(input)?, &mut fs::File::create(target)?)?;
    }
    let (program, action) = template.tool().command().split_once(' ').unwrap_or_default();
    let mut command = Command::new(program);
    command.arg(action).stdin(Stdio::null());
    for values in template.values() {
        command.arg("--values").arg(in_copy(values)?);
    }
    if template.tool() == Tool::Helm {
        // The name comes from a file, and must not pass for a flag.
        command.args(["--skip-tests", "--", template.name()]);
    }
    let done = command.arg(in_copy(template.folder())?).output().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => {
            io::Error::other(format!("{program} is not on the PATH; install it, or give what it prints"))
        }
        _ => io::Error::other(format!("{program} does not start: {error}")),
    })?;
    if done.status.success() {
        return Ok(String::from_utf8_lossy(&done.stdout).replace("\r\n", "\n"));
    }
    let complaints = String::from_utf8_lossy(&done.stderr).replace(&*copy.path().to_string_lossy(), "");
    let first = complaints.lines().find(|line| line.to_lowercase().starts_with("error")).or(complaints.lines().next());
    Err(io::Error::other(format!("that fails: {}", first.unwrap_or("it gave no reason"))))
}
