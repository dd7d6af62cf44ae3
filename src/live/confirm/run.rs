//! The course of an experiment.

use std::{rc::Rc, time::Duration};

use rand::RngExt;
use tokio::{
    task::LocalSet,
    time::{Instant, sleep, sleep_until},
};

use super::{
    Confirmation, Experiment, HOLDS_IN_A_SECOND_ROUND, Phase, Request, Second,
    judge::Measured,
    sender::Sender,
    trend::{Stretch, Trend, success},
};
use crate::{Error, ErrorKind, Seconds, base::units::short, model::Load};

/// The share of the attempts that may be late, or held back, in a valid run.
const MOST_BEHIND: f64 = 0.02;
const TICK: Duration = Duration::from_millis(50);
/// So many requests are started at a time, so that those that are out get their turn.
const BATCH: usize = 64;
/// A bracket whose ends are further apart than this factor is worth a second round.
const WIDE_BRACKET: f64 = 1.5;
/// There is one probe for so many requests at most, so that they add next to no load, and so many in a step.
const REQUESTS_FOR_A_PROBE: f64 = 20.0;
const MOST_PROBES_IN_A_STEP: f64 = 20.0;

/// How the caller follows a run, and acts in it. Only the last of these may wait for long, or the load falls behind.
pub trait Controls {
    /// Is told of each second as it ends.
    fn progress(&mut self, _second: &Second) {}

    /// Whether to stop at once, with what has been seen so far.
    fn is_interrupted(&self) -> bool {
        false
    }

    /// Starts the fault, or stops it. Once it has been asked to start it, it is always asked to stop it.
    fn set_fault(&mut self, _is_on: bool) {}

    /// Why the fault could not be started or stopped, once that is known.
    fn fault_error(&mut self) -> Option<String> {
        None
    }

    /// Waits until the fault has been stopped. It is called when the load has ended.
    fn wait_for_the_fault_to_end(&mut self) {}
}

impl Controls for () {}

#[derive(Clone, Copy, PartialEq)]
enum Until {
    /// For all of the time.
    TheEnd,
    /// Or until it has been healthy for a while.
    Healthy,
}

struct Course<'a> {
    experiment: &'a Experiment,
    sender: Rc<Sender>,
    controls: &'a mut dyn Controls,
    /// When the current second began.
    clock: Instant,
    seen: Measured,
}

impl Experiment {
    /// Sends the load, on this thread, which must not be in an asynchronous runtime. It may take [`Self::longest`].
    pub fn run(&self, request: &Request, controls: &mut dyn Controls) -> Result<Confirmation, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime
            .map_err(|error| Error::new(ErrorKind::Io, format!("the load generator could not start: {error}")))?;
        let sender = Sender::new(self, request)?;
        let mut course =
            Course { experiment: self, sender, controls, clock: Instant::now(), seen: Measured::default() };
        // The requests that are still out end with their set.
        course.seen.flaw = LocalSet::new().block_on(&runtime, course.follow()).err();
        course.collect_probes();
        course.controls.wait_for_the_fault_to_end();
        course.seen.left_healthy = runtime.block_on(course.is_left_healthy());
        Ok(self.judge(course.seen))
    }
}

