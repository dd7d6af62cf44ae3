//! A page with what an experiment measured beside what the model predicts.

use plotters::style::Color;

use super::{
    chart::*,
    page::{document, list, section, tag},
};
use crate::live::confirm::{Confirmation, Phase, Second};

impl Confirmation {
    /// One self-contained page with plots. Needs the `report` feature.
    pub fn to_html(&self) -> String {
        let line = |counts: &mut dyn Iterator<Item = u64>| {
            Vec::from_iter((0..).zip(counts).map(|(at, count)| (f64::from(at) + 0.5, count as f64)))
        };
        let seen = |of: fn(&Second) -> u64| line(&mut self.timeline().iter().map(of));
        let before_steps = self.timeline().iter().filter(|second| second.phase() != Phase::StepDown).count();
        let predicted = line(&mut self.predicted_timeline().iter().copied().take(before_steps));
        let figure = |caption: &str, lines: Vec<(&'static str, _, Vec<(f64, f64)>)>| {
            let top = 1.08 * lines.iter().flat_map(|line| &line.2).map(|point| point.1).fold(1.0, f64::max);
            let seconds = (0..).zip(self.timeline()).filter(|second| second.1.phase() == Phase::Trigger);
            let cells = seconds
                .map(|(at, _)| ("trigger", GREY.mix(0.5), [(f64::from(at), 0.0), (f64::from(at + 1), top)]))
                .collect();
            let axes = [("time (s)".to_owned(), self.timeline().len() as f64), ("per second".to_owned(), top)];
            let svg =
                Chart { title: caption.to_owned(), axes, lines, cells, ..Chart::default() }.svg().unwrap_or_default();
            format!("<div><figure>{svg}{}</figure></div>", tag("figcaption", caption))
        };
        let plots = [
            figure(
                "The requests that succeed.",
                vec![("measured", BLUE, seen(Second::succeeded)), ("predicted", RED, predicted)],
            ),
            figure(
                "What was sent.",
                vec![("requests", BLUE, seen(Second::requests)), ("attempts", ORANGE, seen(Second::attempts))],
            ),
        ];
        let class = if self.agrees() == Some(true) { "passes" } else { "fails" };
        let body = [
            tag("h1", "The model against the service")
                + &format!(r#"<p class="verdict {class}">{}</p>"#, super::escaped(self.headline())),
            section(
                "Predicted and measured",
                super::page::table(["", "Predicted", "Measured"], self.side_by_side())
                    + &format!(r#"<div class="pair">{}</div>"#, plots.concat()),
            ),
            if self.suspects().is_empty() {
                String::new()
            } else {
                section("What is likeliest to be wrong in the model", list(self.suspects()))
            },
        ];
        document(&format!("Experiment: {}", self.observed()), &body.concat(), "")
    }
}
