//! Open-loop load: requests go out when they are due, whatever became of the earlier ones.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    error::Error as _,
    io,
    rc::Rc,
    time::Duration,
};

use hdrhistogram::Histogram;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use reqwest::Client;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{Experiment, Phase, Request, Second, trend::Probe};
use crate::{
    Error, ErrorKind, Rate,
    model::{Call, Failure, or_never},
};

/// How long a client with no timeout is taken to wait, the most attempts of one that never gives up, and the most
/// requests that may be out.
const LONGEST_WAIT: f64 = 30.0;
const MOST_ATTEMPTS: u64 = 20;
const MOST_OUT: u64 = 50_000;

pub(super) struct Sender {
    client: Client,
    request: reqwest::Request,
    call: Call,
    within: f64,
    max_rate: usize,
    pub state: RefCell<State>,
    out: Cell<u64>,
}

pub(super) struct State {
    pub now: Second,
    /// In microseconds, of the requests that succeed.
    pub latencies: Histogram<u64>,
    /// The attempts that went out late or not at all through the generator's own fault, and those held back by the limit.
    pub behind: u64,
    pub held_back: u64,
    pub last_error: String,
    pub probes: Vec<Probe>,
    pub random: Xoshiro256PlusPlus,
    tokens: f64,
    /// When each attempt of the last second was sent.
    sent: VecDeque<Instant>,
}

fn after(start: Instant, seconds: f64) -> Instant {
    start + Duration::from_secs_f64(seconds.clamp(0.0, 1e6))
}

impl Second {
    pub(super) fn new(phase: Phase, load: f64) -> Self {
        Self {
            phase,
            load: Rate::computed(load),
            requests: 0,
            attempts: 0,
            succeeded: 0,
            failed: 0,
            rejected: 0,
            timed_out: 0,
        }
    }
}

impl Sender {
    pub fn new(experiment: &Experiment, request: &Request) -> Result<Rc<Self>, Error> {
        let call = experiment.call().clone();
        let latencies = Histogram::new(3).map_err(|error| Error::new(ErrorKind::Io, error.to_string()))?;
        let random = Xoshiro256PlusPlus::seed_from_u64(0);
        let tokens = super::budget(&call).map_or(0.0, |(_, saved)| saved);
        let state = State {
            now: Second::new(Phase::Normal, 0.0),
            latencies,
            behind: 0,
            held_back: 0,
            last_error: String::new(),
            probes: Vec::new(),
            random,
            tokens,
            sent: VecDeque::new(),
        };
        Ok(Rc::new(Self {
            client: request.client()?,
            request: request.built()?,
            within: or_never(experiment.model.parts().clients[experiment.client].within),
            max_rate: experiment.max_rate as usize,
            call,
            state: RefCell::new(state),
            out: Cell::new(0),
        }))
    }

    /// Starts a request that was due then, from when its time counts.
    pub fn start(self: &Rc<Self>, due: Instant) {
        let mut state = self.state.borrow_mut();
        state.now.requests += 1;
        if let Some((ratio, burst)) = super::budget(&self.call) {
            state.tokens = (state.tokens + ratio).min(burst);
        }
        let is_late = due.elapsed().as_secs_f64() > (self.call.patience() / 4.0).clamp(0.02, 0.2);
        state.behind += u64::from(is_late || self.out.get() >= MOST_OUT);
        if self.out.get() < MOST_OUT {
            self.out.set(self.out.get() + 1);
            tokio::task::spawn_local(self.clone().follow(due));
        }
    }

    async fn follow(self: Rc<Self>, due: Instant) {
        let deadline = after(due, or_never(self.call.deadline));
        let mut from = due;
        let mut is_good = false;
        for attempt in 1.. {
            let Some(Err(failure)) = self
                .attempt(after(from, self.call.patience().min(LONGEST_WAIT)).min(deadline))
                .await
                .inspect(|answer| is_good = answer.is_ok())
            else {
                break;
            };
            let Some(pause) = failure.and_then(|failure| self.pause(failure, attempt, due)) else { break };
            from = after(Instant::now(), pause);
            if from >= deadline {
                break;
            } else if pause > 0.0 {
                sleep_until(from).await;
            }
        }
        let mut state = self.state.borrow_mut();
        let took = due.elapsed();
        if is_good && took.as_secs_f64() <= self.within {
            state.now.succeeded += 1;
            state.latencies.record(took.as_micros() as u64).ok();
        } else {
            state.now.failed += 1;
        }
        self.out.set(self.out.get() - 1);
    }

