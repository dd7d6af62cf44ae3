//! What is given to a setting in a line of code, if that is plainly a variable or a number.

use std::sync::LazyLock;

use regex::Regex;

use super::Program;
use crate::{model::Quote, read::pattern};

static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b\d[\d_]*(?:\.\d+)?\b|\B\.\d+\b"));
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[A-Za-z_]\w*"));

#[derive(Clone, Debug)]
pub(crate) enum Reading {
    /// One of the program's variables, with its value.
    Variable { name: String, value: Quote },
    /// A number or a word, which starts at this byte of its line.
    Literal { value: Quote, line: Quote, start: usize },
    /// Anything else: arithmetic, a secret, or a name that leads nowhere.
    Open(Quote),
}

impl Reading {
    pub fn value(&self) -> Option<&Quote> {
        match self {
            Self::Variable { value, .. } | Self::Literal { value, .. } => Some(value),
            Self::Open(_) => None,
        }
    }
}

/// A reading, with the unit of time that the code names.
pub(super) struct Expression {
    pub reading: Reading,
    pub unit: Option<&'static str>,
}

/// Up to the comma or the bracket that ends it.
fn first_expression(text: &str) -> &str {
    let mut depth = 0;
    for (place, letter) in text.char_indices() {
        match letter {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' | ',' | ';' if depth == 0 => return &text[..place],
            ')' | ']' | '}' => depth -= 1,
            _ => {}
        }
    }
    text
}

/// As in `time.Second`, `ofMillis` or `TIMEOUT_MS`.
pub(super) fn unit_named(text: &str) -> Option<&'static str> {
    static UNITS: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
        [(r"(?i:milli|_msecs?\b|_ms\b)|Ms\b", "ms"), (r"(?i)second|_secs?\b|_s\b", "s"), (r"(?i)minute", "min")]
            .map(|(words, unit)| (pattern(words), unit))
    });
    UNITS.iter().find(|(words, _)| words.is_match(text)).map(|&(_, unit)| unit)
}

impl Program<'_> {
    /// The expression that starts at a byte of a line. A name is followed to the one line that gives it a value.
    pub(super) fn expression(&self, line: &Quote, start: usize) -> Expression {
        let direct = self.plain_expression(line, start);
        let text = first_expression(&line.text[start..]);
        let is_a_name = matches!(direct.reading, Reading::Open(_))
            && !has_arithmetic(text)
            && !NUMBER.is_match(text)
            && !text.contains(',');
        let mut definitions =
            NAME.find_iter(text).filter(|_| is_a_name).flat_map(|name| self.definitions(name.as_str()));
        let (Some((defining, start)), None) = (definitions.next(), definitions.next()) else { return direct };
        let defined = self.plain_expression(defining, start);
        Expression { reading: defined.reading, unit: defined.unit.or(direct.unit) }
    }

    /// The number that the code gives a name.
    pub(super) fn constant(&self, name: &str) -> Option<Quote> {
        let is_a_constant = name.chars().all(|letter| letter.is_ascii_uppercase() || letter == '_');
        let &(line, start) = is_a_constant.then(|| self.definitions(name))?.first()?;
        self.plain_expression(line, start).reading.value().cloned()
    }

    /// The lines that give a name a value, each with where that starts.
    fn definitions(&self, name: &str) -> Vec<(&Quote, usize)> {
        let assigned = pattern(&format!(r"^(?:[\w<>\[\].]+\s+)*{name}\s*(?::\s*[\w.]+\s*)?:?=\s*"));
        let lines = self.files.iter().flat_map(|file| &file.mentions);
        lines.filter_map(|line| Some((line, assigned.find(&line.text)?.end()))).collect()
    }

    fn plain_expression(&self, line: &Quote, start: usize) -> Expression {
        let text = first_expression(&line.text[start..]);
        // Java gives the unit as the next argument.
        let next = line.text[start + text.len()..].strip_prefix(',').filter(|rest| rest.contains("TimeUnit"));
        let unit = unit_named(text).or(next.and_then(unit_named));
        let open = Expression { reading: Reading::Open(line.clone()), unit };
        let is_cut_off = line.text[..start].ends_with('(') && line.text[start + text.len()..].trim() == ",";
        if is_cut_off || !NAME.find_iter(text).all(|name| only_passes_a_value_on(name.as_str())) {
            return open;
        }
        let variable = NAME.find_iter(text).find_map(|name| self.variables.get_key_value(name.as_str()));
        let mut numbers: Vec<_> = NUMBER.find_iter(text).collect();
        if text.contains("parseInt")
            && numbers.last().is_some_and(|last| text[..last.start()].trim_end().ends_with(','))
        {
            // That is its radix.
            numbers.pop();
        }
        // Of a pair of timeouts, the second is for the answer.
        let is_a_pair = text.trim_start().starts_with('(') && numbers.len() == 2;
        let reading = match (variable, numbers.last()) {
            (Some((name, Some(value))), _) if !has_arithmetic(text) || is_only_scaled(text, name) => {
                let unit = unit_named(name).or(unit);
                return Expression { reading: Reading::Variable { name: name.clone(), value: value.clone() }, unit };
            }
            (None, Some(number)) if !has_arithmetic(text) && (numbers.len() == 1 || is_a_pair) => {
                let value = Quote { text: number.as_str().to_owned(), ..line.clone() };
                Reading::Literal { value, line: line.clone(), start: start + number.start() }
            }
            _ => return open,
        };
        Expression { reading, unit }
    }
}

/// Whether a name in an expression is a variable's, or that of something which reads one, converts it or gives it a unit.
fn only_passes_a_value_on(name: &str) -> bool {
    const HARMLESS: &str = "int float Number parseInt parseFloat parseLong Integer Long valueOf to_i to_f Atoi strconv or \
        os environ getenv Getenv get env process fetch System Environment GetEnvironmentVariable config default \
        Duration TimeSpan time timedelta datetime httpx Timeout";
    let is_in_capitals = !name.contains(|letter: char| letter.is_lowercase());
    is_in_capitals
        || unit_named(name).is_some() && !name.contains('_')
        || HARMLESS.split(' ').any(|known| known == name)
}

/// Go's `2 * time.Second` is only a unit.
fn has_arithmetic(text: &str) -> bool {
    static UNIT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\*\s*time\.\w+|time\.\w+\s*\*|\?\?"));
    UNIT.replace_all(text, "").contains(['*', '/', '+', '-', '%', '<', '>', '?'])
}

/// Whether a variable whose name has its unit is only turned into another.
fn is_only_scaled(text: &str, name: &str) -> bool {
    static THOUSAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"[*/]\s*1_?000(?:\.0*)?\b"));
    unit_named(name).is_some() && !has_arithmetic(&THOUSAND.replace(text, ""))
}
