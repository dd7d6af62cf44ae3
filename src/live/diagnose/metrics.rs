//! The rates that were read, by service and by who counted them.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;

use super::Signal;
use crate::read::prometheus::Points;

/// A later time than this many milliseconds is a Unix time, and an earlier one counts from the start of the data.
pub(super) const EARLIEST_DATE: i64 = 100_000_000_000;
/// In milliseconds, where one point is all that there is.
pub(super) const USUAL_STEP: i64 = 60_000;

/// A [`Signal`], or one of the further rates that some families have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Measure {
    Requests,
    Attempts,
    Retries,
    Succeeded,
    Failed,
    Completed,
    /// Every answer, good or bad.
    Answered,
    /// Good answers as the proxy beside the service sees them, whether or not the caller still waited.
    AnsweredWell,
    /// Answers with an error of the service's own, which is not a refusal.
    Erred,
    /// Calls that a caller's circuit breaker did not let through.
    Refused,
    /// Those of `Succeeded` that may be refusals, since 429 is counted with every other 4xx.
    Unclear,
}

impl From<Signal> for Measure {
    fn from(signal: Signal) -> Self {
        match signal {
            Signal::Requests => Self::Requests,
            Signal::Attempts => Self::Attempts,
            Signal::Succeeded => Self::Succeeded,
            Signal::Completed => Self::Completed,
            Signal::Retries => Self::Retries,
            Signal::Failed => Self::Failed,
        }
    }
}

/// One rate over time.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Series {
    pub points: Points,
    /// PromQL that gives it as one series with no labels.
    pub query: Option<String>,
    /// The same for all callers together, if this is only one caller's part.
    pub query_of_all: Option<String>,
    pub family: Option<&'static str>,
}

pub(super) type Measures = BTreeMap<Measure, Series>;

/// Who counted. Where two have the same rate, the first in this order is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Witness {
    /// A column, a file or a query that is named for its rate.
    User,
    /// Each kind of proxy sees all the traffic, so two kinds are never added.
    Proxy(Proxy),
    /// The callers' libraries. Each caller is counted once, and all are added.
    Callers,
    /// The service's own library, which takes work for a caller who has left as a success.
    Itself,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Proxy {
    Istio,
    Envoy,
    Haproxy,
    Linkerd,
    IngressNginx,
}

/// What one witness counted of one service, by caller. A caller that is not known has an empty name.
pub(super) type Account = BTreeMap<String, Measures>;

pub(super) type Accounts = BTreeMap<Witness, Account>;

/// How rates are given, which is how one that is missing has to be added.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Source {
    #[default]
    Table,
    SavedAnswers,
    Scrapes,
    Live,
}

#[derive(Default)]
pub(super) struct Metrics {
    /// One whose name is not known has an empty one.
    pub services: BTreeMap<String, Accounts>,
    /// Successes or failures as a share of the requests, by service.
    pub shares: BTreeMap<(String, Measure), Points>,
    /// Each caller with a service that it calls.
    pub calls: BTreeSet<(String, String)>,
    pub source: Source,
    /// The times that a file has as text.
    pub labels: BTreeMap<i64, String>,
    /// The time up to which data was asked for.
    pub end: Option<i64>,
    /// The milliseconds between scrapes, where counters show them.
    pub scrape_interval: Option<i64>,
    /// Whether it is a load test's, so that nothing but its own load was wrong.
    pub is_experiment: bool,
    /// The columns or the metrics from which nothing was read.
    pub unread: IndexSet<String>,
    /// Why the data may mislead.
    pub warnings: IndexSet<String>,
    /// Why it cannot show that all is well.
    pub doubts: IndexSet<String>,
}

impl Metrics {
    pub fn measures(&mut self, service: &str, witness: Witness, caller: &str) -> &mut Measures {
        let accounts = self.services.entry(service.to_owned()).or_default();
        accounts.entry(witness).or_default().entry(caller.to_owned()).or_default()
    }

    /// Adds a rate that the user named. Several of one service add up, as those of its instances do.
    pub fn add(&mut self, service: &str, signal: Signal, points: &Points) -> &mut Series {
        let series = self.measures(service, Witness::User, "").entry(signal.into()).or_default();
        add_to(&mut series.points, points, 1.0);
        series
    }

    /// Adds figures of which `whole` is all of the requests. Kinds of failure add up, and of two shares of successes the
    /// lower counts.
    pub fn add_shares(&mut self, service: String, signal: Signal, figures: &Points, whole: f64) {
        let shares = self.shares.entry((service, signal.into())).or_default();
        for (&time, figure) in figures {
            let share = figure / whole;
            let joined = |known: &f64| if signal == Signal::Failed { known + share } else { known.min(share) };
            shares.insert(time, shares.get(&time).map_or(share, joined));
        }
    }

    /// Turns each share into a rate. `false` if there are no requests for one to be a share of.
    pub fn apply_shares(&mut self) -> bool {
        for ((service, measure), shares) in std::mem::take(&mut self.shares) {
            let measures = self.measures(&service, Witness::User, "");
            let Some(asked) = measures.get(&Measure::Requests).or(measures.get(&Measure::Attempts)) else {
                return false;
            };
            let step = usual_step(asked.points.keys().copied()).unwrap_or(USUAL_STEP);
            let rate = |(&time, share): (&i64, &f64)| Some((time, share * near(&asked.points, time, step)?));
            let points: Points = shares.iter().filter_map(rate).collect();
            // Where a rate is given too, the gloomier counts.
            let gloomier = if measure == Measure::Failed { f64::max } else { f64::min };
            let known = &mut measures.entry(measure).or_default().points;
            for (time, rate) in points {
                known.entry(time).and_modify(|known| *known = gloomier(*known, rate)).or_insert(rate);
            }
        }
        true
    }

    /// As the file has it, or else by RFC 3339.
    pub fn label(&self, time: i64) -> String {
        let date = jiff::Timestamp::from_second(time / 1000).ok().filter(|_| time > EARLIEST_DATE);
        match (self.labels.get(&time), date) {
            (Some(text), _) => text.clone(),
            (None, Some(date)) => date.to_string(),
            (None, None) => format!("{} s", time as f64 / 1e3),
        }
    }

    /// The time at which the data ends.
    pub fn last_time(&self) -> Option<i64> {
        let measures = self.services.values().flat_map(Accounts::values).flat_map(Account::values);
        self.end.or(measures.flat_map(Measures::values).filter_map(|series| series.points.keys().last().copied()).max())
    }
}

pub(super) fn add_to(sum: &mut Points, points: &Points, factor: f64) {
    for (&time, rate) in points {
        *sum.entry(time).or_default() += factor * rate;
    }
}

/// The value within half a step of a time. Two queries, or two exporters, seldom have the same times.
pub(super) fn near(points: &Points, time: i64, step: i64) -> Option<f64> {
    let around = points.range(time.saturating_sub(step / 2)..=time.saturating_add(step / 2));
    around.min_by_key(|(at, _)| at.abs_diff(time)).map(|(_, &value)| value)
}

/// The median of the gaps between rising times.
pub(super) fn usual_step(times: impl Iterator<Item = i64>) -> Option<i64> {
    let times: Vec<i64> = times.collect();
    let mut steps: Vec<i64> = times.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).collect();
    steps.sort_unstable();
    steps.get(steps.len() / 2).copied()
}
