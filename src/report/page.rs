//! The page's sections. Every word from a model goes through [`escaped`].

use super::{
    Plot,
    chart::ACROSS,
    escaped, graph, plots,
    studies::{AtLoad, Studies, load_axis},
};
use crate::{
    Model, Rate, Rounded,
    studies::{
        fix::{Advice, Fix},
        recover::{Plan, Recovery},
        risk::Odds,
    },
    verdict::check::{Finding, Report, Threshold, Verdict},
};

pub(super) fn tag(name: &str, text: impl AsRef<str>) -> String {
    format!("<{name}>{}</{name}>", escaped(text.as_ref()))
}

pub(super) fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!("<ul>{}</ul>", items.into_iter().map(|item| tag("li", item)).collect::<String>())
}

pub(super) fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    headed(
        headings,
        rows.into_iter().map(|row| format!("<tr>{}</tr>", row.map(|cell| tag("td", cell)).concat())).collect(),
    )
}

/// `rows` are markup already.
fn headed<const N: usize>(headings: [&str; N], rows: String) -> String {
    if rows.is_empty() {
        rows
    } else {
        format!("<table><tr>{}</tr>{rows}</table>", headings.map(|heading| tag("th", heading)).concat())
    }
}

pub(super) fn section(title: &str, contents: String) -> String {
    format!("<section>{}{contents}</section>\n", tag("h2", title))
}

