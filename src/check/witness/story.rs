//! A collapse in a few sentences, read off its timeline.

use crate::{
    check::headline::about,
    model::{Model, Scenario},
    sim::{Period, Requests, Run, Served},
    units::{Factor, Rate, Seconds},
};

/// `trigger` is what the scenario's events do, in words, if it has any.
pub(super) fn tell(model: &Model, scenario: &Scenario, trigger: Option<&str>, run: &Run) -> Vec<String> {
    let rows = &run.timeline()[..run.timeline().partition_point(|row| row.start() < scenario.run)];
    let from = |time: Seconds| rows.partition_point(|row| row.start() < time);
    let (start, end) =
        scenario.events.first().zip(scenario.events.last()).map(|(first, last)| (first.at(), last.until())).unzip();
    let (start, end) = (start.unwrap_or_default(), end.unwrap_or_default());
    let (before, late) = (&rows[..from(start)], &rows[(from(end) + rows.len()) / 2..]);
    let Some(last) = late.last() else { return Vec::new() };
    let served = |service: usize| late.iter().map(|row| row.services()[service]).sum::<Served>();
    let trouble =
        |&service: &usize| (last.services()[service].queued(), served(service).attempts() - served(service).useful());
    let service = (0..last.services().len()).max_by_key(trouble).unwrap_or(0);
    let name = model.service_name(service);

    let mut story = Vec::new();
    if let Some(trigger) = trigger {
        story.push(format!("Until {start} all is well: {} succeed.", rate(before, clients(before).succeeded())));
        let waiting = rows[from(end).max(1) - 1].services()[service].queued();
        story.push(format!("Then: {trigger}. When that ends, {waiting} attempts are waiting at {name}."));
    }
    let fails = |row: &&Period| {
        row.clients()
            .iter()
            .zip(model.parts().clients.values())
            .any(|(seen, client)| seen.excess_failures(client.healthy.get()) > 0.0)
    };
    let last_well = rows.iter().rposition(|row| !fails(&row) && row.requests().ended() > 0);
    if let Some(first_bad) =
        last_well.and_then(|well| rows[well..].iter().find(fails)).filter(|row| row.start() < late[0].start())
    {
        story.push(format!("From {} too many requests fail.", first_bad.start()));
    }

    let (seen, served) = (clients(late), served(service));
    let when = match trigger {
        Some(_) => format!("{} after the cause is gone", Seconds::computed(scenario.run.as_secs() - end.as_secs())),
        None => format!("After {} with no trigger at all", scenario.run),
    };
    let success =
        if seen.succeeded() == 0 { "none".to_owned() } else { about(seen.succeeded() as f64 / seen.ended() as f64) };
    let tries = Factor::computed(seen.attempts() as f64 / seen.requests().max(1) as f64);
    let waste = match served.wasted() {
        0 => String::new(),
        wasted => format!(", {} of it for callers who have left", about(wasted as f64 / served.completed() as f64)),
    };
    let (done, waiting) = (rate(late, served.completed()), last.services()[service].queued());
    story.push(format!(
        "{when}, {success} succeed, at {tries} attempts each. {name} has {waiting} waiting and completes {done}{waste}."
    ));
    story
}

fn clients(rows: &[Period]) -> Requests {
    rows.iter().map(Period::requests).sum()
}

fn rate(rows: &[Period], count: u64) -> Rate {
    Rate::computed(count as f64 / rows.iter().map(|row| row.length().as_secs()).sum::<f64>().max(1e-9))
}
