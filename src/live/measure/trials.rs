//! The trials: each turns a fault on, sets the target going, and notes what arrives.

use std::{
    cell::RefCell,
    time::{Duration, Instant},
};

use super::{
    log::{Attempt, Fault, Log},
    target::{Caller, Pending},
};
use crate::{Error, ErrorKind};

const TICK: Duration = Duration::from_millis(2);
/// Two events that are this close are taken for cause and effect.
pub(super) const AT_ONCE: Duration = Duration::from_millis(150);
/// What is waited for stragglers, once a request has its answer.
const GRACE: Duration = Duration::from_millis(300);
const TO_START: Duration = Duration::from_secs(60);
/// More attempts than this for one request are not followed.
const MOST_ATTEMPTS: usize = 100;
/// A trial, and all of them together, may take this many times the wait.
const WAITS_IN_A_TRIAL: u32 = 6;
const WAITS_IN_ALL: f64 = 40.0;
/// Good requests between trials refill a budget. They stop at this number, or after [`GRACE`].
const MOST_CALM: usize = 100;
/// The requests that fail together. A limit on open calls lowers that to so many rounds, each of which takes its backoffs.
const BURST: usize = 40;
const ROUNDS_IN_A_BURST: usize = 3;

/// In seconds, as is `wait`.
pub(super) fn longest(wait: f64) -> f64 {
    TO_START.as_secs_f64() + WAITS_IN_ALL * wait
}

pub(super) struct Bench<'a> {
    pub caller: Caller,
    pub log: Log,
    pub wait: Duration,
    pub most_open: usize,
    pub is_relayed: bool,
    pub began: Instant,
    pub should_stop: RefCell<&'a mut dyn FnMut() -> bool>,
}

/// One request, all of whose attempts met one fault.
pub(super) struct Trial {
    pub fault: Fault,
    pub attempts: Vec<Attempt>,
    pub answered: Option<Instant>,
    /// Whether it was followed until the caller gave up.
    pub is_whole: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum OpenCalls {
    Limit(usize),
    AtLeast(usize),
}

pub(super) struct Burst {
    pub requests: usize,
    pub attempts: usize,
    /// What each request had made when it failed alone.
    pub each_alone: usize,
}

/// All that was seen. What is `None` could not be tried.
#[derive(Default)]
pub(super) struct Seen {
    pub wait: Duration,
    pub route: String,
    pub other_routes: Vec<String>,
    pub is_a_service: bool,
    pub is_relayed: bool,
    /// Whether a request made the call several times with no fault on, so that retries cannot be told from calls.
    pub calls_several_times: bool,
    pub trials: Vec<Trial>,
    pub cancels: Option<bool>,
    pub open_calls: Option<OpenCalls>,
    pub burst: Option<Burst>,
    /// Whether it stopped calling after failures, and whether it had not begun again when the trials ended.
    pub has_breaker: bool,
    pub stayed_silent: bool,
}

impl Trial {
    /// Whether an attempt was still out when the request had its answer.
    pub fn outlives_its_request(&self) -> bool {
        let outlives = |answered: Instant| {
            self.attempts.iter().any(|attempt| attempt.ended.is_none_or(|ended| ended > answered + AT_ONCE))
        };
        self.answered.is_some_and(outlives)
    }

    fn last_event(&self) -> Option<Instant> {
        self.attempts.iter().map(|attempt| attempt.ended.unwrap_or(attempt.arrived)).chain(self.answered).max()
    }

