//! What a worker does for one kind of request: its own work, and then its calls.

use smallvec::SmallVec;

use super::{
    component::Component,
    ends::Ends,
    mechanisms::{endpoint::Kind, parallel},
    outcome::{CallState, Outcome},
    persistence::Persistence,
    times::Times,
    work,
};
use crate::model::{Call, Fallback, OnFailure, Service, Work};

#[derive(Clone, Debug)]
pub(super) struct Serving {
    /// From the moment a worker takes an attempt, if nobody interrupts it.
    pub ends: Ends,
    pub persistence: Persistence,
    /// Its own work, as things stand.
    pub work: Work,
    pub work_times: Times,
    /// The mean time of the work that it does in place of calls that have failed.
    pub fallback_time: f64,
    /// The shares of its failures that nobody retries, and that it passes on as rejections.
    pub finals: f64,
    pub refusals: f64,
    /// The share of its successes that took a fallback, here or further down.
    pub degraded: f64,
    /// By the position of the call.
    pub steps: Vec<Step>,
}

/// One of a service's calls, as a part of an attempt.
#[derive(Clone, Debug)]
pub(super) struct Step {
    /// When it starts, from the start of the attempt. The share is the mean number of calls.
    pub starts: Times,
    /// The share of its time that adds to the attempt's: under 1 if other calls run beside it.
    pub weight: f64,
}

/// An attempt that is part of the way through its calls.
struct Progress<'a> {
    service: &'a Service,
    /// Its `succeeded` are the attempts that go on.
    ends: Ends,
    /// The attempts that make the next call in place of the last.
    standing_by: Option<Times>,
    /// The share of those that go on which have taken no fallback.
    intact: f64,
    fallback_time: f64,
    /// These are shares of all the attempts.
    finals: f64,
    refusals: f64,
    causes: SmallVec<[(f64, Persistence); 4]>,
    steps: Vec<Step>,
}

impl Serving {
    /// `made` are the service's own calls, and `slowdown` the factor on its work.
    pub fn new(service: &Service, kind: &Kind, made: &[CallState], slowdown: f64) -> Self {
        let work_times = kind.work_times(slowdown);
        let mut progress = Progress::new(service, &work_times);
        let mut position = 0;
        while position < made.len() {
            let call = &service.calls[position];
            let together = position..position + parallel::group_length(&service.calls[position..]);
            let is_standby = position > 0 && service.calls[position - 1].fallback == Some(Fallback::NextCall);
            if call.parallel {
                progress.call_together(
                    &service.calls[together.clone()],
                    &made[together.clone()],
                    &kind.makes[position..],
                );
            } else if kind.makes[position] || is_standby {
                progress.call(call, &made[position].outcome, is_standby, slowdown);
            } else {
                progress.skip();
            }
            position = together.end;
        }
        let failing = progress.ends.failed.share();
        let of_failures = |share: f64| (share / failing.max(f64::MIN_POSITIVE)).clamp(0.0, 1.0);
        Self {
            persistence: Persistence::mixed(progress.causes, failing),
            work: kind.work.times(slowdown),
            work_times,
            fallback_time: progress.fallback_time,
            finals: of_failures(progress.finals),
            refusals: of_failures(progress.refusals),
            degraded: (1.0 - progress.intact).clamp(0.0, 1.0),
            ends: progress.ends,
            steps: progress.steps,
        }
    }

    /// The mean time for which it needs a core.
    pub fn own_time(&self) -> f64 {
        self.work_times.total_time() + self.fallback_time
    }

    /// The times for which it holds a worker.
    pub fn holds(&self, service: &Service) -> SmallVec<[Component; 8]> {
        if service.blocking {
            self.ends.succeeded.components().chain(self.ends.failed.components()).collect()
        } else {
            self.work_times.components().map(|time| time.later(self.fallback_time)).collect()
        }
    }
}

impl<'a> Progress<'a> {
    /// When its own work is done.
    fn new(service: &'a Service, work: &Times) -> Self {
        Self {
            service,
            ends: Ends { succeeded: work.times(service.spared()), failed: work.times(1.0 - service.spared()) },
            standing_by: None,
            intact: 1.0,
            fallback_time: 0.0,
            finals: (1.0 - service.errors.get()) * service.permanent_errors.get(),
            refusals: 0.0,
            causes: SmallVec::new(),
            steps: Vec::with_capacity(service.calls.len()),
        }
    }