/// In each of these, an error says why the run ended early.
impl Course<'_> {
    async fn follow(&mut self) -> Result<(), String> {
        let experiment = self.experiment;
        self.start().await?;
        self.trigger().await?;
        if self.send(Phase::Watch, experiment.load, 2 * experiment.hold, Until::Healthy).await? {
            return Ok(());
        }
        for &load in &experiment.steps {
            if self.send(Phase::StepDown, load, experiment.hold, Until::Healthy).await? {
                return self.second_round(load).await;
            }
        }
        Ok(())
    }

    /// Checks that it is healthy at its normal load, and measures its latency.
    async fn start(&mut self) -> Result<(), String> {
        let &Experiment { load, hold, .. } = self.experiment;
        if self.sender.attempt(Instant::now() + Duration::from_secs(10)).await != Some(Ok(())) {
            return Err(format!("a first request failed, so no load was sent: {}", self.last_error()));
        }
        self.clock = Instant::now();
        // Connections are opened, and caches warm, in the first part.
        self.send(Phase::Normal, load, hold / 3, Until::TheEnd).await?;
        self.sender.state.borrow_mut().latencies.reset();
        let is_healthy = self.send(Phase::Normal, load, hold - hold / 3, Until::TheEnd).await?;
        let microseconds = self.sender.state.borrow().latencies.clone();
        if !microseconds.is_empty() {
            self.seen.latency = Some(Seconds::computed(microseconds.mean() / 1e6));
            self.seen.p99 = Some(Seconds::computed(microseconds.value_at_quantile(0.99) as f64 / 1e6));
        }
        if is_healthy {
            return Ok(());
        }
        Err(format!("it is not healthy at its normal load, so it was not overloaded further: {}", self.last_error()))
    }

    fn last_error(&self) -> String {
        self.sender.state.borrow().last_error.clone()
    }

    async fn trigger(&mut self) -> Result<(), String> {
        let experiment = self.experiment;
        if experiment.has_fault() {
            self.controls.set_fault(true);
        }
        let sent = self.send(Phase::Trigger, experiment.load * experiment.spike, experiment.lasts, Until::TheEnd).await;
        if experiment.has_fault() {
            self.controls.set_fault(false);
        }
        sent.map(drop)
    }

    /// A backlog that hid the trend leaves a wide bracket. So this tips the service again, and tries a load near the top
    /// of the bracket while the backlog is still small. `safe` is the load at which it came back.
    async fn second_round(&mut self, safe: f64) -> Result<(), String> {
        let experiment = self.experiment;
        self.collect_probes();
        let record = &self.seen.record;
        let bracket = record.bracket(experiment.load);
        let settling = experiment.seconds_to_judge(experiment.load) as u64;
        let allowed = HOLDS_IN_A_SECOND_ROUND * experiment.hold;
        let sent = experiment.load * (experiment.spike * experiment.lasts as f64 + settling as f64);
        let backlog = (sent - bracket.high * settling as f64).max(0.0);
        let load = short(0.9 * bracket.high - backlog / allowed as f64);
        let is_draining_anyway =
            |stretch: &Stretch| stretch.phase == Phase::Watch && record.trend(stretch) == Trend::Draining;
        let is_worth_it = bracket.high > WIDE_BRACKET * bracket.low && load > 1.1 * bracket.low;
        if !is_worth_it || record.stretches.iter().any(is_draining_anyway) {
            return Ok(());
        }
        self.trigger().await?;
        let is_still_up = self.send(Phase::Watch, experiment.load, settling, Until::TheEnd).await?;
        if !is_still_up && !self.send(Phase::StepDown, load, allowed, Until::Healthy).await? {
            self.send(Phase::StepDown, safe, allowed, Until::Healthy).await?;
        }
        Ok(())
    }

    fn collect_probes(&mut self) {
        self.seen.record.probes.clone_from(&self.sender.state.borrow().probes);
    }

    /// Returns whether it is healthy at the end.
    async fn send(&mut self, phase: Phase, load: f64, seconds: u64, until: Until) -> Result<bool, String> {
        let experiment = self.experiment;
        let first = self.seen.record.timeline.len();
        let judged = experiment.seconds_to_judge(load);
        // Just after the trigger, the failures may be yet to come.
        let soonest_end = if phase == Phase::Watch { 2 * judged } else { judged };
        let between_probes =
            (REQUESTS_FOR_A_PROBE / experiment.load).max(experiment.hold as f64 / MOST_PROBES_IN_A_STEP);
        let mut due = self.clock + self.gap(load);
        let mut is_healthy = false;
        self.sender.state.borrow_mut().now = Second::new(phase, load);
        self.sender.state.borrow_mut().behind = 0;
        for passed in 0..seconds as usize {
            if until == Until::Healthy && passed.is_multiple_of(between_probes.ceil() as usize) {
                self.sender.probe(first + passed);
            }
            self.send_for_a_second(load, &mut due).await?;
            let second = std::mem::replace(&mut self.sender.state.borrow_mut().now, Second::new(phase, load));
            self.seen.record.timeline.push(second);
            self.controls.progress(&second);
            self.controls.fault_error().map_or(Ok(()), Err)?;
            let so_far = &self.seen.record.timeline[first..];
            self.keeps_up(so_far, load * seconds as f64)?;
            is_healthy = success(&so_far[so_far.len().saturating_sub(judged)..]) >= experiment.played().healthy.get();
            if until == Until::Healthy && is_healthy && so_far.len() >= soonest_end {
                break;
            }
        }
        let seconds = first..self.seen.record.timeline.len();
        self.seen.record.stretches.push(Stretch { phase, load, seconds, ends_healthy: is_healthy });
        Ok(is_healthy)
    }

    /// The time until the next request.
    fn gap(&self, load: f64) -> Duration {
        let share = match self.experiment.played().load {
            Load::Paced(_) => 1.0,
            _ => -(1.0 - self.sender.state.borrow_mut().random.random::<f64>()).ln(),
        };
        Duration::from_secs_f64((share / load).min(1e6))
    }

    /// `due` is the time of the next request.
    async fn send_for_a_second(&mut self, load: f64, due: &mut Instant) -> Result<(), String> {
        let end = self.clock + Duration::from_secs(1);
        loop {
            for _ in 0..BATCH {
                if *due <= Instant::now() && *due < end {
                    self.sender.start(*due);
                    *due += self.gap(load);
                }
            }
            if self.controls.is_interrupted() {
                return Err("it was interrupted".to_owned());
            } else if *due >= end && Instant::now() >= end {
                self.clock = end;
                return Ok(());
            }
            tokio::task::yield_now().await;
            let next = end.min(*due);
            if next > Instant::now() {
                sleep_until(next.min(Instant::now() + TICK)).await;
            }
        }
    }

    /// `planned` are the requests of the whole phase.
    fn keeps_up(&self, so_far: &[Second], planned: f64) -> Result<(), String> {
        let state = self.sender.state.borrow();
        let attempts: u64 = self.seen.record.timeline.iter().map(Second::attempts).sum();
        let requests: u64 = so_far.iter().map(Second::requests).sum();
        if state.behind as f64 > MOST_BEHIND * planned.max(50.0) {
            Err(format!(
                "the load generator fell behind with {} of {requests} requests; use a quieter machine, a lower load or k6",
                state.behind
            ))
        } else if state.held_back as f64 > MOST_BEHIND * attempts.max(500) as f64 {
            Err(format!("the limit on the rate held back {} attempts", state.held_back))
        } else {
            Ok(())
        }
    }

    /// One request at a time, until three in a row succeed.
    async fn is_left_healthy(&mut self) -> bool {
        let start = Instant::now();
        let patience = Duration::from_secs_f64(self.experiment.call().patience().min(2.0));
        let mut in_a_row = 0;
        while in_a_row < 3 {
            if self.sender.attempt(Instant::now() + patience).await == Some(Ok(())) {
                in_a_row += 1;
                continue;
            }
            let has_waited_enough = start.elapsed().as_secs() >= self.experiment.hold;
            if self.controls.is_interrupted() || self.seen.record.timeline.is_empty() || has_waited_enough {
                return false;
            }
            in_a_row = 0;
            sleep(Duration::from_millis(500)).await;
        }
        true
    }
}
