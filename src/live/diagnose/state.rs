//! The state of one service at the end of its data.

use super::{
    Signal,
    rows::{self, Rates, Row, mean},
};

words! {
    /// What is going on.
    State {
        /// Requests succeed.
        Healthy = "healthy",
        /// First attempts alone are more than it completes, and it completes as much as it used to.
        Overloaded = "overloaded",
        /// It completes less than it used to, or keeps up and fails.
        Impaired = "impaired",
        /// It completes enough for all first attempts, and the extra work keeps it down.
        Metastable = "metastable",
        /// The data cannot tell. Never treat this as healthy.
        Unknown = "unknown",
    }
}

/// The requests that tell whether it is healthy now, which are looked for in so many seconds at most.
const FEWEST_REQUESTS: f64 = 100.0;
const RECENT_SECONDS: f64 = 300.0;
/// The attempts that make a figure good to about 4%, and the requests that do so for an earlier level.
const FEWEST_ATTEMPTS: f64 = 600.0;
const FEWEST_FOR_A_LEVEL: f64 = 500.0;
/// A spell in the past, or one caller of several, is failing if its share of successes is this far under the bar.
pub(super) const CLEARLY_FAILING: f64 = 0.2;
/// A rate that ends so many rows before the rest is not known now.
pub(super) const STALE_ROWS: usize = 3;
/// It is slower if it completes less than this share of what it used to. Noise stays well above it.
const SLOWER: f64 = 0.85;
/// Two rates that should be equal may differ by this factor, since they are counted at different moments.
const COUNTING_SLACK: f64 = 1.15;
/// A rate that was this many times as high as it is now, or as low, has had a spell that is over.
const SPELL: f64 = 1.3;

/// Why it is in its state.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Sign {
    Succeeds,
    TooManyRequests,
    Slower,
    KeepsUpAndFails,
    ExtraWork,
    /// It completes next to nothing: it is down, or drops each attempt when its caller leaves.
    CompletesNothing,
    /// It completes more than it is sent.
    Draining,
    Lacks(Signal),
    /// No caller's view of it was found, and by its own account only this share succeeds.
    FailsByItsOwnAccount(f64),
    NoEarlierTime,
    NoRequests,
    /// Its data ends well before the rest.
    Stale,
    /// It would be healthy, but for this.
    InDoubt(Doubt),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Doubt {
    /// More succeed than are asked, so the two are not of one kind.
    TooManySuccesses,
    /// It has come to complete far less than is said to succeed, as when requests hang and none fails.
    CompletesTooLittle,
    /// Its callers' circuit breakers refuse so many calls a second.
    BreakerOpen(f64),
    /// This share of the answers may be refusals.
    MayBeRefusals(f64),
    /// Another family of metrics has only this share succeed.
    Disputed { by: &'static str, success: f64 },
    /// Only this share of one caller's requests succeed.
    OneCallerFails { caller: String, success: f64 },
    /// The data as a whole is in doubt, for this reason.
    Data(String),
}

/// Something that went wrong at the start of the trouble, and has been seen to end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum PastCause {
    /// First attempts went up to this rate.
    Spike(f64),
    /// Completions went down to this rate.
    SlowSpell(f64),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Reading {
    pub sign: Sign,
    pub now: Rates,
    /// On average before the trouble or, if it is healthy, at the start of the data.
    pub before: Rates,
    /// The most that it completed while healthy.
    pub used_to: Option<f64>,
    /// The first row of the trouble or, if it is healthy, of the time since the last.
    pub since: Option<usize>,
    pub past_cause: Option<PastCause>,
    /// The attempts that it has been sent in the trouble and has not completed. A queue with a limit holds fewer.
    pub backlog: f64,
    /// If it is healthy, the earlier spells in which it was not.
    pub spells: usize,
}

impl Sign {
    pub fn state(&self) -> State {
        match self {
            Self::Succeeds => State::Healthy,
            Self::TooManyRequests => State::Overloaded,
            Self::Slower | Self::KeepsUpAndFails => State::Impaired,
            Self::ExtraWork => State::Metastable,
            _ => State::Unknown,
        }
    }
}

impl Reading {
    fn new(sign: Sign, now: Rates) -> Self {
        let before = Rates::default();
        Self { sign, now, before, used_to: None, since: None, past_cause: None, backlog: 0.0, spells: 0 }
    }

    pub fn is_slower(&self) -> bool {
        self.now.completed.zip(self.used_to).is_some_and(|(completed, used_to)| completed < SLOWER * used_to)
    }

    /// What it completes is all that it can only while it is sent more.
    pub fn capacity(&self) -> Option<f64> {
        let is_saturated = matches!(
            self.sign,
            Sign::TooManyRequests | Sign::Slower | Sign::ExtraWork | Sign::Draining | Sign::NoEarlierTime
        );
        self.now.completed.filter(|_| is_saturated)
    }

    pub fn exit(&self) -> Option<f64> {
        Some(self.capacity()? / self.now.amplification()?.max(1.0)).filter(|_| self.sign != Sign::Draining)
    }
}

/// One service's rows, with what is needed to judge them.
pub(super) struct History<'a> {
    rows: &'a [Row],
    /// The seconds between rows.
    step: f64,
    /// The share of requests that succeed when it is healthy.
    bar: f64,
}

