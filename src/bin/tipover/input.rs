//! What the user gives: the arguments, and the model that they name.

use std::{
    ffi::OsString,
    io,
    path::{Path, PathBuf},
};

use tipover::{Factor, Model};

use crate::{diagnostic::BadInput, files};

#[derive(clap::Args)]
pub struct ModelArgs {
    /// The model file, or - for standard input
    model: PathBuf,
    #[command(flatten)]
    changes: Changes,
}

#[derive(clap::Args, Default)]
pub struct Changes {
    /// Change one value, such as services.db.workers=40; `none` unsets it, and * is every service or call
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<String>,
    /// Let each search do this many times its usual work before it gives up
    #[arg(long, value_name = "FACTOR")]
    effort: Option<Factor>,
}

impl ModelArgs {
    pub fn read(&self) -> Result<Model, BadInput> {
        self.changes.read(&self.model)
    }

    /// Its text with the changes.
    pub fn edited(&self) -> Result<String, BadInput> {
        Ok(Model::edited(&files::disk(), &self.model, &self.changes.set)?)
    }

    /// A model with no name takes its file's.
    pub fn read_named(&self) -> Result<Model, BadInput> {
        let model = self.read()?;
        let stem = self.model.file_stem().filter(|&stem| stem != "-" && model.name().is_none());
        let named = stem.and_then(|stem| model.with([format!("name={:?}", stem.to_string_lossy())]).ok());
        Ok(named.unwrap_or(model))
    }
}

impl Changes {
    pub fn read(&self, file: &Path) -> Result<Model, BadInput> {
        self.read_in(&files::disk(), file)
    }

    pub fn read_in(&self, files: &tipover::Files, file: &Path) -> Result<Model, BadInput> {
        if self.effort.is_some_and(|effort| effort.get() == 0.0) {
            return Err(BadInput::Plain("with --effort 0 no search could start; 1 is the usual work".to_owned()));
        }
        let model = if file.as_os_str() == "-" {
            Model::from_reader_in(files, io::stdin().lock(), &self.set)?
        } else {
            Model::from_file_in(files, file, &self.set)?
        };
        Ok(match self.effort {
            Some(effort) => model.with_effort(effort),
            None => model,
        })
    }
}

/// The command line, with a negative number joined to its flag. It is then refused for being negative, and not for
/// looking like another flag.
pub fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<OsString> = Vec::new();
    for argument in std::env::args_os() {
        let is_negative = matches!(argument.as_encoded_bytes(), [b'-', b'0'..=b'9' | b'.', ..]);
        let wants_value = |flag: &&mut OsString| {
            flag.to_str().is_some_and(|flag| flag.starts_with("--") && flag.len() > 2 && !flag.contains('='))
        };
        match arguments.last_mut().filter(wants_value).filter(|_| is_negative) {
            Some(flag) => flag.extend(["=".as_ref(), argument.as_os_str()]),
            None => arguments.push(argument),
        }
    }
    arguments
}

/// Two names of one service.
pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    let names = text.split_once('=').map(|(name, service)| (name.trim().to_owned(), service.trim().to_owned()));
    names.filter(|(name, service)| !name.is_empty() && !service.is_empty()).ok_or("write it like cartservice=cart")
}
