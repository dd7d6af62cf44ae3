//! A form for each calculator, made from its command's own flags so that the two cannot differ.

use std::{collections::BTreeMap, error::Error as _};

use clap::{
    Arg, ArgMatches, Args, Command, FromArgMatches, Subcommand,
    error::{ContextKind, ContextValue, ErrorKind},
};
use serde::Serialize;

use super::{
    curves::Plotted,
    questions::{CALCULATORS, Question, START},
    refusal::Refusal,
};
use crate::{
    calc, init,
    output::{Outcome, Output},
};

/// What was typed, by flag. No value is blank.
pub type Values = BTreeMap<String, String>;

#[derive(Serialize)]
pub struct Forms {
    start: Form,
    calculators: Vec<Form>,
}

#[derive(Serialize)]
struct Form {
    name: &'static str,
    title: &'static str,
    about: String,
    fields: Vec<Field>,
    /// How many of the fields that are a choice are filled in.
    choose: usize,
}

#[derive(Serialize)]
struct Field {
    name: String,
    label: String,
    example: &'static str,
    /// What a blank stands for.
    usual: Option<String>,
    need: Need,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Need {
    Required,
    Optional,
    Choice,
}

#[derive(Serialize)]
pub struct Calculated {
    /// Whether the answer to a question of yes or no is no.
    is_no: bool,
    blocks: serde_json::Value,
    curve: Option<Plotted>,
}

fn calc_command() -> Command {
    calc::Question::augment_subcommands(Command::new("calc"))
}

fn init_command() -> Command {
    init::Args::augment_args(Command::new(START.name))
}

pub fn all() -> Forms {
    let calc = calc_command();
    let mut start = form(&START, &init_command());
    start.fields.retain(|field| !field.example.is_empty());
    for field in &mut start.fields {
        field.need = Need::Required;
    }
    let calculator = |question: &Question| Some(form(question, calc.find_subcommand(question.name)?));
    Forms { start, calculators: CALCULATORS.iter().filter_map(calculator).collect() }
}

fn form(question: &Question, command: &Command) -> Form {
    let (choose, among) = question.choice.unwrap_or_default();
    let field = |arg: &Arg| {
        let name = arg.get_long()?;
        let need = match (among.contains(&name), arg.is_required_set()) {
            (true, _) => Need::Choice,
            (false, true) => Need::Required,
            (false, false) => Need::Optional,
        };
        Some(Field {
            name: name.to_owned(),
            label: arg.get_help()?.to_string(),
            example: question.example_of(name).unwrap_or_default(),
            usual: arg.get_default_values().first().map(|value| value.to_string_lossy().into_owned()),
            need,
        })
    };
    Form {
        name: question.name,
        title: question.title,
        about: command.get_about().map(ToString::to_string).unwrap_or_default(),
        fields: command.get_arguments().filter_map(field).collect(),
        choose,
    }
}

pub fn calculate(name: &str, values: &Values) -> Result<Calculated, Refusal> {
    let question = CALCULATORS.iter().find(|question| question.name == name);
    let question = question.ok_or_else(|| Refusal::new("there is no such calculator"))?;
    let answer = |values: &Values| -> Result<Output, Refusal> {
        let given = question.parsed(calc_command(), &["calc", name], values)?;
        let asked = calc::Question::from_arg_matches(&given).map_err(|error| Refusal::new(error.kind().to_string()))?;
        Ok(asked.answer()?)
    };
    let output = question.blaming_a_field(values, answer)?;
    let curve = question.curve.and_then(|curve| curve.plotted(values, |values| Some(answer(values).ok()?.keys())));
    Ok(Calculated { is_no: output.outcome == Outcome::Fail, blocks: output.blocks(), curve })
}

/// The text of a model.
pub fn start(values: &Values) -> Result<String, Refusal> {
    let blank = Vec::from_iter(START.example.iter().map(|&(name, _)| name).filter(|&name| !values.contains_key(name)));
    if !blank.is_empty() {
        return Err(Refusal::new(NEEDED).at(blank));
    }
    START.blaming_a_field(values, |values| {
        let given = START.parsed(init_command(), &[START.name], values)?;
        let asked = init::Args::from_arg_matches(&given).map_err(|error| Refusal::new(error.kind().to_string()))?;
        let text = asked.starter();
        tipover::Model::from_ron(&text)?;
        Ok(text)
    })
}

const NEEDED: &str = "this is needed";

impl Question {
    fn example_of(&self, flag: &str) -> Option<&'static str> {
        self.example.iter().find(|&&(name, _)| name == flag).map(|&(_, value)| value)
    }

