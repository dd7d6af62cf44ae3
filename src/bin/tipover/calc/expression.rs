//! A formula in `rho`, read as it would be on paper.

use exmex::Express;

/// The parser recurses on brackets, so a formula must not be able to exhaust the stack.
const LONGEST: usize = 2000;

pub fn of_rho(formula: &str) -> Result<impl Fn(f64) -> f64 + use<>, String> {
    let refusal =
        |why: &str| format!("cannot read the formula \"{formula}\": {why}; write it like '1 + 2 * min(rho, 1)^4'");
    if formula.len() > LONGEST {
        return Err(format!("the formula is beyond the limit of {LONGEST} characters; give a table of points instead"));
    }
    let parsed = exmex::parse::<f64>(&conventional(formula)).map_err(|error| refusal(error.msg()))?;
    if let Some(name) = parsed.var_names().iter().find(|name| *name != "rho") {
        return Err(refusal(&format!("\"{name}\" is not known, and the only variable is rho")));
    }
    let variables = parsed.var_names().len();
    Ok(move |rho: f64| parsed.eval(&[rho][..variables]).unwrap_or(f64::NAN))
}

/// Rewrites what the parser would refuse or, worse, misread: it takes `-x^2` for `(-x)^2`, and has no `1e6`.
fn conventional(formula: &str) -> String {
    let formula = formula.replace("**", "^").replace('×', "*").replace('−', "-").replace('ρ', "rho");
    let mut written = String::new();
    let mut rest = formula.as_str();
    while let Some(next) = rest.chars().next() {
        let in_name = written.ends_with(char::is_alphanumeric);
        let starts_number = (next.is_ascii_digit() || next == '.') && !in_name;
        let number = |end: usize| Some((rest.get(..end)?.parse::<f64>().ok()?, end));
        let (piece, length) = match starts_number.then(|| (1..=rest.len().min(400)).rev().find_map(number)).flatten() {
            Some((number, length)) => (number.to_string(), length),
            None if next == '-' && written.trim_end().chars().last().is_none_or(|last| "(,+-*".contains(last)) => {
                ("(0-1)*".to_owned(), 1)
            }
            None => (next.to_string(), next.len_utf8()),
        };
        written += &piece;
        rest = &rest[length..];
    }
    written
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_mean_what_they_do_on_paper() -> Result<(), String> {
        let at_three = [
            ("-rho^2", -9.0),
            ("10 - -rho**2", 19.0),
            ("2^-rho", 0.125),
            ("6 / -rho", -2.0),
            ("1e3 * rho + 2.5E-1", 3000.25),
            ("1 + min(rho, 2) * max(-1, -rho)", -1.0),
            ("12 / rho / 2 - 1 - 1", 0.0),
            ("1 + rho - 2 + 4", 6.0),
            ("2 * rho / 4 * 2", 3.0),
            ("exp(-(rho - 3)^2) + log2(8)", 4.0),
            ("7", 7.0),
        ];
        for (formula, want) in at_three {
            assert_eq!(of_rho(formula)?(3.0), want, "{formula}");
        }
        Ok(())
    }

    #[test]
    fn another_variable_is_named() {
        assert!(of_rho("1 + x").is_err_and(|message| message.contains("\"x\" is not known")));
    }
}
