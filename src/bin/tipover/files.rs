//! Reading and writing files so that nothing is lost: whole or not at all, over another only when asked, and never over one
//! that the command has read.

use std::{
    fs::{self, File},
    io::{self, Cursor, Write},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use tipover::{Files, Model};

use crate::diagnostic::BadInput;

/// Every file that has been opened, with its links followed.
static INPUTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn inputs() -> std::sync::MutexGuard<'static, Vec<PathBuf>> {
    INPUTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The disk, with a note of what is read from it.
pub fn disk() -> Files {
    Files::new(|path| {
        inputs().extend(path.canonicalize());
        Ok(Box::new(File::open(path)?))
    })
    .listing(|path| Files::disk().list(path))
    .rendering(crate::render::run)
}

/// Lets the command write over this one, which it was given to update.
pub fn may_update(file: &Path) {
    let file = file.canonicalize().ok();
    inputs().retain(|input| Some(input) != file.as_ref());
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn is_json(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

/// Where a link leads, though nothing may be there yet.
fn target_of(file: &Path) -> PathBuf {
    let links = std::iter::successors(Some(file.to_owned()), |link| Some(folder_of(link).join(link.read_link().ok()?)));
    links.take(40).last().unwrap_or_default()
}

fn refuse_input(file: &Path) -> Result<(), BadInput> {
    if file.canonicalize().is_ok_and(|real| inputs().contains(&real)) {
        Err(BadInput::Plain(format!("{} is one of the files that were read; write to another", file.display())))
    } else {
        Ok(())
    }
}

/// Refuses early what could not be written later.
pub fn may_write(file: &Path, overwrite: bool) -> Result<(), BadInput> {
    if file.is_file() && !overwrite {
        Err(exists(file))
    } else if !folder_of(file).is_dir() {
        Err(has_no_folder(file))
    } else {
        refuse_input(file)
    }
}

fn exists(file: &Path) -> BadInput {
    BadInput::Plain(format!("{} exists; choose another name, or add --force", file.display()))
}

fn has_no_folder(file: &Path) -> BadInput {
    BadInput::Plain(format!("cannot write {}: there is no such folder", file.display()))
}

pub fn write(file: &Path, text: &str, overwrite: bool) -> Result<(), BadInput> {
    let failed = |error: io::Error| match error.kind() {
        io::ErrorKind::AlreadyExists => exists(file),
        io::ErrorKind::NotFound => has_no_folder(file),
        kind => BadInput::Plain(format!("cannot write {}: {kind}", file.display())),
    };
    refuse_input(file)?;
    let before = fs::metadata(file).ok();
    match &before {
        Some(before) if before.is_dir() => {
            return Err(BadInput::Plain(format!("{} is a folder; name a file in it", file.display())));
        }
        // A pipe or a device is written to, and not replaced.
        Some(before) if !before.is_file() && overwrite => return fs::write(file, text).map_err(failed),
        _ => {}
    }
    let target = target_of(file);
    let mut draft =
        tempfile::Builder::new().make_in(folder_of(&target), |path| File::create_new(path)).map_err(failed)?;
    // Before there is anything in it that the mode would keep private.
    if let Some(before) = before {
        draft.as_file().set_permissions(before.permissions()).map_err(failed)?;
    }
    draft.write_all(text.as_bytes()).and_then(|()| draft.as_file().sync_all()).map_err(failed)?;
    if overwrite { draft.persist(target) } else { draft.persist_noclobber(target) }
        .map(drop)
        .map_err(|error| failed(error.error))
}

/// Writes a model, if it reads back from where it is to be.
pub fn write_model(file: &Path, text: &str, overwrite: bool) -> Result<(), BadInput> {
    refuse_input(file)?;
    let path = file.to_owned();
    let bytes = text.as_bytes().to_vec();
    let as_it_will_be = Files::new(move |wanted| {
        if wanted == path { Ok(Box::new(Cursor::new(bytes.clone()))) } else { Ok(Box::new(File::open(wanted)?)) }
    })
    .listing(|path| Files::disk().list(path))
    .rendering(crate::render::run);
    Model::from_file_in(&as_it_will_be, file, [""; 0]).map_err(|error| {
        let line =
            error.location().filter(|_| error.path().is_none()).map_or(String::new(), |at| format!(":{}", at.line()));
        let place = error.path().or(error.file()).map_or(String::new(), |place| format!("{place}{line}: "));
        BadInput::Plain(format!("{} would not be a valid model: {place}{}", file.display(), error.message()))
    })?;
    write(file, text, overwrite)
}
