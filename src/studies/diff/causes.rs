//! The values that changed, each in the terms of its own file.

use fieldwork::Fieldwork;
use serde::Serialize;

use crate::{
    Model, Setting,
    base::notation::tree::Unit,
    model::{Field, FieldOrigin, FieldPath},
    read::{
        model_file::differences::{Difference, Numbers},
        stack::{own_key, own_value},
    },
};

/// A value is cut to so many characters in a sentence.
const LONGEST: usize = 50;

words! {
    /// A changed value's part in the harm.
    Part {
        /// It does it with no other change.
        Alone = "alone",
        /// It does it only with other changes.
        Together = "together",
        /// It is the likeliest, but the trials ran out.
        Likely = "likely",
    }
}

/// One value that changed.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Cause {
    /// Its parameter path.
    path: String,
    /// What it was, as the text of a setting.
    from: String,
    /// What it is.
    to: String,
    /// The file that has it: a source, or else the model's own.
    file: Option<String>,
    /// Its line there.
    #[field(copy)]
    line: Option<usize>,
    #[field(skip)]
    pub(super) part: Option<Part>,
    /// The change in that file's own terms.
    #[serde(rename = "summary")]
    sentence: String,
    #[field(skip)]
    #[serde(skip)]
    pub(super) numbers: Option<Numbers>,
    #[field(skip)]
    #[serde(skip)]
    pub(super) undo: Vec<Setting>,
}

/// In the order of the model.
pub(super) fn all(old: &Model, new: &Model) -> Vec<Cause> {
    let mut differences = old.differences(new);
    differences.retain(|difference| !is_a_layer(old, &difference.path) && !is_a_layer(new, &difference.path));
    // A value with no line of its own follows from one that has, which so has to come first.
    let has_own_line = |at: &str| match (place(old, at), place(new, at)) {
        (Some(was), Some(is)) => was.written != is.written || is.written.is_empty(),
        (_, is) => is.is_some() || new.source_of(at).is_none(),
    };
    differences.sort_by_key(|difference| !has_own_line(&difference.path) && field_of(difference) != Field::Retry);
    let mut all: Vec<Cause> = Vec::new();
    for difference in differences {
        let is_apart = has_own_line(&difference.path);
        let is_derived = !is_apart && place(new, &difference.path).is_some();
        let cause = Cause::new(old, new, difference);
        let origin = new.source_of(&cause.path).map(|(origin, _)| origin);
        // One line may govern several calls, and brings its defaults with it.
        let stands_for_it = |earlier: &&mut Cause| {
            let is_on_its_line = cause.file.is_some() && earlier.file == cause.file && earlier.line == cause.line;
            let is_the_same_field = FieldPath::new(&earlier.path).name() == FieldPath::new(&cause.path).name();
            let is_alike = !is_apart || (is_the_same_field && earlier.to == cause.to);
            let has_its_origin = new.source_of(&earlier.path).map(|(origin, _)| origin) == origin;
            origin.is_some() && (is_on_its_line && is_alike || is_derived && has_its_origin)
        };
        match all.iter_mut().find(stands_for_it) {
            Some(earlier) => earlier.undo.extend(cause.undo),
            None => all.push(cause),
        }
    }
    all
}

fn field_of(difference: &Difference) -> Field {
    FieldPath::new(&difference.path).field()
}

/// Whether a path is that of a whole layer or pool. One that comes or goes shows in the call that leads to it.
fn is_a_layer(model: &Model, at: &str) -> bool {
    let is_a_service = FieldPath::new(at).is_a_whole_service();
    is_a_service && model.service_at(at).is_some_and(|service| model.service(service).only_passes_on())
}

/// Where a source sets this very value.
fn place<'a>(model: &'a Model, at: &str) -> Option<&'a FieldOrigin> {
    let (origin, field) = model.source_of(at)?;
    origin.places.iter().find(|place| place.field == field)
}