    /// `words` are those before the flags.
    fn parsed(&self, mut command: Command, words: &[&str], values: &Values) -> Result<ArgMatches, Refusal> {
        if let Some((count, among)) = self.choice
            && among.iter().filter(|&&name| values.contains_key(name)).count() != count
        {
            let count = if count == 1 { "one" } else { "two" };
            return Err(Refusal::new(format!("fill in exactly {count} of these")).at(among.iter().copied()));
        }
        let flags = values.iter().map(|(name, value)| format!("--{name}={value}"));
        let parsed = command.try_get_matches_from_mut(words.iter().map(ToString::to_string).chain(flags));
        parsed.map_err(|error| in_a_forms_words(&error, command.find_subcommand(self.name).unwrap_or(&command)))
    }

    /// A refusal that names no field is about those with whose example, or without which, there would be an answer.
    fn blaming_a_field<T>(
        &self,
        values: &Values,
        answer: impl Fn(&Values) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let is_at_fault = |name: &&String| {
            let mut mended = values.clone();
            match self.example_of(name) {
                Some(example) => mended.insert(name.to_string(), example.to_owned()),
                None => mended.remove(*name),
            };
            answer(&mended).is_ok()
        };
        answer(values).map_err(|refusal| {
            if refusal.has_a_field() { refusal } else { refusal.at(values.keys().filter(is_at_fault)) }
        })
    }
}

fn in_a_forms_words(error: &clap::Error, command: &Command) -> Refusal {
    let named = |kind| match error.get(kind) {
        Some(ContextValue::String(one)) => vec![one.clone()],
        Some(ContextValue::Strings(several)) => several.clone(),
        _ => Vec::new(),
    };
    let named = [named(ContextKind::InvalidArg), named(ContextKind::PriorArg)].concat();
    let fields = command.get_arguments().filter(|arg| named.contains(&arg.to_string())).filter_map(Arg::get_long);
    let message = match (error.kind(), error.source()) {
        (ErrorKind::MissingRequiredArgument, _) => NEEDED.to_owned(),
        (ErrorKind::ArgumentConflict, _) => "these do not go together; clear one".to_owned(),
        (_, Some(cause)) => cause.to_string(),
        (kind, None) => kind.to_string(),
    };
    Refusal::new(message).at(fields)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn values(pairs: &[(&str, &str)]) -> Values {
        pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    #[test]
    fn every_calculator_has_a_form_whose_example_has_an_answer() {
        assert_eq!(all().calculators.len(), calc_command().get_subcommands().count());
        for question in CALCULATORS {
            let found = calculate(question.name, &values(question.example)).expect(question.name);
            // A breaker has a curve only with a window.
            assert_eq!(
                found.curve.is_some(),
                question.curve.is_some() && question.name != "breaker",
                "{}",
                question.name
            );
        }
    }

    #[test]
    fn a_curve_is_the_formula() {
        let found = calculate("pool", &values(&[("slots", "120"), ("rate", "300/s")])).expect("an answer");
        let points = &json!(found)["curve"]["points"];
        assert_eq!([&points[0], &points[48]], [&json!([75.0, 1.6]), &json!([600.0, 0.2])]);
    }

    #[test]
    fn a_refusal_names_its_fields_and_no_flag() {
        let breaker = [("rate", "10/s"), ("failure", "1%"), ("consecutive", "5")];
        let cases: [(&str, &[_], &[&str]); 6] = [
            ("pool", &[("slots", "120")], &["rate"]),
            ("pool", &[("slots", "many"), ("rate", "1/s")], &["slots"]),
            ("pool", &[("slots", "120"), ("rate", "0/s")], &["rate"]),
            ("little", &[("rate", "1/s")], &["rate", "latency", "in-flight"]),
            ("breaker", &[&breaker[..], &[("threshold", "50%")]].concat(), &["consecutive", "threshold"]),
            ("equilibria", &[("capacity", "9/s"), ("rate", "1/s"), ("amplification", "1 + x")], &["amplification"]),
        ];
        for (name, typed, fields) in cases {
            let refusal = json!(calculate(name, &values(typed)).err());
            assert_eq!(refusal["fields"], json!(fields), "{refusal}");
            assert!(!refusal["message"].to_string().contains("--"), "{refusal}");
        }
    }
}