impl<'a> History<'a> {
    pub fn new(rows: &'a [Row], bar: f64) -> Self {
        Self { rows, step: rows::step(rows) as f64 / 1e3, bar }
    }

    /// Over the last rows that have enough requests to tell whether it is healthy.
    pub fn recent(&self) -> Rates {
        let most = ((RECENT_SECONDS / self.step) as usize).max(2);
        let known_rate =
            |rates: Rates| rates.requests.or(rates.attempts).or(rates.completed).unwrap_or(rates.successes());
        let length = self.rows_with(self.rows, FEWEST_REQUESTS, known_rate).min(most);
        mean(&self.rows[self.rows.len() - length..])
    }

    /// If `is_experiment`, nothing but the load was wrong.
    pub fn read(&self, is_experiment: bool) -> Reading {
        let recent = self.recent();
        if self.rows.is_empty() {
            return Reading::new(Sign::NoRequests, recent);
        } else if recent.succeeded.is_none() {
            return Reading::new(Sign::Lacks(Signal::Succeeded), recent);
        } else if recent.requests.is_none() && recent.attempts.is_none() {
            return Reading::new(Sign::Lacks(Signal::Requests), recent);
        }
        match recent.success() {
            None => self.silence(recent),
            Some(success) if success >= self.bar => self.health(recent),
            Some(success) => self.trouble(success, is_experiment),
        }
    }

    /// How many of the last rows have so many of something between them. Two at the least.
    fn rows_with(&self, rows: &[Row], count: f64, rate: fn(Rates) -> f64) -> usize {
        let mut sum = 0.0;
        let has_enough = |row: &Row| {
            sum += rate(row.rates) * self.step;
            sum >= count
        };
        rows.iter().rev().position(has_enough).map_or(rows.len(), |place| place + 1).max(2).min(rows.len())
    }

    /// The means of stretches that have about so many requests each.
    fn levels(&self, rows: &[Row], requests: f64) -> Vec<Rates> {
        let length = (requests / mean(rows).asked() / self.step).ceil() as usize;
        rows.chunks_exact(length.clamp(1, rows.len().max(1))).map(mean).collect()
    }

    /// Silence is trouble at a service that always had requests, and not at one that has them now and then.
    fn silence(&self, recent: Rates) -> Reading {
        let is_busy = |row: &Row| row.rates.asked() > 0.0;
        let (earlier, silent) = self.rows.split_at(self.rows.iter().rposition(is_busy).map_or(0, |last| last + 1));
        let was_steady = earlier.iter().filter(|row| is_busy(row)).count() * 10 >= earlier.len() * 9;
        let missed = mean(earlier).asked() * self.step * silent.len() as f64;
        let since = (was_steady && missed >= FEWEST_REQUESTS).then_some(earlier.len());
        Reading { since, ..Reading::new(Sign::NoRequests, recent) }
    }