/// Retries that come or go, alone or in a new layer, as a change in the attempts.
fn as_attempts(old: &Model, new: &Model, difference: &Difference) -> Option<Difference> {
    let callee = new.service_at(&difference.path).filter(|_| field_of(difference) == Field::Callee);
    let retry = match callee.filter(|&callee| new.service(callee).only_passes_on()) {
        Some(layer) => new.call_path(&new.graph().sites[new.graph().outgoing[layer].start]) + ".retry",
        None => (field_of(difference) == Field::Retry).then(|| difference.path.clone())?,
    };
    let path = retry + ".attempts";
    let attempts = |model: &Model| model.get(&path).ok().filter(|text| text != "none").unwrap_or("1".to_owned());
    let from = attempts(old);
    let to = attempts(new);
    let count = |text: &str| text.parse().unwrap_or(f64::INFINITY);
    let numbers = Some(Numbers { unit: Unit::Count, from: count(&from), to: count(&to) });
    Some(Difference { path, from, to, numbers, undo: difference.undo.clone() })
}

/// A change as its file has it.
struct Wording {
    key: String,
    from: String,
    to: String,
}

impl Wording {
    /// `model` is the one of the two whose source has the value. `None` if that has no name for it.
    fn in_source(old: &Model, new: &Model, model: &Model, difference: &Difference) -> Option<Self> {
        let [was, is] = [old, new].map(|model| model.provenance().bound(&difference.path));
        if let Some(((_, was), (key, is))) = was.zip(is).filter(|((_, was), (_, is))| was.text != is.text) {
            return Some(Self { key: key.to_owned(), from: was.text.clone(), to: is.text.clone() });
        }
        let (origin, field) = model.source_of(&difference.path)?;
        let key = own_key(origin, field)?.to_owned();
        let written =
            |model| place(model, &difference.path).filter(|place| !place.key.is_empty() && !place.written.is_empty());
        match written(old).zip(written(new)) {
            Some((was, is)) if was.written == is.written => None,
            Some((was, is)) => Some(Self { key, from: was.written.clone(), to: is.written.clone() }),
            None => Some(Self {
                key,
                from: own_value(origin, field, &difference.from),
                to: own_value(origin, field, &difference.to),
            }),
        }
    }

    fn sentence(&self, difference: &Difference) -> String {
        let key = &self.key;
        let from = shortened(&self.from);
        let to = shortened(&self.to);
        match difference.numbers {
            Some(numbers) if numbers.to > numbers.from => format!("raises `{key}` from {from} to {to}"),
            Some(numbers) if numbers.to < numbers.from => format!("lowers `{key}` from {from} to {to}"),
            _ if difference.from == "none" => format!("adds `{key}`: {to}"),
            _ if difference.to == "none" => format!("removes `{key}`, which was {from}"),
            _ => format!("changes `{key}` from {from} to {to}"),
        }
    }
}

fn shortened(text: &str) -> String {
    if text.chars().count() > LONGEST {
        text.chars().take(LONGEST - 1).chain(['…']).collect()
    } else {
        text.to_owned()
    }
}

impl Cause {
    fn new(old: &Model, new: &Model, difference: Difference) -> Self {
        let difference = as_attempts(old, new, &difference).unwrap_or(difference);
        // What is no longer in a source has its place in the earlier one.
        let sourced = [new, old].into_iter().find(|model| model.source_of(&difference.path).is_some());
        let model = sourced.filter(|model| model.get(&difference.path).is_ok()).unwrap_or(new);
        let wording = Wording::in_source(old, new, model, &difference).unwrap_or_else(|| Wording {
            key: difference.path.clone(),
            from: difference.from.clone(),
            to: difference.to.clone(),
        });
        let place = model.place_of(&difference.path);
        let subject = place.as_ref().map_or("The change".to_owned(), |(file, line)| format!("{file}:{line}"));
        let sentence = format!("{subject} {}", wording.sentence(&difference));
        let (file, line) = place.unzip();
        let Difference { path, from, to, numbers, undo } = difference;
        Self { path, from, to, file, line, sentence, part: None, numbers, undo: Vec::from_iter(undo) }
    }

    /// Whether it did the harm, alone or with others, or is the likeliest to have.
    pub fn is_blamed(&self) -> bool {
        self.part.is_some()
    }
}
