//! The answer in one sentence.

use super::{Threshold, Verdict};
use crate::{
    base::{
        error::counted,
        units::{Rate, Ratio, about},
    },
    engines::survey::Survey,
    model::{Load, Model},
};

/// What the sentence has to say.
pub(super) struct Answer<'a> {
    pub verdict: Verdict,
    pub load: Rate,
    pub exit: Option<Threshold>,
    pub tip: Option<Threshold>,
    pub first_caveat: Option<&'a str>,
}

pub(super) fn sentence(model: &Model, survey: &Survey, answer: &Answer<'_>) -> String {
    let trips = survey.worst().is_some_and(|state| state.services.iter().any(|service| service.tripped > 0.01));
    let cause =
        if trips && answer.verdict != Verdict::Unknown { " A breaker or a controller keeps tripping." } else { "" };
    verdict(model, survey, answer) + cause
}

fn verdict(model: &Model, survey: &Survey, answer: &Answer<'_>) -> String {
    let level =
        |threshold: Threshold| format!("about {}", load(model, threshold.scale().get(), threshold.rough_load()));
    let is_short = [answer.exit, answer.tip].iter().flatten().any(Threshold::is_cut_short);
    let now = load(model, 1.0, answer.load);
    let way_out = answer.exit.filter(|exit| exit.scale().get() > 0.0).map_or_else(
        || "even with nearly all new load shed".to_owned(),
        |exit| format!("until load falls below {} (shed {})", level(exit), about(1.0 - exit.scale().get())),
    );
    match (answer.verdict, answer.exit, answer.tip) {
        (Verdict::Overloaded, ..) if is_short => {
            format!("Overloaded: it is not healthy at {now}. The search for what it can carry ran short.")
        }
        (Verdict::Stable, exit, _) => {
            let room = exit.map_or(String::new(), |exit| headroom(model, survey, exit));
            let guessed = match model.guesses().len() {
                0 => String::new(),
                guesses => format!(", on {}", counted(guesses, "guessed number")),
            };
            format!("Stable{guessed}: healthy at {now}, and it comes back from its worst states.{room}")
        }
        (Verdict::Vulnerable, Some(exit), _) if exit.is_cut_short() => format!(
            "Vulnerable: healthy at {now}, but once tipped it stays down. The search for the load at which it recovers ran short."
        ),
        (Verdict::Vulnerable, ..) => format!("Vulnerable: healthy at {now}, but once tipped it stays down {way_out}."),
        (Verdict::Overloaded, _, tip) => {
            let most = tip.map_or_else(
                || "it can carry".to_owned(),
                |tip| format!("the {} it can carry", load(model, tip.scale().get(), tip.rough_load())),
            );
            match answer.exit.zip(tip).filter(|(exit, tip)| exit.scale().get() > 0.99 * tip.scale().get()) {
                Some((exit, _)) => {
                    format!("Overloaded: {now} is more than {most} (shed {}).", about(1.0 - exit.scale().get()))
                }
                None => format!("Overloaded: {now} is more than {most}, and it stays down {way_out}."),
            }
        }
        (Verdict::Broken, ..) => broken(model, survey),
        (Verdict::Unknown, ..) => unknown(answer),
    }
}

/// How far the load of a stable system may grow.
fn headroom(model: &Model, survey: &Survey, exit: Threshold) -> String {
    let level = load(model, exit.scale().get(), exit.rough_load());
    let holds = if survey.may_exit_lower { "probably holds" } else { "holds" };
    if exit.is_at_the_load() {
        format!(" But it is at the edge: that ends at about {level}.")
    } else if exit.is_cut_short() && exit.scale().get() <= 1.0 {
        String::new()
    } else if exit.is_lower_bound() {
        format!(" That {holds} up to at least {level} ({}).", room(exit))
    } else {
        format!(" That {holds} up to about {level} ({}).", room(exit))
    }
}

fn unknown(answer: &Answer<'_>) -> String {
    format!("Unknown: {}.", answer.first_caveat.unwrap_or("the analysis is incomplete"))
}

fn broken(model: &Model, survey: &Survey) -> String {
    let clients = model.parts().clients.iter().zip(&survey.idle.clients);
    let shortfalls = clients.map(|((name, client), seen)| (client.healthy.get() - seen.success, name, client, seen));
    let Some((_, name, client, seen)) = shortfalls.max_by(|a, b| a.0.total_cmp(&b.0)) else { return String::new() };
    let succeed = match seen.success {
        success if success < 1e-6 => "none".to_owned(),
        success => format!("only {}", Ratio::computed(success)),
    };
    format!("Broken: even when idle, {succeed} of the requests from {name} succeed, and it needs {}.", client.healthy)
}

/// A load in the terms that the model gives it in.
fn load(model: &Model, scale: f64, rate: Rate) -> String {
    let users = model.parts().clients.values().map(|client| match client.load {
        Load::Users { count, .. } => Some(count.as_f64()),
        _ => None,
    });
    match users.sum::<Option<f64>>().map(|users| (users * scale).floor()) {
        Some(1.0) => format!("{rate} from 1 user"),
        Some(users) if users > 1.0 => format!("{rate} from {users} users"),
        _ => rate.to_string(),
    }
}

/// How far a threshold is above the present load.
pub(super) fn room(threshold: Threshold) -> String {
    match threshold.scale().get() {
        scale if scale < 3.0 => format!("{} more load", about(scale - 1.0)),
        _ => format!("{} times this load", threshold.scale()),
    }
}
