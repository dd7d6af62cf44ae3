//! Raw counters as rates at common times. Each target is scraped at its own moments, so their samples cannot be added.

use std::collections::BTreeMap;

use super::families;
use crate::{
    live::diagnose::{
        Diagnose, Signal,
        metrics::{Metrics, usual_step},
    },
    read::prometheus::{Labels, Points},
};

/// However the times are spread, there are no more rows than this.
const MOST_STEPS: i64 = 20_000;
/// A series that appears with more than so many steps' worth of the busiest one was counting before it was scraped.
const MOST_AT_BIRTH: f64 = 10.0;

#[derive(Default)]
pub(super) struct Counters {
    /// Those of the known families.
    pub known: BTreeMap<Labels, Points>,
    /// Those that the user named, each with its service.
    pub named: Vec<(String, Signal, Points)>,
}

impl Counters {
    pub fn add_to(self, metrics: &mut Metrics, options: &Diagnose) {
        let all: Vec<&Points> = self.known.values().chain(self.named.iter().map(|(.., points)| points)).collect();
        let Some(grid) = Grid::new(&all) else { return };
        metrics.scrape_interval = Some(grid.step);
        for (service, signal, counter) in &self.named {
            metrics.add(service, *signal, &grid.rates(counter));
        }
        let rates: Vec<(Labels, Points)> =
            self.known.into_iter().map(|(labels, counter)| (labels, grid.rates(&counter))).collect();
        families::gather(metrics, &rates, options);
    }
}

/// Evenly spaced times, in milliseconds.
struct Grid {
    start: i64,
    end: i64,
    step: i64,
    /// What the busiest counter rises by in a step.
    most_rise: f64,
}

impl Grid {
    fn new(counters: &[&Points]) -> Option<Self> {
        let start = counters.iter().filter_map(|counter| counter.keys().next()).min()?;
        let end = counters.iter().filter_map(|counter| counter.keys().last()).max()?;
        let mut steps: Vec<i64> = counters.iter().filter_map(|counter| usual_step(counter.keys().copied())).collect();
        steps.sort_unstable();
        // A range query repeats each sample until the next scrape. The busiest counter changes with every scrape.
        let rise = |counter: &Points| counter.values().last().unwrap_or(&0.0) - counter.values().next().unwrap_or(&0.0);
        let busiest = counters.iter().max_by(|one, other| rise(one).total_cmp(&rise(other)))?;
        let between_changes = usual_step(changes(busiest).map(|(time, _)| time)).unwrap_or(0);
        let step = (*steps.get(steps.len() / 2)?).max(between_changes).max(end.saturating_sub(*start) / MOST_STEPS);
        let most_rise = rise(busiest) / busiest.len() as f64;
        Some(Self { start: *start, end: *end, step: step.max(1), most_rise })
    }

    /// The rise a second in each step, at the step's end.
    fn rates(&self, counter: &Points) -> Points {
        let mut totals = without_restarts(counter);
        // A counter appears with the first thing that it counts, such as the first failure.
        if let Some((&first, &total)) = totals.first_key_value()
            && let Some(birth) = first.checked_sub(self.step).filter(|&birth| birth >= self.start)
            && total <= MOST_AT_BIRTH * self.most_rise
        {
            totals.insert(birth, 0.0);
        }
        let (Some(&first), Some(&last)) = (totals.keys().next(), totals.keys().last()) else { return Points::new() };
        let own_step = usual_step(totals.keys().copied()).unwrap_or(0).max(self.step);
        let mut rates = Points::new();
        let mut to = self.end;
        while to.saturating_sub(self.step / 2) >= self.start && to > first {
            // After its last sample, a series goes on as it was until its next scrape would be due.
            let known_to = to.min(last);
            let known_from = known_to.saturating_sub(self.step).max(first);
            if to.saturating_sub(last) < own_step && known_from < known_to {
                let rise = total_at(&totals, known_to) - total_at(&totals, known_from);
                rates.insert(to, rise * 1e3 / known_to.abs_diff(known_from) as f64);
            }
            to = to.saturating_sub(self.step);
        }
        rates
    }
}

/// The samples that differ from the one before.
fn changes(counter: &Points) -> impl Iterator<Item = (i64, f64)> {
    let pairs = counter.values().zip(counter.iter().skip(1));
    pairs.filter(|(was, (_, is))| was != is).map(|(_, (&time, &value))| (time, value))
}

/// A counter that fell has started again from zero.
fn without_restarts(counter: &Points) -> Points {
    let mut lost = 0.0;
    let mut previous = 0.0;
    let total = |(&time, &value): (&i64, &f64)| {
        if value < previous {
            lost += previous;
        }
        previous = value;
        (time, value + lost)
    };
    counter.iter().map(total).collect()
}

/// On the line between the samples on either side.
fn total_at(totals: &Points, time: i64) -> f64 {
    match (totals.range(..=time).next_back(), totals.range(time..).next()) {
        (Some((&from, was)), Some((&to, is))) if from < to => {
            was + (is - was) * time.abs_diff(from) as f64 / to.abs_diff(from) as f64
        }
        (before, after) => before.or(after).map_or(0.0, |(_, &total)| total),
    }
}