    /// Its endpoint does without this call.
    fn skip(&mut self) {
        self.steps.push(Step { starts: self.ends.failed.blank(), weight: 1.0 });
    }

    /// Makes a call as often as it says, one time after another.
    fn call(&mut self, call: &Call, outcome: &Outcome, is_standby: bool, slowdown: f64) {
        let blank = self.ends.failed.blank();
        let callers = if is_standby {
            self.standing_by.take().unwrap_or(blank)
        } else {
            std::mem::replace(&mut self.ends.succeeded, blank)
        };
        let forgiven = call.optional.then(|| outcome.ends.clone().forgiven());
        let Ends { succeeded, failed } = forgiven.as_ref().unwrap_or(&outcome.ends);
        let (starts, done) = if call.count.get() == 1.0 {
            let done = callers.then(succeeded);
            (callers, done)
        } else {
            let (starts, done) = succeeded.repeated(call.count.get());
            (callers.then(&starts), callers.then(&done))
        };
        if is_standby {
            self.rejoin(&done);
        } else {
            self.ends.succeeded = done;
            self.intact *= outcome.intact(call.count.get());
        }
        match call.fallback {
            Some(Fallback::Local(instead)) => {
                let instead = work::between(instead.times(slowdown), f64::NEG_INFINITY, f64::INFINITY);
                let failures = starts.then(failed);
                self.fallback_time += failures.share() * instead.mean;
                self.rejoin(&failures.blank().with(failures.components().map(|failure| failure.then(instead))));
            }
            Some(Fallback::NextCall) => self.standing_by = Some(starts.then(failed)),
            None if call.optional => {}
            None => {
                self.ends.failed.add_sums(&starts, failed);
                self.note_failures(outcome, &starts, starts.share());
            }
        }
        self.steps.push(Step { starts, weight: 1.0 });
    }

    /// `makes` says which of the calls its endpoint makes.
    fn call_together(&mut self, calls: &[Call], made: &[CallState], makes: &[bool]) {
        let callers = self.ends.succeeded.clone();
        let members = || calls.iter().zip(made).zip(makes).filter(|(_, is_made)| **is_made).map(|(member, _)| member);
        let each = members().map(|(call, made)| parallel::copies(call, &made.outcome.ends));
        let all = each.reduce(|so_far, next| so_far.both(&next)).unwrap_or_else(|| Ends::at_once(&callers));
        self.ends.succeeded = callers.then(&all.succeeded);
        self.ends.failed.add_sums(&callers, &all.failed);

        // Only the first failure counts, so each call gets its part of them.
        let needed = || members().filter(|(call, _)| !call.optional);
        let failures: f64 = needed().map(|(call, made)| call.count.get() * made.outcome.ends.failed.share()).sum();
        let counting = callers.share() * all.failed.share() / failures.max(f64::MIN_POSITIVE);
        for (call, made) in needed() {
            self.note_failures(&made.outcome, &callers, counting * call.count.get());
        }
        for (call, made) in members() {
            self.intact *= made.outcome.intact(call.need.map_or(call.count.get(), crate::Count::as_f64));
        }

        let in_turn: f64 = members().map(|(call, made)| call.count.get() * made.outcome.mean_time()).sum();
        let weight = all.mean_time() / in_turn.max(f64::MIN_POSITIVE);
        for (call, &is_made) in calls.iter().zip(makes) {
            self.steps.push(Step { starts: callers.times(call.count.get() * f64::from(is_made)), weight });
        }
    }

    /// The attempt fails if one of so many `calls` does.
    fn note_failures(&mut self, outcome: &Outcome, starts: &Times, calls: f64) {
        let failing = outcome.ends.failed.share();
        let on_failure = self.service.on_failure;
        self.finals += calls * if on_failure == OnFailure::DoNotRetry { failing } else { outcome.finals };
        self.refusals += calls * if on_failure == OnFailure::PassRejection { outcome.refusals } else { 0.0 };
        self.causes.push((calls * failing, outcome.persistence.after(starts.whole().mean)));
    }

    /// These go on too, but have taken a fallback.
    fn rejoin(&mut self, degraded: &Times) {
        let before = self.ends.succeeded.share();
        for time in degraded.components() {
            self.ends.succeeded.add(time);
        }
        self.intact *= before / self.ends.succeeded.share().max(f64::MIN_POSITIVE);
    }
}
