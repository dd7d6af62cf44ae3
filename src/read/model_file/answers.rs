//! The answer to a question about a guess, written into the model's text.

use std::path::Path;

use super::{
    Setting,
    edit::with_changes,
    guesses::{ALL_LOADS, Guess},
};
use crate::{Error, Files, Model, Rate, model::Field};

impl Model {
    /// The text of a model file with the true value at the path of a [guess](crate::check::Sensitivity), and its
    /// comments. With no value, the guess is right. Loads that were guessed together are scaled to add up to the value.
    /// Needs the `import` feature.
    pub fn answered(files: &Files, file: impl AsRef<Path>, path: &str, value: Option<&str>) -> Result<String, Error> {
        let file = file.as_ref();
        let model = Self::from_file_in(files, file, [""; 0])?;
        let settings = match value {
            _ if path == ALL_LOADS => model.loads_adding_up_to(value.map(str::parse).transpose()?)?,
            Some(value) => vec![Setting::new(path, value)],
            None => model.guesses_at(path).map(|guess| Setting::new(path, guess.value)).collect(),
        };
        let is_as_it_was = model.with_settings(&settings)?.differences(&model).is_empty();
        let keeps_its_binding = is_as_it_was && model.provenance().bound(path).is_some();
        let (changed, confirmed) =
            if value.is_none() || keeps_its_binding { (&[][..], &settings[..]) } else { (&settings[..], &[][..]) };
        let text = Self::with_written_facts(files, file, changed, confirmed)?;

        // A guess for every service or client at once has no line to take out. A line for this place alone wins over it,
        // and with no range nothing hangs on that.
        let answered = super::read(&text, files, file.parent().unwrap_or(Path::new("")), [""; 0])?;
        let before = super::parse(&text, files)?;
        let mut after = before.clone();
        for path in settings.iter().map(Setting::path) {
            let lines = answered.guesses_at(path).map(|guess| format!("{} because that was confirmed", guess.value));
            after.assumed.extend(lines.map(|line| (path.to_owned(), line)));
        }
        Ok(if after.assumed == before.assumed { text } else { with_changes(&text, &before, &after) })
    }

    /// `path` is as the model's text has it.
    fn guesses_at(&self, path: &str) -> impl Iterator<Item = Guess> {
        self.guesses().into_iter().filter(move |guess| self.provenance().as_written(&guess.path) == path)
    }

    /// With no total, as they are.
    fn loads_adding_up_to(&self, total: Option<Rate>) -> Result<Vec<Setting>, Error> {
        let guessed = self.guesses().into_iter().filter(|guess| guess.field() == Field::Load);
        let rates = guessed.map(|guess| Ok((guess.value.parse::<Rate>()?.as_per_second(), guess.path)));
        let rates = rates.collect::<Result<Vec<_>, Error>>()?;
        let sum: f64 = rates.iter().map(|(rate, _)| rate).sum();
        let factor = total.map_or(1.0, |total| total.as_per_second() / sum);
        Ok(rates.into_iter().map(|(rate, path)| Setting::new(path, Rate::computed(rate * factor))).collect())
    }
}