    /// How long the first attempt lasted.
    fn first_lasted(&self) -> Option<Duration> {
        let first = self.attempts.first()?;
        Some(first.ended.or(self.answered)? - first.arrived)
    }
}

impl Bench<'_> {
    pub async fn run(&self, is_starting: bool) -> Result<Seen, Error> {
        let mut seen = self.find_the_call(is_starting).await?;
        let is_countable = !(self.is_relayed || seen.calls_several_times);
        let faults = [
            Fault::Hang,
            Fault::Unavailable,
            Fault::Error,
            Fault::BadGateway,
            Fault::GatewayTimeout,
            Fault::TooMany,
            Fault::Reset,
        ];
        for &fault in if is_countable { &faults[..] } else { &faults[..1] } {
            // Each trial of a caller that retries takes all its pauses.
            let retries_a_status = |trial: &Trial| trial.fault != Fault::Hang && trial.attempts.len() > 1;
            if matches!(fault, Fault::BadGateway | Fault::GatewayTimeout) && seen.trials.iter().any(retries_a_status) {
                continue;
            }
            let works_on = seen.trials.iter().any(Trial::outlives_its_request);
            let mut trial = self.fail_one_request(fault, works_on).await?;
            let may_be_cut_short_by_a_breaker = self.calm_down(&mut seen).await?;
            trial.is_whole &= !may_be_cut_short_by_a_breaker;
            seen.trials.push(trial);
            if seen.stayed_silent {
                return Ok(seen);
            }
        }
        if !seen.is_a_service {
            return Ok(seen);
        }
        let timeout = seen.trials[0].first_lasted().unwrap_or(self.wait);
        seen.cancels = self.leave(timeout, &seen.trials[0]).await?;
        self.calm_down(&mut seen).await?;
        let open_calls = self.count_open_calls(timeout, &mut seen).await?;
        seen.open_calls = Some(open_calls).filter(|_| !seen.stayed_silent);
        let at_once = match open_calls {
            OpenCalls::Limit(limit) => limit,
            OpenCalls::AtLeast(_) => BURST.min(self.most_open),
        };
        let quick = seen.trials.iter().filter(|trial| trial.is_whole && trial.fault != Fault::Hang);
        let most_retried = quick.rev().max_by_key(|trial| trial.attempts.len());
        if let Some(alone) = most_retried.filter(|_| !seen.stayed_silent && !seen.trials[0].outlives_its_request()) {
            seen.burst = self.fail_many(alone, at_once).await?;
            seen.has_breaker |= self.holds_back().await?;
        }
        Ok(seen)
    }

    async fn tick(&self) -> Result<(), Error> {
        tokio::time::sleep(TICK).await;
        if self.should_stop.borrow_mut()() {
            Err(Error::new(ErrorKind::Io, "it was stopped before it had measured"))
        } else if self.began.elapsed().as_secs_f64() > longest(self.wait.as_secs_f64()) {
            Err(Error::new(ErrorKind::Io, "the trials have run out of time; allow more").with_option("wait"))
        } else {
            Ok(())
        }
    }

    /// Whether that came true in time.
    async fn until(&self, longest: Duration, mut is_so: impl FnMut() -> bool) -> Result<bool, Error> {
        let start = Instant::now();
        while !is_so() {
            if start.elapsed() > longest {
                return Ok(false);
            }
            self.tick().await?;
        }
        Ok(true)
    }

    async fn pause(&self, length: Duration) -> Result<(), Error> {
        self.until(length, || false).await.map(drop)
    }

    /// The attempts of a request that meets no fault, and how it ended.
    async fn calm_request(&self) -> Result<(Vec<Attempt>, String), Error> {
        let first = self.log.set_fault(None);
        let mut request = self.caller.start()?;
        self.until(self.wait, || request.end().is_some()).await?;
        self.until(AT_ONCE, || !self.log.since(first).is_empty()).await?;
        Ok((self.log.since(first), request.end().map_or("it did not answer".to_owned(), |end| end.how.clone())))
    }

