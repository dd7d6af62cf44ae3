//! A collapse in a few sentences.

use crate::{
    base::units::{Factor, Rate, Seconds, about},
    engines::sim::{Engine, Limit, Requests, Served, clock::seconds},
    verdict::lab::{Testbed, Trigger},
};

/// `warm` is the system before the trigger, if there is one, and `collapsed` the same system long after.
pub(super) fn tell<'a>(
    testbed: &mut Testbed<'a>,
    warm: &Engine<'a>,
    trigger: Option<&Trigger>,
    collapsed: &Engine<'a>,
) -> Result<Vec<String>, Limit> {
    let model = testbed.model;
    let mut later = collapsed.clone();
    let watched = testbed.pace.settling.max(testbed.pace.cycle.min(20_000.0 / testbed.pace.attempts));
    testbed.advance(&mut later, &[], watched)?;
    let served: Vec<Served> = later.served().zip(collapsed.served()).map(|(now, then)| now.since(then)).collect();
    let seen = clients(&later).since(clients(collapsed));
    let trouble = |&(_, seen): &(usize, &Served)| (seen.queued(), seen.attempts() - seen.useful().min(seen.attempts()));
    let Some((service, served)) = served.iter().enumerate().max_by_key(trouble) else { return Ok(Vec::new()) };
    let name = model.service_name(service);

    let mut story = Vec::new();
    let mut when = format!("After {}", Seconds::computed(seconds(collapsed.now())));
    if let Some(trigger) = trigger {
        // The state at its end has to be simulated again, which for one figure is worth only so much.
        let mut hit = warm.clone();
        let ends = seconds(warm.now()) + trigger.lasts;
        if testbed.pace.attempts * trigger.lasts < 300_000.0 {
            testbed.advance(&mut hit, &trigger.events(seconds(warm.now())), trigger.lasts)?;
        }
        let well = Rate::computed(clients(warm).succeeded() as f64 / seconds(warm.now()));
        let waiting = hit.served().nth(service).filter(|_| hit.now() > warm.now()).map_or(0, |seen| seen.queued());
        story.push(format!("At first all is well: {well} succeed."));
        let backlog = if waiting > 1 {
            format!(" When that ends, {waiting} attempts are waiting at {name}.")
        } else {
            String::new()
        };
        story.push(format!("Then: {}.{backlog}", trigger.describe()));
        when = format!("{} after the cause is gone", Seconds::computed((seconds(collapsed.now()) - ends).max(0.0)));
    }
    let success =
        if seen.succeeded() == 0 { "none".to_owned() } else { about(seen.succeeded() as f64 / seen.ended() as f64) };
    let tries = match seen.attempts() as f64 / seen.requests().max(1) as f64 {
        _ if seen.ended() == 0 && seen.attempts() > seen.requests() => ", and the callers keep retrying".to_owned(),
        tries if tries > 1.05 => format!(", at {} attempts each", Factor::computed((tries * 10.0).round() / 10.0)),
        _ => String::new(),
    };
    let waste = match served.wasted() {
        0 => String::new(),
        wasted => format!(", {} of it for callers who have left", about(wasted as f64 / served.completed() as f64)),
    };
    let done = Rate::computed(served.completed() as f64 / watched);
    let waiting = served.queued();
    let before = collapsed.served().nth(service).map_or(0, |seen| seen.queued());
    let grows = model.service(service).queue.limit.is_none() && waiting > before;
    let growth = if grows { ", more all the time," } else { "" };
    story.push(format!(
        "{when}, {success} succeed{tries}. {name} has {waiting} waiting{growth} and completes {done}{waste}."
    ));
    Ok(story)
}

fn clients(engine: &Engine<'_>) -> Requests {
    engine.requests().sum()
}
