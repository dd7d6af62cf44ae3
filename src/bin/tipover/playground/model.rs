//! The jobs on one model: changing its text, and judging it.

use std::path::{Path, PathBuf};

use serde::Serialize;
use tipover::{
    Error, Files, Model,
    check::{AtLoad, Checker, Method, Preview, Report},
    report::{Outline, Page},
};

/// Enough for a smooth line on a plot as wide as a page.
const POINTS_IN_A_CURVE: u32 = 24;

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Step<'a> {
    /// What the job is at, in words.
    Stage(String),
    Preview(&'a Preview),
    Checked {
        report: &'a Report,
        /// By the model's requirements or, with none, by its verdict.
        passes: Option<bool>,
    },
}

type Tell<'a> = &'a (dyn Fn(Step<'_>) + Sync);

#[derive(Serialize)]
pub struct Edited {
    text: String,
    outline: Outline,
}

#[derive(Serialize)]
pub struct Written {
    html: String,
    is_whole: bool,
}

pub fn read(file: &Path) -> Result<Model, Error> {
    Model::from_file(file)
}

pub fn edit(file: &Path, settings: &[String]) -> Result<Edited, Error> {
    let text = Model::edited(&Files::disk(), file, settings)?;
    Ok(Edited { text, outline: Outline::new(&Model::from_file_with(file, settings)?) })
}

/// The model's text with that value, which is then no guess.
pub fn answer(file: &Path, path: &str, value: Option<&str>) -> Result<String, Error> {
    Model::answered(&Files::disk(), file, path, value)
}

/// The solver's verdict first, and then its thresholds.
pub fn preview(file: &Path, tell: Tell<'_>) -> Result<Option<Preview>, Error> {
    let model = read(file)?;
    let Some(first) = Preview::new(&model) else { return Ok(None) };
    tell(Step::Preview(&first));
    Ok(Preview::with_thresholds(&model, POINTS_IN_A_CURVE))
}

/// The verdict is told before the curve is worked out.
pub fn check(file: &Path, tell: Tell<'_>) -> Result<Vec<AtLoad>, Error> {
    let model = read(file)?;
    let report = checked(&model, tell);
    tell(Step::Checked { report: &report, passes: report.passes() });
    Ok(report.curve(&model, POINTS_IN_A_CURVE))
}

/// For a model that has to be simulated, the searches take minutes, and are left out unless it `is_whole`.
pub fn report(file: &Path, is_whole: bool, tell: Tell<'_>) -> Result<Written, Error> {
    let model = read(file)?;
    let report = checked(&model, tell);
    let page = Page::new(&model, &report);
    if is_whole || report.method() == Method::Solver {
        tell(Step::Stage("looking for fixes, a way out and the edges".to_owned()));
        return Ok(Written { html: page.html(), is_whole: true });
    }
    tell(Step::Stage("drawing the plots".to_owned()));
    Ok(Written { html: page.brief(), is_whole: false })
}

fn checked(model: &Model, tell: Tell<'_>) -> Report {
    Checker::new(model).run_telling(&|stage| tell(Step::Stage(stage.to_string())))
}

/// The files that a model takes values from, or tries to, if its own file had this text.
pub fn files_read_by(file: &Path, text: &str) -> Vec<PathBuf> {
    let (sender, opened) = std::sync::mpsc::channel();
    let itself = file.to_owned();
    let bytes = text.as_bytes().to_vec();
    let files = Files::new(move |path| {
        if path == itself {
            return Ok(Box::new(std::io::Cursor::new(bytes.clone())));
        }
        let stream = Files::disk().open(path)?;
        let _ = sender.send(path_clean::clean(path));
        Ok(stream)
    });
    // A model with a mistake is opened too, for the visitor to mend.
    let _ = Model::from_file_in(&files.listing(|path| Files::disk().list(path)), file, [""; 0]);
    std::collections::BTreeSet::from_iter(opened.try_iter()).into_iter().collect()
}