    /// Whether a request that meets no fault makes no call. A service that has gone makes none either, and is an error.
    async fn holds_back(&self) -> Result<bool, Error> {
        let first = self.log.set_fault(None);
        let mut request = self.caller.start()?;
        self.until(self.wait, || request.end().is_some()).await?;
        if self.until(AT_ONCE, || !self.log.since(first).is_empty()).await? {
            return Ok(false);
        }
        match request.end() {
            Some(end) if end.is_an_answer => Ok(true),
            _ => {
                Err(Error::new(ErrorKind::Io, "the service has stopped answering since its calls failed; see its log"))
            }
        }
    }

    async fn find_the_call(&self, is_starting: bool) -> Result<Seen, Error> {
        let no_call = |message: String| Err(Error::new(ErrorKind::Io, message));
        loop {
            let (attempts, how) = self.calm_request().await?;
            if !attempts.is_empty() {
                break;
            } else if !is_starting || self.began.elapsed() > TO_START {
                return no_call(format!(
                    "no call came to the stand-in, and {how}; see that it calls that address, without TLS"
                ));
            }
        }
        // The first request may have fetched a token, or opened a pool.
        self.pause(AT_ONCE).await?;
        let (attempts, how) = self.calm_request().await?;
        let Some(route) = attempts.first().map(|first| first.route.clone()) else {
            return no_call(format!("a second request made no call, and {how}; turn its cache off"));
        };
        self.log.choose(&route);
        let others = attempts.into_iter().map(|attempt| attempt.route).filter(|other| *other != route);
        let other_routes = indexmap::IndexSet::<String>::from_iter(others).into_iter().collect();
        let first = self.log.set_fault(None);
        self.calm_request().await?;
        // Calls that come by themselves show here too.
        self.pause(GRACE).await?;
        Ok(Seen {
            wait: self.wait,
            route,
            other_routes,
            is_a_service: self.caller.is_a_service(),
            is_relayed: self.is_relayed,
            calls_several_times: !self.is_relayed && self.log.since(first).len() > 1,
            ..Seen::default()
        })
    }

    /// Sends good requests, until they get through again. Returns whether any was held back.
    async fn calm_down(&self, seen: &mut Seen) -> Result<bool, Error> {
        if !seen.is_a_service || seen.stayed_silent {
            return Ok(seen.stayed_silent);
        }
        let start = Instant::now();
        let mut was_silent = false;
        while self.holds_back().await? {
            was_silent = true;
            seen.has_breaker = true;
            if start.elapsed() > self.wait * WAITS_IN_A_TRIAL {
                seen.stayed_silent = true;
                return Ok(true);
            }
        }
        let start = Instant::now();
        for _ in (0..MOST_CALM).take_while(|_| start.elapsed() < GRACE) {
            self.calm_request().await?;
        }
        Ok(was_silent)
    }

    /// A caller that `works_on` after it has answered may retry at any time, and so gets the whole wait.
    async fn fail_one_request(&self, fault: Fault, works_on: bool) -> Result<Trial, Error> {
        let first = self.log.set_fault(Some(fault));
        let start = Instant::now();
        let mut request = self.caller.start()?;
        let trial = loop {
            self.tick().await?;
            let answered = request.end().map(|end| end.at);
            let trial = Trial { fault, attempts: self.log.since(first), answered, is_whole: false };
            let is_over = answered.is_some() && !works_on && !trial.outlives_its_request();
            if trial.last_event().unwrap_or(start).elapsed() > if is_over { GRACE } else { self.wait } {
                break Trial { is_whole: answered.is_some() && !trial.attempts.is_empty(), ..trial };
            } else if trial.attempts.len() > MOST_ATTEMPTS || start.elapsed() > self.wait * WAITS_IN_A_TRIAL {
                break trial;
            }
        };
        self.let_finish(&mut [request]).await?;
        Ok(trial)
    }

    /// So that their retries do not fall into the next trial.
    async fn let_finish(&self, requests: &mut [Pending]) -> Result<(), Error> {
        self.log.set_fault(None);
        self.until(self.wait, || requests.iter_mut().all(|request| request.end().is_some())).await.map(drop)
    }

