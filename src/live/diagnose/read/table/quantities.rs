//! What the figures of a column are: rates, counts, running totals or shares. What could be two of those is asked about.

use super::numbers::Unit;
use crate::{
    Error,
    base::error::quoted,
    live::diagnose::Signal,
    read::{prometheus::Points, sheet},
};

/// Fewer rows than this can rise by chance.
const FEWEST_ROWS_OF_A_COUNTER: usize = 8;
/// A healthy service's share of successes is at least this.
const HEALTHY_SHARE: f64 = 0.9;

/// A ratio of two rates that are counted at different moments can be somewhat over 1.
const LEAST_SURE_PERCENTAGE: f64 = 2.0;

/// One column's figures for one service.
pub(super) struct Figures {
    pub service: String,
    pub signal: Signal,
    pub heading: String,
    /// If the heading or the cells state one. Rates are already in the second.
    pub unit: Option<Unit>,
    pub points: Points,
}

pub(super) enum Quantity {
    Rate,
    /// How many there were in each row's time.
    Count,
    /// A share of the requests, of which this figure is all.
    Share {
        whole: f64,
    },
}

impl Figures {
    fn has_word(&self, wanted: &[&str]) -> bool {
        sheet::words(&self.heading).iter().any(|word| wanted.contains(&word.as_str()))
    }

    fn highest(&self) -> f64 {
        self.points.values().copied().fold(0.0, f64::max)
    }

    /// The median of the first quarter.
    fn at_first(&self) -> f64 {
        let mut first: Vec<f64> = self.points.values().copied().take(self.points.len().div_ceil(4)).collect();
        first.sort_by(f64::total_cmp);
        first.get(first.len() / 2).copied().unwrap_or(0.0)
    }

    fn changes(&self) -> impl Iterator<Item = f64> {
        self.points.values().zip(self.points.values().skip(1)).map(|(was, is)| is - was)
    }

    /// Whether these have a figure in most rows and then none, while others of their service go on.
    pub fn are_failures_that_stop_early(&self, all: &[Self]) -> bool {
        let (Some(first), Some(last)) = (self.points.keys().next(), self.points.keys().next_back()) else {
            return false;
        };
        let goes_on = |other: &Self| {
            let is_dense = 2 * self.points.len() > other.points.range(first..=last).count();
            other.service == self.service && is_dense && self.points.len() > 2 && other.points.range(last..).count() > 2
        };
        self.signal == Signal::Failed && all.iter().any(goes_on)
    }

    /// `all` are the table's columns.
    pub fn quantity(&self, all: &[Self]) -> Result<Quantity, Error> {
        let is_an_outcome = matches!(self.signal, Signal::Succeeded | Signal::Failed);
        let ask = |question: &str| Err(Error::syntax(format!("{} {question}", quoted(&self.heading))));
        let whole = if self.highest() <= 1.0 { 1.0 } else { 100.0 };
        let is_a_share = self.has_word(&["ratio", "share", "fraction", "availability"]);
        let has_other_periods =
            all.iter().any(|other| matches!(other.unit, Some(Unit::Per(seconds)) if seconds != 1.0));
        match self.unit {
            Some(Unit::Per(_)) => Ok(Quantity::Rate),
            _ if !is_an_outcome && (self.unit.is_some() || is_a_share) => {
                ask("is a share, and a rate a second is needed")
            }
            Some(Unit::Percent) => Ok(Quantity::Share { whole: 100.0 }),
            None if is_a_share && whole > 1.0 && self.highest() < LEAST_SURE_PERCENTAGE => {
                ask("could be a fraction or a percentage; write it with %, or with no figure over 1")
            }
            None if is_a_share => Ok(Quantity::Share { whole }),
            None if is_an_outcome && self.has_word(&["rate"]) && !self.heading.contains("rate(") => {
                match (self.could_be_a_rate(all), self.could_be_a_share(whole)) {
                    (true, false) => Ok(Quantity::Rate),
                    (false, true) => Ok(Quantity::Share { whole }),
                    _ => ask("could be a share or a rate; end its heading with (%), (ratio) or /s"),
                }
            }
            None if has_other_periods => {
                ask("has no unit, and other columns are not by the second; end it with /s or /min")
            }
            None if self.has_word(&["count", "sum"]) && !self.has_word(&["rate", "irate"]) => Ok(Quantity::Count),
            None => Ok(Quantity::Rate),
        }
    }

    /// No share is over 100, and successes start level with the requests.
    fn could_be_a_rate(&self, all: &[Self]) -> bool {
        let is_level_with = |other: &Self| {
            let is_asked = matches!(other.signal, Signal::Requests | Signal::Attempts) && other.service == self.service;
            is_asked && (self.at_first() - other.at_first()).abs() <= (1.0 - HEALTHY_SHARE) * other.at_first()
        };
        self.highest() > 100.0 || self.signal == Signal::Succeeded && all.iter().any(is_level_with)
    }

    fn could_be_a_share(&self, whole: f64) -> bool {
        self.signal == Signal::Succeeded && self.highest() <= whole && self.at_first() >= HEALTHY_SHARE * whole
    }
}

/// Rates go up and down. Counters only rise, but for a restart, and some do so in nearly every row.
pub(super) fn are_counters(all: &[Figures]) -> bool {
    let never_falls = |figures: &Figures| {
        let values = || figures.points.values().zip(figures.points.values().skip(1));
        // After a restart it starts again from zero, or loses one instance's part.
        let restarts = values().filter(|&(was, is)| *is < 0.5 * was).count();
        let other_falls = figures.changes().filter(|&change| change < 0.0).count() - restarts;
        let rows = figures.points.len();
        rows >= FEWEST_ROWS_OF_A_COUNTER && restarts <= 1 + rows / 10 && other_falls <= 1 + rows / 20
    };
    let climbs =
        |figures: &Figures| figures.changes().filter(|&change| change > 0.0).count() * 10 >= figures.points.len() * 8;
    let are_named_so = all.iter().all(|figures| figures.heading.to_lowercase().ends_with("_total"));
    let have_no_units = all.iter().all(|figures| figures.unit.is_none());
    have_no_units && (are_named_so || all.iter().all(never_falls) && all.iter().any(climbs))
}
