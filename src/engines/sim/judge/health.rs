//! What healthy means, and from when a timeline is.
//!
//! A stretch of time is healthy if every client has its share of good answers and none is left waiting, no breaker or
//! load shedder refuses over 1% of a service's attempts, and nothing piles up. A healthy client still has a bad second
//! now and then, so a row counts as trouble only where chance does not explain it.

use std::ops::Range;

use super::timeline::{self, Row, requests, served};
use crate::{Model, engines::sim::Requests};

/// The standard deviations within which a share of successes cannot be told from its bar, and a queue's rise from chance.
const CHANCE: f64 = 2.0;
/// A client with fewer requests than this has no share of successes to speak of.
const FEWEST_TELLING: u64 = 100;
/// A silence this many times the usual time between a client's answers is no chance: about one in e²⁰ is.
const STALL: f64 = 20.0;
/// Calls that retry for ever never fail. With this many retries for each that ends, they are stuck all the same.
const ENDLESS_RETRIES: u64 = 20;
/// A calm has to be this many times as long as any earlier pause in the trouble, or it may be one more.
const LONGER_THAN_A_LULL: f64 = 1.5;
/// It also takes this many rows to tell a calm after trouble of as many.
const FEWEST_ROWS: usize = 3;

/// How a timeline ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Health {
    /// From this many seconds after the trouble's cause was gone.
    HealthyAfter(f64),
    Failing,
    /// Requests succeed, but more and more are waiting for this service.
    Growing(usize),
}

/// The worst last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Bars {
    Met,
    TooCloseToCall,
    Missed,
}

/// What a model asks of a healthy system.
#[derive(Clone, Debug)]
pub(crate) struct Standard {
    pub(super) clients: Vec<Demand>,
    /// By service, whether ejection can take its last instance, and so counts as an outage.
    pub(super) can_eject_all: Vec<bool>,
    /// Whether one client can be held up for good while the others are served.
    pub(super) can_starve: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Demand {
    /// The share of its requests that must succeed.
    pub share: f64,
    pub retries_for_ever: bool,
    /// The service that it calls.
    pub calls: usize,
}

impl Demand {
    fn is_stuck_retrying(self, seen: Requests) -> bool {
        self.retries_for_ever && seen.retries() > ENDLESS_RETRIES * (seen.ended() + 1)
    }

    fn is_met(self, seen: Requests) -> bool {
        seen.excess_failures(self.share) <= 0.0 && !self.is_stuck_retrying(seen)
    }
}

impl Standard {
    pub fn of(model: &Model) -> Self {
        let clients = model.parts().clients.values().zip(&model.graph().sites).map(|(client, site)| Demand {
            share: client.healthy.get(),
            retries_for_ever: client.call.retries_for_ever(),
            calls: site.to,
        });
        Self {
            clients: clients.collect(),
            can_eject_all: model.parts().services.values().map(|service| service.can_eject_all()).collect(),
            can_starve: model.can_starve(),
        }
    }

    /// Whether a client that saw this over some time was healthy in it. Requests that were left waiting count as failed.
    pub fn serves(&self, client: usize, seen: Requests) -> bool {
        let unanswered = seen.requests().saturating_sub(seen.ended());
        let seen = Requests { failed: seen.failed() + unanswered, ..seen };
        !seen.fails_beyond_chance(self.clients[client].share)
    }

    /// The trouble's cause is gone from `calm_from` seconds on.
    pub fn health(&self, rows: &[Row], calm_from: f64) -> Health {
        let Some(first) = self.first_healthy_row(rows, calm_from) else { return Health::Failing };
        let calm = &rows[first..];
        match self.growing(calm) {
            Some(service) => Health::Growing(service),
            None => Health::HealthyAfter((calm[0].start - calm_from).max(0.0)),
        }
    }

    /// When the last trouble ended, in seconds, if there was any.
    pub fn last_trouble(&self, rows: &[Row]) -> Option<f64> {
        self.spells(rows).last().map(|spell| rows[spell.end - 1].end)
    }

