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
    /// comments. Loads that were guessed together are scaled to add up to it. Needs the `import` feature.
    pub fn answered(files: &Files, file: impl AsRef<Path>, path: &str, value: &str) -> Result<String, Error> {
        let file = file.as_ref();
        let model = Self::from_file_in(files, file, [""; 0])?;
        let settings =
            if path == ALL_LOADS { model.loads_adding_up_to(value.parse()?)? } else { vec![Setting::new(path, value)] };
        let (changed, confirmed) = if model.with_settings(&settings)?.differences(&model).is_empty() {
            (&[][..], &settings[..])
        } else {
            (&settings[..], &[][..])
        };
        let text = Self::with_facts(files, file, changed, confirmed)?;

        // A guess for every service or client at once still stands here, until this place has a line of its own.
        let answered = super::read(&text, files, file.parent().unwrap_or(Path::new("")), [""; 0])?;
        let is_answered = |guess: &Guess| {
            settings.iter().any(|setting| setting.path() == answered.provenance().as_written(&guess.path))
        };
        let before = super::parse(&text, files)?;
        let mut after = before.clone();
        for guess in answered.guesses().into_iter().filter(is_answered) {
            let path = answered.provenance().as_written(&guess.path).to_owned();
            after.assumed.insert(path, format!("{} because that was confirmed", guess.value));
        }
        Ok(with_changes(&text, &before, &after))
    }

    fn loads_adding_up_to(&self, total: Rate) -> Result<Vec<Setting>, Error> {
        let guessed = self.guesses().into_iter().filter(|guess| guess.field() == Field::Load);
        let rates = guessed.map(|guess| Ok((guess.value.parse::<Rate>()?.as_per_second(), guess.path)));
        let rates = rates.collect::<Result<Vec<_>, Error>>()?;
        let factor = total.as_per_second() / rates.iter().map(|(rate, _)| rate).sum::<f64>();
        Ok(rates.into_iter().map(|(rate, path)| Setting::new(path, Rate::computed(rate * factor))).collect())
    }
}
