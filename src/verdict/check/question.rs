//! A guess that the verdict hangs on, as a question: where to look, and what to write.

use fieldwork::Fieldwork;
use serde::Serialize;

use super::{
    Verdict,
    sensitivity::{Trial, Tried},
};
use crate::{
    Model, Rate, Setting,
    model::{Field, FieldPath, Owner, path},
    read::model_file::guesses::{ALL_LOADS, Guess},
};

/// A guess with which the verdict may change.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Sensitivity {
    /// What is to be found out, in words.
    question: String,
    /// Its parameter path. `clients.*.load` stands for all the loads that are guessed.
    path: String,
    /// The value that is guessed.
    value: String,
    /// What that rests on, if on anything.
    reason: Option<String>,
    /// The end of its range that was tried. Empty if it has none.
    tried: String,
    /// The verdict there.
    #[field(copy)]
    verdict: Verdict,
    /// Whether the model, which meets its requirements, fails them there.
    fails_requirements: bool,
    /// Whether that takes no other guess to be wrong.
    alone: bool,
    /// How to learn the real value.
    advice: String,
    /// The line that answers it, with an example in the place of the real value.
    paste: String,
    /// The path of the service, call or client that gets that line.
    paste_in: String,
}

impl Sensitivity {
    pub(super) fn new(model: &Model, trial: &Trial, Tried { verdict, fails_requirements }: Tried, alone: bool) -> Self {
        let Guess { path, mut value, reason, .. } = trial.first.clone();
        let is_bound = model.provenance().bound(&path).is_some();
        let mut path = model.provenance().as_written(&path).to_owned();
        let at = FieldPath::new(&path);
        let field = at.field();
        let values: Vec<&str> = trial.settings.iter().map(Setting::value).collect();
        let (paste_in, paste) =
            line_to_paste(&path, if value == "none" { values.first().unwrap_or(&"none") } else { &value });
        let tried = match values[..] {
            [] | [_] => values.concat(),
            [attempts, timeout] if field != Field::Load => format!("{attempts} with a timeout of {timeout}"),
            _ => {
                path = ALL_LOADS.to_owned();
                value = "the traces' own rate".to_owned();
                let rates = values.iter().filter_map(|text| text.parse::<Rate>().ok());
                Rate::computed(rates.map(Rate::as_per_second).sum()).to_string()
            }
        };
        let advice = if is_bound {
            "See whether that is for this call. If not, take it out of `bind`."
        } else {
            where_to_look(&at)
        };
        let question = question(&at, &path);
        Self {
            question,
            path,
            value,
            reason,
            tried,
            verdict,
            fails_requirements,
            alone,
            advice: advice.to_owned(),
            paste,
            paste_in,
        }
    }
}

/// The path of the service, call or client, and the field as RON has it there.
fn line_to_paste(at: &str, value: &str) -> (String, String) {
    let segments = path::split(at).unwrap_or_default();
    let parsed = FieldPath::new(at);
    let (owner, below) = segments.split_at(segments.len() - parsed.depth());
    let mut line = match parsed.field() {
        Field::Work => format!("Exponential({value:?})"),
        Field::Load => format!("Poisson({value:?})"),
        Field::Calls => "[(to: \"SERVICE\")]".to_owned(),
        _ if value.parse::<f64>().is_ok() => value.to_owned(),
        _ => format!("{value:?}"),
    };
    for (depth, key) in below.iter().enumerate().rev() {
        line = match depth {
            0 => format!("{key}: {line},"),
            1 if below[0] == "pools" => format!("{{{key:?}: {line}}}"),
            _ => format!("({key}: {line})"),
        };
    }
    (owner.iter().fold(String::new(), |so_far, segment| path::join(&so_far, segment)), line)
}

fn question(at: &FieldPath, path: &str) -> String {
    let (who, whom) = match &at.owner {
        Owner::Call { service, label } => (service.as_str(), label.as_str()),
        Owner::Service(name) | Owner::Endpoint { service: name } | Owner::Machine(name) => (name.as_str(), ""),
        Owner::Client(name) => (name.as_str(), "an answer"),
        Owner::Other => ("", ""),
    };
    match at.field() {
        Field::Workers => format!("How many requests does an instance of {who} work on at once?"),
        Field::Connections => format!("How many connections are in the pool of a process of {who}?"),
        Field::QueueLimit => format!("How many requests can wait at an instance of {who}?"),
        Field::Timeout => format!("How long does {who} wait for {whom}?"),
        Field::Attempts => format!("How many attempts does {who} make for {whom}?"),
        Field::Cores => format!("How many cores can an instance of {who} use?"),
        Field::MemoryPerRequest => format!("How much memory does a request take in {who}?"),
        Field::Load => "How many requests a second come at the peak?".to_owned(),
        Field::Work => format!("How long does {who} work on a request?"),
        Field::Count => format!("How many calls to {whom} does a request to {who} make?"),
        Field::Calls => format!("Which services does {who} call?"),
        _ => format!("What is {path}?"),
    }
}

fn where_to_look(at: &FieldPath) -> &'static str {
    match at.field() {
        Field::Workers => "Look for the server's threads or processes, or a database's connections.",
        Field::Connections => "Look where the pool is made, or in the database's URL.",
        Field::QueueLimit => {
            "Look for the server's limit on requests in flight. Under overload it shows as quick 503s."
        }
        Field::Attempts | Field::Timeout if matches!(at.owner, Owner::Client(_)) => {
            "Look in the app, the page or the SDK that sends them."
        }
        Field::Attempts | Field::Timeout => {
            "Look in the caller's code, or import traces of a minute in which calls failed."
        }
        Field::Cores => "Compare the CPU that it uses with the time in its spans.",
        Field::MemoryPerRequest => "Divide the rise in its memory under load by the requests in flight.",
        Field::Load => "Take the peak from a dashboard, and import again with it.",
        Field::Work | Field::Count | Field::Calls => "Import traces of a normal day.",
        _ => "Look it up or measure it.",
    }
}