    /// The seconds before the next attempt, if there is to be one.
    fn pause(&self, failure: Failure, attempts: u64, due: Instant) -> Option<f64> {
        let retry = self
            .call
            .retries()
            .filter(|retry| retry.covers(failure) && attempts < retry.attempts.get().min(MOST_ATTEMPTS))?;
        let mut state = self.state.borrow_mut();
        let backoff =
            retry.backoff.map(|backoff| if failure == Failure::Rejected { backoff.after_rejection() } else { backoff });
        let (least, most) = backoff.map_or((0.0, 0.0), |backoff| backoff.extremes(attempts));
        let pause = least + (most - least) * state.random.random::<f64>();
        (due.elapsed().as_secs_f64() + pause <= or_never(retry.window)).then_some(())?;
        if super::budget(&self.call).is_some() {
            state.tokens = Some(state.tokens - 1.0).filter(|&left| left >= 0.0)?;
        }
        Some(pause)
    }

    /// `None` if the limit on the rate holds it back. A failure with no kind is one that nobody retries.
    pub async fn attempt(&self, until: Instant) -> Option<Result<(), Option<Failure>>> {
        self.may_send().then_some(())?;
        let outcome = timeout_at(until, self.exchange(self.request.try_clone()?)).await;
        let mut state = self.state.borrow_mut();
        let failure = match outcome {
            Ok(Ok(status)) if status.is_success() => return Some(Ok(())),
            Ok(Ok(status)) => {
                state.last_error = format!(
                    "it answered {status}{}",
                    if status.is_redirection() { ", and redirects are not followed" } else { "" }
                );
                match status.as_u16() {
                    429 | 503 => Some(Failure::Rejected),
                    408 | 504 => Some(Failure::Timeout),
                    _ => status.is_server_error().then_some(Failure::Error),
                }
            }
            Ok(Err(error)) => {
                let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
                let io = cause.and_then(|cause| cause.downcast_ref::<io::Error>());
                // This machine has run out of ports, or of files.
                state.behind += u64::from(io.is_some_and(|cause| {
                    cause.kind() == io::ErrorKind::AddrNotAvailable || matches!(cause.raw_os_error(), Some(23 | 24))
                }));
                state.last_error = cause.map_or("the exchange failed".to_owned(), ToString::to_string);
                Some(if error.is_connect() { Failure::Rejected } else { Failure::Error })
            }
            Err(_) => {
                "it did not answer in time".clone_into(&mut state.last_error);
                Some(Failure::Timeout)
            }
        };
        state.now.rejected += u64::from(failure == Some(Failure::Rejected));
        state.now.timed_out += u64::from(failure == Some(Failure::Timeout));
        Some(Err(failure))
    }

    /// To the last byte of the answer.
    async fn exchange(&self, request: reqwest::Request) -> reqwest::Result<reqwest::StatusCode> {
        let mut response = self.client.execute(request).await?;
        while response.chunk().await?.is_some() {}
        Ok(response.status())
    }

    /// Starts a request that waits until the run ends, in this second of the timeline.
    pub fn probe(self: &Rc<Self>, second: usize) {
        let Some(request) = self.request.try_clone().filter(|_| self.may_send()) else { return };
        let place = self.state.borrow().probes.len();
        self.state.borrow_mut().probes.push(Probe { sent: second, wait: None });
        let sender = self.clone();
        tokio::task::spawn_local(async move {
            let start = Instant::now();
            if sender.exchange(request).await.is_ok_and(|status| status.is_success()) {
                sender.state.borrow_mut().probes[place].wait = Some(start.elapsed().as_secs_f64());
            }
        });
    }

    fn may_send(&self) -> bool {
        let mut state = self.state.borrow_mut();
        let now = Instant::now();
        while state.sent.front().is_some_and(|&sent| now - sent >= Duration::from_secs(1)) {
            state.sent.pop_front();
        }
        let has_room = state.sent.len() < self.max_rate.max(1);
        if has_room {
            state.sent.push_back(now);
        }
        state.now.attempts += u64::from(has_room);
        state.held_back += u64::from(!has_room);
        has_room
    }
}