    fn health(&self, recent: Rates) -> Reading {
        let low_bar = self.bar - CLEARLY_FAILING;
        let fails = |level: &Rates| level.successes() < low_bar * level.asked();
        let failures: Vec<bool> = self.levels(self.rows, FEWEST_REQUESTS).iter().map(fails).collect();
        let unclear = recent.unclear.unwrap_or(0.0);
        let at_first = mean(&self.rows[..self.rows.len().div_ceil(4)]);
        let completed_share = |rates: Rates| rates.completed.map(|completed| completed / rates.successes());
        let has_stopped_completing =
            completed_share(recent).zip(completed_share(at_first)).is_some_and(|(is, was)| is < 0.5 * was.min(1.0));
        let sign = if has_stopped_completing {
            Sign::InDoubt(Doubt::CompletesTooLittle)
        } else if mean(self.rows).success().is_some_and(|success| success > COUNTING_SLACK) {
            Sign::InDoubt(Doubt::TooManySuccesses)
        } else if recent.successes() - unclear < self.bar * recent.asked() {
            Sign::InDoubt(Doubt::MayBeRefusals(unclear / recent.asked()))
        } else {
            Sign::Succeeds
        };
        Reading {
            before: at_first,
            since: Some(self.start_of_run(|rates| rates.successes() - low_bar * rates.asked())).filter(|&row| row > 0),
            spells: failures.chunk_by(bool::eq).filter(|run| run[0]).count(),
            ..Reading::new(sign, recent)
        }
    }

    fn trouble(&self, success: f64, is_experiment: bool) -> Reading {
        let halfway = f64::midpoint(success, 1.0).min(self.bar);
        let start = self.start_of_run(|rates| halfway * rates.asked() - rates.successes());
        let (earlier, run) = self.rows.split_at(start);
        let run = without_an_unfinished_row(run);
        let mut healthy = self.levels(earlier, FEWEST_FOR_A_LEVEL);
        healthy.retain(|level| level.success().is_some_and(|success| success >= self.bar));
        // A service that has crashed is no longer scraped.
        let now = self.steady_end(run).as_far_as_known_in(mean(&run[run.len().saturating_sub(STALE_ROWS)..]));
        let unfinished =
            |row: &Row| row.rates.completed.map_or(0.0, |completed| (row.rates.sent() - completed) * self.step);
        let mut reading = Reading {
            before: Rates::mean(healthy.iter().copied()),
            used_to: healthy.iter().map(|level| level.successes()).reduce(f64::max),
            since: Some(start),
            past_cause: self.past_cause(start, start + run.len(), now),
            backlog: run.iter().fold(0.0, |backlog, row| f64::max(backlog + unfinished(row), 0.0)),
            ..Reading::new(Sign::NoRequests, now)
        };
        // The last rows before the trouble already have the spike in them.
        let at_first = mean(&earlier[..earlier.len().div_ceil(2)]);
        let is_load_as_at_first =
            at_first.success().is_some_and(|success| success >= self.bar) && now.asked() <= 1.2 * at_first.asked();
        let has_spiked = matches!(reading.past_cause, Some(PastCause::Spike(_)));
        reading.sign = sign(&reading, is_experiment && has_spiked && is_load_as_at_first);
        reading
    }

    /// Where the last stretch of rows with a positive `gain` starts. A few rows of the other kind do not end it.
    fn start_of_run(&self, gain: impl Fn(Rates) -> f64) -> usize {
        let mut start = self.rows.len() - 1;
        let mut sum = 0.0;
        let mut best_sum = 0.0;
        let mut contrary_requests = 0.0;
        for (place, row) in self.rows.iter().enumerate().rev() {
            sum += gain(row.rates);
            if sum >= best_sum {
                best_sum = sum;
                start = place;
            }
            contrary_requests =
                if gain(row.rates) < 0.0 { contrary_requests + row.rates.asked() * self.step } else { 0.0 };
            if contrary_requests > 3.0 * FEWEST_REQUESTS {
                break;
            }
        }
        start
    }