    fn first_healthy_row(&self, rows: &[Row], calm_from: f64) -> Option<usize> {
        let spells = self.spells(rows);
        let after_last = spells.last().map_or(0, |spell| spell.end);
        let first_watched = rows.len() - timeline::since(rows, calm_from).len();
        let since_cause: Vec<Range<usize>> = spells
            .into_iter()
            .filter(|spell| spell.end > first_watched)
            .map(|spell| spell.start.max(first_watched)..spell.end)
            .collect();
        if !may_be_a_lull(rows, &since_cause) && self.is_healthy(&rows[after_last..], after_last > 0) {
            return Some(after_last);
        }
        // Trouble that keeps coming may still be so slight that it is a part of a normal day.
        let midway = rows.len() - timeline::later_half(&rows[first_watched..]).len();
        let untroubled =
            |from: usize| since_cause.iter().find(|spell| spell.contains(&from)).map_or(from, |spell| spell.end);
        let first = if first_watched == 0 { 0 } else { untroubled(first_watched) };
        [first, untroubled(midway)].into_iter().find(|&from| self.is_a_normal_day(rows, from, &since_cause))
    }

    /// Whether the rows from `from` on are healthy together, with trouble that comes and goes and takes no instance down.
    fn is_a_normal_day(&self, rows: &[Row], from: usize, spells: &[Range<usize>]) -> bool {
        let lengths: Vec<f64> = spells
            .iter()
            .filter(|spell| spell.start >= from)
            .map(|spell| timeline::length(&rows[spell.clone()]))
            .collect();
        let Some((last, earlier @ [_, ..])) = lengths.split_last() else { return false };
        let is_over = spells.last().is_some_and(|spell| spell.end + FEWEST_ROWS <= rows.len());
        let is_as_ever = earlier.iter().any(|length| *last <= LONGER_THAN_A_LULL * length);
        (is_over || is_as_ever) && self.is_healthy(&rows[from..], true) && !self.has_outages(&rows[from..])
    }

    /// Whether an instance stopped serving, and began again.
    pub fn has_outages(&self, rows: &[Row]) -> bool {
        let has_one = |row: &Row| {
            let mut services = row.services.iter().zip(&self.can_eject_all);
            services.any(|(seen, &can_eject_all)| seen.outages() > 0 || (can_eject_all && seen.ejections() > 0))
        };
        rows.iter().any(has_one)
    }

    /// Of the rows together, apart from growth.
    fn is_healthy(&self, rows: &[Row], follows_trouble: bool) -> bool {
        let Some(midway) = rows.get(rows.len() / 2) else { return false };
        let is_served = |client: usize| {
            let seen = requests(rows, client);
            // A few requests that have not ended may just have been sent.
            let has_waited = midway.in_flight[client] > 0 && (self.can_starve || follows_trouble);
            let is_left_waiting = seen.ended() == 0 && (seen.attempts().max(seen.requests()) >= 10 || has_waited);
            self.clients[client].is_met(seen) && !is_left_waiting
        };
        (0..self.clients.len()).all(is_served)
            && (0..self.can_eject_all.len()).all(|service| !served(rows, service).is_tripping())
    }

    /// How the clients' shares of successes in these rows stand to their bars.
    pub(super) fn bars(&self, rows: &[Row]) -> Bars {
        let of_client = |(client, demand): (usize, &Demand)| {
            let seen = requests(rows, client);
            let failing = seen.unserved() as f64 / seen.ended().max(1) as f64;
            let deviation = (seen.ended() as f64 * failing * (1.0 - failing)).sqrt();
            let doubt = if seen.ended() < FEWEST_TELLING { 0.0 } else { CHANCE * deviation };
            match seen.excess_failures(demand.share) {
                excess if excess > doubt => Bars::Missed,
                excess if excess > -doubt => Bars::TooCloseToCall,
                _ => Bars::Met,
            }
        };
        self.clients.iter().enumerate().map(of_client).max().unwrap_or(Bars::Met)
    }

    /// Whether some client gets under half of what it needs in every part of these rows, and no restart can end that:
    /// there is none, or a queue grows in spite of them.
    pub(super) fn is_steadily_down(&self, rows: &[Row]) -> bool {
        const PARTS: usize = 8;
        let Some(parts) = timeline::parts(rows, PARTS) else { return false };
        let is_far_under = |client: usize| {
            parts.iter().map(|part| requests(part, client)).all(|seen| {
                let needed = self.clients[client].share * seen.ended().max(seen.requests()).max(1) as f64;
                ((seen.ended() - seen.unserved()) as f64) < needed / 2.0
            })
        };
        (0..self.clients.len()).any(is_far_under) && (!self.has_outages(rows) || self.growing(rows).is_some())
    }

