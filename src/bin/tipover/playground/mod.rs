//! What the playground's page asks of the program. In a browser this is all that the program does.
//!
//! One request comes as JSON on standard input. Each line of the output is a [`Message`], and the last one ends the job.
//! `web/src/base/protocol.ts` has the other side, and nothing here is promised to anyone else.

mod curves;
mod files;
mod forms;
mod model;
mod play;
mod questions;
mod refusal;

use std::{
    io::{self, Write},
    path::PathBuf,
};

use refusal::Refusal;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::output::json;

#[derive(Deserialize)]
#[serde(tag = "job", rename_all = "snake_case")]
enum Request {
    Edit { file: PathBuf, settings: Vec<String> },
    Answer { file: PathBuf, path: String, value: Option<String> },
    Preview { file: PathBuf },
    Check { file: PathBuf },
    Fix { file: PathBuf },
    Report { file: PathBuf, is_whole: bool },
    Standalone { file: PathBuf },
    Play(play::Play),
    Forms,
    Calculate { name: String, values: forms::Values },
    Start { values: forms::Values },
    Take(files::Take),
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Message {
    /// What is known so far.
    Step(Json),
    Done(Json),
    Refused(Refusal),
}

pub fn serve() {
    let request = serde_json::from_reader(io::stdin().lock()).map_err(|error| Refusal::new(error.to_string()));
    send(&request.and_then(answer).map_or_else(Message::Refused, Message::Done));
}

fn answer(request: Request) -> Result<Json, Refusal> {
    let tell = &|step: model::Step<'_>| send(&Message::Step(json(&step)));
    Ok(match request {
        Request::Edit { file, settings } => json(&model::edit(&file, &settings)?),
        Request::Answer { file, path, value } => json(&model::answer(&file, &path, value.as_deref())?),
        Request::Preview { file } => json(&model::preview(&file, tell)?),
        Request::Check { file } => json(&model::check(&file, tell)?),
        Request::Fix { file } => json(&tipover::fix::fix(&model::read(&file)?)),
        Request::Report { file, is_whole } => json(&model::report(&file, is_whole, tell)?),
        Request::Standalone { file } => json(&model::read(&file)?.to_standalone()?),
        Request::Play(play) => json(&play.run()?),
        Request::Forms => json(&forms::all()),
        Request::Calculate { name, values } => json(&forms::calculate(&name, &values)?),
        Request::Start { values } => json(&forms::start(&values)?),
        Request::Take(take) => json(&take.run()),
    })
}

fn send(message: &Message) {
    // With the page gone there is nobody left to tell.
    let _ = writeln!(io::stdout().lock(), "{}", json(message));
}
