//! One service, with all that its metrics say about it.

use super::{
    Signal,
    combine::{Combined, combine, total},
    metrics::{Accounts, Measure, Measures, Metrics, Witness},
    rows::{self, Rates, Row},
    state::{CLEARLY_FAILING, Doubt, History, Reading, STALE_ROWS, Sign},
};

/// Data that ends within so many milliseconds of the rest is not stale, however many rows that is.
const LEAST_STALENESS: i64 = 20_000;

pub(super) struct Patient {
    pub name: String,
    pub combined: Combined,
    pub rows: Vec<Row>,
    pub reading: Reading,
    /// When its trouble began or, if it is healthy, when the last ended.
    pub since: Option<i64>,
    /// Whether it has been failing from the first of its data to the last.
    pub is_chronic: bool,
}

impl Patient {
    /// `bar` is the share of requests that succeed when it is healthy, and `end` the last time of all the data.
    pub fn new(metrics: &Metrics, name: &str, bar: f64, end: Option<i64>) -> Self {
        let accounts = &metrics.services[name];
        let combined = combine(metrics, name, bar);
        let mut rows = rows::rows(&combined.measures);
        let mut reading = History::new(&rows, bar).read(metrics.is_experiment);
        if reading.sign == Sign::Lacks(Signal::Succeeded)
            && let Some((own_rows, own_reading)) = trouble_by_its_own_account(accounts, bar)
        {
            rows = own_rows;
            reading = own_reading;
        }
        if reading.sign == Sign::Succeeds {
            let doubt = dispute(accounts, reading.now, bar).or_else(|| failing_caller(accounts, bar)).or(metrics
                .doubts
                .first()
                .cloned()
                .map(Doubt::Data));
            reading.sign = doubt.map_or(Sign::Succeeds, Sign::InDoubt);
        }
        let is_failing = reading.since.is_some() && reading.now.success().is_some_and(|success| success < bar);
        if let Some(refused) = refused_by_breakers(accounts, reading.now, bar).filter(|_| !is_failing) {
            reading.sign = Sign::InDoubt(Doubt::BreakerOpen(refused));
        }
        let step = rows::step(&rows);
        let ends_before = |end: Option<i64>, allowed: i64| {
            rows.last().zip(end).is_some_and(|(last, end)| end.saturating_sub(last.time) > allowed)
        };
        let is_stale = ends_before(end, step.saturating_mul(STALE_ROWS as i64).max(LEAST_STALENESS));
        // The rows in which its successes are missing may be those of an outage.
        let own_end = combined.measures.values().filter_map(|series| series.points.keys().next_back().copied()).max();
        if is_stale || reading.sign == Sign::Succeeds && ends_before(own_end, step.saturating_add(step / 2)) {
            reading.sign = Sign::Stale;
        }
        let since = reading.since.map(|row| rows[row].time);
        let is_chronic = reading.since == Some(0);
        Self { name: name.to_owned(), combined, rows, reading, since, is_chronic }
    }

    /// For a sentence.
    pub fn who(&self) -> &str {
        if self.name.is_empty() { "the service" } else { &self.name }
    }
}

/// A service's own metrics, or else those of the proxy beside it, as if they were its callers'.
fn own_view(accounts: &Accounts) -> Option<Measures> {
    let view = |account, all, good| {
        let mut totals = total(account);
        Some(Measures::from([(Measure::Attempts, totals.remove(&all)?), (Measure::Succeeded, totals.remove(&good)?)]))
    };
    let by_itself = accounts.get(&Witness::Itself).and_then(|account| {
        // Only a count of arrivals shows requests that hang.
        [Measure::Attempts, Measure::Answered].into_iter().find_map(|all| view(account, all, Measure::Completed))
    });
    by_itself.or_else(|| accounts.values().find_map(|account| view(account, Measure::Attempts, Measure::AnsweredWell)))
}

/// What a service says of itself cannot show that it is healthy, but it can show that it is not.
fn trouble_by_its_own_account(accounts: &Accounts, bar: f64) -> Option<(Vec<Row>, Reading)> {
    let rows = rows::rows(&own_view(accounts)?);
    let history = History::new(&rows, bar);
    let success = history.recent().success().filter(|&success| success < bar)?;
    let reading = Reading { sign: Sign::FailsByItsOwnAccount(success), ..history.read(false) };
    Some((rows, reading))
}

/// The calls a second, if they are too many for health. They reach no other counter.
fn refused_by_breakers(accounts: &Accounts, now: Rates, bar: f64) -> Option<f64> {
    let refused = total(accounts.get(&Witness::Callers)?).remove(&Measure::Refused)?;
    let refused = *refused.points.values().next_back()?;
    (now.successes() < bar * (now.asked() + refused) && refused > 0.0).then_some(refused)
}

/// One caller that has begun to fail, among busier ones that have not.
fn failing_caller(accounts: &Accounts, bar: f64) -> Option<Doubt> {
    let callers = accounts.values().filter(|account| account.len() > 1).flatten();
    callers.filter(|(caller, _)| !caller.is_empty()).find_map(|(caller, measures)| {
        let rows = rows::rows(measures);
        let reading = History::new(&rows, bar).read(false);
        let success = reading.now.success().filter(|&success| success < bar - CLEARLY_FAILING)?;
        let has_kept_its_successes = reading.now.successes() >= bar * reading.before.succeeded?;
        // Attempts that fail and are retried take nothing from the successes.
        (reading.now.requests.is_some() || !has_kept_its_successes)
            .then(|| Doubt::OneCallerFails { caller: caller.clone(), success })
    })
}

/// Failures that one family of metrics has, and that the rates which were used do not account for.
fn dispute(accounts: &Accounts, used: Rates, bar: f64) -> Option<Doubt> {
    let others = accounts.iter().filter(|(witness, _)| **witness != Witness::Itself);
    let mut views = others.map(|(_, account)| total(account)).chain(own_view(accounts));
    views.find_map(|view| {
        let seen = History::new(&rows::rows(&view), bar).recent();
        let success = seen.success().filter(|&success| success < bar)?;
        // Attempts may fail without harm, if they are retried.
        let retried = if seen.requests.is_some() { 0.0 } else { (used.sent() - used.successes()).max(0.0) };
        let is_unexplained = seen.successes() + retried < bar * seen.asked();
        let by = view.values().find_map(|series| series.family).unwrap_or("your own figures");
        is_unexplained.then_some(Doubt::Disputed { by, success })
    })
}