    /// The runs of rows with trouble, in order.
    fn spells(&self, rows: &[Row]) -> Vec<Range<usize>> {
        let mut is_troubled: Vec<bool> =
            rows.iter().map(|row| row.services.iter().any(|seen| seen.is_tripping())).collect();
        for (client, &demand) in self.clients.iter().enumerate() {
            mark_failures(rows, client, demand, &mut is_troubled);
            mark_stalls(rows, client, &mut is_troubled);
        }
        let mut spells: Vec<Range<usize>> = Vec::new();
        for row in (0..rows.len()).filter(|&row| is_troubled[row]) {
            match spells.last_mut() {
                Some(spell) if spell.end == row => spell.end += 1,
                _ => spells.push(row..row + 1),
            }
        }
        spells
    }

    /// The service for which more and more are waiting, in its queue or between their retries.
    fn growing(&self, rows: &[Row]) -> Option<usize> {
        let has_growing_queue =
            |&service: &usize| grows(rows, |row| row.services[service].queued(), served(rows, service).attempts());
        let has_growing_pile =
            |&client: &usize| grows(rows, |row| row.in_flight[client], requests(rows, client).requests());
        let endless = (0..self.clients.len()).filter(|&client| self.clients[client].retries_for_ever);
        let piling_up = endless.filter(has_growing_pile).map(|client| self.clients[client].calls);
        (0..self.can_eject_all.len()).filter(has_growing_queue).chain(piling_up).next()
    }
}

/// Whether the rows after the last of these spells are too few to tell, or hardly longer than an earlier pause.
fn may_be_a_lull(rows: &[Row], spells: &[Range<usize>]) -> bool {
    let Some(last) = spells.last() else { return false };
    let calm = &rows[last.end..];
    let pauses = spells.windows(2).map(|pair| timeline::length(&rows[pair[0].end..pair[1].start]));
    let is_short = calm.len() < FEWEST_ROWS || timeline::length(calm) < LONGER_THAN_A_LULL * pauses.fold(0.0, f64::max);
    is_short && spells.iter().map(Range::len).sum::<usize>() >= FEWEST_ROWS
}

/// From the end back, adds up rows for as long as they have too many failures, and marks them once that is beyond chance.
fn mark_failures(rows: &[Row], client: usize, demand: Demand, is_troubled: &mut [bool]) {
    let mut stretch = Requests::default();
    let mut end = rows.len();
    for (index, row) in rows.iter().enumerate().rev() {
        stretch = [stretch, row.clients[client]].into_iter().sum();
        let is_beyond_chance = stretch.fails_beyond_chance(demand.share) || demand.is_stuck_retrying(stretch);
        if is_beyond_chance {
            is_troubled[index..end].fill(true);
        }
        let may_be_stuck = demand.retries_for_ever && stretch.ended() == 0 && stretch.retries() > 0;
        if is_beyond_chance || (stretch.excess_failures(demand.share) <= 0.0 && !may_be_stuck) {
            stretch = Requests::default();
            end = index;
        }
    }
}

/// A frozen service fails nobody who has no timeout. It shows as a long silence while requests are waiting.
fn mark_stalls(rows: &[Row], client: usize, is_troubled: &mut [bool]) {
    let mut ended = 0;
    let mut usual_gap = f64::INFINITY;
    let mut silent_from = None;
    for (index, row) in rows.iter().enumerate() {
        let seen = row.clients[client];
        if seen.ended() > 0 {
            ended += seen.ended();
            usual_gap = row.end / ended as f64;
            silent_from = None;
        }
        if silent_from.is_some_and(|time| row.end - time > STALL * usual_gap) {
            is_troubled[index] = true;
        }
        if row.in_flight[client] > 0 {
            silent_from.get_or_insert(row.end);
        }
    }
}

/// Whether a level keeps rising: in every one of many rows, or from third to third by more than a random walk with a
/// step for each of the `arrivals` does. It goes by the lowest level in each third, which a burst does not move.
fn grows(rows: &[Row], level: impl Fn(&Row) -> u64, arrivals: u64) -> bool {
    /// By chance, so many rises in a row come once in 512.
    const MANY_RISES: usize = 9;
    let later = timeline::later_half(rows);
    if later.len() > MANY_RISES && later.windows(2).all(|pair| level(&pair[1]) > level(&pair[0])) {
        return true;
    }
    let Some(thirds) = timeline::parts(rows, 3) else { return false };
    let lowest: Vec<f64> =
        thirds.iter().filter_map(|third| third.iter().map(&level).min()).map(|low| low as f64).collect();
    // An arrival and a departure for each, over the two thirds between the first low and the last.
    let deviation = (2.0 * arrivals as f64 * 2.0 / 3.0).sqrt();
    lowest[0] < lowest[1] && lowest[1] < lowest[2] && lowest[2] - lowest[0] > CHANCE * deviation
}