fn pair(left: String, right: String) -> String {
    if left.is_empty() && right.is_empty() {
        return tag("p", "This model has nothing to show here.");
    }
    let (left, right) = if left.is_empty() { (right, left) } else { (left, right) };
    format!(r#"<div class="pair"><div>{left}</div><div>{right}</div></div>"#)
}

fn left_out(command: &str) -> String {
    format!("<p>This took too long for the page. <code>tipover {command}</code> gives it.</p>")
}

fn load_at(threshold: Option<Threshold>) -> String {
    threshold
        .map_or("none".to_owned(), |at| format!("{}{}", at.load(), if at.is_lower_bound() { " or more" } else { "" }))
}

pub(super) fn html(model: &Model, report: &Report, studies: &Studies) -> String {
    let figure = |plot, caption: &str| {
        plots::draw(plot, model, report, studies)
            .map_or(String::new(), |svg| format!("<figure>{svg}{}</figure>", tag("figcaption", caption)))
    };
    let calls =
        figure(Plot::Calls, "Each call with its timeout and attempts. Any loop that sustains a failure is thick.");
    let system = if graph::is_wide(model) {
        format!(r#"<div class="wide">{calls}</div>{}"#, cause(report))
    } else {
        pair(calls, cause(report))
    };
    let hysteresis = figure(Plot::Hysteresis, how_to_read(report));
    let clients = figure(Plot::Clients, "What the clients see.");
    let server = figure(Plot::Server, "What the server sees. Its own dashboard shows only what it completes.");
    let latency = figure(Plot::Latency, "Mean latency of the requests that succeed.");
    let map = figure(Plot::Map, "The verdict with other loads, and other numbers of workers at the bottleneck.");
    let story = report
        .witness()
        .map_or(tag("p", "It was not simulated."), |witness| tag("p", witness.summary()) + &list(witness.story()));
    let title = model.name().unwrap_or("model");
    let body = [
        tag("h1", title) + &summary(report),
        section("The system", system),
        section("Load and recovery", pair(hysteresis, slider(model, report, &studies.branches))),
        section("Seeing it happen", story + &pair(clients, server)),
        section("Room to spare", pair(latency, if studies.map.is_none() { left_out("sweep") } else { map })),
        section(
            "The nearest edges",
            studies.margins.as_ref().map_or_else(
                || left_out("margins"),
                |margins| {
                    let caption =
                        "How far each number can move, alone, before the verdict changes. The dashed lines are at 20%.";
                    tag("p", margins.headline())
                        + &format!(r#"<div class="wide">{}</div>"#, figure(Plot::Margins, caption))
                },
            ),
        ),
        section(
            "What to change",
            studies.fixes.as_ref().map_or_else(|| left_out("fix"), |advice| fixes(report, advice)),
        ),
        section("If it is down now", studies.recovery.as_ref().map_or_else(|| left_out("recover"), recovery)),
        section("By chance alone", studies.odds.as_ref().map_or_else(|| left_out("risk"), odds)),
        section("Findings", findings(report)),
        section("Assumptions", assumptions(model, report)),
    ];
    document(&format!("{title}: {}", report.verdict()), &body.concat(), include_str!("page.js"))
}

pub(super) fn document(title: &str, body: &str, script: &str) -> String {
    format!(
        include_str!("page.html"),
        title = escaped(title),
        style = include_str!("page.css"),
        body = body,
        script = script
    )
}

fn how_to_read(report: &Report) -> &'static str {
    let [exit, tip] = report.exit_and_tip();
    match report.verdict() {
        Verdict::Broken => "It is not healthy at any load. The dot is you.",
        Verdict::Unknown => "These lines could not be established, so do not rely on them.",
        _ if plots::is_one_load(exit, tip) => "At each load it has one state, whatever came before. The dot is you.",
        _ => {
            "Between the exit and the tip load it can be on either line, and a trigger moves it to the lower. \
            The dot is you."
        }
    }
}

fn summary(report: &Report) -> String {
    let figures = [
        ("Load", report.load().to_string()),
        ("Recovers below", load_at(report.exit())),
        ("Falls over above", load_at(report.tip())),
        ("Bottleneck", report.bottleneck().unwrap_or("none").to_owned()),
    ];
    let figures = figures.map(|(name, value)| format!("<div>{}{}</div>", tag("dt", name), tag("dd", value)));
    let word = |holds: Option<bool>| holds.map_or("unknown", |holds| if holds { "pass" } else { "FAIL" }).to_owned();
    let required = report
        .requirements()
        .iter()
        .map(|result| [result.requirement().to_string(), word(result.holds()), result.detail().to_owned()]);
    // A single one is the bottleneck.
    let weak = report.weak_points().iter().filter(|_| report.weak_points().len() > 1);
    let weak = weak
        .map(|weak| [weak.service().to_owned(), load_at(Some(weak.exit())), weak.trigger().unwrap_or("-").to_owned()]);
    let class = if report.passes() == Some(true) { "passes" } else { "fails" };
    format!(r#"<p class="verdict {class}">{}</p>"#, escaped(report.headline()))
        + &format!("<dl>{}</dl>", figures.concat())
        + &table(["Weak point", "Recovers below", "Tipped by"], weak)
        + &table(["Requirement", "Result", "Detail"], required)
}

fn cause(report: &Report) -> String {
    match report.sustaining_loop() {
        [] if report.verdict() == Verdict::Stable => tag("p", "Nothing keeps it down at this load."),
        [] => String::new(),
        steps => tag("h3", "What keeps it down") + &list(steps.iter().map(|step| step.text())),
    }
}

fn odds(odds: &Result<Odds, String>) -> String {
    let limits = "<p>That is from a short run, and leaves out deploys, pauses and spikes. \
        <code>tipover risk</code> looks further.</p>";
    odds.as_ref().map_or_else(
        |why| tag("p", format!("Not worked out: {why}.")),
        |odds| tag("p", odds.headline()) + &list(odds.caveats()) + limits,
    )
}

/// How many of a long list are not shown, and where to see them.
fn rest(all: usize, shown: usize, place: &str) -> String {
    if all > shown { tag("p", format!("{} more {place}.", all - shown)) } else { String::new() }
}

fn findings(report: &Report) -> String {
    const SHOWN: usize = 30;
    let item = |finding: &Finding| {
        let path = tag("code", finding.path());
        let advice = tag("strong", finding.advice());
        format!("<li>{} at {path}<br>{} {advice}</li>", finding.code(), escaped(finding.message()))
    };
    match report.findings() {
        [] => tag("p", "None."),
        all => {
            format!("<ul>{}</ul>", all.iter().take(SHOWN).map(item).collect::<String>())
                + &rest(all.len(), SHOWN, "are in the output of tipover check")
        }
    }
}

fn assumptions(model: &Model, report: &Report) -> String {
    const SHOWN: usize = 300;
    let method = report.method();
    let text = model.to_ron();
    tag("p", format!("All of this is about the model below, by {method}, and is no better than its numbers."))
        + &list(report.caveats())
        + &format!("<pre>{}</pre>", text.lines().take(SHOWN).map(|line| escaped(line) + "\n").collect::<String>())
        + &rest(text.lines().count(), SHOWN, "lines are in the model's file")
}

fn slider(model: &Model, report: &Report, points: &[AtLoad]) -> String {
    let (load, unit) = load_axis(model, report);
    let Some(last) = points.last() else { return left_out("sweep") };
    if last.load == 0.0 {
        return String::new();
    }
    let reading = |point: &AtLoad| {
        let rate = |goodput: Option<f64>| {
            Rate::computed(goodput.filter(|&goodput| goodput > 1e-3 * report.load().as_per_second()).unwrap_or(0.0))
        };
        let states = match point.verdict {
            Verdict::Stable => format!("{} succeed, and it comes back from any trigger", rate(point.healthy)),
            Verdict::Vulnerable => {
                format!("{} succeed, but once it is tipped {} do", rate(point.healthy), rate(point.tipped))
            }
            Verdict::Overloaded | Verdict::Broken => format!("{} succeed", rate(point.tipped)),
            Verdict::Unknown => "it could not be judged".to_owned(),
        };
        let gap = if unit.starts_with('%') { "" } else { " " };
        let x = f64::from(ACROSS.0) + f64::from(ACROSS.1 - ACROSS.0) * point.load / last.load;
        format!(
            r#"<span hidden data-x="{x:.0}">At {}{gap}{unit} it is {}: {states}.</span>"#,
            Rounded::new(point.load),
            point.verdict
        )
    };
    let now = points.partition_point(|point| point.load < load).min(points.len() - 1);
    format!(
        r#"<div id="explore"><label>Try another load <input type="range" min="0" max="{}" value="{now}"></label><output></output>{}</div>"#,
        points.len() - 1,
        points.iter().map(reading).collect::<String>()
    )
}

fn fixes(report: &Report, advice: &Advice) -> String {
    let row = |fix: &Fix| {
        let settings = fix.settings().iter().map(ToString::to_string).chain(fix.in_source().iter().cloned());
        let settings: String = settings.map(|setting| format!("<br>{}", tag("code", setting))).collect();
        let change = tag("td", format!("{} → {}", load_at(report.exit()), load_at(fix.exit())));
        format!("<tr><td>{}{settings}</td>{change}</tr>", escaped(fix.action()))
    };
    let dead_ends = advice.dead_ends().iter().map(|end| format!("{} would not help. {}", end.name(), end.reason()));
    tag("p", advice.headline())
        + &format!(
            r#"<div class="fixes">{}</div>"#,
            headed(["Change", "Exit load, before and after"], advice.fixes().iter().map(row).collect())
        )
        + &list(dead_ends)
}

fn recovery(recovery: &Recovery) -> String {
    let steps = recovery.best().map_or(&[][..], Plan::steps).iter();
    let steps = steps.map(|step| {
        [
            step.admit().to_string(),
            if step.hold().as_secs() > 0.0 { step.hold().to_string() } else { "from then on".to_owned() },
        ]
    });
    let plan = |plan: &Plan| match (plan.confirmed(), plan.total()) {
        (Some(true), Some(total)) => [plan.description().to_owned(), format!("works in {total}")],
        (Some(false), _) => [plan.description().to_owned(), "does not work".to_owned()],
        _ => [plan.description().to_owned(), "not known".to_owned()],
    };
    tag("p", recovery.headline())
        + &if recovery.plans().is_empty() {
            String::new()
        } else {
            pair(table(["Admit", "For"], steps), table(["Action", "In simulation"], recovery.plans().iter().map(plan)))
        }
        + &list(recovery.caveats())
}