    /// Whether the service drops its call, and makes no other, when its own caller leaves.
    async fn leave(&self, timeout: Duration, hung: &Trial) -> Result<Option<bool>, Error> {
        let first = self.log.set_fault(Some(Fault::Hang));
        let request = self.caller.start()?;
        if !self.until(self.wait, || !self.log.since(first).is_empty()).await? {
            return Ok(None);
        }
        drop(request);
        let is_dropped = || self.log.since(first)[0].ended.is_some();
        if !self.until((timeout / 2).min(Duration::from_secs(1)), is_dropped).await? {
            return Ok(Some(false));
        }
        let usual_pause = hung.attempts.get(1).and_then(|second| Some(second.arrived - hung.attempts[0].ended?));
        let goes_on =
            self.until(2 * usual_pause.unwrap_or_default() + GRACE, || self.log.since(first).len() > 1).await?;
        Ok(Some(!goes_on))
    }

    /// A limit has to show twice, since a process that stalls looks like one.
    async fn count_open_calls(&self, timeout: Duration, seen: &mut Seen) -> Result<OpenCalls, Error> {
        let first = self.fill(timeout).await?;
        self.calm_down(seen).await?;
        let OpenCalls::Limit(limit) = first else { return Ok(first) };
        let second = self.fill(timeout).await?;
        self.calm_down(seen).await?;
        let (OpenCalls::Limit(again) | OpenCalls::AtLeast(again)) = second;
        Ok(if second == first { first } else { OpenCalls::AtLeast(limit.max(again)) })
    }

    /// Sends requests whose calls hang, until no more calls come or the first times out.
    async fn fill(&self, timeout: Duration) -> Result<OpenCalls, Error> {
        // One process of several would accept all the connections that came at once.
        let ramp = (timeout / 4).min(Duration::from_millis(500));
        let plateau = (timeout / 3).min(Duration::from_secs(1));
        let first = self.log.set_fault(Some(Fault::Hang));
        let start = Instant::now();
        let mut requests = Vec::new();
        let mut most = 0;
        let mut changed = start;
        let found = loop {
            let due = (start.elapsed().div_duration_f64(ramp) * self.most_open as f64) as usize;
            while requests.len() < due.min(self.most_open) {
                requests.push(self.caller.start()?);
                changed = Instant::now();
            }
            self.tick().await?;
            let attempts = self.log.since(first);
            if attempts.iter().any(|attempt| attempt.ended.is_some()) || start.elapsed() > timeout.max(ramp + plateau) {
                break OpenCalls::AtLeast(most);
            } else if attempts.len() > most {
                most = attempts.len();
                changed = Instant::now();
            }
            if most >= self.most_open {
                break OpenCalls::AtLeast(most);
            } else if most > 0 && requests.len() == self.most_open && changed.elapsed() > plateau {
                break OpenCalls::Limit(most);
            }
        };
        self.let_finish(&mut requests).await?;
        Ok(found)
    }

    /// Fails many requests as one was failed alone. `None` if they did not all end.
    async fn fail_many(&self, alone: &Trial, at_once: usize) -> Result<Option<Burst>, Error> {
        let wanted = BURST.min(ROUNDS_IN_A_BURST * at_once);
        let first = self.log.set_fault(Some(alone.fault));
        let start = Instant::now();
        let mut requests = Vec::<Pending>::new();
        let have_ended = loop {
            let out = requests.iter_mut().filter_map(|request| request.end().is_none().then_some(())).count();
            if requests.len() < wanted && out < at_once {
                requests.push(self.caller.start()?);
            } else if out == 0 || start.elapsed() > self.wait * WAITS_IN_A_TRIAL {
                break out == 0;
            }
            self.tick().await?;
        };
        let attempts = self.log.since(first).len();
        self.let_finish(&mut requests).await?;
        Ok(have_ended.then_some(Burst { requests: wanted, attempts, each_alone: alone.attempts.len() }))
    }
}
