//! The page's sections. Every word from a model goes through [`escaped`].

use super::{
    Plot,
    chart::ACROSS,
    escaped, plots,
    studies::{AtLoad, Studies},
};
use crate::{
    Model, Rate,
    check::{Report, Threshold, Verdict},
    fix::{Advice, Fix},
    recover::{Plan, Recovery},
};

fn tag(name: &str, text: impl AsRef<str>) -> String {
    format!("<{name}>{}</{name}>", escaped(text.as_ref()))
}

fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!("<ul>{}</ul>", items.into_iter().map(|item| tag("li", item)).collect::<String>())
}

fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: String =
        rows.into_iter().map(|row| format!("<tr>{}</tr>", row.map(|cell| tag("td", cell)).concat())).collect();
    if rows.is_empty() {
        rows
    } else {
        format!("<table><tr>{}</tr>{rows}</table>", headings.map(|heading| tag("th", heading)).concat())
    }
}

fn section(title: &str, parts: &[String]) -> String {
    format!("<section>{}{}</section>\n", tag("h2", title), parts.concat())
}

fn pair(left: String, right: String) -> String {
    format!(r#"<div class="pair"><div>{left}</div><div>{right}</div></div>"#)
}

fn left_out(command: &str) -> String {
    tag("p", format!("This took too long for the page. `tipover {command}` gives it."))
}

fn load_at(threshold: Option<Threshold>) -> String {
    threshold.map_or("none".to_owned(), |at| at.load().to_string())
}

pub(super) fn html(model: &Model, report: &Report, studies: &Studies) -> String {
    let figure = |plot, caption: &str| {
        plots::draw(plot, model, report, studies)
            .map_or(String::new(), |svg| format!("<figure>{svg}{}</figure>", tag("figcaption", caption)))
    };
    let (title, steps) = (model.name().unwrap_or("model"), report.sustaining_loop().iter().map(|step| step.text()));
    let figures = [[
        report.load().to_string(),
        load_at(report.exit()),
        load_at(report.tip()),
        report.bottleneck().unwrap_or("none").to_owned(),
    ]];
    let word = |holds: Option<bool>| holds.map_or("unknown", |holds| if holds { "pass" } else { "FAIL" }).to_owned();
    let required = report
        .requirements()
        .iter()
        .map(|result| [result.requirement().to_string(), word(result.holds()), result.detail().to_owned()]);
    let cause = if report.sustaining_loop().is_empty() {
        tag("p", "Nothing keeps it down at this load.")
    } else {
        tag("h3", "What keeps it down") + &list(steps)
    };
    let story = report
        .witness()
        .map_or(tag("p", "It was not simulated."), |witness| tag("p", witness.summary()) + &list(witness.story()));
    let findings = report.findings().iter().take(30).map(|finding| {
        format!(
            "<li>{} {} {}</li>",
            tag("code", finding.path()),
            escaped(finding.message()),
            tag("strong", finding.advice())
        )
    });
    let map = figure(Plot::Map, "The verdict with other loads, and other numbers of workers at the bottleneck.");
    let body = [
        tag("h1", title),
        format!(r#"<p class="verdict {}">{}</p>"#, if report.passes() == Some(true) { "passes" } else { "fails" }, escaped(report.headline())),
        table(["Load", "Recovers below", "Falls over above", "Bottleneck"], figures) + &table(["Requirement", "Result", "Detail"], required),
        section("The system", &[pair(figure(Plot::Calls, "Each call with its timeout and attempts. Any loop that sustains a failure is thick."), cause)]),
        section("Load and recovery", &[pair(figure(Plot::Hysteresis, "Between the exit and the tip load it can be on either line, and a trigger moves it to the lower."), slider(report, &studies.branches))]),
        section("Seeing it happen", &[story, pair(figure(Plot::Clients, "What the clients see."), figure(Plot::Server, "What the server sees. Its own dashboard shows only what it completes."))]),
        section("Room to spare", &[pair(figure(Plot::Latency, "Latency of the requests that succeed."), if map.is_empty() { left_out("sweep") } else { map })]),
        section("What to change", &[studies.fixes.as_ref().map_or_else(|| left_out("fix"), |advice| fixes(report, advice))]),
        section("If it is down now", &[studies.recovery.as_ref().map_or_else(|| left_out("recover"), recovery)]),
        section("By chance alone", &[studies.odds.as_ref().map_or_else(|| left_out("risk"), |odds| match odds {
            Ok(odds) => tag("p", odds.headline()) + &tag("p", "That is from a short run, and leaves out deploys, pauses and spikes. `tipover risk` looks further."),
            Err(why) => tag("p", format!("Not worked out: {why}.")),
        })]),
        section("Findings", &[if report.findings().is_empty() { tag("p", "None.") } else { format!("<ul>{}</ul>", findings.collect::<String>()) }]),
        section("Assumptions", &[
            tag("p", format!("All of this is about the model below, by {}, and is no better than its numbers.", report.method())),
            list(report.caveats()),
            format!("<pre>{}</pre>", model.to_ron().lines().take(300).map(|line| escaped(line) + "\n").collect::<String>()),
        ]),
    ];
    format!(
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
         {}<style>{}</style></head>\n<body><main>{}</main><script>{}</script></body></html>\n",
        tag("title", format!("{title}: {}", report.verdict())),
        include_str!("page.css"),
        body.concat(),
        include_str!("page.js")
    )
}

fn slider(report: &Report, points: &[AtLoad]) -> String {
    let Some(last) = points.last() else { return left_out("sweep") };
    let reading = |point: &AtLoad| {
        let rate = |goodput: Option<f64>| {
            Rate::computed(goodput.filter(|&goodput| goodput > 1e-3 * point.load).unwrap_or(0.0))
        };
        let states = match point.verdict {
            Verdict::Stable => format!("{} succeed, and it comes back from any trigger", rate(point.healthy)),
            Verdict::Vulnerable => {
                format!("{} succeed, but once it is tipped {} do", rate(point.healthy), rate(point.tipped))
            }
            Verdict::Overloaded | Verdict::Broken => format!("{} succeed", rate(point.tipped)),
            Verdict::Unknown => "it could not be judged".to_owned(),
        };
        let x = f64::from(ACROSS.0) + f64::from(ACROSS.1 - ACROSS.0) * point.load / last.load;
        format!(
            r#"<span hidden data-x="{x:.0}">At {} it is {}: {states}.</span>"#,
            Rate::computed(point.load),
            point.verdict
        )
    };
    let now = points.partition_point(|point| point.load < report.load().as_per_second()).min(points.len() - 1);
    format!(
        r#"<div id="explore"><label>Try another load <input type="range" min="0" max="{}" value="{now}"></label><output></output>{}</div>"#,
        points.len() - 1,
        points.iter().map(reading).collect::<String>()
    )
}

fn fixes(report: &Report, advice: &Advice) -> String {
    let row = |fix: &Fix| {
        let settings = fix.settings().iter().map(ToString::to_string).chain(fix.in_source().iter().cloned());
        [
            fix.action().to_owned(),
            format!("{} → {}", load_at(report.exit()), load_at(fix.exit())),
            settings.collect::<Vec<_>>().join(" "),
        ]
    };
    let dead_ends = advice.dead_ends().iter().map(|end| format!("{} would not help. {}", end.name(), end.reason()));
    tag("p", advice.headline())
        + &table(["Change", "Exit load, before and after", "Setting"], advice.fixes().iter().map(row))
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
        + &pair(table(["Admit", "For"], steps), table(["Action", "In simulation"], recovery.plans().iter().map(plan)))
}