    /// The mean back from the end for as long as nothing changes, since a spike or a slow spell may be over.
    fn steady_end(&self, run: &[Row]) -> Rates {
        let mut from = (run.len() - self.rows_with(run, FEWEST_ATTEMPTS, Rates::sent)).max(run.len() / 2);
        // The trouble takes a while to build up.
        let earliest = (run.len() / 4).max(1);
        while from > earliest {
            let further = from - (run.len() - from).min(from - earliest);
            let seconds = (from - further) as f64 * self.step;
            // By 3%, and three standard deviations of the difference between two counts.
            let differs = |(was, is): (Option<f64>, Option<f64>)| {
                was.zip(is).is_some_and(|(was, is)| (was - is).abs() > 0.03 * is + 3.0 * (2.0 * is / seconds).sqrt())
            };
            if mean(&run[further..from]).each().into_iter().zip(mean(&run[from..]).each()).any(differs) {
                break;
            }
            from = further;
        }
        mean(&run[from..])
    }

    /// The trouble is the rows from `start` up to `end`.
    fn past_cause(&self, start: usize, end: usize, now: Rates) -> Option<PastCause> {
        // What began the trouble is seen within so many rows of its start.
        const ROWS_AROUND: usize = 5;
        let end = end.min(start + ROWS_AROUND);
        // Three standard deviations of one row's count.
        let noise = |rate: f64| 3.0 * (rate / self.step).sqrt();
        let highest = self.rows[start.saturating_sub(ROWS_AROUND)..end].iter().filter_map(|row| row.rates.requests);
        let spike = highest.reduce(f64::max).filter(|&peak| peak > SPELL * now.asked() + noise(now.asked()));
        // It completes all that it can only while it is sent more.
        let saturated = |row: &Row| row.rates.completed.filter(|&completed| SPELL * completed < row.rates.sent());
        let lowest = self.rows[start..end].iter().filter_map(saturated).reduce(f64::min);
        let slow_spell = lowest.filter(|&low| now.completed.is_some_and(|now| SPELL * low + noise(now) < now));
        spike.map(PastCause::Spike).or(slow_spell.map(PastCause::SlowSpell))
    }
}

/// The last bucket of a query is often not yet full, which makes every rate fall at once.
fn without_an_unfinished_row(run: &[Row]) -> &[Row] {
    let [.., previous, last] = run else { return run };
    let has_fallen = |(was, is): (Option<f64>, Option<f64>)| was.zip(is).is_none_or(|(was, is)| is <= SLOWER * was);
    let have_all_fallen = previous.rates.each().into_iter().zip(last.rates.each()).all(has_fallen);
    if have_all_fallen { &run[..run.len() - 1] } else { run }
}

/// Why a service that is failing does. If a load test's own spike was the only cause, and is over, nothing need be
/// known of the server.
fn sign(reading: &Reading, is_cause_known_to_be_gone: bool) -> Sign {
    let now = reading.now;
    let has_retries = now.amplification().is_some_and(|factor| factor > 1.05);
    let Some(completed) = now.completed else {
        return if is_cause_known_to_be_gone && has_retries { Sign::ExtraWork } else { Sign::Lacks(Signal::Completed) };
    };
    if let Some(attempts) = now.attempts {
        if completed > 1.05 * attempts {
            return Sign::Draining;
        } else if completed + now.erred.unwrap_or(0.0) >= 0.96 * attempts {
            return Sign::KeepsUpAndFails;
        }
    }
    if now.requests.is_some_and(|requests| completed >= 0.98 * requests) {
        return if now.attempts.is_some() { Sign::ExtraWork } else { Sign::Lacks(Signal::Attempts) };
    }
    // A service that works for callers who have left completes more than succeeds.
    let shows_no_waste = completed <= COUNTING_SLACK * now.successes() + 0.01 * now.asked();
    let has_next_to_stopped = completed < 0.25 * reading.used_to.unwrap_or(0.0);
    let may_have_retries = now.amplification().is_none() || has_retries;
    if shows_no_waste && has_next_to_stopped && may_have_retries {
        return Sign::CompletesNothing;
    } else if reading.is_slower() {
        return Sign::Slower;
    }
    match (now.requests, reading.used_to) {
        (None, _) => Sign::Lacks(Signal::Requests),
        (_, None) => Sign::NoEarlierTime,
        (Some(requests), Some(used_to)) if requests <= 1.03 * used_to => Sign::Slower,
        _ => Sign::TooManyRequests,
    }
}
